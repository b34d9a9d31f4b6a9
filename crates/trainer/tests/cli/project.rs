//! A temporary folder with a corpus and a tiny config, and the binary run inside it.

use std::collections::BTreeMap;
use std::f32::consts::TAU;
use std::fs;
use std::path::PathBuf;
use std::process::{Command, Output};

use darboost_audio_io::write_wav;
use darboost_experiment::{EpochRecord, RunFolder, RunMetrics};
use darboost_trainer::ModelCard;
use darboost_trainer::candle_core::{self, Device, Tensor};
use serde_json::Value;
use tempfile::TempDir;

pub(crate) const MANIFEST: &str = "corpus/manifest.csv";

const CONFIG: &str = r#"
[data]
path = "corpus"
clip_samples = 800

[detector]
sinc_filters = 4
sinc_taps = 33
block_channels = [4, 6]
gru_width = 8
gru_layers = 1
embedding_width = 8

[training]
epochs = 3
batch_size = 6
learning_rate = 1e-2
"#;

pub(crate) struct Project(TempDir);

pub(crate) struct Printed {
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Printed {
    pub(crate) fn json_lines(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

impl Project {
    pub(crate) fn empty() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// Holds `tiny.toml` and `corpus/`, where low tones are bona fide and high ones are spoofed.
    /// Some recordings are shorter than a clip and some longer.
    pub(crate) fn new() -> Self {
        let project = Self::empty();
        let mut manifest = "path,label,split,channel\n".to_owned();
        for (split, count) in [("train", 16), ("dev", 6), ("eval", 12)] {
            for index in 0..count {
                let (label, base_hz) = [("bonafide", 200), ("spoof", 4000)][index % 2];
                let channel = ["clean", "phone", "room"][index % 3];
                let name = format!("{split}{index}.wav");
                let samples = tone(base_hz + 13 * index, 500 + 100 * index);
                project.write_audio(&format!("corpus/{name}"), &samples, 16_000);
                manifest += &format!("{name},{label},{split},{channel}\n");
            }
        }
        project.write(MANIFEST, manifest);
        project.write("tiny.toml", CONFIG);
        project
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub(crate) fn read_text(&self, name: &str) -> String {
        String::from_utf8(self.read(name)).unwrap()
    }

    pub(crate) fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.with_folder(name), contents).unwrap();
    }

    pub(crate) fn write_audio(&self, name: &str, samples: &[f32], sample_rate_hz: u32) {
        write_wav(&self.with_folder(name), samples, sample_rate_hz).unwrap();
    }

    pub(crate) fn remove(&self, name: &str) {
        fs::remove_file(self.path(name)).unwrap();
    }

    /// Drops the manifest's rows that contain `text`.
    pub(crate) fn drop_rows(&self, text: &str) {
        let manifest = self.read_text(MANIFEST);
        let rows = manifest.split_inclusive('\n');
        let kept: String = rows.filter(|row| !row.contains(text)).collect();
        self.write(MANIFEST, kept);
    }

    /// Gives every trial of a split the other label.
    pub(crate) fn swap_labels(&self, split: &str) {
        let (bonafide, spoof) = (format!("bonafide,{split}"), format!("spoof,{split}"));
        let manifest = self.read_text(MANIFEST).replace(&bonafide, "\0");
        self.write(MANIFEST, manifest.replace(&spoof, &bonafide).replace('\0', &spoof));
    }

    /// The binary with these arguments, which are separated by spaces.
    pub(crate) fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_darboost"));
        command.args(arguments.split_whitespace()).current_dir(&self.0);
        // Tests run side by side, and candle's threads spin while they wait.
        command.env("RAYON_NUM_THREADS", "1").env("HF_HUB_OFFLINE", "1");
        command
    }

    #[track_caller]
    pub(crate) fn succeed(&self, arguments: &str) -> Printed {
        expect_status(self.command(arguments).output().unwrap(), 0)
    }

    /// What the command prints with `--json`.
    #[track_caller]
    pub(crate) fn json_lines(&self, arguments: &str) -> Vec<Value> {
        self.succeed(&format!("{arguments} --json")).json_lines()
    }

    /// Expects this exit status, and each of `mentions` in the message.
    #[track_caller]
    pub(crate) fn fail(&self, arguments: &str, status: i32, mentions: &[&str]) -> Printed {
        let printed = expect_status(self.command(arguments).output().unwrap(), status);
        for text in mentions {
            assert!(printed.stderr.contains(text), "no `{text}` in: {}", printed.stderr);
        }
        printed
    }

    #[track_caller]
    pub(crate) fn train(&self, out: &str, arguments: &str) -> Printed {
        self.succeed(&training(out, arguments))
    }

    pub(crate) fn history(&self, out: &str) -> Vec<EpochRecord> {
        RunFolder::new(self.path(out)).read_history().unwrap()
    }

    pub(crate) fn metrics(&self, out: &str) -> RunMetrics {
        RunFolder::new(self.path(out)).read_metrics().unwrap()
    }

    pub(crate) fn card(&self, out: &str) -> ModelCard {
        ModelCard::read(&RunFolder::new(self.path(out)).model()).unwrap()
    }

    pub(crate) fn model_bytes(&self, out: &str) -> Vec<u8> {
        self.read(&format!("{out}/model.safetensors"))
    }

    /// The tensors of a run's model whose names start with `prefix`, named without it.
    pub(crate) fn raw_tensors(
        &self,
        out: &str,
        prefix: &'static str,
    ) -> impl Iterator<Item = (String, Tensor)> {
        let tensors = candle_core::safetensors::load_buffer(&self.model_bytes(out), &Device::Cpu);
        let renamed =
            move |(name, tensor): (String, _)| Some((name.strip_prefix(prefix)?.into(), tensor));
        tensors.unwrap().into_iter().filter_map(renamed)
    }

    /// The values of [`Self::raw_tensors`].
    pub(crate) fn tensors(&self, out: &str, prefix: &'static str) -> BTreeMap<String, Vec<f32>> {
        let values = |tensor: Tensor| tensor.flatten_all().unwrap().to_vec1().unwrap();
        self.raw_tensors(out, prefix).map(|(name, tensor)| (name, values(tensor))).collect()
    }

    /// The tensors' bytes alone, without the header.
    pub(crate) fn weights(&self, file: &str) -> Vec<u8> {
        let bytes = self.read(file);
        bytes[tensors_start(&bytes)..].to_vec()
    }

    /// Sets every value of the tensors whose names start with `prefix`.
    pub(crate) fn fill_tensors(&self, file: &str, prefix: &str, value: f32) {
        let mut bytes = self.read(file);
        let (_, metadata) = safetensors::SafeTensors::read_metadata(&bytes).unwrap();
        let start = tensors_start(&bytes);
        for (name, info) in metadata.tensors() {
            if name.starts_with(prefix) {
                let (from, to) = info.data_offsets;
                bytes[start..][from..to].as_chunks_mut().0.fill(value.to_le_bytes());
            }
        }
        self.write(file, bytes);
    }

    pub(crate) fn with_folder(&self, name: &str) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    }
}

/// The arguments that train the tiny config into `out`.
pub(crate) fn training(out: &str, arguments: &str) -> String {
    format!("train tiny.toml --out {out} {arguments}")
}

/// At 16 kHz.
pub(crate) fn tone(frequency_hz: usize, len: usize) -> Vec<f32> {
    let sample = |index| 0.3 * (TAU * (frequency_hz * index) as f32 / 16_000.0).sin();
    (0..len).map(sample).collect()
}

pub(crate) fn tensors_start(bytes: &[u8]) -> usize {
    8 + safetensors::SafeTensors::read_metadata(bytes).unwrap().0
}

#[track_caller]
pub(crate) fn expect_status(output: Output, status: i32) -> Printed {
    let [stdout, stderr] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
    assert_eq!(output.status.code(), Some(status), "{stdout}{stderr}");
    Printed { stdout, stderr }
}
