//! Named subsets of a split, and which trials are in each.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::{
    CorpusError, Counts, Description, RowError, Split, spelling::contains_part, table::Table,
};

/// The name that stands for the plain mean of the results on every named subset.
pub const MEAN_SUBSET: &str = "mean";
pub(crate) const MAX_SUBSETS: usize = u16::BITS as usize;

/// Values by the name of their column.
pub(crate) type Values = BTreeMap<String, Vec<String>>;

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Subset {
    pub(crate) name: String,
    /// Each of these columns must have one of its values.
    #[serde(default)]
    keep: Values,
    /// Each of these columns must contain one of its values.
    #[serde(default)]
    contain: Values,
    /// None of these columns may have one of its values.
    #[serde(default)]
    drop: Values,
    pub(crate) counts: Option<Counts>,
}

/// The subsets that each of a list of trials is in.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Membership {
    pub(crate) names: Vec<String>,
    /// For each trial, a bit for each name.
    pub(crate) masks: Vec<u16>,
}

impl Subset {
    pub(crate) fn reads(&self, column: &str) -> bool {
        [&self.keep, &self.contain, &self.drop].iter().any(|values| values.contains_key(column))
    }
}

impl Description {
    /// The subset whose figures come first. A split without subsets goes by its own name.
    pub(crate) fn headline(
        &self,
        split: Split,
        asked: Option<&str>,
    ) -> Result<String, CorpusError> {
        let mut known = self.subset_names(split);
        let default = self.default_subset.as_ref().filter(|_| split == Split::Eval);
        if default.is_some_and(|name| name == MEAN_SUBSET) {
            known.push(MEAN_SUBSET.to_owned());
        }
        let name = asked.or(default.map(String::as_str)).unwrap_or(&known[0]).to_owned();
        if known.contains(&name) {
            Ok(name)
        } else {
            Err(CorpusError::UnknownSubset { name, known })
        }
    }

    pub(crate) fn membership(
        &self,
        split: Split,
        table: &Table,
    ) -> Result<Membership, CorpusError> {
        let names = self.subset_names(split);
        for (name, known) in self.values.iter().filter(|_| split == Split::Eval) {
            let unknown = |value: &str| RowError::UnknownValue {
                column: name.clone(),
                value: value.to_owned(),
                known: known.join(", ").into(),
            };
            let check =
                |cell: &str| if is_among(cell, known) { Ok(()) } else { Err(unknown(cell)) };
            table.parse_column(table.require(&[name])?, check)?;
        }
        // Each rule is a subset's bit, a column, and a test that the cell must pass.
        type Passes = fn(&str, &[String]) -> bool;
        let mut rules: Vec<(u16, usize, &[String], Passes)> = Vec::new();
        for (index, subset) in self.subsets_of(split).iter().enumerate() {
            let kinds: [(_, Passes); 3] = [
                (&subset.keep, is_among),
                (&subset.contain, |cell, parts| parts.iter().any(|part| contains_part(cell, part))),
                (&subset.drop, |cell, values| !is_among(cell, values)),
            ];
            for (columns, passes) in kinds {
                for (column, values) in columns {
                    rules.push((1 << index, table.require(&[column])?, values, passes));
                }
            }
        }
        let all = all_bits(names.len());
        let mask = |row| {
            rules.iter().fold(all, |mask, &(bit, column, values, passes)| {
                if passes(table.cell(row, column), values) { mask } else { mask & !bit }
            })
        };
        Ok(Membership { masks: (0..table.n_rows()).map(mask).collect(), names })
    }

    fn subsets_of(&self, split: Split) -> &[Subset] {
        if split == Split::Eval { &self.subsets } else { &[] }
    }

    fn subset_names(&self, split: Split) -> Vec<String> {
        match self.subsets_of(split) {
            [] => vec![split.to_string()],
            subsets => subsets.iter().map(|subset| subset.name.clone()).collect(),
        }
    }
}

impl Membership {
    /// From each distinct result of [`Self::words`], and each trial's position among those.
    pub(crate) fn from_words(values: &[String], codes: &[u8]) -> Option<Self> {
        let mut names: Vec<_> = values.iter().flat_map(|it| it.split_whitespace()).collect();
        names.sort_unstable();
        names.dedup();
        if names.is_empty() || names.len() > MAX_SUBSETS {
            return None;
        }
        let mut membership =
            Self { names: names.into_iter().map(str::to_owned).collect(), masks: Vec::new() };
        let mask = |value: &String| {
            value
                .split_whitespace()
                .filter_map(|name| membership.bits(name).ok())
                .fold(0, |a, b| a | b)
        };
        let masks: Vec<u16> = values.iter().map(mask).collect();
        membership.masks = codes.iter().map(|&code| masks[usize::from(code)]).collect();
        Some(membership)
    }

    /// The names of a trial's subsets, with spaces between.
    pub(crate) fn words(&self, row: usize) -> String {
        self.names_in(self.masks[row]).collect::<Vec<_>>().join(" ")
    }

    /// The bit of one subset, or for the mean those of all.
    pub(crate) fn bits(&self, name: &str) -> Result<u16, CorpusError> {
        match self.names.iter().position(|known| known == name) {
            Some(index) => Ok(1 << index),
            None if name == MEAN_SUBSET => Ok(all_bits(self.names.len())),
            None => {
                Err(CorpusError::UnknownSubset { name: name.to_owned(), known: self.names.clone() })
            }
        }
    }

    /// Says whether a trial is in a subset. Where there are no subsets, or none is named, all are.
    pub(crate) fn test<'a>(
        this: Option<&'a Self>,
        subset: Option<&str>,
    ) -> impl Fn(usize) -> bool + use<'a> {
        let filter =
            this.zip(subset).map(|(this, name)| (&this.masks, this.bits(name).unwrap_or(0)));
        move |index| filter.is_none_or(|(masks, bits)| masks[index] & bits != 0)
    }

    /// The names of the subsets that have trials.
    pub(crate) fn present(&self) -> impl Iterator<Item = &str> {
        self.names_in(self.union())
    }

    /// The first of the subsets with these bits that has no trials.
    pub(crate) fn first_empty(&self, bits: u16) -> Option<&str> {
        self.names_in(bits & !self.union()).next()
    }

    /// For the ascending `rows` alone. A subset that loses a trial is emptied, unless it is `spared`.
    pub(crate) fn of_rows(&self, rows: &[usize], spared: u16) -> Self {
        let mut kept = rows.iter().copied().peekable();
        let lost = self.masks.iter().enumerate().filter(|(row, _)| kept.next_if_eq(row).is_none());
        let whole = spared | !lost.fold(0, |union, (_, mask)| union | mask);
        let masks = rows.iter().map(|&row| self.masks[row] & whole).collect();
        Self { names: self.names.clone(), masks }
    }

    fn union(&self) -> u16 {
        self.masks.iter().fold(0, |union, mask| union | mask)
    }

    fn names_in(&self, mask: u16) -> impl Iterator<Item = &str> {
        let names = self.names.iter().enumerate();
        names.filter(move |(index, _)| mask >> index & 1 == 1).map(|(_, name)| name.as_str())
    }
}

fn all_bits(count: usize) -> u16 {
    ((1_u32 << count) - 1) as u16
}

fn is_among(cell: &str, values: &[String]) -> bool {
    values.iter().any(|value| value.eq_ignore_ascii_case(cell))
}
