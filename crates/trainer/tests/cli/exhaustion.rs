//! Running out of disk or memory, and outputs that cannot be written.

use std::fs::{self, File};
use std::os::unix::fs::{FileTypeExt, symlink};
use std::process::Command;

use crate::project::{Project, expect_status, training};
use crate::resume::assert_same_run;

const EVALUATE: &str = "evaluate run/model.safetensors --data corpus --force --scores";

#[test]
fn a_full_disk_is_named_and_spares_every_file() {
    let project = Project::new();
    project.train("whole", "");
    project.train("run", "--set training.epochs=2");
    let names = "state.safetensors model.safetensors history.jsonl scores.csv metrics.json";
    let files = || Vec::from_iter(names.split(' ').map(|it| project.read(&format!("run/{it}"))));
    let config = project.read_text("run/config.toml");
    let before = files();

    // In blocks of 512 bytes: room for no file, and for the model but not the state.
    for (blocks, file) in [(0, "run/"), (project.model_bytes("run").len() / 400, "run/state")] {
        let mut command = project.limited(&format!("-f {blocks}"), &training("run", ""));
        let log = expect_status(command.output().unwrap(), 1).stderr;
        assert!(
            log.contains(&format!("cannot write {file}")) && log.contains("too large"),
            "{log}"
        );
        assert!(files() == before);
        project.succeed("score run/model.safetensors corpus/eval0.wav");
    }
    assert!(project.train("run", "--set training.epochs=2").stderr.contains("already finished"));
    assert_eq!(project.read_text("run/config.toml"), config);
    project.train("run", "");
    assert_same_run(&project, "whole", "run");
}

#[test]
fn an_output_that_cannot_be_written_is_found_before_the_work() {
    let project = Project::new();
    project.fail(&training("tiny.toml/run", ""), 1, &["tiny.toml/run", "Not a directory"]);
    project.train("run", "");
    assert!(Command::new("mkfifo").arg(project.path("pipe")).status().unwrap().success());
    for (output, cause) in
        [("pipe", "not a regular file"), ("run", "not a regular file"), ("tiny.toml/s", "exists")]
    {
        let printed = project.fail(&format!("{EVALUATE} {output}"), 1, &[cause]);
        assert!(!printed.stderr.contains("scoring"), "{}", printed.stderr);
    }
    assert!(fs::metadata(project.path("pipe")).unwrap().file_type().is_fifo());
}

#[test]
fn an_output_that_is_a_link_is_written_where_it_leads_unless_that_is_an_input() {
    let project = Project::new();
    project.train("run", "");
    project.write("elsewhere/s.csv", "");
    symlink("elsewhere/s.csv", project.path("link.csv")).unwrap();
    project.succeed(&format!("{EVALUATE} link.csv"));
    assert_eq!(project.read("elsewhere/s.csv"), project.read("run/scores.csv"));
    symlink("corpus/manifest.csv", project.path("input.csv")).unwrap();
    project.fail(&format!("{EVALUATE} input.csv"), 1, &["is an input"]);
}

#[test]
fn an_hour_long_training_recording_is_never_held_whole() {
    let project = Project::new();
    let data_bytes: u32 = 2 * 16_000 * 3_600;
    let (path, format) = (project.path("corpus/train0.wav"), hound::SampleFormat::Int);
    let spec = hound::WavSpec {
        channels: 1,
        sample_rate: 16_000,
        bits_per_sample: 16,
        sample_format: format,
    };
    let mut header = spec.into_header_for_infinite_file();
    let len = header.len();
    header[4..8].copy_from_slice(&(data_bytes + len as u32 - 8).to_le_bytes());
    header[len - 4..].copy_from_slice(&data_bytes.to_le_bytes());
    fs::write(&path, header).unwrap();
    let file = File::options().write(true).open(path).unwrap();
    file.set_len(len as u64 + u64::from(data_bytes)).unwrap();

    // The samples would take 220 MiB, and their distorted copy as much again.
    let arguments = training("run", "--set augmentation=rawboost-5 --set training.epochs=1");
    expect_status(project.capped(384, &arguments).output().unwrap(), 0);
}

#[test]
fn a_pipe_is_no_model_and_no_recording() {
    let project = Project::new();
    project.remove("corpus/train0.wav");
    let pipe = "corpus/train0.wav";
    assert!(Command::new("mkfifo").arg(project.path(pipe)).status().unwrap().success());
    let init = training("run", &format!("--init {pipe}"));
    for command in [format!("score {pipe} corpus/dev0.wav"), init, training("run", "")] {
        project.fail(&command, 1, &[pipe, "not a regular file"]);
    }
}

#[test]
fn a_batch_beyond_any_memory_is_named() {
    let sizes = "--set training.batch_size=4096 --set data.clip_samples=10000000";
    let output = Project::new().capped(384, &training("run", sizes)).output().unwrap();
    let log = expect_status(output, 1).stderr;
    assert!(log.contains("training.batch_size times data.clip_samples is 40960000000"), "{log}");
}
