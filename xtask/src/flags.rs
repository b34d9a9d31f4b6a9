//! The command line.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::str::FromStr;

use clap::{Args, Parser, ValueEnum, value_parser};
use darboost_experiment::Override;
use glob::{Pattern, PatternError};

use crate::cuda::Capability;
use crate::reproduce::Hardware;
use crate::{bench, gpu_check};

/// Project tasks
#[derive(Debug, Parser)]
#[command(bin_name = "cargo xtask")]
#[command(after_help = "Examples:
  cargo xtask reproduce
  cargo xtask reproduce --help")]
pub(crate) enum Task {
    /// Train every cell of a grid, and print EER by augmentation
    ///
    /// Run again, it resumes unfinished cells and keeps finished ones.
    #[command(after_help = "Examples:
  cargo xtask reproduce
  cargo xtask reproduce mini --data corpora/mini-speech
  cargo xtask reproduce paper --data corpora --dry-run
  cargo xtask reproduce paper --data corpora --launcher slurm -- --gres=gpu:1 --time=24:00:00")]
    Reproduce(Box<Reproduce>),
    /// Time darboost and the published implementations in turn, and print a table
    #[command(after_help = "Examples:
  cargo xtask bench targets
  cargo xtask bench --peers checkouts --python venv/bin/python
  cargo xtask bench inputs --only 'rawnet2*batch' --peers checkouts")]
    Bench(bench::Bench),
    /// Measure the processor's peak rate of multiply-adds, for `bench`
    #[command(hide = true)]
    FmaPeak { threads: usize },
    /// Pack a bundle that checks and times darboost on a GPU host without Rust or a network
    #[command(after_help = "Example:\n  cargo xtask gpu-check")]
    GpuCheck(gpu_check::Bundle),
    /// Run the self-test, a short training run and the benchmark on this machine's GPU
    #[command(hide = true, override_usage = "darboost-gpu-check/run [OPTIONS]")]
    GpuCheckRun(gpu_check::Check),
    /// Draw the README's picture again, into docs/distortions.svg
    #[command(after_help = "Example:\n  cargo xtask picture")]
    Picture,
    /// Run one task of a job array that `reproduce --launcher slurm` submitted
    #[command(name = "slurm-task", hide = true)]
    SlurmCell { array: PathBuf, index: usize },
}

#[derive(Debug, Args)]
pub(crate) struct Reproduce {
    /// A grid file, or the name of one under configs/grids
    #[arg(default_value = "quick")]
    pub(crate) grid: PathBuf,
    /// A manifest, a folder that holds manifest.csv, or the folder of the corpora that the grid names
    #[arg(long, value_name = "PATH")]
    pub(crate) data: Option<PathBuf>,
    /// Where runs and results go [default: runs/GRID, or runs/GRID/CORPUS for a manifest]
    #[arg(long, value_name = "DIR")]
    pub(crate) out: Option<PathBuf>,
    /// Use the grid's first N seeds, counting on if it lists fewer
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=1000))]
    pub(crate) seeds: Option<u16>,
    /// Train only cells whose [TASK/]DETECTOR/AUGMENTATION/seed-N contains PATTERN; `*` matches
    /// anything
    #[arg(long, value_name = "PATTERN", value_parser = anywhere)]
    pub(crate) only: Vec<Pattern>,
    /// Change a config key in every cell, as in training.epochs=10, or in one task's, as in
    /// ctrsvdd:training.epochs=10
    #[arg(long, value_name = "KEY=VALUE")]
    pub(crate) set: Vec<Override>,
    /// List the cells and what is missing, estimate hours and disk, and train nothing
    #[arg(long)]
    pub(crate) dry_run: bool,
    /// Save each cell's unfinished epoch or evaluation this often [default: 600]
    #[arg(long, value_name = "SECONDS")]
    pub(crate) save_every: Option<u32>,

    /// Where one corpus is, if not under --data
    #[arg(long, value_name = "CORPUS=PATH", help_heading = "Inputs")]
    pub(crate) corpus: Vec<Named<PathBuf>>,
    /// Where one corpus's keys are, if not beside its audio
    #[arg(long, value_name = "CORPUS=PATH", help_heading = "Inputs")]
    pub(crate) keys: Vec<Named<PathBuf>>,
    /// Score one corpus on another subset than the official one
    #[arg(long, value_name = "CORPUS=SUBSET", help_heading = "Inputs")]
    pub(crate) subset: Vec<Named<String>>,
    /// Where one detector's front end is: a checkpoint, a folder or a Hugging Face name
    #[arg(long, value_name = "DETECTOR=SOURCE", help_heading = "Inputs")]
    pub(crate) pretrained: Vec<Named<String>>,
    /// Go on without a corpus's missing audio, and mark its figures as not comparable
    #[arg(long, help_heading = "Inputs")]
    pub(crate) allow_missing: bool,

    /// Keep cells that have another build, config or data, and say so in the results
    #[arg(long, help_heading = "After a change")]
    pub(crate) reuse: bool,
    /// Move such cells to superseded/, and train them again
    #[arg(long, conflicts_with = "reuse", help_heading = "After a change")]
    pub(crate) retrain: bool,
    /// Run this darboost, such as an earlier copy under bin/, and build none
    #[arg(long, value_name = "FILE", help_heading = "After a change")]
    pub(crate) binary: Option<PathBuf>,

    /// Where the cells run
    #[arg(long, value_enum, default_value_t, help_heading = "Hardware")]
    pub(crate) launcher: Launcher,
    /// Cells to train side by side [default: one for each GPU or core; no limit under Slurm]
    #[arg(long, value_name = "N", help_heading = "Hardware")]
    pub(crate) jobs: Option<NonZeroUsize>,
    #[command(flatten, next_help_heading = "Hardware")]
    pub(crate) hardware: Hardware,
    /// Build for GPUs of this compute capability [default: this machine's; under Slurm, 8.0 and up]
    #[arg(long, value_name = "N.N", conflicts_with = "binary", help_heading = "Hardware")]
    pub(crate) compute_capability: Option<Capability>,
    /// Options for sbatch
    #[arg(last = true, value_name = "SBATCH_OPTION", help_heading = "Hardware")]
    pub(crate) sbatch: Vec<OsString>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub(crate) enum Launcher {
    /// On this machine
    #[default]
    Local,
    /// As a job array, with the sbatch options that follow `--`
    Slurm,
}

/// `NAME=VALUE`.
#[derive(Clone, Debug)]
pub(crate) struct Named<T> {
    pub(crate) name: String,
    pub(crate) value: T,
}

impl<T> Named<T> {
    /// The last value that was given for `name`.
    pub(crate) fn find<'a>(given: &'a [Self], name: &str) -> Option<&'a T> {
        given.iter().rfind(|item| item.name == name).map(|item| &item.value)
    }
}

impl<T: From<String>> FromStr for Named<T> {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parts = text.split_once('=').filter(|(_, value)| !value.is_empty());
        let (name, value) = parts.ok_or("expected a name, `=` and a value")?;
        Ok(Self { name: name.to_owned(), value: value.to_owned().into() })
    }
}

pub(crate) fn anywhere(text: &str) -> Result<Pattern, PatternError> {
    match text.trim_matches('*') {
        "" => Pattern::new("*"),
        inner => Pattern::new(&format!("*{inner}*")),
    }
}

/// A command line that parses but cannot be carried out. It ends the program with status 2.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct Misuse(pub(crate) String);
