//! The state of a table's rows at one time.

use std::fmt;
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_json::value::{RawValue, to_raw_value};

use super::Summary;
use super::summary::NO_SUMMARY;
use crate::ambient::now_ms;
use crate::internal::Extra;
use crate::{SchemaId, SnapshotId};

/// The state of a table's rows at one time. Cheap to clone: all versions of a table share their snapshots.
#[derive(Clone)]
pub struct Snapshot(Arc<Shared>);

struct Shared {
    fields: Fields,
    /// Every commit writes every snapshot again, so each is turned into text only once.
    json: OnceLock<Option<Box<RawValue>>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Fields {
    #[serde(skip_serializing_if = "Option::is_none")]
    sequence_number: Option<i64>,
    snapshot_id: SnapshotId,
    #[serde(skip_serializing_if = "Option::is_none")]
    parent_snapshot_id: Option<SnapshotId>,
    timestamp_ms: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    summary: Option<Summary>,
    #[serde(skip_serializing_if = "Option::is_none")]
    manifest_list: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    manifests: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    schema_id: Option<SchemaId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    first_row_id: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    added_rows: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    key_id: Option<String>,
    #[serde(flatten)]
    extra: Extra,
}

impl Snapshot {
    /// Starts a snapshot dated now, with no parent, and with sequence number 0 as format 1 has it.
    pub fn builder(id: SnapshotId, manifest_list: impl Into<String>, summary: Summary) -> SnapshotBuilder {
        SnapshotBuilder(Fields {
            sequence_number: None,
            snapshot_id: id,
            parent_snapshot_id: None,
            timestamp_ms: now_ms(),
            summary: Some(summary),
            manifest_list: Some(manifest_list.into()),
            manifests: None,
            schema_id: None,
            first_row_id: None,
            added_rows: None,
            key_id: None,
            extra: Extra::default(),
        })
    }

    fn new(fields: Fields) -> Self {
        Self(Arc::new(Shared { fields, json: OnceLock::new() }))
    }

    /// The same snapshot with another summary.
    #[doc(hidden)]
    #[must_use]
    pub fn with_summary(&self, summary: Summary) -> Self {
        Self::new(Fields { summary: Some(summary), ..self.0.fields.clone() })
    }

    /// The id.
    pub fn id(&self) -> SnapshotId {
        self.0.fields.snapshot_id
    }

    /// The snapshot that this one was made from, which may have expired since.
    pub fn parent_id(&self) -> Option<SnapshotId> {
        self.0.fields.parent_snapshot_id.filter(|parent| *parent != NO_SNAPSHOT)
    }

    /// The snapshot's place in the order of changes. It is 0 for all that were written under format 1.
    pub fn sequence_number(&self) -> i64 {
        self.0.fields.sequence_number.unwrap_or(0)
    }

    /// When the snapshot was made, in milliseconds since the Unix epoch, by its writer's clock.
    pub fn timestamp_ms(&self) -> i64 {
        self.0.fields.timestamp_ms
    }

    /// The operation and the writer's notes. Empty if the writer gave none.
    pub fn summary(&self) -> &Summary {
        self.0.fields.summary.as_ref().unwrap_or(&NO_SUMMARY)
    }

    /// The location of the manifest list. An old v1 snapshot has [`inline_manifests`](Self::inline_manifests) instead.
    pub fn manifest_list(&self) -> Option<&str> {
        self.0.fields.manifest_list.as_deref()
    }

    /// The locations of the manifests, for a snapshot that has no manifest list.
    pub fn inline_manifests(&self) -> &[String] {
        self.0.fields.manifests.as_deref().unwrap_or_default()
    }

    /// The schema that was current when the snapshot was made.
    pub fn schema_id(&self) -> Option<SchemaId> {
        self.0.fields.schema_id
    }

    /// The first row id that the snapshot assigned. Snapshots from before format 3 have none.
    pub fn first_row_id(&self) -> Option<i64> {
        self.0.fields.first_row_id
    }

    /// How many row ids the snapshot took, which can be more than the rows that it added.
    pub fn added_rows(&self) -> Option<i64> {
        self.0.fields.added_rows
    }

    /// The key that the manifest list is encrypted with.
    pub fn key_id(&self) -> Option<&str> {
        self.0.fields.key_id.as_deref()
    }

    pub(super) fn has_summary(&self) -> bool {
        self.0.fields.summary.is_some()
    }

    pub(super) fn cached_json(&self) -> Option<&RawValue> {
        self.0.json.get_or_init(|| to_raw_value(&self.0.fields).ok()).as_deref()
    }
}

/// What Java writes for "no snapshot" in formats 1 and 2.
pub(super) const NO_SNAPSHOT: SnapshotId = SnapshotId(-1);

/// A [`Snapshot`] in the making, from [`Snapshot::builder`]. It is checked when it is added to a table.
#[derive(Clone, Debug)]
#[must_use]
pub struct SnapshotBuilder(Fields);

impl SnapshotBuilder {
    /// Sets the snapshot that this one is made from.
    pub fn parent_id(mut self, parent: impl Into<Option<SnapshotId>>) -> Self {
        self.0.parent_snapshot_id = parent.into();
        self
    }

    /// Sets the sequence number: the table's [`next_sequence_number`](super::TableMetadata::next_sequence_number).
    pub fn sequence_number(mut self, number: i64) -> Self {
        self.0.sequence_number = Some(number).filter(|number| *number != 0);
        self
    }

    /// Sets the time, in milliseconds since the Unix epoch.
    pub fn timestamp_ms(mut self, timestamp_ms: i64) -> Self {
        self.0.timestamp_ms = timestamp_ms;
        self
    }

    /// Records the table's current schema.
    pub fn schema_id(mut self, id: SchemaId) -> Self {
        self.0.schema_id = Some(id);
        self
    }

    /// Takes `added_rows` row ids, starting at the table's [`next_row_id`](super::TableMetadata::next_row_id).
    /// Format 3 needs this, and earlier ones refuse it.
    pub fn row_range(mut self, first_row_id: i64, added_rows: i64) -> Self {
        (self.0.first_row_id, self.0.added_rows) = (Some(first_row_id), Some(added_rows));
        self
    }

    /// The snapshot.
    pub fn build(self) -> Snapshot {
        Snapshot::new(self.0)
    }
}

impl PartialEq for Snapshot {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.0.fields == other.0.fields
    }
}

impl Eq for Snapshot {}

impl fmt::Debug for Snapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Snapshot").field(&self.0.fields).finish()
    }
}

impl Serialize for Snapshot {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.fields.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Snapshot {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut fields = Fields::deserialize(deserializer)?;
        // The spec forbids both together, and the list is what engines read.
        fields.manifests.take_if(|_| fields.manifest_list.is_some());
        if fields.manifest_list.is_none() && fields.manifests.is_none() {
            return Err(de::Error::custom(format_args!("snapshot {} has no manifest-list", fields.snapshot_id)));
        }
        Ok(Self::new(fields))
    }
}
