//! Generator, distortions and router as one module.

use candle_core::{Device, Result, Tensor};
use darboost_boost::{Boost, Shapes, Views};
use darboost_dsp_kernels::scale_frequency_hz;
use darboost_generator::{Controls, Generator};
use darboost_nn_ops::{Error, Mode, Scope, Seed, upload};
use darboost_router::{Router, Routing, mix};

use crate::{DarBoostConfig, Mixing, ShapeSource};

const VIEWS: usize = 3;

/// The augmenter. It is used in training only, and never sees a label.
#[derive(Clone, Debug)]
pub struct DarBoost {
    config: DarBoostConfig,
    sample_rate_hz: u32,
    boost: Boost,
    generator: Option<Generator>,
    router: Option<Router>,
}

/// Every random value of one pass.
#[derive(Clone, Debug)]
pub struct Draws {
    /// The distortions' intensities and noise.
    pub distortions: darboost_boost::Draws,
    /// The shapes, where they are drawn and not generated.
    pub controls: Option<Controls>,
}

/// An augmented batch, and how it came about.
#[derive(Clone, Debug)]
pub struct Augmented {
    /// The weighted sum of the views, `[batch, samples]`.
    pub clips: Tensor,
    /// Minus the weighted diversity of the mix: a scalar to add to the task's loss.
    pub penalty: Tensor,
    /// The weights of LnL, ISD and SSI, `[batch, 3]`.
    pub mix: Tensor,
    /// Where each distortion acted.
    pub shapes: Shapes,
    /// The clips under each distortion alone.
    pub views: Views,
    /// The generator's own outputs, if there is one.
    pub controls: Option<Controls>,
    /// The router's own weights, `[batch, 3]`, if there is one.
    pub routing: Option<Tensor>,
    /// The strength that feedback had reached, a scalar, if the recipe is steered.
    pub strength: Option<Tensor>,
}

impl DarBoost {
    /// Creates the weights under `generator.` and `router.`, where the config uses them.
    pub fn new(
        config: &DarBoostConfig,
        sample_rate_hz: u32,
        scope: &Scope,
    ) -> std::result::Result<Self, Error> {
        config.check()?;
        let boost = Boost::new(&config.distortions, sample_rate_hz)?;
        let (orders, bands) = (config.distortions.lnl_orders, config.distortions.bands);
        let generator =
            || Generator::new(&config.generator, orders, bands, &scope.child("generator"));
        let router = || Router::new(&config.router, VIEWS, &scope.child("router"));
        Ok(Self {
            config: config.clone(),
            sample_rate_hz,
            boost,
            generator: (config.shapes == ShapeSource::Generator).then(generator).transpose()?,
            router: (config.mixing == Mixing::Router).then(router).transpose()?,
        })
    }

    /// Draws from one seed per clip, and augments `[batch, samples]` clips.
    pub fn forward(&self, clips: &Tensor, seeds: &[Seed], mode: Mode) -> Result<Augmented> {
        self.apply(clips, &self.draw(seeds, clips.dims2()?.1, clips.device())?, mode)
    }

    /// Draws for one clip of `samples` samples per seed. A clip's draws follow from its seed alone.
    pub fn draw(&self, seeds: &[Seed], samples: usize, device: &Device) -> Result<Draws> {
        Ok(Draws {
            distortions: self.boost.draw(seeds, samples, device)?,
            controls: self
                .generator
                .is_none()
                .then(|| self.draw_controls(seeds, device))
                .transpose()?,
        })
    }

    /// Augments `[batch, samples]` clips with the given draws.
    pub fn apply(&self, clips: &Tensor, draws: &Draws, mode: Mode) -> Result<Augmented> {
        let controls = match (&self.generator, &draws.controls) {
            (_, Some(controls)) => controls.clone(),
            (Some(generator), None) => generator.forward(clips, mode)?,
            (None, None) => return Err(Error::MissingTensor("controls".to_owned()).into()),
        };
        let shapes = self.shapes(&controls, clips)?;
        let views = self.boost.apply(clips, &shapes, &draws.distortions)?;
        let Routing { weights, diversity } = match &self.router {
            Some(router) => router.forward(clips, &views.all(), mode)?,
            None => equal_routing(clips)?,
        };
        Ok(Augmented {
            clips: mix(&views.all(), &weights)?,
            penalty: (diversity * -self.config.diversity_weight)?,
            controls: self.generator.is_some().then_some(controls),
            routing: self.router.is_some().then(|| weights.clone()),
            strength: None,
            mix: weights,
            shapes,
            views,
        })
    }

    fn draw_controls(&self, seeds: &[Seed], device: &Device) -> Result<Controls> {
        let (orders, bands) = (self.config.distortions.lnl_orders, self.config.distortions.bands);
        let uniform = |name: &str, shape: &[usize]| {
            let values =
                seeds.iter().flat_map(|seed| seed.derive(name).uniform(shape.iter().product()));
            upload(&Vec::from_iter(values), [&[seeds.len()], shape].concat(), device)
        };
        let min_density = self.config.min_density;
        Ok(Controls {
            lnl_center: uniform("lnl_center", &[orders, bands])?,
            lnl_width: uniform("lnl_width", &[orders, bands])?,
            isd_density: uniform("isd_density", &[1])?.affine(1.0 - min_density, min_density)?,
            ssi_center: uniform("ssi_center", &[bands])?,
            ssi_width: uniform("ssi_width", &[bands])?,
        })
    }

    fn shapes(&self, controls: &Controls, clips: &Tensor) -> Result<Shapes> {
        let nyquist_hz = f64::from(self.sample_rate_hz) / 2.0;
        let max_width_hz = scale_frequency_hz(self.config.max_width_hz, self.sample_rate_hz);
        let scaled = |control: &Tensor, range: f64| control.to_dtype(clips.dtype())? * range;
        Ok(Shapes {
            lnl_center_hz: scaled(&controls.lnl_center, nyquist_hz)?,
            lnl_width_hz: scaled(&controls.lnl_width, max_width_hz)?,
            isd_density: scaled(&controls.isd_density, 1.0)?.maximum(self.config.min_density)?,
            ssi_center_hz: scaled(&controls.ssi_center, nyquist_hz)?,
            ssi_width_hz: scaled(&controls.ssi_width, max_width_hz)?,
        })
    }
}

fn equal_routing(clips: &Tensor) -> Result<Routing> {
    let ones = Tensor::ones((clips.dim(0)?, VIEWS), clips.dtype(), clips.device())?;
    Ok(Routing {
        weights: (ones / VIEWS as f64)?,
        diversity: Tensor::zeros((), clips.dtype(), clips.device())?,
    })
}
