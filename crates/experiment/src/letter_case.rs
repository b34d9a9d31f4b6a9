//! Configs and grids in any letter case. Paths and labels keep theirs.

use std::fs;
use std::io;
use std::path::Path;

use serde::de::DeserializeOwned;
use toml::Spanned;
use toml::de::{DeTable, DeValue, Deserializer};

use crate::Error;
use crate::files::read_text;

/// Hundreds of times a grid of every task. A larger file was given by mistake.
const MAX_BYTES: u64 = 1 << 20;
/// The keys whose values are the program's words, and not the user's.
const WORD_KEYS: [&str; 18] = [
    "augmentation",
    "augmentations",
    "block_entry",
    "class_weights",
    "conv_norm",
    "crop",
    "detector",
    "detectors",
    "loss",
    "mixing",
    "name",
    "noise_source",
    "norm",
    "precision",
    "reversal",
    "schedule",
    "select",
    "shapes",
];
/// The table whose keys are file names.
const FILE_TABLE: &str = "checkpoints";

/// Reads a config or a grid, with its keys and our words in lower case.
pub(crate) fn read_in_any_case<T: DeserializeOwned>(path: &Path) -> Result<T, Error> {
    if fs::metadata(path).is_ok_and(|metadata| metadata.len() > MAX_BYTES) {
        let cause = io::Error::other("it is no config or grid, which has 1 MiB at most");
        return Err(Error::reading(path)(cause));
    }
    let text = read_text(path)?;
    let typed = DeTable::parse(&text).and_then(|mut table| {
        lower_table(table.get_mut());
        T::deserialize(Deserializer::from(table))
    });
    typed.map_err(|mut cause| {
        cause.set_input(Some(&text));
        Error::Toml { path: path.to_owned(), cause: Box::new(cause) }
    })
}

/// Whether the value of this key, which may be dotted, is one of the program's words.
pub(crate) fn holds_word(key: &str) -> bool {
    key.rsplit('.').next().is_some_and(|last| WORD_KEYS.contains(&last))
}

fn lower_table(table: &mut DeTable) {
    for key in Vec::from_iter(table.keys().cloned()) {
        let lower = key.get_ref().to_ascii_lowercase();
        // A key that is there in two spellings keeps both, and one is then refused as unknown.
        if !table.contains_key(lower.as_str())
            && let Some(value) = table.remove(&key)
        {
            table.insert(Spanned::new(key.span(), lower.into()), value);
        }
    }
    for (key, value) in table.iter_mut().filter(|(key, _)| key.get_ref() != FILE_TABLE) {
        lower_value(key.get_ref(), value.get_mut());
    }
}

fn lower_value(key: &str, value: &mut DeValue) {
    match value {
        DeValue::Table(table) => lower_table(table),
        DeValue::Array(items) => items.iter_mut().for_each(|it| lower_value(key, it.get_mut())),
        DeValue::String(word) if holds_word(key) => word.to_mut().make_ascii_lowercase(),
        _ => {}
    }
}
