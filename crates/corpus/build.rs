//! Builds every description in `data-manifests/` into the crate.

use std::error::Error;
use std::path::Path;
use std::{env, fs};

fn main() -> Result<(), Box<dyn Error>> {
    // A package holds what the link points to. Git on Windows checks a link out as a text file.
    let places = ["data-manifests", "../../data-manifests"].map(Path::new);
    let folder = places.into_iter().find(|it| it.is_dir()).ok_or("data-manifests is missing")?;
    println!("cargo::rerun-if-changed={}", folder.display());
    let mut descriptions = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if let Some(name) = entry.file_name().to_string_lossy().strip_suffix(".toml") {
            descriptions.push((name.to_owned(), fs::read_to_string(entry.path())?));
        }
    }
    descriptions.sort();
    let output = Path::new(&env::var("OUT_DIR")?).join("descriptions.rs");
    Ok(fs::write(output, format!("&{descriptions:?}"))?)
}
