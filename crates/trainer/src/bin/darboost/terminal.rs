//! Results go to stdout; logs and the progress bar share stderr. Either may be a closed pipe.

use std::io::{self, ErrorKind, Write};

use anyhow::{Result, bail};
use indicatif::{ProgressBar, ProgressStyle};

const BAR_TEMPLATE: &str = "{msg} {wide_bar} {percent:>3}%, {eta} left";

/// Starts logging. The bar draws only on a terminal, and only once it is given work.
pub(crate) fn init() -> ProgressBar {
    let style = ProgressStyle::with_template(BAR_TEMPLATE);
    let progress =
        ProgressBar::no_length().with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
    let log = AboveBar(progress.clone());
    tracing_subscriber::fmt()
        .with_writer(move || log.clone())
        .with_ansi(console::colors_enabled_stderr())
        .with_target(false)
        .without_time()
        .init();
    progress
}

/// Prints a result and a newline. A reader that has seen enough is not a failure.
pub(crate) fn print(text: &str) -> Result<()> {
    match writeln!(io::stdout(), "{text}") {
        Err(cause) if cause.kind() != ErrorKind::BrokenPipe => {
            bail!("cannot print the result: {cause}")
        }
        _ => Ok(()),
    }
}

/// Text from a file or its name, with whatever could start a line, move the cursor or reverse the
/// direction of writing spelled out, as in `\n`.
pub(crate) fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for letter in text.chars() {
        if letter.is_control()
            || matches!(letter, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
        {
            shown.extend(letter.escape_default());
        } else {
            shown.push(letter);
        }
    }
    shown
}

/// Writes log lines without tearing the bar.
#[derive(Clone)]
struct AboveBar(ProgressBar);

impl Write for AboveBar {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // A lost log line must not end a run, and there is nowhere left to report it.
        let write = || _ = io::stderr().write_all(bytes);
        match self.0.length() {
            Some(_) if !self.0.is_finished() => self.0.suspend(write),
            _ => write(),
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
