//! Convolutions with three taps in time, by Winograd's F(4, 3) (Lavin and Gray, 2016).
//!
//! Six frames are mapped to six points, each point is multiplied by its own matrix, and the six
//! products map to four output frames: half the multiplications of the direct form.
//!
//! A frame may hold several rows of channels, as AASIST's images do. A kernel two rows high then
//! reads two neighbouring rows, which are contiguous, so it is a product with overlapping left rows.

use std::ops::Range;

use darboost_dsp_kernels::add_scaled;

use super::conv::Algorithm;
use super::lanes::{Planes, map_entries};
use super::product::{Packed, Product, lanes};
use super::{Dims, Matrix, Scratch, Signal, Sums};

/// Output frames per group.
const GROUP: usize = 4;
const POINTS: usize = 6;
/// The point that holds the plain sum of a group's gradients.
const SUM_POINT: usize = 1;
/// Left rows per product: enough to reuse the weights, few enough to stay in cache.
const PRODUCT_ROWS: usize = 48;

const TAPS_TO_POINTS: [[f32; 3]; POINTS] = [
    [1. / 4., 0.0, 0.0],
    [-1. / 6., -1. / 6., -1. / 6.],
    [-1. / 6., 1. / 6., -1. / 6.],
    [1. / 24., 1. / 12., 1. / 6.],
    [1. / 24., -1. / 12., 1. / 6.],
    [0.0, 0.0, 1.0],
];

#[inline(always)]
fn frames_to_points([a, b, c, d, e, f]: [f32; POINTS]) -> [f32; POINTS] {
    let (even, odd) = (e - 4.0 * c, d - 4.0 * b);
    let (wide_even, wide_odd) = (e - c, 2.0 * (d - b));
    let (first, last) = (4.0 * (a - c) + wide_even, f - d - 2.0 * wide_odd);
    [first, even + odd, even - odd, wide_even + wide_odd, wide_even - wide_odd, last]
}

#[inline(always)]
fn points_to_frames([a, b, c, d, e, f, bias]: [f32; POINTS + 1]) -> [f32; GROUP] {
    let (even, odd, wide_even, wide_odd) = (b + bias + c, b + bias - c, d + e, d - e);
    [a + even + wide_even, odd + 2.0 * wide_odd, even + 4.0 * wide_even, odd + 8.0 * wide_odd + f]
}

/// The adjoint of [`points_to_frames`].
#[inline(always)]
fn gradients_to_points([a, b, c, d]: [f32; GROUP]) -> [f32; POINTS] {
    let (even, odd, wide_even, wide_odd) = (a + c, b + d, a + 4.0 * c, 2.0 * b + 8.0 * d);
    [a, even + odd, even - odd, wide_even + wide_odd, wide_even - wide_odd, d]
}

/// A convolution whose weights are `[outputs, inputs, kernel_rows, 3]`, padded by a frame in time.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ThreeTap {
    pub(crate) inputs: usize,
    pub(crate) outputs: usize,
    pub(crate) kernel_rows: usize,
    /// Rows of zeros on either side of a frame; less than `kernel_rows`.
    pub(crate) row_padding: usize,
}

impl Algorithm for ThreeTap {
    fn forward<'a>(&self, input: &'a Signal, weight: &[f32], bias: &[f32]) -> Signal<'a> {
        self.convolve(input, bias, |output, input, row| self.taps(weight, output, input, row))
    }

    fn input_gradient<'a>(
        &self,
        gradient: &'a Signal,
        weight: &[f32],
        _: usize,
        kept: &[usize],
    ) -> Signal<'a> {
        let last_row = self.kernel_rows - 1;
        let row_padding = last_row - self.row_padding;
        let adjoint = Self { inputs: self.outputs, outputs: kept.len(), row_padding, ..*self };
        adjoint.convolve(gradient, &vec![0.0; kept.len()], |input, output, row| {
            let [a, b, c] = self.taps(weight, output, kept[input], last_row - row);
            [c, b, a]
        })
    }

    fn weight_gradient(&self, input: &Signal, gradient: &Signal) -> [Vec<f32>; 2] {
        let layout = Layout::new(*self, input.dims);
        // Rows of whole vectors need no packing. The extra columns read on into the next row, and
        // their sums are dropped.
        let columns = self.outputs.next_multiple_of(lanes());
        let sum_group = |tiles: &[(usize, Range<usize>)]| {
            let mut sums: [_; POINTS] =
                std::array::from_fn(|_| Product::zeros(layout.depth(), columns));
            let (mut left, mut right) = (layout.input_points(), layout.gradient_points());
            let mut bias = Scratch::zeros(layout.product_rows(layout.batch) * self.outputs);
            for (clip, frames) in tiles {
                let groups = frames.len().div_ceil(GROUP);
                let input = input.read_padded(*clip, frames.start as isize - 1, GROUP * groups + 2);
                let gradient = gradient.read_padded(*clip, frames.start as isize, GROUP * groups);
                for groups in layout.batches(groups) {
                    left.fill(&input, groups.clone(), frames_to_points);
                    right.fill(&gradient, groups.clone(), gradients_to_points);
                    let rows = layout.product_rows(groups.len());
                    for (point, sum) in sums.iter_mut().enumerate() {
                        let left = left.windows(point, rows, layout.depth());
                        sum.add_once(left.transposed(), right.windows(point, rows, columns));
                    }
                    add_scaled(&mut bias[..rows * self.outputs], 1.0, right.at(SUM_POINT));
                }
            }
            (sums.map(|sum| sum.values().to_vec()), Sums::of(&bias, self.outputs))
        };
        let (parts, biases): (Vec<_>, Vec<_>) =
            gradient.dims.map_groups(layout.output_rows, GROUP, sum_group).into_iter().unzip();

        let len = layout.depth() * columns;
        let mut taps = [(); 3].map(|()| vec![0.0; len]);
        for (point, factors) in TAPS_TO_POINTS.into_iter().enumerate() {
            let mut total = vec![0.0; len];
            parts.iter().for_each(|part| add_scaled(&mut total, 1.0, &part[point]));
            taps.iter_mut().zip(factors).for_each(|(tap, factor)| add_scaled(tap, factor, &total));
        }
        let mut weight = vec![[0.0; 3]; layout.depth() * self.outputs];
        self.for_each_entry(columns, |entry, output, input, row| {
            weight[self.index(output, input, row)] =
                [taps[0][entry], taps[1][entry], taps[2][entry]];
        });
        [weight.into_flattened(), Sums::total(&biases).into_f32()]
    }
}

impl ThreeTap {
    fn index(&self, output: usize, input: usize, row: usize) -> usize {
        (output * self.inputs + input) * self.kernel_rows + row
    }

    fn taps(&self, weight: &[f32], output: usize, input: usize, row: usize) -> [f32; 3] {
        weight.as_chunks().0[self.index(output, input, row)]
    }

    /// Visits the entries of a point's matrix in order, with their output, input and kernel row.
    fn for_each_entry(&self, row_stride: usize, mut visit: impl FnMut(usize, usize, usize, usize)) {
        for depth in 0..self.kernel_rows * self.inputs {
            let (row, input) = (depth / self.inputs, depth % self.inputs);
            for output in 0..self.outputs {
                visit(depth * row_stride + output, output, input, row);
            }
        }
    }

    /// `taps(output, input, kernel row)` gives the weights.
    fn convolve<'a>(
        self,
        input: &'a Signal,
        bias: &[f32],
        taps: impl Fn(usize, usize, usize) -> [f32; 3],
    ) -> Signal<'a> {
        let layout = Layout::new(self, input.dims);
        let mut by_tap = [(); 3].map(|()| vec![0.0; layout.depth() * self.outputs]);
        self.for_each_entry(self.outputs, |entry, output, input, row| {
            [by_tap[0][entry], by_tap[1][entry], by_tap[2][entry]] = taps(output, input, row);
        });
        let matrices = TAPS_TO_POINTS.map(|factors| {
            let mut matrix = vec![0.0; by_tap[0].len()];
            by_tap
                .iter()
                .zip(factors)
                .for_each(|(tap, factor)| add_scaled(&mut matrix, factor, tap));
            Packed::new(Matrix::new(&matrix, self.outputs))
        });
        let bias = bias.repeat(layout.output_rows);
        let width = bias.len();

        Signal::computed(Dims { channels: width, ..input.dims }, move |clip, frames| {
            let groups = frames.len().div_ceil(GROUP);
            let input = input.read_padded(clip, frames.start as isize - 1, GROUP * groups + 2);
            let mut points = layout.input_points();
            let mut products: [_; POINTS] = std::array::from_fn(|_| {
                Product::stale(layout.product_rows(layout.batch), self.outputs)
            });
            let mut values = Scratch::stale(GROUP * groups * width);
            for groups in layout.batches(groups) {
                points.fill(&input, groups.clone(), frames_to_points);
                let rows = layout.product_rows(groups.len());
                for (point, product) in products.iter_mut().enumerate() {
                    product.set(points.windows(point, rows, layout.depth()), &matrices[point]);
                }
                let mut inputs = [Matrix::windows(&bias, groups.len(), width, 0); POINTS + 1];
                for (input, product) in inputs.iter_mut().zip(&products) {
                    let stride = layout.pitch * self.outputs;
                    *input = Matrix::windows(product.values(), groups.len(), width, stride);
                }
                let values = &mut values[GROUP * groups.start * width..];
                let outputs = Planes { values, plane_stride: width, row_stride: GROUP * width };
                map_entries(inputs, outputs, points_to_frames);
            }
            values.narrowed(0..frames.len() * width)
        })
    }
}

/// How the groups of frames are stacked into the rows of one product.
#[derive(Clone, Copy)]
struct Layout {
    conv: ThreeTap,
    input_rows: usize,
    output_rows: usize,
    /// Rows from one group to the next. Neighbours share their padding, and a window that spans two
    /// groups yields a row that is never read.
    pitch: usize,
    /// Groups per product.
    batch: usize,
}

impl Layout {
    fn new(conv: ThreeTap, input: Dims) -> Self {
        let input_rows = input.channels / conv.inputs;
        let pitch = input_rows + conv.row_padding;
        let output_rows = pitch + conv.row_padding + 1 - conv.kernel_rows;
        let batch = PRODUCT_ROWS.div_ceil(pitch).min(input.frames.div_ceil(GROUP));
        Self { conv, input_rows, output_rows, pitch, batch }
    }

    fn depth(self) -> usize {
        self.conv.kernel_rows * self.conv.inputs
    }

    fn product_rows(self, groups: usize) -> usize {
        (groups - 1) * self.pitch + self.output_rows
    }

    fn batches(self, groups: usize) -> impl Iterator<Item = Range<usize>> {
        (0..groups).step_by(self.batch).map(move |first| first..groups.min(first + self.batch))
    }

    fn input_points(self) -> Points {
        self.points(self.conv.inputs, self.input_rows, self.conv.row_padding)
    }

    fn gradient_points(self) -> Points {
        self.points(self.conv.outputs, self.output_rows, 0)
    }

    fn points(self, channels: usize, rows: usize, padding: usize) -> Points {
        let stride = Planes::stride_for((self.batch * self.pitch + padding) * channels);
        let mut values = Scratch::stale(POINTS * stride);
        for point in values.chunks_exact_mut(stride).filter(|_| rows < self.pitch) {
            point[..padding * channels].fill(0.0);
            for group in point[padding * channels..].chunks_exact_mut(self.pitch * channels) {
                group[rows * channels..].fill(0.0);
            }
        }
        Points { values, stride, channels, rows, padding, pitch: self.pitch }
    }
}

/// One batch of groups at each of the six points. The rows between groups are zero.
struct Points {
    values: Scratch,
    /// Values from one point to the next.
    stride: usize,
    channels: usize,
    rows: usize,
    padding: usize,
    pitch: usize,
}

impl Points {
    /// Maps `N` frames from the start of each group.
    #[inline(always)]
    fn fill<const N: usize>(
        &mut self,
        frames: &[f32],
        groups: Range<usize>,
        map: impl Fn([f32; N]) -> [f32; POINTS] + Copy,
    ) {
        let width = self.rows * self.channels;
        let frame = |frame: usize| {
            let values = &frames[(GROUP * groups.start + frame) * width..];
            Matrix::windows(values, groups.len(), width, GROUP * width)
        };
        let outputs = Planes {
            values: &mut self.values[self.padding * self.channels..],
            plane_stride: self.stride,
            row_stride: self.pitch * self.channels,
        };
        map_entries(std::array::from_fn(frame), outputs, map);
    }

    /// The rows of one point, and all that follows them.
    fn at(&self, point: usize) -> &[f32] {
        &self.values[point * self.stride..]
    }

    /// `width` values from the start of each of a point's first rows.
    fn windows(&self, point: usize, count: usize, width: usize) -> Matrix<'_> {
        Matrix::windows(self.at(point), count, width, self.channels)
    }
}
