//! Model headers, states and configs, damaged at random.

use darboost_fuzz::replace;
use darboost_trainer::Model;
use darboost_trainer::candle_core::{DType, Device, Tensor};

use crate::formats::{RESUME, version_1};
use crate::project::{Project, tensors_start};

/// Calls `read` with each of `count` damaged headers in place, in front of the file's own tensors.
fn fuzz_header(project: &Project, file: &str, count: u64, read: impl Fn() -> bool) {
    let sound = project.read(file);
    let (header, tensors) = sound.split_at(tensors_start(&sound));
    darboost_fuzz::text(count, &[&header[8..]], |header| {
        let length = (header.len() as u64).to_le_bytes();
        replace(&project.path(file), &[&length[..], &header, tensors].concat());
        read()
    });
}

/// Whether the command succeeds. It must not panic or abort.
fn succeeds(project: &Project, arguments: &str) -> bool {
    let output = project.command(arguments).output().unwrap();
    assert!(matches!(output.status.code(), Some(0..=2)), "{output:?}");
    output.status.success()
}

#[test]
fn a_fuzzed_model_scores_or_is_refused_by_name() {
    let project = version_1();
    let clips = Tensor::ones((1, 400), DType::F32, &Device::Cpu).unwrap();
    for file in ["model.safetensors", "calibrated.safetensors"] {
        fuzz_header(&project, file, 300, || {
            let opened = Model::open(&project.path(file), &Device::Cpu);
            let opened = opened.inspect_err(|it| assert!(it.to_string().contains(file), "{it}"));
            opened.map(|(model, _)| model.score(&clips).unwrap()).is_ok()
        });
    }
}

#[test]
fn a_fuzzed_state_resumes_or_is_refused() {
    let source = version_1();
    fuzz_header(&source, "state.safetensors", 60, || {
        let project = version_1();
        project.write("state.safetensors", source.read("state.safetensors"));
        succeeds(&project, RESUME)
    });
}

#[test]
fn a_fuzzed_config_trains_or_is_refused() {
    darboost_fuzz::text(40, &[&version_1().read("config.toml")], |bytes| {
        let project = version_1();
        project.write("fuzzed.toml", bytes);
        succeeds(&project, "train fuzzed.toml --data . --out run --set training.epochs=1")
    });
}
