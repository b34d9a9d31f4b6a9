//! Killing a program at random moments.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{io, thread};

const KILLS: usize = 50;
const SIGKILL: i32 = 9;

/// Starts `command` again and again, and kills it within `longest_life`, until 50 kills have hit.
/// Every other kill takes its children too. `finish` is to complete the work, check it and clear it
/// away: it is called whenever the program has outrun its kill, and at the end.
///
/// The moments differ from machine to machine, and any of them must do.
///
/// # Errors
/// If the program cannot be started, or fails by itself.
pub fn kill_fifty_times(
    mut command: Command,
    longest_life: Duration,
    finish: impl Fn(),
) -> io::Result<()> {
    command.process_group(0).stdout(Stdio::null()).stderr(Stdio::piped());
    let (mut n_starts, mut n_kills) = (0_u64, 0);
    while n_kills < KILLS {
        n_starts += 1;
        let draw = BuildHasherDefault::<DefaultHasher>::new().hash_one(n_starts);
        let mut child = command.spawn()?;
        thread::sleep(longest_life.mul_f64(draw as f64 / u64::MAX as f64));
        if n_kills % 2 == 0 {
            Command::new("sh").args(["-c", &format!("kill -9 -{}", child.id())]).output()?;
        }
        child.kill()?;
        let output = child.wait_with_output()?;
        match output.status {
            status if status.signal() == Some(SIGKILL) => n_kills += 1,
            status if status.success() => finish(),
            _ => return Err(io::Error::other(String::from_utf8_lossy(&output.stderr))),
        }
    }
    finish();
    Ok(())
}
