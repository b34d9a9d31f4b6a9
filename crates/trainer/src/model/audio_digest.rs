//! A hash of a split's audio that is cheap to take, and survives a move or a copy.

use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use blake3::{Hash, Hasher};
use darboost_corpus::Trial;
use rayon::prelude::*;

/// A disk reads no less.
const BLOCK_BYTES: u64 = 4096;

/// Of each file's size and its first, middle and last block. `None` if a file cannot be read.
pub(super) fn audio_digest(trials: &[Trial]) -> Option<String> {
    let hashes: Vec<_> =
        trials.par_iter().map(|trial| hash_blocks(&trial.path)).collect::<Option<_>>()?;
    let mut hasher = Hasher::new();
    for hash in hashes {
        hasher.update(hash.as_bytes());
    }
    Some(hasher.finalize().to_string())
}

fn hash_blocks(path: &Path) -> Option<Hash> {
    // Opening a pipe would wait for a writer.
    let size = fs::metadata(path).ok().filter(fs::Metadata::is_file)?.len();
    let mut file = File::open(path).ok()?;
    let mut hasher = Hasher::new();
    hasher.update(&size.to_le_bytes());
    let mut block = vec![0; size.min(BLOCK_BYTES) as usize];
    let last = size.saturating_sub(BLOCK_BYTES);
    for start in [0, last / 2, last] {
        file.seek(SeekFrom::Start(start)).ok()?;
        file.read_exact(&mut block).ok()?;
        hasher.update(&block);
    }
    Some(hasher.finalize())
}
