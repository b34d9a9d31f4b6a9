//! Filling one buffer from many threads.
#![allow(unsafe_code)]

use rayon::prelude::*;

use super::upcoming::announce;

/// Concatenates pieces of the given lengths, computed in parallel, and returns each one's extra result.
///
/// Each piece is copied while it is still in its thread's cache, and nothing is zeroed first.
///
/// # Panics
/// If `piece(index)` does not have the length `lengths[index]`.
pub fn concat_in_parallel<V: AsRef<[f32]>, R: Send>(
    lengths: &[usize],
    piece: impl Fn(usize) -> (V, R) + Sync,
) -> (Vec<f32>, Vec<R>) {
    let total = lengths.iter().sum();
    let mut values = Vec::with_capacity(total);
    let mut rest = &mut values.spare_capacity_mut()[..total];
    let mut targets = Vec::with_capacity(lengths.len());
    for &len in lengths {
        let target;
        (target, rest) = rest.split_at_mut(len);
        targets.push(target);
    }
    let write = |(index, target): (usize, &mut [std::mem::MaybeUninit<f32>])| {
        announce(target);
        let (values, result) = piece(index);
        target.write_copy_of_slice(values.as_ref());
        result
    };
    let results = targets.into_par_iter().enumerate().with_max_len(4).map(write).collect();
    // SAFETY: the targets partition the first `total` values, and each has been written whole.
    unsafe { values.set_len(total) };
    (values, results)
}
