//! Timing one row: darboost and its rival in turn.

use std::collections::HashMap;
use std::fs::{self, File};
use std::path::{self, Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;
use wait4::Wait4;

use super::Bench;
use super::inputs::{self, OUTPUT};
use super::machine::{self, AVX2_LANES, FmaPeak, hide_avx512};
use super::python::{Python, Request};
use super::results::{Outcome, Results, Timing};
use super::rows::{GROWTH, Rival, Row};
use super::work::{Pass, Work};
use crate::binary::{self, Binary};
use crate::process::{cannot_run, cause};

const MAX_RUNS: usize = 20;
/// A command runs at least twice, unless once takes this many times `--seconds`. The first run is
/// the one that finds libraries on the disk and memory that was never touched.
const LONG_RUN_TURNS: f64 = 8.0;
const MAX_ROUNDS: usize = 5;
/// A row gets no further round once it has taken this many times `--seconds`.
const ROW_TURNS: f64 = 5.0;
/// A form that is this much slower than the best so far is timed only once.
const HOPELESS: f64 = 1.3;
const SMALLER: &str = "ten times the smaller";

pub(super) struct Session {
    pub(super) machine: String,
    binary: Binary,
    python: Option<Python>,
    seconds: f64,
    reuses_forms: bool,
    inputs: PathBuf,
    hider: Option<PathBuf>,
    /// This run's, by threads and by whether AVX-512 is hidden.
    peaks: HashMap<(usize, bool), FmaPeak>,
}

impl Session {
    pub(super) fn new(flags: &Bench, threads: usize) -> Result<Self> {
        let out = path::absolute(&flags.out)?;
        let inputs = out.join("inputs");
        fs::create_dir_all(&inputs)
            .with_context(|| format!("cannot create {}", inputs.display()))?;
        let python = flags.peers.as_ref().map(|peers| Python::new(&flags.python, peers, &out));
        let mut python = python.transpose()?;
        let mut libraries = String::new();
        if let Some(python) = &mut python {
            let reply = python.ask("version", &request(Pass::new(""), threads, ""), None)?;
            libraries = format!("; {}", reply["text"].as_str().unwrap_or_default());
        }
        let built = flags.binary.as_deref().map_or_else(|| Binary::build(None), Binary::open)?;
        let binary = built.copy_into(&out.join("bin"), "darboost")?;
        let peak = FmaPeak::measure(threads, None)?;
        let machine = format!(
            "{}, {}-bit vectors; darboost {}{libraries}",
            machine::processor(),
            32 * peak.lanes,
            binary.build
        );
        let peaks = HashMap::from([((threads, false), peak)]);
        let (seconds, reuses_forms) = (flags.seconds, flags.reuse_forms);
        Ok(Self { machine, binary, python, seconds, reuses_forms, inputs, hider: None, peaks })
    }

    /// Does what a row needs before it can be timed, as far as its form is known.
    pub(super) fn prepare(&mut self, row: &Row, results: &Results) -> Result<()> {
        eprintln!("Preparing {}", row.name);
        self.generate(row)?;
        let is_open = matches!(row.rival, Rival::Winner) && results.winner(row).is_none();
        for form in self.forms(row, results).iter().filter(|_| !is_open) {
            let done = self.export(row, form).and_then(|()| self.compile(row, form));
            done.unwrap_or_else(|error| eprintln!("warning: {form}: {error:#}"));
        }
        self.flops(row).map(drop)
    }

    pub(super) fn time(&mut self, row: &Row, results: &Results) -> Outcome {
        let (start, mut forms) = (Instant::now(), self.forms(row, results));
        let mut outcome = Outcome {
            name: row.name.clone(),
            machine: self.machine.clone(),
            threads: row.threads,
            target: (!forms.is_empty()).then_some(row.target),
            ..Outcome::default()
        };
        forms.retain(|form| outcome.note(form, self.export(row, form)).is_some());
        let timed = self.generate(row).and_then(|()| self.take_turns(row, forms, &mut outcome));
        outcome.note("darboost", timed);
        outcome.flops = outcome.note("counting operations", self.flops(row)).flatten();
        let earlier_peak = results.highest_peak(row, &self.machine);
        outcome.peak_flops_per_second = outcome.peak_flops_per_second.max(earlier_peak);
        outcome.elapsed_seconds = start.elapsed().as_secs_f64();
        outcome
    }

    fn take_turns(
        &mut self,
        row: &Row,
        mut forms: Vec<String>,
        outcome: &mut Outcome,
    ) -> Result<()> {
        outcome.peak_flops_per_second = self.peak(row)?.flops_per_second;
        for input in row.inputs() {
            inputs::load_into_cache(&self.inputs.join(input.to_string()))?;
        }
        let start = Instant::now();
        for _ in 0..MAX_ROUNDS {
            outcome.add_ours(self.time_ours(row, &row.work)?);
            for form in &forms {
                let give_up_ms = outcome.best_form().map(|(_, best)| HOPELESS * best.ms);
                if let Some(timing) = outcome.note(form, self.time_rival(row, form, give_up_ms)) {
                    outcome.add_form(form, timing);
                }
            }
            forms = Vec::from_iter(outcome.best_form().map(|(form, _)| form.to_owned()));
            if start.elapsed().as_secs_f64() >= ROW_TURNS * self.seconds {
                break;
            }
        }
        Ok(())
    }

    fn forms(&self, row: &Row, results: &Results) -> Vec<String> {
        let forms = match (&row.rival, results.winner(row)) {
            (Rival::Smaller(_), _) => &[SMALLER],
            (Rival::None, _) => &[][..],
            _ if self.python.is_none() => &[],
            (&Rival::Form(form), _) | (Rival::Winner, Some(form)) => &[form],
            (Rival::Search | Rival::Winner, _) => row.work.forms(),
        };
        let is_open = |form: &&&str| {
            !(self.reuses_forms
                && matches!(row.rival, Rival::Search)
                && results.has_lost(row, form))
        };
        forms.iter().filter(is_open).map(|&form| form.to_owned()).collect()
    }

    fn generate(&mut self, row: &Row) -> Result<()> {
        if row.is_avx2 && self.hider.is_none() {
            self.hider = Some(binary::build_library("hide-avx512")?);
        }
        row.inputs().into_iter().try_for_each(|input| input.generate(&self.inputs, &self.binary))
    }

    /// ONNX Runtime reads a graph, and a script reads weights.
    fn export(&mut self, row: &Row, form: &str) -> Result<()> {
        let (pass, is_script) = (row.work.pass(), !matches!(row.work, Work::Pass(_)));
        let reads_file = pass.is_scoring() && (is_script || form.contains("onnx"));
        if let Some(python) = self.python.as_mut().filter(|_| reads_file && form != SMALLER) {
            python.ask("export", &request(pass, row.threads, form), None)?;
        }
        Ok(())
    }

    /// `torch.compile` fills its cache in the first pass.
    fn compile(&mut self, row: &Row, form: &str) -> Result<()> {
        if form.contains("compile") {
            self.time_rival(row, form, Some(0.0))?;
        }
        Ok(())
    }

    fn flops(&mut self, row: &Row) -> Result<Option<f64>> {
        let has_peer = !matches!(row.rival, Rival::None | Rival::Smaller(_));
        match (&mut self.python, &row.work) {
            (Some(python), Work::Pass(pass)) if has_peer && !pass.is_bf16 => {
                python.flops(&request(pass.clone(), row.threads, "published")).map(Some)
            }
            _ => Ok(None),
        }
    }

    fn hider(&self, row: &Row) -> Option<&Path> {
        self.hider.as_deref().filter(|_| row.is_avx2)
    }

    fn peak(&mut self, row: &Row) -> Result<FmaPeak> {
        let key = (row.threads, row.is_avx2);
        let known = self.peaks.get(&key).copied();
        let peak = known.map_or_else(|| FmaPeak::measure(row.threads, self.hider(row)), Ok)?;
        self.peaks.insert(key, peak);
        let is_restricted = !row.is_avx2 || peak.lanes == AVX2_LANES;
        ensure!(is_restricted, "this machine has no AVX2, or cannot hide AVX-512");
        Ok(peak)
    }

    fn time_ours(&self, row: &Row, work: &Work) -> Result<Timing> {
        let mut command = self.binary.command();
        command.args(work.plan().arguments.split(' ')).arg(format!("--threads={}", row.threads));
        hide_avx512(&mut command, self.hider(row));
        let Work::Pass(pass) = work else {
            return self.best_run(&mut command);
        };
        let (whole, stdout) = self.run(command.arg(format!("--seconds={}", self.seconds)))?;
        let reply: Value =
            serde_json::from_str(&stdout).with_context(|| format!("got `{stdout}`"))?;
        ensure!(!pass.is_bf16 || reply["precision"] == "bf16", "this processor has no bf16");
        Ok(Timing { ms: reply["ms"].as_f64().context("no time")?, ..whole })
    }

    fn time_rival(&mut self, row: &Row, form: &str, give_up_ms: Option<f64>) -> Result<Timing> {
        if let Rival::Smaller(work) = &row.rival {
            let timing = self.time_ours(row, work)?;
            return Ok(Timing { ms: GROWTH as f64 * timing.ms, ..timing });
        }
        let hider = self.hider(row).map(Path::to_owned);
        let python = self.python.as_mut().context("no peers")?;
        let request = Request {
            seconds: self.seconds,
            give_up_ms,
            ..request(row.work.pass(), row.threads, form)
        };
        let Some(script) = row.work.plan().script else {
            return Ok(serde_json::from_value(python.ask("time", &request, hider.as_deref())?)?);
        };
        let request = Request { paths: script.paths, ..request };
        let mut command = python.script(script.module, script.action, &request)?;
        self.best_run(&mut command)
    }

    fn best_run(&self, command: &mut Command) -> Result<Timing> {
        let start = Instant::now();
        let mut best = self.run(command)?.0;
        let turns = |n_done| if n_done == 1 { LONG_RUN_TURNS } else { 1.0 };
        let has_time = |&n_done: &_| start.elapsed().as_secs_f64() < turns(n_done) * self.seconds;
        for _ in (1..MAX_RUNS).take_while(has_time) {
            best = best.or_faster(self.run(command)?.0);
        }
        Ok(best)
    }

    /// The time from start to exit, and what was printed.
    fn run(&self, command: &mut Command) -> Result<(Timing, String)> {
        inputs::remove(&self.inputs.join(OUTPUT))?;
        let [stdout, stderr] = ["stdout", "stderr"].map(|name| self.inputs.join(name));
        command.stdin(Stdio::null()).stdout(File::create(&stdout)?).stderr(File::create(&stderr)?);
        let start = Instant::now();
        let child = command.current_dir(&self.inputs).spawn();
        let used = child.with_context(|| cannot_run(command))?.wait4()?;
        let ms = 1e3 * start.elapsed().as_secs_f64();
        if !used.status.success() {
            bail!("{}({})", cause(&fs::read_to_string(stderr)?), used.status);
        }
        Ok((Timing { ms, peak_bytes: used.rusage.maxrss }, fs::read_to_string(stdout)?))
    }
}

fn request(pass: Pass, threads: usize, form: &str) -> Request {
    let pass = pass.in_form(form);
    Request { pass, form: form.to_owned(), threads, seconds: 0.0, give_up_ms: None, paths: vec![] }
}
