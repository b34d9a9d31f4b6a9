//! Scores of automatic speaker verification (ASV), which the t-DCF needs.

use std::path::{Path, PathBuf};

use rayon::prelude::*;

use crate::{
    CorpusError, Description, Group, Label, RowError, ScoredTrials,
    breakdown::{Condition, Ranked, rank},
    columns,
    list::List,
    score_file::{parse_number, parse_scores},
    spelling::is_same_value,
    subset::Membership,
    table::Table,
    text::{Layout, Text},
};

const ATTACK: &str = "attack";
pub(crate) const ASV_SCORE: &[&str] = &["asv-score"];
/// The labels of ASVspoof 5's fusion tool, which alone are numbers.
const NUMBERED_LABEL: &str = "sasv-label";
pub(crate) const ASV_LABEL: &[&str] = &["asv-label", NUMBERED_LABEL];

/// Scores by who is speaking.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct SpeakerScores {
    /// The speaker who is claimed.
    pub target: Vec<f64>,
    /// Someone else.
    pub nontarget: Vec<f64>,
    /// A spoof of the speaker who is claimed.
    pub spoof: Vec<f64>,
}

/// The trials of an ASV system. They share conditions and subsets with a corpus, but no ids.
#[derive(Debug, Clone)]
pub struct AsvTrials {
    path: PathBuf,
    key_path: Option<PathBuf>,
    has_form_of_2019: bool,
    speakers: Vec<Speaker>,
    ranked: Vec<Ranked>,
    conditions: Vec<Condition>,
    membership: Option<Membership>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Speaker {
    Target,
    Nontarget,
    Spoof,
}

impl AsvTrials {
    /// Reads rows of `attack label score`, as in ASVspoof 2019, or a table with the columns
    /// `asv-score` and `asv-label`. Labels are `target`, `nontarget` and `spoof`.
    ///
    /// # Errors
    /// If the file is unreadable or unclear, or has no labels.
    pub fn read(path: &Path) -> Result<Self, CorpusError> {
        Self::of(&Self::table(path)?, None)
    }

    /// The file of the scores, and then that of their key if they have one.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        [self.path.as_path()].into_iter().chain(self.key_path.as_deref())
    }

    /// The scores in a subset, and there in a group, which narrows the same classes as it does for
    /// the countermeasure. They are ascending, and none if the group's condition is not known here.
    pub fn scores(&self, subset: Option<&str>, group: Option<&Group>) -> SpeakerScores {
        let is_member = Membership::test(self.membership.as_ref(), subset);
        let code = group.map(|group| {
            let condition = self.conditions.iter().find(|it| it.name == group.condition)?;
            Some((condition, condition.code_of(&group.value)?, group.narrows_bonafide))
        });
        let is_in_group = |index: usize| match code {
            None => true,
            Some(None) => false,
            Some(Some((condition, code, narrows_bonafide))) => {
                condition.codes[index] == code
                    || !narrows_bonafide && self.speakers[index] != Speaker::Spoof
            }
        };
        let members =
            self.ranked.iter().filter(|&&(_, index)| is_member(index) && is_in_group(index));
        SpeakerScores::of(members.map(|&(score, index)| (self.speakers[index], score)))
    }

    /// Refuses the ASV scores of another split or corpus, as far as the files show it.
    ///
    /// # Errors
    /// If both name their spoofs' attacks, and have none in common. Also if these have the form of
    /// ASVspoof 2019 and the trials are of another built-in corpus, since several reuse its attacks'
    /// names.
    pub fn check_against(&self, scored: &ScoredTrials) -> Result<(), CorpusError> {
        let own = attacks(&self.conditions, self.speakers.iter().map(|&it| it == Speaker::Spoof));
        let theirs =
            attacks(&scored.conditions, scored.labels.iter().map(|&it| it == Label::Spoof));
        if let (Some(&found), Some(&wanted)) = (own.first(), theirs.first())
            && !own.iter().any(|attack| theirs.iter().any(|it| is_same_value(it, attack)))
        {
            let (found, wanted) = (found.to_owned(), wanted.to_owned());
            return Err(CorpusError::OtherAttacks { path: self.path.clone(), found, wanted });
        }
        let is_scored = |it: &&Description| Some(&it.name) == scored.scope().corpus.as_ref();
        if let Some(Description { title, lists, .. }) =
            Description::built_in().iter().find(is_scored)
            && self.has_form_of_2019
            && !lists.iter().any(List::has_labelled_asv)
        {
            return Err(CorpusError::OtherAsv { path: self.path.clone(), corpus: title.clone() });
        }
        Ok(())
    }

    pub(crate) fn table(path: &Path) -> Result<Table, CorpusError> {
        Table::parse(Text::read(path)?, &AsvLayout)
    }

    /// Scores without labels pair up with the rows of `key` by position.
    pub(crate) fn of(
        scores: &Table,
        key: Option<(Membership, Table)>,
    ) -> Result<Self, CorpusError> {
        let path = scores.path().to_owned();
        let score_column = scores.require(ASV_SCORE)?;
        let (membership, key) = key.unzip();
        let (table, label_column, membership) = match (scores.column(ASV_LABEL), &key) {
            (Some(column), _) => (scores, column, None),
            (None, Some(key)) if key.n_rows() == scores.n_rows() => {
                (key, key.require(columns::LABEL)?, membership)
            }
            (None, Some(key)) => {
                let (n_scores, n_trials) = (scores.n_rows(), key.n_rows());
                return Err(CorpusError::AsvRowCount {
                    path,
                    key: key.path().to_owned(),
                    n_scores,
                    n_trials,
                });
            }
            (None, None) => return Err(CorpusError::AsvKeyNeeded { path }),
        };
        let unread = [Some(label_column), table.column(ASV_SCORE), table.column(columns::PATH)];
        let conditions = table.other_columns(&unread).into_par_iter().map(|(column, name)| {
            Condition::new(name, (0..table.n_rows()).map(|row| table.cell(row, column)))
        });
        Ok(Self {
            path,
            key_path: key.as_ref().map(|key| key.path().to_owned()),
            has_form_of_2019: !scores.has_header && scores.column(ASV_LABEL).is_some(),
            speakers: Speaker::of_column(table, label_column)?,
            ranked: rank(&parse_scores(scores, score_column, |row| format!("trial {}", row + 1))?),
            conditions: conditions.collect(),
            membership,
        })
    }
}

/// The named attacks of the trials for which `is_spoof` holds.
fn attacks(conditions: &[Condition], is_spoof: impl Iterator<Item = bool>) -> Vec<&str> {
    let Some(condition) = conditions.iter().find(|it| it.name == ATTACK) else { return Vec::new() };
    let mut is_attack = vec![false; condition.values.len()];
    for (&code, is_spoof) in condition.codes.iter().zip(is_spoof) {
        is_attack[usize::from(code)] |= is_spoof;
    }
    let values = condition.values.iter().zip(is_attack).filter(|&(_, is_attack)| is_attack);
    values
        .map(|(value, _)| value.as_str())
        .filter(|value| !["", "-", "spoof"].iter().any(|it| it.eq_ignore_ascii_case(value)))
        .collect()
}

impl SpeakerScores {
    /// The sums with other scores of the same trials, which is the simplest way to fuse two systems.
    #[must_use]
    pub fn plus(&self, other: &Self) -> Self {
        let sums = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a + b).collect();
        Self {
            target: sums(&self.target, &other.target),
            nontarget: sums(&self.nontarget, &other.nontarget),
            spoof: sums(&self.spoof, &other.spoof),
        }
    }

    pub(crate) fn of(trials: impl Iterator<Item = (Speaker, f64)>) -> Self {
        let mut scores = Self::default();
        for (speaker, score) in trials {
            match speaker {
                Speaker::Target => scores.target.push(score),
                Speaker::Nontarget => scores.nontarget.push(score),
                Speaker::Spoof => scores.spoof.push(score),
            }
        }
        scores
    }
}

impl Speaker {
    pub(crate) fn parse(word: &str) -> Result<Self, RowError> {
        let words =
            [("target", Self::Target), ("nontarget", Self::Nontarget), ("spoof", Self::Spoof)];
        let found =
            words.into_iter().find(|(known, _)| word == *known || columns::is_named(word, known));
        found.map(|(_, speaker)| speaker).ok_or_else(|| RowError::UnknownSpeaker(word.to_owned()))
    }

    pub(crate) fn of_column(table: &Table, column: usize) -> Result<Vec<Self>, CorpusError> {
        let is_numbered = table.column(&[NUMBERED_LABEL]) == Some(column);
        table.parse_column(column, |word| match is_numbered.then(|| parse_number(word)).flatten() {
            Some(0.0) => Ok(Self::Spoof),
            Some(1.0) => Ok(Self::Target),
            Some(2.0) => Ok(Self::Nontarget),
            _ => Self::parse(word),
        })
    }
}

struct AsvLayout;

impl Layout for AsvLayout {
    fn expected(&self) -> String {
        "ASV scores: rows of `attack label score` or `speaker trial score`, or a header with the \
         columns `asv-score` and `asv-label`"
            .to_owned()
    }

    fn is_header(&self, fields: &[&str]) -> bool {
        columns::has_all(fields, &[ASV_SCORE, ASV_LABEL])
    }

    fn implied_header(&self, fields: &[&str], is_below_title: bool) -> Option<Vec<&str>> {
        let [_, label, score] = fields else { return None };
        parse_number(score).filter(|_| !is_below_title)?;
        let [attack, label] =
            if Speaker::parse(label).is_ok() { [ATTACK, ASV_LABEL[0]] } else { ["", ""] };
        Some(vec![attack, label, ASV_SCORE[0]])
    }
}
