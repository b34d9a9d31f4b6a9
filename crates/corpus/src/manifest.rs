//! The list of a corpus's recordings.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use rayon::prelude::*;

use crate::{
    AsvTrials, CorpusError, Description, Listing, Scope, Split, Trial,
    key::Key,
    list::ListFile,
    scope::IN_SUBSETS,
    spelling::{audio_path, plain_id},
    text::Text,
};

/// A [table](crate#tables) of recordings with the columns `path` and `label`, and optionally
/// `split`. Every other column is a condition to break results down by.
///
/// `path` may also be called `file`, `filename` or `id`, among others. Relative paths start at the
/// manifest's folder, and either kind of slash separates folders. A table of just paths and labels
/// needs no header.
///
/// A [`Source`](crate::Source) gives the same for a published corpus.
#[derive(Debug, Clone)]
pub struct Manifest {
    path: PathBuf,
    condition_names: Vec<String>,
    trials: Vec<Trial>,
    description: Option<Description>,
    /// For a published corpus, each split's list and the subset that comes first.
    lists: BTreeMap<Split, (ListFile, String)>,
    n_missing: BTreeMap<Option<Split>, usize>,
    discrepancies: Vec<String>,
}

impl Manifest {
    /// Reads a manifest file, or the `manifest.csv` of a folder. The recordings are not opened.
    ///
    /// # Errors
    /// If the file is unreadable or lists nothing, a label or split is unclear, or a path is empty
    /// or listed twice.
    pub fn open(path: &Path) -> Result<Self, CorpusError> {
        let key = Key::parse(Text::read(&Key::file_of(path))?)?;
        let table = &key.table;
        let plain_ids: Vec<String> = (0..table.n_rows()).map(|row| plain_id(key.id(row))).collect();
        table.index(|row| &plain_ids[row])?;
        let folder = table.path().parent().unwrap_or(Path::new(""));
        let conditions = &key.conditions;
        let trial = |row| Trial {
            id: key.id(row).to_owned(),
            path: audio_path(folder, key.id(row)),
            label: key.labels[row],
            split: key.split(row),
            conditions: conditions
                .iter()
                .map(|&(column, _)| table.cell(row, column).to_owned())
                .collect(),
        };
        Ok(Self {
            path: table.path().to_owned(),
            condition_names: conditions.iter().map(|(_, name)| name.clone()).collect(),
            trials: (0..table.n_rows()).map(trial).collect(),
            description: None,
            lists: BTreeMap::new(),
            n_missing: BTreeMap::new(),
            discrepancies: Vec::new(),
        })
    }

    /// The manifest file itself, also when a folder was opened. For a published corpus, the folder.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Every trial, in the order of the file. There is at least one.
    pub fn trials(&self) -> &[Trial] {
        &self.trials
    }

    /// Whether there is a `split` column. If so, every trial has a split.
    pub fn has_splits(&self) -> bool {
        self.trials.iter().all(|trial| trial.split.is_some())
    }

    /// The trials of one split, in the order of the file.
    ///
    /// # Errors
    /// If there are none.
    pub fn split(&self, split: Split) -> Result<Vec<Trial>, CorpusError> {
        let in_split = self.trials.iter().filter(|trial| trial.split == Some(split));
        let trials: Vec<Trial> = in_split.cloned().collect();
        if trials.is_empty() {
            self.description.as_ref().map(|description| description.list(split)).transpose()?;
            let path = self.path.clone();
            return Err(match self.n_missing.get(&Some(split)) {
                Some(&count) => {
                    CorpusError::NoAudio { path, count, part: format!("the {split} split") }
                }
                None => CorpusError::EmptySplit { path, split },
            });
        }
        Ok(trials)
    }

    /// The names of the condition columns, in lower case and in the order of [`Trial::conditions`].
    pub fn condition_names(&self) -> &[String] {
        &self.condition_names
    }

    /// The published corpus that this lists, if it is one.
    pub fn description(&self) -> Option<&Description> {
        self.description.as_ref()
    }

    /// How this copy of a published corpus differs from the official one, a sentence each: in the
    /// size of a list, or for want of its ASV scores. Missing audio is in [`Self::scope`].
    pub fn discrepancies(&self) -> &[String] {
        &self.discrepancies
    }

    /// The manifest, or the lists of a published corpus.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.lists.values().map(|(file, _)| file.path.as_path()).chain([self.path()])
    }

    /// What must be said beside figures for one split, or for all trials.
    pub fn scope(&self, split: Option<Split>) -> Scope {
        let list = split.and_then(|split| self.lists.get(&split));
        let missing = self.n_missing.iter().filter(|(part, _)| split.is_none() || **part == split);
        Scope {
            corpus: list.map(|(file, _)| file.description.name.clone()),
            subset: list.map(|(_, subset)| subset.clone()),
            n_missing: missing.map(|(_, count)| count).sum(),
            n_missing_in_training: 0,
            trim_silence_db: None,
        }
    }

    /// Reads `own` ASV scores, or else those that come with a split of a published corpus.
    ///
    /// # Errors
    /// If they are there, and unreadable or unclear.
    pub fn asv(
        &self,
        split: Option<Split>,
        own: Option<&Path>,
    ) -> Result<Option<AsvTrials>, CorpusError> {
        match split.and_then(|split| self.lists.get(&split)) {
            Some((file, _)) => file.asv(own),
            None => own.map(AsvTrials::read).transpose(),
        }
    }

    pub(crate) fn of(path: &Path, description: Description, listings: Vec<Listing>) -> Self {
        let subsets = (!description.subsets.is_empty()).then(|| IN_SUBSETS.to_owned());
        let discrepancies = listings.iter().flat_map(Listing::discrepancies).collect();
        let (mut trials, mut lists) = (Vec::new(), BTreeMap::new());
        for listing in listings {
            trials.extend(listing.trials);
            lists.extend(listing.split.zip(listing.published));
        }
        Self {
            path: path.to_owned(),
            condition_names: description.conditions.iter().cloned().chain(subsets).collect(),
            trials,
            description: Some(description),
            lists,
            n_missing: BTreeMap::new(),
            discrepancies,
        }
    }

    /// Drops the trials whose audio is absent. Unless that is allowed, or if none is left, it is an
    /// error. A file that exists but cannot be read is not missing.
    pub(crate) fn leave_out_missing(&mut self, is_allowed: bool) -> Result<(), CorpusError> {
        let (total, trials) = (self.trials.len(), std::mem::take(&mut self.trials));
        let missing: Vec<Trial>;
        (missing, self.trials) =
            trials.into_par_iter().partition(|trial| matches!(trial.path.try_exists(), Ok(false)));
        let count = missing.len();
        if let Some(first) = missing.first().filter(|_| !is_allowed) {
            let completing = self.description.as_ref().and_then(|it| it.completing.clone());
            return Err(CorpusError::MissingAudio {
                count,
                total,
                first: first.path.clone(),
                completing,
            });
        }
        if self.trials.is_empty() {
            return Err(CorpusError::NoAudio {
                path: self.path.clone(),
                count,
                part: "the list".to_owned(),
            });
        }
        missing.iter().for_each(|trial| *self.n_missing.entry(trial.split).or_default() += 1);
        Ok(())
    }
}
