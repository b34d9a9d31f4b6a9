//! Outcomes of rows: every one in `results.jsonl`, and the latest of each in `results.md`.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use darboost_experiment::write_atomically;
use serde::{Deserialize, Serialize};

use super::rows::{Group, Row};

pub(super) const HEADER: &str = "\
| Case | Threads | darboost, ms | Rival, ms | Its form | Ratio | Target | Peak MB | Rival's MB | Of FMA peak |
|---|--:|--:|--:|---|--:|---|--:|--:|--:|";
const ABSENT: &str = "-";

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Timing {
    pub(super) ms: f64,
    pub(super) peak_bytes: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Outcome {
    pub(super) name: String,
    pub(super) machine: String,
    pub(super) threads: usize,
    pub(super) ours: Option<Timing>,
    /// The rival in each form that ran.
    pub(super) forms: BTreeMap<String, Timing>,
    /// Absent if there was no rival to run.
    pub(super) target: Option<f64>,
    pub(super) flops: Option<f64>,
    pub(super) peak_flops_per_second: f64,
    pub(super) failures: Vec<String>,
    /// How long the whole row took.
    #[serde(default)]
    pub(super) elapsed_seconds: f64,
    /// In the table: whether the same target is missed against `torch.compile`.
    #[serde(skip)]
    pub(super) is_missed_compiled: bool,
}

pub(super) struct Results {
    dir: PathBuf,
    rows: Vec<Row>,
    log: File,
    outcomes: Vec<Outcome>,
}

impl Timing {
    pub(super) fn or_faster(self, other: Self) -> Self {
        if other.ms < self.ms { other } else { self }
    }
}

impl Outcome {
    pub(super) fn add_ours(&mut self, timing: Timing) {
        self.ours = Some(timing.or_faster(self.ours.unwrap_or(timing)));
    }

    pub(super) fn add_form(&mut self, form: &str, timing: Timing) {
        let best = self.forms.entry(form.to_owned()).or_insert(timing);
        *best = best.or_faster(timing);
    }

    /// Keeps a failure of `what`, on one line.
    pub(super) fn note<T>(&mut self, what: &str, result: Result<T>) -> Option<T> {
        let note =
            |error| Vec::from_iter(format!("{what}: {error:#}").split_whitespace()).join(" ");
        result.map_err(|error| self.failures.push(note(error))).ok()
    }

    pub(super) fn best_form(&self) -> Option<(&str, Timing)> {
        let forms = self.forms.iter().map(|(form, &timing)| (form.as_str(), timing));
        forms.min_by(|(_, left), (_, right)| left.ms.total_cmp(&right.ms))
    }

    pub(super) fn has_run(&self) -> bool {
        self.ours.is_some() && (self.target.is_none() || !self.forms.is_empty())
    }

    fn ratio(&self) -> Option<f64> {
        Some(self.best_form()?.1.ms / self.ours?.ms)
    }

    fn is_met(&self) -> Option<bool> {
        Some(self.ratio()? >= self.target?)
    }

    fn share_of_peak(&self) -> Option<f64> {
        Some(
            self.flops.filter(|&it| it > 0.0)?
                / (1e-3 * self.ours?.ms)
                / self.peak_flops_per_second,
        )
    }

    pub(super) fn to_json(&self) -> Result<String> {
        let mut object = serde_json::to_value(self)?;
        object["form"] = self.best_form().map(|(form, _)| form).into();
        object["ratio"] = self.ratio().into();
        object["met"] = self.is_met().into();
        object["share_of_peak"] = self.share_of_peak().into();
        Ok(object.to_string())
    }

    pub(super) fn to_markdown(&self) -> String {
        let (form, rival) = self.best_form().unzip();
        let time = |timing: Option<Timing>| {
            timing.map(|Timing { ms, .. }| format!("{ms:.*}", if ms < 100.0 { 2 } else { 0 }))
        };
        let memory = |timing: Option<Timing>| Some((timing?.peak_bytes / 1_000_000).to_string());
        let verdict = match self.is_met() {
            Some(true) if self.is_missed_compiled => "MISSED against torch.compile",
            Some(true) => "met",
            Some(false) => "MISSED",
            None => "FAILED",
        };
        let cells = [
            Some(self.name.clone()),
            Some(self.threads.to_string()),
            time(self.ours).or(Some("FAILED".to_owned())),
            time(rival),
            form.map(str::to_owned),
            // Rounded down, so that a miss never reads as the target.
            self.ratio().map(|ratio| format!("{:.2}", (100.0 * ratio).floor() / 100.0)),
            self.target.map(|target| format!("{target}, {verdict}")),
            memory(self.ours),
            memory(rival),
            self.share_of_peak().map(|share| format!("{:.0}%", 100.0 * share)),
        ];
        format!("| {} |", cells.map(|cell| cell.unwrap_or(ABSENT.to_owned())).join(" | "))
    }
}

impl Results {
    /// The table follows the order of `rows`.
    pub(super) fn open(dir: &Path, rows: Vec<Row>) -> Result<Self> {
        let path = dir.join("results.jsonl");
        let log = File::options().read(true).append(true).create(true).open(&path);
        let log = log.with_context(|| format!("cannot open {}", path.display()))?;
        let lines = BufReader::new(&log).lines();
        let outcomes = lines.map(|line| Ok(serde_json::from_str(&line?)?)).collect::<Result<_>>();
        let outcomes = outcomes.with_context(|| format!("cannot read {}", path.display()))?;
        Ok(Self { dir: dir.to_owned(), rows, log, outcomes })
    }

    /// The peer's fastest form in the latest search at the usual size of the row's case.
    pub(super) fn winner(&self, row: &Row) -> Option<&str> {
        self.winner_of(&row.work.pass().case)
    }

    /// Whether the form was timed for this row before, and another is the fastest.
    pub(super) fn has_lost(&self, row: &Row, form: &str) -> bool {
        self.of(&row.name).any(|outcome| outcome.forms.contains_key(form))
            && self
                .winner_of(&row.name)
                .is_some_and(|it| it != form && row.work.forms().contains(&it))
    }

    /// The highest FMA peak of any run on this processor, with the row's threads and vectors. A
    /// disturbance can only lower a measurement.
    pub(super) fn highest_peak(&self, row: &Row, machine: &str) -> f64 {
        let alike = self.rows.iter().filter(|other| other.is_avx2 == row.is_avx2);
        let outcomes = alike.flat_map(|other| self.of(&other.name)).filter(|outcome| {
            outcome.threads == row.threads && processor(&outcome.machine) == processor(machine)
        });
        outcomes.map(|outcome| outcome.peak_flops_per_second).fold(0.0, f64::max)
    }

    pub(super) fn add(&mut self, outcome: Outcome) -> Result<()> {
        self.log.write_all((outcome.to_json()? + "\n").as_bytes())?;
        self.outcomes.push(outcome);
        Ok(write_atomically(self.table_path(), |file| file.write_all(self.table().as_bytes()))?)
    }

    pub(super) fn table_path(&self) -> PathBuf {
        self.dir.join("results.md")
    }

    /// A row's outcomes, the latest first.
    fn of<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a Outcome> {
        self.outcomes.iter().rev().filter(move |outcome| outcome.name == name)
    }

    fn winner_of(&self, name: &str) -> Option<&str> {
        self.of(name).find_map(Outcome::best_form).map(|(form, _)| form)
    }

    /// The row's latest outcome, in the light of all the others.
    fn reviewed(&self, row: &Row) -> Option<Outcome> {
        let mut outcome = self.of(&row.name).next()?.clone();
        let as_run = Row { threads: outcome.threads, ..row.clone() };
        outcome.peak_flops_per_second = self.highest_peak(&as_run, &outcome.machine);
        let mut compiled = (self.rows.iter())
            .filter(|other| other.group == Group::Compile && other.work == row.work)
            .filter(|other| other.target == row.target)
            .filter_map(|other| self.of(&other.name).next());
        outcome.is_missed_compiled =
            compiled.any(|other| other.machine == outcome.machine && other.is_met() == Some(false));
        Some(outcome)
    }

    /// Rows from another build or machine than the latest run's are numbered.
    fn table(&self) -> String {
        let mut outcomes: Vec<_> = self.rows.iter().filter_map(|row| self.reviewed(row)).collect();
        let mut machines = Vec::from_iter(self.outcomes.last().map(|last| last.machine.clone()));
        for Outcome { name, machine, .. } in &mut outcomes {
            let known = machines.iter().position(|known| known == machine);
            machines.extend(known.is_none().then(|| machine.clone()));
            *name += &mark(known.unwrap_or(machines.len() - 1));
        }
        let legend = |(number, machine)| format!("{machine}{}.\n", mark(number));
        let mut lines = Vec::from_iter(machines.iter().enumerate().map(legend));
        if let Some(Outcome { peak_flops_per_second, threads, .. }) = outcomes.first() {
            let peak = peak_flops_per_second / 1e9;
            lines.push(format!("FMA peak: {peak:.0} GFLOP/s on {threads} of its threads.\n"));
        }
        lines.push(HEADER.to_owned());
        lines.extend(outcomes.iter().map(Outcome::to_markdown));
        for Outcome { name, failures, .. } in outcomes {
            lines.extend(
                failures.iter().map(|failure| format!("\nFailed in {name}:\n\n    {failure}")),
            );
        }
        lines.join("\n") + "\n"
    }
}

fn mark(number: usize) -> String {
    if number == 0 { String::new() } else { format!(" (earlier run {number})") }
}

/// The first part of a machine's description, before the versions.
fn processor(machine: &str) -> &str {
    machine.split_once(';').map_or(machine, |(processor, _)| processor)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use anyhow::anyhow;

    use super::super::rows;
    use super::*;

    fn outcome(forms: &[(&str, f64)]) -> Outcome {
        let mut outcome = Outcome {
            name: "darboost".to_owned(),
            threads: 2,
            target: Some(6.0),
            flops: Some(1e9),
            peak_flops_per_second: 4e11,
            ..Outcome::default()
        };
        for ms in [12.0, 10.0, 11.0] {
            outcome.add_ours(Timing { ms, peak_bytes: 5_000_000 });
        }
        for &(form, ms) in forms {
            outcome.add_form(form, Timing { ms, peak_bytes: 90_000_000 });
        }
        outcome
    }

    #[test]
    fn the_target_is_judged_against_the_fastest_form() {
        let row = outcome(&[("fft", 80.0), ("published", 900.0), ("fft", 59.99)]).to_markdown();
        assert_eq!(row, "| darboost | 2 | 10.00 | 59.99 | fft | 5.99 | 6, MISSED | 5 | 90 | 25% |");
        assert!(outcome(&[("fft", 60.0)]).to_markdown().contains("| 6.00 | 6, met |"));
        assert!(outcome(&[]).to_markdown().contains("| - | - | - | 6, FAILED |"));
        assert!(!outcome(&[]).has_run());
    }

    #[test]
    fn a_later_run_knows_the_winner_and_replaces_the_row() {
        let dir = tempfile::tempdir().unwrap();
        let open = || Results::open(dir.path(), rows::all(2)).unwrap();
        open().add(outcome(&[("fft", 80.0), ("published", 70.0)])).unwrap();
        let mut failed = outcome(&[]);
        failed.note::<()>("fft", Err(anyhow!("out of\nmemory")));
        open().add(failed).unwrap();

        let variation = rows::all(2).into_iter().find(|row| row.name == "darboost, 1 s").unwrap();
        assert_eq!(open().winner(&variation), Some("published"));
        let table = fs::read_to_string(open().table_path()).unwrap();
        assert!(table.contains("fft: out of memory") && !table.contains("70.00"), "{table}");
    }

    #[test]
    fn the_table_has_one_peak_marks_earlier_builds_and_counts_torch_compile() {
        let dir = tempfile::tempdir().unwrap();
        let mut results = Results::open(dir.path(), rows::all(2)).unwrap();
        for (name, machine, peak_flops_per_second, rival_ms) in [
            ("rawboost-1", "another; old", 9e11, 70.0),
            ("rawboost-2", "this; old", 5e11, 70.0),
            ("darboost, AVX2", "this; new", 1e11, 70.0),
            ("darboost", "this; new", 4e11, 70.0),
            ("darboost, torch.compile", "this; new", 2e11, 50.0),
        ] {
            let (name, machine) = (name.to_owned(), machine.to_owned());
            let timed = outcome(&[("fft", rival_ms)]);
            results.add(Outcome { name, machine, peak_flops_per_second, ..timed }).unwrap();
        }
        let table = results.table();
        for part in [
            "this; new.\n\nanother; old (earlier run 1).\n\nthis; old (earlier run 2).",
            "| rawboost-2 (earlier run 2) | 2 |",
            "| darboost | 2 | 10.00 | 70.00 | fft | 7.00 | 6, MISSED against torch.compile | 5 | 90 | 20% |",
            "| darboost, AVX2 | 2 | 10.00 | 70.00 | fft | 7.00 | 6, met | 5 | 90 | 100% |",
            "| 5.00 | 6, MISSED | 5 | 90 | 20% |",
        ] {
            assert!(table.contains(part), "no `{part}` in {table}");
        }
    }
}
