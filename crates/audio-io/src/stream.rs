//! Reading a recording piece by piece, as mono or channel by channel.

use std::{
    fmt,
    ops::Range,
    path::{Path, PathBuf},
};

use crate::{
    AudioError, AudioErrorKind, MAX_WHOLE_SAMPLES, decode::Decoder, limits, resample::Resampler,
    silence::Levels,
};

/// The most that is allocated on a header's word alone.
const MAX_RESERVED_SAMPLES: u64 = 1 << 22;
/// Room for the packet that runs past the wanted length, so that it does not move the buffer.
const SPARE_SAMPLES: usize = 8192;

/// Streams a recording as mono, in memory that does not depend on its length.
///
/// ```
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("long.wav");
/// # darboost_audio_io::write_wav(&path, &[0.0; 44_100], 44_100)?;
/// let mut reader = darboost_audio_io::MonoReader::open(&path, 16_000)?;
/// let mut n_samples = 0;
/// while let Some(chunk) = reader.next_chunk()? {
///     n_samples += chunk.len();
/// }
/// assert_eq!(n_samples, 16_000);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct MonoReader(ChannelReader);

impl MonoReader {
    /// Reads the header, and prepares to give samples at `sample_rate_hz`.
    ///
    /// # Errors
    /// If the file is unreadable or unsupported, or either rate is out of range.
    pub fn open(path: &Path, sample_rate_hz: u32) -> Result<Self, AudioError> {
        ChannelReader::open_mono(path, sample_rate_hz).map(Self)
    }

    /// Leaves out the silence at both ends, as [`ChannelReader::trim_silence`] does.
    ///
    /// # Errors
    /// If the file is empty, or damaged anywhere.
    pub fn trim_silence(&mut self, range_db: f64) -> Result<Range<u64>, AudioError> {
        self.0.trim_silence(range_db)
    }

    /// The rate of the file itself.
    pub fn native_rate_hz(&self) -> u32 {
        self.0.native_rate_hz()
    }

    /// The next run of samples, or `None` at the end. Runs vary in length and are never empty.
    ///
    /// # Errors
    /// If the file turns out to be empty or damaged. An error ends the stream.
    pub fn next_chunk(&mut self) -> Result<Option<&[f32]>, AudioError> {
        Ok(self.0.next_chunk()?.map(|channels| channels[0].as_slice()))
    }

    /// The next `max_samples` samples in one piece, or all if there are fewer.
    ///
    /// # Errors
    /// If the file is empty or damaged up to there, or they are more than [`MAX_WHOLE_SAMPLES`].
    pub fn read(self, max_samples: usize) -> Result<Vec<f32>, AudioError> {
        let mut reader = self.0;
        let n_declared = reader.decoder.declared_samples.unwrap_or(0);
        let n_expected =
            reader.resamplers.first().map_or(n_declared, |r| r.output_length(n_declared));
        let n_expected =
            n_expected.min(reader.kept.end - reader.kept.start).min(max_samples as u64);
        if n_expected > MAX_WHOLE_SAMPLES as u64 {
            return Err(AudioErrorKind::DeclaredTooLong(n_declared).at(&reader.path));
        }
        // Decoded straight into the result, with no copy by way of chunks.
        reader.chunks[0].clear();
        reader.chunks[0]
            .reserve_exact(n_expected.min(MAX_RESERVED_SAMPLES) as usize + SPARE_SAMPLES);
        reader.fill(max_samples)?;
        let mut samples = reader.chunks.swap_remove(0);
        samples.truncate(max_samples);
        Ok(samples)
    }

    pub(crate) fn open_native(path: &Path) -> Result<Self, AudioError> {
        ChannelReader::new(path, None, Channels::Averaged).map(Self).map_err(|kind| kind.at(path))
    }
}

/// Streams all of a recording's channels in one pass, in memory that does not depend on its length.
///
/// ```
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("call.wav");
/// # darboost_audio_io::write_wav(&path, &[0.5; 16_000], 16_000)?;
/// let mut reader = darboost_audio_io::ChannelReader::open(&path, 16_000)?;
/// let mut energies = vec![0.0; reader.channels()];
/// while let Some(chunks) = reader.next_chunk()? {
///     for (energy, chunk) in energies.iter_mut().zip(chunks) {
///         *energy += chunk.iter().map(|sample| sample * sample).sum::<f32>();
///     }
/// }
/// assert_eq!(energies, [4_000.0]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct ChannelReader {
    path: PathBuf,
    decoder: Decoder,
    sample_rate_hz: u32,
    /// One for each chunk, or none when the file already has the wanted rate.
    resamplers: Vec<Resampler>,
    /// One for each channel, or one for their average.
    chunks: Vec<Vec<f32>>,
    /// The samples that are given, and how many have been given or left out so far.
    kept: Range<u64>,
    position: u64,
    is_finished: bool,
}

#[derive(Clone, Copy)]
enum Channels {
    Separate,
    Averaged,
}

impl ChannelReader {
    /// Reads the header, and prepares to give every channel at `sample_rate_hz`.
    ///
    /// # Errors
    /// If the file is unreadable or unsupported, or either rate is out of range.
    pub fn open(path: &Path, sample_rate_hz: u32) -> Result<Self, AudioError> {
        Self::new(path, Some(sample_rate_hz), Channels::Separate).map_err(|kind| kind.at(path))
    }

    /// A reader whose one channel is what [`MonoReader`] gives, for code that serves both cases.
    ///
    /// # Errors
    /// As for [`Self::open`].
    pub fn open_mono(path: &Path, sample_rate_hz: u32) -> Result<Self, AudioError> {
        Self::new(path, Some(sample_rate_hz), Channels::Averaged).map_err(|kind| kind.at(path))
    }

    /// Leaves out the silence at both ends: all before the first block of 20 ms, and after the
    /// last, whose level is within `range_db` of the loudest. Levels are those of the channels'
    /// average. Something is always kept, and of digital silence everything.
    ///
    /// It decodes the recording once, and returns which of its samples will be given.
    ///
    /// # Errors
    /// If the file is empty, or damaged anywhere.
    pub fn trim_silence(&mut self, range_db: f64) -> Result<Range<u64>, AudioError> {
        let mut whole = MonoReader::open(&self.path, self.sample_rate_hz)?;
        let mut levels = Levels::new(self.sample_rate_hz);
        while let Some(chunk) = whole.next_chunk()? {
            levels.push(chunk);
        }
        self.kept = levels.span(range_db);
        Ok(self.kept.clone())
    }

    /// The number of channels that are given, at least one.
    pub fn channels(&self) -> usize {
        self.chunks.len()
    }

    /// The rate of the file itself.
    pub fn native_rate_hz(&self) -> u32 {
        self.decoder.sample_rate_hz
    }

    /// The next run of samples of each channel, left first, or `None` at the end. The runs of one
    /// call have the same length, which varies and is never zero.
    ///
    /// # Errors
    /// If the file turns out to be empty or damaged. An error ends the stream.
    pub fn next_chunk(&mut self) -> Result<Option<&[Vec<f32>]>, AudioError> {
        self.chunks.iter_mut().for_each(Vec::clear);
        self.fill(1)?;
        Ok(Some(self.chunks.as_slice()).filter(|chunks| !chunks[0].is_empty()))
    }

    fn new(path: &Path, rate_hz: Option<u32>, channels: Channels) -> Result<Self, AudioErrorKind> {
        rate_hz.map(limits::check_rate).transpose()?;
        let decoder = Decoder::open(path)?;
        let n_chunks = match channels {
            Channels::Separate => decoder.n_channels,
            Channels::Averaged => 1,
        };
        let from_hz = decoder.sample_rate_hz;
        let resamplers = match rate_hz.filter(|&to_hz| to_hz != from_hz) {
            Some(to_hz) => {
                (0..n_chunks).map(|_| Resampler::new(from_hz, to_hz)).collect::<Result<_, _>>()?
            }
            None => Vec::new(),
        };
        Ok(Self {
            path: path.to_owned(),
            decoder,
            sample_rate_hz: rate_hz.unwrap_or(from_hz),
            resamplers,
            chunks: vec![Vec::new(); n_chunks],
            kept: 0..u64::MAX,
            position: 0,
            is_finished: false,
        })
    }

    /// Appends packets until the chunks have at least `min_samples`, or the file ends.
    fn fill(&mut self, min_samples: usize) -> Result<(), AudioError> {
        while !self.is_finished && self.chunks[0].len() < min_samples {
            let n_before = self.chunks[0].len();
            let has_more = self.append_packet();
            self.is_finished = !matches!(has_more, Ok(true));
            has_more.map_err(|kind| kind.at(&self.path))?;
            self.drop_unkept(n_before);
            limits::check_length(self.chunks[0].len()).map_err(|kind| kind.at(&self.path))?;
        }
        Ok(())
    }

    /// Takes what is not to be given out of the chunks' samples from `first` on, which are new.
    fn drop_unkept(&mut self, first: usize) {
        let n_new = (self.chunks[0].len() - first) as u64;
        let [start, end] = [self.kept.start, self.kept.end]
            .map(|edge| first + edge.saturating_sub(self.position).min(n_new) as usize);
        for chunk in &mut self.chunks {
            chunk.truncate(end);
            chunk.drain(first..start);
        }
        self.position += n_new;
        self.is_finished |= self.position >= self.kept.end;
    }

    /// Returns false at the end.
    fn append_packet(&mut self) -> Result<bool, AudioErrorKind> {
        let Some(channels) = self.decoder.next_packet()? else {
            for (resampler, chunk) in self.resamplers.iter_mut().zip(&mut self.chunks) {
                resampler.finish(chunk)?;
            }
            return Ok(false);
        };
        if channels.len() > self.chunks.len() {
            average_into_first(channels);
        }
        for (index, (chunk, channel)) in self.chunks.iter_mut().zip(channels).enumerate() {
            match self.resamplers.get_mut(index) {
                Some(resampler) => resampler.convert(channel, chunk)?,
                None => chunk.extend_from_slice(channel),
            }
        }
        Ok(true)
    }
}

fn average_into_first(channels: &mut [Vec<f32>]) {
    let n_channels = channels.len() as f32;
    if let [first, others @ ..] = channels {
        for other in others {
            first.iter_mut().zip(other).for_each(|(sum, sample)| *sum += *sample);
        }
        first.iter_mut().for_each(|sum| *sum /= n_channels);
    }
}

impl fmt::Debug for ChannelReader {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("ChannelReader").field("path", &self.path).finish_non_exhaustive()
    }
}
