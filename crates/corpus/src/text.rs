//! A file's text, and where a table begins in it.

use std::{
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::{
    CorpusError, RowError,
    rows::{Rows, line_number},
};

/// Commas and spaces come last because they also occur inside fields.
const DELIMITERS: [u8; 5] = *b"\t;|, ";
/// How many non-blank rows are searched for the header.
const HEADER_SEARCH_ROWS: usize = 50;
/// Enough for a header and a first row.
const HEAD_BYTES: usize = 1024;
/// Positions in a table are 32 bits wide, which halves its memory.
pub(crate) const MAX_BYTES: usize = u32::MAX as usize;

/// What one kind of table looks like.
pub(crate) trait Layout {
    /// The accepted forms, as the end of a sentence that starts with "expected".
    fn expected(&self) -> String;

    /// Whether `fields` is a header that names the columns that are needed.
    fn is_header(&self, fields: &[&str]) -> bool;

    /// Names the columns by their positions, if `fields` is the first row of such a table. Columns
    /// with an empty name are not kept.
    ///
    /// Without a header, nothing tells a title from a damaged first row. So `is_below_title` may
    /// be allowed only where a lost row would be noticed later.
    fn implied_header(&self, fields: &[&str], is_below_title: bool) -> Option<Vec<&str>>;

    /// Whether a first row with implied names is itself a header, whose own names are not used.
    fn is_unread_header(&self, _fields: &[&str]) -> bool {
        false
    }

    /// Whether rows may lack their last fields, as spreadsheets write them when those are empty.
    fn allows_short_rows(&self) -> bool {
        true
    }
}

/// A file's text, kept so that errors can give line numbers.
pub(crate) struct Text {
    pub(crate) path: PathBuf,
    pub(crate) content: String,
}

/// Where a table begins in its file, and how its rows are laid out.
pub(crate) struct Start {
    pub(crate) offset: usize,
    pub(crate) delimiter: u8,
    /// In lower case.
    pub(crate) names: Vec<String>,
    /// The header row in lower case, if there is one.
    pub(crate) header: Option<Vec<String>>,
    pub(crate) allows_short_rows: bool,
}

impl Text {
    pub(crate) fn read(path: &Path) -> Result<Self, CorpusError> {
        let unreadable = |cause| CorpusError::Read { path: path.to_owned(), cause };
        let at_fault = |bytes: &[u8], offset, cause| {
            let line = line_number(bytes, offset);
            Err(CorpusError::Row { path: path.to_owned(), line, cause })
        };
        let (mut bytes, rest) = open(path).map_err(unreadable)?;
        // An archive of a whole corpus is refused before its gigabytes are read.
        if let Some(offset) = memchr::memchr(0, &bytes) {
            return at_fault(&bytes, offset, RowError::NotText);
        }
        let file_bytes = path.metadata().map_err(unreadable)?.len();
        if file_bytes < MAX_BYTES as u64 {
            bytes.try_reserve(file_bytes as usize).map_err(|cause| unreadable(cause.into()))?;
            rest.take(MAX_BYTES as u64).read_to_end(&mut bytes).map_err(unreadable)?;
        }
        if file_bytes.max(bytes.len() as u64) >= MAX_BYTES as u64 {
            return Err(CorpusError::too_large(path));
        }
        match String::from_utf8(bytes) {
            Ok(content) => Ok(Self { path: path.to_owned(), content }),
            Err(it) => at_fault(it.as_bytes(), it.utf8_error().valid_up_to(), RowError::NotUtf8),
        }
    }

    /// What [`Self::head`] would give for a file, or nothing if it cannot be read.
    pub(crate) fn head_of(path: &Path) -> String {
        open(path).map(|(head, _)| String::from_utf8_lossy(&head).into_owned()).unwrap_or_default()
    }

    /// Enough of the start to recognise the file by.
    pub(crate) fn head(&self) -> &str {
        &self.content[..self.content.floor_char_boundary(HEAD_BYTES)]
    }

    pub(crate) fn has_layout(&self, layout: &impl Layout) -> bool {
        self.find_start(layout).is_ok()
    }

    pub(crate) fn find_start(&self, layout: &impl Layout) -> Result<Start, CorpusError> {
        let named = || {
            self.search(|fields, _| layout.is_header(fields).then(|| (lower_case(fields), true)))
        };
        let positional = || {
            self.search(|fields, is_below_title| {
                let names = layout.implied_header(fields, is_below_title)?;
                Some((lower_case(&names), layout.is_unread_header(fields)))
            })
        };
        let Some(start) = named().or_else(positional) else {
            return Err(match Rows::new(&self.content, b',').advance() {
                Some(offset) => self.error(offset, RowError::UnknownLayout(layout.expected())),
                None => CorpusError::NoTrials { path: self.path.clone() },
            });
        };
        let mut names = start.names.iter().enumerate();
        match names.find(|&(i, name)| !name.is_empty() && start.names[..i].contains(name)) {
            Some((_, name)) => {
                Err(self.error(start.offset, RowError::DuplicateColumn(name.clone())))
            }
            None => {
                let allows_short_rows = start.header.is_some() || layout.allows_short_rows();
                Ok(Start { allows_short_rows, ..start })
            }
        }
    }

    /// Tries each delimiter on the first rows, until `recognise` gives the columns' names and says
    /// whether the row is a header.
    fn search(
        &self,
        recognise: impl Fn(&[&str], bool) -> Option<(Vec<String>, bool)>,
    ) -> Option<Start> {
        DELIMITERS.into_iter().find_map(|delimiter| {
            let mut rows = Rows::new(&self.content, delimiter);
            (0..HEADER_SEARCH_ROWS).find_map(|n_skipped| {
                let offset = rows.advance()?;
                let mut fields: Vec<&str> = rows.fields().collect();
                while fields.pop_if(|field| field.is_empty()).is_some() {}
                let (names, is_header) = recognise(&fields, n_skipped > 0)?;
                let header = is_header.then(|| lower_case(&fields));
                Some(Start { offset, delimiter, names, header, allows_short_rows: true })
            })
        })
    }

    pub(crate) fn error(&self, offset: usize, cause: RowError) -> CorpusError {
        let line = line_number(self.content.as_bytes(), offset);
        CorpusError::Row { path: self.path.clone(), line, cause }
    }
}

/// The head of the file and the rest, as UTF-8 if it has no byte-order mark that says otherwise.
fn open(path: &Path) -> io::Result<(Vec<u8>, impl Read)> {
    let file = File::open(path)?;
    let mut text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file);
    let mut head = Vec::new();
    text.by_ref().take(HEAD_BYTES as u64).read_to_end(&mut head)?;
    Ok((head, text))
}

fn lower_case(names: &[&str]) -> Vec<String> {
    names.iter().map(|name| name.to_lowercase()).collect()
}
