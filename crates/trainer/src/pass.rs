//! One pass of a model over labelled trials, which can be left and taken up between batches.

use darboost_corpus::Trial;
use indicatif::ProgressBar;
use rayon::prelude::*;

use crate::batches::{prefetch, stack};
use crate::scoring::begin_phase;
use crate::{Corruptions, Error, Model, Result};

pub(crate) struct Pass<'a> {
    pub(crate) model: &'a Model,
    pub(crate) trials: &'a [Trial],
    pub(crate) progress: &'a ProgressBar,
}

impl Pass<'_> {
    /// Adds to `scores` those of the trials that have none yet. `window_of` gives the samples of
    /// the trial at a position, and `keep` sees all scores so far after each batch.
    pub(crate) fn score<S: AsRef<[f32]> + Send + Sync>(
        &self,
        window_of: impl Fn(usize) -> Result<S> + Sync,
        scores: Vec<f64>,
        keep: impl FnMut(&[f64]) -> Result<()>,
    ) -> Result<Vec<f64>> {
        self.score_under(&Corruptions::default(), window_of, scores, keep)
    }

    /// As [`Self::score`], with each trial's score followed by those under the corruptions.
    /// `window_of` is still called once for a trial.
    pub(crate) fn score_under<S: AsRef<[f32]> + Send + Sync>(
        &self,
        corruptions: &Corruptions,
        window_of: impl Fn(usize) -> Result<S> + Sync,
        mut scores: Vec<f64>,
        mut keep: impl FnMut(&[f64]) -> Result<()>,
    ) -> Result<Vec<f64>> {
        let Self { model, trials, progress } = *self;
        let (clip_samples, n_versions) =
            (model.recipe.config().data.clip_samples, corruptions.n_versions());
        let positions = Vec::from_iter(scores.len() / n_versions..trials.len());
        begin_phase(progress, positions.len() * n_versions);
        progress.set_message("scoring");

        let mut windows = Vec::new();
        let load = |(batch, version): (&[usize], usize)| {
            if version == 0 {
                let read = |&position: &usize| Ok((position, window_of(position)?));
                windows = batch.par_iter().map(read).collect::<Result<_>>()?;
            }
            let rows = Vec::from_iter(&windows);
            let clips = stack(&rows, clip_samples, &model.device, |&(position, window)| {
                Ok(corruptions.version(version, &trials[*position], window.as_ref()))
            })?;
            Ok((batch[0], version, clips))
        };
        let batches = positions.chunks(self.batch_size());
        let versions = batches.flat_map(|batch| (0..n_versions).map(move |it| (batch, it)));
        prefetch(versions.map(load), |(first, version, clips)| {
            let values = model.score(&clips)?;
            scores.resize((first + values.len()) * n_versions, 0.0);
            for (position, score) in (first..).zip(values) {
                if !score.is_finite() {
                    let id = &trials[position].id;
                    return Err(Error::NotFinite(format!("the score of `{id}`")));
                }
                scores[position * n_versions + version] = score;
                progress.inc(1);
            }
            if version + 1 == n_versions { keep(&scores) } else { Ok(()) }
        })?;
        Ok(scores)
    }

    /// A run scores dev while it holds the GPU, where only a training batch is known to fit.
    fn batch_size(&self) -> usize {
        let most = self.model.scoring_batch_size();
        match self.model.device.is_cpu() {
            true => most,
            false => most.min(self.model.recipe.config().training.batch_size),
        }
    }
}
