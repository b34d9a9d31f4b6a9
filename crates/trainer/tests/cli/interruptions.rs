//! Kills, signals and stops at any moment of `train` and `evaluate`.

use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};
use std::time::Instant;

use darboost_corpus::{Manifest, Split};
use darboost_experiment::{Config, RunFolder, Stop};
use darboost_tests::kills::kill_fifty_times;
use darboost_trainer::candle_core::Device;
use darboost_trainer::indicatif::ProgressBar;
use darboost_trainer::{
    Corruptions, Error, Journal, Model, Run, Saving, calibrate, score_corrupted,
};

use crate::project::{MANIFEST, Project, tone, training};
use crate::resume::{DARBOOST, assert_same_run};

const SIGINT: i32 = 2;
/// This also makes a batch of scoring that small.
const TWO_AT_A_TIME: &str = "training.micro_batch_size=2";

/// Work under it saves after one batch, and ends.
fn already_stopped() -> Saving {
    let saving = Saving::default();
    saving.stop.request();
    saving
}

fn hidden_files(project: &Project, folder: &str) -> Vec<String> {
    let entries = fs::read_dir(project.path(folder)).unwrap();
    let names = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
    names.filter(|name| name.starts_with('.') && name != ".lock").collect()
}

#[test]
fn fifty_kills_at_random_moments_change_no_result() {
    let project = Project::new();
    // With a save after every batch, many kills fall within one.
    let arguments = format!("{DARBOOST} --save-every 0");
    let start = Instant::now();
    project.train("whole", &arguments);
    let longest_life = start.elapsed() / 2;
    let finish = || {
        let log = project.train("killed", &arguments).stderr;
        assert_same_run(&project, "whole", "killed");
        assert_eq!(hidden_files(&project, "killed"), [""; 0]);
        fs::remove_dir_all(project.path("killed")).unwrap();
        log.contains("resuming after")
    };
    let command = project.command(&training("killed", &arguments));
    kill_fifty_times(command, longest_life, finish).unwrap();
}

#[test]
fn a_run_that_is_stopped_after_every_batch_ends_as_an_unbroken_one() {
    let project = Project::new();
    let settings = ["augmentation=darboost", "training.schedule=cosine", TWO_AT_A_TIME];
    let run = |out| Run {
        config: Config::load(project.path("tiny.toml"), &settings.map(|it| it.parse().unwrap()))
            .unwrap(),
        data: project.path("corpus"),
        folder: RunFolder::new(project.path(out)),
        init: None,
        config_file: None,
    };
    let train = |out, saving| run(out).train_with(&Device::Cpu, &ProgressBar::hidden(), &saving);
    train("whole", Saving::default()).unwrap();

    // An epoch has three steps, three batches of dev, and its end.
    for n_stops in 1..=21 {
        assert!(matches!(train("stopped", already_stopped()), Err(Error::Stopped)));
        assert_eq!(project.history("stopped").len(), n_stops / 7);
    }
    assert!(matches!(train("stopped", already_stopped()), Err(Error::Stopped)));
    train("stopped", Saving::default()).unwrap();
    assert_same_run(&project, "whole", "stopped");
}

#[test]
fn ctrl_c_sigterm_and_the_end_of_a_parent_save_what_the_next_run_resumes_from() {
    let project = Project::new();
    let endless = training("run", "--set training.epochs=100000 --set training.batch_size=2");
    let mut saved: Option<String> = None;
    for signal in ["INT", "TERM", "", "INT"] {
        let mut command = project.command(&endless);
        command.env(Stop::ON_END_OF_INPUT, "1").stdin(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let mut log = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
        if let Some(position) = saved {
            let resumed = log.find(|line| line.contains("resuming")).unwrap();
            assert!(resumed.ends_with(&position), "{resumed}, and not {position}");
        }
        let mut lines = Vec::from_iter(log.find(|line| line.contains(": loss")));
        if signal.is_empty() {
            child.stdin = None;
        } else {
            let kill = format!("kill -{signal} {}", child.id());
            assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
        }
        lines.extend(log);
        let status = child.wait().unwrap();
        let expected = if signal == "INT" { (Some(SIGINT), None) } else { (None, Some(143)) };
        assert_eq!((status.signal(), status.code()), expected);

        assert!(lines.pop().unwrap().contains("run the same command"));
        saved = Some(match lines.pop().unwrap().split_once("saved ") {
            Some((_, position)) => position.to_owned(),
            None => format!("after epoch {}", project.history("run").len()),
        });
    }
}

#[test]
fn the_timer_saves_within_an_epoch() {
    let project = Project::new();
    let arguments = "--set training.batch_size=1";
    project.train("whole", arguments);
    // Only the epoch's decoding reaches this damage.
    let name = "corpus/train5.wav";
    let intact = project.read(name);
    project.write_audio(name, &tone(300, 60_000), 16_000);
    project.write(name, &project.read(name)[..100_000]);
    project.fail(&training("run", &format!("{arguments} --save-every 0")), 1, &[name]);
    assert!(!project.path("run/model.safetensors").exists());

    let log = project.fail(&training("run", arguments), 1, &[name]).stderr;
    assert!(log.contains("resuming after step") && log.contains("of epoch 1"), "{log}");

    project.write(name, intact);
    assert!(project.train("run", arguments).stderr.contains("that starts again"));
    assert_same_run(&project, "whole", "run");
}

#[test]
fn a_run_keeps_its_last_scores_until_its_result_is_written() {
    let project = Project::new();
    project.train("whole", "");
    fs::create_dir_all(project.path("run/metrics.json")).unwrap();
    project.fail(&training("run", "--save-every 0"), 1, &["metrics.json"]);
    fs::remove_dir(project.path("run/metrics.json")).unwrap();
    let log = project.train("run", "").stderr;
    assert!(log.contains("after 6 of 6 recordings") && log.contains("after 12 of 12"), "{log}");
    assert_same_run(&project, "whole", "run");
    assert_eq!(hidden_files(&project, "run"), [""; 0]);
}

#[test]
fn an_evaluation_goes_on_only_from_scores_of_the_same_model_and_audio() {
    let project = Project::new();
    project.train("run", &format!("--set {TWO_AT_A_TIME}"));
    project.train("other", &format!("--set {TWO_AT_A_TIME} --seed 1"));
    let (model, card) = Model::open(&project.path("run/model.safetensors"), &Device::Cpu).unwrap();
    let manifest = Manifest::open(&project.path(MANIFEST)).unwrap();
    let score_a_batch = || {
        let journal = Journal::beside(&project.path("out/s.csv"), already_stopped());
        let (none, progress) = (Corruptions::default(), ProgressBar::hidden());
        let outcome = score_corrupted(
            &model,
            &card,
            &manifest,
            Some(Split::Eval),
            &none,
            &journal,
            &progress,
        );
        assert!(matches!(outcome, Err(Error::Stopped)));
    };
    let resumes = |run: &str, arguments: &str| {
        score_a_batch();
        score_a_batch();
        let touched = arguments.strip_prefix("after writing ");
        touched.inspect(|name| project.write_audio(name, &tone(300, 77), 16_000));
        let arguments = if touched.is_some() { "" } else { arguments };
        let command = format!("evaluate {run}/model.safetensors --data corpus --scores out/s.csv");
        let log = project.succeed(&format!("{command} --force {arguments}")).stderr;
        assert_eq!(hidden_files(&project, "out"), [""; 0]);
        log.contains("resuming after 4 of 12")
    };
    for (run, arguments, expected) in
        [("run", "", true), ("other", "", false), ("run", "--corrupt clipping", false)]
    {
        assert_eq!(resumes(run, arguments), expected);
        assert_eq!(project.read("out/s.csv"), project.read(&format!("{run}/scores.csv")));
    }
    assert!(resumes("run", "after writing corpus/eval4.wav"));
    assert!(!resumes("run", "after writing corpus/eval3.wav"));
}

#[test]
fn an_evaluation_without_a_score_file_saves_in_the_cache() {
    let project = Project::new();
    project.train("run", "");
    let evaluate = |cache: &str, stdout: Stdio| {
        let arguments = "evaluate run/model.safetensors --data corpus --corrupt all --save-every 0";
        let mut command = project.command(arguments);
        let output = command.env("XDG_CACHE_HOME", project.path(cache)).stdout(stdout).output();
        let output = output.unwrap();
        (output.status.success(), String::from_utf8(output.stderr).unwrap(), output.stdout)
    };
    let (is_done, log, expected) = evaluate("tiny.toml", Stdio::piped());
    assert!(is_done && log.contains("not saved"), "{log}");

    let Ok(full) = fs::File::options().write(true).open("/dev/full") else { return };
    let (is_done, log, _) = evaluate("cache", full.into());
    assert!(!is_done && log.contains("No space left"), "{log}");
    let (is_done, log, printed) = evaluate("cache", Stdio::piped());
    assert!(is_done && log.contains("resuming after 12 of 12") && printed == expected, "{log}");
    assert_eq!(fs::read_dir(project.path("cache/darboost")).unwrap().count(), 0);
}

#[test]
fn an_evaluation_that_fails_after_writing_a_score_file_goes_on() {
    let project = Project::new();
    project.train("run", "");
    let evaluate =
        "evaluate run/model.safetensors --data corpus --corrupt clipping --scores out/s.csv";
    let Ok(full) = fs::File::options().write(true).open("/dev/full") else { return };
    assert!(!project.command(evaluate).stdout(full).output().unwrap().status.success());
    let written = project.read("out/s.csv");

    project.write("out/s.csv", "someone's own");
    project.fail(evaluate, 1, &["s.csv", "already exists"]);
    assert_eq!(project.read_text("out/s.csv"), "someone's own");

    project.write("out/s.csv", written);
    assert!(project.succeed(evaluate).stderr.contains("resuming after 12 of 12"));
    assert_eq!(hidden_files(&project, "out"), [""; 0]);
    project.fail(evaluate, 1, &["already exists"]);
}

#[test]
fn a_calibration_goes_on_from_its_last_whole_group() {
    let project = Project::new();
    project.train("run", "--set training.epochs=12");
    let mut manifest = "path,label\n".to_owned();
    for index in 0..140 {
        project.write(
            &format!("many/{index}.wav"),
            project.read(&format!("corpus/eval{}.wav", index % 12)),
        );
        manifest += &format!("{index}.wav,{}\n", ["bonafide", "spoof"][index % 2]);
    }
    project.write("many/manifest.csv", manifest);
    let command = "calibrate run/model.safetensors --data many --out";
    project.succeed(&format!("{command} whole"));

    // Only scoring reaches this damage.
    let (name, intact) = ("many/139.wav", project.read("many/139.wav"));
    project.write_audio(name, &tone(300, 60_000), 16_000);
    project.write(name, &project.read(name)[..100_000]);
    project.fail(&format!("{command} out/new --save-every 0"), 1, &["139.wav"]);
    project.write(name, intact);
    let log = project.succeed(&format!("{command} out/new")).stderr;
    assert!(log.contains("resuming after 128 of 140"), "{log}");
    assert!(project.read("out/new") == project.read("whole"));
    assert_eq!(hidden_files(&project, "out"), [""; 0]);

    let (mut model, mut card) = Model::open(&project.path("whole"), &Device::Cpu).unwrap();
    let manifest = Manifest::open(&project.path("many/manifest.csv")).unwrap();
    let journal = Journal::beside(&project.path("stopped"), already_stopped());
    let outcome =
        calibrate(&mut model, &mut card, &manifest, None, &journal, &ProgressBar::hidden());
    assert!(matches!(outcome, Err(Error::Stopped)));
}
