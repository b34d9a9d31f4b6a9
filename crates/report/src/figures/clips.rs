//! A training clip before and after DAR-Boost, to see and to hear.

use std::error::Error;
use std::f32::consts::PI;
use std::io::Cursor;

use base64::prelude::*;
use darboost_audio_io::{Recording, read_native};
use darboost_experiment::RunFolder;
use hound::{SampleFormat, WavSpec, WavWriter};
use rustfft::FftPlanner;
use rustfft::num_complex::Complex32;

use super::{Panel, legend_entry};
use crate::Run;
use crate::document::Figure;
use crate::plot::{Axis, heatmap, shade};

/// Audio is most of the page's size.
const MAX_SECONDS: usize = 2;
const FRAMES: usize = 240;
/// The length of a frame, which gives bins of 62.5 Hz at any rate.
const FRAME_SECONDS: f64 = 0.016;
/// The darkest and the lightest level, relative to a tone at full scale. Fixed ends let pictures be
/// compared.
const LEVELS_DB: [f32; 2] = [-100.0, -20.0];

pub(super) fn add(panel: &mut Panel, run: &Run) {
    let (seed, epoch) = (run.seed, run.selected_epoch);
    let captions = [
        "Before: the loudest part of a training clip, under its corpus's licence".to_owned(),
        format!("After: the same, augmented by the selected model (seed {seed}, epoch {epoch})"),
    ];
    let mut start = None;
    for (path, caption) in RunFolder::new(&run.dir).example_clips().iter().zip(captions) {
        let Some(Recording { samples, sample_rate_hz, .. }) = panel.keep(read_native(path)) else {
            continue;
        };
        let len = samples.len().min(MAX_SECONDS * sample_rate_hz as usize);
        let start = *start.get_or_insert_with(|| loudest_start(&samples, len));
        let part = &samples[start.min(samples.len() - len)..][..len];
        let figure = panel.keep(figure(part, sample_rate_hz, caption));
        panel.figures.extend(figure);
    }
}

/// Where the `len` samples with the most energy begin. Many recordings open with silence.
fn loudest_start(samples: &[f32], len: usize) -> usize {
    let energy = |start: &usize| samples[*start..][..len].iter().map(|it| it * it).sum::<f32>();
    let starts = (0..=samples.len() - len).step_by(len / 8 + 1);
    starts.max_by(|left, right| energy(left).total_cmp(&energy(right))).unwrap_or(0)
}

pub(super) fn figure(
    samples: &[f32],
    sample_rate_hz: u32,
    caption: String,
) -> Result<Figure, Box<dyn Error>> {
    let rate_hz = f64::from(sample_rate_hz);
    let x = Axis::between("Time in s", 0.0, samples.len() as f64 / rate_hz);
    let y = Axis::between("Frequency in kHz", 0.0, rate_hz / 2_000.0);
    let [dark_db, light_db] = LEVELS_DB;
    let shade_entry = |level: f32| {
        legend_entry(format!("{} dB", dark_db + level * (light_db - dark_db)), shade(level))
    };
    Ok(Figure {
        caption,
        svg: heatmap([&x, &y], &spectrogram(samples, (FRAME_SECONDS * rate_hz) as usize))?,
        legend: [0.0, 0.5, 1.0].map(shade_entry).into(),
        audio: Some(BASE64_STANDARD.encode(wav(samples, sample_rate_hz)?)),
    })
}

/// For each frame, the level from 0 to 1 of each frequency.
fn spectrogram(samples: &[f32], frame_samples: usize) -> Vec<Vec<f32>> {
    let fft = FftPlanner::new().plan_fft_forward(frame_samples);
    // A Hann window, scaled so that a tone's bin holds its amplitude.
    let size = frame_samples as f32;
    let weight = |index: usize| (PI * index as f32 / size).sin().powi(2) * 4.0 / size;
    let window = Vec::from_iter((0..frame_samples).map(weight));
    let [dark_db, light_db] = LEVELS_DB;
    let level = |bin: &Complex32| (10.0 * bin.norm_sqr().log10() - dark_db) / (light_db - dark_db);

    let frame = |frame: usize| {
        let start = frame * samples.len().saturating_sub(frame_samples) / (FRAMES - 1);
        let windowed = samples[start..].iter().zip(&window).map(|(sample, weight)| sample * weight);
        let mut spectrum = Vec::from_iter(windowed.map(Complex32::from));
        spectrum.resize(frame_samples, Complex32::ZERO);
        fft.process(&mut spectrum);
        spectrum[..=frame_samples / 2].iter().map(level).collect()
    };
    (0..FRAMES).map(frame).collect()
}

/// With 16 bits, which every browser plays. A clip above full scale is turned down, not clipped.
fn wav(samples: &[f32], sample_rate: u32) -> hound::Result<Vec<u8>> {
    let peak = samples.iter().fold(1.0_f32, |peak, sample| peak.max(sample.abs()));
    let sample_format = SampleFormat::Int;
    let spec = WavSpec { channels: 1, sample_rate, bits_per_sample: 16, sample_format };
    let mut file = Cursor::new(Vec::new());
    let mut writer = WavWriter::new(&mut file, spec)?;
    for sample in samples {
        writer.write_sample((sample / peak * f32::from(i16::MAX)).round() as i16)?;
    }
    writer.finalize()?;
    Ok(file.into_inner())
}
