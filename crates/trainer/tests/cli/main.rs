//! The `darboost` binary, from its arguments to its files, on generated corpora.

#![cfg(test)]

mod augment;
mod bad_input;
mod bench;
mod calibrate;
mod challenges;
mod corpora;
mod corruptions;
mod detectors;
mod evaluate;
#[cfg(target_os = "linux")]
mod exhaustion;
mod formats;
mod fuzz;
mod import;
mod installed;
#[cfg(unix)]
mod interruptions;
mod learned;
#[cfg(target_os = "linux")]
mod limits;
mod preparation;
mod project;
mod recordings;
mod replacing;
mod resume;
mod score;
mod selftest;
mod train;
