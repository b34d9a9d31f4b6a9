//! Keeping a finished result that new work replaces.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use darboost_experiment::{RunFolder, write_atomically};
use tracing::info;

use crate::{Error, Result};

/// What is about to change in a run's model file.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Change {
    Weights,
    Card,
}

/// Moves the folder's result, if it has one, to `superseded/N/`, with a copy of weights that are to
/// change. This comes right before any change to the model, so that a result is always its model's.
///
/// Moving the metrics is the one step that does it. Until then the result is whole where it was.
pub(super) fn set_result_aside(folder: &RunFolder, change: Change) -> Result<()> {
    if folder.is_finished() {
        let place = folder.next_superseded();
        fs::create_dir_all(place.dir()).map_err(Error::io(place.dir()))?;
        if change == Change::Weights {
            copy_if_present(&folder.model(), &place.model())?;
        }
        copy_if_present(&folder.scores(), &place.scores())?;
        fs::rename(folder.metrics(), place.metrics()).map_err(Error::io(place.dir()))?;
        info!("the earlier result is now in {}", place.dir().display());
    }
    let scores = folder.scores();
    if scores.is_file() {
        fs::remove_file(&scores).map_err(Error::io(&scores))?;
    }
    Ok(())
}

fn copy_if_present(from: &Path, to: &Path) -> Result<()> {
    if from.is_file() {
        write_atomically(to, |copy| io::copy(&mut File::open(from)?, copy).map(drop))?;
    }
    Ok(())
}
