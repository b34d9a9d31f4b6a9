//! What one cell's folder should hold, and the work that takes it there.
//!
//! A job can be killed and run again at any moment. It is complete in itself, so that it can wait in
//! a queue while the checkout changes.

use std::fs::{self, File};
use std::io;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use darboost_experiment::{
    Config, DataConfig, Evaluation, PRETRAINED_KEY, RunFolder, Schedule, Stop, unfinished_path,
    write_atomically,
};
use serde::{Deserialize, Serialize};

use super::devices::Slot;
use super::files::{self, set_aside};
use super::inputs::{Corpus, Digests};
use super::log::Log;
use super::plan::front_end_source;
use super::record::{Record, Training};
use crate::binary::{Binary, Build};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Job {
    pub(super) name: String,
    pub(super) out: PathBuf,
    pub(super) binary: Binary,
    pub(super) config: Config,
    pub(super) corpus: Corpus,
    /// As [`super::inputs::Inputs::front_end`] gives it.
    pub(super) front_end: Option<String>,
    /// The corpora that the model is only scored on.
    pub(super) further: Vec<Corpus>,
    /// Whether the user accepts work of another build, and finished work of another config or data.
    pub(super) reuses: bool,
    /// In seconds, if the trainer is not to choose.
    pub(super) save_every: Option<u32>,
}

impl Job {
    pub(super) fn folder(&self) -> RunFolder {
        RunFolder::new(self.out.join(&self.name))
    }

    /// Whether any training is saved.
    pub(super) fn has_work(&self) -> bool {
        let folder = self.folder();
        [folder.state(), folder.model(), folder.metrics()].iter().any(|path| path.exists())
    }

    /// How the config or the data of the folder's work differ from the job's, a line each.
    pub(super) fn changes(&self, record: &Record) -> Vec<String> {
        if !self.has_work() {
            return Vec::new();
        }
        let Some(earlier) = &record.training else {
            return vec!["there is no record of its config, data and build".to_owned()];
        };
        let differences = earlier.config.differences(&self.portable_config());
        let mut changes: Vec<_> = differences
            .iter()
            .filter(|item| !(item.key == "training.epochs" && self.extends(earlier)))
            .map(ToString::to_string)
            .collect();
        // What is missing now cannot have been replaced by something else.
        if self.corpus.digests.as_ref().is_some_and(|it| it.training != earlier.data.training) {
            changes.push("the train or dev trials, or their audio, are different".to_owned());
        }
        if self.front_end.is_some() && self.front_end != earlier.front_end {
            changes.push("the pretrained front end is different".to_owned());
        }
        changes
    }

    pub(super) fn other_builds<'r>(&self, record: &'r Record) -> Vec<&'r Build> {
        let others = record.builds.iter().filter(|build| build.id != self.binary.build.id);
        if self.has_work() { others.collect() } else { Vec::new() }
    }

    /// Why the job must leave the folder's work alone, a line each.
    pub(super) fn objections(&self, record: &Record) -> Vec<String> {
        let mut objections = self.changes(record);
        if !self.reuses {
            objections.extend(self.other_builds(record).iter().map(|it| format!("made by {it}")));
        } else if self.folder().is_finished() || record.training.is_none() {
            // The trainer itself refuses to resume a run that is not the one asked for.
            objections.clear();
        }
        objections
    }

    /// The folder's record, if the job may build on it.
    pub(super) fn check(&self) -> Result<Record> {
        let record = Record::read(&self.folder())?;
        let objections = self.objections(&record);
        let reuse = if self.reuses { "" } else { "--reuse to take it as it is, " };
        ensure!(
            objections.is_empty(),
            "the folder holds another run:\n  {}\nPass {reuse}--retrain to set it aside and train \
             again, or another --out",
            objections.join("\n  ")
        );
        Ok(record)
    }

    /// Whether the result on the cell's own corpus is there, and is the one asked for.
    pub(super) fn is_trained(&self, record: &Record) -> bool {
        let is_current = |earlier: &Training| {
            let digests = self.corpus.digests.as_ref();
            !self.extends(earlier) && digests.is_none_or(|it| it.eval == earlier.data.eval)
        };
        self.folder().is_finished()
            && (!self.changes(record).is_empty() || record.training.iter().all(is_current))
    }

    pub(super) fn is_scored(&self, record: &Record, corpus: &Corpus) -> bool {
        let is_current =
            |scored: &String| corpus.digests.as_ref().is_none_or(|it| it.eval == *scored);
        record.scored.get(&corpus.name).is_some_and(is_current)
            && self.folder().corpus_metrics(&corpus.name).is_file()
    }

    /// The further corpora that are at hand and have no result yet.
    pub(super) fn unscored(&self, record: &Record) -> Vec<&Corpus> {
        let is_open =
            |corpus: &&Corpus| corpus.digests.is_some() && !self.is_scored(record, corpus);
        self.further.iter().filter(is_open).collect()
    }

    pub(super) fn is_done(&self) -> bool {
        self.check().is_ok_and(|it| self.is_trained(&it) && self.unscored(&it).is_empty())
    }

    pub(super) fn epochs_done(&self) -> usize {
        super::progress::epochs_done(&self.folder())
    }

    /// When each file that holds unfinished work was last written.
    pub(super) fn save_times(&self) -> Vec<Option<SystemTime>> {
        let folder = self.folder();
        let further = self.further.iter().map(|corpus| folder.corpus_scores(&corpus.name));
        let scores = further.chain([folder.threshold_scores(), folder.scores()]);
        let files = scores.map(|scores| unfinished_path(&scores)).chain([folder.state()]);
        files.map(|path| fs::metadata(path).ok()?.modified().ok()).collect()
    }

    /// Keeps any other job out of the folder.
    pub(super) fn lock<'s>(&self, stop: &'s Stop) -> Result<(File, Log<'s>)> {
        let lock = files::lock(self.folder().dir(), ".cell.lock", "another job")?;
        Ok((lock, Log::open(self.folder().log(), stop)?))
    }

    /// Does whatever the folder lacks. A corpus that cannot be scored stops no other.
    pub(super) fn run(&self, slot: &Slot, stop: &Stop) -> Result<()> {
        ensure!(!stop.is_requested(), "stopped");
        let (_lock, log) = self.lock(stop)?;
        let mut record = self.check()?;
        if !self.has_work() {
            // An attempt that saved nothing has no claim on the folder.
            record = Record::default();
            set_aside(&self.folder().config(), &self.out)?;
        }
        if !self.is_trained(&record) {
            self.train(&mut record, slot, &log)?;
        }
        let mut failures = Vec::new();
        for corpus in self.unscored(&record) {
            if let Err(error) = self.score(corpus, &mut record, slot, &log) {
                failures.push(format!("on {}: {error:#}", corpus.name));
            }
        }
        ensure!(failures.is_empty(), "{}", failures.join("\n"));
        Ok(())
    }

    /// Starts, resumes or scores again, as the trainer decides.
    fn train(&self, record: &mut Record, slot: &Slot, log: &Log) -> Result<()> {
        let folder = self.folder();
        let data = self.corpus.digests.clone().context("its corpus is missing")?;
        if folder.is_finished() || !record.scored.is_empty() {
            self.withdraw_results(record)?;
        }
        if let Some(earlier) = record.training.as_ref().filter(|earlier| self.extends(earlier))
            && self.config.training.schedule == Schedule::Cosine
        {
            record.stretched_from.get_or_insert(earlier.config.training.epochs);
        }
        if record.training.is_some() || !self.has_work() {
            let earlier = record.training.take().and_then(|earlier| earlier.front_end);
            let front_end = self.front_end.clone().or(earlier);
            record.training = Some(Training { config: self.portable_config(), data, front_end });
        }
        record.builds.insert(self.binary.build.clone());
        record.devices.insert(slot.device.clone());
        record.write(&folder)?;

        // The run's own copy is the trainer's record of what was trained there.
        let config = self.out.join("configs").join(format!("{}.toml", self.name));
        files::write_text(&config, &self.config.to_toml()?)?;
        let mut command = self.binary.command();
        command.arg("train").arg(config).arg("--out").arg(folder.dir()).stdout(log.stream()?);
        self.launch(&mut command, slot, log).map(drop)
    }

    /// Saves what a longer run, or another eval split, is about to replace.
    fn withdraw_results(&self, record: &mut Record) -> Result<()> {
        let folder = self.folder();
        if record.training.as_ref().is_some_and(|earlier| self.extends(earlier)) {
            write_atomically(files::superseded(&folder.model(), &self.out)?, |copy| {
                io::copy(&mut File::open(folder.model())?, copy).map(drop)
            })?;
            set_aside(&folder.evaluations(), &self.out)?;
            record.scored.clear();
        }
        set_aside(&folder.metrics(), &self.out)?;
        set_aside(&folder.scores(), &self.out)
    }

    fn score(&self, corpus: &Corpus, record: &mut Record, slot: &Slot, log: &Log) -> Result<()> {
        let Corpus { name, data, digests, .. } = corpus;
        let folder = self.folder();
        let (scores, metrics) = (folder.corpus_scores(name), folder.corpus_metrics(name));
        set_aside(&metrics, &self.out)?;
        set_aside(&scores, &self.out)?;
        files::create_parent(&scores)?;
        let Digests { eval, .. } = digests.clone().unwrap_or_default();
        record.scored.insert(name.clone(), eval);
        record.builds.insert(self.binary.build.clone());
        record.write(&folder)?;

        let mut command = self.binary.command();
        command.arg("evaluate").arg(folder.model()).arg("--scores").arg(scores).arg("--json");
        let texts = [("--corpus", &data.corpus), ("--subset", &data.subset)];
        let paths = [("--data", &data.path), ("--keys", &data.keys)];
        for (flag, value) in texts.into_iter().filter_map(|(flag, it)| Some((flag, it.as_ref()?))) {
            command.arg(format!("{flag}={value}"));
        }
        for (flag, path) in paths.into_iter().filter_map(|(flag, it)| Some((flag, it.as_ref()?))) {
            command.arg(flag).arg(path);
        }
        command.args(data.allow_missing.then_some("--allow-missing")).stdout(Stdio::piped());
        let printed = self.launch(&mut command, slot, log)?;
        files::write_json(&metrics, &serde_json::from_slice::<Evaluation>(&printed)?)
    }

    fn launch(&self, command: &mut Command, slot: &Slot, log: &Log) -> Result<Vec<u8>> {
        let interval = self.save_every.map(|seconds| format!("--save-every={seconds}"));
        log.run(command.args(interval).args(slot.arguments()))
    }

    /// The config without the places of its inputs, which are compared by what they hold.
    fn portable_config(&self) -> Config {
        let mut config = self.config.clone();
        let (path, keys, subset) = (None, None, None);
        let corpus = config.data.corpus.as_ref().map(|_| self.corpus.name.clone());
        config.data =
            DataConfig { path, corpus, keys, subset, allow_missing: false, ..config.data };
        if front_end_source(&config).is_some() {
            config.detector.settings.insert(PRETRAINED_KEY.to_owned(), true.into());
        }
        config
    }

    /// Whether the job asks for more epochs.
    fn extends(&self, earlier: &Training) -> bool {
        let (old, new) = (&earlier.config.training, &self.config.training);
        new.epochs > old.epochs && self.folder().state().is_file()
    }
}
