//! The cells of a table as positions in one text, because a string for each would dominate the run
//! time.

use std::ops::Range;

use crate::{
    CorpusError, RowError,
    rows::{Rows, is_padding},
    text::{MAX_BYTES, Start, Text},
};

/// Row after row, with only the named columns.
#[derive(Default)]
pub(crate) struct Cells {
    /// The cells' text, where it is not the file's own.
    buffer: Option<String>,
    spans: Vec<[u32; 2]>,
    /// Where each row starts in the file.
    pub(crate) row_offsets: Vec<u32>,
}

impl Cells {
    pub(crate) fn of(text: &Text, start: &Start) -> Result<Self, CorpusError> {
        let has_quotes = memchr::memchr(b'"', text.content.as_bytes()).is_some();
        if has_quotes { Self::unquoted(text, start) } else { Self::in_place(text, start) }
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
        Ok(Self { buffer: Some(buffer), ..cells })
    }

    pub(crate) fn get<'a>(&'a self, text: &'a Text, index: usize) -> &'a str {
        let [start, end] = self.spans[index];
        &self.buffer.as_ref().unwrap_or(&text.content)[start as usize..end as usize]
    }

    pub(crate) fn keep_rows(&mut self, rows: &[usize], width: usize) {
        let spans = rows.iter().flat_map(|row| &self.spans[row * width..][..width]);
        self.spans = spans.copied().collect();
        self.row_offsets = rows.iter().map(|&row| self.row_offsets[row]).collect();
    }

    /// Without quotes, every cell is a piece of the file.
    fn in_place(text: &Text, start: &Start) -> Result<Self, CorpusError> {
        let (content, bytes) = (text.content.as_str(), text.content.as_bytes());
        let mut cells = Self::default();
        let n_lines = 1 + memchr::memchr_iter(b'\n', bytes).count();
        let width = start.names.iter().filter(|name| !name.is_empty()).count();
        cells.spans.reserve((n_lines * width).min(bytes.len()));

        let mut fields = Vec::new();
        let mut row_start = start.offset;
        let line_ends = memchr::memchr2_iter(b'\n', b'\r', &bytes[start.offset..]);
        for row_end in line_ends.map(|end| start.offset + end).chain([bytes.len()]) {
            fields.clear();
            split(content, row_start..row_end, start.delimiter, &mut fields);
            cells
                .push(content, &fields, row_start, start)
                .map_err(|cause| text.error(row_start, cause))?;
            row_start = row_end + 1;
        }
        Ok(cells)
    }

    fn unquoted(text: &Text, start: &Start) -> Result<Self, CorpusError> {
        let (mut cells, mut buffer) = (Self::default(), String::with_capacity(text.content.len()));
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
            fields.extend(rows.fields().map(|field| append(&mut buffer, field)));
            cells
                .push(&buffer, &fields, offset, start)
                .map_err(|cause| text.error(offset, cause))?;
        }
        Ok(Self { buffer: Some(buffer), ..cells })
    }

    /// Adds the row whose trimmed `fields` lie in `content`, unless it is blank or a header.
    fn push(
        &mut self,
        content: &str,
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
                    content[field.clone()].chars().flat_map(char::to_lowercase).eq(name.chars())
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

/// Appends the trimmed fields of a line, as [`Rows::fields`] gives them.
fn split(content: &str, line: Range<usize>, delimiter: u8, fields: &mut Vec<Range<usize>>) {
    let bytes = content.as_bytes();
    let mut field_start = line.start;
    let mut end_field = |field_end: usize| {
        let mut field = field_start..field_end;
        field_start = field_end + 1;
        if let [first, .., last] | [first @ last] = bytes[field.clone()]
            && !(first.is_ascii_graphic() && last.is_ascii_graphic())
        {
            let text = content[field].trim_start_matches(is_padding);
            let start = field_end - text.len();
            field = start..start + text.trim_end_matches(is_padding).len();
        }
        if delimiter != b' ' || !field.is_empty() {
            fields.push(field);
        }
    };
    // Fields are too short for a search of their own to pay, so eight bytes are compared at once.
    const LOW_BITS: u64 = u64::from_ne_bytes([0x7f; 8]);
    let (words, rest) = bytes[line.clone()].as_chunks::<8>();
    let mut last_word = [!delimiter; 8];
    last_word[..rest.len()].copy_from_slice(rest);
    for (index, word) in words.iter().chain([&last_word]).enumerate() {
        let difference = u64::from_le_bytes(*word) ^ u64::from_ne_bytes([delimiter; 8]);
        let mut matches = !(((difference & LOW_BITS) + LOW_BITS) | difference | LOW_BITS);
        while matches != 0 {
            end_field(line.start + 8 * index + matches.trailing_zeros() as usize / 8);
            matches &= matches - 1;
        }
    }
    end_field(line.end);
}

fn append(buffer: &mut String, cell: &str) -> Range<usize> {
    buffer.push_str(cell);
    buffer.len() - cell.len()..buffer.len()
}

fn span(range: &Range<usize>) -> [u32; 2] {
    [range.start as u32, range.end as u32]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn splitting_in_place_agrees_with_the_csv_reader() {
        let alphabet = ["a", "é", ",", " ", "\t", "\u{a0}", "longer-word", "\u{ac}"];
        for number in 0..alphabet.len().pow(4) {
            let letter = |place| alphabet[number / alphabet.len().pow(place) % alphabet.len()];
            let line = format!("{}x{}", letter(0), (1..4).map(letter).collect::<String>());
            for delimiter in *b", \t" {
                let (mut fields, mut rows) = (Vec::new(), Rows::new(&line, delimiter));
                split(&line, 0..line.len(), delimiter, &mut fields);
                rows.advance().unwrap();
                assert!(fields.into_iter().map(|field| &line[field]).eq(rows.fields()), "{line:?}");
            }
        }
    }
}
