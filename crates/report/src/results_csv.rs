//! `results.csv`: one row for each run and corpus that it was scored on.

use std::collections::BTreeSet;
use std::io::{self, Write};

use crate::comparison::{Entry, condition_eer, conditions};
use crate::{CorpusResult, Report, Run};

type Column = (&'static str, fn(&Run, &CorpusResult) -> String);

const COLUMNS: [Column; 24] = [
    ("backbone", |run, _| as_text(&run.backbone)),
    ("augmentation", |run, _| as_text(&run.augmentation)),
    ("seed", |run, _| run.seed.to_string()),
    ("eer", |_, result| result.evaluation.eer.to_string()),
    ("min_dcf", |_, result| result.evaluation.min_dcf.to_string()),
    ("act_dcf", |_, result| result.evaluation.act_dcf.to_string()),
    ("cllr", |_, result| result.evaluation.cllr.to_string()),
    ("eer_threshold", |_, result| result.evaluation.eer_threshold.to_string()),
    ("corpus", |_, result| as_text(&result.corpus.to_string())),
    ("split", |_, result| as_text(&result.split)),
    ("n_bonafide", |_, result| result.evaluation.n_bonafide.to_string()),
    ("n_spoof", |_, result| result.evaluation.n_spoof.to_string()),
    ("selected_epoch", |run, _| run.selected_epoch.to_string()),
    ("epochs_run", |run, _| run.epochs_run.to_string()),
    ("train_seconds", |run, _| format!("{:.1}", run.train_seconds)),
    ("task", |run, _| as_text(&run.task)),
    ("subset", |_, result| optional_text(&result.evaluation.subset)),
    ("not_comparable", |_, result| optional_text(&result.evaluation.not_comparable)),
    ("min_tdcf_2019", |_, result| optional_number(result.evaluation.min_tdcf_2019)),
    ("min_tdcf_2021", |_, result| optional_number(result.evaluation.min_tdcf_2021)),
    ("revision", |run, _| as_text(&run.revision)),
    ("device", |run, _| as_text(&run.device)),
    ("collapsed", |run, _| run.collapsed.map(|it| it.to_string()).unwrap_or_default()),
    ("trim_silence_db", |_, result| optional_number(result.evaluation.trim_silence_db)),
];

impl Report {
    /// Writes one row for each result of each run, with error rates as fractions at full precision.
    /// Each named subset adds a column `eer@SUBSET`, and each value of a condition a column
    /// `eer:CONDITION=VALUE`.
    ///
    /// # Errors
    ///
    /// Those of `writer`.
    pub fn write_csv(&self, writer: impl Write) -> io::Result<()> {
        let subsets: BTreeSet<_> =
            self.entries().flat_map(|entry| entry.result.evaluation.subsets.keys()).collect();
        let conditions: Vec<_> = conditions(self.entries())
            .into_iter()
            .flat_map(|(condition, values)| values.into_iter().map(move |value| (condition, value)))
            .collect();

        let mut writer = csv::Writer::from_writer(writer);
        let names = COLUMNS.iter().map(|(name, _)| (*name).to_owned());
        let subset_names = subsets.iter().map(|subset| format!("eer@{subset}"));
        let condition_names = conditions.iter().map(|(name, value)| format!("eer:{name}={value}"));
        writer.write_record(names.chain(subset_names).chain(condition_names))?;
        for Entry { run, result } in self.entries() {
            let evaluation = &result.evaluation;
            let fields = COLUMNS.iter().map(|(_, field)| field(run, result));
            let by_subset = subsets.iter().map(|&name| Some(evaluation.subsets.get(name)?.eer));
            let by_condition =
                conditions.iter().map(|(name, value)| condition_eer(evaluation, name, value));
            writer
                .write_record(fields.chain(by_subset.chain(by_condition).map(optional_number)))?;
        }
        writer.flush()
    }
}

fn optional_number(number: Option<f64>) -> String {
    number.map(|number| number.to_string()).unwrap_or_default()
}

fn optional_text(text: &Option<String>) -> String {
    as_text(text.as_deref().unwrap_or_default())
}

fn as_text(text: &str) -> String {
    darboost_corpus::spreadsheet_text(text).into_owned()
}
