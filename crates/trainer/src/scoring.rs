//! Using a model: on the first windows of a benchmark, and on the whole of any recording.

mod calibration;
mod corruptions;
mod evaluation;
mod recordings;
mod stream;
mod summary;
mod track;
mod windows;

pub use calibration::calibrate;
pub(crate) use calibration::dev_decision;
pub use corruptions::Corruptions;
pub use evaluation::{Scores, score_corrupted, score_manifest};
pub(crate) use evaluation::{begin_phase, by_label};
pub use recordings::{RecordingScore, ScoreOptions, score_recordings};
pub use summary::{SasvEvaluation, summarize, summarize_sasv, warn_if_unofficial, write_det};
pub use track::{NoVerdict, TrackScore, WindowScore};
