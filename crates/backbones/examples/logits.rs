//! Runs a small RawNet2, with random weights, on noise.

#![expect(clippy::print_stdout, reason = "an example")]

use darboost_backbones::candle_core::{Device, Tensor};
use darboost_backbones::nn_ops::{Parameters, Pass, Seed};
use darboost_backbones::{DetectorConfig, RawNet2Config};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let parameters = Parameters::new(Seed::new(0), &Device::Cpu);
    let config = DetectorConfig::RawNet2(RawNet2Config::small());
    let detector = config.build(16_000, &parameters.scope())?;

    let clips = Tensor::from_vec(Seed::new(1).normal(4 * 16_000), (4, 16_000), &Device::Cpu)?;
    let logits = detector.logits(&clips, Pass::Eval)?;
    println!("spoof, then bona fide:\n{logits}");
    assert_eq!(logits.dims(), [4, 2]);
    Ok(())
}
