//! Maps of settings, any of which may be a secret.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use sastrugi_spec::{Error, Result};
use serde::{Deserialize, Deserializer};
use serde_json::Value as Json;

/// Settings by Iceberg's names. `Debug` and errors show names, never values.
#[derive(Clone, Default)]
pub(crate) struct Properties(pub(crate) BTreeMap<String, String>);

impl Properties {
    /// An empty value counts as none, since some servers list their unset defaults that way.
    pub(crate) fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(|value| value.trim()).filter(|value| !value.is_empty())
    }

    pub(crate) fn first_of(&self, keys: &[&str]) -> Option<&str> {
        keys.iter().find_map(|key| self.get(key))
    }

    pub(crate) fn list(&self, key: &str) -> impl Iterator<Item = &str> {
        self.get(key).into_iter().flat_map(|list| list.split(',')).map(str::trim).filter(|item| !item.is_empty())
    }

    pub(crate) fn number<T: FromStr>(&self, key: &str) -> Result<Option<T>> {
        let wrong = |_| Error::invalid(format_args!("the setting {key} must be a whole number, and not negative"));
        self.get(key).map(|value| value.parse().map_err(wrong)).transpose()
    }

    pub(crate) fn millis(&self, key: &str, default: u32) -> Result<Duration> {
        Ok(Duration::from_millis(self.number(key)?.unwrap_or(default).into()))
    }

    pub(crate) fn flag(&self, key: &str) -> Result<Option<bool>> {
        self.choice(key, &[("true", true), ("false", false)])
    }

    pub(crate) fn choice<T: Copy>(&self, key: &str, choices: &[(&str, T)]) -> Result<Option<T>> {
        let Some(value) = self.get(key) else { return Ok(None) };
        let chosen = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(value)).ok_or_else(|| {
            let names: Vec<&str> = choices.iter().map(|(name, _)| *name).collect();
            Error::invalid(format_args!("the setting {key} must be one of {}", names.join(", ")))
        })?;
        Ok(Some(chosen.1))
    }

    /// These settings, with `others` in the place of those of the same names.
    pub(crate) fn overlaid(&self, others: &Self) -> Self {
        Self(self.0.clone().into_iter().chain(others.0.clone()).collect())
    }

    pub(crate) fn keeping(&self, keep: impl Fn(&str) -> bool) -> Self {
        Self(self.0.clone().into_iter().filter(|(key, _)| keep(key)).collect())
    }

    pub(crate) fn with_headers_folded(self) -> Self {
        Self(self.0.into_iter().map(|(key, value)| (fold_header(key), value)).collect())
    }

    pub(crate) fn has_credentials(&self) -> bool {
        self.0.keys().any(|key| is_credential(key))
    }
}

/// Two spellings of a header's name are one setting, of which the stronger must replace the weaker.
pub(crate) fn fold_header(key: String) -> String {
    if key.starts_with("header.") { key.to_ascii_lowercase() } else { key }
}

pub(crate) fn is_credential(key: &str) -> bool {
    let marks = ["access-key", "account-key", "shared-key", "sse.key", "secret", "token", "connection-string"];
    marks.iter().any(|mark| key.contains(mark))
}

/// Servers send null for an empty map, and bare numbers and booleans for strings.
impl<'de> Deserialize<'de> for Properties {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let entries = Option::<BTreeMap<String, Json>>::deserialize(deserializer)?.unwrap_or_default();
        let as_text = |(key, value)| match value {
            Json::Null => None,
            Json::String(text) => Some((key, text)),
            other => Some((key, other.to_string())),
        };
        Ok(Self(entries.into_iter().filter_map(as_text).collect()))
    }
}

impl fmt::Debug for Properties {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}
