//! The names of the table properties that bear on the metadata itself.

use std::collections::BTreeMap;

use crate::{Error, Result};

/// The format version of a table that is being created. It is not stored as a property.
pub const FORMAT_VERSION: &str = "format-version";

/// The JSON [`NameMapping`](crate::NameMapping) for data files that have no field ids.
pub const NAME_MAPPING: &str = "schema.name-mapping.default";

/// The master key of an encrypted table.
pub const ENCRYPTION_KEY_ID: &str = "encryption.key-id";

/// How metadata files are compressed: `none`, the default, or `gzip`.
pub const METADATA_COMPRESSION: &str = "write.metadata.compression-codec";

/// The folder for metadata files, in place of `metadata` under the table's location.
pub const METADATA_PATH: &str = "write.metadata.path";

/// How many earlier metadata files the metadata log names. The default is 100.
pub const METADATA_PREVIOUS_VERSIONS_MAX: &str = "write.metadata.previous-versions-max";

/// Whether a metadata file is deleted when it leaves the metadata log. The default is `false`.
pub const METADATA_DELETE_AFTER_COMMIT: &str = "write.metadata.delete-after-commit.enabled";

/// Refuses a bad value as it is set. One that another writer left is taken as unset, so that the table stays usable.
pub(crate) fn validate(updates: &BTreeMap<String, String>) -> Result<()> {
    for (key, value) in updates {
        let one_of = |choices: [&str; 2]| choices.iter().any(|choice| value.eq_ignore_ascii_case(choice));
        let problem = match key.as_str() {
            FORMAT_VERSION => "it is changed by upgrading the format",
            METADATA_COMPRESSION if !one_of(["none", "gzip"]) => "use none or gzip",
            METADATA_DELETE_AFTER_COMMIT if !one_of(["true", "false"]) => "use true or false",
            METADATA_PREVIOUS_VERSIONS_MAX if value.parse::<i32>().is_err() => "use a whole number",
            _ => continue,
        };
        return Err(Error::invalid(format_args!("cannot set the property {key} to {value:?}: {problem}")));
    }
    Ok(())
}

/// A number of entries to keep, which is never below one.
pub(crate) fn retained(properties: &BTreeMap<String, String>, key: &str, default: usize) -> usize {
    let number = properties.get(key).and_then(|value| value.parse::<i32>().ok());
    number.map_or(default, |number| usize::try_from(number).unwrap_or(1).max(1))
}

pub(crate) fn metadata_folder(properties: &BTreeMap<String, String>, location: &str) -> String {
    let folder = properties.get(METADATA_PATH).filter(|folder| !folder.is_empty());
    resolve_folder(location, folder.map_or("metadata", String::as_str))
}

/// The folder that a property names: itself if it is absolute, and otherwise under the table's location.
#[doc(hidden)]
pub fn resolve_folder(location: &str, folder: &str) -> String {
    let is_absolute = folder.starts_with('/') || folder.split('/').next().is_some_and(|first| first.ends_with(':'));
    let folder = folder.trim_end_matches('/');
    if is_absolute { folder.to_owned() } else { format!("{}/{folder}", location.trim_end_matches('/')) }
}
