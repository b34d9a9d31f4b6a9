//! `reproduce` with the real trainer, killed at random moments.
//!
//!     cargo test --release --package xtask --test kills
//!
//! It builds `darboost`, unless `DARBOOST_BINARY` names one.
#![cfg(test)]
#![cfg(unix)]

mod project;

use std::time::Instant;
use std::{env, fs};

use darboost_tests::kills::kill_fifty_times;
use darboost_tests::miniature;

use self::project::{OUT, Project, TINY_RAWNET2};

const GRID: &str = "augmentations = ['rawboost-5', 'darboost']
evaluate = ['in-the-wild']
[overrides]
data = { corpus = 'asvspoof2019-la', clip_samples = 900 }
training = { epochs = 3, batch_size = 4, schedule = 'cosine' }
";
const CELLS: [&str; 2] = ["rawnet2/rawboost-5/seed-0", "rawnet2/darboost/seed-0"];
const RESULTS: [&str; 4] = [
    "model.safetensors",
    "scores.csv",
    "evaluations/in-the-wild.csv",
    "evaluations/in-the-wild.json",
];

#[test]
fn fifty_kills_at_random_moments_change_no_result() {
    let project = Project::new();
    for corpus in ["asvspoof2019-la", "in-the-wild"] {
        miniature::write(corpus, &project.path("data")).unwrap();
    }
    project.write("grid.toml", &(GRID.to_owned() + &TINY_RAWNET2.join("\n")));
    // With a save after every batch, many kills fall within one.
    let grid = "grid.toml --data data --jobs 1 --threads 1 --device cpu --save-every 0";
    let given = env::var_os("DARBOOST_BINARY").map(|it| ["--binary".into(), it]);
    assert!(project.command(grid).args(given.into_iter().flatten()).status().unwrap().success());
    fs::rename(project.path(OUT), project.path("whole")).unwrap();
    let copies = fs::read_dir(project.path("whole/bin")).unwrap().map(|it| it.unwrap().path());
    let binary = copies.min().unwrap();
    let grid = format!("{grid} --binary whole/bin/{}", binary.file_name().unwrap().display());

    let finish = || {
        project.run(&grid).assert(0, &[]);
        for file in CELLS.iter().flat_map(|cell| RESULTS.map(|name| format!("{cell}/{name}"))) {
            let expected = fs::read(project.path("whole").join(&file)).unwrap();
            assert!(fs::read(project.out(&file)).unwrap() == expected, "{file}");
        }
        let log = |cell| fs::read_to_string(project.out(&format!("{cell}/train.log"))).unwrap();
        let has_resumed = CELLS.map(log).iter().any(|log| log.contains("resuming after"));
        fs::remove_dir_all(project.path(OUT)).unwrap();
        has_resumed
    };
    let start = Instant::now();
    assert!(!finish());
    kill_fifty_times(project.command(&grid), start.elapsed().mul_f32(0.7), finish).unwrap();
}
