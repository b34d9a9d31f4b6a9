//! What `score` and `calibrate` find, as text and as JSON.

use std::path::Path;

use darboost_trainer::{Basis, Decision, ModelCard, RecordingScore, TrackScore, WindowScore};
use serde_json::{Value, json};

use crate::terminal::printable;

/// A model's card, and the threshold that verdicts are given at.
pub(crate) struct Judge<'a> {
    pub(crate) card: &'a ModelCard,
    /// The user's own, in place of the model's.
    pub(crate) given_threshold: Option<f64>,
}

impl Judge<'_> {
    /// What a reader must know before any score.
    pub(crate) fn preamble(&self) -> Vec<String> {
        let ModelCard { recipe, origin, decision, .. } = self.card;
        let scale = match decision.calibration() {
            Some(_) => "natural log-likelihood ratios",
            None => "uncalibrated",
        };
        let mut lines = vec![
            format!("model      {}, trained on {origin}", recipe.config().detector.name),
            format!("scores     {scale}; higher means bona fide"),
        ];
        if let Some(range_db) = recipe.config().data.trim_silence_db {
            lines.push(format!("trimmed    both ends, where {range_db} dB below the loudest part"));
        }
        match (self.given_threshold, decision) {
            (Some(threshold), _) => lines.push(format!("threshold  {threshold}, as given")),
            (None, Decision::Missing { reason }) => lines.extend([
                format!("threshold  none: {reason}"),
                "           for verdicts, run `darboost calibrate` on labelled recordings".into(),
            ]),
            (None, Decision::Threshold { threshold, basis }) => {
                lines.extend(threshold_lines(*threshold, basis));
            }
            (None, Decision::Calibrated { basis, .. }) => lines.extend(threshold_lines(0.0, basis)),
        }
        lines.iter().map(|line| printable(line)).collect()
    }

    pub(crate) fn text(&self, path: &Path, recording: &RecordingScore) -> String {
        let mut lines = self.track_lines(&printable(&path.to_string_lossy()), &recording.mix);
        for (number, channel) in (1..).zip(&recording.channels) {
            lines.extend(self.track_lines(&format!("  channel {number}"), channel));
        }
        lines.join("\n")
    }

    pub(crate) fn json(&self, path: &Path, recording: &RecordingScore) -> String {
        let mut object = self.track_json(&recording.mix);
        object["path"] = path.to_string_lossy().into();
        object["higher_means"] = "bonafide".into();
        object["calibrated"] = self.card.decision.calibration().is_some().into();
        object["threshold"] = self.threshold().into();
        object["trained_on"] = self.card.origin.to_string().into();
        if let Some(range_db) = self.card.recipe.config().data.trim_silence_db {
            object["trim_silence_db"] = range_db.into();
        }
        if !recording.channels.is_empty() {
            object["channels"] = recording.channels.iter().map(|it| self.track_json(it)).collect();
        }
        object.to_string()
    }

    fn threshold(&self) -> Option<f64> {
        self.given_threshold.or(self.card.decision.threshold())
    }

    fn track_lines(&self, name: &str, track: &TrackScore) -> Vec<String> {
        let (verdict, note) = match (track.verdict(self.threshold()), track.lowest) {
            (Err(reason), _) => ("no verdict".to_owned(), format!("  ({reason})")),
            (Ok(label), Some(lowest)) if track.n_scored > 1 => {
                let note = format!("  (lowest {} at {})", number(lowest.score), times(&lowest));
                (label.to_string(), note)
            }
            (Ok(label), _) => (label.to_string(), String::new()),
        };
        let row =
            |verdict: &str, score, text| format!("{verdict:<10} {:>7}  {text}", number(score));
        let windows =
            track.windows.iter().map(|it| row("", it.score, format!("    {}", times(it))));
        [row(&verdict, track.score(), format!("{name}{note}"))].into_iter().chain(windows).collect()
    }

    fn track_json(&self, track: &TrackScore) -> Value {
        let verdict = track.verdict(self.threshold());
        let mut object = json!({
            "score": track.score(),
            "verdict": verdict.ok().map(|label| label.to_string()),
            "reason": verdict.err().map(|reason| reason.to_string()),
            "seconds": track.seconds,
            "lowest": track.lowest,
        });
        if !track.windows.is_empty() {
            object["windows"] = json!(track.windows);
        }
        object
    }
}

/// A model that has just been written, as `score` will present it.
pub(crate) fn new_model(card: &ModelCard, path: &Path) -> String {
    let mut lines = Judge { card, given_threshold: None }.preamble();
    if let Decision::Calibrated { basis, .. } = &card.decision {
        lines.push(format!(
            "Cllr       {:.3} bits, where knowing nothing costs 1",
            basis.errors.cllr
        ));
    }
    lines.push(format!("wrote      {}", printable(&path.to_string_lossy())));
    lines.join("\n")
}

pub(crate) fn failure_json(path: &Path, cause: &impl ToString) -> String {
    json!({ "path": path.to_string_lossy(), "error": cause.to_string() }).to_string()
}

fn threshold_lines(threshold: f64, Basis { data, errors }: &Basis) -> [String; 3] {
    [
        format!(
            "threshold  {threshold:.2}, found on {data}; cross-validated there, with 95% intervals:"
        ),
        format!(
            "           {} of {} bona fide are called spoof",
            errors.miss_rate, errors.n_bonafide
        ),
        format!(
            "           {} of {} spoofs are called bona fide",
            errors.false_accept_rate, errors.n_spoof
        ),
    ]
}

fn number(score: Option<f64>) -> String {
    score.map_or("-".to_owned(), |score| format!("{score:.2}"))
}

fn times(window: &WindowScore) -> String {
    format!("{:.2}-{:.2} s", window.start_seconds, window.end_seconds)
}
