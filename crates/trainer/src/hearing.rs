//! Recordings as a model hears them: mono, at its rate, and trimmed if its config says so.

use std::path::Path;

use darboost_audio_io::{AudioError, MonoReader};
use darboost_experiment::DataConfig;

pub(crate) fn open(path: &Path, data: &DataConfig) -> Result<MonoReader, AudioError> {
    let mut reader = MonoReader::open(path, data.sample_rate_hz)?;
    data.trim_silence_db.map(|range_db| reader.trim_silence(range_db)).transpose()?;
    Ok(reader)
}

/// The samples that the benchmarks score. A short recording has fewer than a clip.
pub(crate) fn first_window(path: &Path, data: &DataConfig) -> Result<Vec<f32>, AudioError> {
    open(path, data)?.read(data.clip_samples)
}
