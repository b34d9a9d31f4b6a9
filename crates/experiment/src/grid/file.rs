//! A grid as its file states it, and its expansion to rows.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use serde::Deserialize;
use toml::{Table, Value};

use super::{Cell, Grid, Row};
use crate::config::is_description;
use crate::files::folder_of;
use crate::overrides::leaves;
use crate::{Component, Config, Error, Override};

const AXIS_KEYS: [&str; 5] =
    ["seed", "detector", "detector.name", "augmentation", "augmentation.name"];
const PATH_KEYS: [&str; 2] = ["data.path", "data.keys"];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct GridFile {
    base: Option<PathBuf>,
    detectors: Option<Vec<Component>>,
    augmentations: Option<Vec<Component>>,
    headline: Option<Vec<String>>,
    evaluate: Option<Vec<String>>,
    #[serde(default)]
    overrides: Table,
    tasks: Option<Vec<Task>>,
    seeds: Option<Vec<u64>>,
    #[serde(default)]
    synthetic: bool,
    published: Option<PathBuf>,
    #[serde(default)]
    checkpoints: BTreeMap<String, String>,
}

/// What a task leaves out is the grid's.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Task {
    label: String,
    base: Option<PathBuf>,
    detectors: Option<Vec<Component>>,
    augmentations: Option<Vec<Component>>,
    headline: Option<Vec<String>>,
    evaluate: Option<Vec<String>>,
    #[serde(default)]
    overrides: Table,
}

/// One detector or augmentation of a grid, as changes to the base config.
struct Entry {
    label: String,
    overrides: Vec<Override>,
}

impl GridFile {
    pub(super) fn expand(self, path: &Path, overrides: &[Override]) -> Result<Grid, Error> {
        let labels: Vec<_> = self.tasks.iter().flatten().map(|task| task.label.as_str()).collect();
        if self.tasks.is_some() {
            labels.iter().try_for_each(|&label| checked_label(path, label.into()).map(drop))?;
            check_axis(path, "tasks", labels.iter().map(ToString::to_string))?;
        }
        let addressed = overrides.iter().filter_map(|item| Some(item.split_task()?.0));
        check_known(path, "task", addressed, &labels)?;

        let only_task = [Task::default()];
        let mut rows = Vec::new();
        for task in self.tasks.as_deref().unwrap_or(&only_task) {
            self.add_rows(task, path, overrides, &mut rows)?;
        }
        let base_seed = || rows.iter().take(1).map(|row| row.cell.config.seed).collect();
        let seeds = self.seeds.unwrap_or_else(base_seed);
        check_axis(path, "seeds", seeds.iter().map(u64::to_string))?;
        Ok(Grid {
            rows,
            seeds,
            synthetic: self.synthetic,
            published: self.published.map(|file| folder_of(path).join(file)),
            checkpoints: self.checkpoints,
        })
    }

    fn add_rows(
        &self,
        task: &Task,
        path: &Path,
        callers: &[Override],
        rows: &mut Vec<Row>,
    ) -> Result<(), Error> {
        let base = match task.base.as_ref().or(self.base.as_ref()) {
            Some(base) => Config::load(folder_of(path).join(base), &[])?,
            None => Config::default(),
        };
        let shared = [anchored(path, &self.overrides), anchored(path, &task.overrides)].concat();
        let callers: Vec<_> = callers
            .iter()
            .filter_map(|item| match item.split_task() {
                Some((label, item)) => label.eq_ignore_ascii_case(&task.label).then_some(item),
                None => Some(item.clone()),
            })
            .collect();
        if let Some(item) = shared.iter().chain(&callers).find(|it| AXIS_KEYS.contains(&it.key())) {
            let (path, key) = (path.to_owned(), item.key().to_owned());
            return Err(Error::OverriddenAxis { path, key });
        }

        let listed = task.detectors.as_ref().or(self.detectors.as_ref());
        let detectors = entries(path, "detector", listed, &base.detector)?;
        let listed = task.augmentations.as_ref().or(self.augmentations.as_ref());
        let augmentations = entries(path, "augmentation", listed, &base.augmentation)?;
        check_axis(path, "detectors", detectors.iter().map(|entry| entry.label.clone()))?;
        check_axis(path, "augmentations", augmentations.iter().map(|entry| entry.label.clone()))?;

        let headline = task.headline.as_ref().or(self.headline.as_ref());
        let labels: Vec<_> = augmentations.iter().map(|entry| entry.label.as_str()).collect();
        let listed = headline.into_iter().flatten().map(String::as_str);
        check_known(path, "augmentation for `headline`", listed, &labels)?;
        let mut evaluate =
            task.evaluate.clone().or_else(|| self.evaluate.clone()).unwrap_or_default();
        if !evaluate.is_empty() {
            check_axis(path, "evaluate", evaluate.iter().cloned())?;
        }
        for description in evaluate.iter_mut().filter(|corpus| is_description(corpus)) {
            *description = folder_of(path).join(&description).to_string_lossy().into_owned();
        }

        for detector in &detectors {
            for augmentation in &augmentations {
                let all = [&shared, &detector.overrides, &augmentation.overrides, &callers];
                let cell = Cell {
                    task: self.tasks.is_some().then(|| task.label.clone()),
                    detector: detector.label.clone(),
                    augmentation: augmentation.label.clone(),
                    config: base.resolve(path, &all.map(Vec::as_slice).concat())?,
                    evaluate: evaluate.clone(),
                    row: rows.len(),
                };
                let is_headline =
                    headline.is_none_or(|labels| has_label(labels, &augmentation.label));
                rows.push(Row { cell, is_headline });
            }
        }
        Ok(())
    }
}

/// The table as overrides, with its paths starting at the grid's folder.
fn anchored(path: &Path, table: &Table) -> Vec<Override> {
    let anchor = |(key, value): (String, Value)| match value.as_str() {
        Some(relative)
            if PATH_KEYS.contains(&key.as_str())
                || key == "data.corpus" && is_description(relative) =>
        {
            Override::new(key, &*folder_of(path).join(relative).to_string_lossy())
        }
        _ => Override::new(key, value),
    };
    leaves(table.clone()).into_iter().map(anchor).collect()
}

fn entries(
    path: &Path,
    key: &str,
    listed: Option<&Vec<Component>>,
    base: &Component,
) -> Result<Vec<Entry>, Error> {
    let entry = |Component { name, mut settings }| {
        let label = settings.remove("label").unwrap_or_else(|| name.as_str().into());
        let label = checked_label(path, label)?;
        let mut overrides = vec![Override::new(key, name)];
        for (setting, value) in leaves(settings) {
            overrides.push(Override::new(format!("{key}.{setting}"), value));
        }
        Ok(Entry { label, overrides })
    };
    listed.cloned().unwrap_or(vec![Component::named(&base.name)]).into_iter().map(entry).collect()
}

fn checked_label(path: &Path, label: Value) -> Result<String, Error> {
    let names_a_folder = |label: &str| {
        !label.is_empty()
            && !label.starts_with('.')
            && label.chars().all(|letter| letter.is_alphanumeric() || "-_.".contains(letter))
    };
    match label {
        Value::String(label) if names_a_folder(&label) => Ok(label),
        label => Err(Error::Label { path: path.to_owned(), label: label.to_string() }),
    }
}

fn check_axis(
    path: &Path,
    axis: &'static str,
    mut entries: impl Iterator<Item = String>,
) -> Result<(), Error> {
    let path = path.to_owned();
    // Some file systems ignore letter case.
    let mut seen = HashSet::new();
    match entries.find(|entry| !seen.insert(entry.to_lowercase())) {
        Some(entry) => Err(Error::RepeatedEntry { path, axis, entry }),
        None if seen.is_empty() => Err(Error::EmptyAxis { path, axis }),
        None => Ok(()),
    }
}

fn has_label(labels: &[impl AsRef<str>], label: &str) -> bool {
    labels.iter().any(|known| known.as_ref().eq_ignore_ascii_case(label))
}

fn check_known<'a>(
    path: &Path,
    kind: &'static str,
    mut labels: impl Iterator<Item = &'a str>,
    known: &[&str],
) -> Result<(), Error> {
    labels.find(|label| !has_label(known, label)).map_or(Ok(()), |label| {
        let known = if known.is_empty() { "none".to_owned() } else { known.join(", ") };
        Err(Error::UnknownLabel { path: path.to_owned(), kind, label: label.to_owned(), known })
    })
}
