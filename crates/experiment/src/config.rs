//! The description of one training run.

use std::path::{self, Path, PathBuf};

use serde::{Deserialize, Serialize};
use toml::{Table, Value};

use crate::component::{self, DEFAULT_AUGMENTATION, DEFAULT_DETECTOR};
use crate::standard::read_config;
use crate::{Component, Error, Override, TrainingConfig, merge_settings, overrides};

/// The key under `[detector]` that gives the source of a front end's weights.
pub const PRETRAINED_KEY: &str = "pretrained";

/// Everything that decides the result of one training run. Every key has a default.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// The root of every random stream. Default 0.
    pub seed: u64,
    /// The corpus, and the shape of its clips.
    pub data: DataConfig,
    /// The model to train. Default `rawnet2`.
    #[serde(deserialize_with = "component::detector")]
    pub detector: Component,
    /// What distorts the training clips. Default `none`.
    #[serde(deserialize_with = "component::augmentation")]
    pub augmentation: Component,
    /// The optimiser, its schedule and the choice of the final model.
    pub training: TrainingConfig,
}

/// The `[data]` table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DataConfig {
    /// A manifest, a folder that holds `manifest.csv`, or a folder that a corpus was unpacked in.
    /// Absolute after [`Config::load`], like the other paths here.
    pub path: Option<PathBuf>,
    /// The name of a corpus, or the path of its description, which ends in `.toml`.
    #[serde(skip_serializing_if = "is_default")]
    pub corpus: Option<String>,
    /// Where the corpus's keys are, if they are not under `path`.
    #[serde(skip_serializing_if = "is_default")]
    pub keys: Option<PathBuf>,
    /// The subset of the eval split to score. Default all of them, with the official one first.
    #[serde(skip_serializing_if = "is_default")]
    pub subset: Option<String>,
    /// Whether to go on without recordings that are absent. Default false.
    #[serde(skip_serializing_if = "is_default")]
    pub allow_missing: bool,
    /// The rate that all audio is converted to. Default 16,000.
    pub sample_rate_hz: u32,
    /// The length of the detector's input. Default 64,600.
    pub clip_samples: usize,
    /// Which part of a longer recording is trained on. Default a random one.
    #[serde(skip_serializing_if = "is_default")]
    pub crop: Crop,
    /// What lies this far below a recording's loudest 20 ms is cut from both its ends, in training
    /// and in all scoring. By default nothing is.
    #[serde(skip_serializing_if = "is_default")]
    pub trim_silence_db: Option<f64>,
}

/// Which part of a training recording becomes its clip.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Crop {
    /// Any part, drawn anew in each epoch.
    #[default]
    Random,
    /// The first samples.
    Start,
}

impl Config {
    /// Reads a config, applies the overrides and checks every range. If `path` is no file, it may
    /// be one of the [standard names](crate::standard_config_names), such as `small`.
    ///
    /// A relative `data.path` starts at the config's folder when the file gives it, and at the
    /// working directory when an override does. So do `data.keys`, a description in `data.corpus`,
    /// and `detector.pretrained` if it exists there.
    ///
    /// # Errors
    ///
    /// An unreadable file, an unknown key, or a value of the wrong type or out of range.
    pub fn load(path: impl AsRef<Path>, overrides: &[Override]) -> Result<Self, Error> {
        let path = path.as_ref();
        Self::read(path)?.resolve(path, overrides)
    }

    /// As [`Config::load`], for training that starts from a model whose config is `start`. The
    /// detector, its settings, the sample rate, the clip length and the trimming default to that
    /// model's.
    ///
    /// # Errors
    ///
    /// Those of [`Config::load`].
    pub fn load_from(
        start: &Self,
        path: impl AsRef<Path>,
        overrides: &[Override],
    ) -> Result<Self, Error> {
        let path = path.as_ref();
        let (mut config, file) = (Self::read(path)?, read_config::<Value>(path)?.0);
        let lacks =
            |table, key| file.get(table).is_none_or(|it| it.is_table() && it.get(key).is_none());
        if lacks("data", "sample_rate_hz") {
            config.data.sample_rate_hz = start.data.sample_rate_hz;
        }
        if lacks("data", "clip_samples") {
            config.data.clip_samples = start.data.clip_samples;
        }
        if lacks("data", "trim_silence_db") {
            config.data.trim_silence_db = start.data.trim_silence_db;
        }
        if lacks("detector", "name") {
            config.detector.name.clone_from(&start.detector.name);
        }
        let mut config = config.resolve(path, overrides)?;
        if config.detector.name == start.detector.name {
            let mut settings = start.detector.settings.clone();
            merge_settings(&mut settings, &config.detector.settings);
            config.detector.settings = settings;
        }
        Ok(config)
    }

    /// The config with its defaults spelled out, other than those of the keys that version 1 of
    /// the model format lacks. [`Config::load`] reads it back unchanged.
    ///
    /// # Errors
    ///
    /// A `data.path` that is not Unicode.
    pub fn to_toml(&self) -> Result<String, Error> {
        toml::to_string(self).map_err(Error::Serialize)
    }

    pub(crate) fn to_table(&self) -> Result<Table, Error> {
        Table::try_from(self).map_err(Error::Serialize)
    }

    /// The file as it stands, with its ranges not yet checked.
    pub(crate) fn read(path: &Path) -> Result<Self, Error> {
        let (mut config, folder) = read_config::<Self>(path)?;
        config.data.anchor(folder)?;
        config.anchor_pretrained(folder);
        Ok(config)
    }

    /// This config with the overrides applied and every range checked. Messages name `path` as the
    /// file that it stands for.
    ///
    /// # Errors
    ///
    /// An unknown key, or a value of the wrong type or out of range.
    pub fn resolve(&self, path: &Path, overrides: &[Override]) -> Result<Self, Error> {
        let check = |config: &Self| {
            config.validate().map_err(|cause| Error::Range {
                path: path.to_owned(),
                overridden: overrides.iter().any(|item| cause.key.starts_with(item.key())),
                cause,
            })
        };
        // A seed beyond TOML's integers is reported as out of range, not as unwritable.
        let mut table = self.to_table().or_else(|error| check(self).and(Err(error)))?;
        overrides::apply(overrides, &mut table);
        let mut config: Self = table
            .try_into()
            .map_err(|cause| Error::Override { path: path.to_owned(), cause: Box::new(cause) })?;
        check(&config)?;
        config.data.anchor(Path::new(""))?;
        config.anchor_pretrained(Path::new("."));
        Ok(config)
    }

    /// A source that is not found from `folder` is left as it is, since it may be a name on a hub.
    fn anchor_pretrained(&mut self, folder: &Path) {
        if let Some(Value::String(source)) = self.detector.settings.get_mut(PRETRAINED_KEY)
            && let Ok(found) = path::absolute(folder.join(&source))
            && found.exists()
            && !source.is_empty()
        {
            *source = found.to_string_lossy().into_owned();
        }
    }
}

impl DataConfig {
    /// The shape of the clips alone, without what says which trials there are and where.
    #[must_use]
    pub fn without_source(&self) -> Self {
        let Self { sample_rate_hz, clip_samples, crop, trim_silence_db, .. } = *self;
        Self { sample_rate_hz, clip_samples, crop, trim_silence_db, ..Self::default() }
    }

    /// Makes the paths absolute, with relative ones starting at `folder`.
    fn anchor(&mut self, folder: &Path) -> Result<(), Error> {
        let absolute =
            |path: &Path| path::absolute(folder.join(path)).map_err(Error::reading(path));
        for path in [&mut self.path, &mut self.keys].into_iter().flatten() {
            *path = absolute(path)?;
        }
        // An override has no other way to unset a key.
        for name in [&mut self.corpus, &mut self.subset] {
            name.take_if(|name| name.is_empty());
        }
        if let Some(description) = self.corpus.as_mut().filter(|name| is_description(name)) {
            *description = absolute(description.as_ref())?.to_string_lossy().into_owned();
        }
        Ok(())
    }
}

impl Default for Config {
    fn default() -> Self {
        Self {
            seed: 0,
            data: DataConfig::default(),
            detector: Component::named(DEFAULT_DETECTOR),
            augmentation: Component::named(DEFAULT_AUGMENTATION),
            training: TrainingConfig::default(),
        }
    }
}

impl Default for DataConfig {
    fn default() -> Self {
        Self {
            path: None,
            corpus: None,
            keys: None,
            subset: None,
            allow_missing: false,
            sample_rate_hz: 16_000,
            clip_samples: 64_600,
            crop: Crop::default(),
            trim_silence_db: None,
        }
    }
}

/// Whether a corpus is given by the path of its description, and not by name.
pub(crate) fn is_description(corpus: &str) -> bool {
    corpus.to_ascii_lowercase().ends_with(".toml")
}

/// Keys that version 1 of the model format lacks are written only when they are used, so that a
/// run without them gives the same bytes in every release.
pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
