//! Every row of the table, and its target.

use clap::ValueEnum;
use serde_json::{Value, json};

use super::inputs::{DEEPFAKE_TRACK, Input};
use super::work::{CLIP_SAMPLES, Pass, RATE_HZ, Work};

const NEVER_SLOWER: f64 = 1.0;
/// Linear growth, less what timings vary by.
const LINEAR: f64 = 0.9;
pub(super) const GROWTH: usize = 10;
const TRANSFORMERS: [&str; 3] = ["w2v-aasist", "beats-aasist", "whisper-aasist"];
/// Each with its targets for training and scoring.
const DETECTORS: [(&str, f64, f64); 3] =
    [("rawnet2", 4.0, 3.0), ("aasist", 3.0, 2.0), ("aasist-l", 3.0, 2.0)];

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(super) enum Group {
    /// Augmenters, RawNet2 and AASIST at their usual sizes
    Targets,
    /// The transformer detectors at their usual sizes
    Transformers,
    /// Whole commands from files, start-up included
    Commands,
    /// Other sizes, settings, thread counts and instruction sets
    Inputs,
    /// darboost against itself at a tenth of the size
    Scaling,
    /// Against torch.compile, which takes minutes the first time
    Compile,
}

#[derive(Clone, Debug)]
pub(super) struct Row {
    pub(super) group: Group,
    pub(super) name: String,
    pub(super) work: Work,
    pub(super) threads: usize,
    pub(super) is_avx2: bool,
    pub(super) rival: Rival,
    /// The least that the rival's time over ours should be.
    pub(super) target: f64,
}

#[derive(Clone, Debug)]
pub(super) enum Rival {
    /// Nothing published does this.
    None,
    /// The fastest of the peer's forms.
    Search,
    /// The form that won at the case's usual size, or else a search.
    Winner,
    Form(&'static str),
    /// darboost on this work, which is [`GROWTH`] times smaller.
    Smaller(Work),
}

impl Row {
    /// What either side reads.
    pub(super) fn inputs(&self) -> Vec<Input> {
        let mut inputs = self.work.plan().inputs;
        if let Rival::Smaller(work) = &self.rival {
            inputs.extend(work.plan().inputs);
        }
        inputs
    }
}

impl Group {
    pub(super) fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

struct Rows {
    rows: Vec<Row>,
    group: Group,
    threads: usize,
}

/// In the order in which they are timed.
pub(super) fn all(threads: usize) -> Vec<Row> {
    let groups = [
        (Group::Targets, targets as fn(&mut Rows)),
        (Group::Transformers, transformers),
        (Group::Commands, commands),
        (Group::Inputs, sizes),
        (Group::Inputs, settings),
        (Group::Scaling, scaling),
        (Group::Compile, compile),
    ];
    let mut rows = Rows { rows: Vec::new(), group: Group::Targets, threads };
    for (group, add) in groups {
        rows.group = group;
        add(&mut rows);
    }
    rows.rows
}

impl Rows {
    fn add(&mut self, name: &str, work: Work, rival: Rival, target: f64) -> &mut Row {
        let (group, threads, name) = (self.group, self.threads, name.to_owned());
        self.rows.push_mut(Row { group, name, work, threads, is_avx2: false, rival, target })
    }

    fn usual(&mut self, case: &str, target: f64) {
        self.add(case, Work::Pass(Pass::new(case)), Rival::Search, target);
    }

    fn vary(&mut self, case: &str, how: &str, change: impl FnOnce(&mut Pass)) -> &mut Row {
        let mut pass = Pass::new(case);
        change(&mut pass);
        self.add(&format!("{case}, {how}"), Work::Pass(pass), Rival::Winner, NEVER_SLOWER)
    }
}

fn targets(rows: &mut Rows) {
    for algorithm in 1..=8 {
        let has_filter = algorithm != 2;
        rows.usual(&format!("rawboost-{algorithm}"), if has_filter { 15.0 } else { NEVER_SLOWER });
    }
    rows.usual("darboost", 6.0);
    for (detector, train, score) in DETECTORS {
        rows.usual(&format!("{detector}-train"), train);
        rows.usual(&format!("{detector}-score"), score);
    }
}

fn transformers(rows: &mut Rows) {
    for detector in TRANSFORMERS {
        let score = format!("{detector}-score");
        rows.usual(&format!("{detector}-train"), 2.0);
        rows.usual(&score, NEVER_SLOWER);
        rows.vary(&score, "bf16 against f32", |pass| pass.is_bf16 = true).target = 1.5;
        rows.vary(&score, "both in bf16", |pass| pass.is_bf16 = true).rival = Rival::Form("bf16");
    }
}

fn commands(rows: &mut Rows) {
    let epoch = Work::Epoch { clips: 128 };
    let clip = Work::Score { detector: "aasist", seconds: 4 };
    rows.add("train, 128 clips, published code", epoch.clone(), Rival::Form("published"), 5.0);
    rows.add("score, one clip, PyTorch script", clip.clone(), Rival::Form("published"), 10.0);
    let evaluate = |detector, clips| Work::Evaluate { detector, clips };
    let augment = |method, clips| Work::Augment { method, clips };
    let metrics = |corpus, trials| Work::Metrics { corpus, trials };
    let official = || Rival::Form("official");
    for (name, work, rival) in [
        ("train, 128 clips, tuned code", epoch, Rival::Form("fft")),
        ("score, one clip, ONNX script", clip, Rival::Form("onnx")),
        ("score, one hour", Work::Score { detector: "rawnet2", seconds: 3_600 }, Rival::Search),
        ("evaluate, RawNet2, 128 clips", evaluate("rawnet2", 128), Rival::Search),
        ("evaluate, AASIST, 32 clips", evaluate("aasist", 32), Rival::Winner),
        ("evaluate, 5 corruptions, 32 clips", Work::Corrupted { clips: 32 }, Rival::None),
        ("calibrate, 128 clips", Work::Calibrate { clips: 128 }, Rival::None),
        ("augment, RawBoost, 640 clips", augment("rawboost-5", 640), Rival::Winner),
        ("augment, DAR-Boost, 128 clips", augment("darboost", 128), Rival::None),
        ("metrics, 2021 DF, 611,829 trials", metrics(DEEPFAKE_TRACK, 611_829), official()),
        ("metrics, ASVspoof 5, 600,000 trials", metrics("asvspoof5", 600_000), official()),
        ("check, 600,000 trials", Work::Check { trials: 600_000 }, Rival::None),
    ] {
        rows.add(name, work, rival, NEVER_SLOWER);
    }
}

fn sizes(rows: &mut Rows) {
    for case in ["rawboost-5", "darboost", "rawnet2-train", "aasist-l-score"] {
        for batch in [1, 3, 32].into_iter().filter(|&batch| batch != Pass::new(case).batch) {
            rows.vary(case, &format!("batch {batch}"), |pass| pass.batch = batch);
        }
        rows.vary(case, "1 s", |pass| pass.samples = RATE_HZ);
        rows.vary(case, "30 s, batch 2", |pass| (pass.samples, pass.batch) = (30 * RATE_HZ, 2));
        let usual_threads = rows.threads;
        for threads in [1, 2].into_iter().filter(|&threads| threads != usual_threads) {
            let how = if threads == 1 { "1 thread" } else { "2 threads" };
            rows.vary(case, how, |_| ()).threads = threads;
        }
        rows.vary(case, "AVX2", |_| ()).is_avx2 = true;
    }
    for case in ["rawboost-5", "darboost", "rawnet2-score"] {
        for rate_hz in [8_000, 48_000] {
            rows.vary(case, &format!("{} kHz", rate_hz / 1_000), |pass| {
                (pass.rate_hz, pass.samples) = (rate_hz, CLIP_SAMPLES * rate_hz / RATE_HZ);
            });
        }
    }
    for case in ["rawnet2-score", "aasist-train"] {
        rows.vary(case, "batch 1", |pass| pass.batch = 1);
    }
    rows.vary("whisper-aasist-score", "AVX2", |_| ()).is_avx2 = true;
}

fn settings(rows: &mut Rows) {
    let channels = |narrow, wide| json!([narrow, narrow, wide, wide, wide, wide]);
    let (rawnet2, aasist) = (channels(28, 100), channels(20, 44));
    let changes: [(&str, &str, Value); 8] = [
        ("darboost", "the default recipe", json!({"augmentation": "darboost"})),
        ("rawboost-5", "300 to 500 taps", json!({"augmentation.taps": [300, 500]})),
        ("darboost", "31 taps", json!({"augmentation.distortions.taps": 31})),
        ("darboost", "301 taps", json!({"augmentation.distortions.taps": 301})),
        ("rawnet2-score", "251 taps", json!({"detector.sinc_taps": 251})),
        (
            "rawnet2-train",
            "28 and 100 channels",
            json!({"detector.sinc_filters": 28, "detector.block_channels": rawnet2}),
        ),
        ("aasist-l-score", "401 taps", json!({"detector.sinc_taps": 401})),
        ("aasist-score", "20 and 44 channels", json!({"detector.block_channels": aasist})),
    ];
    for (case, how, settings) in changes {
        rows.vary(case, how, |pass| {
            pass.settings = settings.as_object().cloned().unwrap_or_default()
        });
    }
    for case in ["time-drop", "band-reject", "additive-noise"] {
        rows.add(case, Work::Pass(Pass::new(case)), Rival::None, NEVER_SLOWER);
    }
}

fn scaling(rows: &mut Rows) {
    let mut grow = |name: &str, size: usize, work: &dyn Fn(usize) -> Work| {
        let name = format!("{name}, ten times");
        rows.add(&name, work(GROWTH * size), Rival::Smaller(work(size)), LINEAR);
    };
    for case in ["rawboost-5", "darboost", "rawnet2-train", "aasist-l-score"] {
        let usual = Pass::new(case);
        let with_batch = |batch| Work::Pass(Pass { batch, ..usual.clone() });
        let with_samples = |samples| Work::Pass(Pass { samples, ..usual.clone() });
        grow(&format!("{case}, batch"), usual.batch, &with_batch);
        grow(&format!("{case}, length"), usual.samples, &with_samples);
    }
    grow("train, 32 clips", 32, &|clips| Work::Epoch { clips });
    grow("evaluate, 64 clips", 64, &|clips| Work::Evaluate { detector: "rawnet2", clips });
    grow("augment, 64 clips", 64, &|clips| Work::Augment { method: "rawboost-5", clips });
    grow("score, 6 minutes", 360, &|seconds| Work::Score { detector: "rawnet2", seconds });
    grow("metrics, 600,000 trials", 600_000, &|trials| Work::Metrics {
        corpus: "asvspoof5",
        trials,
    });
    grow("check, 60,000 trials", 60_000, &|trials| Work::Check { trials });
}

fn compile(rows: &mut Rows) {
    let mut against = |case: &str, form, target| {
        let row = rows.vary(case, "torch.compile", |_| ());
        (row.rival, row.target) = (Rival::Form(form), target);
    };
    against("darboost", "fft+compile", 6.0);
    for (detector, train, score) in DETECTORS {
        let form = if detector == "rawnet2" { "fft+compile" } else { "channels-last+compile" };
        against(&format!("{detector}-train"), form, train);
        against(&format!("{detector}-score"), form, score);
    }
    for detector in TRANSFORMERS {
        against(&format!("{detector}-train"), "compile", 2.0);
        against(&format!("{detector}-score"), "compile", NEVER_SLOWER);
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn names_are_unique_and_a_search_comes_before_its_winner_is_used() {
        for threads in [1, 2, 16] {
            let (mut names, mut searched) = (HashSet::new(), HashSet::new());
            for row in all(threads) {
                assert!(names.insert(row.name.clone()), "{}", row.name);
                match row.rival {
                    Rival::Search => drop(searched.insert(row.name)),
                    Rival::Winner => assert!(searched.contains(&row.work.pass().case), "{row:?}"),
                    _ => {}
                }
            }
        }
    }
}
