//! Fixed filters that share their input's spectrum.

use crate::block_fft::{Pair, combine};
use crate::fft::{Block, Fft};

/// Filters applied to one signal without padding: output `t` reads inputs `t..t + taps`.
#[derive(Clone, Debug)]
pub struct FilterBank {
    taps: usize,
    responses: Vec<Block>,
}

impl FilterBank {
    /// Transforms the filters once. Shorter ones are padded with zeros at the end.
    pub fn new(filters: &[Vec<f32>]) -> Self {
        let taps = filters.iter().map(Vec::len).fold(1, usize::max);
        let mut fft = Fft::new(Fft::size_for(taps));
        let responses = filters.iter().map(|filter| fft.response(filter, taps - 1)).collect();
        Self { taps, responses }
    }

    /// The length of each filter.
    pub fn taps(&self) -> usize {
        self.taps
    }

    /// The outputs that one transform yields. Work is cheapest in multiples of this.
    pub fn span_samples(&self) -> usize {
        2 * (Fft::size_for(self.taps) + 1 - self.taps)
    }

    /// Calls `consume(filter, first_output, outputs)` for every filter and span of `signal`.
    pub fn apply(&self, signal: &[f32], mut consume: impl FnMut(usize, usize, &[f32])) {
        let mut fft = Fft::new(Fft::size_for(self.taps));
        let (mut spectrum, mut filtered) = (fft.block(), fft.block());
        for span in self.spans(signal.len()) {
            span.inputs.load(signal, &mut filtered);
            fft.forward(&filtered, &mut spectrum);
            for (filter, response) in self.responses.iter().enumerate() {
                combine(&mut filtered, &spectrum, response, |_, x, h| x * h);
                fft.inverse(&mut filtered);
                consume(filter, span.first, &filtered.join(span.outputs.hop)[..span.len]);
            }
        }
    }

    /// The gradient for a signal of `samples` values.
    ///
    /// `fill(filter, first_output, gradient)` writes the outputs' gradient over zeros.
    pub fn backward(
        &self,
        samples: usize,
        mut fill: impl FnMut(usize, usize, &mut [f32]),
    ) -> Vec<f32> {
        let mut fft = Fft::new(Fft::size_for(self.taps));
        let (mut outputs, mut spectrum) = (fft.block(), fft.block());
        let mut signal_gradient = vec![0.0; samples];
        for span in self.spans(samples) {
            let mut total = fft.block();
            let mut gradient = vec![0.0; span.len];
            for (filter, response) in self.responses.iter().enumerate() {
                gradient.fill(0.0);
                fill(filter, span.first, &mut gradient);
                span.outputs.load(&gradient, &mut outputs);
                fft.forward(&outputs, &mut spectrum);
                combine(&mut total, &spectrum, response, |total, g, h| total + g * h.conj());
            }
            fft.inverse(&mut total);
            span.inputs.add_to(&mut signal_gradient, &total);
        }
        signal_gradient
    }

    fn spans(&self, samples: usize) -> impl Iterator<Item = Span> {
        let total = (samples + 1).saturating_sub(self.taps);
        (0..total).step_by(self.span_samples()).map(move |first| {
            let len = self.span_samples().min(total - first);
            let hop = len.div_ceil(2);
            let inputs = Pair { start: first as isize, hop, len: hop + self.taps - 1 };
            Span { first, len, inputs, outputs: Pair { start: 0, hop, len: hop } }
        })
    }
}

/// The work of one transform. `outputs` is relative to the span's own buffer.
struct Span {
    first: usize,
    len: usize,
    inputs: Pair,
    outputs: Pair,
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Seed, dot};

    #[test]
    fn outputs_are_convolutions_and_backward_is_their_adjoint() {
        let filters = [Seed::new(1).normal(33), Seed::new(2).normal(33)];
        let bank = FilterBank::new(&filters);
        for samples in [33, 100, 2 * bank.span_samples() + 77] {
            let signal = Seed::new(3).normal(samples);
            let mut outputs = vec![Vec::new(); 2];
            bank.apply(&signal, |filter, first, span| {
                assert_eq!(first, outputs[filter].len());
                outputs[filter].extend_from_slice(span);
            });
            for (filter, outputs) in filters.iter().zip(&outputs) {
                let reversed: Vec<f32> = filter.iter().rev().copied().collect();
                assert_eq!(outputs.len(), samples - 32);
                for (window, &output) in signal.windows(33).zip(outputs) {
                    assert!((dot(window, &reversed) - f64::from(output)).abs() < 1e-4);
                }
            }
            let gradient = bank.backward(samples, |filter, first, span| {
                span.copy_from_slice(&outputs[filter][first..first + span.len()]);
            });
            let energy: f64 = outputs.iter().map(|outputs| dot(outputs, outputs)).sum();
            assert!((dot(&gradient, &signal) / energy - 1.0).abs() < 1e-5);
        }
    }
}
