//! Reads a manifest, saves scores for it, and reads them back by class and by attack.

#![expect(clippy::print_stdout, reason = "an example")]

use std::fs::{self, File};

use darboost_corpus::{Manifest, ScoredTrials, Split, write_scores};

const MANIFEST: &str = "path,label,split,attack
a.flac,real,train,-
b.flac,real,eval,-
c.flac,fake,eval,vits
";

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = std::env::temp_dir().join(format!("trials-{}", std::process::id()));
    fs::create_dir(&folder)?;
    fs::write(folder.join("manifest.csv"), MANIFEST)?;
    let manifest = Manifest::open(&folder)?;
    let trials = manifest.split(Split::Eval)?;

    let path = folder.join("scores.csv");
    write_scores(File::create(&path)?, &trials, manifest.condition_names(), &[2.5, -1.0])?;

    let scored = ScoredTrials::read(&path, None)?;
    println!("bona fide and spoof: {:?}", scored.by_label());
    assert_eq!(scored.by_label(), (vec![2.5], vec![-1.0]));
    assert_eq!(scored.breakdown()[0].value, "vits");
    Ok(fs::remove_dir_all(folder)?)
}
