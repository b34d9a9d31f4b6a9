//! Grouping scores by the values of a condition.

use foldhash::HashMap;
use rayon::prelude::*;

use crate::spelling::is_same_value;

/// A column with more values than this identifies recordings, however large the corpus.
const MAX_VALUES: usize = 128;
/// Up to this many values make a readable table, however small the corpus.
const FEW_VALUES: usize = 20;
/// Between those two, the mean group must be this large for its error rate to say anything.
const MIN_TRIALS_PER_VALUE: usize = 20;

const CLEAN: &str = "clean";
const DEGRADED: &str = "degraded";

/// A score, and the position of its trial.
pub(crate) type Ranked = (f64, usize);

/// The scores to compare for one value of one condition, in ascending order.
#[derive(Debug, Clone, PartialEq)]
pub struct Group {
    /// The column's name, such as `attack`.
    pub condition: String,
    /// The value, such as `A07`.
    pub value: String,
    /// The bona fide scores with this value, or all of them if none has it.
    pub bonafide: Vec<f64>,
    /// The spoof scores with this value. There is at least one.
    pub spoof: Vec<f64>,
    /// Whether the bona fide scores are only those with this value.
    pub narrows_bonafide: bool,
}

/// A condition column, with each distinct value stored once.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Condition {
    pub(crate) name: String,
    n_values: usize,
    /// Empty if the column is an identifier.
    pub(crate) values: Vec<String>,
    /// Each trial's position in `values`.
    pub(crate) codes: Vec<u8>,
}

impl Condition {
    /// Takes one value for each trial. A column that turns out to be an identifier keeps none.
    /// Of values that differ only in letter case, the first stands for all.
    pub(crate) fn new<'a>(name: &str, cells: impl ExactSizeIterator<Item = &'a str>) -> Self {
        let max_values = (cells.len() / MIN_TRIALS_PER_VALUE).clamp(FEW_VALUES, MAX_VALUES);
        let mut known = HashMap::default();
        let (mut values, mut codes) = (Vec::<&str>::new(), Vec::with_capacity(cells.len()));
        for cell in cells {
            // Codes wrap only where there are too many values to keep them.
            codes.push(*known.entry(cell).or_insert_with(|| {
                let groups = Some(&values).filter(|it| it.len() <= max_values);
                let same = groups.and_then(|it| it.iter().position(|it| is_same_value(it, cell)));
                same.unwrap_or_else(|| {
                    values.push(cell);
                    values.len() - 1
                }) as u8
            }));
        }
        let n_values = values.len();
        if n_values > max_values {
            (values, codes) = Default::default();
        }
        let values = values.into_iter().map(str::to_owned).collect();
        Self { name: name.to_owned(), n_values, values, codes }
    }

    /// The number of values, if they are too many to group by.
    pub(crate) fn n_values_left_out(&self) -> Option<usize> {
        (self.n_values > self.values.len()).then_some(self.n_values)
    }

    pub(crate) fn value_of(&self, trial: usize) -> Option<&str> {
        Some(&self.values[usize::from(*self.codes.get(trial)?)])
    }

    pub(crate) fn code_of(&self, value: &str) -> Option<u8> {
        self.values.iter().position(|known| is_same_value(known, value)).map(|code| code as u8)
    }

    /// Takes the trials of each class in ascending order.
    pub(crate) fn groups(&self, bonafide: &[Ranked], spoof: &[Ranked]) -> Vec<Group> {
        if self.values.is_empty() {
            return Vec::new();
        }
        let [bonafide_by_code, spoof_by_code] = [bonafide, spoof].map(|trials| {
            let mut scores = vec![Vec::new(); self.values.len()];
            trials
                .iter()
                .for_each(|&(score, trial)| scores[usize::from(self.codes[trial])].push(score));
            scores
        });
        let group = |value: &str, (bonafide, spoof): (Vec<f64>, Vec<f64>)| Group {
            condition: self.name.clone(),
            value: value.to_owned(),
            narrows_bonafide: !bonafide.is_empty(),
            bonafide,
            spoof,
        };
        let scores = bonafide_by_code.into_iter().zip(spoof_by_code);
        let mut groups: Vec<Group> =
            self.values.iter().zip(scores).map(|(it, scores)| group(it, scores)).collect();
        groups.retain(|group| !group.value.is_empty());
        groups.sort_by(|a, b| a.value.cmp(&b.value));

        // Pooled while each group still holds its own trials, and no others.
        let has = |value| groups.iter().any(|group| group.is(value));
        if has(CLEAN) && !has(DEGRADED) {
            let pooled = |class: fn(&Group) -> &[f64]| {
                let degraded = groups.iter().filter(|group| !group.is(CLEAN));
                let mut scores: Vec<f64> = degraded.flat_map(class).copied().collect();
                scores.sort_by(f64::total_cmp);
                scores
            };
            groups.push(group(DEGRADED, (pooled(|it| &it.bonafide), pooled(|it| &it.spoof))));
        }

        groups.retain(|group| !group.spoof.is_empty());
        for group in groups.iter_mut().filter(|group| !group.narrows_bonafide) {
            group.bonafide = bonafide.iter().map(|&(score, _)| score).collect();
        }
        groups
    }
}

impl Group {
    fn is(&self, value: &str) -> bool {
        self.value.eq_ignore_ascii_case(value)
    }
}

/// The scores in ascending order.
pub(crate) fn rank(scores: &[f64]) -> Vec<Ranked> {
    // As integers in the same order, they compare several times faster. Doing it twice undoes it.
    let flip = |bits: i64| bits ^ ((bits >> 63) & i64::MAX);
    let mut ranked: Vec<_> =
        scores.iter().map(|score| flip(score.to_bits() as i64)).zip(0..).collect();
    ranked.par_sort_unstable_by_key(|&(key, _)| key);
    ranked.into_iter().map(|(key, trial)| (f64::from_bits(flip(key) as u64), trial)).collect()
}
