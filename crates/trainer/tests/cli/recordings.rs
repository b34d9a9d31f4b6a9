//! Recordings as users have them: in any format, damaged, or with silence around them.

use std::fs;
use std::path::Path;

use darboost_audio_io::read_mono;

use crate::formats::version_1;
use crate::project::{Project, expect_status};

#[test]
fn every_format_is_scored_with_no_other_program_and_a_decoders_panic_is_one_error() {
    let project = version_1();
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("../audio-io/tests/fixtures");
    let names = ["no-dimensions.ogg", "tone.mp3", "tone.flac", "tone.opus", "short.m4a"];
    for (index, name) in names.into_iter().enumerate() {
        project.write(&format!("clips/{index}.wav"), fs::read(fixtures.join(name)).unwrap());
    }
    let mut command = project.command("score model.safetensors clips --json");
    let printed = expect_status(command.env("PATH", "").output().unwrap(), 1);
    assert!(!printed.stderr.contains("panicked"), "{}", printed.stderr);
    let lines = printed.json_lines();
    assert!(lines[0]["error"].as_str().unwrap().contains("the decoder failed"), "{lines:?}");
    assert_eq!(lines.iter().filter(|line| line["score"].is_f64()).count(), names.len() - 1);
}

#[test]
fn with_trimming_silent_ends_change_nothing_and_results_say_so() {
    const TRIM: &str = "--set data.trim_silence_db=40";
    const BLOCK_SAMPLES: usize = 320;
    let [plain, padded] = [0, 5].map(|n_blocks| {
        let project = Project::new();
        for entry in fs::read_dir(project.path("corpus")).unwrap() {
            let path = entry.unwrap().path();
            let Ok(mut samples) = read_mono(&path, 16_000) else { continue };
            samples.truncate(samples.len() / BLOCK_SAMPLES * BLOCK_SAMPLES);
            let silence = vec![0.0; n_blocks * BLOCK_SAMPLES];
            let samples = [&silence[..], &samples, &silence].concat();
            project.write_audio(path.to_str().unwrap(), &samples, 16_000);
        }
        project
    });
    plain.train("run", "");
    assert!(padded.train("run", TRIM).stdout.contains("[silence trimmed]"));
    assert_eq!(padded.tensors("run", "detector."), plain.tensors("run", "detector."));
    let marked = padded.read_text("run/scores.csv");
    let unmarked = marked.replace(",trim_silence_db\n", "\n").replace(",40\n", "\n");
    assert_eq!(unmarked, plain.read_text("run/scores.csv"));
    for metrics in ["metrics run/scores.csv", "metrics run/scores.csv --key corpus"] {
        assert!(padded.succeed(metrics).stdout.contains("[silence trimmed]"));
        assert!(!plain.succeed(metrics).stdout.contains("trimmed"));
    }
    assert_eq!(padded.metrics("run").evaluation.trim_silence_db, Some(40.0));
    assert_eq!(plain.metrics("run").evaluation.trim_silence_db, None);

    let [plain, padded] = [plain, padded].map(|project| {
        project.json_lines("score run/model.safetensors corpus/eval3.wav").remove(0)
    });
    assert_eq!((&padded["score"], &padded["trim_silence_db"]), (&plain["score"], &40.0.into()));
    assert_eq!(padded["lowest"]["start_seconds"], 0.1);
}
