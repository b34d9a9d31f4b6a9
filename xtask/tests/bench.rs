//! `bench` from its command line to its table, with scripts in place of darboost and Python.
#![cfg(test)]
#![cfg(unix)]

mod project;

use std::process::Command;

use self::project::{OUT, Outcome, Project};

const TRAINER: &str = r#"#!/bin/sh
case "$*" in
*"--batch 3 "*) echo "error: no room" >&2; exit 1 ;;
*) echo '{"ms": 10, "precision": "f32"}' ;;
esac
"#;
/// Of RawNet2's forms, the first fails and the third is the fastest.
const PYTHON: &str = r#"#!/bin/sh
while read -r line; do
    case "$line" in
    version*) echo '{"text": "torch 0.0"}' ;;
    count*) echo '{"flops": 1e9}' ;;
    export*'"fft+onnx"'*) echo '{"error": "no such operator"}' ;;
    time*'+compile"'*) echo '{"error": "no compiler"}' ;;
    *'"fft"'*) echo '{"ms": 25, "peak_bytes": 7000000}' ;;
    *'"batch":1,'*) echo '{"error": "only the winner should run"}' ;;
    *) echo '{"ms": 90, "peak_bytes": 9000000}' ;;
    esac
done
"#;

fn bench(project: &Project, arguments: &[&str]) -> Outcome {
    let mut command = Command::new(env!("CARGO_BIN_EXE_xtask"));
    command.args("bench --binary darboost --python ./python --threads 1 --seconds 0".split(' '));
    command.args(["--out", OUT]).args(arguments).current_dir(project.path(""));
    command.output().unwrap().into()
}

#[test]
fn forms_are_searched_once_and_failures_are_shown() {
    let project = Project::new();
    project.write_program("darboost", TRAINER);
    project.write_program("python", PYTHON);

    let usual = "| rawnet2-score | 1 | 10.00 | 25.00 | fft | 2.50 | 3, MISSED |";
    let failure = "fft+onnx: no such operator";
    bench(&project, &["targets", "--only", "rawnet2-score", "--peers", "."])
        .assert(0, &[usual, failure, "torch 0.0"]);
    bench(&project, &["--only", "rawnet2-score, batch 1", "--peers", ".", "--json"])
        .assert(0, &[r#""failures":[]"#, r#""form":"fft""#, r#""met":true"#]);
    // The form that failed is tried again, and those that lost are not.
    bench(
        &project,
        &["targets", "--only", "rawnet2-score", "--peers", ".", "--reuse-forms", "--json"],
    )
    .assert(0, &[failure, r#""forms":{"fft":{"ms":25.0,"peak_bytes":7000000}}"#]);
    let alone = "| darboost, batch 32 | 1 | 10.00 | - | - | - | - |";
    bench(&project, &["--only", "darboost, batch 3", "--only", "w2v*bf16 against"])
        .assert(1, &["no room", alone, "no bf16"]);
    bench(&project, &["compile", "--only", "rawnet2-train", "--peers", ".", "--prepare"])
        .assert(0, &["fft+compile: no compiler"]);
    bench(&project, &["targets", "--only", "AVX2"]).assert(2, &["no row matches"]);
    bench(&project, &["--only", "AVX2", "--skip", "VX"]).assert(2, &["no row matches"]);

    let table = project.read_out("results.md");
    let earlier = usual.replace("score", "score (earlier run 1)");
    assert!([&earlier, failure, alone].iter().all(|part| table.contains(part)), "{table}");
}
