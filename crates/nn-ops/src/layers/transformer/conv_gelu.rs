//! The convolutions in front of wav2vec 2.0's and Whisper's transformers.

#[cfg(feature = "cuda")]
mod gpu;

use candle_core::{D, Result, Tensor};

use super::LayerNorm;
use super::channel_norm::ChannelNorm;
use super::gelu::{gelu, gelu_slope};
use super::kept::Kept;
use super::taps::{Filters, padded, transpose_each};
use crate::cpu::{Matrix, rows};
use crate::derived::Derived;
use crate::layers::{check_width, expect_sequence};
use crate::{
    ConvShape, Error, Forward, Gradients, Host, Init, Operation, Precision, Scope, check_setting,
    plain,
};

/// What is normalised between a convolution and its GELU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ConvNorm {
    /// Each frame, over its channels: a layer norm.
    Frame,
    /// Each channel of each clip, over its frames: a group norm with one channel in a group.
    Channel,
}

/// The size of a [`ConvGelu`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ConvGeluConfig {
    /// Input channels.
    pub inputs: usize,
    /// Output channels, kernel and stride.
    pub shape: ConvShape,
    /// Frames of zeros at each end.
    pub padding: usize,
    /// Whether the convolution has a bias.
    pub bias: bool,
}

/// A strided convolution, an optional norm and the exact GELU.
#[derive(Clone, Debug)]
pub struct ConvGelu {
    config: ConvGeluConfig,
    weight: Tensor,
    bias: Tensor,
    norm: Option<(ConvNorm, LayerNorm)>,
    filters: Derived<Filters>,
}

impl ConvGelu {
    /// Creates `weight`, `[channels, inputs, kernel]`, and `bias` if there is one.
    pub fn new(config: &ConvGeluConfig, scope: &Scope) -> std::result::Result<Self, Error> {
        let ConvGeluConfig { inputs, shape: ConvShape { channels, kernel, stride }, .. } = *config;
        check_width("inputs", inputs)?;
        check_width("channels", channels)?;
        check_setting("kernel", kernel, 1..=1_024)?;
        check_setting("stride", stride, 1..=kernel)?;
        check_setting("padding", config.padding, 0..=kernel - 1)?;
        // He's initialisation: with less, a stack without norms would fade the signal away.
        let init = Init::Normal((2.0 / (inputs * kernel) as f32).sqrt());
        let weight = scope.weight("weight", (channels, inputs, kernel), init)?;
        let bias = match config.bias {
            true => scope.weight("bias", channels, Init::FanIn(inputs * kernel))?,
            false => Tensor::zeros(channels, weight.dtype(), weight.device())?,
        };
        Ok(Self { config: *config, weight, bias, norm: None, filters: scope.derived() })
    }

    /// Adds a norm, and creates its `weight` and `bias` in `scope`.
    pub fn with_norm(self, kind: ConvNorm, scope: &Scope) -> std::result::Result<Self, Error> {
        let norm = LayerNorm::new(self.config.shape.channels, scope)?;
        Ok(Self { norm: Some((kind, norm)), ..self })
    }

    /// The fewest input frames that give `frames` output frames.
    pub fn frames_for(&self, frames: usize) -> usize {
        let ConvShape { kernel, stride, .. } = self.config.shape;
        let padded = frames.saturating_sub(1).saturating_mul(stride).saturating_add(kernel);
        padded.saturating_sub(2 * self.config.padding).max(1)
    }

    /// Maps `[batch, frames, inputs]` to `[batch, fewer frames, channels]`.
    pub fn forward(&self, input: &Tensor) -> Result<Tensor> {
        expect_sequence("a convolution's input", input, self.frames_for(1), self.config.inputs)?;
        let ConvGeluConfig { shape, padding, .. } = self.config;
        let (batch, input_frames, _) = input.dims3()?;
        let frames = (input_frames + 2 * padding - shape.kernel) / shape.stride + 1;
        Call { layer: self.clone(), input: input.clone(), batch, frames }.apply()
    }
}

struct Call {
    layer: ConvGelu,
    input: Tensor,
    batch: usize,
    /// Of the output.
    frames: usize,
}

impl Call {
    /// `[channels, kernel, inputs]`.
    fn filters(&self) -> Result<Vec<f32>> {
        let ConvGeluConfig { inputs, shape, .. } = self.layer.config;
        Ok(transpose_each(&Host::new(&self.layer.weight)?, inputs, shape.kernel))
    }

    /// The zeros at each end of a clip.
    fn padding_len(&self) -> usize {
        self.layer.config.padding * self.layer.config.inputs
    }

    /// The overlapping windows of a padded clip, one a row.
    fn windows<'a>(&self, clip: &'a [f32]) -> Matrix<'a> {
        let ConvGeluConfig { inputs, shape, .. } = self.layer.config;
        Matrix::windows(clip, self.frames, shape.kernel * inputs, shape.stride * inputs)
    }

    /// Given one clip's output `gradient`, that of what it `convolved` to.
    fn convolved_gradient(
        &self,
        convolved: Vec<f32>,
        gradient: &[f32],
        gradients: &mut Gradients,
    ) -> Result<Vec<f32>> {
        let Some((kind, norm)) = &self.layer.norm else {
            let mut values = convolved;
            rows::map_with(
                &mut values,
                gradient,
                #[inline(always)]
                |x, gradient| gradient * gelu_slope(x),
            );
            return Ok(values);
        };
        let mut values = vec![0.0; convolved.len()];
        match kind {
            ConvNorm::Frame => {
                norm.write(&convolved, &mut values, gelu_slope)?;
                rows::mask(&mut values, Some(gradient));
                norm.backward(&convolved, &mut values, gradients)?;
            }
            ConvNorm::Channel => {
                let norm = ChannelNorm::new(norm, convolved);
                norm.write(&mut values, gelu_slope)?;
                rows::mask(&mut values, Some(gradient));
                norm.backward(&mut values, gradients)?;
            }
        }
        Ok(values)
    }

    /// Adds to the gradient of a padded clip. Any `stride` taps in a row meet each frame once, so
    /// they make one product.
    fn add_clip_gradient(&self, gradient: Matrix, filters: Matrix, at_clip: &mut [f32]) {
        let ConvGeluConfig { inputs, shape, .. } = self.layer.config;
        let (window, hop) = (shape.kernel * inputs, shape.stride * inputs);
        for first in (0..window).step_by(hop) {
            let taps = filters.with_columns(first..window.min(first + hop));
            gradient.add_times(taps, &mut at_clip[first..], hop);
        }
    }
}

impl Operation for Call {
    /// Each clip's convolution.
    type Saved = Kept<Vec<Vec<f32>>>;

    fn inputs(&self) -> Vec<&Tensor> {
        let ConvGelu { weight, bias, norm, .. } = &self.layer;
        let norm = norm.iter().flat_map(|(_, norm)| norm.tensors());
        [&self.input, weight, bias].into_iter().chain(norm).collect()
    }

    fn plain(&self) -> Result<Tensor> {
        let ConvGelu { config, weight, bias, norm, .. } = &self.layer;
        let convolved = plain::conv1d(&self.input, weight, config.shape.stride, config.padding)?;
        let convolved = convolved.broadcast_add(bias)?;
        plain::gelu(&match norm {
            Some((ConvNorm::Frame, norm)) => norm.plain(&convolved)?,
            Some((ConvNorm::Channel, norm)) => norm.plain_over(&convolved, D::Minus2)?,
            None => convolved,
        })
    }

    #[cfg(feature = "cuda")]
    fn cuda(self) -> Result<Tensor> {
        gpu::apply(self)
    }

    fn forward(&self) -> Result<Forward<Self::Saved>> {
        let (input, bias) = (Host::new(&self.input)?, Host::new(&self.layer.bias)?);
        let ConvGeluConfig { inputs, shape: ConvShape { channels, .. }, .. } = self.layer.config;
        let filters = self.layer.filters.get(|precision| {
            // A waveform has more significant bits than `bf16`.
            Ok(Filters::new(self.filters()?, if inputs == 1 { Precision::F32 } else { precision }))
        })?;
        let mut values = vec![0.0; self.batch * self.frames * channels];
        let mut saved = self.is_tracked().then(Vec::new);
        for (output, clip) in
            values.chunks_mut(self.frames * channels).zip(input.chunks(input.len() / self.batch))
        {
            let mut convolved =
                filters.apply(self.windows(&padded(clip, self.padding_len())), Some(&bias));
            match &self.layer.norm {
                Some((ConvNorm::Frame, norm)) => norm.write(&convolved, output, gelu)?,
                Some((ConvNorm::Channel, norm)) => {
                    let norm = ChannelNorm::new(norm, convolved);
                    norm.write(output, gelu)?;
                    convolved = norm.into_centered();
                }
                None => rows::map_with(
                    output,
                    &convolved,
                    #[inline(always)]
                    |_, x| gelu(x),
                ),
            }
            if let Some(saved) = &mut saved {
                saved.push(convolved);
            }
        }
        Ok(Forward {
            values,
            shape: (self.batch, self.frames, channels).into(),
            saved: Kept::new(saved),
        })
    }

    fn backward(
        &self,
        saved: &Self::Saved,
        _: &[f32],
        gradient: &[f32],
        gradients: &mut Gradients,
    ) -> Result<()> {
        let ConvGelu { config: ConvGeluConfig { inputs, shape, .. }, weight, bias, .. } =
            &self.layer;
        let (input, filters, window) =
            (Host::new(&self.input)?, self.filters()?, shape.kernel * inputs);
        let (clip_len, padding) = (input.len() / self.batch, self.padding_len());
        let zeros = |tensor| gradients.wants(tensor).then(|| vec![0.0; Tensor::elem_count(tensor)]);
        let (mut at_filters, mut at_input) = (zeros(weight), zeros(&self.input));

        let clips = saved.take(self)?.into_iter().zip(gradient.chunks(gradient.len() / self.batch));
        for (index, (convolved, gradient)) in clips.enumerate() {
            let span = index * clip_len..(index + 1) * clip_len;
            let gradient = self.convolved_gradient(convolved, gradient, gradients)?;
            gradients.add(bias, || rows::column_sums(&gradient, shape.channels));
            let gradient = Matrix::new(&gradient, shape.channels);
            if let Some(at_filters) = &mut at_filters {
                let clip = padded(&input[span.clone()], padding);
                gradient.transposed().add_times(self.windows(&clip), at_filters, window);
            }
            let Some(at_input) = &mut at_input else { continue };
            let filters = Matrix::new(&filters, window);
            if padding == 0 {
                self.add_clip_gradient(gradient, filters, &mut at_input[span]);
            } else {
                let mut at_padded = vec![0.0; clip_len + 2 * padding];
                self.add_clip_gradient(gradient, filters, &mut at_padded);
                at_input[span].copy_from_slice(&at_padded[padding..][..clip_len]);
            }
        }
        gradients
            .add(weight, || transpose_each(&at_filters.unwrap_or_default(), shape.kernel, *inputs));
        gradients.add(&self.input, || at_input.unwrap_or_default());
        Ok(())
    }
}
