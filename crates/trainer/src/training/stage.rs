//! What a folder holds of the run that is asked for.
//!
//! The model's card says which trials the result is for: the result is removed before the card
//! changes, and written after it.

use darboost_experiment::RunFolder;

use super::checkpoint::Checkpoint;
use super::selection;
use crate::model::Provenance;
use crate::model::archive::Archive;
use crate::{FileError, ModelCard, Origin, Result};

pub(super) enum Stage {
    /// Nothing has been saved.
    Empty,
    /// There is a state, and epochs, the model or the result are still to come from it.
    Interrupted(Box<Archive<Checkpoint>>),
    /// Training is over and its state is gone, but the model has to be scored.
    Unscored(Box<Checkpoint>),
    Finished,
}

impl Stage {
    /// Refuses a folder that holds results of anything but this run.
    pub(super) fn of(folder: &RunFolder, wanted: &Provenance) -> Result<Self> {
        if folder.state().is_file() {
            return Self::with_state(folder, wanted);
        }
        // The state of a finished run may have been deleted to save space.
        if folder.model().is_file()
            && let Some(model) = KeptModel::of(ModelCard::read(&folder.model())?)
        {
            require_same_run(&model.provenance, wanted, folder)?;
            if !model.provenance.is_extended_by(wanted) && model.has_result(wanted, folder) {
                return Ok(Self::Finished);
            }
            let provenance = model.provenance.continued_as(wanted);
            let checkpoint =
                Checkpoint { history: folder.read_history()?, ..Checkpoint::start(provenance) };
            if selection::is_over(&checkpoint.history, &wanted.recipe.config().training)
                && checkpoint.selected_epoch() == model.epoch
            {
                return Ok(Self::Unscored(Box::new(checkpoint)));
            }
        }
        let results = [folder.model(), folder.scores(), folder.metrics()];
        if results.iter().any(|path| path.is_file()) {
            return Err(FileError::NoState.at(folder.dir()));
        }
        // A run writes its history only after its state, and its examples after its config.
        let examples = folder.example_clips().into_iter().filter(|_| !folder.config().is_file());
        if let Some(path) = examples.chain([folder.history()]).find(|path| path.is_file()) {
            return Err(FileError::NotOfThisRun.at(&path));
        }
        Ok(Self::Empty)
    }

    fn with_state(folder: &RunFolder, wanted: &Provenance) -> Result<Self> {
        let state = Archive::<Checkpoint>::open(&folder.state())?;
        let saved = &state.header;
        require_same_run(&saved.provenance, wanted, folder)?;

        let (selected, last) = (saved.selected_epoch(), saved.history.len());
        let model = ModelCard::read(&folder.model()).ok().and_then(KeptModel::of);
        let is_selected = |model: &KeptModel| {
            model.epoch == selected && model.provenance.conflicts(wanted).is_empty()
        };
        match model.filter(is_selected) {
            Some(model)
                if !saved.provenance.is_extended_by(wanted) && model.has_result(wanted, folder) =>
            {
                Ok(Self::Finished)
            }
            None if last > 0 && !saved.holds_selected_weights() => {
                Err(FileError::ModelLost { selected, position: saved.position() }
                    .at(&folder.model()))
            }
            _ => Ok(Self::Interrupted(Box::new(state))),
        }
    }
}

/// What a trained model says of its run.
struct KeptModel {
    provenance: Provenance,
    epoch: usize,
}

impl KeptModel {
    fn of(card: ModelCard) -> Option<Self> {
        let Origin::Trained { sources, epoch } = card.origin else { return None };
        Some(Self { provenance: Provenance { recipe: card.recipe, sources }, epoch })
    }

    fn has_result(&self, wanted: &Provenance, folder: &RunFolder) -> bool {
        folder.is_finished()
            && self.provenance.sources.corpus.splits == wanted.sources.corpus.splits
    }
}

fn require_same_run(found: &Provenance, wanted: &Provenance, folder: &RunFolder) -> Result<()> {
    let conflicts = found.conflicts(wanted);
    if conflicts.is_empty() {
        return Ok(());
    }
    Err(FileError::DifferentRun(conflicts).at(folder.dir()))
}
