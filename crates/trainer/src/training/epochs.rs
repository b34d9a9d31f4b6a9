//! The loop over epochs.

use std::time::Instant;

use darboost_corpus::Trial;
use darboost_experiment::{EpochRecord, RunFolder, TrainingConfig};
use indicatif::ProgressBar;
use tracing::info;

use super::checkpoint::{Checkpoint, Underway};
use super::learner::Learner;
use super::probe::Probe;
use super::selection;
use crate::batches::Loader;
use crate::model::require_finite_weights;
use crate::pass::Pass;
use crate::recordings::Recordings;
use crate::saving::Timer;
use crate::scoring::{begin_phase, by_label};
use crate::{Error, Result, Saving};

/// What training needs. It has no access to the eval split.
pub(crate) struct Training<'a> {
    pub(crate) config: &'a TrainingConfig,
    pub(crate) learner: Learner,
    pub(crate) loader: Loader<'a>,
    pub(crate) train: &'a [Trial],
    pub(crate) dev: Option<Recordings<'a>>,
    pub(crate) progress: &'a ProgressBar,
    pub(crate) saving: &'a Saving,
}

/// An epoch in progress, which saves itself when it is time.
struct Epoch<'a> {
    number: usize,
    /// Its `seconds` are those of earlier attempts.
    so_far: Underway,
    start: Instant,
    timer: Timer<'a>,
    before: &'a Checkpoint,
    folder: &'a RunFolder,
}

impl Training<'_> {
    /// Trains from `checkpoint` to the end, and saves it after each epoch and within long ones.
    pub(crate) fn run(mut self, checkpoint: &mut Checkpoint, folder: &RunFolder) -> Result<()> {
        let epochs = self.config.epochs;
        let epochs_left = epochs.saturating_sub(checkpoint.history.len());
        let steps_done = checkpoint.underway.as_ref().map_or(0, |it| it.steps);
        let steps = epochs_left * self.loader.batches_per_epoch();
        begin_phase(self.progress, steps.saturating_sub(steps_done));

        while !selection::is_over(&checkpoint.history, self.config) {
            let epoch = checkpoint.history.len() + 1;
            self.progress.set_message(format!("epoch {epoch}/{epochs}"));
            let mut current = Epoch {
                number: epoch,
                so_far: checkpoint.underway.take().unwrap_or_default(),
                start: Instant::now(),
                timer: self.saving.timer(),
                before: checkpoint,
                folder,
            };
            let mut record = self.fit_and_validate(&mut current)?;
            let probe = Probe::run(&self.learner.model, self.train)?;
            record.shapes = probe.as_ref().map(Probe::shapes).transpose()?.flatten();
            record.seconds = current.so_far.seconds + current.start.elapsed().as_secs_f64();

            let figures = describe(&record);
            checkpoint.history.push(record);
            // Before the state, so that a kill in between repeats the epoch and loses no example.
            if let Some(probe) = probe.filter(|_| checkpoint.holds_selected_weights()) {
                probe.write_example(folder)?;
            }
            checkpoint.save(&self.learner, folder)?;
            let mark = if checkpoint.holds_selected_weights() { ", kept" } else { "" };
            info!("epoch {epoch}/{epochs}: {figures}{mark}");
            self.saving.end_if_stopped()?;
        }
        if checkpoint.history.len() < epochs {
            let best = checkpoint.selected_epoch();
            info!("stopped early: nothing has improved on epoch {best}");
        }
        Ok(())
    }

    fn fit_and_validate(&mut self, epoch: &mut Epoch) -> Result<EpochRecord> {
        let record = self.fit(epoch).and_then(|mut record| {
            if let Some(dev) = &self.dev {
                let (loss, eer) = self.validate(dev, epoch)?;
                (record.dev_loss, record.dev_eer) = (Some(loss), Some(eer));
            }
            Ok(record)
        });
        record.map_err(|error| match error {
            Error::NotFinite(what) => {
                Error::Diverged { epoch: epoch.number, step: epoch.so_far.steps, what }
            }
            other => other,
        })
    }

    /// What is left of one pass over the training split.
    fn fit(&mut self, epoch: &mut Epoch) -> Result<EpochRecord> {
        let (number, steps) = (epoch.number, self.loader.batches_per_epoch());
        let rate_factor = |step| {
            self.config
                .learning_rate_factor((number - 1) * steps + step, self.config.epochs * steps)
        };
        self.loader.for_each_batch(number, epoch.so_far.steps, |batch| {
            let so_far = &mut epoch.so_far;
            so_far.steps += 1;
            so_far.tally.add(&self.learner.step(&batch, rate_factor(so_far.steps - 1))?);
            self.progress.inc(1);
            epoch.save_if_due(&self.learner, &[])
        })?;
        // No loss has seen the last update yet, and its weights are about to be saved.
        require_finite_weights(&self.learner.model.tensors())?;

        let learning_rate = self.config.learning_rate * rate_factor(0);
        Ok(EpochRecord { epoch: number, learning_rate, ..epoch.so_far.tally.record() })
    }

    /// The loss and the equal error rate on unaugmented first windows.
    fn validate(&self, windows: &Recordings, epoch: &mut Epoch) -> Result<(f64, f64)> {
        let dev = windows.trials();
        let pass =
            Pass { model: &self.learner.model, trials: dev, progress: &ProgressBar::hidden() };
        let earlier = std::mem::take(&mut epoch.so_far.dev_scores);
        let keep = |scores: &[f64]| epoch.save_if_due(&self.learner, scores);
        let scores = pass.score(|position| windows.start(position), earlier, keep)?;
        let [bonafide, spoof] = by_label(dev.iter().zip(scores.iter().copied()));
        let classes: Vec<_> = dev.iter().map(|trial| trial.label.class_index()).collect();
        Ok((
            self.learner.loss_of(&scores, &classes)?,
            darboost_metrics::eer(&bonafide, &spoof)?.eer,
        ))
    }
}

impl Epoch<'_> {
    fn save_if_due(&mut self, learner: &Learner, dev_scores: &[f64]) -> Result<()> {
        let (seconds, mut position) = (self.start.elapsed().as_secs_f64(), String::new());
        let saved = self.timer.save_if_due(|| {
            require_finite_weights(&learner.model.tensors())?;
            let mut underway = Underway { dev_scores: dev_scores.to_vec(), ..self.so_far.clone() };
            underway.seconds += seconds;
            let checkpoint = Checkpoint { underway: Some(underway), ..self.before.clone() };
            position = checkpoint.position();
            checkpoint.save_state(learner, self.folder)
        });
        if matches!(saved, Err(Error::Stopped)) {
            info!("saved {position}");
        }
        saved
    }
}

fn describe(record: &EpochRecord) -> String {
    let mut parts = vec![format!("loss {:.4}", record.train_loss)];
    if let Some((loss, eer)) = record.dev_loss.zip(record.dev_eer) {
        parts.push(format!("dev loss {loss:.4}, dev EER {:.2}%", 100.0 * eer));
    }
    if let Some([lnl, isd, ssi]) = record.view_shares {
        parts.push(format!("LnL/ISD/SSI {lnl:.2}/{isd:.2}/{ssi:.2}"));
    }
    if let Some(strength) = record.diagnostics.and_then(|diagnostics| diagnostics.strength) {
        parts.push(format!("strength {strength:.2}"));
    }
    if let Some(collapse) = record.collapse() {
        parts.push(format!("collapsed ({collapse})"));
    }
    parts.push(format!("{:.1} s", record.seconds));
    parts.join(", ")
}
