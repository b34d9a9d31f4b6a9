//! Trains a detector to tell low tones from high ones, and scores two of them.

#![expect(clippy::print_stdout, reason = "an example")]

use std::fs;

use darboost_trainer::audio_io::write_wav;
use darboost_trainer::candle_core::Device;
use darboost_trainer::experiment::{Config, RunFolder};
use darboost_trainer::indicatif::ProgressBar;
use darboost_trainer::{Error, Model, Run, ScoreOptions, score_recordings};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let data = std::env::temp_dir().join(format!("tones-{}", std::process::id()));
    fs::create_dir(&data)?;
    let mut manifest = "path,label\n".to_owned();
    for index in 0..8 {
        let (label, pitch) = [("bonafide", 0.1), ("spoof", 1.5)][index % 2];
        let tone = (0..4_000).map(|n| 0.3 * (n as f32 * (pitch + 0.01 * index as f32)).sin());
        write_wav(&data.join(format!("{index}.wav")), &Vec::from_iter(tone), 16_000)?;
        manifest += &format!("{index}.wav,{label}\n");
    }
    fs::write(data.join("manifest.csv"), manifest)?;

    let config = Config::load("small", &["data.clip_samples=4000".parse()?])?;
    let folder = RunFolder::new(data.join("run"));
    let run = Run { config, data: data.clone(), folder, init: None, config_file: None };
    let (device, progress) = (Device::Cpu, ProgressBar::hidden());
    let metrics = run.train(&device, &progress)?;
    println!("EER on {}: {}", metrics.split, metrics.evaluation.eer);

    let (model, _card) = Model::open(&run.folder.model(), &device)?;
    let paths = [data.join("0.wav"), data.join("1.wav")];
    score_recordings(&model, &paths, ScoreOptions::default(), &progress, |path, outcome| {
        println!("{}: {:?}", path.display(), outcome.map(|recording| recording.mix.score()));
        Ok::<(), Error>(())
    })?;
    Ok(fs::remove_dir_all(data)?)
}
