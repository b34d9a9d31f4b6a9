//! Each distortion's kernel against its plain form and finite differences, and the draws.
#![cfg(test)]

use candle_core::{Device, Result, Tensor};
use darboost_boost::{Boost, BoostConfig, Seed, Shapes, Views};
use darboost_nn_ops::check::{Case, against_plain};
use darboost_nn_ops::{Init, Scope};

const SEEDS: [u64; 3] = [1, 2, 3];

/// Distorts noise of this level with random shapes, some of whose edges leave the spectrum.
fn views(scope: &Scope, boost: &Boost, samples: usize, level: f32) -> Result<Views> {
    let between = |name: &str, shape: &[usize], low: f64, high: f64| {
        scope.weight(name, shape, Init::FanIn(1))?.affine((high - low) / 2.0, (high + low) / 2.0)
    };
    let shapes = Shapes {
        lnl_center_hz: between("lnl_center", &[3, 3, 2], 0.0, 8_000.0)?,
        lnl_width_hz: between("lnl_width", &[3, 3, 2], 500.0, 4_000.0)?,
        isd_density: between("density", &[3, 1], 0.05, 1.0)?,
        ssi_center_hz: between("ssi_center", &[3, 2], 0.0, 8_000.0)?,
        ssi_width_hz: between("ssi_width", &[3, 2], 500.0, 4_000.0)?,
    };
    let clips = scope.weight("clips", (3, samples), Init::Normal(level))?;
    boost.apply(&clips, &shapes, &boost.draw(&SEEDS.map(Seed::new), samples, &Device::Cpu)?)
}

fn small() -> Boost {
    Boost::new(&BoostConfig { bands: 2, taps: 21, lnl_orders: 3, ..Default::default() }, 16_000)
        .unwrap()
}

#[test]
fn kernels_match_plain_forms_and_finite_differences() {
    // The loud clips are limited and the quiet ones are not; 2,101 samples take two transforms.
    for (samples, level) in [(2_101, 0.7), (333, 0.02)] {
        let report = against_plain(|scope| {
            Ok(Tensor::stack(&views(scope, &small(), samples, level)?.all(), 1)?)
        });
        let report = report.unwrap();
        assert!(report.beyond(1e-4).is_empty(), "{:#?}", report.beyond(1e-4));
    }
}

#[test]
fn a_notch_sits_at_its_centre_at_any_rate() -> Result<()> {
    for (rate, taps) in [(8_000, 251), (16_000, 501), (44_100, 1_391)] {
        let boost = Boost::new(&BoostConfig::default(), rate).unwrap();
        let [centers, widths] =
            [3_000_f32, 1_000.0].map(|hz| Tensor::full(hz, 5, &Device::Cpu).unwrap());
        let filter = boost.cascade_taps(&centers, &widths)?.to_vec1::<f32>()?;
        let gain = |hz: f32| -> f32 {
            let phase = |tap: usize| {
                std::f32::consts::TAU * hz / rate as f32 * (tap as f32 - (taps / 2) as f32)
            };
            filter.iter().enumerate().map(|(tap, value)| value * phase(tap).cos()).sum()
        };
        assert_eq!(filter.len(), taps);
        assert!(gain(3_000.0).abs() < 1e-3 && (gain(1_000.0) - 1.0).abs() < 0.03);
    }
    Ok(())
}

#[test]
fn a_clips_draws_follow_from_its_seed_alone() -> Result<()> {
    let draw = |seeds: &[u64]| {
        small().draw(&Vec::from_iter(seeds.iter().copied().map(Seed::new)), 20_001, &Device::Cpu)
    };
    let (batch, alone) = (draw(&SEEDS)?, draw(&SEEDS[2..])?);
    for (batch, alone) in
        [(&batch.isd_factor, &alone.isd_factor), (&batch.lnl_gain_db, &alone.lnl_gain_db)]
    {
        let rows = batch.to_vec2::<f32>()?;
        assert_eq!(rows[2], alone.to_vec2::<f32>()?[0]);
        assert_ne!(rows[2], rows[1]);
    }
    let mean_square = batch.isd_factor.sqr()?.mean_all()?.to_scalar::<f32>()?;
    assert!((mean_square - 1.0 / 9.0).abs() < 0.003);
    Ok(())
}

#[test]
fn kernels_match_plain_forms_at_any_size() {
    darboost_fuzz::cases(12, |random| {
        let (samples, taps) = (random.size(40..=5_000), random.size(9..=120));
        let level = *random.pick(&[0.02, 0.7]);
        let config = BoostConfig { bands: 2, taps, lnl_orders: 3, ..Default::default() };
        let boost = Boost::new(&config, 16_000).unwrap();
        let case = Case::new("views", move |scope| {
            Ok(Tensor::stack(&views(scope, &boost, samples, level)?.all(), 1)?)
        });
        let outcome = case.with_kinks().run(&Device::Cpu).unwrap();
        assert!(outcome.passed(), "{samples}, {taps}: {:#?}", outcome.report.beyond(1e-4));
    });
}
