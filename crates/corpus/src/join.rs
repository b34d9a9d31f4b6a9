//! Matching the rows of a score file with those of its key, by id.

use std::{cell::LazyCell, path::Path};

use foldhash::HashMap;

use crate::{
    CorpusError, RowError, id_index::IdIndex, key::Key, score_file::ScoreFile, spelling::plain_id,
};

/// How closely the ids of a score file must follow those of its key.
#[derive(Clone, Copy)]
pub(crate) enum Ids {
    /// They may differ only as two spellings of one path do.
    Exact,
    /// They may have folders in front, and an extension more or less. Scoring scripts differ there,
    /// and the ids of a published corpus leave no doubt.
    AsFileNames,
}

/// For each trial of the key, its row in the score file. Walking the key in order is several times
/// faster than jumping about in it, and it has most of the columns.
pub(crate) fn file_rows(
    file: &ScoreFile,
    key: &Key,
    ids: Ids,
) -> Result<Vec<Option<u32>>, CorpusError> {
    let (index, own_labels) = rayon::join(|| key.index(), || file.labels());
    let (index, own_labels) = (index?, own_labels?);
    let matches = index.get_all(file.table.n_rows(), |row| file.id(row));

    let extension = Path::new(key.id(0)).extension().and_then(|it| it.to_str());
    let respelled = LazyCell::new(|| rows_by_plain_id(key));
    let mut file_row_of = vec![None; key.table.n_rows()];
    for (row, key_row) in matches.into_iter().enumerate() {
        let id = || file.id(row).to_owned();
        let key_row = key_row.map(|row| row as usize).or_else(|| match ids {
            Ids::Exact => None,
            Ids::AsFileNames => find_file_name(&index, file.id(row), extension),
        });
        let Some(key_row) = key_row.or_else(|| *respelled.get(&plain_id(file.id(row)))?) else {
            let example = key.id(0).to_owned();
            return Err(file.table.error(row, RowError::NotInKey { id: id(), example }));
        };
        if file_row_of[key_row].replace(row as u32).is_some() {
            return Err(file.table.error(row, RowError::DuplicateId(id())));
        }
        if own_labels.as_ref().is_some_and(|labels| labels[row] != key.labels[key_row]) {
            return Err(file.table.error(row, RowError::LabelConflict(id())));
        }
    }
    Ok(file_row_of)
}

/// `None` stands for a spelling that several of the key's ids share, and that so names none.
fn rows_by_plain_id(key: &Key) -> HashMap<String, Option<usize>> {
    let mut rows = HashMap::default();
    for row in 0..key.table.n_rows() {
        rows.entry(plain_id(key.id(row))).and_modify(|it| *it = None).or_insert(Some(row));
    }
    rows
}

/// Finds the end of `path` that is an id, once it has the extension of the key's ids.
fn find_file_name(index: &IdIndex, path: &str, extension: Option<&str>) -> Option<usize> {
    let path = path.replace('\\', "/");
    let name = match extension {
        Some(extension) => {
            let ending = format!(".{extension}");
            if path.ends_with(&ending) { path } else { path + &ending }
        }
        None => Path::new(&path).with_extension("").to_string_lossy().into_owned(),
    };
    let starts = name.rmatch_indices('/').map(|(slash, _)| slash + 1).chain([0]);
    starts.into_iter().find_map(|start| index.get(&name[start..]))
}
