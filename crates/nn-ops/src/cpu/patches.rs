//! Convolutions of a one-channel image, by copying out the few values under each position.
//!
//! With one channel there are only six multiplications per output, fewer than Winograd's transforms
//! would take.

use std::ops::Range;

use darboost_dsp_kernels::add_scaled;

use super::conv::Algorithm;
use super::product::{Packed, Product};
use super::{Dims, Matrix, Scratch, Signal};

/// A convolution whose weights are `[outputs, 1, kernel_rows, 3]`, padded by a frame in time.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Patches {
    pub(crate) outputs: usize,
    pub(crate) kernel_rows: usize,
    /// Rows of zeros on either side of a frame; less than `kernel_rows`.
    pub(crate) row_padding: usize,
}

impl Patches {
    fn taps(self) -> usize {
        3 * self.kernel_rows
    }

    fn output_rows(self, input_rows: usize) -> usize {
        input_rows + 2 * self.row_padding + 1 - self.kernel_rows
    }

    /// The input rows that a tap reads, and the output row of the first.
    fn reach(self, tap: usize, input_rows: usize) -> (Range<usize>, usize) {
        let (kernel_row, output_rows) = (tap / 3, self.output_rows(input_rows));
        let first_input = kernel_row.saturating_sub(self.row_padding);
        let first_output = self.row_padding.saturating_sub(kernel_row);
        (first_input..input_rows.min(first_input + output_rows - first_output), first_output)
    }

    /// For each tap, the value under every output position; then ones, which meet the bias.
    fn read(self, input: &Signal, clip: usize, frames: &Range<usize>) -> Scratch {
        let (input_rows, output_rows) =
            (input.dims.channels, self.output_rows(input.dims.channels));
        let values = input.read_padded(clip, frames.start as isize - 1, frames.len() + 2);
        let positions = frames.len() * output_rows;
        let mut patches = Scratch::zeros((self.taps() + 1) * positions);
        for (tap, plane) in patches.chunks_exact_mut(positions).take(self.taps()).enumerate() {
            let (rows, first) = self.reach(tap, input_rows);
            let sources = values.chunks_exact(input_rows).skip(tap % 3);
            for (target, source) in plane.chunks_exact_mut(output_rows).zip(sources) {
                target[first..first + rows.len()].copy_from_slice(&source[rows.clone()]);
            }
        }
        patches[self.taps() * positions..].fill(1.0);
        patches
    }
}

impl Algorithm for Patches {
    fn forward<'a>(&self, input: &'a Signal, weight: &[f32], bias: &[f32]) -> Signal<'a> {
        let conv = *self;
        let filters =
            weight.chunks(conv.taps()).zip(bias).flat_map(|(taps, bias)| taps.iter().chain([bias]));
        let packed = Packed::new(
            Matrix::new(&Vec::from_iter(filters.copied()), conv.taps() + 1).transposed(),
        );
        let output_rows = conv.output_rows(input.dims.channels);
        Signal::computed(
            Dims { channels: output_rows * conv.outputs, ..input.dims },
            move |clip, frames| {
                let positions = frames.len() * output_rows;
                let patches = conv.read(input, clip, &frames);
                Product::of(Matrix::new(&patches, positions).transposed(), &packed).into_values()
            },
        )
    }

    fn input_gradient<'a>(
        &self,
        gradient: &'a Signal,
        weight: &[f32],
        _: usize,
        _: &[usize],
    ) -> Signal<'a> {
        let (conv, taps) = (*self, self.taps());
        let packed = Packed::new(Matrix::new(weight, taps));
        let output_rows = gradient.dims.channels / conv.outputs;
        let input_rows = output_rows + conv.kernel_rows - 1 - 2 * conv.row_padding;
        let piece_frames = gradient.dims.tile_frames();
        Signal::computed(Dims { channels: input_rows, ..gradient.dims }, move |clip, frames| {
            let mut values = Scratch::zeros(frames.len() * input_rows);
            // The gradient is far wider than the result, so it is read in its own, shorter tiles.
            let end = gradient.dims.frames.min(frames.end + 1);
            for start in (frames.start.saturating_sub(1)..end).step_by(piece_frames) {
                let piece = start..end.min(start + piece_frames);
                let gradient = gradient.read(clip, piece.clone());
                let product = Product::of(Matrix::new(&gradient, conv.outputs), &packed);
                for (frame, patches) in piece.zip(product.values().chunks_exact(output_rows * taps))
                {
                    for tap in (0..taps)
                        .filter(|tap| (frames.start + 1..=frames.end).contains(&(frame + tap % 3)))
                    {
                        let (rows, first) = conv.reach(tap, input_rows);
                        let targets =
                            &mut values[(frame + tap % 3 - 1 - frames.start) * input_rows..][rows];
                        for (target, patch) in
                            targets.iter_mut().zip(patches[first * taps..].chunks_exact(taps))
                        {
                            *target += patch[tap];
                        }
                    }
                }
            }
            values
        })
    }

    fn weight_gradient(&self, input: &Signal, gradient: &Signal) -> [Vec<f32>; 2] {
        let (columns, output_rows) = (self.taps() + 1, gradient.dims.channels / self.outputs);
        let parts = gradient.dims.map_groups(output_rows, 1, |tiles| {
            let mut sum = Product::zeros(self.outputs, columns);
            for (clip, frames) in tiles {
                let patches = self.read(input, *clip, frames);
                let packed =
                    Packed::new(Matrix::new(&patches, frames.len() * output_rows).transposed());
                sum.add(
                    Matrix::new(&gradient.read(*clip, frames.clone()), self.outputs).transposed(),
                    &packed,
                );
            }
            sum.values().to_vec()
        });
        let mut total = vec![0.0; self.outputs * columns];
        parts.iter().for_each(|part| add_scaled(&mut total, 1.0, part));
        let weight =
            total.chunks(columns).flat_map(|filter| &filter[..self.taps()]).copied().collect();
        [weight, total.chunks(columns).map(|filter| filter[self.taps()]).collect()]
    }
}
