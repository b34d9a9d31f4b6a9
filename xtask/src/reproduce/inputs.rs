//! Finding corpora and front ends, once for all the cells that share them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use darboost_corpus::{AsvTrials, CorpusError, Description, Source, Split, Trial, portable_ids};
use darboost_experiment::{Config, DataConfig};
use serde::{Deserialize, Serialize};

use super::fingerprint::Fingerprints;
use super::plan::{Plan, corpus_folder, front_end_source, manifest_name};
use crate::flags::Named;
use crate::synthetic;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Corpus {
    pub(super) name: String,
    pub(super) is_synthetic: bool,
    pub(super) data: DataConfig,
    /// In train, dev and eval. They are the official counts if the corpus is missing.
    pub(super) trials: [usize; 3],
    /// `None` if the corpus is missing.
    pub(super) digests: Option<Digests>,
}

/// Hashes of the trials with their audio, and with their ASV scores.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Digests {
    /// Of train and dev, which decide the model.
    pub(super) training: String,
    pub(super) eval: String,
}

/// An input that cannot be used.
pub(super) struct Lack {
    pub(super) name: String,
    /// What is wrong, and what to do about it.
    pub(super) message: String,
    pub(super) kind: LackKind,
}

#[derive(PartialEq)]
pub(super) enum LackKind {
    /// Nobody is expected to have every corpus. This says where to get it.
    Absent(String),
    /// It is there, or was said to be, and is of no use.
    Fault,
}

pub(super) struct Inputs<'a> {
    plan: &'a Plan<'a>,
    /// `None` where no hash would be compared or stored.
    pub(super) fingerprints: Option<Fingerprints>,
    corpora: Vec<(&'static [Split], Corpus)>,
    pub(super) lacks: Vec<Lack>,
    /// How the corpora that are used differ from the official ones.
    pub(super) discrepancies: BTreeSet<String>,
}

impl<'a> Inputs<'a> {
    pub(super) fn new(plan: &'a Plan, fingerprints: Option<Fingerprints>) -> Self {
        Self {
            plan,
            fingerprints,
            corpora: Vec::new(),
            lacks: Vec::new(),
            discrepancies: BTreeSet::new(),
        }
    }

    pub(super) fn corpus(&mut self, data: &DataConfig, splits: &'static [Split]) -> Result<Corpus> {
        let DataConfig { path, corpus, keys, subset, allow_missing, .. } = data.clone();
        let data = DataConfig { path, corpus, keys, subset, allow_missing, ..Default::default() };
        let is_same = |(read, corpus): &&(_, Corpus)| *read == splits && corpus.data == data;
        if let Some((_, corpus)) = self.corpora.iter().find(is_same) {
            return Ok(corpus.clone());
        }

        let description = data.corpus.as_deref().map(Description::open).transpose()?;
        let path = data.path.clone().unwrap_or_default();
        let official = |split| Some(description.as_ref()?.counts(split)?.trials);
        let mut corpus = Corpus {
            name: description.as_ref().map_or_else(|| manifest_name(&path), |it| it.name.clone()),
            is_synthetic: data.path.is_some() && synthetic::is_generated(corpus_folder(&path)),
            trials: Split::ALL.map(|split| official(split).unwrap_or(0)),
            digests: None,
            data,
        };
        if self.plan.generated.as_ref() == Some(&path) && !corpus.is_synthetic {
            // A dry run does not generate it.
            corpus.trials = synthetic::Size::QUICK.trials();
            (corpus.is_synthetic, corpus.digests) = (true, Some(Digests::default()));
        } else if let Err(error) = self.read(&mut corpus, splits) {
            // Nothing but its contents ties a manifest to earlier results.
            let Some(description) = description else { return Err(error) };
            let lack = self.corpus_lack(&corpus, description.source, &error);
            self.note(lack);
        }
        self.corpora.push((splits, corpus.clone()));
        Ok(corpus)
    }

    /// What tells the config's front end from any other: its name on the hub, or the hash of its
    /// files. `None` if it has none, or they are missing.
    pub(super) fn front_end(&mut self, config: &Config) -> Result<Option<String>> {
        let Some(source) = front_end_source(config) else { return Ok(None) };
        let path = Path::new(source);
        if path.exists() {
            let mut files = vec![path.to_owned()];
            if path.is_dir() {
                let entries = path.read_dir().with_context(|| format!("cannot read {source}"))?;
                files = entries.flatten().map(|it| it.path()).filter(|it| it.is_file()).collect();
                files.sort();
            }
            return self.hash(source, files.iter().map(PathBuf::as_path)).map(Some);
        }
        if !path.is_absolute() && !source.starts_with('.') {
            return Ok(Some(source.to_owned()));
        }
        let (detector, file) = (&config.detector.name, path.file_name().unwrap_or_default());
        let name = file.to_string_lossy().into_owned();
        let is_given = self.plan.flags.pretrained.iter().any(|given| given.value == source);
        self.note(match self.plan.grid.checkpoint_source(&name).filter(|_| !is_given) {
            Some(place) => Lack {
                message: format!(
                    "the front end {name} is absent. Get it from {place}, and put it in the --data \
                     folder or give --pretrained {detector}=PATH"
                ),
                kind: LackKind::Absent(place.to_owned()),
                name,
            },
            None => Lack {
                message: format!(
                    "there is no front end {source}; give --pretrained {detector}=PATH"
                ),
                kind: LackKind::Fault,
                name,
            },
        });
        Ok(None)
    }

    fn read(&mut self, corpus: &mut Corpus, splits: &[Split]) -> Result<()> {
        let DataConfig { path, corpus: name, keys, subset, allow_missing, .. } =
            corpus.data.clone();
        let path = path.context("no path is given")?;
        let source = Source { path, corpus: name, keys, subset, allow_missing };
        // No split may be missing in full: the trainer would report on dev in place of eval.
        source.locate(splits)?;
        let manifest = source.open(splits)?;
        for &split in splits.iter().filter(|&&it| manifest.scope(Some(it)).n_missing > 0) {
            manifest.split(split)?;
        }
        let asv = manifest.asv(Some(Split::Eval), None)?;
        let asv = self.hash(&corpus.name, asv.iter().flat_map(AsvTrials::files))?;
        let all = manifest.trials().iter();
        let split_of = |trial: &Trial| trial.split.unwrap_or(Split::Train);
        corpus.trials =
            Split::ALL.map(|split| all.clone().filter(|it| split_of(it) == split).count());

        let (eval, training): (Vec<_>, Vec<_>) = all.partition(|it| split_of(it) == Split::Eval);
        let scope = format!("{:?} {asv}", manifest.scope(Some(Split::Eval)).subset);
        let mut digest = |trials: &[&Trial], scope: &str| {
            let audio = self.hash(&corpus.name, trials.iter().map(|trial| trial.path.as_path()))?;
            let mut hasher = blake3::Hasher::new();
            hasher.update(audio.as_bytes()).update(scope.as_bytes());
            for (trial, id) in trials.iter().zip(portable_ids(trials.iter().copied())) {
                let (label, split) = (trial.label.to_string(), split_of(trial).to_string());
                serde_json::to_writer(&mut hasher, &(id, label, split, &trial.conditions))?;
            }
            anyhow::Ok(hasher.finalize().to_string())
        };
        let digests = Digests { training: digest(&training, "")?, eval: digest(&eval, &scope)? };
        corpus.digests = Some(digests);
        self.discrepancies.extend(manifest.discrepancies().iter().cloned());
        Ok(())
    }

    fn hash<'p>(&mut self, name: &str, paths: impl Iterator<Item = &'p Path>) -> Result<String> {
        let hash = |it: &mut Fingerprints| it.of(name, &Vec::from_iter(paths));
        self.fingerprints.as_mut().map_or(Ok(String::new()), hash)
    }

    /// `place` is where the corpus is published.
    fn corpus_lack(&self, corpus: &Corpus, place: String, error: &anyhow::Error) -> Lack {
        let (name, flags) = (corpus.name.clone(), self.plan.flags);
        let is_given =
            [&flags.corpus, &flags.keys].iter().any(|it| Named::find(it, &name).is_some());
        let (message, kind) = match error.downcast_ref() {
            _ if corpus.data.path.is_none() => {
                (format!("{name} is absent. Get {place}"), LackKind::Absent(place))
            }
            Some(CorpusError::Absent { .. } | CorpusError::NoAudio { .. }) if !is_given => {
                (format!("{name} is absent: {error:#}"), LackKind::Absent(place))
            }
            _ => (format!("{name} cannot be used: {error:#}"), LackKind::Fault),
        };
        Lack { name, message, kind }
    }

    fn note(&mut self, lack: Lack) {
        if self.lacks.iter().all(|noted| noted.name != lack.name) {
            self.lacks.push(lack);
        }
    }
}
