//! Batch normalisation, fused with the activation after it.

#[cfg(feature = "cuda")]
pub(in crate::layers) mod gpu;

use candle_core::{Device, Result, Tensor, Var};

use super::{Mode, check_width};
use crate::activation::specialized;
use crate::cpu::{Dims, PerChannel, Signal, Sums};
use crate::{Activation, Error, Forward, Gradients, Host, Init, Operation, Scope, expect_shape};

const EPSILON: f64 = 1e-5;
const MOMENTUM: f64 = 0.1;

/// `activation(weight (x - mean) / sqrt(variance + 1e-5) + bias)`, per channel over all else.
///
/// Running statistics follow PyTorch's rule. A single value has variance zero.
#[derive(Clone, Debug)]
pub struct BatchNorm {
    weight: Tensor,
    bias: Tensor,
    running_mean: Var,
    running_var: Var,
    momentum: f64,
    activation: Activation,
}

impl BatchNorm {
    /// Creates `weight`, `bias`, `running_mean` and `running_var`.
    pub fn new(
        channels: usize,
        activation: Activation,
        scope: &Scope,
    ) -> std::result::Result<Self, Error> {
        check_width("channels", channels)?;
        Ok(Self {
            weight: scope.weight("weight", channels, Init::Constant(1.0))?,
            bias: scope.weight("bias", channels, Init::Constant(0.0))?,
            running_mean: scope.statistic("running_mean", channels, Init::Constant(0.0))?,
            running_var: scope.statistic("running_var", channels, Init::Constant(1.0))?,
            momentum: MOMENTUM,
            activation,
        })
    }

    /// Normalises and activates `[.., channels]`.
    pub fn forward(&self, input: &Tensor, mode: Mode) -> Result<Tensor> {
        let rows = &input.dims()[..input.rank().saturating_sub(1)];
        expect_shape("a batch norm's input", input, &[rows, &[self.channels()]].concat())?;
        Call { layer: self.clone(), input: input.clone(), mode }.apply()
    }

    fn channels(&self) -> usize {
        self.weight.elem_count()
    }

    /// The same layer, for a second pass over a batch that has already been counted.
    pub(super) fn without_updates(&self) -> Self {
        Self { momentum: 0.0, ..self.clone() }
    }

    pub(super) fn tensors(&self) -> [&Tensor; 2] {
        [&self.weight, &self.bias]
    }

    pub(super) fn plain(&self, input: &Tensor, mode: Mode) -> Result<Tensor> {
        let (mean, variance) = match mode {
            Mode::Eval => (self.running_mean.detach(), self.running_var.detach()),
            Mode::Train => {
                let rows = input.reshape(((), self.channels()))?;
                let mean = rows.mean(0)?;
                let variance = rows.broadcast_sub(&mean)?.sqr()?.mean(0)?;
                self.update(&mean, &variance, rows.dim(0)?)?;
                (mean, variance)
            }
        };
        let scale = (&self.weight / (variance + EPSILON)?.sqrt()?)?;
        let normalized =
            input.broadcast_sub(&mean)?.broadcast_mul(&scale)?.broadcast_add(&self.bias)?;
        self.activation.plain(&normalized)
    }

    fn update(&self, mean: &Tensor, variance: &Tensor, count: usize) -> Result<()> {
        let unbiased = (variance * (count as f64 / (count - 1).max(1) as f64))?;
        for (running, batch) in [(&self.running_mean, mean), (&self.running_var, &unbiased)] {
            running.set(
                &((running.detach() * (1.0 - self.momentum))? + (batch.detach() * self.momentum)?)?,
            )?;
        }
        Ok(())
    }

    /// Finds the map for `input` without storing it. Only training reads it.
    pub(super) fn measure(&self, input: &Signal, mode: Mode) -> Result<Fit> {
        let moments = |clip, frames| raw_moments(&input.read(clip, frames), self.channels());
        let tiles = if mode == Mode::Train { input.dims.map_tiles(moments) } else { Vec::new() };
        self.fit(input.dims, &tiles, mode)
    }

    /// Stores `input`, and measures it in the same pass.
    pub(super) fn store(&self, input: &Signal, mode: Mode) -> Result<Normalized> {
        let (values, tiles) = input.dims.store_tiles(|clip, frames| {
            let values = input.read(clip, frames);
            let moments = (mode == Mode::Train).then(|| raw_moments(&values, self.channels()));
            (values, moments)
        });
        let moments: Vec<_> = tiles.into_iter().flatten().collect();
        Ok(Normalized { fit: self.fit(input.dims, &moments, mode)?, values })
    }

    fn fit(&self, dims: Dims, tiles: &[[Sums; 2]], mode: Mode) -> Result<Fit> {
        let (mean, variance): (Vec<f32>, Vec<f32>) = match mode {
            Mode::Eval => (self.running_mean.to_vec1()?, self.running_var.to_vec1()?),
            Mode::Train => {
                let count = dims.shape().elem_count() / self.channels();
                let [sums, squares] =
                    [0, 1].map(|order| Sums::total(tiles.iter().map(|tile| &tile[order])));
                let moments = sums.0.iter().zip(&squares.0).map(|(sum, square)| {
                    let mean = sum / count as f64;
                    (mean as f32, (square / count as f64 - mean * mean).max(0.0) as f32)
                });
                let (mean, variance): (Vec<f32>, Vec<f32>) = moments.unzip();
                self.update(
                    &Tensor::new(&*mean, &Device::Cpu)?,
                    &Tensor::new(&*variance, &Device::Cpu)?,
                    count,
                )?;
                (mean, variance)
            }
        };
        let inverse_deviation: Vec<f32> =
            variance.iter().map(|v| (v + EPSILON as f32).sqrt().recip()).collect();
        let scale =
            Host::new(&self.weight)?.iter().zip(&inverse_deviation).map(|(w, i)| w * i).collect();
        let bias = self.bias.to_vec1()?;
        Ok(Fit { layer: self.clone(), dims, mode, mean, inverse_deviation, scale, bias })
    }
}

/// The sums of a tile's values and of their squares. They are taken about one of its frames, so that
/// `f32` loses nothing to a large mean.
fn raw_moments(values: &[f32], channels: usize) -> [Sums; 2] {
    let frames = values.len() / channels;
    let pivot = &values[frames / 2 * channels..][..channels];
    let about = PerChannel::new([pivot]);
    let mut sums = about.sum_with(channels, [values, values], |x, _, [pivot]| x - pivot);
    let mut squares =
        about.sum_with(channels, [values, values], |x, _, [pivot]| (x - pivot) * (x - pivot));
    for ((sum, square), &pivot) in sums.0.iter_mut().zip(&mut squares.0).zip(pivot) {
        let (pivot, count) = (f64::from(pivot), frames as f64);
        *square += 2.0 * pivot * *sum + count * pivot * pivot;
        *sum += count * pivot;
    }
    [sums, squares]
}

/// The per-channel map that a batch norm applied to one batch.
pub(super) struct Fit {
    layer: BatchNorm,
    dims: Dims,
    mode: Mode,
    mean: Vec<f32>,
    inverse_deviation: Vec<f32>,
    scale: Vec<f32>,
    bias: Vec<f32>,
}

impl Fit {
    pub(super) fn output<'a>(&self, input: Signal<'a>) -> Signal<'a> {
        let (dims, activation) = (self.dims, self.layer.activation);
        let affine = PerChannel::new([&self.mean, &self.scale, &self.bias]);
        Signal::computed(dims, move |clip, frames| {
            let input = input.read(clip, frames);
            specialized!(
                activation,
                affine.map(
                    [&input],
                    #[inline(always)]
                    move |[x], [mean, scale, bias]| activation()
                        .value((x - mean).mul_add(scale, bias))
                )
            )
        })
    }

    /// Adds the gradients of weight and bias, and returns that of the input.
    pub(super) fn backward<'a>(
        &self,
        input: Signal<'a>,
        gradient: &Signal,
        gradients: &mut Gradients,
    ) -> Signal<'a> {
        let (dims, activation) = (self.dims, self.layer.activation);
        let affine = PerChannel::new([&self.mean, &self.scale, &self.bias]);
        let channels = self.layer.channels();
        let (inner, tiles) = dims.store_tiles(|clip, frames| {
            let input = &*input.read(clip, frames.clone());
            let gradient = gradient.read(clip, frames);
            let inner = specialized!(
                activation,
                affine.map(
                    [&gradient, input],
                    #[inline(always)]
                    move |[gradient, x], [mean, scale, bias]| {
                        gradient * activation().slope((x - mean).mul_add(scale, bias))
                    }
                )
            );
            let along = affine.sum_with(channels, [&inner, input], |gradient, x, [mean, ..]| {
                gradient * (x - mean)
            });
            let sums = [Sums::of(&inner, channels), along];
            (inner, sums)
        });
        let [bias_gradient, along] =
            [0, 1].map(|sum| Sums::total(tiles.iter().map(|tile| &tile[sum])).into_f32());
        let weight_gradient = products(&along, &self.inverse_deviation);

        // In training, the batch's mean and variance depend on the input too.
        let share = match self.mode {
            Mode::Train => channels as f32 / inner.len() as f32,
            Mode::Eval => 0.0,
        };
        let shares = vec![share; channels];
        let offset = products(&bias_gradient, &shares);
        let tilt = products(&products(&weight_gradient, &self.inverse_deviation), &shares);
        let correction = PerChannel::new([&self.mean, &self.scale, &offset, &tilt]);
        gradients.add(&self.layer.weight, || weight_gradient);
        gradients.add(&self.layer.bias, || bias_gradient);
        Signal::computed(dims, move |clip, frames| {
            correction.map(
                [
                    &Signal::stored(dims, &inner).read(clip, frames.clone()),
                    &input.read(clip, frames),
                ],
                |[gradient, x], [mean, scale, offset, tilt]| {
                    scale * (gradient - offset - tilt * (x - mean))
                },
            )
        })
    }
}

fn products(left: &[f32], right: &[f32]) -> Vec<f32> {
    left.iter().zip(right).map(|(left, right)| left * right).collect()
}

/// A batch norm inside a larger kernel. Only its input is kept: the output is cheap to recompute.
pub(super) struct Normalized {
    values: Vec<f32>,
    fit: Fit,
}

impl Normalized {
    pub(super) fn output(&self) -> Signal<'_> {
        self.fit.output(Signal::stored(self.fit.dims, &self.values))
    }

    /// Adds the gradients of weight and bias, and returns that of the input.
    pub(super) fn backward(&self, gradient: &Signal, gradients: &mut Gradients) -> Signal<'_> {
        self.fit.backward(Signal::stored(self.fit.dims, &self.values), gradient, gradients)
    }
}

struct Call {
    layer: BatchNorm,
    input: Tensor,
    mode: Mode,
}

impl Operation for Call {
    type Saved = Fit;

    fn inputs(&self) -> Vec<&Tensor> {
        vec![&self.input, &self.layer.weight, &self.layer.bias]
    }

    fn plain(&self) -> Result<Tensor> {
        self.layer.plain(&self.input, self.mode)
    }

    #[cfg(feature = "cuda")]
    fn cuda(self) -> Result<Tensor> {
        gpu::apply(self)
    }

    fn forward(&self) -> Result<Forward<Fit>> {
        let (channels, input) = (self.layer.channels(), Host::new(&self.input)?);
        let dims = Dims { clips: 1, frames: input.len() / channels, channels };
        let input = Signal::stored(dims, &input);
        let fit = self.layer.measure(&input, self.mode)?;
        let values = fit.output(input).store();
        Ok(Forward { values, shape: self.input.shape().clone(), saved: fit })
    }

    fn backward(
        &self,
        fit: &Fit,
        _: &[f32],
        gradient: &[f32],
        gradients: &mut Gradients,
    ) -> Result<()> {
        let input = Host::new(&self.input)?;
        let [input, gradient] = [&input, gradient].map(|values| Signal::stored(fit.dims, values));
        let input_gradient = fit.backward(input, &gradient, gradients);
        gradients.add(&self.input, || input_gradient.store());
        Ok(())
    }
}
