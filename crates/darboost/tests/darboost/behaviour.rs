//! Who ascends and who descends, repeatability, extreme clips and the ablations.

use candle_core::{DType, Result, Tensor, Var};
use darboost::{Adam, AdamConfig, Augmented, DarBoost, DarBoostConfig, Mode, Parameters, Seed};
use darboost_backbones::{DetectorConfig, RawNet2Config};
use darboost_nn_ops::{Pass, weighted_cross_entropy};

use crate::device;

pub(crate) fn build(preset: &str, seed: u64) -> Result<(Parameters, DarBoost)> {
    let parameters = Parameters::new(Seed::new(seed), &device());
    let darboost =
        DarBoost::new(&DarBoostConfig::preset(preset).unwrap(), 16_000, &parameters.scope())?;
    Ok((parameters, darboost))
}

pub(crate) fn augment(darboost: &DarBoost, clips: &Tensor) -> Result<Augmented> {
    darboost.forward(clips, &Vec::from_iter((0..clips.dim(0)? as u64).map(Seed::new)), Mode::Train)
}

pub(crate) fn noise(batch: usize, samples: usize) -> Result<Tensor> {
    Tensor::from_vec(Seed::new(9).normal(batch * samples), (batch, samples), &device())? * 0.2
}

pub(crate) fn values(tensor: &Tensor) -> Vec<f32> {
    tensor.flatten_all().unwrap().to_vec1().unwrap()
}

/// How a frozen detector's loss changes when Adam takes one step on the weights under `prefix`.
fn task_loss_change(preset: &str, prefix: &str, seed: u64) -> Result<f32> {
    let frozen = Parameters::new(Seed::new(seed), &device());
    let detector =
        DetectorConfig::RawNet2(RawNet2Config::small()).build(16_000, &frozen.frozen())?;
    let (parameters, darboost) = build(preset, seed)?;
    let clips = noise(4, 4_501)?;
    let losses = || -> Result<(Tensor, Tensor)> {
        let augmented = augment(&darboost, &clips)?;
        let logits = detector.logits(&augmented.clips, Pass::Train(Seed::new(0)))?;
        Ok((weighted_cross_entropy(&logits, &[0, 1, 0, 1], &[1.0, 1.0])?, augmented.penalty))
    };
    let (before, penalty) = losses()?;
    let mut gradients = (&before + penalty)?.backward()?;
    for (_, weight) in parameters.weights().iter().filter(|(name, _)| !name.starts_with(prefix)) {
        gradients.remove(weight);
    }
    Adam::new(&parameters, AdamConfig::default())?.step(&gradients, 1e-4)?;
    (losses()?.0 - before)?.to_scalar()
}

#[test]
fn the_generator_raises_the_task_loss_and_the_router_lowers_it() -> Result<()> {
    for seed in 0..3 {
        let changes = [
            task_loss_change("darboost", "generator.", seed)?,
            task_loss_change("darboost-paper", "generator.", seed)?,
            -task_loss_change("darboost-paper", "router.", seed)?,
        ];
        assert!(changes.iter().all(|&change| change > 0.0), "seed {seed}: {changes:?}");
    }
    Ok(())
}

#[test]
fn the_penalty_trains_the_router_alone() -> Result<()> {
    let (parameters, darboost) = build("darboost-paper", 0)?;
    let penalty = augment(&darboost, &noise(3, 1_001)?)?.penalty;
    let gradients = penalty.backward()?;
    assert!(penalty.to_scalar::<f32>()? < 0.0);
    for (name, weight) in parameters.weights().iter().filter(|(name, _)| name.ends_with("weight")) {
        let moves = gradients
            .get(weight)
            .is_some_and(|gradient| values(gradient).iter().any(|&g| g != 0.0));
        assert_eq!(moves, name.starts_with("router."), "{name}");
    }
    Ok(())
}

#[test]
fn clips_and_gradients_are_the_same_on_one_thread_and_on_two() {
    let run = |threads: usize| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| -> Result<Vec<Vec<f32>>> {
            let (parameters, darboost) = build("darboost", 0)?;
            let augmented = augment(&darboost, &noise(5, 20_001)?)?;
            let gradients = (augmented.clips.sqr()?.mean_all()? + augmented.penalty)?.backward()?;
            let gradients = parameters
                .weights()
                .into_values()
                .map(|weight| values(gradients.get(&weight).unwrap()));
            Ok(gradients.chain([values(&augmented.clips)]).collect())
        })
    };
    assert!(run(1).unwrap() == run(2).unwrap());
}

#[test]
fn extreme_batches_give_finite_outputs_and_gradients() -> Result<()> {
    let full_scale = noise(2, 1_001)?.sign()?;
    let batches = [
        Tensor::zeros((2, 1_001), DType::F32, &device())?,
        Tensor::cat(&[&full_scale, &full_scale.zeros_like()?, &full_scale.ones_like()?], 0)?,
        (&full_scale * 1e-30)?,
        noise(3, 1)?,
        noise(1, 1_001)?,
        noise(1, 1)?,
    ];
    for preset in
        DarBoostConfig::PRESETS.into_iter().chain(["darboost-no-generator", "darboost-no-router"])
    {
        for batch in &batches {
            let (parameters, darboost) = build(preset, 0)?;
            let clips = Var::from_tensor(batch)?;
            let augmented = augment(&darboost, &clips)?;
            let gradients = (augmented.clips.exp()?.sum_all()? + &augmented.penalty)?.backward()?;
            let mut tensors =
                vec![augmented.clips, augmented.penalty, gradients.get(&clips).unwrap().clone()];
            tensors.extend(
                parameters.weights().values().map(|weight| gradients.get(weight).unwrap().clone()),
            );
            tensors.extend(parameters.tensors().into_values());
            assert!(tensors.iter().flat_map(values).all(f32::is_finite), "{preset} on {batch:?}");
        }
    }
    Ok(())
}

#[test]
fn each_ablation_removes_its_network() -> Result<()> {
    let clips = noise(40, 101)?;
    let (parameters, darboost) = build("darboost-paper-no-generator", 0)?;
    let shapes = augment(&darboost, &clips)?.shapes;
    assert_eq!(parameters.count(), 13_003);
    for (shape, low, high) in [
        (shapes.lnl_center_hz, 0.0, 8_000.0),
        (shapes.ssi_width_hz, 0.0, 4_000.0),
        (shapes.isd_density, 0.05, 1.0),
    ] {
        let [min, max] =
            [shape.min_all()?, shape.max_all()?].map(|end| (values(&end)[0] - low) / (high - low));
        assert!((0.0..0.1).contains(&min) && (0.9..1.0).contains(&max), "{min} {max}");
    }

    let (parameters, darboost) = build("darboost-released-no-router", 0)?;
    assert_eq!(parameters.count(), 13_265);
    assert_eq!(values(&augment(&darboost, &clips)?.mix), [1.0 / 3.0; 120]);
    assert_eq!(DarBoostConfig::preset("rawboost-no-router"), None);
    Ok(())
}
