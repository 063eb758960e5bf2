//! Reading table metadata, in every form that writers have given it.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use serde::{Deserialize, Deserializer, de};
use uuid::Uuid;

use crate::internal::Extra;
use crate::table::counters::Lagging;
use crate::table::file::{self, Identity, distinct, or_default, strings};
use crate::table::metadata::positions;
use crate::table::snapshot::NO_SNAPSHOT;
use crate::table::{
    EncryptionKey, MAIN_BRANCH, MetadataLogEntry, PartitionStatisticsFile, Snapshot, SnapshotLogEntry, SnapshotRef,
    StatisticsFile, TableMetadata,
};
use crate::{
    Error, FieldId, FormatVersion, PartitionField, PartitionSpec, Result, Schema, SchemaId, SnapshotId, SortOrder,
    SortOrderId, SpecId,
};

impl TableMetadata {
    /// Reads a metadata file: JSON, plain or compressed with gzip or zstd.
    ///
    /// # Errors
    /// [`Unsupported`](crate::ErrorKind::Unsupported) for a newer format version, whatever else the file holds.
    /// [`CorruptFile`](crate::ErrorKind::CorruptFile) if it does not parse, contradicts itself, or is larger than
    /// [`MAX_METADATA_BYTES`](crate::limits::MAX_METADATA_BYTES).
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let text = file::unpack(bytes)?;
        match serde_json::from_slice::<Document>(&text) {
            Ok(document) => document.resolve().map_err(|error| error.context(INVALID)),
            Err(error) => {
                let identity = Identity::of(&text);
                if identity.view_uuid.is_some() {
                    return Err(Error::invalid("this is the metadata of a view, not of a table"));
                }
                identity.format_version.map(FormatVersion::try_from).transpose()?;
                Err(file::with_json_cause(Error::corrupt(INVALID), error))
            }
        }
    }
}

const INVALID: &str = "invalid table metadata";

/// For metadata inside another document. [`TableMetadata::from_bytes`] gives more telling errors.
impl<'de> Deserialize<'de> for TableMetadata {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Document::deserialize(deserializer)?.resolve().map_err(de::Error::custom)
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case", expecting = "an object")]
struct Document {
    format_version: FormatVersion,
    table_uuid: Option<Uuid>,
    location: String,
    last_sequence_number: Option<i64>,
    last_updated_ms: i64,
    last_column_id: FieldId,
    last_partition_id: Option<FieldId>,
    next_row_id: Option<i64>,
    schema: Option<Schema>,
    #[serde(default, deserialize_with = "or_default")]
    schemas: Vec<Schema>,
    current_schema_id: Option<SchemaId>,
    partition_spec: Option<Vec<PartitionField>>,
    #[serde(default, deserialize_with = "or_default")]
    partition_specs: Vec<PartitionSpec>,
    default_spec_id: Option<SpecId>,
    #[serde(default, deserialize_with = "or_default")]
    sort_orders: Vec<SortOrder>,
    default_sort_order_id: Option<SortOrderId>,
    #[serde(default, deserialize_with = "strings")]
    properties: BTreeMap<String, String>,
    current_snapshot_id: Option<SnapshotId>,
    #[serde(default, deserialize_with = "or_default")]
    snapshots: Vec<Snapshot>,
    #[serde(default, deserialize_with = "or_default")]
    refs: BTreeMap<String, SnapshotRef>,
    #[serde(default, deserialize_with = "or_default")]
    snapshot_log: Vec<SnapshotLogEntry>,
    #[serde(default, deserialize_with = "or_default")]
    metadata_log: Vec<MetadataLogEntry>,
    #[serde(default, deserialize_with = "or_default")]
    statistics: Vec<StatisticsFile>,
    #[serde(default, deserialize_with = "or_default")]
    partition_statistics: Vec<PartitionStatisticsFile>,
    #[serde(default, deserialize_with = "or_default")]
    encryption_keys: Vec<EncryptionKey>,
    #[serde(flatten)]
    extra: Extra,
}

impl Document {
    fn resolve(mut self) -> Result<TableMetadata> {
        let current_schema = self.current_schema()?;
        let default_spec = self.default_spec()?;
        let default_sort_order = self.default_sort_order()?;
        self.link_refs()?;
        if self.format_version >= FormatVersion::V3 && self.next_row_id.is_none() {
            return Err(missing("next-row-id"));
        }

        let mut lagging = Lagging::default();
        let columns = self.schemas.iter().map(Schema::highest_field_id);
        let partition_fields = self.partition_specs.iter().flat_map(PartitionSpec::fields).map(PartitionField::id);
        let sequence_numbers = self.snapshots.iter().map(Snapshot::sequence_number);
        let row_ids = self.snapshots.iter().filter_map(|it| it.first_row_id()?.checked_add(it.added_rows()?));
        let stated_row_id = self.next_row_id.filter(|_| self.format_version >= FormatVersion::V3);
        let no_partition_field = FieldId(PartitionSpec::FIRST_FIELD_ID.0 - 1);

        Ok(TableMetadata {
            format_version: self.format_version,
            uuid: self.table_uuid,
            location: self.location,
            last_sequence_number: lagging.raise(
                "last-sequence-number",
                (self.last_sequence_number, 0),
                sequence_numbers,
            ),
            last_updated_ms: self.last_updated_ms,
            last_column_id: lagging.raise("last-column-id", (Some(self.last_column_id), FieldId(0)), columns),
            last_partition_id: lagging.raise(
                "last-partition-id",
                (self.last_partition_id, no_partition_field),
                partition_fields,
            ),
            next_row_id: lagging.raise("next-row-id", (stated_row_id, 0), row_ids),
            lagging,
            schemas: self.schemas,
            current_schema,
            specs: self.partition_specs,
            default_spec,
            sort_orders: self.sort_orders,
            default_sort_order,
            properties: Arc::new(self.properties),
            snapshot_positions: positions(&self.snapshots),
            snapshots: self.snapshots,
            refs: Arc::new(self.refs),
            snapshot_log: self.snapshot_log,
            metadata_log: self.metadata_log,
            statistics: self.statistics,
            partition_statistics: self.partition_statistics,
            encryption_keys: self.encryption_keys,
            extra: self.extra,
        })
    }

    fn current_schema(&mut self) -> Result<Schema> {
        if self.schemas.is_empty() {
            let only = self.schema.clone().ok_or_else(|| missing("schemas"))?;
            let id = self.current_schema_id.unwrap_or(only.id());
            self.schemas.push(only.with_id(id));
        }
        let ids = distinct("schemas", self.schemas.iter().map(Schema::id))?;
        let same_as_legacy = |schema: &&Schema| self.schema.as_ref().is_some_and(|legacy| legacy.same_columns(schema));
        let id = (self.current_schema_id)
            .or_else(|| self.schemas.iter().rfind(same_as_legacy).map(Schema::id))
            .or_else(|| self.newest_in_v1(ids))
            .ok_or_else(|| missing("current-schema-id"))?;
        self.schemas.iter().find(|schema| schema.id() == id).cloned().ok_or_else(|| dangling("current-schema-id", id))
    }

    fn default_spec(&mut self) -> Result<PartitionSpec> {
        let id = self.default_spec_id;
        let legacy = self.partition_spec.take().map(|fields| PartitionSpec::new(id.unwrap_or_default(), fields));
        if self.partition_specs.is_empty() {
            self.partition_specs.push(legacy.clone().ok_or_else(|| missing("partition-specs"))?);
        }
        let ids = distinct("partition specs", self.partition_specs.iter().map(PartitionSpec::id))?;
        let same_as_legacy =
            |spec: &&PartitionSpec| legacy.as_ref().is_some_and(|legacy| legacy.is_equivalent_to(spec));
        let id = id
            .or_else(|| self.partition_specs.iter().rfind(same_as_legacy).map(PartitionSpec::id))
            .or_else(|| self.newest_in_v1(ids))
            .ok_or_else(|| missing("default-spec-id"))?;
        self.partition_specs.iter().find(|spec| spec.id() == id).cloned().ok_or_else(|| dangling("default-spec-id", id))
    }

    /// Only format 1 may leave out which schema or spec is the current one.
    fn newest_in_v1<Id: Ord>(&self, ids: HashSet<Id>) -> Option<Id> {
        ids.into_iter().max().filter(|_| self.format_version == FormatVersion::V1)
    }

    fn default_sort_order(&mut self) -> Result<SortOrder> {
        let unsorted = SortOrder::default();
        let id = self.default_sort_order_id.unwrap_or(unsorted.id());
        if !distinct("sort orders", self.sort_orders.iter().map(SortOrder::id))?.contains(&id) && id == unsorted.id() {
            self.sort_orders.push(unsorted);
        }
        let order = self.sort_orders.iter().find(|order| order.id() == id);
        order.cloned().ok_or_else(|| dangling("default-sort-order-id", id))
    }

    /// A reference that leads nowhere must not pass for a table with no rows.
    fn link_refs(&mut self) -> Result<()> {
        let ids = distinct("snapshots", self.snapshots.iter().map(Snapshot::id))?;
        let current = self.current_snapshot_id.filter(|id| *id != NO_SNAPSHOT);
        match (current, self.refs.get(MAIN_BRANCH).map(SnapshotRef::snapshot_id)) {
            (Some(id), _) if !ids.contains(&id) => return Err(dangling("current-snapshot-id", id)),
            (Some(id), None) => drop(self.refs.insert(MAIN_BRANCH.to_owned(), SnapshotRef::branch(id))),
            (_, Some(main)) if current != Some(main) => {
                return Err(Error::corrupt(format_args!(
                    "the main branch is at {main}, and current-snapshot-id is not"
                )));
            }
            _ => {}
        }
        match self.refs.iter().find(|(_, reference)| !ids.contains(&reference.snapshot_id())) {
            Some((name, reference)) => Err(dangling(&format!("the snapshot of {name:?}"), reference.snapshot_id())),
            None => Ok(()),
        }
    }
}

fn missing(field: &str) -> Error {
    Error::corrupt(format_args!("missing field `{field}`"))
}

fn dangling(field: &str, id: impl std::fmt::Display) -> Error {
    Error::corrupt(format_args!("{field} is {id}, which the table does not have"))
}
