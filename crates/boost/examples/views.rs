//! Distorts two clips, and differentiates a view by its shape.

#![expect(clippy::print_stdout, reason = "an example")]

use darboost_boost::candle_core::{Device, Tensor, Var};
use darboost_boost::{Boost, BoostConfig, Seed, Shapes};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let device = Device::Cpu;
    let boost = Boost::new(&BoostConfig::default(), 16_000)?;
    let clips = Tensor::from_vec(Seed::new(0).uniform(2 * 4_000), (2, 4_000), &device)?;
    let density = Var::new(&[[0.1_f32], [0.5]], &device)?;
    let shapes = Shapes {
        lnl_center_hz: Tensor::full(2_000_f32, (2, 5, 5), &device)?,
        lnl_width_hz: Tensor::full(500_f32, (2, 5, 5), &device)?,
        isd_density: density.as_tensor().clone(),
        ssi_center_hz: Tensor::full(6_000_f32, (2, 5), &device)?,
        ssi_width_hz: Tensor::full(900_f32, (2, 5), &device)?,
    };

    let draws = boost.draw(&[Seed::new(1), Seed::new(2)], 4_000, &device)?;
    let views = boost.apply(&clips, &shapes, &draws)?;
    let gradients = views.isd.sqr()?.sum_all()?.backward()?;
    println!("energy by density:\n{}", gradients.get(&density).ok_or("no gradient")?);
    Ok(())
}
