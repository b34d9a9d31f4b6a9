//! Centred FIR filtering of a signal and its powers, by FFT.

use crate::block_fft::{Pair, by_part, combine};
use crate::fft::{Block, Fft};

/// Filters `signal` without delay or change of length, then advances it by `lead_samples`.
pub fn filter_centered(signal: &[f32], taps: &[f32], lead_samples: usize) -> Vec<f32> {
    PowerSeries { filters: &[taps], lead_samples }.apply(signal)
}

/// The sum over k of filter k applied to the signal's k-th power, for k from 1.
///
/// The terms are summed as spectra, so any number of them needs one inverse transform.
#[derive(Clone, Copy, Debug)]
pub struct PowerSeries<'a> {
    /// One filter per power, each centred on tap `len / 2`. Their lengths may differ.
    pub filters: &'a [&'a [f32]],
    /// How far the output is advanced beyond centred.
    pub lead_samples: usize,
}

impl PowerSeries<'_> {
    /// The output, which has the length of `signal`.
    pub fn apply(&self, signal: &[f32]) -> Vec<f32> {
        let mut fft = self.plan();
        let responses = self.responses(&mut fft);
        let mut powers = Powers::new(&fft);
        let (mut spectrum, mut total) = (fft.block(), fft.block());
        let mut output = vec![0.0; signal.len()];
        for (input_pair, output_pair) in self.pairs(fft.size(), signal.len()) {
            powers.restart(signal, input_pair);
            total.clear();
            for response in &responses {
                fft.forward(powers.next(), &mut spectrum);
                combine(&mut total, &spectrum, response, |total, x, h| total + x * h);
            }
            fft.inverse(&mut total);
            output_pair.add_to(&mut output, &total);
        }
        output
    }

    /// The gradient for each filter's taps, given that for the output.
    pub fn taps_gradient(&self, signal: &[f32], output_gradient: &[f32]) -> Vec<Vec<f32>> {
        let mut fft = self.plan();
        let mut powers = Powers::new(&fft);
        let (mut spectrum, mut gradient) = (fft.block(), fft.block());
        let mut correlations = vec![fft.block(); self.filters.len()];
        for (input_pair, output_pair) in self.pairs(fft.size(), signal.len()) {
            output_pair.load(output_gradient, &mut spectrum);
            fft.forward(&spectrum, &mut gradient);
            powers.restart(signal, input_pair);
            for correlation in &mut correlations {
                fft.forward(powers.next(), &mut spectrum);
                combine(correlation, &gradient, &spectrum, |total, g, x| total + g * x.conj());
            }
        }
        let size = fft.size() as f32;
        let to_taps = |(mut correlation, taps): (Block, &&[f32])| {
            fft.inverse(&mut correlation);
            // The real part sums the two blocks' own correlations; their cross terms are imaginary.
            let [sums, _] = correlation.parts_mut();
            sums.rotate_right(self.advance(taps));
            sums[..taps.len()].iter().map(|sum| sum / size).collect()
        };
        correlations.into_iter().zip(self.filters).map(to_taps).collect()
    }

    /// The gradient for the signal, given that for the output.
    pub fn signal_gradient(&self, signal: &[f32], output_gradient: &[f32]) -> Vec<f32> {
        let mut fft = self.plan();
        let responses = self.responses(&mut fft);
        let (mut samples, mut gradient) = (fft.block(), fft.block());
        let (mut term, mut total) = (fft.block(), fft.block());
        let mut signal_gradient = vec![0.0; signal.len()];
        for (input_pair, output_pair) in self.pairs(fft.size(), signal.len()) {
            output_pair.load(output_gradient, &mut term);
            fft.forward(&term, &mut gradient);
            input_pair.load(signal, &mut samples);
            total.clear();
            // Horner's rule for the sum of k x^(k-1) term_k.
            for (index, response) in responses.iter().enumerate().rev() {
                let order = (index + 1) as f32;
                combine(&mut term, &gradient, response, |_, g, h| g * h.conj() * order);
                fft.inverse(&mut term);
                combine(&mut total, &samples, &term, |total, x, term| by_part(total, x) + term);
            }
            input_pair.add_to(&mut signal_gradient, &total);
        }
        signal_gradient
    }

    /// Samples on either side that reach an output sample.
    fn reach(&self) -> usize {
        self.filters.iter().map(|taps| taps.len() / 2).max().unwrap_or(0)
    }

    /// The advance that puts a block's first valid output at its start.
    fn advance(&self, taps: &[f32]) -> usize {
        self.reach() + taps.len() / 2
    }

    fn plan(&self) -> Fft {
        Fft::new(Fft::size_for(2 * self.reach() + 1))
    }

    fn responses(&self, fft: &mut Fft) -> Vec<Block> {
        self.filters.iter().map(|taps| fft.response(taps, self.advance(taps))).collect()
    }

    /// The input blocks of each transform, and the output blocks that they yield.
    fn pairs(&self, size: usize, samples: usize) -> impl Iterator<Item = (Pair, Pair)> + use<> {
        let hop = size - 2 * self.reach();
        let lead = self.lead_samples.min(samples + size);
        let offset = lead as isize - self.reach() as isize;
        (0..samples as isize).step_by(2 * hop).map(move |start| {
            (Pair { start: start + offset, hop, len: size }, Pair { start, hop, len: hop })
        })
    }
}

/// Successive powers of one pair of blocks.
struct Powers {
    samples: Block,
    power: Block,
    order: usize,
}

impl Powers {
    fn new(fft: &Fft) -> Self {
        Self { samples: fft.block(), power: fft.block(), order: 0 }
    }

    fn restart(&mut self, signal: &[f32], pair: Pair) {
        pair.load(signal, &mut self.samples);
        self.order = 0;
    }

    fn next(&mut self) -> &Block {
        let Self { samples, power, order } = self;
        *order += 1;
        match order {
            1 => return samples,
            2 => combine(power, samples, samples, |_, x, _| by_part(x, x)),
            _ => combine(power, samples, samples, |power, x, _| by_part(power, x)),
        }
        power
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Seed;

    /// Output, signal gradient and tap gradients, by the defining sums.
    fn direct(series: PowerSeries, signal: &[f32], gradient: &[f32]) -> Vec<Vec<f32>> {
        let mut results = vec![vec![0.0; signal.len()]; 2];
        for (order, taps) in (1..).zip(series.filters) {
            let mut taps_gradient = vec![0.0; taps.len()];
            for (time, lag) in (0..signal.len()).flat_map(|t| (0..taps.len()).map(move |l| (t, l)))
            {
                let source = (time + series.lead_samples + taps.len() / 2).wrapping_sub(lag);
                let Some(x) = signal.get(source) else { continue };
                results[0][time] += taps[lag] * x.powi(order);
                results[1][source] += gradient[time] * taps[lag] * order as f32 * x.powi(order - 1);
                taps_gradient[lag] += gradient[time] * x.powi(order);
            }
            results.push(taps_gradient);
        }
        results
    }

    #[test]
    fn output_and_gradients_match_the_direct_sums() {
        let filters = [301, 8, 1].map(|taps| Seed::new(taps as u64).normal(taps));
        let filters = filters.each_ref().map(Vec::as_slice);
        for (samples, lead_samples) in [(0, 0), (1, 0), (77, 1), (1_749, 0), (3_497, 1), (7_001, 0)]
        {
            let series = PowerSeries { filters: &filters, lead_samples };
            let (signal, gradient) = (Seed::new(1).uniform(samples), Seed::new(2).normal(samples));
            let mut fast = vec![series.apply(&signal), series.signal_gradient(&signal, &gradient)];
            fast.extend(series.taps_gradient(&signal, &gradient));
            for (fast, direct) in fast.iter().zip(direct(series, &signal, &gradient)) {
                assert_eq!(fast.len(), direct.len());
                let error: Vec<f32> = fast.iter().zip(&direct).map(|(a, b)| a - b).collect();
                assert!(crate::norm(&error) <= 1e-5 * crate::norm(&direct), "{samples} samples");
            }
        }
    }
}
