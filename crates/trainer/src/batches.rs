//! Trials to batches of clips, made in parallel while the batch before is in use.

use std::ops::Range;

use candle_core::{Device, Tensor};
use darboost_corpus::Trial;
use darboost_dsp_kernels::Seed;
use darboost_experiment::{Crop, DataConfig};
use darboost_nn_ops::upload;
use rand::{Rng, seq::SliceRandom};
use rayon::prelude::*;

use crate::augmentation::Distortion;
use crate::recordings::{Recordings, TRAIN_BYTES};
use crate::{Error, Recipe, Result, hearing};

/// A recording of this length or more is cropped before it is distorted, and never held whole:
/// 16 MiB, or 262 s at 16 kHz.
const LONG_SAMPLES: usize = 1 << 22;

/// The input of one training step.
pub(crate) struct Batch {
    /// `[batch, samples]`, after static augmentation and the crop.
    pub(crate) clips: Tensor,
    pub(crate) classes: Vec<usize>,
    /// What DAR-Boost draws from, for each clip.
    pub(crate) seeds: Vec<Seed>,
}

impl Batch {
    /// The fewest runs of at most `max_clips` clips, as even as can be: batch norms see one at a
    /// time, and do badly on a small remainder.
    pub(crate) fn split(&self, max_clips: usize) -> Result<Vec<Self>> {
        let len = self.classes.len();
        let n_parts = len.div_ceil(max_clips);
        let part = |index: usize| {
            let run = len * index / n_parts..len * (index + 1) / n_parts;
            Ok(Self {
                clips: self.clips.narrow(0, run.start, run.len())?,
                classes: self.classes[run.clone()].to_vec(),
                seeds: self.seeds[run].to_vec(),
            })
        };
        (0..n_parts).map(part).collect()
    }
}

/// Makes training batches. A clip depends on the seed, the epoch and the trial's position in the
/// split, and on nothing else: not the thread, the batch size or what was loaded before.
pub(crate) struct Loader<'a> {
    trials: &'a [Trial],
    recordings: Recordings<'a>,
    recipe: &'a Recipe,
    distortion: Distortion,
    device: &'a Device,
}

impl<'a> Loader<'a> {
    pub(crate) fn new(trials: &'a [Trial], recipe: &'a Recipe, device: &'a Device) -> Result<Self> {
        let data @ &DataConfig { sample_rate_hz, clip_samples, .. } = &recipe.config().data;
        let long_samples = LONG_SAMPLES.max(clip_samples);
        Ok(Self {
            trials,
            recordings: Recordings::new(trials, data, long_samples, TRAIN_BYTES),
            recipe,
            distortion: recipe.augmentation().distortion(sample_rate_hz)?,
            device,
        })
    }

    pub(crate) fn batches_per_epoch(&self) -> usize {
        match self.recipe.config().training.drop_last {
            true => (self.trials.len() / self.batch_size()).max(1),
            false => self.trials.len().div_ceil(self.batch_size()),
        }
    }

    /// Gives `consume` every trial once, in the epoch's own order. The last batch may be smaller,
    /// or left out if the recipe says so. The first `n_done` batches are passed over.
    pub(crate) fn for_each_batch(
        &self,
        epoch: usize,
        n_done: usize,
        consume: impl FnMut(Batch) -> Result<()>,
    ) -> Result<()> {
        let seed = Seed::new(self.recipe.config().seed).derive("epoch").index(epoch as u64);
        let mut order: Vec<usize> = (0..self.trials.len()).collect();
        order.shuffle(&mut seed.derive("shuffle").rng());
        let load = |positions| self.batch(positions, seed);
        let batches = order.chunks(self.batch_size()).take(self.batches_per_epoch());
        prefetch(batches.skip(n_done).map(load), consume)
    }

    fn batch_size(&self) -> usize {
        self.recipe.config().training.batch_size
    }

    fn batch(&self, positions: &[usize], epoch_seed: Seed) -> Result<Batch> {
        let data = &self.recipe.config().data;
        let stream = |position: usize, purpose| epoch_seed.index(position as u64).derive(purpose);
        let clips = stack(positions, data.clip_samples, self.device, |&position| {
            let place = |len| crop(len, data.clip_samples, data.crop, stream(position, "crop"));
            let samples = self.recordings.whole_or_part(position, place)?.into_owned();
            let samples = (self.distortion)(samples, stream(position, "distortion"));
            Ok(samples[place(samples.len())].to_vec())
        })?;
        let class = |&position: &usize| self.trials[position].label.class_index();
        let seed = |&position: &usize| stream(position, "darboost");
        Ok(Batch {
            clips,
            classes: positions.iter().map(class).collect(),
            seeds: positions.iter().map(seed).collect(),
        })
    }
}

/// The start of each recording, as `[trials, samples]`: what the benchmarks score.
pub(crate) fn first_windows(
    trials: &[Trial],
    data: &DataConfig,
    device: &Device,
) -> Result<Tensor> {
    stack(trials, data.clip_samples, device, |trial| Ok(hearing::first_window(&trial.path, data)?))
}

/// Consumes `items` in order, and makes the next meanwhile.
///
/// At most two items exist at once. Nothing blocks on a channel: a thread that waits for the
/// next item helps to make it, so a pool of one thread cannot deadlock.
pub(crate) fn prefetch<T: Send, E: From<Error>>(
    mut items: impl Iterator<Item = Result<T>> + Send,
    mut consume: impl FnMut(T) -> Result<(), E>,
) -> Result<(), E> {
    let mut next = items.next();
    while let Some(current) = next.take().transpose()? {
        rayon::in_place_scope(|scope| {
            scope.spawn(|_| next = items.next());
            consume(current)
        })?;
    }
    Ok(())
}

/// One row for each item, made in parallel. Samples that are too few for a row are repeated.
pub(crate) fn stack<T: Sync, S: AsRef<[f32]>>(
    items: &[T],
    clip_samples: usize,
    device: &Device,
    samples_of: impl Fn(&T) -> Result<S> + Sync,
) -> Result<Tensor> {
    let mut clips = vec![0.0; items.len() * clip_samples];
    let rows = clips.par_chunks_mut(clip_samples).zip(items);
    rows.try_for_each(|(clip, item)| {
        samples_of(item).map(|samples| {
            let samples = samples.as_ref();
            for part in clip.chunks_mut(samples.len()) {
                part.copy_from_slice(&samples[..part.len()]);
            }
        })
    })?;
    let shape = (items.len(), clip_samples);
    Ok(match device {
        Device::Cpu => Tensor::from_vec(clips, shape, device)?,
        _ => upload(&clips, shape, device)?,
    })
}

/// A run of `clip_samples` samples, or all of them if there are no more than that.
fn crop(len: usize, clip_samples: usize, place: Crop, seed: Seed) -> Range<usize> {
    if len <= clip_samples {
        return 0..len;
    }
    let start = match place {
        Crop::Random => seed.rng().random_range(0..=len - clip_samples),
        Crop::Start => 0,
    };
    start..start + clip_samples
}

#[cfg(test)]
pub(crate) mod tests {
    use std::collections::BTreeSet;
    use std::path::Path;
    use std::sync::atomic::{AtomicUsize, Ordering};

    use darboost_corpus::Label;
    use darboost_experiment::{Component, Config};

    use super::*;

    const CLIP_SAMPLES: usize = 500;

    pub(crate) fn write_trials(
        folder: &Path,
        recordings: impl IntoIterator<Item = Vec<f32>>,
    ) -> Vec<Trial> {
        let trial = |(index, samples): (usize, Vec<f32>)| {
            let path = folder.join(format!("{index}.wav"));
            darboost_audio_io::write_wav(&path, &samples, 16_000).unwrap();
            Trial {
                id: index.to_string(),
                path,
                label: [Label::Spoof, Label::Bonafide][index % 2],
                split: None,
                conditions: Vec::new(),
            }
        };
        recordings.into_iter().enumerate().map(trial).collect()
    }

    /// Every clip of an epoch, with its class and DAR-Boost's seed.
    fn epoch_of(
        trials: &[Trial],
        augmentation: &str,
        epoch: usize,
        (batch_size, threads): (usize, usize),
    ) -> Vec<(Vec<f32>, (usize, Seed))> {
        let mut config =
            Config { augmentation: Component::named(augmentation), ..Config::default() };
        config.data.clip_samples = CLIP_SAMPLES;
        config.training.batch_size = batch_size;
        let recipe = Recipe::try_from(config).unwrap();
        let loader = Loader::new(trials, &recipe, &Device::Cpu).unwrap();
        let mut clips = Vec::new();
        let keep = |batch: Batch| {
            let rest = batch.classes.into_iter().zip(batch.seeds);
            clips.extend(batch.clips.to_vec2()?.into_iter().zip(rest));
            Ok(())
        };
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads);
        let pool = pool.build().unwrap();
        pool.install(|| loader.for_each_batch(epoch, 0, keep)).unwrap();
        clips
    }

    #[test]
    fn clips_depend_on_the_epoch_and_not_on_threads_or_batch_size() {
        let folder = tempfile::tempdir().unwrap();
        let noise = (0..9).map(|index| Seed::new(index).normal(200 + 300 * index as usize));
        let trials = write_trials(folder.path(), noise);
        let first = epoch_of(&trials, "rawboost-4", 1, (4, 1));
        assert_eq!(first, epoch_of(&trials, "rawboost-4", 1, (4, 2)));
        assert_eq!(first, epoch_of(&trials, "rawboost-4", 1, (7, 2)));

        let second = epoch_of(&trials, "rawboost-4", 2, (4, 1));
        let plain = epoch_of(&trials, "none", 1, (4, 1));
        for (clip, (_, seed)) in &first {
            assert!(second.iter().chain(&plain).all(|other| other.0 != *clip));
            assert!(second.iter().all(|(_, (_, other))| other != seed));
        }
    }

    #[test]
    fn an_epoch_shuffles_every_trial_once_with_its_class() {
        let folder = tempfile::tempdir().unwrap();
        let trials = write_trials(folder.path(), (0..11).map(|index| vec![index as f32]));
        let order = |epoch| -> Vec<usize> {
            let clips = epoch_of(&trials, "none", epoch, (4, 2));
            assert!(clips.iter().all(|(clip, (class, _))| clip[0] as usize % 2 == *class));
            clips.iter().map(|(clip, _)| clip[0] as usize).collect()
        };
        let mut first = order(1);
        assert_ne!(first, order(2));
        first.sort_unstable();
        assert_eq!(first, Vec::from_iter(0..11));
    }

    #[test]
    fn first_windows_cut_long_recordings_and_repeat_short_ones() {
        let folder = tempfile::tempdir().unwrap();
        let ramps = [2, 7].map(|len| (1..=len).map(|value| value as f32).collect());
        let trials = write_trials(folder.path(), ramps);
        let data = DataConfig { clip_samples: 5, ..DataConfig::default() };
        let clips = first_windows(&trials, &data, &Device::Cpu).unwrap();
        let expected = [[1.0, 2.0, 1.0, 2.0, 1.0], [1.0, 2.0, 3.0, 4.0, 5.0]];
        assert_eq!(clips.to_vec2::<f32>().unwrap(), expected);
    }

    #[test]
    fn a_recipe_can_crop_at_the_start_and_drop_a_last_batch_that_is_not_the_only_one() {
        let folder = tempfile::tempdir().unwrap();
        let ramp: Vec<f32> = (0..50).map(|value| value as f32).collect();
        let trials = write_trials(folder.path(), std::iter::repeat_n(ramp, 6));
        for (batch_size, expected) in [(3, &[3, 3][..]), (4, &[4]), (7, &[6])] {
            let mut config = Config::default();
            (config.data.clip_samples, config.data.crop) = (2, Crop::Start);
            (config.training.batch_size, config.training.drop_last) = (batch_size, true);
            let recipe = Recipe::try_from(config).unwrap();
            let loader = Loader::new(&trials, &recipe, &Device::Cpu).unwrap();
            let mut sizes = Vec::new();
            let check = |batch: Batch| {
                assert!(batch.clips.to_vec2::<f32>()?.iter().all(|clip| clip == &[0.0, 1.0]));
                sizes.push(batch.classes.len());
                Ok(())
            };
            loader.for_each_batch(1, 0, check).unwrap();
            assert_eq!((&sizes[..], loader.batches_per_epoch()), (expected, expected.len()));
        }
    }

    #[test]
    fn crops_reach_both_ends() {
        let start = |seed| crop(4, 2, Crop::Random, Seed::new(seed)).start;
        assert_eq!(BTreeSet::from_iter((0..50).map(start)), [0, 1, 2].into());
    }

    #[test]
    fn loading_stays_one_batch_ahead() {
        let n_loaded = AtomicUsize::new(0);
        let load = |index| {
            n_loaded.fetch_add(1, Ordering::SeqCst);
            Ok(index)
        };
        let mut seen = Vec::new();
        prefetch::<_, Error>((0..100).map(load), |index| {
            assert!(n_loaded.load(Ordering::SeqCst) <= index + 2);
            seen.push(index);
            Ok(())
        })
        .unwrap();
        assert_eq!(seen, Vec::from_iter(0..100));
    }
}
