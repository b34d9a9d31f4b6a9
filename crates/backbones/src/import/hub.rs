//! The Hugging Face hub's settings and its cache, which Python's clients share.

use std::path::{Path, PathBuf};
use std::{env, fmt, fs};

use crate::HubFault;

const DEFAULT_ENDPOINT: &str = "https://huggingface.co";

/// Where models come from by name, and where they are kept.
///
/// A model that is in the cache is used without a connection, and is never updated. Downloading
/// needs this crate's `hub` feature. It trusts the system's certificates and follows `HTTPS_PROXY`.
#[derive(Clone, PartialEq, Eq)]
pub struct Hub {
    /// The server's address, such as `https://huggingface.co`.
    pub endpoint: String,
    /// The folder that holds a `models--owner--model` folder for each model.
    pub cache: Option<PathBuf>,
    /// The access token, for private and gated models.
    pub token: Option<String>,
    /// Whether to use the cache alone.
    pub offline: bool,
}

impl Hub {
    /// Follows `HF_ENDPOINT`, `HF_HUB_CACHE`, `HF_HOME`, `XDG_CACHE_HOME`, `HF_HUB_OFFLINE` and
    /// `HF_TOKEN` or the token of `hf auth login`, as Python's clients do.
    pub fn from_env() -> Self {
        Self::from_variables(|name| env::var(name).ok(), env::home_dir())
    }

    fn from_variables(lookup: impl Fn(&str) -> Option<String>, home: Option<PathBuf>) -> Self {
        let text = |name| lookup(name).filter(|value| !value.is_empty());
        let path = |name| text(name).map(PathBuf::from);
        let caches = path("XDG_CACHE_HOME").or_else(|| Some(home?.join(".cache")));
        let home = path("HF_HOME").or_else(|| Some(caches?.join("huggingface")));
        let saved_token = || fs::read_to_string(home.as_ref()?.join("token")).ok();
        let token = text("HF_TOKEN").or_else(saved_token).map(|token| token.trim().to_owned());
        Self {
            endpoint: text("HF_ENDPOINT").unwrap_or_else(|| DEFAULT_ENDPOINT.to_owned()),
            cache: path("HF_HUB_CACHE").or_else(|| Some(home?.join("hub"))),
            token: token.filter(|token| !token.is_empty()),
            offline: text("HF_HUB_OFFLINE")
                .is_some_and(|it| ["1", "on", "true", "yes"].contains(&it.to_lowercase().as_str())),
        }
    }

    /// The first of `candidates` that the cache has, or else the first that the server has.
    pub(super) fn file(&self, name: &str, candidates: &[&str]) -> Result<PathBuf, HubFault> {
        let cache = self.cache.as_ref().ok_or(HubFault::NoCache)?;
        let model = CachedModel(cache.join(format!("models--{}", name.replace('/', "--"))));
        match model.commit().and_then(|commit| first_file(&model.snapshot(&commit), candidates)) {
            Some(path) => Ok(path),
            None if self.offline => Err(HubFault::Offline),
            #[cfg(feature = "hub")]
            None => super::download::download(self, name, &model, candidates),
            #[cfg(not(feature = "hub"))]
            None => Err(HubFault::NotBuiltIn),
        }
    }
}

/// Leaves the token out.
impl fmt::Debug for Hub {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = formatter.debug_struct("Hub");
        fields.field("endpoint", &self.endpoint).field("cache", &self.cache);
        fields.field("offline", &self.offline).finish_non_exhaustive()
    }
}

/// One model's folder in the cache.
pub(super) struct CachedModel(PathBuf);

impl CachedModel {
    /// The commit that the main branch was at when the model was first asked for.
    pub(super) fn commit(&self) -> Option<String> {
        as_commit(&fs::read_to_string(self.commit_file()).ok()?)
    }

    pub(super) fn commit_file(&self) -> PathBuf {
        self.0.join("refs").join("main")
    }

    pub(super) fn snapshot(&self, commit: &str) -> PathBuf {
        self.0.join("snapshots").join(commit)
    }
}

/// Only a hash passes, since it becomes part of a path.
pub(super) fn as_commit(text: &str) -> Option<String> {
    let text = text.trim();
    (!text.is_empty() && text.chars().all(|it| it.is_ascii_hexdigit())).then(|| text.to_owned())
}

pub(super) fn owned(names: &[&str]) -> Vec<String> {
    names.iter().map(|&name| name.to_owned()).collect()
}

pub(super) fn first_file(folder: &Path, candidates: &[&str]) -> Option<PathBuf> {
    candidates.iter().map(|file| folder.join(file)).find(|path| path.is_file())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hub(variables: &[(&str, &str)], home: &Path) -> Hub {
        let lookup = |name: &str| Some(variables.iter().find(|it| it.0 == name)?.1.to_owned());
        Hub::from_variables(lookup, Some(home.to_owned()))
    }

    #[test]
    fn each_variable_overrides_the_more_general_ones() {
        let home = tempfile::tempdir().unwrap();
        let variables = [("XDG_CACHE_HOME", "x"), ("HF_HOME", "y"), ("HF_HUB_CACHE", "z")];
        let caches = [0, 1, 2, 3].map(|n| hub(&variables[..n], home.path()).cache.unwrap());
        let usual = home.path().join(".cache/huggingface/hub");
        assert_eq!(caches, [usual, "x/huggingface/hub".into(), "y/hub".into(), "z".into()]);

        let set = hub(&[("HF_ENDPOINT", "http://mirror"), ("HF_HUB_OFFLINE", "True")], home.path());
        assert_eq!((set.endpoint.as_str(), set.offline), ("http://mirror", true));
        let unset = hub(&[("HF_ENDPOINT", ""), ("HF_HUB_OFFLINE", "0")], home.path());
        assert_eq!((unset.endpoint.as_str(), unset.offline), (DEFAULT_ENDPOINT, false));
    }

    #[test]
    fn the_token_comes_from_its_variable_or_its_file_and_is_never_shown() {
        let home = tempfile::tempdir().unwrap();
        fs::write(home.path().join("token"), "saved\n").unwrap();
        let variables = [("HF_HOME", home.path().to_str().unwrap()), ("HF_TOKEN", "given")];
        let hubs = [0, 1, 2].map(|n| hub(&variables[..n], home.path()));
        assert!(!format!("{hubs:?}").contains("given"));
        assert_eq!(hubs.map(|hub| hub.token), [None, Some("saved".into()), Some("given".into())]);
    }
}
