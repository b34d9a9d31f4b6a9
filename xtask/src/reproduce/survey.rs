//! Where each cell stands, and what has to be settled before any of them runs.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use anyhow::{Result, bail, ensure};
use darboost_corpus::Split;
use darboost_experiment::{Cell, Stop};
use tempfile::TempDir;

use super::files::set_aside;
use super::fingerprint::Fingerprints;
use super::inputs::{Inputs, Lack, LackKind};
use super::job::Job;
use super::plan::{Plan, front_end_source};
use super::record::Record;
use super::slurm::{self, Submitted};
use super::{BIN, TRAINER, count, indented};
use crate::binary::{Binary, copy_path};
use crate::cuda;
use crate::process::output_of;

pub(super) struct Survey<'a> {
    pub(super) plan: &'a Plan<'a>,
    /// As it runs on this machine, which may lack the GPU's driver.
    pub(super) binary: Binary,
    _stub_driver: Option<TempDir>,
    /// The selected cells in the order of running, then the other finished ones.
    pub(super) entries: Vec<Entry>,
    pub(super) lacks: Vec<Lack>,
    /// How the corpora that are used differ from the official ones.
    pub(super) discrepancies: BTreeSet<String>,
    /// What earlier calls left in Slurm's queue.
    pub(super) queued: Vec<Submitted>,
}

pub(super) struct Entry {
    pub(super) cell: Cell,
    pub(super) job: Job,
    pub(super) is_selected: bool,
    /// Whether its front end is at hand, if it has one.
    pub(super) can_start: bool,
}

impl<'a> Survey<'a> {
    pub(super) fn new(plan: &'a Plan, binary: &Binary) -> Result<Self> {
        let (flags, out) = (plan.flags, &plan.out);
        let mut others = plan.grid.finished_cells(out);
        others.retain(|cell| !plan.selected.contains(cell));
        let cells: Vec<_> = plan.selected.iter().cloned().chain(others).collect();
        let needs_hashes = !flags.dry_run || cells.iter().any(|it| it.folder(out).dir().exists());
        let mut inputs = Inputs::new(plan, needs_hashes.then(|| Fingerprints::open(out)));

        let mut entries = Vec::new();
        for cell in cells {
            let config = plan.config(&cell)?;
            let corpus = inputs.corpus(&config.data, &Split::ALL)?;
            let further =
                cell.evaluate.iter().filter(|&it| Some(it) != config.data.corpus.as_ref());
            let further: Vec<_> = further
                .map(|name| inputs.corpus(&plan.further_data(name)?, &[Split::Eval]))
                .collect::<Result<_>>()?;
            // Results are stored and shown by name.
            let mut names = BTreeSet::from([&corpus.name]);
            if let Some(twin) = further.iter().find(|it| !names.insert(&it.name)) {
                bail!("{} is to be scored on two corpora named {}", cell.name(), twin.name);
            }
            let front_end = inputs.front_end(&config)?;
            let can_start = front_end.is_some() || front_end_source(&config).is_none();
            let (name, out, binary, reuses) =
                (cell.name(), out.clone(), binary.clone(), flags.reuse);
            let save_every = flags.save_every;
            let job =
                Job { name, out, binary, config, corpus, front_end, further, reuses, save_every };
            let is_selected = entries.len() < plan.selected.len();
            entries.push(Entry { cell, job, is_selected, can_start });
        }
        if let Some(fingerprints) = inputs.fingerprints.as_ref().filter(|_| !flags.dry_run) {
            fingerprints.save()?;
        }
        let stub_driver = cuda::stub_driver(&binary.path);
        let (mut binary, queued) = (binary.clone(), slurm::queued(out)?);
        binary.stub_driver = stub_driver.as_ref().map(|folder| folder.path().to_owned());
        let Inputs { lacks, discrepancies, .. } = inputs;
        Ok(Self { plan, binary, _stub_driver: stub_driver, entries, lacks, discrepancies, queued })
    }

    pub(super) fn selected(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(|entry| entry.is_selected)
    }

    /// The selected cells that have work to do, and all that it takes.
    pub(super) fn open_cells(&self) -> impl Iterator<Item = &Entry> {
        self.selected().filter(|entry| {
            let can_run = |record| entry.job.is_trained(&record) || entry.can_train();
            !entry.job.is_done() && entry.job.check().is_ok_and(can_run)
        })
    }

    /// Settles what a change or an offline node would otherwise spoil hours later.
    pub(super) fn prepare(&mut self) -> Result<()> {
        let flags = self.plan.flags;
        if !flags.reuse && !flags.retrain {
            self.refuse_other_builds()?;
        }
        self.fetch_front_ends();
        if flags.retrain {
            self.set_changed_cells_aside()?;
        }
        Ok(())
    }

    /// What `--dry-run` says of the cells and their inputs.
    pub(super) fn describe(&self) -> String {
        let mut text = format!("Output: {}\n", self.plan.out.display());
        let mut present = BTreeMap::new();
        for Job { corpus, further, .. } in self.selected().map(|entry| &entry.job) {
            let found = further.iter().chain([corpus]).filter(|it| it.digests.is_some());
            present.extend(found.filter_map(|it| Some((&it.name, it.data.path.as_ref()?))));
        }
        for (name, path) in present {
            _ = writeln!(text, "Corpus: {name} at {}", path.display());
        }
        for entry in self.selected() {
            _ = writeln!(text, "{}: {}", entry.job.name, self.state(entry));
        }
        for lack in &self.lacks {
            _ = writeln!(text, "Missing: {}", lack.message);
        }
        for discrepancy in &self.discrepancies {
            _ = writeln!(text, "Warning: {discrepancy}");
        }
        let named = self.selected().filter_map(|Entry { job, .. }| {
            front_end_source(&job.config).filter(|&it| job.front_end.as_deref() == Some(it))
        });
        for name in BTreeSet::from_iter(named) {
            _ = writeln!(text, "Front end: {name} is downloaded first, unless it is in the cache");
        }
        text
    }

    fn state(&self, entry: &Entry) -> String {
        let job = &entry.job;
        let record = match Record::read(&job.folder()) {
            Ok(record) => record,
            Err(error) => return format!("{error:#}"),
        };
        let objections = job.objections(&record).join("; ");
        let unscored = Vec::from_iter(job.unscored(&record).iter().map(|it| it.name.as_str()));
        match () {
            () if self.is_queued(job) => "in Slurm's queue".to_owned(),
            () if !objections.is_empty() && self.plan.flags.retrain => {
                format!("to set aside and train again ({objections})")
            }
            () if !objections.is_empty() => format!("needs --reuse or --retrain ({objections})"),
            () if job.is_done() => "finished".to_owned(),
            () if job.is_trained(&record) => format!("to score on {}", unscored.join(", ")),
            () if job.corpus.digests.is_none() => format!("waits for {}", job.corpus.name),
            () if !entry.can_train() => "waits for its front end".to_owned(),
            () if job.has_work() => format!("to resume after epoch {}", job.epochs_done()),
            () => "to train".to_owned(),
        }
    }

    fn is_queued(&self, job: &Job) -> bool {
        self.queued.iter().any(|submitted| submitted.job.name == job.name)
    }

    /// Going on would mix two builds in one table, or drop the earlier one's rows from it.
    fn refuse_other_builds(&self) -> Result<()> {
        let mut cells = BTreeMap::<_, BTreeSet<_>>::new();
        for Entry { job, .. } in &self.entries {
            let Ok(record) = Record::read(&job.folder()) else { continue };
            for build in job.other_builds(&record) {
                cells.entry(build.clone()).or_default().insert(&job.name);
            }
        }
        for Submitted { job, .. } in &self.queued {
            if job.binary.build.id != self.binary.build.id {
                cells.entry(job.binary.build.clone()).or_default().insert(&job.name);
            }
        }
        let Some((most_used, _)) = cells.iter().max_by_key(|(_, names)| names.len()) else {
            return Ok(());
        };
        let earlier = copy_path(&self.plan.out.join(BIN), TRAINER, most_used);
        let builds =
            cells.iter().map(|(build, names)| format!("{} of {build}", count(names.len(), "cell")));
        bail!(
            "darboost is now {}, and {} holds {}. Nothing has been changed. Add one of:\n  \
             --reuse     keep them and go on with this build; the results name each run's build\n  \
             --retrain   move them to superseded/, and train them again\n  \
             --binary {}   go on with the earlier build",
            self.binary.build,
            self.plan.out.display(),
            Vec::from_iter(builds).join(" and "),
            earlier.display(),
        )
    }

    /// A cell that cannot be trained again keeps its place.
    fn set_changed_cells_aside(&self) -> Result<()> {
        let is_changed = |entry: &&Entry| entry.job.check().is_err() && entry.can_train_anew();
        let changed: Vec<_> = self.selected().filter(is_changed).map(|entry| &entry.job).collect();
        for job in &changed {
            ensure!(!self.is_queued(job), "{} is in Slurm's queue; cancel it first", job.name);
            job.lock(&Stop::default())?;
        }
        for job in &changed {
            set_aside(job.folder().dir(), &self.plan.out)?;
        }
        if !changed.is_empty() {
            eprintln!("Moved {} to superseded/", count(changed.len(), "cell"));
        }
        Ok(())
    }

    /// Downloads and checks each front end that a cell is about to start from.
    fn fetch_front_ends(&mut self) {
        let mut fetched = BTreeMap::new();
        for entry in self.entries.iter_mut().filter(|it| it.is_selected && it.can_train_anew()) {
            let config = &entry.job.config;
            let is_replaced = self.plan.flags.retrain && entry.job.check().is_err();
            let Some(source) = front_end_source(config) else { continue };
            if entry.job.has_work() && !is_replaced {
                continue;
            }
            let detector = &config.detector.name;
            let fetch = || {
                eprintln!("Fetching the front end {source}");
                let outcome = output_of(self.binary.command().args(["fetch", detector, source]));
                let Err(error) = outcome else { return true };
                let heading = format!("{source} cannot be used; give --pretrained {detector}=PATH");
                let message = indented(&heading, &format!("{error:#}"));
                self.lacks.push(Lack { name: source.to_owned(), message, kind: LackKind::Fault });
                false
            };
            entry.can_start =
                *fetched.entry((detector.clone(), source.to_owned())).or_insert_with(fetch);
        }
    }
}

impl Entry {
    /// A run that has saved its state no longer needs its front end.
    pub(super) fn can_train(&self) -> bool {
        self.job.corpus.digests.is_some() && (self.can_start || self.job.has_work())
    }

    fn can_train_anew(&self) -> bool {
        self.job.corpus.digests.is_some() && self.can_start
    }
}
