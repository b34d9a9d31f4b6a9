//! Mistakes that must be found, and named, before any training.

use crate::project::{Project, tone, training};

#[track_caller]
fn assert_refused(project: &Project, arguments: &str, status: i32, mentions: &[&str]) {
    project.fail(&training("run", arguments), status, mentions);
    assert!(!project.path("run/config.toml").exists());
}

#[test]
fn bad_settings_are_named() {
    let project = Project::new();
    let cases: &[(&str, &[&str])] = &[
        ("augmentation=rawboost-9", &["`rawboost-9`", "rawboost-8", "darboost-paper-no-router"]),
        ("augmentation.bands=3", &["`none` has no settings", "`bands`"]),
        ("augmentation=rawboost-5 --set augmentation.bnds=3", &["`bnds`", "`bands`"]),
        ("augmentation=rawboost-5 --set augmentation.bands=0", &["`bands` is 0"]),
        ("augmentation=darboost --set augmentation.router.depth=3", &["`depth`", "router"]),
        ("augmentation=darboost --set augmentation.min_density=nan", &["`min_density`"]),
        ("detector=resnet", &["[detector]", "`resnet`", "`rawnet2`"]),
        ("detector.gru_size=3", &["[detector]", "`gru_size`"]),
        ("detector.gru_width=wide", &["gru_width: invalid type"]),
        ("detector.gru_width=0", &["[detector]", "is 0"]),
        ("training.batch_size=0", &["training.batch_size"]),
    ];
    for (setting, mentions) in cases {
        assert_refused(&project, &format!("--set {setting}"), 1, mentions);
    }
    assert_refused(&project, "--device cuda:1", 1, &["no CUDA"]);
}

#[test]
fn misuse_exits_with_2() {
    let project = Project::new();
    for flag in ["--device gpu", "--threads 0", "--set epochs", "--seed x"] {
        assert_refused(&project, flag, 2, &["invalid value"]);
    }
    project.write("bare.toml", "");
    project.fail("train bare.toml", 2, &["--data"]);
    project.fail("augment corpus out --method louder", 2, &["rawboost-1"]);
    project.fail("bench resnet-train", 2, &["rawnet2-train"]);
}

#[test]
fn unreadable_audio_in_any_split_is_found_first() {
    let project = Project::new();
    project.remove("corpus/eval3.wav");
    project.write("corpus/eval5.wav", "");
    assert_refused(&project, "", 1, &["2 of 34", "eval3.wav"]);
    project.remove("corpus/train9.wav");
    assert_refused(&project, "", 1, &["3 of 34", "train9.wav"]);
}

#[test]
fn a_split_with_one_class_is_found_first() {
    for (rows, message) in [
        ("spoof,train", "no spoof trials in the train split"),
        ("bonafide,dev", "no bonafide trials in the dev split"),
        ("spoof,eval", "no spoof trials in the eval split"),
        (",train,", "no train trials"),
    ] {
        let project = Project::new();
        project.drop_rows(rows);
        assert_refused(&project, "", 1, &["manifest.csv", message]);
    }
}

#[test]
fn a_folder_with_other_results_is_left_alone() {
    let project = Project::new();
    project.write("run/scores.csv", "kept");
    assert_refused(&project, "", 1, &["holds results"]);
}

#[test]
fn damage_that_only_the_end_of_a_run_would_meet_is_found_first() {
    let project = Project::new();
    let longer_clips = "--set data.clip_samples=40000";
    for name in ["corpus/eval3.wav", "corpus/dev2.wav"] {
        project.write_audio(name, &tone(300, 60_000), 16_000);
        let whole = project.read(name);
        project.write(name, &whole[..whole.len() / 2]);
    }
    assert_refused(&project, longer_clips, 1, &["2 of 34"]);
    // Past the first window, damage matters only in dev.
    assert_refused(&project, "", 1, &["1 of 34", "dev2.wav"]);
}

#[test]
fn an_unrelated_config_or_history_is_left_alone() {
    let project = Project::new();
    let own = project.read_text("tiny.toml");
    let configs = [("config.toml", "a = 1"), ("config.toml", &own)];
    for (name, text) in
        configs.into_iter().chain([("history.jsonl", "{}"), ("probe-clean.wav", "")])
    {
        project.write(name, text);
        project.fail(&training(".", ""), 1, &[name, "not written by this run"]);
        assert_eq!(project.read_text(name), text);
        project.remove(name);
    }
}
