//! What every part does with files in the output folder.

use std::fs::{self, File, TryLockError};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use darboost_experiment::{lock_exclusively, write_atomically};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Keeps `rival` out of the folder, until the file is dropped or the process dies.
pub(super) fn lock(dir: &Path, name: &str, rival: &str) -> Result<File> {
    let file = fs::create_dir_all(dir)
        .and_then(|()| File::create(dir.join(name)))
        .with_context(|| format!("cannot write to {}", dir.display()))?;
    // Any other failure means a file system without locks, which is no reason to stop.
    if let Err(TryLockError::WouldBlock) = lock_exclusively(&file) {
        bail!("{rival} is using {}; wait for it, or pass another --out", dir.display());
    }
    Ok(file)
}

/// `None` if there is no such file.
pub(super) fn read_json<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let read = || match fs::read(path) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
        bytes => anyhow::Ok(Some(serde_json::from_slice(&bytes?)?)),
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}

pub(super) fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    write_text(path, &(serde_json::to_string_pretty(value)? + "\n"))
}

pub(super) fn write_text(path: &Path, text: &str) -> Result<()> {
    create_parent(path)?;
    Ok(write_atomically(path, |writer| writer.write_all(text.as_bytes()))?)
}

pub(super) fn create_parent(path: &Path) -> Result<()> {
    let dir = path.parent().unwrap_or(path);
    fs::create_dir_all(dir).with_context(|| format!("cannot create {}", dir.display()))
}

/// Moves a file or folder, if it exists, to its place under `superseded/N/` in `out`.
pub(super) fn set_aside(path: &Path, out: &Path) -> Result<()> {
    if path.exists() {
        fs::rename(path, superseded(path, out)?)
            .with_context(|| format!("cannot move {}", path.display()))?;
    }
    Ok(())
}

/// The first place for `path` under `superseded/` that is free.
pub(super) fn superseded(path: &Path, out: &Path) -> Result<PathBuf> {
    let relative = path.strip_prefix(out)?;
    let mut places = (1..).map(|n| out.join("superseded").join(format!("{n}")).join(relative));
    let place = places.find(|place| !place.exists()).context("no place is free")?;
    create_parent(&place)?;
    Ok(place)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_serves_one_call_at_a_time() {
        let dir = tempfile::tempdir().unwrap();
        let _first = lock(dir.path(), ".lock", "another").unwrap();
        let refusal = lock(dir.path(), ".lock", "another").unwrap_err();
        assert!(refusal.to_string().starts_with("another is using"));
    }
}
