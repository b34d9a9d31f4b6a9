//! Running again after the config, the data or the build has changed.

use std::fs;

use crate::TRAINER;
use crate::project::{OUT, Project};

const CELL: &str = "rawnet2/none/seed-1";

/// Its first seed is finished.
fn started() -> Project {
    let project = Project::with_grid("");
    project.reproduce("--seeds 1").assert(0, &[]);
    assert_eq!(project.calls("train").len(), 1);
    project
}

/// The trainer is no longer the one that finished the first seed.
fn rebuilt() -> Project {
    let project = started();
    project.write_program("darboost", &format!("{TRAINER}# A later build.\n"));
    project
}

#[test]
fn a_result_of_another_config_is_neither_shown_nor_lost() {
    let project = started();
    let changed = "--set training.batch_size=2";
    let refusal = ["training.batch_size: 32 versus 2", "--retrain"];
    assert_eq!(project.reproduce(&format!("--seeds 1 {changed}")).assert(1, &refusal).stdout, "");
    assert_eq!(project.finished(), ["none 1"]);

    project.reproduce(&format!("--only seed-2 {changed}")).assert(0, &["Changed from the grid"]);
    assert_eq!(project.finished(), ["none 2"]);
    project.reproduce("--seeds 1").assert(0, &[]);
    assert_eq!(project.finished(), ["none 1"]);

    project.reproduce("--reuse").assert(0, &["Reused in spite of a change"]);
    assert_eq!(project.finished(), ["none 1", "none 2"]);
    assert_eq!(project.calls("train").len(), 1);
}

#[test]
fn data_may_move_but_not_change() {
    let project = started();
    fs::rename(project.path("calls"), project.path("moved")).unwrap();
    project.reproduce("--seeds 1 --data moved").assert(0, &[]);
    project.write("moved/a", "another recording");
    project.reproduce("--seeds 1 --data moved").assert(1, &["or their audio, are different"]);
    assert_eq!(project.calls("train").len(), 0);
}

#[test]
fn another_eval_split_or_more_epochs_carry_the_run_on_and_keep_its_earlier_result() {
    let project = started();
    project.write("calls/d", "another recording");
    project.reproduce("--seeds 1").assert(0, &[]);
    project.reproduce("--seeds 1 --set training.epochs=101").assert(0, &[]);
    assert_eq!(project.calls("train").len(), 2);
    for kept in ["1/*/metrics.json", "2/*/metrics.json", "1/*/model.safetensors"] {
        assert!(project.out("superseded").join(kept.replace('*', CELL)).is_file(), "{kept}");
    }
}

#[test]
fn a_cosine_that_was_stretched_is_named_in_the_results() {
    let project = Project::with_grid("overrides.training.schedule = 'cosine'");
    project.reproduce("--seeds 1").assert(0, &[]);
    let note = format!("began as one of 100 epochs): {CELL}.");
    project.reproduce("--set training.epochs=101").assert(0, &[&note]);
    assert_eq!(project.calls("train").len(), 3);
}

#[test]
fn a_corpus_that_is_listed_by_absolute_paths_may_move() {
    let project = Project::with_grid("");
    let manifest = fs::read_to_string(project.path("calls/manifest.csv")).unwrap();
    for (from, to) in [("calls", "first"), ("first", "second")] {
        fs::rename(project.path(from), project.path(to)).unwrap();
        let root = format!("\n{}/", project.path(to).display());
        project.write("absolute.csv", &manifest.trim_end().replace('\n', &root));
        project.reproduce("--data absolute.csv").assert(0, &[]);
    }
    assert_eq!(project.calls("train").len(), 2);
}

#[test]
fn results_that_no_grid_wrote_are_left_alone() {
    let project = Project::with_grid("");
    project.write(&format!("{OUT}/results.md"), "mine");
    project.reproduce("").assert(1, &["results.md was not written by a grid"]);
    assert_eq!(project.read_out("results.md"), "mine");
}

#[test]
fn a_rebuild_stops_the_grid_and_the_earlier_build_can_finish_it() {
    let project = rebuilt();
    let refusal = project.reproduce("").assert(1, &["1 cell of build", "--reuse", "--retrain"]);
    assert_eq!(project.calls("train").len(), 0);

    let advice = refusal.stderr.split("--binary ").nth(1).unwrap();
    let earlier = advice.split("   go on").next().unwrap();
    let mut command = project.command("grid.toml --data calls --binary");
    assert!(command.arg(earlier).output().unwrap().status.success());
    let builds = project.rows(&["revision"]);
    assert_eq!(builds[0], builds[1]);
}

#[test]
fn mixed_builds_are_named() {
    let project = rebuilt();
    project.reproduce("--reuse").assert(0, &["The runs come from different builds"]);
    assert_eq!(project.calls("train").len(), 1);
    let builds = project.rows(&["revision"]);
    assert_ne!(builds[0], builds[1]);
}

#[test]
fn retraining_keeps_the_earlier_run() {
    let project = rebuilt();
    let earlier = project.read_out(&format!("{CELL}/cell.json"));
    project.reproduce("--retrain").assert(0, &["Moved 1 cell"]);
    assert_eq!(project.read_out(&format!("superseded/1/{CELL}/cell.json")), earlier);
    project.reproduce("--retrain").assert(0, &[]);
    assert_eq!(project.calls("train").len(), 2);
}

#[test]
fn a_run_without_a_record_is_used_only_on_request() {
    let project = started();
    fs::remove_file(project.out(&format!("{CELL}/cell.json"))).unwrap();
    project.reproduce("--seeds 1").assert(1, &["no record"]);
    project.reproduce("--seeds 1 --reuse").assert(0, &["Reused in spite of a change"]);
    assert_eq!(project.calls("train").len(), 0);
}
