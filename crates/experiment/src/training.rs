//! The `[training]` table.

use std::f64::consts::PI;
use std::fmt;
use std::str::FromStr;

use serde::de::{self, IntoDeserializer};
use serde::{Deserialize, Serialize};

use crate::config::is_default;

/// The optimiser, its schedule and the choice of the final model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TrainingConfig {
    /// Passes over the training split. Default 100.
    pub epochs: usize,
    /// Clips per step. Default 32.
    pub batch_size: usize,
    /// The most clips in one forward and backward pass. A larger batch is split evenly, and its
    /// gradients are summed before the update. By default a batch is one pass.
    #[serde(skip_serializing_if = "is_default")]
    pub micro_batch_size: Option<usize>,
    /// How a GPU multiplies. Default TF32.
    #[serde(skip_serializing_if = "is_default")]
    pub precision: Precision,
    /// Whether an epoch leaves out a last, smaller batch, unless it is the only one. Default false.
    #[serde(skip_serializing_if = "is_default")]
    pub drop_last: bool,
    /// Adam's rate for the detector. Default 1e-4.
    pub learning_rate: f64,
    /// Adam's rate for a learned augmentation. Default 1e-3.
    pub augmenter_learning_rate: f64,
    /// L2 decay of the detector's weights. Default 1e-4.
    pub weight_decay: f64,
    /// How the rate changes. Default constant.
    pub schedule: Schedule,
    /// The detector's rate at the end of a cosine schedule. Default 0.
    pub final_learning_rate: f64,
    /// What training minimises. Default the cross-entropy, which is what is reported in any case.
    #[serde(skip_serializing_if = "is_default")]
    pub loss: Loss,
    /// The weight of each class in the loss. Default balanced.
    pub class_weights: ClassWeights,
    /// Which epoch's model is kept. Default the lowest dev EER.
    pub select: Selection,
    /// Epochs without improvement before training stops. By default it never stops early.
    pub patience: Option<usize>,
}

/// How a GPU rounds the factors of matrix products and convolutions. Weights, sums and Adam are
/// always `f32`, and the CPU computes in `f32` whatever this says.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Precision {
    /// Not at all: 24 significant bits.
    F32,
    /// To 11 bits.
    #[default]
    Tf32,
    /// To 8 bits in training, and to 11 in scoring.
    Bf16,
}

impl Precision {
    /// From the most exact to the least.
    pub const ALL: [Self; 3] = [Self::F32, Self::Tf32, Self::Bf16];
}

impl fmt::Display for Precision {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

impl FromStr for Precision {
    type Err = de::value::Error;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        Self::deserialize(name.into_deserializer())
    }
}

/// How the learning rate changes over training.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Schedule {
    /// It stays as it starts.
    #[default]
    Constant,
    /// Half a cosine, step by step, down to [`TrainingConfig::final_learning_rate`].
    Cosine,
}

/// What training minimises.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Loss {
    /// Minus the log of the probability of the right class.
    #[default]
    CrossEntropy,
    /// The same times the squared probability of the wrong class, so that easy clips count less.
    Focal,
}

/// The weight of each class in the loss: `"balanced"`, or `{ bonafide = 0.9, spoof = 0.1 }`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(
    rename_all = "kebab-case",
    deny_unknown_fields,
    expecting = "expected \"balanced\", or both weights, as in bonafide = 0.9 and spoof = 0.1"
)]
pub enum ClassWeights {
    /// The inverse of each class's frequency in the training split.
    #[default]
    Balanced,
    /// Given weights.
    #[serde(untagged)]
    Fixed {
        /// The weight of a bona fide clip.
        bonafide: f64,
        /// The weight of a spoofed clip.
        spoof: f64,
    },
}

/// Which epoch's model is kept. The eval split never takes part.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Selection {
    /// The lowest dev EER, with ties broken by dev loss.
    #[default]
    DevEer,
    /// The lowest dev loss.
    DevLoss,
    /// The last epoch.
    Last,
}

impl TrainingConfig {
    /// What the starting rate is multiplied by once `step` of `total_steps` steps are done.
    pub fn learning_rate_factor(&self, step: usize, total_steps: usize) -> f64 {
        match self.schedule {
            Schedule::Constant => 1.0,
            Schedule::Cosine => {
                let floor = self.final_learning_rate / self.learning_rate;
                let progress = (step as f64 / total_steps.max(1) as f64).min(1.0);
                floor + (1.0 - floor) * 0.5 * (1.0 + (PI * progress).cos())
            }
        }
    }
}

impl Default for TrainingConfig {
    fn default() -> Self {
        Self {
            epochs: 100,
            batch_size: 32,
            micro_batch_size: None,
            precision: Precision::default(),
            drop_last: false,
            learning_rate: 1e-4,
            augmenter_learning_rate: 1e-3,
            weight_decay: 1e-4,
            schedule: Schedule::default(),
            final_learning_rate: 0.0,
            loss: Loss::default(),
            class_weights: ClassWeights::default(),
            select: Selection::default(),
            patience: None,
        }
    }
}
