//! `check_gradients` on models made of candle's own layers, sound and faulty, all in `f32`.

#![expect(clippy::disallowed_methods, clippy::disallowed_types, reason = "the faults to be found")]

use candle_core::{DType, Device, Module, Result, Tensor};
use candle_nn::LayerNorm;
use darboost::nn_ops::{Init, Pass, plain};
use darboost::{GradientError, Parameters, Seed, check_gradients};
use darboost_backbones::{DetectorConfig, RawNet2Config};

/// A convolution of 32 taps and stride 4 leaves no remainder, and 1,104 frames.
const SAMPLES: usize = 4_444;
const CHANNELS: usize = 8;

/// What differs from the sound model.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Change {
    Nothing,
    Conv1d,
    PaddedConv1d,
    MaxPool,
    LayerNorm,
    /// The gradient is there, but lacks a part.
    LayerNormInBranch,
    Dropout,
    RootOfZero,
}

fn noise(seed: u64, batch: usize) -> Tensor {
    let samples = Seed::new(seed).normal(batch * SAMPLES);
    (Tensor::from_vec(samples, (batch, SAMPLES), &Device::Cpu).unwrap() * 0.1).unwrap()
}

/// A convolution, max-pooling, a norm and two dense layers, with three ReLUs.
fn logits(change: Change, parameters: &Parameters, clips: &Tensor) -> Result<Tensor> {
    let scope = parameters.scope();
    let filters = scope.weight("filters", (CHANNELS, 1, 32), Init::FanIn(32))?;
    let frames = match change {
        Change::Conv1d => clips.unsqueeze(1)?.conv1d(&filters, 0, 4, 1, 1)?.t()?,
        Change::PaddedConv1d => clips.unsqueeze(1)?.conv1d(&filters, 8, 4, 1, 1)?.t()?,
        _ => plain::conv1d(&clips.unsqueeze(2)?, &filters, 4, 0)?,
    };
    let frames = frames.contiguous()?.relu()?;
    let pooled = match change {
        Change::MaxPool => frames.unsqueeze(1)?.max_pool2d((3, 1))?.squeeze(1)?,
        _ => plain::max_pool(&frames, 3)?,
    };

    let gain = scope.weight("norm.gain", CHANNELS, Init::Constant(1.0))?;
    let shift = scope.weight("norm.shift", CHANNELS, Init::Constant(0.0))?;
    let stock_norm = || LayerNorm::new(gain.clone(), shift.clone(), 1e-5).forward(&pooled);
    let normed = match change {
        Change::LayerNorm => stock_norm()?,
        Change::LayerNormInBranch => ((&pooled * 30.0)? + stock_norm()?)?,
        Change::Dropout => candle_nn::ops::dropout(&pooled, 0.5)?,
        Change::RootOfZero => pooled.sqr()?.sqrt()?,
        _ => candle_nn::ops::layer_norm_slow(&pooled, &gain, &shift, 1e-5)?,
    };

    let hidden = scope.weight("hidden", (CHANNELS, 16), Init::FanIn(CHANNELS))?;
    let head = scope.weight("head", (16, 10), Init::FanIn(16))?;
    normed.relu()?.broadcast_matmul(&hidden)?.relu()?.mean(1)?.matmul(&head)
}

fn check(change: Change, seed: u64, clips: &Tensor) -> std::result::Result<(), GradientError> {
    let parameters = Parameters::new(Seed::new(seed), &Device::Cpu);
    let model = |clips: &Tensor| logits(change, &parameters, clips);
    let values = || {
        let tensors = parameters.tensors().into_values();
        Vec::from_iter(tensors.map(|it| it.flatten_all().unwrap().to_vec1::<f32>().unwrap()))
    };
    model(clips)?;
    let before = values();
    let outcome = check_gradients(model, parameters.weights(), clips);
    assert_eq!(values(), before);
    outcome
}

#[test]
fn a_sound_model_passes_despite_its_kinks_and_ties() {
    for seed in 0..8 {
        check(Change::Nothing, seed, &noise(seed, 2)).unwrap();
    }
    let silence = Tensor::zeros((2, SAMPLES), DType::F32, &Device::Cpu).unwrap();
    check(Change::Nothing, 0, &silence).unwrap();
}

#[test]
fn a_deep_detector_passes_with_biases_that_its_norms_cancel() {
    let parameters = Parameters::new(Seed::new(0), &Device::Cpu);
    let config = DetectorConfig::RawNet2(RawNet2Config::small());
    let detector = config.build(16_000, &parameters.scope()).unwrap();
    let model = |clips: &Tensor| detector.logits(clips, Pass::Train(Seed::new(0)));
    check_gradients(model, parameters.weights(), &noise(0, 3)).unwrap();
}

#[test]
fn each_faulty_layer_is_caught_in_the_tensors_that_it_harms() {
    let through_norm = ["the clips", "`filters`", "`norm.gain`", "`norm.shift`"];
    for (change, expected) in [
        (Change::Conv1d, &["the clips", "`filters`"][..]),
        (Change::PaddedConv1d, &["`filters`"]),
        (Change::MaxPool, &["the clips", "`filters`"]),
        (Change::LayerNorm, &through_norm),
        (Change::RootOfZero, &["the clips", "`filters`"]),
    ] {
        for seed in 0..3 {
            let outcome = check(change, seed, &noise(seed, 2));
            let Err(GradientError::Wrong(found)) = outcome else {
                panic!("{change:?}, seed {seed}: {outcome:?}")
            };
            assert_eq!(Vec::from_iter(found.iter().map(|it| &it.name)), expected, "{change:?}");
        }
    }
}

#[test]
fn a_lost_branch_shows_in_the_clips_alone() {
    let parameters = Parameters::new(Seed::new(0), &Device::Cpu);
    let model = |clips: &Tensor| logits(Change::LayerNormInBranch, &parameters, clips);
    let message = check_gradients(model, [], &noise(0, 2)).unwrap_err().to_string();
    assert!(message.starts_with("the gradient is wrong for the clips (by "), "{message}");
}

#[test]
fn what_cannot_be_measured_does_not_pass() {
    assert!(matches!(check(Change::Dropout, 0, &noise(0, 2)), Err(GradientError::Unsteady)));
    assert!(matches!(check(Change::Conv1d, 0, &noise(0, 1)), Err(GradientError::SingleClip)));
}
