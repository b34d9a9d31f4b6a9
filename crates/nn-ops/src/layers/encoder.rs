//! The small waveform encoder that DAR-Boost's experts and router share.

#[cfg(feature = "cuda")]
mod gpu;

use candle_core::{Result, Tensor};
use serde::{Deserialize, Serialize};

use super::batch_norm::Normalized;
use super::conv::Conv;
use super::{BatchNorm, Linear, Mode};
use crate::cpu::{Dims, Matrix, Scratch, Signal};
use crate::{Activation, Error, Forward, Gradients, Host, Operation, Scope, expect_shape};

/// The size of one convolution.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ConvShape {
    /// Output channels.
    pub channels: usize,
    /// Frames that each output reads.
    pub kernel: usize,
    /// Frames from one output to the next.
    pub stride: usize,
}

/// The size of an [`Encoder`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EncoderConfig {
    /// The convolution over the waveforms.
    pub first: ConvShape,
    /// The convolution after it.
    pub second: ConvShape,
    /// The length of the embedding.
    pub width: usize,
}

/// Twice (convolution, batch norm, ReLU), the mean over time, then a linear layer and ReLU.
#[derive(Clone, Debug)]
pub struct Encoder {
    convs: [Conv; 2],
    norms: [BatchNorm; 2],
    linear: Linear,
}

impl Encoder {
    /// An encoder that reads `waveforms` waveforms per clip, as its channels.
    pub fn new(
        waveforms: usize,
        config: &EncoderConfig,
        scope: &Scope,
    ) -> std::result::Result<Self, Error> {
        let EncoderConfig { first, second, width } = *config;
        let conv = |inputs, shape: ConvShape, name| {
            Conv::sequence([inputs, shape.channels], shape.kernel, shape.stride, &scope.child(name))
        };
        let norm = |shape: ConvShape, name| {
            BatchNorm::new(shape.channels, Activation::RELU, &scope.child(name))
        };
        Ok(Self {
            convs: [conv(waveforms, first, "conv1")?, conv(first.channels, second, "conv2")?],
            norms: [norm(first, "norm1")?, norm(second, "norm2")?],
            linear: Linear::new(second.channels, width, &scope.child("linear"))?,
        })
    }

    /// Maps waveforms, each `[batch, samples]`, to `[batch, width]`.
    pub fn forward(&self, waveforms: &[&Tensor], mode: Mode) -> Result<Tensor> {
        self.embed(waveforms, mode, 1)?.squeeze(0)
    }

    /// The embedding twice, `[2, batch, width]`, for the price of one forward pass.
    ///
    /// The gradient of the second copy reaches the weights but not the waveforms.
    pub fn forward_with_detached(&self, waveforms: &[&Tensor], mode: Mode) -> Result<Tensor> {
        self.embed(waveforms, mode, 2)
    }

    fn embed(&self, waveforms: &[&Tensor], mode: Mode, copies: usize) -> Result<Tensor> {
        let channels = self.convs[0].inputs;
        crate::check_setting("waveforms", waveforms.len(), channels..=channels)
            .map_err(Error::from)?;
        let (clips, frames) = waveforms[0].dims2()?;
        for waveform in waveforms {
            expect_shape("an encoder's waveform", waveform, &[clips, frames])?;
        }
        let waveforms = waveforms.iter().copied().cloned().collect();
        let dims = Dims { clips, frames, channels };
        let pooled = Call { encoder: self.clone(), waveforms, dims, mode, copies }.apply()?;
        Activation::RELU.apply(&self.linear.forward(&pooled)?)
    }
}

/// The encoder up to the mean over time, `[copies, batch, channels]`.
struct Call {
    encoder: Encoder,
    waveforms: Vec<Tensor>,
    dims: Dims,
    mode: Mode,
    copies: usize,
}

impl Call {
    fn hosts(&self) -> Result<Vec<Host<'_>>> {
        self.waveforms.iter().map(Host::new).collect()
    }

    /// Carries one gradient of the mean back to whatever `gradients` wants.
    fn descend(
        &self,
        [first, second]: &[Normalized; 2],
        gradient: &[f32],
        gradients: &mut Gradients,
    ) -> Result<()> {
        let [conv1, conv2] = &self.encoder.convs;
        let hidden = first.output();
        let at_second =
            second.backward(&Signal::mean_gradient(second.output().dims, gradient), gradients);
        conv2.add_weight_gradients(&hidden, &at_second, gradients);
        let at_first =
            first.backward(&conv2.input_gradient(&at_second, hidden.dims.frames)?, gradients);
        conv1.add_weight_gradients(&interleave(self.dims, &self.hosts()?), &at_first, gradients);

        let wanted: Vec<usize> =
            (0..self.dims.channels).filter(|&c| gradients.wants(&self.waveforms[c])).collect();
        if !wanted.is_empty() {
            let interleaved =
                conv1.channels_gradient(&at_first, self.dims.frames, &wanted)?.store();
            let planar = Dims { channels: 1, ..self.dims };
            for (offset, &channel) in wanted.iter().enumerate() {
                let waveform = Signal::computed(planar, |clip, frames| {
                    let span = Dims { channels: wanted.len(), ..planar }.span(clip, &frames);
                    let mut values = Scratch::stale(frames.len());
                    let frames = interleaved[span].chunks_exact(wanted.len());
                    values.iter_mut().zip(frames).for_each(|(value, frame)| *value = frame[offset]);
                    values
                });
                gradients.add(&self.waveforms[channel], || waveform.store());
            }
        }
        Ok(())
    }
}

fn interleave<'a>(dims: Dims, waveforms: &'a [Host]) -> Signal<'a> {
    if let [only] = waveforms {
        return Signal::stored(dims, only);
    }
    Signal::computed(dims, move |clip, frames| {
        let mut planar = Scratch::stale(frames.len() * dims.channels);
        for (plane, waveform) in planar.chunks_exact_mut(frames.len()).zip(waveforms) {
            let waveform = Signal::stored(Dims { channels: 1, ..dims }, waveform);
            plane.copy_from_slice(&waveform.read(clip, frames.clone()));
        }
        let mut values = Scratch::stale(planar.len());
        Matrix::new(&planar, frames.len()).transpose_into(&mut values, dims.channels);
        values
    })
}

impl Operation for Call {
    type Saved = [Normalized; 2];

    fn inputs(&self) -> Vec<&Tensor> {
        let convs = self.encoder.convs.iter().flat_map(Conv::tensors);
        let norms = self.encoder.norms.iter().flat_map(BatchNorm::tensors);
        self.waveforms.iter().chain(convs).chain(norms).collect()
    }

    fn plain(&self) -> Result<Tensor> {
        let pooled = |input: Tensor, norms: &[BatchNorm; 2]| {
            let mut stages = self.encoder.convs.iter().zip(norms);
            stages
                .try_fold(input, |input, (conv, norm)| norm.plain(&conv.plain(&input)?, self.mode))?
                .mean(1)
        };
        let input = Tensor::stack(&self.waveforms, 2)?;
        let mut copies = vec![pooled(input.clone(), &self.encoder.norms)?];
        if self.copies > 1 {
            copies.push(pooled(
                input.detach(),
                &self.encoder.norms.each_ref().map(BatchNorm::without_updates),
            )?);
        }
        Tensor::stack(&copies, 0)
    }

    #[cfg(feature = "cuda")]
    fn cuda(self) -> Result<Tensor> {
        gpu::apply(self)
    }

    fn forward(&self) -> Result<Forward<Self::Saved>> {
        let Encoder { convs: [conv1, conv2], norms: [norm1, norm2], .. } = &self.encoder;
        let first = norm1.store(&conv1.over(&interleave(self.dims, &self.hosts()?))?, self.mode)?;
        let second = norm2.store(&conv2.over(&first.output())?, self.mode)?;
        let values = second.output().mean_over_time().repeat(self.copies);
        let shape = (self.copies, self.dims.clips, conv2.outputs).into();
        Ok(Forward { values, shape, saved: [first, second] })
    }

    fn backward(
        &self,
        saved: &Self::Saved,
        _: &[f32],
        gradient: &[f32],
        gradients: &mut Gradients,
    ) -> Result<()> {
        let (attached, detached) = gradient.split_at(gradient.len() / self.copies);
        if detached.iter().all(|&gradient| gradient == 0.0) {
            return self.descend(saved, attached, gradients);
        }
        let is_waveform = |id: &_| self.waveforms.iter().any(|waveform| waveform.id() == *id);
        if self.waveforms.iter().any(|waveform| gradients.wants(waveform)) {
            gradients
                .restricted(is_waveform, |gradients| self.descend(saved, attached, gradients))?;
        }
        let both: Vec<f32> =
            attached.iter().zip(detached).map(|(attached, detached)| attached + detached).collect();
        gradients
            .restricted(|id| !is_waveform(id), |gradients| self.descend(saved, &both, gradients))
    }
}
