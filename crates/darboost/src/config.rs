//! Settings, presets and ablations.

use darboost_boost::{BoostConfig, Interval, NoiseSource, SettingError};
use darboost_generator::{GeneratorConfig, Reversal};
use darboost_nn_ops::{ConvShape, EncoderConfig, check_setting};
use darboost_router::PUBLISHED_ENCODER;
use serde::{Deserialize, Serialize};

use crate::SteeringConfig;

/// DAR-Boost's settings. The default is the preset `darboost`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DarBoostConfig {
    /// What chooses the distortions' shapes.
    pub shapes: ShapeSource,
    /// What weighs the three views.
    pub mixing: Mixing,
    /// The largest root mean square of the generator's logits, where it guides.
    pub shape_budget: f64,
    /// The weight of the diversity term in the loss.
    pub diversity_weight: f64,
    /// The widest notch at 16 kHz. It scales with the sample rate.
    pub max_width_hz: f64,
    /// How far LnL's centres overshoot either end of the spectrum, as a share of it. Such a notch
    /// is put at the end, which would otherwise be covered half as often as the middle.
    pub center_margin: f64,
    /// The least density of impulses.
    pub min_density: f64,
    /// The feedback that sets the distortions' strength.
    pub steering: SteeringConfig,
    /// The distortions' sizes and intensities.
    pub distortions: BoostConfig,
    /// The experts' sizes and reversal.
    pub generator: GeneratorConfig,
    /// The router's size.
    pub router: EncoderConfig,
}

/// What chooses the distortions' shapes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ShapeSource {
    /// The adversarial generator.
    Generator,
    /// Random draws around what the generator chooses within its budget.
    Guided,
    /// Uniform draws from the generator's ranges.
    Uniform,
}

/// What weighs the three views.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Mixing {
    /// The router's softmax.
    Router,
    /// One view for each clip, drawn by the chances that a balanced router gives.
    Balanced,
    /// A third each.
    Equal,
}

impl Default for DarBoostConfig {
    fn default() -> Self {
        // The networks only tilt random draws, and a coarse look at the clip is enough for that.
        let coarse = EncoderConfig {
            first: ConvShape { channels: 8, kernel: 64, stride: 32 },
            second: ConvShape { channels: 16, kernel: 8, stride: 8 },
            width: 32,
        };
        Self {
            shapes: ShapeSource::Guided,
            mixing: Mixing::Balanced,
            diversity_weight: 0.0,
            center_margin: 0.1,
            steering: SteeringConfig::default(),
            distortions: BoostConfig {
                isd_gain: Interval(0.0, 2.0),
                ssi_snr_db: Interval(5.0, 40.0),
                noise_source: NoiseSource::Lnl,
                ..BoostConfig::default()
            },
            generator: GeneratorConfig {
                lnl: coarse,
                isd: coarse,
                ssi: coarse,
                ..Default::default()
            },
            router: coarse,
            ..Self::paper()
        }
    }
}

impl DarBoostConfig {
    /// The presets' names, without ablation suffixes.
    pub const PRESETS: [&str; 3] = ["darboost", "darboost-paper", "darboost-released"];

    /// The preset of this name, which may end in `-no-generator`, `-no-router` or both.
    pub fn preset(name: &str) -> Option<Self> {
        if let Some(base) = name.strip_suffix("-no-generator") {
            return Some(Self { shapes: ShapeSource::Uniform, ..Self::preset(base)? });
        }
        if let Some(base) = name.strip_suffix("-no-router") {
            return Some(Self { mixing: Mixing::Equal, ..Self::preset(base)? });
        }
        match name {
            "darboost" => Some(Self::default()),
            "darboost-paper" => Some(Self::paper()),
            "darboost-released" => Some(Self::released()),
            _ => None,
        }
    }

    /// Our reading of the paper: the whole generator ascends the loss, and diversity has weight 0.5.
    pub fn paper() -> Self {
        Self {
            shapes: ShapeSource::Generator,
            mixing: Mixing::Router,
            shape_budget: 1.0,
            diversity_weight: 0.5,
            max_width_hz: 4_000.0,
            center_margin: 0.0,
            min_density: 0.05,
            steering: SteeringConfig { enabled: false, ..SteeringConfig::default() },
            distortions: BoostConfig::default(),
            generator: GeneratorConfig::default(),
            router: PUBLISHED_ENCODER,
        }
    }

    /// The authors' code: the reversal sits before the heads, and there is no diversity term.
    pub fn released() -> Self {
        let generator = GeneratorConfig { reversal: Reversal::BeforeHeads, ..Default::default() };
        Self { diversity_weight: 0.0, generator, ..Self::paper() }
    }

    pub(crate) fn check(&self) -> Result<(), SettingError> {
        check_setting("diversity_weight", self.diversity_weight, 0.0..=1_000.0)?;
        check_setting("max_width_hz", self.max_width_hz, 0.0..=8_000.0)?;
        check_setting("shape_budget", self.shape_budget, 0.01..=100.0)?;
        check_setting("center_margin", self.center_margin, 0.0..=1.0)?;
        self.steering.check()?;
        check_setting("min_density", self.min_density, 0.0..=1.0)
    }
}
