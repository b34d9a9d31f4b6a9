//! Asking long work to save and end.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::{env, io, process, thread};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::{flag, low_level};

/// What a shell reports for a process that SIGTERM ended. The first process of a container cannot
/// die of the signal itself.
const TERMINATED: i32 = 128 + SIGTERM;

/// A request to stop, shared by all its clones. The default one is deaf to signals.
#[derive(Clone, Debug, Default)]
pub struct Stop {
    is_requested: Arc<AtomicBool>,
    /// The last signal, or 0.
    signal: Arc<AtomicUsize>,
    has_nothing_to_save: Arc<AtomicBool>,
}

impl Stop {
    /// The environment variable that [`Self::follow_stdin`] looks for.
    pub const ON_END_OF_INPUT: &str = "DARBOOST_STOP_ON_EOF";

    /// Takes over Ctrl-C and SIGTERM for the process. They end it at once until [`Self::defer`],
    /// and are requests from then on. A second Ctrl-C always ends it.
    ///
    /// A limit on the size of files becomes an error of the write, like a full disk.
    ///
    /// # Errors
    /// If the system refuses a handler.
    pub fn on_signals() -> io::Result<Self> {
        let stop = Self { has_nothing_to_save: Arc::new(true.into()), ..Self::default() };
        let was_interrupted = Arc::new(AtomicBool::new(false));
        flag::register_conditional_default(SIGINT, was_interrupted.clone())?;
        flag::register(SIGINT, was_interrupted)?;
        flag::register_conditional_default(SIGINT, stop.has_nothing_to_save.clone())?;
        flag::register_conditional_shutdown(SIGTERM, TERMINATED, stop.has_nothing_to_save.clone())?;
        for signal in [SIGINT, SIGTERM] {
            flag::register_usize(signal, stop.signal.clone(), signal as usize)?;
        }
        #[cfg(unix)]
        flag::register(signal_hook::consts::SIGXFSZ, Arc::new(AtomicBool::new(false)))?;
        Ok(stop)
    }

    /// If [`Self::ON_END_OF_INPUT`] is set, the end of stdin counts as SIGTERM. A parent that holds
    /// the other end of a pipe thus stops this process by closing it, or by dying.
    pub fn follow_stdin() {
        if env::var_os(Self::ON_END_OF_INPUT).is_some() {
            thread::spawn(|| {
                _ = io::copy(&mut io::stdin(), &mut io::sink());
                low_level::raise(SIGTERM)
            });
        }
    }

    /// Promises to look at [`Self::is_requested`] from now on, since there is work to save.
    pub fn defer(&self) {
        self.has_nothing_to_save.store(false, SeqCst);
    }

    /// Asks the work to stop, from any thread.
    pub fn request(&self) {
        self.is_requested.store(true, SeqCst);
    }

    /// Whether [`Self::request`] or a signal has asked to stop.
    pub fn is_requested(&self) -> bool {
        self.is_requested.load(SeqCst) || self.is_signalled()
    }

    /// Whether a signal has.
    pub fn is_signalled(&self) -> bool {
        self.signal.load(SeqCst) != 0
    }

    /// Ends the process as the signal would have, so that Ctrl-C also ends a shell's loop.
    pub fn exit(&self) -> ! {
        if self.signal.load(SeqCst) == SIGINT as usize {
            _ = low_level::emulate_default_handler(SIGINT);
        }
        process::exit(TERMINATED)
    }
}
