//! The loop over epochs.

use std::time::Instant;

use darboost_corpus::Trial;
use darboost_experiment::{EpochRecord, RunFolder, TrainingConfig};
use indicatif::ProgressBar;
use tracing::info;

use super::checkpoint::Checkpoint;
use super::learner::Learner;
use super::probe::Probe;
use super::selection;
use super::tally::Tally;
use crate::batches::Loader;
use crate::model::require_finite_weights;
use crate::pass::Pass;
use crate::recordings::Recordings;
use crate::scoring::{begin_phase, by_label};
use crate::{Error, Result};

/// What training needs. It has no access to the eval split.
pub(crate) struct Training<'a> {
    pub(crate) config: &'a TrainingConfig,
    pub(crate) learner: Learner,
    pub(crate) loader: Loader<'a>,
    pub(crate) train: &'a [Trial],
    pub(crate) dev: Option<Recordings<'a>>,
    pub(crate) progress: &'a ProgressBar,
}

impl Training<'_> {
    /// Trains from `checkpoint` to the end, and saves it after each epoch.
    pub(crate) fn run(mut self, checkpoint: &mut Checkpoint, folder: &RunFolder) -> Result<()> {
        let epochs = self.config.epochs;
        let epochs_left = epochs.saturating_sub(checkpoint.history.len());
        begin_phase(self.progress, epochs_left * self.loader.batches_per_epoch());

        while !selection::is_over(&checkpoint.history, self.config) {
            let start = Instant::now();
            let epoch = checkpoint.history.len() + 1;
            self.progress.set_message(format!("epoch {epoch}/{epochs}"));
            let mut record = self.fit_epoch(epoch)?;
            if let Some(dev) = &self.dev {
                let (loss, eer) = self.validate(dev)?;
                (record.dev_loss, record.dev_eer) = (Some(loss), Some(eer));
            }
            let probe = Probe::run(&self.learner.model, self.train)?;
            record.shapes = probe.as_ref().map(Probe::shapes).transpose()?.flatten();
            record.seconds = start.elapsed().as_secs_f64();

            let figures = describe(&record);
            checkpoint.history.push(record);
            // Before the state, so that a kill in between repeats the epoch and loses no example.
            if let Some(probe) = probe.filter(|_| checkpoint.holds_selected_weights()) {
                probe.write_example(folder)?;
            }
            checkpoint.save(&self.learner, folder)?;
            let mark = if checkpoint.holds_selected_weights() { ", kept" } else { "" };
            info!("epoch {epoch}/{epochs}: {figures}{mark}");
        }
        if checkpoint.history.len() < epochs {
            let best = checkpoint.selected_epoch();
            info!("stopped early: nothing has improved on epoch {best}");
        }
        Ok(())
    }

    /// One pass over the training split.
    fn fit_epoch(&mut self, epoch: usize) -> Result<EpochRecord> {
        let steps = self.loader.batches_per_epoch();
        let rate_factor = |step| {
            self.config.learning_rate_factor((epoch - 1) * steps + step, self.config.epochs * steps)
        };
        let (mut step, mut tally) = (0, Tally::default());

        let fitted = self.loader.for_each_batch(epoch, |batch| {
            step += 1;
            tally.add(&self.learner.step(&batch, rate_factor(step - 1))?);
            self.progress.inc(1);
            Ok(())
        });
        // No loss has seen the last update yet, and its weights are about to be saved.
        fitted.and_then(|()| require_finite_weights(&self.learner.model.tensors())).map_err(
            |error| match error {
                Error::NotFinite(what) => Error::Diverged { epoch, step, what },
                other => other,
            },
        )?;

        let learning_rate = self.config.learning_rate * rate_factor(0);
        Ok(EpochRecord { epoch, learning_rate, ..tally.record() })
    }

    /// The loss and the equal error rate on unaugmented first windows.
    fn validate(&self, windows: &Recordings) -> Result<(f64, f64)> {
        let dev = windows.trials();
        let pass =
            Pass { model: &self.learner.model, trials: dev, progress: &ProgressBar::hidden() };
        let scores = pass.score(|position| windows.start(position), Vec::new(), |_| Ok(()))?;
        let [bonafide, spoof] = by_label(dev.iter().zip(scores.iter().copied()));
        let classes: Vec<_> = dev.iter().map(|trial| trial.label.class_index()).collect();
        Ok((
            self.learner.loss_of(&scores, &classes)?,
            darboost_metrics::eer(&bonafide, &spoof)?.eer,
        ))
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
