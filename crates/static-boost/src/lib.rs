#![doc = include_str!("../README.md")]
//!
//! RawBoost's distortions, linear and non-linear convolutive noise ([`Lnl`]), impulsive
//! signal-dependent noise ([`Isd`]) and stationary signal-independent noise ([`Ssi`]), combine into
//! eight [`Algorithm`]s. Silence stays silence.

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
pub use rand;
pub use rawboost::{Draw, RawBoost};
pub use wavaugment::{
    AdditiveNoiseConfig, BandRejectConfig, Heuristic, TimeDropConfig, WavAugment,
};
