//! Weighs three views of each clip, and mixes them.

#![expect(clippy::print_stdout, reason = "an example")]

use darboost_router::candle_core::{Device, Tensor};
use darboost_router::nn_ops::{Mode, Parameters, Seed};
use darboost_router::{PUBLISHED_ENCODER, Router, mix};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let parameters = Parameters::new(Seed::new(0), &Device::Cpu);
    let router = Router::new(&PUBLISHED_ENCODER, 3, &parameters.scope())?;
    assert_eq!(parameters.count(), 13_003);

    let clips = Tensor::from_vec(Seed::new(1).normal(2 * 8_000), (2, 8_000), &Device::Cpu)?;
    let views = [&clips.tanh()?, &clips.abs()?, &clips.neg()?];
    let routing = router.forward(&clips, &views, Mode::Train)?;
    println!("the weight of each view:\n{}", routing.weights);
    assert_eq!(mix(&views, &routing.weights)?.dims(), [2, 8_000]);
    Ok(())
}
