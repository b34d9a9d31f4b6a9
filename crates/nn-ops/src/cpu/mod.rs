//! The building blocks of the CPU kernels.
//!
//! Work is split by the shapes alone, and partial sums are added in order, so results do not depend
//! on timing.

mod channels;
mod concat;
mod conv;
mod lanes;
mod large;
mod matrix;
mod patches;
mod pool;
mod product;
mod resident;
pub(crate) mod rows;
mod signal;
mod sliding;
mod upcoming;
mod winograd;

pub(crate) use channels::{PerChannel, Sums};
pub use concat::concat_in_parallel;
pub(crate) use conv::{Algorithm, Convolution};
pub(crate) use darboost_dsp_kernels::Scratch;
pub(crate) use large::{Multiplier, has_bf16};
pub(crate) use matrix::Matrix;
pub(crate) use patches::Patches;
pub(crate) use pool::{Winners, larger, max_pool};
pub(crate) use resident::Resident;
pub(crate) use signal::{Dims, Signal};
pub(crate) use winograd::ThreeTap;
