//! `evaluate` and `metrics`.

use darboost_experiment::Evaluation;

use crate::project::{MANIFEST, Project};

const EVALUATE: &str = "evaluate run/model.safetensors --data corpus";

#[track_caller]
fn evaluation(project: &Project, arguments: &str) -> Evaluation {
    serde_json::from_str(&project.succeed(&format!("{arguments} --json")).stdout).unwrap()
}

#[test]
fn train_evaluate_and_metrics_agree() {
    let project = Project::new();
    project.train("run", "--set augmentation=darboost");
    let expected = project.metrics("run").evaluation;

    assert_eq!(evaluation(&project, &format!("{EVALUATE} --scores new/s.csv")), expected);
    assert_eq!(project.read_text("new/s.csv"), project.read_text("run/scores.csv"));
    assert_eq!(evaluation(&project, "metrics new/s.csv"), expected);
    assert_eq!(evaluation(&project, "metrics new/s.csv --key corpus"), expected);

    // So dev was scored without augmentation during training too.
    let dev = evaluation(&project, &format!("{EVALUATE} --split dev"));
    // With balanced classes, Cllr is the cross-entropy in bits.
    let dev_loss = project.history("run")[project.metrics("run").selected_epoch - 1].dev_loss;
    assert!((dev_loss.unwrap() - dev.cllr * 2_f64.ln()).abs() < 1e-5);
}

#[test]
fn a_manifest_without_splits_is_scored_whole() {
    let project = Project::new();
    project.train("run", "");
    project.write(MANIFEST, "path,label\ndev0.wav,real\ndev1.wav,fake\neval1.wav,fake\n");
    let result = evaluation(&project, EVALUATE);
    assert_eq!((result.n_bonafide, result.n_spoof), (1, 2));
    project.fail(&format!("{EVALUATE} --split eval"), 1, &["no eval trials"]);
}

#[test]
fn scores_replace_no_input_and_no_result_unasked() {
    let project = Project::new();
    project.train("run", "");
    project.write("old.csv", "kept");
    project.fail(&format!("{EVALUATE} --scores old.csv"), 1, &["--force"]);
    assert_eq!(project.read_text("old.csv"), "kept");
    for input in [MANIFEST, "run/../run/model.safetensors", "corpus/eval0.wav"] {
        project.fail(&format!("{EVALUATE} --scores {input} --force"), 1, &["is an input"]);
    }
    project.succeed(&format!("{EVALUATE} --scores old.csv --force"));
    assert_eq!(project.read_text("old.csv"), project.read_text("run/scores.csv"));
}

#[test]
fn degraded_pools_every_value_but_clean_and_counts_no_trial_twice() {
    let project = Project::empty();
    project.write(
        "scores.csv",
        "id,label,score,channel,codec,room\n\
         a,bonafide,9,clean,clean,hall\nb,spoof,-9,clean,clean,hall\n\
         c,bonafide,1,phone,clean,hall\nd,spoof,0,phone,mp3,car\n\
         e,bonafide,3,noise,clean,car\nf,spoof,2,noise,opus,car\n",
    );
    let conditions = evaluation(&project, "metrics scores.csv").conditions;
    let degraded = |name: &str| {
        let result = conditions[name].get("degraded")?;
        Some((result.n_bonafide, result.n_spoof))
    };
    assert_eq!(["channel", "codec", "room"].map(degraded), [Some((2, 2)), Some((3, 2)), None]);
    let eers = ["phone", "noise", "degraded"].map(|value| conditions["channel"][value].eer);
    assert_eq!(eers, [0.0, 0.0, 0.5]);
}

#[test]
fn closed_pipes_are_no_failure() {
    let project = Project::new();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut command = project.command("train tiny.toml --out run");
    command.stdout(writer.try_clone().unwrap()).stderr(writer);
    assert!(command.status().unwrap().success());
}

#[test]
fn a_column_that_is_left_out_is_logged() {
    let project = Project::empty();
    let row = |index: usize| format!("t{index},{},{index},s{index}\n", ["real", "fake"][index % 2]);
    let rows: String = (0..30).map(row).collect();
    project.write("scores.csv", format!("id,label,score,source\n{rows}"));
    let log = project.succeed("metrics scores.csv").stderr;
    assert!(log.contains("\"source\": its 30 values"), "{log}");
}

#[test]
fn the_words_of_options_take_any_letter_case() {
    let project = Project::new();
    project.train("run", "");
    let options = "--corrupt Telephone,ALL --device CPU --precision F32";
    let [mixed, lower] = [options, &options.to_lowercase()]
        .map(|options| project.succeed(&format!("{EVALUATE} {options}")).stdout);
    assert_eq!(mixed, lower);
    project.succeed("augment corpus/dev0.wav mixed.wav --method RawBoost-5");
    project.succeed("augment corpus/dev0.wav lower.wav --method rawboost-5");
    assert!(project.read("mixed.wav") == project.read("lower.wav"));
}
