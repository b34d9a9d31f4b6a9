//! Ids that stay the same when a corpus is moved.

use std::path::Path;

use crate::Trial;

/// The trials' ids, without the folder that all those which are absolute paths lie under.
pub fn portable_ids<'a>(trials: impl Iterator<Item = &'a Trial> + Clone) -> Vec<&'a str> {
    let ids = trials.map(|trial| trial.id.as_str());
    let absolute = ids.clone().map(Path::new).filter(|id| id.is_absolute());
    let shared = absolute.filter_map(Path::parent).reduce(|shared, folder| {
        shared.ancestors().find(|it| folder.starts_with(it)).unwrap_or(Path::new(""))
    });
    let below_shared = |id| Path::new(id).strip_prefix(shared?).ok()?.to_str();
    ids.map(|id| below_shared(id).unwrap_or(id)).collect()
}
