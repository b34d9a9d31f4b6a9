//! Seeded property tests and fuzzing, for the tests of the other crates.
//!
//! Every run has the same cases, numbered from 0. `DARBOOST_FUZZ=N` runs N times as many, and
//! `DARBOOST_FUZZ_FROM=N` starts at case N, as a failure suggests.

mod mutation;
mod random;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::{env, fs};

pub use random::Random;

const FACTOR: &str = "DARBOOST_FUZZ";
const FIRST: &str = "DARBOOST_FUZZ_FROM";

/// Runs `check` on `count` streams of random values.
///
/// # Panics
/// If `check` does, with the number of the case.
pub fn cases(count: u64, mut check: impl FnMut(&mut Random)) {
    for case in (setting(FIRST, 0)..).take((count * setting(FACTOR, 1)) as usize) {
        let outcome = catch_unwind(AssertUnwindSafe(|| check(&mut Random::new(case))));
        assert!(outcome.is_ok(), "case {case} failed; repeat it with {FIRST}={case}");
    }
}

/// Gives `read` `count` damaged copies of the samples. It says whether it could read each.
///
/// # Panics
/// If `read` does. Also if it reads all or none, since then the damage tests little.
pub fn binary(count: u64, samples: &[&[u8]], read: impl FnMut(Vec<u8>) -> bool) {
    fuzz(count, samples, mutation::of_bytes, read);
}

/// As [`binary`], with damage to words, numbers and lines.
pub fn text(count: u64, samples: &[&[u8]], read: impl FnMut(Vec<u8>) -> bool) {
    fuzz(count, samples, mutation::of_text, read);
}

/// Writes a file anew. Overwriting one makes some file systems wait for the disk.
///
/// # Panics
/// If it cannot be written.
pub fn replace(path: &Path, bytes: &[u8]) {
    _ = fs::remove_file(path);
    fs::write(path, bytes).unwrap_or_else(|cause| panic!("{}: {cause}", path.display()));
}

fn fuzz(
    count: u64,
    samples: &[&[u8]],
    mutate: fn(&mut Vec<u8>, &[u8], &mut Random),
    mut read: impl FnMut(Vec<u8>) -> bool,
) {
    let mut outcomes = [0; 2];
    cases(count, |random| {
        let mut bytes = random.pick(samples).to_vec();
        for _ in 0..random.size(1..=6) {
            let donor = *random.pick(samples);
            mutate(&mut bytes, donor, random);
        }
        outcomes[usize::from(read(bytes))] += 1;
    });
    let [n_refused, n_read] = outcomes;
    assert!(n_refused > 0 && n_read > 0, "{n_read} were read, and {n_refused} refused");
}

fn setting(name: &str, default: u64) -> u64 {
    let number = |value: String| value.parse().unwrap_or_else(|_| panic!("{name} is no number"));
    env::var(name).map_or(default, number)
}
