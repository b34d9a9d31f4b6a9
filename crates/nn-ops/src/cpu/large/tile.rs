//! The register tile of large products, and how its sums reach the product.

use std::marker::PhantomData;
use std::mem::MaybeUninit;

use pulp::Simd;

use super::pack::{Layout, SPREAD_ROW};
use super::{CACHE_LINE, prefetch};
use crate::cpu::upcoming::prefetch as prefetch_far;

pub(super) const TILE_ROWS: usize = 6;
pub(super) const TILE_VECTORS: usize = 2;

/// `left * right + sum` in each lane, for what the lanes hold.
pub(super) trait MultiplyAdd<S: Simd>: Copy {
    fn apply(self, simd: S, left: S::f32s, right: S::f32s, sum: S::f32s) -> S::f32s;
}

/// Each lane holds one `f32`.
#[derive(Clone, Copy)]
pub(super) struct Fused;

impl<S: Simd> MultiplyAdd<S> for Fused {
    #[inline(always)]
    fn apply(self, simd: S, left: S::f32s, right: S::f32s, sum: S::f32s) -> S::f32s {
        simd.mul_add_e_f32s(left, right, sum)
    }
}

type Sums<S> = [[<S as Simd>::f32s; TILE_VECTORS]; TILE_ROWS];

/// The product's memory, of which threads write disjoint parts.
pub(in crate::cpu) struct Target<'a> {
    origin: *mut f32,
    size: [usize; 2],
    row_stride: usize,
    initial: Initial<'a>,
    memory: PhantomData<&'a mut [f32]>,
}

/// What the product is added to.
#[derive(Clone, Copy)]
enum Initial<'a> {
    Zeros,
    Row(&'a [f32]),
    Existing,
}

// SAFETY: the memory is borrowed exclusively, and only `multiply_block` touches it, whose callers
// keep threads apart.
unsafe impl Sync for Target<'_> {}

impl<'a> Target<'a> {
    /// Rows that start as `bias`, or as zeros.
    pub(in crate::cpu) fn fresh(
        values: &'a mut [MaybeUninit<f32>],
        columns: usize,
        bias: Option<&'a [f32]>,
    ) -> Self {
        assert!(bias.is_none_or(|bias| bias.len() == columns));
        Self {
            origin: values.as_mut_ptr().cast(),
            size: [values.len() / columns, columns],
            row_stride: columns,
            initial: bias.map_or(Initial::Zeros, Initial::Row),
            memory: PhantomData,
        }
    }

    /// Rows that keep their values, and start `row_stride` apart.
    pub(in crate::cpu) fn existing(
        values: &'a mut [f32],
        size: [usize; 2],
        row_stride: usize,
    ) -> Self {
        assert!(size[1] <= row_stride && (size[0] - 1) * row_stride + size[1] <= values.len());
        let origin = values.as_mut_ptr();
        Self { origin, size, row_stride, initial: Initial::Existing, memory: PhantomData }
    }

    /// Rows and columns.
    pub(super) fn size(&self) -> [usize; 2] {
        self.size
    }

    #[inline(always)]
    fn at(&self, row: usize, column: usize) -> *mut f32 {
        self.origin.wrapping_add(row * self.row_stride + column)
    }

    /// Adds the part of a tile that lies inside the product.
    ///
    /// # Safety
    /// As for [`multiply_block`].
    #[inline(always)]
    unsafe fn add<S: Simd>(&self, simd: S, start: Start, sums: &Sums<S>) {
        let Start { row, column, sign, first } = start;
        let width = TILE_VECTORS * S::F32_LANES;
        let (rows, columns) =
            (self.size[0].saturating_sub(row), self.size[1].saturating_sub(column));
        let zeros = [simd.splat_f32s(0.0); TILE_VECTORS];
        // The first row that the sums are added to, and the distance to the next.
        let (base, base_stride): (*const f32, _) = match self.initial {
            Initial::Zeros if first => (zeros.as_ptr().cast(), 0),
            Initial::Row(bias) if first => (bias.as_ptr().wrapping_add(column), 0),
            _ => (self.at(row, column), self.row_stride),
        };
        let target = self.at(row, column);
        // SAFETY: these rows and columns are inside the product, whose bounds and bias the
        // constructors checked. The product is read only where it has values.
        unsafe {
            if rows >= TILE_ROWS && columns >= width {
                // All loads come first: one that follows a store to the same place in another page waits.
                let mut totals = *sums;
                for (index, totals) in totals.iter_mut().enumerate() {
                    let old = base
                        .add(index * base_stride)
                        .cast::<[S::f32s; TILE_VECTORS]>()
                        .read_unaligned();
                    for (total, old) in totals.iter_mut().zip(old) {
                        *total = simd.mul_add_e_f32s(simd.splat_f32s(sign), *total, old);
                    }
                }
                for (index, totals) in totals.into_iter().enumerate() {
                    target
                        .add(index * self.row_stride)
                        .cast::<[S::f32s; TILE_VECTORS]>()
                        .write_unaligned(totals);
                }
                return;
            }
            for (index, sums) in sums.iter().enumerate().take(rows) {
                let sums: &[f32] = pulp::bytemuck::cast_slice(sums);
                for (lane, sum) in sums.iter().enumerate().take(columns) {
                    let old = base.add(index * base_stride + lane).read();
                    target.add(index * self.row_stride + lane).write(old + sign * sum);
                }
            }
        }
    }
}

/// Where in the product a result is added.
#[derive(Clone, Copy)]
pub(super) struct Start {
    pub(super) row: usize,
    pub(super) column: usize,
    pub(super) sign: f32,
    /// Whether nothing has been added there yet.
    pub(super) first: bool,
}

/// Multiplies packed blocks of whole tiles, and adds the result at each of `starts`. Meanwhile
/// `upcoming` is fetched from memory.
///
/// # Safety
/// No other thread may be using those parts of the target, and each must have been reached before
/// unless it is marked as first.
#[inline(always)]
pub(super) unsafe fn multiply_block<S: Simd>(
    (simd, multiply): (S, impl MultiplyAdd<S>),
    (left, layout): (&[f32], Layout),
    [right, upcoming]: [&[f32]; 2],
    [rows, columns, depth]: [usize; 3],
    target: &Target,
    starts: &[Start],
) {
    let width = TILE_VECTORS * S::F32_LANES;
    let panels = S::as_simd_f32s(&right[..columns * depth]).0.as_chunks::<TILE_VECTORS>().0;
    let tiles = rows / TILE_ROWS * (columns / width);
    let mut upcoming =
        upcoming.chunks(upcoming.len().div_ceil(tiles).max(1).next_multiple_of(CACHE_LINE));
    for row in (0..rows).step_by(TILE_ROWS) {
        for (column, panel) in (0..columns).step_by(width).zip(panels.chunks_exact(depth)) {
            for start in starts {
                for index in 0..TILE_ROWS {
                    let address = target.at(start.row + row + index, start.column + column);
                    prefetch(address);
                    prefetch(address.wrapping_add(width - 1));
                }
            }
            for line in upcoming.next().unwrap_or_default().chunks(CACHE_LINE) {
                prefetch_far(line.as_ptr().cast());
            }
            let sums = match layout {
                Layout::Spread => {
                    tile::<S, SPREAD_ROW, 1>(simd, multiply, &left[row * SPREAD_ROW..], panel)
                }
                Layout::Interleaved => {
                    tile::<S, 1, TILE_ROWS>(simd, multiply, &left[row * depth..], panel)
                }
            };
            for start in starts {
                let start = Start { row: start.row + row, column: start.column + column, ..*start };
                // SAFETY: the caller's promise covers this tile.
                unsafe { target.add(simd, start, &sums) };
            }
        }
    }
}

#[inline(always)]
fn tile<S: Simd, const ROW_STEP: usize, const DEPTH_STEP: usize>(
    simd: S,
    multiply: impl MultiplyAdd<S>,
    left: &[f32],
    panel: &[[S::f32s; TILE_VECTORS]],
) -> Sums<S> {
    assert!((TILE_ROWS - 1) * ROW_STEP + panel.len() * DEPTH_STEP < left.len() + DEPTH_STEP);
    let mut sums = [[simd.splat_f32s(0.0); TILE_VECTORS]; TILE_ROWS];
    // The right panel streams from the second-level cache, and is fetched this many depths ahead.
    const AHEAD: usize = 8;
    const UNROLL: usize = 4;
    let (groups, rest) = panel.as_chunks::<UNROLL>();
    let mut left = left.as_ptr();
    // SAFETY: the assertion covers the last row at the last depth.
    unsafe {
        for group in groups {
            for vectors in group {
                prefetch(std::ptr::from_ref(vectors).wrapping_add(AHEAD).cast());
                add_outer::<S, ROW_STEP>(simd, multiply, &mut sums, left, vectors);
                left = left.wrapping_add(DEPTH_STEP);
            }
        }
        for vectors in rest {
            add_outer::<S, ROW_STEP>(simd, multiply, &mut sums, left, vectors);
            left = left.wrapping_add(DEPTH_STEP);
        }
    }
    sums
}

/// Adds the outer product of a left column and a right row.
///
/// # Safety
/// `left` must point to [`TILE_ROWS`] values that are `ROW_STEP` apart.
#[inline(always)]
unsafe fn add_outer<S: Simd, const ROW_STEP: usize>(
    simd: S,
    multiply: impl MultiplyAdd<S>,
    sums: &mut Sums<S>,
    left: *const f32,
    right: &[S::f32s; TILE_VECTORS],
) {
    for (row, sums) in sums.iter_mut().enumerate() {
        // SAFETY: the caller's promise.
        let factor = simd.splat_f32s(unsafe { *left.add(row * ROW_STEP) });
        for (sum, &vector) in sums.iter_mut().zip(right) {
            *sum = multiply.apply(simd, factor, vector, *sum);
        }
    }
}
