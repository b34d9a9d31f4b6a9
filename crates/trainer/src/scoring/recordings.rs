//! Scoring whole recordings of any length.

use std::mem;
use std::path::Path;

use indicatif::ProgressBar;

use super::stream::{Batches, Event, Format};
use super::windows::Window;
use super::{TrackScore, begin_phase};
use crate::batches::{prefetch, stack};
use crate::{Error, FileError, Model};

/// What [`score_recordings`] reports beyond one score for each recording. By default, nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ScoreOptions {
    /// Also score each channel alone.
    pub channels: bool,
    /// Keep every window's times and score. These alone grow with a recording's length.
    pub windows: bool,
}

/// What a model makes of one recording.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RecordingScore {
    /// The average of the channels.
    pub mix: TrackScore,
    /// Each channel, left first, if [`ScoreOptions::channels`] is set.
    pub channels: Vec<TrackScore>,
}

/// Scores all of each recording, and gives `report` one outcome for each, in order, as soon as it
/// is known.
///
/// Recordings are streamed in windows of the model's clip length. Windows of several files share
/// a batch, and the next batch is decoded while one is scored.
///
/// ```no_run
/// use darboost_trainer::{Error, Model, ScoreOptions, score_recordings};
/// # use darboost_trainer::{candle_core::Device, indicatif::ProgressBar};
///
/// let (model, card) = Model::open("model.safetensors".as_ref(), &Device::Cpu)?;
/// let (options, progress) = (ScoreOptions::default(), ProgressBar::hidden());
/// score_recordings(&model, &["call.wav"], options, &progress, |path, outcome| {
///     let verdict = outcome.map(|score| score.mix.verdict(card.decision.threshold()));
///     println!("{}: {verdict:?}", path.display());
///     Ok::<(), Error>(())
/// })?;
/// # Ok::<(), Error>(())
/// ```
///
/// # Errors
/// If the detector or `report` fails. A bad file is not an error; its cause goes to `report`.
pub fn score_recordings<P: AsRef<Path> + Sync, E: From<Error>>(
    model: &Model,
    paths: &[P],
    options: ScoreOptions,
    progress: &ProgressBar,
    report: impl FnMut(&Path, Result<RecordingScore, FileError>) -> Result<(), E>,
) -> Result<(), E> {
    score_recordings_while(model, paths, options, progress, || Ok(()), report)
}

/// As [`score_recordings`], for as long as `go_on`, which is asked before each batch, succeeds.
pub(super) fn score_recordings_while<P: AsRef<Path> + Sync, E: From<Error>>(
    model: &Model,
    paths: &[P],
    options: ScoreOptions,
    progress: &ProgressBar,
    mut go_on: impl FnMut() -> Result<(), E>,
    mut report: impl FnMut(&Path, Result<RecordingScore, FileError>) -> Result<(), E>,
) -> Result<(), E> {
    let data = &model.recipe.config().data;
    begin_phase(progress, paths.len());
    progress.set_message("scoring");

    let format = Format { data, separates_channels: options.channels };
    let batches = Batches::new(paths, format, model.scoring_batch_size());
    let mut tally = Tally { model, options, tracks: Vec::new(), is_finite: true };
    let mut paths = paths.iter();
    prefetch(batches.map(Ok), |events| {
        go_on()?;
        let mut scores = score_clips(model, &events)?.into_iter();
        for event in events {
            match event {
                Event::Window { track, window } => {
                    let score = window.samples.as_ref().and_then(|_| scores.next());
                    tally.add(track, &window, score);
                }
                Event::End(end) => {
                    let outcome = end.map_err(|error| error.kind.into()).and(tally.finish());
                    paths.next().map_or(Ok(()), |path| report(path.as_ref(), outcome))?;
                    progress.inc(1);
                }
            }
        }
        Ok(())
    })
}

fn score_clips(model: &Model, events: &[Event]) -> Result<Vec<f64>, Error> {
    let clips: Vec<&[f32]> = events.iter().filter_map(Event::clip).collect();
    if clips.is_empty() {
        return Ok(Vec::new());
    }
    let clip_samples = model.recipe.config().data.clip_samples;
    model.score(&stack(&clips, clip_samples, &model.device, |&clip| Ok(clip))?)
}

/// The windows so far of the recording in hand.
struct Tally<'a> {
    model: &'a Model,
    options: ScoreOptions,
    tracks: Vec<TrackScore>,
    is_finite: bool,
}

impl Tally<'_> {
    fn add(&mut self, track: usize, window: &Window, score: Option<f64>) {
        self.is_finite &= score.is_none_or(f64::is_finite);
        self.tracks.resize_with(self.tracks.len().max(track + 1), TrackScore::default);
        let track = &mut self.tracks[track];
        let timed = track.add(window, score, &self.model.recipe.config().data);
        if self.options.windows {
            track.windows.push(timed);
        }
    }

    /// The recording's result. The tally is then ready for the next.
    fn finish(&mut self) -> Result<RecordingScore, FileError> {
        let mut tracks = mem::take(&mut self.tracks).into_iter();
        if !mem::replace(&mut self.is_finite, true) {
            return Err(FileError::ScoreNotFinite);
        }
        let mix = tracks.next().unwrap_or_default();
        let mut channels: Vec<_> = tracks.collect();
        if self.options.channels && channels.is_empty() {
            channels.push(mix.clone());
        }
        Ok(RecordingScore { mix, channels })
    }
}
