//! Scores joined with their labels and conditions.

use std::path::Path;

use csv::StringRecord;
use rayon::prelude::*;

use crate::{
    CorpusError, Description, Group, Label, Scope, Split, Trial,
    breakdown::{Condition, Ranked, rank},
    key::Key,
    scope::{self, IN_SUBSETS},
    score_file::{ScoreFile, check_scores},
    subset::Membership,
};

/// One finite score for each of a set of distinct trials, with their labels and conditions.
///
/// If the trials have named subsets, its [`Scope`] names the one whose figures come first.
#[derive(Debug, Clone, PartialEq)]
pub struct ScoredTrials {
    pub(crate) ids: StringRecord,
    pub(crate) labels: Vec<Label>,
    pub(crate) scores: Vec<f64>,
    pub(crate) conditions: Vec<Condition>,
    /// Sorted once, so that every group and subset comes out sorted.
    ranked: Vec<Ranked>,
    membership: Option<Membership>,
    scope: Scope,
}

impl ScoredTrials {
    /// Pairs each trial with the score at the same position.
    ///
    /// # Errors
    /// If the lengths differ, a score is not finite, an id is repeated, or a trial does not have
    /// one value for each condition name.
    pub fn new(
        trials: &[Trial],
        condition_names: &[String],
        scores: &[f64],
    ) -> Result<Self, CorpusError> {
        check_scores(trials, condition_names, scores)?;
        let conditions = condition_names.iter().enumerate().map(|(column, name)| {
            Condition::new(name, trials.iter().map(|trial| trial.conditions[column].as_str()))
        });
        Ok(Self::assemble(
            record(trials.iter().map(|trial| trial.id.as_str())),
            trials.iter().map(|trial| trial.label).collect(),
            scores.to_vec(),
            conditions.collect(),
        ))
    }

    /// The corpus and subset of the trials, and what is missing from them.
    pub fn scope(&self) -> &Scope {
        &self.scope
    }

    /// The number of trials, in every subset.
    pub fn n_trials(&self) -> usize {
        self.scores.len()
    }

    /// The bona fide scores and the spoof scores of the subset that comes first, each in the order
    /// of the key if there was one, and otherwise in the order given. For the mean of several
    /// subsets, those are pooled.
    pub fn by_label(&self) -> (Vec<f64>, Vec<f64>) {
        self.part(self.scope.subset.as_deref(), self.scores.iter().copied().zip(0..))
    }

    /// The named subsets that can be judged. There are none if the trials are not divided.
    pub fn subsets(&self) -> Vec<&str> {
        self.membership.iter().flat_map(Membership::present).collect()
    }

    /// As [`Self::by_label`] for any subset, or for all trials, and in ascending order.
    pub fn by_label_in<'a>(&self, subset: impl Into<Option<&'a str>>) -> (Vec<f64>, Vec<f64>) {
        self.part(subset.into(), self.ranked.iter().copied())
    }

    /// The scores to compare for each value of each condition, by column and then by value, within
    /// the subset that comes first.
    ///
    /// - A value that only spoof trials carry, such as an attack, is compared with all bona fide
    ///   trials.
    /// - A value that both classes carry, such as a channel, narrows both.
    /// - An empty value, or one that no spoof trial carries, has no group.
    /// - A column with the value `clean` ends with the group `degraded`, unless it has that value
    ///   itself. It pools the trials whose value is neither `clean` nor empty.
    /// - A column that identifies recordings rather than grouping them has no groups. That is one
    ///   with over 128 values, or with over 20 values and fewer than 20 trials for each on average.
    pub fn breakdown(&self) -> Vec<Group> {
        if self.conditions.is_empty() {
            return Vec::new();
        }
        let is_member = self.member_test(self.scope.subset.as_deref());
        let members = self.ranked.iter().copied().filter(|&(_, index)| is_member(index));
        let (bonafide, spoof): (Vec<_>, Vec<_>) =
            members.partition(|&(_, index)| self.labels[index] == Label::Bonafide);
        self.conditions.par_iter().flat_map_iter(|it| it.groups(&bonafide, &spoof)).collect()
    }

    /// The columns that [`Self::breakdown`] takes for identifiers, each with its number of values.
    pub fn identifier_columns(&self) -> impl Iterator<Item = (&str, usize)> {
        let conditions = self.conditions.iter();
        conditions.filter_map(|it| Some((it.name.as_str(), it.n_values_left_out()?)))
    }

    /// Reverses the scores, for a detector that gives spoofs the higher ones.
    pub fn negate(&mut self) {
        self.scores.iter_mut().for_each(|score| *score = -*score);
        self.ranked = rank(&self.scores);
    }

    /// A file that has its own labels.
    pub(crate) fn labelled(file: &ScoreFile) -> Result<Self, CorpusError> {
        file.table.index(|row| file.id(row))?;
        let key_needed = || CorpusError::KeyNeeded { path: file.table.path().to_owned() };
        let labels = file.labels()?.ok_or_else(key_needed)?;
        let rows = 0..labels.len();
        let conditions = file.conditions().map(|(column, name)| {
            Condition::new(name, rows.clone().map(|row| file.text(row, column)))
        });
        let ids = record(rows.clone().map(|row| file.id(row)));
        Ok(Self::assemble(ids, labels, file.scores.clone(), conditions.collect()))
    }

    /// The scored trials in the key's order, and their rows in the key. The file adds the
    /// conditions that the key lacks.
    pub(crate) fn joined(
        file: &ScoreFile,
        key: &Key,
        file_row_of: &[Option<u32>],
        n_missing: usize,
    ) -> (Self, Vec<usize>) {
        let mut key_rows = Vec::with_capacity(file.scores.len());
        key_rows.extend((0..file_row_of.len()).filter(|&row| file_row_of[row].is_some()));
        let file_rows = || key_rows.iter().map(|&row| file_row_of[row].unwrap_or(0) as usize);
        let of_key = key.conditions.par_iter().map(|(column, name)| {
            Condition::new(name, key_rows.iter().map(|&row| key.table.cell(row, *column)))
        });
        let ids = || record(key_rows.iter().map(|&row| key.id(row)));
        let scores = || file_rows().map(|row| file.scores[row]).collect();
        let ((mut conditions, scores), ids): ((Vec<_>, _), _) =
            rayon::join(|| rayon::join(|| of_key.collect(), scores), ids);
        for (column, name) in file.conditions() {
            if conditions.iter().all(|condition: &Condition| condition.name != name) {
                conditions
                    .push(Condition::new(name, file_rows().map(|row| file.text(row, column))));
            }
        }
        let labels = key_rows.iter().map(|&row| key.labels[row]).collect();
        let mut scored = Self::assemble(ids, labels, scores, conditions);
        scored.scope.n_missing = scored.scope.n_missing.max(n_missing);
        (scored, key_rows)
    }

    /// Takes the word of a corpus's list over that of the score file.
    pub(crate) fn place(&mut self, corpus: &str, subset: String, membership: Membership) {
        self.conditions.retain(|condition| condition.name != IN_SUBSETS);
        self.membership = Some(membership).filter(|it| it.names.len() > 1 || it.masks.contains(&0));
        (self.scope.corpus, self.scope.subset) = (Some(corpus.to_owned()), Some(subset));
    }

    /// Without its list, only their number can say which split of a corpus the trials are, and
    /// nothing which subset.
    pub(crate) fn attribute_to(
        &mut self,
        description: &Description,
        split: Option<Split>,
        path: &Path,
    ) -> Result<(), CorpusError> {
        if self.scope.corpus.as_ref() == Some(&description.name) {
            return Ok(());
        }
        let (bonafide, spoof) = self.by_label();
        let has_size = |&split: &Split| {
            description.counts(split).is_some_and(|it| it.matches(bonafide.len(), spoof.len()))
        };
        let split = split.or_else(|| description.splits().into_iter().find(has_size));
        if !description.subsets.is_empty() && split.is_none_or(|split| split == Split::Eval) {
            let corpus = description.title.clone();
            return Err(CorpusError::ListNeeded { path: path.to_owned(), corpus });
        }
        self.scope.corpus = Some(description.name.clone());
        self.scope.subset = split.map(|split| split.to_string());
        Ok(())
    }

    /// A subset that is not known in full cannot come first. Nor can the mean, unless it does.
    pub(crate) fn choose_subset(&mut self, name: &str) -> Result<(), CorpusError> {
        let mut known: Vec<String> = self.subsets().into_iter().map(str::to_owned).collect();
        known.extend(self.scope.subset.clone().filter(|first| !known.contains(first)));
        if !known.iter().any(|known| known == name) {
            return Err(CorpusError::UnknownSubset { name: name.to_owned(), known });
        }
        self.scope.subset = Some(name.to_owned());
        Ok(())
    }

    fn assemble(
        ids: StringRecord,
        labels: Vec<Label>,
        scores: Vec<f64>,
        mut conditions: Vec<Condition>,
    ) -> Self {
        let scope = Scope::take_from(&mut conditions);
        let membership = scope.subset.as_ref().and_then(|_| {
            scope::take(&mut conditions, IN_SUBSETS, |it| {
                Membership::from_words(&it.values, &it.codes)
            })
        });
        Self { ranked: rank(&scores), ids, labels, scores, conditions, membership, scope }
    }

    fn part(
        &self,
        subset: Option<&str>,
        trials: impl Iterator<Item = Ranked>,
    ) -> (Vec<f64>, Vec<f64>) {
        let is_member = self.member_test(subset);
        let n_bonafide = self.labels.iter().filter(|&&label| label == Label::Bonafide).count();
        let [mut bonafide, mut spoof] =
            [n_bonafide, self.labels.len() - n_bonafide].map(Vec::with_capacity);
        for (score, index) in trials.filter(|&(_, index)| is_member(index)) {
            match self.labels[index] {
                Label::Bonafide => bonafide.push(score),
                Label::Spoof => spoof.push(score),
            }
        }
        (bonafide, spoof)
    }

    fn member_test(&self, subset: Option<&str>) -> impl Fn(usize) -> bool {
        Membership::test(self.membership.as_ref(), subset)
    }
}

/// Sized beforehand: for millions of trials, touching fresh memory costs more than a second pass.
fn record<'a>(ids: impl ExactSizeIterator<Item = &'a str> + Clone) -> StringRecord {
    let mut record = StringRecord::with_capacity(ids.clone().map(str::len).sum(), ids.len());
    record.extend(ids);
    record
}
