//! What a folder holds of the run that is asked for.
//!
//! The model's card says which trials and how many epochs the result is for: the result is set aside
//! before the card changes, and written after it.

use darboost_experiment::RunFolder;
use tracing::warn;

use super::checkpoint::Checkpoint;
use super::selection;
use crate::model::Provenance;
use crate::model::archive::Archive;
use crate::{FileError, ModelCard, Origin, Result};

pub(super) enum Stage {
    /// Nothing has been saved.
    Empty,
    /// There is a state, and epochs, the model or the result are still to come from it.
    Interrupted(Box<Resumable>),
    /// Training is over and its state is gone, but the model has to be scored.
    Unscored(Box<Checkpoint>),
    Finished,
}

pub(super) struct Resumable {
    pub(super) state: Archive<Checkpoint>,
    /// Whether the selected model is there with a result, which stay until new work replaces them.
    pub(super) keeps_model: bool,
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
            let has_result = model.has_result(wanted, folder);
            if has_result && !model.provenance.is_extended_by(wanted) {
                return Ok(Self::Finished);
            }
            let history = folder.read_history()?;
            let checkpoint = Checkpoint { history, ..Checkpoint::start(model.provenance) };
            if has_result && !checkpoint.is_extended_by(wanted) {
                return Ok(Self::Finished);
            }
            let checkpoint = checkpoint.continued_as(wanted);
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
        if saved.history.is_empty()
            && saved.provenance.conflicts_apart_from_audio(wanted).is_empty()
            && !saved.provenance.conflicts(wanted).is_empty()
        {
            // The first epoch is what finds a damaged recording, and it may have been repaired.
            warn!("the audio has changed since the first epoch began, so that starts again");
            return Ok(Self::Empty);
        }
        require_same_run(&saved.provenance, wanted, folder)?;

        let (selected, last) = (saved.selected_epoch(), saved.history.len());
        let model = ModelCard::read(&folder.model()).ok().and_then(KeptModel::of);
        // Either file may be the one that names more epochs.
        let is_selected = |KeptModel { provenance, epoch }: &KeptModel| {
            *epoch == selected
                && (provenance.conflicts(wanted).is_empty()
                    || saved.provenance.conflicts(provenance).is_empty())
        };
        match model.filter(is_selected) {
            Some(model)
                if model.has_result(wanted, folder)
                    && !model.provenance.is_extended_by(&saved.provenance)
                    && !saved.is_extended_by(wanted) =>
            {
                Ok(Self::Finished)
            }
            None if last > 0 && !saved.holds_selected_weights() => {
                Err(FileError::ModelLost { selected, position: saved.position() }
                    .at(&folder.model()))
            }
            model => {
                let keeps_model = model.is_some() && folder.is_finished();
                Ok(Self::Interrupted(Box::new(Resumable { state, keeps_model })))
            }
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
        folder.is_finished() && self.provenance.sources.corpus.has_splits_of(&wanted.sources.corpus)
    }
}

fn require_same_run(found: &Provenance, wanted: &Provenance, folder: &RunFolder) -> Result<()> {
    let conflicts = found.conflicts(wanted);
    if conflicts.is_empty() {
        return Ok(());
    }
    Err(FileError::DifferentRun(conflicts).at(folder.dir()))
}
