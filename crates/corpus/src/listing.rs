//! One split of a corpus, as its list gives it.

use std::path::{Path, PathBuf};

use crate::{
    CorpusError, Counts, Label, Manifest, Split, Trial, description::Origins, key::Key,
    list::ListFile, spelling::audio_path, text::Text,
};

/// The trials of one split, whether or not their audio is there.
#[derive(Debug, Clone)]
pub struct Listing {
    /// `None` for a manifest without splits.
    pub split: Option<Split>,
    /// The file that lists them.
    pub path: PathBuf,
    /// The ASV scores that come with them.
    pub asv_path: Option<PathBuf>,
    /// In the order of the file.
    pub trials: Vec<Trial>,
    /// How many there should be, if that is known.
    pub official: Option<Counts>,
    /// The name of each subset, and its numbers of bona fide and spoof trials.
    pub subsets: Vec<(String, [usize; 2])>,
    /// For each trial, the recording that it was cut or made from. Empty if the corpus does not say.
    pub origins: Vec<String>,
    /// The list, and the subset whose figures come first.
    pub(crate) published: Option<(ListFile, String)>,
}

impl Listing {
    /// What [`Manifest::discrepancies`] says of this split.
    pub(crate) fn discrepancies(&self) -> Vec<String> {
        let Some((ListFile { description, list, split, .. }, _)) = &self.published else {
            return Vec::new();
        };
        let n_bonafide = self.trials.iter().filter(|it| it.label == Label::Bonafide).count();
        let (n_spoof, name) = (self.trials.len() - n_bonafide, &description.name);
        let size = self.official.filter(|it| !it.matches(n_bonafide, n_spoof)).map(|official| {
            format!(
                "The {split} list of {name} has {n_bonafide} bona fide and {n_spoof} spoof trials, \
                 where the official one has {official}, so figures may not be comparable."
            )
        });
        let lacks_asv = *split == Split::Eval && list.has_asv() && self.asv_path.is_none();
        let asv = format!("The ASV scores of {name} are not with its keys, so there is no t-DCF.");
        size.into_iter().chain(lacks_asv.then_some(asv)).collect()
    }

    /// Its trials have the description's conditions, and then their subsets if it has any.
    pub(crate) fn read(
        file: ListFile,
        audio: &Path,
        subset: Option<&str>,
    ) -> Result<Self, CorpusError> {
        let ListFile { description, list, split, .. } = &file;
        let headline = description.headline(*split, subset)?;
        let (key, membership) = file.parse(Text::read(&file.path)?)?;
        key.index()?;
        let bits = file.require(&membership, &headline)?;
        let wanted = if subset.is_some() { bits } else { u16::MAX };
        let rows: Vec<_> =
            (0..key.labels.len()).filter(|&row| membership.masks[row] & wanted != 0).collect();
        let membership = membership.of_rows(&rows, 0);

        let columns: Vec<_> =
            description.conditions.iter().map(|name| key.table.column(&[name])).collect();
        let trial = |(index, &row): (usize, &usize)| {
            let cell =
                |column: &Option<usize>| column.map_or("", |it| key.table.cell(row, it)).to_owned();
            let subsets = (!description.subsets.is_empty()).then(|| membership.words(index));
            Trial {
                id: key.id(row).to_owned(),
                path: audio_path(audio, &[key.id(row), &list.extension].concat()),
                label: key.labels[row],
                split: Some(*split),
                conditions: columns.iter().map(cell).chain(subsets).collect(),
            }
        };
        let trials: Vec<Trial> = rows.iter().enumerate().map(trial).collect();
        let mut subsets = Vec::new();
        for name in membership.present().filter(|_| membership.names.len() > 1) {
            let bit = membership.bits(name)?;
            let count = |label| {
                let members =
                    trials.iter().zip(&membership.masks).filter(|(_, mask)| *mask & bit != 0);
                members.filter(|(trial, _)| trial.label == label).count()
            };
            subsets.push((name.to_owned(), [Label::Bonafide, Label::Spoof].map(count)));
        }
        Ok(Self {
            split: Some(*split),
            path: file.path.clone(),
            asv_path: file.asv_path(),
            origins: description
                .origins
                .as_ref()
                .and_then(|it| origins(it, &key, &rows))
                .unwrap_or_default(),
            trials,
            official: subset.map_or(description.counts(*split), |it| description.subset_counts(it)),
            subsets,
            published: Some((file, headline)),
        })
    }

    pub(crate) fn of_manifest(manifest: &Manifest) -> Vec<Self> {
        let listing = |split| Self {
            split,
            path: manifest.path().to_owned(),
            asv_path: None,
            trials: manifest
                .trials()
                .iter()
                .filter(|trial| trial.split == split)
                .cloned()
                .collect(),
            official: None,
            subsets: Vec::new(),
            origins: Vec::new(),
            published: None,
        };
        let splits = Split::ALL.map(Some).into_iter().chain([None]);
        splits.map(listing).filter(|listing| !listing.trials.is_empty()).collect()
    }
}

fn origins(rule: &Origins, key: &Key, rows: &[usize]) -> Option<Vec<String>> {
    let (column, within) = (key.table.column(&[&rule.column])?, key.table.column(&[&rule.within])?);
    let origin = |&row: &usize| {
        let (name, within) = (key.table.cell(row, column), key.table.cell(row, within));
        let start = rule.ends_at.get(within).and_then(|end| name.split_once(end.as_str()));
        format!("{within}/{}", start.map_or(name, |(start, _)| start))
    };
    Some(rows.iter().map(origin).collect())
}
