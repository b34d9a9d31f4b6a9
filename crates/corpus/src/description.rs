//! A published corpus as it unpacks, described by a TOML file.

use std::{collections::BTreeMap, path::Path, sync::LazyLock};

use serde::{Deserialize, Serialize};

use crate::{
    CorpusError, Label, RowError, Split,
    list::List,
    submission::SubmissionFormat,
    subset::{MAX_SUBSETS, MEAN_SUBSET, Subset, Values},
    text::Text,
};

/// The name and text of each file in `data-manifests/`.
const BUILT_IN: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/descriptions.rs"));
const EXTENSION: &str = ".toml";

/// The layout, labels, subsets and size of a published corpus.
///
/// ```
/// use darboost_corpus::{Description, Split};
///
/// let corpus = Description::open("asvspoof2019-la")?;
/// assert_eq!(corpus.counts(Split::Eval).map(|counts| counts.trials), Some(71_237));
/// # Ok::<(), darboost_corpus::CorpusError>(())
/// ```
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Description {
    /// The name of its file, without `.toml`.
    #[serde(skip)]
    pub name: String,
    /// Its name in print.
    pub title: String,
    /// The terms that it comes under.
    pub licence: String,
    /// Where to get it, as the end of a sentence.
    pub source: String,
    /// How to get the audio that it ships without.
    pub completing: Option<String>,
    #[serde(default)]
    labels: LabelWords,
    #[serde(default)]
    pub(crate) conditions: Vec<String>,
    pub(crate) default_subset: Option<String>,
    /// All that the columns which decide the subsets may hold, so that a damaged row is not just
    /// left out of them.
    #[serde(default)]
    pub(crate) values: Values,
    #[serde(default)]
    pub(crate) submission: SubmissionFormat,
    pub(crate) origins: Option<Origins>,
    #[serde(default)]
    counts: BTreeMap<Split, Counts>,
    pub(crate) lists: Vec<List>,
    /// They divide the eval split.
    #[serde(default)]
    pub(crate) subsets: Vec<Subset>,
}

/// The official size of a split or a subset.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Counts {
    /// The number of trials.
    pub trials: usize,
    /// How many of them are bona fide, if that is known.
    pub bonafide: Option<usize>,
    /// Whether a figure comes from someone other than the corpus's makers.
    #[serde(default)]
    pub second_hand: bool,
}

/// Words for the classes, beside the usual ones.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
struct LabelWords {
    bonafide: Vec<String>,
    spoof: Vec<String>,
}

/// How to tell which recording a trial was cut or made from.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Origins {
    /// The column that names it.
    pub(crate) column: String,
    /// The column within whose values those names are unique.
    pub(crate) within: String,
    /// By value of `within`, the text at which the name ends early.
    #[serde(default)]
    pub(crate) ends_at: BTreeMap<String, String>,
}

impl Description {
    /// The names of the descriptions that are built in.
    pub fn names() -> Vec<&'static str> {
        BUILT_IN.iter().map(|&(name, _)| name).collect()
    }

    /// The TOML of a description that is built in, with its comments.
    pub fn text(name: &str) -> Option<&'static str> {
        BUILT_IN.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|&(_, text)| text)
    }

    /// A description that is built in, or one from a path that ends in `.toml`.
    ///
    /// # Errors
    /// If the name is unknown, or the file is unreadable or not a description.
    pub fn open(name_or_path: &str) -> Result<Self, CorpusError> {
        if name_or_path.to_ascii_lowercase().ends_with(EXTENSION) {
            let path = Path::new(name_or_path);
            return Self::parse(path, &Text::read(path)?.content);
        }
        let (name, text) = (BUILT_IN.iter())
            .find(|(name, _)| name.eq_ignore_ascii_case(name_or_path))
            .ok_or_else(|| CorpusError::UnknownCorpus(name_or_path.to_owned()))?;
        Self::parse(format!("{name}{EXTENSION}").as_ref(), text)
    }

    /// The splits that it has, in the order of use.
    pub fn splits(&self) -> Vec<Split> {
        Split::ALL.into_iter().filter(|&split| self.list(split).is_ok()).collect()
    }

    /// The official size of a split. Trials that are in none of its subsets are not counted.
    pub fn counts(&self, split: Split) -> Option<Counts> {
        self.counts.get(&split).copied()
    }

    /// The official size of a named subset, or of a split that has none.
    pub fn subset_counts(&self, name: &str) -> Option<Counts> {
        match self.subsets.iter().find(|subset| subset.name == name) {
            Some(subset) => subset.counts,
            None if name == MEAN_SUBSET => self.counts(Split::Eval),
            None => self.counts(name.parse().ok()?),
        }
    }

    pub(crate) fn built_in() -> &'static [Self] {
        static ALL: LazyLock<Vec<Description>> = LazyLock::new(|| {
            Description::names()
                .into_iter()
                .filter_map(|name| Description::open(name).ok())
                .collect()
        });
        &ALL
    }

    pub(crate) fn list(&self, split: Split) -> Result<&List, CorpusError> {
        let list = self.lists.iter().find(|list| list.splits.contains(&split));
        list.ok_or_else(|| CorpusError::NoSplit { corpus: self.title.clone(), split })
    }

    pub(crate) fn parse_label(&self, word: &str) -> Result<Label, RowError> {
        let is_among =
            |words: &[String]| words.iter().any(|known| known.eq_ignore_ascii_case(word));
        if is_among(&self.labels.spoof) {
            Ok(Label::Spoof)
        } else if is_among(&self.labels.bonafide) {
            Ok(Label::Bonafide)
        } else {
            word.parse()
        }
    }

    fn parse(path: &Path, text: &str) -> Result<Self, CorpusError> {
        let invalid = |cause: String| CorpusError::Description { path: path.to_owned(), cause };
        let mut description: Self = toml::from_str(text)
            .map_err(|cause| invalid(cause.to_string().trim_end().to_owned()))?;
        description.name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        description.fault().map_or(Ok(description), |cause| Err(invalid(cause)))
    }

    fn fault(&self) -> Option<String> {
        let names: Vec<&str> = self.subsets.iter().map(|subset| subset.name.as_str()).collect();
        let is_bad_name = |(index, name): (usize, &&str)| {
            let is_word =
                name.chars().all(|letter| letter.is_alphanumeric() || "-_".contains(letter));
            !is_word || ["", MEAN_SUBSET].contains(name) || names[..index].contains(name)
        };
        let has_default = match self.default_subset.as_deref() {
            Some(name) => names.contains(&name) || name == MEAN_SUBSET && !names.is_empty(),
            None => names.is_empty(),
        };
        let n_listed: usize = self.lists.iter().map(|list| list.splits.len()).sum();
        let cause = if n_listed == 0 || n_listed != self.splits().len() {
            "`lists` must hold at least one split, and each only once"
        } else if self.lists.iter().any(|list| list.files.is_empty() || list.audio.is_empty()) {
            "each list needs `files` and `audio`"
        } else if names.len() > MAX_SUBSETS {
            return Some(format!("there are more than {MAX_SUBSETS} subsets"));
        } else if names.iter().enumerate().any(is_bad_name) {
            "each subset needs a name of its own, of letters, digits, `-` and `_`, and not `mean`"
        } else if !has_default {
            "`default_subset` must be the name of a subset, or `mean`"
        } else if !self.submission.separator.is_ascii() {
            "the separator of `submission` must be an ASCII character"
        } else {
            return None;
        };
        Some(cause.to_owned())
    }
}

impl Counts {
    /// Whether these are the counts of the two classes.
    pub fn matches(self, n_bonafide: usize, n_spoof: usize) -> bool {
        self.trials == n_bonafide + n_spoof && self.bonafide.is_none_or(|count| count == n_bonafide)
    }
}

impl std::fmt::Display for Counts {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.bonafide {
            Some(count) => {
                write!(
                    formatter,
                    "{count} bona fide, {} spoof",
                    self.trials.saturating_sub(count)
                )?;
            }
            None => write!(formatter, "{} trials", self.trials)?,
        }
        formatter.write_str(if self.second_hand { " (second-hand)" } else { "" })
    }
}
