//! Checkpoints and their settings, damaged at random.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use darboost_fuzz::replace;
use zip::ZipArchive;
use zip::read::{ArchiveOffset, Config};

use crate::checkpoints::archive_of;
use crate::folders::{WEIGHTS, copy_of};
use crate::{fixture, open};

/// Whether the front end at `source` can be read. An error must say where it is.
fn is_read(architecture: &str, source: &Path) -> bool {
    let result = open(architecture, source).and_then(|pretrained| pretrained.tensors());
    let check = |error: &_| assert!(format!("{error}").contains(source.to_str().unwrap()));
    result.inspect_err(check).is_ok()
}

#[test]
fn fuzzed_files_are_read_or_refused() {
    let folder = copy_of("xlsr");
    let path = folder.path().join("checkpoint");
    let files = ["views.checkpoint", "legacy.checkpoint"].map(|it| fs::read(fixture(it)).unwrap());
    darboost_fuzz::binary(300, &[&files[0], &files[1]], |bytes| {
        replace(&path, &bytes);
        is_read("w2v-aasist", &path)
    });
    let weights = folder.path().join(WEIGHTS);
    darboost_fuzz::text(100, &[&fs::read(&weights).unwrap()], |bytes| {
        replace(&weights, &bytes);
        is_read("w2v-aasist", folder.path())
    });
}

/// The archive is written anew, since its checksum would stop the damage.
#[test]
fn fuzzed_pickles_are_read_or_refused() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("checkpoint");
    for (architecture, name) in [
        ("w2v-aasist", "views.checkpoint"),
        ("w2v-aasist", "protocol4.checkpoint"),
        ("beats-aasist", "BEATs_iter3_plus_AS2M.checkpoint"),
    ] {
        let config = Config { archive_offset: ArchiveOffset::Known(0) };
        let mut zip = ZipArchive::with_config(config, File::open(fixture(name)).unwrap()).unwrap();
        let entry = |index| {
            let (mut entry, mut bytes) = (zip.by_index(index).ok()?, Vec::new());
            entry.read_to_end(&mut bytes).unwrap();
            Some((entry.name().unwrap().to_string(), bytes))
        };
        let mut entries = Vec::from_iter((0..).map_while(entry));
        let at = entries.iter().position(|(name, _)| name.ends_with("data.pkl")).unwrap();
        darboost_fuzz::binary(200, &[&entries[at].1.clone()], |pickle| {
            entries[at].1 = pickle;
            replace(&path, &archive_of(entries.iter().map(|it| (it.0.as_str(), &it.1[..]))));
            is_read(architecture, &path)
        });
    }
}

#[test]
fn fuzzed_settings_are_read_or_refused() {
    for (architecture, name) in [("w2v-aasist", "xlsr"), ("whisper-aasist", "whisper")] {
        let folder = copy_of(name);
        let path = folder.path().join("config.json");
        darboost_fuzz::text(150, &[&fs::read(&path).unwrap()], |bytes| {
            replace(&path, &bytes);
            is_read(architecture, folder.path())
        });
    }
}
