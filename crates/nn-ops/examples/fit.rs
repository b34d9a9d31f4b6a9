//! Fits a linear layer with Adam.

#![expect(clippy::print_stdout, reason = "an example")]

use darboost_nn_ops::candle_core::{Device, Tensor};
use darboost_nn_ops::{Adam, AdamConfig, Linear, Parameters, Seed, weighted_cross_entropy};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let parameters = Parameters::new(Seed::new(0), &Device::Cpu);
    let linear = Linear::new(2, 2, &parameters.scope().child("linear"))?;
    let mut adam = Adam::new(&parameters, AdamConfig::default())?;

    let inputs = Tensor::new(&[[1.0_f32, 0.0], [0.0, 1.0]], &Device::Cpu)?;
    let loss = || weighted_cross_entropy(&linear.forward(&inputs)?, &[0, 1], &[1.0, 1.0]);
    for _ in 0..100 {
        adam.step(&loss()?.backward()?, 0.1)?;
    }
    let last = loss()?.to_scalar::<f32>()?;
    println!("the loss ends at {last:.4}");
    assert!(last < 0.01);
    Ok(())
}
