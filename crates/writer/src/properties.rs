//! Reading a table's properties as typed settings.

use std::collections::BTreeMap;
use std::str::FromStr;

use sastrugi_spec::table::TableMetadata;
use sastrugi_spec::{Error, Result};

/// A table's properties. A value that cannot be read is an error that names its property.
#[derive(Clone, Copy, Debug)]
pub struct Properties<'a>(&'a BTreeMap<String, String>);

#[allow(missing_docs)]
impl<'a> Properties<'a> {
    pub fn of(metadata: &'a TableMetadata) -> Self {
        Self(metadata.properties())
    }

    pub fn text(self, key: &str) -> Option<&'a str> {
        self.0.get(key).map(|value| value.trim()).filter(|value| !value.is_empty())
    }

    /// The rest of each key that starts with `prefix`.
    pub fn suffixes(self, prefix: &'a str) -> impl Iterator<Item = &'a str> {
        self.0.keys().filter_map(move |key| key.strip_prefix(prefix))
    }

    /// The value as `read` understands its lower-case text. `expected` tells the user what it takes.
    pub fn read<T>(self, key: &str, expected: &str, read: impl Fn(&str) -> Option<T>) -> Result<Option<T>> {
        let wrong = |text| Error::invalid(format_args!("the property {key} must be {expected}, not {text:?}"));
        self.text(key).map(|text| read(&text.to_ascii_lowercase()).ok_or_else(|| wrong(text))).transpose()
    }

    pub fn flag(self, key: &str) -> Result<Option<bool>> {
        self.read(key, "true or false", |text| text.parse().ok())
    }

    pub fn number<T: FromStr>(self, key: &str) -> Result<Option<T>> {
        self.read(key, "a whole number, 0 or more", |text| text.parse().ok())
    }

    pub fn size(self, key: &str) -> Result<Option<usize>> {
        self.read(key, "a whole number above 0", |text| text.parse().ok().filter(|size| *size > 0))
    }

    /// The encoded size at which a data file ends.
    pub fn target_file_bytes(self) -> Result<usize> {
        Ok(self.size("write.target-file-size-bytes")?.unwrap_or(512 << 20))
    }

    /// The size at which a manifest ends.
    pub fn target_manifest_bytes(self) -> Result<u64> {
        Ok(self.size("commit.manifest.target-size-bytes")?.unwrap_or(8 << 20) as u64)
    }

    /// Whether a position delete file is for a whole partition, rather than for one data file.
    pub fn deletes_by_partition(self) -> Result<bool> {
        let by_partition = |text: &str| ["file", "partition"].contains(&text).then_some(text == "partition");
        Ok(self.read("write.delete.granularity", "file or partition", by_partition)?.unwrap_or(false))
    }
}
