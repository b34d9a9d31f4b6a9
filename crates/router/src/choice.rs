//! A router that picks one view for each clip, and cannot favour any view over a batch.

use candle_core::{Device, Result, Tensor};
use darboost_nn_ops::{
    Activation, BatchNorm, EncoderConfig, Error, Mode, Scope, Seed, expect_shape, plain, upload,
};

use crate::{Router, Routing, diversity};

/// Turns a softmax into a choice, whose weights still sum to 1 at a tie.
const SHARPNESS: f64 = 1e3;

/// A [`Router`] whose logits are standardised over the batch, view by view.
///
/// Each view's logits then have mean 0 and variance 1 whatever the router learns. It decides which
/// clips get a view, and can neither give one view to all nor treat all alike.
#[derive(Clone, Debug)]
pub struct BalancedRouter {
    router: Router,
    balance: BatchNorm,
    views: usize,
}

/// One view for each clip.
#[derive(Clone, Debug)]
pub struct Choice {
    /// `[batch, views]`, with 1 for the chosen view. Its gradient is that of a Gumbel softmax
    /// (Jang, Gu and Poole, 2017), and reaches the router alone.
    pub chosen: Tensor,
    /// The chance that each view had.
    pub chances: Routing,
}

impl BalancedRouter {
    /// A router between `views` views.
    pub fn new(
        config: &EncoderConfig,
        views: usize,
        scope: &Scope,
    ) -> std::result::Result<Self, Error> {
        let balance = BatchNorm::new(views, Activation::IDENTITY, &scope.frozen().child("balance"));
        Ok(Self { router: Router::new(config, views, scope)?, balance: balance?, views })
    }

    /// Gumbel noise for one clip per seed, `[batch, views]`.
    pub fn draw(&self, seeds: &[Seed], device: &Device) -> Result<Tensor> {
        let uniform = seeds.iter().flat_map(|seed| seed.derive("view").uniform(self.views));
        let gumbel = uniform.map(|value| -(-value.max(f32::MIN_POSITIVE).ln()).ln());
        upload(&Vec::from_iter(gumbel), (seeds.len(), self.views), device)
    }

    /// Chooses among the `views` of `clips`, all `[batch, samples]`, with noise from [`Self::draw`].
    pub fn forward(
        &self,
        clips: &Tensor,
        views: &[&Tensor],
        noise: &Tensor,
        mode: Mode,
    ) -> Result<Choice> {
        let waveforms = Vec::from_iter([clips].iter().chain(views).map(|it| it.detach()));
        let logits = self.router.logits(&Vec::from_iter(&waveforms), mode)?;
        // Logits that move together would meet the variance and still change no chance.
        let centered = logits.broadcast_sub(&logits.mean_keepdim(1)?)?;
        let logits = match (mode, clips.dim(0)?) {
            // One clip has no batch to balance, and would spoil the running variance.
            (Mode::Train, 1) => (&centered * centered.zeros_like()?)?,
            _ => self.balance.forward(&centered, mode)?,
        };
        expect_shape("the router's noise", noise, logits.dims())?;
        let noisy = (&logits + noise.to_dtype(logits.dtype())?)?;
        let (soft, hard) =
            (plain::softmax(&noisy)?, plain::softmax(&(noisy.detach() * SHARPNESS)?)?);
        let weights = plain::softmax(&logits)?;
        Ok(Choice {
            chosen: ((&soft - soft.detach())? + hard)?,
            chances: Routing { diversity: diversity(&weights)?, weights },
        })
    }
}
