//! Every container, damaged at random.

use darboost_audio_io::{AudioErrorKind, MAX_AMPLITUDE, read_native};
use symphonia::core::{checksum::Crc32, io::Monitor};
use tempfile::NamedTempFile;

use crate::{FLAC, MP3, OPUS, VORBIS, WEBM, id3v1, offsets_of};

/// Gives each page the checksum of what it now holds, so that damage gets through to the codec.
fn reseal_ogg_pages(bytes: &mut [u8]) {
    let starts = [offsets_of(b"OggS", bytes), vec![bytes.len()]].concat();
    for page in starts.windows(2).filter(|page| page[1] - page[0] > 26) {
        let page = &mut bytes[page[0]..page[1]];
        page[22..26].fill(0);
        let mut checksum = Crc32::new(0);
        checksum.process_buf_bytes(page);
        page[22..26].copy_from_slice(&checksum.crc().to_le_bytes());
    }
}

#[test]
fn fuzzed_audio_gives_samples_or_an_error_that_names_the_file() {
    let id3v2 = b"ID3\x03\0\0\0\0\0\x0dTIT2\0\0\0\x03\0\0\0To".as_slice();
    let ape = [b"APETAGEX\xd0\x07\0\0\x20\0\0\0".as_slice(), &[0; 16]].concat();
    let tagged = [MP3, FLAC].map(|audio| [id3v2, audio, &ape, &id3v1()].concat());
    let samples = [
        MP3,
        FLAC,
        VORBIS,
        OPUS,
        WEBM,
        &tagged[0],
        &tagged[1],
        include_bytes!("../fixtures/short.m4a"),
        include_bytes!("../fixtures/silence.3gp"),
        include_bytes!("../fixtures/short.caf"),
        include_bytes!("../fixtures/short.aiff"),
        include_bytes!("../fixtures/short.wav"),
        include_bytes!("../fixtures/short.rf64.wav"),
    ];
    let file = NamedTempFile::with_prefix("fuzzed-audio-").unwrap();
    darboost_fuzz::binary(1_500, &samples, |mut bytes| {
        reseal_ogg_pages(&mut bytes);
        darboost_fuzz::replace(file.path(), &bytes);
        let result = read_native(file.path());
        match &result {
            Ok(recording) => {
                assert!(!recording.samples.is_empty());
                assert!(recording.samples.iter().all(|sample| sample.abs() <= MAX_AMPLITUDE));
            }
            Err(error) => {
                assert_eq!(error.path, file.path());
                assert!(!matches!(error.kind, AudioErrorKind::Io(_)), "{error}");
            }
        }
        result.is_ok()
    });
}
