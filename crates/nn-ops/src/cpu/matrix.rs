//! Strided matrices, and their products: through `gemm`, or Strassen's algorithm where it pays.
#![allow(unsafe_code)]

use std::ops::Range;

use darboost_dsp_kernels::add_scaled;

use super::large::{self, Target};

/// Multiply-adds below which waking another thread costs more than it saves.
pub(super) const PARALLEL_WORK: usize = 1 << 20;
/// The same for `gemm`, whose threads meet several times in each product. An attention head's
/// products stay below it, as the heads already run side by side.
const GEMM_PARALLEL_WORK: usize = 4 * PARALLEL_WORK;
/// Rows that fit one vector when they are transposed.
const FEW_ROWS: usize = 16;

/// A view whose every element is known to lie inside `values`. Rows may overlap.
#[derive(Clone, Copy)]
pub(crate) struct Matrix<'a> {
    pub(super) values: &'a [f32],
    pub(super) rows: usize,
    pub(super) columns: usize,
    pub(super) row_stride: usize,
    pub(super) column_stride: usize,
}

impl<'a> Matrix<'a> {
    /// The whole of `values`, row after row.
    pub(crate) fn new(values: &'a [f32], columns: usize) -> Self {
        Self::windows(values, values.len() / columns, columns, columns)
    }

    /// Rows that start `row_stride` apart.
    #[inline]
    pub(crate) fn windows(
        values: &'a [f32],
        rows: usize,
        columns: usize,
        row_stride: usize,
    ) -> Self {
        assert!(rows > 0 && columns > 0 && (rows - 1) * row_stride + columns <= values.len());
        Self { values, rows, columns, row_stride, column_stride: 1 }
    }

    pub(crate) fn columns(self) -> usize {
        self.columns
    }

    #[inline]
    pub(crate) fn transposed(self) -> Self {
        Self {
            values: self.values,
            rows: self.columns,
            columns: self.rows,
            row_stride: self.column_stride,
            column_stride: self.row_stride,
        }
    }

    #[inline]
    pub(crate) fn with_rows(self, rows: Range<usize>) -> Self {
        self.transposed().with_columns(rows).transposed()
    }

    #[inline]
    pub(crate) fn with_columns(self, columns: Range<usize>) -> Self {
        assert!(columns.start < columns.end && columns.end <= self.columns);
        let values = &self.values[columns.start * self.column_stride..];
        Self { values, columns: columns.len(), ..self }
    }

    /// `self * right`, row after row.
    pub(crate) fn times(self, right: Matrix) -> Vec<f32> {
        self.product(right, None)
    }

    /// `self * right`, plus `bias` in each row.
    pub(crate) fn times_plus(self, right: Matrix, bias: &[f32]) -> Vec<f32> {
        self.product(right, Some(bias))
    }

    /// Adds `self * right` to the rows of `target` that start `row_stride` apart.
    pub(crate) fn add_times(self, right: Matrix, target: &mut [f32], row_stride: usize) {
        let size = [self.rows, right.columns];
        if large::pays(self, right) {
            return large::multiply(self, right, Target::existing(target, size, row_stride));
        }
        assert!(size[1] <= row_stride && (size[0] - 1) * row_stride + size[1] <= target.len());
        // SAFETY: the assertion covers every row.
        unsafe { self.gemm(right, target.as_mut_ptr(), row_stride, true) };
    }

    /// `self * right`, plus any `bias` in each row.
    pub(super) fn product(self, right: Matrix, bias: Option<&[f32]>) -> Vec<f32> {
        if large::pays(self, right) {
            let multiply = |target: Target| large::multiply(self, right, target);
            // SAFETY: `multiply` runs a whole job.
            return unsafe { large::fresh([self.rows, right.columns], bias, multiply) };
        }
        if self.rows <= FEW_ROWS && right.row_stride == 1 && right.column_stride > 1 {
            // `gemm` would spend its time transposing `right`, so the small side is turned instead.
            let turned = right.transposed().times_thin(self.transposed());
            let mut product = vec![0.0; turned.len()];
            Matrix::new(&turned, self.rows).transpose_into(&mut product, right.columns);
            for row in product.chunks_exact_mut(right.columns) {
                add_scaled(row, 1.0, bias.unwrap_or_default());
            }
            return product;
        }
        if let Some(bias) = bias {
            let mut product = bias.repeat(self.rows);
            self.add_times(right, &mut product, bias.len());
            return product;
        }
        let len = self.rows * right.columns;
        let mut product = Vec::<f32>::with_capacity(len);
        // SAFETY: all `len` values are written, and none is read before that.
        unsafe {
            self.gemm(right, product.as_mut_ptr(), right.columns, false);
            product.set_len(len);
        }
        product
    }

    /// # Safety
    /// `target` must have room for the product's rows, `row_stride` apart and not overlapping. With
    /// `add`, they must be initialised.
    unsafe fn gemm(self, right: Matrix, target: *mut f32, row_stride: usize, add: bool) {
        assert_eq!(self.columns, right.rows);
        let parallelism = match rayon::current_num_threads() {
            threads
                if threads > 1
                    && self.rows * self.columns * right.columns >= GEMM_PARALLEL_WORK =>
            {
                gemm::Parallelism::Rayon(threads)
            }
            _ => gemm::Parallelism::None,
        };
        // SAFETY: both views are in bounds by construction, and the caller vouches for the target.
        unsafe {
            gemm::gemm(
                self.rows,
                right.columns,
                self.columns,
                target,
                1,
                row_stride as isize,
                add,
                self.values.as_ptr(),
                self.column_stride as isize,
                self.row_stride as isize,
                right.values.as_ptr(),
                right.column_stride as isize,
                right.row_stride as isize,
                1.0,
                1.0,
                false,
                false,
                false,
                parallelism,
            );
        }
    }
}
