#![doc = include_str!("../README.md")]
//!
//! A [`Run`] trains a config into a folder and leaves a [`Model`]; an [`Import`] makes one from
//! published weights. [`score_recordings`] gives scores and verdicts for any audio, [`calibrate`]
//! finds the threshold for them, and [`score_manifest`] follows the benchmarks' rule. Higher scores
//! mean bona fide.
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
mod hearing;
mod inputs;
mod journal;
mod model;
mod outputs;
mod pass;
mod preflight;
mod recipe;
mod recordings;
mod saving;
mod scoring;
mod selftest;
mod splits;
mod training;

pub use augment::{AugmentReport, Method, augment_files};
pub use augmentation::Augmentation;
pub use bench::{BenchOptions, Case, Timing};
pub use candle_core;
pub use check::{Decoding, Findings, Sameness, Shared, Size, SplitFindings, check};
pub use darboost;
pub use darboost_audio_io as audio_io;
pub use darboost_backbones as backbones;
pub use darboost_corpus as corpus;
pub use darboost_experiment as experiment;
pub use darboost_metrics as metrics;
pub use darboost_nn_ops as nn_ops;
pub use darboost_static_boost as static_boost;
pub use device::DeviceChoice;
pub use error::{Error, FileError, Result};
pub use indicatif;
pub use inputs::Inputs;
pub use journal::Journal;
pub use model::{
    Basis, CorpusRecord, Decision, Import, Model, ModelCard, Origin, PretrainedRecord, ScoreRule,
    Sources, SplitRecord,
};
pub use outputs::{Existing, prepare_output};
pub use recipe::Recipe;
pub use saving::Saving;
pub use scoring::{
    Corruptions, NoVerdict, RecordingScore, SasvEvaluation, ScoreOptions, Scores, TrackScore,
    WindowScore, calibrate, score_corrupted, score_manifest, score_recordings, summarize,
    summarize_sasv, warn_if_unofficial, write_det,
};
pub use selftest::{Check, selftest};
pub use splits::open_corpus;
pub use training::{Run, estimate};

/// Has the manual's examples compiled.
#[cfg(doctest)]
#[doc = include_str!("../../../docs/extending.md")]
struct Extending;
