//! Per-channel coefficients and sums over channels-last values.
//!
//! Both repeat the channels until they fill whole blocks, so that loops run over full vectors whether
//! there are 4 channels or 20.

use darboost_dsp_kernels::vectorized;

use super::Scratch;

/// Values handled at once: enough independent vectors to hide the latency of an exponential.
const BLOCK: usize = 32;

type Block = [f32; BLOCK];

/// The blocks after which the channels start over.
fn period(channels: usize) -> usize {
    channels >> channels.trailing_zeros().min(BLOCK.ilog2())
}

/// The last, incomplete block.
fn padded(rest: &[f32]) -> Block {
    let mut block = [0.0; BLOCK];
    block[..rest.len()].copy_from_slice(rest);
    block
}

/// `N` coefficients for each channel.
pub(crate) struct PerChannel<const N: usize>(Vec<[Block; N]>);

impl<const N: usize> PerChannel<N> {
    pub(crate) fn new(coefficients: [&[f32]; N]) -> Self {
        let blocks = coefficients.first().map_or(1, |values| period(values.len()));
        let rows = coefficients.map(|values| values.repeat(blocks * BLOCK / values.len()));
        Self((0..blocks).map(|block| rows.each_ref().map(|row| row.as_chunks().0[block])).collect())
    }

    /// Replaces each value by `map(value, coefficients)`.
    #[inline(always)]
    pub(crate) fn apply(&self, values: &mut [f32], map: impl Fn(f32, [f32; N]) -> f32 + Copy) {
        self.zip_blocks(
            values,
            [],
            #[inline(always)]
            |value, [], coefficients| map(value, coefficients),
        );
    }

    /// Replaces each value by `map(value, other, coefficients)`.
    #[inline(always)]
    pub(crate) fn apply_with(
        &self,
        values: &mut [f32],
        others: &[f32],
        map: impl Fn(f32, f32, [f32; N]) -> f32 + Copy,
    ) {
        self.zip_blocks(
            values,
            [others],
            #[inline(always)]
            |value, [other], coefficients| map(value, other, coefficients),
        );
    }

    /// `map(inputs, coefficients)` for each value. Unlike a copy followed by [`Self::apply`], it
    /// computes while the inputs arrive from memory.
    #[inline(always)]
    pub(crate) fn map<const M: usize>(
        &self,
        inputs: [&[f32]; M],
        map: impl Fn([f32; M], [f32; N]) -> f32 + Copy,
    ) -> Scratch {
        let mut values = Scratch::stale(inputs[0].len());
        self.zip_blocks(
            &mut values,
            inputs,
            #[inline(always)]
            |_, inputs, coefficients| map(inputs, coefficients),
        );
        values
    }

    #[inline(always)]
    fn zip_blocks<const M: usize>(
        &self,
        values: &mut [f32],
        others: [&[f32]; M],
        map: impl Fn(f32, [f32; M], [f32; N]) -> f32 + Copy,
    ) {
        let (blocks, rest) = values.as_chunks_mut::<BLOCK>();
        let whole = blocks.len() * BLOCK;
        let mut last = padded(rest);
        let last_others = others.map(|others| padded(&others[whole..whole + rest.len()]));
        vectorized! {
            let mut phase = 0;
            for (index, block) in blocks.iter_mut().enumerate() {
                let mut current = [[0.0; BLOCK]; M];
                for (current, others) in current.iter_mut().zip(others) {
                    *current = others.as_chunks().0[index];
                }
                map_block(block, &current, &self.0[phase], map);
                phase = if phase + 1 == self.0.len() { 0 } else { phase + 1 };
            }
            map_block(&mut last, &last_others, &self.0[phase], map);
        }
        rest.copy_from_slice(&last[..rest.len()]);
    }

    /// Each channel's sum of `term(value, other, coefficients)`.
    #[inline(always)]
    pub(crate) fn sum_with(
        &self,
        channels: usize,
        [values, others]: [&[f32]; 2],
        term: impl Fn(f32, f32, [f32; N]) -> f32,
    ) -> Sums {
        let mut totals = vec![[0.0; BLOCK]; period(channels)];
        let ((blocks, rest), (others, other_rest)) =
            (values.as_chunks::<BLOCK>(), others.as_chunks::<BLOCK>());
        let period = totals.len();
        vectorized!(for (phase, total) in totals.iter_mut().enumerate() {
            let (mut sum, coefficients) = ([0.0; BLOCK], &self.0[phase % self.0.len()]);
            for index in (phase..blocks.len()).step_by(period) {
                map_block(
                    &mut sum,
                    &[blocks[index], others[index]],
                    coefficients,
                    #[inline(always)]
                    |sum, [value, other], coefficients| sum + term(value, other, coefficients),
                );
            }
            *total = sum;
        });
        let phase = blocks.len() % period;
        for (lane, (&value, &other)) in rest.iter().zip(other_rest).enumerate() {
            totals[phase][lane] += term(value, other, lane_of(&self.0[phase % self.0.len()], lane));
        }
        let mut sums = vec![0.0; channels];
        for frame in totals.as_flattened().chunks_exact(channels) {
            sums.iter_mut().zip(frame).for_each(|(sum, &total)| *sum += f64::from(total));
        }
        Sums(sums)
    }
}

#[inline(always)]
fn map_block<const M: usize, const N: usize>(
    block: &mut Block,
    others: &[Block; M],
    coefficients: &[Block; N],
    map: impl Fn(f32, [f32; M], [f32; N]) -> f32,
) {
    let mut mapped = *block;
    for (lane, value) in mapped.iter_mut().enumerate() {
        *value = map(*value, lane_of(others, lane), lane_of(coefficients, lane));
    }
    *block = mapped;
}

#[inline(always)]
fn lane_of<const N: usize>(blocks: &[Block; N], lane: usize) -> [f32; N] {
    let mut values = [0.0; N];
    for (value, block) in values.iter_mut().zip(blocks) {
        *value = block[lane];
    }
    values
}

/// One sum per channel.
#[derive(Clone)]
pub(crate) struct Sums(pub(crate) Vec<f64>);

impl Sums {
    pub(crate) fn of(values: &[f32], channels: usize) -> Self {
        PerChannel::new([]).sum_with(channels, [values, values], |value, _, []| value)
    }

    /// Adds partial sums in order.
    pub(crate) fn total<'a>(parts: impl IntoIterator<Item = &'a Sums>) -> Self {
        let mut total = Vec::new();
        for part in parts {
            total.resize(part.0.len(), 0.0);
            total.iter_mut().zip(&part.0).for_each(|(total, part)| *total += part);
        }
        Self(total)
    }

    pub(crate) fn into_f32(self) -> Vec<f32> {
        self.0.into_iter().map(|sum| sum as f32).collect()
    }
}
