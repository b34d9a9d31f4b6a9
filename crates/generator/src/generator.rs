//! The three experts.

use candle_core::{Result, Tensor};
use darboost_nn_ops::{Encoder, EncoderConfig, Error, Linear, Mode, Scope, plain};

use crate::{GeneratorConfig, Reversal};

/// The shape of each distortion, as shares of its range, from 0 to 1.
#[derive(Clone, Debug)]
pub struct Controls {
    /// The centres of each power's notches, `[batch, orders, bands]`.
    pub lnl_center: Tensor,
    /// Their widths, `[batch, orders, bands]`.
    pub lnl_width: Tensor,
    /// The density of impulses, `[batch, 1]`.
    pub isd_density: Tensor,
    /// The centres of the noise's notches, `[batch, bands]`.
    pub ssi_center: Tensor,
    /// Their widths, `[batch, bands]`.
    pub ssi_width: Tensor,
}

impl Controls {
    /// All of a clip's controls in one row, `[batch, controls]`, in the order of the fields.
    pub fn joined(&self) -> Result<Tensor> {
        let (centers, widths) = (self.lnl_center.flatten_from(1)?, self.lnl_width.flatten_from(1)?);
        Tensor::cat(&[&centers, &widths, &self.isd_density, &self.ssi_center, &self.ssi_width], 1)
    }
}

/// Maps clips to [`Controls`].
#[derive(Clone, Debug)]
pub struct Generator {
    lnl: Expert,
    isd: Expert,
    ssi: Expert,
    lnl_orders: usize,
}

impl Generator {
    /// A generator for `lnl_orders` cascades in LnL and one in SSI, each of `bands` notches.
    pub fn new(
        config: &GeneratorConfig,
        lnl_orders: usize,
        bands: usize,
        scope: &Scope,
    ) -> std::result::Result<Self, Error> {
        let expert = |name, encoder, heads: &[&str], outputs| {
            Expert::new(encoder, heads, outputs, config.reversal, &scope.child(name))
        };
        Ok(Self {
            lnl: expert(
                "lnl",
                &config.lnl,
                &["center", "width"],
                lnl_orders.saturating_mul(bands),
            )?,
            isd: expert("isd", &config.isd, &["density"], 1)?,
            ssi: expert("ssi", &config.ssi, &["center", "width"], bands)?,
            lnl_orders,
        })
    }

    /// Chooses the shapes for `[batch, samples]` clips.
    pub fn forward(&self, clips: &Tensor, mode: Mode) -> Result<Controls> {
        let lnl = self.lnl.forward(clips, mode)?;
        let isd = self.isd.forward(clips, mode)?;
        let ssi = self.ssi.forward(clips, mode)?;
        let by_order = |head: &Tensor| head.reshape((clips.dim(0)?, self.lnl_orders, ()));
        Ok(Controls {
            lnl_center: by_order(&lnl[0])?,
            lnl_width: by_order(&lnl[1])?,
            isd_density: isd[0].clone(),
            ssi_center: ssi[0].clone(),
            ssi_width: ssi[1].clone(),
        })
    }
}

/// An encoder under sigmoid heads.
#[derive(Clone, Debug)]
struct Expert {
    encoder: Encoder,
    heads: Vec<Linear>,
    reversal: Reversal,
}

impl Expert {
    fn new(
        config: &EncoderConfig,
        heads: &[&str],
        outputs: usize,
        reversal: Reversal,
        scope: &Scope,
    ) -> std::result::Result<Self, Error> {
        let encoder = Encoder::new(1, config, &scope.child("encoder"))?;
        let heads = heads.iter().map(|name| Linear::new(config.width, outputs, &scope.child(name)));
        Ok(Self { encoder, heads: heads.collect::<std::result::Result<_, _>>()?, reversal })
    }

    fn forward(&self, clips: &Tensor, mode: Mode) -> Result<Vec<Tensor>> {
        let embedding = self.encoder.forward(&[clips], mode)?;
        let output = |head: &Linear| match self.reversal {
            Reversal::Outputs => controls(head.forward(&embedding)?, -1.0),
            Reversal::BeforeHeads => {
                controls(head.forward(&plain::scale_gradient(&embedding, -1.0)?)?, 1.0)
            }
        };
        self.heads.iter().map(output).collect()
    }
}

/// The sigmoid, whose gradient is multiplied by `factor` on its way back.
fn controls(logits: Tensor, factor: f64) -> Result<Tensor> {
    #[cfg(feature = "cuda")]
    if darboost_nn_ops::cuda::takes(&logits) {
        return crate::cuda::controls(logits, factor);
    }
    plain::scale_gradient(&plain::sigmoid(&logits)?, factor)
}
