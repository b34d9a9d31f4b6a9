//! When long work saves what it has.

use std::time::{Duration, Instant};

use darboost_experiment::Stop;

use crate::{Error, Result};

/// When an epoch or an evaluation is saved before its end.
#[derive(Clone, Debug)]
pub struct Saving {
    /// The time between saves, which is about the most that a crash can cost.
    pub interval: Duration,
    /// Once this is requested, work saves after the batch in hand and gives [`Error::Stopped`].
    pub stop: Stop,
}

impl Default for Saving {
    /// Every ten minutes. A large model's state takes many seconds to write.
    fn default() -> Self {
        Self { interval: Duration::from_secs(600), stop: Stop::default() }
    }
}

impl Saving {
    /// For work that begins now.
    pub(crate) fn timer(&self) -> Timer<'_> {
        self.stop.defer();
        Timer { saving: self, last_save: Instant::now() }
    }

    /// For a place where all is saved.
    pub(crate) fn end_if_stopped(&self) -> Result<()> {
        if self.stop.is_requested() { Err(Error::Stopped) } else { Ok(()) }
    }
}

pub(crate) struct Timer<'a> {
    saving: &'a Saving,
    last_save: Instant,
}

impl Timer<'_> {
    /// Saves if the interval is over, or before it gives [`Error::Stopped`].
    pub(crate) fn save_if_due(&mut self, save: impl FnOnce() -> Result<()>) -> Result<()> {
        if self.saving.stop.is_requested() || self.last_save.elapsed() >= self.saving.interval {
            save()?;
            self.last_save = Instant::now();
            self.saving.end_if_stopped()?;
        }
        Ok(())
    }
}
