#![doc = include_str!("../README.md")]
//!
//! # Published corpora
//!
//! A [`Description`] says how a published corpus unpacks; those in `data-manifests/` are built in.
//! A [`Source`] opens one as a [`Manifest`], and a [`ScoreSource`] joins a score file with its
//! lists, subsets and ASV scores. Large files are read on the current rayon pool.
//!
//! # Tables
//!
//! Every file is read the same way. It is UTF-8, or UTF-16 with a byte-order mark. Fields are
//! separated by tabs, semicolons, bars, commas or spaces, and may be quoted. Blank rows, spaces
//! around fields, unnamed columns and a title above the header are ignored. Letter case does not
//! matter in column names, labels, splits and conditions. In paths, the kind of slash, `./` and the
//! Unicode form of accents do not. Anything else that is unclear is an error that gives the file,
//! the line and the cause.

mod asv;
mod breakdown;
mod cells;
mod columns;
mod description;
mod error;
mod id_index;
mod join;
mod key;
mod list;
mod listing;
mod locate;
mod manifest;
mod portable;
mod rows;
mod sasv;
mod scope;
mod score_file;
mod score_source;
mod scored;
mod source;
mod spelling;
mod submission;
mod subset;
mod table;
mod text;
mod trial;

pub use asv::{AsvTrials, SpeakerScores};
pub use breakdown::Group;
pub use description::{Counts, Description};
pub use error::{CorpusError, RowError};
pub use listing::Listing;
pub use manifest::Manifest;
pub use portable::portable_ids;
pub use sasv::SasvTrials;
pub use scope::Scope;
pub use score_file::{spreadsheet_text, write_scores};
pub use score_source::{ScoreSource, Scores, Scoring};
pub use scored::ScoredTrials;
pub use source::{Source, Survey};
pub use subset::MEAN_SUBSET;
pub use trial::{Label, Split, Trial};
