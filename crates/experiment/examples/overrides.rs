//! Changes a standard config, and lists what differs.

#![expect(clippy::print_stdout, reason = "an example")]

use darboost_experiment::Config;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let standard = Config::load("small", &[])?;
    let shorter = Config::load("small", &["training.epochs=5".parse()?])?;

    let differences = shorter.differences(&standard);
    println!("{}", differences[0]);
    assert_eq!(differences[0].key, "training.epochs");
    Ok(())
}
