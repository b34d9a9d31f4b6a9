//! Drawing intensities and noise, and applying the three distortions.

use candle_core::{Device, Result, Tensor};
use darboost_dsp_kernels::{
    Interval, Seed, SettingError, check_sample_rate, scale_taps, vectorized,
};
use darboost_nn_ops::{Operation, expect_shape, upload};

use crate::cascade::Cascades;
use crate::clips::per_clip;
use crate::isd::Isd;
use crate::lnl::Lnl;
use crate::ssi::Ssi;
use crate::{BoostConfig, NoiseSource};

/// The three distortions at one sample rate. It has no weights and no state.
#[derive(Clone, Debug)]
pub struct Boost {
    config: BoostConfig,
    sample_rate_hz: u32,
}

/// Where each distortion acts. These are what a generator learns.
#[derive(Clone, Debug)]
pub struct Shapes {
    /// The centres of each power's notches, `[batch, orders, bands]`.
    pub lnl_center_hz: Tensor,
    /// Their widths, `[batch, orders, bands]`.
    pub lnl_width_hz: Tensor,
    /// Roughly the share of samples that get an impulse, `[batch, 1]`.
    pub isd_density: Tensor,
    /// The centres of the notches that colour the noise, `[batch, bands]`.
    pub ssi_center_hz: Tensor,
    /// Their widths, `[batch, bands]`.
    pub ssi_width_hz: Tensor,
}

/// Every random value of one pass.
#[derive(Clone, Debug)]
pub struct Draws {
    /// The gain of each power, `[batch, orders]`.
    pub lnl_gain_db: Tensor,
    /// The largest impulse, `[batch, 1]`.
    pub isd_gain: Tensor,
    /// Uniform in [0, 1); a sample gets an impulse where this is below the density. `[batch, samples]`.
    pub isd_uniform: Tensor,
    /// The product of two values uniform in [-1, 1), `[batch, samples]`.
    pub isd_factor: Tensor,
    /// The signal-to-noise ratio, `[batch, 1]`.
    pub ssi_snr_db: Tensor,
    /// Standard normal noise, `[batch, samples]`.
    pub ssi_white: Tensor,
}

/// The clips under each distortion, each `[batch, samples]`.
#[derive(Clone, Debug)]
pub struct Views {
    /// Linear and non-linear convolutive noise.
    pub lnl: Tensor,
    /// Impulsive signal-dependent noise.
    pub isd: Tensor,
    /// Stationary signal-independent noise.
    pub ssi: Tensor,
}

impl Views {
    /// LnL, ISD and SSI, in that order.
    pub fn all(&self) -> [&Tensor; 3] {
        [&self.lnl, &self.isd, &self.ssi]
    }
}

impl Boost {
    /// Checks the settings.
    pub fn new(
        config: &BoostConfig,
        sample_rate_hz: u32,
    ) -> std::result::Result<Self, SettingError> {
        check_sample_rate(sample_rate_hz)?;
        config.check()?;
        Ok(Self { config: config.clone(), sample_rate_hz })
    }

    /// Draws for one clip of `samples` samples per seed. A clip's draws follow from its seed alone.
    pub fn draw(&self, seeds: &[Seed], samples: usize, device: &Device) -> Result<Draws> {
        let uniform = |name: &str, len: usize, range: Interval| {
            let of_clip = |seed: &Seed| {
                let mut rng = seed.derive(name).rng();
                (0..len).map(move |_| range.draw(&mut rng) as f32)
            };
            upload(&Vec::from_iter(seeds.iter().flat_map(of_clip)), (seeds.len(), len), device)
        };
        let [isd_uniform, isd_factor, ssi_white] = draw_noise(seeds, samples, device)?;
        Ok(Draws {
            lnl_gain_db: uniform("lnl_gain_db", self.config.lnl_orders, self.config.lnl_gain_db)?,
            isd_gain: uniform("isd_gain", 1, self.config.isd_gain)?,
            isd_uniform,
            isd_factor,
            ssi_snr_db: uniform("ssi_snr_db", 1, self.config.ssi_snr_db)?,
            ssi_white,
        })
    }

    /// Distorts `[batch, samples]` clips in each of the three ways.
    pub fn apply(&self, clips: &Tensor, shapes: &Shapes, draws: &Draws) -> Result<Views> {
        let (batch, samples) = clips.dims2()?;
        let BoostConfig { bands, lnl_orders, isd_softness, .. } = self.config;
        expect_shape("the clips", clips, &[batch, samples])?;
        expect_shape("lnl_center_hz", &shapes.lnl_center_hz, &[batch, lnl_orders, bands])?;
        expect_shape("isd_density", &shapes.isd_density, &[batch, 1])?;
        expect_shape("ssi_center_hz", &shapes.ssi_center_hz, &[batch, bands])?;
        let constant = |name: &str, draw: &Tensor, len: usize| {
            expect_shape(name, draw, &[batch, len])?;
            draw.detach().to_dtype(clips.dtype())
        };

        let lnl = lnl_view(
            clips,
            self.cascades(&shapes.lnl_center_hz, &shapes.lnl_width_hz)?,
            &constant("lnl_gain_db", &draws.lnl_gain_db, lnl_orders)?,
        )?;
        let source = match self.config.noise_source {
            NoiseSource::Clip => clips,
            NoiseSource::Lnl => &lnl,
        };
        let isd = Isd {
            clips: source.clone(),
            density: shapes.isd_density.clone(),
            gain: constant("isd_gain", &draws.isd_gain, 1)?,
            uniform: constant("isd_uniform", &draws.isd_uniform, samples)?,
            factor: constant("isd_factor", &draws.isd_factor, samples)?,
            softness: isd_softness,
        };
        let ssi = ssi_view(
            source,
            self.cascades(&shapes.ssi_center_hz, &shapes.ssi_width_hz)?,
            constant("ssi_white", &draws.ssi_white, samples)?,
            constant("ssi_snr_db", &draws.ssi_snr_db, 1)?,
        )?;
        Ok(Views { lnl, isd: isd.apply()?, ssi })
    }

    /// The impulse responses of notch cascades with a peak gain of 1: `[.., bands]` to `[.., taps]`.
    pub fn cascade_taps(&self, center_hz: &Tensor, width_hz: &Tensor) -> Result<Tensor> {
        self.cascades(center_hz, width_hz)?.apply()
    }

    fn cascades(&self, center_hz: &Tensor, width_hz: &Tensor) -> Result<Cascades> {
        let shape = [&center_hz.dims()[..center_hz.rank().saturating_sub(1)], &[self.config.bands]]
            .concat();
        expect_shape("the notches' centres", center_hz, &shape)?;
        expect_shape("the notches' widths", width_hz, &shape)?;
        Ok(Cascades {
            center_hz: center_hz.clone(),
            width_hz: width_hz.clone(),
            bands: self.config.bands,
            band_taps: scale_taps(self.config.taps, self.sample_rate_hz),
            sample_rate_hz: self.sample_rate_hz.into(),
        })
    }
}

fn lnl_view(clips: &Tensor, notches: Cascades, gain_db: &Tensor) -> Result<Tensor> {
    #[cfg(feature = "cuda")]
    if darboost_nn_ops::cuda::takes(clips) {
        return crate::cuda::lnl(clips, notches, gain_db);
    }
    let taps = notches.apply()?.broadcast_mul(&amplitude(gain_db)?.unsqueeze(2)?)?;
    Lnl { clips: clips.clone(), taps }.apply()
}

fn ssi_view(clips: &Tensor, notches: Cascades, white: Tensor, snr_db: Tensor) -> Result<Tensor> {
    #[cfg(feature = "cuda")]
    if darboost_nn_ops::cuda::takes(clips) {
        return crate::cuda::ssi(clips, notches, &white, snr_db);
    }
    Ssi { clips: clips.clone(), taps: notches.apply()?, white, snr_db }.apply()
}

pub(crate) fn amplitude(gain_db: &Tensor) -> Result<Tensor> {
    (gain_db * (std::f64::consts::LN_10 / 20.0))?.exp()
}

/// ISD's uniform values and factors, and SSI's white noise.
fn draw_noise(seeds: &[Seed], samples: usize, device: &Device) -> Result<[Tensor; 3]> {
    let streams_of = |seed: &Seed| {
        let factor = seed.derive("isd_factor");
        [seed.derive("isd_uniform"), factor.index(0), factor.index(1), seed.derive("ssi_white")]
    };
    let streams = Vec::from_iter(seeds.iter().map(streams_of));
    #[cfg(feature = "cuda")]
    if device.is_cuda() {
        return crate::cuda::draw_noise(&streams, samples, device);
    }
    let rows = |draw: &(dyn Fn([Seed; 4]) -> Vec<f32> + Sync)| {
        let (values, _) = per_clip(seeds.len(), samples, |clip| (draw(streams[clip]), ()));
        Tensor::from_vec(values, (seeds.len(), samples), device)
    };
    Ok([
        rows(&|[uniform, ..]| uniform.uniform(samples))?,
        rows(&|[_, first, second, _]| bipolar_products([first, second], samples))?,
        rows(&|[.., white]| white.normal(samples))?,
    ])
}

fn bipolar_products(seeds: [Seed; 2], len: usize) -> Vec<f32> {
    let [mut products, others] = seeds.map(|seed| seed.uniform(len));
    vectorized!(for (value, other) in products.iter_mut().zip(&others) {
        *value = (2.0 * *value - 1.0) * (2.0 * other - 1.0);
    });
    products
}
