//! An operand's quarters, combined and laid out in the order in which the register tile reads them.

use std::marker::PhantomData;
use std::ops::Range;

use pulp::Simd;

use super::panels::Strip;
use super::steps::{Method, Term};
use super::tile::{TILE_ROWS, TILE_VECTORS};
use super::{CACHE_LINE, MAX_DEPTH, prefetch};
use crate::cpu::{Matrix, Scratch};

/// From one row of a [`Layout::Spread`] to the next. The excess keeps rows in different cache sets.
pub(super) const SPREAD_ROW: usize = MAX_DEPTH + CACHE_LINE;
/// How many runs ahead to fetch. They are too short for the processor to see them coming.
const LOOKAHEAD: usize = 3;
/// Runs that are summed before they are dealt out to panels, so that each panel gets whole cache lines.
const DEAL_RUNS: usize = 8;
/// The length of one such run: whole panels of either operand, at any vector width.
const DEAL_LINES: usize = 384;

/// How packed left rows lie. Each follows the source, so that neither needs transposing.
#[derive(Clone, Copy)]
pub(super) enum Layout {
    /// Each row's values are consecutive.
    Spread,
    /// A tile's rows are consecutive at each depth.
    Interleaved,
}

/// A matrix in quarters, which is zero beyond its edges.
pub(super) struct Operand<'a, M> {
    /// The matrix or its transpose, whichever has consecutive values in its rows: the runs.
    runs: Matrix<'a>,
    transposed: bool,
    /// A quarter's runs, and their length.
    quarter: [usize; 2],
    method: PhantomData<fn(M)>,
}

impl<'a, M: Method> Operand<'a, M> {
    pub(super) fn new(matrix: Matrix<'a>, [rows, columns]: [usize; 2]) -> Self {
        let method = PhantomData;
        if matrix.column_stride == 1 {
            return Self { runs: matrix, transposed: false, quarter: [rows, columns], method };
        }
        assert!(matrix.row_stride == 1);
        Self { runs: matrix.transposed(), transposed: true, quarter: [columns, rows], method }
    }

    /// Packs whole tiles of rows.
    #[inline(always)]
    pub(super) fn pack_left(
        &self,
        terms: &[Term],
        rows: Range<usize>,
        depths: Range<usize>,
        packed: &mut [f32],
    ) -> Layout {
        if self.transposed {
            self.deal(terms, rows, depths, TILE_ROWS, packed);
            return Layout::Interleaved;
        }
        for (row, target) in rows.zip(packed.chunks_exact_mut(SPREAD_ROW)) {
            self.sum_run(terms, row, depths.start, &mut target[..depths.len()]);
        }
        Layout::Spread
    }

    /// Packs whole panels of columns, each depth after depth.
    #[inline(always)]
    pub(super) fn pack_right<S: Simd>(&self, strip: &Strip, packed: &mut [f32]) {
        let (terms, columns, depths) =
            (M::STEPS[strip.step].right, strip.columns.clone(), strip.depths.clone());
        let width = TILE_VECTORS * S::F32_LANES;
        if !self.transposed {
            return self.deal(terms, columns, depths, width, packed);
        }
        // As many columns at a time as fill a cache line of the panel.
        let count = width.min(CACHE_LINE);
        let mut runs = Scratch::stale(count * SPREAD_ROW);
        let panels = packed.chunks_exact_mut(width * depths.len());
        for (first, panel) in columns.step_by(width).zip(panels) {
            for offset in (0..width).step_by(count) {
                for (column, run) in (first + offset..).zip(runs.chunks_exact_mut(SPREAD_ROW)) {
                    self.sum_run(terms, column, depths.start, &mut run[..depths.len()]);
                }
                Matrix::windows(&runs, count, depths.len(), SPREAD_ROW)
                    .transpose_into(&mut panel[offset..], width);
            }
        }
    }

    /// Deals runs of one depth each out to panels of `width` lines: left rows or right columns.
    #[inline(always)]
    fn deal(
        &self,
        terms: &[Term],
        lines: Range<usize>,
        depths: Range<usize>,
        width: usize,
        packed: &mut [f32],
    ) {
        let mut runs = [[0.0; DEAL_LINES]; DEAL_RUNS];
        let groups = packed.chunks_mut(DEAL_LINES * depths.len());
        for (first, group) in lines.clone().step_by(DEAL_LINES).zip(groups) {
            let len = DEAL_LINES.min(lines.end - first);
            for top in (0..depths.len()).step_by(DEAL_RUNS) {
                let runs = &mut runs[..DEAL_RUNS.min(depths.len() - top)];
                for (index, run) in runs.iter_mut().enumerate() {
                    self.sum_run(terms, depths.start + top + index, first, &mut run[..len]);
                }
                for (start, panel) in
                    (0..len).step_by(width).zip(group.chunks_mut(width * depths.len()))
                {
                    for (target, run) in panel[top * width..].chunks_exact_mut(width).zip(&*runs) {
                        target.copy_from_slice(&run[start..][..width]);
                    }
                }
            }
        }
    }

    /// Fills `target` with one or two quarters combined, along one run from `start` on.
    #[inline(always)]
    fn sum_run(&self, terms: &[Term], run: usize, start: usize, target: &mut [f32]) {
        let terms = [terms[0], terms.get(1).copied().unwrap_or(Term { sign: 0.0, ..terms[0] })];
        let runs = [0, 1].map(|term| self.run(terms[term].quarter, run, start));
        let sum =
            |first: f32, second: f32| M::combine([terms[0].sign, terms[1].sign], [first, second]);
        let ahead = LOOKAHEAD * self.runs.row_stride;
        let mut done = 0;
        let sources =
            runs[0].as_chunks::<CACHE_LINE>().0.iter().zip(runs[1].as_chunks::<CACHE_LINE>().0);
        for (target, (first, second)) in
            target.as_chunks_mut::<CACHE_LINE>().0.iter_mut().zip(sources)
        {
            prefetch(first.as_ptr().wrapping_add(ahead));
            prefetch(second.as_ptr().wrapping_add(ahead));
            let (first, second) = (*first, *second);
            *target = std::array::from_fn(|lane| sum(first[lane], second[lane]));
            done += CACHE_LINE;
        }
        for (index, target) in target.iter_mut().enumerate().skip(done) {
            let [first, second] = runs.map(|run| run.get(index).copied().unwrap_or(0.0));
            *target = sum(first, second);
        }
    }

    /// What the matrix has from `start` on in one of a quarter's runs, or zeros beyond its edges.
    #[inline(always)]
    fn run(&self, [down, across]: [usize; 2], run: usize, start: usize) -> &'a [f32] {
        let Matrix { values, rows, columns, row_stride, .. } = self.runs;
        let (down, across) = if self.transposed { (across, down) } else { (down, across) };
        let (row, column) = (down * self.quarter[0] + run, across * self.quarter[1] + start);
        match row < rows && column < columns {
            true => &values[row * row_stride + column..][..columns - column],
            false => &[0.0; MAX_DEPTH],
        }
    }
}
