//! Pointwise maps between short rows, and transposition.
#![allow(unsafe_code)]

use darboost_dsp_kernels::vectorized;

use super::{Matrix, Scratch};

/// Where several matrices of one size lie in a buffer.
pub(super) struct Planes<'a> {
    pub(super) values: &'a mut [f32],
    pub(super) plane_stride: usize,
    pub(super) row_stride: usize,
}

impl Planes<'_> {
    /// Room for `len` values and at least one more cache line. An odd count of lines keeps the planes from
    /// competing for the same sets.
    pub(super) fn stride_for(len: usize) -> usize {
        len.next_multiple_of(2 * Scratch::CACHE_LINE) + Scratch::CACHE_LINE
    }
}

/// Sets each entry of the `outputs` to `map` of that entry of the `inputs`.
///
/// A compiler's own loop would leave 4 of 20 channels to a scalar tail. Here a row ends in the
/// narrowest vector that covers its rest, which may overlap the one before.
#[inline(always)]
pub(super) fn map_entries<const I: usize, const O: usize>(
    inputs: [Matrix; I],
    outputs: Planes,
    map: impl Fn([f32; I]) -> [f32; O],
) {
    let (rows, width) = (inputs[0].rows, inputs[0].columns);
    let Planes { values, plane_stride, row_stride } = outputs;
    assert!(inputs.iter().all(|it| (it.rows, it.columns, it.column_stride) == (rows, width, 1)));
    assert!((O - 1) * plane_stride + (rows - 1) * row_stride + width <= values.len());
    let (sources, strides) = (inputs.map(|it| it.values.as_ptr()), inputs.map(|it| it.row_stride));
    let target = values.as_mut_ptr();
    vectorized! {
        let mut row = Row { sources, target, plane_stride };
        let (width, strides, row_stride) = (width, strides, row_stride);
        for _ in 0..rows {
            let mut done = 0;
            while done < width {
                // SAFETY: each group lies within `width`, and the assertions cover every row.
                done = unsafe {
                    match (width - done, width) {
                        (9.., 16..) => row.map::<16, O>(done.min(width - 16), &map),
                        (5.., 8..) => row.map::<8, O>(done.min(width - 8), &map),
                        (_, 4..) => row.map::<4, O>(done.min(width - 4), &map),
                        _ => row.map::<1, O>(done, &map),
                    }
                };
            }
            for (source, stride) in row.sources.iter_mut().zip(strides) {
                *source = source.wrapping_add(stride);
            }
            row.target = row.target.wrapping_add(row_stride);
        }
    }
}

/// The start of one row in each input, and in the first output.
struct Row<const I: usize> {
    sources: [*const f32; I],
    target: *mut f32,
    plane_stride: usize,
}

impl<const I: usize> Row<I> {
    /// Maps `N` columns from `start` on, and returns their end.
    ///
    /// # Safety
    /// Every input and output must have these columns.
    #[inline(always)]
    unsafe fn map<const N: usize, const O: usize>(
        &self,
        start: usize,
        map: &impl Fn([f32; I]) -> [f32; O],
    ) -> usize {
        let mut loaded = [[0.0; N]; I];
        for (loaded, source) in loaded.iter_mut().zip(self.sources) {
            // SAFETY: the caller vouches for the columns.
            *loaded = unsafe { source.add(start).cast::<[f32; N]>().read() };
        }
        let mut mapped = [[0.0; N]; O];
        for lane in 0..N {
            let mut entries = [0.0; I];
            for input in 0..I {
                entries[input] = loaded[input][lane];
            }
            let entries = map(entries);
            for output in 0..O {
                mapped[output][lane] = entries[output];
            }
        }
        for (output, mapped) in mapped.iter().enumerate() {
            // SAFETY: as above.
            unsafe {
                self.target
                    .add(output * self.plane_stride + start)
                    .cast::<[f32; N]>()
                    .write(*mapped)
            };
        }
        start + N
    }
}

impl Matrix<'_> {
    /// Writes each column of a row-major matrix as a row of `target`, `row_stride` apart.
    pub(crate) fn transpose_into(self, target: &mut [f32], row_stride: usize) {
        let Self { values, rows, columns, .. } = self;
        assert!(self.column_stride == 1 && (columns - 1) * row_stride + rows <= target.len());
        if rows < 4 || columns < 4 {
            for row in 0..rows {
                let source = &values[row * self.row_stride..][..columns];
                for (target, &value) in target[row..].chunks_mut(row_stride).zip(source) {
                    target[0] = value;
                }
            }
            return;
        }
        let (source, target) = (values.as_ptr(), target.as_mut_ptr());
        // A band of rows fills whole cache lines of the target. The last block of either side
        // overlaps its neighbour.
        for band in (0..rows).step_by(Scratch::CACHE_LINE) {
            let blocks = (rows - band).min(Scratch::CACHE_LINE).div_ceil(4);
            for left in (0..columns.div_ceil(4)).map(|block| (4 * block).min(columns - 4)) {
                for top in (0..blocks).map(|block| (band + 4 * block).min(rows - 4)) {
                    // SAFETY: the block lies in the matrix, and the assertion covers the target.
                    unsafe {
                        let read = |row| source.add((top + row) * self.row_stride + left);
                        let block = std::array::from_fn(|row| read(row).cast::<[f32; 4]>().read());
                        for (row, values) in transpose(block).into_iter().enumerate() {
                            target
                                .add((left + row) * row_stride + top)
                                .cast::<[f32; 4]>()
                                .write(values);
                        }
                    }
                }
            }
        }
    }
}

#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn transpose(rows: [[f32; 4]; 4]) -> [[f32; 4]; 4] {
    let [mut a, mut b, mut c, mut d]: [std::arch::x86_64::__m128; 4] = pulp::cast(rows);
    // SAFETY: SSE is part of x86-64.
    unsafe { std::arch::x86_64::_MM_TRANSPOSE4_PS(&mut a, &mut b, &mut c, &mut d) };
    pulp::cast([a, b, c, d])
}

#[cfg(not(target_arch = "x86_64"))]
#[inline(always)]
fn transpose(rows: [[f32; 4]; 4]) -> [[f32; 4]; 4] {
    std::array::from_fn(|column| rows.map(|row| row[column]))
}
