//! Turning scores into results.

use std::collections::BTreeMap;
use std::path::Path;

use darboost_corpus::{
    AsvTrials, Description, Group, MEAN_SUBSET, SasvTrials, ScoredTrials, SpeakerScores,
};
use darboost_experiment::{ConditionResult, Evaluation, write_atomically};
use darboost_metrics::{
    AsvErrors, Comparison, ErrorCurve, Intervals, MetricsError, Summary, TandemCost, bootstrap,
    min_a_dcf, probit,
};
use rayon::prelude::*;
use serde::Serialize;
use tracing::{info, warn};

use crate::{Error, Result};

/// Above this equal error rate, scores are more likely reversed than merely useless.
const INVERTED_EER: f64 = 0.55;

/// The result of spoofing-aware speaker verification. Each a-DCF is the lowest normalised one.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct SasvEvaluation {
    /// Of the system's own score, or else of the sum of the other two.
    pub min_a_dcf: f64,
    /// Of the speaker verification score alone, if there is one.
    pub min_a_dcf_of_asv: Option<f64>,
    /// Of the countermeasure's score alone, if there is one.
    pub min_a_dcf_of_cm: Option<f64>,
    /// The numbers of target, non-target and spoof trials.
    pub n_trials: [usize; 3],
    /// The countermeasure's own results, if it has scores. Its keys sit at the top level.
    #[serde(flatten)]
    pub countermeasure: Option<Evaluation>,
}

/// The metrics of the subset that comes first, and the equal error rate and t-DCF of every other
/// subset and of each group of [`ScoredTrials::breakdown`]. A seed adds bootstrap intervals.
///
/// # Errors
/// If a class has no trials, among the scores or the ASV scores.
pub fn summarize(
    scored: &ScoredTrials,
    asv: Option<&AsvTrials>,
    bootstrap_seed: Option<u64>,
) -> Result<Evaluation> {
    let evaluation = measure(scored, asv, bootstrap_seed)?;
    warn_if_inverted(&evaluation);
    for (name, n_values) in scored.identifier_columns() {
        info!("no results by the column {name:?}: its {n_values} values are too many to group by");
    }
    Ok(evaluation)
}

/// What [`summarize`] gives, with nothing logged.
pub(super) fn measure(
    scored: &ScoredTrials,
    asv: Option<&AsvTrials>,
    bootstrap_seed: Option<u64>,
) -> Result<Evaluation> {
    let scope = scored.scope();
    let asv_errors = |subset, group| asv.map(|asv| errors_of(&asv.scores(subset, group)));
    let headline = || {
        let parts = headline_subsets(scored).into_par_iter().map(|subset| {
            let errors = asv_errors(subset, None)
                .transpose()
                .map_err(|cause| within("the ASV scores", cause))?;
            let (bonafide, spoof) = scored.by_label_in(subset);
            Part::of(bonafide, spoof, errors).map_err(|cause| match subset {
                Some(name) => within(&format!("the subset `{name}`"), cause),
                None => cause.into(),
            })
        });
        mean_of(&parts.collect::<Result<Vec<_>>>()?, bootstrap_seed)
    };
    let subsets = || -> BTreeMap<_, _> {
        let names = Some(scored.subsets()).filter(|names| names.len() > 1).unwrap_or_default();
        let results = names.into_par_iter().filter_map(|name| {
            let (bonafide, spoof) = scored.by_label_in(name);
            let errors = asv_errors(Some(name), None).and_then(Result::ok);
            Some((name.to_owned(), brief(&bonafide, &spoof, errors)?))
        });
        results.collect()
    };
    let groups = || -> Vec<_> {
        let result = |group: Group| {
            let errors = asv
                .and_then(|asv| errors_of(&asv.scores(scope.subset.as_deref(), Some(&group))).ok());
            let result = brief(&group.bonafide, &group.spoof, errors)?;
            Some((group.condition, group.value, result))
        };
        scored.breakdown().into_par_iter().filter_map(result).collect()
    };
    let ((headline, subsets), groups) = rayon::join(|| rayon::join(headline, subsets), groups);
    let mut evaluation = Evaluation {
        corpus: scope.corpus.clone(),
        subset: scope.subset.clone(),
        not_comparable: scope.caveat(),
        n_missing: scope.n_missing,
        n_missing_in_training: scope.n_missing_in_training,
        trim_silence_db: scope.trim_silence_db,
        subsets,
        ..headline?
    };
    if scope.subset.as_deref() == Some(MEAN_SUBSET) {
        // The subsets share trials, and a threshold has no mean.
        let (bonafide, spoof) = scored.by_label_in(MEAN_SUBSET);
        evaluation.eer_threshold = darboost_metrics::eer(&bonafide, &spoof)?.threshold;
        (evaluation.n_bonafide, evaluation.n_spoof) = (bonafide.len(), spoof.len());
    }
    for (condition, value, result) in groups {
        evaluation.conditions.entry(condition).or_default().insert(value, result);
    }
    Ok(evaluation)
}

/// The a-DCF, and the countermeasure's own metrics. Its t-DCF is with `asv` if that is given. If
/// not, a submission to ASVspoof 5 has the organisers' system, and any other file its own.
///
/// # Errors
/// If a class has no trials, or there are no scores.
pub fn summarize_sasv(
    trials: &SasvTrials,
    asv: Option<&AsvTrials>,
    bootstrap_seed: Option<u64>,
) -> Result<SasvEvaluation> {
    let cost = |it: &SpeakerScores| min_a_dcf(&it.target, &it.nontarget, &it.spoof);
    let fused = || Some(trials.asv.as_ref()?.plus(trials.countermeasure.as_ref()?));
    let scores = trials.sasv.clone().or_else(fused).unwrap_or_default();
    let errors = match (asv, &trials.sasv, &trials.asv) {
        (Some(asv), ..) => errors_of(&asv.scores(None, None))?,
        (None, None, Some(own)) => errors_of(own)?,
        _ => AsvErrors::ASVSPOOF_5,
    };
    let countermeasure = trials.countermeasure.as_ref().map(|it| {
        let bonafide = [it.target.as_slice(), &it.nontarget].concat();
        mean_of(&[Part::of(bonafide, it.spoof.clone(), Some(errors))?], bootstrap_seed)
    });
    Ok(SasvEvaluation {
        min_a_dcf: cost(&scores)?,
        min_a_dcf_of_asv: trials.asv.as_ref().map(cost).transpose()?,
        min_a_dcf_of_cm: trials.countermeasure.as_ref().map(cost).transpose()?,
        n_trials: [scores.target.len(), scores.nontarget.len(), scores.spoof.len()],
        countermeasure: countermeasure.transpose()?.inspect(warn_if_inverted),
    })
}

/// Creates or replaces a CSV file with the DET curve of each subset that the figures are for.
///
/// # Errors
/// If a class has no trials, or the file cannot be written.
pub fn write_det(scored: &ScoredTrials, path: &Path) -> Result<()> {
    let mut text =
        "subset,comparable,threshold,miss_rate,false_accept_rate,miss_probit,false_accept_probit\n"
            .to_owned();
    let is_comparable = scored.scope().caveat().is_none();
    for subset in headline_subsets(scored) {
        // A name from a user's file must not become a field or a formula.
        let mut name =
            subset.unwrap_or("all").replace(|it: char| !it.is_alphanumeric() && it != '-', "_");
        name = name.trim_start_matches('-').to_owned();
        let (bonafide, spoof) = scored.by_label_in(subset);
        for point in ErrorCurve::new(&bonafide, &spoof)?.det_points() {
            let (miss, false_accept) = (point.miss_rate, point.false_accept_rate);
            let numbers = [point.threshold, miss, false_accept, probit(miss), probit(false_accept)];
            text += &format!(
                "{name},{is_comparable},{}\n",
                numbers.map(|it| format!("{it:?}")).join(",")
            );
        }
    }
    Ok(write_atomically(path, |writer| writer.write_all(text.as_bytes()))?)
}

/// Logs it if a subset with nothing missing is not of the official size, as when a list is cut short.
pub fn warn_if_unofficial(description: &Description, evaluation: &Evaluation) {
    let Evaluation { subset: Some(subset), n_missing: 0, n_bonafide, n_spoof, .. } = evaluation
    else {
        return;
    };
    if let Some(official) = description.subset_counts(subset)
        && !official.matches(*n_bonafide, *n_spoof)
    {
        warn!(
            "{subset} of {} has {n_bonafide} bona fide and {n_spoof} spoof trials here, where the \
             official one has {official}",
            description.title
        );
    }
}

fn warn_if_inverted(evaluation: &Evaluation) {
    if evaluation.looks_inverted {
        warn!(
            "the scores look inverted: spoofs score higher than bona fide trials. Negated, as by \
             `darboost metrics --negate`, they would have an EER of about {:.2}%",
            100.0 * (1.0 - evaluation.eer)
        );
    }
}

/// One set of trials, of those whose results are averaged.
struct Part {
    bonafide: Vec<f64>,
    spoof: Vec<f64>,
    asv: Option<AsvErrors>,
    summary: Summary,
    tandem: TandemCost,
}

impl Part {
    fn of(
        bonafide: Vec<f64>,
        spoof: Vec<f64>,
        asv: Option<AsvErrors>,
    ) -> Result<Self, MetricsError> {
        let summary = Summary::of(&bonafide, &spoof)?;
        let tandem =
            asv.map(|asv| Ok::<_, MetricsError>(ErrorCurve::new(&bonafide, &spoof)?.min_tdcf(asv)));
        Ok(Self { tandem: tandem.transpose()?.unwrap_or_default(), bonafide, spoof, asv, summary })
    }
}

fn headline_subsets(scored: &ScoredTrials) -> Vec<Option<&str>> {
    match (scored.scope().subset.as_deref(), scored.subsets()) {
        (Some(MEAN_SUBSET), names) if !names.is_empty() => names.into_iter().map(Some).collect(),
        (subset, _) => vec![subset],
    }
}

/// The threshold and the counts are those of the first part, of which there must be one.
fn mean_of(parts: &[Part], bootstrap_seed: Option<u64>) -> Result<Evaluation> {
    let count = parts.len() as f64;
    let mean =
        |of: fn(&Summary) -> f64| parts.iter().map(|it| of(&it.summary)).sum::<f64>() / count;
    let mean_cost = |of: fn(&TandemCost) -> Option<f64>| {
        Some(parts.iter().map(|it| of(&it.tandem)).sum::<Option<f64>>()? / count)
    };
    let comparisons: Vec<_> = parts
        .iter()
        .map(|it| Comparison { bonafide: &it.bonafide, spoof: &it.spoof, asv: it.asv })
        .collect();
    let intervals = bootstrap_seed.map(|seed| bootstrap(&comparisons, seed)).transpose()?;
    let (eer, first) = (mean(|it| it.eer), parts[0].summary);
    Ok(Evaluation {
        eer,
        eer_threshold: first.eer_threshold,
        min_dcf: mean(|it| it.min_dcf),
        act_dcf: mean(|it| it.act_dcf),
        cllr: mean(|it| it.cllr),
        min_tdcf_2019: mean_cost(|it| it.form_2019),
        min_tdcf_2021: mean_cost(|it| it.form_2021),
        looks_inverted: eer > INVERTED_EER,
        n_bonafide: first.n_bonafide,
        n_spoof: first.n_spoof,
        intervals: intervals.map(by_key).unwrap_or_default(),
        ..Evaluation::default()
    })
}

fn by_key(intervals: Intervals) -> BTreeMap<String, [f64; 2]> {
    let ends = [
        ("eer", Some(intervals.eer)),
        ("min_dcf", Some(intervals.min_dcf)),
        ("act_dcf", Some(intervals.act_dcf)),
        ("cllr", Some(intervals.cllr)),
        ("min_tdcf_2019", intervals.min_tdcf_2019),
        ("min_tdcf_2021", intervals.min_tdcf_2021),
    ];
    ends.into_iter().filter_map(|(key, ends)| Some((key.to_owned(), ends?))).collect()
}

/// It is `None` if a class has no trials.
fn brief(bonafide: &[f64], spoof: &[f64], asv: Option<AsvErrors>) -> Option<ConditionResult> {
    let curve = ErrorCurve::new(bonafide, spoof).ok()?;
    let tandem = asv.map(|asv| curve.min_tdcf(asv)).unwrap_or_default();
    Some(ConditionResult {
        eer: curve.equal_error().eer,
        min_tdcf_2019: tandem.form_2019,
        min_tdcf_2021: tandem.form_2021,
        n_bonafide: bonafide.len(),
        n_spoof: spoof.len(),
    })
}

fn errors_of(scores: &SpeakerScores) -> Result<AsvErrors, MetricsError> {
    AsvErrors::of(&scores.target, &scores.nontarget, &scores.spoof)
}

fn within(part: &str, cause: MetricsError) -> Error {
    Error::Unmeasurable { part: part.to_owned(), cause }
}
