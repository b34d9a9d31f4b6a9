//! Direct convolution of channels-last signals, and its two gradients.
//!
//! In channels-last order the window under one output frame is contiguous, so a convolution is a
//! matrix product whose left rows overlap. With few channels, one row computes several frames at
//! once ("folding"), which fills the vectors at the price of some zeros in the weights.

use darboost_dsp_kernels::add_scaled;

use super::product::{Packed, Product, lanes};
use super::signal::TILE_FRAME_MULTIPLE;
use super::{Dims, Matrix, Signal, Sums};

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
        let sum_group = |tiles: &[(usize, std::ops::Range<usize>)]| {
            let mut matrix = Product::zeros(rows.depth(), rows.width());
            let mut biases = Vec::with_capacity(tiles.len());
            for (clip, frames) in tiles {
                let (first, count) =
                    (frames.start / rows.frames, frames.len().div_ceil(rows.frames));
                let gradient =
                    gradient.read_padded(*clip, frames.start as isize, count * rows.frames);
                rows.read(input, *clip, first, count, |windows| {
                    matrix.add_once(windows.transposed(), Matrix::new(&gradient, rows.width()))
                });
                biases.push(Sums::of(&gradient, self.outputs));
            }
            (matrix.values().to_vec(), Sums::total(&biases))
        };
        let (matrices, biases): (Vec<_>, Vec<_>) =
            gradient.dims.map_groups(1, sum_group).into_iter().unzip();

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
        let lanes = lanes();
        let cost = |rows: &Self| {
            let vectors = rows.width().div_ceil(lanes);
            // A panel of one vector is bound by its loads.
            let cycles = if vectors == 1 { 1.4 } else { vectors as f64 };
            cycles * rows.window as f64 / rows.frames as f64
        };
        let folds = (2..=16).filter(|fold| TILE_FRAME_MULTIPLE.is_multiple_of(*fold)).map(&folded);
        folds.fold(folded(1), |best, rows| if cost(&rows) < cost(&best) { rows } else { best })
    }

    fn depth(self) -> usize {
        self.window * self.channels[0]
    }

    fn width(self) -> usize {
        self.frames * self.channels[1]
    }

    /// The index in the matrix that takes a (frame, channel) of the source to one of the result.
    fn entry(self, source: [usize; 2], result: [usize; 2]) -> usize {
        (source[0] * self.channels[0] + source[1]) * self.width()
            + result[0] * self.channels[1]
            + result[1]
    }

    fn read(
        self,
        source: &Signal,
        clip: usize,
        first: usize,
        count: usize,
        with: impl FnOnce(Matrix),
    ) {
        let start = self.start + (first * self.hop) as isize;
        let values = source.read_padded(clip, start, (count - 1) * self.hop + self.window);
        with(Matrix::windows(&values, count, self.depth(), self.hop * self.channels[0]));
    }

    fn multiply<'a>(
        self,
        source: &'a Signal,
        matrix: &[f32],
        bias: &[f32],
        dims: Dims,
    ) -> Signal<'a> {
        let packed = Packed::new(Matrix::new(matrix, self.width()));
        let bias = bias.to_vec();
        Signal::computed(dims, move |clip, frames| {
            let first = frames.start / self.frames;
            let count = frames.end.div_ceil(self.frames) - first;
            let mut product = Product::filled(count, self.width(), &bias);
            self.read(source, clip, first, count, |windows| product.add(windows, &packed));
            let skipped = (frames.start - first * self.frames) * dims.channels;
            product.into_values().narrowed(skipped..skipped + frames.len() * dims.channels)
        })
    }
}
