//! Every kernel against its plain form and finite differences, and Adam against PyTorch.
#![cfg(test)]

mod random_shapes;

use candle_core::{DType, Device, Tensor};
use darboost_nn_ops::check::{against_plain, relative_error};
use darboost_nn_ops::*;

const MODES: [Mode; 2] = [Mode::Train, Mode::Eval];

#[track_caller]
fn check(function: impl Fn(&Scope) -> Result<Tensor, Error>) {
    let report = against_plain(function).unwrap();
    assert!(report.beyond(1e-4).is_empty(), "{:#?}", report.beyond(1e-4));
}

fn input(scope: &Scope, name: &str, shape: &[usize]) -> Tensor {
    scope.weight(name, shape, Init::Normal(1.0)).unwrap()
}

#[test]
fn linear_takes_any_rank_and_strides() {
    check(|scope| Ok(Linear::new(7, 5, scope)?.forward(&input(scope, "x", &[3, 7]))?));
    check(|scope| Ok(Linear::new(7, 5, scope)?.forward(&input(scope, "x", &[3, 7, 9]).t()?)?));
}

#[test]
fn batch_norm() {
    for mode in MODES {
        for activation in [Activation::Selu, Activation::LeakyRelu(0.3)] {
            for shape in [[3, 901, 20], [2, 5, 3]] {
                check(|scope| {
                    let x = (input(scope, "x", &shape) + 2.0)?;
                    Ok(BatchNorm::new(shape[2], activation, scope)?.forward(&x, mode)?)
                });
            }
        }
    }
}

#[test]
fn batch_norm_of_one_value_has_variance_zero() -> Result<(), Error> {
    let parameters = Parameters::new(Seed::new(0), &Device::Cpu);
    let norm = BatchNorm::new(1, Activation::Selu, &parameters.scope())?;
    let output = norm.forward(&Tensor::new(&[[[5_f32]]], &Device::Cpu)?, Mode::Train)?;
    assert_eq!(output.to_vec3::<f32>()?, [[[0.0]]]);
    assert_eq!(parameters.tensors()["running_mean"].to_vec1::<f32>()?, [0.5]);
    assert_eq!(parameters.tensors()["running_var"].to_vec1::<f32>()?, [0.9]);
    Ok(())
}

const RAWNET_BLOCK: ResidualConfig = ResidualConfig {
    layout: ResidualLayout::Sequence,
    entry: ResidualEntry::Raw,
    activation: Activation::LeakyRelu(0.3),
    pooled: true,
};

#[test]
fn residual_block() {
    let image = ResidualConfig {
        layout: ResidualLayout::Image,
        activation: Activation::Selu,
        ..RAWNET_BLOCK
    };
    let cases: [(ResidualConfig, &[usize], usize); 9] = [
        (RAWNET_BLOCK, &[3, 901, 20], 20),
        (RAWNET_BLOCK, &[2, 209, 20], 64),
        (ResidualConfig { entry: ResidualEntry::Normalized, ..RAWNET_BLOCK }, &[3, 31, 5], 3),
        (RAWNET_BLOCK, &[3, 3, 1], 1),
        (image, &[2, 77, 23, 1], 32),
        (image, &[1, 401, 23, 1], 2),
        (image, &[2, 13, 5, 9], 9),
        (image, &[3, 4, 1, 3], 2),
        (ResidualConfig { pooled: false, ..image }, &[2, 7, 4, 12], 8),
    ];
    for (mode, (config, shape, outputs)) in
        MODES.into_iter().flat_map(|mode| cases.map(|case| (mode, case)))
    {
        let run = |scope: &Scope| -> Result<Tensor, Error> {
            let block = ResidualBlock::new([shape[shape.len() - 1], outputs], config, scope)?;
            Ok(block.forward(&input(scope, "x", shape), mode)?)
        };
        check(run);
        // Without gradients, the kernel takes a path that stores less.
        let parameters = Parameters::new(Seed::new(0), &Device::Cpu);
        let outputs = [parameters.frozen(), parameters.scope()].map(|scope| run(&scope).unwrap());
        assert!(relative_error(&outputs[0], &outputs[1]).unwrap() < 1e-5);
    }
}

#[test]
fn activations() {
    for activation in [Activation::Selu, Activation::RELU] {
        check(|scope| Ok(activation.apply(&input(scope, "x", &[3, 3_001]))?));
    }
}

#[test]
fn pair_scores_within_and_between_node_sets() {
    check(|scope| {
        let (nodes, vectors) = (input(scope, "x", &[3, 7, 9]), input(scope, "v", &[3, 5]));
        Ok(pair_scores([&nodes, &nodes], &Linear::new(9, 5, scope)?, &vectors, 3)?)
    });
    check(|scope| {
        let sides = [&input(scope, "q", &[3, 2, 9]), &input(scope, "k", &[3, 7, 9])];
        Ok(pair_scores(sides, &Linear::pointwise(9, 5, scope)?, &input(scope, "v", &[1, 5]), 0)?)
    });
}

#[test]
fn softmax_pool_along_any_dimension() {
    for dim in 0..4 {
        check(|scope| {
            Ok(softmax_pool(
                &input(scope, "x", &[3, 7, 5, 9]),
                &input(scope, "w", &[3, 7, 5, 9]),
                dim,
            )?)
        });
    }
}

#[test]
fn feature_scaling() {
    check(|scope| {
        Ok(FeatureScaling::new(20, scope)?.forward(&input(scope, "x", &[3, 901, 20]))?)
    });
}

#[test]
fn gru() {
    check(|scope| Ok(Gru::new(7, 37, 2, scope)?.forward(&input(scope, "x", &[3, 5, 7]))?));
    check(|scope| Ok(Gru::new(2, 1, 1, scope)?.forward(&input(scope, "x", &[1, 2, 2]))?));
}

#[test]
fn sinc_pool() {
    for (filters, taps, bands, samples) in
        [(5, 128, 1, 4_001), (2, 1_024, 1, 1_027), (7, 33, 3, 2_101)]
    {
        check(|scope| {
            Ok(SincPool::new(filters, taps, bands, 16_000)?.forward(&input(
                scope,
                "x",
                &[3, samples],
            ))?)
        });
    }
}

#[test]
fn a_gru_that_only_scores_follows_loaded_weights() -> Result<(), Error> {
    let [fixed, other] = [0, 1].map(|seed| Parameters::new(Seed::new(seed), &Device::Cpu));
    let frames = Tensor::from_vec(Seed::new(2).normal(3 * 4 * 5), (3, 4, 5), &Device::Cpu)?;
    let expected = Gru::new(5, 70, 2, &other.scope())?.forward(&frames)?;
    let gru = Gru::new(5, 70, 2, &fixed.scoring(Precision::F32))?;
    assert!(relative_error(&gru.forward(&frames)?, &expected)? > 0.1);
    fixed.load(&other.tensors())?;
    for _ in 0..2 {
        assert_eq!(relative_error(&gru.forward(&frames)?, &expected)?, 0.0);
    }
    Ok(())
}

fn encoder(waveforms: usize, sizes: [[usize; 3]; 2], scope: &Scope) -> Encoder {
    let [first, second] =
        sizes.map(|[channels, kernel, stride]| ConvShape { channels, kernel, stride });
    Encoder::new(waveforms, &EncoderConfig { first, second, width: 16 }, scope).unwrap()
}

#[test]
fn encoder_with_strides_and_folding() {
    let cases = [
        (1, [[8, 64, 4], [16, 32, 4]], 4_501),
        (1, [[4, 32, 4], [8, 16, 4]], 333),
        (4, [[8, 128, 8], [16, 64, 8]], 2_201),
        (2, [[3, 7, 3], [5, 2, 1]], 101),
        (2, [[3, 8, 4], [5, 4, 4]], 1),
    ];
    for (mode, (waveforms, sizes, samples)) in
        MODES.into_iter().flat_map(|mode| cases.map(|case| (mode, case)))
    {
        check(|scope| {
            let inputs: Vec<Tensor> =
                (0..waveforms).map(|i| input(scope, &format!("x{i}"), &[3, samples])).collect();
            Ok(encoder(waveforms, sizes, scope).forward(&Vec::from_iter(&inputs), mode)?)
        });
    }
}

#[test]
fn the_detached_embedding_trains_the_weights_alone() -> Result<(), Error> {
    let run = |scope: &Scope| -> Result<Tensor, Error> {
        let constant = input(scope, "x", &[3, 301]).ones_like()?;
        let waveforms = [&constant, &input(scope, "x", &[3, 301])];
        Ok(encoder(2, [[4, 16, 4], [8, 8, 2]], scope)
            .forward_with_detached(&waveforms, Mode::Train)?)
    };
    // Finite differences see both copies change with the waveform, and so must disagree there alone.
    let report = against_plain(run)?;
    let names: Vec<&str> =
        report.beyond(1e-4).iter().map(|deviation| deviation.name.as_str()).collect();
    assert_eq!(names, ["x finite difference"]);
    Ok(())
}

#[test]
fn misshapen_inputs_are_errors() -> Result<(), Error> {
    let parameters = Parameters::new(Seed::new(0), &Device::Cpu);
    let scope = parameters.scope();
    let zeros = |shape: &[usize]| Tensor::zeros(shape, DType::F32, &Device::Cpu).unwrap();
    let block = ResidualBlock::new([4, 4], RAWNET_BLOCK, &scope)?;
    for shape in [&[2, 9, 5][..], &[2, 2, 4], &[0, 9, 4], &[9, 4]] {
        assert!(block.forward(&zeros(shape), Mode::Train).is_err(), "{shape:?}");
    }
    assert!(Linear::new(4, 4, &scope.child("linear"))?.forward(&zeros(&[])).is_err());
    assert!(SincPool::new(4, 129, 1, 16_000)?.forward(&zeros(&[2, 130])).is_err());
    assert!(Gru::new(4, 0, 1, &scope).is_err());
    Ok(())
}

/// Takes steps on `sum(w^4)`.
fn descend(parameters: &Parameters, adam: &mut Adam, steps: usize) -> Result<Tensor, Error> {
    let weight = &parameters.weights()["w"];
    for _ in 0..steps {
        adam.step(&weight.sqr()?.sqr()?.sum_all()?.backward()?, 0.1)?;
    }
    Ok(weight.detach())
}

fn start(dtype: DType) -> Result<(Parameters, Adam), Error> {
    let parameters = Parameters::with_dtype(Seed::new(0), dtype, &Device::Cpu);
    parameters.scope().weight("w", 3, Init::Constant(0.0))?;
    parameters
        .load(&[("w".to_owned(), Tensor::new(&[1.0, -0.25, 0.03125], &Device::Cpu)?)].into())?;
    let adam = Adam::new(&parameters, AdamConfig { weight_decay: 0.5, ..Default::default() })?;
    Ok((parameters, adam))
}

#[test]
fn adam_matches_pytorch() -> Result<(), Error> {
    // torch.optim.Adam([w], lr=0.1, weight_decay=0.5), five steps in f64.
    let expected =
        Tensor::new(&[0.5296235695951159, 0.12423355294442193, 0.03902487601769454], &Device::Cpu)?;
    for (dtype, tolerance) in [(DType::F32, 1e-6), (DType::F64, 1e-12)] {
        let (parameters, mut adam) = start(dtype)?;
        assert!(relative_error(&descend(&parameters, &mut adam, 5)?, &expected)? < tolerance);
    }
    Ok(())
}

#[test]
fn a_restored_adam_continues_exactly() -> Result<(), Error> {
    let ((parameters, mut adam), (restored, mut restored_adam)) =
        (start(DType::F32)?, start(DType::F32)?);
    descend(&parameters, &mut adam, 2)?;
    restored.load(&parameters.tensors())?;
    restored_adam.load(&adam.tensors()?)?;
    let (whole, resumed) =
        (descend(&parameters, &mut adam, 3)?, descend(&restored, &mut restored_adam, 3)?);
    assert_eq!(whole.to_vec1::<f32>()?, resumed.to_vec1::<f32>()?);
    Ok(())
}

#[test]
fn every_named_case_passes_on_the_cpu() -> Result<(), Error> {
    for case in check::cases() {
        let outcome = case.run(&Device::Cpu)?;
        assert!(outcome.passed(), "{}: {:#?}", case.name(), outcome.report.beyond(1e-4));
    }
    Ok(())
}

#[test]
fn a_wrong_gradient_fails_a_case_on_every_draw() -> Result<(), Error> {
    let case = check::Case::new("wrong in f32", |scope| {
        let x = input(scope, "x", &[5]);
        Ok(plain::scale_gradient(&x, if x.dtype() == DType::F32 { 1.01 } else { 1.0 })?)
    });
    let outcome = case.with_kinks().run(&Device::Cpu)?;
    assert!(outcome.forward < 1e-6 && !outcome.passed());
    Ok(())
}
