#![doc = include_str!("../README.md")]

mod block_fft;
mod design;
mod fft;
mod filter_bank;
mod fir;
mod level;
mod mel;
mod noise;
mod notch;
mod scratch;
mod seed;
mod setting;
mod simd;

pub use design::{band_pass, hamming, mel_band_edges_hz, scale_frequency_hz, scale_taps};
pub use filter_bank::FilterBank;
pub use fir::{PowerSeries, filter_centered};
pub use level::{
    NORM_EPSILON, PEAK_EPSILON, Peak, db_to_amplitude, limit, noise_gain, remove_mean,
};
pub use mel::{MelSpectrum, MelStyle};
pub use notch::{EDGE_MARGIN_HZ, Notch, NotchCascade, NotchGradient, RESPONSE_FLOOR};

pub use rand;
#[doc(hidden)]
pub use scratch::Scratch;
pub use seed::Seed;
pub use setting::{Interval, SettingError, check_sample_rate, check_setting};
pub use simd::{add_scaled, dispatch, dot, exp, norm, scale, sigmoid, sum, tanh};
