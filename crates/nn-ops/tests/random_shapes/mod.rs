//! Every kernel against its plain form, on shapes that nobody chose.

use candle_core::{Device, Tensor};
use darboost_dsp_kernels::Scratch;
use darboost_fuzz::{Random, cases};
use darboost_nn_ops::check::Case;
use darboost_nn_ops::*;

use crate::{MODES, input};

/// With fewer values under a norm, their variance can be so small that rounding decides the result.
const NORMED: usize = 6;

/// A kernel that reads a reused buffer before writing it then gives NaN, in a release build too.
fn spoil_spare_buffers() {
    drop([(); 32].map(|()| Scratch::repeating(&[f32::NAN], 1 << 15)));
}

#[track_caller]
fn agree(
    sizes: impl std::fmt::Debug,
    function: impl Fn(&Scope) -> Result<Tensor, Error> + Send + Sync + 'static,
) {
    spoil_spare_buffers();
    rayon::broadcast(|_| spoil_spare_buffers());
    let outcome = Case::new("", function).with_kinks().run(&Device::Cpu).unwrap();
    assert!(outcome.passed(), "{sizes:?}: {:#?}", outcome.report.beyond(1e-4));
}

/// A size from 1 to each of these.
fn sizes<const N: usize>(random: &mut Random, most: [usize; N]) -> [usize; N] {
    most.map(|most| random.size(1..=most))
}

fn conv_shape(random: &mut Random, most_channels: usize, most_kernel: usize) -> ConvShape {
    let [channels, kernel] = sizes(random, [most_channels, most_kernel]);
    ConvShape { channels, kernel, stride: random.size(1..=kernel) }
}

#[test]
fn linear_and_feature_scaling() {
    cases(30, |random| {
        let all @ [batch, frames, inputs, outputs] = sizes(random, [4, 90, 150, 150]);
        agree(all, move |scope| {
            let x = input(scope, "x", &[batch, frames, inputs]);
            let x = FeatureScaling::new(inputs, &scope.child("scaling"))?.forward(&x)?;
            Ok(Linear::new(inputs, outputs, scope)?.forward(&x)?)
        });
    });
}

#[test]
fn norms() {
    cases(30, |random| {
        let (batch, mode) = (random.size(1..=4), *random.pick(&MODES));
        let [frames, width] = [400, 70].map(|most| random.size(NORMED..=most));
        agree((batch, frames, width, mode), move |scope| {
            let x = input(scope, "x", &[batch, frames, width]);
            let x = LayerNorm::new(width, &scope.child("layer"))?.forward(&x)?;
            Ok(BatchNorm::new(width, Activation::Selu, scope)?.forward(&x, mode)?)
        });
    });
}

#[test]
fn residual_blocks() {
    cases(40, |random| {
        let [batch, rows, inputs, outputs] = sizes(random, [3, 9, 40, 40]);
        let (frames, mode) = (random.size(NORMED..=120), *random.pick(&MODES));
        let config = ResidualConfig {
            layout: *random.pick(&[ResidualLayout::Sequence, ResidualLayout::Image]),
            entry: *random.pick(&[ResidualEntry::Raw, ResidualEntry::Normalized]),
            activation: *random.pick(&[Activation::Selu, Activation::LeakyRelu(0.3)]),
            pooled: random.flag(),
        };
        let shape = match config.layout {
            ResidualLayout::Sequence => vec![batch, frames, inputs],
            ResidualLayout::Image => vec![batch, frames, rows, inputs],
        };
        agree((shape.clone(), outputs, config, mode), move |scope| {
            let block = ResidualBlock::new([inputs, outputs], config, scope)?;
            Ok(block.forward(&input(scope, "x", &shape), mode)?)
        });
    });
}

#[test]
fn sinc_pools() {
    cases(20, |random| {
        let all @ [batch, bands, groups, taps, spare] = sizes(random, [3, 3, 6, 300, 3_000]);
        agree(all, move |scope| {
            let sinc = SincPool::new(bands * groups, taps + 2, bands, 16_000)?;
            Ok(sinc.forward(&input(scope, "x", &[batch, sinc.samples_for(1) + spare - 1]))?)
        });
    });
}

#[test]
fn grus() {
    cases(20, |random| {
        let all @ [batch, steps, inputs, width, layers] = sizes(random, [9, 8, 40, 70, 3]);
        agree(all, move |scope| {
            let gru = Gru::new(inputs, width, layers, scope)?;
            Ok(gru.forward(&input(scope, "x", &[batch, steps, inputs]))?)
        });
    });
}

#[test]
fn graph_attention() {
    cases(30, |random| {
        let all @ [batch, nodes, width, outputs] = sizes(random, [3, 30, 40, 40]);
        let (split, dim) = (random.int(0..=nodes), random.int(0..=2));
        agree((all, split, dim), move |scope| {
            let (x, vectors) =
                (input(scope, "x", &[batch, nodes, width]), input(scope, "v", &[3, outputs]));
            let scores =
                pair_scores([&x, &x], &Linear::new(width, outputs, scope)?, &vectors, split)?;
            Ok(softmax_pool(&scores, &input(scope, "w", &[batch, nodes, nodes]), dim)?)
        });
    });
}

#[test]
fn encoders() {
    cases(20, |random| {
        let [first, second] = [(12, 70), (20, 12)].map(|(a, b)| conv_shape(random, a, b));
        let [waveforms, batch, width] = sizes(random, [4, 3, 20]);
        let samples = NORMED * first.stride * second.stride + random.size(0..=1_000);
        let (config, mode) = (EncoderConfig { first, second, width }, *random.pick(&MODES));
        agree((waveforms, batch, samples, config, mode), move |scope| {
            let waveform = |index| input(scope, &format!("x{index}"), &[batch, samples]);
            let inputs = Vec::from_iter((0..waveforms).map(waveform));
            let encoder = Encoder::new(waveforms, &config, scope)?;
            Ok(encoder.forward(&Vec::from_iter(&inputs), mode)?)
        });
    });
}

#[test]
fn front_end_convolutions() {
    cases(30, |random| {
        let mut shape = conv_shape(random, 40, 10);
        let [batch, inputs, groups, taps] = sizes(random, [3, 40, 3, 20]);
        shape.channels = (shape.channels + NORMED).next_multiple_of(groups);
        let (padding, bias) = (random.int(0..=shape.kernel - 1), random.flag());
        let frames = shape.kernel + NORMED * shape.stride + random.size(0..=200);
        let norm = *random.pick(&[None, Some(ConvNorm::Frame), Some(ConvNorm::Channel)]);
        let config = ConvGeluConfig { inputs, shape, padding, bias };
        agree((batch, frames, config, norm, groups, taps), move |scope| {
            let mut conv = ConvGelu::new(&config, scope)?;
            if let Some(norm) = norm {
                conv = conv.with_norm(norm, &scope.child("norm"))?;
            }
            let features = conv.forward(&input(scope, "x", &[batch, frames, inputs]))?;
            let positions = PositionConv::new(shape.channels, taps, groups, &scope.child("at"))?;
            Ok(positions.forward(&features)?)
        });
    });
}

#[test]
fn transformers() {
    cases(20, |random| {
        let [batch, frames, layers, heads, feed_forward_width] = sizes(random, [3, 70, 2, 4, 50]);
        let width = random.size(NORMED..=40).next_multiple_of(heads);
        let config = TransformerConfig {
            feed_forward_width,
            norm: *random.pick(&[NormPlacement::Pre, NormPlacement::Post]),
            key_bias: random.flag(),
            relative_bias: random
                .flag()
                .then_some(RelativeBiasConfig { buckets: 8, max_distance: 9 }),
            attention_dropout: *random.pick(&[0.0, 0.2]),
            ..TransformerConfig::new(layers, width, heads)
        };
        let pass = *random.pick(&[Pass::Eval, Pass::Train(Seed::new(0))]);
        agree((batch, frames, config, pass), move |scope| {
            let states = input(scope, "x", &[batch, frames, width]);
            Ok(Transformer::new(&config, scope)?.forward(&states, pass)?)
        });
    });
}
