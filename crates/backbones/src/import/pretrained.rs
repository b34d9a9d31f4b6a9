//! Pretrained front ends, from a hub, a folder or a checkpoint.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use candle_core::Tensor;
use darboost_nn_ops::Parameters;

use super::checkpoint::Checkpoint;
use super::front_end_config::{self as translate, FrontEndConfig};
use super::hub::{first_file, owned};
use super::names::Naming;
use super::settings::{Settings, read_json};
use super::shards::{self, is_plain_name};
use crate::{FileFault, Hub, ImportError};

const WITH_FRONT_END: &[&str] = &["w2v-aasist", "beats-aasist", "whisper-aasist"];
const CONFIG_FILES: &[&str] = &["config.json"];
/// In order of preference.
const WEIGHT_FILES: &[&str] = &[
    "model.safetensors",
    "pytorch_model.bin",
    "model.safetensors.index.json",
    "pytorch_model.bin.index.json",
];
/// A source that ends like this is a mistyped path, and no name to ask a hub for.
const FILE_EXTENSIONS: [&str; 5] = ["bin", "ckpt", "pt", "pth", "safetensors"];

/// A pretrained front end whose settings have been read, and whose weights have not.
///
/// | Architecture | Hugging Face name or folder | Checkpoint file |
/// |---|---|---|
/// | `w2v-aasist` | a `wav2vec2` model, such as `facebook/wav2vec2-xls-r-300m` | fairseq's |
/// | `beats-aasist` | | Microsoft's |
/// | `whisper-aasist` | a `whisper` model, such as `openai/whisper-tiny` | |
///
/// A folder holds `config.json`, and `model.safetensors` or `pytorch_model.bin`, whole or in
/// shards. The dropout rates are the source's own.
///
/// ```no_run
/// use darboost_nn_ops::{Parameters, Seed};
///
/// let pretrained = darboost_backbones::Pretrained::open("whisper-aasist", "openai/whisper-tiny")?;
/// let parameters = Parameters::new(Seed::new(0), &candle_core::Device::Cpu);
/// let front_end = pretrained.config().build(&parameters.scope())?;
/// parameters.load(&pretrained.tensors()?)?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Pretrained {
    config: FrontEndConfig,
    naming: Naming,
    source: Source,
}

#[derive(Clone, Debug)]
enum Source {
    Checkpoint(PathBuf),
    Folder(PathBuf),
    Hub(Hub, String),
}

type Translation = fn(&Settings) -> Result<FrontEndConfig, FileFault>;

impl Pretrained {
    /// Reads the settings of a front end for `architecture`. `source` is a path if that exists, and
    /// otherwise a name of the form `owner/model` on [`Hub::from_env`].
    ///
    /// # Errors
    /// If the architecture has no such front end, the source cannot be found or read, or its
    /// settings ask for something that is not implemented.
    pub fn open(architecture: &str, source: &str) -> Result<Self, ImportError> {
        Self::open_on(&Hub::from_env(), architecture, source)
    }

    /// As [`Self::open`], with names looked up on `hub`.
    ///
    /// # Errors
    /// Those of [`Self::open`].
    pub fn open_on(hub: &Hub, architecture: &str, source: &str) -> Result<Self, ImportError> {
        let path = Path::new(source);
        if !WITH_FRONT_END.contains(&architecture) {
            let (name, weights) = (architecture.to_owned(), "pretrained front ends");
            return Err(ImportError::Architecture { name, weights, known: WITH_FRONT_END });
        }
        let source = match fs::metadata(path) {
            Ok(metadata) if metadata.is_dir() => Source::Folder(path.to_owned()),
            Ok(_) => Source::Checkpoint(path.to_owned()),
            Err(_) if is_hub_name(source) => Source::Hub(hub.clone(), source.to_owned()),
            Err(cause) => return Err(FileFault::Io(cause).at(path)),
        };
        let is_checkpoint = matches!(source, Source::Checkpoint(_));
        let (translate, naming): (Translation, _) = match (architecture, is_checkpoint) {
            ("w2v-aasist", true) => (translate::fairseq_wav2vec2, Naming::FAIRSEQ_WAV2VEC2),
            ("w2v-aasist", _) => (translate::hugging_face_wav2vec2, Naming::HUGGING_FACE_WAV2VEC2),
            ("beats-aasist", true) => (translate::beats, Naming::BEATS),
            ("beats-aasist", _) => return Err(FileFault::NeedsCheckpoint.at(path)),
            (_, true) => return Err(FileFault::NeedsFolder.at(path)),
            (_, false) => (translate::hugging_face_whisper, Naming::HUGGING_FACE_WHISPER),
        };
        let file = source.file(CONFIG_FILES)?;
        let checked = |settings: &Settings| {
            let config = translate(settings)?;
            Parameters::shapes_of(|scope| config.build(scope))?;
            Ok(config)
        };
        let config = if is_checkpoint {
            Checkpoint::open(&file)
                .and_then(|file| checked(file.settings().ok_or(FileFault::NeedsFolder)?))
        } else {
            read_json(&file).and_then(|settings| checked(&Settings(settings)))
        };
        Ok(Self { config: config.map_err(|fault| fault.at(&file))?, naming, source })
    }

    /// The front end's size and variant.
    pub fn config(&self) -> &FrontEndConfig {
        &self.config
    }

    /// Reads the weights as `f32`, after downloading them if need be. They have the front end's own
    /// names, which inside a detector follow [`FRONT_END_PREFIX`](crate::FRONT_END_PREFIX).
    ///
    /// # Errors
    /// If the weights cannot be had or are damaged, or a tensor is missing, extra or misshapen.
    pub fn tensors(&self) -> Result<BTreeMap<String, Tensor>, ImportError> {
        let path = self.source.file(WEIGHT_FILES)?;
        let checkpoint = if !matches!(self.source, Source::Checkpoint(_)) && shards::is_index(&path)
        {
            let names = shards::file_names(&path).map_err(|fault| fault.at(&path))?;
            let paths = names.iter().map(|name| self.source.file(&[name]));
            Checkpoint::open_shards(&paths.collect::<Result<Vec<_>, _>>()?)
        } else {
            Checkpoint::open(&path)
        };
        checkpoint
            .and_then(|file| self.naming.load(file, |scope| self.config.build(scope)))
            .map_err(|fault| fault.at(&path))
    }
}

impl Source {
    /// The first of these files that the source has. A checkpoint stands for all of them.
    fn file(&self, candidates: &[&str]) -> Result<PathBuf, ImportError> {
        match self {
            Self::Checkpoint(path) => Ok(path.clone()),
            Self::Folder(folder) => first_file(folder, candidates)
                .ok_or_else(|| FileFault::MissingFile(owned(candidates)).at(folder)),
            Self::Hub(hub, name) => hub
                .file(name, candidates)
                .map_err(|fault| ImportError::Hub { name: name.clone(), fault }),
        }
    }
}

fn is_hub_name(source: &str) -> bool {
    source
        .split_once('/')
        .is_some_and(|(owner, model)| is_plain_name(owner) && is_plain_name(model))
        && !source.rsplit_once('.').is_some_and(|(_, ending)| FILE_EXTENSIONS.contains(&ending))
}
