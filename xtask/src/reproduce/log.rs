//! Running `darboost` for a cell, with its output in the cell's log.
//!
//! The child stops when its stdin closes, so it saves and ends even if this process is killed. It
//! shares the lock on the log, so the next call waits for that.

use std::fs::{File, TryLockError};
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Duration;
use std::{io, thread};

use anyhow::{Context, Result, bail, ensure};
use darboost_experiment::Stop;

use crate::process::{cannot_run, cause};

const TICK: Duration = Duration::from_millis(10);

pub(super) struct Log<'a> {
    path: PathBuf,
    file: File,
    stop: &'a Stop,
}

impl<'a> Log<'a> {
    /// Waits until no child of an earlier call is writing there.
    pub(super) fn open(path: PathBuf, stop: &'a Stop) -> Result<Self> {
        let file = File::options().create(true).read(true).append(true).open(&path);
        let file = file.with_context(|| format!("cannot write {}", path.display()))?;
        let is_in_use = || matches!(file.try_lock(), Err(TryLockError::WouldBlock));
        if is_in_use() {
            eprintln!("Waiting for the darboost that writes {} to end", path.display());
        }
        while is_in_use() {
            ensure!(!stop.is_requested(), "stopped");
            thread::sleep(TICK);
        }
        Ok(Self { path, file, stop })
    }

    pub(super) fn stream(&self) -> Result<Stdio> {
        Ok(self.file.try_clone()?.into())
    }

    /// What the command printed on stdout, if that is piped.
    pub(super) fn run(&self, command: &mut Command) -> Result<Vec<u8>> {
        ensure!(!self.stop.is_requested(), "stopped");
        let mut file = &self.file;
        let start = file.seek(SeekFrom::End(0))?;
        command.env(Stop::ON_END_OF_INPUT, "1").stdin(Stdio::piped()).stderr(self.stream()?);
        let mut child = command.spawn().with_context(|| cannot_run(command))?;
        let stdout = child.stdout.take();
        let reader = thread::spawn(|| stdout.map(io::read_to_string).transpose());
        let status = self.wait(&mut child)?;
        if status.success() {
            let Ok(printed) = reader.join() else { bail!("cannot read the result") };
            return Ok(printed?.unwrap_or_default().into_bytes());
        }

        let mut attempt = Vec::new();
        _ = file.seek(SeekFrom::Start(start)).and_then(|_| file.read_to_end(&mut attempt));
        let (cause, path) = (cause(&String::from_utf8_lossy(&attempt)), self.path.display());
        // On a full disk the child could not log its error either.
        if let Err(error) = writeln!(file, "({status})") {
            bail!("{cause}({status}; cannot write {path}: {error})");
        }
        bail!("{cause}({status}; the log is {path})")
    }

    fn wait(&self, child: &mut Child) -> io::Result<ExitStatus> {
        loop {
            if let Some(status) = child.try_wait()? {
                return Ok(status);
            }
            if self.stop.is_requested() {
                child.stdin = None;
            }
            thread::sleep(TICK);
        }
    }
}
