#![doc = include_str!("../README.md")]

mod config;
mod controls;
#[cfg(feature = "cuda")]
mod cuda;
mod generator;
mod reversal;

pub use candle_core;
pub use config::GeneratorConfig;
pub use controls::Controls;
pub use darboost_nn_ops as nn_ops;
pub use generator::Generator;
pub use reversal::Reversal;
