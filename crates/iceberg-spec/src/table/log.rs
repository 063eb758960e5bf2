//! A table's two histories: of its current snapshot, and of its metadata files.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::SnapshotId;
use crate::internal::Extra;

/// A change of the table's current snapshot.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct SnapshotLogEntry {
    timestamp_ms: i64,
    snapshot_id: SnapshotId,
    #[serde(flatten)]
    extra: Extra,
}

impl SnapshotLogEntry {
    pub(super) fn new(timestamp_ms: i64, snapshot_id: SnapshotId) -> Self {
        Self { timestamp_ms, snapshot_id, extra: Extra::default() }
    }

    /// When the snapshot became current, in milliseconds since the Unix epoch.
    pub fn timestamp_ms(&self) -> i64 {
        self.timestamp_ms
    }

    /// The snapshot that became current.
    pub fn snapshot_id(&self) -> SnapshotId {
        self.snapshot_id
    }
}

/// An earlier metadata file of the table.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct MetadataLogEntry {
    timestamp_ms: i64,
    metadata_file: Arc<str>,
    #[serde(flatten)]
    extra: Extra,
}

impl MetadataLogEntry {
    pub(super) fn new(timestamp_ms: i64, metadata_file: &str) -> Self {
        Self { timestamp_ms, metadata_file: metadata_file.into(), extra: Extra::default() }
    }

    /// When the file was written, in milliseconds since the Unix epoch.
    pub fn timestamp_ms(&self) -> i64 {
        self.timestamp_ms
    }

    /// The file's location.
    #[doc(alias = "metadata_file")]
    pub fn path(&self) -> &str {
        &self.metadata_file
    }
}
