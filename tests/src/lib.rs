//! End-to-end and conformance tests, and the miniature corpora and the kills that other crates test with.

#[cfg(unix)]
pub mod kills;
pub mod miniature;
