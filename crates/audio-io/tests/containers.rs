//! Joined, tagged, streamed and damaged files: each is read whole or refused, never read in part.
#![cfg(test)]

mod fuzz;

use std::fs;

use darboost_audio_io::{AudioErrorKind, read_native, read_start};
use symphonia::core::checksum::{Crc8Ccitt, Crc16Ansi};
use symphonia::core::io::Monitor;
use tempfile::NamedTempFile;

// Half a second each, from `fixtures/generate.sh`.
const MP3: &[u8] = include_bytes!("fixtures/tone.mp3");
const FLAC: &[u8] = include_bytes!("fixtures/tone.flac");
const VORBIS: &[u8] = include_bytes!("fixtures/tone.ogg");
const OPUS: &[u8] = include_bytes!("fixtures/tone.opus");
const LATE_OPUS: &[u8] = include_bytes!("fixtures/late.opus");
const WEBM: &[u8] = include_bytes!("fixtures/piped.webm");
const OGG_HEADER_PAGES: usize = 2;

fn save(bytes: &[u8]) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    file
}

fn read(bytes: &[u8]) -> Result<Vec<f32>, AudioErrorKind> {
    read_native(save(bytes).path()).map(|recording| recording.samples).map_err(|error| error.kind)
}

fn offsets_of(marker: &[u8], bytes: &[u8]) -> Vec<usize> {
    (0..bytes.len()).filter(|&at| bytes[at..].starts_with(marker)).collect()
}

fn id3v1() -> Vec<u8> {
    [b"TAG".as_slice(), &[b' '; 124], &[0xff]].concat()
}

#[test]
fn joined_mp3_files_are_read_whole() {
    let alone = read(MP3).unwrap();
    assert_eq!(alone.len(), 8_000);
    // The mark in front of UTF-16 text looks like the start of a frame.
    let id3v2 = b"ID3\x03\0\0\0\0\0\x11TIT2\0\0\0\x07\0\0\x01\xff\xfeT\0o\0".to_vec();
    for between in [Vec::new(), id3v1(), id3v2] {
        let joined = read(&[MP3, &between, MP3].concat()).unwrap();
        assert_eq!(joined[..8_000], alone);
        // The second part keeps its lead-in and padding.
        assert!(joined[8_000..].windows(6_000).any(|run| run == &alone[2_000..]));
    }
}

#[test]
fn an_mp3_file_with_no_count_is_not_cut_at_a_guessed_length() {
    // Silent mono frames of 576 samples at 16 kHz.
    let frame =
        |code: u8, n_bytes: usize| [vec![0xff, 0xf3, code, 0xc0], vec![0; n_bytes - 4]].concat();
    let falling_bitrate = [frame(0x88, 288).repeat(40), frame(0x18, 36).repeat(200)].concat();
    assert_eq!(read(&falling_bitrate).unwrap().len(), 240 * 576);
}

#[test]
fn chained_files_are_refused() {
    for (first, second) in
        [(VORBIS, VORBIS), (OPUS, OPUS), (VORBIS, OPUS), (WEBM, WEBM), (FLAC, FLAC)]
    {
        assert!(read(&[first, second].concat()).is_err());
    }
    // An encoder that writes to a pipe leaves the count of samples at zero.
    let mut piped = FLAC.to_vec();
    piped[22..26].fill(0);
    assert_eq!(read(&piped).unwrap(), read(FLAC).unwrap());
    assert!(read(&piped.repeat(2)).is_err());
    for second in [&OPUS[..40], &OPUS[1..]] {
        assert!(read(&[OPUS, second].concat()).is_err());
    }
    let message = read(&[OPUS, OPUS].concat()).unwrap_err().to_string();
    assert!(message.contains("in a chain"), "{message}");
}

#[test]
fn flac_is_read_whatever_its_header_says_of_block_sizes() {
    const SIZES_AT: usize = 8;
    let expected = read(FLAC).unwrap();
    let greatest = u16::from_be_bytes([FLAC[SIZES_AT + 2], FLAC[SIZES_AT + 3]]);
    let last = (expected.len() % usize::from(greatest)) as u16;
    for sizes in [[0, greatest], [last, greatest], [u16::MAX, greatest], [0, 0]] {
        let mut bytes = FLAC.to_vec();
        bytes[SIZES_AT..][..4].copy_from_slice(&sizes.map(u16::to_be_bytes).concat());
        assert_eq!(read(&bytes).unwrap(), expected, "{sizes:?}");
        assert!(read(&bytes[..bytes.len() - 3]).is_err(), "{sizes:?}");
    }
}

#[test]
fn flac_blocks_may_vary_in_size() {
    // Mono at 16 kHz in 16 bits, numbered by its first sample, and constant at half of full scale.
    let frame = |(first, n_samples): (u8, u8)| {
        let mut frame = vec![0xff, 0xf9, 0x65, 0x08, first, n_samples - 1];
        let (mut of_header, mut of_frame) = (Crc8Ccitt::new(0), Crc16Ansi::new(0));
        of_header.process_buf_bytes(&frame);
        frame.extend([of_header.crc(), 0, 0x40, 0]);
        of_frame.process_buf_bytes(&frame);
        [frame, of_frame.crc().to_be_bytes().to_vec()].concat()
    };
    // No block sizes, and no length.
    let header = [b"fLaC\x80\0\0\x22".as_slice(), &[0; 10], &FLAC[18..22], &[0; 20]].concat();
    let [first, second, third] = [(0, 20), (20, 50), (70, 30)].map(frame);
    assert_eq!(read(&[&header[..], &first, &second, &third].concat()).unwrap(), [0.5; 100]);
    assert!(read(&[header, first, third].concat()).is_err());
}

#[test]
fn a_damaged_flac_frame_is_an_error_as_soon_as_it_is_reached() {
    let frames = offsets_of(b"\xff\xf8", FLAC);
    let mut piped = FLAC.to_vec();
    piped[22..26].fill(0);
    for (good, frame) in [(FLAC, 0), (FLAC, 1), (&piped[..], 1)] {
        let mut damaged = good.to_vec();
        damaged[frames[frame] + 20] ^= 1;
        let error = read_start(save(&damaged).path(), 16_000, 2_000).unwrap_err();
        assert!(error.to_string().contains("a FLAC frame is damaged"), "{error}");
    }
}

#[test]
fn damage_to_any_ogg_page_is_an_error() {
    for good in [VORBIS, OPUS, LATE_OPUS] {
        let pages = [offsets_of(b"OggS", good), vec![good.len()]].concat();
        for (index, page) in pages.windows(2).enumerate().skip(OGG_HEADER_PAGES) {
            for at in [page[0], page[0] + 26, page[1] - 1] {
                let mut damaged = good.to_vec();
                damaged[at] ^= 0x10;
                assert!(read(&damaged).is_err(), "byte {at}");
            }
            if index > OGG_HEADER_PAGES {
                assert!(read(&[&good[..page[0]], &good[page[1]..]].concat()).is_err(), "{index}");
            }
        }
    }
}

#[test]
fn the_start_of_an_ogg_file_is_read_despite_later_damage() {
    let mut damaged = OPUS.to_vec();
    *damaged.last_mut().unwrap() ^= 1;
    assert_eq!(read_start(save(&damaged).path(), 48_000, 100).unwrap().len(), 100);
}

#[test]
fn ogg_streams_may_start_late() {
    assert_eq!(read(LATE_OPUS).unwrap(), read(OPUS).unwrap());
    for whole in [VORBIS, OPUS] {
        let pages = &offsets_of(b"OggS", whole)[OGG_HEADER_PAGES..];
        read(&[&whole[..pages[0]], &whole[pages[1]..]].concat()).unwrap();
    }
}

#[test]
fn webm_of_unknown_length_is_read_unless_it_is_cut() {
    // Browsers leave the length of each cluster unknown too.
    let mut from_browser = WEBM.to_vec();
    for at in offsets_of(b"\x1f\x43\xb6\x75", WEBM) {
        let length = &mut from_browser[at + 4..];
        let n_more = length[0].leading_zeros() as usize;
        length[0] = 0xff >> n_more;
        length[1..=n_more].fill(0xff);
    }
    for bytes in [WEBM, &from_browser] {
        assert!((24_000..24_960).contains(&read(bytes).unwrap().len()));
        assert!(matches!(read(&bytes[..bytes.len() - 3]), Err(AudioErrorKind::UnexpectedEnd)));
    }
}

#[test]
fn trailing_tags_change_nothing() {
    let ape = [b"APETAGEX\xd0\x07\0\0\x20\0\0\0".as_slice(), &[0; 16]].concat();
    for tag in [id3v1(), [ape.clone(), id3v1()].concat(), ape] {
        for plain in [FLAC, MP3, VORBIS] {
            assert_eq!(read(&[plain, &tag].concat()).unwrap(), read(plain).unwrap());
        }
        assert!(read(&[&FLAC[..FLAC.len() - 3], &tag].concat()).is_err());
    }
}

#[test]
fn a_flac_file_that_is_too_large_to_read_at_once_gives_the_same() {
    let (description, rest) = FLAC.split_at(42);
    let padding = [[1, 0x10, 0, 0].as_slice(), &vec![0; 0x10_0000]].concat();
    let large = [description, &padding, rest, &id3v1()].concat();
    assert_eq!(read(&large).unwrap(), read(FLAC).unwrap());
}
