//! The command line.

use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use clap::builder::{NonEmptyStringValueParser, RangedU64ValueParser};
use clap::{Parser, Subcommand};
use darboost_backbones::DetectorConfig;
use darboost_corpus::{CorpusError, Description, Source, Split};
use darboost_experiment::{Override, Precision, Stop};
use darboost_trainer::{Augmentation, Case, DeviceChoice, Saving};

const MAX_THREADS: u64 = 4096;

/// Train audio deepfake detectors, and score recordings with them. Higher scores mean bona fide.
#[derive(Parser)]
#[command(name = "darboost", version)]
#[command(after_help = "Examples:
  darboost train small --data corpus
  darboost score runs/small-seed0/model.safetensors call.mp3
  darboost train --help

The folder `corpus` holds recordings and a manifest.csv, with the columns path, label (bonafide or
spoof) and split (train, dev or eval).")]
pub(crate) struct Args {
    #[command(subcommand)]
    pub(crate) command: Command,
    /// CPU threads to use [default: one for each core]
    #[arg(long, global = true, value_name = "N", display_order = 100)]
    #[arg(value_parser = RangedU64ValueParser::<usize>::new().range(1..=MAX_THREADS))]
    pub(crate) threads: Option<usize>,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Train a detector, or resume training, and score it on the eval split
    #[command(after_help = "Examples:
  darboost train small --data corpus
  darboost train mine.toml --data corpus --out runs/mine --set augmentation=rawboost-5
  darboost train aasist --data LA --corpus asvspoof2019-la
  darboost train fine-tune --init aasist.safetensors --data labelled")]
    Train(Train),
    /// Make a model file from a published PyTorch checkpoint
    #[command(after_help = "Example:
  darboost import aasist AASIST.pth --out aasist.safetensors")]
    Import(Import),
    /// Give a score and a verdict for each recording, from all of its length
    #[command(after_help = "Examples:
  darboost score model.safetensors call.mp3 voicemail/
  darboost score model.safetensors interview.flac --windows --channels --json")]
    Score(Score),
    /// Give a model a threshold and likelihood ratios, from labelled recordings like yours
    #[command(after_help = "Example:
  darboost calibrate aasist.safetensors --data labelled --out calibrated.safetensors")]
    Calibrate(Calibrate),
    /// Score the first window of each recording of a corpus, and print error rates
    #[command(after_help = "Examples:
  darboost evaluate runs/small-seed0/model.safetensors --data corpus --scores scores.csv
  darboost evaluate runs/small-seed0/model.safetensors --data corpus --corrupt all")]
    Evaluate(Evaluate),
    /// Print the error rates of a score file
    #[command(after_help = "Examples:
  darboost metrics runs/small-seed0/scores.csv --intervals
  darboost metrics scores.txt --key corpus/manifest.csv --json")]
    Metrics(Metrics),
    /// Look for wrong counts, missing or damaged audio, and clips that are in two splits
    #[command(after_help = "Examples:
  darboost check --data corpus
  darboost check --data LA --corpus asvspoof2019-la --quick")]
    Check(Check),
    /// Write augmented copies of a recording, or of a folder of them
    #[command(after_help = "Examples:
  darboost augment clean noisy --method rawboost-5
  darboost augment call.flac out.wav --method darboost --model runs/small-seed0/model.safetensors")]
    Augment(Augment),
    /// Check every operation and detector on a device, forward and backward
    #[command(after_help = "Example:
  darboost selftest --device cuda")]
    Selftest(Selftest),
    /// Time augmentation, training and scoring on noise
    #[command(after_help = "Examples:
  darboost bench rawboost --threads 1
  darboost bench aasist-train --darboost --batch 8 --json")]
    Bench(Bench),
    /// Time a few steps of a config, and give the size of its files
    #[command(after_help = "Example:
  darboost estimate aasist --set training.batch_size=8")]
    Estimate(crate::preparation::Estimate),
    /// Download a pretrained front end and check it, so that training needs no network
    #[command(after_help = "Example:
  darboost fetch whisper-aasist openai/whisper-tiny")]
    Fetch(crate::preparation::Fetch),
    /// List the devices that this build can use here
    #[command(after_help = "Example:
  darboost devices")]
    Devices,
    /// List the standard configs, or print one
    #[command(after_help = "Examples:
  darboost configs
  darboost configs small > mine.toml")]
    Configs(crate::built_in::Configs),
    /// List the published corpora that are read as they unpack, or print the description of one
    #[command(after_help = "Examples:
  darboost corpora
  darboost corpora in-the-wild > mine.toml")]
    Corpora(crate::built_in::Corpora),
    /// Print a script with which a shell completes commands and options
    #[command(after_help = "Examples:
  darboost completions bash > ~/.local/share/bash-completion/completions/darboost
  darboost completions fish > ~/.config/fish/completions/darboost.fish
  darboost completions zsh > ~/.zfunc/_darboost")]
    Completions(crate::built_in::Completions),
}

#[derive(clap::Args)]
pub(crate) struct Train {
    /// A TOML config, or a name from `darboost configs`, such as small
    pub(crate) config: PathBuf,
    /// A manifest or its folder, or where a corpus was unpacked [default: the config's data.path]
    #[arg(long, value_name = "PATH")]
    pub(crate) data: Option<PathBuf>,
    #[command(flatten)]
    pub(crate) corpus: Corpus,
    /// The run's folder [default: runs/CONFIG-seedN]
    #[arg(long, value_name = "DIR")]
    pub(crate) out: Option<PathBuf>,
    /// The root of every random stream [default: the config's seed]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(i64).range(0..))]
    pub(crate) seed: Option<i64>,
    /// A model to fine-tune. The detector and the clip length default to its own
    #[arg(long, value_name = "MODEL")]
    pub(crate) init: Option<PathBuf>,
    /// Change one key of the config, as in training.epochs=10
    #[arg(long = "set", value_name = "KEY=VALUE")]
    pub(crate) overrides: Vec<Override>,
    #[command(flatten)]
    pub(crate) saving: SaveEvery,
    #[command(flatten)]
    pub(crate) hardware: Hardware,
}

#[derive(clap::Args)]
pub(crate) struct SaveEvery {
    /// Save unfinished work this often, so that a crash costs no more [default: 600]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    save_every: Option<Duration>,
}

impl SaveEvery {
    pub(crate) fn until(&self, stop: &Stop) -> Saving {
        Saving {
            interval: self.save_every.unwrap_or(Saving::default().interval),
            stop: stop.clone(),
        }
    }
}

#[derive(clap::Args)]
pub(crate) struct Import {
    /// The detector that the checkpoint holds
    #[arg(value_parser = DetectorConfig::NAMES, ignore_case = true)]
    pub(crate) architecture: String,
    /// A state dict, from torch.save or as safetensors
    pub(crate) weights: PathBuf,
    #[command(flatten)]
    pub(crate) output: ModelOutput,
    /// The training data in words, which `score` quotes [default: unknown]
    #[arg(long, value_name = "TEXT", value_parser = NonEmptyStringValueParser::new())]
    pub(crate) trained_on: Option<String>,
    /// State a setting that differs from the publisher's, as in detector.block_entry=normalized
    #[arg(long = "set", value_name = "KEY=VALUE")]
    pub(crate) overrides: Vec<Override>,
}

#[derive(clap::Args)]
pub(crate) struct Score {
    /// A model file
    pub(crate) model: PathBuf,
    /// Audio files, or folders to search for them
    #[arg(required = true, value_name = "PATH")]
    pub(crate) paths: Vec<PathBuf>,
    /// Also give each window's times and score
    #[arg(long)]
    pub(crate) windows: bool,
    /// Also score each channel alone
    #[arg(long)]
    pub(crate) channels: bool,
    /// Call scores above this bona fide [default: the model's threshold]
    #[arg(long, value_name = "SCORE", allow_negative_numbers = true, value_parser = finite)]
    pub(crate) threshold: Option<f64>,
    /// Print one JSON object for each file
    #[arg(long)]
    pub(crate) json: bool,
    #[command(flatten)]
    pub(crate) hardware: ScoringHardware,
}

#[derive(clap::Args)]
pub(crate) struct Calibrate {
    /// A model file
    pub(crate) model: PathBuf,
    /// A manifest or its folder, or where a corpus was unpacked
    #[arg(long, value_name = "PATH")]
    pub(crate) data: PathBuf,
    #[command(flatten)]
    pub(crate) corpus: Corpus,
    /// train, dev or eval [default: dev, or everything if the manifest has no splits]
    #[arg(long)]
    pub(crate) split: Option<Split>,
    #[command(flatten)]
    pub(crate) output: ModelOutput,
    /// Print one JSON object, with rates as fractions
    #[arg(long)]
    pub(crate) json: bool,
    #[command(flatten)]
    pub(crate) saving: SaveEvery,
    #[command(flatten)]
    pub(crate) hardware: ScoringHardware,
}

#[derive(clap::Args)]
pub(crate) struct Evaluate {
    /// A model file
    pub(crate) model: PathBuf,
    /// A manifest or its folder, or where a corpus was unpacked
    #[arg(long, value_name = "PATH")]
    pub(crate) data: PathBuf,
    #[command(flatten)]
    pub(crate) corpus: Corpus,
    /// train, dev or eval [default: eval, or everything if the manifest has no splits]
    #[arg(long)]
    pub(crate) split: Option<Split>,
    /// ASV scores, for the t-DCF [default: the corpus's own for this split]
    #[arg(long, value_name = "FILE")]
    pub(crate) asv: Option<PathBuf>,
    #[command(flatten)]
    pub(crate) corrupting: crate::evaluating::Corrupting,
    /// Also write each recording's score to this CSV file, and each corruption's beside it
    #[arg(long, value_name = "FILE")]
    pub(crate) scores: Option<PathBuf>,
    /// Replace score files that exist
    #[arg(long, requires = "scores")]
    pub(crate) force: bool,
    /// Print one JSON object, with rates as fractions
    #[arg(long)]
    pub(crate) json: bool,
    #[command(flatten)]
    pub(crate) saving: SaveEvery,
    #[command(flatten)]
    pub(crate) hardware: ScoringHardware,
}

#[derive(clap::Args)]
pub(crate) struct Metrics {
    /// A table of ids and scores
    pub(crate) scores: PathBuf,
    /// A table of ids and labels, or a corpus's list, or a folder that holds either
    #[arg(long, value_name = "FILE", alias = "keys")]
    pub(crate) key: Option<PathBuf>,
    #[arg(long, value_name = "NAME", help = corpus_help(), value_parser = corpus)]
    pub(crate) corpus: Option<String>,
    /// The corpus's split: train, dev or eval [default: that of the key's file, or eval]
    #[arg(long)]
    pub(crate) split: Option<Split>,
    /// The named subset whose figures come first [default: the official one]
    #[arg(long, value_name = "NAME")]
    pub(crate) subset: Option<String>,
    /// ASV scores, for the t-DCF [default: the corpus's own, if they are beside the key]
    #[arg(long, value_name = "FILE")]
    pub(crate) asv: Option<PathBuf>,
    /// Leave out trials without a score, and mark every figure as not comparable
    #[arg(long)]
    pub(crate) allow_missing: bool,
    /// Reverse the scores, if higher ones mean spoof
    #[arg(long)]
    pub(crate) negate: bool,
    /// Add 95% bootstrap intervals over the trials
    #[arg(long)]
    pub(crate) intervals: bool,
    /// The root of the bootstrap's random stream
    #[arg(long, value_name = "N", default_value_t = 0, requires = "intervals")]
    pub(crate) seed: u64,
    /// Also write the DET curve's points to this CSV file
    #[arg(long, value_name = "FILE")]
    pub(crate) det: Option<PathBuf>,
    /// Also write the scores as the corpus's official scorer reads them
    #[arg(long, value_name = "FILE")]
    pub(crate) submission: Option<PathBuf>,
    /// Replace those files if they exist
    #[arg(long)]
    pub(crate) force: bool,
    /// Print one JSON object, with rates as fractions
    #[arg(long)]
    pub(crate) json: bool,
}

#[derive(clap::Args)]
pub(crate) struct Check {
    /// A manifest or its folder, or where a corpus was unpacked
    #[arg(long, value_name = "PATH")]
    pub(crate) data: PathBuf,
    #[command(flatten)]
    pub(crate) corpus: Corpus,
    /// Decode only the opening of each recording, and so compare no clips
    #[arg(long)]
    pub(crate) quick: bool,
    /// Print one JSON object
    #[arg(long)]
    pub(crate) json: bool,
}

/// What says which trials of `--data` are meant.
#[derive(clap::Args)]
pub(crate) struct Corpus {
    #[arg(long = "corpus", value_name = "NAME", help = corpus_help(), value_parser = corpus)]
    pub(crate) name: Option<String>,
    /// Where the corpus's keys are, if not under --data
    #[arg(long, value_name = "DIR")]
    pub(crate) keys: Option<PathBuf>,
    /// Only this named subset [default: all of them, with the official one first]
    #[arg(long, value_name = "NAME")]
    pub(crate) subset: Option<String>,
    /// Leave out recordings that are absent, and mark every figure as not comparable
    #[arg(long)]
    pub(crate) allow_missing: bool,
}

impl Corpus {
    pub(crate) fn source(&self, data: &Path) -> Source {
        Source {
            path: data.to_owned(),
            corpus: self.name.clone(),
            keys: self.keys.clone(),
            subset: self.subset.clone(),
            allow_missing: self.allow_missing,
        }
    }

    /// The same as changes to a config.
    pub(crate) fn overrides(&self) -> impl Iterator<Item = Override> {
        let keys = self.keys.as_ref().map(|path| path.to_string_lossy().into_owned());
        let texts =
            [("corpus", self.name.clone()), ("keys", keys), ("subset", self.subset.clone())];
        let texts = texts
            .into_iter()
            .filter_map(|(key, text)| Some(Override::new(format!("data.{key}"), text?)));
        texts.chain(self.allow_missing.then(|| Override::new("data.allow_missing", true)))
    }
}

#[derive(clap::Args)]
pub(crate) struct Augment {
    /// An audio file, or a folder
    pub(crate) input: PathBuf,
    /// A WAV file, or a folder
    pub(crate) output: PathBuf,
    /// rawboost-1 to rawboost-8, an alias such as rawboost-lnl-isd, time-drop, band-reject,
    /// additive-noise, or darboost
    #[arg(long, value_name = "NAME", value_parser = any_case::<Augmentation>)]
    pub(crate) method: Augmentation,
    /// The root of every random stream
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub(crate) seed: u64,
    /// For darboost: a model that was trained with it
    #[arg(long, value_name = "FILE")]
    pub(crate) model: Option<PathBuf>,
    /// Replace outputs that exist
    #[arg(long)]
    pub(crate) force: bool,
    #[command(flatten)]
    pub(crate) hardware: Hardware,
}

#[derive(clap::Args)]
pub(crate) struct Selftest {
    /// Print one JSON object for each check
    #[arg(long)]
    pub(crate) json: bool,
    #[command(flatten)]
    pub(crate) hardware: Hardware,
}

#[derive(clap::Args)]
pub(crate) struct Bench {
    /// rawboost, a static augmentation such as rawboost-3, darboost, ARCHITECTURE-train or
    /// ARCHITECTURE-score, as in aasist-score [default: all]
    #[arg(value_parser = any_case::<Case>)]
    pub(crate) case: Option<Case>,
    /// Clips in a pass [default: 32 for rawboost, 14 for darboost, 8 for RawNet2, 4 for AASIST,
    /// 2 for the transformers]
    #[arg(long, value_name = "N")]
    pub(crate) batch: Option<NonZeroU32>,
    /// The length of a clip [default: 64600]
    #[arg(long, value_name = "N")]
    pub(crate) samples: Option<NonZeroU32>,
    /// The clips' rate [default: 16000]
    #[arg(long = "sample-rate", value_name = "HZ")]
    pub(crate) sample_rate_hz: Option<NonZeroU32>,
    /// Change one key of the case's config, as in detector.sinc_taps=251
    #[arg(long = "set", value_name = "KEY=VALUE")]
    pub(crate) overrides: Vec<Override>,
    /// Stop repeating a case once its passes have taken this long
    #[arg(long = "seconds", value_name = "S", default_value = "2", value_parser = seconds)]
    pub(crate) enough_time: Duration,
    /// Include DAR-Boost in each training step
    #[arg(long)]
    pub(crate) darboost: bool,
    /// f32, tf32 or bf16. The CPU computes in f32, but can score transformers in bf16
    #[arg(long, value_name = "NAME", default_value_t, value_parser = any_case::<Precision>)]
    pub(crate) precision: Precision,
    /// Print one JSON object for each case
    #[arg(long)]
    pub(crate) json: bool,
    #[command(flatten)]
    pub(crate) hardware: Hardware,
}

#[derive(clap::Args)]
pub(crate) struct ModelOutput {
    /// The model file to write
    #[arg(long = "out", value_name = "MODEL")]
    pub(crate) path: PathBuf,
    /// Replace that file if it exists
    #[arg(long)]
    pub(crate) force: bool,
}

#[derive(clap::Args)]
pub(crate) struct Hardware {
    /// auto, cpu, cuda or cuda:N
    #[arg(long, default_value = "auto", value_parser = any_case::<DeviceChoice>)]
    pub(crate) device: DeviceChoice,
}

#[derive(clap::Args)]
pub(crate) struct ScoringHardware {
    /// f32, tf32 or bf16, which is faster for transformers [default: f32 on the CPU; tf32 on a GPU,
    /// unless the model was trained in f32]
    #[arg(long, value_name = "NAME", value_parser = any_case::<Precision>)]
    pub(crate) precision: Option<Precision>,
    #[command(flatten)]
    pub(crate) base: Hardware,
}

/// One of the program's own words, in any letter case, as in a config.
pub(crate) fn any_case<T: FromStr>(text: &str) -> Result<T, T::Err> {
    text.to_ascii_lowercase().parse()
}

fn corpus_help() -> String {
    format!("{}, or the path of a description", Description::names().join(", "))
}

/// An unknown name is misuse, whereas a fault in a description's file is a failed input.
fn corpus(text: &str) -> Result<String, CorpusError> {
    match Description::open(text) {
        Err(unknown @ CorpusError::UnknownCorpus(_)) => Err(unknown),
        _ => Ok(text.to_owned()),
    }
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    Duration::try_from_secs_f64(finite(text)?).map_err(|_| "expected a number of seconds")
}

fn finite(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|number: &f64| number.is_finite()).ok_or("expected a finite number")
}
