//! Model and state files: those of version 1, which every release must open, and damaged ones.

use std::fs;
use std::path::Path;

use darboost_experiment::Evaluation;

use crate::project::Project;

const MODEL: &str = "model.safetensors";
const STATE: &str = "state.safetensors";
const EVALUATE: &str = "evaluate model.safetensors --data . --split dev --json";
pub(crate) const RESUME: &str = "train config.toml --data . --out . --set training.epochs=2";

/// One epoch with DAR-Boost, with its config and corpus, and an imported, calibrated model.
/// Never regenerate these files.
pub(crate) fn version_1() -> Project {
    let project = Project::empty();
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/v1");
    for entry in fs::read_dir(fixtures).unwrap().map(Result::unwrap) {
        project.write(entry.file_name().to_str().unwrap(), fs::read(entry.path()).unwrap());
    }
    project
}

/// Changes a piece of a file's header to another of the same length.
fn patch(project: &Project, file: &str, from: &str, to: &str) {
    let mut bytes = project.read(file);
    let start = bytes.windows(from.len()).position(|it| it == from.as_bytes());
    bytes[start.unwrap()..][..from.len()].copy_from_slice(to.as_bytes());
    project.write(file, bytes);
}

#[test]
fn a_version_1_model_scores_as_when_it_was_trained() {
    let project = version_1();
    let dev: Evaluation = serde_json::from_str(&project.succeed(EVALUATE).stdout).unwrap();
    assert!((dev.eer_threshold - 0.384_914).abs() < 1e-4, "{dev:?}");
    project.succeed("augment a.wav out.wav --method darboost --model model.safetensors");
}

#[test]
fn a_version_1_calibration_still_applies() {
    let result = &version_1().json_lines("score calibrated.safetensors c.wav")[0];
    assert!((result["score"].as_f64().unwrap() - 1.9459).abs() < 1e-3, "{result}");
    assert!(result["verdict"] == "bonafide" && result["trained_on"] == "tones", "{result}");
}

#[test]
fn a_version_1_state_resumes() {
    let project = version_1();
    assert!(project.succeed(RESUME).stderr.contains("resuming after epoch 1"));
    assert_eq!(project.history(".").len(), 2);
}

#[test]
fn a_version_1_darboost_is_the_papers_recipe() {
    let project = version_1();
    for file in [MODEL, STATE] {
        patch(&project, file, r#"darboost-paper\""#, r#"darboost\"      "#);
    }
    patch(&project, "config.toml", r#"darboost-paper""#, r#"darboost"      "#);
    project.succeed("augment a.wav out.wav --method darboost --model model.safetensors");
    assert!(project.succeed(RESUME).stderr.contains("resuming after epoch 1"));
}

/// It is that of version 1, stopped after the step of its second epoch. Never regenerate it.
#[test]
fn a_version_2_state_resumes_within_its_epoch() {
    let project = version_1();
    project.write(STATE, include_bytes!("../fixtures/v2/state.safetensors"));
    let weights = project.weights(STATE);
    assert!(project.succeed(RESUME).stderr.contains("resuming after step 1 of epoch 2"));
    assert!(project.weights(STATE) == weights);
    let history = project.history(".");
    assert!(history.len() == 2 && history[1].train_loss > 0.0, "{history:?}");
}

#[test]
fn a_newer_version_is_refused() {
    let project = version_1();
    for (file, command) in [(MODEL, EVALUATE), (STATE, RESUME)] {
        patch(&project, file, r#"\"version\":1"#, r#"\"version\":9"#);
        project.fail(command, 1, &[file, "newer darboost", "version 9"]);
    }
}

#[test]
fn damaged_models_are_refused() {
    let project = version_1();
    let model = project.read(MODEL);
    let invalid = "model.safetensors: not a valid darboost model file";
    for contents in [&[][..], &model[..100], &model[..model.len() - 1], &project.read("a.wav")] {
        project.write(MODEL, contents);
        project.fail(EVALUATE, 1, &[invalid]);
    }
    project.write(MODEL, project.read(STATE));
    project.fail(EVALUATE, 1, &[invalid, "it is a state file"]);

    project.write(MODEL, &model);
    project.fill_tensors(MODEL, "detector.fc2_gru.bias", f32::NAN);
    project.fail(EVALUATE, 1, &[MODEL, "`detector.fc2_gru.bias` is not finite"]);
    patch(&project, MODEL, "detector.fc2_gru.bias", "detector.fc2_gru.bios");
    project.fail(EVALUATE, 1, &[MODEL, "fc2_gru.bi"]);
}
