//! Refusing a property when it is set, rather than failing each write that reads it.

use std::collections::BTreeMap;

use sastrugi_spec::table::TableMetadata;
use sastrugi_spec::table::properties::{ENCRYPTION_KEY_ID, NAME_MAPPING};
use sastrugi_spec::{Error, FormatVersion, NameMapping, Result};

use super::schema::per_column;
use crate::Isolation;
use crate::file::ParquetFormat;
use crate::locations::Locations;
use crate::properties::Properties;
use crate::snapshot::check_commit_properties;

/// Engines show parts of the metadata under these names.
const RESERVED: [&str; 8] = [
    "uuid",
    "snapshot-count",
    "current-snapshot-id",
    "current-snapshot-summary",
    "current-snapshot-timestamp-ms",
    "current-schema",
    "default-partition-spec",
    "default-sort-order",
];

/// Judges the keys that change from `before` to `after`. A fault that was there before stops nothing.
pub(super) fn check(before: &TableMetadata, after: &TableMetadata, set: &BTreeMap<String, String>) -> Result<()> {
    for (key, value) in set.iter().filter(|(key, value)| before.property(key) != Some(value)) {
        check_named(after, key, value)?;
    }
    match check_for_writers(after) {
        Err(error) if check_for_writers(before).is_ok() => Err(error),
        _ => Ok(()),
    }
}

/// Judges every key.
pub(super) fn check_new(table: &TableMetadata) -> Result<()> {
    table.properties().iter().try_for_each(|(key, value)| check_named(table, key, value))?;
    check_for_writers(table)
}

fn check_named(table: &TableMetadata, key: &str, value: &str) -> Result<()> {
    check_one(table, key, value).map_err(|error| error.context(format_args!("cannot set {key}")))
}

fn check_one(table: &TableMetadata, key: &str, value: &str) -> Result<()> {
    let row_setting = ["write.delete.", "write.update.", "write.merge."].iter().find_map(|it| key.strip_prefix(it));
    let choice = value.trim().to_ascii_lowercase();
    let problem = match (key, row_setting) {
        ("", _) => "a property needs a name",
        _ if RESERVED.contains(&key) => "the name is reserved",
        (ENCRYPTION_KEY_ID, _) => "a table cannot become encrypted",
        (NAME_MAPPING, _) => return value.parse::<NameMapping>().map(drop),
        (_, Some("mode")) if !["copy-on-write", "merge-on-read"].contains(&&*choice) => {
            "use copy-on-write or merge-on-read"
        }
        (_, Some("mode")) if choice == "merge-on-read" && table.format_version() == FormatVersion::V1 => {
            "merge-on-read needs format version 2"
        }
        ("write.delete.granularity", _) if !["file", "partition"].contains(&&*choice) => "use file or partition",
        (_, Some("isolation-level")) if choice.parse::<Isolation>().is_err() => "use serializable or snapshot",
        _ => return per_column(key).map_or(Ok(()), |(_, name)| table.current_schema().resolve(&name.into()).map(drop)),
    };
    Err(Error::invalid(problem))
}

fn check_for_writers(table: &TableMetadata) -> Result<()> {
    check_commit_properties(table)?;
    Locations::for_data(table)?;
    ParquetFormat::new(table.current_schema(), Properties::of(table)).map(drop)
}
