//! `evaluate`: from a corpus to its figures and score files, as it is and under corruptions.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::Result;
use darboost_corpus::Split;
use darboost_experiment::Stop;
use darboost_static_boost::{Corruption, CorruptionError};
use darboost_trainer::{
    Corruptions, Decision, Journal, open_corpus, prepare_output, score_corrupted,
};
use indicatif::ProgressBar;
use tracing::info;

use crate::args::{Evaluate, any_case};
use crate::commands::{existing, inputs_of, misuse, open_model};
use crate::results;
use crate::terminal::{print, printable};

/// The flags that ask for corruptions.
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("corrupted").multiple(true))]
pub(crate) struct Corrupting {
    /// Also score under each of these, with commas between: all, telephone,
    /// companding[=mu-law|a-law], reverberation[=RT60_SECONDS], clipping[=SHARE],
    /// packet-loss[=SHARE], noise[=SNR_DB]
    #[arg(long, value_name = "LIST", value_delimiter = ',', group = "corrupted")]
    #[arg(value_parser = any_case::<Choice>)]
    corrupt: Vec<Choice>,
    /// A recording of noise or a folder of them, for the corruption `noise`, which this implies
    #[arg(long, value_name = "PATH", group = "corrupted")]
    noise: Vec<PathBuf>,
    /// The root of the corruptions' random streams
    #[arg(long, value_name = "N", default_value_t = 0, requires = "corrupted")]
    seed: u64,
}

/// One item of `--corrupt`.
#[derive(Clone, Copy)]
enum Choice {
    All,
    One(Corruption),
}

pub(crate) fn evaluate(args: &Evaluate, stop: &Stop, progress: &ProgressBar) -> Result<()> {
    let Corrupting { noise, seed, .. } = &args.corrupting;
    let chosen = args.corrupting.chosen()?;
    let (model, card) = open_model(&args.model, &args.hardware)?;
    let manifest =
        open_corpus(&args.corpus.source(&args.data), &[args.split.unwrap_or(Split::Eval)])?;
    let split = args.split.or(manifest.has_splits().then_some(Split::Eval));
    let asv = manifest.asv(split, args.asv.as_deref())?;
    let corruptions = Corruptions::new(&model, &chosen, noise, *seed)?;
    let saving = args.saving.until(stop);
    let journal = match &args.scores {
        Some(scores) => Journal::beside(scores, saving),
        None => {
            let files = [&args.model, manifest.path()].map(|path| path.canonicalize().ok());
            let what =
                (files, &args.corpus.source(&args.data).corpus, split, args.hardware.precision);
            Journal::in_cache(&format!("{what:?} {}", corruptions.description()), saving)
        }
    };
    // An attempt that did not end may have written some of the files, which only the scores can tell.
    let existing = existing(args.force || journal.exists());
    let outputs = args.scores.as_deref().map_or(Vec::new(), |it| score_files(it, &corruptions));
    for output in &outputs {
        let inputs = inputs_of(&args.model, &manifest)
            .chain(asv.iter().flat_map(|asv| asv.files()))
            .chain(corruptions.noise_files());
        prepare_output(output, inputs, existing)?;
    }
    info!(
        "scoring {} of {} with a model trained on {}",
        split.map_or("all".to_owned(), |split| format!("the {split} split")),
        manifest.description().map_or(manifest.path().display().to_string(), |it| it.title.clone()),
        printable(&card.origin.to_string()),
    );
    if let Decision::Calibrated { basis, .. } = &card.decision {
        info!("scores are log-likelihood ratios, calibrated on {}", printable(&basis.data));
    }

    let (clean, corrupted) =
        score_corrupted(&model, &card, &manifest, split, &corruptions, &journal, progress)?;
    progress.finish_and_clear();
    let files = || [&clean].into_iter().chain(&corrupted).zip(&outputs);
    if !args.force {
        files().try_for_each(|(scores, output)| scores.refuse_other_file(output))?;
    }
    files().try_for_each(|(scores, output)| scores.write(output))?;
    let evaluation = clean.summarize(asv.as_ref())?;
    // ASV scores are of the audio as it is, so they give no t-DCF under a corruption.
    let results = corruptions.iter().zip(&corrupted);
    let results = results.map(|(corruption, scores)| Ok((corruption, scores.summarize(None)?)));
    print(&results::corrupted(
        &evaluation,
        &results.collect::<Result<Vec<_>>>()?,
        *seed,
        args.json,
    )?)?;
    journal.discard();
    Ok(())
}

/// `scores.csv`, and then `scores.telephone.csv` and so on.
fn score_files(clean: &Path, corruptions: &Corruptions) -> Vec<PathBuf> {
    let beside = |corruption: Corruption| {
        let path = clean.with_extension(corruption.to_string());
        path.with_added_extension(clean.extension().unwrap_or_default())
    };
    [clean.to_owned()].into_iter().chain(corruptions.iter().map(beside)).collect()
}

impl Corrupting {
    fn chosen(&self) -> Result<Vec<Corruption>> {
        let mut chosen = Vec::new();
        for choice in &self.corrupt {
            match *choice {
                Choice::All => {
                    chosen.extend(Corruption::DEFAULTS.into_iter().filter(|it| !it.needs_noise()));
                }
                Choice::One(corruption) => chosen.push(corruption),
            }
        }
        match (chosen.iter().any(|it| it.needs_noise()), self.noise.is_empty()) {
            (true, true) => return Err(misuse("the corruption `noise` needs --noise PATH")),
            (false, false) => chosen.push(Corruption::DEFAULT_NOISE),
            _ => {}
        }
        Ok(chosen)
    }
}

impl FromStr for Choice {
    type Err = CorruptionError;

    fn from_str(text: &str) -> Result<Self, CorruptionError> {
        match text.trim() {
            "all" => Ok(Self::All),
            text => text.parse().map(Self::One),
        }
    }
}
