//! The FFT behind convolution, on the widest vectors that the processor has.
//!
//! A convolution only multiplies spectra bin by bin, so the bins may stay in any order. That, and
//! keeping real and imaginary parts apart, leaves few shuffles: two radix-4 passes deal the points
//! out to 16 interleaved transforms, and the remaining passes treat every lane alike.

mod zip;

use std::cell::RefCell;
use std::collections::HashMap;
use std::f64::consts::TAU;
use std::rc::Rc;

use pulp::Simd;

use self::zip::Zip;
use crate::Scratch;

/// The transforms that run side by side.
const INTERLEAVED: usize = 16;

thread_local! {
    static TWIDDLES: RefCell<HashMap<usize, Rc<Twiddles>>> = RefCell::default();
}

/// Complex points: the real parts, then the imaginary ones.
#[derive(Clone, Debug)]
pub(crate) struct Block(Scratch);

impl Block {
    /// Keeps the two parts out of each other's cache sets.
    const GAP: usize = 2 * Scratch::CACHE_LINE;

    fn stale(size: usize) -> Self {
        Self(Scratch::stale(2 * size + Self::GAP))
    }

    #[inline(always)]
    pub(crate) fn parts(&self) -> [&[f32]; 2] {
        let size = (self.0.len() - Self::GAP) / 2;
        [&self.0[..size], &self.0[size + Self::GAP..][..size]]
    }

    #[inline(always)]
    pub(crate) fn parts_mut(&mut self) -> [&mut [f32]; 2] {
        let size = (self.0.len() - Self::GAP) / 2;
        let (re, im) = self.0.split_at_mut(size);
        [re, &mut im[Self::GAP..][..size]]
    }

    pub(crate) fn clear(&mut self) {
        self.0.fill(0.0);
    }

    /// Moves the first `len` imaginary parts behind as many real ones, and returns them all.
    pub(crate) fn join(&mut self, len: usize) -> &[f32] {
        let start = self.parts()[0].len() + Self::GAP;
        self.0.copy_within(start..start + len, len);
        &self.0[..2 * len]
    }
}

/// Unscaled transforms of one size. Only [`Self::inverse`] knows the order of a spectrum's bins.
pub(crate) struct Fft {
    twiddles: Rc<Twiddles>,
    spare: Block,
}

impl Fft {
    /// `size` is a power of two, and at least 64.
    pub(crate) fn new(size: usize) -> Self {
        assert!(size.is_power_of_two() && size >= 4 * INTERLEAVED);
        let twiddles = TWIDDLES.with_borrow_mut(|known| {
            Rc::clone(known.entry(size).or_insert_with(|| Rc::new(Twiddles::new(size))))
        });
        Self { twiddles, spare: Block::stale(size) }
    }

    pub(crate) fn size(&self) -> usize {
        self.spare.parts()[0].len()
    }

    /// A block of zeros.
    pub(crate) fn block(&self) -> Block {
        let mut block = Block::stale(self.size());
        block.clear();
        block
    }

    pub(crate) fn forward(&mut self, samples: &Block, spectrum: &mut Block) {
        self.run(Job::Forward(samples, spectrum));
    }

    pub(crate) fn inverse(&mut self, block: &mut Block) {
        self.run(Job::Inverse(block));
    }

    fn run(&mut self, job: Job) {
        match pulp::Arch::new() {
            #[cfg(target_arch = "x86_64")]
            pulp::Arch::V4(simd) => self.run_on(simd, job),
            #[cfg(target_arch = "x86_64")]
            pulp::Arch::V3(simd) => self.run_on(simd, job),
            _ => self.run_on(pulp::Scalar128b, job),
        }
    }

    fn run_on<S: Zip>(&mut self, simd: S, job: Job) {
        let (Twiddles { dealing, shared }, spare) = (&*self.twiddles, &mut self.spare);
        simd.vectorize(
            #[inline(always)]
            move || match job {
                Job::Forward(samples, spectrum) => {
                    let passes = Passes::<S, false>(simd);
                    passes.deal(samples, spare, &dealing[0]);
                    passes.deal(spare, spectrum, &dealing[1]);
                    for twiddles in shared {
                        passes.radix_4(spectrum, twiddles);
                    }
                    passes.last_radix_2(spectrum);
                }
                Job::Inverse(block) => {
                    let passes = Passes::<S, true>(simd);
                    passes.last_radix_2(block);
                    for twiddles in shared.iter().rev() {
                        passes.radix_4(block, twiddles);
                    }
                    passes.deal(block, spare, &dealing[1]);
                    passes.deal(spare, block, &dealing[0]);
                }
            },
        );
    }
}

enum Job<'a> {
    Forward(&'a Block, &'a mut Block),
    Inverse(&'a mut Block),
}

/// The factors of each butterfly's second, third and fourth output.
struct Twiddles {
    /// For each of the two passes that deal, with a value for each lane.
    dealing: [[Block; 3]; 2],
    /// For each later pass.
    shared: Vec<Vec<[[f32; 2]; 3]>>,
}

impl Twiddles {
    fn new(size: usize) -> Self {
        let root = |power: usize, len: usize| {
            let (sin, cos) = (-TAU * power as f64 / len as f64).sin_cos();
            [cos as f32, sin as f32]
        };
        let dealing = [1, 4].map(|transforms| {
            [1, 2, 3].map(|output| {
                let mut block = Block::stale(size / 4);
                let [re, im] = block.parts_mut();
                for (index, (re, im)) in re.iter_mut().zip(im).enumerate() {
                    [*re, *im] = root(index / transforms * output, size / transforms);
                }
                block
            })
        });
        let lengths = std::iter::successors(Some(size / INTERLEAVED), |len| Some(len / 4));
        let shared = lengths.take_while(|&len| len >= 4).map(|len| {
            (0..len / 4).map(|index| [1, 2, 3].map(|output| root(index * output, len))).collect()
        });
        Self { dealing, shared: shared.collect() }
    }
}

/// A vector of points, as its real and imaginary parts.
type Points<S> = [<S as Simd>::f32s; 2];

/// The passes of the forward transform, or with `INVERSE` their adjoints.
#[derive(Clone, Copy)]
struct Passes<S, const INVERSE: bool>(S);

impl<S: Zip, const INVERSE: bool> Passes<S, INVERSE> {
    /// Butterflies between the quarters of `source`, whose four outputs become neighbours.
    #[inline(always)]
    fn deal(self, source: &Block, target: &mut Block, twiddles: &[Block; 3]) {
        let quarter = Self::vectors(&twiddles[0])[0].len();
        let ([re, im], [target_re, target_im]) = (Self::vectors(source), Self::vectors_mut(target));
        let twiddles =
            [Self::vectors(&twiddles[0]), Self::vectors(&twiddles[1]), Self::vectors(&twiddles[2])];
        for index in 0..quarter {
            let apart = [index, index + quarter, index + 2 * quarter, index + 3 * quarter];
            let together = [4 * index, 4 * index + 1, 4 * index + 2, 4 * index + 3];
            let (from, to) = if INVERSE { (together, apart) } else { (apart, together) };
            let [a, b, c] = twiddles;
            let factors = [
                [a[0][index], a[1][index]],
                [b[0][index], b[1][index]],
                [c[0][index], c[1][index]],
            ];
            let mut parts = [gather(re, from), gather(im, from)];
            if !INVERSE {
                parts = self.butterfly(parts, factors);
            }
            parts = [self.interleave(parts[0]), self.interleave(parts[1])];
            if INVERSE {
                parts = self.butterfly(parts, factors);
            }
            scatter(target_re, to, parts[0]);
            scatter(target_im, to, parts[1]);
        }
    }

    /// Butterflies between the quarters of every transform of `4 * twiddles.len()` points.
    #[inline(always)]
    fn radix_4(self, block: &mut Block, twiddles: &[[[f32; 2]; 3]]) {
        let (row, [re, im]) = (INTERLEAVED / S::F32_LANES, Self::vectors_mut(block));
        let quarter = twiddles.len() * row;
        for (re, im) in re.chunks_exact_mut(4 * quarter).zip(im.chunks_exact_mut(4 * quarter)) {
            for index in 0..quarter {
                let [a, b, c] = twiddles[index / row];
                let factors = [self.splat(a), self.splat(b), self.splat(c)];
                let at = [index, index + quarter, index + 2 * quarter, index + 3 * quarter];
                let parts = self.butterfly([gather(re, at), gather(im, at)], factors);
                scatter(re, at, parts[0]);
                scatter(im, at, parts[1]);
            }
        }
    }

    /// What is left of a size that is not a power of four.
    #[inline(always)]
    fn last_radix_2(self, block: &mut Block) {
        if block.parts()[0].len().ilog2().is_multiple_of(2) {
            return;
        }
        let row = INTERLEAVED / S::F32_LANES;
        for part in Self::vectors_mut(block) {
            for pair in part.chunks_exact_mut(2 * row) {
                for index in 0..row {
                    let (a, b) = (pair[index], pair[index + row]);
                    (pair[index], pair[index + row]) =
                        (self.0.add_f32s(a, b), self.0.sub_f32s(a, b));
                }
            }
        }
    }

    /// A transform of four points, then their twiddles. Its adjoint is the same steps in reverse,
    /// with real and imaginary parts exchanged.
    #[inline(always)]
    fn butterfly(self, [re, im]: [[S::f32s; 4]; 2], factors: [Points<S>; 3]) -> [[S::f32s; 4]; 2] {
        if INVERSE {
            let [im, re] = self.four_points(self.twiddle([im, re], factors));
            return [re, im];
        }
        self.twiddle(self.four_points([re, im]), factors)
    }

    #[inline(always)]
    fn four_points(self, [re, im]: [[S::f32s; 4]; 2]) -> [[S::f32s; 4]; 2] {
        let ([a_re, b_re], [c_re, d_re]) =
            (self.two_points(re[0], re[2]), self.two_points(re[1], re[3]));
        let ([a_im, b_im], [c_im, d_im]) =
            (self.two_points(im[0], im[2]), self.two_points(im[1], im[3]));
        let ([re0, re2], [re1, re3]) = (self.two_points(a_re, c_re), self.two_points(b_re, d_im));
        let ([im0, im2], [im3, im1]) = (self.two_points(a_im, c_im), self.two_points(b_im, d_re));
        [[re0, re1, re2, re3], [im0, im1, im2, im3]]
    }

    #[inline(always)]
    fn two_points(self, a: S::f32s, b: S::f32s) -> [S::f32s; 2] {
        [self.0.add_f32s(a, b), self.0.sub_f32s(a, b)]
    }

    #[inline(always)]
    fn twiddle(
        self,
        [mut re, mut im]: [[S::f32s; 4]; 2],
        factors: [Points<S>; 3],
    ) -> [[S::f32s; 4]; 2] {
        let simd = self.0;
        for point in 1..4 {
            let ([cos, sin], x, y) = (factors[point - 1], re[point], im[point]);
            re[point] = self.mul_add(x, cos, simd.neg_f32s(simd.mul_f32s(y, sin)));
            im[point] = self.mul_add(x, sin, simd.mul_f32s(y, cos));
        }
        [re, im]
    }

    /// Fused only on the wide vectors, which have the instruction. Elsewhere that is a call a lane.
    #[inline(always)]
    fn mul_add(self, a: S::f32s, b: S::f32s, c: S::f32s) -> S::f32s {
        if S::F32_LANES > 4 {
            return self.0.mul_add_f32s(a, b, c);
        }
        self.0.add_f32s(self.0.mul_f32s(a, b), c)
    }

    /// Takes a lane from each vector in turn, or with `INVERSE` undoes that.
    #[inline(always)]
    fn interleave(self, [a, b, c, d]: [S::f32s; 4]) -> [S::f32s; 4] {
        if INVERSE {
            let ([e, f], [g, h]) = (self.0.zip::<INVERSE>([a, b]), self.0.zip::<INVERSE>([c, d]));
            let ([a, c], [b, d]) = (self.0.zip::<INVERSE>([e, g]), self.0.zip::<INVERSE>([f, h]));
            return [a, b, c, d];
        }
        let ([e, g], [f, h]) = (self.0.zip::<INVERSE>([a, c]), self.0.zip::<INVERSE>([b, d]));
        let ([a, b], [c, d]) = (self.0.zip::<INVERSE>([e, f]), self.0.zip::<INVERSE>([g, h]));
        [a, b, c, d]
    }

    #[inline(always)]
    fn splat(self, [re, im]: [f32; 2]) -> Points<S> {
        [self.0.splat_f32s(re), self.0.splat_f32s(im)]
    }

    #[inline(always)]
    fn vectors(block: &Block) -> [&[S::f32s]; 2] {
        let [re, im] = block.parts();
        [S::as_simd_f32s(re).0, S::as_simd_f32s(im).0]
    }

    #[inline(always)]
    fn vectors_mut(block: &mut Block) -> [&mut [S::f32s]; 2] {
        let [re, im] = block.parts_mut();
        [S::as_mut_simd_f32s(re).0, S::as_mut_simd_f32s(im).0]
    }
}

#[inline(always)]
fn gather<V: Copy>(vectors: &[V], [a, b, c, d]: [usize; 4]) -> [V; 4] {
    [vectors[a], vectors[b], vectors[c], vectors[d]]
}

#[inline(always)]
fn scatter<V: Copy>(vectors: &mut [V], [a, b, c, d]: [usize; 4], values: [V; 4]) {
    [vectors[a], vectors[b], vectors[c], vectors[d]] = values;
}

#[cfg(test)]
mod tests {
    use rustfft::num_complex::Complex64;

    use super::*;
    use crate::Seed;

    fn points(block: &Block) -> Vec<Complex64> {
        let [re, im] = block.parts();
        re.iter().zip(im).map(|(&re, &im)| Complex64::new(re.into(), im.into())).collect()
    }

    fn check_against_rustfft(simd: impl Zip) {
        for size in [64, 128, 1024, 2048] {
            let mut fft = Fft::new(size);
            let (mut samples, mut block) = (fft.block(), fft.block());
            // The spectrum of a delay by one sample tells which bin is where.
            samples.parts_mut()[0][1] = 1.0;
            fft.run_on(simd, Job::Forward(&samples, &mut block));
            let bin = |point: &Complex64| {
                (size as f64 * (1.0 - point.arg() / TAU)).round() as usize % size
            };
            let bins: Vec<usize> = points(&block).iter().map(bin).collect();

            for (seed, part) in (1..).zip(samples.parts_mut()) {
                part.copy_from_slice(&Seed::new(seed).normal(size));
            }
            let mut expected = points(&samples);
            rustfft::FftPlanner::new().plan_fft_forward(size).process(&mut expected);
            fft.run_on(simd, Job::Forward(&samples, &mut block));
            for (point, bin) in points(&block).into_iter().zip(bins) {
                assert!((point - expected[bin]).norm() < 1e-6 * (size as f64).sqrt());
            }
            fft.run_on(simd, Job::Inverse(&mut block));
            for (point, sample) in points(&block).into_iter().zip(points(&samples)) {
                assert!((point / size as f64 - sample).norm() < 2e-6);
            }
        }
    }

    #[test]
    fn every_vector_width_gives_the_spectrum_and_inverts_it() {
        check_against_rustfft(pulp::Scalar128b);
        #[cfg(target_arch = "x86_64")]
        if let Some(simd) = pulp::x86::V3::try_new() {
            check_against_rustfft(simd);
        }
        #[cfg(target_arch = "x86_64")]
        if let Some(simd) = pulp::x86::V4::try_new() {
            check_against_rustfft(simd);
        }
    }
}
