//! Reading, overriding, checking and comparing configs.
#![cfg(test)]

mod random;

use std::path::Path;
use std::{env, fs};

use darboost_experiment::{
    ClassWeights, Component, Config, Crop, Error, Override, Schedule, Selection, TrainingConfig,
};

const SAMPLE: &str = r#"seed = 7
[data]
path = "/corpora/café calls"
[detector]
block_channels = [4, 8]
[augmentation]
name = "darboost"
diversity_weight = 2.0
[training]
class_weights = { bonafide = 9, spoof = 0.1 }
select = "dev-loss"
patience = 3
"#;

fn load_in(dir: &Path, text: impl AsRef<[u8]>, overrides: &[&str]) -> Result<Config, Error> {
    let path = dir.join("run.toml");
    fs::write(&path, text).unwrap();
    let overrides: Vec<Override> = overrides.iter().map(|text| text.parse().unwrap()).collect();
    Config::load(path, &overrides)
}

fn load(text: impl AsRef<[u8]>, overrides: &[&str]) -> Result<Config, Error> {
    load_in(tempfile::tempdir().unwrap().path(), text, overrides)
}

#[test]
fn every_key_has_a_default_and_a_config_survives_saving() {
    assert_eq!(load("", &[]).unwrap(), Config::default());
    let config = load(SAMPLE, &[]).unwrap();
    assert_eq!(config.detector.name, "rawnet2");
    assert_eq!(Vec::from_iter(config.detector.settings.keys()), ["block_channels"]);
    assert_eq!(config.training.class_weights, ClassWeights::Fixed { bonafide: 9.0, spoof: 0.1 });
    assert_eq!(config.training.select, Selection::DevLoss);
    for config in [config, Config::default()] {
        assert_eq!(load(config.to_toml().unwrap(), &[]).unwrap(), config);
    }
}

#[test]
fn the_keys_for_gpus_are_written_only_when_they_are_used() {
    let plain = Config::default().to_toml().unwrap();
    assert!(!plain.contains("precision") && !plain.contains("micro_batch_size"));
    let config = load("", &["training.precision=bf16", "training.micro_batch_size=4"]).unwrap();
    assert_eq!(config.training.precision.to_string().parse(), Ok(config.training.precision));
    assert_eq!(config.differences(&Config::default()).len(), 2);
    assert_eq!(load(config.to_toml().unwrap(), &[]).unwrap(), config);
}

#[test]
fn files_saved_on_windows_read_as_clean_ones() {
    let windows = format!("\u{feff}{}", SAMPLE.replace('\n', "\r\n"));
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [windows.into_bytes(), utf16] {
        assert_eq!(load(bytes, &[]).unwrap(), load(SAMPLE, &[]).unwrap());
    }
}

#[test]
fn letter_case_matters_only_in_paths() {
    let path = "/corpora/café calls";
    let shouted = SAMPLE.to_ascii_uppercase().replace(&path.to_ascii_uppercase(), "/Calls");
    let expected = load(SAMPLE.replace(path, "/Calls"), &["training.schedule=cosine"]).unwrap();
    assert_eq!(load(shouted, &["Training.Schedule=Cosine"]).unwrap(), expected);
    assert_eq!(load("", &["detector=AASIST-L"]).unwrap().detector.name, "aasist-l");
    let message = load("seed = 1\nSeed = 2", &[]).unwrap_err().to_string();
    assert!(message.contains("line 2") && message.contains("`Seed`"), "{message}");
}

#[test]
fn an_overridden_path_may_look_like_a_number_or_a_date() {
    for name in ["2019", "2024-01-05", "1.50"] {
        let config = load("", &[&format!("data.path={name}")]).unwrap();
        assert!(config.data.path.unwrap().ends_with(name));
    }
}

#[test]
fn faults_are_named_with_their_file() {
    let cases: [(&str, &[&str], &[&str]); 10] = [
        ("[training]\nepoch = 3", &[], &["line 2", "unknown field `epoch`", "`epochs`"]),
        ("[training]\nepochs = 0", &[], &["toml: training.epochs is 0", "from 1 to 1000000"]),
        ("[training]\nlearning_rate = nan", &[], &["training.learning_rate is NaN"]),
        ("[training]\nfinal_learning_rate = 0.1", &[], &["is 0.1", "to 0.0001"]),
        ("[training]\nclass_weights = { spoof = 1 }", &[], &["line 2", "both weights"]),
        ("[detector]\nname = 3", &[], &["expected a name, found 3"]),
        ("seed = 18446744073709551615", &[], &["seed is 18446744073709551615"]),
        ("", &["training.batch_size=0"], &["with overrides", "training.batch_size is 0"]),
        ("", &["training.epochs=many"], &["override", "\"many\"", "training.epochs"]),
        ("", &["trainig.epochs=3"], &["override", "unknown field `trainig`"]),
    ];
    for (text, overrides, parts) in cases {
        let message = load(text, overrides).unwrap_err().to_string();
        for part in parts.iter().chain(&["run.toml"]) {
            assert!(message.contains(part), "{part:?} is not in {message:?}");
        }
    }
}

#[test]
fn overrides_take_toml_or_bare_strings_and_the_last_wins() {
    let overrides = [
        "training.epochs=9",
        "training.epochs = 2",
        "training.schedule=cosine",
        "training.class_weights.bonafide=3",
        "training.class_weights.spoof=1",
        "detector.block_channels=[1, 2]",
    ];
    let Config { training, detector, .. } = load("[training]\nepochs = 0", &overrides).unwrap();
    assert_eq!((training.epochs, training.schedule), (2, Schedule::Cosine));
    assert_eq!(training.class_weights, ClassWeights::Fixed { bonafide: 3.0, spoof: 1.0 });
    assert_eq!(detector.settings["block_channels"], vec![1, 2].into());
    for text in ["epochs", "=3", "training..epochs=3", "data.path="] {
        assert!(text.parse::<Override>().is_err(), "{text}");
    }
}

#[test]
fn settings_stay_with_the_component_they_were_written_for() {
    let augmentation = |overrides| load(SAMPLE, overrides).unwrap().augmentation;
    assert_eq!(augmentation(&["augmentation=none"]), Component::named("none"));
    assert_eq!(augmentation(&["augmentation=darboost"]), augmentation(&[]));
    assert_eq!(
        augmentation(&["augmentation.name=darboost-paper"]).settings,
        augmentation(&[]).settings
    );
    let chosen_last = augmentation(&["augmentation.share=1", "augmentation=rawboost-5"]);
    assert_eq!(Vec::from_iter(chosen_last.settings.keys()), ["share"]);
}

#[test]
fn a_relative_data_path_starts_where_it_was_written() {
    let dir = tempfile::tempdir().unwrap();
    let path = |overrides| load_in(dir.path(), "data.path = 'calls'", overrides).unwrap().data.path;
    assert_eq!(path(&[]), Some(dir.path().join("calls")));
    assert_eq!(path(&["data.path=other"]), Some(env::current_dir().unwrap().join("other")));
}

#[test]
fn differences_name_keys_on_either_side() {
    let config = load(SAMPLE, &[]).unwrap();
    let other = load(SAMPLE, &["augmentation=none", "detector.gru_width=4"]).unwrap();
    let differences: Vec<_> = config.differences(&other).iter().map(ToString::to_string).collect();
    let expected = [
        "augmentation.diversity_weight: 2.0 versus unset",
        "augmentation.name: \"darboost\" versus \"none\"",
        "detector.gru_width: unset versus 4",
    ];
    assert_eq!(differences, expected);
}

#[test]
fn the_cosine_falls_to_its_floor_and_stays() {
    let constant =
        TrainingConfig { learning_rate: 1e-3, final_learning_rate: 2e-4, ..Default::default() };
    let cosine = TrainingConfig { schedule: Schedule::Cosine, ..constant };
    for (step, factor) in [(0, 1.0), (20, 0.8), (30, 0.6), (60, 0.2), (90, 0.2)] {
        assert!((cosine.learning_rate_factor(step, 60) - factor).abs() < 1e-12, "step {step}");
        assert_eq!(constant.learning_rate_factor(step, 60), 1.0);
    }
}

#[test]
fn a_starting_model_fills_in_only_what_is_not_stated() {
    let model = "[data]\nclip_samples = 9\nsample_rate_hz = 8000\ntrim_silence_db = 40\n\
                 [training]\nepochs = 2\n[detector]\nname = \"x\"\na = 1\nb = 2";
    let (start, dir) = (load(model, &[]).unwrap(), tempfile::tempdir().unwrap());
    let load_from = |text: &str| {
        let path = dir.path().join("run.toml");
        fs::write(&path, text).unwrap();
        Config::load_from(&start, path, &[]).unwrap()
    };
    assert_eq!(load_from(""), Config { training: TrainingConfig::default(), ..start.clone() });

    let changed = load_from("[data]\nclip_samples = 64600\n[detector]\nb = 3");
    let differences = changed.differences(&load_from(""));
    let keys: Vec<_> = differences.iter().map(|item| item.key.as_str()).collect();
    assert_eq!(keys, ["data.clip_samples", "detector.b"]);
    assert_eq!(load_from("detector = \"rawnet2\"").detector, Component::named("rawnet2"));
}

#[test]
fn a_pretrained_source_is_a_path_only_if_it_lies_beside_the_config() {
    let dir = tempfile::tempdir().unwrap();
    let source = || {
        let config = load_in(dir.path(), "detector.pretrained = \"owner/model\"", &[]).unwrap();
        config.detector.settings["pretrained"].as_str().unwrap().to_owned()
    };
    assert_eq!(source(), "owner/model");
    fs::create_dir_all(dir.path().join("owner/model")).unwrap();
    assert_eq!(Path::new(&source()), dir.path().join("owner/model"));
}

#[test]
fn crop_and_drop_last_are_written_only_when_used() {
    let plain = Config::default().to_toml().unwrap();
    assert!(!plain.contains("crop") && !plain.contains("drop_last"), "{plain}");
    let config = load("", &["data.crop=start", "training.drop_last=true"]).unwrap();
    assert_eq!(config.differences(&Config::default()).len(), 2);
    assert_eq!(load(config.to_toml().unwrap(), &[]).unwrap(), config);
}

#[test]
fn published_recipes_crop_and_batch_as_their_code_does() {
    let configs = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../configs");
    for (name, crop) in [
        ("rawnet2", Crop::Start),
        ("aasist", Crop::Random),
        ("aasist-l", Crop::Random),
        ("w2v-aasist", Crop::Start),
        ("beats-aasist", Crop::Start),
    ] {
        let config = Config::load(configs.join(format!("{name}.toml")), &[]).unwrap();
        assert_eq!((config.data.crop, config.training.drop_last), (crop, true), "{name}");
    }
}

#[test]
fn a_corpus_is_a_name_or_a_path_from_the_config_like_its_keys() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("run.toml");
    std::fs::write(&path, "[data]\ncorpus = \"own.toml\"\nkeys = \"keys\"\n").unwrap();
    let data = Config::load(&path, &[]).unwrap().data;
    assert_eq!(data.corpus.as_deref(), folder.path().join("own.toml").to_str());
    assert_eq!(data.keys, Some(folder.path().join("keys")));
    for (change, expected) in [("data.corpus=ctrsvdd", Some("ctrsvdd")), ("data.corpus=\"\"", None)]
    {
        let data = Config::load(&path, &[change.parse().unwrap()]).unwrap().data;
        assert_eq!(data.corpus.as_deref(), expected);
    }
}
