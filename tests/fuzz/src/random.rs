//! The values of one case.

use std::ops::RangeInclusive;

use rand::{Rng, SeedableRng, seq::SliceRandom};
use rand_chacha::ChaCha8Rng;

/// A stream of random values that follows from the number of its case.
pub struct Random(ChaCha8Rng);

impl Random {
    pub(crate) fn new(case: u64) -> Self {
        Self(ChaCha8Rng::seed_from_u64(case))
    }

    /// Any whole number of the range, each as likely as the next.
    pub fn int(&mut self, range: RangeInclusive<usize>) -> usize {
        self.0.random_range(range)
    }

    /// A whole number of the range, with each order of magnitude as likely as the next.
    pub fn size(&mut self, range: RangeInclusive<usize>) -> usize {
        let (least, greatest) = range.into_inner();
        let above = ((greatest - least + 2) as f64).powf(self.0.random()) as usize - 1;
        greatest.min(least + above)
    }

    /// Any number of the range.
    pub fn real(&mut self, range: RangeInclusive<f64>) -> f64 {
        self.0.random_range(range)
    }

    /// True or false.
    pub fn flag(&mut self) -> bool {
        self.0.random()
    }

    /// One of the items, of which there must be some.
    pub fn pick<'a, T>(&mut self, items: &'a [T]) -> &'a T {
        &items[self.0.random_range(0..items.len())]
    }

    /// Puts the items into any order.
    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        items.shuffle(&mut self.0);
    }
}
