//! Reading text files, replacing files in one step, and locking them.

use std::ffi::OsString;
use std::fs::{self, File, TryLockError};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use encoding_rs_io::DecodeReaderBytes;
use serde::de::DeserializeOwned;
use tempfile::NamedTempFile;

use crate::Error;

/// How the name of a file starts while it is being written.
pub(crate) const PARTIAL: &str = ".partial-";
/// A process that was killed keeps its locks until the system has freed its memory.
const LOCK_PATIENCE: Duration = Duration::from_secs(2);

/// Creates or replaces `path` with what `write` produces. A reader, or a run killed half-way, sees
/// the old file or the new one, never a part. What such a run left behind is removed.
///
/// The folder must exist. A link is followed. The file gets the permissions of any newly created file.
///
/// # Errors
///
/// If `write` or the file system fails, the old file is left as it was.
pub fn write_atomically(
    path: impl AsRef<Path>,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<(), Error> {
    let path = path.as_ref();
    let replace = || {
        let target = target_of(path)?;
        remove_starting_with(folder_of(&target), &partial_prefix(&target));
        let mut temporary = create_partial(&target)?;
        let mut writer = BufWriter::new(temporary.as_file_mut());
        write(&mut writer)?;
        writer.into_inner()?.sync_all()?;
        temporary.persist(&target)?;
        // Files then outlast a power cut in the order of writing. Not every system can do this.
        _ = File::open(folder_of(&target)).and_then(|folder| folder.sync_all());
        Ok(())
    };
    replace().map_err(|cause| Error::Write { path: path.to_owned(), cause })
}

/// Finds out now whether [`write_atomically`] could begin on `path`, and changes nothing.
///
/// # Errors
///
/// The folder takes no new file, or `path` is a folder, a device or a pipe.
pub fn check_writable(path: &Path) -> Result<(), Error> {
    let attempt = target_of(path).and_then(|target| create_partial(&target));
    attempt.map(drop).map_err(|cause| Error::Write { path: path.to_owned(), cause })
}

/// Deletes a file that is of no further use, and what a kill in writing it has left, if it can.
pub fn remove_with_partial_files(path: &Path) {
    _ = fs::remove_file(path);
    remove_starting_with(folder_of(path), &partial_prefix(path));
}

/// Where an evaluation keeps its work until it writes `scores`: `.NAME.unfinished` beside it.
pub fn unfinished_path(scores: &Path) -> PathBuf {
    let name = [".".as_ref(), scores.file_name().unwrap_or_default(), ".unfinished".as_ref()];
    scores.with_file_name(OsString::from_iter(name))
}

/// Locks a file until it is closed or the process dies. A holder gets two seconds to finish dying.
///
/// # Errors
///
/// As for [`File::try_lock`].
pub fn lock_exclusively(file: &File) -> Result<(), TryLockError> {
    let start = Instant::now();
    loop {
        match file.try_lock() {
            Err(TryLockError::WouldBlock) if start.elapsed() < LOCK_PATIENCE => {
                thread::sleep(LOCK_PATIENCE / 100);
            }
            outcome => return outcome,
        }
    }
}

/// A rename would replace a link or a device itself.
fn target_of(path: &Path) -> io::Result<PathBuf> {
    match fs::metadata(path) {
        Ok(found) if found.is_file() => path.canonicalize(),
        Ok(_) => Err(io::Error::other("it is not a regular file")),
        Err(_) => Ok(path.to_owned()),
    }
}

fn create_partial(target: &Path) -> io::Result<NamedTempFile> {
    // `tempfile_in` would make the file readable by its owner alone.
    tempfile::Builder::new()
        .prefix(&partial_prefix(target))
        .make_in(folder_of(target), |name| File::create_new(name))
}

/// The name itself may be too long to add to.
fn partial_prefix(target: &Path) -> String {
    let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one(target.file_name());
    format!("{PARTIAL}{hash:016x}-")
}

pub(crate) fn remove_starting_with(folder: &Path, prefix: &str) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if entry.file_name().as_encoded_bytes().starts_with(prefix.as_bytes()) {
            _ = fs::remove_file(entry.path());
        }
    }
}

pub(crate) fn folder_of(path: &Path) -> &Path {
    match path.parent() {
        Some(parent) if !parent.as_os_str().is_empty() => parent,
        _ => Path::new("."),
    }
}

pub(crate) fn read_text(path: &Path) -> Result<String, Error> {
    File::open(path)
        .and_then(|file| io::read_to_string(DecodeReaderBytes::new(file)))
        .map_err(Error::reading(path))
}

/// Reads a TOML file, in UTF-8 or in UTF-16 with a byte-order mark.
///
/// # Errors
///
/// The file cannot be read, or does not describe a `T`. The message names it.
pub fn read_toml<T: DeserializeOwned>(path: &Path) -> Result<T, Error> {
    toml::from_str(&read_text(path)?)
        .map_err(|cause| Error::Toml { path: path.to_owned(), cause: Box::new(cause) })
}
