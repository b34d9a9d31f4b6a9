//! Keeping outputs off inputs and off earlier results.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use darboost_experiment::check_writable;

use crate::{Error, FileError, Result};

/// What happens to an output that is already there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Existing {
    /// It is an error.
    Refuse,
    /// It is replaced, unless it is an input.
    Replace,
}

/// Checks that `output` may be written, and creates its folder.
///
/// # Errors
/// If it is one of `inputs` under any name, or exists and may not be replaced, or is no regular
/// file, or its folder cannot be created or written to.
pub fn prepare_output<'a>(
    output: &Path,
    inputs: impl IntoIterator<Item = &'a Path>,
    existing: Existing,
) -> Result<()> {
    check_outputs([output], inputs, existing)?;
    create_folder_of(output)?;
    Ok(check_writable(output)?)
}

pub(crate) fn check_outputs<'a, 'b>(
    outputs: impl IntoIterator<Item = &'a Path>,
    inputs: impl IntoIterator<Item = &'b Path>,
    existing: Existing,
) -> Result<()> {
    let resolve = |path: &Path| path.canonicalize().ok();
    let mut present =
        outputs.into_iter().filter_map(|output| Some((output, resolve(output)?))).peekable();
    // Resolving a whole corpus takes time, and is seldom needed.
    if present.peek().is_none() {
        return Ok(());
    }
    let inputs: HashSet<PathBuf> = inputs.into_iter().filter_map(resolve).collect();
    present.try_for_each(|(output, resolved)| match existing {
        _ if inputs.contains(&resolved) => Err(FileError::IsInput.at(output)),
        Existing::Refuse => Err(FileError::Exists.at(output)),
        Existing::Replace => Ok(()),
    })
}

pub(crate) fn create_folder_of(output: &Path) -> Result<()> {
    let folder = output.parent().unwrap_or(Path::new(""));
    fs::create_dir_all(folder).map_err(Error::io(folder))
}

/// Whether both paths exist and lead to the same place.
pub(crate) fn is_same_file(a: &Path, b: &Path) -> bool {
    matches!((a.canonicalize(), b.canonicalize()), (Ok(a), Ok(b)) if a == b)
}
