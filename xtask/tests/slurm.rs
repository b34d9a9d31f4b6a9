//! `reproduce --launcher slurm` against a real cluster, through a preemption and two time limits.
//!
//!     .ci/with-slurm cargo test --release --package xtask --test slurm
#![cfg(test)]
#![cfg(unix)]

mod project;

use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use darboost_tests::miniature;

use self::project::{OUT, Outcome, Project, TINY_RAWNET2};

const CELLS: [&str; 2] = ["rawnet2/none/seed-0", "rawnet2/darboost/seed-0"];
/// The signal comes at once if a job's limit is cut to below five minutes.
const ON_SLURM: &str = "--binary stalling --launcher slurm -- --time=30 --signal=B:USR1@300";
const PATIENCE: Duration = Duration::from_secs(240);

/// The real trainer, which stalls after one more epoch in each of its first two attempts, so that
/// the test decides when it is interrupted. In DAR-Boost's third attempt it stalls from the start.
const STALLING: &str = r#"
[ "$1" = train ] || exec "$darboost" "$@"
echo >>"$4/attempts"
attempt=$(wc -l <"$4/attempts")
case $attempt:$4 in
[12]:*)
    "$darboost" "$@" --set training.epochs="$attempt" || exit
    rm "$4/metrics.json" "$4/scores.csv"
    ;;
3:*/darboost/seed-0) ;;
*) exec "$darboost" "$@" ;;
esac
touch "$4/stalled-$attempt"
cat
exit 143
"#;

fn slurm(command: &str) -> String {
    let mut words = command.split(' ');
    let output = Command::new(words.next().unwrap()).args(words).output().unwrap();
    Outcome::from(output).assert(0, &[]).stdout
}

fn wait_until_stalled(project: &Project, reproduce: &mut Child, attempt: usize) {
    let started = Instant::now();
    while !CELLS.iter().all(|cell| project.out(&format!("{cell}/stalled-{attempt}")).exists()) {
        let is_waiting = reproduce.try_wait().unwrap().is_none() && started.elapsed() < PATIENCE;
        assert!(is_waiting, "{}", slurm("scontrol show job"));
        thread::sleep(Duration::from_millis(100));
    }
}

fn only_file(folder: PathBuf, pattern: &str) -> PathBuf {
    let pattern = format!("{}/{pattern}", glob::Pattern::escape(folder.to_str().unwrap()));
    let found: Vec<_> = glob::glob(&pattern).unwrap().flatten().collect();
    assert_eq!(found.len(), 1, "{found:?}");
    found[0].clone()
}

#[test]
fn a_grid_survives_preemption_time_limits_and_its_own_interruption() {
    assert!(env::var_os("DARBOOST_SLURM_DIR").is_some(), "run this under .ci/with-slurm");
    let project = Project::new();
    for corpus in ["asvspoof2019-la", "in-the-wild"] {
        miniature::write(corpus, &project.path("data")).unwrap();
    }
    let grid = "augmentations = ['none', 'darboost']\nevaluate = ['in-the-wild']\n[overrides]\n\
                data = { corpus = 'asvspoof2019-la', clip_samples = 900 }\n\
                training = { epochs = 3, batch_size = 4 }\n";
    project.write("grid.toml", &(grid.to_owned() + &TINY_RAWNET2.join("\n")));
    let grid = "grid.toml --data data --threads 1 --device cpu";

    // The same grid without a cluster or an interruption, which also builds the trainer.
    project.run(grid).assert(0, &[]);
    fs::rename(project.path(OUT), project.path("local")).unwrap();
    let darboost = only_file(project.path("local/bin"), "darboost-????????????");
    project.write_program("stalling", &format!("#!/bin/sh\ndarboost={darboost:?}{STALLING}"));

    let on_slurm = format!("{grid} {ON_SLURM}");
    project.run(&format!("{on_slurm} --partition=absent")).assert(1, &["no job was submitted"]);
    let mut first = project.command(&on_slurm).spawn().unwrap();
    wait_until_stalled(&project, &mut first, 1);
    first.kill().unwrap();
    first.wait().unwrap();
    project.run(&format!("{grid} --binary stalling")).assert(1, &["queue holds 2 cells"]);
    let mut second = project.command(&on_slurm);
    let mut second = second.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();

    slurm("sbatch --partition=urgent --ntasks=2 --output=/dev/null --wrap=true");
    wait_until_stalled(&project, &mut second, 2);
    let tasks = slurm("squeue --noheader --partition=main --array --format=%i");
    assert_eq!(tasks.lines().count(), 2, "{tasks}");
    for task in tasks.lines() {
        slurm(&format!("scontrol update JobId={task} TimeLimit=4"));
    }

    let parts = ["already holds 2 cells", "1 of 2 cells failed", "too short to save any work"];
    let outcome = Outcome::from(second.wait_with_output().unwrap()).assert(1, &parts);
    assert!(!outcome.stderr.contains("Submitted"), "{}", outcome.stderr);
    assert_eq!(
        project.rows(&["augmentation", "corpus"]),
        ["none asvspoof2019-la", "none in-the-wild"]
    );
    let log = fs::read_to_string(only_file(project.out("slurm"), "*/0.log")).unwrap();
    assert!(log.contains("PREEMPTION") && log.contains("requeueing"), "{log}");

    project.run(&on_slurm).assert(0, &["Submitted 1 cell as"]);
    for cell in CELLS {
        assert!(project.read_out(&format!("{cell}/train.log")).contains("resuming after epoch 2"));
        for scores in ["scores.csv", "evaluations/in-the-wild.csv"] {
            let local = fs::read_to_string(project.path("local").join(cell).join(scores)).unwrap();
            assert_eq!(project.read_out(&format!("{cell}/{scores}")), local);
        }
    }
}
