//! Writing augmented copies of audio files.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use candle_core::{Device, Tensor};
use darboost::DarBoost;
use darboost_audio_io::{read_mono, read_native, write_wav};
use darboost_dsp_kernels::Seed;
use darboost_experiment::Precision;
use darboost_nn_ops::Mode;
use indicatif::ProgressBar;
use rayon::prelude::*;

use crate::device::compute;
use crate::outputs::{check_outputs, create_folder_of, is_same_file};
use crate::scoring::begin_phase;
use crate::{Augmentation, Error, Existing, FileError, Inputs, Model, Result};

/// Below this, what DAR-Boost adds is hard to hear.
const FAINT_STRENGTH: f32 = 0.05;

/// How [`augment_files`] changes a recording.
pub struct Method(Kind);

enum Kind {
    Static(Augmentation),
    Learned { augmenter: Box<DarBoost>, sample_rate_hz: u32, device: Device },
}

/// The outcome of [`augment_files`].
#[derive(Debug)]
pub struct AugmentReport {
    /// The number of files written.
    pub n_written: usize,
    /// One error for each input that has no output. Each names its file.
    pub failures: Vec<Error>,
}

impl Method {
    /// A static augmentation, at each file's own rate. DAR-Boost is not one, and gives `None`.
    pub fn without_model(augmentation: Augmentation) -> Option<Self> {
        let is_static = !matches!(augmentation, Augmentation::DarBoost(..));
        is_static.then_some(Self(Kind::Static(augmentation)))
    }

    /// A model's own DAR-Boost, in evaluation mode and at the model's rate.
    ///
    /// # Errors
    /// If the model was trained without DAR-Boost.
    pub fn from_model(model: Model) -> Result<Self> {
        let no_augmenter = || Error::NoAugmenter(model.recipe.augmentation().name());
        let augmenter = model.augmenter.ok_or_else(no_augmenter)?.frozen;
        let strength = augmenter.strength()?.map(|it| it.to_scalar::<f32>()).transpose()?;
        if let Some(strength) = strength.filter(|&strength| strength < FAINT_STRENGTH) {
            tracing::warn!(
                "this model's DAR-Boost has strength {strength:.2} and changes little: its detector \
                 did not cope with more"
            );
        }
        Ok(Self(Kind::Learned {
            augmenter: Box::new(augmenter),
            sample_rate_hz: model.recipe.config().data.sample_rate_hz,
            device: model.device,
        }))
    }

    fn apply(&self, job: &Job, seed: Seed) -> Result<()> {
        let seed = seed.derive(&job.name);
        let (samples, sample_rate_hz) = match &self.0 {
            Kind::Static(augmentation) => {
                let recording = read_native(&job.input)?;
                let distortion = augmentation
                    .distortion(recording.sample_rate_hz)
                    .map_err(|error| error.about(&job.input))?;
                (distortion(recording.samples, seed), recording.sample_rate_hz)
            }
            Kind::Learned { augmenter, sample_rate_hz, device } => {
                let samples = read_mono(&job.input, *sample_rate_hz)?;
                let samples = apply_learned(augmenter, samples, seed, device)
                    .map_err(|error| error.about(&job.input))?;
                (samples, *sample_rate_hz)
            }
        };
        create_folder_of(&job.output)?;
        Ok(write_wav(&job.output, &samples, sample_rate_hz)?)
    }
}

fn apply_learned(
    augmenter: &DarBoost,
    samples: Vec<f32>,
    seed: Seed,
    device: &Device,
) -> Result<Vec<f32>> {
    let clips = Tensor::from_vec(samples, (1, ()), device)?;
    compute(device, Precision::F32, || {
        let augmented = augmenter.forward(&clips, &[seed], Mode::Eval)?;
        Ok(augmented.clips.flatten_all()?.to_vec1()?)
    })
}

/// Writes an augmented mono WAV copy of a file, or of every audio file under a folder, in a tree
/// of the same shape. A copy depends on `seed` and on the file's path below `input`.
///
/// # Errors
/// Before anything is written: `input` is missing or holds no audio, two inputs have the same
/// output, or an output is an input or may not be replaced. A bad file is not an error; it is in
/// the report.
pub fn augment_files(
    method: &Method,
    input: &Path,
    output: &Path,
    seed: u64,
    existing: Existing,
    progress: &ProgressBar,
) -> Result<AugmentReport> {
    let mut failures = Vec::new();
    let jobs = if input.metadata().map_err(Error::io(input))?.is_dir() {
        folder_jobs(input, output, &mut failures)?
    } else {
        vec![file_job(input, output)?]
    };
    check_jobs(&jobs, existing)?;

    begin_phase(progress, jobs.len());
    progress.set_message("augmenting");
    let failed_jobs: Vec<Error> = jobs
        .par_iter()
        .map(|job| method.apply(job, Seed::new(seed)))
        .inspect(|_| progress.inc(1))
        .filter_map(Result::err)
        .collect();
    let n_written = jobs.len() - failed_jobs.len();
    failures.extend(failed_jobs);
    Ok(AugmentReport { n_written, failures })
}

struct Job {
    input: PathBuf,
    output: PathBuf,
    /// The relative path, written the same way on every system.
    name: String,
}

impl Job {
    fn new(input: &Path, relative: &Path, output_folder: &Path) -> Self {
        let parts: Vec<_> = relative.iter().map(|part| part.to_string_lossy()).collect();
        Self {
            input: input.to_owned(),
            output: output_folder.join(relative).with_extension("wav"),
            name: parts.join("/"),
        }
    }
}

/// `output` is a folder that exists, or else the file to write.
fn file_job(input: &Path, output: &Path) -> Result<Job> {
    let mut job = Job::new(input, input.file_name().unwrap_or_default().as_ref(), output);
    if !output.is_dir() {
        if !(output.extension()).is_some_and(|extension| extension.eq_ignore_ascii_case("wav")) {
            return Err(FileError::NotWav.at(output));
        }
        job.output = output.to_owned();
    }
    Ok(job)
}

fn folder_jobs(input: &Path, output: &Path, failures: &mut Vec<Error>) -> Result<Vec<Job>> {
    if is_same_file(input, output) {
        return Err(FileError::IsInput.at(output));
    }
    let found = Inputs::find(&[input]);
    if let [(_, FileError::NoAudio)] = found.failures[..] {
        return Err(FileError::NoAudio.at(input));
    }
    failures.extend(found.failures.into_iter().map(|(path, cause)| cause.at(&path)));
    let job = |file: &PathBuf| Job::new(file, file.strip_prefix(input).unwrap_or(file), output);
    Ok(found.files.iter().map(job).collect())
}

fn check_jobs(jobs: &[Job], existing: Existing) -> Result<()> {
    let mut input_of = HashMap::new();
    for job in jobs {
        if let Some(other) = input_of.insert(&job.output, &job.input) {
            return Err(FileError::SharedOutput(other.clone(), job.input.clone()).at(&job.output));
        }
    }
    let outputs = jobs.iter().map(|job| job.output.as_path());
    let inputs = jobs.iter().map(|job| job.input.as_path());
    check_outputs(outputs, inputs, existing)
}
