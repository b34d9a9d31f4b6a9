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
mod formats;
mod import;
mod learned;
mod preparation;
mod project;
mod resume;
mod score;
mod selftest;
mod train;
