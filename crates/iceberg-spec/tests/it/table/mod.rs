//! Table metadata, and the updates and requirements that change it.

mod create;
mod definition;
mod files;
mod protocol;
mod reading;
mod snapshots;

use std::fmt::Debug;

use sastrugi_spec::table::{MAIN_BRANCH, Operation, Snapshot, SnapshotBuilder, SnapshotRef, Summary, TableMetadata};
use sastrugi_spec::update::TableUpdate;
use sastrugi_spec::{ErrorKind, Field, FormatVersion, Result, Schema, SnapshotId, Type};
use serde_json::{Value as Json, json};

fn schema() -> Schema {
    Schema::new([Field::required(1, "id", Type::Long), Field::optional(2, "c", Type::String)]).unwrap()
}

fn new_table(version: FormatVersion) -> TableMetadata {
    TableMetadata::builder("s3://lake/t", schema()).format_version(version).build().unwrap()
}

/// A v2 file with two snapshots, as another engine would write it, with `changes` laid over it. Null removes a field.
fn document(changes: Json) -> Json {
    let mut document = json!({
        "format-version": 2,
        "table-uuid": "0d7f1c52-6b0e-4a53-9a41-3c1f6f0e8b27",
        "location": "s3://lake/t",
        "last-sequence-number": 2,
        "last-updated-ms": 2000,
        "last-column-id": 2,
        "current-schema-id": 0,
        "schemas": [schema()],
        "default-spec-id": 0,
        "partition-specs": [{"spec-id": 0, "fields": []}],
        "last-partition-id": 999,
        "default-sort-order-id": 0,
        "sort-orders": [{"order-id": 0, "fields": []}],
        "properties": {},
        "current-snapshot-id": 20,
        "snapshots": [
            {"snapshot-id": 10, "sequence-number": 1, "timestamp-ms": 1000, "manifest-list": "s3://lake/t/10.avro",
             "summary": {"operation": "append"}},
            {"snapshot-id": 20, "parent-snapshot-id": 10, "sequence-number": 2, "timestamp-ms": 2000,
             "manifest-list": "s3://lake/t/20.avro", "summary": {"operation": "delete"}},
        ],
        "snapshot-log": [{"snapshot-id": 10, "timestamp-ms": 1000}, {"snapshot-id": 20, "timestamp-ms": 2000}],
    });
    let fields = document.as_object_mut().unwrap();
    fields.extend(changes.as_object().unwrap().clone());
    fields.retain(|_, value| !value.is_null());
    document
}

fn load(document: &Json) -> Result<TableMetadata> {
    TableMetadata::from_bytes(document.to_string().as_bytes())
}

fn table(changes: Json) -> TableMetadata {
    load(&document(changes)).unwrap()
}

fn written(table: &TableMetadata) -> Json {
    serde_json::from_slice(&table.to_bytes().unwrap()).unwrap()
}

/// Applies updates given in their JSON form.
fn apply(table: &TableMetadata, updates: Json) -> Result<TableMetadata> {
    table.apply(&serde_json::from_value::<Vec<TableUpdate>>(updates).unwrap())
}

/// A snapshot that follows the table's current one.
fn snapshot(table: &TableMetadata, id: i64) -> SnapshotBuilder {
    Snapshot::builder(SnapshotId(id), format!("s3://lake/t/{id}.avro"), Summary::new(Operation::Append))
        .parent_id(table.current_snapshot().map(Snapshot::id))
        .sequence_number(table.next_sequence_number())
}

fn on_main(snapshot: SnapshotBuilder) -> [TableUpdate; 2] {
    let snapshot = snapshot.build();
    let reference = SnapshotRef::branch(snapshot.id());
    [TableUpdate::AddSnapshot { snapshot }, TableUpdate::SetSnapshotRef { name: MAIN_BRANCH.into(), reference }]
}

#[track_caller]
pub(crate) fn assert_fails<T: Debug>(result: Result<T>, kind: ErrorKind, says: &str) {
    let error = result.unwrap_err();
    assert!(error.kind() == kind && error.to_string().contains(says), "expected {kind:?} with {says:?}: {error:?}");
}
