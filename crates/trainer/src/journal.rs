//! The scores of an unfinished evaluation, kept in a file so that it can go on.
//!
//! The file has a hash of all that its scores depend on: the model, how it scores, and the id, size
//! and time of each recording that was scored. Scores under another hash are never used, and nor
//! is a damaged file. A recording that was not reached may be repaired meanwhile.

use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{env, fs};

use blake3::Hasher;
use candle_core::{Device, Tensor};
use darboost_corpus::Trial;
use darboost_experiment::{remove_with_partial_files, unfinished_path};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use tracing::{info, warn};

use crate::model::archive::{Archive, Header, with_prefix};
use crate::outputs::create_folder_of;
use crate::saving::Timer;
use crate::{Model, Result, Saving};

const PREFIX: &str = "journal";
const SCORES: &str = "scores";

/// Where an evaluation saves, and when. The default saves nothing.
#[derive(Clone, Debug, Default)]
pub struct Journal {
    path: Option<PathBuf>,
    /// A cache that cannot be written is no reason to stop.
    is_in_cache: bool,
    saving: Saving,
}

/// What is being scored, and how.
pub(crate) struct Subject<'a> {
    pub(crate) model: &'a Model,
    pub(crate) trials: &'a [Trial],
    /// All else that the scores depend on, in words.
    pub(crate) method: String,
    /// Files that they depend on, beside the trials' own.
    pub(crate) other_files: Vec<&'a Path>,
    pub(crate) scores_per_trial: usize,
}

/// A journal in use.
pub(crate) struct Keeper<'a> {
    journal: &'a Journal,
    timer: Timer<'a>,
    file: JournalFile<'a>,
}

/// Nothing is hashed until a file is read or written, which not every evaluation does.
struct JournalFile<'a> {
    subject: Subject<'a>,
    /// The hash up to the last trial that the file holds.
    saved: Option<(Hasher, usize)>,
}

#[derive(Serialize, Deserialize)]
struct Label {
    n_trials: usize,
    digest: String,
}

impl Header for Label {
    const FORMAT: &'static str = "journal";
    const VERSION: u32 = 1;
}

impl Journal {
    /// A hidden file beside the score file or model that is to be written.
    pub fn beside(scores: &Path, saving: Saving) -> Self {
        Self { path: Some(unfinished_path(scores)), is_in_cache: false, saving }
    }

    /// A file in the user's cache, for an evaluation that writes none. `name` is any text that
    /// tells it from other evaluations.
    pub fn in_cache(name: &str, saving: Saving) -> Self {
        let chosen = env::var_os("XDG_CACHE_HOME").filter(|it| !it.is_empty()).map(PathBuf::from);
        let cache = chosen.or_else(|| Some(env::home_dir()?.join(".cache")));
        let file = format!("darboost/{:.16}.unfinished", blake3::hash(name.as_bytes()).to_hex());
        Self { path: cache.map(|cache| cache.join(file)), is_in_cache: true, saving }
    }

    /// Whether an earlier attempt has saved, and has not reached its end.
    pub fn exists(&self) -> bool {
        self.path.as_deref().is_some_and(Path::is_file)
    }

    /// Deletes the file, once the result is safe. One that stays does no harm.
    pub fn discard(&self) {
        self.path.iter().for_each(|path| remove_with_partial_files(path));
    }

    /// Begins a pass, and gives the scores that an earlier attempt at it has saved.
    pub(crate) fn open<'a>(&'a self, subject: Subject<'a>) -> (Keeper<'a>, Vec<f64>) {
        let mut file = JournalFile { subject, saved: None };
        let scores = self.path.as_deref().and_then(|path| file.read(path)).unwrap_or_default();
        (Keeper { journal: self, timer: self.saving.timer(), file }, scores)
    }

    fn write(&self, file: &mut JournalFile, scores: &[f64]) -> Result<()> {
        match self.path.as_deref().map_or(Ok(()), |path| file.write(path, scores)) {
            Err(error) if self.is_in_cache => {
                warn!("the scores so far are not saved: {error}");
                Ok(())
            }
            outcome => outcome,
        }
    }
}

impl Keeper<'_> {
    /// Takes all scores so far, and saves them if it is time.
    pub(crate) fn offer(&mut self, scores: &[f64]) -> Result<()> {
        self.timer.save_if_due(|| self.journal.write(&mut self.file, scores))
    }

    /// Takes all scores, and saves them if files are still to be written from them.
    pub(crate) fn finish(&mut self, scores: &[f64]) -> Result<()> {
        if self.journal.is_in_cache {
            return Ok(());
        }
        self.journal.write(&mut self.file, scores)
    }
}

impl JournalFile<'_> {
    fn read(&mut self, path: &Path) -> Option<Vec<f64>> {
        let archive = Archive::<Label>::open(path).ok()?;
        let Label { n_trials, digest } = &archive.header;
        let total = self.subject.trials.len();
        let hasher = (*n_trials <= total).then(|| self.hash_up_to(*n_trials).ok())??;
        if hasher.finalize().to_string() != *digest {
            info!("scoring starts afresh: the saved scores are of another model or other audio");
            return None;
        }
        let tensor = archive.restore(PREFIX, |mut tensors| Ok(tensors.remove(SCORES))).ok()??;
        let is_whole = |scores: &Vec<f64>| scores.len() == n_trials * self.subject.scores_per_trial;
        let scores = tensor.to_vec1().ok().filter(is_whole)?;
        info!("resuming after {n_trials} of {total} recordings");
        self.saved = Some((hasher, *n_trials));
        Some(scores)
    }

    fn write(&mut self, path: &Path, scores: &[f64]) -> Result<()> {
        let n_trials = scores.len() / self.subject.scores_per_trial;
        // A Slurm task takes a changed file for progress.
        if n_trials == self.saved.as_ref().map_or(0, |(_, n_saved)| *n_saved) {
            return Ok(());
        }
        let hasher = self.hash_up_to(n_trials)?;
        let label = Label { n_trials, digest: hasher.finalize().to_string() };
        let tensors = [(SCORES.to_owned(), Tensor::new(scores, &Device::Cpu)?)].into();
        create_folder_of(path)?;
        Archive::write(path, &label, &with_prefix(PREFIX, tensors))?;
        self.saved = Some((hasher, n_trials));
        Ok(())
    }

    fn hash_up_to(&self, n_trials: usize) -> Result<Hasher> {
        let (mut hasher, n_hashed) = match &self.saved {
            Some(saved) => saved.clone(),
            None => (self.subject.hash_of_method()?, 0),
        };
        let describe = |trial: &Trial| format!("{:?}", (&trial.id, stamp(&trial.path)));
        let trials = &self.subject.trials[n_hashed..n_trials];
        for text in trials.par_iter().map(describe).collect::<Vec<_>>() {
            hasher.update(text.as_bytes());
        }
        Ok(hasher)
    }
}

impl Subject<'_> {
    fn hash_of_method(&self) -> Result<Hasher> {
        let stamps = Vec::from_iter(self.other_files.iter().map(|path| stamp(path)));
        let text = format!("{:?}", (env!("CARGO_PKG_VERSION"), &self.method, stamps));
        let mut hasher = Hasher::new();
        self.model.hash_into(hasher.update(text.as_bytes()))?;
        Ok(hasher)
    }
}

/// A file's size and time.
fn stamp(path: &Path) -> Option<(u64, SystemTime)> {
    let metadata = fs::metadata(path).ok()?;
    Some((metadata.len(), metadata.modified().ok()?))
}
