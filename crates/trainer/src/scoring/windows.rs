//! Cutting a stream of samples into windows that cover it.

use std::ops::Range;

/// Silence is judged in blocks of this length: 16 ms at 16 kHz.
const BLOCK_SAMPLES: usize = 256;
/// The most that a silent block varies, peak to peak: -70 dBFS each way. That takes in 16-bit
/// dither and the idle codes of A-law, which has no zero.
const SILENT_SWING: f32 = 6.3e-4;

/// A stretch of one channel.
#[derive(Debug, PartialEq)]
pub(super) struct Window {
    /// Its place in the recording, in samples.
    pub(super) span: Range<u64>,
    /// How many of its samples are neither digital silence nor part of the window before.
    pub(super) sound_samples: usize,
    /// What to score, unless there is no such sound.
    pub(super) samples: Option<Vec<f32>>,
}

/// Cuts windows that follow each other without gaps. The last reaches back into the one before,
/// so that it is whole and ends with the recording. Only a recording that is shorter than a window
/// gives a short one.
#[derive(Clone)]
pub(super) struct Cutter {
    window_samples: usize,
    /// The last whole window, and then the samples that no window has covered.
    buffer: Vec<f32>,
    n_covered: u64,
    /// The samples of the recording in front of the first that is given.
    n_trimmed: u64,
}

impl Cutter {
    pub(super) fn new(window_samples: usize, n_trimmed: u64) -> Self {
        Self { window_samples, buffer: Vec::new(), n_covered: 0, n_trimmed }
    }

    /// Takes the next samples, and gives `emit` each window that they complete.
    pub(super) fn push(&mut self, mut samples: &[f32], mut emit: impl FnMut(Window)) {
        while let Some((missing, rest)) =
            samples.split_at_checked(self.window_samples - self.n_uncovered())
        {
            self.buffer.extend_from_slice(missing);
            emit(self.cut());
            samples = rest;
        }
        self.buffer.extend_from_slice(samples);
    }

    /// The window that covers the rest, if there is any.
    pub(super) fn finish(&mut self) -> Option<Window> {
        (self.n_uncovered() > 0).then(|| self.cut())
    }

    fn n_uncovered(&self) -> usize {
        self.buffer.len() - if self.n_covered == 0 { 0 } else { self.window_samples }
    }

    fn cut(&mut self) -> Window {
        let n_new = self.n_uncovered();
        self.buffer.drain(..self.buffer.len().saturating_sub(self.window_samples));
        self.n_covered += n_new as u64;

        let blocks = self.buffer[self.buffer.len() - n_new..].chunks(BLOCK_SAMPLES);
        let sound_samples = blocks.filter(|block| !is_silent(block)).map(<[f32]>::len).sum();
        let samples = (sound_samples > 0).then(|| self.buffer.clone());
        let len = samples.as_ref().map_or(n_new, Vec::len);
        let end = self.n_trimmed + self.n_covered;
        Window { span: end - len as u64..end, sound_samples, samples }
    }
}

fn is_silent(block: &[f32]) -> bool {
    let widen = |(low, high): (f32, f32), &sample| (low.min(sample), high.max(sample));
    let (low, high) = block.iter().fold((f32::INFINITY, f32::NEG_INFINITY), widen);
    high - low <= SILENT_SWING
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cut(samples: &[f32], window_samples: usize, chunk_samples: usize) -> Vec<Window> {
        let (mut cutter, mut windows) = (Cutter::new(window_samples, 0), Vec::new());
        for chunk in samples.chunks(chunk_samples) {
            cutter.push(chunk, |window| windows.push(window));
            assert!(cutter.buffer.len() < 2 * window_samples);
        }
        windows.extend(cutter.finish());
        windows
    }

    #[test]
    fn windows_cover_every_length_however_it_arrives() {
        for len in (2..=60).step_by(2) {
            let ramp: Vec<f32> = (0..len).map(|index| index as f32).collect();
            let windows = cut(&ramp, 10, 1);
            assert!([3, 10, 100].iter().all(|&chunk| cut(&ramp, 10, chunk) == windows));
            assert_eq!(windows.len(), ramp.len().div_ceil(10));
            assert_eq!(windows.iter().map(|it| it.sound_samples).sum::<usize>(), len);
            for (index, window) in windows.iter().enumerate() {
                let end = len.min(10 * (index + 1));
                let start = end.saturating_sub(10);
                assert_eq!(window.span, start as u64..end as u64);
                assert_eq!(window.samples.as_deref(), Some(&ramp[start..end]));
            }
        }
    }

    #[test]
    fn only_sound_counts() {
        let (sound, idle_alaw) = ([0.001, -0.001].repeat(128), [2.5e-4, -2.5e-4].repeat(256));
        let samples = [&idle_alaw[..], &[0.25; 512], &[0.0; 256], &sound, &[0.0; 100]].concat();
        let found: Vec<_> = cut(&samples, 512, 99)
            .into_iter()
            .map(|window| (window.span, window.sound_samples, window.samples.is_some()))
            .collect();
        let silent = |span| (span, 0, false);
        let sounding = (1024..1536, 256, true);
        assert_eq!(found, [silent(0..512), silent(512..1024), sounding, silent(1536..1636)]);
    }
}
