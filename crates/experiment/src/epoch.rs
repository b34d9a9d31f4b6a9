//! What a run records about each epoch.

use std::fmt;

use serde::{Deserialize, Serialize};

/// One line of `history.jsonl`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct EpochRecord {
    /// The epoch, counted from 1.
    pub epoch: usize,
    /// The mean loss over the training clips.
    pub train_loss: f64,
    /// The mean loss over the dev clips, if there are any.
    pub dev_loss: Option<f64>,
    /// The equal error rate on the dev clips, if there are any.
    pub dev_eer: Option<f64>,
    /// The detector's learning rate.
    pub learning_rate: f64,
    /// How long the epoch took.
    pub seconds: f64,
    /// DAR-Boost's mean mixing weights for LnL, ISD and SSI.
    pub view_shares: Option<[f64; 3]>,
    /// What DAR-Boost's generator chooses at the end of the epoch, if there is one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shapes: Option<LearnedShapes>,
    /// How DAR-Boost behaved over the epoch.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub diagnostics: Option<Diagnostics>,
}

/// How DAR-Boost behaved over an epoch's training clips.
///
/// The networks' own outputs are measured, so random variation around them hides no collapse. A
/// spread is a standard deviation between the clips of a batch, averaged over the outputs.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Diagnostics {
    /// The spread of the router's weights, if there is a router and a batch has several clips.
    pub routing_spread: Option<f64>,
    /// Likewise for the generator's outputs, as shares of their ranges.
    pub shape_spread: Option<f64>,
    /// The share of the generator's outputs that were within 1% of a bound.
    pub saturated_share: Option<f64>,
    /// The mean power of what was added to a clip, relative to the clip's own.
    pub distortion_db: f64,
    /// The mean strength, where feedback steers it.
    pub strength: Option<f64>,
}

/// A way in which DAR-Boost stops adapting to its clips.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Collapse {
    /// One view has over 90% of the weight.
    OneView,
    /// Over half of the generator's outputs are within 1% of a bound.
    SaturatedShapes,
    /// The router's weights have a spread under 0.02.
    SameRouting,
}

impl EpochRecord {
    /// The first kind of collapse that this epoch shows. A run has collapsed if its last epoch has.
    pub fn collapse(&self) -> Option<Collapse> {
        let diagnostics = self.diagnostics?;
        if self.view_shares?.iter().any(|&share| share > 0.9) {
            Some(Collapse::OneView)
        } else if diagnostics.saturated_share.is_some_and(|share| share > 0.5) {
            Some(Collapse::SaturatedShapes)
        } else {
            (diagnostics.routing_spread? < 0.02).then_some(Collapse::SameRouting)
        }
    }
}

impl fmt::Display for Collapse {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::OneView => "one view",
            Self::SaturatedShapes => "saturated shapes",
            Self::SameRouting => "same routing",
        })
    }
}

/// The shapes of DAR-Boost's distortions, as means over a few fixed training clips.
///
/// A response is the mean power gain at evenly spaced frequencies, from 0 Hz to half the sample
/// rate.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LearnedShapes {
    /// The rate of the clips.
    pub sample_rate_hz: u32,
    /// Roughly the share of samples that get an impulse.
    pub isd_density: f64,
    /// The response of LnL's notches for the first power of the signal.
    pub lnl_response_db: Vec<f32>,
    /// The response of the notches that colour SSI's noise.
    pub ssi_response_db: Vec<f32>,
}

impl LearnedShapes {
    /// The lowest value of a response. Deeper notches are cut off here.
    pub const FLOOR_DB: f32 = -80.0;
}
