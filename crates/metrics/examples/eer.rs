//! Finds the equal error rate of eight scores.

#![expect(clippy::print_stdout, reason = "an example")]

use darboost_metrics::{MetricsError, Summary};

fn main() -> Result<(), MetricsError> {
    let bonafide = [3.0, 2.0, 1.0, -1.0];
    let spoof = [1.5, -2.0, -3.0, -4.0];
    let summary = Summary::of(&bonafide, &spoof)?;
    println!("EER {} at the threshold {}", summary.eer, summary.eer_threshold);
    assert_eq!((summary.eer, summary.eer_threshold), (0.25, -1.0));
    Ok(())
}
