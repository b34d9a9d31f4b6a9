//! A small corpus of generated voices, for a comparison that needs no download.
//!
//! Both classes are synthetic. "Bona fide" is a source-filter voice with a natural voice's
//! irregularities, and each attack renders such a voice with one kind of vocoder artefact. Speakers,
//! utterances, background noise and level are drawn alike for both.

mod attack;
mod channel;
mod speaker;
mod utterance;
mod voice;

use std::fs;
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result};
use darboost_audio_io::write_wav;
use darboost_dsp_kernels::{Seed, db_to_amplitude, limit};
use darboost_experiment::write_atomically;
use rand::Rng;
use rayon::prelude::*;

use self::attack::Attack;
use self::channel::{Channel, add_noise, set_rms};
use self::speaker::Speaker;
use self::utterance::Utterance;

/// The corpus's folder, and its name in results.
pub(crate) const NAME: &str = "generated-voices";
pub(crate) const MANIFEST: &str = "manifest.csv";
/// The file by which the corpus is known to be synthetic, wherever it is moved.
const MARKER: &str = "SYNTHETIC.txt";

const SEED: u64 = 1;
pub(crate) const SAMPLE_RATE_HZ: u32 = 16_000;
const RATE_HZ: f32 = SAMPLE_RATE_HZ as f32;
const CLIP_SAMPLES: usize = 20_000;
/// Half of a speaker's utterances are bona fide.
const UTTERANCES_PER_SPEAKER: usize = 8;
const BACKGROUND_SNR_DB: Range<f64> = 30.0..45.0;
/// RMS in dB below full scale, low enough that the peaks of both classes fit.
const LEVEL_DB: Range<f64> = -34.0..-24.0;

/// Utterances in each split. An eval utterance gives two clips: one clean, one through a channel.
#[derive(Clone, Copy)]
pub(crate) struct Size {
    train: usize,
    dev: usize,
    eval: usize,
}

impl Size {
    pub(crate) const QUICK: Self = Self { train: 400, dev: 96, eval: 144 };
    #[cfg(test)]
    pub(crate) const TINY: Self = Self { train: 2, dev: 2, eval: 2 };

    /// The clips in train, dev and eval.
    pub(crate) fn trials(self) -> [usize; 3] {
        [self.train, self.dev, 2 * self.eval]
    }
}

/// Writes the corpus into `dir`, the same one every time.
pub(crate) fn generate(dir: &Path, size: Size) -> Result<()> {
    fs::create_dir_all(dir.join("audio"))
        .with_context(|| format!("cannot create {}", dir.display()))?;
    write_atomically(dir.join(MARKER), |writer| {
        writeln!(writer, "Every clip here was generated, including those labelled bona fide.")
    })?;
    let rows: Vec<String> =
        clips(size).par_iter().map(|clip| clip.write(dir)).collect::<Result<_>>()?;
    write_atomically(dir.join(MANIFEST), |writer| {
        writeln!(writer, "path,label,split,attack,channel\n{}", rows.join("\n"))
    })?;
    Ok(())
}

/// The corpus's first bona fide clip.
pub(crate) fn sample_voice() -> Vec<f32> {
    Clip { split: "train", utterance: 0, attack: None, channel: None }.render()
}

pub(crate) fn is_generated(dir: &Path) -> bool {
    dir.join(MARKER).is_file()
}

#[derive(Clone, Copy)]
struct Clip {
    split: &'static str,
    utterance: usize,
    attack: Option<Attack>,
    channel: Option<Channel>,
}

/// Cycles through the classes, then the attacks, then the channels, so that all are balanced.
fn clips(size: Size) -> Vec<Clip> {
    let mut clips = Vec::new();
    for (split, count) in [("train", size.train), ("dev", size.dev), ("eval", size.eval)] {
        for utterance in 0..count {
            let pair = utterance / 2;
            let attack = (utterance % 2 == 1).then_some(Attack::ALL[pair % Attack::ALL.len()]);
            let clean = Clip { split, utterance, attack, channel: None };
            clips.push(clean);
            if split == "eval" {
                let channel = Channel::ALL[pair / Attack::ALL.len() % Channel::ALL.len()];
                clips.push(Clip { channel: Some(channel), ..clean });
            }
        }
    }
    clips
}

impl Clip {
    fn render(&self) -> Vec<f32> {
        // Every stream derives from the split, so no speaker is in two of them.
        let split = Seed::new(SEED).derive(self.split);
        let speaker =
            split.derive("speaker").index((self.utterance / UTTERANCES_PER_SPEAKER) as u64);
        let seed = split.derive("utterance").index(self.utterance as u64);
        let utterance = Utterance::draw(Speaker::draw(speaker), seed.derive("syllables"));
        let mut samples = match self.attack {
            None => voice::speak(&utterance, seed.derive("voice")),
            Some(attack) => attack.speak(&utterance, seed.derive("voice")),
        };

        let mut rng = seed.derive("recording").rng();
        add_noise(&mut samples, rng.random_range(BACKGROUND_SNR_DB), seed.derive("background"));
        if let Some(channel) = self.channel {
            channel.apply(&mut samples, seed.derive("channel"));
        }
        set_rms(&mut samples, db_to_amplitude(rng.random_range(LEVEL_DB)));
        limit(&mut samples);
        samples
    }

    /// Writes the audio if it is not there yet, and returns its row of the manifest.
    fn write(&self, dir: &Path) -> Result<String> {
        let samples = self.render();
        // Named by its content, so that other audio makes another manifest, and runs on an older
        // version of the corpus are refused as runs on other data.
        let bytes: Vec<u8> = samples.iter().flat_map(|sample| sample.to_le_bytes()).collect();
        let path = format!("audio/{:.16}.wav", blake3::hash(&bytes).to_hex().as_str());
        if !dir.join(&path).exists() {
            write_wav(&dir.join(&path), &samples, SAMPLE_RATE_HZ)?;
        }
        let (label, attack) =
            self.attack.map_or(("bonafide", "-"), |attack| ("spoof", attack.name()));
        let channel = self.channel.map_or("clean", Channel::name);
        Ok(format!("{path},{label},{},{attack},{channel}", self.split))
    }
}

#[cfg(test)]
mod tests {
    use darboost_dsp_kernels::norm;

    use super::*;

    #[test]
    fn the_corpus_repeats_exactly_and_its_manifest_names_its_files() {
        let manifests = [(); 2].map(|()| {
            let dir = tempfile::tempdir().unwrap();
            generate(dir.path(), Size::TINY).unwrap();
            let manifest = fs::read_to_string(dir.path().join(MANIFEST)).unwrap();
            for row in manifest.lines().skip(1) {
                assert!(dir.path().join(row.split(',').next().unwrap()).is_file(), "{row}");
            }
            assert_eq!(fs::read_dir(dir.path().join("audio")).unwrap().count(), 8);
            manifest
        });
        assert_eq!(manifests[0], manifests[1]);
        assert!(manifests[0].ends_with(",spoof,eval,pulse-train,noise\n"));
    }

    #[test]
    fn no_split_or_channel_gives_the_label_away() {
        let clips = clips(Size::QUICK);
        for clip in &clips {
            let alike = clips
                .iter()
                .filter(|other| (other.split, other.channel) == (clip.split, clip.channel));
            let balance: i32 = alike.map(|other| if other.attack.is_some() { 1 } else { -1 }).sum();
            assert_eq!(balance, 0);
            assert!(clip.channel.is_none() || clip.split == "eval");
        }
    }

    #[test]
    fn attacks_and_channels_change_the_sound_but_not_the_level() {
        let original = Clip { split: "eval", utterance: 0, attack: None, channel: None };
        let attacked = Attack::ALL.map(|attack| Clip { attack: Some(attack), ..original });
        let degraded = Channel::ALL.map(|channel| Clip { channel: Some(channel), ..original });
        let original = original.render();
        for clip in attacked.iter().chain(&degraded) {
            let samples = clip.render();
            assert_eq!(samples.len(), CLIP_SAMPLES);
            assert!((norm(&samples) / norm(&original) - 1.0).abs() < 1e-4);
            let change: Vec<_> =
                samples.iter().zip(&original).map(|(new, old)| new - old).collect();
            assert!(norm(&change) > 0.03 * norm(&original));
        }
    }
}
