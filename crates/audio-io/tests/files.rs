//! Reading and writing generated files, through the public API.
#![cfg(test)]

use std::{f64::consts::TAU, fs, io::Cursor, path::Path};

use darboost_audio_io::{
    AudioError, ChannelReader, MonoReader, has_audio_extension, read_mono, read_native, read_start,
    write_wav,
};
use hound::{SampleFormat, WavSpec, WavWriter};
use opus_pure::{Application, OggOpusWriter, OpusEncoder, OpusHead};
use tempfile::{NamedTempFile, TempDir};

// Byte offsets in the header of a 16-bit WAV file.
const RIFF_LENGTH_AT: usize = 4;
const FORMAT_AT: usize = 20;
const RATE_AT: usize = 24;
const DATA_AT: usize = 36;
const DATA_LENGTH_AT: usize = 40;
const HEADER_BYTES: usize = 44;

fn tone(frequency_hz: f64, rate_hz: u32, n_samples: usize) -> Vec<f32> {
    (0..n_samples)
        .map(|i| (TAU * frequency_hz * i as f64 / f64::from(rate_hz)).sin() as f32)
        .collect()
}

fn wav<S: hound::Sample + Copy>(samples: &[S], channels: u16, sample_rate: u32) -> Vec<u8> {
    let bits_per_sample = 8 * size_of::<S>() as u16;
    let sample_format = if bits_per_sample == 32 { SampleFormat::Float } else { SampleFormat::Int };
    let mut bytes = Cursor::new(Vec::new());
    let spec = WavSpec { channels, sample_rate, bits_per_sample, sample_format };
    let mut writer = WavWriter::new(&mut bytes, spec).unwrap();
    samples.iter().for_each(|&sample| writer.write_sample(sample).unwrap());
    writer.finalize().unwrap();
    bytes.into_inner()
}

fn patched(mut bytes: Vec<u8>, offsets: &[usize], value: u32) -> Vec<u8> {
    for &offset in offsets {
        bytes[offset..offset + 4].copy_from_slice(&value.to_le_bytes());
    }
    bytes
}

/// The name is wrong on purpose: only the content may count.
fn save(bytes: &[u8]) -> NamedTempFile {
    let file = NamedTempFile::with_suffix(".flac").unwrap();
    fs::write(&file, bytes).unwrap();
    file
}

fn read_at_16_khz(bytes: &[u8]) -> Result<Vec<f32>, AudioError> {
    read_mono(save(bytes).path(), 16_000)
}

fn read_channels(path: &Path, sample_rate_hz: u32) -> Vec<Vec<f32>> {
    let mut reader = ChannelReader::open(path, sample_rate_hz).unwrap();
    let mut channels = vec![Vec::new(); reader.channels()];
    while let Some(chunks) = reader.next_chunk().unwrap() {
        channels.iter_mut().zip(chunks).for_each(|(channel, chunk)| channel.extend(chunk));
    }
    channels
}

#[test]
fn channels_are_averaged() {
    let file = save(&wav(&[16_384_i16, 0, -32_768, -16_384], 2, 8_000));
    let recording = read_native(file.path()).unwrap();
    assert_eq!((recording.samples, recording.sample_rate_hz), (vec![0.25, -0.75], 8_000));
}

#[test]
fn resampling_has_no_delay() {
    for from_hz in [8_000, 11_025, 22_050, 44_100, 44_101, 48_000, 192_000] {
        let file = save(&wav(&tone(1000.0, from_hz, from_hz as usize * 3), 1, from_hz));
        for to_hz in [16_000, 11_025] {
            let samples = read_mono(file.path(), to_hz).unwrap();
            let ideal = tone(1000.0, to_hz, samples.len());
            // The tone's ends ring for half a filter, which is 0.5 s for rates with no common divisor.
            let middle = samples.len() / 4..samples.len() * 3 / 4;
            let error = middle.map(|i| (samples[i] - ideal[i]).abs()).fold(0.0, f32::max);
            assert!(error < 1e-5, "{from_hz} to {to_hz} Hz: {error}");
        }
    }
}

#[test]
fn resampling_removes_what_would_alias() {
    let samples = read_at_16_khz(&wav(&tone(8_200.0, 48_000, 12_000), 1, 48_000)).unwrap();
    assert!(samples[1000..3000].iter().all(|sample| sample.abs() < 1e-5));
}

#[test]
fn the_resampled_length_is_exact() {
    for (from_hz, to_hz) in [(48_000, 22_050), (44_100, 16_000), (8_000, 16_000)] {
        for n in [1, 2, 159, 160, 161, 320, 881, 882, 883, 1764, 1920, 5001] {
            let samples = read_mono(save(&wav(&vec![1_i16; n], 1, from_hz)).path(), to_hz).unwrap();
            let expected = (n * to_hz as usize).div_ceil(from_hz as usize);
            assert_eq!(samples.len(), expected, "{n} samples, {from_hz} to {to_hz} Hz");
        }
    }
}

#[test]
fn streams_and_starts_agree_with_the_whole() {
    for from_hz in [16_000, 44_100] {
        let file = save(&wav(&tone(440.0, from_hz, 30_001), 1, from_hz));
        let whole = read_mono(file.path(), 16_000).unwrap();

        let mut reader = MonoReader::open(file.path(), 16_000).unwrap();
        let mut streamed = Vec::new();
        while let Some(chunk) = reader.next_chunk().unwrap() {
            assert!((1..4096).contains(&chunk.len()));
            streamed.extend_from_slice(chunk);
        }
        assert_eq!(streamed, whole);

        for n in [1, 5_000, whole.len(), whole.len() + 1] {
            assert_eq!(read_start(file.path(), 16_000, n).unwrap(), whole[..n.min(whole.len())]);
        }
    }
}

#[test]
fn each_channel_reads_as_if_it_were_alone() {
    for from_hz in [16_000, 44_100] {
        let tones = [300.0, 700.0, 1_100.0].map(|hz| tone(hz, from_hz, 9_001));
        let interleaved: Vec<f32> = (0..3 * 9_001).map(|i| tones[i % 3][i / 3]).collect();
        let file = save(&wav(&interleaved, 3, from_hz));
        let alone = tones.map(|tone| read_at_16_khz(&wav(&tone, 1, from_hz)).unwrap());
        assert_eq!(read_channels(file.path(), 16_000), alone);
        assert_eq!(ChannelReader::open_mono(file.path(), 16_000).unwrap().channels(), 1);
    }
}

#[test]
fn trimming_keeps_the_blocks_from_the_first_loud_one_to_the_last() {
    const BLOCK: usize = 320;
    let blocks = [(0.0, 30), (0.004, 2), (0.5, 9), (0.0, 4), (0.006, 1), (0.001, 20)];
    let samples: Vec<f32> = blocks.iter().flat_map(|&(level, n)| vec![level; n * BLOCK]).collect();
    let trimmed = |samples: &[f32], range_db| {
        let file = save(&wav(samples, 1, 16_000));
        let mut reader = MonoReader::open(file.path(), 16_000).unwrap();
        reader.trim_silence(range_db).unwrap();
        reader.read(usize::MAX).unwrap()
    };
    for (range_db, first, end) in [(0.0, 32, 41), (40.0, 32, 46), (45.0, 30, 46), (60.0, 30, 66)] {
        assert_eq!(trimmed(&samples, range_db), samples[first * BLOCK..end * BLOCK], "{range_db}");
    }
    assert_eq!(trimmed(&[0.0; 999], 40.0), [0.0; 999]);
}

#[test]
fn any_length_and_rates_stream_and_trim_to_a_part_of_the_whole() {
    const RATES_HZ: [u32; 6] = [1_000, 8_000, 11_025, 16_000, 44_100, 96_000];
    darboost_fuzz::cases(60, |random| {
        let (from_hz, to_hz) = (*random.pick(&RATES_HZ), *random.pick(&RATES_HZ));
        let [before, sound, after] = [0, 1, 0].map(|least| random.size(least..=3_000));
        let mono = [vec![0.0; before], vec![0.5_f32; sound], vec![0.0; after]].concat();
        let stereo: Vec<f32> = mono.iter().flat_map(|&sample| [sample; 2]).collect();
        let file = save(&wav(&stereo, 2, from_hz));
        let whole = read_mono(file.path(), to_hz).unwrap();
        assert_eq!(whole.len(), (mono.len() * to_hz as usize).div_ceil(from_hz as usize));

        let mut reader = ChannelReader::open(file.path(), to_hz).unwrap();
        let kept = reader.trim_silence(30.0).unwrap();
        let mut right = Vec::<f32>::new();
        while let Some(chunks) = reader.next_chunk().unwrap() {
            right.extend(&chunks[1]);
        }
        assert!(!right.is_empty());
        assert_eq!(right, whole[kept.start as usize..kept.end as usize]);
    });
}

/// A mono file at 16 kHz of the given codec, with `extension` after the common format fields.
fn wav_of_codec(tag: u8, extension: &[u8], data: &[u8]) -> Vec<u8> {
    let mut format = wav::<i8>(&[], 1, 16_000)[FORMAT_AT..DATA_AT].to_vec();
    format[0] = tag;
    let chunk = |id: &[u8], body: &[u8]| {
        [id, &(body.len() as u32).to_le_bytes(), body, &[0][..body.len() % 2]].concat()
    };
    let chunks = [chunk(b"fmt ", &[&format, extension].concat()), chunk(b"note", b"odd")];
    chunk(b"RIFF", &[b"WAVE".as_slice(), &chunks.concat(), &chunk(b"data", data)].concat())
}

#[test]
fn companded_files_are_read_whatever_the_length_of_their_format() {
    // The largest and smallest magnitudes in the tables of G.711.
    let laws = [(6, [0xaa, 0x55], [32_256.0, -8.0]), (7, [0x80, 0x7e], [32_124.0, -8.0])];
    for (tag, codes, values) in laws {
        for extension in [&[][..], &[0, 0], &[2, 0, 8, 0]] {
            let samples = read_at_16_khz(&wav_of_codec(tag, extension, &codes)).unwrap();
            assert_eq!(samples, values.map(|value| value / 32_768.0));
        }
    }
}

#[test]
fn the_extensible_form_reads_as_the_plain_one() {
    const BLOCK_BYTES_AT: usize = 32;
    const GUID_TAIL: &[u8] = b"\0\0\0\0\0\x10\0\x80\0\0\xaa\0\x38\x9b\x71";
    // Zeros make a valid ADPCM block header.
    let data: Vec<u8> = [0; 8].into_iter().chain(8..64).collect();
    for (tag, extension_bytes, block_bytes, bits) in
        [(6, 0, 1, 8), (7, 0, 1, 8), (0x11, 2, 64, 4), (2, 32, 64, 4)]
    {
        let sized = |file| patched(file, &[BLOCK_BYTES_AT], bits << 16 | block_bytes);
        let own = vec![0; extension_bytes.into()];
        let plain = wav_of_codec(tag, &[&[extension_bytes, 0], own.as_slice()].concat(), &data);
        let start = [22 + extension_bytes, 0, 0, 0, 4, 0, 0, 0, tag];
        let mut extensible = wav_of_codec(0xfe, &[&start, GUID_TAIL, &own].concat(), &data);
        extensible[FORMAT_AT + 1] = 0xff;
        let expected = read_at_16_khz(&sized(plain)).unwrap();
        assert_eq!(read_at_16_khz(&sized(extensible)).unwrap(), expected, "{tag}");
    }
}

#[test]
fn rf64_takes_its_length_from_the_ds64_chunk() {
    let rf64 = |data_bytes: u64| {
        let plain = patched(wav(&[8_192_i16; 3_000], 1, 16_000), &[DATA_LENGTH_AT], u32::MAX);
        let start = b"RF64\xff\xff\xff\xffWAVEds64\x1c\0\0\0".as_slice();
        let trailer = b"note\x04\0\0\0text";
        [start, &[0; 8], &data_bytes.to_le_bytes(), &[0; 12], &plain[12..], trailer].concat()
    };
    assert_eq!(read_at_16_khz(&rf64(6_000)).unwrap(), [0.25; 3_000]);
    let message = read_at_16_khz(&rf64(10_000_000_000)).unwrap_err().to_string();
    assert!(message.contains("declares 5000000000 samples"), "{message}");
}

#[test]
fn opus_keeps_its_channels_timing_length_and_gain() {
    const FRAME_SAMPLES: usize = 960;
    const N_SAMPLES: usize = 10_000;
    let tones = [440.0, 1_000.0].map(|hz| tone(hz, 48_000, 11 * FRAME_SAMPLES));
    let interleaved: Vec<f32> =
        (0..22 * FRAME_SAMPLES).map(|i| tones[i % 2][i / 2] / 4.0).collect();
    let mut encoder = OpusEncoder::new(48_000, 2, Application::Audio).unwrap();
    encoder.bitrate_bps = 256_000;
    let mut head = OpusHead::for_encoder(&encoder, 48_000);
    head.output_gain_q8 = (256.0 * 20.0 * 4.0_f32.log10()) as i16;
    let mut n_left = N_SAMPLES + usize::from(head.pre_skip);
    let file = save(&[]);
    let mut writer = OggOpusWriter::new(file.as_file(), head).unwrap();
    for frame in interleaved.chunks(2 * FRAME_SAMPLES) {
        let mut packet = [0; 1_500];
        let n_bytes = encoder.encode(frame, FRAME_SAMPLES, &mut packet).unwrap();
        let duration = n_left.min(FRAME_SAMPLES);
        writer.write_packet_with_duration(&packet[..n_bytes], duration as u32).unwrap();
        n_left -= duration;
    }
    writer.finish().unwrap();

    let channels = read_channels(file.path(), 48_000);
    assert_eq!(channels.iter().map(Vec::len).collect::<Vec<_>>(), [N_SAMPLES; 2]);
    for (channel, tone) in channels.iter().zip(&tones) {
        // A shift of one sample would leave 0.057 or more.
        let error = (2_000..N_SAMPLES).map(|i| (channel[i] - tone[i]).abs()).fold(0.0, f32::max);
        assert!(error < 0.04, "{error}");
    }
}

#[test]
fn codecs_that_are_not_read_are_named() {
    let cases = [
        ([b"#!AMR\n".as_slice(), &[0x3c; 640]].concat(), "(AMR)"),
        ([b"#!AMR-WB\n".as_slice(), &[0x44; 610]].concat(), "(AMR-WB)"),
        (include_bytes!("fixtures/silence.3gp").to_vec(), "(AMR)"),
        (include_bytes!("fixtures/six.m4a").to_vec(), "AAC with more than two channels"),
        (wav_of_codec(0x31, &[], &[0; 65]), "(GSM 06.10)"),
        (wav_of_codec(0xee, &[], &[0; 65]), "(WAV codec 0x00ee)"),
    ];
    for (bytes, expected) in cases {
        let message = read_at_16_khz(&bytes).unwrap_err().to_string();
        assert!(message.contains(expected) && message.contains("ffmpeg -i"), "{message}");
    }
}

#[test]
fn reading_the_start_stops_early() {
    let mut samples = vec![0.5_f32; 20_000];
    samples[19_000] = f32::NAN;
    let file = save(&wav(&samples, 1, 16_000));
    assert_eq!(read_start(file.path(), 16_000, 100).unwrap(), [0.5; 100]);
}

#[test]
fn a_wav_file_of_unstated_length_is_read_to_its_end() {
    let piped =
        patched(wav(&[8_192_i16; 3_000], 1, 16_000), &[RIFF_LENGTH_AT, DATA_LENGTH_AT], u32::MAX);
    assert_eq!(read_at_16_khz(&piped).unwrap(), [0.25; 3_000]);
}

#[test]
fn bad_files_are_named_with_their_cause() {
    let good = wav(&[1_i16; 3_000], 1, 16_000);
    let late_nan = [vec![0.0; 2_000], vec![f32::NAN]].concat();
    let overstated = patched(good.clone(), &[RIFF_LENGTH_AT], 4_000_000_036);
    let with_no_channels = patched(good.clone(), &[FORMAT_AT], 1);
    let cases = [
        (Vec::new(), "no audio"),
        (wav::<i16>(&[], 1, 16_000), "no audio"),
        (b"path,label\n".repeat(50), "not in a supported audio format"),
        (good[..30].to_vec(), "truncated"),
        (good[..HEADER_BYTES + 4_000].to_vec(), "2000 of the 3000 samples"),
        (patched(overstated, &[DATA_LENGTH_AT], 4_000_000_000), "declares 2000000000 samples"),
        (with_no_channels, "cannot be decoded"),
        (wav(&late_nan, 1, 16_000), "sample 2000 is NaN"),
        (wav(&[1e30_f32], 1, 16_000), "sample 0 is 1e30"),
        (patched(good.clone(), &[RATE_AT], 1), "1 Hz is outside"),
        (patched(good.clone(), &[RATE_AT], u32::MAX), "4294967295 Hz is outside"),
    ];
    for (bytes, expected) in cases {
        let file = save(&bytes);
        let message = read_mono(file.path(), 16_000).unwrap_err().to_string();
        assert!(message.starts_with(file.path().to_str().unwrap()), "{message}");
        assert!(message.contains(expected), "expected {expected:?} in {message:?}");
    }
    assert!(read_mono(save(&good).path(), 0).unwrap_err().to_string().contains("0 Hz is outside"));
    let folder = TempDir::new().unwrap();
    assert!(read_native(folder.path()).unwrap_err().to_string().contains("not a regular file"));
}

#[test]
fn no_damaged_header_panics() {
    let good = wav(&[1_i16; 100], 2, 16_000);
    for offset in 0..HEADER_BYTES {
        for value in [0, 0xff, u32::MAX] {
            if let Ok(recording) =
                read_native(save(&patched(good.clone(), &[offset], value)).path())
            {
                assert!(!recording.samples.is_empty());
            }
        }
    }
}

#[test]
fn writing_is_exact_and_leaves_one_ordinary_file() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("out.wav");
    let samples = [0.1, -1.5, f32::MIN_POSITIVE];
    write_wav(&path, &[0.0], 8_000).unwrap();
    write_wav(&path, &samples, 22_050).unwrap();
    for (refused, rate_hz) in [(&[f32::NAN][..], 22_050), (&[], 22_050), (&[0.0], 0)] {
        assert!(write_wav(&path, refused, rate_hz).is_err());
    }
    assert_eq!(read_mono(&path, 22_050).unwrap(), samples);
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);

    let ordinary = fs::File::create(folder.path().join("ordinary")).unwrap();
    assert_eq!(
        fs::metadata(&path).unwrap().permissions(),
        ordinary.metadata().unwrap().permissions()
    );
}

#[test]
fn extensions_match_in_any_case() {
    let matches =
        ["a.wav", "b.FLAC", "c.txt", "wav"].map(|name| has_audio_extension(Path::new(name)));
    assert_eq!(matches, [true, true, false, false]);
    for name in ["a.mov", "a.m4b", "a.m4v", "a.mkv", "a.ogv"] {
        assert!(has_audio_extension(Path::new(name)), "{name}");
    }
}
