//! Splitting text into rows and fields.

use csv::StringRecord;

/// A cursor over the non-blank rows of a text.
pub(crate) struct Rows<'a> {
    reader: csv::Reader<&'a [u8]>,
    record: StringRecord,
    delimiter: u8,
}

impl<'a> Rows<'a> {
    pub(crate) fn new(text: &'a str, delimiter: u8) -> Self {
        let mut builder = csv::ReaderBuilder::new();
        builder.delimiter(delimiter).has_headers(false).flexible(true);
        Self {
            reader: builder.from_reader(text.as_bytes()),
            record: StringRecord::new(),
            delimiter,
        }
    }

    /// Moves to the next row and returns its byte offset.
    pub(crate) fn advance(&mut self) -> Option<usize> {
        loop {
            let offset = self.reader.position().byte() as usize;
            // A flexible reader of valid UTF-8 in memory has no way to fail.
            if !self.reader.read_record(&mut self.record).ok()? {
                return None;
            }
            if self.fields().any(|field| !field.is_empty()) {
                return Some(offset);
            }
        }
    }

    pub(crate) fn fields(&self) -> impl Iterator<Item = &str> {
        // A run of spaces is one separator.
        let keep_empty = self.delimiter != b' ';
        let fields = self.record.iter().map(|field| field.trim_matches(is_padding));
        fields.filter(move |field| keep_empty || !field.is_empty())
    }

    /// Whether a field holds further lines with separators in them, as a stray quote would cause.
    pub(crate) fn swallows_rows(&self) -> bool {
        // With no early exit, this first pass compiles to vector code.
        self.record.as_slice().bytes().fold(false, |found, byte| found | is_line_break(byte))
            && self.record.iter().any(|field| {
                let mut later_lines = field.bytes().skip_while(|&byte| !is_line_break(byte));
                later_lines.any(|byte| byte == self.delimiter)
            })
    }
}

/// Files that were joined end to end have byte-order marks in the middle.
fn is_padding(letter: char) -> bool {
    letter.is_whitespace() || letter == '\u{feff}'
}

fn is_line_break(byte: u8) -> bool {
    matches!(byte, b'\r' | b'\n')
}

/// The line of the first character at or after `offset`. The csv crate's own count is of the
/// position before any blank lines, and misses lone carriage returns.
pub(crate) fn line_number(text: &[u8], offset: usize) -> usize {
    let end = offset + text[offset..].iter().take_while(|&&byte| is_line_break(byte)).count();
    let ends_line = |&i: &usize| is_line_break(text[i]) && !text[i..].starts_with(b"\r\n");
    1 + (0..end).filter(ends_line).count()
}
