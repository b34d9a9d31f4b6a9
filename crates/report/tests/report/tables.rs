//! `results.md` and `results.csv`.

use std::collections::BTreeMap;
use std::fs;

use darboost_report::{AbsentCorpus, Report, Run};

use crate::runs::{by_name, report, result, run};

fn with_channels(mut run: Run, channels: &[(&str, f64)]) -> Run {
    run.results[0].evaluation.conditions.insert("channel".into(), by_name(channels));
    run
}

/// The Markdown, and the CSV's rows by column name.
fn written(report: &Report) -> (String, Vec<BTreeMap<String, String>>) {
    let dir = tempfile::tempdir().unwrap();
    report.write(dir.path()).unwrap();
    assert!(dir.path().join("report.html").is_file());
    let mut reader = csv::Reader::from_path(dir.path().join("results.csv")).unwrap();
    let rows = reader.deserialize().map(Result::unwrap).collect();
    (fs::read_to_string(dir.path().join("results.md")).unwrap(), rows)
}

fn headings(markdown: &str) -> Vec<&str> {
    markdown.lines().filter(|line| line.starts_with('#')).collect()
}

#[test]
fn figures_are_summarised_over_seeds_in_the_order_given() {
    let mut report = report(vec![
        with_channels(run("none", 1, 0.10), &[("clean", 0.02), ("room", 0.2)]),
        with_channels(run("none", 2, 0.14), &[("clean", 0.04), ("room", 0.3)]),
        with_channels(run("darboost", 2, 1.0 / 12.0), &[("clean", 0.05)]),
    ]);
    report.notes.push("One run is missing.".into());
    report.runs[2].device = "cuda:0".into();
    let (markdown, rows) = written(&report);
    let start = "\
One run is missing.

# EER in % on calls, eval split

| Detector | Augmentation |          EER | Seed 1 | Seed 2 | Training time |
| -------- | ------------ | -----------: | -----: | -----: | ------------: |
| rawnet2  | none         | 12.00 ± 2.83 |  10.00 |  14.00 |       2.5 min |
| rawnet2  | darboost     |         8.33 |      - |   8.33 |       3.3 min |
";
    let end = "\
## EER in % by channel on calls, eval split

| Detector | Augmentation |       clean |         room |
| -------- | ------------ | ----------: | -----------: |
| rawnet2  | none         | 3.00 ± 1.41 | 25.00 ± 7.07 |
| rawnet2  | darboost     |        5.00 |            - |

Revision: abc1234. Device: cpu (2 runs), cuda:0 (1 run). Seeds: 1, 2. Training time: 8.3 min in 3 runs.
";
    assert!(markdown.starts_with(start) && markdown.ends_with(end), "{markdown}");

    assert_eq!(rows.len(), 3);
    assert_eq!(rows[2]["eer"].parse(), Ok(1.0 / 12.0));
    assert_eq!(rows[1]["eer:channel=room"], "0.3");
    assert_eq!(rows[2]["eer:channel=room"], "");
}

#[test]
fn differences_pair_runs_by_seed() {
    let runs = [
        ("none", &[(1, 0.10), (2, 0.20), (3, 0.30)][..]),
        ("rawboost-5", &[(2, 0.19)]),
        ("darboost", &[(3, 0.27), (1, 0.09), (4, 0.5), (2, 0.18)]),
    ];
    let runs = runs.map(|(name, seeds)| seeds.iter().map(move |&(seed, eer)| run(name, seed, eer)));
    // -1, -2 and -3 have a standard error of 0.577, and t(0.975, 2) is 4.303.
    let expected = "\
| Detector | Augmentation |             Minus none | Seeds | Minus rawboost-5 | Seeds |
| -------- | ------------ | ---------------------: | ----: | ---------------: | ----: |
| rawnet2  | none         |                      - |     - |            +1.00 |     1 |
| rawnet2  | rawboost-5   |                  -1.00 |     1 |                - |     - |
| rawnet2  | darboost     | -2.00 (-4.48 to +0.48) |     3 |            -1.00 |     1 |
";
    let markdown = report(runs.into_iter().flatten().collect()).to_markdown();
    assert!(markdown.contains(expected), "{markdown}");
}

#[test]
fn other_forms_of_darboost_are_measured_against_ours_and_collapses_are_counted() {
    let runs = [("darboost", 1, 0.1), ("darboost-paper", 1, 0.3), ("darboost-paper", 2, 0.4)];
    let runs =
        runs.map(|(name, seed, eer)| Run { collapsed: Some(seed == 2), ..run(name, seed, eer) });
    let (markdown, rows) = written(&report([&[run("none", 1, 0.2)], &runs[..]].concat()));
    for expected in ["| Minus darboost |", " +20.00 |     1 |\n", " 0 of 1 |\n", " 1 of 2 |\n"] {
        assert!(markdown.contains(expected), "{expected} in {markdown}");
    }
    assert_eq!(
        Vec::from_iter(rows.iter().map(|row| &row["collapsed"])),
        ["", "false", "false", "true"]
    );
}

#[test]
fn equal_differences_claim_no_interval() {
    let runs = [("none", 1, 0.1), ("none", 2, 0.2), ("darboost", 1, 0.2), ("darboost", 2, 0.3)];
    let markdown = report(runs.map(|(name, seed, eer)| run(name, seed, eer)).into()).to_markdown();
    assert!(markdown.contains(" +10.00 |     2 |"), "{markdown}");
}

#[test]
fn a_synthetic_corpus_is_called_so_in_every_heading_and_row() {
    let mut runs = ["none", "darboost"].map(|it| with_channels(run(it, 1, 0.1), &[("room", 0.1)]));
    runs.iter_mut().for_each(|run| run.results[0].corpus.synthetic = true);
    let (markdown, rows) = written(&report(runs.into()));
    assert_eq!(headings(&markdown).len(), 4);
    assert!(headings(&markdown).iter().all(|heading| heading.contains("calls (synthetic)")));
    assert_eq!(rows[0]["corpus"], "calls (synthetic)");
}

#[test]
fn each_corpus_has_its_row_and_its_subset_named() {
    let mut run = Run { task: "speech".into(), ..run("none", 1, 0.1) };
    let mut other = result("codecs", 0.3);
    other.evaluation.subset = Some("progress".into());
    other.evaluation.subsets = by_name(&[("progress", 0.3), ("hidden", 0.4)]);
    other.evaluation.min_tdcf_2021 = Some(0.25);
    run.results.push(other);
    let (markdown, rows) = written(&report(vec![run]));
    let expected = [
        "# Task speech: EER in % on calls, eval split",
        "## Detection costs on calls, eval split",
        "# Task speech: EER in % on codecs, subset progress",
        "## Detection costs on codecs, subset progress",
        "## EER in % by subset of codecs",
    ];
    assert_eq!(headings(&markdown), expected);
    assert_eq!(markdown.matches("min t-DCF (2021)").count(), 1);
    let columns = ["task", "corpus", "subset", "min_tdcf_2021", "eer@hidden"];
    assert_eq!(columns.map(|name| &rows[0][name]), ["speech", "calls", "", "", ""]);
    assert_eq!(columns.map(|name| &rows[1][name]), ["speech", "codecs", "progress", "0.25", "0.4"]);
}

#[test]
fn results_that_lack_audio_are_marked_and_never_averaged_with_others() {
    let mut runs = vec![run("none", 1, 0.1), run("none", 2, 0.3)];
    runs[1].results[0].evaluation.not_comparable = Some("7 recordings are missing".into());
    let (markdown, rows) = written(&report(runs));
    let marked = headings(&markdown).into_iter().map(|it| it.ends_with("(not comparable)"));
    assert_eq!(Vec::from_iter(marked), [false, false, true, true]);
    assert!(markdown.contains("7 recordings are missing") && !markdown.contains("20.00"));
    assert_eq!(rows[1]["not_comparable"], "7 recordings are missing");
}

#[test]
fn trimmed_results_are_marked_and_never_averaged_with_others() {
    let mut runs = vec![run("none", 1, 0.1), run("none", 2, 0.3)];
    runs[1].results[0].evaluation.trim_silence_db = Some(40.0);
    let (markdown, rows) = written(&report(runs));
    let marked = headings(&markdown).into_iter().map(|it| it.ends_with("(silence trimmed)"));
    assert_eq!(Vec::from_iter(marked), [false, false, true, true]);
    assert!(markdown.contains("trimmed, at 40 dB") && !markdown.contains("20.00"));
    assert_eq!([&rows[0]["trim_silence_db"], &rows[1]["trim_silence_db"]], ["", "40"]);
}

#[test]
fn with_no_run_the_absent_corpora_are_still_named() {
    let absent =
        vec![AbsentCorpus { name: "songs".into(), source: "_it_ at a.org/all_songs".into() }];
    let (markdown, rows) = written(&Report { absent, ..Report::default() });
    assert_eq!(
        markdown,
        "No run has finished.\n\nsongs is absent. Get \\_it\\_ at a.org/all_songs\n"
    );
    assert!(rows.is_empty());
}

#[test]
fn names_stay_text_and_numbers_stay_numbers() {
    let mut run = with_channels(run("@home, \"loud\"", 1, 0.1), &[("a|b\n<i>", 0.1)]);
    run.results[0].corpus.name = "=1+1*2".into();
    run.results[0].evaluation.subset = Some("\t-x".into());
    (run.task, run.device) = ("+task".into(), "=cmd".into());
    let (markdown, rows) = written(&Report { notes: vec!["# loud".into()], ..report(vec![run]) });
    let columns = ["corpus", "augmentation", "subset", "task", "device", "eer_threshold"];
    let expected = ["'=1+1*2", "'@home, \"loud\"", "'\t-x", "'+task", "'=cmd", "-1.5"];
    assert_eq!(columns.map(|name| &rows[0][name]), expected);
    for text in [r"on =1+1\*2,", r"| a\|b \<i\> |", r"\# loud"] {
        assert!(markdown.contains(text), "{markdown}");
    }
}

#[test]
fn a_condition_with_many_values_is_left_to_the_csv() {
    let names: Vec<_> = (0..100).map(|index| format!("room-{index}")).collect();
    let channels: Vec<_> = names.iter().map(|name| (name.as_str(), 0.25)).collect();
    let (markdown, rows) = written(&report(vec![with_channels(run("none", 1, 0.1), &channels)]));
    assert!(markdown.contains("Its 100 values are in results.csv.\n"));
    assert_eq!(rows[0]["eer:channel=room-99"], "0.25");
}
