//! A table of ids and labels, which is what manifests and keys both are.

use std::path::{Path, PathBuf};

use crate::{
    CorpusError, Label, RowError, Split, columns,
    id_index::IdIndex,
    table::Table,
    text::{Layout, Text},
};

/// The file that stands for a folder.
const MANIFEST_NAME: &str = "manifest.csv";

pub(crate) struct Key {
    pub(crate) table: Table,
    pub(crate) labels: Vec<Label>,
    splits: Option<Vec<Split>>,
    id_column: usize,
    /// The position and name of each column to break results down by.
    pub(crate) conditions: Vec<(usize, String)>,
}

impl Key {
    /// A file, or a folder's manifest.
    pub(crate) fn file_of(path: &Path) -> PathBuf {
        if path.is_dir() { path.join(MANIFEST_NAME) } else { path.to_owned() }
    }

    /// Reads the form of a manifest.
    pub(crate) fn parse(text: Text) -> Result<Self, CorpusError> {
        Self::of(Table::parse(text, &KeyLayout)?, str::parse)
    }

    /// Every column without a role is a condition.
    pub(crate) fn of(
        table: Table,
        parse_label: impl Fn(&str) -> Result<Label, RowError>,
    ) -> Result<Self, CorpusError> {
        let (id, label) = (table.require(columns::PATH)?, table.require(columns::LABEL)?);
        let split = table.column(columns::SPLIT);
        let others = table.other_columns(&[Some(id), Some(label), split]).into_iter();
        Ok(Self {
            labels: table.parse_column(label, parse_label)?,
            splits: split.map(|column| table.parse_column(column, str::parse)).transpose()?,
            id_column: id,
            conditions: others.map(|(column, name)| (column, name.to_owned())).collect(),
            table,
        })
    }

    pub(crate) fn id(&self, row: usize) -> &str {
        self.table.cell(row, self.id_column)
    }

    pub(crate) fn split(&self, row: usize) -> Option<Split> {
        self.splits.as_ref().map(|splits| splits[row])
    }

    /// Maps ids to rows, and refuses empty and repeated ids.
    pub(crate) fn index(&self) -> Result<IdIndex<'_>, CorpusError> {
        self.table.index(|row| self.id(row))
    }
}

pub(crate) struct KeyLayout;

impl Layout for KeyLayout {
    fn expected(&self) -> String {
        "a header with the columns `path` (or `id`) and `label`".to_owned()
    }

    fn is_header(&self, fields: &[&str]) -> bool {
        columns::has_all(fields, &[columns::PATH, columns::LABEL])
    }

    fn implied_header(&self, fields: &[&str], is_below_title: bool) -> Option<Vec<&str>> {
        let [_, label] = fields else { return None };
        // An ambiguous label is let through, to be reported as what it is.
        let is_label = matches!(label.parse::<Label>(), Ok(_) | Err(RowError::AmbiguousLabel(_)));
        (is_label && !is_below_title).then(|| vec!["path", "label"])
    }
}
