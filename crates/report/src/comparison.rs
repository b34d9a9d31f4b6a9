//! Which results may be averaged, and which may be compared.

use std::collections::{BTreeMap, BTreeSet};

use darboost_experiment::Evaluation;
use darboost_metrics::MeanInterval;

use crate::document::group_by;
use crate::metric::PERCENT;
use crate::spread::Spread;
use crate::{CorpusResult, Report, Run};

/// The augmentation that others are measured against, where a grid has it.
const NO_AUGMENTATION: &str = "none";
/// The second one: LnL then ISD, the best row of the RawBoost paper.
const RAWBOOST: &str = "rawboost-5";
/// The third one: our recipe, where a grid also has its ablations or its published forms.
const DARBOOST: &str = "darboost";
/// More than the rounding of floats, and less than one trial in any corpus.
const ROUNDING_PERCENT: f64 = 1e-9;

/// One run's result on one corpus.
#[derive(Clone, Copy)]
pub(crate) struct Entry<'a> {
    pub(crate) run: &'a Run,
    pub(crate) result: &'a CorpusResult,
}

/// The entries that differ only in their seed. There is at least one.
pub(crate) struct Group<'a> {
    pub(crate) backbone: &'a str,
    pub(crate) augmentation: &'a str,
    pub(crate) entries: Vec<Entry<'a>>,
}

/// The results of one task on the same trials. Incomplete or trimmed ones stand apart.
pub(crate) struct Comparison<'a> {
    /// Any one of them, for what they share.
    pub(crate) sample: Entry<'a>,
    pub(crate) groups: Vec<Group<'a>>,
}

/// EER minus that of another augmentation with the same seed, in percentage points.
pub(crate) struct Differences {
    pub(crate) by_seed: Vec<f64>,
    pub(crate) mean: f64,
    /// The 95% interval of the mean. One seed gives none, nor do seeds that differ alike, as they
    /// can on few trials: its width of zero would claim certainty.
    pub(crate) interval: Option<[f64; 2]>,
}

impl Report {
    pub(crate) fn entries(&self) -> impl Iterator<Item = Entry<'_>> {
        self.runs.iter().flat_map(|run| run.results.iter().map(move |result| Entry { run, result }))
    }

    /// In the order of their first runs.
    pub(crate) fn comparisons(&self) -> Vec<Comparison<'_>> {
        let key = |Entry { run, result }: &Entry| {
            (run.task.clone(), result.corpus.clone(), result.scope())
        };
        let keyed = self.entries().map(|entry| (key(&entry), entry));
        let comparisons = group_by(keyed, |left, right| left.0 == right.0).into_iter();
        comparisons.map(|it| Comparison::new(it.into_iter().map(|it| it.1).collect())).collect()
    }
}

/// Which of these augmentations the others are measured against.
pub(crate) fn baseline<'a>(augmentations: &[&'a str]) -> &'a str {
    let first = augmentations.first().filter(|_| !augmentations.contains(&NO_AUGMENTATION));
    first.unwrap_or(&NO_AUGMENTATION)
}

/// Each condition of any entry, with all its values.
pub(crate) fn conditions<'a>(
    entries: impl Iterator<Item = Entry<'a>>,
) -> BTreeMap<&'a str, BTreeSet<&'a str>> {
    let mut all = BTreeMap::<_, BTreeSet<_>>::new();
    for (condition, results) in entries.flat_map(|entry| &entry.result.evaluation.conditions) {
        all.entry(condition.as_str()).or_default().extend(results.keys().map(String::as_str));
    }
    all
}

impl<'a> Comparison<'a> {
    fn new(entries: Vec<Entry<'a>>) -> Self {
        let labels = |entry: &Entry<'a>| (&entry.run.backbone, &entry.run.augmentation);
        let sample = entries[0];
        let groups = group_by(entries, |left, right| labels(left) == labels(right));
        let groups = groups.into_iter().map(|entries| {
            let (backbone, augmentation) = labels(&entries[0]);
            Group { backbone, augmentation, entries }
        });
        Self { sample, groups: groups.collect() }
    }

    /// The corpus and its trials, to stand beside every figure.
    pub(crate) fn source(&self) -> String {
        format!("{}, {}", self.sample.result.corpus, self.sample.result.scope())
    }

    pub(crate) fn entries(&self) -> impl Iterator<Item = Entry<'a>> {
        self.groups.iter().flat_map(|group| group.entries.iter().copied())
    }

    pub(crate) fn group(&self, backbone: &str, augmentation: &str) -> Option<&Group<'a>> {
        self.groups.iter().find(|it| (it.backbone, it.augmentation) == (backbone, augmentation))
    }

    /// The augmentations to take differences from. They go by name, since choosing the best one by
    /// its result would bias the differences.
    pub(crate) fn references(&self) -> Vec<&'a str> {
        let names = Vec::from_iter(self.groups.iter().map(|group| group.augmentation));
        let has_other_forms = names.iter().any(|&it| it != DARBOOST && it.starts_with(DARBOOST));
        let others = [RAWBOOST].into_iter().chain(has_other_forms.then_some(DARBOOST));
        let mut references = vec![baseline(&names)];
        references.extend(others.filter(|&it| it != baseline(&names)));
        references.retain(|reference| {
            self.groups.iter().any(|group| self.differences(group, reference).is_some())
        });
        references
    }

    /// `None` for the reference itself, and if the two share no seed.
    pub(crate) fn differences(&self, group: &Group, reference: &str) -> Option<Differences> {
        let others = self.group(group.backbone, reference)?;
        let difference = |entry: &Entry| {
            let other = others.entries.iter().find(|other| other.run.seed == entry.run.seed)?;
            (group.augmentation != reference).then(|| entry.eer_percent() - other.eer_percent())
        };
        let by_seed = Vec::from_iter(group.entries.iter().filter_map(difference));
        let interval = MeanInterval::of(&by_seed).filter(|it| it.high - it.low > ROUNDING_PERCENT);
        Some(Differences {
            mean: Spread::of(by_seed.iter().copied())?.mean,
            interval: interval.map(|interval| [interval.low, interval.high]),
            by_seed,
        })
    }
}

impl Group<'_> {
    /// The spread of a figure over the entries that have it.
    pub(crate) fn spread(&self, figure: impl Fn(&Evaluation) -> Option<f64>) -> Option<Spread> {
        Spread::of(self.entries.iter().filter_map(|entry| figure(&entry.result.evaluation)))
    }
}

impl Entry<'_> {
    pub(crate) fn eer_percent(&self) -> f64 {
        PERCENT * self.result.evaluation.eer
    }
}

/// As a fraction.
pub(crate) fn condition_eer(evaluation: &Evaluation, condition: &str, value: &str) -> Option<f64> {
    Some(evaluation.conditions.get(condition)?.get(value)?.eer)
}
