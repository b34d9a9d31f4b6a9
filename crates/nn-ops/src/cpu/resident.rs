//! Products by a wide matrix that is packed once and used many times, as in a recurrence.

use std::sync::atomic::{AtomicBool, Ordering};

use darboost_dsp_kernels::vectorized;
use rayon::prelude::*;

use super::Matrix;
use super::matrix::PARALLEL_WORK;
use super::product::{Packed, Product, lanes};

/// A right operand, packed in strips for threads.
pub(crate) struct Resident {
    strips: Vec<Packed>,
    strip_columns: usize,
    columns: usize,
    /// Each product starts with the strips that the last one ended with, which are still in cache.
    backwards: AtomicBool,
}

impl Resident {
    pub(crate) fn new(matrix: Matrix) -> Self {
        // As many vectors as leave registers for the sums of eight rows, or with AVX2 of four.
        let strip_columns = if lanes() >= 16 { 3 * lanes() } else { 16 };
        let strips = (0..matrix.columns).into_par_iter().step_by(strip_columns).map(|first| {
            Packed::new(matrix.with_columns(first..matrix.columns.min(first + strip_columns)))
        });
        let backwards = AtomicBool::new(false);
        Self { strips: strips.collect(), strip_columns, columns: matrix.columns, backwards }
    }

    /// Adds `left * self` to the rows of `target`.
    pub(crate) fn add_product(&self, left: Matrix, target: &mut [f32]) {
        assert!(target.len() == left.rows * self.columns);
        let mut parts: Vec<_> =
            self.strips.iter().map(|strip| (strip, Vec::with_capacity(left.rows))).collect();
        for row in target.chunks_exact_mut(self.columns) {
            for ((_, rows), part) in parts.iter_mut().zip(row.chunks_mut(self.strip_columns)) {
                rows.push(part);
            }
        }
        let multiply = |(strip, rows): &mut (&Packed, Vec<&mut [f32]>)| {
            let columns = rows[0].len();
            let product = Product::of(left, strip);
            vectorized!(for (row, terms) in
                rows.iter_mut().zip(product.values().chunks_exact(columns))
            {
                row.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
            });
        };
        // Even one row has to wait for every weight to arrive.
        let strip_work = left.rows.max(8) * left.columns * self.strip_columns;
        let share = parts.len().div_ceil(rayon::current_num_threads());
        let backwards = self.backwards.fetch_not(Ordering::Relaxed);
        parts.par_chunks_mut(share.max(PARALLEL_WORK.div_ceil(2 * strip_work))).for_each(|parts| {
            if backwards {
                parts.reverse();
            }
            parts.iter_mut().for_each(multiply);
        });
    }
}
