//! Changing single keys of a config from outside its file.

use std::fmt;
use std::str::FromStr;

use toml::{Table, Value};

use crate::Error;
use crate::letter_case::holds_word;

/// Several times as many parts as any key has.
const MAX_KEY_PARTS: usize = 16;
/// The keys whose value is text, even if it reads as a number or a date.
const TEXT_KEYS: [&str; 4] = ["data.path", "data.keys", "data.corpus", "data.subset"];

/// A new value for one dotted key, parsed from `KEY=VALUE`.
///
/// The value is TOML, or else a bare string: `training.epochs=5`, `training.schedule=cosine`.
///
/// `detector=NAME` and `augmentation=NAME` choose a component. If the file names another one, the
/// file's settings for it are dropped; `augmentation.name=NAME` keeps them.
#[derive(Clone, Debug, PartialEq)]
pub struct Override {
    key: String,
    value: Value,
}

impl Override {
    /// Sets the dotted `key` to `value`.
    pub fn new(key: impl Into<String>, value: impl Into<Value>) -> Self {
        Self { key: key.into(), value: value.into() }
    }

    /// The dotted key.
    pub fn key(&self) -> &str {
        &self.key
    }

    /// The task that a key of the form `TASK:KEY` names, and the override for that task.
    pub(crate) fn split_task(&self) -> Option<(&str, Self)> {
        let (task, key) = self.key.split_once(':')?;
        Some((task, Self::new(key, self.value.clone())))
    }

    pub(crate) fn chooses_component(&self) -> bool {
        matches!(self.key(), "detector" | "augmentation")
    }

    fn apply(&self, config: &mut Table) {
        if !(self.chooses_component() && self.value.is_str()) {
            set(config, &self.key, self.value.clone());
        } else if config.get(&self.key).and_then(|old| old.get("name")) != Some(&self.value) {
            let component = Table::from_iter([("name".to_owned(), self.value.clone())]);
            set(config, &self.key, component.into());
        }
    }
}

impl FromStr for Override {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let (key, value) = text
            .split_once('=')
            .map(|(key, value)| (key.trim(), value.trim()))
            .filter(|(key, value)| !value.is_empty() && !key.split('.').any(str::is_empty))
            .filter(|(key, _)| key.split('.').count() <= MAX_KEY_PARTS)
            .ok_or_else(|| Error::OverrideSyntax(text.to_owned()))?;
        let key = key.to_ascii_lowercase();
        let own_key = key.split_once(':').map_or(key.as_str(), |(_task, key)| key);
        let is_fitting = |value: &Value| value.is_str() || !TEXT_KEYS.contains(&own_key);
        let value = match value.parse().ok().filter(is_fitting).unwrap_or_else(|| value.into()) {
            Value::String(word) if holds_word(own_key) => word.to_ascii_lowercase().into(),
            value => value,
        };
        Ok(Self::new(key, value))
    }
}

impl fmt::Display for Override {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}={}", self.key, self.value)
    }
}

pub(crate) fn apply(overrides: &[Override], config: &mut Table) {
    // Components are chosen first, so that choosing one never drops an overridden setting.
    let (choices, rest): (Vec<_>, Vec<_>) =
        overrides.iter().partition(|item| item.chooses_component());
    for item in choices.into_iter().chain(rest) {
        item.apply(config);
    }
}

fn set(table: &mut Table, dotted_key: &str, value: Value) {
    let Some((first, rest)) = dotted_key.split_once('.') else {
        table.insert(dotted_key.to_owned(), value);
        return;
    };
    let mut inner = match table.remove(first) {
        Some(Value::Table(inner)) => inner,
        _ => Table::new(),
    };
    set(&mut inner, rest, value);
    table.insert(first.to_owned(), inner.into());
}

/// Every value that is not itself a table, with its dotted key.
pub(crate) fn leaves(table: Table) -> Vec<(String, Value)> {
    table
        .into_iter()
        .flat_map(|(key, value)| match value {
            Value::Table(inner) => leaves(inner)
                .into_iter()
                .map(|(rest, value)| (format!("{key}.{rest}"), value))
                .collect(),
            value => vec![(key, value)],
        })
        .collect()
}
