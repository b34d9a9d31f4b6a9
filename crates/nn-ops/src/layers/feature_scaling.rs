//! Filter-wise feature map scaling (Jung et al., Interspeech 2020).

#[cfg(feature = "cuda")]
mod gpu;

use candle_core::{Result, Tensor};
use darboost_dsp_kernels::sigmoid;

use super::{Linear, expect_sequence};
use crate::cpu::{Dims, PerChannel, Signal};
use crate::{Error, Forward, Gradients, Host, Operation, Scope, plain};

/// `x g + g`, where the gate `g = sigmoid(linear(mean of x over time))` is per clip and channel.
#[derive(Clone, Debug)]
pub struct FeatureScaling {
    linear: Linear,
}

impl FeatureScaling {
    /// Creates the gate's `weight` and `bias`.
    pub fn new(channels: usize, scope: &Scope) -> std::result::Result<Self, Error> {
        Ok(Self { linear: Linear::new(channels, channels, scope)? })
    }

    /// Scales `[batch, frames, channels]`.
    pub fn forward(&self, input: &Tensor) -> Result<Tensor> {
        expect_sequence("a feature scaling's input", input, 1, self.linear.inputs())?;
        Call { linear: self.linear.clone(), input: input.clone() }.apply()
    }
}

struct Call {
    linear: Linear,
    input: Tensor,
}

struct Saved {
    means: Vec<f32>,
    gates: Vec<f32>,
}

/// `(values + offset) * gate`.
fn gated<'a>(dims: Dims, values: &'a [f32], offset: f32, gates: &[f32]) -> Signal<'a> {
    let gates: Vec<_> = gates.chunks(dims.channels).map(|gate| PerChannel::new([gate])).collect();
    Signal::computed(dims, move |clip, frames| {
        gates[clip].map([&values[dims.span(clip, &frames)]], move |[value], [gate]| {
            (value + offset) * gate
        })
    })
}

impl Operation for Call {
    type Saved = Saved;

    fn inputs(&self) -> Vec<&Tensor> {
        [&self.input].into_iter().chain(self.linear.tensors()).collect()
    }

    fn plain(&self) -> Result<Tensor> {
        let gates = plain::sigmoid(&self.linear.plain(&self.input.mean_keepdim(1)?)?)?;
        (&self.input + 1.0)?.broadcast_mul(&gates)
    }

    #[cfg(feature = "cuda")]
    fn cuda(self) -> Result<Tensor> {
        gpu::apply(self)
    }

    fn forward(&self) -> Result<Forward<Saved>> {
        let (dims, input) = (Dims::of(&self.input)?, Host::new(&self.input)?);
        let means = Signal::stored(dims, &input).mean_over_time();
        let gates: Vec<f32> = self.linear.kernel(&means)?.into_iter().map(sigmoid).collect();
        let values = gated(dims, &input, 1.0, &gates).store();
        Ok(Forward { values, shape: dims.shape(), saved: Saved { means, gates } })
    }

    fn backward(
        &self,
        saved: &Saved,
        output: &[f32],
        gradient: &[f32],
        gradients: &mut Gradients,
    ) -> Result<()> {
        let dims = Dims::of(&self.input)?;
        // The output already holds (x + 1) g, which leaves 1 - g of the sigmoid's slope.
        let products = Signal::computed(dims, |clip, frames| {
            let span = dims.span(clip, &frames);
            PerChannel::new([])
                .map([&gradient[span.clone()], &output[span]], |[gradient, y], []| gradient * y)
        });
        let sums = products.sum_over_time();
        let at_linear: Vec<f32> =
            sums.iter().zip(&saved.gates).map(|(sum, gate)| sum * (1.0 - gate)).collect();
        self.linear.add_weight_gradients(&saved.means, &at_linear, gradients);
        let through_mean = Signal::mean_gradient(dims, &self.linear.input_gradient(&at_linear)?);
        gradients.add(&self.input, || {
            gated(dims, gradient, 0.0, &saved.gates).plus(&through_mean).store()
        });
        Ok(())
    }
}
