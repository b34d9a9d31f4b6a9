//! Makes the table of two runs.

#![expect(clippy::print_stdout, reason = "an example")]

use darboost_report::experiment::Evaluation;
use darboost_report::{CorpusResult, Report, Run};

fn main() {
    // `Run::read` makes these from the folders of a grid.
    let run = |seed, eer| {
        let evaluation = Evaluation { eer, ..Evaluation::default() };
        let results = vec![CorpusResult { evaluation, ..CorpusResult::default() }];
        Run { augmentation: "none".into(), seed, results, ..Run::default() }
    };
    let report = Report { runs: vec![run(1, 0.10), run(2, 0.14)], ..Report::default() };
    println!("{}", report.to_markdown());
    assert!(report.to_markdown().contains("12.00 ± 2.83"));
}
