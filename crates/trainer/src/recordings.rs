//! The decoded audio of a split that every epoch reads again.
//!
//! Recordings are kept in memory, in the order in which they are first read, until a limit is
//! reached. What is read never depends on what is kept.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use darboost_corpus::Trial;
use darboost_experiment::DataConfig;

use crate::{FileError, Result, hearing};

/// The most memory for the training split: 4.6 hours at 16 kHz.
pub(crate) const TRAIN_BYTES: usize = 1 << 30;
/// The most memory for the dev split's first windows.
pub(crate) const DEV_BYTES: usize = 256 << 20;

/// The trials' recordings at one rate, by their position.
pub(crate) struct Recordings<'a> {
    trials: &'a [Trial],
    data: DataConfig,
    max_samples: usize,
    starts: Vec<OnceLock<Box<[f32]>>>,
    lengths: Vec<OnceLock<usize>>,
    free_bytes: AtomicUsize,
}

impl<'a> Recordings<'a> {
    /// Holds up to `max_samples` of each recording, and `max_bytes` in all.
    pub(crate) fn new(
        trials: &'a [Trial],
        data: &DataConfig,
        max_samples: usize,
        max_bytes: usize,
    ) -> Self {
        Self {
            trials,
            data: data.clone(),
            max_samples,
            starts: vec![OnceLock::new(); trials.len()],
            lengths: vec![OnceLock::new(); trials.len()],
            free_bytes: max_bytes.into(),
        }
    }

    pub(crate) fn trials(&self) -> &'a [Trial] {
        self.trials
    }

    /// The first `max_samples` samples, or all if there are fewer.
    pub(crate) fn start(&self, position: usize) -> Result<Cow<'_, [f32]>> {
        match self.starts[position].get() {
            Some(samples) => Ok(Cow::Borrowed(samples)),
            None => Ok(self.keep(position, self.decode_start(position)?)),
        }
    }

    /// The whole recording, if it has fewer than `max_samples` samples. Of any other, only the part
    /// that `choose` gives for its length, in memory that does not depend on that length.
    pub(crate) fn whole_or_part(
        &self,
        position: usize,
        choose: impl FnOnce(usize) -> Range<usize>,
    ) -> Result<Cow<'_, [f32]>> {
        if let Some(samples) = self.starts[position].get() {
            return Ok(Cow::Borrowed(samples));
        }
        if let Some(&len) = self.lengths[position].get() {
            return Ok(self.decode_part(position, choose(len))?.into());
        }
        let samples = self.decode_start(position)?;
        if samples.len() < self.max_samples {
            return Ok(self.keep(position, samples));
        }
        let len = self.count_samples(position)?;
        self.lengths[position].get_or_init(|| len);
        Ok(self.decode_part(position, choose(len))?.into())
    }

    fn keep(&self, position: usize, samples: Vec<f32>) -> Cow<'_, [f32]> {
        let reserve = |free: usize| free.checked_sub(size_of_val(samples.as_slice()));
        match self.free_bytes.fetch_update(Relaxed, Relaxed, reserve) {
            // A copy, because the decoder's buffer has room to spare.
            Ok(_) => Cow::Borrowed(self.starts[position].get_or_init(|| samples[..].into())),
            Err(_) => Cow::Owned(samples),
        }
    }

    fn decode_start(&self, position: usize) -> Result<Vec<f32>> {
        Ok(hearing::open(&self.trials[position].path, &self.data)?.read(self.max_samples)?)
    }

    /// Headers cannot be trusted for this, and some formats have none.
    fn count_samples(&self, position: usize) -> Result<usize> {
        let mut reader = hearing::open(&self.trials[position].path, &self.data)?;
        let mut len = 0;
        while let Some(chunk) = reader.next_chunk()? {
            len += chunk.len();
        }
        Ok(len)
    }

    fn decode_part(&self, position: usize, part: Range<usize>) -> Result<Vec<f32>> {
        let path = &self.trials[position].path;
        let mut reader = hearing::open(path, &self.data)?;
        let (mut samples, mut n_read) = (Vec::with_capacity(part.len()), 0);
        while n_read < part.end {
            let Some(chunk) = reader.next_chunk()? else {
                return Err(FileError::Shortened.at(path));
            };
            let within = |index: usize| index.saturating_sub(n_read).min(chunk.len());
            samples.extend_from_slice(&chunk[within(part.start)..within(part.end)]);
            n_read += chunk.len();
        }
        Ok(samples)
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::batches::tests::write_trials;

    fn ramp(range: Range<usize>) -> Vec<f32> {
        range.map(|value| value as f32).collect()
    }

    #[test]
    fn recordings_are_kept_up_to_the_limit_and_are_the_same_either_way() {
        let folder = tempfile::tempdir().unwrap();
        let trials = write_trials(folder.path(), [30, 60, 40, 20].map(|len| ramp(0..len)));
        let recordings =
            Recordings::new(&trials, &DataConfig::default(), 50, 100 * size_of::<f32>());
        for (position, len) in [30, 50, 40, 20].into_iter().enumerate().cycle().take(8) {
            assert_eq!(recordings.start(position).unwrap(), ramp(0..len));
        }
        fs::remove_dir_all(&folder).unwrap();
        let is_kept = [0, 1, 2, 3].map(|position| recordings.start(position).is_ok());
        assert_eq!(is_kept, [true, true, false, true]);
    }

    #[test]
    fn a_long_recording_gives_the_chosen_part_and_is_not_kept() {
        let folder = tempfile::tempdir().unwrap();
        let trials = write_trials(folder.path(), [99, 20_000].map(|len| ramp(0..len)));
        let recordings = Recordings::new(&trials, &DataConfig::default(), 100, usize::MAX);
        assert_eq!(recordings.whole_or_part(0, |_| 0..1).unwrap(), ramp(0..99));
        for (from_end, len) in [(20_000, 5), (15_001, 9_000), (7, 7)] {
            let part = |total: usize| total - from_end..total - from_end + len;
            assert_eq!(recordings.whole_or_part(1, part).unwrap(), ramp(part(20_000)));
        }
        write_trials(folder.path(), [ramp(0..1), ramp(0..500)]);
        let error = recordings.whole_or_part(1, |len| len - 1..len).unwrap_err();
        assert!(error.to_string().contains("1.wav: has become shorter"), "{error}");
    }
}
