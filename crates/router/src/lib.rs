#![doc = include_str!("../README.md")]

mod choice;
#[cfg(feature = "cuda")]
mod cuda;
mod mix;
mod router;

pub use candle_core;
pub use choice::{BalancedRouter, Choice};
pub use darboost_nn_ops as nn_ops;
pub use mix::mix;
pub use router::{PUBLISHED_ENCODER, Router, Routing, diversity};
