//! Finding a model's threshold on labelled recordings, scored as any other recording is.

use std::path::Path;

use darboost_corpus::{Manifest, Split, Trial};
use darboost_metrics::Calibration;
use indicatif::ProgressBar;
use tracing::{info, warn};

use super::recordings::score_recordings_while;
use super::{RecordingScore, ScoreOptions, begin_phase, by_label};
use crate::journal::Subject;
use crate::model::corpus_name;
use crate::preflight::{Extent, check_audio};
use crate::{Basis, Decision, Error, FileError, Journal, Model, ModelCard, Result, splits};

/// Windows of several recordings share a batch, which can change a score's last bit. Scoring goes
/// on only from the start of such a group, so that its batches are those of an unbroken pass.
const GROUP_RECORDINGS: usize = 128;

/// Makes a model's scores log-likelihood ratios for recordings like those of one split of a
/// manifest, or of all of it. The result is in `card.decision`, and replaces any earlier one.
///
/// Recordings with too little sound for a verdict are left out, with a warning. Scoring goes on
/// from what `journal` holds.
///
/// # Errors
/// If a recording cannot be read, a class has too few, the model is near chance on them, the
/// journal cannot be written or a stop is requested. Then nothing changes.
pub fn calibrate(
    model: &mut Model,
    card: &mut ModelCard,
    manifest: &Manifest,
    split: Option<Split>,
    journal: &Journal,
    progress: &ProgressBar,
) -> Result<()> {
    let trials = splits::select(manifest, split)?;
    check_audio(&trials, &model.recipe.config().data, |_| Extent::Opening)?;
    if card.origin.was_trained_on(&trials) {
        warn!("the model was trained on these recordings, so the error rates are optimistic");
    }
    let earlier = model.calibration.take();
    let fitted = fit(model, &trials, describe(manifest, split), journal, progress);
    model.calibration = fitted.as_ref().map_or(earlier, |(calibration, _)| Some(*calibration));
    let (calibration, basis) = fitted?;
    card.decision = Decision::Calibrated { calibration, basis };
    Ok(())
}

/// The threshold that [`calibrate`] would find, on the scale of the model's own scores. A recording
/// that cannot be read is an error, since it can be restored, and so is a journal that cannot be
/// written. Whatever else stands in the way is recorded, and does not cost a run its result.
pub(crate) fn dev_decision(
    model: &Model,
    dev: &[Trial],
    manifest: &Manifest,
    journal: &Journal,
    progress: &ProgressBar,
) -> Result<Decision> {
    match fit(model, dev, describe(manifest, Some(Split::Dev)), journal, progress) {
        Ok((calibration, basis)) => {
            let threshold = calibration.threshold();
            let errors = basis.errors.mean_error_rate;
            info!("threshold {threshold:.3}, with a mean error rate on dev of {errors}");
            Ok(Decision::Threshold { threshold, basis })
        }
        Err(
            error @ (Error::File { cause: FileError::Audio(_) | FileError::Io(_), .. }
            | Error::Experiment(_)
            | Error::Stopped),
        ) => Err(error),
        Err(error) => {
            let cause = match error {
                Error::Calibration { cause, .. } => cause.to_string(),
                // A model holds no absolute path.
                other => {
                    warn!("{other}");
                    "a recording could not be scored to its end".to_owned()
                }
            };
            let reason = format!("on its dev split, {cause}");
            warn!("the model gets no threshold: {reason}");
            Ok(Decision::Missing { reason })
        }
    }
}

fn fit(
    model: &Model,
    trials: &[Trial],
    data: String,
    journal: &Journal,
    progress: &ProgressBar,
) -> Result<(Calibration, Basis)> {
    let scores = score_whole(model, trials, journal, progress)?;
    let mut left_out = trials.iter().zip(&scores).filter(|(_, score)| score.is_none());
    if let Some((first, _)) = left_out.next() {
        let (count, id) = (1 + left_out.count(), &first.id);
        warn!("{count} left out for having too little sound; the first is {id:?}");
    }
    let scored = trials.iter().zip(scores).filter_map(|(trial, score)| Some((trial, score?)));
    let [bonafide, spoof] = by_label(scored);
    match darboost_metrics::calibrate(&bonafide, &spoof) {
        Ok((calibration, errors)) => Ok((calibration, Basis { data, errors })),
        Err(cause) => Err(Error::Calibration { data, cause }),
    }
}

/// `None` for a recording with too little sound.
fn score_whole(
    model: &Model,
    trials: &[Trial],
    journal: &Journal,
    progress: &ProgressBar,
) -> Result<Vec<Option<f64>>> {
    let (method, other_files) = ("whole recordings".to_owned(), Vec::new());
    let (mut keeper, mut scores) =
        journal.open(Subject { model, trials, method, other_files, scores_per_trial: 1 });
    let rest = &trials[scores.len()..];
    begin_phase(progress, rest.len());
    progress.set_message("scoring");
    for group in rest.chunks(GROUP_RECORDINGS) {
        let (paths, mut of_group) = (Vec::from_iter(group.iter().map(|it| &it.path)), Vec::new());
        let report = |path: &Path, outcome: Result<RecordingScore, FileError>| {
            let score = outcome.map_err(|cause| cause.at(path))?.mix.sound_score();
            of_group.push(score.unwrap_or(f64::NAN));
            progress.inc(1);
            Ok(())
        };
        let (options, hidden) = (ScoreOptions::default(), ProgressBar::hidden());
        score_recordings_while(model, &paths, options, &hidden, || keeper.offer(&scores), report)?;
        scores.append(&mut of_group);
    }
    // A run goes on to its eval split, and may be interrupted there.
    keeper.finish(&scores)?;
    Ok(scores.into_iter().map(|score| Some(score).filter(|it| !it.is_nan())).collect())
}

fn describe(manifest: &Manifest, split: Option<Split>) -> String {
    let name = corpus_name(manifest);
    let part = split.map_or(name.clone(), |split| format!("the {split} split of {name}"));
    match manifest.scope(split).n_missing {
        0 => part,
        count => format!("{part}, less {count} missing"),
    }
}
