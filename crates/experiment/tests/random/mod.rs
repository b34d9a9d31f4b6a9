//! Configs, overrides and grids, damaged at random.

use darboost_experiment::{Config, Grid, Override, standard_config_names, standard_config_text};
use darboost_fuzz::replace;

use crate::SAMPLE;

#[test]
fn a_fuzzed_config_is_refused_by_name_or_is_in_range_and_survives_saving() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("run.toml");
    let texts = standard_config_names().into_iter().filter_map(standard_config_text);
    let samples = Vec::from_iter(texts.chain([SAMPLE; 4]).map(str::as_bytes));
    darboost_fuzz::text(600, &samples, |bytes| {
        replace(&path, &bytes);
        match Config::load(&path, &[]) {
            Ok(config) => {
                config.validate().unwrap();
                // As text, since a setting that is not checked here may be NaN.
                let saved = config.to_toml().unwrap();
                replace(&path, saved.as_bytes());
                assert_eq!(Config::load(&path, &[]).unwrap().to_toml().unwrap(), saved);
                true
            }
            Err(error) => {
                assert!(error.to_string().contains("run.toml"), "{error}");
                false
            }
        }
    });
}

#[test]
fn a_fuzzed_override_is_refused_or_leaves_a_config_in_range() {
    let samples = [
        "training.epochs=10",
        "training.class_weights={ bonafide = 0.9, spoof = 0.1 }",
        "training.learning_rate=1e-3",
        "data.trim_silence_db=40",
        "data.path=calls/2024",
        "augmentation=rawboost-5",
        "detector.block_channels=[1, 2]",
    ];
    darboost_fuzz::text(1_000, &samples.map(str::as_bytes), |bytes| {
        let parsed = String::from_utf8_lossy(&bytes).parse::<Override>();
        let config = parsed.and_then(|item| Config::default().resolve("run".as_ref(), &[item]));
        config.map(|config| config.validate().unwrap()).is_ok()
    });
}

#[test]
fn a_fuzzed_grid_is_refused_or_gives_each_cell_a_folder_of_its_own() {
    let sample = r#"
        detectors = ["rawnet2", { name = "rawnet2", label = "wide", gru_width = 256 }]
        augmentations = ["none", "rawboost-5"]
        headline = ["none"]
        seeds = [1, 2]
        overrides.training.epochs = 60
        [[tasks]]
        label = "speech"
        overrides.data.corpus = "calls.toml"
        evaluate = ["in-the-wild"]
        [[tasks]]
        label = "song"
    "#;
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("grid.toml");
    darboost_fuzz::text(400, &[sample.as_bytes()], |bytes| {
        replace(&path, &bytes);
        let Ok(grid) = Grid::load(&path, &[]) else { return false };
        let mut names = Vec::from_iter(grid.cells().iter().map(|cell| cell.name().to_lowercase()));
        names.sort();
        assert!(!names.is_empty() && names.windows(2).all(|pair| pair[0] != pair[1]));
        assert!(names.iter().all(|name| name.split('/').all(|part| !part.starts_with('.'))));
        true
    });
}
