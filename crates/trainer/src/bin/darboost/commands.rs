//! Each command: from its arguments to a call of the library, and from the result to text.

use std::path::Path;

use anyhow::{Result, ensure};
use clap::error::ErrorKind;
use darboost_corpus::{Manifest, Split};
use darboost_experiment::{Config, Override, RunFolder, Stop};
use darboost_trainer::{
    Augmentation, BenchOptions, Case, Error, Existing, FileError, Inputs, Journal, Method, Model,
    ModelCard, RecordingScore, Run, ScoreOptions, augment_files, open_corpus, prepare_output,
    score_recordings,
};
use indicatif::ProgressBar;
use tracing::{error, info};

use crate::args::{Augment, Bench, Calibrate, Command, Import, Score, ScoringHardware, Train};
use crate::results;
use crate::terminal::{print, printable};
use crate::verdicts::{self, Judge};

pub(crate) fn run(command: Command, stop: &Stop, progress: &ProgressBar) -> Result<()> {
    match command {
        Command::Train(args) => train(args, stop, progress),
        Command::Import(args) => import(args),
        Command::Score(args) => score(&args, progress),
        Command::Calibrate(args) => calibrate(&args, stop, progress),
        Command::Evaluate(args) => crate::evaluating::evaluate(&args, stop, progress),
        Command::Metrics(args) => crate::measuring::metrics(&args),
        Command::Check(args) => crate::findings::check(&args, progress),
        Command::Augment(args) => augment(&args, progress),
        Command::Selftest(args) => crate::selftest::run(&args),
        Command::Bench(args) => bench(&args),
        Command::Estimate(args) => crate::preparation::estimate(&args),
        Command::Fetch(args) => crate::preparation::fetch(&args),
        Command::Devices => crate::preparation::devices(),
        Command::Configs(args) => crate::built_in::configs(&args),
        Command::Corpora(args) => crate::built_in::corpora(&args),
        Command::Completions(args) => crate::built_in::completions(&args),
    }
}

fn train(mut args: Train, stop: &Stop, progress: &ProgressBar) -> Result<()> {
    let device = args.hardware.device.open()?;
    args.overrides.extend(args.seed.map(|seed| Override::new("seed", seed)));
    args.overrides.extend(args.corpus.overrides());
    let config = match args.init.as_deref().map(ModelCard::read).transpose()? {
        Some(start) => Config::load_from(start.recipe.config(), &args.config, &args.overrides)?,
        None => Config::load(&args.config, &args.overrides)?,
    };
    let Some(data) = args.data.or_else(|| config.data.path.clone()) else {
        return Err(misuse("give --data, or set data.path in the config"));
    };
    let out = args.out.unwrap_or_else(|| {
        let name = args.config.file_stem().unwrap_or_default().display();
        Path::new("runs").join(format!("{name}-seed{}", config.seed))
    });
    let run = Run {
        config,
        data,
        folder: RunFolder::new(out),
        init: args.init,
        config_file: Some(args.config),
    };
    let metrics = run.train_with(&device, progress, &args.saving.until(stop))?;
    progress.finish_and_clear();
    print(&results::run(&metrics, &run.folder))
}

fn import(args: Import) -> Result<()> {
    let Import { architecture, weights, output, trained_on, overrides } = args;
    prepare_output(&output.path, [weights.as_path()], existing(output.force))?;
    let architecture = architecture.to_ascii_lowercase();
    let import = darboost_trainer::Import { architecture, weights, overrides, trained_on };
    let (model, card) = import.read()?;
    model.save(&card, &output.path)?;
    print(&verdicts::new_model(&card, &output.path))
}

fn score(args: &Score, progress: &ProgressBar) -> Result<()> {
    let (model, card) = open_model(&args.model, &args.hardware)?;
    let judge = Judge { card: &card, given_threshold: args.threshold };
    if args.json {
        judge.preamble().iter().for_each(|line| info!("{line}"));
    } else {
        print(&(judge.preamble().join("\n") + "\n"))?;
    }

    let mut n_failed = 0;
    let mut report = |path: &Path, outcome: Result<RecordingScore, FileError>| {
        if let Err(cause) = &outcome {
            n_failed += 1;
            error!("{}", printable(&format!("{}: {cause}", path.display())));
        }
        let text = match (outcome, args.json) {
            (Ok(recording), false) => judge.text(path, &recording),
            (Ok(recording), true) => judge.json(path, &recording),
            (Err(cause), true) => verdicts::failure_json(path, &cause),
            (Err(_), false) => return Ok(()),
        };
        progress.suspend(|| print(&text))
    };
    let inputs = Inputs::find(&args.paths);
    let total = inputs.count();
    let options = ScoreOptions { channels: args.channels, windows: args.windows };
    score_recordings(&model, &inputs.files, options, progress, &mut report)?;
    inputs.failures.into_iter().try_for_each(|(path, cause)| report(&path, Err(cause)))?;
    ensure!(n_failed == 0, "{n_failed} of {total} inputs failed");
    Ok(())
}

fn calibrate(args: &Calibrate, stop: &Stop, progress: &ProgressBar) -> Result<()> {
    let (mut model, mut card) = open_model(&args.model, &args.hardware)?;
    let manifest =
        open_corpus(&args.corpus.source(&args.data), &[args.split.unwrap_or(Split::Dev)])?;
    let output = &args.output;
    prepare_output(&output.path, inputs_of(&args.model, &manifest), existing(output.force))?;
    let split = args.split.or(manifest.has_splits().then_some(Split::Dev));
    let journal = Journal::beside(&output.path, args.saving.until(stop));
    let outcome =
        darboost_trainer::calibrate(&mut model, &mut card, &manifest, split, &journal, progress);
    if let Err(Error::Calibration { .. }) = outcome {
        // Going on would end the same way.
        journal.discard();
    }
    outcome?;
    progress.finish_and_clear();
    model.save(&card, &output.path)?;
    journal.discard();
    if args.json {
        return print(&serde_json::to_string(&card.decision)?);
    }
    print(&verdicts::new_model(&card, &output.path))
}

fn augment(args: &Augment, progress: &ProgressBar) -> Result<()> {
    let report = augment_files(
        &method(args)?,
        &args.input,
        &args.output,
        args.seed,
        existing(args.force),
        progress,
    )?;
    progress.finish_and_clear();
    for failure in &report.failures {
        error!("{}", printable(&failure.to_string()));
    }
    let (n_written, n_failed) = (report.n_written, report.failures.len());
    let total = n_written + n_failed;
    let output = args.output.display();
    print(&format!("wrote {n_written} of {total} to {output}"))?;
    ensure!(n_failed == 0, "{n_failed} of {total} inputs failed");
    Ok(())
}

fn method(args: &Augment) -> Result<Method> {
    let device = args.hardware.device.open()?;
    let name = args.method.name();
    let Some(path) = &args.model else {
        return Method::without_model(args.method.clone())
            .ok_or_else(|| misuse(&format!("{name} is learned: give a trained --model")));
    };
    if !matches!(args.method, Augmentation::DarBoost(..)) {
        return Err(misuse(&format!("{name} takes no --model")));
    }
    let (model, _) = Model::open(path, &device)?;
    let trained_with = model.recipe().augmentation().name();
    let method = Method::from_model(model)?;
    ensure!(
        name == "darboost" || name == trained_with,
        "the model was trained with {trained_with}, not {name}; use --method darboost"
    );
    Ok(method)
}

fn bench(args: &Bench) -> Result<()> {
    let device = args.hardware.device.open()?;
    let sizes = [
        ("training.batch_size", args.batch),
        ("data.clip_samples", args.samples),
        ("data.sample_rate_hz", args.sample_rate_hz),
    ];
    let sizes = sizes.into_iter().filter_map(|(key, size)| Some(Override::new(key, size?.get())));
    let overrides: Vec<_> = args.overrides.iter().cloned().chain(sizes).collect();
    for case in args.case.map_or_else(Case::all, |case| vec![case]) {
        let options = BenchOptions {
            overrides: overrides.clone(),
            enough_time: args.enough_time,
            darboost: args.darboost && matches!(case, Case::Train(_)),
            precision: args.precision,
        };
        print(&results::timing(case, options.darboost, &case.time(&options, &device)?, args.json))?;
    }
    Ok(())
}

pub(crate) fn open_model(path: &Path, hardware: &ScoringHardware) -> Result<(Model, ModelCard)> {
    let (mut model, card) = Model::open(path, &hardware.base.device.open()?)?;
    if let Some(precision) = hardware.precision {
        model.set_precision(precision)?;
    }
    Ok((model, card))
}

/// Every file that is read in scoring a manifest.
pub(crate) fn inputs_of<'a>(
    model: &'a Path,
    manifest: &'a Manifest,
) -> impl Iterator<Item = &'a Path> {
    let audio = manifest.trials().iter().map(|trial| trial.path.as_path());
    audio.chain(manifest.files()).chain([model])
}

pub(crate) fn existing(force: bool) -> Existing {
    if force { Existing::Replace } else { Existing::Refuse }
}

/// A mistake in the arguments that clap cannot see. It exits as clap's own do.
pub(crate) fn misuse(message: &str) -> anyhow::Error {
    clap::Error::raw(ErrorKind::ValueValidation, format!("{message}\n")).into()
}
