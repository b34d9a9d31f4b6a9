//! Short-lived buffers that each thread uses again and again.
//!
//! A new `Vec` would be zeroed first, which for a pointwise pass is a third of the work. The buffer
//! that was dropped last is taken next, so it is also still in cache.

use std::cell::RefCell;
use std::ops::{Deref, DerefMut, Range};

/// The most buffers that a thread keeps, and the most values in one of them.
const KEPT_BUFFERS: usize = 32;
const KEPT_VALUES: usize = 1 << 18;

thread_local! {
    static SPARE: RefCell<Vec<Vec<f32>>> = const { RefCell::new(Vec::new()) };
}

/// Values that start on a cache line.
#[derive(Debug)]
pub struct Scratch {
    buffer: Vec<f32>,
    used: Range<usize>,
}

impl Scratch {
    /// Floats in a cache line.
    pub const CACHE_LINE: usize = 16;

    /// Holds whatever its last user left, so each value must be written before it is read.
    pub fn stale(len: usize) -> Self {
        let mut buffer = SPARE.with_borrow_mut(Vec::pop).unwrap_or_default();
        if buffer.len() < len + Self::CACHE_LINE {
            buffer = vec![0.0; len + Self::CACHE_LINE];
        }
        let start =
            buffer.as_ptr().align_offset(Self::CACHE_LINE * size_of::<f32>()).min(Self::CACHE_LINE);
        let mut scratch = Self { buffer, used: start..start + len };
        if cfg!(debug_assertions) {
            scratch.fill(f32::NAN);
        }
        scratch
    }

    /// All zeros.
    pub fn zeros(len: usize) -> Self {
        let mut scratch = Self::stale(len);
        scratch.fill(0.0);
        scratch
    }

    /// `pattern` over and over, cut to `len`. An empty pattern gives zeros.
    pub fn repeating(pattern: &[f32], len: usize) -> Self {
        let pattern = if pattern.is_empty() { &[0.0] } else { pattern };
        let mut scratch = Self::stale(len);
        let mut filled = pattern.len().min(len);
        scratch[..filled].copy_from_slice(&pattern[..filled]);
        while filled < len {
            scratch.copy_within(..filled.min(len - filled), filled);
            filled *= 2;
        }
        scratch
    }

    /// Only these of the values, without moving them.
    pub fn narrowed(mut self, kept: Range<usize>) -> Self {
        assert!(kept.end <= self.len());
        self.used = self.used.start + kept.start..self.used.start + kept.end;
        self
    }
}

impl From<&[f32]> for Scratch {
    fn from(values: &[f32]) -> Self {
        Self::repeating(values, values.len())
    }
}

impl Clone for Scratch {
    fn clone(&self) -> Self {
        Self::from(&**self)
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // A thread that is ending has no list any more, and the buffer is simply freed.
        let _ = SPARE.try_with(|spare| {
            let mut spare = spare.borrow_mut();
            if spare.len() < KEPT_BUFFERS && self.buffer.len() <= KEPT_VALUES {
                spare.push(std::mem::take(&mut self.buffer));
            }
        });
    }
}

impl Deref for Scratch {
    type Target = [f32];

    #[inline(always)]
    fn deref(&self) -> &[f32] {
        &self.buffer[self.used.clone()]
    }
}

impl DerefMut for Scratch {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [f32] {
        &mut self.buffer[self.used.clone()]
    }
}

impl AsRef<[f32]> for Scratch {
    #[inline(always)]
    fn as_ref(&self) -> &[f32] {
        self
    }
}
