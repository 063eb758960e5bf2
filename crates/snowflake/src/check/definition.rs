//! The rules that the metadata file settles.

use sastrugi_catalog::Table;
use sastrugi_catalog::internal::read_metadata_file;
use sastrugi_spec::table::TableMetadata;
use sastrugi_spec::{Field, FieldId, FormatVersion, PartitionSpec, Result, Schema, Transform, Type};
use serde_json::Value as Json;

use super::{FindingKind as Kind, Findings};
use crate::dialect::limits::{MAX_BINARY_BYTES, MAX_NAME_CHARACTERS, MAX_SUB_COLUMNS, sub_columns};

pub(super) fn check(metadata: &TableMetadata, findings: &mut Findings) {
    if metadata.ensure_not_encrypted().is_err() {
        findings.add(Kind::Encrypted, "the table has encryption keys");
    }
    check_lineage(metadata, findings);
    let schema = metadata.current_schema();
    schema.all_fields().for_each(|field| check_field(schema, field, findings));
    for column in schema.fields().iter().filter(|column| sub_columns(column) > MAX_SUB_COLUMNS) {
        let message = format!("the column {} has more than {MAX_SUB_COLUMNS} fields", name_of(schema, column.id()));
        findings.add(Kind::UnsupportedColumn, message);
    }
    check_spec(metadata.default_spec(), findings);
    for field in metadata.default_sort_order().fields() {
        check_transform("the sort order", field.transform(), field.source_ids(), findings);
    }
}

fn check_lineage(metadata: &TableMetadata, findings: &mut Findings) {
    let version = metadata.format_version();
    if version < FormatVersion::V3 {
        if metadata.snapshots().iter().any(|snapshot| snapshot.first_row_id().is_some()) {
            findings.add(Kind::Downgraded, format!("the table has format {version}, but snapshots of format 3"));
        }
    } else if metadata.current_snapshot().is_some_and(|head| head.first_row_id().and(head.added_rows()).is_none()) {
        let message = "the table has format 3, but its current snapshot has no row lineage, so every refresh fails";
        findings.add(Kind::MissingRowLineage, message);
    }
}

fn check_field(schema: &Schema, field: &Field, findings: &mut Findings) {
    let mut add = |kind, what: &str| findings.add(kind, format!("the column {} {what}", name_of(schema, field.id())));
    let parent = schema.ancestry(field.id()).and_then(|line| line.into_iter().rev().nth(1));
    if field.id() < FieldId(1) {
        add(Kind::FieldIdZero, &format!("has the id {}", field.id()));
    }
    if field.name().chars().count() > MAX_NAME_CHARACTERS {
        add(Kind::UnsupportedColumn, &format!("has a name of more than {MAX_NAME_CHARACTERS} characters"));
    }
    if field.is_required() && parent.is_some_and(|parent| matches!(parent.ty(), Type::Struct(_))) {
        add(Kind::RequiredStructField, "is a required field of a struct");
    }
    match field.ty() {
        Type::Unknown => add(Kind::UnsupportedColumn, "is of type unknown, which has no counterpart"),
        Type::Fixed(length) if *length > MAX_BINARY_BYTES => {
            add(Kind::UnsupportedColumn, "is longer than the longest BINARY");
        }
        Type::Uuid if parent.is_some() => add(Kind::DoubtfulType, "is a nested uuid, which Snowflake once refused"),
        Type::Geometry { crs: Some(crs) } if !is_longitude_and_latitude(crs) => {
            add(
                Kind::DoubtfulType,
                &format!("is in {crs}, and Snowflake was seen to take every geometry for SRID 4326"),
            );
        }
        _ => {}
    }
}

fn is_longitude_and_latitude(crs: &str) -> bool {
    ["OGC:CRS84", "EPSG:4326", "srid:4326"].iter().any(|name| crs.eq_ignore_ascii_case(name))
}

pub(super) fn check_spec(spec: &PartitionSpec, findings: &mut Findings) {
    for field in spec.fields() {
        let what = format!("the partition field {}", field.name());
        check_transform(&what, field.transform(), field.source_ids(), findings);
    }
}

fn check_transform(what: &str, transform: &Transform, sources: &[FieldId], findings: &mut Findings) {
    if sources.len() > 1 {
        findings.add(Kind::UnsupportedTransform, format!("{what} has a transform of several columns"));
    } else if matches!(transform, Transform::Unknown(_)) {
        findings.add(Kind::UnsupportedTransform, format!("{what} has the unknown transform {transform}"));
    }
}

/// Parsed metadata does not tell -1 from nothing, so this reads the file again.
pub(super) async fn check_empty(table: &Table, findings: &mut Findings) -> Result<()> {
    let Some(file) = table.metadata_location().filter(|_| table.metadata().format_version() < FormatVersion::V3) else {
        return Ok(());
    };
    let has_id = |bytes: &[u8]| {
        let json = serde_json::from_slice::<Json>(bytes).ok();
        Ok(json.map(|json| json.get("current-snapshot-id").is_some_and(Json::is_number)))
    };
    match findings.unless_damaged(file, read_metadata_file(table.storage(), file, has_id).await)? {
        Some(Some(false)) => findings.add_file(Kind::EmptyWithoutSnapshotId, "current-snapshot-id is not -1", file),
        Some(None) => findings.skip("whether the compressed metadata file has a current-snapshot-id of -1"),
        _ => {}
    }
    Ok(())
}

pub(super) fn name_of(schema: &Schema, id: FieldId) -> String {
    schema.path(id).map_or_else(|| format!("with id {id}"), |path| path.to_string())
}
