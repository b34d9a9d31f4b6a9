//! `evaluate` under corruptions.

use std::collections::BTreeMap;

use darboost_audio_io::read_mono;
use darboost_static_boost::{Channel, NoiseBank, Seed};

use crate::project::{MANIFEST, Project};

const EVALUATE: &str = "evaluate run/model.safetensors --data corpus";
const NAMES: [&str; 6] = [
    "telephone",
    "companding=mu-law",
    "reverberation=0.5",
    "clipping=0.1",
    "packet-loss=0.1",
    "noise=10",
];

/// A trained model, and `noise/` with one recording at another rate and a silent one.
fn project() -> Project {
    let project = Project::new();
    project.train("run", "--set training.epochs=1");
    project.write_audio("noise/hiss.wav", &Seed::new(1).normal(3_000), 8_000);
    project.write_audio("noise/quiet.wav", &[0.0; 3_000], 16_000);
    project
}

fn scores(project: &Project, file: &str) -> BTreeMap<String, f64> {
    let rows = csv::Reader::from_path(project.path(file)).unwrap().into_records();
    rows.map(Result::unwrap).map(|row| (row[0].to_owned(), row[2].parse().unwrap())).collect()
}

#[track_caller]
fn assert_close(left: &BTreeMap<String, f64>, right: &BTreeMap<String, f64>) {
    assert!(left.iter().all(|(id, score)| (score - right[id]).abs() < 1e-5), "{left:?} {right:?}");
}

#[test]
fn each_corruption_adds_a_result_and_a_score_file_and_the_clean_ones_stay() {
    let project = project();
    project.write_audio("corpus/eval3.wav", &[0.0; 900], 16_000);
    let plain = project.json_lines(&format!("{EVALUATE} --scores plain.csv")).remove(0);
    let command = format!("{EVALUATE} --corrupt all,telephone --noise noise");
    let mut report = project.json_lines(&format!("{command} --scores s.csv")).remove(0);

    let added = report.as_object_mut().unwrap();
    assert_eq!(added.remove("corruption_seed"), Some(0.into()));
    let results = added.remove("corruptions").unwrap();
    assert_eq!((report, project.read("s.csv")), (plain, project.read("plain.csv")));
    assert_eq!(results.as_object().unwrap().len(), NAMES.len());
    for name in NAMES {
        assert_eq!(project.json_lines(&format!("metrics s.{name}.csv"))[0], results[name]);
        assert_ne!(project.read(&format!("s.{name}.csv")), project.read("s.csv"));
    }

    let printed = project.succeed(&command);
    assert!(printed.stderr.contains("quiet.wav"), "{}", printed.stderr);
    let table = printed.stdout.strip_prefix(&project.succeed(EVALUATE).stdout).unwrap();
    let rows = Vec::from_iter(table.lines().skip(3));
    assert_eq!(rows.len(), NAMES.len());
    for (row, name) in rows.into_iter().zip(NAMES) {
        let eer = format!("{:.2}%", 100.0 * results[name]["eer"].as_f64().unwrap());
        assert_eq!(Vec::from_iter(row.split_whitespace().take(2)), [name, &eer]);
    }
}

#[test]
fn a_trial_is_corrupted_by_the_seed_and_its_id_alone() {
    let project = project();
    let run = |name: &str, arguments: &str| {
        project.succeed(&format!("{EVALUATE} --scores {name}.csv --corrupt {arguments}"));
        scores(&project, &format!("{name}.reverberation=0.5.csv"))
    };
    let first = run("first", "reverberation --seed 5");
    assert_ne!(first, run("reseeded", "reverberation --seed 6"));

    project.swap_labels("eval");
    project.drop_rows("eval2.wav");
    let manifest = project.read_text(MANIFEST);
    let mut lines = Vec::from_iter(manifest.lines());
    lines[1..].reverse();
    project.write(MANIFEST, lines.join("\n"));
    assert_close(&run("changed", "all --seed 5 --threads 2"), &first);

    // The same as corrupting each first window beforehand, so a short one is repeated afterwards.
    let room = Channel::new("reverberation".parse().unwrap(), 16_000, &NoiseBank::default());
    for id in first.keys() {
        let name = format!("corpus/{id}");
        let mut samples = read_mono(&project.path(&name), 16_000).unwrap();
        samples.truncate(800);
        let heard = room.as_ref().unwrap().corrupt(&samples, Seed::new(5).derive(id));
        project.write_audio(&name, &heard, 16_000);
    }
    project.succeed(&format!("{EVALUATE} --scores ahead.csv"));
    assert_close(&scores(&project, "ahead.csv"), &first);
}

#[test]
fn mistakes_are_named_before_anything_is_written() {
    let project = project();
    project.write("broken.wav", "not audio");
    project.write("s.telephone.csv", "kept");
    for (arguments, status, mention) in [
        ("--corrupt echo", 2, "packet-loss"),
        ("--corrupt clipping=10", 2, "from 0 to 0.99"),
        ("--corrupt noise=5", 2, "--noise"),
        ("--seed 1", 2, "--corrupt"),
        ("--noise noise/quiet.wav", 1, "not silent"),
        ("--noise noise --noise broken.wav", 1, "broken.wav"),
        ("--corrupt telephone", 1, "s.telephone.csv"),
    ] {
        project.fail(&format!("{EVALUATE} --scores s.csv {arguments}"), status, &[mention]);
    }
    assert!(!project.path("s.csv").exists() && project.read_text("s.telephone.csv") == "kept");
    let onto_noise = format!("{EVALUATE} --noise noise --scores noise/hiss.wav --force");
    project.fail(&onto_noise, 1, &["is an input"]);
    project.fail("augment noise out --method telephone", 2, &["no augmentation named"]);
}
