#![doc = include_str!("../README.md")]
//!
//! Each layer is an [`Operation`] with a fused kernel for `f32` on the CPU, a form for `f32` on a
//! GPU under the feature `cuda`, and a plain form made of stock operations that are known to be
//! right. The plain form runs on every other device and type, and is what [`check`] tests the
//! kernel against.
//!
//! Activations are channels-last, `[batch, frames, channels]`. Weights have PyTorch's layouts,
//! names and initial distributions. Kernels run on the current rayon pool.

mod activation;
mod adam;
mod backward;
pub mod check;
mod cpu;
#[cfg(feature = "cuda")]
pub mod cuda;
mod derived;
mod error;
mod host;
mod layers;
mod operation;
mod parameters;
mod pass;
pub mod plain;
mod precision;
mod upload;

pub use activation::Activation;
pub use adam::{Adam, AdamConfig};
pub use backward::backward;
pub use candle_core;
pub use cpu::concat_in_parallel;
pub use darboost_dsp_kernels as dsp_kernels;
pub use darboost_dsp_kernels::{MelStyle, Seed, SettingError, check_sample_rate, check_setting};
pub use error::{Error, expect_shape};
pub use host::Host;
pub use layers::{
    BatchNorm, ConvShape, Encoder, EncoderConfig, FeatureScaling, Gru, Linear, Mode, POOL_FRAMES,
    ResidualBlock, ResidualConfig, ResidualEntry, ResidualLayout, SincPool, pair_scores,
    softmax_pool,
};
pub use layers::{
    ConvGelu, ConvGeluConfig, ConvNorm, LayerNorm, LogMel, NormPlacement, PositionConv,
    RelativeBiasConfig, Transformer, TransformerConfig,
};
pub use operation::{Forward, Gradients, Operation};
pub use parameters::{Init, Parameters, Scope};
pub use pass::Pass;
pub use plain::weighted_cross_entropy;
pub use precision::Precision;
pub use upload::{Memo, upload};
