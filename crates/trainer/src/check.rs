//! What is wrong with a corpus, found before hours are spent on it.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;
use std::io::ErrorKind;
use std::path::Path;

use darboost_audio_io::{AudioError, AudioErrorKind, MonoReader};
use darboost_corpus::{Counts, Description, Label, Listing, Source, Split, Trial};
use indicatif::ProgressBar;
use rayon::prelude::*;
use serde::Serialize;

use crate::scoring::begin_phase;
use crate::{Result, splits};

/// The rate of every published corpus, at which reading them needs no resampling.
const SAMPLE_RATE_HZ: u32 = 16_000;
const MAX_EXAMPLES: usize = 3;

/// How much of each recording [`check`] decodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Decoding {
    /// Its first packet, which shows neither later damage nor whether it is a copy of another.
    Opening,
    /// All of it.
    Whole,
}

/// What [`check`] finds.
#[derive(Clone, Debug, Serialize)]
pub struct Findings {
    /// The published corpus, if it is one.
    #[serde(skip)]
    pub description: Option<Description>,
    /// Its name.
    pub corpus: Option<String>,
    /// How much of each recording was decoded.
    pub decoded: Decoding,
    /// One for each split whose list could be read.
    pub splits: Vec<SplitFindings>,
    /// What the splits have in common.
    pub shared: Vec<Shared>,
    /// Each thing that would stop a run or make its result wrong, in words.
    pub problems: Vec<String>,
}

/// The list and the audio of one split.
#[derive(Clone, Debug, Serialize)]
pub struct SplitFindings {
    /// Its name, or `all` for a manifest without splits, and its size.
    #[serde(flatten)]
    pub size: Size,
    /// The file that lists it.
    pub list: String,
    /// The ASV scores that come with it.
    pub asv_scores: Option<String>,
    /// The sizes of its named subsets.
    pub subsets: Vec<Size>,
    /// The number of recordings that could be decoded.
    pub n_readable: usize,
    /// The number that are absent.
    pub n_missing: usize,
    /// The number that are there, and cannot be decoded.
    pub n_unreadable: usize,
    /// The paths of the first few that are absent.
    pub missing: Vec<String>,
    /// The path and cause of each that cannot be decoded.
    pub unreadable: Vec<String>,
}

/// How many trials are listed for a split or a subset.
#[derive(Clone, Debug, Serialize)]
pub struct Size {
    /// The split or subset.
    pub name: String,
    /// The number of bona fide trials.
    pub n_bonafide: usize,
    /// The number of spoofed trials.
    pub n_spoof: usize,
    /// How many there should be, if that is known.
    pub official: Option<Counts>,
}

/// What a later split has of an earlier one.
#[derive(Clone, Debug, Serialize)]
pub struct Shared {
    /// What is the same.
    pub by: Sameness,
    /// The earlier split and the later one.
    pub splits: [String; 2],
    /// How many distinct ids, clips or source recordings of the later split are in the earlier one.
    pub count: usize,
    /// How many distinct ones it has.
    pub total: usize,
    /// The ids of one such pair of trials.
    pub example: [String; 2],
}

/// The ways in which two trials can be one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Sameness {
    /// They have the same id.
    Id,
    /// They decode to the same samples.
    Content,
    /// They were cut or made from the same recording. Where that is so, it is the corpus's design.
    Origin,
}

enum Audio {
    Missing,
    Unreadable(Box<AudioError>),
    /// With the hash of its samples, if all were decoded and there is a split to compare with.
    Readable(Option<blake3::Hash>),
}

/// Compares a corpus's lists with the official counts, decodes its recordings in parallel, and looks
/// for trials that are in two splits. Missing audio is no problem if `source` allows it.
///
/// # Errors
/// If no list can be read. Anything else is among the findings.
pub fn check(source: &Source, decoded: Decoding, progress: &ProgressBar) -> Result<Findings> {
    let survey = source.survey()?;
    let listings = &survey.listings;
    begin_phase(progress, listings.iter().map(|listing| listing.trials.len()).sum());
    progress.set_message("checking");
    let is_compared = listings.len() > 1;
    let examine_all = |listing: &Listing| -> Vec<Audio> {
        let audio = listing.trials.par_iter().map(|it| examine(&it.path, decoded, is_compared));
        audio.inspect(|_| progress.inc(1)).collect()
    };
    let audio: Vec<_> = listings.iter().map(examine_all).collect();

    let description = survey.description.as_ref();
    let splits =
        listings.iter().zip(&audio).map(|(listing, audio)| tally(listing, audio, description));
    let shared = [
        shared(Sameness::Id, listings, |split, trial| Some(&listings[split].trials[trial].id)),
        shared(Sameness::Content, listings, |split, trial| match audio[split][trial] {
            Audio::Readable(hash) => hash,
            _ => None,
        }),
        shared(Sameness::Origin, listings, |split, trial| listings[split].origins.get(trial)),
    ];
    let mut findings = Findings {
        corpus: description.map(|description| description.name.clone()),
        decoded,
        splits: splits.collect(),
        shared: shared.concat(),
        problems: survey.faults.iter().map(ToString::to_string).collect(),
        description: survey.description,
    };
    findings.list_problems(source.allow_missing);
    Ok(findings)
}

impl Findings {
    fn list_problems(&mut self, allow_missing: bool) {
        for split in &self.splits {
            let (name, total) = (&split.size.name, split.size.n_bonafide + split.size.n_spoof);
            for size in [&split.size].into_iter().chain(&split.subsets) {
                let Size { name, n_bonafide, n_spoof, official } = size;
                let listed =
                    format!("{name} lists {n_bonafide} bona fide and {n_spoof} spoof trials");
                if *n_bonafide == 0 || *n_spoof == 0 {
                    self.problems.push(format!("{listed}; both classes are needed"));
                } else if let Some(official) = official.filter(|_| size.is_unofficial()) {
                    self.problems.push(format!("{listed}, where the official one has {official}"));
                }
            }
            let n_missing = if allow_missing && split.n_readable > 0 { 0 } else { split.n_missing };
            for (count, fault) in
                [(n_missing, "are missing"), (split.n_unreadable, "cannot be read")]
            {
                if count > 0 {
                    self.problems
                        .push(format!("{count} of the {total} recordings of {name} {fault}"));
                }
            }
        }
        let leaks = self.shared.iter().filter(|shared| shared.by != Sameness::Origin);
        self.problems.extend(leaks.map(ToString::to_string));
    }
}

impl Size {
    /// Whether the official counts are known, and others.
    pub fn is_unofficial(&self) -> bool {
        self.official.is_some_and(|official| !official.matches(self.n_bonafide, self.n_spoof))
    }
}

impl std::fmt::Display for Shared {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { splits: [earlier, later], count, total, example: [first, second], .. } = self;
        let what = match self.by {
            Sameness::Id => "ids",
            Sameness::Content => "distinct clips",
            Sameness::Origin => "source recordings",
        };
        write!(
            formatter,
            "{count} of the {total} {what} of {later} are also in {earlier}, so its results are \
             optimistic; {second} has {first} there"
        )
    }
}

fn examine(path: &Path, decoded: Decoding, is_compared: bool) -> Audio {
    let hash = || {
        let mut reader = MonoReader::open(path, SAMPLE_RATE_HZ)?;
        let (mut hasher, mut bytes) = (is_compared.then(blake3::Hasher::new), Vec::new());
        while let Some(chunk) = reader.next_chunk()? {
            if decoded == Decoding::Opening {
                return Ok(None);
            }
            if let Some(hasher) = &mut hasher {
                bytes.clear();
                bytes.extend(chunk.iter().flat_map(|sample| sample.to_le_bytes()));
                hasher.update(&bytes);
            }
        }
        Ok(hasher.map(|hasher| hasher.finalize()))
    };
    match hash() {
        Ok(hash) => Audio::Readable(hash),
        Err(AudioError { kind: AudioErrorKind::Io(cause), .. })
            if cause.kind() == ErrorKind::NotFound =>
        {
            Audio::Missing
        }
        Err(error) => Audio::Unreadable(Box::new(error)),
    }
}

fn tally(listing: &Listing, audio: &[Audio], description: Option<&Description>) -> SplitFindings {
    let text = |path: &Path| path.to_string_lossy().into_owned();
    let (mut missing, mut unreadable) = (Vec::new(), Vec::new());
    for (trial, audio) in listing.trials.iter().zip(audio) {
        match audio {
            Audio::Missing => missing.push(trial),
            Audio::Unreadable(error) => unreadable.push(error.to_string()),
            Audio::Readable(_) => {}
        }
    }
    let subset = |(name, [n_bonafide, n_spoof]): &(String, [usize; 2])| Size {
        name: name.clone(),
        n_bonafide: *n_bonafide,
        n_spoof: *n_spoof,
        official: description.and_then(|it| it.subset_counts(name)),
    };
    SplitFindings {
        size: Size {
            name: name_of(listing.split),
            n_bonafide: splits::count(&listing.trials, Label::Bonafide),
            n_spoof: splits::count(&listing.trials, Label::Spoof),
            official: listing.official,
        },
        list: text(&listing.path),
        asv_scores: listing.asv_path.as_deref().map(text),
        subsets: listing.subsets.iter().map(subset).collect(),
        n_readable: audio.len() - missing.len() - unreadable.len(),
        n_missing: missing.len(),
        n_unreadable: unreadable.len(),
        missing: missing.iter().take(MAX_EXAMPLES).map(|trial| text(&trial.path)).collect(),
        unreadable,
    }
}

/// For each pair of splits, the trials that agree in what `key` gives for a split and a position.
fn shared<K: Hash + Eq>(
    by: Sameness,
    listings: &[Listing],
    key: impl Fn(usize, usize) -> Option<K>,
) -> Vec<Shared> {
    let keyed = |split: usize| {
        let (trials, key) = (listings[split].trials.iter().enumerate(), &key);
        trials.filter_map(move |(index, trial)| Some((key(split, index)?, trial)))
    };
    let mut found = Vec::new();
    for earlier in 0..listings.len() - 1 {
        let known: HashMap<K, &Trial> = keyed(earlier).rev().collect();
        for later in earlier + 1..listings.len() {
            let mut pairs =
                keyed(later).filter_map(|(key, trial)| Some([*known.get(&key)?, trial]));
            let Some(example) = pairs.next() else { continue };
            let distinct: HashSet<K> = keyed(later).map(|(key, _)| key).collect();
            found.push(Shared {
                by,
                splits: [earlier, later].map(|split| name_of(listings[split].split)),
                count: distinct.iter().filter(|&key| known.contains_key(key)).count(),
                total: distinct.len(),
                example: example.map(|trial| trial.id.clone()),
            });
        }
    }
    found
}

fn name_of(split: Option<Split>) -> String {
    split.map_or("all".to_owned(), |split| split.to_string())
}
