//! Recordings of noise, and drawing a passage from them.

use std::sync::Arc;

use darboost_dsp_kernels::Seed;
use rand::{Rng, seq::IndexedRandom};

/// The recordings that [`Corruption::Noise`](super::Corruption::Noise) draws from, at the rate of
/// the audio that they are added to. Clones share them.
#[derive(Clone, Debug, Default)]
pub struct NoiseBank {
    recordings: Arc<[Vec<f32>]>,
}

impl NoiseBank {
    /// Keeps the recordings that [have sound](Self::has_sound).
    pub fn new(recordings: impl IntoIterator<Item = Vec<f32>>) -> Self {
        Self { recordings: recordings.into_iter().filter(|it| Self::has_sound(it)).collect() }
    }

    /// Whether a recording is more than a constant. No gain brings silence to an SNR.
    pub fn has_sound(samples: &[f32]) -> bool {
        samples.windows(2).any(|pair| pair[0] != pair[1])
    }

    pub(super) fn is_empty(&self) -> bool {
        self.recordings.is_empty()
    }

    /// `len` samples from a random place in a random recording, which loops. It starts on a sample
    /// that is not zero, since many collections pad their recordings with silence.
    pub(super) fn passage(&self, len: usize, seed: Seed) -> Vec<f32> {
        let mut rng = seed.rng();
        let Some(recording) = self.recordings.choose(&mut rng) else { return Vec::new() };
        let onward = recording[rng.random_range(0..recording.len())..].iter();
        let looped = onward.chain(recording.iter().cycle()).copied();
        looped.skip_while(|&sample| sample == 0.0).take(len).collect()
    }
}
