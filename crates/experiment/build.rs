//! Tells the crate where the standard configs are.

use std::path::Path;

fn main() {
    // A package holds what the link points to. Git on Windows checks a link out as a text file.
    let folder = if Path::new("configs").is_dir() { "configs" } else { "../../configs" };
    println!("cargo::rustc-env=STANDARD_CONFIGS=../{folder}");
    println!("cargo::rerun-if-changed=build.rs");
}
