//! The corruptions that trials are scored under, and the noise recordings that they draw from.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use darboost_audio_io::read_start;
use darboost_corpus::Trial;
use darboost_dsp_kernels::Seed;
use darboost_experiment::DataConfig;
use darboost_static_boost::{Channel, Corruption, NoiseBank};
use rayon::prelude::*;
use tracing::{info, warn};

use crate::{Inputs, Model, Result};

/// The most noise that is held in memory: 256 MiB, or 70 minutes at 16 kHz.
const MAX_NOISE_SAMPLES: usize = 1 << 26;

/// Corruptions that are ready for one model's audio. The default has none.
#[derive(Clone, Debug, Default)]
pub struct Corruptions {
    channels: Vec<Channel>,
    noise_files: Vec<PathBuf>,
    seed: u64,
}

impl Corruptions {
    /// Keeps the order of `corruptions`, and each once. `noise` has the recordings, or folders of
    /// them, for [`Corruption::Noise`]. Silent ones are left out, with a warning.
    ///
    /// # Errors
    /// If a setting is out of range, a noise recording cannot be read, or noise is needed and no
    /// recording has any.
    pub fn new(
        model: &Model,
        corruptions: &[Corruption],
        noise: &[impl AsRef<Path>],
        seed: u64,
    ) -> Result<Self> {
        let data = &model.recipe.config().data;
        let Inputs { files, failures } = Inputs::find(noise);
        if let Some((path, cause)) = failures.into_iter().next() {
            return Err(cause.at(&path));
        }
        let noise = read_noise(&files, data, MAX_NOISE_SAMPLES)?;
        let mut channels: Vec<Channel> = Vec::new();
        for &corruption in corruptions {
            if channels.iter().all(|channel| channel.corruption() != corruption) {
                channels.push(Channel::new(corruption, data.sample_rate_hz, &noise)?);
            }
        }
        Ok(Self { channels, noise_files: files, seed })
    }

    /// The corruptions, in the order of their scores.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Corruption> {
        self.channels.iter().map(Channel::corruption)
    }

    /// Every noise recording that was found.
    pub fn noise_files(&self) -> impl Iterator<Item = &Path> {
        self.noise_files.iter().map(PathBuf::as_path)
    }

    /// All that the versions depend on, but the noise.
    pub fn description(&self) -> String {
        format!("{:?} with seed {}", Vec::from_iter(self.iter()), self.seed)
    }

    /// The number of times that a trial is scored: as it is, and then under each corruption.
    pub(crate) fn n_versions(&self) -> usize {
        1 + self.channels.len()
    }

    /// One of those versions. What is drawn for it depends on the seed and the trial's id alone.
    pub(crate) fn version<'a>(
        &self,
        version: usize,
        trial: &Trial,
        samples: &'a [f32],
    ) -> Cow<'a, [f32]> {
        let Some(index) = version.checked_sub(1) else { return samples.into() };
        self.channels[index].corrupt(samples, Seed::new(self.seed).derive(&trial.id)).into()
    }
}

/// Each file has an equal part of `max_samples`, for its start. If that would be less than a clip,
/// files are taken at even intervals.
fn read_noise(files: &[PathBuf], data: &DataConfig, max_samples: usize) -> Result<NoiseBank> {
    let max_files = (max_samples / data.clip_samples).max(1);
    let taken: Vec<_> = files.iter().step_by(files.len().div_ceil(max_files).max(1)).collect();
    let part_samples = max_samples / taken.len().max(1);
    let read = |path: &&PathBuf| read_start(path, data.sample_rate_hz, part_samples);
    let outcomes: Vec<_> = taken.par_iter().map(read).collect();
    let recordings = outcomes.into_iter().collect::<Result<Vec<_>, _>>()?;

    if taken.len() < files.len() || recordings.iter().any(|it| it.len() == part_samples) {
        let seconds = part_samples as f64 / f64::from(data.sample_rate_hz);
        let (n_taken, n_files) = (taken.len(), files.len());
        info!("noise is drawn from the first {seconds:.0} s of {n_taken} of {n_files} recordings");
    }
    let mut silent = taken.iter().zip(&recordings).filter(|(_, it)| !NoiseBank::has_sound(it));
    if let Some((first, _)) = silent.next() {
        warn!(
            "noise recordings left out as silent: {}; the first is {first:?}",
            1 + silent.count()
        );
    }
    Ok(NoiseBank::new(recordings))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn a_collection_beyond_the_limit_gives_the_starts_of_files_from_all_over_it() {
        let folder = tempfile::tempdir().unwrap();
        // File n starts with the pattern 1, n + 2, and goes on with -1.
        let files = Vec::from_iter((0..9).map(|index| {
            let path = folder.path().join(format!("{index}.wav"));
            let samples = [[1.0, index as f32 + 2.0].repeat(5), vec![-1.0; 90]].concat();
            darboost_audio_io::write_wav(&path, &samples, 16_000).unwrap();
            path
        }));
        let data = DataConfig { clip_samples: 10, ..DataConfig::default() };
        let noise = read_noise(&files, &data, 30).unwrap();
        let channel = Channel::new(Corruption::DEFAULT_NOISE, 16_000, &noise).unwrap();
        let file_drawn = |seed| {
            let noisy = channel.corrupt(&[1.0; 2], Seed::new(seed));
            let ratio = (noisy[0] - 1.0) / (noisy[1] - 1.0);
            ratio.max(1.0 / ratio).round() as i32 - 2
        };
        assert_eq!(BTreeSet::from_iter((0..50).map(file_drawn)), [0, 3, 6].into());
    }
}
