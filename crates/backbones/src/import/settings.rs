//! A published model's settings, from its `config.json` or its checkpoint.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use encoding_rs_io::DecodeReaderBytes;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::FileFault;

/// Every error names the key at fault. A key that is null counts as absent.
pub(super) struct Settings(pub(super) Map<String, Value>);

/// An editor may have given the file a byte-order mark.
pub(super) fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T, FileFault> {
    let text = BufReader::new(DecodeReaderBytes::new(File::open(path)?));
    serde_json::from_reader(text).map_err(FileFault::damaged)
}

impl Settings {
    pub(super) fn size(&self, key: &'static str) -> Result<usize, FileFault> {
        self.get(key, "a whole number")?.ok_or(FileFault::MissingSetting(key))
    }

    pub(super) fn sizes(&self, key: &'static str) -> Result<Vec<usize>, FileFault> {
        self.get(key, "a list of whole numbers")?.ok_or(FileFault::MissingSetting(key))
    }

    pub(super) fn text(&self, key: &'static str) -> Result<String, FileFault> {
        self.get(key, "a text")?.ok_or(FileFault::MissingSetting(key))
    }

    pub(super) fn number_or(&self, key: &'static str, default: f64) -> Result<f64, FileFault> {
        Ok(self.get(key, "a number")?.unwrap_or(default))
    }

    /// A dropout rate, which is zero if absent.
    pub(super) fn rate(&self, key: &'static str) -> Result<f64, FileFault> {
        self.number_or(key, 0.0)
    }

    /// A switch, which is off if absent.
    pub(super) fn flag(&self, key: &'static str) -> Result<bool, FileFault> {
        Ok(self.get(key, "true or false")?.unwrap_or(false))
    }

    /// What the key's text stands for among `options`. The first is the default.
    pub(super) fn choice<T: Copy>(
        &self,
        key: &'static str,
        options: [(&str, T); 2],
    ) -> Result<T, FileFault> {
        let Some(found) = self.value(key) else { return Ok(options[0].1) };
        let chosen = options.iter().find(|(name, _)| found == name);
        let expected = || options.map(|(name, _)| format!("{name:?}")).join(" or ");
        Ok(chosen.ok_or_else(|| self.refuse(key, &expected()))?.1)
    }

    /// Refuses any value but the one that is implemented, which is also the publisher's default.
    pub(super) fn allow_only(
        &self,
        key: &'static str,
        implemented: impl Into<Value>,
    ) -> Result<(), FileFault> {
        let implemented = implemented.into();
        match self.value(key) {
            Some(found) if *found != implemented => Err(self.refuse(key, &implemented.to_string())),
            _ => Ok(()),
        }
    }

    /// As [`Self::allow_only`], for a value that is not the default and so must be given.
    pub(super) fn require(
        &self,
        key: &'static str,
        implemented: impl Into<Value>,
    ) -> Result<(), FileFault> {
        self.value(key).ok_or(FileFault::MissingSetting(key))?;
        self.allow_only(key, implemented)
    }

    pub(super) fn refuse(&self, key: &'static str, expected: &str) -> FileFault {
        let found = self.value(key).unwrap_or(&Value::Null).to_string();
        FileFault::Setting { key, found, expected: expected.to_owned() }
    }

    fn get<T: DeserializeOwned>(
        &self,
        key: &'static str,
        expected: &str,
    ) -> Result<Option<T>, FileFault> {
        self.value(key).map(T::deserialize).transpose().map_err(|_| self.refuse(key, expected))
    }

    fn value(&self, key: &str) -> Option<&Value> {
        self.0.get(key).filter(|value| !value.is_null())
    }
}
