//! Reading a recording as mono: whole, or its start.

use std::path::Path;

use crate::{AudioError, MonoReader};

/// Includes formats that cannot be decoded, so that such files are reported and not passed over.
const AUDIO_EXTENSIONS: &[&str] = &[
    "3gp", "aac", "ac3", "aif", "aifc", "aiff", "amr", "ape", "au", "awb", "caf", "flac", "m4a",
    "m4b", "m4v", "mka", "mkv", "mov", "mp2", "mp3", "mp4", "oga", "ogg", "ogv", "opus", "rf64",
    "sph", "spx", "w64", "wav", "wave", "webm", "wma", "wv",
];

/// Mono samples and their rate.
#[derive(Debug, Clone, PartialEq)]
pub struct Recording {
    /// At least one sample. Full scale is -1 to 1.
    pub samples: Vec<f32>,
    /// The rate of the file.
    pub sample_rate_hz: u32,
}

/// Reads a whole recording as mono at `sample_rate_hz`. The result is never empty.
///
/// # Errors
/// If the file is unreadable, unsupported, empty, damaged or beyond the [limits](crate#limits).
pub fn read_mono(path: &Path, sample_rate_hz: u32) -> Result<Vec<f32>, AudioError> {
    read_start(path, sample_rate_hz, usize::MAX)
}

/// Reads the first `max_samples` samples of what [`read_mono`] gives, and decodes no further.
///
/// # Errors
/// As for [`read_mono`], except that damage beyond that point is not seen.
pub fn read_start(
    path: &Path,
    sample_rate_hz: u32,
    max_samples: usize,
) -> Result<Vec<f32>, AudioError> {
    MonoReader::open(path, sample_rate_hz)?.read(max_samples)
}

/// Reads a whole recording as mono at its own rate.
///
/// # Errors
/// As for [`read_mono`].
pub fn read_native(path: &Path) -> Result<Recording, AudioError> {
    let reader = MonoReader::open_native(path)?;
    let sample_rate_hz = reader.native_rate_hz();
    Ok(Recording { samples: reader.read(usize::MAX)?, sample_rate_hz })
}

/// Whether the name is that of an audio file, in any letter case. This is for picking recordings
/// out of a folder; reading goes by content.
pub fn has_audio_extension(path: &Path) -> bool {
    path.extension().is_some_and(|extension| {
        AUDIO_EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known))
    })
}
