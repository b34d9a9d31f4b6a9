//! Mixing weights and their diversity.

use candle_core::{Result, Tensor};
use darboost_nn_ops::{ConvShape, Encoder, EncoderConfig, Error, Linear, Mode, Scope, plain};

/// The size of the published router.
pub const PUBLISHED_ENCODER: EncoderConfig = EncoderConfig {
    first: ConvShape { channels: 8, kernel: 128, stride: 8 },
    second: ConvShape { channels: 16, kernel: 64, stride: 8 },
    width: 32,
};

/// Keeps the gradient of a standard deviation finite when every clip is routed alike.
const VARIANCE_EPSILON: f64 = 1e-8;

/// An encoder over the clip and its views, under a softmax.
#[derive(Clone, Debug)]
pub struct Router {
    encoder: Encoder,
    head: Linear,
}

/// The router's choice for a batch.
#[derive(Clone, Debug)]
pub struct Routing {
    /// `[batch, views]`; each row sums to 1. Its gradient reaches the router, the clips and the views.
    pub weights: Tensor,
    /// The weights' [`diversity`]. Its gradient reaches the router alone: through a reversal, it
    /// would teach whatever made the views to reduce diversity.
    pub diversity: Tensor,
}

impl Router {
    /// A router between `views` views.
    pub fn new(
        config: &EncoderConfig,
        views: usize,
        scope: &Scope,
    ) -> std::result::Result<Self, Error> {
        Ok(Self {
            encoder: Encoder::new(views.saturating_add(1), config, &scope.child("encoder"))?,
            head: Linear::new(config.width, views, &scope.child("head"))?,
        })
    }

    /// Weighs the `views` of `clips`, all `[batch, samples]`.
    pub fn forward(&self, clips: &Tensor, views: &[&Tensor], mode: Mode) -> Result<Routing> {
        let embeddings = self.encoder.forward_with_detached(&[&[clips], views].concat(), mode)?;
        let weights = plain::softmax(&self.head.forward(&embeddings)?)?;
        Ok(Routing { weights: weights.get(0)?, diversity: diversity(&weights.get(1)?)? })
    }

    /// `[batch, views]`, from the clips followed by their views.
    pub(crate) fn logits(&self, waveforms: &[&Tensor], mode: Mode) -> Result<Tensor> {
        self.head.forward(&self.encoder.forward(waveforms, mode)?)
    }
}

/// The sample standard deviation of `[batch, views]` weights over the batch, averaged over the views.
///
/// It is zero for a batch of one.
pub fn diversity(weights: &Tensor) -> Result<Tensor> {
    if weights.dims2()?.0 < 2 {
        return Tensor::zeros((), weights.dtype(), weights.device());
    }
    #[cfg(feature = "cuda")]
    if darboost_nn_ops::cuda::takes(weights) {
        return crate::cuda::diversity(weights, VARIANCE_EPSILON);
    }
    (weights.var(0)? + VARIANCE_EPSILON)?.sqrt()?.mean_all()
}
