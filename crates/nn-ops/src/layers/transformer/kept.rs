//! Activations that live from a forward pass to its backward pass, and no longer.

use std::sync::{Mutex, PoisonError};

use candle_core::Result;

use crate::Operation;

/// What a forward kernel keeps. candle frees nothing before the loss is dropped, so the backward
/// kernel takes this away: the weights' gradients then grow into the memory that it leaves.
pub(super) struct Kept<T>(Mutex<Option<T>>);

impl<T> Kept<T> {
    pub(super) fn new(value: Option<T>) -> Self {
        Self(Mutex::new(value))
    }

    /// The value; computed anew if an earlier backward pass over the same graph has taken it.
    pub(super) fn take(&self, operation: &impl Operation<Saved = Self>) -> Result<T> {
        let take = |kept: &Self| kept.0.lock().unwrap_or_else(PoisonError::into_inner).take();
        match take(self) {
            Some(value) => Ok(value),
            None => {
                take(&operation.forward()?.saved).ok_or(candle_core::Error::BackwardNotSupported {
                    op: "an operation whose inputs are not tracked",
                })
            }
        }
    }
}
