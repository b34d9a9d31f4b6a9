#![doc = include_str!("../README.md")]

mod aasist;
mod detector;
mod front_end;
mod front_end_aasist;
mod import;
mod rawnet2;

pub use aasist::{Aasist, AasistConfig, BackEnd, BackEndConfig, GraphDropout};
pub use candle_core;
pub use darboost_nn_ops as nn_ops;
pub use darboost_nn_ops::{ConvShape, NormPlacement, ResidualEntry};
pub use detector::{Detector, DetectorConfig};
pub use front_end::{
    Beats, BeatsConfig, ExtractorNorm, FrontEnd, Wav2Vec2, Wav2Vec2Config, Whisper, WhisperConfig,
};
pub use front_end_aasist::{FrontEndAasist, FrontEndAasistConfig};
pub use import::{
    FRONT_END_PREFIX, FileFault, FrontEndConfig, Hub, HubFault, ImportError, ImportedDetector,
    Pretrained, PublishedScore, import_detector, published_config,
};
pub use rawnet2::{RawNet2, RawNet2Config};
