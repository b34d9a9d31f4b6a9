//! Finding where a recording's sound starts and ends.

use std::ops::Range;

/// Levels are those of blocks of 20 ms.
const BLOCKS_PER_SECOND: u32 = 50;

/// The energy of each block of a stream.
pub(crate) struct Levels {
    block_samples: u64,
    energies: Vec<f64>,
    n_samples: u64,
}

impl Levels {
    pub(crate) fn new(sample_rate_hz: u32) -> Self {
        let block_samples = (sample_rate_hz / BLOCKS_PER_SECOND).into();
        Self { block_samples, energies: Vec::new(), n_samples: 0 }
    }

    pub(crate) fn push(&mut self, mut samples: &[f32]) {
        while !samples.is_empty() {
            let n_free = self.block_samples - self.n_samples % self.block_samples;
            let (part, rest) = samples.split_at(samples.len().min(n_free as usize));
            let energy: f64 = part.iter().map(|&sample| f64::from(sample).powi(2)).sum();
            match self.energies.last_mut() {
                Some(last) if n_free < self.block_samples => *last += energy,
                _ => self.energies.push(energy),
            }
            self.n_samples += part.len() as u64;
            samples = rest;
        }
    }

    /// The samples from the first block to the last that is within `range_db` of the loudest.
    pub(crate) fn span(&self, range_db: f64) -> Range<u64> {
        let loudest = self.energies.iter().copied().fold(0.0, f64::max);
        let floor = loudest / 10_f64.powf(range_db.max(0.0) / 10.0);
        let is_sound = |&energy: &f64| energy >= floor;
        let first = self.energies.iter().position(is_sound).unwrap_or(0) as u64;
        let end = self.energies.iter().rposition(is_sound).map_or(0, |last| last + 1) as u64;
        first * self.block_samples..self.n_samples.min(end * self.block_samples)
    }
}
