//! Refusing a property when it is set, rather than failing each write that reads it.

use std::collections::BTreeMap;

use sastrugi_spec::table::TableMetadata;
use sastrugi_spec::table::properties::{ENCRYPTION_KEY_ID, NAME_MAPPING};
use sastrugi_spec::{Error, ErrorKind, NameMapping, Result};

use super::schema::per_column;
use crate::file::ParquetFormat;
use crate::locations::Locations;
use crate::properties::Properties;
use crate::rows::check_row_property;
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
    let checked = check_one(table, key, value).and_then(|()| check_row_property(table, key));
    checked.map_err(|error| error.with_kind(ErrorKind::InvalidInput).context(format_args!("cannot set {key}")))
}

fn check_one(table: &TableMetadata, key: &str, value: &str) -> Result<()> {
    let problem = match key {
        "" => "a property needs a name",
        _ if RESERVED.contains(&key) => "the name is reserved",
        ENCRYPTION_KEY_ID => "a table cannot become encrypted",
        NAME_MAPPING => return value.parse::<NameMapping>().map(drop),
        _ => return per_column(key).map_or(Ok(()), |(_, name)| table.current_schema().resolve(&name.into()).map(drop)),
    };
    Err(Error::invalid(problem))
}

fn check_for_writers(table: &TableMetadata) -> Result<()> {
    check_commit_properties(table)?;
    Locations::for_data(table)?;
    ParquetFormat::new(table.current_schema(), Properties::of(table)).map(drop)
}
