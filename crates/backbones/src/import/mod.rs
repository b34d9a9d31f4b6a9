//! Published weights, under this crate's names and with no Python.

mod checkpoint;
mod detector;
#[cfg(feature = "hub")]
mod download;
mod error;
mod front_end_config;
mod hub;
mod names;
mod pretrained;
mod settings;
mod shards;

pub use detector::{ImportedDetector, PublishedScore, import_detector, published_config};
pub use error::{FileFault, HubFault, ImportError};
pub use front_end_config::FrontEndConfig;
pub use hub::Hub;
pub use names::FRONT_END_PREFIX;
pub use pretrained::Pretrained;

/// The rate at which every published model was trained.
const SAMPLE_RATE_HZ: u32 = 16_000;
