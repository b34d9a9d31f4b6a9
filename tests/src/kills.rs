//! Killing a program at random moments.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{io, thread};

const KILLS: usize = 50;
const KILLS_PER_FINISH: usize = 10;
const RESUMPTIONS: usize = 2;
/// By then the program has been killed at every stage of its work.
const MAX_KILLS: usize = 250;
const SIGKILL: i32 = 9;

/// Starts `command` again and again, and kills it within `longest_life`, until 50 kills have hit.
/// Every other kill takes its children too. `finish` is to complete the work, check it and clear it
/// away, and to say whether it went on from a save. It is called after every tenth kill, and
/// whenever the program has outrun its kill.
///
/// The moments differ from machine to machine, and any of them must do. So until `finish` has gone
/// on from a save twice, there are more kills, over a wider range of moments.
///
/// # Errors
/// If the program cannot be started, fails by itself, or does not resume.
pub fn kill_fifty_times(
    mut command: Command,
    longest_life: Duration,
    finish: impl Fn() -> bool,
) -> io::Result<()> {
    command.process_group(0).stdout(Stdio::null()).stderr(Stdio::piped());
    let (mut n_starts, mut n_kills, mut n_resumed) = (0_u64, 0, 0);
    while n_kills < KILLS || n_resumed < RESUMPTIONS {
        if n_kills == MAX_KILLS {
            return Err(io::Error::other(format!("{n_resumed} resumed in {n_kills} kills")));
        }
        n_starts += 1;
        let draw = BuildHasherDefault::<DefaultHasher>::new().hash_one(n_starts);
        let mut child = command.spawn()?;
        let stretch = if n_kills < KILLS { 1.0 } else { f64::from(1_u8 << (n_starts % 6)) / 4.0 };
        thread::sleep(longest_life.mul_f64(stretch * draw as f64 / u64::MAX as f64));
        if n_kills % 2 == 0 {
            Command::new("sh").args(["-c", &format!("kill -9 -{}", child.id())]).output()?;
        }
        child.kill()?;
        let output = child.wait_with_output()?;
        if output.status.signal() == Some(SIGKILL) {
            n_kills += 1;
            if n_kills % KILLS_PER_FINISH == 0 || n_kills > KILLS {
                n_resumed += usize::from(finish());
            }
        } else if output.status.success() {
            finish();
        } else {
            return Err(io::Error::other(String::from_utf8_lossy(&output.stderr)));
        }
    }
    Ok(())
}
