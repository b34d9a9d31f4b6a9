//! The three experts.

use candle_core::{Result, Tensor};
use darboost_nn_ops::{Encoder, EncoderConfig, Error, Linear, Mode, Scope, plain};

use crate::{Controls, GeneratorConfig, Reversal};

/// Maps clips to [`Controls`].
#[derive(Clone, Debug)]
pub struct Generator {
    lnl: Expert,
    isd: Expert,
    ssi: Expert,
    lnl_orders: usize,
    reversal: Reversal,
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
            reversal: config.reversal,
        })
    }

    /// Chooses the shapes for `[batch, samples]` clips.
    pub fn forward(&self, clips: &Tensor, mode: Mode) -> Result<Controls> {
        let logits = self.logits(clips, mode)?;
        let control = |logits| controls(logits, self.output_factor());
        Ok(Controls {
            lnl_center: control(logits.lnl_center)?,
            lnl_width: control(logits.lnl_width)?,
            isd_density: control(logits.isd_density)?,
            ssi_center: control(logits.ssi_center)?,
            ssi_width: control(logits.ssi_width)?,
        })
    }

    /// Chooses shapes whose logits have a root mean square below `budget`, for each clip.
    ///
    /// Left alone, an adversary drives its outputs to their bounds, where they have no gradient.
    /// Here it must take from one output what it gives to another.
    pub fn forward_within(&self, budget: f64, clips: &Tensor, mode: Mode) -> Result<Controls> {
        let logits = self.logits(clips, mode)?;
        let rows = logits.joined()?;
        let excess = rows.sqr()?.mean_keepdim(1)?.affine(budget.powi(-2), 1.0)?.sqrt()?;
        logits.with_rows(&controls(rows.broadcast_div(&excess)?, self.output_factor())?)
    }

    fn output_factor(&self) -> f64 {
        if self.reversal == Reversal::Outputs { -1.0 } else { 1.0 }
    }

    /// The controls before their sigmoid.
    fn logits(&self, clips: &Tensor, mode: Mode) -> Result<Controls> {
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

/// An encoder under linear heads.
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
            Reversal::Outputs => head.forward(&embedding),
            Reversal::BeforeHeads => head.forward(&plain::scale_gradient(&embedding, -1.0)?),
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
