//! `reproduce` from its command line to its files, with a script in the trainer's place.
#![cfg(test)]
#![cfg(unix)]

mod cells;
mod changes;
mod interruptions;
#[path = "../project/mod.rs"]
mod project;
mod tasks;

use std::fs;

use self::project::{Outcome, Project};

const TRAINER: &str = include_str!("darboost.sh");

impl Project {
    /// A grid of two seeds, and a corpus of two train and two eval recordings in `calls`.
    fn with_grid(grid: &str) -> Self {
        let project = Self::new();
        project.write("grid.toml", &format!("seeds = [1, 2]\n{grid}"));
        project.write_program("darboost", TRAINER);
        let rows = "a,bonafide,train\nb,spoof,train\nc,bonafide,eval\nd,spoof,eval\n";
        project.write("calls/manifest.csv", &format!("path,label,split\n{rows}"));
        for name in ["a", "b", "c", "d"] {
            project.write(&format!("calls/{name}"), name);
        }
        project
    }

    fn reproduce(&self, arguments: &str) -> Outcome {
        let unless_given = |flag, value| match arguments.contains(flag) {
            true => String::new(),
            false => format!("{flag} {value}"),
        };
        let (binary, data) =
            (unless_given("--binary", "darboost"), unless_given("--data", "calls"));
        self.run(&format!("grid.toml {binary} {data} {arguments}"))
    }

    /// The trainer's command lines that start with `command`, since this was last asked.
    fn calls(&self, command: &str) -> Vec<String> {
        let calls = fs::read_to_string(self.path("calls.log")).unwrap_or_default();
        self.write("calls.log", "");
        calls.lines().filter(|line| line.starts_with(command)).map(str::to_owned).collect()
    }

    fn finished(&self) -> Vec<String> {
        self.rows(&["augmentation", "seed"])
    }
}
