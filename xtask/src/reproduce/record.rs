//! `cell.json`: what the work in a cell's folder was made from.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::Result;
use darboost_experiment::{Config, RunFolder};
use serde::{Deserialize, Serialize};

use super::files::{read_json, write_json};
use super::inputs::Digests;
use crate::binary::Build;

/// It is written before the work that it describes begins.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Record {
    /// `None` for work that no grid recorded.
    pub(super) training: Option<Training>,
    /// The digest of the eval split of each further corpus that has a result, by name.
    pub(super) scored: BTreeMap<String, String>,
    /// Every build that has worked here.
    pub(super) builds: BTreeSet<Build>,
    /// Every device that has trained here.
    pub(super) devices: BTreeSet<String>,
    /// The epochs that a cosine schedule began with, if they have been raised since.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) stretched_from: Option<usize>,
}

/// All that decides a run's own result, but the build. It holds no path, so that inputs may move.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Training {
    pub(super) config: Config,
    pub(super) data: Digests,
    pub(super) front_end: Option<String>,
}

impl Record {
    pub(super) fn read(folder: &RunFolder) -> Result<Self> {
        Ok(read_json(&path(folder))?.unwrap_or_default())
    }

    pub(super) fn write(&self, folder: &RunFolder) -> Result<()> {
        write_json(&path(folder), self)
    }
}

fn path(folder: &RunFolder) -> PathBuf {
    folder.dir().join("cell.json")
}
