//! `bench`.

use darboost_backbones::DetectorConfig;
use darboost_trainer::Case;

use crate::project::Project;

#[test]
fn a_case_prints_one_json_object() {
    for case in ["rawboost", "darboost", "rawnet2-train", "aasist-l-score"] {
        let results = Project::empty().json_lines(&format!("bench {case} --batch 1 --seconds 0"));
        let [result] = &results[..] else { panic!("{results:?}") };
        assert!(result["case"] == case && result["batch"] == 1, "{result}");
        assert!(result["ms"].as_f64().unwrap() > 0.0, "{result}");
    }
}

#[test]
fn sizes_and_settings_reach_the_case() {
    let project = Project::empty();
    let results = project.json_lines("bench rawboost-3 --samples 900 --sample-rate 8000");
    let expected = [("batch", 32), ("samples", 900), ("sample_rate_hz", 8_000)];
    assert!(expected.iter().all(|&(key, value)| results[0][key] == value), "{results:?}");
    project.fail("bench rawboost-3 --set augmentation.bands=0", 1, &["bands"]);
    project.fail("bench aasist-score --set detector=rawnet2", 1, &["the case chooses"]);
}

#[test]
fn the_case_darboost_is_the_papers_unless_another_preset_is_named() {
    let (project, bench) =
        (Project::empty(), "bench darboost --batch 2 --samples 2000 --seconds 0");
    for (set, preset) in [("", "darboost-paper"), ("--set augmentation=darboost", "darboost")] {
        assert_eq!(project.json_lines(&format!("{bench} {set}"))[0]["augmentation"], preset);
    }
    project.fail(&format!("{bench} --set augmentation=rawboost-5"), 1, &["the case chooses"]);
}

#[test]
fn every_architecture_has_both_cases() {
    for (name, batch) in DetectorConfig::NAMES.into_iter().zip([8, 4, 4, 2, 2, 2]) {
        for kind in ["train", "score"] {
            assert_eq!(format!("{name}-{kind}").parse::<Case>().unwrap().default_batch(), batch);
        }
    }
}
