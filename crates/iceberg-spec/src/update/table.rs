//! The changes that a table can undergo.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::table::{EncryptionKey, PartitionStatisticsFile, Snapshot, SnapshotRef, StatisticsFile};
use crate::{FormatVersion, PartitionSpec, Schema, SchemaId, SnapshotId, SortOrder, SortOrderId, SpecId};

/// One change to a table's metadata. Removing what is not there is no error.
///
/// A schema, spec or sort order that is added gets the next free id, whichever it came with, or the id of an equal
/// one that the table has. [`LAST_ADDED`](Self::LAST_ADDED) refers to it later in the same commit.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "action", rename_all = "kebab-case", rename_all_fields = "kebab-case")]
#[non_exhaustive]
pub enum TableUpdate {
    /// Gives a uuid to a table that has none.
    AssignUuid {
        /// The uuid.
        uuid: Uuid,
    },
    /// Moves the table to a later format version.
    UpgradeFormatVersion {
        /// The version, which must not be below the table's.
        format_version: FormatVersion,
    },
    /// Adds a schema, without making it current.
    AddSchema {
        /// The schema, whose types the table's format version must have.
        schema: Schema,
    },
    /// Chooses the current schema.
    SetCurrentSchema {
        /// The schema, which the default partition spec and sort order must fit when the commit ends.
        schema_id: SchemaId,
    },
    /// Forgets schemas.
    RemoveSchemas {
        /// The schemas, none of which may be current or belong to a snapshot that is kept.
        schema_ids: Vec<SchemaId>,
    },
    /// Adds a partition spec, without making it the default.
    AddSpec {
        /// The spec. A field that the table had before must have the id that it had.
        spec: PartitionSpec,
    },
    /// Chooses the partition spec that writers use.
    SetDefaultSpec {
        /// The spec.
        spec_id: SpecId,
    },
    /// Forgets partition specs.
    RemovePartitionSpecs {
        /// The specs, which the caller has found no manifest to use.
        spec_ids: Vec<SpecId>,
    },
    /// Adds a sort order, without making it the default.
    AddSortOrder {
        /// The order.
        sort_order: SortOrder,
    },
    /// Chooses the sort order that writers use.
    SetDefaultSortOrder {
        /// The order.
        sort_order_id: SortOrderId,
    },
    /// Adds a snapshot, without moving any branch to it.
    AddSnapshot {
        /// The snapshot, with a sequence number and row ids that the table has not given out.
        snapshot: Snapshot,
    },
    /// Removes snapshots, with their statistics and the references that point at them. No file is deleted.
    RemoveSnapshots {
        /// The snapshots.
        snapshot_ids: Vec<SnapshotId>,
    },
    /// Creates or replaces a branch or a tag. Setting the main branch sets the current snapshot.
    SetSnapshotRef {
        /// The name of the branch or tag.
        #[serde(rename = "ref-name")]
        name: String,
        /// Its snapshot and all its settings.
        #[serde(flatten)]
        reference: SnapshotRef,
    },
    /// Removes a branch or a tag. Without the main branch, the table has no current snapshot.
    RemoveSnapshotRef {
        /// The name of the branch or tag.
        #[serde(rename = "ref-name")]
        name: String,
    },
    /// Changes where new files go. No file moves.
    SetLocation {
        /// The folder.
        location: String,
    },
    /// Sets properties.
    SetProperties {
        /// The keys and their new values.
        updates: BTreeMap<String, String>,
    },
    /// Removes properties.
    RemoveProperties {
        /// The keys.
        removals: Vec<String>,
    },
    /// Sets or replaces the statistics file of a snapshot.
    SetStatistics {
        /// The file.
        #[serde(flatten, with = "with_snapshot_id")]
        statistics: StatisticsFile,
    },
    /// Forgets the statistics file of a snapshot.
    RemoveStatistics {
        /// The snapshot.
        snapshot_id: SnapshotId,
    },
    /// Sets or replaces the partition statistics file of a snapshot.
    SetPartitionStatistics {
        /// The file.
        partition_statistics: PartitionStatisticsFile,
    },
    /// Forgets the partition statistics file of a snapshot.
    RemovePartitionStatistics {
        /// The snapshot.
        snapshot_id: SnapshotId,
    },
    /// Adds a wrapped key to a table of format 3.
    AddEncryptionKey {
        /// The key.
        encryption_key: EncryptionKey,
    },
    /// Removes a wrapped key.
    RemoveEncryptionKey {
        /// The key.
        key_id: String,
    },
}

impl TableUpdate {
    /// In place of an id: the schema, spec or sort order that the same commit added last.
    pub const LAST_ADDED: i32 = -1;
}

/// `set-statistics` repeats the file's snapshot id. The protocol has deprecated that, but older servers require it.
mod with_snapshot_id {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use super::{SnapshotId, StatisticsFile};

    #[derive(Serialize, Deserialize)]
    #[serde(rename_all = "kebab-case")]
    struct Fields {
        snapshot_id: Option<SnapshotId>,
        statistics: StatisticsFile,
    }

    pub(super) fn serialize<S: Serializer>(file: &StatisticsFile, serializer: S) -> Result<S::Ok, S::Error> {
        Fields { snapshot_id: Some(file.snapshot_id()), statistics: file.clone() }.serialize(serializer)
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<StatisticsFile, D::Error> {
        Fields::deserialize(deserializer).map(|fields| fields.statistics)
    }
}
