//! The transforms of overlap-save convolution.
//!
//! A real filter treats real and imaginary parts alike, so each complex FFT carries two blocks of
//! real samples. That costs what two real FFTs do, without their untangling passes.

use rustfft::num_complex::Complex32;

use crate::fft::{Block, Fft};
use crate::{add_scaled, vectorized};

impl Fft {
    /// The size at which overlap wastes at most a quarter of each transform.
    pub(crate) fn size_for(taps: usize) -> usize {
        (4 * taps.saturating_sub(1)).next_power_of_two().max(1024)
    }

    /// The spectrum that filters a block and advances it by `advance` samples. It holds the division
    /// by the size, which the transforms leave out.
    pub(crate) fn response(&mut self, taps: &[f32], advance: usize) -> Block {
        let (mut block, mut response) = (self.block(), self.block());
        let [samples, _] = block.parts_mut();
        for start in [0, self.size()] {
            add_at(samples, start as isize - advance as isize, (self.size() as f32).recip(), taps);
        }
        self.forward(&block, &mut response);
        response
    }
}

/// Where two blocks lie in a signal, which is zero beyond its ends.
#[derive(Clone, Copy)]
pub(crate) struct Pair {
    pub(crate) start: isize,
    /// From the start of the first block to the start of the second.
    pub(crate) hop: usize,
    pub(crate) len: usize,
}

impl Pair {
    /// Copies the two blocks into the real and imaginary parts of `block`, and zeroes the rest.
    pub(crate) fn load(self, signal: &[f32], block: &mut Block) {
        for (start, part) in self.starts().into_iter().zip(block.parts_mut()) {
            let (before, rest) = part.split_at_mut(start.min(0).unsigned_abs().min(self.len));
            let inside = signal.get(start.max(0).unsigned_abs()..).unwrap_or_default();
            let (filled, after) = rest.split_at_mut(inside.len().min(self.len - before.len()));
            before.fill(0.0);
            filled.copy_from_slice(&inside[..filled.len()]);
            after.fill(0.0);
        }
    }

    /// The adjoint of [`Self::load`].
    pub(crate) fn add_to(self, signal: &mut [f32], block: &Block) {
        for (start, part) in self.starts().into_iter().zip(block.parts()) {
            add_at(signal, start, 1.0, &part[..self.len]);
        }
    }

    fn starts(self) -> [isize; 2] {
        [self.start, self.start + self.hop as isize]
    }
}

/// Adds `factor * values` from `start` on, as far as they fall inside the signal.
fn add_at(signal: &mut [f32], start: isize, factor: f32, values: &[f32]) {
    let signal = signal.get_mut(start.max(0).unsigned_abs()..).unwrap_or_default();
    add_scaled(signal, factor, values.get(start.min(0).unsigned_abs()..).unwrap_or_default());
}

/// `target[n] = combine(target[n], left[n], right[n])`.
#[inline(always)]
pub(crate) fn combine(
    target: &mut Block,
    left: &Block,
    right: &Block,
    combine: impl Fn(Complex32, Complex32, Complex32) -> Complex32,
) {
    #[inline(always)]
    fn points(block: &Block) -> impl Iterator<Item = (&f32, &f32)> {
        let [re, im] = block.parts();
        re.iter().zip(im)
    }
    vectorized! {
        let [re, im] = target.parts_mut();
        let point = |(&re, &im)| Complex32::new(re, im);
        for (((re, im), left), right) in re.iter_mut().zip(im).zip(points(left)).zip(points(right)) {
            Complex32 { re: *re, im: *im } = combine(Complex32::new(*re, *im), point(left), point(right));
        }
    }
}

/// The product of the two blocks that `left` carries with the two that `right` does.
#[inline(always)]
pub(crate) fn by_part(left: Complex32, right: Complex32) -> Complex32 {
    Complex32::new(left.re * right.re, left.im * right.im)
}
