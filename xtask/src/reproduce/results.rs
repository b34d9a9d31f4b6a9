//! What the cells have come to: rows for the report, and failures.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use darboost_corpus::Split;
use darboost_report::{AbsentCorpus, Corpus, CorpusResult, Published, Report, Run};

use super::files::read_json;
use super::inputs::{self, LackKind};
use super::job::Job;
use super::progress::Progress;
use super::record::Record;
use super::survey::{Entry, Survey};
use super::{BIN, LOCK, count, indented};
use crate::binary::Build;

pub(super) struct Results<'a> {
    survey: &'a Survey<'a>,
    published: Vec<Published>,
    /// By row and seed.
    rows: BTreeMap<(usize, u64), Row>,
    /// By the cell's name.
    failures: BTreeMap<String, String>,
}

struct Row {
    name: String,
    run: Run,
    builds: BTreeSet<Build>,
    /// What `--reuse` has overlooked, and a schedule that was stretched.
    changes: Vec<String>,
}

impl<'a> Results<'a> {
    /// What the folders hold already.
    pub(super) fn new(survey: &'a Survey) -> Result<Self> {
        let published = survey.plan.grid.published().map(Published::load).transpose()?;
        let published = Vec::from_iter(published);
        let mut results =
            Self { survey, published, rows: BTreeMap::new(), failures: BTreeMap::new() };
        for entry in &survey.entries {
            results.collect(entry, Ok(()));
        }
        Ok(results)
    }

    pub(super) fn warn_of_refusals(&self) {
        if !self.failures.is_empty() {
            let refused = count(self.failures.len(), "cell");
            eprintln!("warning: {refused} cannot be reused; the causes follow at the end");
        }
    }

    /// Takes in a job that has ended, and rewrites the results.
    pub(super) fn end_job(&mut self, job: &Job, outcome: Result<()>, progress: &mut Progress) {
        for entry in self.survey.entries.iter().filter(|entry| entry.job.name == job.name).take(1) {
            self.collect(entry, outcome.as_ref().map_err(|error| format!("{error:#}")).copied());
        }
        progress.end_cell(
            &job.name,
            &job.folder(),
            self.failures.get(&job.name).map(String::as_str),
        );
        // Training goes on: the runs are safe in their folders, and the last save decides.
        if let Err(error) = self.save() {
            progress.print(&format!("warning: {error}"));
        }
    }

    /// Rewrites the results files. With nothing to show, as after a mistaken `--set`, it spares
    /// those of an earlier call.
    pub(super) fn save(&self) -> Result<()> {
        if !self.rows.is_empty() {
            self.report().write(&self.survey.plan.out)?;
        }
        Ok(())
    }

    /// Writes the table, and fails if a cell or an input did.
    pub(super) fn conclude(self, table: &mut impl Write) -> Result<()> {
        let Survey { plan, lacks, .. } = self.survey;
        if !self.rows.is_empty() {
            table.write_all(self.report().to_markdown().as_bytes())?;
            self.save()?;
            eprintln!("results.csv, results.md and report.html are in {}", plan.out.display());
        }
        let mut problems = Vec::new();
        if !self.failures.is_empty() {
            problems.push(format!(
                "{} of {} cells failed",
                self.failures.len(),
                plan.selected.len()
            ));
            problems.extend(self.failures.values().cloned());
        }
        let faults = lacks.iter().filter(|lack| lack.kind == LackKind::Fault);
        problems.extend(faults.map(|lack| lack.message.clone()));
        ensure!(problems.is_empty(), "{}", problems.join("\n"));
        ensure!(
            self.survey.selected().any(|entry| self.rows.contains_key(&key(entry))),
            "no cell can run without {}",
            Vec::from_iter(lacks.iter().map(|lack| lack.name.as_str())).join(", ")
        );
        Ok(())
    }

    /// A cell that failed on one corpus keeps its results on the others.
    fn collect(&mut self, entry: &Entry, outcome: Result<(), String>) {
        let read = read_row(entry).map(|row| match row {
            Some(row) => self.rows.insert(key(entry), row),
            None => self.rows.remove(&key(entry)),
        });
        if let Err(cause) = outcome.and(read.map_err(|error| format!("{error:#}"))) {
            let failure = indented(&entry.job.name, &cause);
            if entry.is_selected {
                self.failures.insert(entry.job.name.clone(), failure);
            } else {
                // Nobody asked for this cell, so it is not this call's failure.
                eprintln!("Left out of the results: {failure}");
            }
        }
    }

    fn report(&self) -> Report {
        let absent = self.survey.lacks.iter().filter_map(|lack| match &lack.kind {
            LackKind::Absent(source) => {
                Some(AbsentCorpus { name: lack.name.clone(), source: source.clone() })
            }
            LackKind::Fault => None,
        });
        Report {
            title: self.survey.plan.title.clone(),
            runs: self.rows.values().map(|row| row.run.clone()).collect(),
            published: self.published.clone(),
            absent: absent.collect(),
            notes: self.notes(),
        }
    }

    fn notes(&self) -> Vec<String> {
        let Survey { plan, lacks, discrepancies, .. } = self.survey;
        let mut notes = Vec::from_iter(discrepancies.iter().cloned());
        let overrides = plan.flags.set.iter().filter(|item| item.key() != "data.path");
        let front_ends = plan
            .flags
            .pretrained
            .iter()
            .map(|it| format!("the front end of {} is {}", it.name, it.value));
        let changes = Vec::from_iter(overrides.map(ToString::to_string).chain(front_ends));
        if !changes.is_empty() {
            notes.push(format!("Changed from the grid: {}.", changes.join(", ")));
        }
        let cells = plan.grid.cells();
        let lacks_row = |row, seed| !self.rows.contains_key(&(row, seed));
        let missing = cells.iter().filter(|cell| lacks_row(cell.row, cell.config.seed)).count();
        if missing > 0 {
            notes.push(format!("Incomplete: no result for {missing} of {} cells.", cells.len()));
        }
        let faults = lacks.iter().filter(|lack| lack.kind == LackKind::Fault);
        notes.extend(faults.map(|lack| format!("Left out: {} could not be used.", lack.name)));

        let builds: BTreeSet<_> = self.rows.values().flat_map(|row| &row.builds).collect();
        if builds.len() > 1 {
            notes.push(format!("The runs come from different builds: {}.", listed(builds)));
        }
        let mut reused = BTreeMap::<_, Vec<_>>::new();
        for row in self.rows.values().filter(|row| !row.changes.is_empty()) {
            reused.entry(row.changes.join("; ")).or_default().push(&row.name);
        }
        for (changes, names) in reused {
            notes.push(format!("Reused in spite of a change ({changes}): {}.", listed(names)));
        }
        notes
    }
}

/// The results are rewritten without asking, so they must be those of a grid.
pub(super) fn refuse_foreign_files(out: &Path) -> Result<()> {
    let is_of_a_grid =
        out.join(LOCK).exists() || out.join(BIN).is_dir() && out.join("configs").is_dir();
    for path in ["results.csv", "results.md", "report.html"].map(|name| out.join(name)) {
        ensure!(
            is_of_a_grid || !path.exists(),
            "{} was not written by a grid, and will not be overwritten; pass another --out",
            path.display()
        );
    }
    Ok(())
}

fn key(entry: &Entry) -> (usize, u64) {
    (entry.cell.row, entry.cell.config.seed)
}

/// `None` while the cell has no result.
fn read_row(Entry { cell, job, .. }: &Entry) -> Result<Option<Row>> {
    let record = job.check()?;
    if !job.is_trained(&record) {
        return Ok(None);
    }
    let named = |corpus: &inputs::Corpus| Corpus {
        name: corpus.name.clone(),
        synthetic: corpus.is_synthetic,
    };
    let mut run = Run::read(cell, &job.out, &named(&job.corpus))?;
    for corpus in job.further.iter().filter(|corpus| job.is_scored(&record, corpus)) {
        let path = job.folder().corpus_metrics(&corpus.name);
        run.results.push(CorpusResult {
            corpus: named(corpus),
            split: Split::Eval.to_string(),
            evaluation: read_json(&path)?.with_context(|| format!("{} is gone", path.display()))?,
            scores: job.folder().corpus_scores(&corpus.name),
        });
    }
    let mut changes = job.changes(&record);
    let stretch = |epochs| format!("the cosine schedule began as one of {epochs} epochs");
    changes.extend(record.stretched_from.map(stretch));
    let Record { builds, devices, .. } = record;
    (run.revision, run.device) = (listed(&builds), listed(&devices));
    Ok(Some(Row { name: job.name.clone(), run, builds, changes }))
}

fn listed(items: impl IntoIterator<Item = impl ToString>) -> String {
    Vec::from_iter(items.into_iter().map(|item| item.to_string())).join(", ")
}
