//! Why a recording could not be read or written.

use std::{
    io,
    path::{Path, PathBuf},
};

use crate::{MAX_AMPLITUDE, MAX_WHOLE_SAMPLES, SAMPLE_RATES_HZ};

/// A file that could not be read or written. The message gives both the file and the cause.
#[derive(Debug, thiserror::Error)]
#[error("{path}: {kind}")]
pub struct AudioError {
    /// The file.
    pub path: PathBuf,
    /// The cause.
    pub kind: AudioErrorKind,
}

/// The cause of an [`AudioError`].
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum AudioErrorKind {
    /// The operating system refused.
    #[error(transparent)]
    Io(io::Error),
    /// The path is a folder, a pipe or a device.
    #[error("not a regular file")]
    NotAFile,
    /// There are no samples.
    #[error("there is no audio in it")]
    Empty,
    /// The format or codec is not one that is read.
    #[error(
        "not in a supported audio format ({0}); if it is audio, convert it with `ffmpeg -i INPUT OUTPUT.flac`"
    )]
    Unsupported(String),
    /// The decoder found the data invalid.
    #[error(
        "cannot be decoded ({0}); if it plays elsewhere, convert it with `ffmpeg -i INPUT OUTPUT.flac`"
    )]
    Malformed(String),
    /// The file ends in the middle of a header or a packet.
    #[error("truncated: the file ends unexpectedly")]
    UnexpectedEnd,
    /// The file has less audio than its header says.
    #[error(
        "truncated or damaged: it has {found_samples} of the {declared_samples} samples that its header declares"
    )]
    Truncated {
        /// The length in the header, for one channel.
        declared_samples: u64,
        /// The length that could be decoded.
        found_samples: u64,
    },
    /// A sample is NaN, infinite or beyond [`MAX_AMPLITUDE`].
    #[error("sample {index} is {value:?}; samples must be finite and within ±{MAX_AMPLITUDE}")]
    BadSample {
        /// Position from the start of the recording, at the file's own rate.
        index: u64,
        /// The value.
        value: f32,
    },
    /// The file's rate, or the one asked for, is outside [`SAMPLE_RATES_HZ`].
    #[error(
        "a sample rate of {0} Hz is outside the supported {min} to {max} Hz",
        min = SAMPLE_RATES_HZ.start(),
        max = SAMPLE_RATES_HZ.end()
    )]
    SampleRate(u32),
    /// The recording has more than [`MAX_WHOLE_SAMPLES`].
    #[error("too long to hold whole: the limit is {MAX_WHOLE_SAMPLES} samples")]
    TooLong,
    /// The header gives a length, for one channel, that would be [`Self::TooLong`].
    #[error(
        "damaged, or too long to hold whole: its header declares {0} samples, and the limit is {MAX_WHOLE_SAMPLES} after resampling"
    )]
    DeclaredTooLong(u64),
    /// The resampler refused.
    #[error("cannot be resampled: {0}")]
    Resample(String),
}

impl From<io::Error> for AudioErrorKind {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::UnexpectedEof => Self::UnexpectedEnd,
            // A reader that checks its bytes can pass its finding through Symphonia only this way.
            _ => error.downcast().unwrap_or_else(Self::Io),
        }
    }
}

impl AudioErrorKind {
    pub(crate) fn at(self, path: &Path) -> AudioError {
        AudioError { path: path.to_owned(), kind: self }
    }
}
