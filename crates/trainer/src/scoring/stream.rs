//! Many recordings as one stream of windows, in batches.

use std::collections::VecDeque;
use std::path::Path;
use std::slice;

use darboost_audio_io::{AudioError, ChannelReader};
use darboost_experiment::DataConfig;
use rayon::prelude::*;

use super::windows::{Cutter, Window};

/// Ends a batch that silence or bad files would otherwise let grow without limit.
const MAX_BATCH_EVENTS: usize = 1024;

/// One step through the recordings, in their order.
pub(super) enum Event {
    /// Track 0 is the average of the channels. Separate channels follow it, if there are several.
    Window { track: usize, window: Window },
    /// The recording is over, or cannot be read any further.
    End(Result<(), AudioError>),
}

/// Gives lists of events with up to `batch_size` windows to score. It has that many files open,
/// and holds a few windows of each.
pub(super) struct Batches<'a, P> {
    paths: slice::Iter<'a, P>,
    sources: VecDeque<Source<'a>>,
    format: Format<'a>,
    batch_size: usize,
}

/// How recordings are read and cut.
#[derive(Clone, Copy)]
pub(super) struct Format<'a> {
    pub(super) data: &'a DataConfig,
    pub(super) separates_channels: bool,
}

impl<'a, P> Batches<'a, P> {
    pub(super) fn new(paths: &'a [P], format: Format<'a>, batch_size: usize) -> Self {
        Self { paths: paths.iter(), sources: VecDeque::new(), format, batch_size }
    }
}

impl<'a, P: AsRef<Path>> Batches<'a, P> {
    fn next_event(&mut self) -> Option<Event> {
        if self.sources.front().is_none_or(|source| source.events.is_empty()) {
            // Short files are the usual case, so those that come next are decoded side by side.
            let paths = self.paths.by_ref().take(self.batch_size - self.sources.len());
            self.sources.extend(paths.map(|path| Source::new(path.as_ref())));
            self.sources.par_iter_mut().for_each(|source| source.read_ahead(self.format));
        }
        let event = self.sources.front_mut()?.events.pop_front()?;
        if matches!(event, Event::End(_)) {
            self.sources.pop_front();
        }
        Some(event)
    }
}

impl<P: AsRef<Path>> Iterator for Batches<'_, P> {
    type Item = Vec<Event>;

    fn next(&mut self) -> Option<Vec<Event>> {
        let (mut events, mut n_clips) = (Vec::new(), 0);
        while n_clips < self.batch_size
            && events.len() < MAX_BATCH_EVENTS
            && let Some(event) = self.next_event()
        {
            n_clips += usize::from(event.clip().is_some());
            events.push(event);
        }
        Some(events).filter(|events| !events.is_empty())
    }
}

impl Event {
    /// The samples to score, if it has any.
    pub(super) fn clip(&self) -> Option<&[f32]> {
        match self {
            Self::Window { window, .. } => window.samples.as_deref(),
            Self::End(_) => None,
        }
    }
}

/// One recording, opened when it is first read.
struct Source<'a> {
    path: &'a Path,
    open: Option<(ChannelReader, Vec<Cutter>)>,
    events: VecDeque<Event>,
}

impl<'a> Source<'a> {
    /// Enough to reach the end of a typical utterance.
    const EVENTS_AHEAD: usize = 3;

    fn new(path: &'a Path) -> Self {
        Self { path, open: None, events: VecDeque::new() }
    }

    fn read_ahead(&mut self, format: Format) {
        while self.events.len() < Self::EVENTS_AHEAD
            && !matches!(self.events.back(), Some(Event::End(_)))
        {
            if let Err(error) = self.read_chunk(format) {
                self.events.push_back(Event::End(Err(error)));
            }
        }
    }

    fn read_chunk(&mut self, format: Format) -> Result<(), AudioError> {
        let (reader, cutters) = match &mut self.open {
            Some(open) => open,
            None => self.open.insert(format.open(self.path)?),
        };
        let Some(channels) = reader.next_chunk()? else {
            for (track, cutter) in cutters.iter_mut().enumerate() {
                self.events.extend(cutter.finish().map(|window| Event::Window { track, window }));
            }
            self.events.push_back(Event::End(Ok(())));
            return Ok(());
        };
        let average = (channels.len() > 1).then(|| average(channels));
        for (track, (cutter, samples)) in
            cutters.iter_mut().zip(average.iter().chain(channels)).enumerate()
        {
            cutter.push(samples, |window| self.events.push_back(Event::Window { track, window }));
        }
        Ok(())
    }
}

impl Format<'_> {
    fn open(self, path: &Path) -> Result<(ChannelReader, Vec<Cutter>), AudioError> {
        let mut reader = match self.separates_channels {
            true => ChannelReader::open(path, self.data.sample_rate_hz)?,
            false => ChannelReader::open_mono(path, self.data.sample_rate_hz)?,
        };
        let n_tracks = reader.channels() + usize::from(reader.channels() > 1);
        let kept = self.data.trim_silence_db.map(|it| reader.trim_silence(it)).transpose()?;
        let cutter = Cutter::new(self.data.clip_samples, kept.map_or(0, |kept| kept.start));
        Ok((reader, vec![cutter; n_tracks]))
    }
}

fn average(channels: &[Vec<f32>]) -> Vec<f32> {
    let sum_at = |index| channels.iter().map(|channel| channel[index]).sum::<f32>();
    (0..channels[0].len()).map(|index| sum_at(index) / channels.len() as f32).collect()
}

#[cfg(test)]
mod tests {
    use darboost_dsp_kernels::Seed;

    use super::*;

    #[test]
    fn batches_are_full_across_files_and_little_is_read_ahead() {
        let folder = tempfile::tempdir().unwrap();
        let paths = [1, 1, 1, 1, 1, 90, 1, 2].map(|n_windows| {
            let path = folder.path().join(format!("{n_windows}.wav"));
            let noise = Seed::new(0).normal(8_000 * n_windows);
            darboost_audio_io::write_wav(&path, &noise, 16_000).unwrap();
            path
        });
        let data = DataConfig { clip_samples: 8_000, ..DataConfig::default() };
        let mut batches =
            Batches::new(&paths, Format { data: &data, separates_channels: false }, 4);
        let mut sizes = Vec::new();
        while let Some(events) = batches.next() {
            sizes.push(events.iter().filter_map(Event::clip).count());
            assert!(batches.sources.len() <= 4);
            assert!(batches.sources.iter().all(|source| source.events.len() <= 4));
        }
        assert_eq!(sizes, [&[4; 24][..], &[2]].concat());
    }
}
