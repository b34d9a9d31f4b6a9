//! Convolutions as matrix products: in channels-last frames, a window is a run of values.

use std::borrow::Cow;

use crate::Precision;
use crate::cpu::{Matrix, Multiplier, Scratch, concat_in_parallel};

/// Filters as rows that line up with windows.
pub(super) struct Filters {
    values: Vec<f32>,
    multiplier: Multiplier,
}

impl Filters {
    pub(super) fn new(values: Vec<f32>, precision: Precision) -> Self {
        Self { values, multiplier: Multiplier::new(precision) }
    }

    /// Each filter's response to each window, `[windows, filters]`.
    pub(super) fn apply(&self, windows: Matrix, bias: Option<&[f32]>) -> Vec<f32> {
        let filters = Matrix::new(&self.values, windows.columns()).transposed();
        self.multiplier.product(windows, filters, bias)
    }
}

/// The transpose of each `[rows, columns]` matrix in `values`. It turns PyTorch's filters,
/// `[outputs, inputs, taps]`, into rows that line up with windows, and back.
pub(super) fn transpose_each(values: &[f32], rows: usize, columns: usize) -> Vec<f32> {
    let len = rows * columns;
    let transpose = |index: usize| {
        let mut transposed = Scratch::stale(len);
        Matrix::new(&values[index * len..][..len], columns).transpose_into(&mut transposed, rows);
        (transposed, ())
    };
    concat_in_parallel(&vec![len; values.len() / len], transpose).0
}

/// `values` between two runs of zeros.
pub(super) fn padded(values: &[f32], zeros: usize) -> Cow<'_, [f32]> {
    if zeros == 0 {
        return Cow::Borrowed(values);
    }
    let zeros = vec![0.0; zeros];
    Cow::Owned([&zeros, values, &zeros].concat())
}
