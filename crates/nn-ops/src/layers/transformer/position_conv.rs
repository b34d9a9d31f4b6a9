//! The convolutional position embedding of wav2vec 2.0 and BEATs.

#[cfg(feature = "cuda")]
mod gpu;

use std::sync::Arc;

use candle_core::{Result, Tensor};
use rayon::prelude::*;

use super::check_parts;
use super::gelu::{gelu, gelu_slope};
use super::kept::Kept;
use super::taps::{Filters, transpose_each};
use crate::cpu::{Matrix, PerChannel, concat_in_parallel, rows};
use crate::derived::Derived;
use crate::layers::{check_width, expect_sequence};
use crate::{
    Error, Forward, Gradients, Host, Init, Operation, Precision, Scope, check_setting, plain,
};

/// `x + gelu(conv(x))`, with a long grouped convolution that keeps the number of frames.
///
/// The filters are weight-normalised tap by tap: `weight_g * weight_v / |weight_v|`, with the norm
/// over all inputs and outputs.
#[derive(Clone, Debug)]
pub struct PositionConv {
    magnitude: Tensor,
    direction: Tensor,
    bias: Tensor,
    width: usize,
    taps: usize,
    groups: usize,
    /// Of each tap of `weight_v`.
    norms: Derived<Vec<f32>>,
    /// Of each group.
    filters: Arc<[Derived<Filters>]>,
}

impl PositionConv {
    /// Creates `weight_g`, `[1, 1, taps]`; `weight_v`, `[width, width / groups, taps]`; and `bias`.
    pub fn new(
        width: usize,
        taps: usize,
        groups: usize,
        scope: &Scope,
    ) -> std::result::Result<Self, Error> {
        check_width("width", width)?;
        check_setting("position_taps", taps, 1..=1_024)?;
        check_parts("position_groups", groups, width)?;
        let deviation = (4.0 / (taps * width) as f32).sqrt();
        let tap_norm = deviation * ((width * width / groups) as f32).sqrt();
        let shape = (width, width / groups, taps);
        Ok(Self {
            magnitude: scope.weight("weight_g", (1, 1, taps), Init::Constant(tap_norm))?,
            direction: scope.weight("weight_v", shape, Init::Normal(deviation))?,
            bias: scope.weight("bias", width, Init::Constant(0.0))?,
            width,
            taps,
            groups,
            norms: scope.derived(),
            filters: (0..groups).map(|_| scope.derived()).collect(),
        })
    }

    /// Maps `[batch, frames, width]` to the same shape.
    pub fn forward(&self, input: &Tensor) -> Result<Tensor> {
        expect_sequence("a position convolution's input", input, 1, self.width)?;
        Call { layer: self.clone(), input: input.clone(), frames: input.dim(1)? }.apply()
    }

    fn group_width(&self) -> usize {
        self.width / self.groups
    }

    /// For each tap, the sum of the products of two sets of filters.
    fn tap_products(&self, left: &[f32], right: &[f32]) -> Vec<f32> {
        rows::column_sums_with([left, right], self.taps, |left, right| left * right)
    }
}

struct Call {
    layer: PositionConv,
    input: Tensor,
    frames: usize,
}

struct Saved {
    convolved: Vec<f32>,
    norms: Arc<Vec<f32>>,
}

impl Call {
    /// The factors that turn `weight_v` into the filters, tap by tap.
    fn gains(&self, norms: &[f32]) -> Result<Vec<f32>> {
        Ok(Host::new(&self.layer.magnitude)?
            .iter()
            .zip(norms)
            .map(|(magnitude, norm)| magnitude / norm)
            .collect())
    }

    /// One group's channels of one clip, after `lead` frames of zeros and before enough to fill the
    /// last window.
    fn gather(&self, clip: &[f32], group: usize, lead: usize) -> Vec<f32> {
        let width = self.layer.group_width();
        let mut gathered = vec![0.0; lead * width];
        for frame in clip.chunks(self.layer.width) {
            gathered.extend_from_slice(&frame[group * width..][..width]);
        }
        gathered.resize((self.frames + self.layer.taps - 1) * width, 0.0);
        gathered
    }

    fn windows<'a>(&self, gathered: &'a [f32]) -> Matrix<'a> {
        let width = self.layer.group_width();
        Matrix::windows(gathered, self.frames, self.layer.taps * width, width)
    }

    /// Filters each group of each clip, and adds the result to `total`.
    fn add_filtered(
        &self,
        signal: &[f32],
        gains: &[f32],
        flow: Flow,
        total: &mut [f32],
    ) -> Result<()> {
        let (PositionConv { taps, groups, .. }, width) = (&self.layer, self.layer.group_width());
        let direction = &*Host::new(&self.layer.direction)?;
        let filter = |(group, direction): (usize, &[f32])| {
            let derive =
                |precision| Ok(Filters::new(flow.filters(direction, gains, width), precision));
            let (filters, lead) = match flow {
                Flow::Forward => (self.layer.filters[group].get(derive)?, taps / 2),
                Flow::Backward => (Arc::new(derive(Precision::F32)?), taps - 1 - taps / 2),
            };
            let clips = signal.chunks(self.frames * self.layer.width);
            let filter = |clip| filters.apply(self.windows(&self.gather(clip, group, lead)), None);
            Ok(Vec::from_iter(clips.map(filter)).concat())
        };
        let tasks = direction.par_chunks(direction.len() / groups).enumerate().with_max_len(1);
        let filtered: Vec<Vec<f32>> = tasks.map(filter).collect::<Result<_>>()?;
        total.par_chunks_mut(self.layer.width).enumerate().for_each(|(frame, total)| {
            for (total, group) in total.chunks_mut(width).zip(&filtered) {
                total
                    .iter_mut()
                    .zip(&group[frame * width..])
                    .for_each(|(total, value)| *total += value);
            }
        });
        Ok(())
    }

    /// The gradient of the normalised filters, in the layout of `weight_v`.
    fn filter_gradient(&self, input: &[f32], gradient: &[f32]) -> Vec<f32> {
        let (taps, width, clip_len) =
            (self.layer.taps, self.layer.group_width(), self.frames * self.layer.width);
        let of_group = |group: usize| {
            let mut total = vec![0.0; width * taps * width];
            for (clip, gradient) in input.chunks(clip_len).zip(gradient.chunks(clip_len)) {
                let gradient = Matrix::new(gradient, self.layer.width)
                    .with_columns(group * width..(group + 1) * width);
                let gathered = self.gather(clip, group, taps / 2);
                gradient.transposed().add_times(self.windows(&gathered), &mut total, taps * width);
            }
            (transpose_each(&total, taps, width), ())
        };
        concat_in_parallel(&vec![width * taps * width; self.layer.groups], of_group).0
    }
}

/// Whether values flow through the convolution, or gradients back through it.
#[derive(Clone, Copy)]
enum Flow {
    Forward,
    Backward,
}

impl Flow {
    /// A group's filters as `[targets, taps, sources]`.
    fn filters(self, direction: &[f32], gains: &[f32], width: usize) -> Vec<f32> {
        let taps = gains.len();
        let mut filters = Vec::with_capacity(direction.len());
        let mut by_tap = vec![0.0; taps * width];
        for target in 0..width {
            let (first, step) = match self {
                Self::Forward => (target * width * taps, taps),
                Self::Backward => (target * taps, width * taps),
            };
            Matrix::windows(&direction[first..], width, taps, step)
                .transpose_into(&mut by_tap, width);
            let rows = by_tap.chunks_exact(width).zip(gains);
            let push =
                |(row, gain): (&[f32], &f32)| filters.extend(row.iter().map(|value| gain * value));
            match self {
                Self::Forward => rows.for_each(push),
                Self::Backward => rows.rev().for_each(push),
            }
        }
        filters
    }
}

impl Operation for Call {
    type Saved = Kept<Saved>;

    fn inputs(&self) -> Vec<&Tensor> {
        vec![&self.input, &self.layer.magnitude, &self.layer.direction, &self.layer.bias]
    }

    fn plain(&self) -> Result<Tensor> {
        let PositionConv { magnitude, direction, bias, taps, groups, .. } = &self.layer;
        let norms = direction.sqr()?.sum_keepdim((0, 1))?.sqrt()?;
        let filters = direction.broadcast_mul(&(magnitude / norms)?)?.chunk(*groups, 0)?;
        let parts = self.input.chunk(*groups, 2)?.into_iter().zip(filters);
        let convolved = parts.map(|(input, filters)| plain::conv1d(&input, &filters, 1, taps / 2));
        let convolved = Tensor::cat(&convolved.collect::<Result<Vec<_>>>()?, 2)?;
        &self.input + plain::gelu(&convolved.narrow(1, 0, self.frames)?.broadcast_add(bias)?)?
    }

    #[cfg(feature = "cuda")]
    fn cuda(self) -> Result<Tensor> {
        gpu::apply(self)
    }

    fn forward(&self) -> Result<Forward<Self::Saved>> {
        let (input, direction) = (Host::new(&self.input)?, Host::new(&self.layer.direction)?);
        let norms = self.layer.norms.get(|_| {
            let squares = self.layer.tap_products(&direction, &direction);
            Ok(squares.into_iter().map(f32::sqrt).collect())
        })?;
        let mut values = Host::new(&self.layer.bias)?.repeat(input.len() / self.layer.width);
        self.add_filtered(&input, &self.gains(&norms)?, Flow::Forward, &mut values)?;
        let saved = self.is_tracked().then(|| Saved { convolved: rows::copy(&values), norms });
        rows::map_with(
            &mut values,
            &input,
            #[inline(always)]
            |convolved, input| input + gelu(convolved),
        );
        Ok(Forward { values, shape: self.input.shape().clone(), saved: Kept::new(saved) })
    }

    fn backward(
        &self,
        saved: &Self::Saved,
        _: &[f32],
        gradient: &[f32],
        gradients: &mut Gradients,
    ) -> Result<()> {
        let PositionConv { magnitude, direction, bias, width, taps, .. } = &self.layer;
        let Saved { convolved: mut at_convolved, norms } = saved.take(self)?;
        let gains = self.gains(&norms)?;
        rows::map_with(
            &mut at_convolved,
            gradient,
            #[inline(always)]
            |x, gradient| gradient * gelu_slope(x),
        );
        gradients.add(bias, || rows::column_sums(&at_convolved, *width));
        if gradients.wants(&self.input) {
            let mut at_input = rows::copy(gradient);
            self.add_filtered(&at_convolved, &gains, Flow::Backward, &mut at_input)?;
            gradients.add(&self.input, || at_input);
        }
        if gradients.wants(direction) || gradients.wants(magnitude) {
            let directions = &*Host::new(direction)?;
            let mut at_filters = self.filter_gradient(&Host::new(&self.input)?, &at_convolved);
            let products = self.layer.tap_products(&at_filters, directions);
            let at_magnitude: Vec<f32> =
                products.iter().zip(&*norms).map(|(sum, norm)| sum / norm).collect();
            // The norm takes away the part of the gradient that lies along the direction.
            let (coefficients, len) =
                (PerChannel::new([&gains, &at_magnitude, &norms]), rows::task_len(*taps));
            at_filters.par_chunks_mut(len).zip(directions.par_chunks(len)).for_each(
                |(values, directions)| {
                    coefficients.apply_with(
                        values,
                        directions,
                        |value, direction, [gain, along, norm]| {
                            gain * (value - direction * along / norm)
                        },
                    );
                },
            );
            gradients.add(direction, || at_filters);
            gradients.add(magnitude, || at_magnitude);
        }
        Ok(())
    }
}
