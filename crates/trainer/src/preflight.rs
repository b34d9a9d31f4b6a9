//! Decoding recordings ahead of the work, so that a bad one costs seconds and not hours.

use std::path::Path;

use darboost_audio_io::{AudioError, MonoReader, read_start};
use darboost_corpus::Trial;
use darboost_experiment::DataConfig;
use rayon::prelude::*;

use crate::{Error, Result, hearing};

/// How much of a recording is decoded.
#[derive(Clone, Copy)]
pub(crate) enum Extent {
    /// The first packet.
    Opening,
    FirstWindow,
    Whole,
}

/// Decodes the trials in parallel, and counts those that fail.
pub(crate) fn check_audio(
    trials: &[Trial],
    data: &DataConfig,
    extent_of: impl Fn(&Trial) -> Extent + Sync,
) -> Result<()> {
    let failures: Vec<_> = trials
        .par_iter()
        .filter_map(|trial| decode(&trial.path, data, extent_of(trial)).err())
        .collect();
    let count = failures.len();
    failures
        .into_iter()
        .next()
        .map_or(Ok(()), |first| Err(Error::UnreadableAudio { count, total: trials.len(), first }))
}

fn decode(path: &Path, data: &DataConfig, extent: Extent) -> Result<(), AudioError> {
    match extent {
        Extent::Opening => read_start(path, data.sample_rate_hz, 1).map(drop),
        Extent::FirstWindow => hearing::first_window(path, data).map(drop),
        // Streamed, so that memory does not depend on a recording's length.
        Extent::Whole => {
            let mut reader = MonoReader::open(path, data.sample_rate_hz)?;
            while reader.next_chunk()?.is_some() {}
            Ok(())
        }
    }
}
