//! The fixed band-pass front end of RawNet2 and AASIST.

#[cfg(feature = "cuda")]
mod gpu;

use std::sync::Arc;

use candle_core::{Device, Result, Tensor};
use darboost_dsp_kernels::{FilterBank, add_scaled, band_pass, mel_band_edges_hz, vectorized};
use rayon::prelude::*;

use super::{MAX_WIDTH, POOL_FRAMES, check_width};
use crate::cpu::{Dims, Matrix, Scratch, larger};
use crate::{
    Forward, Gradients, Host, Operation, SettingError, check_sample_rate, check_setting,
    concat_in_parallel, expect_shape, plain,
};

/// Windowed-sinc band-passes spaced in mel, then the absolute value, then max-pooling over three
/// samples and, optionally, over neighbouring bands.
///
/// The filters are not learned. They run by FFT, and their full-rate outputs are never stored.
#[derive(Clone, Debug)]
pub struct SincPool(Arc<Filters>);

#[derive(Debug)]
struct Filters {
    taps: Vec<Vec<f32>>,
    bank: FilterBank,
    pooled_bands: usize,
    #[cfg(feature = "cuda")]
    responses: crate::Memo<()>,
}

impl SincPool {
    /// `filters` bands from 0 Hz to half the rate, of which each `pooled_bands` give one output; a
    /// remainder is dropped. `taps` is raised to odd.
    pub fn new(
        filters: usize,
        taps: usize,
        pooled_bands: usize,
        sample_rate_hz: u32,
    ) -> std::result::Result<Self, SettingError> {
        check_setting("pooled_bands", pooled_bands, 1..=8)?;
        check_setting("sinc_filters", filters, pooled_bands..=MAX_WIDTH)?;
        check_width("sinc_taps", taps)?;
        check_sample_rate(sample_rate_hz)?;
        let rate_hz = f64::from(sample_rate_hz);
        let design = |band: &[f64]| {
            band_pass(band[0], band[1], rate_hz, taps).iter().map(|&tap| tap as f32).collect()
        };
        let edges_hz = mel_band_edges_hz(filters, rate_hz);
        let taps: Vec<Vec<f32>> =
            edges_hz.windows(2).take(filters - filters % pooled_bands).map(design).collect();
        Ok(Self(Arc::new(Filters {
            bank: FilterBank::new(&taps),
            taps,
            pooled_bands,
            #[cfg(feature = "cuda")]
            responses: crate::Memo::default(),
        })))
    }

    /// The samples that `frames` output frames read.
    pub fn samples_for(&self, frames: usize) -> usize {
        POOL_FRAMES * frames + self.0.bank.taps() - 1
    }

    /// Maps `[batch, samples]` to `[batch, (samples - taps + 1) / 3, filters / pooled_bands]`.
    pub fn forward(&self, clips: &Tensor) -> Result<Tensor> {
        let (batch, samples) = clips.dims2()?;
        expect_shape("a sinc layer's clips", clips, &[batch, samples.max(self.samples_for(1))])?;
        let frames = (samples + 1 - self.0.bank.taps()) / POOL_FRAMES;
        let dims = Dims { clips: batch, frames, channels: self.0.taps.len() / self.0.pooled_bands };
        Call { layer: self.clone(), clips: clips.clone(), samples, dims }.apply()
    }
}

struct Call {
    layer: SincPool,
    clips: Tensor,
    samples: usize,
    dims: Dims,
}

/// The frames of one clip that one transform yields.
struct Span {
    clip: usize,
    frames: std::ops::Range<usize>,
}

/// Which sample a pooled value came from, counted from 1 band after band, times that sample's sign.
type SignedWinner = i8;

impl Call {
    fn spans(&self) -> Vec<Span> {
        let (size, frames) = (self.layer.0.bank.span_samples() / POOL_FRAMES, self.dims.frames);
        let of_clip = |clip| {
            (0..frames)
                .step_by(size)
                .map(move |start| Span { clip, frames: start..frames.min(start + size) })
        };
        (0..self.dims.clips).flat_map(of_clip).collect()
    }

    /// Where the samples that a span reads are in the batch.
    fn samples_of(&self, span: &Span) -> std::ops::Range<usize> {
        let start = span.clip * self.samples + POOL_FRAMES * span.frames.start;
        start..start + self.layer.samples_for(span.frames.len())
    }
}

impl Operation for Call {
    /// For each span, `[channels, frames]`.
    type Saved = Vec<Vec<SignedWinner>>;

    fn inputs(&self) -> Vec<&Tensor> {
        vec![&self.clips]
    }

    fn plain(&self) -> Result<Tensor> {
        let filters = Tensor::new(self.layer.0.taps.clone(), &Device::Cpu)?.unsqueeze(1)?;
        let filters = filters.to_dtype(self.clips.dtype())?.to_device(self.clips.device())?;
        let filtered = plain::conv1d(&self.clips.unsqueeze(2)?, &filters, 1, 0)?;
        let pooled = plain::max_pool(&plain::abs(&filtered)?, POOL_FRAMES)?;
        plain::max_keepdim(
            &pooled.reshape((self.dims.clips, self.dims.frames, self.dims.channels, ()))?,
            3,
        )?
        .squeeze(3)
    }

    #[cfg(feature = "cuda")]
    fn cuda(self) -> Result<Tensor> {
        gpu::apply(self)
    }

    fn forward(&self) -> Result<Forward<Self::Saved>> {
        let (clips, spans, channels) = (Host::new(&self.clips)?, self.spans(), self.dims.channels);
        let lengths: Vec<usize> = spans.iter().map(|span| span.frames.len() * channels).collect();
        let (values, winners) = concat_in_parallel(&lengths, |index| {
            let frames = spans[index].frames.len();
            let (mut maxima, mut signed) =
                (Scratch::stale(lengths[index]), Scratch::stale(lengths[index]));
            let Filters { bank, pooled_bands, .. } = &*self.layer.0;
            bank.apply(&clips[self.samples_of(&spans[index])], |filter, _, outputs| {
                let (channel, band) = (filter / pooled_bands, filter % pooled_bands);
                let maxima = &mut maxima[channel * frames..][..frames];
                if band == 0 {
                    maxima.fill(-1.0);
                }
                rectify_and_pool(outputs, band, maxima, &mut signed[channel * frames..]);
            });
            let mut winners = vec![0; if self.clips.track_op() { signed.len() } else { 0 }];
            vectorized!(for (winner, &signed) in winners.iter_mut().zip(&*signed) {
                // Adding 1.5 * 2^23 leaves a small integer in the low bits.
                *winner = (signed + 12_582_912.0_f32).to_bits() as SignedWinner;
            });
            let mut values = signed;
            Matrix::new(&maxima, frames).transpose_into(&mut values, channels);
            (values, winners)
        });
        Ok(Forward { values, shape: self.dims.shape(), saved: winners })
    }

    fn backward(
        &self,
        winners: &Self::Saved,
        _: &[f32],
        gradient: &[f32],
        gradients: &mut Gradients,
    ) -> Result<()> {
        let spans = self.spans();
        let span_gradient = |(span, winners): (&Span, &Vec<SignedWinner>)| {
            let gradient = &gradient[self.dims.span(span.clip, &span.frames)];
            let (frames, mut planar) = (span.frames.len(), Scratch::stale(gradient.len()));
            Matrix::new(gradient, self.dims.channels).transpose_into(&mut planar, frames);
            self.layer.0.bank.backward(self.samples_of(span).len(), |filter, _, outputs| {
                let pooled_bands = self.layer.0.pooled_bands;
                let (channel, first) = (filter / pooled_bands, first_winner(filter % pooled_bands));
                let pooled = planar[channel * frames..].iter().zip(&winners[channel * frames..]);
                let windows = outputs.as_chunks_mut::<POOL_FRAMES>().0;
                vectorized!(for (window, (&gradient, &winner)) in windows.iter_mut().zip(pooled) {
                    let winner = f32::from(winner);
                    let at = |sample: f32| {
                        if winner.abs() == first + sample {
                            winner.signum() * gradient
                        } else {
                            0.0
                        }
                    };
                    *window = [at(0.0), at(1.0), at(2.0)];
                });
            })
        };
        let parts: Vec<Vec<f32>> = spans.par_iter().zip(winners).map(span_gradient).collect();
        let mut total = vec![0.0; self.clips.elem_count()];
        for (span, part) in spans.iter().zip(parts) {
            add_scaled(&mut total[self.samples_of(span)], 1.0, &part);
        }
        gradients.add(&self.clips, || total);
        Ok(())
    }
}

fn first_winner(band: usize) -> f32 {
    (POOL_FRAMES * band + 1) as f32
}

/// Lets one band's outputs compete with the `maxima` so far.
fn rectify_and_pool(outputs: &[f32], band: usize, maxima: &mut [f32], winners: &mut [f32]) {
    let (windows, first) = (outputs.as_chunks::<POOL_FRAMES>().0, first_winner(band));
    vectorized!(for ((&[a, b, c], maximum), winner) in windows.iter().zip(maxima).zip(winners) {
        let entry = |value: f32, sample: f32| (value.abs(), (first + sample).copysign(value));
        let best = larger(
            larger(larger((*maximum, *winner), entry(a, 0.0)), entry(b, 1.0)),
            entry(c, 2.0),
        );
        // The absolute value has no gradient at zero.
        (*maximum, *winner) = (best.0, if best.0 == 0.0 { 0.0 } else { best.1 });
    });
}
