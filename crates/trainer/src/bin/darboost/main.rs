//! The `darboost` command.

mod args;
mod built_in;
mod commands;
mod evaluating;
mod findings;
mod measuring;
mod preparation;
mod process;
mod results;
mod selftest;
mod terminal;
mod verdicts;

use std::process::ExitCode;

use clap::Parser;
use darboost_experiment::Stop;
use darboost_trainer::Error;
use tracing::{error, info};

use crate::args::Args;

/// The system allocator hands large buffers back after every step, and faulting them in again can
/// take longer than the step.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let args = Args::parse();
    let progress = terminal::init();
    darboost_audio_io::hide_decoder_panics();
    let mut stop = Stop::default();
    let outcome = process::run_on_threads(args.threads, || {
        stop = Stop::on_signals()?;
        Stop::follow_stdin();
        commands::run(args.command, &stop, &progress)
    });
    progress.finish_and_clear();
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => {
            if let Some(misuse) = failure.downcast_ref::<clap::Error>() {
                misuse.exit();
            }
            if let Some(Error::Stopped) = failure.downcast_ref() {
                info!("{failure}");
                stop.exit();
            }
            let lines: Vec<_> = failure.to_string().lines().map(terminal::printable).collect();
            error!("{}", lines.join("\n"));
            ExitCode::FAILURE
        }
    }
}
