//! Project tasks, run as `cargo xtask TASK`.

#![expect(clippy::print_stderr, reason = "a command-line tool")]

mod bench;
mod binary;
mod cuda;
mod flags;
mod gpu_check;
mod peers;
mod picture;
mod process;
mod reproduce;
mod synthetic;

use std::env;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;

use crate::flags::{Misuse, Task};

fn main() -> ExitCode {
    let outcome = match Task::parse() {
        Task::Reproduce(flags) => reproduce::run(*flags),
        Task::Bench(flags) => bench::run(&flags),
        Task::FmaPeak { threads } => bench::print_fma_peak(threads),
        Task::GpuCheck(flags) => gpu_check::bundle(&flags),
        Task::GpuCheckRun(flags) => gpu_check::run(&flags),
        Task::Picture => picture::draw(),
        Task::SlurmCell { array, index } => reproduce::run_slurm_task(&array, index),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::from(if error.is::<Misuse>() { 2 } else { 1 })
        }
    }
}

/// The top of the checkout.
fn project_root() -> PathBuf {
    // Cargo's value at run time is right even if the checkout has moved since the build.
    let xtask = env::var_os("CARGO_MANIFEST_DIR").unwrap_or(env!("CARGO_MANIFEST_DIR").into());
    let mut root = PathBuf::from(xtask);
    root.pop();
    root
}
