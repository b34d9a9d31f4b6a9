//! Timing the code that training and scoring run, on noise.

use std::fmt;
use std::hint::black_box;
use std::ops::RangeInclusive;
use std::path::Path;
use std::str::FromStr;
use std::time::{Duration, Instant};

use candle_core::{Device, Tensor};
use darboost_backbones::DetectorConfig;
use darboost_dsp_kernels::Seed;
use darboost_experiment::{Component, Config, Override, Precision};
use darboost_nn_ops::{Mode, backward};
use rayon::prelude::*;

use crate::batches::Batch;
use crate::device::{compute, cpu_obstacle};
use crate::model::Network;
use crate::recipe::FRONT_END_TABLE;
use crate::training::Learner;
use crate::{Augmentation, Error, Model, Recipe, Result};

const TIMED_PASSES: RangeInclusive<usize> = 2..=20;
const STATIC_AUGMENTATIONS: [&str; 11] = [
    "rawboost-1",
    "rawboost-2",
    "rawboost-3",
    "rawboost-4",
    "rawboost-5",
    "rawboost-6",
    "rawboost-7",
    "rawboost-8",
    "time-drop",
    "band-reject",
    "additive-noise",
];
const NOISE_LEVEL: f32 = 0.1;
/// It does the work of the published code, whatever the default recipe becomes.
const PUBLISHED_PRESET: &str = "darboost-paper";

/// One thing to time, by default with random weights of the published size, on clips of 64,600
/// samples. It displays and parses as `rawboost`, a static augmentation's name, `darboost`,
/// `ARCHITECTURE-train` or `ARCHITECTURE-score`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Case {
    /// Drawing and applying algorithm 5, LnL then ISD.
    RawBoost,
    /// Drawing and applying this RawBoost algorithm or WavAugment heuristic.
    Static(&'static str),
    /// Drawing, the forward pass, and the backward pass of the mean square plus the penalty. The
    /// preset is `darboost-paper`, unless an override names another.
    DarBoost,
    /// One step of this detector with Adam.
    Train(&'static str),
    /// Scoring with this detector.
    Score(&'static str),
}

/// How a [`Case`] is run.
#[derive(Clone, Debug, PartialEq)]
pub struct BenchOptions {
    /// Whether a training step includes the default DAR-Boost. The other cases ignore it.
    pub darboost: bool,
    /// As `training.precision` in a config, or for [`Model::set_precision`].
    pub precision: Precision,
    /// Changes to the case's config, such as its batch size, clip length or filter lengths.
    pub overrides: Vec<Override>,
    /// Passes stop early once they have taken this long.
    pub enough_time: Duration,
}

/// What timing a [`Case`] found.
#[derive(Clone, Debug)]
pub struct Timing {
    /// The fastest pass.
    pub best: Duration,
    /// What was run.
    pub config: Config,
}

impl Case {
    /// Every case.
    pub fn all() -> Vec<Self> {
        let detectors = DetectorConfig::NAMES.map(|name| [Self::Train(name), Self::Score(name)]);
        let others = STATIC_AUGMENTATIONS.map(Self::Static);
        [&[Self::RawBoost, Self::DarBoost], detectors.as_flattened(), &others].concat()
    }

    /// The number of clips that the case is usually quoted for.
    pub fn default_batch(self) -> usize {
        match self {
            Self::RawBoost | Self::Static(_) => 32,
            Self::DarBoost => 14,
            Self::Train(name) | Self::Score(name) => match name {
                "rawnet2" => 8,
                "aasist" | "aasist-l" => 4,
                _ => 2,
            },
        }
    }

    /// The best time of twenty passes, after one to warm up. Slow passes are fewer, down to two.
    /// Each ends when the device has finished.
    ///
    /// # Errors
    /// If a config would refuse the overrides, the batch does not fit the GPU, or the detector is
    /// unknown.
    pub fn time(self, options: &BenchOptions, device: &Device) -> Result<Timing> {
        let recipe = self.recipe(options)?;
        let mut config = recipe.config().clone();
        let obstacle = cpu_obstacle(config.training.precision, recipe.detector());
        if device.is_cpu() && (obstacle.is_some() || !matches!(self, Self::Score(_))) {
            config.training.precision = Precision::F32;
        }
        let recipe = Recipe::try_from(config.clone())?;
        let advice = || format!(" at batch {}; lower --batch", config.training.batch_size);
        let best = self.time_recipe(recipe, options.enough_time, device);
        Ok(Timing { best: best.map_err(|it| it.if_out_of_memory(advice))?, config })
    }

    fn time_recipe(self, recipe: Recipe, enough: Duration, device: &Device) -> Result<Duration> {
        let batch = noise_batch(&recipe, device)?;
        match self {
            Self::RawBoost | Self::Static(_) => {
                let sample_rate_hz = recipe.config().data.sample_rate_hz;
                let distortion = recipe.augmentation().distortion(sample_rate_hz)?;
                let clips = batch.clips.to_vec2::<f32>()?;
                best_time(device, enough, || {
                    let clips = clips.par_iter().zip(&batch.seeds);
                    clips.for_each(|(clip, &seed)| drop(black_box(distortion(clip.clone(), seed))));
                    Ok(())
                })
            }
            Self::DarBoost => {
                let no_augmenter = || Error::NoAugmenter(recipe.augmentation().name());
                let network = Network::augmenter(&recipe, device)?.ok_or_else(no_augmenter)?;
                let pass = || {
                    let output =
                        network.trainable.forward(&batch.clips, &batch.seeds, Mode::Train)?;
                    // On a GPU, candle would give the whole batch's mean to one block of threads.
                    let mean_square = output.clips.sqr()?.mean(1)?.mean(0)?;
                    Ok(backward(&(mean_square + output.penalty)?)?)
                };
                best_time(device, enough, || {
                    compute(device, recipe.config().training.precision, pass)
                })
            }
            Self::Train(_) => {
                let mut learner = Learner::new(Model::new(&recipe, device)?, |_| 1)?;
                best_time(device, enough, || learner.step(&batch, 1.0))
            }
            Self::Score(_) => {
                let mut model = Model::fixed(&recipe, device)?;
                model.set_precision(recipe.config().training.precision)?;
                // A transformer packs its weights in the third pass.
                (0..2).try_for_each(|_| model.score(&batch.clips).map(drop))?;
                best_time(device, enough, || model.score(&batch.clips))
            }
        }
    }

    fn recipe(self, options: &BenchOptions) -> Result<Recipe> {
        let mut config = Config::default();
        config.training.batch_size = self.default_batch();
        config.training.precision = options.precision;
        if options.darboost {
            config.augmentation = Component::named("darboost");
        }
        match self {
            Self::RawBoost => config.augmentation = Component::named("rawboost-5"),
            Self::Static(name) => config.augmentation = Component::named(name),
            Self::DarBoost => config.augmentation = Component::named(PUBLISHED_PRESET),
            Self::Train(name) | Self::Score(name) => config.detector = Component::named(name),
        }
        // BEATs' layer drop would let the best pass be one that skipped blocks.
        if self == Self::Train("beats-aasist") {
            let front_end = toml::toml! { layer_drop = 0.0 };
            config.detector.settings.insert(FRONT_END_TABLE.to_owned(), front_end.into());
        }
        // Otherwise the time of one thing would be given under the name of another.
        let names = |config: &Config| {
            let name = &config.augmentation.name;
            let is_darboost = matches!(name.parse(), Ok(Augmentation::DarBoost(..)));
            (config.detector.name.clone(), (!is_darboost).then(|| name.clone()))
        };
        let changed = config.resolve(Path::new(&self.to_string()), &options.overrides)?;
        if names(&changed) != names(&config) {
            return Err(Error::settings("bench", "the case chooses the detector and augmentation"));
        }
        changed.try_into()
    }
}

impl fmt::Display for Case {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::RawBoost => formatter.pad("rawboost"),
            Self::Static(name) => formatter.pad(name),
            Self::DarBoost => formatter.pad("darboost"),
            Self::Train(name) => formatter.pad(&format!("{name}-train")),
            Self::Score(name) => formatter.pad(&format!("{name}-score")),
        }
    }
}

impl FromStr for Case {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let found = Self::all().into_iter().find(|case| case.to_string() == name);
        found.ok_or_else(|| Error::UnknownName {
            kind: "case",
            name: name.to_owned(),
            known: Self::all().iter().map(Self::to_string).collect(),
        })
    }
}

pub(crate) fn noise_batch(recipe: &Recipe, device: &Device) -> Result<Batch> {
    let config = recipe.config();
    let (batch_size, clip_samples) = (config.training.batch_size, config.data.clip_samples);
    let seed = Seed::new(config.seed);
    let noise = seed.normal(batch_size * clip_samples).into_iter();
    let samples = noise.map(|value| NOISE_LEVEL * value).collect();
    Ok(Batch {
        clips: Tensor::from_vec(samples, (batch_size, clip_samples), device)?,
        classes: (0..batch_size).map(|clip| clip % 2).collect(),
        seeds: (0..batch_size as u64).map(|clip| seed.index(clip)).collect(),
    })
}

fn best_time<T>(
    device: &Device,
    enough: Duration,
    mut pass: impl FnMut() -> Result<T>,
) -> Result<Duration> {
    let mut timed_pass = || -> Result<Duration> {
        let start = Instant::now();
        black_box(pass()?);
        device.synchronize()?;
        Ok(start.elapsed())
    };
    timed_pass()?;
    let (mut best, start) = (Duration::MAX, Instant::now());
    for count in 1..=*TIMED_PASSES.end() {
        best = best.min(timed_pass()?);
        if count >= *TIMED_PASSES.start() && start.elapsed() >= enough {
            break;
        }
    }
    Ok(best)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_timed_step_skips_blocks() {
        let options = BenchOptions {
            darboost: false,
            precision: Precision::F32,
            overrides: Vec::new(),
            enough_time: Duration::ZERO,
        };
        for name in DetectorConfig::NAMES {
            let config = Case::Train(name).recipe(&options).unwrap().config().to_toml().unwrap();
            let mut rates =
                config.lines().filter(|it| it.contains("layer_drop") || it.contains("layerdrop"));
            assert!(rates.all(|line| line.ends_with("= 0.0")), "{config}");
        }
    }
}
