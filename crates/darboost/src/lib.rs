#![doc = include_str!("../README.md")]

mod augmenter;
mod cases;
mod config;
mod gradients;
mod steering;

pub use augmenter::{Augmented, DarBoost, Draws};
pub use candle_core;
pub use cases::cases;
pub use config::{DarBoostConfig, Mixing, ShapeSource};
pub use darboost_boost::{self as boost, BoostConfig, Interval, NoiseSource, Shapes, Views};
pub use darboost_generator::{Controls, GeneratorConfig, Reversal};
pub use darboost_nn_ops::{
    self as nn_ops, Adam, AdamConfig, ConvShape, EncoderConfig, Error, Mode, Parameters, Scope,
    Seed,
};
pub use gradients::{GradientError, check_gradients};
pub use steering::SteeringConfig;
