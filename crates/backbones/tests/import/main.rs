//! Import, through the public interface. `pytorch/checkpoints.py` wrote the fixtures.
#![cfg(test)]

mod checkpoints;
mod detectors;
#[cfg(feature = "hub")]
mod downloads;
mod folders;
mod fuzz;
#[path = "../small/mod.rs"]
mod small;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use candle_core::{DType, Device, Tensor};
use darboost_backbones::{Hub, ImportError, Pretrained, Wav2Vec2Config};
use tempfile::NamedTempFile;

type Tensors = BTreeMap<String, Tensor>;

fn fixture(name: &str) -> PathBuf {
    Path::new("tests/fixtures/import").join(name)
}

/// A hub that has nothing, and is never asked.
fn offline_hub(cache: &Path) -> Hub {
    Hub { endpoint: String::new(), cache: Some(cache.to_owned()), token: None, offline: true }
}

fn open(architecture: &str, path: impl AsRef<Path>) -> Result<Pretrained, ImportError> {
    Pretrained::open_on(
        &offline_hub(&fixture("none")),
        architecture,
        path.as_ref().to_str().unwrap(),
    )
}

fn load(path: impl AsRef<Path>) -> Tensors {
    candle_core::safetensors::load(path, &Device::Cpu).unwrap().into_iter().collect()
}

fn save(tensors: Tensors, path: impl AsRef<Path>) {
    candle_core::safetensors::save(&tensors.into_iter().collect(), path).unwrap();
}

fn renamed(tensors: Tensors, rename: impl Fn(String) -> String) -> Tensors {
    tensors.into_iter().map(|(name, tensor)| (rename(name), tensor)).collect()
}

fn zeros(len: usize) -> Tensor {
    Tensor::zeros(len, DType::F32, &Device::Cpu).unwrap()
}

fn file_of(bytes: &[u8]) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    file
}

#[track_caller]
fn assert_same(actual: &Tensors, expected: &Tensors) {
    assert_eq!(Vec::from_iter(actual.keys()), Vec::from_iter(expected.keys()));
    let values =
        |it: &Tensor| (it.shape().clone(), it.flatten_all().unwrap().to_vec1::<f32>().unwrap());
    for (name, tensor) in actual {
        assert_eq!(values(tensor), values(&expected[name]), "{name}");
    }
}

#[track_caller]
fn assert_refused<T>(result: Result<T, ImportError>, source: impl AsRef<Path>, cause: &str) {
    let Err(error) = result else { panic!("expected an error with {cause:?}") };
    let message = error.to_string();
    assert!(message.contains(source.as_ref().to_str().unwrap()), "{message}");
    assert!(message.contains(cause), "expected {cause:?} in {message:?}");
}

/// The size and the rates that every wav2vec 2.0 fixture has.
fn fixture_config(variant: Wav2Vec2Config) -> Wav2Vec2Config {
    Wav2Vec2Config {
        input_dropout: 0.1,
        dropout: 0.2,
        attention_dropout: 0.3,
        activation_dropout: 0.4,
        layer_drop: 0.5,
        ..small::wav2vec2(variant)
    }
}
