//! Adds DAR-Boost to a training loop of one's own: 10 classes, at 44.1 kHz.

#![expect(clippy::print_stdout, reason = "an example")]

use darboost::candle_core::{Device, Result, Tensor, Var};
use darboost::nn_ops::plain::{conv1d, weighted_cross_entropy};
use darboost::{Adam, AdamConfig, DarBoost, DarBoostConfig, Mode, Parameters, Seed};

const RATE_HZ: u32 = 44_100;
const SAMPLES: usize = 4_096;
const LABELS: [usize; 10] = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9];

fn main() -> std::result::Result<(), Box<dyn std::error::Error>> {
    let seed = Seed::new(0);
    let filters = Var::from_tensor(&noise(seed.derive("filters"), &[24, 1, 64])?)?;
    let head = Var::from_tensor(&noise(seed.derive("head"), &[24, 10])?)?;
    let weights = [("filters".to_owned(), filters.clone()), ("head".to_owned(), head.clone())];
    let model = |clips: &Tensor| {
        let frames = conv1d(&clips.unsqueeze(2)?, &filters, 64, 0)?.relu()?;
        let levels = (frames.mean(1)? + 1e-3)?.log()?;
        levels.broadcast_sub(&levels.mean_keepdim(1)?)?.matmul(&head)
    };

    darboost::check_gradients(model, weights.clone(), &notes(seed)?)?; // +
    let parameters = Parameters::new(seed, &Device::Cpu); // +
    let darboost = DarBoost::new(&DarBoostConfig::default(), RATE_HZ, &parameters.scope())?; // +
    let mut adam = Adam::new(&parameters, AdamConfig::default())?; // +

    for step in (0..40).map(|index| seed.index(index)) {
        let clips = notes(step)?;
        let seeds = Vec::from_iter((0..10).map(|clip| step.index(clip))); // +
        let augmented = darboost.forward(&clips, &seeds, Mode::Train)?; // +
        let clips = augmented.clips; // +
        let loss = weighted_cross_entropy(&model(&clips)?, &LABELS, &[1.0; 10])?;
        darboost.steer(&loss, LABELS.len())?; // +
        let loss = (loss + augmented.penalty)?; // +
        let gradients = loss.backward()?;
        adam.step(&gradients, 1e-3)?; // +
        for (_, weight) in &weights {
            let gradient = gradients.get(weight).ok_or("no gradient")?;
            weight.set(&weight.sub(&(gradient * 0.3)?)?)?;
        }
    }

    let heard = model(&notes(seed.derive("test"))?)?.argmax(1)?.to_vec1::<u32>()?;
    println!("the ten notes are heard as {heard:?}");
    assert_eq!(heard, LABELS.map(|label| label as u32));
    Ok(())
}

/// A batch with one noisy sawtooth of each pitch.
fn notes(seed: Seed) -> Result<Tensor> {
    let sawtooth = |label: usize| {
        let cycles_per_sample = 440.0 * (label + 1) as f32 / RATE_HZ as f32;
        (0..SAMPLES).map(move |n| (n as f32 * cycles_per_sample).fract() - 0.5)
    };
    let tones = Tensor::from_iter(LABELS.into_iter().flat_map(sawtooth), &Device::Cpu)?;
    tones.reshape((10, SAMPLES))? + noise(seed.derive("hiss"), &[10, SAMPLES])?
}

fn noise(seed: Seed, shape: &[usize]) -> Result<Tensor> {
    Tensor::from_vec(seed.normal(shape.iter().product()), shape, &Device::Cpu)? * 0.1
}
