//! The one reader of delimited text, behind manifests, keys and score files.

use std::path::Path;

use crate::{
    CorpusError, RowError,
    cells::Cells,
    columns,
    id_index::IdIndex,
    text::{Layout, Text},
};

/// The named columns of a file's rows, trimmed.
pub(crate) struct Table {
    text: Text,
    /// In lower case.
    names: Vec<String>,
    cells: Cells,
    pub(crate) has_header: bool,
}

impl Table {
    /// Reads a table of at least one row.
    pub(crate) fn parse(text: Text, layout: &impl Layout) -> Result<Self, CorpusError> {
        let start = text.find_start(layout)?;
        let cells = Cells::of(&text, &start)?;
        if cells.row_offsets.is_empty() {
            return Err(CorpusError::NoTrials { path: text.path });
        }
        let names = start.names.into_iter().filter(|name| !name.is_empty()).collect();
        Ok(Self { text, names, cells, has_header: start.header.is_some() })
    }

    pub(crate) fn path(&self) -> &Path {
        &self.text.path
    }

    pub(crate) fn n_rows(&self) -> usize {
        self.cells.row_offsets.len()
    }

    pub(crate) fn cell(&self, row: usize, column: usize) -> &str {
        self.cells.get(row * self.names.len() + column)
    }

    /// The position of the most preferred of `names`.
    pub(crate) fn column(&self, names: &[&str]) -> Option<usize> {
        columns::find(&self.names, names)
    }

    pub(crate) fn require(&self, names: &[&str]) -> Result<usize, CorpusError> {
        self.column(names).ok_or_else(|| CorpusError::NoColumn {
            path: self.path().to_owned(),
            name: names[0].to_owned(),
        })
    }

    /// The position and name of each column that is not among `taken`.
    pub(crate) fn other_columns(&self, taken: &[Option<usize>]) -> Vec<(usize, &str)> {
        let columns = self.names.iter().map(String::as_str).enumerate();
        columns.filter(|&(column, _)| !taken.contains(&Some(column))).collect()
    }

    pub(crate) fn parse_column<T>(
        &self,
        column: usize,
        parse: impl Fn(&str) -> Result<T, RowError>,
    ) -> Result<Vec<T>, CorpusError> {
        let mut values = Vec::with_capacity(self.n_rows());
        for row in 0..self.n_rows() {
            values.push(parse(self.cell(row, column)).map_err(|cause| self.error(row, cause))?);
        }
        Ok(values)
    }

    /// Maps each row's id to the row, and refuses empty and repeated ids.
    pub(crate) fn index<'a>(
        &self,
        id_of_row: impl Fn(usize) -> &'a str + Send + Sync + 'a,
    ) -> Result<IdIndex<'a>, CorpusError> {
        IdIndex::new(self.n_rows(), id_of_row).map_err(|(row, cause)| self.error(row, cause))
    }

    pub(crate) fn keep_rows(&mut self, rows: &[usize]) {
        self.cells.keep_rows(rows, self.names.len());
    }

    /// Replaces each row with those that `expand` makes of it, whose columns are `names`.
    pub(crate) fn expand(
        self,
        names: Vec<String>,
        expand: impl Fn(&Self, usize) -> Vec<Vec<String>>,
    ) -> Result<Self, CorpusError> {
        let offsets = self.cells.row_offsets.iter().enumerate();
        let rows = offsets.flat_map(|(row, &offset)| {
            expand(&self, row).into_iter().map(move |cells| (offset, cells))
        });
        let cells = Cells::from_rows(&self.text, rows)?;
        Ok(Self { names, cells, ..self })
    }

    /// Attaches the file and line of `row` to `cause`.
    pub(crate) fn error(&self, row: usize, cause: RowError) -> CorpusError {
        self.text.error(self.cells.row_offsets[row] as usize, cause)
    }
}
