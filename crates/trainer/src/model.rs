//! A detector and its augmenter: in memory here, and as a file in the modules below.

pub(crate) mod archive;
mod audio_digest;
mod card;
mod file;
mod import;
mod network;
mod provenance;

use candle_core::{DType, Device, Tensor};
use darboost::DarBoost;
use darboost_backbones::{Detector, DetectorConfig};
use darboost_corpus::Label;
use darboost_experiment::Precision;
use darboost_metrics::{Calibration, softplus};
use darboost_nn_ops::Pass;
use serde::{Deserialize, Serialize};
use tracing::warn;

use self::archive::Tensors;
pub use self::card::{Basis, Decision, ModelCard, Origin};
pub use self::import::Import;
pub(crate) use self::network::{Network, require_finite, require_finite_weights};
pub use self::provenance::{CorpusRecord, PretrainedRecord, Sources, SplitRecord};
pub(crate) use self::provenance::{Provenance, corpus_name, short_name};
use crate::device::{compute, cpu_obstacle};
use crate::{Recipe, Result};

/// The audio that is scored at once, in samples, which bounds memory. RawNet2's activations are far
/// smaller than those of the other detectors.
const RAWNET2_BATCH_SAMPLES: usize = 32 * 64_600;
const BATCH_SAMPLES: usize = 4 * 64_600;
const GPU_BATCH_SAMPLES: usize = 16 * 64_600;
/// Each clip of a batch may hold a file open.
const MAX_BATCH_SIZE: usize = 64;

/// A detector, with the DAR-Boost module that it is trained against if its recipe has one.
pub struct Model {
    pub(crate) recipe: Recipe,
    pub(crate) score_rule: ScoreRule,
    pub(crate) calibration: Option<Calibration>,
    pub(crate) device: Device,
    /// What a GPU scores in.
    precision: Precision,
    pub(crate) detector: Network<Box<dyn Detector>>,
    pub(crate) augmenter: Option<Network<DarBoost>>,
}

/// How a detector's two logits become one score.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum ScoreRule {
    /// The bona fide logit minus the spoof logit: the log-odds of bona fide.
    #[default]
    LogitDifference,
    /// The bona fide logit alone, as the authors of AASIST and its descendants score.
    BonafideLogit,
    /// The log of the softmax probability of bona fide, as the ASVspoof 2021 RawNet2 scores.
    BonafideLogSoftmax,
}

impl ScoreRule {
    fn apply(self, logits: &[f64]) -> f64 {
        let [bonafide, spoof] = [Label::Bonafide, Label::Spoof].map(|it| logits[it.class_index()]);
        match self {
            Self::LogitDifference => bonafide - spoof,
            Self::BonafideLogit => bonafide,
            Self::BonafideLogSoftmax => -softplus(spoof - bonafide),
        }
    }
}

impl Model {
    /// An untrained model, with weights drawn from the recipe's seed.
    ///
    /// # Errors
    /// If a setting of the detector or of DAR-Boost is out of range.
    pub fn new(recipe: &Recipe, device: &Device) -> Result<Self> {
        Self::around(Network::detector(recipe, device)?, recipe, device)
    }

    /// An untrained model that scores as one from a file does, and cannot be trained.
    pub(crate) fn fixed(recipe: &Recipe, device: &Device) -> Result<Self> {
        Self::around(Network::fixed_random_detector(recipe, device)?, recipe, device)
    }

    /// A model to score with. Its augmenter, if it has one, is still untrained.
    fn with_weights(card: &ModelCard, detector: Tensors, device: &Device) -> Result<Self> {
        let detector = Network::fixed_detector(&card.recipe, detector, device)?;
        Ok(Self {
            score_rule: card.score_rule,
            calibration: card.decision.calibration(),
            ..Self::around(detector, &card.recipe, device)?
        })
    }

    fn around(
        detector: Network<Box<dyn Detector>>,
        recipe: &Recipe,
        device: &Device,
    ) -> Result<Self> {
        Ok(Self {
            recipe: recipe.clone(),
            score_rule: ScoreRule::default(),
            calibration: None,
            device: device.clone(),
            precision: match recipe.config().training.precision {
                Precision::F32 => Precision::F32,
                Precision::Tf32 | Precision::Bf16 => Precision::Tf32,
            },
            detector,
            augmenter: Network::augmenter(recipe, device)?,
        })
    }

    /// Scores in this precision from now on. The CPU has `bf16` for transformer front ends, if the
    /// processor has it; where it cannot follow, it logs a warning and computes in `f32`.
    ///
    /// # Errors
    /// If the GPU lacks `bf16`.
    pub fn set_precision(&mut self, precision: Precision) -> Result<()> {
        compute(&self.device, precision, || Ok(()))?;
        self.precision = precision;
        if !self.device.is_cpu() {
            return Ok(());
        }
        if let Some(cause) = cpu_obstacle(precision, self.recipe.detector()) {
            warn!("scoring in f32: {cause}");
        }
        self.detector.score_in(&self.recipe, precision)
    }

    /// What the model was built from, its sample rate and clip length included.
    pub fn recipe(&self) -> &Recipe {
        &self.recipe
    }

    /// The detector's `[batch, 2]` logits, spoof and then bona fide, for `[batch, samples]` clips.
    /// Until [`Self::set_precision`], the CPU computes them in `f32`, and a GPU in TF32 unless the
    /// model was trained in `f32`.
    ///
    /// # Errors
    /// If the clips are empty, or on another device.
    pub fn logits(&self, clips: &Tensor) -> Result<Tensor> {
        compute(&self.device, self.precision, || {
            Ok(self.detector.frozen.logits(clips, Pass::Eval)?)
        })
    }

    /// One score for each row of `clips`. Higher means bona fide. The scores of a calibrated model
    /// are log-likelihood ratios.
    ///
    /// # Errors
    /// As for [`Self::logits`].
    pub fn score(&self, clips: &Tensor) -> Result<Vec<f64>> {
        let logits =
            self.logits(clips)?.to_device(&Device::Cpu)?.to_dtype(DType::F64)?.to_vec2()?;
        let scores = logits.iter().map(|logits| self.score_rule.apply(logits));
        Ok(scores.map(|score| self.calibration.map_or(score, |it| it.apply(score))).collect())
    }

    /// The most clips to score at once.
    pub(crate) fn scoring_batch_size(&self) -> usize {
        let config = self.recipe.config();
        let samples = match self.recipe.detector() {
            DetectorConfig::RawNet2(_) => RAWNET2_BATCH_SAMPLES,
            _ if self.device.is_cpu() => BATCH_SAMPLES,
            _ => GPU_BATCH_SAMPLES,
        };
        // What fits in training fits in scoring.
        let most = config.training.micro_batch_size.unwrap_or(usize::MAX).min(MAX_BATCH_SIZE);
        (samples / config.data.clip_samples).clamp(1, most)
    }

    /// Adds all that its scores depend on.
    pub(crate) fn hash_into(&self, hasher: &mut blake3::Hasher) -> Result<()> {
        let how = (self.score_rule, self.calibration, self.precision, self.device.is_cpu());
        hasher.update(format!("{:?}", (self.recipe.config(), how)).as_bytes());
        for tensor in self.detector.tensors().values() {
            hasher.update(&safetensors::View::data(&tensor.to_device(&Device::Cpu)?));
        }
        Ok(())
    }

    /// The weights and batch-norm statistics of both networks, sharing their storage.
    pub(crate) fn tensors(&self) -> Tensors {
        let mut tensors = self.detector.tensors();
        tensors.extend(self.augmenter.iter().flat_map(Network::tensors));
        tensors
    }
}
