//! Scoring labelled trials.

use std::path::Path;
use std::sync::Arc;
use std::{fs, io};

use darboost_corpus::{
    AsvTrials, Description, Label, Manifest, Scope, ScoredTrials, Split, Trial, write_scores,
};
use darboost_experiment::{Evaluation, write_atomically};
use darboost_static_boost::Corruption;
use indicatif::ProgressBar;

use super::summary::measure;
use super::{Corruptions, summarize, warn_if_unofficial};
use crate::journal::Subject;
use crate::pass::Pass;
use crate::preflight::{Extent, check_audio};
use crate::{Error, FileError, Journal, Model, ModelCard, Result, hearing, splits};

/// A model's finite score for each of a list of trials.
#[derive(Clone, Debug)]
pub struct Scores {
    trials: Arc<[Trial]>,
    condition_names: Vec<String>,
    values: Vec<f64>,
    description: Option<Description>,
    corruption: Option<Corruption>,
}

/// Scores the first window of each recording in one split of a manifest, or in all of it. The
/// scores carry their [`Scope`], with what `card` says was missing in training or is trimmed.
///
/// # Errors
/// Before any scoring, if the trials lack a class or a recording cannot be opened. After that, if
/// a recording turns out to be damaged or a score is not finite.
pub fn score_manifest(
    model: &Model,
    card: &ModelCard,
    manifest: &Manifest,
    split: Option<Split>,
    progress: &ProgressBar,
) -> Result<Scores> {
    let (corruptions, journal) = (Corruptions::default(), Journal::default());
    Ok(score_corrupted(model, card, manifest, split, &corruptions, &journal, progress)?.0)
}

/// What [`score_manifest`] gives, and the scores under each corruption. A recording is decoded
/// once. Its first window is corrupted, and only then repeated if it is too short. Scoring
/// goes on from what `journal` holds.
///
/// # Errors
/// As for [`score_manifest`], or if the journal cannot be written or a stop is requested.
pub fn score_corrupted(
    model: &Model,
    card: &ModelCard,
    manifest: &Manifest,
    split: Option<Split>,
    corruptions: &Corruptions,
    journal: &Journal,
    progress: &ProgressBar,
) -> Result<(Scores, Vec<Scores>)> {
    let trials = splits::select(manifest, split)?;
    check_audio(&trials, &model.recipe.config().data, |_| Extent::Opening)?;
    let values = score_first_windows(model, &trials, corruptions, journal, progress)?;
    let of_version =
        |version| values.chunks(corruptions.n_versions()).map(|row| row[version]).collect();
    let clean = Scores::new(card, trials, manifest, split, of_version(0));
    let corrupted = corruptions.iter().zip(1..).map(|(corruption, version)| Scores {
        values: of_version(version),
        corruption: Some(corruption),
        ..clean.clone()
    });
    let corrupted = corrupted.collect();
    Ok((clean, corrupted))
}

impl Scores {
    pub(crate) fn of(
        model: &Model,
        card: &ModelCard,
        trials: Vec<Trial>,
        manifest: &Manifest,
        split: Option<Split>,
        journal: &Journal,
        progress: &ProgressBar,
    ) -> Result<Self> {
        let values =
            score_first_windows(model, &trials, &Corruptions::default(), journal, progress)?;
        Ok(Self::new(card, trials, manifest, split, values))
    }

    fn new(
        card: &ModelCard,
        mut trials: Vec<Trial>,
        manifest: &Manifest,
        split: Option<Split>,
        values: Vec<f64>,
    ) -> Self {
        let mut condition_names = manifest.condition_names().to_vec();
        let n_missing_in_training = card.origin.n_missing_in_training();
        let trim_silence_db = card.recipe.config().data.trim_silence_db;
        Scope { n_missing_in_training, trim_silence_db, ..manifest.scope(split) }
            .mark(&mut trials, &mut condition_names);
        let description = manifest.description().cloned();
        Self { trials: trials.into(), condition_names, values, description, corruption: None }
    }

    /// Creates or replaces a score file.
    ///
    /// # Errors
    /// If the file cannot be written.
    pub fn write(&self, path: &Path) -> Result<()> {
        Ok(write_atomically(path, |writer| {
            write_scores(writer, &self.trials, &self.condition_names, &self.values)
                .map_err(io::Error::other)
        })?)
    }

    /// Checks that [`Self::write`] would lose nothing.
    ///
    /// # Errors
    /// If the file exists and holds anything but these scores.
    pub fn refuse_other_file(&self, path: &Path) -> Result<()> {
        if !path.exists() {
            return Ok(());
        }
        let mut own = Vec::new();
        write_scores(&mut own, &self.trials, &self.condition_names, &self.values)?;
        let is_own = fs::read(path).map_err(Error::io(path))? == own;
        if is_own { Ok(()) } else { Err(FileError::Exists.at(path)) }
    }

    /// What [`summarize`] gives for these scores, or for their file. Under a corruption it logs
    /// nothing, since the clean scores have said what there is to say.
    ///
    /// # Errors
    /// As for [`summarize`], or if the ASV scores are of other attacks.
    pub fn summarize(&self, asv: Option<&AsvTrials>) -> Result<Evaluation> {
        let scored = ScoredTrials::new(&self.trials, &self.condition_names, &self.values)?;
        asv.map(|asv| asv.check_against(&scored)).transpose()?;
        if self.corruption.is_some() {
            return measure(&scored, asv, None);
        }
        let evaluation = summarize(&scored, asv, None)?;
        if let Some(description) = &self.description {
            warn_if_unofficial(description, &evaluation);
        }
        Ok(evaluation)
    }
}

fn score_first_windows(
    model: &Model,
    trials: &[Trial],
    corruptions: &Corruptions,
    journal: &Journal,
    progress: &ProgressBar,
) -> Result<Vec<f64>> {
    let data = &model.recipe.config().data;
    let window_of = |position: usize| Ok(hearing::first_window(&trials[position].path, data)?);
    let (mut keeper, earlier) = journal.open(Subject {
        model,
        trials,
        method: format!("first windows, {}", corruptions.description()),
        other_files: corruptions.noise_files().collect(),
        scores_per_trial: corruptions.n_versions(),
    });
    let keep = |scores: &[f64]| keeper.offer(scores);
    let pass = Pass { model, trials, progress };
    let scores = pass.score_under(corruptions, window_of, earlier, keep)?;
    keeper.finish(&scores)?;
    Ok(scores)
}

/// The bona fide scores, and the spoof scores.
pub(crate) fn by_label<'a>(scored: impl Iterator<Item = (&'a Trial, f64)>) -> [Vec<f64>; 2] {
    let (mut bonafide, mut spoof) = (Vec::new(), Vec::new());
    for (trial, score) in scored {
        match trial.label {
            Label::Bonafide => bonafide.push(score),
            Label::Spoof => spoof.push(score),
        }
    }
    [bonafide, spoof]
}

/// Empties the bar and its estimate of the time left.
pub(crate) fn begin_phase(progress: &ProgressBar, length: usize) {
    progress.set_length(length as u64);
    progress.reset();
}
