//! The residual block of RawNet2 and AASIST.

#[cfg(feature = "cuda")]
mod gpu;

use candle_core::{Result, Tensor};

use super::batch_norm::{Fit, Normalized};
use super::conv::Conv;
use super::{BatchNorm, Mode, POOL_FRAMES};
use crate::cpu::{Dims, Signal, Winners, max_pool};
use crate::{Activation, Error, Forward, Gradients, Host, Operation, Scope, expect_shape, plain};

/// The kind of a [`ResidualBlock`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ResidualConfig {
    /// What the block runs over.
    pub layout: ResidualLayout,
    /// What its first convolution reads.
    pub entry: ResidualEntry,
    /// The non-linearity after each batch norm.
    pub activation: Activation,
    /// Whether it ends by max-pooling over three frames.
    pub pooled: bool,
}

/// What a [`ResidualBlock`] runs over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ResidualLayout {
    /// `[batch, frames, channels]`. Kernels span three frames, and the shortcut's one.
    Sequence,
    /// `[batch, frames, rows, channels]`. Kernels span three frames and two rows, and the shortcut's
    /// three frames and one row.
    Image,
}

/// What a [`ResidualBlock`]'s first convolution reads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ResidualEntry {
    /// The block's input.
    #[default]
    Raw,
    /// The input after a batch norm, `bn1`, and the activation.
    Normalized,
}

/// `max_pool(conv2(activation(bn2(conv1(x)))) + x)`.
///
/// Where the channels change, `x` is added through a shortcut convolution, `conv_downsample`.
#[derive(Clone, Debug)]
pub struct ResidualBlock {
    config: ResidualConfig,
    entry_norm: Option<BatchNorm>,
    conv1: Conv,
    norm: BatchNorm,
    conv2: Conv,
    shortcut: Option<Conv>,
}

impl ResidualBlock {
    /// A block from `inputs` to `outputs` channels.
    pub fn new(
        [inputs, outputs]: [usize; 2],
        config: ResidualConfig,
        scope: &Scope,
    ) -> std::result::Result<Self, Error> {
        let conv = |name: &str, inputs: usize, kernel: usize, [rows, row_padding]: [usize; 2]| {
            match config.layout {
                ResidualLayout::Sequence => {
                    Conv::sequence([inputs, outputs], kernel, 1, &scope.child(name))
                }
                ResidualLayout::Image => {
                    Conv::image([inputs, outputs], rows, row_padding, &scope.child(name))
                }
            }
        };
        let entry_norm = || BatchNorm::new(inputs, config.activation, &scope.child("bn1"));
        Ok(Self {
            config,
            entry_norm: (config.entry == ResidualEntry::Normalized).then(entry_norm).transpose()?,
            conv1: conv("conv1", inputs, 3, [2, 1])?,
            norm: BatchNorm::new(outputs, config.activation, &scope.child("bn2"))?,
            conv2: conv("conv2", outputs, 3, [2, 0])?,
            shortcut: (inputs != outputs)
                .then(|| conv("conv_downsample", inputs, 1, [1, 0]))
                .transpose()?,
        })
    }

    /// Changes the channels, and keeps a third of the frames if the block is pooled.
    pub fn forward(&self, input: &Tensor, mode: Mode) -> Result<Tensor> {
        let window = if self.config.pooled { POOL_FRAMES } else { 1 };
        let (batch, frames) = (input.dim(0)?, input.dim(1)?);
        let rows = match self.config.layout {
            ResidualLayout::Sequence => &[][..],
            ResidualLayout::Image => &[input.dim(2)?],
        };
        let shape = |frames: usize, channels: usize| [&[batch, frames], rows, &[channels]].concat();
        expect_shape(
            "a residual block's input",
            input,
            &shape(frames.max(window), self.conv1.inputs),
        )?;
        let entry = match &self.entry_norm {
            Some(norm) => norm.forward(input, mode)?,
            None => input.clone(),
        };
        let shape = shape(frames / window, self.conv1.outputs);
        Call { block: self.clone(), input: input.clone(), entry, mode, shape }.apply()
    }
}

struct Call {
    block: ResidualBlock,
    input: Tensor,
    /// What `conv1` reads, which may be `input` itself.
    entry: Tensor,
    mode: Mode,
    shape: Vec<usize>,
}

/// The layer between the two convolutions. Its methods take `conv1` and what that reads.
enum Hidden {
    Stored(Normalized),
    /// It never leaves the cache. This suits scoring, which reads it once, and a one-channel entry,
    /// from which it is as quick to compute as to load.
    Recomputed(Fit),
}

impl Hidden {
    fn output<'a>(&'a self, conv1: &Conv, entry: &'a Signal) -> Result<Signal<'a>> {
        Ok(match self {
            Self::Stored(stored) => stored.output(),
            Self::Recomputed(fit) => fit.output(conv1.over(entry)?),
        })
    }

    fn backward<'a>(
        &'a self,
        conv1: &Conv,
        entry: &'a Signal,
        gradient: &Signal,
        gradients: &mut Gradients,
    ) -> Result<Signal<'a>> {
        Ok(match self {
            Self::Stored(stored) => stored.backward(gradient, gradients),
            Self::Recomputed(fit) => fit.backward(conv1.over(entry)?, gradient, gradients),
        })
    }
}

impl Operation for Call {
    type Saved = (Hidden, Option<Winners>);

    fn inputs(&self) -> Vec<&Tensor> {
        let ResidualBlock { conv1, norm, conv2, shortcut, .. } = &self.block;
        let pairs = [[&self.input, &self.entry], conv1.tensors(), norm.tensors(), conv2.tensors()];
        pairs.into_iter().chain(shortcut.iter().map(Conv::tensors)).flatten().collect()
    }

    fn plain(&self) -> Result<Tensor> {
        let ResidualBlock { config, conv1, norm, conv2, shortcut, .. } = &self.block;
        let branch = conv2.plain(&norm.plain(&conv1.plain(&self.entry)?, self.mode)?)?;
        let sum = match shortcut {
            Some(shortcut) => (branch + shortcut.plain(&self.input)?)?,
            None => (branch + &self.input)?,
        };
        if !config.pooled {
            return Ok(sum);
        }
        plain::max_pool(&sum.flatten_from(2)?, POOL_FRAMES)?.reshape(&self.shape[..])
    }

    #[cfg(feature = "cuda")]
    fn cuda(self) -> Result<Tensor> {
        gpu::apply(self)
    }

    fn forward(&self) -> Result<Forward<Self::Saved>> {
        let ResidualBlock { config, conv1, norm, conv2, shortcut, .. } = &self.block;
        let dims = Dims::of(&self.input)?;
        let (input, entry) = (Host::new(&self.input)?, Host::new(&self.entry)?);
        let (input, entry) = (Signal::stored(dims, &input), Signal::stored(dims, &entry));
        let tracked = self.is_tracked();

        let convolved = conv1.over(&entry)?;
        let hidden = if conv1.inputs > 1 && (tracked || self.mode == Mode::Train) {
            Hidden::Stored(norm.store(&convolved, self.mode)?)
        } else {
            Hidden::Recomputed(norm.measure(&convolved, self.mode)?)
        };
        let (values, winners) = {
            let activated = match &hidden {
                Hidden::Stored(stored) => stored.output(),
                Hidden::Recomputed(fit) => fit.output(convolved),
            };
            let branch = conv2.over(&activated)?;
            let shortcut = shortcut.as_ref().map(|shortcut| shortcut.over(&input)).transpose()?;
            let sum = branch.plus(shortcut.as_ref().unwrap_or(&input));
            match config.pooled.then(|| max_pool(&sum, tracked)) {
                Some((values, winners)) => (values, Some(winners)),
                None => (sum.store(), None),
            }
        };
        Ok(Forward { values, shape: self.shape.clone().into(), saved: (hidden, winners) })
    }

    fn backward(
        &self,
        (hidden, winners): &Self::Saved,
        _: &[f32],
        gradient: &[f32],
        gradients: &mut Gradients,
    ) -> Result<()> {
        let ResidualBlock { conv1, conv2, shortcut, .. } = &self.block;
        let dims = Dims::of(&self.input)?;
        let (input, entry) = (Host::new(&self.input)?, Host::new(&self.entry)?);
        let (input, entry) = (Signal::stored(dims, &input), Signal::stored(dims, &entry));

        let at_sum = match winners {
            Some(winners) => winners.backward(gradient),
            None => Signal::stored(
                Dims { channels: self.shape[2..].iter().product(), ..dims },
                gradient,
            ),
        };
        conv2.add_weight_gradients(&hidden.output(conv1, &entry)?, &at_sum, gradients);
        let at_activated = conv2.input_gradient(&at_sum, dims.frames)?;
        let at_hidden = hidden.backward(conv1, &entry, &at_activated, gradients)?;
        conv1.add_weight_gradients(&entry, &at_hidden, gradients);
        let at_entry = conv1.input_gradient(&at_hidden, dims.frames)?;
        let at_shortcut = match shortcut {
            Some(shortcut) => {
                shortcut.add_weight_gradients(&input, &at_sum, gradients);
                &shortcut.input_gradient(&at_sum, dims.frames)?
            }
            None => &at_sum,
        };
        if self.entry.id() == self.input.id() {
            gradients.add(&self.input, || at_entry.plus(at_shortcut).store());
        } else {
            gradients.add(&self.entry, || at_entry.store());
            gradients.add(&self.input, || at_shortcut.store());
        }
        Ok(())
    }
}
