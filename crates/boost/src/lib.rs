#![doc = include_str!("../README.md")]

mod boost;
mod cascade;
mod clips;
mod config;
#[cfg(feature = "cuda")]
mod cuda;
mod isd;
mod lnl;
mod ssi;

pub use boost::{Boost, Draws, Shapes, Views};
pub use candle_core;
pub use config::{BoostConfig, NoiseSource};
pub use darboost_dsp_kernels::{Interval, Seed, SettingError};
pub use darboost_nn_ops as nn_ops;
