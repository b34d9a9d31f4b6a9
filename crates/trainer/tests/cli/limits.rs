//! The stated limits, in less memory than breaking them would take. Large files here are sparse.

use std::fs::File;
use std::process::Command;

use crate::formats::version_1;
use crate::project::{Printed, Project, expect_status};

const CAP_MIB: usize = 384;
const SCORE: &str = "score model.safetensors";

impl Project {
    /// As [`Self::command`], with no more address space than this.
    pub(crate) fn capped(&self, mib: usize, arguments: &str) -> Command {
        self.limited(&format!("-v {}", mib * 1024), arguments)
    }

    /// As [`Self::command`], under these options of `ulimit`.
    pub(crate) fn limited(&self, options: &str, arguments: &str) -> Command {
        let inner = self.command(arguments);
        let mut command = Command::new("sh");
        command.args(["-c", r#"ulimit $0 && exec "$@""#, options]);
        command.arg(inner.get_program()).args(inner.get_args()).current_dir(self.path(""));
        command.envs(inner.get_envs().filter_map(|(name, value)| Some((name, value?))));
        command
    }

    /// Writes `start`, and then zeros up to `n_bytes`.
    fn write_sparse(&self, name: &str, start: &[u8], n_bytes: u64) {
        self.write(name, start);
        File::options().write(true).open(self.path(name)).unwrap().set_len(n_bytes).unwrap();
    }

    #[track_caller]
    fn run_capped(&self, arguments: &str, status: i32) -> Printed {
        expect_status(self.capped(CAP_MIB, arguments).output().unwrap(), status)
    }
}

/// The header of a mono, 16-bit WAV file.
fn wav_header(rate_hz: u32, n_samples: u32) -> Vec<u8> {
    let [rate, byte_rate, length] =
        [rate_hz, rate_hz.wrapping_mul(2), 2 * n_samples].map(u32::to_le_bytes);
    let start = b"RIFF\xff\xff\xff\xffWAVEfmt \x10\0\0\0\x01\0\x01\0".as_slice();
    [start, &rate, &byte_rate, b"\x02\0\x10\0data", &length].concat()
}

fn write_silence(project: &Project, name: &str, rate_hz: u32, n_samples: u32) {
    let header = wav_header(rate_hz, n_samples);
    project.write_sparse(name, &header, header.len() as u64 + 2 * u64::from(n_samples));
}

#[test]
fn a_recording_larger_than_memory_is_scored() {
    let project = version_1();
    write_silence(&project, "long.wav", 16_000, 2 * 3_600 * 16_000);
    let printed = project.run_capped(&format!("{SCORE} long.wav --json"), 0);
    assert_eq!(printed.json_lines()[0]["seconds"], 7_200.0);
}

#[test]
fn the_extreme_rates_are_read_and_those_beyond_are_named() {
    let project = version_1();
    // A rate with no divisor in common with the model's needs the longest filter.
    for (rate_hz, status) in [(1_000, 0), (767_999, 0), (768_000, 0), (999, 1), (768_001, 1)] {
        write_silence(&project, "rate.wav", rate_hz, 2_000);
        let printed = project.run_capped(&format!("{SCORE} rate.wav"), status);
        let refusal = format!("rate.wav: a sample rate of {rate_hz} Hz");
        assert_eq!(printed.stderr.contains(&refusal), status == 1, "{}", printed.stderr);
    }
}

#[test]
fn what_is_too_large_or_only_claims_to_be_is_refused_unread() {
    let project = version_1();
    write_silence(&project, "long.wav", 16_000, (1 << 28) + 1);
    project.write("boast.wav", [wav_header(16_000, 2_000_000_000), vec![0; 100]].concat());
    project.write_sparse("corpus.zip", b"PK\x03\x04", 3 << 30);
    project.write_sparse("long.csv", "path,label\n".repeat(200).as_bytes(), 4 << 30);
    project.write_sparse("boast.safetensors", b"\0\0\0\x80\0\0\0\0{", 3 << 30);
    project.write("boast.pth", b"\x80\x02X\xff\xff\xff\xff");
    for (arguments, message) in [
        ("augment long.wav out.wav --method rawboost-5", "long.wav: damaged, or too long"),
        ("score model.safetensors boast.wav", "boast.wav: truncated or damaged"),
        ("check --data corpus.zip", "corpus.zip, line 1: this is not a text file"),
        ("metrics long.csv", "long.csv: a table must be under 4 GiB"),
        ("train corpus.zip", "corpus.zip: it is no config"),
        ("score boast.safetensors a.wav", "boast.safetensors: not a valid"),
        ("import aasist boast.safetensors --out new", "boast.safetensors: truncated or damaged"),
        ("import aasist boast.pth --out new", "boast.pth: truncated or damaged"),
    ] {
        let printed = project.run_capped(arguments, 1);
        assert!(printed.stderr.contains(message), "no `{message}` in: {}", printed.stderr);
    }
}

#[test]
fn a_list_as_long_as_the_largest_published_one_is_judged() {
    let project = Project::empty();
    let row = |index: usize| {
        let (attack, label) = [("-", "bonafide"), ("A17", "spoof")][index % 2];
        format!("E_{index:010} {attack} {label} {}\n", index % 1_000)
    };
    project.write("scores.txt", String::from_iter((0..680_774).map(row)));
    let printed = project.run_capped("metrics scores.txt --json", 0);
    assert_eq!(printed.json_lines()[0]["n_spoof"], 340_387);
}
