//! Hugging Face's models, from a folder or from the cache.

use std::fs;
use std::path::Path;

use candle_core::Device;
use darboost_backbones::{FrontEndConfig, Pretrained, Wav2Vec2Config, WhisperConfig};
use darboost_nn_ops::check::relative_error;
use darboost_nn_ops::{Parameters, Pass, Seed};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{
    Tensors, assert_refused, assert_same, fixture, fixture_config, load, offline_hub, open,
    renamed, save, small,
};

pub(crate) const WEIGHTS: &str = "model.safetensors";
const INDEX: &str = "model.safetensors.index.json";

fn copy_into(folder: &Path, name: &str) {
    for file in ["config.json", WEIGHTS] {
        fs::copy(fixture(name).join(file), folder.join(file)).unwrap();
    }
}

pub(crate) fn copy_of(name: &str) -> TempDir {
    let folder = TempDir::new().unwrap();
    copy_into(folder.path(), name);
    folder
}

/// The fixture with its weights in two files.
pub(crate) fn sharded() -> TempDir {
    let folder = copy_of("xlsr");
    let (attention, rest): (Tensors, Tensors) =
        load(folder.path().join(WEIGHTS)).into_iter().partition(|it| it.0.contains("attention"));
    fs::remove_file(folder.path().join(WEIGHTS)).unwrap();
    let mut index = json!({ "metadata": {} });
    for (file, tensors) in [("model-1.safetensors", attention), ("model-2.safetensors", rest)] {
        tensors.keys().for_each(|name| index["weight_map"][name] = file.into());
        save(tensors, folder.path().join(file));
    }
    fs::write(folder.path().join(INDEX), index.to_string()).unwrap();
    folder
}

fn with_setting(name: &str, key: &str, value: Value) -> TempDir {
    let folder = copy_of(name);
    let path = folder.path().join("config.json");
    let mut config: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    config[key] = value;
    fs::write(path, config.to_string()).unwrap();
    folder
}

#[test]
fn hidden_states_are_those_of_transformers() -> candle_core::Result<()> {
    let models =
        [("w2v-aasist", "wav2vec2-base"), ("w2v-aasist", "xlsr"), ("whisper-aasist", "whisper")];
    for (architecture, name) in models {
        let pretrained = open(architecture, fixture(name)).unwrap();
        let parameters = Parameters::new(Seed::new(0), &Device::Cpu);
        let front_end = pretrained.config().build(&parameters.frozen())?;
        parameters.load(&pretrained.tensors().unwrap())?;
        let recorded = load(fixture(name).join("recording.safetensors"));
        let states = front_end.features(&recorded["input"], Pass::Eval)?;
        let error = relative_error(&states, &recorded["output"])?;
        assert!(error < 1e-4, "{name}: {error}");
    }
    Ok(())
}

#[test]
fn the_config_is_read_without_the_weights() {
    for (name, variant) in [("xlsr", Default::default()), ("wav2vec2-base", Wav2Vec2Config::base())]
    {
        let folder = copy_of(name);
        fs::remove_file(folder.path().join(WEIGHTS)).unwrap();
        let pretrained = open("w2v-aasist", &folder).unwrap();
        assert_eq!(*pretrained.config(), FrontEndConfig::Wav2Vec2(fixture_config(variant)));
        assert_refused(pretrained.tensors(), &folder, "no model.safetensors or pytorch_model.bin");
    }
    let whisper = WhisperConfig { num_mel_bins: 20, max_source_positions: 4, ..small::whisper() };
    let pretrained = open("whisper-aasist", fixture("whisper")).unwrap();
    assert_eq!(*pretrained.config(), FrontEndConfig::Whisper(whisper));
}

#[test]
fn the_older_spelling_of_the_weight_norm_and_the_older_file_name_are_read() {
    let folder = copy_of("xlsr");
    let expected = open("w2v-aasist", &folder).unwrap().tensors().unwrap();
    let older = renamed(load(folder.path().join(WEIGHTS)), |name| {
        name.replace("parametrizations.weight.original0", "weight_g")
            .replace("parametrizations.weight.original1", "weight_v")
    });
    fs::remove_file(folder.path().join(WEIGHTS)).unwrap();
    save(older, folder.path().join("pytorch_model.bin"));
    assert_same(&open("w2v-aasist", &folder).unwrap().tensors().unwrap(), &expected);
}

#[test]
fn shards_are_read_as_one_file_and_the_one_at_fault_is_named() {
    let folder = sharded();
    let path = |name| folder.path().join(name);
    let read = || open("w2v-aasist", &folder).unwrap().tensors();
    let expected = open("w2v-aasist", fixture("xlsr")).unwrap().tensors().unwrap();
    assert_same(&read().unwrap(), &expected);

    fs::copy(path("model-1.safetensors"), path("model-2.safetensors")).unwrap();
    assert_refused(read(), INDEX, "is in two shards");
    fs::write(path("model-2.safetensors"), "").unwrap();
    assert_refused(read(), "in model-2.safetensors", "it is empty");
    fs::remove_file(path("model-2.safetensors")).unwrap();
    assert_refused(read(), &folder, "has no model-2.safetensors");
    fs::write(path(INDEX), r#"{"weight_map": {"a": "../model.safetensors"}}"#).unwrap();
    assert_refused(read(), INDEX, "is not the name of a file");
}

#[test]
fn a_config_may_have_a_byte_order_mark() {
    let folder = copy_of("xlsr");
    let (expected, path) =
        (open("w2v-aasist", &folder).unwrap(), folder.path().join("config.json"));
    fs::write(&path, format!("\u{feff}{}", fs::read_to_string(&path).unwrap())).unwrap();
    assert_eq!(open("w2v-aasist", &folder).unwrap().config(), expected.config());
}

#[test]
fn a_missing_tensor_goes_by_hugging_faces_name() {
    let (folder, name) =
        (copy_of("wav2vec2-base"), "wav2vec2.encoder.layers.1.attention.q_proj.bias");
    let path = folder.path().join(WEIGHTS);
    let mut tensors = load(&path);
    tensors.remove(name).unwrap();
    save(tensors, &path);
    let result = open("w2v-aasist", &folder).unwrap().tensors();
    assert_refused(result, path, &format!("`{name}` is missing"));
}

#[test]
fn settings_that_cannot_be_honoured_are_named() {
    let cases = [
        ("model_type", json!("wavlm"), r#"is "wavlm", but must be "wav2vec2""#),
        ("hidden_act", json!("relu"), r#"must be "gelu""#),
        ("feat_extract_activation", json!("gelu_new"), r#"must be "gelu""#),
        ("feat_extract_norm", json!("batch"), r#"must be "group" or "layer""#),
        ("layer_norm_eps", json!(1e-12), "is 1e-12"),
        ("add_adapter", json!(true), "must be false"),
        ("adapter_attn_dim", json!(16), "must be null"),
        ("conv_dim", json!([7, 9]), "as long as"),
        ("hidden_size", json!(8), "other than the last"),
        ("hidden_size", json!(-1), "a whole number"),
        ("num_hidden_layers", Value::Null, "is missing"),
    ];
    for (key, value, cause) in cases {
        let folder = with_setting("xlsr", key, value);
        assert_refused(
            open("w2v-aasist", &folder),
            format!("config.json: the setting `{key}`"),
            cause,
        );
    }
    let folder = with_setting("whisper", "activation_function", json!("relu"));
    assert_refused(open("whisper-aasist", &folder), &folder, "`activation_function`");
    assert_refused(open("whisper-aasist", fixture("xlsr")), "xlsr", r#"must be "whisper""#);
}

#[test]
fn a_size_that_the_weights_lack_or_that_no_model_has_is_refused() {
    let folder = with_setting("xlsr", "intermediate_size", json!(15));
    let result = open("w2v-aasist", &folder).unwrap().tensors();
    assert_refused(result, "intermediate_dense.bias` has shape [14]", "needs [15]");
    let folder = with_setting("xlsr", "intermediate_size", json!(1_u64 << 40));
    assert_refused(open("w2v-aasist", &folder), "config.json", "must be from 1 to");
}

#[test]
fn sources_that_do_not_suit_the_architecture_say_what_does() {
    let folder = fixture("xlsr");
    assert_refused(open("aasist", &folder), "`aasist`", "w2v-aasist, beats-aasist");
    assert_refused(open("beats-aasist", &folder), &folder, "read from its checkpoint");
    assert_refused(open("w2v-aasist", folder.join(WEIGHTS)), &folder, "folder that holds");
    assert_refused(open("w2v-aasist", fixture("")), "import", "has no config.json");
    for path in ["weights/xlsr.pt", "./absent", "../absent", "/absent/xlsr", "a/b/c", "absent"] {
        assert_refused(open("w2v-aasist", path), path, "(os error 2)");
    }
}

#[test]
fn a_model_that_python_has_cached_needs_no_connection() {
    let cache = TempDir::new().unwrap();
    let by_name = || Pretrained::open_on(&offline_hub(cache.path()), "w2v-aasist", "some/xls-r");
    assert_refused(by_name(), "some/xls-r", "HF_HUB_OFFLINE");

    let model = cache.path().join("models--some--xls-r");
    for folder in ["refs", "snapshots/1a2b"] {
        fs::create_dir_all(model.join(folder)).unwrap();
    }
    fs::write(model.join("refs/main"), "1a2b").unwrap();
    copy_into(&model.join("snapshots/1a2b"), "xlsr");
    let expected = open("w2v-aasist", fixture("xlsr")).unwrap().tensors().unwrap();
    assert_same(&by_name().unwrap().tensors().unwrap(), &expected);
}
