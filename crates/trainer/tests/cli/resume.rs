//! Running `train` again on the same folder.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::process::Stdio;

use crate::project::{MANIFEST, Project, training};

pub(crate) const DARBOOST: &str = "--set augmentation=darboost --set training.schedule=cosine";

#[track_caller]
pub(crate) fn assert_same_run(project: &Project, expected: &str, found: &str) {
    assert!(project.model_bytes(expected) == project.model_bytes(found), "{found}");
    let summary = |out: &str| {
        let mut history = project.history(out);
        history.iter_mut().for_each(|record| record.seconds = 0.0);
        (history, project.read_text(&format!("{out}/scores.csv")))
    };
    assert_eq!(summary(expected), summary(found));
    let state = |out| project.weights(&format!("{out}/state.safetensors"));
    assert!(state(expected) == state(found), "{found}");
}

#[test]
fn a_run_that_stops_at_any_file_resumes_to_the_same_result() {
    let project = Project::new();
    // The first epoch stays the best, so its model has to survive.
    project.swap_labels("dev");
    let arguments = format!("{DARBOOST} --set training.select=dev-loss");
    project.train("whole", &arguments);
    assert_eq!(project.metrics("whole").selected_epoch, 1);

    let files =
        "config.toml state.safetensors model.safetensors history.jsonl scores.csv metrics.json";
    for (index, file) in files.split(' ').enumerate() {
        // A folder in a file's place makes writing it fail.
        let out = format!("stopped{index}");
        let obstacle = project.path(&out).join(file);
        fs::create_dir_all(&obstacle).unwrap();
        project.fail(&training(&out, &arguments), 1, &["cannot write", file]);
        fs::remove_dir(obstacle).unwrap();

        let printed = project.train(&out, &arguments);
        assert_eq!(printed.stderr.contains("resuming"), index >= 2);
        assert_same_run(&project, "whole", &out);
    }
}

#[test]
fn a_killed_run_resumes_to_the_same_result_after_its_corpus_has_moved() {
    let project = Project::new();
    let arguments = format!("{DARBOOST} --set training.epochs=12");
    project.train("whole", &arguments);

    let mut command = project.command(&training("killed", &arguments));
    command.stdout(Stdio::null()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    let mut log = BufReader::new(child.stderr.take().unwrap()).lines();
    assert!(log.any(|line| line.unwrap().contains("epoch 2/")));
    child.kill().unwrap();
    child.wait().unwrap();

    fs::rename(project.path("corpus"), project.path("moved")).unwrap();
    let printed = project.train("killed", &format!("{arguments} --data moved"));
    assert!(!printed.stderr.contains("epoch 2/"));
    assert_same_run(&project, "whole", "killed");
}

#[test]
fn more_epochs_at_a_constant_rate_continue_a_finished_run() {
    let project = Project::new();
    let arguments = "--set augmentation=rawboost-5 --set training.select=last";
    project.train("whole", arguments);
    project.train("longer", &format!("{arguments} --set training.epochs=2"));
    let printed = project.train("longer", arguments);
    assert!(printed.stderr.contains("resuming after epoch 2"));
    assert_same_run(&project, "whole", "longer");
}

#[test]
fn more_epochs_on_a_cosine_go_on_at_the_rates_of_the_longer_one() {
    let project = Project::new();
    let rates = |out| Vec::from_iter(project.history(out).iter().map(|it| it.learning_rate));
    let longer = format!("{DARBOOST} --set training.epochs=5");
    project.train("whole", &longer);
    project.train("run", DARBOOST);
    let first_rates = rates("run");
    assert!(project.train("run", &longer).stderr.contains("the learning rate rises"));
    assert_eq!(rates("run"), [&first_rates[..], &rates("whole")[3..]].concat());
    assert_eq!(project.metrics("run").epochs_run, 5);
}

#[test]
fn a_corpus_that_is_listed_by_absolute_paths_may_move() {
    let project = Project::new();
    let manifest = project.read_text(MANIFEST);
    let list_under = |folder: &str| {
        let root = format!("\n{}/", project.path(folder).display());
        project.write("absolute.csv", manifest.trim_end().replace('\n', &root));
    };
    list_under("corpus");
    project.train("run", "--data absolute.csv --set training.epochs=2");
    fs::rename(project.path("corpus"), project.path("moved")).unwrap();
    list_under("moved");
    assert!(project.train("run", "--data absolute.csv").stderr.contains("resuming after epoch 2"));

    project.write("absolute.csv", project.read_text("absolute.csv").replace("train0", "train00"));
    project.fail(&training("run", "--data absolute.csv"), 1, &["train trials"]);
}

#[test]
fn a_finished_run_gives_its_result_without_audio_or_state() {
    let project = Project::new();
    let first = project.train("run", "--set augmentation=rawboost-5");
    project.remove("corpus/train0.wav");
    let again = project.train("run", "--set augmentation=rawboost-lnl-isd");
    assert_eq!(again.stdout, first.stdout);

    project.remove("run/state.safetensors");
    assert_eq!(project.succeed("train run/config.toml --out run").stdout, first.stdout);
    project.fail(&training("run", ""), 1, &["augmentation.name"]);
    let longer = "train run/config.toml --out run --set training.epochs=9";
    project.fail(longer, 1, &["no state to resume from"]);
}

#[test]
fn a_different_run_is_refused_and_the_difference_named() {
    let project = Project::new();
    let cosine = "--set training.schedule=cosine";
    project.train("run", cosine);
    let files = || {
        ["config.toml", "state.safetensors", "metrics.json"]
            .map(|name| project.read(&format!("run/{name}")))
    };
    let before = files();

    for (change, difference) in [
        ("--seed 7", "seed: 0 versus 7"),
        ("--set training.epochs=2", "training.epochs: 3 versus 2"),
        ("--set detector.gru_width=9", "detector.gru_width: 8 versus 9"),
        (
            "--set augmentation=darboost",
            "now):\n  augmentation.name: \"none\" versus \"darboost\"\n",
        ),
    ] {
        project.fail(&training("run", &format!("{cosine} {change}")), 1, &[difference]);
    }
    project.swap_labels("dev");
    project.drop_rows("train0.wav");
    let differences = ["dev trials", "train trials: 8 bona fide", "versus 7 bona fide"];
    let printed = project.fail(&training("run", cosine), 1, &differences);
    assert!(!printed.stderr.contains("eval trials"));
    assert!(files() == before);
}

#[test]
fn two_runs_cannot_share_a_folder() {
    let project = Project::new();
    project.write("run/.lock", "");
    let lock = File::open(project.path("run/.lock")).unwrap();
    lock.lock().unwrap();
    project.fail(&training("run", ""), 1, &["another run is using"]);
    lock.unlock().unwrap();
    project.train("run", "");
}

#[test]
fn a_config_in_the_run_folder_is_not_overwritten() {
    let project = Project::new();
    project.write("config.toml", project.read("tiny.toml"));
    project.succeed("train config.toml --out .");
    project.train(".", "--set training.epochs=4");
    assert_eq!(project.read_text("config.toml"), project.read_text("tiny.toml"));
}

#[test]
fn a_loss_that_is_not_finite_stops_training_and_spares_the_model() {
    let project = Project::new();
    project.swap_labels("dev");
    let select = "--set training.select=dev-loss";
    project.train("run", select);
    let model = project.model_bytes("run");

    project.fill_tensors("run/state.safetensors", "detector.fc1_gru", 1e30);
    project.fill_tensors("run/state.safetensors", "detector.fc2_gru", 1e30);
    let longer = training("run", &format!("{select} --set training.epochs=5"));
    project.fail(&longer, 1, &["epoch 4, at step 1", "the detector's output"]);
    assert!(project.model_bytes("run") == model);
    assert_eq!(project.history("run").len(), 3);
}

#[test]
fn a_folder_left_before_the_first_epoch_ended_is_for_that_run_alone() {
    let project = Project::new();
    project.write("first/train.log", "");
    project.train("first", "--set augmentation=darboost");
    project.write("run/config.toml", project.read("first/config.toml"));
    project.fail(&training("run", ""), 1, &["config.toml", "not written by this run"]);
    fs::rename(project.path("corpus"), project.path("moved")).unwrap();
    project.train("run", "--set augmentation=darboost --data moved");
}

#[test]
fn a_changed_eval_list_is_scored_again_with_or_without_the_state() {
    let project = Project::new();
    let manifest = project.read(MANIFEST);
    let n_scored = || {
        assert!(!project.train("run", "").stderr.contains(": loss"));
        assert!(project.train("run", "").stderr.contains("already finished"));
        let result = project.metrics("run").evaluation;
        result.n_bonafide + result.n_spoof
    };
    project.train("run", "");
    let model = project.model_bytes("run");
    for has_state in [true, false] {
        if !has_state {
            project.remove("run/state.safetensors");
        }
        project.drop_rows("eval3.wav");
        assert_eq!(n_scored(), 11);
        project.drop_rows(",eval,");
        assert_eq!(n_scored(), 6);
        project.write(MANIFEST, &manifest);
        assert_eq!(n_scored(), 12);
        assert!(project.model_bytes("run") == model);
    }
}

#[test]
fn a_deleted_model_is_rebuilt_if_the_state_has_its_weights() {
    let project = Project::new();
    let last = "--set training.select=last";
    project.train("last", last);
    let model = project.model_bytes("last");
    project.remove("last/model.safetensors");
    project.train("last", last);
    assert!(project.model_bytes("last") == model);

    project.swap_labels("dev");
    let best = "--set training.select=dev-loss";
    project.train("best", best);
    project.remove("best/model.safetensors");
    project.fail(&training("best", best), 1, &["model.safetensors", "is missing"]);
    assert_eq!(project.metrics("best").epochs_run, 3);
}
