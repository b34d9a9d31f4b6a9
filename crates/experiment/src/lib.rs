#![doc = include_str!("../README.md")]

mod component;
mod config;
mod cost;
mod difference;
mod epoch;
mod error;
mod files;
mod grid;
mod letter_case;
mod overrides;
mod ranges;
mod records;
mod run_folder;
mod standard;
mod stop;
mod training;

pub use component::{Component, merge_settings};
pub use config::{Config, Crop, DataConfig, PRETRAINED_KEY};
pub use cost::Cost;
pub use difference::Difference;
pub use epoch::{Collapse, Diagnostics, EpochRecord, LearnedShapes};
pub use error::Error;
pub use files::{
    check_writable, lock_exclusively, read_toml, remove_with_partial_files, unfinished_path,
    write_atomically,
};
pub use grid::{Cell, Grid};
pub use overrides::Override;
pub use ranges::OutOfRange;
pub use records::{ConditionResult, Evaluation, RunMetrics};
pub use run_folder::RunFolder;
pub use standard::{standard_config_names, standard_config_text};
pub use stop::Stop;
pub use toml;
pub use training::{ClassWeights, Loss, Precision, Schedule, Selection, TrainingConfig};
