//! What a row times, in darboost's terms and in the peer's.

use serde::Serialize;
use serde_json::{Map, Value};

use super::inputs::{self, Input, OUTPUT};

pub(super) const CLIP_SAMPLES: usize = 64_600;
pub(super) const RATE_HZ: usize = 16_000;
const EPOCH_BATCH: usize = 32;
/// As part of a form, this gives the peer the batch in which darboost's commands score RawNet2.
const WIDE_BATCH: (&str, usize) = ("batch-32", 32);

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Work {
    /// A library call, timed inside its process.
    Pass(Pass),
    /// RawNet2 with DAR-Boost, and a small eval split.
    Epoch {
        clips: usize,
    },
    Evaluate {
        detector: &'static str,
        clips: usize,
    },
    /// RawNet2's `evaluate`, with every corruption that needs no files.
    Corrupted {
        clips: usize,
    },
    Calibrate {
        clips: usize,
    },
    Augment {
        method: &'static str,
        clips: usize,
    },
    Score {
        detector: &'static str,
        seconds: usize,
    },
    Metrics {
        corpus: &'static str,
        trials: usize,
    },
    Check {
        trials: usize,
    },
}

/// A case of `darboost bench`. It serialises as part of a request to the peers.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub(super) struct Pass {
    pub(super) case: String,
    pub(super) batch: usize,
    pub(super) samples: usize,
    pub(super) rate_hz: usize,
    pub(super) settings: Map<String, Value>,
    pub(super) darboost: bool,
    /// Of darboost alone. The peer's precision is part of its form.
    #[serde(skip)]
    pub(super) is_bf16: bool,
}

/// How each side is started, in the folder of inputs.
pub(super) struct Plan {
    pub(super) inputs: Vec<Input>,
    /// Those of darboost, separated by spaces.
    pub(super) arguments: String,
    pub(super) script: Option<Script>,
}

/// The Python counterpart of a whole command.
pub(super) struct Script {
    pub(super) module: &'static str,
    pub(super) action: &'static str,
    pub(super) paths: Vec<String>,
}

impl Pass {
    /// The case at its usual size.
    pub(super) fn new(case: &str) -> Self {
        let batch = match case.split('-').next().unwrap_or_default() {
            "darboost" => 14,
            "rawnet2" => 8,
            "aasist" => 4,
            "w2v" | "beats" | "whisper" => 2,
            _ => 32,
        };
        Self {
            case: case.to_owned(),
            batch,
            samples: CLIP_SAMPLES,
            rate_hz: RATE_HZ,
            settings: Map::new(),
            darboost: false,
            is_bf16: false,
        }
    }

    /// The module of the Python package that holds this case.
    pub(super) fn module(&self) -> &'static str {
        if self.case.starts_with("rawboost") { "rawboost" } else { "networks" }
    }

    pub(super) fn is_scoring(&self) -> bool {
        self.case.ends_with("-score")
    }

    /// The peer's forms, the likeliest first, since slower ones are cut short.
    fn forms(&self) -> &'static [&'static str] {
        match (self.case.split('-').next().unwrap_or_default(), self.is_scoring()) {
            ("rawnet2", true) => &["fft+onnx", "onnx", "fft", "published"],
            ("aasist", true) => &["onnx", "channels-last", "fft+channels-last", "published"],
            ("aasist", false) => &["channels-last", "fft+channels-last", "published"],
            ("w2v" | "beats" | "whisper", true) => &["onnx", "channels-last"],
            ("w2v" | "beats" | "whisper", false) => {
                &["onednn+channels-last", "channels-last", "published"]
            }
            _ => &["fft", "published"],
        }
    }

    /// What the peer is asked for in this form.
    pub(super) fn in_form(self, form: &str) -> Self {
        if form.contains(WIDE_BATCH.0) { Self { batch: WIDE_BATCH.1, ..self } } else { self }
    }

    fn arguments(&self) -> String {
        let Self { case, batch, samples, rate_hz, .. } = self;
        let precision = if self.is_bf16 { "bf16" } else { "f32" };
        let mut text = format!(
            "bench {case} --batch {batch} --samples {samples} --sample-rate {rate_hz} \
             --precision {precision} --device cpu --json"
        );
        text.extend(self.settings.iter().map(|(key, value)| format!(" --set {key}={value}")));
        text
    }
}

impl Work {
    /// The library call that the peer spends its time in.
    pub(super) fn pass(&self) -> Pass {
        let scoring = |detector| Pass::new(&format!("{detector}-score"));
        match *self {
            Self::Pass(ref pass) => pass.clone(),
            Self::Epoch { .. } => {
                Pass { batch: EPOCH_BATCH, darboost: true, ..Pass::new("rawnet2-train") }
            }
            Self::Score { detector, seconds } if seconds * RATE_HZ <= CLIP_SAMPLES => {
                Pass { batch: 1, ..scoring(detector) }
            }
            Self::Score { detector, .. } | Self::Evaluate { detector, .. } => scoring(detector),
            Self::Augment { method: case, .. } | Self::Metrics { corpus: case, .. } => {
                Pass::new(case)
            }
            Self::Corrupted { .. } | Self::Calibrate { .. } | Self::Check { .. } => Pass::new(""),
        }
    }

    /// The peer's forms. Over a whole command, a larger batch can win, and so can ONNX Runtime
    /// alone, which does not wait for PyTorch to load.
    pub(super) fn forms(&self) -> &'static [&'static str] {
        match self {
            Self::Evaluate { detector: "rawnet2", .. } => {
                &["fft+onnx+batch-32", "fft+onnx", "onnx"]
            }
            Self::Score { detector: "rawnet2", .. } => &["fft+onnx+batch-32", "fft+onnx"],
            _ => self.pass().forms(),
        }
    }

    pub(super) fn plan(&self) -> Plan {
        let script = |module, action, paths: &[&str]| {
            Some(Script { module, action, paths: paths.iter().map(|&it| it.to_owned()).collect() })
        };
        let (inputs, arguments, script) = match *self {
            Self::Pass(ref pass) => (vec![], pass.arguments(), None),
            Self::Epoch { clips } => {
                let corpus = Input::Corpus { clips };
                let arguments = inputs::training(corpus, "rawnet2", EPOCH_BATCH, OUTPUT);
                let manifest = format!("{corpus}/{}", inputs::MANIFEST);
                (vec![corpus], arguments, script("scripts", "train", &[&manifest, OUTPUT]))
            }
            Self::Evaluate { detector, clips } => {
                let (model, corpus) = (Input::Model(detector), Input::Corpus { clips });
                let arguments = format!(
                    "evaluate {model}/{} --data {corpus} --split train --scores {OUTPUT} --device cpu",
                    inputs::MODEL
                );
                let manifest = format!("{corpus}/{}", inputs::MANIFEST);
                (
                    vec![model, corpus],
                    arguments,
                    script("scripts", "evaluate", &[&manifest, OUTPUT]),
                )
            }
            Self::Corrupted { clips } => {
                let plan = Self::Evaluate { detector: "rawnet2", clips }.plan();
                (plan.inputs, plan.arguments + " --corrupt all", None)
            }
            Self::Calibrate { clips } => {
                let (model, corpus) = (Input::Model("rawnet2"), Input::Corpus { clips });
                let arguments = format!(
                    "calibrate {model}/{} --data {corpus} --split train --out {OUTPUT} --device cpu",
                    inputs::MODEL
                );
                (vec![model, corpus], arguments, None)
            }
            Self::Augment { method, clips } => {
                let mut inputs = vec![Input::Corpus { clips }];
                let folder = format!("{}/train", inputs[0]);
                let mut arguments =
                    format!("augment {folder} {OUTPUT} --method {method} --device cpu");
                if method == "darboost" {
                    inputs.push(Input::Model("rawnet2"));
                    arguments += &format!(" --model {}/{}", inputs[1], inputs::MODEL);
                }
                (inputs, arguments, script("rawboost", "augment", &[&folder, OUTPUT]))
            }
            Self::Score { detector, seconds } => {
                let (model, recording) = (Input::Model(detector), Input::Recording { seconds });
                let audio = format!("{recording}/{}", inputs::RECORDING);
                let arguments = format!("score {model}/{} {audio} --device cpu", inputs::MODEL);
                (vec![model, recording], arguments, script("scripts", "score", &[&audio]))
            }
            Self::Metrics { corpus, trials } => {
                let input = Input::Scores { corpus, trials };
                let [scores, key] = [inputs::SCORES, inputs::KEY].map(|it| format!("{input}/{it}"));
                let mut arguments = format!("metrics {scores} --key {key}");
                if corpus == inputs::DEEPFAKE_TRACK {
                    arguments += &format!(" --corpus {corpus}");
                }
                (vec![input], arguments, script("scripts", "metrics", &[&scores, &key]))
            }
            Self::Check { trials } => {
                let corpus = Input::ShortClips { clips: trials };
                (vec![corpus], format!("check --data {corpus}"), None)
            }
        };
        Plan { inputs, arguments, script }
    }
}
