//! Running `train` again with other audio or more epochs, and what becomes of a finished result.

use std::fs;

use crate::project::{Project, tone, training};
use crate::resume::assert_same_run;

const RESULT: [&str; 2] = ["scores.csv", "metrics.json"];

fn result(project: &Project, folder: &str) -> [Vec<u8>; 2] {
    RESULT.map(|name| project.read(&format!("{folder}/{name}")))
}

#[test]
fn other_audio_under_the_same_list_is_refused_or_scored_again() {
    let project = Project::new();
    project.train("run", "");
    let first = result(&project, "run");
    // It keeps its size.
    let replace = |name: &str| {
        let earlier = project.read(name);
        project.write_audio(name, &tone(1_000, 500), 16_000);
        assert_eq!(project.read(name).len(), earlier.len());
        earlier
    };
    for split in ["train", "dev"] {
        let name = format!("corpus/{split}0.wav");
        let earlier = replace(&name);
        for arguments in ["", "--set training.epochs=4"] {
            project.fail(&training("run", arguments), 1, &[&format!("{split} audio")]);
        }
        project.write(&name, earlier);
    }
    assert!(project.train("run", "").stderr.contains("already finished"));

    replace("corpus/eval0.wav");
    let log = project.train("run", "").stderr;
    assert!(log.contains("superseded") && !log.contains(": loss"), "{log}");
    assert!(result(&project, "run/superseded/1") == first);
    project.train("fresh", "");
    assert_same_run(&project, "fresh", "run");

    project.remove("corpus/eval0.wav");
    assert!(project.train("run", "").stderr.contains("the eval audio cannot all be read"));
}

#[test]
fn each_replaced_result_is_kept_and_so_are_replaced_weights() {
    let project = Project::new();
    let train = |epochs| {
        project.train("run", &format!("--set training.select=last --set training.epochs={epochs}"));
        (result(&project, "run"), project.model_bytes("run"))
    };
    let (first, model) = train(2);
    let (second, _) = train(4);
    project.drop_rows("eval3.wav");
    train(4);
    assert!(result(&project, "run/superseded/1") == first);
    assert!(project.model_bytes("run/superseded/1") == model);
    assert!(result(&project, "run/superseded/2") == second);
    assert_eq!(fs::read_dir(project.path("run/superseded")).unwrap().count(), 2);
}

#[test]
fn a_result_stands_while_more_epochs_do_no_better_and_is_not_taken_for_theirs() {
    let project = Project::new();
    project.swap_labels("dev");
    let select = "--set training.select=dev-loss";
    project.train("run", select);
    let before = (result(&project, "run"), project.model_bytes("run"));

    let longer = format!("{select} --set training.epochs=5");
    project.write("run/superseded", "a file in the folder's place");
    project.fail(&training("run", &longer), 1, &["superseded"]);
    assert_eq!(project.history("run").len(), 5);
    assert!((result(&project, "run"), project.model_bytes("run")) == before);

    project.remove("run/superseded");
    project.train("run", &longer);
    assert_eq!(project.metrics("run").epochs_run, 5);
}

#[test]
fn more_epochs_change_nothing_after_an_early_stop() {
    let project = Project::new();
    project.swap_labels("dev");
    let train = |epochs| {
        let patience = "--set training.select=dev-loss --set training.patience=1";
        project.train("run", &format!("{patience} --set training.epochs={epochs}")).stderr
    };
    assert!(train(20).contains("stopped early"));
    for (has_state, dropped) in [(true, "eval3.wav"), (false, "eval4.wav")] {
        if !has_state {
            project.remove("run/state.safetensors");
        }
        assert!(train(30).contains("already finished"));
        project.drop_rows(dropped);
        assert!(train(30).contains("superseded"));
        for epochs in [30, 20] {
            assert!(train(epochs).contains("already finished"));
        }
    }
}
