//! Writing WAV files.

use std::{
    fs::{self, File},
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    io::{self, BufWriter},
    path::Path,
};

use hound::{SampleFormat, WavSpec, WavWriter};

use crate::{AudioError, AudioErrorKind, limits};

/// Writes mono samples as a 32-bit floating-point WAV file, which neither rounds nor clips them.
///
/// The file is written under a temporary name and then renamed, so whatever was at `path` stays
/// intact if writing fails.
///
/// # Errors
/// If the file cannot be written, or the recording is one that reading would refuse: empty, not
/// finite or beyond the [limits](crate#limits).
pub fn write_wav(path: &Path, samples: &[f32], sample_rate_hz: u32) -> Result<(), AudioError> {
    write_checked(path, samples, sample_rate_hz).map_err(|kind| kind.at(path))
}

fn write_checked(path: &Path, samples: &[f32], sample_rate_hz: u32) -> Result<(), AudioErrorKind> {
    if samples.is_empty() {
        return Err(AudioErrorKind::Empty);
    }
    limits::check_rate(sample_rate_hz)?;
    limits::check_length(samples.len())?;
    limits::check_samples(samples, 0)?;

    // The name follows from the file's, so that writing it again replaces what a kill has left.
    let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one(path.file_name());
    let name = format!(".partial-{hash:016x}");
    let folder = path.parent().unwrap_or(Path::new(""));
    _ = fs::remove_file(folder.join(&name));
    // tempfile's own files are private to their owner; this one gets ordinary permissions.
    let create = |path: &Path| File::create_new(path);
    let mut file = tempfile::Builder::new().prefix(&name).rand_bytes(0).make_in(folder, create)?;
    encode(file.as_file_mut(), samples, sample_rate_hz).map_err(io::Error::other)?;
    file.persist(path).map_err(io::Error::from)?;
    Ok(())
}

fn encode(file: &mut File, samples: &[f32], sample_rate: u32) -> hound::Result<()> {
    let spec = WavSpec {
        channels: 1,
        sample_rate,
        bits_per_sample: 32,
        sample_format: SampleFormat::Float,
    };
    let mut wav = WavWriter::new(BufWriter::new(file), spec)?;
    samples.iter().try_for_each(|&sample| wav.write_sample(sample))?;
    wav.finalize()
}
