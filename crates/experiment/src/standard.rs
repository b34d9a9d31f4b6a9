//! The configs that are built into the program.

use std::io::{self, ErrorKind};
use std::path::Path;

use serde::de::DeserializeOwned;

use crate::Error;
use crate::files::folder_of;
use crate::letter_case::read_in_any_case;

macro_rules! with_texts {
    ($($name:literal,)*) => {
        &[$(($name, include_str!(concat!(env!("STANDARD_CONFIGS"), "/", $name, ".toml")))),*]
    };
}

/// Listed, so that a config of one's own in `configs/` does not change the build.
const STANDARD: &[(&str, &str)] = with_texts![
    "small",
    "fine-tune",
    "rawnet2",
    "aasist",
    "aasist-l",
    "w2v-aasist",
    "beats-aasist",
    "whisper-aasist",
    "paper/asvspoof",
    "paper/asvspoof-rawnet2",
    "paper/ctrsvdd",
    "paper/envsdd",
];

/// The names that [`Config::load`](crate::Config::load) takes in place of a path.
pub fn standard_config_names() -> Vec<&'static str> {
    STANDARD.iter().map(|&(name, _)| name).collect()
}

/// The TOML of a standard config, with its comments.
pub fn standard_config_text(name: &str) -> Option<&'static str> {
    STANDARD.iter().find(|&&(known, _)| known == name).map(|&(_, text)| text)
}

/// The file, or else the standard config of that name, with the folder where its paths start.
pub(crate) fn read_config<T: DeserializeOwned>(path: &Path) -> Result<(T, &Path), Error> {
    if let Some(text) = path.to_str().and_then(standard_config_text).filter(|_| !path.is_file()) {
        let invalid = |cause| Error::Toml { path: path.to_owned(), cause: Box::new(cause) };
        return Ok((toml::from_str(text).map_err(invalid)?, Path::new(".")));
    }
    match read_in_any_case(path) {
        Err(Error::Read { path, cause }) if cause.kind() == ErrorKind::NotFound => {
            let names = standard_config_names().join(", ");
            let message = format!("{cause}. These configs are built in, and go by name: {names}");
            Err(Error::Read { path, cause: io::Error::new(ErrorKind::NotFound, message) })
        }
        outcome => Ok((outcome?, folder_of(path))),
    }
}
