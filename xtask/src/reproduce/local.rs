//! Running jobs on this machine.

use anyhow::Result;
use darboost_experiment::Stop;

use super::job::Job;
use super::plan::Plan;
use super::progress::Progress;
use super::results::Results;
use super::{count, devices, pool};
use crate::binary::Binary;

/// After Ctrl-C or SIGTERM, this waits for the running jobs to save, and ends the process.
pub(super) fn run(
    plan: &Plan,
    binary: &Binary,
    jobs: &[&Job],
    results: &mut Results,
    stop: &Stop,
) -> Result<()> {
    let slots = plan.flags.hardware.slots(binary, plan.flags.jobs, jobs.len(), devices::cores())?;
    let (cells, out) = (count(jobs.len(), "cell"), plan.out.display());
    eprintln!("Running {cells} in {out}: {}", devices::describe(&slots));
    let mut progress = Progress::of(jobs);
    stop.defer();
    pool::run(
        jobs,
        &slots,
        |job, slot| job.run(slot, stop),
        |ended| match ended {
            Some((_, Err(_))) if stop.is_requested() => {}
            Some((job, outcome)) => results.end_job(job, outcome, &mut progress),
            None => progress.refresh(),
        },
    );
    if stop.is_requested() {
        drop(progress);
        eprintln!("Stopped; run the same command to go on");
        stop.exit();
    }
    Ok(())
}
