//! The index by which a large Hugging Face model spreads its weights over several files.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::Deserialize;

use super::settings::read_json;
use crate::FileFault;

#[derive(Deserialize)]
struct Index {
    /// For each tensor, its file.
    weight_map: BTreeMap<String, String>,
}

pub(super) fn is_index(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "json")
}

/// The names of the files, which lie beside the index.
pub(super) fn file_names(index: &Path) -> Result<BTreeSet<String>, FileFault> {
    let names: BTreeSet<String> = read_json::<Index>(index)?.weight_map.into_values().collect();
    match names.iter().find(|name| !is_plain_name(name)) {
        Some(name) => Err(FileFault::damaged(format!("`{name}` is not the name of a file"))),
        None => Ok(names),
    }
}

/// Only such a name may become part of a path or an address.
pub(super) fn is_plain_name(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && name.chars().all(|it| it.is_ascii_alphanumeric() || "-_.".contains(it))
}
