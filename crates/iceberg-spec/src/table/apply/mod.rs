//! Applying updates to table metadata.

mod definition;
mod snapshots;

use std::collections::HashSet;
use std::sync::Arc;

use uuid::Uuid;

use super::{EncryptionKey, MetadataLogEntry, SnapshotLogEntry, TableMetadata, properties};
use crate::ambient::{new_uuid, now_ms};
use crate::internal::Extra;
use crate::update::{TableUpdate, checked_location};
use crate::{
    Error, FieldId, FormatVersion, PartitionSpec, Result, Schema, SchemaId, SnapshotId, SortOrder, SortOrderId, SpecId,
};

const DEFAULT_PREVIOUS_VERSIONS: usize = 100;

impl TableMetadata {
    /// The version that results from `updates`, applied in order. Its `last_updated_ms` is later than this one's.
    ///
    /// # Errors
    /// [`Conflict`](crate::ErrorKind::Conflict) for a snapshot whose sequence number or row ids another commit has
    /// taken, which can be made again on this version. [`InvalidInput`](crate::ErrorKind::InvalidInput) for any other
    /// update that the format does not allow.
    pub fn apply(&self, updates: &[TableUpdate]) -> Result<Self> {
        Draft::new(self.clone()).apply(updates)
    }

    /// As [`apply`](Self::apply), for the catalog that writes the next file: `location`, the file that holds this
    /// version, joins the metadata log, which is cut to `write.metadata.previous-versions-max` entries.
    pub fn next_version(&self, location: &str, updates: &[TableUpdate]) -> Result<Self> {
        let mut next = self.apply(updates)?;
        let key = properties::METADATA_PREVIOUS_VERSIONS_MAX;
        let kept = properties::retained(&next.properties, key, DEFAULT_PREVIOUS_VERSIONS);
        next.metadata_log.push(MetadataLogEntry::new(self.last_updated_ms, location));
        next.metadata_log.drain(..next.metadata_log.len().saturating_sub(kept));
        Ok(next)
    }
}

/// The next version while updates are applied to it, and what they have done so far.
pub(super) struct Draft {
    table: TableMetadata,
    /// The schema, spec and order that were current at the start.
    original: (Schema, PartitionSpec, SortOrder),
    original_snapshot: Option<SnapshotId>,
    last_schema: Option<SchemaId>,
    last_spec: Option<SpecId>,
    last_sort_order: Option<SortOrderId>,
    removed_schemas: HashSet<SchemaId>,
    added_snapshots: HashSet<SnapshotId>,
    removed_snapshots: HashSet<SnapshotId>,
}

impl Draft {
    fn new(mut table: TableMetadata) -> Self {
        // Java refuses to load a file that is dated before its own logs, so a slow clock must not turn time back.
        let last_logged = table.snapshot_log.last().map_or(i64::MIN, SnapshotLogEntry::timestamp_ms);
        table.last_updated_ms = now_ms().max(table.last_updated_ms.max(last_logged).saturating_add(1));
        table.lagging = Default::default();
        Self {
            original: (table.current_schema.clone(), table.default_spec.clone(), table.default_sort_order.clone()),
            original_snapshot: table.current_snapshot().map(super::Snapshot::id),
            table,
            last_schema: None,
            last_spec: None,
            last_sort_order: None,
            removed_schemas: HashSet::new(),
            added_snapshots: HashSet::new(),
            removed_snapshots: HashSet::new(),
        }
    }

    /// A table that does not exist yet. Its current schema and default spec are placeholders that no list holds.
    pub(super) fn blank(format_version: FormatVersion) -> Result<Self> {
        Ok(Self::new(TableMetadata {
            format_version,
            uuid: None,
            location: String::new(),
            last_sequence_number: 0,
            last_updated_ms: 0,
            last_column_id: FieldId(0),
            last_partition_id: FieldId(PartitionSpec::FIRST_FIELD_ID.0 - 1),
            next_row_id: 0,
            lagging: Default::default(),
            schemas: Vec::new(),
            current_schema: Schema::new([])?.with_id(i32::MIN),
            specs: Vec::new(),
            default_spec: PartitionSpec::default().with_id(i32::MIN),
            sort_orders: Vec::new(),
            default_sort_order: SortOrder::default(),
            properties: Arc::default(),
            snapshots: Vec::new(),
            snapshot_positions: Default::default(),
            refs: Arc::default(),
            snapshot_log: Vec::new(),
            metadata_log: Vec::new(),
            statistics: Vec::new(),
            partition_statistics: Vec::new(),
            encryption_keys: Vec::new(),
            extra: Extra::default(),
        }))
    }

    pub(super) fn apply(mut self, updates: &[TableUpdate]) -> Result<TableMetadata> {
        updates.iter().try_for_each(|update| self.update(update))?;
        checked_location(&self.table.location)?;
        self.settle_definition()?;
        self.settle_snapshot_log()?;
        self.table.uuid.get_or_insert_with(new_uuid);
        Ok(self.table)
    }

    fn update(&mut self, update: &TableUpdate) -> Result<()> {
        match update {
            TableUpdate::AssignUuid { uuid } => self.assign_uuid(*uuid)?,
            TableUpdate::UpgradeFormatVersion { format_version } => self.upgrade(*format_version)?,
            TableUpdate::AddSchema { schema } => self.add_schema(schema)?,
            TableUpdate::SetCurrentSchema { schema_id } => self.set_current_schema(*schema_id)?,
            TableUpdate::RemoveSchemas { schema_ids } => self.remove_schemas(schema_ids)?,
            TableUpdate::AddSpec { spec } => self.add_spec(spec)?,
            TableUpdate::SetDefaultSpec { spec_id } => self.set_default_spec(*spec_id)?,
            TableUpdate::RemovePartitionSpecs { spec_ids } => self.remove_specs(spec_ids)?,
            TableUpdate::AddSortOrder { sort_order } => self.add_sort_order(sort_order)?,
            TableUpdate::SetDefaultSortOrder { sort_order_id } => self.set_default_sort_order(*sort_order_id)?,
            TableUpdate::AddSnapshot { snapshot } => self.add_snapshot(snapshot)?,
            TableUpdate::RemoveSnapshots { snapshot_ids } => self.remove_snapshots(snapshot_ids),
            TableUpdate::SetSnapshotRef { name, reference } => self.set_ref(name, reference)?,
            TableUpdate::RemoveSnapshotRef { name } => drop(Arc::make_mut(&mut self.table.refs).remove(name)),
            TableUpdate::SetLocation { location } => self.table.location = checked_location(location)?,
            TableUpdate::SetProperties { updates } => {
                properties::validate(updates)?;
                Arc::make_mut(&mut self.table.properties).extend(updates.clone());
            }
            TableUpdate::RemoveProperties { removals } => {
                let properties = Arc::make_mut(&mut self.table.properties);
                removals.iter().for_each(|key| drop(properties.remove(key)));
            }
            TableUpdate::SetStatistics { statistics } => {
                self.require_snapshot(statistics.snapshot_id(), "set statistics")?;
                self.table.statistics.retain(|file| file.snapshot_id() != statistics.snapshot_id());
                self.table.statistics.push(statistics.clone());
            }
            TableUpdate::RemoveStatistics { snapshot_id } => {
                self.table.statistics.retain(|file| file.snapshot_id() != *snapshot_id);
            }
            TableUpdate::SetPartitionStatistics { partition_statistics: statistics } => {
                self.require_snapshot(statistics.snapshot_id(), "set partition statistics")?;
                self.table.partition_statistics.retain(|file| file.snapshot_id() != statistics.snapshot_id());
                self.table.partition_statistics.push(statistics.clone());
            }
            TableUpdate::RemovePartitionStatistics { snapshot_id } => {
                self.table.partition_statistics.retain(|file| file.snapshot_id() != *snapshot_id);
            }
            TableUpdate::AddEncryptionKey { encryption_key } => self.add_key(encryption_key)?,
            TableUpdate::RemoveEncryptionKey { key_id } => self.table.encryption_keys.retain(|k| k.key_id() != key_id),
        }
        Ok(())
    }

    fn assign_uuid(&mut self, uuid: Uuid) -> Result<()> {
        match *self.table.uuid.get_or_insert(uuid) {
            kept if kept == uuid => Ok(()),
            kept => Err(Error::invalid(format_args!("cannot change the table's uuid from {kept} to {uuid}"))),
        }
    }

    fn upgrade(&mut self, version: FormatVersion) -> Result<()> {
        let current = self.table.format_version;
        if version < current {
            return Err(Error::invalid(format_args!("cannot go back from format version {current} to {version}")));
        }
        self.table.format_version = version;
        Ok(())
    }

    fn add_key(&mut self, key: &EncryptionKey) -> Result<()> {
        self.require_v3("an encryption key")?;
        match self.table.encryption_keys.iter().find(|known| known.key_id() == key.key_id()) {
            None => self.table.encryption_keys.push(key.clone()),
            Some(known) if known == key => {}
            Some(_) => {
                return Err(Error::invalid(format_args!("another encryption key has the id {:?}", key.key_id())));
            }
        }
        Ok(())
    }

    fn require_v3(&self, feature: &str) -> Result<()> {
        match self.table.format_version {
            version if version >= FormatVersion::V3 => Ok(()),
            version => {
                Err(Error::invalid(format_args!("{feature} needs format version 3, and the table has {version}")))
            }
        }
    }
}
