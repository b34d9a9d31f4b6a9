//! Which trials a figure is for, and the columns by which a score file says so.

use crate::{Trial, breakdown::Condition, score_file::parse_number};

/// The names of a trial's subsets.
pub(crate) const IN_SUBSETS: &str = "in_subsets";
/// `corpus:subset`.
const SCORED_ON: &str = "scored_on";
const N_MISSING: &str = "n_missing";
const N_MISSING_IN_TRAINING: &str = "n_missing_in_training";
const TRIM_SILENCE_DB: &str = "trim_silence_db";

/// What must be said beside a figure for it to mean anything.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Scope {
    /// The name of a published corpus.
    pub corpus: Option<String>,
    /// The subset whose figures come first, or the name of a split that has none.
    pub subset: Option<String>,
    /// How many trials were left out for want of audio or a score.
    pub n_missing: usize,
    /// How many trials were left out when the model was trained.
    pub n_missing_in_training: usize,
    /// The model's `data.trim_silence_db`, if it heard the recordings without their silent ends.
    pub trim_silence_db: Option<f64>,
}

impl Scope {
    /// Why the figures cannot be compared with published ones, if that is so.
    pub fn caveat(&self) -> Option<String> {
        let reasons = [
            (self.n_missing, "missing from the evaluation"),
            (self.n_missing_in_training, "missing from training"),
        ];
        let reasons = reasons.iter().filter(|(count, _)| *count > 0).map(|(count, place)| {
            format!("{count} {} {place}", if *count == 1 { "trial" } else { "trials" })
        });
        Some(reasons.collect::<Vec<_>>().join(", ")).filter(|reasons| !reasons.is_empty())
    }

    /// Adds itself to trials as conditions, which [`ScoredTrials`](crate::ScoredTrials) takes out
    /// again. So a score file that is read alone still gives the right subset and the caveat.
    pub fn mark(&self, trials: &mut [Trial], condition_names: &mut Vec<String>) {
        let count = |count: usize| (count > 0).then(|| count.to_string());
        let place = self.corpus.as_ref().zip(self.subset.as_ref());
        for (name, value) in [
            (SCORED_ON, place.map(|(corpus, subset)| format!("{corpus}:{subset}"))),
            (N_MISSING, count(self.n_missing)),
            (N_MISSING_IN_TRAINING, count(self.n_missing_in_training)),
            (TRIM_SILENCE_DB, self.trim_silence_db.map(|range_db| range_db.to_string())),
        ] {
            if let Some(value) = value {
                condition_names.push(name.to_owned());
                trials.iter_mut().for_each(|trial| trial.conditions.push(value.clone()));
            }
        }
    }

    /// Undoes [`Self::mark`]. A column that does not hold what `mark` writes stays a condition.
    pub(crate) fn take_from(conditions: &mut Vec<Condition>) -> Self {
        // Files that were joined end to end have a count each.
        let total = |condition: &Condition| {
            let counts = condition
                .values
                .iter()
                .map(|value| value.parse::<u32>().ok().map(|it| it as usize));
            counts.sum::<Option<usize>>().filter(|&total| total > 0)
        };
        let place = take(conditions, SCORED_ON, |condition| {
            let [value] = &condition.values[..] else { return None };
            value.rsplit_once(':').map(|(corpus, subset)| (corpus.to_owned(), subset.to_owned()))
        });
        let trim_silence_db = take(conditions, TRIM_SILENCE_DB, |condition| {
            condition.values.iter().filter_map(|it| parse_number(it)).find(|it| it.is_normal())
        });
        let (corpus, subset) = place.unzip();
        Self {
            corpus,
            subset,
            n_missing: take(conditions, N_MISSING, total).unwrap_or(0),
            n_missing_in_training: take(conditions, N_MISSING_IN_TRAINING, total).unwrap_or(0),
            trim_silence_db,
        }
    }
}

/// Removes the condition of this name, if `read` can make something of it.
pub(crate) fn take<T>(
    conditions: &mut Vec<Condition>,
    name: &str,
    read: impl Fn(&Condition) -> Option<T>,
) -> Option<T> {
    let index = conditions.iter().position(|condition| condition.name == name)?;
    let value = read(&conditions[index])?;
    conditions.remove(index);
    Some(value)
}
