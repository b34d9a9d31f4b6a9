//! One piece of damage to a file. The donor is another sound file, to take parts from.

use std::ops::Range;

use crate::Random;

/// The values at which counts, lengths and offsets go wrong.
const INTEGERS: [u64; 14] = [
    0,
    1,
    2,
    0x7f,
    0xff,
    0x7fff,
    0xffff,
    1 << 24,
    0x7fff_ffff,
    1 << 31,
    0xffff_ffff,
    1 << 40,
    u64::MAX >> 1,
    u64::MAX,
];
const NUMBERS: [&str; 15] = [
    "0",
    "1",
    "2",
    "3",
    "-1",
    "0.5",
    "1,5",
    "65536",
    "4294967296",
    "9223372036854775807",
    "18446744073709551615",
    "1e308",
    "-1e-320",
    "nan",
    "inf",
];
const MARKS: [&str; 28] = [
    ",", ";", "\t", "|", " ", "\n", "\r", "\"", "'", "\\", "/", ".", "-", "=", ":", "#", "[", "]",
    "{", "}", "[]", "\"\"", "null", "\0", "\u{feff}", "\u{a0}", "İ", "e\u{301}",
];

pub(crate) fn of_bytes(bytes: &mut Vec<u8>, donor: &[u8], random: &mut Random) {
    // Headers are at the start, and trailers at the end.
    let near_edge = random.size(0..=bytes.len());
    let anywhere = random.int(0..=bytes.len());
    let at = *random.pick(&[near_edge, near_edge, bytes.len() - near_edge, anywhere, anywhere]);
    let (n_replaced, new) = match random.int(0..=11) {
        0..=2 => (1, Vec::from_iter(bytes.get(at).map(|byte| byte ^ (1 << random.int(0..=7))))),
        3 | 4 => (1, vec![random.int(0..=255) as u8]),
        5..=8 => {
            let width = *random.pick(&[1, 2, 4, 8]);
            let mut integer = random.pick(&INTEGERS).to_le_bytes()[..width].to_vec();
            if random.flag() {
                integer.reverse();
            }
            (width, integer)
        }
        9 | 10 => {
            let part = donor[run(donor, random)].to_vec();
            (*random.pick(&[0, part.len()]), part)
        }
        _ => (random.size(1..=bytes.len() + 1), Vec::new()),
    };
    bytes.splice(at..bytes.len().min(at + n_replaced), new);
}

pub(crate) fn of_text(bytes: &mut Vec<u8>, donor: &[u8], random: &mut Random) {
    let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || b"_-.".contains(byte);
    let is_line = |byte: &u8| *byte != b'\n';
    let (old, new): (_, &[u8]) = match random.int(0..=8) {
        0..=2 => (stretch(bytes, random, u8::is_ascii_digit), random.pick(&NUMBERS).as_bytes()),
        3 => (stretch(bytes, random, is_word), &donor[stretch(donor, random, is_word)]),
        4 => (stretch(bytes, random, is_line), &donor[stretch(donor, random, is_line)]),
        5 => (stretch(bytes, random, is_line), b""),
        6 => (stretch(bytes, random, is_word), random.pick(&MARKS).as_bytes()),
        7 => {
            let at = random.int(0..=bytes.len());
            (at..at, random.pick(&MARKS).as_bytes())
        }
        _ => return of_bytes(bytes, donor, random),
    };
    bytes.splice(old, new.iter().copied());
}

fn run(bytes: &[u8], random: &mut Random) -> Range<usize> {
    let start = random.int(0..=bytes.len());
    start..start + random.size(0..=bytes.len() - start)
}

/// A run of bytes that pass the test, as long as it goes. It is empty if there is none.
fn stretch(bytes: &[u8], random: &mut Random, test: impl Fn(&u8) -> bool) -> Range<usize> {
    let is_start = |&at: &usize| test(&bytes[at]) && (at == 0 || !test(&bytes[at - 1]));
    let starts: Vec<usize> = (0..bytes.len()).filter(is_start).collect();
    let start = if starts.is_empty() { 0 } else { *random.pick(&starts) };
    start..start + bytes[start..].iter().take_while(|byte| test(byte)).count()
}
