//! The allowed range of every number in a config.

use std::fmt::Debug;
use std::ops::RangeInclusive;

use crate::{ClassWeights, Config};

const MAX_EPOCHS: usize = 1_000_000;
/// 1 GiB of audio, of which a step needs many times as much.
const MAX_BATCH_SAMPLES: usize = 1 << 28;
const MAX_CLASS_WEIGHT: f64 = 1e6;

/// A config value outside its range.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{key} is {value}, but must be {allowed}")]
pub struct OutOfRange {
    /// The dotted key.
    pub key: &'static str,
    /// Its value.
    pub value: String,
    /// Its range, in words.
    pub allowed: String,
}

impl Config {
    /// Checks every range. [`Config::load`] does this; call it again after changing a field.
    ///
    /// # Errors
    ///
    /// The first value that is out of range.
    pub fn validate(&self) -> Result<(), OutOfRange> {
        let Self { data, training, .. } = self;
        within("seed", self.seed, 0..=i64::MAX.unsigned_abs())?;
        within("data.sample_rate_hz", data.sample_rate_hz, 1_000..=384_000)?;
        within("data.clip_samples", data.clip_samples, 1..=10_000_000)?;
        if let Some(range_db) = data.trim_silence_db {
            within("data.trim_silence_db", range_db, 10.0..=200.0)?;
        }
        within("training.epochs", training.epochs, 1..=MAX_EPOCHS)?;
        within("training.batch_size", training.batch_size, 1..=65_536)?;
        if let Some(size) = training.micro_batch_size {
            within("training.micro_batch_size", size, 1..=65_536)?;
        }
        positive("training.learning_rate", training.learning_rate, 1.0)?;
        within("training.augmenter_learning_rate", training.augmenter_learning_rate, 0.0..=1.0)?;
        within("training.weight_decay", training.weight_decay, 0.0..=1.0)?;
        within(
            "training.final_learning_rate",
            training.final_learning_rate,
            0.0..=training.learning_rate,
        )?;
        if let ClassWeights::Fixed { bonafide, spoof } = training.class_weights {
            positive("training.class_weights.bonafide", bonafide, MAX_CLASS_WEIGHT)?;
            positive("training.class_weights.spoof", spoof, MAX_CLASS_WEIGHT)?;
        }
        if let Some(patience) = training.patience {
            within("training.patience", patience, 1..=MAX_EPOCHS)?;
        }
        Ok(())
    }

    /// Checks what only training needs: that a batch is not absurdly large as a whole.
    ///
    /// # Errors
    ///
    /// A batch has more than 2²⁸ samples.
    pub fn validate_batch(&self) -> Result<(), OutOfRange> {
        let samples = self.training.batch_size.saturating_mul(self.data.clip_samples);
        within("training.batch_size times data.clip_samples", samples, 1..=MAX_BATCH_SAMPLES)
    }
}

fn within<T: PartialOrd + Debug>(
    key: &'static str,
    value: T,
    range: RangeInclusive<T>,
) -> Result<(), OutOfRange> {
    let allowed = format!("from {:?} to {:?}", range.start(), range.end());
    require(range.contains(&value), key, value, allowed)
}

fn positive(key: &'static str, value: f64, max: f64) -> Result<(), OutOfRange> {
    require(value > 0.0 && value <= max, key, value, format!("above 0 and at most {max}"))
}

fn require(
    holds: bool,
    key: &'static str,
    value: impl Debug,
    allowed: String,
) -> Result<(), OutOfRange> {
    holds.then_some(()).ok_or_else(|| OutOfRange { key, value: format!("{value:?}"), allowed })
}
