#![doc = include_str!("../README.md")]
//!
//! An [`ErrorCurve`] also gives DET points and, with [`AsvErrors`], both forms of the t-DCF.
//! [`bootstrap`] gives intervals over trials, and [`MeanInterval`] over seeds.
//! [`calibrate`] turns scores into log-likelihood ratios, and says how often their verdicts err.

mod bootstrap;
mod calibration;
mod curve;
mod det;
mod error;
mod mean;
mod rate;
mod summary;
mod tandem;
mod validation;

pub use bootstrap::{Comparison, Intervals, bootstrap};
pub use calibration::Calibration;
pub use curve::{EqualErrorPoint, ErrorCurve, OperatingPoint, eer};
pub use det::probit;
pub use error::MetricsError;
pub use mean::MeanInterval;
pub use rate::Rate;
pub use summary::{Summary, softplus};
pub use tandem::{AsvErrors, TandemCost, min_a_dcf};
pub use validation::{CrossValidation, MIN_CALIBRATION_TRIALS, NEAR_CHANCE, calibrate};
