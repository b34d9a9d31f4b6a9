//! What can be wrong with a corpus, a manifest, a key or a set of scores.

use std::{
    io,
    path::{Path, PathBuf},
};

use crate::{Description, Split};

/// A manifest, key or set of scores that cannot be used. Each message is complete on its own.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum CorpusError {
    /// The file could not be read.
    #[error("cannot read {path}: {cause}")]
    Read {
        /// The file.
        path: PathBuf,
        /// What the operating system reported.
        cause: io::Error,
    },
    /// The scores could not be written.
    #[error("cannot write the scores: {0}")]
    Write(csv::Error),
    /// One line of a file is at fault.
    #[error("{path}, line {line}: {cause}")]
    Row {
        /// The file.
        path: PathBuf,
        /// Counted from 1, as an editor shows it.
        line: usize,
        /// What is wrong there.
        cause: RowError,
    },
    /// The file has no rows of data.
    #[error("{path} lists no trials")]
    NoTrials {
        /// The file.
        path: PathBuf,
    },
    /// The manifest has no trials in the split that was asked for.
    #[error("{path} has no {split} trials: no row says `{split}` in a column named `split`")]
    EmptySplit {
        /// The manifest.
        path: PathBuf,
        /// The split.
        split: Split,
    },
    /// The score file has no labels, and no key was given.
    #[error("{path} has scores but no labels; give a key, which is a table of ids and labels")]
    KeyNeeded {
        /// The score file.
        path: PathBuf,
    },
    /// Trials of the key have no score.
    #[error("{path} has no score for `{id}` (trials of {key} without a score: {count})")]
    MissingScores {
        /// The score file.
        path: PathBuf,
        /// The key.
        key: PathBuf,
        /// The first such trial.
        id: String,
        /// How many there are.
        count: usize,
    },
    /// A table lacks a column that a description reads.
    #[error("{path} has no column `{name}`")]
    NoColumn {
        /// The file.
        path: PathBuf,
        /// The column.
        name: String,
    },
    /// No description has this name.
    #[error(
        "there is no corpus named `{0}`; there are {names}, or give a description's path, which ends in .toml",
        names = Description::names().join(", ")
    )]
    UnknownCorpus(String),
    /// A description is not valid.
    #[error("{path}: {cause}")]
    Description {
        /// The file.
        path: PathBuf,
        /// The fault, with its line if it has one.
        cause: String,
    },
    /// The corpus was published without this split.
    #[error("{corpus} has no {split} split")]
    NoSplit {
        /// The corpus's title.
        corpus: String,
        /// The split.
        split: Split,
    },
    /// The trials have no subset of this name.
    #[error("there is no subset named `{name}`; {}", if known.is_empty() { "subsets need a corpus and its key".to_owned() } else { format!("there are {}", known.join(", ")) })]
    UnknownSubset {
        /// The name given.
        name: String,
        /// Every valid name.
        known: Vec<String>,
    },
    /// A list has no trial of the subset that was asked for.
    #[error("{path} lists no trials of the subset `{name}`")]
    EmptySubset {
        /// The file.
        path: PathBuf,
        /// The subset.
        name: String,
    },
    /// A list or an audio folder of a corpus was not found.
    #[error("found no {what} of {corpus} under {folder}: looked for {looked_for}. Get {get_from}")]
    Absent {
        /// The corpus's title.
        corpus: String,
        /// Such as `eval keys` or `train audio`.
        what: String,
        /// The folder that was searched.
        folder: PathBuf,
        /// The paths that it may have.
        looked_for: Box<str>,
        /// Where the corpus is published.
        get_from: Box<str>,
    },
    /// A file of a corpus is in two places, equally deep.
    #[error("found both {first} and {second}; give the folder that holds only the right one")]
    SeveralCopies {
        /// One of them.
        first: PathBuf,
        /// Another.
        second: PathBuf,
    },
    /// A folder or list fits more than one corpus.
    #[error("{path} fits {}; choose one with --corpus", names.join(", "))]
    SeveralCorpora {
        /// The folder or list.
        path: PathBuf,
        /// Their names.
        names: Vec<String>,
    },
    /// Keys or a subset were given for something that is not a published corpus.
    #[error(
        "{path} is not known as a published corpus, so it has no keys or subsets; give --corpus"
    )]
    CorpusNeeded {
        /// The data.
        path: PathBuf,
    },
    /// Scores cannot be placed in a corpus without its list.
    #[error(
        "cannot tell which trials of {corpus} are in {path}; give the corpus's list with --key"
    )]
    ListNeeded {
        /// The score file.
        path: PathBuf,
        /// The corpus's title.
        corpus: String,
    },
    /// Recordings of a published corpus are absent.
    #[error("{count} of {total} recordings are missing; the first is {first}. {}. To go on without them, \
         with results that are marked as not comparable, give --allow-missing", completing.as_deref().unwrap_or("Unpack every part of the corpus"))]
    MissingAudio {
        /// How many are absent.
        count: usize,
        /// How many are listed.
        total: usize,
        /// The first of them.
        first: PathBuf,
        /// How to get what the corpus ships without.
        completing: Option<String>,
    },
    /// Missing recordings are allowed, but none is there.
    #[error("{path}: all {count} recordings of {part} are missing")]
    NoAudio {
        /// The manifest or the corpus.
        path: PathBuf,
        /// How many are listed.
        count: usize,
        /// The split, in words.
        part: String,
    },
    /// ASV scores have no labels, and no key was found for them.
    #[error(
        "{path} has ASV scores but no labels, and no ASV key of the corpus was found beside it"
    )]
    AsvKeyNeeded {
        /// The ASV scores.
        path: PathBuf,
    },
    /// ASV scores and their key pair up line by line, and differ in length.
    #[error("{path} has {n_scores} ASV scores for the {n_trials} trials of {key}")]
    AsvRowCount {
        /// The ASV scores.
        path: PathBuf,
        /// Their key.
        key: PathBuf,
        /// Number of scores.
        n_scores: usize,
        /// Number of trials.
        n_trials: usize,
    },
    /// ASV scores share no attack with the scores that they are to go with.
    #[error(
        "{path} is for another split or corpus: it has attacks like {found}, and the scores have {wanted}"
    )]
    OtherAttacks {
        /// The ASV scores.
        path: PathBuf,
        /// One of their attacks.
        found: String,
        /// One of the countermeasure's.
        wanted: String,
    },
    /// ASV scores have the form of ASVspoof 2019, and the trials are of another corpus.
    #[error(
        "{path} looks like the ASV scores of ASVspoof 2019, which give no t-DCF for {corpus}. If you \
         made them for it, add the header `attack asv-label asv-score`"
    )]
    OtherAsv {
        /// The ASV scores.
        path: PathBuf,
        /// The title of the trials' corpus.
        corpus: String,
    },
    /// The lists of trials and scores differ in length.
    #[error("there are {n_scores} scores for {n_trials} trials")]
    ScoreCount {
        /// Number of trials.
        n_trials: usize,
        /// Number of scores.
        n_scores: usize,
    },
    /// A trial held in memory, or its score, is at fault.
    #[error(transparent)]
    Trial(RowError),
}

impl CorpusError {
    pub(crate) fn too_large(path: &Path) -> Self {
        let cause = io::Error::new(io::ErrorKind::FileTooLarge, "a table must be under 4 GiB");
        Self::Read { path: path.to_owned(), cause }
    }
}

/// What is wrong with one row of a table, or with one trial.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum RowError {
    /// The bytes are not UTF-8.
    #[error("this is not UTF-8 text; save the file as UTF-8")]
    NotUtf8,
    /// The file starts with bytes that no text has.
    #[error("this is not a text file; unpack an archive, and save a spreadsheet as CSV in UTF-8")]
    NotText,
    /// The table starts with neither a known header nor a row of a known form.
    #[error("expected {0}")]
    UnknownLayout(String),
    /// Two columns have the same name.
    #[error("two columns are named `{0}`")]
    DuplicateColumn(String),
    /// A quoted field runs on over the rows below it.
    #[error("a quote opens here and is not closed on this line")]
    UnclosedQuote,
    /// The row has the wrong number of fields.
    #[error(
        "found {found} fields where the table has {expected}; a field that contains the separator needs quotes"
    )]
    FieldCount {
        /// Number of columns.
        expected: usize,
        /// Number of fields in the row.
        found: usize,
    },
    /// The row of a list without a header ends early.
    #[error("found {found} fields where the list has {expected}")]
    ShortRow {
        /// Number of columns.
        expected: usize,
        /// Number of fields in the row.
        found: usize,
    },
    /// The row names no recording.
    #[error("the path or id is empty")]
    EmptyId,
    /// The id was already listed.
    #[error("`{0}` is listed twice")]
    DuplicateId(String),
    /// The row has no label.
    #[error("the label is empty")]
    EmptyLabel,
    /// The label is a number or a truth value, which corpora use both ways round.
    #[error("the label `{0}` could mean either class; write `bonafide` or `spoof`")]
    AmbiguousLabel(String),
    /// The label is not a known word.
    #[error("the label `{0}` is none of bonafide, real, genuine; spoof, fake, deepfake")]
    UnknownLabel(String),
    /// The label of a speaker verification trial is not a known word.
    #[error("the label `{0}` is none of target, nontarget, spoof")]
    UnknownSpeaker(String),
    /// A column that decides the subsets has a value that the corpus does not.
    #[error("the {column} `{value}` is none of {known}")]
    UnknownValue {
        /// The column's name.
        column: String,
        /// The value as written.
        value: String,
        /// Every valid one.
        known: Box<str>,
    },
    /// The split is not a known word.
    #[error("the split `{0}` is none of train; dev, val, validation; eval, test")]
    UnknownSplit(String),
    /// The score is not a finite number.
    #[error("the score of `{id}` is `{score}`, which is not a finite number")]
    BadScore {
        /// The trial.
        id: String,
        /// The score as written.
        score: String,
    },
    /// Scores use both points and commas, so one of the two may group thousands.
    #[error("the score `{0}` has a different decimal mark from those above; use points throughout")]
    MixedDecimalMarks(String),
    /// A score belongs to no trial of the key.
    #[error("`{id}` is not in the key, whose ids look like `{example}`")]
    NotInKey {
        /// The id in the score file.
        id: String,
        /// The key's first id.
        example: String,
    },
    /// The score file and the key give a trial different labels.
    #[error("`{0}` has the opposite label in the key")]
    LabelConflict(String),
    /// A trial does not have one value for each condition name.
    #[error("`{id}` has {found} conditions, but {expected} are named")]
    ConditionCount {
        /// The trial.
        id: String,
        /// Number of names.
        expected: usize,
        /// Number of values.
        found: usize,
    },
}
