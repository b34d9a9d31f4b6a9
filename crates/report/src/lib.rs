#![doc = include_str!("../README.md")]
//!
//! Runs are grouped into comparisons, which become a document of tables and figures in plain text.
//! Each format escapes that text in one place.

mod comparison;
mod document;
mod error;
mod figures;
mod html;
mod markdown;
mod metric;
mod plot;
mod published;
mod record;
mod report;
mod results_csv;
mod spread;
mod tables;

pub use darboost_experiment as experiment;
pub use error::Error;
pub use figures::spectrograms;
pub use published::Published;
pub use report::{AbsentCorpus, Corpus, CorpusResult, Report, Run};
