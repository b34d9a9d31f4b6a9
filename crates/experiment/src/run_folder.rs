//! The files that one training run leaves.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use crate::files::{PARTIAL, read_text, remove_starting_with};
use crate::{Config, EpochRecord, Error, RunMetrics, write_atomically};

/// The folder of one training run. Making the value touches no file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RunFolder {
    dir: PathBuf,
}

impl RunFolder {
    /// The run in `dir`, which must exist before anything is written.
    pub fn new(dir: impl Into<PathBuf>) -> Self {
        Self { dir: dir.into() }
    }

    /// The folder itself.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// `config.toml`: the config, with defaults and overrides resolved.
    pub fn config(&self) -> PathBuf {
        self.dir.join("config.toml")
    }

    /// `model.safetensors`: the selected model.
    pub fn model(&self) -> PathBuf {
        self.dir.join("model.safetensors")
    }

    /// `state.safetensors`: what training resumes from.
    pub fn state(&self) -> PathBuf {
        self.dir.join("state.safetensors")
    }

    /// `history.jsonl`: one [`EpochRecord`] a line.
    pub fn history(&self) -> PathBuf {
        self.dir.join("history.jsonl")
    }

    /// `scores.csv`: the selected model's score for every evaluated clip.
    pub fn scores(&self) -> PathBuf {
        self.dir.join("scores.csv")
    }

    /// `dev-scores`, which is never written: it names the [unfinished](crate::unfinished_path)
    /// scores that the threshold is found from.
    pub fn threshold_scores(&self) -> PathBuf {
        self.dir.join("dev-scores")
    }

    /// `metrics.json`: the [`RunMetrics`], written last.
    pub fn metrics(&self) -> PathBuf {
        self.dir.join("metrics.json")
    }

    /// `evaluations/`: a grid's results on corpora other than the one trained on.
    pub fn evaluations(&self) -> PathBuf {
        self.dir.join("evaluations")
    }

    /// `evaluations/CORPUS.csv`: the selected model's scores on another corpus.
    pub fn corpus_scores(&self, corpus: &str) -> PathBuf {
        self.evaluations().join(format!("{corpus}.csv"))
    }

    /// `evaluations/CORPUS.json`: the [`Evaluation`](crate::Evaluation) of those scores.
    pub fn corpus_metrics(&self, corpus: &str) -> PathBuf {
        self.evaluations().join(format!("{corpus}.json"))
    }

    /// `probe-clean.wav` and `probe-augmented.wav`: a training clip before and after the selected
    /// epoch's DAR-Boost.
    pub fn example_clips(&self) -> [PathBuf; 2] {
        ["probe-clean.wav", "probe-augmented.wav"].map(|name| self.dir.join(name))
    }

    /// `train.log`: what the trainer printed, when a grid ran it.
    pub fn log(&self) -> PathBuf {
        self.dir.join("train.log")
    }

    /// The first `superseded/N/` that holds no result: where one that is being replaced goes.
    pub fn next_superseded(&self) -> Self {
        let place = |number: usize| Self::new(self.dir.join("superseded").join(number.to_string()));
        place(1 + (1..).take_while(|&number| place(number).is_finished()).count())
    }

    /// Whether the run reached its end, under whichever config it was started with.
    pub fn is_finished(&self) -> bool {
        self.metrics().is_file()
    }

    /// Deletes what killed runs left of the files that they were writing. This is for the holder of
    /// the folder's lock.
    pub fn remove_partial_files(&self) {
        remove_starting_with(&self.dir, PARTIAL);
    }

    /// Replaces the config.
    pub fn write_config(&self, config: &Config) -> Result<(), Error> {
        let text = config.to_toml()?;
        write_atomically(self.config(), |writer| writer.write_all(text.as_bytes()))
    }

    /// The config, if the file is just as [`Self::write_config`] leaves it. Any other is someone's
    /// own work.
    pub fn written_config(&self) -> Option<Config> {
        let text = read_text(&self.config()).ok()?;
        let config: Config = toml::from_str(&text).ok()?;
        (config.to_toml().ok()? == text).then_some(config)
    }

    /// The epochs recorded so far: none if there is no history yet.
    pub fn read_history(&self) -> Result<Vec<EpochRecord>, Error> {
        let path = self.history();
        match read_text(&path) {
            Err(Error::Read { cause, .. }) if cause.kind() == ErrorKind::NotFound => Ok(Vec::new()),
            text => serde_json::Deserializer::from_str(&text?)
                .into_iter()
                .collect::<Result<_, _>>()
                .map_err(|cause| Error::Json { path, cause }),
        }
    }

    /// Replaces the whole history, so that a killed run never leaves half a line.
    pub fn write_history(&self, history: &[EpochRecord]) -> Result<(), Error> {
        write_atomically(self.history(), |writer| {
            history.iter().try_for_each(|record| {
                serde_json::to_writer(&mut *writer, record)?;
                writeln!(writer)
            })
        })
    }

    /// The result of a finished run. It is an error if the run has not finished.
    pub fn read_metrics(&self) -> Result<RunMetrics, Error> {
        let path = self.metrics();
        serde_json::from_str(&read_text(&path)?).map_err(|cause| Error::Json { path, cause })
    }

    /// Writes the result, which marks the run as finished.
    pub fn write_metrics(&self, metrics: &RunMetrics) -> Result<(), Error> {
        write_atomically(self.metrics(), |writer| {
            serde_json::to_writer_pretty(&mut *writer, metrics)?;
            writeln!(writer)
        })
    }
}
