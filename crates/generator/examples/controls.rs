//! Asks an untrained generator where to put its notches.

#![expect(clippy::print_stdout, reason = "an example")]

use darboost_generator::candle_core::{Device, Tensor};
use darboost_generator::nn_ops::{Mode, Parameters, Seed};
use darboost_generator::{Generator, GeneratorConfig};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let parameters = Parameters::new(Seed::new(0), &Device::Cpu);
    let (orders, bands) = (5, 5);
    let generator =
        Generator::new(&GeneratorConfig::default(), orders, bands, &parameters.scope())?;
    assert_eq!(parameters.count(), 13_265);

    let clips = Tensor::from_vec(Seed::new(1).normal(2 * 16_000), (2, 16_000), &Device::Cpu)?;
    let controls = generator.forward(&clips, Mode::Train)?;
    println!("notches of the noise, as shares of the spectrum:\n{}", controls.ssi_center);
    assert_eq!(controls.lnl_center.dims(), [2, orders, bands]);
    Ok(())
}
