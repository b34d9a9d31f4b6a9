//! Some corrupt files make Symphonia panic, and one of them must not end a run over thousands.

use std::{
    cell::Cell,
    panic::{self, AssertUnwindSafe},
};

use crate::AudioErrorKind;

thread_local! {
    static IS_GUARDED: Cell<bool> = const { Cell::new(false) };
}

/// Keeps the panic hook from reporting a decoder's panic on a corrupt file, which the caller gets
/// as an [`AudioError`](crate::AudioError) in any case. Other panics are reported as before.
///
/// The hook belongs to the whole process, so this is for a program to call once.
pub fn hide_decoder_panics() {
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        if !IS_GUARDED.get() {
            report(info);
        }
    }));
}

/// Runs a decoder's call.
pub(crate) fn guarded<T>(
    call: impl FnOnce() -> Result<T, AudioErrorKind>,
) -> Result<T, AudioErrorKind> {
    IS_GUARDED.set(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(call));
    IS_GUARDED.set(false);
    let failure = || AudioErrorKind::Malformed("the decoder failed on invalid data".to_owned());
    outcome.unwrap_or_else(|_| Err(failure()))
}
