#![doc = include_str!("../README.md")]
//!
//! # Formats
//!
//! WAV and RF64 (PCM, float, A-law, mu-law, ADPCM), AIFF, CAF, FLAC, MP3, Vorbis, Opus, AAC-LC and
//! ALAC are read, also from Ogg, MP4 and WebM, with no system library. The format is detected from
//! the content, never from the name. The error for another codec, such as AMR or GSM, names it and
//! says how to convert the file. AAC is read in mono and stereo only; convert a file with more
//! channels with `ffmpeg -i INPUT OUTPUT.flac`.
//!
//! MP3 files that were joined end to end are read whole if they agree in rate and channels. Joined
//! Ogg, FLAC or WebM files are an error, and so is a damaged or missing Ogg page or FLAC frame.
//! The block sizes in a FLAC header, which some encoders get wrong, do not matter.
//!
//! # Samples
//!
//! Full scale is -1 to 1. Channels are averaged, except by [`ChannelReader`]. Resampling `n`
//! samples gives exactly `ceil(n * to_hz / from_hz)`, with no delay: output sample `i` lies at
//! `i / to_hz` seconds. A file that already has the wanted rate is not filtered.
//!
//! # Limits
//!
//! Rates lie in [`SAMPLE_RATES_HZ`], samples within [`MAX_AMPLITUDE`], and a recording held whole
//! has at most [`MAX_WHOLE_SAMPLES`]; [`MonoReader`] and [`ChannelReader`] stream any length.

mod bytes;
mod decode;
mod error;
mod flac;
mod limits;
mod matroska;
mod mp4;
mod ogg;
mod opus;
mod panics;
mod read;
mod resample;
mod silence;
mod stream;
mod tags;
mod unsupported;
mod wave;
mod write;

pub use error::{AudioError, AudioErrorKind};
pub use limits::{MAX_AMPLITUDE, MAX_WHOLE_SAMPLES, SAMPLE_RATES_HZ};
pub use panics::hide_decoder_panics;
pub use read::{Recording, has_audio_extension, read_mono, read_native, read_start};
pub use stream::{ChannelReader, MonoReader};
pub use write::write_wav;
