//! Tasks x detectors x augmentations x seeds.

mod file;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use self::file::GridFile;
use crate::letter_case::read_in_any_case;
use crate::{Config, Error, Override, RunFolder};

const SEED_PREFIX: &str = "seed-";

/// A comparison: on each task, every detector with every augmentation, once per seed.
#[derive(Clone, Debug)]
pub struct Grid {
    rows: Vec<Row>,
    seeds: Vec<u64>,
    synthetic: bool,
    published: Option<PathBuf>,
    checkpoints: BTreeMap<String, String>,
}

/// One run of a [`Grid`].
#[derive(Clone, Debug, PartialEq)]
pub struct Cell {
    /// The task's label, if the grid has tasks.
    pub task: Option<String>,
    /// The detector's label: its name, unless the grid gives another.
    pub detector: String,
    /// The augmentation's label.
    pub augmentation: String,
    /// What to train.
    pub config: Config,
    /// The names of the corpora that the model is scored on, besides its own.
    pub evaluate: Vec<String>,
    /// Which task, detector and augmentation this is, counted in the grid's order. Seeds share a
    /// row.
    pub row: usize,
}

/// A cell, but for its seed.
#[derive(Clone, Debug)]
struct Row {
    cell: Cell,
    is_headline: bool,
}

impl Grid {
    /// Reads a grid and checks the config of every cell. `overrides` apply after the grid's own.
    /// One whose key is of the form `TASK:KEY` applies to that task alone.
    ///
    /// # Errors
    ///
    /// Those of [`Config::load`]; an empty axis; a repeated seed or label; an override of an axis;
    /// a task or headline row that the grid lacks.
    pub fn load(path: impl AsRef<Path>, overrides: &[Override]) -> Result<Self, Error> {
        read_in_any_case::<GridFile>(path.as_ref())?.expand(path.as_ref(), overrides)
    }

    /// Whether the grid asks for a generated corpus when it is given no other.
    pub fn is_synthetic(&self) -> bool {
        self.synthetic
    }

    /// The file of published figures to show beside the grid's own.
    pub fn published(&self) -> Option<&Path> {
        self.published.as_deref()
    }

    /// Where to get a front-end checkpoint that has to be downloaded by hand.
    pub fn checkpoint_source(&self, file_name: &str) -> Option<&str> {
        self.checkpoints.get(file_name).map(String::as_str)
    }

    /// Keeps the first `count` seeds. If there are too few, it counts on from the largest.
    #[must_use]
    pub fn with_seed_count(mut self, count: usize) -> Self {
        let largest = self.seeds.iter().copied().max().unwrap_or(0);
        let further = (largest..=u64::MAX).skip(1);
        self.seeds = self.seeds.into_iter().chain(further).take(count).collect();
        self
    }

    /// Every cell: the headline rows and then the others, each with its first seeds first, so that
    /// an unfinished grid already compares the rows that matter most.
    pub fn cells(&self) -> Vec<Cell> {
        self.cells_for(&self.seeds)
    }

    /// The cells that have a finished run under `out`, whatever their seed. That run may have been
    /// made with another config or corpus.
    pub fn finished_cells(&self, out: &Path) -> Vec<Cell> {
        let seeds: BTreeSet<u64> = self
            .rows
            .iter()
            .filter_map(|row| fs::read_dir(out.join(row.cell.row_name())).ok())
            .flatten()
            .filter_map(|entry| {
                entry.ok()?.file_name().to_str()?.strip_prefix(SEED_PREFIX)?.parse().ok()
            })
            .collect();
        let mut cells = self.cells_for(&Vec::from_iter(seeds));
        cells.retain(|cell| cell.folder(out).is_finished());
        cells
    }

    fn cells_for(&self, seeds: &[u64]) -> Vec<Cell> {
        let mut cells = Vec::new();
        for is_headline in [true, false] {
            for &seed in seeds {
                for Row { cell, .. } in self.rows.iter().filter(|it| it.is_headline == is_headline)
                {
                    let mut cell = cell.clone();
                    cell.config.seed = seed;
                    cells.push(cell);
                }
            }
        }
        cells
    }
}

impl Cell {
    /// `DETECTOR/AUGMENTATION/seed-N`, after `TASK/` if there is one. It is unique in its grid.
    pub fn name(&self) -> String {
        format!("{}/{SEED_PREFIX}{}", self.row_name(), self.config.seed)
    }

    /// The cell's folder, under the grid's output folder.
    pub fn folder(&self, out: &Path) -> RunFolder {
        RunFolder::new(out.join(self.name()))
    }

    fn row_name(&self) -> String {
        let task = self.task.as_ref().map_or(String::new(), |task| format!("{task}/"));
        format!("{task}{}/{}", self.detector, self.augmentation)
    }
}
