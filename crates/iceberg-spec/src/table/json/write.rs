//! Writing table metadata, with the fields that its format version calls for.

use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};
use serde_json::value::RawValue;

use crate::table::snapshot::NO_SNAPSHOT;
use crate::table::{Snapshot, TableMetadata, file};
use crate::{FormatVersion, Result};

impl TableMetadata {
    /// The contents of a metadata file: JSON, compressed with gzip if `write.metadata.compression-codec` says so.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        const LOG_ENTRY_BYTES: usize = 256;
        let Some(snapshots) = self.snapshots.iter().map(Snapshot::cached_json).collect::<Option<Vec<&RawValue>>>()
        else {
            return file::pack(self, &self.properties, 0);
        };
        let logs = (self.snapshot_log.len() + self.metadata_log.len()) * LOG_ENTRY_BYTES;
        let size_hint = snapshots.iter().map(|json| json.get().len()).sum::<usize>() + logs;
        file::pack(&Document { table: self, snapshots: &snapshots }, &self.properties, size_hint)
    }
}

impl Serialize for TableMetadata {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Document { table: self, snapshots: &self.snapshots }.serialize(serializer)
    }
}

/// A table with its snapshots as they are, or as text, which only a JSON serializer can take.
struct Document<'a, T> {
    table: &'a TableMetadata,
    snapshots: &'a [T],
}

impl<T: Serialize> Serialize for Document<'_, T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (table, version) = (self.table, self.table.format_version);
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("format-version", &version)?;
        if let Some(uuid) = table.uuid {
            map.serialize_entry("table-uuid", &uuid)?;
        }
        map.serialize_entry("location", &table.location)?;
        if version > FormatVersion::V1 {
            map.serialize_entry("last-sequence-number", &table.last_sequence_number)?;
        }
        map.serialize_entry("last-updated-ms", &table.last_updated_ms)?;
        map.serialize_entry("last-column-id", &table.last_column_id)?;
        if version == FormatVersion::V1 {
            map.serialize_entry("schema", &table.current_schema)?;
            map.serialize_entry("partition-spec", table.default_spec.fields())?;
        }
        map.serialize_entry("current-schema-id", &table.current_schema.id())?;
        map.serialize_entry("schemas", &table.schemas)?;
        map.serialize_entry("default-spec-id", &table.default_spec.id())?;
        map.serialize_entry("partition-specs", &table.specs)?;
        map.serialize_entry("last-partition-id", &table.last_partition_id)?;
        map.serialize_entry("default-sort-order-id", &table.default_sort_order.id())?;
        map.serialize_entry("sort-orders", &table.sort_orders)?;
        map.serialize_entry("properties", &table.properties)?;
        // Some readers of formats 1 and 2 need the field even when there is no snapshot.
        let placeholder = (version < FormatVersion::V3).then_some(NO_SNAPSHOT);
        if let Some(id) = table.current_snapshot().map(Snapshot::id).or(placeholder) {
            map.serialize_entry("current-snapshot-id", &id)?;
        }
        if let Some(next_row_id) = table.next_row_id() {
            map.serialize_entry("next-row-id", &next_row_id)?;
        }
        if !table.encryption_keys.is_empty() {
            map.serialize_entry("encryption-keys", &table.encryption_keys)?;
        }
        map.serialize_entry("refs", &table.refs)?;
        map.serialize_entry("snapshots", self.snapshots)?;
        map.serialize_entry("statistics", &table.statistics)?;
        map.serialize_entry("partition-statistics", &table.partition_statistics)?;
        map.serialize_entry("snapshot-log", &table.snapshot_log)?;
        map.serialize_entry("metadata-log", &table.metadata_log)?;
        table.extra.write(&mut map)?;
        map.end()
    }
}
