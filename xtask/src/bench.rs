//! `cargo xtask bench`: darboost and the published implementations, timed in turn.

#![expect(clippy::print_stdout, reason = "the table is the result")]

mod inputs;
mod machine;
mod python;
mod results;
mod rows;
mod session;
mod work;

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;
use glob::Pattern;

pub(crate) use self::machine::print_fma_peak;
use self::results::Results;
use self::rows::{Group, Row};
use self::session::Session;
use crate::flags::{Misuse, anywhere};

#[derive(Debug, Args)]
pub(crate) struct Bench {
    /// The groups of rows to time [default: all but compile]
    groups: Vec<Group>,
    /// Time only rows whose name contains PATTERN; `*` matches anything
    #[arg(long, value_name = "PATTERN", value_parser = anywhere)]
    only: Vec<Pattern>,
    /// Leave out rows whose name contains PATTERN
    #[arg(long, value_name = "PATTERN", value_parser = anywhere)]
    skip: Vec<Pattern>,
    /// A folder of checkouts of the published code [default: time darboost alone]
    #[arg(long, value_name = "DIR")]
    peers: Option<PathBuf>,
    /// The Python that runs them
    #[arg(long, value_name = "FILE", default_value = "python3")]
    python: PathBuf,
    /// For both sides, where a row names no number [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// How long each side repeats its passes in one turn
    #[arg(long, value_name = "S", default_value_t = 0.5, value_parser = seconds)]
    seconds: f64,
    /// Where the results and the generated inputs go
    #[arg(long, value_name = "DIR", default_value = "runs/bench")]
    out: PathBuf,
    /// Time this darboost, and build none
    #[arg(long, value_name = "FILE")]
    binary: Option<PathBuf>,
    /// Of the peers' forms that earlier runs have timed, time only the fastest
    #[arg(long)]
    reuse_forms: bool,
    /// Build, generate the inputs, export and compile the peers' graphs, and time nothing
    #[arg(long)]
    prepare: bool,
    /// Print the rows' names, and time nothing
    #[arg(long, conflicts_with = "prepare")]
    list: bool,
    /// Print one JSON object for each row
    #[arg(long)]
    json: bool,
}

/// A missed target is a finding. Only a row that does not run is a failure.
pub(crate) fn run(flags: &Bench) -> Result<()> {
    let threads = flags.threads.map_or_else(std::thread::available_parallelism, Ok)?.get();
    let rows = select(flags, threads)?;
    if flags.list {
        rows.iter().for_each(|row| println!("{:<14}{}", row.group.name(), row.name));
        return Ok(());
    }
    let mut session = Session::new(flags, threads)?;
    let mut results = Results::open(&flags.out, rows::all(threads))?;
    if flags.prepare {
        return rows.iter().try_for_each(|row| session.prepare(row, &results));
    }

    eprintln!("{}", session.machine);
    if !flags.json {
        println!("{}", results::HEADER);
    }
    let mut failed = Vec::new();
    for row in &rows {
        let outcome = session.time(row, &results);
        println!("{}", if flags.json { outcome.to_json()? } else { outcome.to_markdown() });
        outcome.failures.iter().for_each(|failure| eprintln!("warning: {}: {failure}", row.name));
        failed.extend((!outcome.has_run()).then_some(row.name.as_str()));
        results.add(outcome)?;
    }
    eprintln!("The table is in {}", results.table_path().display());
    ensure!(failed.is_empty(), "these rows did not run: {}", failed.join("; "));
    Ok(())
}

fn select(flags: &Bench, threads: usize) -> Result<Vec<Row>> {
    let mut rows = rows::all(threads);
    rows.retain(|row| {
        let is_default = flags.groups.is_empty() && row.group != Group::Compile;
        let is_among = |patterns: &[Pattern]| patterns.iter().any(|it| it.matches(&row.name));
        let is_named = (flags.only.is_empty() || is_among(&flags.only)) && !is_among(&flags.skip);
        is_named && (is_default || flags.groups.contains(&row.group))
    });
    ensure!(!rows.is_empty(), Misuse("no row matches; --list gives their names".to_owned()));
    Ok(rows)
}

fn seconds(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|it| (0.0..=3_600.0).contains(it)).ok_or("expected 0 to 3600")
}
