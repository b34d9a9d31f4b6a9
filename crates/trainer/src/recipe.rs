//! A config with its detector and augmentation resolved.

use darboost_backbones::DetectorConfig;
use darboost_experiment::{Component, Config, Difference};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use toml::Table;

use crate::{Augmentation, Error, Result};

pub(crate) const DETECTOR_TABLE: &str = "detector";
pub(crate) const FRONT_END_TABLE: &str = "front_end";
/// With the dropout rates, the settings of a detector that may change under trained weights.
const FREE_SETTINGS: [&str; 5] =
    ["freeze_front_end", "layer_drop", "encoder_layerdrop", "gradient_decay", "declared_rate_hz"];

/// What to train and how: a checked [`Config`] with every default and preset spelled out, and
/// without the place of the data. It is made with `try_from`, and serialises as that config.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "Config", into = "Config")]
pub struct Recipe {
    config: Config,
    detector: DetectorConfig,
    augmentation: Augmentation,
}

impl Recipe {
    /// The config, spelled out. Its `data.path` is `None`.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// The detector's architecture and size.
    pub fn detector(&self) -> &DetectorConfig {
        &self.detector
    }

    /// The augmentation and its settings.
    pub fn augmentation(&self) -> &Augmentation {
        &self.augmentation
    }

    /// Where the two disagree. Two different components differ in their names alone, since a list
    /// of all their settings would bury that.
    pub(crate) fn differences(&self, other: &Self) -> Vec<Difference> {
        let mut differences = self.config.differences(&other.config);
        for table in [DETECTOR_TABLE, crate::augmentation::TABLE] {
            let name = format!("{table}.name");
            if differences.iter().any(|item| item.key == name) {
                differences.retain(|item| item.key == name || !item.key.starts_with(table));
            }
        }
        differences
    }

    /// Why weights that were made for `self` will not do for `other`, a line each.
    pub(crate) fn weight_conflicts(&self, other: &Self) -> Vec<String> {
        let is_conflict = |key: &str| {
            let is_free = |part: &str| part.ends_with("dropout") || FREE_SETTINGS.contains(&part);
            key == "data.sample_rate_hz"
                || key.starts_with(DETECTOR_TABLE) && !key.split('.').any(is_free)
        };
        let differences = self.differences(other);
        differences.iter().filter(|item| is_conflict(&item.key)).map(ToString::to_string).collect()
    }
}

impl TryFrom<Config> for Recipe {
    type Error = Error;

    fn try_from(mut config: Config) -> Result<Self> {
        config.validate()?;
        rename_earlier_darboost(&mut config.augmentation);
        let detector = resolve_detector(&config.detector)?;
        let augmentation = Augmentation::resolve(&config.augmentation)?;
        config.detector = to_component(&detector)?;
        config.augmentation = augmentation.to_component()?;
        config.data = config.data.without_source();
        Ok(Self { config, detector, augmentation })
    }
}

/// Runs and models spell out every setting. Those without the table `steering` are from when
/// `darboost` named the paper's recipe.
fn rename_earlier_darboost(Component { name, settings, .. }: &mut Component) {
    let is_spelled_out = ["shapes", "mixing", "min_density", "distortions", "generator", "router"]
        .iter()
        .all(|&key| settings.contains_key(key));
    if let Some(ablations) = name.strip_prefix("darboost")
        && (ablations.is_empty() || ablations.starts_with("-no-"))
        && is_spelled_out
        && !settings.contains_key("steering")
    {
        *name = format!("darboost-paper{ablations}");
    }
}

impl From<Recipe> for Config {
    fn from(recipe: Recipe) -> Self {
        recipe.config
    }
}

/// The name with every setting spelled out.
pub(crate) fn to_component(detector: &DetectorConfig) -> Result<Component> {
    convert(detector).map_err(|cause| Error::settings(DETECTOR_TABLE, cause))
}

fn resolve_detector(component: &Component) -> Result<DetectorConfig> {
    convert(component).map_err(|cause| {
        // serde loses the key of a bad value inside a tagged enum, so each is tried alone.
        let is_at_fault = |key: &&String| {
            let mut alone = component.clone();
            alone.settings.retain(|other, _| other == *key);
            convert::<DetectorConfig>(&alone).is_err_and(|other| other == cause)
        };
        let has_known_name = convert::<DetectorConfig>(&Component::named(&component.name)).is_ok();
        match component.settings.keys().find(is_at_fault) {
            Some(key) if has_known_name => {
                Error::settings(DETECTOR_TABLE, format!("{key}: {cause}"))
            }
            _ => Error::settings(DETECTOR_TABLE, cause),
        }
    })
}

/// A detector's config and its component are the same table, with and without types.
fn convert<T: DeserializeOwned>(detector: &impl Serialize) -> Result<T, String> {
    let table = Table::try_from(detector).map_err(|cause| cause.to_string())?;
    table.try_into().map_err(|cause| cause.to_string())
}
