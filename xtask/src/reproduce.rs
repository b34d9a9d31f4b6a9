//! `cargo xtask reproduce`: trains the cells of a grid and tabulates them.
//!
//! A [`Plan`] turns the command line into cells. A [`Survey`] finds their inputs, and makes each
//! cell a [`Job`]: a statement of what its folder should hold, which does whatever is lacking. A
//! launcher runs the jobs, and [`Results`] reads the folders.

mod devices;
mod estimate;
mod files;
mod fingerprint;
mod inputs;
mod job;
mod local;
mod log;
mod plan;
mod pool;
mod progress;
mod record;
mod results;
mod slurm;
mod survey;
mod target;

use std::io::{self, Write};

use anyhow::{Result, ensure};
use darboost_experiment::Stop;

pub(crate) use self::devices::Hardware;
use self::job::Job;
use self::plan::Plan;
use self::results::Results;
pub(crate) use self::slurm::run_task as run_slurm_task;
use self::survey::Survey;
use crate::binary::Binary;
use crate::flags::{Launcher, Reproduce};
use crate::synthetic;

/// The folder of the copied binaries, and the name of the trainer's copies in it.
const BIN: &str = "bin";
const TRAINER: &str = "darboost";
const LOCK: &str = ".reproduce.lock";

pub(crate) fn run(mut flags: Reproduce) -> Result<()> {
    let stop = Stop::on_signals()?;
    let cuda = if flags.binary.is_some() { None } else { target::cuda(&flags)? };
    // A dry run for a cluster is timed on whatever this machine has.
    if cuda.is_some() && !(flags.dry_run && flags.launcher == Launcher::Slurm) {
        flags.hardware.require_gpu();
    }
    let plan = Plan::new(&flags)?;
    let binary =
        || flags.binary.as_deref().map_or_else(|| Binary::build(cuda.as_ref()), Binary::open);
    if flags.dry_run {
        let survey = Survey::new(&plan, &binary()?)?;
        io::stdout().write_all(survey.describe().as_bytes())?;
        return Ok(io::stdout().write_all(estimate::describe(&survey)?.as_bytes())?);
    }

    results::refuse_foreign_files(&plan.out)?;
    let _lock = files::lock(&plan.out, LOCK, "another `reproduce`")?;
    let binary = binary()?.copy_into(&plan.out.join(BIN), TRAINER)?;
    if let Some(dir) = &plan.generated {
        eprintln!("Generating a synthetic corpus in {}", dir.display());
        synthetic::generate(dir, synthetic::Size::QUICK)?;
    }
    let mut survey = Survey::new(&plan, &binary)?;
    survey.prepare()?;
    for warning in survey.lacks.iter().map(|lack| &lack.message).chain(&survey.discrepancies) {
        eprintln!("warning: {warning}");
    }

    let mut results = Results::new(&survey)?;
    results.save()?;
    let jobs: Vec<&Job> = survey.open_cells().map(|entry| &entry.job).collect();
    if !jobs.is_empty() {
        results.warn_of_refusals();
        match flags.launcher {
            Launcher::Local => {
                ensure!(
                    survey.queued.is_empty(),
                    "Slurm's queue holds {} of {}; pass --launcher slurm, or cancel them",
                    count(survey.queued.len(), "cell"),
                    plan.out.display()
                );
                local::run(&plan, &binary, &jobs, &mut results, &stop)?;
            }
            Launcher::Slurm => slurm::run(&plan, &jobs, &survey.queued, &mut results)?,
        }
    }
    results.conclude(&mut io::stdout())
}

fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// A heading, with the lines of `detail` indented under it.
fn indented(heading: &str, detail: &str) -> String {
    format!("{heading}\n{}", detail.trim_end()).replace('\n', "\n    ")
}
