//! The metadata tables that need only the metadata file.

use std::collections::HashSet;

use sastrugi_catalog::Table;
use sastrugi_spec::table::{RefKind, Snapshot, TableMetadata};
use sastrugi_spec::{Result, SnapshotId, Type, Value};

use super::rows::{Layout, Row, instant, map_of, optional, required, some};

fn id(id: impl Into<Option<SnapshotId>>) -> Option<Value> {
    id.into().map(|id| id.0.into())
}

pub(super) fn snapshots_layout() -> Result<Layout> {
    Layout::new([
        required("committed_at", Type::Timestamptz),
        required("snapshot_id", Type::Long),
        optional("parent_id", Type::Long),
        optional("operation", Type::String),
        optional("manifest_list", Type::String),
        optional("summary", map_of(Type::String, Type::String)),
    ])
}

pub(super) fn snapshots(metadata: &TableMetadata) -> Vec<Row> {
    let row = |snapshot: &Snapshot| {
        let summary = snapshot.summary().properties().iter().map(|(key, value)| (key.as_str().into(), some(&**value)));
        vec![
            instant(snapshot.timestamp_ms()),
            id(snapshot.id()),
            id(snapshot.parent_id()),
            snapshot.summary().named_operation().map(|operation| operation.as_str().into()),
            snapshot.manifest_list().map(Value::from),
            Some(Value::Map(summary.collect())),
        ]
    };
    metadata.snapshots().iter().map(row).collect()
}

pub(super) fn history_layout() -> Result<Layout> {
    Layout::new([
        required("made_current_at", Type::Timestamptz),
        required("snapshot_id", Type::Long),
        optional("parent_id", Type::Long),
        required("is_current_ancestor", Type::Boolean),
    ])
}

pub(super) fn history(metadata: &TableMetadata) -> Vec<Row> {
    let line = metadata.current_snapshot().into_iter().flat_map(|head| metadata.ancestors(head.id()));
    let ancestors: HashSet<_> = line.map(Snapshot::id).collect();
    let rows = metadata.snapshot_log().iter().map(|entry| {
        let (time, current) = (entry.timestamp_ms(), entry.snapshot_id());
        let parent = metadata.snapshot(current).and_then(Snapshot::parent_id);
        vec![instant(time), id(current), id(parent), some(ancestors.contains(&current))]
    });
    rows.collect()
}

pub(super) fn refs_layout() -> Result<Layout> {
    Layout::new([
        required("name", Type::String),
        required("type", Type::String),
        required("snapshot_id", Type::Long),
        optional("max_reference_age_in_ms", Type::Long),
        optional("min_snapshots_to_keep", Type::Int),
        optional("max_snapshot_age_in_ms", Type::Long),
    ])
}

pub(super) fn refs(metadata: &TableMetadata) -> Vec<Row> {
    let rows = metadata.refs().iter().map(|(name, reference)| {
        vec![
            some(name.as_str()),
            some(if reference.kind() == RefKind::Tag { "TAG" } else { "BRANCH" }),
            id(reference.snapshot_id()),
            reference.max_ref_age_ms().map(Value::from),
            reference.min_snapshots_to_keep().map(Value::from),
            reference.max_snapshot_age_ms().map(Value::from),
        ]
    });
    rows.collect()
}

pub(super) fn metadata_log_layout() -> Result<Layout> {
    Layout::new([
        required("timestamp", Type::Timestamptz),
        required("file", Type::String),
        optional("latest_snapshot_id", Type::Long),
        optional("latest_schema_id", Type::Int),
        optional("latest_sequence_number", Type::Long),
    ])
}

pub(super) fn metadata_log(table: &Table) -> Vec<Row> {
    let metadata = table.metadata();
    let earlier = metadata.metadata_log().iter().map(|entry| (entry.timestamp_ms(), entry.path()));
    let current = table.metadata_location().map(|file| (metadata.last_updated_ms(), file));
    let rows = earlier.chain(current).map(|(time, file)| {
        let latest = metadata.snapshot_as_of_ms(time);
        let schema = latest.and_then(Snapshot::schema_id).map(|id| id.0.into());
        vec![
            instant(time),
            some(file),
            id(latest.map(Snapshot::id)),
            schema,
            latest.map(|it| it.sequence_number().into()),
        ]
    });
    rows.collect()
}
