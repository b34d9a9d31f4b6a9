//! Large matrix products: in `f32` by one level of Strassen's algorithm, fused into the packing and
//! the register tile (Huang, Smith, Henry and van de Geijn, 2016), or in [`bf16`] by the same code.
//!
//! Each of Strassen's seven steps multiplies a sum of left quarters by a sum of right quarters, and
//! adds the result to quarters of the product. The sums are formed while packing and the additions
//! are made from registers, so no quarter is ever stored. A second level costs more memory traffic
//! than it saves arithmetic.
//!
//! Rounding errors are as small as an ordinary product's next to the whole matrix, but the two halves
//! of the rows share theirs, and so do the two halves of the columns. The same goes for a NaN.
//!
//! A thread takes the same rows and columns of every quarter through all steps. The order of
//! operations on each value thus depends on the shapes alone, not on the number of threads.
#![allow(unsafe_code)]

mod bf16;
mod multiplier;
mod pack;
mod packed;
mod panels;
mod steps;
mod tile;

use std::cell::RefCell;
use std::ops::Range;

use pulp::{Arch, Simd, WithSimd};
use rayon::prelude::*;

pub(crate) use self::bf16::has_bf16;
pub(crate) use self::multiplier::Multiplier;
use self::pack::{Layout, Operand, SPREAD_ROW};
use self::panels::Panels;
use self::steps::{Method, Strassen, Term};
pub(super) use self::tile::Target;
use self::tile::{Fused, MultiplyAdd, Start, TILE_ROWS, TILE_VECTORS, multiply_block};
use super::matrix::Matrix;
use super::product::lanes;

/// From this size on, the eighth product of quarters costs more than the sums.
const LEAST_SIDE: usize = 384;
const CACHE_LINE: usize = super::Scratch::CACHE_LINE;
/// The depth of a pass: a left panel then stays in the first-level cache.
const MAX_DEPTH: usize = 512;
/// Packed right values, which stay in the second-level cache.
const RIGHT_VALUES: usize = 1 << 16;
/// Packed left rows, which stay in the last-level cache.
const MAX_ROWS: usize = 192 * TILE_ROWS;

thread_local! {
    /// Room for the packed left and right values.
    static PACKED: RefCell<[Vec<f32>; 2]> = RefCell::default();
}

/// Whether Strassen's algorithm is the faster.
pub(super) fn pays(left: Matrix, right: Matrix) -> bool {
    left.rows.min(left.columns).min(right.columns) >= LEAST_SIDE
}

/// Adds `left * right` to the target, every value of which is then initialised.
pub(super) fn multiply(left: Matrix, right: Matrix, target: Target) {
    Job::<Strassen>::of_matrices(left, right, target, lanes())
        .run(|task| Arch::new().dispatch(task));
}

/// A new product of these rows and columns, which starts as `bias` in each row or as zeros.
///
/// # Safety
/// `multiply` must run a whole job on the target.
pub(super) unsafe fn fresh(
    [rows, columns]: [usize; 2],
    bias: Option<&[f32]>,
    multiply: impl FnOnce(Target),
) -> Vec<f32> {
    let len = rows * columns;
    let mut product = Vec::with_capacity(len);
    multiply(Target::fresh(&mut product.spare_capacity_mut()[..len], columns, bias));
    // SAFETY: a job initialises every value of its target.
    unsafe { product.set_len(len) };
    product
}

enum Right<'a, M> {
    /// To be packed a strip at a time.
    Matrix(Operand<'a, M>),
    Packed(&'a [f32]),
}

struct Job<'a, M> {
    left: Operand<'a, M>,
    right: Right<'a, M>,
    target: Target<'a>,
    /// Of a quarter, in whole tiles.
    rows: usize,
    panels: Panels,
}

impl<'a, M: Method> Job<'a, M> {
    fn of_matrices(left: Matrix<'a>, right: Matrix<'a>, target: Target<'a>, lanes: usize) -> Self {
        assert!(left.columns == right.rows && target.size() == [left.rows, right.columns]);
        let panels = Panels::new::<M>(right, lanes);
        Self::new(
            left,
            Right::Matrix(Operand::new(right, [panels.depth, panels.columns])),
            panels,
            target,
        )
    }

    fn new(left: Matrix<'a>, right: Right<'a, M>, panels: Panels, target: Target<'a>) -> Self {
        let rows = left.rows.div_ceil(M::PARTS).next_multiple_of(TILE_ROWS);
        Self { left: Operand::new(left, [rows, panels.depth]), right, target, rows, panels }
    }

    /// Shares the tasks among the threads. `dispatch` runs one.
    fn run(&self, dispatch: impl Fn(Task<M>) + Sync) {
        let run = |[rows, columns]: [Range<usize>; 2]| {
            PACKED.with_borrow_mut(|packed| dispatch(Task { job: self, rows, columns, packed }));
        };
        self.tasks(rayon::current_num_threads()).into_par_iter().with_max_len(1).for_each(run);
    }

    /// Disjoint rows and columns of a quarter, as near to squares as may be: those pack the least.
    fn tasks(&self, threads: usize) -> Vec<[Range<usize>; 2]> {
        let (rows, Panels { columns, tile_columns, .. }) = (self.rows, self.panels);
        let divisors = (1..=threads).filter(|&down| threads.is_multiple_of(down));
        let down = divisors.min_by_key(|down| down * columns + threads / down * rows).unwrap_or(1);
        let strip = |rows: Range<usize>| {
            split(0..columns, threads / down, tile_columns)
                .map(move |columns| [rows.clone(), columns])
        };
        split(0..rows, rows.div_ceil(MAX_ROWS).next_multiple_of(down), TILE_ROWS)
            .flat_map(strip)
            .collect()
    }
}

/// At most `parts` nearly equal ranges that make up `whole`, each a multiple of `unit` long.
fn split(whole: Range<usize>, parts: usize, unit: usize) -> impl Iterator<Item = Range<usize>> {
    let (start, units) = (whole.start, whole.len() / unit);
    let edge = move |part: usize| start + part * units / parts * unit;
    (0..parts).map(move |part| edge(part)..edge(part + 1)).filter(|range| !range.is_empty())
}

struct Task<'a, M> {
    job: &'a Job<'a, M>,
    rows: Range<usize>,
    columns: Range<usize>,
    packed: &'a mut [Vec<f32>; 2],
}

impl WithSimd for Task<'_, Strassen> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        self.run(simd, Fused);
    }
}

impl<M: Method> Task<'_, M> {
    #[inline(always)]
    fn run<S: Simd>(self, simd: S, multiply: impl MultiplyAdd<S>) {
        let Self { job, rows, columns, packed: [left, right] } = self;
        let panels = job.panels;
        assert!(panels.tile_columns == TILE_VECTORS * S::F32_LANES);
        let (left, right) = (aligned(left, rows.len() * SPREAD_ROW), aligned(right, RIGHT_VALUES));

        let (strips, mut layout) = (panels.strips::<M>(columns.clone()), Layout::Spread);
        for (index, strip) in strips.iter().enumerate() {
            let (step, depths) = (&M::STEPS[strip.step], &strip.depths);
            if strip.columns.start == columns.start {
                layout = job.left.pack_left(step.left, rows.clone(), depths.clone(), left);
            }
            let right: [&[f32]; 2] = match &job.right {
                Right::Matrix(matrix) => {
                    matrix.pack_right::<S>(strip, right);
                    [right, &[]]
                }
                Right::Packed(values) => {
                    let next = strips.get(index + 1).map_or(0..0, |next| panels.span(next));
                    [&values[panels.span(strip)], &values[next]]
                }
            };
            let start = |&Term { quarter, sign }: &Term| Start {
                row: quarter[0] * job.rows + rows.start,
                column: quarter[1] * panels.columns + strip.columns.start,
                sign,
                first: depths.start == 0 && M::is_first(strip.step, quarter),
            };
            let starts: Vec<Start> = step.product.iter().map(start).collect();
            let size = [rows.len(), strip.columns.len(), depths.len()];
            // SAFETY: no other task has these rows and columns of any quarter, and the first pass
            // that reaches each is marked.
            unsafe {
                multiply_block((simd, multiply), (left, layout), right, size, &job.target, &starts)
            };
        }
    }
}

/// `len` values of the buffer that start on a cache line.
fn aligned(buffer: &mut Vec<f32>, len: usize) -> &mut [f32] {
    buffer.resize(buffer.len().max(len + CACHE_LINE), 0.0);
    let start = buffer.as_ptr().align_offset(CACHE_LINE * size_of::<f32>()).min(CACHE_LINE);
    &mut buffer[start..][..len]
}

/// Hints that the cache line at `address`, which need not be valid, will soon be used.
#[inline(always)]
fn prefetch(address: *const f32) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: SSE is part of x86-64, and a prefetch never faults.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

#[cfg(test)]
mod tests {
    use std::mem::MaybeUninit;

    use darboost_dsp_kernels::Seed;

    use super::*;

    pub(super) fn exact(left: Matrix, right: Matrix) -> Vec<f64> {
        let at = |matrix: Matrix, row: usize, column: usize| {
            f64::from(matrix.values[row * matrix.row_stride + column * matrix.column_stride])
        };
        let entry =
            |row, column| (0..left.columns).map(|k| at(left, row, k) * at(right, k, column)).sum();
        (0..left.rows * right.columns)
            .map(|index| entry(index / right.columns, index % right.columns))
            .collect()
    }

    fn with<S: Simd>(simd: S, left: Matrix, right: Matrix, bias: &[f32]) -> Vec<f32> {
        let mut values = vec![MaybeUninit::new(f32::NAN); left.rows * right.columns];
        let job = Job::<Strassen>::of_matrices(
            left,
            right,
            Target::fresh(&mut values, right.columns, Some(bias)),
            S::F32_LANES,
        );
        for [rows, columns] in job.tasks(1) {
            Task { job: &job, rows, columns, packed: &mut Default::default() }.with_simd(simd);
        }
        // SAFETY: every value was initialised above.
        values.into_iter().map(|value| unsafe { value.assume_init() }).collect()
    }

    #[test]
    fn every_shape_layout_and_vector_width_gives_the_product() {
        for (rows, depth, columns) in [(1, 1, 1), (13, 7, 3), (9, 1_101, 801), (2_401, 19, 37)] {
            let [left, right, bias] = [rows * depth, depth * columns, columns]
                .map(|len| Seed::new(len as u64).normal(len));
            for left in [
                Matrix::windows(&left, rows, depth, depth / 2),
                Matrix::new(&left, rows).transposed(),
            ] {
                for right in [Matrix::new(&right, columns), Matrix::new(&right, depth).transposed()]
                {
                    let sums = exact(left, right).into_iter().zip(bias.iter().cycle());
                    let expected: Vec<f32> = sums.map(|(sum, bias)| sum as f32 + bias).collect();
                    for actual in [
                        with(pulp::Scalar, left, right, &bias),
                        with(pulp::Scalar128b, left, right, &bias),
                        with(pulp::Scalar512b, left, right, &bias),
                    ] {
                        let tolerance = 1e-5 * (depth as f32).sqrt();
                        assert!(
                            actual.iter().zip(&expected).all(|(a, e)| (a - e).abs() < tolerance)
                        );
                    }
                }
            }
        }
    }

    #[test]
    fn a_large_product_is_accurate_and_the_same_on_any_number_of_threads() {
        let (left, right) = (Seed::new(1).normal(401 * 513), Seed::new(2).normal(513 * 515));
        let (left, right) = (Matrix::new(&left, 513), Matrix::new(&right, 513).transposed());
        assert!(pays(left, right));
        let on = |threads| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            pool.install(|| left.times(right))
        };
        let mut actual = on(1);
        assert!(actual == on(2) && actual == on(6));

        left.add_times(right, &mut actual, 515);
        let pairs = actual.into_iter().zip(exact(left, right));
        let squares: f64 = pairs.map(|(twice, sum)| (f64::from(twice) / 2.0 - sum).powi(2)).sum();
        let error = (squares / (401.0 * 515.0 * 513.0)).sqrt();
        println!("relative error {error:.1e}");
        assert!(error < 1e-6, "{error}");
    }
}
