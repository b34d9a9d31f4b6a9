//! The files that whole commands read. They are generated once, and kept.
//!
//! Nothing large is held in memory, since a child's peak memory starts at its parent's.

use std::fmt;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use darboost_dsp_kernels::Seed;
use flacenc::bitsink::ByteSink;
use flacenc::component::BitRepr;
use flacenc::error::Verify;
use flacenc::source::MemSource;
use rand::Rng;

use super::work::{CLIP_SAMPLES, RATE_HZ};
use crate::binary::Binary;
use crate::process::output_of;
pub(super) use crate::synthetic::MANIFEST;

/// Where every command writes. It is removed before each run.
pub(super) const OUTPUT: &str = "output";
pub(super) const MODEL: &str = "model.safetensors";
pub(super) const RECORDING: &str = "recording.wav";
pub(super) const SCORES: &str = "scores.txt";
/// Where the 2021 scorer looks for it.
pub(super) const KEY: &str = "CM/trial_metadata.txt";
pub(super) const DEEPFAKE_TRACK: &str = "asvspoof2021-df";
const CONFIG: &str = "config.toml";
const EVAL_CLIPS: usize = 8;
const SHORT_CLIP_SAMPLES: usize = RATE_HZ / 10;
/// Further clips are hard links to these, which ext4 allows 65,000 of each.
const DISTINCT_CLIPS: usize = 64;
/// A prime that scatters the order of the scores, as a corpus's does not follow its key.
const STRIDE: usize = 7_368_787;

/// It displays as the name of its folder.
#[derive(Clone, Copy, Debug)]
pub(super) enum Input {
    /// FLAC files of the usual length: this many in `train`, and a few in `eval`.
    Corpus {
        clips: usize,
    },
    /// FLAC files of a tenth of a second.
    ShortClips {
        clips: usize,
    },
    Recording {
        seconds: usize,
    },
    Scores {
        corpus: &'static str,
        trials: usize,
    },
    /// A detector of the published size with DAR-Boost, after one step.
    Model(&'static str),
}

impl fmt::Display for Input {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Corpus { clips } => write!(formatter, "corpus-{clips}"),
            Self::ShortClips { clips } => write!(formatter, "short-clips-{clips}"),
            Self::Recording { seconds } => write!(formatter, "recording-{seconds}"),
            Self::Scores { corpus, trials } => write!(formatter, "scores-{corpus}-{trials}"),
            Self::Model(detector) => write!(formatter, "model-{detector}"),
        }
    }
}

impl Input {
    /// Writes its folder under `root`, unless that is there.
    pub(super) fn generate(self, root: &Path, binary: &Binary) -> Result<()> {
        let done = root.join(self.to_string());
        if done.exists() {
            return Ok(());
        }
        eprintln!("Generating {}", done.display());
        let name = format!("{self}.partial");
        let dir = root.join(&name);
        remove(&dir)?;
        fs::create_dir_all(&dir)?;
        match self {
            Self::Corpus { clips } => {
                corpus(&dir, &[("train", clips), ("eval", EVAL_CLIPS)], CLIP_SAMPLES)
            }
            Self::ShortClips { clips } => corpus(&dir, &[("train", clips)], SHORT_CLIP_SAMPLES),
            Self::Recording { seconds } => recording(&dir.join(RECORDING), seconds),
            Self::Scores { corpus, trials } => scores(&dir, corpus == DEEPFAKE_TRACK, trials),
            Self::Model(detector) => {
                let corpus = Self::Corpus { clips: 2 };
                corpus.generate(root, binary)?;
                let arguments = training(corpus, detector, 2, &name);
                output_of(binary.command().args(arguments.split(' ')).current_dir(root)).map(drop)
            }
        }
        .with_context(|| format!("cannot generate {}", done.display()))?;
        Ok(fs::rename(dir, done)?)
    }
}

/// Reads every file under `path` into the page cache, or else the side that runs first would wait
/// for the disk.
pub(super) fn load_into_cache(path: &Path) -> io::Result<()> {
    if !path.is_dir() {
        return io::copy(&mut File::open(path)?, &mut io::sink()).map(drop);
    }
    fs::read_dir(path)?.try_for_each(|entry| load_into_cache(&entry?.path()))
}

/// The arguments for one epoch with DAR-Boost as it was published.
pub(super) fn training(corpus: Input, detector: &str, batch: usize, out: &str) -> String {
    format!(
        "train {corpus}/{CONFIG} --data {corpus} --out {out} --set detector={detector} \
         --set augmentation=darboost-paper --set training.batch_size={batch} --device cpu"
    )
}

/// Removes a file or folder, if it is there.
pub(super) fn remove(path: &Path) -> Result<()> {
    if path.is_dir() {
        fs::remove_dir_all(path)?;
    } else if path.exists() {
        fs::remove_file(path)?;
    }
    Ok(())
}

fn label(is_bonafide: bool) -> &'static str {
    if is_bonafide { "bonafide" } else { "spoof" }
}

/// The classes differ in level, so that a detector can be calibrated on them.
fn noise(seed: Seed, samples: usize, is_loud: bool) -> impl Iterator<Item = i16> {
    let level = if is_loud { 3_000.0 } else { 300.0 };
    seed.normal(samples).into_iter().map(move |value| (level * value) as i16)
}

fn corpus(dir: &Path, splits: &[(&str, usize)], samples: usize) -> Result<()> {
    fs::write(dir.join(CONFIG), "training.epochs = 1\n")?;
    let mut manifest = BufWriter::new(File::create(dir.join(MANIFEST))?);
    writeln!(manifest, "path,label,split")?;
    for &(split, clips) in splits {
        fs::create_dir(dir.join(split))?;
        let path = |clip: usize| format!("{split}/{clip}.flac");
        for clip in 0..clips {
            let (file, is_bonafide) = (dir.join(path(clip)), clip % 2 == 0);
            if clip < DISTINCT_CLIPS {
                let seed = Seed::new(0).derive(split).index(clip as u64);
                fs::write(file, flac(noise(seed, samples, is_bonafide))?)?;
            } else {
                fs::hard_link(dir.join(path(clip % DISTINCT_CLIPS)), file)?;
            }
            writeln!(manifest, "{},{},{split}", path(clip), label(is_bonafide))?;
        }
    }
    Ok(manifest.flush()?)
}

fn flac(samples: impl Iterator<Item = i16>) -> Result<Vec<u8>> {
    let source = MemSource::from_samples(&Vec::from_iter(samples.map(i32::from)), 1, 16, RATE_HZ);
    let config = flacenc::config::Encoder::default().into_verified().map_err(|(_, cause)| cause)?;
    let stream = flacenc::encode_with_fixed_block_size(&config, source, config.block_size);
    let mut stream = stream.map_err(|cause| anyhow!("{cause}"))?;
    // The encoder counts the short last block, which the format leaves out.
    stream.stream_info_mut().set_block_sizes(config.block_size, config.block_size)?;
    let mut bytes = ByteSink::new();
    stream.write(&mut bytes).map_err(|cause| anyhow!("{cause}"))?;
    Ok(bytes.into_inner())
}

fn recording(path: &Path, seconds: usize) -> Result<()> {
    let format = hound::WavSpec {
        channels: 1,
        sample_rate: RATE_HZ as u32,
        bits_per_sample: 16,
        sample_format: hound::SampleFormat::Int,
    };
    let mut writer = hound::WavWriter::create(path, format)?;
    for second in 0..seconds as u64 {
        noise(Seed::new(0).index(second), RATE_HZ, true)
            .try_for_each(|it| writer.write_sample(it))?;
    }
    Ok(writer.finalize()?)
}

/// Scores and their key, as in ASVspoof 2021 DF with all its conditions, or as in ASVspoof 5.
fn scores(dir: &Path, is_deepfake_track: bool, trials: usize) -> Result<()> {
    fs::create_dir(dir.join("CM"))?;
    let mut key = BufWriter::new(File::create(dir.join(KEY))?);
    let mut scores = BufWriter::new(File::create(dir.join(SCORES))?);
    let (prefix, separator) = if is_deepfake_track { ("DF_E_", ' ') } else { ("E_", '\t') };
    if !is_deepfake_track {
        writeln!(key, "filename\tcm-label")?;
        writeln!(scores, "filename\tcm-score")?;
    }
    let is_bonafide = |trial: usize| trial.is_multiple_of(if is_deepfake_track { 29 } else { 5 });
    let mut rng = Seed::new(0).rng();
    for trial in 0..trials {
        let label = label(is_bonafide(trial));
        if is_deepfake_track {
            let [codec, source, attack, vocoder] = [9, 3, 110, 5].map(|n| rng.random_range(0..n));
            let phase = if trial % 8 == 0 { "progress" } else { "eval" };
            let [attack, vocoder] = [("A", attack), ("V", vocoder)].map(|(letter, number)| {
                if is_bonafide(trial) { label.to_owned() } else { format!("{letter}{number}") }
            });
            writeln!(
                key,
                "LA_0001 {prefix}{trial:07} codec{codec} source{source} {attack} {label} notrim \
                 {phase} {vocoder} - - - -"
            )?;
        } else {
            writeln!(key, "{prefix}{trial:07}\t{label}")?;
        }
        let scored = trial * STRIDE % trials;
        let score = rng.random_range(-4.0..1.0) + if is_bonafide(scored) { 3.0 } else { 0.0_f64 };
        writeln!(scores, "{prefix}{scored:07}{separator}{score}")?;
    }
    key.flush()?;
    Ok(scores.flush()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_corpus_decodes_whole() {
        let dir = tempfile::tempdir().unwrap();
        corpus(dir.path(), &[("train", DISTINCT_CLIPS + 1)], 5_000).unwrap();
        let linked = dir.path().join(format!("train/{DISTINCT_CLIPS}.flac"));
        let samples = darboost_audio_io::read_mono(&linked, RATE_HZ as u32).unwrap();
        assert_eq!(samples.len(), 5_000);
    }
}
