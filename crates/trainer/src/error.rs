//! What can go wrong in training, scoring and augmenting.

use std::io;
use std::path::{Path, PathBuf};

use darboost_audio_io::{AudioError, AudioErrorKind};
use darboost_backbones::ImportError;
use darboost_corpus::{CorpusError, Label};
use darboost_metrics::MetricsError;

/// The result of anything in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure of this crate or one below it. Each message includes its cause.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// One file or folder is at fault.
    #[error("{path}: {cause}")]
    File {
        /// The file or folder.
        path: PathBuf,
        /// What is wrong with it.
        cause: FileError,
    },
    /// A name is not among those that the program knows.
    #[error("there is no {kind} named `{name}`; there are {}", known.join(", "))]
    UnknownName {
        /// What was to be named, such as `augmentation`.
        kind: &'static str,
        /// The name given.
        name: String,
        /// Every valid name.
        known: Vec<String>,
    },
    /// A detector or an augmentation has an unknown setting, or one that it cannot work with.
    #[error("[{table}] {cause}")]
    Settings {
        /// The config's table.
        table: &'static str,
        /// The setting and its fault.
        cause: String,
    },
    /// A number in the config is out of range.
    #[error(transparent)]
    Range(#[from] darboost_experiment::OutOfRange),
    /// An import was given a key that describes training, and not the weights.
    #[error(
        "`{0}` is no setting of an imported model; those are data.sample_rate_hz, \
         data.clip_samples and the keys under detector"
    )]
    NotAModelSetting(String),
    /// Published weights could not be had, or do not fit.
    #[error(transparent)]
    Import(Box<ImportError>),
    /// A GPU was asked for, and cannot be had for this reason.
    #[error("{0}. To do without a GPU, use the device `cpu`")]
    NoCuda(String),
    /// An allocation on the GPU failed.
    #[error("the GPU ran out of memory{advice}")]
    OutOfMemory {
        /// The rest of the sentence, with what to change.
        advice: String,
    },
    /// A GPU failed a check that runs before training.
    #[error(
        "the GPU disagrees with the CPU on {name}, so nothing was trained: the errors \
         are {:.1e} forward and {:.1e} backward, and may be {:.1e} and {:.1e}. `darboost selftest` \
         runs every check",
        errors[0], errors[1], tolerances[0], tolerances[1]
    )]
    SelfTest {
        /// The check and its precision.
        name: String,
        /// Its relative errors, forward and backward.
        errors: [f64; 2],
        /// The most that each may be.
        tolerances: [f64; 2],
    },
    /// Recordings of a manifest are missing, damaged, or not audio.
    #[error("{count} of {total} recordings cannot be read; the first is {first}")]
    UnreadableAudio {
        /// How many cannot be read.
        count: usize,
        /// How many were tried.
        total: usize,
        /// The first of them, in the manifest's order.
        first: AudioError,
    },
    /// A model was asked to augment, and was not trained with DAR-Boost.
    #[error("the model was trained with the augmentation `{0}`, so it holds no DAR-Boost weights")]
    NoAugmenter(String),
    /// Labelled recordings give a model no threshold that can be trusted.
    #[error("cannot calibrate on {data}: {cause}{}", calibration_advice(cause))]
    Calibration {
        /// The manifest and its split, in words.
        data: String,
        /// Too few recordings, or too many errors.
        cause: MetricsError,
    },
    /// A part of the scores has no metrics.
    #[error("in {part}, {cause}")]
    Unmeasurable {
        /// The subset or the ASV scores, in words.
        part: String,
        /// The class that it lacks.
        cause: MetricsError,
    },
    /// A value is NaN or infinite.
    #[error("{0} is not finite")]
    NotFinite(String),
    /// Training produced a value that is NaN or infinite.
    #[error(
        "training diverged in epoch {epoch}, at step {step}: {what} is not finite. The files of \
         earlier epochs are intact; try a lower learning rate in a new folder"
    )]
    Diverged {
        /// The epoch, counted from 1.
        epoch: usize,
        /// The step within the epoch, counted from 1.
        step: usize,
        /// The first value that is not finite.
        what: String,
    },
    /// A stop was [requested](crate::Saving::stop), and the work has saved what it had.
    #[error("stopped; run the same command to go on")]
    Stopped,
    /// A recording could not be read or written.
    #[error(transparent)]
    Audio(#[from] AudioError),
    /// A manifest or a set of scores cannot be used.
    #[error(transparent)]
    Corpus(#[from] CorpusError),
    /// A file of a run folder could not be read or written.
    #[error(transparent)]
    Experiment(#[from] darboost_experiment::Error),
    /// A corruption has a bad setting, or no noise to add.
    #[error(transparent)]
    Corruption(#[from] darboost_static_boost::CorruptionError),
    /// The scores have no metrics.
    #[error(transparent)]
    Metrics(#[from] MetricsError),
    /// A network refused its weights or its optimiser.
    #[error(transparent)]
    Network(darboost_nn_ops::Error),
    /// A tensor operation failed.
    #[error(transparent)]
    Tensor(candle_core::Error),
}

/// The cause of an [`Error::File`].
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum FileError {
    /// The operating system refused.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// A recording cannot be read.
    #[error(transparent)]
    Audio(#[from] AudioErrorKind),
    /// A recording was replaced during a run.
    #[error("has become shorter since it was first read")]
    Shortened,
    /// The detector overflowed on a recording.
    #[error("the detector's score for it is not finite")]
    ScoreNotFinite,
    /// A model or state is damaged, or is another kind of file.
    #[error("not a valid darboost {format} file: {reason}")]
    Invalid {
        /// `model` or `state`.
        format: &'static str,
        /// What was found.
        reason: String,
    },
    /// A model or state comes from a later release.
    #[error(
        "written by a newer darboost, in format version {found}; this one reads up to version \
         {supported}, so upgrade it"
    )]
    NewerVersion {
        /// The file's version.
        found: u32,
        /// The latest version that can be read.
        supported: u32,
    },
    /// A split of a manifest lacks a class.
    #[error("there are no {missing} trials in {part}; both classes are needed")]
    OneClass {
        /// The split, in words.
        part: String,
        /// The class that is absent.
        missing: Label,
    },
    /// Another process is training in the folder.
    #[error("another run is using this folder")]
    InUse,
    /// The folder holds a run with another config, corpus or starting model.
    #[error(
        "holds a different run; use another folder, or undo these changes (there versus now):\n  {}",
        .0.join("\n  ")
    )]
    DifferentRun(Vec<String>),
    /// The folder holds results, and nothing to continue them from.
    #[error("holds results but no state to resume from; use another folder")]
    NoState,
    /// The folder has a file of a run's name that this run did not write.
    #[error("was not written by this run, and will not be overwritten; use another folder")]
    NotOfThisRun,
    /// A run's model is gone, and its state has the weights of a later epoch.
    #[error(
        "the model of epoch {selected} is missing or damaged, and the state has only the weights \
         from {position}; restore the file, or train again in another folder"
    )]
    ModelLost {
        /// The epoch whose model was kept.
        selected: usize,
        /// Where training stands in the state, as in `after epoch 3`.
        position: String,
    },
    /// The model to start from has another detector than the config.
    #[error(
        "has another detector than the config; leave out [detector] to take the model's, or undo \
         these changes (model versus config):\n  {}",
        .0.join("\n  "))]
    DifferentDetector(Vec<String>),
    /// The config resizes a pretrained front end.
    #[error("does not fit the config (source versus config):\n  {}", .0.join("\n  "))]
    DifferentFrontEnd(Vec<String>),
    /// An output would replace an input.
    #[error("is an input, and will not be overwritten")]
    IsInput,
    /// An output is already there.
    #[error("already exists; use --force to replace it")]
    Exists,
    /// Two inputs have the same output.
    #[error("would be the output of both {0} and {1}; rename one of them")]
    SharedOutput(PathBuf, PathBuf),
    /// An output's name promises another format than WAV.
    #[error("the output is a WAV file, so its name must end in .wav")]
    NotWav,
    /// A folder has nothing to work on.
    #[error("holds no audio files")]
    NoAudio,
    /// Work on a file failed, for a reason that does not name the file.
    #[error(transparent)]
    Other(Box<Error>),
}

impl From<ImportError> for Error {
    fn from(error: ImportError) -> Self {
        Self::Import(Box::new(error))
    }
}

impl From<darboost_nn_ops::Error> for Error {
    fn from(error: darboost_nn_ops::Error) -> Self {
        match error {
            darboost_nn_ops::Error::Candle(error) => error.into(),
            error => Self::Network(error),
        }
    }
}

impl From<candle_core::Error> for Error {
    fn from(error: candle_core::Error) -> Self {
        #[cfg(feature = "cuda")]
        if darboost_nn_ops::cuda::is_out_of_memory(&error) {
            let advice = "; end the other processes on it, or choose another with --device cuda:N \
                          or --device cpu";
            return Self::OutOfMemory { advice: advice.to_owned() };
        }
        Self::Tensor(error)
    }
}

impl FileError {
    pub(crate) fn at(self, path: &Path) -> Error {
        Error::File { path: path.to_owned(), cause: self }
    }
}

impl Error {
    pub(crate) fn io(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| FileError::Io(cause).at(path)
    }

    pub(crate) fn settings(table: &'static str, cause: impl ToString) -> Self {
        // toml puts the key on a line of its own.
        let cause = cause.to_string().trim_end().replace('\n', " ");
        Self::Settings { table, cause }
    }

    /// Gives [`Self::OutOfMemory`] this advice in place of its own.
    pub(crate) fn if_out_of_memory(self, advice: impl FnOnce() -> String) -> Self {
        match self {
            Self::OutOfMemory { .. } => Self::OutOfMemory { advice: advice() },
            other => other,
        }
    }

    pub(crate) fn about(self, path: &Path) -> Self {
        FileError::Other(Box::new(self)).at(path)
    }
}

fn calibration_advice(cause: &MetricsError) -> &'static str {
    match cause {
        MetricsError::NearChance(_) => {
            ". Use more recordings, or fine-tune the model with `darboost train --init`"
        }
        _ => "",
    }
}
