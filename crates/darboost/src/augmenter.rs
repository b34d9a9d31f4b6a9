//! Generator, distortions and router as one module.

use candle_core::{DType, Device, Result, Tensor};
use darboost_boost::{Boost, Shapes, Views};
use darboost_dsp_kernels::scale_frequency_hz;
use darboost_generator::{Controls, Generator};
use darboost_nn_ops::{Error, Mode, Scope, Seed, check_setting, upload};
use darboost_router::{BalancedRouter, Choice, Router, Routing, mix};

use crate::steering::{Steering, soften};
use crate::{DarBoostConfig, Mixing, ShapeSource};

const VIEWS: usize = 3;

/// The augmenter. It is used in training only, and never sees a label.
#[derive(Clone, Debug)]
pub struct DarBoost {
    config: DarBoostConfig,
    sample_rate_hz: u32,
    boost: Boost,
    generator: Option<Generator>,
    mixer: Mixer,
    steering: Option<Steering>,
}

#[derive(Clone, Debug)]
enum Mixer {
    Router(Router),
    Balanced(BalancedRouter),
    Equal,
}

/// Every random value of one pass.
#[derive(Clone, Debug)]
pub struct Draws {
    /// The distortions' intensities and noise.
    pub distortions: darboost_boost::Draws,
    /// Uniform shapes, unless the generator alone chooses them.
    pub controls: Option<Controls>,
    /// Each clip's share of the strength, `[batch, 1]`, if that is steered.
    pub severity: Option<Tensor>,
    /// The noise by which a balanced router chooses, `[batch, 3]`.
    pub choice: Option<Tensor>,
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
    /// The clips under each distortion.
    pub views: Views,
    /// The generator's own outputs, if there is one.
    pub controls: Option<Controls>,
    /// The router's own weights or chances, `[batch, 3]`, if there is one.
    pub routing: Option<Tensor>,
    /// The strength that feedback had reached, a scalar, if the recipe is steered.
    pub strength: Option<Tensor>,
}

impl DarBoost {
    /// Creates the weights under `generator.` and `router.`, and `strength`, where the config uses them.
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
        let router = scope.child("router");
        let steering = || Steering::new(config.steering, scope);
        Ok(Self {
            config: config.clone(),
            sample_rate_hz,
            boost,
            generator: (config.shapes != ShapeSource::Uniform).then(generator).transpose()?,
            mixer: match config.mixing {
                Mixing::Router => Mixer::Router(Router::new(&config.router, VIEWS, &router)?),
                Mixing::Balanced => {
                    Mixer::Balanced(BalancedRouter::new(&config.router, VIEWS, &router)?)
                }
                Mixing::Equal => Mixer::Equal,
            },
            steering: config.steering.enabled.then(steering).transpose()?,
        })
    }

    /// Draws from one seed per clip, and augments `[batch, samples]` clips.
    pub fn forward(&self, clips: &Tensor, seeds: &[Seed], mode: Mode) -> Result<Augmented> {
        self.apply(clips, &self.draw(seeds, clips.dims2()?.1, clips.device())?, mode)
    }

    /// Steers the strength by a step's mean cross-entropy over this many classes: a scalar, in nats.
    ///
    /// Call it once a step, and the distortions wait until the model copes. Otherwise they stay at
    /// full strength. The classes should weigh alike in that mean, so that guessing costs
    /// `ln classes`. A loss that is not finite changes nothing, and the host does not wait for a GPU.
    pub fn steer(&self, cross_entropy: &Tensor, classes: usize) -> Result<()> {
        check_setting("classes", classes, 2..=usize::MAX).map_err(Error::from)?;
        let Some(steering) = &self.steering else { return Ok(()) };
        steering.steer(&(cross_entropy.detach().reshape(())? / (classes as f64).ln())?)
    }

    /// The strength that feedback has reached, a scalar from 0 to 1, if the recipe is steered.
    pub fn strength(&self) -> Result<Option<Tensor>> {
        self.steering.as_ref().map(Steering::strength).transpose()
    }

    /// Draws for one clip of `samples` samples per seed. A clip's draws follow from its seed alone.
    pub fn draw(&self, seeds: &[Seed], samples: usize, device: &Device) -> Result<Draws> {
        let is_drawn = self.config.shapes != ShapeSource::Generator;
        Ok(Draws {
            distortions: self.boost.draw(seeds, samples, device)?,
            controls: is_drawn.then(|| self.draw_controls(seeds, device)).transpose()?,
            severity: self.steering.as_ref().map(|it| it.draw(seeds, device)).transpose()?,
            choice: match &self.mixer {
                Mixer::Balanced(router) => Some(router.draw(seeds, device)?),
                Mixer::Router(_) | Mixer::Equal => None,
            },
        })
    }

    /// Augments `[batch, samples]` clips with the given draws.
    pub fn apply(&self, clips: &Tensor, draws: &Draws, mode: Mode) -> Result<Augmented> {
        let (controls, generated) = self.controls(clips, draws, mode)?;
        let (mut shapes, mut intensities) =
            (self.shapes(&controls, clips.dtype())?, draws.distortions.clone());
        if let Some(steering) = &self.steering {
            let severities = steering.severities(drawn("severity", &draws.severity)?, mode)?;
            intensities = soften(&intensities, &severities)?;
            let by_notch = severities.to_dtype(clips.dtype())?.unsqueeze(2)?;
            shapes.lnl_width_hz = shapes.lnl_width_hz.broadcast_mul(&by_notch)?;
        }
        let views = self.boost.apply(clips, &shapes, &intensities)?;
        let (weights, routing) = self.weigh(clips, &views, draws, mode)?;
        Ok(Augmented {
            clips: mix(&views.all(), &weights)?,
            penalty: match &routing {
                Some(routing) => (&routing.diversity * -self.config.diversity_weight)?,
                None => Tensor::zeros((), clips.dtype(), clips.device())?,
            },
            mix: weights,
            shapes,
            views,
            controls: generated,
            routing: routing.map(|routing| routing.weights),
            strength: self.strength()?,
        })
    }

    /// The controls to apply, and the generator's own.
    fn controls(
        &self,
        clips: &Tensor,
        draws: &Draws,
        mode: Mode,
    ) -> Result<(Controls, Option<Controls>)> {
        match (&self.generator, self.config.shapes) {
            (None, _) => Ok((drawn("controls", &draws.controls)?.clone(), None)),
            (Some(generator), ShapeSource::Guided) => {
                let own = generator.forward_within(self.config.shape_budget, clips, mode)?;
                Ok((own.varied(drawn("controls", &draws.controls)?)?, Some(own)))
            }
            (Some(generator), _) => {
                let own = generator.forward(clips, mode)?;
                Ok((own.clone(), Some(own)))
            }
        }
    }

    /// The weights to apply, and the router's own.
    fn weigh(
        &self,
        clips: &Tensor,
        views: &Views,
        draws: &Draws,
        mode: Mode,
    ) -> Result<(Tensor, Option<Routing>)> {
        match &self.mixer {
            Mixer::Router(router) => {
                let routing = router.forward(clips, &views.all(), mode)?;
                Ok((routing.weights.clone(), Some(routing)))
            }
            Mixer::Balanced(router) => {
                let noise = drawn("choice", &draws.choice)?;
                let Choice { chosen, chances } =
                    router.forward(clips, &views.all(), noise, mode)?;
                Ok((chosen, Some(chances)))
            }
            Mixer::Equal => {
                let ones = Tensor::ones((clips.dim(0)?, VIEWS), clips.dtype(), clips.device())?;
                Ok(((ones / VIEWS as f64)?, None))
            }
        }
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

    /// The shapes that these controls stand for, at full severity.
    pub fn shapes(&self, controls: &Controls, dtype: DType) -> Result<Shapes> {
        let nyquist_hz = f64::from(self.sample_rate_hz) / 2.0;
        let max_width_hz = scale_frequency_hz(self.config.max_width_hz, self.sample_rate_hz);
        let scaled = |control: &Tensor, range: f64| control.to_dtype(dtype)? * range;
        let lnl_center = match self.config.center_margin {
            0.0 => controls.lnl_center.clone(),
            margin => controls.lnl_center.affine(1.0 + 2.0 * margin, -margin)?.clamp(0.0, 1.0)?,
        };
        Ok(Shapes {
            lnl_center_hz: scaled(&lnl_center, nyquist_hz)?,
            lnl_width_hz: scaled(&controls.lnl_width, max_width_hz)?,
            isd_density: scaled(&controls.isd_density, 1.0)?.maximum(self.config.min_density)?,
            ssi_center_hz: scaled(&controls.ssi_center, nyquist_hz)?,
            ssi_width_hz: scaled(&controls.ssi_width, max_width_hz)?,
        })
    }
}

fn drawn<'a, T>(name: &str, draw: &'a Option<T>) -> Result<&'a T> {
    draw.as_ref().ok_or_else(|| Error::MissingTensor(name.to_owned()).into())
}
