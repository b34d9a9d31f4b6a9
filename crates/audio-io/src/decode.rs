//! A file of any format to runs of samples, channel by channel, at the file's own rate.

use std::{
    fs::{self, File},
    io::{BufRead, BufReader, Cursor, ErrorKind, Read, Seek},
    path::{Path, PathBuf},
};

use symphonia::core::{
    codecs::audio::{
        AudioCodecParameters, AudioDecoder,
        well_known::{CODEC_ID_AAC, CODEC_ID_OPUS},
    },
    errors::Error,
    formats::{
        FormatId, FormatReader, Track, TrackType,
        probe::Hint,
        well_known::{
            FORMAT_ID_AIFF, FORMAT_ID_FLAC, FORMAT_ID_ISOMP4, FORMAT_ID_MKV, FORMAT_ID_MP1,
            FORMAT_ID_MP2, FORMAT_ID_MP3, FORMAT_ID_OGG, FORMAT_ID_WAVE,
        },
    },
    io::{MediaSource, MediaSourceStream, ReadOnlySource},
    packet::Packet,
    units::Duration,
};

use crate::{
    AudioErrorKind, flac, flac::FrameOrder, limits, matroska, matroska::Ending, mp4,
    ogg::CheckedPages, opus, opus::Opus, panics::guarded, tags, tags::WithoutId3v2, unsupported,
    wave,
};

/// A FLAC file of up to this size, as most of a corpus are, is read at once. That saves a dozen
/// system calls.
const SMALL_FILE_BYTES: u64 = 256 << 10;

pub(crate) struct Decoder {
    path: PathBuf,
    format: Box<dyn FormatReader>,
    codec: Codec,
    track_id: u32,
    pub(crate) sample_rate_hz: u32,
    pub(crate) n_channels: usize,
    /// The length in the header, for formats where that is exact.
    pub(crate) declared_samples: Option<u64>,
    decoded_samples: u64,
    flac_order: Option<FrameOrder>,
    latest_timestamp: Option<i64>,
    /// Whether a packet has started no later than the one before it.
    has_rewound: bool,
    /// Samples at the start that are still to be dropped.
    priming_samples: u64,
    /// What the encoder says it added at the end.
    padding_samples: u64,
    channels: Vec<Vec<f32>>,
}

impl Decoder {
    pub(crate) fn open(path: &Path) -> Result<Self, AudioErrorKind> {
        let (format, long_samples) = open_format(path)?;
        let format_id = format.format_info().format;
        let (track, parameters) = format
            .default_track(TrackType::Audio)
            .and_then(|track| Some((track, track.codec_params.as_ref()?.audio()?)))
            .ok_or_else(|| {
                reopen_mp4(path, format_id)
                    .and_then(unsupported::mp4_codec)
                    .unwrap_or_else(|| unsupported::named("no audio track in a known codec"))
            })?;
        let codec = Codec::new(parameters, format_id)?;
        let (sample_rate_hz, n_channels) = codec
            .rate_hz_and_channels()
            .ok_or_else(|| unsupported::named("no sample rate or no channels"))?;
        limits::check_rate(sample_rate_hz)?;

        Ok(Self {
            path: path.to_owned(),
            track_id: track.id,
            padding_samples: track.padding.unwrap_or(0).into(),
            declared_samples: long_samples.or(exact_length(format_id, track)),
            priming_samples: reopen_mp4(path, format_id)
                .and_then(|file| edited_start_samples(file, track, sample_rate_hz))
                .unwrap_or(codec.priming_samples()),
            flac_order: (codec.max_packet_samples().filter(|_| format_id == FORMAT_ID_FLAC))
                .map(|block_samples| FrameOrder::new(block_samples, track.num_frames.is_some())),
            format,
            codec,
            sample_rate_hz,
            n_channels,
            decoded_samples: 0,
            latest_timestamp: None,
            has_rewound: false,
            channels: Vec::new(),
        })
    }

    /// The next packet's samples, which may be none, for each channel. `None` at the end.
    pub(crate) fn next_packet(&mut self) -> Result<Option<&mut [Vec<f32>]>, AudioErrorKind> {
        let Some(packet) = self.next_of_track()? else {
            return self.check_complete().map(|()| None);
        };
        self.flac_order.as_mut().map(|order| order.check(&packet)).transpose()?;
        let timestamp = Some(packet.pts.get());
        self.has_rewound |= timestamp <= self.latest_timestamp;
        self.latest_timestamp = timestamp;
        let rate_hz = guarded(|| self.codec.decode(&packet, &mut self.channels))?;
        let (before, now) =
            ((self.sample_rate_hz, self.n_channels), (rate_hz, self.channels.len()));
        if now != before {
            let describe = |(rate_hz, n_channels)| format!("{n_channels} channels at {rate_hz} Hz");
            let change = format!("it changes from {} to {}", describe(before), describe(now));
            return Err(AudioErrorKind::Unsupported(change));
        }
        let n_decoded = self.channels[0].len() as u64;
        let n_dropped = self.priming_samples.min(n_decoded);
        for channel in &mut self.channels {
            channel.drain(..n_dropped as usize);
            limits::check_samples(channel, self.decoded_samples)?;
        }
        self.priming_samples -= n_dropped;
        self.decoded_samples += n_decoded - n_dropped;
        Ok(Some(&mut self.channels))
    }

    fn next_of_track(&mut self) -> Result<Option<Packet>, AudioErrorKind> {
        let format_id = self.format.format_info().format;
        loop {
            match guarded(|| self.format.next_packet().map_err(cause)) {
                Ok(Some(packet)) if packet.track_id != self.track_id => {}
                // Symphonia trims away all that follows the frames which the first tag counts.
                // What lies beyond the encoder's padding is audio that was appended.
                Ok(Some(mut packet))
                    if format_id == FORMAT_ID_MP3
                        && packet.trim_end.get() > self.padding_samples =>
                {
                    packet.trim_end = Duration::ZERO;
                    return Ok(Some(packet));
                }
                // A WAV file that was written to a pipe has no length, and just stops.
                Err(AudioErrorKind::UnexpectedEnd) if format_id == FORMAT_ID_WAVE => {
                    return Ok(None);
                }
                end @ (Ok(None) | Err(AudioErrorKind::UnexpectedEnd))
                    if format_id == FORMAT_ID_MKV =>
                {
                    return match matroska::ending(BufReader::new(File::open(&self.path)?))? {
                        Ending::Whole => Ok(None),
                        Ending::Ragged => end,
                        Ending::Chained => Err(unsupported::chain()),
                    };
                }
                result => return result,
            }
        }
    }

    fn check_complete(&self) -> Result<(), AudioErrorKind> {
        let found_samples = self.decoded_samples;
        let is_flac = self.format.format_info().format == FORMAT_ID_FLAC;
        match self.declared_samples {
            Some(declared_samples) if found_samples < declared_samples => {
                Err(AudioErrorKind::Truncated { declared_samples, found_samples })
            }
            // Symphonia gives only some frames of a FLAC file that was appended.
            declared if is_flac && self.has_rewound && declared != Some(found_samples) => {
                Err(unsupported::chain())
            }
            _ if found_samples == 0 => Err(AudioErrorKind::Empty),
            _ => Ok(()),
        }
    }
}

enum Codec {
    Symphonia(Box<dyn AudioDecoder>),
    Opus(Box<Opus>),
}

impl Codec {
    fn new(parameters: &AudioCodecParameters, format: FormatId) -> Result<Self, AudioErrorKind> {
        if parameters.codec == CODEC_ID_OPUS {
            let header = parameters.extra_data.as_deref().unwrap_or_default();
            let read_u16 =
                if format == FORMAT_ID_ISOMP4 { u16::from_be_bytes } else { u16::from_le_bytes };
            return Ok(Self::Opus(Box::new(Opus::new(header, read_u16)?)));
        }
        let codecs = symphonia::default::get_codecs();
        if codecs.get_audio_decoder(parameters.codec).is_none() {
            return Err(unsupported::codec(parameters.codec));
        }
        match guarded(|| codecs.make_audio_decoder(parameters, &Default::default()).map_err(cause))
        {
            Err(AudioErrorKind::Unsupported(_)) if parameters.codec == CODEC_ID_AAC => {
                Err(unsupported::aac())
            }
            decoder => decoder.map(Self::Symphonia),
        }
    }

    /// The codec's own configuration overrides what the container says.
    fn rate_hz_and_channels(&self) -> Option<(u32, usize)> {
        match self {
            Self::Opus(opus) => Some((opus::SAMPLE_RATE_HZ, opus.channels())),
            Self::Symphonia(decoder) => {
                let parameters = decoder.codec_params();
                // Most decoders lay out their buffer from the start; MP3's waits for a packet.
                let counts = [
                    decoder.last_decoded().num_planes(),
                    parameters.channels.as_ref().map_or(0, |channels| channels.count()),
                ];
                Some((parameters.sample_rate?, counts.into_iter().find(|&count| count > 0)?))
            }
        }
    }

    /// The most samples in a packet, if the codec says.
    fn max_packet_samples(&self) -> Option<u64> {
        match self {
            Self::Opus(_) => None,
            Self::Symphonia(decoder) => decoder.codec_params().max_frames_per_packet,
        }
    }

    /// The lead-in that the codec leaves to its caller to drop.
    fn priming_samples(&self) -> u64 {
        match self {
            Self::Opus(opus) => opus.priming_samples.into(),
            Self::Symphonia(_) => 0,
        }
    }

    /// Replaces `channels` with the packet's samples, and returns their rate.
    fn decode(
        &mut self,
        packet: &Packet,
        channels: &mut Vec<Vec<f32>>,
    ) -> Result<u32, AudioErrorKind> {
        match self {
            Self::Opus(opus) => opus.decode(packet, channels).map(|()| opus::SAMPLE_RATE_HZ),
            Self::Symphonia(decoder) => {
                let audio = decoder.decode(packet).map_err(cause)?;
                audio.copy_to_vecs_planar(channels);
                Ok(audio.spec().rate())
            }
        }
    }
}

/// The container's reader, and the length of a WAV file that is too long for it to know.
fn open_format(path: &Path) -> Result<(Box<dyn FormatReader>, Option<u64>), AudioErrorKind> {
    // Asked first, because opening a pipe can block for ever.
    let metadata = fs::metadata(path)?;
    if !metadata.is_file() {
        return Err(AudioErrorKind::NotAFile);
    }
    if metadata.len() == 0 {
        return Err(AudioErrorKind::Empty);
    }
    let mut file = BufReader::new(File::open(path)?);
    let start = file.fill_buf()?;
    if let Some(refusal) = unsupported::signature(start) {
        return Err(refusal);
    }
    if wave::is_wave(start) {
        let (restated, long_samples) = wave::restate(file)?;
        return Ok((probe(ReadOnlySource::new(restated))?, long_samples));
    }
    if flac::is_flac(start) {
        if metadata.len() > SMALL_FILE_BYTES {
            return Ok((open_flac(file)?, None));
        }
        let mut bytes = vec![0; metadata.len() as usize];
        file.read_exact(&mut bytes)?;
        return Ok((open_flac(Cursor::new(bytes))?, None));
    }
    let mut file = file.into_inner();
    let untagged_bytes = tags::untagged_bytes(&mut file)?;
    let format = probe(file)?;
    // Tags may come first, so only a probe tells which filter the bytes need.
    let reopen = || File::open(path).map(BufReader::new);
    let format = match format.format_info().format {
        // Unable to seek, Symphonia does not guess a length from the size and stop there.
        FORMAT_ID_MP1 | FORMAT_ID_MP2 | FORMAT_ID_MP3 => {
            probe(ReadOnlySource::new(WithoutId3v2::new(reopen()?.take(untagged_bytes))))?
        }
        FORMAT_ID_FLAC if untagged_bytes < metadata.len() => {
            probe(ReadOnlySource::new(reopen()?.take(untagged_bytes)))?
        }
        FORMAT_ID_OGG => probe(ReadOnlySource::new(CheckedPages::new(reopen()?)))?,
        _ => format,
    };
    Ok((format, None))
}

fn open_flac(
    mut file: impl Read + Seek + Send + Sync + 'static,
) -> Result<Box<dyn FormatReader>, AudioErrorKind> {
    let untagged_bytes = tags::untagged_bytes(&mut file)?;
    probe(ReadOnlySource::new(flac::restate(file, untagged_bytes)?))
}

fn probe(source: impl MediaSource + 'static) -> Result<Box<dyn FormatReader>, AudioErrorKind> {
    let stream = MediaSourceStream::new(Box::new(source), Default::default());
    let probe = symphonia::default::get_probe();
    guarded(|| {
        probe.probe(&Hint::new(), stream, Default::default(), Default::default()).map_err(cause)
    })
}

fn reopen_mp4(path: &Path, format: FormatId) -> Option<BufReader<File>> {
    (format == FORMAT_ID_ISOMP4).then(|| File::open(path).ok())?.map(BufReader::new)
}

/// The track's length, unless it is an estimate or counts padding that the decoder drops.
fn exact_length(format: FormatId, track: &Track) -> Option<u64> {
    let is_exact = match format {
        FORMAT_ID_WAVE | FORMAT_ID_AIFF | FORMAT_ID_FLAC => true,
        // The delay comes from the encoder's tag. Without it, the length counts padding.
        FORMAT_ID_MP3 => track.delay.is_some(),
        _ => false,
    };
    track.num_frames.filter(|_| is_exact)
}

/// The encoder's lead-in by an MP4 file's edit list, which Symphonia does not apply.
fn edited_start_samples(file: BufReader<File>, track: &Track, sample_rate_hz: u32) -> Option<u64> {
    let units_per_second = u64::from(track.time_base?.denom.get());
    Some(mp4::start_time(file, track.id)?.checked_mul(sample_rate_hz.into())? / units_per_second)
}

fn cause(error: Error) -> AudioErrorKind {
    match error {
        Error::IoError(cause) => match cause.into() {
            // This is how bits that run out are reported, and a seek to an absurd offset.
            AudioErrorKind::Io(cause)
                if matches!(cause.kind(), ErrorKind::Other | ErrorKind::InvalidInput) =>
            {
                AudioErrorKind::Malformed(cause.to_string())
            }
            kind => kind,
        },
        Error::Unsupported(what) => unsupported::named(what),
        Error::ResetRequired => unsupported::chain(),
        Error::DecodeError(what) => AudioErrorKind::Malformed(what.to_owned()),
        other => AudioErrorKind::Malformed(other.to_string()),
    }
}
