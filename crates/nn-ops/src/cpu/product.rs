//! Thin matrix products: the one register tile behind convolutions, their gradients and recurrences.
//!
//! `gemm` packs its operands on every call and wants many columns. Here the right operand is packed
//! once, and the left one is read in place with any strides, so overlapping windows need no im2col.
#![allow(unsafe_code)]

use std::ops::Range;

use pulp::{Arch, Simd, WithSimd};

use super::Matrix;
use super::Scratch;
use super::upcoming::{Upcoming, prefetch};

/// Floats in the widest vector.
const MAX_LANES: usize = 16;
/// Rows of a panel that stay in the first-level cache together.
const DEPTH_BLOCK: usize = 256;
/// What memory can deliver in the time of one vector's multiply-add.
const FETCHED_BYTES: usize = 3;

/// Floats in a vector of this processor.
pub(super) fn lanes() -> usize {
    struct Lanes;
    impl WithSimd for Lanes {
        type Output = usize;
        fn with_simd<S: Simd>(self, _: S) -> usize {
            S::F32_LANES
        }
    }
    Arch::new().dispatch(Lanes)
}

const fn has_32_registers<S: Simd>() -> bool {
    S::REGISTER_COUNT >= 32
}

/// A right operand, cut into panels of up to four vectors' width and padded with zeros.
pub(super) struct Packed {
    values: Scratch,
    rows: usize,
    columns: usize,
}

impl Packed {
    pub(super) fn new(matrix: Matrix) -> Self {
        Arch::new().dispatch(Pack(matrix))
    }
}

/// Each panel's first vector and its width in vectors. A width of one is slowest, so it is avoided.
///
/// The last panel comes first, so that the others overwrite what it spills.
fn panels<S: Simd>(columns: usize) -> impl Iterator<Item = (usize, usize)> {
    let widest = if has_32_registers::<S>() { 4 } else { 3 };
    let mut end = columns.div_ceil(S::F32_LANES);
    std::iter::from_fn(move || {
        let width = if end == widest + 1 { 2 } else { end.min(widest) };
        end -= width;
        (width > 0).then_some((end, width))
    })
}

struct Pack<'a>(Matrix<'a>);

impl WithSimd for Pack<'_> {
    type Output = Packed;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Packed {
        let Matrix { values: source, rows, columns, row_stride, column_stride } = self.0;
        let vectors = columns.div_ceil(S::F32_LANES);
        let mut values = Scratch::stale(rows * vectors * S::F32_LANES);
        for (first, width) in panels::<S>(columns) {
            let (first, width) = (first * S::F32_LANES, width * S::F32_LANES);
            let panel = &mut values[first * rows..][..width * rows];
            let filled = width.min(columns - first);
            let source = &source[first * column_stride..];
            if column_stride == 1 {
                for (row, target) in panel.chunks_exact_mut(width).enumerate() {
                    let (whole, rest) = S::as_simd_f32s(&source[row * row_stride..][..filled]);
                    for (index, target) in S::as_mut_simd_f32s(target).0.iter_mut().enumerate() {
                        *target = match whole.get(index) {
                            Some(&vector) => vector,
                            None => simd.partial_load_f32s(rest),
                        };
                    }
                }
                continue;
            }
            if filled < width {
                panel.fill(0.0);
            }
            assert!(row_stride == 1);
            Matrix::windows(source, filled, rows, column_stride).transpose_into(panel, width);
        }
        Packed { values, rows, columns }
    }
}

/// A row-major matrix that products are added to.
pub(super) struct Product {
    /// The rows, and room for the last row's last vector to spill.
    values: Scratch,
    rows: usize,
    columns: usize,
}

impl Product {
    pub(super) fn zeros(rows: usize, columns: usize) -> Self {
        Self { values: Scratch::zeros(rows * columns + MAX_LANES), rows, columns }
    }

    pub(super) fn of(left: Matrix, right: &Packed) -> Self {
        let mut product = Self::stale(left.rows, right.columns);
        product.set(left, right);
        product
    }

    /// Each value must be written before it is read.
    pub(super) fn stale(rows: usize, columns: usize) -> Self {
        Self { values: Scratch::stale(rows * columns + MAX_LANES), rows, columns }
    }

    /// Starts as `pattern`, repeated.
    pub(super) fn filled(rows: usize, columns: usize, pattern: &[f32]) -> Self {
        Self { values: Scratch::repeating(pattern, rows * columns + MAX_LANES), rows, columns }
    }

    /// `self += left * right`.
    pub(super) fn add(&mut self, left: Matrix, right: &Packed) {
        self.multiply(left, Right::Packed(right), false);
    }

    /// The same for a `right` that is used once. Rows of whole vectors are read where they are.
    pub(super) fn add_once(&mut self, left: Matrix, right: Matrix) {
        if right.column_stride == 1 && right.columns.is_multiple_of(lanes()) {
            self.multiply(left, Right::InPlace(right), false);
        } else {
            self.add(left, &Packed::new(right));
        }
    }

    /// Replaces the first rows by `left * right`, and leaves the next one undefined.
    pub(super) fn set(&mut self, left: Matrix, right: &Packed) {
        self.multiply(left, Right::Packed(right), true);
    }

    fn multiply(&mut self, left: Matrix, right: Right, overwrite: bool) {
        Upcoming::during(|upcoming| {
            Arch::new().dispatch(Multiply { product: self, left, right, overwrite, upcoming });
        });
    }

    pub(super) fn values(&self) -> &[f32] {
        &self.values[..self.rows * self.columns]
    }

    pub(super) fn values_mut(&mut self) -> &mut [f32] {
        &mut self.values[..self.rows * self.columns]
    }

    pub(super) fn into_values(self) -> Scratch {
        self.values.narrowed(0..self.rows * self.columns)
    }
}

impl Matrix<'_> {
    /// `self * right`, on this thread. If `right` is transposed and has one short side, this is
    /// half as fast again as `gemm`.
    pub(crate) fn times_thin(self, right: Matrix) -> Vec<f32> {
        Product::of(self, &Packed::new(right)).values().to_vec()
    }
}

#[derive(Clone, Copy)]
enum Right<'a> {
    Packed(&'a Packed),
    InPlace(Matrix<'a>),
}

impl<'a> Right<'a> {
    fn size(self) -> (usize, usize) {
        match self {
            Self::Packed(packed) => (packed.rows, packed.columns),
            Self::InPlace(matrix) => (matrix.rows, matrix.columns),
        }
    }

    #[inline(always)]
    fn panel(self, columns: Range<usize>) -> Matrix<'a> {
        match self {
            Self::Packed(Packed { values, rows, .. }) => Matrix::windows(
                &values[columns.start * rows..],
                *rows,
                columns.len(),
                columns.len(),
            ),
            Self::InPlace(matrix) => matrix.with_columns(columns),
        }
    }
}

struct Multiply<'a> {
    product: &'a mut Product,
    left: Matrix<'a>,
    right: Right<'a>,
    overwrite: bool,
    upcoming: &'a mut Upcoming,
}

impl WithSimd for Multiply<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { product, left, right, overwrite, upcoming } = self;
        assert!(left.rows <= product.rows && (left.columns, product.columns) == right.size());
        let block = left.columns.div_ceil(left.columns.div_ceil(DEPTH_BLOCK));
        for top in (0..left.columns).step_by(block) {
            let depths = top..left.columns.min(top + block);
            for (first, width) in panels::<S>(product.columns) {
                let columns = first * S::F32_LANES..(first + width) * S::F32_LANES;
                let mut tiles = Tiles {
                    target: &mut product.values[columns.start..],
                    row_stride: product.columns,
                    left: left.with_columns(depths.clone()),
                    panel: right.panel(columns).with_rows(depths.clone()),
                    fresh: overwrite && top == 0,
                    upcoming,
                };
                let suits = |height| 10 * left.rows.next_multiple_of(height) <= 11 * left.rows;
                // Each tile leaves a spare register: with none, the compiler spills a sum.
                match (width, has_32_registers::<S>()) {
                    (4, true) if suits(6) => tiles.add::<S, 6, 4>(simd),
                    (4, true) => tiles.add::<S, 4, 4>(simd),
                    (3, true) if suits(8) => tiles.add::<S, 8, 3>(simd),
                    (3, true) if left.rows > 4 => tiles.add::<S, 6, 3>(simd),
                    (3, true) if left.rows == 4 => tiles.add::<S, 4, 3>(simd),
                    (3, _) => tiles.add::<S, 3, 3>(simd),
                    (2, true) if suits(8) => tiles.add::<S, 8, 2>(simd),
                    (2, true) if suits(10) => tiles.add::<S, 10, 2>(simd),
                    (2, _) if suits(6) => tiles.add::<S, 6, 2>(simd),
                    (2, _) => tiles.add::<S, 4, 2>(simd),
                    _ => tiles.add::<S, 8, 1>(simd),
                }
            }
        }
    }
}

/// The register tiles down one panel of a product.
struct Tiles<'a> {
    target: &'a mut [f32],
    row_stride: usize,
    left: Matrix<'a>,
    panel: Matrix<'a>,
    /// Whether the sums start at zero, and not at what the target holds.
    fresh: bool,
    upcoming: &'a mut Upcoming,
}

impl Tiles<'_> {
    /// Adds `left * panel` to the target, `ROWS` rows at a time.
    ///
    /// A row's last vector may spill into the rows below. The spilt lanes meet the panel's zero
    /// padding, so they keep the value that was loaded, and rows are stored top down, so the true
    /// values land last.
    #[inline(always)]
    fn add<S: Simd, const ROWS: usize, const WIDTH: usize>(&mut self, simd: S) {
        let Self { row_stride, left, panel, fresh, .. } = *self;
        let (last_row, width) = (left.rows - 1, WIDTH * S::F32_LANES);
        assert!((panel.rows, panel.columns, panel.column_stride) == (left.columns, width, 1));
        assert!(last_row * row_stride + width <= self.target.len());
        let origin = self.target.as_mut_ptr();
        let step = (FETCHED_BYTES * ROWS * WIDTH).min(Scratch::CACHE_LINE * size_of::<f32>());
        for top in (0..left.rows).step_by(ROWS) {
            // With nothing to fetch, asking for a line that is in cache costs less than a branch.
            let (mut fetched, step) = match self.upcoming.take(step * panel.rows) {
                Some(start) => (start, step),
                None => (origin.cast_const().cast(), 0),
            };
            // SAFETY: rows are held at the last one. Both operands are in bounds by construction
            // for every row and column, and the assertion covers the vectors of the target.
            unsafe {
                let mut sources = [left.values.as_ptr(); ROWS];
                let mut sums = [[simd.splat_f32s(0.0); WIDTH]; ROWS];
                let target = |row: usize| origin.add(row * row_stride).cast::<[S::f32s; WIDTH]>();
                for row in 0..ROWS {
                    let held = last_row.min(top + row);
                    sources[row] = sources[row].add(held * left.row_stride);
                    if !fresh {
                        sums[row] = target(held).read_unaligned();
                    }
                }
                let (mut right, mut offset) = (panel.values.as_ptr(), 0);
                for _ in 0..panel.rows {
                    let vectors = right.cast::<[S::f32s; WIDTH]>().read_unaligned();
                    for row in 0..ROWS {
                        let factor = simd.splat_f32s(*sources[row].add(offset));
                        for vector in 0..WIDTH {
                            sums[row][vector] =
                                simd.mul_add_e_f32s(factor, vectors[vector], sums[row][vector]);
                        }
                    }
                    prefetch(fetched);
                    fetched = fetched.wrapping_add(step);
                    right = right.wrapping_add(panel.row_stride);
                    offset += left.column_stride;
                }
                for (row, sums) in sums.into_iter().enumerate() {
                    if top + row <= last_row {
                        target(top + row).write_unaligned(sums);
                    }
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use darboost_dsp_kernels::Seed;

    use super::*;

    fn check_against_gemm(simd: impl Simd) {
        for (rows, depth, columns) in
            [(1, 1, 1), (13, 7, 3), (9, 300, 20), (5, 33, 32), (7, 64, 101)]
        {
            let (left, right) =
                (Seed::new(1).normal(rows * depth), Seed::new(2).normal(depth * columns));
            let overlapping = Matrix::windows(&left, rows, depth, depth / 2);
            for left in [overlapping, Matrix::new(&left, rows).transposed()] {
                for right in [Matrix::new(&right, columns), Matrix::new(&right, depth).transposed()]
                {
                    let mut product = Product::filled(rows, columns, &[1.0]);
                    let packed = Pack(right).with_simd(simd);
                    let overwrite = left.row_stride == 1;
                    let start = if overwrite { 0.0 } else { 1.0 };
                    Upcoming::during(|upcoming| {
                        let (product, right) = (&mut product, Right::Packed(&packed));
                        Multiply { product, left, right, overwrite, upcoming }.with_simd(simd);
                    });
                    let (actual, expected) = (product.into_values(), left.times(right));
                    assert_eq!(actual.len(), expected.len());
                    assert!(actual.iter().zip(expected).all(|(a, e)| (a - start - e).abs() < 1e-4));
                }
            }
        }
    }

    #[test]
    fn every_vector_width_gives_the_product() {
        check_against_gemm(pulp::Scalar);
        check_against_gemm(pulp::Scalar128b);
        check_against_gemm(pulp::Scalar256b);
        check_against_gemm(pulp::Scalar512b);
    }
}
