//! Direct convolution of channels-last signals, and its two gradients.
//!
//! In channels-last order the window under one output frame is contiguous, so a convolution is a
//! matrix product whose left rows overlap. With few channels, one row computes several frames at
//! once ("folding"), which fills the vectors at the price of some zeros in the weights.

use std::ops::Range;

use darboost_dsp_kernels::add_scaled;

use super::signal::{TILE_FRAME_MULTIPLE, Tile};
use super::sliding::Sliding;
use super::{Dims, Signal, Sums};

/// A way to compute a convolution and its two gradients.
pub(crate) trait Algorithm: std::fmt::Debug + Send + Sync {
    fn forward<'a>(&self, input: &'a Signal, weight: &[f32], bias: &[f32]) -> Signal<'a>;

    /// The gradient of the input channels `kept`, for an input of `frames` frames.
    fn input_gradient<'a>(
        &self,
        gradient: &'a Signal,
        weight: &[f32],
        frames: usize,
        kept: &[usize],
    ) -> Signal<'a>;

    /// The gradients of the weight and the bias.
    fn weight_gradient(&self, input: &Signal, gradient: &Signal) -> [Vec<f32>; 2];
}

/// The geometry of a convolution whose weights are `[outputs, inputs, kernel]`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Convolution {
    pub(crate) inputs: usize,
    pub(crate) outputs: usize,
    pub(crate) kernel: usize,
    pub(crate) stride: usize,
    pub(crate) padding: usize,
}

impl Algorithm for Convolution {
    fn forward<'a>(&self, input: &'a Signal, weight: &[f32], bias: &[f32]) -> Signal<'a> {
        let rows = self.forward_rows();
        let mut matrix = vec![0.0; rows.depth() * rows.width()];
        self.for_each_forward_entry(rows, |entry, tap| matrix[entry] = weight[tap]);
        let frames = (input.dims.frames + 2 * self.padding - self.kernel) / self.stride + 1;
        rows.multiply(input, &matrix, bias, Dims { frames, channels: self.outputs, ..input.dims })
    }

    fn input_gradient<'a>(
        &self,
        gradient: &'a Signal,
        weight: &[f32],
        frames: usize,
        kept: &[usize],
    ) -> Signal<'a> {
        // Input frame t meets output frame o at tap t + padding - o * stride.
        let start = -((self.kernel - 1 - self.padding) as isize / self.stride as isize);
        let rows = Rows::cheapest(|fold| {
            let frames = fold * self.stride;
            let window = start.unsigned_abs() + (frames - 1 + self.padding) / self.stride + 1;
            Rows { start, hop: fold, window, frames, channels: [self.outputs, kept.len()] }
        });
        let mut matrix = vec![0.0; rows.depth() * rows.width()];
        for (at, frame) in
            (0..rows.window).flat_map(|at| (0..rows.frames).map(move |frame| (at, frame)))
        {
            let tap =
                (frame + self.padding) as isize - (start + at as isize) * self.stride as isize;
            if !(0..self.kernel as isize).contains(&tap) {
                continue;
            }
            for output in 0..self.outputs {
                for (column, input) in kept.iter().enumerate() {
                    matrix[rows.entry([at, output], [frame, column])] =
                        weight[(output * self.inputs + input) * self.kernel + tap.unsigned_abs()];
                }
            }
        }
        let dims = Dims { clips: gradient.dims.clips, frames, channels: kept.len() };
        rows.multiply(gradient, &matrix, &vec![0.0; kept.len()], dims)
    }

    fn weight_gradient(&self, input: &Signal, gradient: &Signal) -> [Vec<f32>; 2] {
        let rows = self.forward_rows();
        let frame_multiple = rows.sliding().row_multiple() * rows.frames;
        let sum_group = |tiles: &[(usize, Range<usize>)]| {
            let mut matrix = rows.sliding().weight_gradient();
            let mut biases = Vec::with_capacity(tiles.len());
            for (clip, frames) in tiles {
                let covering = rows.covering(frames);
                let gradient = gradient.read_padded(
                    *clip,
                    frames.start as isize,
                    covering.len() * rows.frames,
                );
                matrix.add(&rows.read(input, *clip, &covering), &gradient);
                biases.push(Sums::of(&gradient, self.outputs));
            }
            (matrix.total(), Sums::total(&biases))
        };
        let (matrices, biases): (Vec<_>, Vec<_>) =
            gradient.dims.map_groups(1, frame_multiple, sum_group).into_iter().unzip();

        let mut total = vec![0.0; rows.depth() * rows.width()];
        matrices.iter().for_each(|matrix| add_scaled(&mut total, 1.0, matrix));
        let mut weight = vec![0.0; self.outputs * self.inputs * self.kernel];
        self.for_each_forward_entry(rows, |entry, tap| weight[tap] += total[entry]);
        [weight, Sums::total(&biases).into_f32()]
    }
}

impl Convolution {
    fn forward_rows(self) -> Rows {
        Rows::cheapest(|frames| Rows {
            start: -(self.padding as isize),
            hop: frames * self.stride,
            window: self.kernel + (frames - 1) * self.stride,
            frames,
            channels: [self.inputs, self.outputs],
        })
    }

    /// Visits each non-zero entry of the forward matrix, with the index of its weight.
    fn for_each_forward_entry(self, rows: Rows, mut visit: impl FnMut(usize, usize)) {
        for frame in 0..rows.frames {
            for input in 0..self.inputs {
                for tap in 0..self.kernel {
                    let first = rows.entry([frame * self.stride + tap, input], [frame, 0]);
                    for output in 0..self.outputs {
                        visit(first + output, (output * self.inputs + input) * self.kernel + tap);
                    }
                }
            }
        }
    }
}

/// How a source is cut into the overlapping left rows of a product.
#[derive(Clone, Copy)]
struct Rows {
    /// The source frame at which row 0 starts.
    start: isize,
    /// Source frames from one row to the next.
    hop: usize,
    /// Source frames in a row.
    window: usize,
    /// Result frames that a row yields.
    frames: usize,
    /// The channels of the source and of the result.
    channels: [usize; 2],
}

impl Rows {
    /// The folding with the fewest vector operations per result frame.
    fn cheapest(folded: impl Fn(usize) -> Self) -> Self {
        let cost = |rows: &Self| rows.sliding().cost() / rows.frames as f64;
        let folds = (2..=16).filter(|fold| TILE_FRAME_MULTIPLE.is_multiple_of(*fold)).map(&folded);
        folds.fold(folded(1), |best, rows| if cost(&rows) < cost(&best) { rows } else { best })
    }

    fn depth(self) -> usize {
        self.window * self.channels[0]
    }

    fn width(self) -> usize {
        self.frames * self.channels[1]
    }

    fn sliding(self) -> Sliding {
        Sliding::new(self.hop * self.channels[0], self.depth(), self.width())
    }

    /// The index in the matrix that takes a (frame, channel) of the source to one of the result.
    fn entry(self, source: [usize; 2], result: [usize; 2]) -> usize {
        (source[0] * self.channels[0] + source[1]) * self.width()
            + result[0] * self.channels[1]
            + result[1]
    }

    /// The rows of a product that yields these frames, and perhaps a few more.
    fn covering(self, frames: &Range<usize>) -> Range<usize> {
        let first = frames.start / self.frames;
        let count = frames.end.div_ceil(self.frames) - first;
        first..first + count.next_multiple_of(self.sliding().row_multiple())
    }

    /// The source frames under these rows.
    fn read<'a>(self, source: &Signal<'a>, clip: usize, rows: &Range<usize>) -> Tile<'a> {
        let start = self.start + (rows.start * self.hop) as isize;
        source.read_padded(clip, start, (rows.len() - 1) * self.hop + self.window)
    }

    fn multiply<'a>(
        self,
        source: &'a Signal,
        matrix: &[f32],
        bias: &[f32],
        dims: Dims,
    ) -> Signal<'a> {
        let weights = self.sliding().weights(matrix, bias);
        Signal::computed(dims, move |clip, frames| {
            let rows = self.covering(&frames);
            let skipped = (frames.start - rows.start * self.frames) * dims.channels;
            let values = weights.times(&self.read(source, clip, &rows), rows.len());
            values.narrowed(skipped..skipped + frames.len() * dims.channels)
        })
    }
}
