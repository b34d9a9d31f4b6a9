//! Why weights could not be imported.

use std::io;
use std::path::{Path, PathBuf};

/// A failure to import a detector or a front end. The message gives the source and the cause.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ImportError {
    /// The architecture is unknown, or has no such weights.
    #[error("there are no {weights} for `{name}`; there are for {}", .known.join(", "))]
    Architecture {
        /// The name that was given.
        name: String,
        /// What was asked for.
        weights: &'static str,
        /// The architectures that have them.
        known: &'static [&'static str],
    },
    /// The settings that were given to go with the weights describe another architecture.
    #[error("the settings are not those of `{0}`")]
    OtherArchitecture(String),
    /// A file or folder is unreadable, or does not hold the model.
    #[error("{path}: {fault}")]
    File {
        /// The file or folder.
        path: PathBuf,
        /// The cause.
        fault: FileFault,
    },
    /// A model could not be had by its name.
    #[error("`{name}` is not a local path, and cannot be had from the hub: {fault}")]
    Hub {
        /// The model's name.
        name: String,
        /// The cause.
        fault: HubFault,
    },
}

/// The cause of an [`ImportError::File`]. Tensors go by their names in the file.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum FileFault {
    /// The operating system refused.
    #[error(transparent)]
    Io(io::Error),
    /// The file is not weights, or holds them in a form that is not read.
    #[error("not a safetensors file or a PyTorch state dict: {0}")]
    Unsupported(String),
    /// The file is cut short or corrupt.
    #[error("truncated or damaged ({0}); download or copy it again")]
    Damaged(String),
    /// A folder lacks a file.
    #[error("the folder has no {}", .0.join(" or "))]
    MissingFile(Vec<String>),
    /// One of the files that an index lists is at fault.
    #[error("in {name}: {fault}")]
    Shard {
        /// The file's name.
        name: String,
        /// The cause.
        fault: Box<Self>,
    },
    /// A weight is stored as integers, or in another type that is not read.
    #[error("tensor `{0}` is not stored as f16, bf16, f32 or f64")]
    NotFloat(String),
    /// A file was given that does not say how large its front end is.
    #[error(
        "it is not a checkpoint with this front end's settings; for a Hugging Face model, give \
         the folder that holds config.json"
    )]
    NeedsFolder,
    /// A folder or a hub's name was given for BEATs.
    #[error("no such file; BEATs is read from its checkpoint, such as BEATs_iter3_plus_AS2M.pt")]
    NeedsCheckpoint,
    /// The model's settings lack a key.
    #[error("the setting `{0}` is missing")]
    MissingSetting(&'static str),
    /// The model is of a kind that is not implemented.
    #[error("the setting `{key}` is {found}, but must be {expected}")]
    Setting {
        /// The setting's name in the file.
        key: &'static str,
        /// Its value.
        found: String,
        /// What is implemented.
        expected: String,
    },
    /// A tensor is missing, extra or misshapen, or a setting is out of range.
    #[error(transparent)]
    Model(Box<darboost_nn_ops::Error>),
}

/// The cause of an [`ImportError::Hub`].
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum HubFault {
    /// The model is not in the cache, and [`Hub::offline`](crate::Hub::offline) is set.
    #[error("it is not in the cache, and HF_HUB_OFFLINE forbids downloads")]
    Offline,
    /// The model is not in the cache, and the crate was built without its `hub` feature.
    #[error("it is not in the cache, and this build lacks the `hub` feature that downloads")]
    NotBuiltIn,
    /// No folder is set for the cache.
    #[error("there is no home folder to cache it in; set HF_HOME")]
    NoCache,
    /// The hub has no such model, or the model has none of these files.
    #[error("there is no such model, or it has no {}", .0.join(" or "))]
    NotFound(Vec<String>),
    /// The hub refused, as it also does for a name that does not exist.
    #[error("access is refused (HTTP {0}); check the name, and set HF_TOKEN for a private model")]
    Refused(u16),
    /// The connection or the server failed.
    #[error("{url}: {cause}")]
    Transfer {
        /// What was asked for.
        url: String,
        /// What went wrong.
        cause: String,
    },
    /// The cache cannot be written.
    #[error("cannot write {path}: {cause}")]
    Cache {
        /// The file in the cache.
        path: PathBuf,
        /// What went wrong.
        cause: io::Error,
    },
}

impl FileFault {
    pub(super) fn at(self, path: &Path) -> ImportError {
        ImportError::File { path: path.to_owned(), fault: self }
    }

    pub(super) fn damaged(cause: impl ToString) -> Self {
        Self::Damaged(cause.to_string())
    }
}

impl From<darboost_nn_ops::Error> for FileFault {
    fn from(error: darboost_nn_ops::Error) -> Self {
        Self::Model(Box::new(error))
    }
}

impl From<io::Error> for FileFault {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::UnexpectedEof => Self::damaged("it ends too early"),
            // This is how a zip entry reports a wrong checksum.
            io::ErrorKind::InvalidData => Self::damaged(error),
            _ => Self::Io(error),
        }
    }
}
