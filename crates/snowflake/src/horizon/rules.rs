//! What Snowflake refuses or cannot read, found before a request is sent.

use std::collections::BTreeMap;

use sastrugi_catalog::{CommitRequest, CreateTableRequest, Namespace, TableName, WriteFeature};
use sastrugi_spec::table::{MAIN_BRANCH, TableMetadata};
use sastrugi_spec::update::TableUpdate;
use sastrugi_spec::{Error, ErrorKind, PartitionSpec, Result, Schema, SnapshotId, Transform};

use crate::dialect::limits::{MAX_SUB_COLUMNS, sub_columns};
use crate::dialect::{Identifier, SqlType};

const REFUSED_PROPERTIES: [&str; 9] = [
    "write.data.path",
    "write.metadata.path",
    "write.folder-storage.path",
    "write.object-storage.path",
    "write.location-provider.impl",
    "s3.sse.key",
    "s3.sse.type",
    "encryption.enabled",
    "gc.enabled",
];

fn refusal(message: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Unsupported, message)
}

pub(super) fn refusal_of(feature: WriteFeature) -> Error {
    refusal(match feature {
        WriteFeature::EqualityDeletes => "Snowflake cannot read equality deletes: use merge, which needs none",
        WriteFeature::Branches => "Snowflake has no branches or tags",
        WriteFeature::OtherFileFormats => "Snowflake reads only Parquet files",
        WriteFeature::OutsideFiles => "Snowflake reads only files in the table's folder: append their rows instead",
        WriteFeature::FormatUpgrade => {
            "Snowflake upgrades its own tables, and only through SQL: run `sastrugi snowflake upgrade`"
        }
        _ => "Snowflake is not known to read what this would write",
    })
}

fn no_location() -> Error {
    refusal("Snowflake chooses the location of its tables")
}

pub(super) fn check_namespace(namespace: &Namespace) -> Result<()> {
    match namespace.levels() {
        [schema] => Identifier::exact(schema).map(drop),
        _ => Err(refusal(format_args!(
            "{namespace} is not a Snowflake schema: a table is named schema.table, and the database is the catalog"
        ))),
    }
}

pub(super) fn check_name(name: &TableName) -> Result<()> {
    check_namespace(name.namespace())?;
    Identifier::exact(name.name()).map(drop)
}

pub(super) fn check_create(request: &CreateTableRequest) -> Result<()> {
    check_name(request.name())?;
    if request.location().is_some() {
        return Err(no_location());
    }
    if request.properties().get("format-version").is_some_and(|version| version.trim() == "1") {
        return Err(refusal("Snowflake's tables are of format version 2 or 3"));
    }
    check_schema(request.schema(), None)?;
    request.partition_spec().map_or(Ok(()), check_spec)?;
    check_properties(request.properties())
}

pub(super) fn check_commit(request: &CommitRequest) -> Result<()> {
    let base = request.base().map(|base| &**base.metadata());
    let mut head = base.and_then(TableMetadata::current_snapshot).map(|snapshot| snapshot.id());
    let mut added: Vec<SnapshotId> = Vec::new();
    for update in request.updates() {
        match update {
            TableUpdate::AddSnapshot { snapshot } => added.push(snapshot.id()),
            TableUpdate::SetSnapshotRef { name, .. } if name != MAIN_BRANCH => {
                return Err(refusal_of(WriteFeature::Branches));
            }
            TableUpdate::SetSnapshotRef { reference, .. } => {
                let target = reference.snapshot_id();
                if base.is_some() && head != Some(target) && !added.contains(&target) {
                    return Err(refusal("Snowflake cannot go back to an earlier snapshot: use its Time Travel"));
                }
                head = Some(target);
            }
            TableUpdate::UpgradeFormatVersion { .. } => return Err(refusal_of(WriteFeature::FormatUpgrade)),
            TableUpdate::SetLocation { .. } => return Err(no_location()),
            TableUpdate::AddEncryptionKey { .. } => return Err(refusal("Snowflake has no table encryption keys")),
            TableUpdate::AddSchema { schema } => check_schema(schema, base.map(TableMetadata::current_schema))?,
            TableUpdate::AddSpec { spec } => check_spec(spec)?,
            TableUpdate::SetProperties { updates } => check_properties(updates)?,
            _ => {}
        }
    }
    Ok(())
}

/// Columns that the table has already are Snowflake's business.
fn check_schema(schema: &Schema, current: Option<&Schema>) -> Result<()> {
    let is_new = |column: &&sastrugi_spec::Field| current.and_then(|schema| schema.field(column.id())) != Some(column);
    schema.fields().iter().filter(is_new).try_for_each(|column| {
        let check = || {
            Identifier::exact(column.name())?;
            if !SqlType::from_iceberg(column.ty())?.losses().is_empty() {
                return Err(Error::unsupported(format_args!("the reference system of {} in Snowflake", column.ty())));
            }
            match sub_columns(column) {
                0..=MAX_SUB_COLUMNS => Ok(()),
                _ => Err(refusal(format_args!("a column in Snowflake has at most {MAX_SUB_COLUMNS} nested fields"))),
            }
        };
        check().map_err(|error| error.with_field(column.name()))
    })
}

fn check_spec(spec: &PartitionSpec) -> Result<()> {
    let is_odd = |field: &&sastrugi_spec::PartitionField| {
        field.source_id().is_none() || matches!(field.transform(), Transform::Unknown(_))
    };
    spec.fields().iter().find(is_odd).map_or(Ok(()), |field| {
        Err(refusal(format_args!("Snowflake lacks the transform of the partition field {}", field.name())))
    })
}

fn check_properties(properties: &BTreeMap<String, String>) -> Result<()> {
    properties.iter().try_for_each(|(key, value)| {
        let only = match key.as_str() {
            key if REFUSED_PROPERTIES.contains(&key) || key.starts_with("write.orc.") => {
                return Err(refusal(format_args!("Snowflake does not take the table property {key}")));
            }
            "write.format.default" | "write.delete.format.default" => "parquet",
            key if key.starts_with("write.") && key.ends_with(".isolation-level") => "snapshot",
            _ => return Ok(()),
        };
        match value.trim().eq_ignore_ascii_case(only) {
            true => Ok(()),
            false => Err(refusal(format_args!("in Snowflake, the table property {key} can only be {only}"))),
        }
    })
}
