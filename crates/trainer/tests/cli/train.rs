//! What training learns, keeps and records.

use darboost_trainer::candle_core::{Device, safetensors};

use crate::project::{Project, training};

#[test]
fn a_separable_corpus_is_learned_and_reported() {
    let project = Project::new();
    let printed = project.succeed("train tiny.toml --seed 4 --set training.epochs=12");
    let out = "runs/tiny-seed4";

    let history = project.history(out);
    assert!(history[11].train_loss < 0.2 * history[0].train_loss, "{history:?}");
    let metrics = project.metrics(out);
    assert_eq!((metrics.split.as_str(), metrics.evaluation.eer), ("eval", 0.0));
    assert_eq!(project.read_text(&format!("{out}/scores.csv")).lines().count(), 1 + 12);

    assert!(printed.stdout.contains("EER     0.00%"), "{}", printed.stdout);
    assert!(printed.stderr.contains("using the CPU"));
    assert_eq!(printed.stderr.matches("/12: loss").count(), 12);
    assert!(!printed.stderr.contains(['\x1b', '\r']));
}

#[test]
fn a_seed_gives_the_same_model_bytes_twice_wherever_the_corpus_is() {
    let projects = [Project::new(), Project::new()];
    let mut weights = Vec::new();
    for name in ["none", "rawboost-4", "darboost"] {
        let arguments = format!("--set augmentation={name} --threads 2");
        let [first, second] = projects.each_ref().map(|project| {
            project.train(name, &arguments);
            project.model_bytes(name)
        });
        assert!(first == second, "{name}");
        weights.push(projects[0].weights(&format!("{name}/model.safetensors")));
    }
    projects[0].train("reseeded", "--seed 1");
    assert!(weights[0] != projects[0].weights("reseeded/model.safetensors"));
    assert!(weights[0] != weights[1]);
}

#[test]
fn the_augmenter_learns_at_its_own_rate_and_its_shares_are_recorded() {
    let project = Project::new();
    let weights = |out: &str, arguments: &str| {
        project.train(out, &format!("--set augmentation=darboost {arguments}"));
        let path = project.path(&format!("{out}/state.safetensors"));
        let mut tensors = safetensors::load(path, &Device::Cpu).unwrap();
        tensors.retain(|name, _| name.starts_with("augmenter.") && name.ends_with("weight"));
        // The router's balance has a fixed scale.
        tensors.remove("augmenter.router.balance.weight");
        tensors
    };
    let still = "--set training.augmenter_learning_rate=0";
    let start = weights("start", &format!("{still} --set training.epochs=1"));
    let (kept, moved) = (weights("kept", still), weights("moved", ""));
    assert!(start.len() > 10);
    for name in start.keys() {
        let [start, kept, moved] = [&start, &kept, &moved]
            .map(|it| it[name].flatten_all().unwrap().to_vec1::<f32>().unwrap());
        assert!(start == kept && start != moved, "{name}");
    }
    for record in project.history("moved") {
        let total: f64 = record.view_shares.unwrap().iter().sum();
        assert!((total - 1.0).abs() < 1e-5);
    }
}

#[test]
fn the_cosine_rate_falls_from_epoch_to_epoch() {
    let project = Project::new();
    project.train("run", "--set training.schedule=cosine");
    let history = project.history("run");
    for (record, expected) in history.iter().zip([1e-2, 7.5e-3, 2.5e-3]) {
        assert!((record.learning_rate - expected).abs() < 1e-12);
    }
    project.train("constant", "");
    assert_ne!(history[0].train_loss, project.history("constant")[0].train_loss);
}

#[test]
fn training_stops_early_and_keeps_the_best_epoch_when_dev_gets_worse() {
    let project = Project::new();
    project.swap_labels("dev");
    let select = "--set training.select=dev-loss --set training.epochs=50";
    let printed = project.train("run", &format!("{select} --set training.patience=3"));
    assert!(printed.stderr.contains("stopped early"));

    let history = project.history("run");
    let loss = |index: &usize| history[*index].dev_loss.unwrap();
    let best = 1 + (0..history.len()).min_by(|a, b| loss(a).total_cmp(&loss(b))).unwrap();
    let metrics = project.metrics("run");
    assert_eq!((metrics.selected_epoch, metrics.epochs_run), (best, best + 3));

    project.train("short", &format!("--set training.select=last --set training.epochs={best}"));
    assert!(project.weights("run/model.safetensors") == project.weights("short/model.safetensors"));
}

#[test]
fn eval_labels_have_no_say_in_the_model() {
    let project = Project::new();
    project.train("right", "--set training.epochs=6");
    project.swap_labels("eval");
    project.train("wrong", "--set training.epochs=6");
    assert!(
        project.weights("right/model.safetensors") == project.weights("wrong/model.safetensors")
    );
    assert!(project.metrics("right").evaluation.eer < project.metrics("wrong").evaluation.eer);
}

#[test]
fn missing_splits_are_named() {
    let project = Project::new();
    project.drop_rows(",eval,");
    let printed = project.train("no-eval", "");
    assert!(printed.stderr.contains("no eval split") && printed.stdout.contains("the dev split"));
    assert_eq!(project.metrics("no-eval").split, "dev");

    project.drop_rows(",dev,");
    assert!(project.train("no-dev", "").stderr.contains("no dev split"));
    let (metrics, threshold) =
        (project.metrics("no-dev"), project.card("no-dev").decision.threshold());
    assert_eq!((metrics.split.as_str(), metrics.selected_epoch, threshold), ("train", 3, None));
}

#[test]
fn silence_full_scale_and_one_sample_train_finitely_in_batches_of_one() {
    let project = Project::new();
    project.write_audio("odd/silence.wav", &[0.0; 900], 16_000);
    project.write_audio("odd/one.wav", &[0.5], 16_000);
    project.write_audio("odd/loud.wav", &[1.0, -1.0].repeat(400), 16_000);
    project
        .write("odd/manifest.csv", "path,label\nsilence.wav,real\none.wav,fake\nloud.wav,fake\n");
    for name in ["none", "rawboost-4", "darboost"] {
        let arguments = format!("--data odd --set training.batch_size=1 --set augmentation={name}");
        project.train(name, &arguments);
        assert!(project.history(name).iter().all(|it| it.train_loss.is_finite()));
        assert!(project.metrics(name).evaluation.cllr.is_finite());
    }
}

#[test]
fn init_starts_from_a_model_with_the_same_detector() {
    let project = Project::new();
    project.train("base", "--set training.epochs=12");
    let init = "--init base/model.safetensors";
    project.train("tuned", init);
    let first_loss = |out| project.history(out)[0].train_loss;
    assert!(first_loss("tuned") < 0.5 * first_loss("base"));
    project.train("boosted", &format!("{init} --set augmentation=darboost"));

    let other_filters = training("other", &format!("{init} --set detector.sinc_taps=65"));
    project.fail(&other_filters, 1, &["detector.sinc_taps: 33 versus 65"]);
    project.fail(&training("tuned", ""), 1, &["--init"]);
}

#[test]
fn init_needs_no_setting_of_the_detector_restated() {
    let project = Project::new();
    project.train("base", "");
    project.write("bare.toml", "[training]\nepochs = 1\n");
    project.succeed("train bare.toml --data corpus --init base/model.safetensors --out tuned");
    let [base, tuned] = ["base", "tuned"].map(|out| project.card(out));
    assert_eq!(tuned.recipe.detector(), base.recipe.detector());
    assert_eq!(tuned.recipe.config().data.clip_samples, 800);
    assert!(tuned.origin.to_string().ends_with(", and before that on corpus/manifest.csv"));
}

#[test]
fn settings_are_merged_over_the_preset_and_stored_in_full() {
    let project = Project::new();
    let changes = "--set augmentation=darboost-released --set augmentation.generator.isd.width=3";
    project.train("run", &format!("{changes} --set training.epochs=1"));
    let card = project.card("run");
    let config = card.recipe.config();
    let generator = &config.augmentation.settings["generator"];
    assert_eq!(generator["isd"]["width"].as_integer(), Some(3));
    assert_eq!(generator["reversal"].as_str(), Some("before-heads"));

    let header = String::from_utf8_lossy(&project.model_bytes("run")).into_owned();
    assert!(header.contains("block_entry") && header.contains("diversity_weight"));
    assert_eq!(card.origin.to_string(), "corpus/manifest.csv");
}
