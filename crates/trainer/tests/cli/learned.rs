//! What a run records of DAR-Boost's learning.

use darboost_audio_io::read_native;
use darboost_experiment::RunFolder;

use crate::project::{Project, tone};

const DARBOOST: &str = "--set augmentation=darboost";

fn example(project: &Project, out: &str) -> [Vec<f32>; 2] {
    let paths = RunFolder::new(project.path(out)).example_clips();
    paths.map(|path| read_native(&path).unwrap().samples)
}

#[test]
fn shapes_start_with_a_notch_at_a_quarter_of_the_rate_and_move() {
    let project = Project::new();
    project.train("run", &format!("{DARBOOST} --set training.augmenter_learning_rate=0.01"));
    let shapes = Vec::from_iter(project.history("run").into_iter().map(|it| it.shapes.unwrap()));
    for response_db in [&shapes[0].lnl_response_db, &shapes[0].ssi_response_db] {
        assert!(response_db[0] > -1.0 && response_db[80] > -1.0, "{response_db:?}");
        assert!(response_db[40] < -60.0, "{response_db:?}");
    }
    assert!((0.3..0.7).contains(&shapes[0].isd_density));
    assert!(shapes[0].isd_density != shapes[2].isd_density);
    assert!(shapes[0].lnl_response_db != shapes[2].lnl_response_db);
}

#[test]
fn the_example_is_a_bona_fide_training_clip_under_the_selected_epoch() {
    let project = Project::new();
    // The first epoch stays the best.
    project.swap_labels("dev");
    let arguments = format!("{DARBOOST} --set training.select=dev-loss");
    project.train("three", &arguments);
    project.train("one", &format!("{arguments} --set training.epochs=1"));
    project.train("last", &format!("{DARBOOST} --set training.select=last"));

    let [clean, augmented] = example(&project, "three");
    assert!(clean[..500] == tone(200, 500) && augmented.len() == 800 && augmented != clean);
    assert!(augmented == example(&project, "one")[1] && augmented != example(&project, "last")[1]);
}

#[test]
fn only_what_is_learned_is_recorded() {
    let project = Project::new();
    for (name, has_example) in [("darboost-no-generator", true), ("time-drop", false)] {
        project.train(name, &format!("--set augmentation={name} --set training.epochs=1"));
        assert_eq!(project.history(name)[0].shapes, None);
        assert_eq!(project.path(name).join("probe-augmented.wav").exists(), has_example);
    }
}

#[test]
fn a_detector_that_guesses_loses_its_distortions_and_the_history_shows_it() {
    let project = Project::new();
    let settings = "--set training.learning_rate=1e-9 --set augmentation.steering.rate=0.5 \
                    --set training.batch_size=5 --set training.micro_batch_size=3";
    project.train("run", &format!("{DARBOOST} {settings}"));
    let history = project.history("run");
    let [first, last] = [0, 2].map(|epoch| history[epoch].diagnostics.unwrap());
    assert!(first.strength > Some(0.3) && last.strength < Some(0.1), "{first:?} {last:?}");
    assert!(last.distortion_db < first.distortion_db - 10.0, "{first:?} {last:?}");
    assert!(first.routing_spread > Some(0.02) && first.shape_spread > Some(0.0), "{first:?}");
    assert_eq!((first.saturated_share, history[0].collapse()), (Some(0.0), None));
}
