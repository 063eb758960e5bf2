//! What a snapshot says about itself.

use std::collections::BTreeMap;
use std::fmt;

use serde::ser::SerializeMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::file::StringMap;

const OPERATION: &str = "operation";

/// The kind of change that made a snapshot.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Operation {
    /// Data files were added, and nothing else happened.
    Append,
    /// Files were exchanged for others that hold the same rows.
    Replace,
    /// Rows were both added and removed, or may have been.
    Overwrite,
    /// Rows were removed.
    Delete,
    /// A name that this version does not know.
    Unknown(String),
}

impl Operation {
    /// The name as it stands in a summary.
    pub fn as_str(&self) -> &str {
        match self {
            Self::Append => "append",
            Self::Replace => "replace",
            Self::Overwrite => "overwrite",
            Self::Delete => "delete",
            Self::Unknown(name) => name,
        }
    }

    fn named(name: String) -> Self {
        let known = [Self::Append, Self::Replace, Self::Overwrite, Self::Delete];
        known.into_iter().find(|operation| operation.as_str() == name).unwrap_or(Self::Unknown(name))
    }
}

impl fmt::Display for Operation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// A snapshot's operation, with counters and notes from its writer. Some writers get the counters wrong.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Summary {
    operation: Option<Operation>,
    properties: BTreeMap<String, String>,
}

/// Stands for the summary that a v1 snapshot may lack.
pub(super) static NO_SUMMARY: Summary = Summary { operation: None, properties: BTreeMap::new() };

impl Summary {
    /// A summary of this operation, with no properties.
    pub fn new(operation: Operation) -> Self {
        Self { operation: Some(operation), properties: BTreeMap::new() }
    }

    /// Adds properties, replacing any of the same names. One named `operation` is ignored.
    #[must_use]
    pub fn with_properties(
        mut self,
        entries: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Self {
        self.properties.extend(entries.into_iter().map(|(key, value)| (key.into(), value.into())));
        self.properties.remove(OPERATION);
        self
    }

    /// The operation. Where the writer named none it is [`Operation::Overwrite`], which promises the least.
    pub fn operation(&self) -> &Operation {
        self.operation.as_ref().unwrap_or(&Operation::Overwrite)
    }

    /// The operation, if the writer named one.
    #[doc(hidden)]
    pub fn named_operation(&self) -> Option<&Operation> {
        self.operation.as_ref()
    }

    /// Everything but the operation.
    pub fn properties(&self) -> &BTreeMap<String, String> {
        &self.properties
    }

    /// One property.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.properties.get(key).map(String::as_str)
    }

    /// A counter such as `total-records`, if it is there, and is a number that is not negative.
    pub fn count(&self, key: &str) -> Option<u64> {
        self.get(key)?.parse().ok()
    }
}

impl Serialize for Summary {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        if let Some(operation) = &self.operation {
            map.serialize_entry(OPERATION, operation.as_str())?;
        }
        self.properties.iter().try_for_each(|(key, value)| map.serialize_entry(key, value))?;
        map.end()
    }
}

impl<'de> Deserialize<'de> for Summary {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let StringMap(mut properties) = StringMap::deserialize(deserializer)?;
        Ok(Self { operation: properties.remove(OPERATION).map(Operation::named), properties })
    }
}
