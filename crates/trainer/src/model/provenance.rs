//! Everything that decides a run's result, in a form that can be stored and compared.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use darboost_corpus::{Label, Manifest, Scope, Split, Trial, portable_ids};
use serde::{Deserialize, Serialize};

use super::audio_digest::audio_digest;
use crate::Recipe;
use crate::splits::{Splits, count};

/// Enough of a digest to tell two apart in a message.
const SHOWN_DIGITS: usize = 8;
/// The splits that have a say in the weights.
const WEIGHT_SPLITS: [Split; 2] = [Split::Train, Split::Dev];

/// What a run trains, and from what.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Provenance {
    #[serde(rename = "config")]
    pub(crate) recipe: Recipe,
    #[serde(flatten)]
    pub(crate) sources: Sources,
}

/// The data and the weights that a run reads. It displays as what its model was trained on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sources {
    /// What it was trained on.
    pub corpus: CorpusRecord,
    /// The BLAKE3 hash of the model file that training started from, if any.
    pub init: Option<String>,
    /// What that model was trained on, in words.
    pub init_trained_on: Option<String>,
    /// The front end that training started from, if any.
    pub pretrained: Option<PretrainedRecord>,
}

/// The source of a pretrained front end, described without its place on disk.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PretrainedRecord {
    /// Its name on the hub, or the last two parts of its path.
    pub name: String,
    /// The front end's settings as it gave them, before the config's own.
    pub settings: toml::Table,
}

/// A corpus, described without its place on disk.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CorpusRecord {
    /// The title of a published corpus, or the name of a manifest's folder and file. It is for
    /// people, and is never compared.
    pub name: String,
    /// Each split that has trials, by name.
    pub splits: BTreeMap<String, SplitRecord>,
    /// The number of train and dev trials that were left out for want of audio.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub n_missing_in_training: usize,
}

/// The trials of one split.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SplitRecord {
    /// The number of bona fide trials.
    pub n_bonafide: usize,
    /// The number of spoofed trials.
    pub n_spoof: usize,
    /// A BLAKE3 hash of their ids, labels and conditions, in order. The audio is not part of it.
    pub digest: String,
    /// If ids are absolute paths, the hash without the folder that they share.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub portable_digest: Option<String>,
    /// A BLAKE3 hash of the size and three blocks of each recording. It is absent from earlier
    /// files, and if a recording cannot be read: then the audio is not compared.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub audio_digest: Option<String>,
    /// The number of further trials that were left out for want of audio.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub n_missing: usize,
    /// For a published corpus, the subset whose figures come first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subset: Option<String>,
}

impl Provenance {
    /// Why what was computed under `self` is not the start of a run under `wanted`, a line each.
    /// The eval split affects no weight, and so is not compared.
    pub(crate) fn conflicts(&self, wanted: &Self) -> Vec<String> {
        let mut conflicts = self.conflicts_apart_from_audio(wanted);
        for split in WEIGHT_SPLITS.map(|split| split.to_string()) {
            if let [Some(old), Some(new)] =
                [self, wanted].map(|side| side.sources.corpus.splits.get(&split))
                && old.has_trials_of(new)
                && old.has_other_audio_than(new)
            {
                conflicts.push(format!("{split} audio: the same list, but other recordings"));
            }
        }
        conflicts
    }

    pub(crate) fn conflicts_apart_from_audio(&self, wanted: &Self) -> Vec<String> {
        let differences = self.recipe.differences(&wanted.recipe);
        let mut conflicts: Vec<_> = differences
            .iter()
            .filter(|item| !(item.key == "training.epochs" && self.is_extended_by(wanted)))
            .map(ToString::to_string)
            .collect();
        let mut compare = |what: &str, old: Option<String>, new: Option<String>| {
            if old != new {
                let [old, new] = [old, new].map(|side| side.unwrap_or_else(|| "none".to_owned()));
                conflicts.push(format!("{what}: {old} versus {new}"));
            }
        };
        for split in WEIGHT_SPLITS.map(|split| split.to_string()) {
            let [old, new] = [self, wanted].map(|side| side.sources.corpus.splits.get(&split));
            if !old.zip(new).is_some_and(|(old, new)| old.has_trials_of(new)) {
                let [old, new] = [old, new].map(|side| side.map(ToString::to_string));
                compare(&format!("{split} trials"), old, new);
            }
        }
        let init =
            |side: &Self| side.sources.init.as_ref().map(|hash| format!("{hash:.SHOWN_DIGITS$}"));
        compare("starting model (--init)", init(self), init(wanted));
        let source = |side: &Self| side.sources.pretrained.as_ref().map(|it| it.name.clone());
        compare("pretrained front end", source(self), source(wanted));
        conflicts
    }

    /// Whether `wanted` has more epochs.
    pub(crate) fn is_extended_by(&self, wanted: &Self) -> bool {
        let [old, new] = [self, wanted].map(|side| &side.recipe.config().training);
        new.epochs > old.epochs
    }
}

impl Sources {
    /// What a run from `self` reads when it goes on from `wanted`.
    pub(crate) fn continued_as(self, wanted: &Self) -> Self {
        // A moved corpus keeps its first name, and so the model its bytes.
        Self { corpus: CorpusRecord { name: self.corpus.name, ..wanted.corpus.clone() }, ..self }
    }
}

impl CorpusRecord {
    pub(crate) fn of(splits: &Splits) -> Self {
        let record = |(split, trials): (Split, _)| {
            let Scope { n_missing, subset, .. } = splits.scope(split);
            let audio_digest = audio_digest(trials);
            let record = SplitRecord { audio_digest, n_missing, subset, ..SplitRecord::of(trials) };
            (split.to_string(), record)
        };
        Self {
            name: corpus_name(&splits.manifest),
            n_missing_in_training: splits.scope(Split::Train).n_missing
                + splits.scope(Split::Dev).n_missing,
            splits: splits.present().map(record).collect(),
        }
    }

    /// Whether a result on `self` is also that on `other`.
    pub(crate) fn has_splits_of(&self, other: &Self) -> bool {
        let list = |split: &SplitRecord| SplitRecord { audio_digest: None, ..split.clone() };
        let is_same = |(this, other): (&SplitRecord, &SplitRecord)| {
            list(this) == list(other) && !this.has_other_audio_than(other)
        };
        self.splits.keys().eq(other.splits.keys())
            && self.splits.values().zip(other.splits.values()).all(is_same)
    }
}

impl SplitRecord {
    pub(super) fn of(trials: &[Trial]) -> Self {
        let digest = digest_of(trials, trials.iter().map(|trial| trial.id.as_str()));
        let portable_digest = digest_of(trials, portable_ids(trials.iter()));
        Self {
            n_bonafide: count(trials, Label::Bonafide),
            n_spoof: count(trials, Label::Spoof),
            portable_digest: Some(portable_digest).filter(|it| *it != digest),
            digest,
            audio_digest: None,
            n_missing: 0,
            subset: None,
        }
    }

    /// Whether both list the same trials, wherever they lie.
    fn has_trials_of(&self, other: &Self) -> bool {
        let [this, other] =
            [self, other].map(|it| it.portable_digest.as_ref().unwrap_or(&it.digest));
        this == other
    }

    fn has_other_audio_than(&self, other: &Self) -> bool {
        let digests = self.audio_digest.as_ref().zip(other.audio_digest.as_ref());
        digests.is_some_and(|(this, other)| this != other)
    }
}

fn digest_of<'a>(trials: &[Trial], ids: impl IntoIterator<Item = &'a str>) -> String {
    let mut hasher = blake3::Hasher::new();
    for (trial, id) in trials.iter().zip(ids) {
        let label = trial.label.to_string();
        for field in [id, &label].into_iter().chain(trial.conditions.iter().map(String::as_str)) {
            // UTF-8 never has this byte, so fields cannot run into each other.
            hasher.update(field.as_bytes()).update(&[0xff]);
        }
    }
    hasher.finalize().to_string()
}

/// A run with nothing missing gives the bytes that it gave before these counts were recorded.
fn is_zero(count: &usize) -> bool {
    *count == 0
}

pub(crate) fn corpus_name(manifest: &Manifest) -> String {
    manifest.description().map_or_else(|| short_name(manifest.path()), |it| it.title.clone())
}

/// The last two parts of a path: enough to recognise it by, and the same wherever they are kept.
pub(crate) fn short_name(path: &Path) -> String {
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let parts = path.parent().into_iter().chain([path.as_path()]).filter_map(Path::file_name);
    parts.map(|part| part.to_string_lossy()).collect::<Vec<_>>().join("/")
}

impl fmt::Display for Sources {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.corpus.name)?;
        if self.corpus.n_missing_in_training > 0 {
            write!(formatter, " without {} of its recordings", self.corpus.n_missing_in_training)?;
        }
        if let Some(earlier) = &self.init_trained_on {
            write!(formatter, ", and before that on {earlier}")?;
        }
        if let Some(PretrainedRecord { name, .. }) = &self.pretrained {
            write!(formatter, ", with a front end from {name}")?;
        }
        Ok(())
    }
}

impl fmt::Display for SplitRecord {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            formatter,
            "{} bona fide and {} spoof (list {:.SHOWN_DIGITS$})",
            self.n_bonafide, self.n_spoof, self.digest
        )
    }
}
