//! Names that are written differently and mean the same.
//!
//! An accented letter has two forms in Unicode. macOS names files in one, and keyboards type the
//! other, so a list and its recordings often disagree.

use std::{
    ffi::OsStr,
    path::{MAIN_SEPARATOR_STR, Path, PathBuf},
};

use unicode_normalization::UnicodeNormalization;

/// One spelling for all the ways to write a path: with either slash, `./`, and accents.
pub(crate) fn plain_id(id: &str) -> String {
    let parts = id.split(['/', '\\']).filter(|&part| part != ".");
    let plain = parts.collect::<Vec<_>>().join("/");
    if plain.is_ascii() { plain } else { plain.nfc().collect() }
}

/// Whether two values differ at most in letter case and in the form of their accents.
pub(crate) fn is_same_value(left: &str, right: &str) -> bool {
    let [left, right] = [left, right].map(|text| text.nfc().flat_map(char::to_lowercase));
    left.eq(right)
}

/// Whether `text` holds `part` in any letter case.
pub(crate) fn contains_part(text: &str, part: &str) -> bool {
    let mut runs = text.as_bytes().windows(part.len().max(1));
    part.is_empty() || runs.any(|run| run.eq_ignore_ascii_case(part.as_bytes()))
}

/// Either kind of slash separates folders, and accents take the form that they have on disk.
pub(crate) fn audio_path(folder: &Path, name: &str) -> PathBuf {
    let name = name.replace(['/', '\\'], MAIN_SEPARATOR_STR);
    let path = folder.join(&name);
    if name.is_ascii() || path.exists() {
        return path;
    }
    let step = |parent: PathBuf, part: &OsStr| {
        let part = part.to_str()?;
        let forms: [String; 3] = [part.to_owned(), part.nfc().collect(), part.nfd().collect()];
        forms.into_iter().map(|form| parent.join(form)).find(|path| path.exists())
    };
    Path::new(&name).iter().try_fold(folder.to_owned(), step).unwrap_or(path)
}
