//! The tables of one comparison: a row for each detector and augmentation.

use std::collections::BTreeSet;

use darboost_experiment::Evaluation;

use super::paper::other_systems;
use crate::Report;
use crate::comparison::{Comparison, Differences, Entry, Group, condition_eer, conditions};
use crate::document::{Block, MISSING, Rank, Row, Section, Table, distinct, duration};
use crate::metric::{Metric, PERCENT};
use crate::spread::{Spread, show};

/// A condition with more values, such as a speaker id, would make a table too wide to read.
const MAX_CONDITION_VALUES: usize = 24;
const LABELS: [&str; 2] = ["Detector", "Augmentation"];

/// The section with the EERs, then its subsections.
pub(crate) fn of_comparison(report: &Report, comparison: &Comparison) -> Vec<Section> {
    let detail = |what: &str, blocks| Section {
        heading: format!("{what} on {}", comparison.source()),
        rank: Rank::Detail,
        blocks,
    };
    let mut sections = vec![overall(comparison)];
    sections.extend(paired(comparison).map(|blocks| detail("Paired differences in EER", blocks)));
    sections.push(detail("Detection costs", vec![costs(comparison)]));
    sections.extend(by_subset(comparison));
    for (condition, values) in conditions(comparison.entries()) {
        let block = eers_by(comparison, &values, |it, value| condition_eer(it, condition, value));
        sections.push(detail(&format!("EER in % by {condition}"), vec![block]));
    }
    sections.extend(other_systems(report, &comparison.sample.result.corpus));
    sections
}

fn overall(comparison: &Comparison) -> Section {
    let seeds: BTreeSet<_> = comparison.entries().map(|entry| entry.run.seed).collect();
    let mut header = vec!["EER".to_owned()];
    header.extend(seeds.iter().map(|seed| format!("Seed {seed}")));
    header.push("Training time".to_owned());
    let has_darboost = comparison.entries().any(|entry| entry.run.collapsed.is_some());
    header.extend(has_darboost.then(|| "Collapsed".to_owned()));
    let table = table(comparison, header, |group| {
        let entries = || group.entries.iter();
        let eer = |entries: Vec<&Entry>| {
            show(Spread::of(entries.into_iter().map(Entry::eer_percent)), Metric::Eer.decimals())
        };
        let mut row = vec![eer(entries().collect())];
        for &seed in &seeds {
            row.push(eer(entries().filter(|entry| entry.run.seed == seed).collect()));
        }
        let seconds = Spread::of(entries().map(|entry| entry.run.train_seconds));
        row.extend(seconds.map(|seconds| duration(seconds.mean)));
        row.extend(has_darboost.then(|| collapsed_runs(group)));
        row
    });

    let Evaluation { n_bonafide, n_spoof, .. } = comparison.sample.result.evaluation;
    let key = format!(
        "Mean ± standard deviation over seeds, on {n_bonafide} bona fide and {n_spoof} spoofed \
        trials; lower is better. Training time is per run."
    );
    let mut blocks = vec![table, Block::Text(key)];
    blocks.extend(caveats(comparison).into_iter().map(Block::Warning));
    let heading = comparison.sample.run.heading(&format!("EER in % on {}", comparison.source()));
    Section { heading, rank: Rank::Main, blocks }
}

fn collapsed_runs(group: &Group) -> String {
    let known = Vec::from_iter(group.entries.iter().filter_map(|entry| entry.run.collapsed));
    match known.len() {
        0 => MISSING.to_owned(),
        runs => format!("{} of {runs}", known.iter().filter(|&&collapsed| collapsed).count()),
    }
}

fn caveats(comparison: &Comparison) -> Vec<String> {
    let reasons = comparison.entries().flat_map(|entry| &entry.result.evaluation.not_comparable);
    let ranges_db =
        comparison.entries().filter_map(|entry| entry.result.evaluation.trim_silence_db);
    let trimming = ranges_db.map(|it| format!("silent ends were trimmed, at {it} dB"));
    let mut caveats = distinct(reasons.cloned().chain(trimming).map(|reason| {
        format!("Not comparable with published figures: {}.", reason.trim_end_matches('.'))
    }));
    if comparison.sample.result.corpus.synthetic {
        let caveat = "The corpus is synthetic: these figures say nothing about real recordings.";
        caveats.push(caveat.to_owned());
    }
    caveats
}

fn paired(comparison: &Comparison) -> Option<Vec<Block>> {
    let references = Some(comparison.references()).filter(|it| !it.is_empty())?;
    let header = references.iter().flat_map(|name| [format!("Minus {name}"), "Seeds".to_owned()]);
    let cells = |Differences { by_seed, mean, interval }| {
        let interval = interval.map(|[low, high]| format!(" ({low:+.2} to {high:+.2})"));
        [format!("{mean:+.2}{}", interval.unwrap_or_default()), by_seed.len().to_string()]
    };
    let table = table(comparison, header.collect(), |group| {
        let differences = references.iter().map(|name| comparison.differences(group, name));
        differences.flat_map(|it| it.map_or([MISSING; 2].map(String::from), cells)).collect()
    });
    let key = "In percentage points, between runs with the same seed; below zero is better. In \
        brackets is the 95% Student t interval over seeds, where they vary. If it holds zero, \
        these seeds do not show a difference.";
    Some(vec![table, Block::Text(key.to_owned())])
}

fn costs(comparison: &Comparison) -> Block {
    let mut metrics = Metric::COSTS.to_vec();
    metrics
        .retain(|it| comparison.entries().any(|entry| it.of(&entry.result.evaluation).is_some()));
    let header = metrics.iter().map(|metric| metric.name().to_owned()).collect();
    table(comparison, header, |group| {
        let cell = |metric: &Metric| show(group.spread(|it| metric.of(it)), metric.decimals());
        metrics.iter().map(cell).collect()
    })
}

fn by_subset(comparison: &Comparison) -> Option<Section> {
    let subsets = comparison.entries().flat_map(|entry| entry.result.evaluation.subsets.keys());
    let subsets = BTreeSet::from_iter(subsets.map(String::as_str));
    let result = comparison.sample.result;
    (subsets.len() > 1).then(|| Section {
        heading: format!("EER in % by subset of {}{}", result.corpus, result.comparability()),
        rank: Rank::Detail,
        blocks: vec![eers_by(comparison, &subsets, |it, name| Some(it.subsets.get(name)?.eer))],
    })
}

/// A column for each of `values`.
fn eers_by(
    comparison: &Comparison,
    values: &BTreeSet<&str>,
    eer: impl Fn(&Evaluation, &str) -> Option<f64>,
) -> Block {
    if values.len() > MAX_CONDITION_VALUES {
        return Block::Text(format!("Its {} values are in results.csv.", values.len()));
    }
    let header = values.iter().map(|&value| value.to_owned()).collect();
    table(comparison, header, |group| {
        let spread = |value| group.spread(|evaluation| Some(PERCENT * eer(evaluation, value)?));
        values.iter().map(|value| show(spread(value), Metric::Eer.decimals())).collect()
    })
}

/// One row per group: its labels, then its `figures`.
fn table(
    comparison: &Comparison,
    header: Vec<String>,
    figures: impl Fn(&Group) -> Vec<String>,
) -> Block {
    let cells = |labels: [&str; 2], rest: Vec<String>| {
        labels.map(str::to_owned).into_iter().chain(rest).collect()
    };
    let row =
        |group: &Group| Row::ours(cells([group.backbone, group.augmentation], figures(group)));
    Block::Table(Table {
        header: cells(LABELS, header),
        rows: comparison.groups.iter().map(row).collect(),
        label_columns: LABELS.len(),
    })
}
