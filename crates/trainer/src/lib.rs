//! Training and scoring of audio deepfake detectors. The `darboost` binary is a thin layer over
//! this library.
//!
//! A [`Run`] trains a config into a folder and leaves a [`Model`]; an [`Import`] makes one from
//! published weights. [`score_recordings`] gives scores and verdicts for any audio, [`calibrate`]
//! finds the threshold for them, and [`score_manifest`] follows the benchmarks' rule. Higher scores
//! mean bona fide.
//!
//! ```no_run
//! use std::path::Path;
//!
//! use darboost_experiment::{Config, RunFolder};
//! use darboost_trainer::{Run, candle_core::Device, indicatif::ProgressBar};
//!
//! let run = Run {
//!     config: Config::load("configs/small.toml", &[])?,
//!     data: Path::new("corpus").into(),
//!     folder: RunFolder::new("runs/small"),
//!     init: None,
//!     config_file: None,
//! };
//! let metrics = run.train(&Device::Cpu, &ProgressBar::hidden())?;
//! println!("{} EER: {}", metrics.split, metrics.evaluation.eer);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Work runs on the current rayon pool, and is fastest when called from one of its threads.
//! Messages go to `tracing`.

mod augment;
mod augmentation;
mod batches;
mod bench;
mod check;
mod device;
mod error;
mod inputs;
mod model;
mod outputs;
mod pass;
mod preflight;
mod recipe;
mod recordings;
mod scoring;
mod selftest;
mod splits;
mod training;

pub use augment::{AugmentReport, Method, augment_files};
pub use augmentation::Augmentation;
pub use bench::{BenchOptions, Case, Timing};
pub use candle_core;
pub use check::{Decoding, Findings, Sameness, Shared, Size, SplitFindings, check};
pub use device::DeviceChoice;
pub use error::{Error, FileError, Result};
pub use indicatif;
pub use inputs::Inputs;
pub use model::{
    Basis, CorpusRecord, Decision, Import, Model, ModelCard, Origin, PretrainedRecord, ScoreRule,
    Sources, SplitRecord,
};
pub use outputs::{Existing, prepare_output};
pub use recipe::Recipe;
pub use scoring::{
    Corruptions, NoVerdict, RecordingScore, SasvEvaluation, ScoreOptions, Scores, TrackScore,
    WindowScore, calibrate, score_corrupted, score_manifest, score_recordings, summarize,
    summarize_sasv, warn_if_unofficial, write_det,
};
pub use selftest::{Check, selftest};
pub use splits::open_corpus;
pub use training::{Run, estimate};
