//! What can go wrong with a report.

use std::path::PathBuf;

/// A failure to read published figures or to write a report. A run folder with a missing or damaged
/// file is not one: the report says what it could not draw.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file could not be read or written.
    #[error(transparent)]
    File(#[from] darboost_experiment::Error),
    /// A published figure belongs to no row of its table.
    #[error("{path}: the column {column:?} has a figure for {augmentation:?}, which is in no row")]
    UnknownRow {
        /// The file.
        path: PathBuf,
        /// The column's name.
        column: String,
        /// The figure's key.
        augmentation: String,
    },
    /// A picture could not be drawn.
    #[error("cannot draw the picture: {0}")]
    Picture(String),
    /// The page could not be made from its template.
    #[error("cannot make report.html: {0}")]
    Template(#[from] minijinja::Error),
}
