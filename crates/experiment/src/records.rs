//! The results of scoring. Error rates are fractions, not percentages.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::config::is_default;

/// How well a detector's scores separate the two classes on one split. Under the subset `mean`,
/// the four metrics are the plain means of those of `subsets`, and the rest is of their trials
/// pooled.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Evaluation {
    /// The name of the corpus, unless the trials are those of a manifest.
    #[serde(default, skip_serializing_if = "is_default")]
    pub corpus: Option<String>,
    /// The trials that the figures are for: a named subset, or a split that has none.
    #[serde(default, skip_serializing_if = "is_default")]
    pub subset: Option<String>,
    /// Why the figures cannot be compared with published ones. Whatever shows them must say so.
    #[serde(default, skip_serializing_if = "is_default")]
    pub not_comparable: Option<String>,
    /// The number of trials left out for want of audio or a score.
    #[serde(default, skip_serializing_if = "is_default")]
    pub n_missing: usize,
    /// The number of train and dev trials that the model was trained without.
    #[serde(default, skip_serializing_if = "is_default")]
    pub n_missing_in_training: usize,
    /// The model's `data.trim_silence_db`, if it heard the recordings without their silent ends.
    #[serde(default, skip_serializing_if = "is_default")]
    pub trim_silence_db: Option<f64>,
    /// The equal error rate.
    pub eer: f64,
    /// The score at which the two error rates meet.
    pub eer_threshold: f64,
    /// The normalised detection cost at the best threshold.
    pub min_dcf: f64,
    /// The normalised detection cost at the Bayes threshold.
    pub act_dcf: f64,
    /// The log-likelihood-ratio cost, in bits.
    pub cllr: f64,
    /// The tandem detection cost in ASVspoof 2019's form, if there are ASV scores.
    #[serde(default, skip_serializing_if = "is_default")]
    pub min_tdcf_2019: Option<f64>,
    /// The same in the form of ASVspoof 2021 and 5.
    #[serde(default, skip_serializing_if = "is_default")]
    pub min_tdcf_2021: Option<f64>,
    /// Whether spoofs tend to score higher than bona fide trials.
    #[serde(default, skip_serializing_if = "is_default")]
    pub looks_inverted: bool,
    /// The number of bona fide trials.
    pub n_bonafide: usize,
    /// The number of spoofed trials.
    pub n_spoof: usize,
    /// Results by condition (a manifest column, such as `channel`), then by its value.
    #[serde(default)]
    pub conditions: BTreeMap<String, BTreeMap<String, ConditionResult>>,
    /// Results for each named subset that was scored in full, if there are several.
    #[serde(default, skip_serializing_if = "is_default")]
    pub subsets: BTreeMap<String, ConditionResult>,
    /// The ends of 95% bootstrap intervals, by the metric's key, if they were asked for.
    #[serde(default, skip_serializing_if = "is_default")]
    pub intervals: BTreeMap<String, [f64; 2]>,
}

/// The result for one value of a condition, or for one subset.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ConditionResult {
    /// The equal error rate.
    pub eer: f64,
    /// The tandem detection cost in ASVspoof 2019's form, from the ASV scores of the same trials.
    #[serde(default, skip_serializing_if = "is_default")]
    pub min_tdcf_2019: Option<f64>,
    /// The same in the form of ASVspoof 2021 and 5.
    #[serde(default, skip_serializing_if = "is_default")]
    pub min_tdcf_2021: Option<f64>,
    /// The number of bona fide trials behind it.
    pub n_bonafide: usize,
    /// The number of spoofed trials behind it.
    pub n_spoof: usize,
}

/// `metrics.json`: the final result of a run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RunMetrics {
    /// The selected model's results. Its keys sit at the top level of the JSON object.
    #[serde(flatten)]
    pub evaluation: Evaluation,
    /// The split that was evaluated.
    pub split: String,
    /// The epoch whose model was kept, counted from 1.
    pub selected_epoch: usize,
    /// The epochs trained, which early stopping can make fewer than the config's.
    pub epochs_run: usize,
    /// The time spent training, over all resumptions.
    pub train_seconds: f64,
}
