//! One version of a table's metadata, and the questions that it answers.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use uuid::Uuid;

use super::counters::Lagging;
use super::{
    EncryptionKey, MAIN_BRANCH, MetadataLogEntry, PartitionStatisticsFile, Snapshot, SnapshotLogEntry, SnapshotRef,
    StatisticsFile, file, properties,
};
use crate::internal::Extra;
use crate::{
    Error, Field, FieldId, FormatVersion, NameMapping, PartitionSpec, Result, Schema, SchemaId, SnapshotId, SortOrder,
    SortOrderId, SpecId, StructType, Transform,
};

/// One version of a table's metadata, of format 1, 2 or 3.
///
/// It never changes: [`apply`](Self::apply) returns the next version, which shares this one's snapshots and schemas.
/// JSON fields, properties, operations and transforms that are not understood are kept, and written back.
///
/// ```
/// use sastrugi_spec::table::{MAIN_BRANCH, Operation, Snapshot, SnapshotRef, Summary, TableMetadata};
/// use sastrugi_spec::update::TableUpdate;
/// use sastrugi_spec::{Field, Schema, Type};
///
/// let schema = Schema::new([Field::required(1, "id", Type::Long)])?;
/// let empty = TableMetadata::builder("s3://lake/orders", schema).build()?;
///
/// let id = empty.new_snapshot_id();
/// let snapshot = Snapshot::builder(id, "s3://lake/orders/metadata/list.avro", Summary::new(Operation::Append))
///     .sequence_number(empty.next_sequence_number())
///     .build();
/// let next = empty.apply(&[
///     TableUpdate::AddSnapshot { snapshot },
///     TableUpdate::SetSnapshotRef { name: MAIN_BRANCH.into(), reference: SnapshotRef::branch(id) },
/// ])?;
///
/// let reloaded = TableMetadata::from_bytes(&next.to_bytes()?)?;
/// assert_eq!(reloaded.current_snapshot().map(Snapshot::id), Some(id));
/// # Ok::<(), sastrugi_spec::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TableMetadata {
    pub(super) format_version: FormatVersion,
    pub(super) uuid: Option<Uuid>,
    pub(super) location: String,
    pub(super) last_sequence_number: i64,
    pub(super) last_updated_ms: i64,
    pub(super) last_column_id: FieldId,
    pub(super) last_partition_id: FieldId,
    pub(super) next_row_id: i64,
    pub(super) lagging: Lagging,
    pub(super) schemas: Vec<Schema>,
    pub(super) current_schema: Schema,
    pub(super) specs: Vec<PartitionSpec>,
    pub(super) default_spec: PartitionSpec,
    pub(super) sort_orders: Vec<SortOrder>,
    pub(super) default_sort_order: SortOrder,
    pub(super) properties: Arc<BTreeMap<String, String>>,
    pub(super) snapshots: Vec<Snapshot>,
    /// Where each snapshot stands in `snapshots`.
    pub(super) snapshot_positions: HashMap<SnapshotId, usize>,
    /// Includes the main branch, if there is a current snapshot.
    pub(super) refs: Arc<BTreeMap<String, SnapshotRef>>,
    pub(super) snapshot_log: Vec<SnapshotLogEntry>,
    pub(super) metadata_log: Vec<MetadataLogEntry>,
    pub(super) statistics: Vec<StatisticsFile>,
    pub(super) partition_statistics: Vec<PartitionStatisticsFile>,
    pub(super) encryption_keys: Vec<EncryptionKey>,
    pub(super) extra: Extra,
}

impl TableMetadata {
    /// The same, with every schema [folding unquoted names](Schema::with_identifier_case) so.
    #[must_use]
    #[doc(hidden)]
    pub fn with_identifier_case(self, case: crate::IdentifierCase) -> Self {
        let schemas = self.schemas.into_iter().map(|schema| schema.with_identifier_case(case)).collect();
        Self { schemas, current_schema: self.current_schema.with_identifier_case(case), ..self }
    }

    /// The format version.
    pub fn format_version(&self) -> FormatVersion {
        self.format_version
    }

    /// What tells this table from any other, even of the same name. An early v1 table has none until it is changed.
    pub fn uuid(&self) -> Option<Uuid> {
        self.uuid
    }

    /// The folder under which new files go by default.
    pub fn location(&self) -> &str {
        &self.location
    }

    /// The folder for new manifests, manifest lists and metadata files, with no slash at its end.
    pub fn metadata_folder(&self) -> String {
        properties::metadata_folder(&self.properties, &self.location)
    }

    /// An unused location for [`to_bytes`](Self::to_bytes), as the table's metadata file number `version`.
    pub fn new_file_location(&self, version: u64) -> String {
        file::new_location(&self.properties, &self.location, version)
    }

    /// When this version was made, in milliseconds since the Unix epoch.
    pub fn last_updated_ms(&self) -> i64 {
        self.last_updated_ms
    }

    /// The table's properties.
    pub fn properties(&self) -> &BTreeMap<String, String> {
        &self.properties
    }

    /// One property.
    pub fn property(&self, key: &str) -> Option<&str> {
        self.properties.get(key).map(String::as_str)
    }

    /// The schema that writers use.
    pub fn current_schema(&self) -> &Schema {
        &self.current_schema
    }

    /// The schema with this id.
    pub fn schema(&self, id: SchemaId) -> Option<&Schema> {
        self.schemas.iter().find(|schema| schema.id() == id)
    }

    /// Every schema that the table keeps. Ids can have gaps.
    pub fn schemas(&self) -> &[Schema] {
        &self.schemas
    }

    /// The highest id that any column ever had.
    pub fn last_column_id(&self) -> FieldId {
        self.last_column_id
    }

    /// The field with this id in the current schema, or else in the newest schema that has it.
    pub fn find_field(&self, id: FieldId) -> Option<&Field> {
        self.current_schema.field(id).or_else(|| {
            let holders = self.schemas.iter().filter_map(|schema| Some((schema.id(), schema.field(id)?)));
            holders.max_by_key(|(schema_id, _)| *schema_id).map(|(_, field)| field)
        })
    }

    /// The mapping for data files that have no field ids. Fails if the property that holds it does not parse.
    pub fn name_mapping(&self) -> Result<Option<NameMapping>> {
        let mapping = self.property(properties::NAME_MAPPING).map(str::parse::<NameMapping>).transpose();
        mapping.map_err(|error| error.context(format_args!("table property {}", properties::NAME_MAPPING)))
    }

    /// The partition spec that writers use.
    pub fn default_spec(&self) -> &PartitionSpec {
        &self.default_spec
    }

    /// The partition spec with this id.
    pub fn spec(&self, id: SpecId) -> Option<&PartitionSpec> {
        self.specs.iter().find(|spec| spec.id() == id)
    }

    /// Every partition spec that the table keeps. Ids can have gaps.
    pub fn specs(&self) -> &[PartitionSpec] {
        &self.specs
    }

    /// The highest id that any partition field ever had, or 999.
    pub fn last_partition_id(&self) -> FieldId {
        self.last_partition_id
    }

    /// The id that a partition field must take again, if the table ever had `transform` of this column. Format 1
    /// numbers fields by position instead, so it gives `None`.
    #[doc(hidden)]
    pub fn partition_field_id(&self, source_id: FieldId, transform: &Transform) -> Option<FieldId> {
        let mut fields = self.specs.iter().rev().flat_map(PartitionSpec::fields);
        let earlier = fields.find(|field| field.source_id() == Some(source_id) && field.transform() == transform)?;
        (self.format_version > FormatVersion::V1).then(|| earlier.id())
    }

    /// The struct that the partitions of `spec` make. A field keeps its place even if its column was dropped.
    pub fn partition_type(&self, spec: &PartitionSpec) -> StructType {
        spec.partition_type(|id| self.find_field(id).map(Field::ty))
    }

    /// The sort order that writers should use.
    pub fn default_sort_order(&self) -> &SortOrder {
        &self.default_sort_order
    }

    /// The sort order with this id.
    pub fn sort_order(&self, id: SortOrderId) -> Option<&SortOrder> {
        self.sort_orders.iter().find(|order| order.id() == id)
    }

    /// Every sort order that the table keeps.
    pub fn sort_orders(&self) -> &[SortOrder] {
        &self.sort_orders
    }

    /// The head of the main branch. A table that was never written to has none.
    pub fn current_snapshot(&self) -> Option<&Snapshot> {
        self.snapshot_by_ref(MAIN_BRANCH)
    }

    /// The snapshot with this id.
    pub fn snapshot(&self, id: SnapshotId) -> Option<&Snapshot> {
        self.snapshots.get(*self.snapshot_positions.get(&id)?)
    }

    /// Every snapshot that has not expired, on any branch or on none.
    pub fn snapshots(&self) -> &[Snapshot] {
        &self.snapshots
    }

    /// The snapshot that a branch or a tag points at.
    pub fn snapshot_by_ref(&self, name: &str) -> Option<&Snapshot> {
        self.snapshot(self.refs.get(name)?.snapshot_id())
    }

    /// The snapshot that was current at a time, going by the snapshot log. `None` if the log starts later, or that
    /// snapshot has expired.
    pub fn snapshot_as_of_ms(&self, timestamp_ms: i64) -> Option<&Snapshot> {
        // Writers' clocks differ, so the log is not always in order.
        let earlier = self.snapshot_log.iter().filter(|entry| entry.timestamp_ms() <= timestamp_ms);
        self.snapshot(earlier.max_by_key(|entry| entry.timestamp_ms())?.snapshot_id())
    }

    /// A snapshot, its parent, and so on back to the first that has expired.
    pub fn ancestors(&self, id: SnapshotId) -> impl Iterator<Item = &Snapshot> {
        // The bound ends a cycle, which damaged metadata can have.
        std::iter::successors(self.snapshot(id), |child| self.snapshot(child.parent_id()?)).take(self.snapshots.len())
    }

    /// The branches and tags by name. The main branch is there whenever the table has a current snapshot.
    pub fn refs(&self) -> &BTreeMap<String, SnapshotRef> {
        &self.refs
    }

    /// A random, positive id that none of the table's snapshots has.
    pub fn new_snapshot_id(&self) -> SnapshotId {
        loop {
            // Each half of a v4 uuid has fixed bits where the other has random ones.
            let (high, low) = crate::ambient::new_uuid().as_u64_pair();
            let id = SnapshotId((high ^ low).cast_signed() & i64::MAX);
            if id.0 > 0 && self.snapshot(id).is_none() {
                return id;
            }
        }
    }

    /// The highest sequence number that any snapshot ever had.
    pub fn last_sequence_number(&self) -> i64 {
        self.last_sequence_number
    }

    /// The sequence number for a new snapshot, which in format 1 is always 0.
    pub fn next_sequence_number(&self) -> i64 {
        if self.format_version == FormatVersion::V1 { 0 } else { self.last_sequence_number.saturating_add(1) }
    }

    /// The first row id for a new snapshot. Only format 3 has row ids.
    pub fn next_row_id(&self) -> Option<i64> {
        (self.format_version >= FormatVersion::V3).then_some(self.next_row_id)
    }

    /// The changes of the current snapshot, in the order that they were made.
    pub fn snapshot_log(&self) -> &[SnapshotLogEntry] {
        &self.snapshot_log
    }

    /// The latest of the table's earlier metadata files, oldest first.
    pub fn metadata_log(&self) -> &[MetadataLogEntry] {
        &self.metadata_log
    }

    /// The statistics files of the table's snapshots.
    pub fn statistics(&self) -> &[StatisticsFile] {
        &self.statistics
    }

    /// The partition statistics files of the table's snapshots.
    pub fn partition_statistics(&self) -> &[PartitionStatisticsFile] {
        &self.partition_statistics
    }

    /// The wrapped keys of an encrypted table.
    pub fn encryption_keys(&self) -> &[EncryptionKey] {
        &self.encryption_keys
    }

    /// Fails with [`ErrorKind::Unsupported`](crate::ErrorKind::Unsupported) if the table is encrypted: its files would
    /// not decode, and new ones would be written in the clear.
    #[doc(hidden)]
    pub fn ensure_not_encrypted(&self) -> Result<()> {
        if self.properties.contains_key(properties::ENCRYPTION_KEY_ID)
            || !self.encryption_keys.is_empty()
            || self.current_snapshot().is_some_and(|snapshot| snapshot.key_id().is_some())
        {
            return Err(Error::unsupported("table encryption").context("the table is encrypted"));
        }
        Ok(())
    }
}

pub(super) fn positions(snapshots: &[Snapshot]) -> HashMap<SnapshotId, usize> {
    snapshots.iter().enumerate().map(|(position, snapshot)| (snapshot.id(), position)).collect()
}
