//! Saving a run after each epoch and within long ones, so that it can be killed at any moment.
//!
//! Replacing the state file is the one step that completes an epoch. The model and the history are
//! derived from the state afterwards, and again on resuming, so they can lag behind it but never
//! disagree with it. The state needs no copy of the best weights: either they are its own, or they
//! were written out before its epoch began. A state from within an epoch has no epoch's weights.

use darboost_experiment::{EpochRecord, RunFolder};
use serde::{Deserialize, Serialize};

use super::learner::Learner;
use super::selection;
use super::superseded::{Change, set_result_aside};
use super::tally::Tally;
use crate::model::Provenance;
use crate::model::archive::{Archive, Header};
use crate::{Decision, Model, ModelCard, Origin, Result};

/// How far a run has come: the header of its state file. Random streams have no position to save.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Checkpoint {
    #[serde(flatten)]
    pub(crate) provenance: Provenance,
    pub(crate) history: Vec<EpochRecord>,
    /// The epoch after those of the history, if the weights are from within it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) underway: Option<Underway>,
}

/// All that the record of an unfinished epoch will need.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Underway {
    pub(crate) steps: usize,
    pub(crate) tally: Tally,
    /// Of the first dev trials, once all steps are done.
    pub(crate) dev_scores: Vec<f64>,
    pub(crate) seconds: f64,
}

impl Header for Checkpoint {
    const FORMAT: &'static str = "state";
    /// A reader of version 1 would take the weights of an epoch `underway` for those before it.
    const VERSION: u32 = 2;
}

impl Checkpoint {
    pub(crate) fn start(provenance: Provenance) -> Self {
        Self { provenance, history: Vec::new(), underway: None }
    }

    /// Whether `wanted` raises the epochs, and patience had not run out before the earlier limit.
    pub(crate) fn is_extended_by(&self, wanted: &Provenance) -> bool {
        let [old, new] = [&self.provenance, wanted].map(|side| &side.recipe.config().training);
        let has_stopped =
            self.history.len() <= old.epochs && selection::is_over(&self.history, new);
        self.provenance.is_extended_by(wanted) && !has_stopped
    }

    /// What it becomes when it goes on under `wanted`. A run that has stopped early keeps its number
    /// of epochs, since its state is not saved again.
    pub(crate) fn continued_as(self, wanted: &Provenance) -> Self {
        let recipe = if self.is_extended_by(wanted) { wanted } else { &self.provenance };
        let recipe = recipe.recipe.clone();
        let sources = self.provenance.sources.continued_as(&wanted.sources);
        Self { provenance: Provenance { recipe, sources }, ..self }
    }

    pub(crate) fn selected_epoch(&self) -> usize {
        let training = &self.provenance.recipe.config().training;
        selection::selected_epoch(&self.history, training.select)
    }

    /// Whether the weights are those that the selected epoch ended with.
    pub(crate) fn holds_selected_weights(&self) -> bool {
        self.underway.is_none() && self.selected_epoch() == self.history.len()
    }

    /// Where training stands, as in `after epoch 3`.
    pub(crate) fn position(&self) -> String {
        let epochs = self.history.len();
        match &self.underway {
            Some(Underway { steps, .. }) => format!("after step {steps} of epoch {}", epochs + 1),
            None => format!("after epoch {epochs}"),
        }
    }

    /// Describes `model`, which has the weights of the selected epoch.
    pub(crate) fn card(&self, model: &Model, decision: Decision) -> ModelCard {
        let Provenance { recipe, sources } = self.provenance.clone();
        let origin = Origin::Trained { sources, epoch: self.selected_epoch() };
        ModelCard { recipe, origin, score_rule: model.score_rule, decision }
    }

    pub(crate) fn save(&self, learner: &Learner, folder: &RunFolder) -> Result<()> {
        self.save_state(learner, folder)?;
        self.write_derived_files(&learner.model, folder)
    }

    pub(crate) fn save_state(&self, learner: &Learner, folder: &RunFolder) -> Result<()> {
        Archive::write(&folder.state(), self, &learner.tensors()?)
    }

    /// `model` has the weights of the state.
    pub(crate) fn write_derived_files(&self, model: &Model, folder: &RunFolder) -> Result<()> {
        if self.holds_selected_weights() {
            set_result_aside(folder, Change::Weights)?;
            model.save(&self.card(model, Decision::default()), &folder.model())?;
        }
        self.write_history(folder)
    }

    pub(crate) fn write_history(&self, folder: &RunFolder) -> Result<()> {
        if !self.history.is_empty() {
            folder.write_history(&self.history)?;
        }
        Ok(())
    }
}
