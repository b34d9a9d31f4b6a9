//! Signals and kills while a cell is training.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::time::Duration;
use std::{fs, thread};

use crate::project::{Outcome, Project};

fn start(project: &Project) -> Child {
    let mut command = project.command("grid.toml --binary darboost --data calls --jobs 1");
    command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

/// Its first cell is training, and takes until `hold` is removed to save.
fn training() -> (Project, Child) {
    let project = Project::with_grid("");
    project.write("hold", "");
    let mut child = start(&project);
    while !project.path("held").exists() {
        assert!(child.try_wait().unwrap().is_none());
        thread::sleep(Duration::from_millis(10));
    }
    assert_eq!(project.calls("train").len(), 1);
    (project, child)
}

#[test]
fn sigterm_lets_the_running_cell_save_and_starts_no_other() {
    let (project, child) = training();
    let kill = format!("kill {}", child.id());
    assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    fs::remove_file(project.path("hold")).unwrap();
    let outcome = Outcome::from(child.wait_with_output().unwrap()).assert(143, &["Stopped"]);
    assert!(!outcome.stderr.contains("Failed"), "{}", outcome.stderr);
    assert_eq!(project.calls(""), ["saved"]);
}

#[test]
fn after_a_kill_the_trainer_saves_and_the_next_call_waits_for_that() {
    let (project, mut killed) = training();
    killed.kill().unwrap();
    killed.wait().unwrap();
    let mut next = start(&project);
    let mut log = BufReader::new(next.stderr.take().unwrap()).lines();
    assert!(log.any(|line| line.unwrap().starts_with("Waiting for")));
    assert_eq!(project.calls("train").len(), 0);
    fs::remove_file(project.path("hold")).unwrap();
    assert!(next.wait_with_output().unwrap().status.success());
    assert_eq!(project.calls("")[0], "saved");
    assert_eq!(project.finished(), ["none 1", "none 2"]);
}
