//! One task of a job array, on its node.

use std::num::NonZeroUsize;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant, SystemTime};
use std::{env, thread};

use anyhow::{Context, Result, anyhow, ensure};
use darboost_experiment::Stop;

use super::{Array, JOBS, failure_file, squeue};
use crate::process::output_of;
use crate::reproduce::devices;
use crate::reproduce::files::{read_json, write_text};
use crate::reproduce::job::Job;

const TICK: Duration = Duration::from_millis(100);
/// Of the minute before the time limit, what the trainer gets to save before the job is requeued.
const SAVING_TIME: Duration = Duration::from_secs(45);

/// Slurm kills the trainer when this returns.
pub(crate) fn run_task(dir: &Path, index: usize) -> Result<()> {
    let outcome = work(dir, index);
    if let Err(error) = &outcome {
        write_text(&failure_file(dir, index), &format!("{error:#}"))?;
    }
    outcome
}

fn work(dir: &Path, index: usize) -> Result<()> {
    let is_ending = Arc::new(AtomicBool::new(false));
    let stop = Stop::on_signals()?;
    stop.defer();
    #[cfg(unix)]
    signal_hook::flag::register(signal_hook::consts::SIGUSR1, Arc::clone(&is_ending))?;

    let Array { mut hardware, jobs } =
        read_json(&dir.join(JOBS))?.context("the job list is gone")?;
    let job = jobs.into_iter().nth(index).context("the job list has no such task")?;
    let allotted = env::var("SLURM_CPUS_ON_NODE").ok().and_then(|cores| cores.parse().ok());
    let cores = allotted.unwrap_or_else(devices::cores);
    if env::var_os("SLURM_JOB_GPUS").is_some() {
        hardware.require_gpu();
    }
    let slot = hardware.slots(&job.binary, Some(NonZeroUsize::MIN), 1, cores)?.swap_remove(0);
    eprintln!("Running {} on {slot}; the log is {}", job.name, job.folder().log().display());

    let start = progress(&job);
    let (running, stopping) = (job.clone(), stop.clone());
    let worker = thread::spawn(move || running.run(&slot, &stopping));
    wait_until(|| worker.is_finished() || is_ending.load(Ordering::Relaxed));
    if !worker.is_finished() {
        let asked = Instant::now();
        stop.request();
        wait_until(|| worker.is_finished() || asked.elapsed() > SAVING_TIME);
        if !stop.is_signalled() && !job.is_done() {
            requeue(progress(&job) != start)?;
            wait_until(|| stop.is_signalled());
        }
    }
    let outcome = worker.join().map_err(|_| anyhow!("the job panicked"))?;
    // Preempted, requeued or cancelled: the trainer may get the signal first, and has not failed.
    thread::sleep(TICK);
    if stop.is_signalled() { Ok(()) } else { outcome }
}

fn wait_until(is_over: impl Fn() -> bool) {
    while !is_over() {
        thread::sleep(TICK);
    }
}

/// Changes whenever something is saved that a later attempt need not repeat.
fn progress(job: &Job) -> (Vec<Option<SystemTime>>, Option<(bool, usize)>) {
    let results = job.check().ok().map(|it| (job.is_trained(&it), job.unscored(&it).len()));
    (job.save_times(), results)
}

/// Every attempt has the same time, so one that saved nothing would be repeated for ever.
fn requeue(has_advanced: bool) -> Result<()> {
    // SLURM_JOB_ID is the whole array's for one of its tasks.
    let id = format!("{}_{}", env::var("SLURM_ARRAY_JOB_ID")?, env::var("SLURM_ARRAY_TASK_ID")?);
    // Some sites send the same signal before they preempt a job.
    let is_preempted = || {
        let time = output_of(squeue().args(["--Format=PreemptTime", "--jobs", &id]));
        time.is_ok_and(|time| time.contains(|letter: char| letter.is_ascii_digit()))
    };
    ensure!(
        has_advanced || is_preempted(),
        "the time limit is too short to save any work; give sbatch a longer --time"
    );
    eprintln!("The job's time is up; requeueing it");
    let requeued = output_of(Command::new("scontrol").args(["requeue", &id]));
    requeued.map(drop).context("the job's time is up, and it cannot be requeued; run this again")
}
