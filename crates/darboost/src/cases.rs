//! Small calls of every operation of DAR-Boost, for checking a device.

use candle_core::Tensor;
use darboost_boost::{Boost, BoostConfig, NoiseSource, Shapes};
use darboost_generator::{Generator, GeneratorConfig};
use darboost_nn_ops::check::Case;
use darboost_nn_ops::{Error, Init, Mode, Scope, Seed, plain};
use darboost_router::{PUBLISHED_ENCODER, Router, diversity, mix};

const BATCH: usize = 3;

/// The distortions with their noise, the generator, the router and the diversity term.
pub fn cases() -> Vec<Case> {
    let sized =
        |bands, taps, lnl_orders| BoostConfig { bands, taps, lnl_orders, ..Default::default() };
    let distortions = |name: &str, config: BoostConfig, samples: usize, level: f32| {
        Case::new(name, move |scope: &Scope| views(scope, &config, samples, level)).with_kinks()
    };
    let in_series = BoostConfig { noise_source: NoiseSource::Lnl, ..sized(2, 21, 2) };
    vec![
        distortions("DAR-Boost: loud clips, which are limited", sized(5, 101, 2), 4_001, 0.7),
        distortions("DAR-Boost: quiet clips", sized(2, 21, 5), 2_101, 0.02),
        distortions("DAR-Boost: a notch longer than the clips", sized(1, 601, 1), 333, 0.7),
        distortions("DAR-Boost: noise over the LnL view", in_series, 1_301, 0.3),
        Case::new("DAR-Boost: generator", controls).with_kinks(),
        Case::new("DAR-Boost: generator on a budget", guided_controls).with_kinks(),
        Case::new("DAR-Boost: router and mix", mixed).with_kinks(),
        Case::new("DAR-Boost: diversity", |scope: &Scope| {
            Ok(diversity(&scope.weight("weights", (300, 3), Init::Normal(0.2))?)?)
        }),
    ]
}

/// Noise of this level under random shapes, some of whose edges leave the spectrum.
fn views(scope: &Scope, config: &BoostConfig, samples: usize, level: f32) -> Result<Tensor, Error> {
    let between = |name: &str, shape: &[usize], low: f64, high: f64| {
        scope.weight(name, shape, Init::FanIn(1))?.affine((high - low) / 2.0, (high + low) / 2.0)
    };
    let (lnl, ssi) = ([BATCH, config.lnl_orders, config.bands], [BATCH, config.bands]);
    let shapes = Shapes {
        lnl_center_hz: between("lnl_center", &lnl, 0.0, 8_000.0)?,
        lnl_width_hz: between("lnl_width", &lnl, 500.0, 2_500.0)?,
        isd_density: between("density", &[BATCH, 1], 0.05, 1.0)?,
        ssi_center_hz: between("ssi_center", &ssi, 0.0, 8_000.0)?,
        ssi_width_hz: between("ssi_width", &ssi, 500.0, 2_500.0)?,
    };
    let clips = scope.weight("clips", (BATCH, samples), Init::Normal(level))?;
    let boost = Boost::new(config, 16_000)?;
    let draws = boost.draw(&[1, 2, 3].map(Seed::new), samples, clips.device())?;
    Ok(Tensor::stack(&boost.apply(&clips, &shapes, &draws)?.all(), 1)?)
}

fn controls(scope: &Scope) -> Result<Tensor, Error> {
    let clips = scope.weight("clips", (BATCH, 701), Init::Normal(0.3))?;
    let found =
        Generator::new(&GeneratorConfig::default(), 2, 2, scope)?.forward(&clips, Mode::Train)?;
    // Undoing the reversal lets finite differences check the gradient.
    Ok(plain::scale_gradient(&found.joined()?, -1.0)?)
}

fn guided_controls(scope: &Scope) -> Result<Tensor, Error> {
    let clips = scope.weight("clips", (BATCH, 301), Init::Normal(0.3))?;
    let generator = Generator::new(&GeneratorConfig::default(), 2, 2, scope)?;
    let own = generator.forward_within(0.2, &clips, Mode::Train)?;
    // Any controls will do for the random ones.
    let varied = own.varied(&generator.forward(&clips, Mode::Train)?)?;
    Ok(plain::scale_gradient(&varied.joined()?, -1.0)?)
}

fn mixed(scope: &Scope) -> Result<Tensor, Error> {
    let waveform = |name: &str| scope.weight(name, (BATCH, 2_101), Init::Normal(0.3));
    let (clips, views) = (waveform("clips")?, [waveform("a")?, waveform("b")?, waveform("c")?]);
    let router = Router::new(&PUBLISHED_ENCODER, views.len(), scope)?;
    let routing = router.forward(&clips, &views.each_ref(), Mode::Train)?;
    Ok(mix(&views.each_ref(), &routing.weights)?)
}
