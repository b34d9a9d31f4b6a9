//! Results as text and as JSON.

use std::collections::BTreeMap;

use darboost_experiment::{ConditionResult, Evaluation, RunFolder, RunMetrics};
use darboost_static_boost::Corruption;
use darboost_trainer::{Case, SasvEvaluation, Timing};
use serde::Serialize;

use crate::terminal::printable;

pub(crate) fn run(metrics: &RunMetrics, folder: &RunFolder) -> String {
    format!(
        "{}: epoch {} of {}, on the {} split\n\n{}",
        folder.model().display(),
        metrics.selected_epoch,
        metrics.epochs_run,
        metrics.split,
        table(&metrics.evaluation),
    )
}

pub(crate) fn evaluation(evaluation: &Evaluation, json: bool) -> serde_json::Result<String> {
    if json { serde_json::to_string(evaluation) } else { Ok(table(evaluation)) }
}

/// The clean result as it is without corruptions, and then theirs.
pub(crate) fn corrupted(
    clean: &Evaluation,
    results: &[(Corruption, Evaluation)],
    seed: u64,
    json: bool,
) -> serde_json::Result<String> {
    #[derive(Serialize)]
    struct Report<'a> {
        #[serde(flatten)]
        clean: &'a Evaluation,
        corruption_seed: u64,
        corruptions: BTreeMap<String, &'a Evaluation>,
    }

    let named = results.iter().map(|(corruption, result)| (corruption.to_string(), result));
    if results.is_empty() {
        return evaluation(clean, json);
    } else if json {
        let corruptions = named.collect();
        return serde_json::to_string(&Report { clean, corruption_seed: seed, corruptions });
    }
    let rows: Vec<_> = [("none".to_owned(), clean)].into_iter().chain(named).collect();
    let title = format!("corruption, seed {seed}");
    let width = rows.iter().map(|(name, _)| name.len()).fold(title.len(), usize::max);
    let scope = tag(clean, clean.subset.as_deref());
    let header = format!("\n{title:<width$}      EER  minDCF   actDCF     Cllr{scope}");
    let rows = rows.iter().map(|(name, Evaluation { eer, min_dcf, act_dcf, cllr, .. })| {
        format!("{name:<width$}  {:>7}  {min_dcf:.4}  {act_dcf:>7.4}  {cllr:>7.4}", percent(*eer))
    });
    Ok([table(clean), header].into_iter().chain(rows).collect::<Vec<_>>().join("\n"))
}

pub(crate) fn sasv(result: &SasvEvaluation, json: bool) -> serde_json::Result<String> {
    if json {
        return serde_json::to_string(result);
    }
    let alone = [("ASV", result.min_a_dcf_of_asv), ("countermeasure", result.min_a_dcf_of_cm)];
    let alone = alone
        .iter()
        .filter_map(|(name, cost)| Some(format!(", {:.4} by the {name} alone", (*cost)?)));
    let [n_target, n_nontarget, n_spoof] = result.n_trials;
    Ok(format!(
        "a-DCF   {:.4}{}\ntrials  {n_target} target, {n_nontarget} non-target, {n_spoof} spoof{}",
        result.min_a_dcf,
        alone.collect::<String>(),
        result
            .countermeasure
            .as_ref()
            .map_or(String::new(), |it| format!("\n\ncountermeasure\n{}", table(it))),
    ))
}

pub(crate) fn timing(case: Case, darboost: bool, timing: &Timing, json: bool) -> String {
    let Timing { best, config } = timing;
    let (batch, precision) = (config.training.batch_size, config.training.precision);
    let ms = best.as_micros() as f64 / 1e3;
    if json {
        let case = case.to_string();
        serde_json::json!({
            "case": case, "batch": batch, "ms": ms, "darboost": darboost, "precision": precision,
            "samples": config.data.clip_samples, "sample_rate_hz": config.data.sample_rate_hz,
            "augmentation": config.augmentation.name
        })
        .to_string()
    } else {
        let with = match darboost || case == Case::DarBoost {
            true => format!(", with {}", config.augmentation.name),
            false => String::new(),
        };
        format!("{case:<20} batch {batch:<4} {ms:>9.2} ms  {precision}{with}")
    }
}

/// The subset and any caveat are on the line of each figure, since that is what gets quoted.
fn tag(evaluation: &Evaluation, subset: Option<&str>) -> String {
    let caveat = evaluation.not_comparable.as_ref().map(|_| "not comparable");
    let place = [evaluation.corpus.as_deref(), subset].into_iter().flatten();
    let place = place.collect::<Vec<_>>().join(" ");
    let trimming = evaluation.trim_silence_db.map(|_| "silence trimmed");
    let parts = [&*place].into_iter().chain(trimming).chain(caveat);
    let parts: Vec<_> = parts.filter(|it| !it.is_empty()).collect();
    if parts.is_empty() { String::new() } else { format!("  [{}]", printable(&parts.join(", "))) }
}

fn table(evaluation: &Evaluation) -> String {
    let Evaluation { eer_threshold, n_bonafide, n_spoof, subset, .. } = evaluation;
    let scope = tag(evaluation, subset.as_deref());
    let figure = |name: &str, key: &str, value: f64, note: &str| {
        let show = |value: f64| if key == "eer" { percent(value) } else { format!("{value:.4}") };
        let interval = evaluation.intervals.get(key);
        let interval =
            interval.map_or(String::new(), |ends| format!(" ({})", ends.map(show).join(" to ")));
        format!("{name:<7} {}{interval}{note}{scope}", show(value))
    };
    let mut lines =
        vec![figure("EER", "eer", evaluation.eer, &format!(" at a score of {eer_threshold:.4}"))];
    for (year, cost) in [(2019, evaluation.min_tdcf_2019), (2021, evaluation.min_tdcf_2021)] {
        let (key, note) = (format!("min_tdcf_{year}"), format!(" (minimum, {year} form)"));
        lines.extend(cost.map(|cost| figure("t-DCF", &key, cost, &note)));
    }
    lines.extend([
        figure("minDCF", "min_dcf", evaluation.min_dcf, ""),
        figure("actDCF", "act_dcf", evaluation.act_dcf, ""),
        figure("Cllr", "cllr", evaluation.cllr, ""),
        format!("trials  {n_bonafide} bona fide, {n_spoof} spoof"),
    ]);
    lines.extend(
        evaluation
            .not_comparable
            .iter()
            .map(|why| format!("not comparable with published figures: {why}")),
    );

    let subsets =
        Some(("subset", &evaluation.subsets, tag(evaluation, None))).filter(|it| !it.1.is_empty());
    let conditions =
        evaluation.conditions.iter().map(|(name, results)| (&**name, results, scope.clone()));
    let blocks: Vec<_> = subsets.into_iter().chain(conditions).collect();
    let names =
        blocks.iter().flat_map(|(name, results, _)| results.keys().map(|it| &**it).chain([*name]));
    let width = names.map(|name| printable(name).chars().count()).max().unwrap_or(0);
    for (name, results, tag) in blocks {
        let has_tdcf = results.values().any(|result| result.min_tdcf_2021.is_some());
        let costs = if has_tdcf { "  t-DCF 2019  t-DCF 2021" } else { "" };
        lines.push(format!(
            "\n{:<width$}      EER{costs}  bona fide    spoof{tag}",
            printable(name)
        ));
        lines.extend(results.iter().map(|(value, result)| {
            format!("{:<width$}  {}", printable(value), row(result, has_tdcf))
        }));
    }
    lines.join("\n")
}

fn row(result: &ConditionResult, has_tdcf: bool) -> String {
    let cost = |cost: Option<f64>| {
        format!("  {:>10}", cost.map_or("-".to_owned(), |it| format!("{it:.4}")))
    };
    let costs = if has_tdcf {
        cost(result.min_tdcf_2019) + &cost(result.min_tdcf_2021)
    } else {
        String::new()
    };
    format!("{:>7}{costs}  {:>9}  {:>7}", percent(result.eer), result.n_bonafide, result.n_spoof)
}

fn percent(fraction: f64) -> String {
    format!("{:.2}%", 100.0 * fraction)
}
