//! Fetching the next tile from memory while this one is multiplied.
//!
//! A product leaves the memory idle, and a pointwise pass waits for it. So whatever is about to be
//! read or written is announced here, and the products of this thread prefetch it as they go. These
//! are only hints: no address is ever dereferenced.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::ops::Range;

/// The most runs that wait. A tile has a few inputs and one output.
const RUNS: usize = 4;

thread_local! {
    static UPCOMING: Cell<Upcoming> = const { Cell::new(Upcoming([Run { start: 0, end: 0 }; RUNS])) };
}

/// Addresses that have not been fetched yet.
#[derive(Clone, Copy)]
struct Run {
    start: usize,
    end: usize,
}

/// What this thread has announced, oldest first.
#[derive(Clone, Copy)]
pub(super) struct Upcoming([Run; RUNS]);

/// Announces memory that this thread will soon use.
pub(super) fn announce<T>(values: &[T]) {
    let (Upcoming(mut runs), addresses) = (UPCOMING.get(), values.as_ptr_range());
    runs.rotate_left(1);
    runs[RUNS - 1] = Run { start: addresses.start.addr(), end: addresses.end.addr() };
    UPCOMING.set(Upcoming(runs));
}

/// One tile's values. As many after them are announced, since tiles are taken in order.
pub(super) fn read_in_order<T>(values: &[T], span: Range<usize>) -> &[T] {
    announce(&values[span.end..values.len().min(span.end + span.len())]);
    &values[span]
}

impl Upcoming {
    /// Lets `work` take what it has time to fetch.
    pub(super) fn during(work: impl FnOnce(&mut Self)) {
        let mut upcoming = UPCOMING.get();
        work(&mut upcoming);
        UPCOMING.set(upcoming);
    }

    /// Where to fetch the next `bytes` from, if anything is waiting.
    #[inline(always)]
    pub(super) fn take(&mut self, bytes: usize) -> Option<*const u8> {
        let run = self.0.iter_mut().find(|run| run.start < run.end)?;
        run.start += bytes;
        Some(std::ptr::without_provenance(run.start - bytes))
    }
}

/// Hints that a cache line will be needed, though not at once.
#[inline(always)]
pub(super) fn prefetch(_address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has the instruction, and it faults on no address.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(_address.cast());
    }
}
