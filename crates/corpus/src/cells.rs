//! The cells of a table as positions in one text, because a string for each would dominate the run
//! time.

use std::ops::Range;

use crate::{
    CorpusError, RowError,
    rows::Rows,
    text::{MAX_BYTES, Start, Text},
};

/// Row after row, with only the named columns.
#[derive(Default)]
pub(crate) struct Cells {
    buffer: String,
    spans: Vec<[u32; 2]>,
    /// Where each row starts in the file.
    pub(crate) row_offsets: Vec<u32>,
}

impl Cells {
    pub(crate) fn of(text: &Text, start: &Start) -> Result<Self, CorpusError> {
        let mut cells =
            Self { buffer: String::with_capacity(text.content.len()), ..Self::default() };
        let mut fields = Vec::new();
        let mut rows = Rows::new(&text.content, start.delimiter);
        while let Some(offset) = rows.advance() {
            if offset < start.offset {
                continue;
            }
            if rows.swallows_rows() {
                return Err(text.error(offset, RowError::UnclosedQuote));
            }
            fields.clear();
            fields.extend(rows.fields().map(|field| append(&mut cells.buffer, field)));
            cells.push(&fields, offset, start).map_err(|cause| text.error(offset, cause))?;
        }
        Ok(cells)
    }

    /// Rows that are not in the file as they stand, each with its offset there.
    pub(crate) fn from_rows(
        text: &Text,
        rows: impl Iterator<Item = (u32, Vec<String>)>,
    ) -> Result<Self, CorpusError> {
        let (mut cells, mut buffer) = (Self::default(), String::new());
        for (offset, row) in rows {
            cells.spans.extend(row.iter().map(|cell| span(&append(&mut buffer, cell))));
            cells.row_offsets.push(offset);
        }
        if buffer.len() > MAX_BYTES {
            return Err(CorpusError::too_large(&text.path));
        }
        Ok(Self { buffer, ..cells })
    }

    pub(crate) fn get(&self, index: usize) -> &str {
        let [start, end] = self.spans[index];
        &self.buffer[start as usize..end as usize]
    }

    pub(crate) fn keep_rows(&mut self, rows: &[usize], width: usize) {
        let spans = rows.iter().flat_map(|row| &self.spans[row * width..][..width]);
        self.spans = spans.copied().collect();
        self.row_offsets = rows.iter().map(|&row| self.row_offsets[row]).collect();
    }

    /// Adds the row whose trimmed `fields` lie in the buffer, unless it is blank or a header.
    fn push(
        &mut self,
        fields: &[Range<usize>],
        offset: usize,
        start: &Start,
    ) -> Result<(), RowError> {
        // Spreadsheets both add and drop empty fields at a row's end.
        let Some(last) = fields.iter().rposition(|field| !field.is_empty()) else { return Ok(()) };
        // Files that were joined end to end repeat their header.
        let is_header = |header: &Vec<String>| {
            header.len() == last + 1
                && header.iter().zip(fields).all(|(name, field)| {
                    self.buffer[field.clone()].chars().flat_map(char::to_lowercase).eq(name.chars())
                })
        };
        if start.header.as_ref().is_some_and(is_header) {
            return Ok(());
        }
        let expected = start.names.len();
        if last >= expected {
            return Err(RowError::FieldCount { expected, found: fields.len() });
        }
        if fields.len() < expected && !start.allows_short_rows {
            return Err(RowError::ShortRow { expected, found: fields.len() });
        }
        for (column, name) in start.names.iter().enumerate() {
            if !name.is_empty() {
                self.spans.push(fields.get(column).map_or([0, 0], span));
            }
        }
        self.row_offsets.push(offset as u32);
        Ok(())
    }
}

fn append(buffer: &mut String, cell: &str) -> Range<usize> {
    buffer.push_str(cell);
    buffer.len() - cell.len()..buffer.len()
}

fn span(range: &Range<usize>) -> [u32; 2] {
    [range.start as u32, range.end as u32]
}
