//! The container of models and states: a safetensors file with a versioned JSON header.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File};
use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use candle_core::{Device, Tensor};
use darboost_experiment::write_atomically;
use safetensors::tensor::{Metadata, TensorInfo, View};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{Error, FileError, Result};

/// The only key of the metadata. With several, their order would differ from run to run.
const METADATA_KEY: &str = "darboost";

/// A file starts with the length of its header, which is padded to a multiple of this too.
const LENGTH_BYTES: usize = 8;

pub(crate) type Tensors = BTreeMap<String, Tensor>;

/// What a kind of archive says about its tensors.
pub(crate) trait Header: Serialize + DeserializeOwned {
    const FORMAT: &'static str;
    /// Raised whenever an earlier release would misread the file.
    const VERSION: u32;
}

#[derive(Serialize, Deserialize)]
struct Stamped<T> {
    format: String,
    version: u32,
    #[serde(flatten)]
    header: T,
}

/// Fits any header, so that the stamp can be checked before the rest is understood.
#[derive(Deserialize)]
struct Unread {}

/// An open file whose header has been read, and whose tensors have not.
pub(crate) struct Archive<H> {
    pub(crate) header: H,
    path: PathBuf,
    file: File,
    layout: Metadata,
    /// Where the tensors' bytes start.
    data_offset: u64,
}

impl<H: Header> Archive<H> {
    /// Creates or replaces a file in one step. The same contents give the same bytes.
    pub(crate) fn write(path: &Path, header: &H, tensors: &Tensors) -> Result<()> {
        let stamped = Stamped { format: H::FORMAT.to_owned(), version: H::VERSION, header };
        Ok(write_atomically(path, |writer| {
            let json = serde_json::to_string(&stamped)?;
            let metadata = HashMap::from([(METADATA_KEY.to_owned(), json)]);
            write_tensors(writer, tensors, metadata)
        })?)
    }

    pub(crate) fn open(path: &Path) -> Result<Self> {
        // Opening a pipe would wait for a writer.
        if !fs::metadata(path).map_err(Error::io(path))?.is_file() {
            return Err(Self::invalid("it is not a regular file").at(path));
        }
        let file = File::open(path).map_err(Error::io(path))?;
        let (layout, data_offset) = Self::read_layout(&file).map_err(|cause| cause.at(path))?;
        let header = Self::read_header(&layout).map_err(|cause| cause.at(path))?;
        Ok(Self { header, path: path.to_owned(), file, layout, data_offset })
    }

    /// Reads the tensors that [`with_prefix`] was given to the CPU, and names the file if `restore`
    /// cannot use them. The others stay on disk.
    pub(crate) fn restore<T>(
        &self,
        prefix: &str,
        restore: impl FnOnce(Tensors) -> Result<T>,
    ) -> Result<T> {
        let tensors = self.read_tensors(prefix).map_err(|cause| cause.at(&self.path))?;
        restore(tensors).map_err(|error| error.about(&self.path))
    }

    /// A hash of the whole file.
    pub(crate) fn digest(&self) -> Result<String> {
        self.rewound().and_then(digest).map_err(Error::io(&self.path))
    }

    /// The safetensors crate would need the whole file in memory to give its header.
    fn read_layout(file: &File) -> Result<(Metadata, u64), FileError> {
        let not_safetensors = || Self::invalid("it does not start with a safetensors header");
        let mut reader = BufReader::new(file);
        let mut length = [0; LENGTH_BYTES];
        reader.read_exact(&mut length).map_err(|cause| match cause.kind() {
            io::ErrorKind::UnexpectedEof => not_safetensors(),
            _ => cause.into(),
        })?;
        let length = u64::from_le_bytes(length);
        let layout = serde_json::from_reader(reader.take(length)).map_err(|_| not_safetensors())?;
        Ok((layout, length.saturating_add(LENGTH_BYTES as u64)))
    }

    fn read_header(layout: &Metadata) -> Result<H, FileError> {
        let entries = layout.metadata().as_ref();
        let json = entries
            .and_then(|entries| entries.get(METADATA_KEY))
            .ok_or_else(|| Self::invalid("its metadata does not describe it"))?;

        let stamp: Stamped<Unread> = serde_json::from_str(json).map_err(Self::invalid)?;
        if stamp.format != H::FORMAT {
            return Err(Self::invalid(format!("it is a {} file", stamp.format)));
        }
        if stamp.version > H::VERSION {
            return Err(FileError::NewerVersion { found: stamp.version, supported: H::VERSION });
        }
        serde_json::from_str(json).map_err(Self::invalid)
    }

    /// Reads a tensor at a time, so that the file's bytes are never all in memory beside them.
    fn read_tensors(&self, prefix: &str) -> Result<Tensors, FileError> {
        let declared = self.data_offset.saturating_add(self.layout.data_len() as u64);
        let found = self.file.metadata()?.len();
        if found != declared {
            return Err(Self::invalid(format!("it has {found} bytes, but declares {declared}")));
        }
        let mut bytes = Vec::new();
        let read = |(name, info): (String, &TensorInfo)| {
            let (start, end) = info.data_offsets;
            bytes.resize(end - start, 0);
            (&self.file).seek(SeekFrom::Start(self.data_offset + start as u64))?;
            (&self.file).read_exact(&mut bytes)?;
            let dtype = info.dtype.try_into().map_err(Self::invalid)?;
            let tensor = Tensor::from_raw_buffer(&bytes, dtype, &info.shape, &Device::Cpu);
            Ok((name, tensor.map_err(Self::invalid)?))
        };
        let wanted = |(name, info): (String, _)| {
            Some((name.strip_prefix(prefix)?.strip_prefix('.')?.to_owned(), info))
        };
        self.layout.tensors().into_iter().filter_map(wanted).map(read).collect()
    }

    /// Opening the path again could give another file, if a run is still writing there.
    fn rewound(&self) -> io::Result<&File> {
        (&self.file).rewind()?;
        Ok(&self.file)
    }

    fn invalid(reason: impl ToString) -> FileError {
        FileError::Invalid { format: H::FORMAT, reason: reason.to_string() }
    }
}

/// What `safetensors::serialize` gives, a tensor at a time: a state can be several gigabytes.
fn write_tensors(
    writer: &mut dyn Write,
    tensors: &Tensors,
    metadata: HashMap<String, String>,
) -> io::Result<()> {
    let mut ordered: Vec<_> = tensors.iter().collect();
    // The widest types come first, so that every tensor is aligned.
    ordered.sort_by_key(|(_, tensor)| Reverse(View::dtype(*tensor)));
    let mut end = 0;
    let infos = ordered.iter().map(|&(name, tensor)| {
        let start = end;
        end += tensor.data_len();
        let (dtype, shape) = (View::dtype(tensor), tensor.dims().to_vec());
        (name.clone(), TensorInfo { dtype, shape, data_offsets: (start, end) })
    });
    let layout = Metadata::new(Some(metadata), infos.collect()).map_err(io::Error::other)?;
    let mut header = serde_json::to_vec(&layout)?;
    header.resize(header.len().next_multiple_of(LENGTH_BYTES), b' ');
    writer.write_all(&(header.len() as u64).to_le_bytes())?;
    writer.write_all(&header)?;
    ordered.iter().try_for_each(|(_, tensor)| {
        // `data` would panic if the copy from a GPU failed.
        writer.write_all(&tensor.to_device(&Device::Cpu).map_err(io::Error::other)?.data())
    })
}

/// The tensors, each renamed to `prefix.name`.
pub(crate) fn with_prefix(prefix: &str, tensors: Tensors) -> Tensors {
    let renamed = |(name, tensor)| (format!("{prefix}.{name}"), tensor);
    tensors.into_iter().map(renamed).collect()
}

/// The BLAKE3 hash of all that `reader` gives.
pub(super) fn digest(reader: impl Read) -> io::Result<String> {
    Ok(blake3::Hasher::new().update_reader(reader)?.finalize().to_string())
}
