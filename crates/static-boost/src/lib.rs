//! RawBoost (Tak, Kamble, Patino, Todisco and Evans, ICASSP 2022) and three heuristics of
//! [`WavAugment`], on slices.
//!
//! RawBoost's distortions, linear and non-linear convolutive noise ([`Lnl`]), impulsive
//! signal-dependent noise ([`Isd`]) and stationary signal-independent noise ([`Ssi`]), combine into
//! eight [`Algorithm`]s. Silence stays silence.
//!
//! ```
//! use darboost_static_boost::{Algorithm, RawBoost, RawBoostConfig, Seed};
//!
//! let rawboost = RawBoost::new(Algorithm::LnlIsd, &RawBoostConfig::default(), 16_000)?;
//! let clip: Vec<f32> = (0..16_000).map(|n| 0.5 * (n as f32 * 0.1).sin()).collect();
//! let augmented = rawboost.augment(&clip, Seed::new(7));
//!
//! // A draw is a value, which can be inspected and replayed.
//! let draw = rawboost.draw(clip.len(), Seed::new(7));
//! assert_eq!(draw.apply(&clip), augmented);
//! # Ok::<(), darboost_static_boost::SettingError>(())
//! ```

mod algorithm;
mod config;
mod corruption;
mod distortion;
mod effect;
mod rawboost;
mod wavaugment;

pub use algorithm::{Algorithm, UnknownAlgorithm};
pub use config::RawBoostConfig;
pub use corruption::{Channel, Corruption, CorruptionError, Law, NoiseBank};
pub use darboost_dsp_kernels::{Interval, Notch, Seed, SettingError};
pub use distortion::{Cascade, Impulse, Isd, Lnl, Ssi};
pub use effect::{AdditiveNoise, BandReject, Effect, TimeDrop};
pub use rawboost::{Draw, RawBoost};
pub use wavaugment::{
    AdditiveNoiseConfig, BandRejectConfig, Heuristic, TimeDropConfig, WavAugment,
};
