//! Configs, grids and the files of a darboost run folder: what the trainer and the tools around it
//! agree on.
//!
//! A [`Config`] describes one run, a [`Grid`] expands to many, and a [`RunFolder`] holds what one
//! run leaves behind.
//!
//! ```
//! use darboost_experiment::Config;
//!
//! let folder = tempfile::tempdir()?;
//! let path = folder.path().join("short.toml");
//! std::fs::write(&path, "[training]\nepochs = 5\n")?;
//!
//! let config = Config::load(&path, &["augmentation=rawboost-5".parse()?])?;
//! assert_eq!(config.augmentation.name, "rawboost-5");
//!
//! let differences = config.differences(&Config::default());
//! assert_eq!(differences[1].to_string(), "training.epochs: 5 versus 100");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod component;
mod config;
mod cost;
mod difference;
mod epoch;
mod error;
mod files;
mod grid;
mod overrides;
mod ranges;
mod records;
mod run_folder;
mod training;

pub use component::{Component, merge_settings};
pub use config::{Config, Crop, DataConfig, PRETRAINED_KEY};
pub use cost::Cost;
pub use difference::Difference;
pub use epoch::{Collapse, Diagnostics, EpochRecord, LearnedShapes};
pub use error::Error;
pub use files::{read_toml, write_atomically};
pub use grid::{Cell, Grid};
pub use overrides::Override;
pub use ranges::OutOfRange;
pub use records::{ConditionResult, Evaluation, RunMetrics};
pub use run_folder::RunFolder;
pub use toml;
pub use training::{ClassWeights, Precision, Schedule, Selection, TrainingConfig};
