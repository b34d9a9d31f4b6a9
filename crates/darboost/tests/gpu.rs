//! DAR-Boost's tests on a GPU, real or simulated, and a comparison with the CPU.
//!
//! `cargo test --release --workspace --features cuda --test gpu_darboost`
#![cfg(test)]

#[path = "darboost/behaviour.rs"]
mod behaviour;
#[path = "darboost/reference.rs"]
mod reference;

use candle_core::{Device, Result, Tensor, Var};
use darboost::boost::{Boost, BoostConfig};
use darboost::{DarBoost, DarBoostConfig, Mode, Parameters, Seed};
use darboost_nn_ops::check::relative_error;
use darboost_nn_ops::{Precision, cuda};

/// One for each test, as tests run side by side.
fn device() -> Device {
    thread_local!(static DEVICE: Device = cuda::open(0).unwrap());
    let device = DEVICE.with(Device::clone);
    Precision::F32.set(&device).unwrap();
    device
}

#[test]
fn both_devices_draw_the_same_values() -> Result<()> {
    let boost = Boost::new(&BoostConfig::default(), 16_000).unwrap();
    let draw = |device: &Device| boost.draw(&[7, u64::MAX].map(Seed::new), 5_003, device);
    let (gpu, cpu) = (draw(&device())?, draw(&Device::Cpu)?);
    for (actual, expected) in [
        (gpu.lnl_gain_db, cpu.lnl_gain_db),
        (gpu.isd_gain, cpu.isd_gain),
        (gpu.isd_uniform, cpu.isd_uniform),
        (gpu.isd_factor, cpu.isd_factor),
        (gpu.ssi_snr_db, cpu.ssi_snr_db),
    ] {
        assert!(actual.to_vec2::<f32>()? == expected.to_vec2::<f32>()?);
    }
    // Each device has its own logarithm and sine.
    assert!(relative_error(&gpu.ssi_white.to_device(&Device::Cpu)?, &cpu.ssi_white)? < 2e-6);
    Ok(())
}

/// The augmented clips, the waveform's gradient and all the weights' gradients, on the CPU.
fn pass(preset: &str, rate_hz: u32, clips: &Tensor, device: &Device) -> Result<[Tensor; 3]> {
    let parameters = Parameters::new(Seed::new(0), device);
    let config = DarBoostConfig::preset(preset).unwrap();
    let darboost = DarBoost::new(&config, rate_hz, &parameters.scope())?;
    let clips = Var::from_tensor(&clips.to_device(device)?)?;
    let seeds = Vec::from_iter((0..clips.dim(0)? as u64).map(Seed::new));
    let augmented = darboost.forward(&clips, &seeds, Mode::Train)?;
    let probe = Tensor::from_vec(Seed::new(5).normal(clips.elem_count()), clips.shape(), device)?;
    let gradients = ((&augmented.clips * probe)?.sum_all()? + augmented.penalty)?.backward()?;
    let of = |tensor: &Var| gradients.get(tensor).unwrap().flatten_all().unwrap();
    let weights = Tensor::cat(&Vec::from_iter(parameters.weights().values().map(of)), 0)?;
    Ok([augmented.clips, of(&clips), weights].map(|it| it.to_device(&Device::Cpu).unwrap()))
}

#[test]
fn presets_rates_and_extreme_batches_agree_with_the_cpu() -> Result<()> {
    let noise = |batch: usize, samples: usize| {
        Tensor::from_vec(Seed::new(9).normal(batch * samples), (batch, samples), &Device::Cpu)?
            * 0.3
    };
    let full_scale = noise(2, 1_001)?.sign()?;
    for (preset, rate_hz, clips) in [
        ("darboost", 16_000, noise(2, 64_600)?),
        ("darboost-paper", 16_000, noise(2, 4_001)?),
        ("darboost-released", 8_000, noise(3, 3_001)?),
        ("darboost-no-generator", 44_100, noise(3, 14_001)?),
        ("darboost-no-router", 16_000, noise(3, 3_097)?),
        ("darboost", 16_000, Tensor::cat(&[&full_scale, &full_scale.zeros_like()?], 0)?),
        ("darboost", 16_000, noise(1, 1_001)?),
        ("darboost-paper", 16_000, Tensor::cat(&[&full_scale, &full_scale.zeros_like()?], 0)?),
        ("darboost-paper", 16_000, noise(1, 1_001)?),
        ("darboost-paper", 16_000, noise(3, 1)?),
    ] {
        let actual = pass(preset, rate_hz, &clips, &device())?;
        let expected = pass(preset, rate_hz, &clips, &Device::Cpu)?;
        for ((actual, expected), tolerance) in actual.iter().zip(&expected).zip([1e-4, 1e-3, 1e-3])
        {
            let error = relative_error(actual, expected)?;
            println!("{preset} on {:?}: {error:.1e}", clips.dims());
            assert!(error < tolerance, "{preset} on {:?}: {error}", clips.dims());
        }
    }
    Ok(())
}
