//! Files of weights, in safetensors' format or PyTorch's. Opening one reads no tensor.

mod node;
mod pickle;
mod stored;
mod torch;

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use candle_core::{DType, Tensor};
use safetensors::Dtype;
use safetensors::tensor::Metadata;
use zip::ZipArchive;
use zip::read::{ArchiveOffset, Config};
use zip::result::ZipError;

use self::stored::{Location, StoredTensor};
use super::settings::Settings;
use crate::FileFault;

/// The most that is allocated on a file's word alone.
const MAX_RESERVED_BYTES: u64 = 1 << 26;

/// One file, or the shards of one model.
pub(super) struct Checkpoint(Vec<Part>);

struct Part {
    /// The name of the file, if it is a shard.
    shard: Option<String>,
    contents: Contents,
    source: Source,
}

struct Contents {
    tensors: BTreeMap<String, StoredTensor>,
    settings: Option<Settings>,
}

struct Source {
    file: BufReader<File>,
    zip: Option<ZipArchive<BufReader<File>>>,
}

impl Checkpoint {
    pub(super) fn open(path: &Path) -> Result<Self, FileFault> {
        Ok(Self(vec![Part::open(path)?]))
    }

    pub(super) fn open_shards(paths: &[PathBuf]) -> Result<Self, FileFault> {
        let mut checkpoint = Self(Vec::new());
        for path in paths {
            let shard = path.file_name().map(|name| name.to_string_lossy().into_owned());
            let part = Part::open(path).map_err(in_shard(&shard))?;
            let mut names = part.contents.tensors.keys();
            if let Some(name) = names.find(|name| checkpoint.shape(name).is_some()) {
                return Err(FileFault::damaged(format!("tensor `{name}` is in two shards")));
            }
            checkpoint.0.push(Part { shard, ..part });
        }
        Ok(checkpoint)
    }

    /// The model's settings, in the checkpoints of fairseq and BEATs.
    pub(super) fn settings(&self) -> Option<&Settings> {
        self.0.first()?.contents.settings.as_ref()
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().flat_map(|part| part.contents.tensors.keys()).map(String::as_str)
    }

    pub(super) fn shape(&self, name: &str) -> Option<&[usize]> {
        Some(&self.0.iter().find_map(|part| part.contents.tensors.get(name))?.shape)
    }

    /// Reads the tensors that the keys of `new_names` name, as `f32`, and files them under the
    /// values. Beside the result, one storage is in memory at a time.
    pub(super) fn load(
        self,
        new_names: &BTreeMap<String, String>,
    ) -> Result<BTreeMap<String, Tensor>, FileFault> {
        let mut tensors = BTreeMap::new();
        for mut part in self.0 {
            tensors.append(&mut part.load(new_names).map_err(in_shard(&part.shard))?);
        }
        Ok(tensors)
    }
}

fn in_shard(shard: &Option<String>) -> impl Fn(FileFault) -> FileFault {
    move |fault| match shard {
        Some(name) => FileFault::Shard { name: name.clone(), fault: Box::new(fault) },
        None => fault,
    }
}

impl Part {
    /// The format is detected from the content.
    fn open(path: &Path) -> Result<Self, FileFault> {
        let unsupported = |why: &str| Err(FileFault::Unsupported(why.to_owned()));
        // Asked first, because opening a pipe can block for ever.
        let metadata = fs::metadata(path)?;
        if !metadata.is_file() {
            return unsupported("it is not a regular file");
        }
        let (mut file, mut zip) = (BufReader::new(File::open(path)?), None);
        let contents = match file.fill_buf()? {
            [_, _, _, _, 0, 0, 0, 0, b'{', ..] => safetensors_contents(&mut file, metadata.len())?,
            [b'P', b'K', ..] => {
                // Left to guess where the archive starts, the reader is misled by PyTorch's trailer
                // whenever the file's name had 21 characters, as BEATs_iter3_plus_AS2M has.
                let config = Config { archive_offset: ArchiveOffset::Known(0) };
                let archive = ZipArchive::with_config(config, BufReader::new(File::open(path)?))?;
                torch::zip_contents(zip.insert(archive))?
            }
            [0x80, ..] => torch::legacy_contents(&mut file, metadata.len())?,
            [] => return unsupported("it is empty"),
            [b'<', ..] => return unsupported("it is a web page, as a failed download leaves"),
            start if start.starts_with(b"version https://git-lfs") => {
                return unsupported("it is a Git LFS pointer; run `git lfs pull`");
            }
            _ => return unsupported("it starts like neither"),
        };
        Ok(Self { shard: None, contents, source: Source { file, zip } })
    }

    fn load(
        &mut self,
        new_names: &BTreeMap<String, String>,
    ) -> Result<BTreeMap<String, Tensor>, FileFault> {
        let mut by_storage = BTreeMap::<_, Vec<_>>::new();
        for (name, stored) in &self.contents.tensors {
            if let Some(new_name) = new_names.get(name) {
                by_storage.entry(&stored.location).or_default().push((name, new_name, stored));
            }
        }
        let mut tensors = BTreeMap::new();
        for (location, views) in by_storage {
            let storage = self.source.read(location)?;
            for (name, new_name, stored) in views {
                tensors.insert(new_name.clone(), stored.load(name, &storage)?);
            }
        }
        Ok(tensors)
    }
}

impl Source {
    fn read(&mut self, location: &Location) -> Result<Vec<u8>, FileFault> {
        match location {
            Location::Entry(name) => {
                read_entry(self.zip.as_mut().ok_or(ZipError::FileNotFound)?, name)
            }
            Location::Bytes { start, end } => {
                self.file.seek(SeekFrom::Start(*start))?;
                read_bytes(&mut self.file, end.saturating_sub(*start))
            }
        }
    }
}

/// candle's loaders want the whole file in memory, or mapped by `unsafe` code.
fn safetensors_contents(file: &mut impl Read, file_bytes: u64) -> Result<Contents, FileFault> {
    let header_bytes = u64::from_le_bytes(read_array(file)?);
    if header_bytes > file_bytes {
        return Err(io::Error::from(io::ErrorKind::UnexpectedEof).into());
    }
    let header: Metadata =
        serde_json::from_reader(file.take(header_bytes)).map_err(FileFault::damaged)?;
    let position = |offset: usize| (8 + header_bytes).saturating_add(offset as u64);
    let declared_bytes = position(header.data_len());
    if declared_bytes != file_bytes {
        let lengths = format!("it has {file_bytes} bytes, and its header says {declared_bytes}");
        return Err(FileFault::Damaged(lengths));
    }
    let tensors = header.tensors().into_iter().map(|(name, info)| {
        let (start, end) = (position(info.data_offsets.0), position(info.data_offsets.1));
        let dtype = match info.dtype {
            Dtype::F16 => Some(DType::F16),
            Dtype::BF16 => Some(DType::BF16),
            Dtype::F32 => Some(DType::F32),
            Dtype::F64 => Some(DType::F64),
            _ => None,
        };
        let (location, shape) = (Location::Bytes { start, end }, info.shape.clone());
        (name, StoredTensor { location, dtype, offset: 0, shape, strides: None })
    });
    Ok(Contents { tensors: tensors.collect(), settings: None })
}

/// Reading to the end makes the archive check the entry's checksum.
fn read_entry(zip: &mut ZipArchive<impl Read + Seek>, name: &str) -> Result<Vec<u8>, FileFault> {
    let mut entry = zip.by_name(name)?;
    let mut bytes = Vec::with_capacity(entry.size().min(MAX_RESERVED_BYTES) as usize);
    entry.read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn read_bytes(input: &mut impl Read, count: u64) -> Result<Vec<u8>, FileFault> {
    let mut bytes = Vec::with_capacity(count.min(MAX_RESERVED_BYTES) as usize);
    if input.take(count).read_to_end(&mut bytes)? as u64 != count {
        return Err(io::Error::from(io::ErrorKind::UnexpectedEof).into());
    }
    Ok(bytes)
}

fn read_array<const N: usize>(input: &mut impl Read) -> Result<[u8; N], FileFault> {
    let mut bytes = [0; N];
    input.read_exact(&mut bytes)?;
    Ok(bytes)
}

impl From<ZipError> for FileFault {
    fn from(error: ZipError) -> Self {
        match error {
            ZipError::Io(cause) => cause.into(),
            ZipError::InvalidArchive(_) | ZipError::FileNotFound => Self::damaged(error),
            _ => Self::Unsupported(error.to_string()),
        }
    }
}
