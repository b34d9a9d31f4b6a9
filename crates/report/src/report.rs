//! What a report is made from.

use std::fmt;
use std::path::{Path, PathBuf};

use darboost_experiment::{Cell, EpochRecord, Evaluation, write_atomically};

use crate::{Error, Published};

/// The finished runs of one grid.
#[derive(Clone, Debug, Default)]
pub struct Report {
    /// The grid's name.
    pub title: String,
    /// The runs. Tables keep their order.
    pub runs: Vec<Run>,
    /// Figures to print beside those of the runs.
    pub published: Vec<Published>,
    /// The corpora that the grid names and that were not found.
    pub absent: Vec<AbsentCorpus>,
    /// What a reader of the tables should know, such as that runs are missing. Plain text.
    pub notes: Vec<String>,
}

/// One finished run.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Run {
    /// The task's label, which is empty in a grid without tasks.
    pub task: String,
    /// The detector's label.
    pub backbone: String,
    /// The augmentation's label.
    pub augmentation: String,
    /// The seed.
    pub seed: u64,
    /// Its folder, where the page finds the history and the example clips.
    pub dir: PathBuf,
    /// The epoch whose model was kept, counted from 1.
    pub selected_epoch: usize,
    /// The epochs trained.
    pub epochs_run: usize,
    /// The time spent training.
    pub train_seconds: f64,
    /// Whether its last epoch shows a collapse, if it trained DAR-Boost.
    pub collapsed: Option<bool>,
    /// The revision of the code that trained it, or empty if that is unknown.
    pub revision: String,
    /// What it was trained on, or empty if that is unknown.
    pub device: String,
    /// Its results: first on the corpus that it was trained on, then on any others.
    pub results: Vec<CorpusResult>,
}

/// The result of one run on one corpus.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct CorpusResult {
    /// What was scored.
    pub corpus: Corpus,
    /// Which split of it.
    pub split: String,
    /// The figures.
    pub evaluation: Evaluation,
    /// The score file that darboost wrote. Its DET curve is cached in a hidden file beside it.
    pub scores: PathBuf,
}

/// A corpus, as it is named beside its figures.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Corpus {
    /// Its name, by which published figures find it.
    pub name: String,
    /// Whether it was generated, bona fide clips included. Every table and plot then says so.
    pub synthetic: bool,
}

/// A corpus or a front end that was not found, so that figures are lacking.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AbsentCorpus {
    /// Its name.
    pub name: String,
    /// What to get and where, in plain text that follows the word "Get".
    pub source: String,
}

impl Report {
    /// Replaces `results.csv`, `results.md` and `report.html` in the existing folder `dir`.
    ///
    /// # Errors
    ///
    /// A file cannot be written.
    pub fn write(&self, dir: &Path) -> Result<(), Error> {
        let write_text = |name, text: String| {
            write_atomically(dir.join(name), |writer| writer.write_all(text.as_bytes()))
        };
        write_atomically(dir.join("results.csv"), |writer| self.write_csv(writer))?;
        write_text("results.md", self.to_markdown())?;
        Ok(write_text("report.html", self.to_html()?)?)
    }
}

impl Run {
    /// The run in the folder of `cell` under `out`, with its result on `corpus`, which it was
    /// trained on. It is the caller's to know that the folder was trained with the cell's config
    /// and data, and to add the revision, the device and results on other corpora.
    ///
    /// # Errors
    ///
    /// The run has not finished, or its metrics are damaged.
    pub fn read(
        cell: &Cell,
        out: &Path,
        corpus: &Corpus,
    ) -> Result<Self, darboost_experiment::Error> {
        let folder = cell.folder(out);
        let metrics = folder.read_metrics()?;
        let collapsed = |last: &EpochRecord| last.diagnostics.map(|_| last.collapse().is_some());
        Ok(Self {
            task: cell.task.clone().unwrap_or_default(),
            backbone: cell.detector.clone(),
            augmentation: cell.augmentation.clone(),
            seed: cell.config.seed,
            dir: folder.dir().to_owned(),
            selected_epoch: metrics.selected_epoch,
            epochs_run: metrics.epochs_run,
            train_seconds: metrics.train_seconds,
            // The figures stand without the history, as the page does.
            collapsed: folder.read_history().unwrap_or_default().last().and_then(collapsed),
            results: vec![CorpusResult {
                corpus: corpus.clone(),
                split: metrics.split,
                evaluation: metrics.evaluation,
                scores: folder.scores(),
            }],
            ..Self::default()
        })
    }

    /// The heading of a section about this run's task.
    pub(crate) fn heading(&self, topic: &str) -> String {
        if self.task.is_empty() { topic.to_owned() } else { format!("Task {}: {topic}", self.task) }
    }
}

impl CorpusResult {
    /// Which trials of the corpus the figures are for, and whether any are missing or trimmed.
    pub(crate) fn scope(&self) -> String {
        let split = &self.split;
        let trials = match &self.evaluation.subset {
            Some(subset) if split == "eval" || split == subset => format!("subset {subset}"),
            Some(subset) => format!("{split} split, subset {subset}"),
            None => format!("{split} split"),
        };
        trials + &self.comparability()
    }

    /// What follows the name of trials that are trimmed, or of which some lack their audio.
    pub(crate) fn comparability(&self) -> String {
        let trimmed = self.evaluation.trim_silence_db.map(|_| " (silence trimmed)");
        let incomplete = self.evaluation.not_comparable.as_ref().map(|_| " (not comparable)");
        trimmed.into_iter().chain(incomplete).collect()
    }
}

impl fmt::Display for Corpus {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mark = if self.synthetic { " (synthetic)" } else { "" };
        write!(formatter, "{}{mark}", self.name)
    }
}
