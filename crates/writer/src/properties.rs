//! Reading a table's properties as typed settings.

use std::collections::BTreeMap;
use std::str::FromStr;

use sastrugi_spec::table::TableMetadata;
use sastrugi_spec::{Error, Result};

#[derive(Clone, Copy)]
pub(crate) struct Properties<'a>(&'a BTreeMap<String, String>);

impl<'a> Properties<'a> {
    pub(crate) fn of(metadata: &'a TableMetadata) -> Self {
        Self(metadata.properties())
    }

    pub(crate) fn text(self, key: &str) -> Option<&'a str> {
        self.0.get(key).map(|value| value.trim()).filter(|value| !value.is_empty())
    }

    /// The rest of each key that starts with `prefix`.
    pub(crate) fn suffixes(self, prefix: &'a str) -> impl Iterator<Item = &'a str> {
        self.0.keys().filter_map(move |key| key.strip_prefix(prefix))
    }

    /// The value as `read` understands its lower-case text. `expected` tells the user what it takes.
    pub(crate) fn read<T>(self, key: &str, expected: &str, read: impl Fn(&str) -> Option<T>) -> Result<Option<T>> {
        let wrong = |text| Error::invalid(format_args!("the property {key} must be {expected}, not {text:?}"));
        self.text(key).map(|text| read(&text.to_ascii_lowercase()).ok_or_else(|| wrong(text))).transpose()
    }

    pub(crate) fn flag(self, key: &str) -> Result<Option<bool>> {
        self.read(key, "true or false", |text| text.parse().ok())
    }

    pub(crate) fn number<T: FromStr>(self, key: &str) -> Result<Option<T>> {
        self.read(key, "a whole number, 0 or more", |text| text.parse().ok())
    }

    pub(crate) fn size(self, key: &str) -> Result<Option<usize>> {
        self.read(key, "a whole number above 0", |text| text.parse().ok().filter(|size| *size > 0))
    }
}
