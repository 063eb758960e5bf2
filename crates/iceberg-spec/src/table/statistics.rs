//! What table metadata records of statistics files.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::file::{or_default, strings};
use crate::internal::Extra;
use crate::{FieldId, SnapshotId};

/// A Puffin file of statistics about one snapshot. Cheap to clone.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct StatisticsFile {
    snapshot_id: SnapshotId,
    statistics_path: Arc<str>,
    file_size_in_bytes: u64,
    file_footer_size_in_bytes: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    key_metadata: Option<Arc<str>>,
    #[serde(default, deserialize_with = "or_default")]
    blob_metadata: Arc<[StatisticsBlob]>,
    #[serde(flatten)]
    extra: Extra,
}

impl StatisticsFile {
    /// A file at `path` that holds these blobs. Sizes are in bytes.
    pub fn new(
        snapshot_id: SnapshotId,
        path: impl AsRef<str>,
        file_size: u64,
        footer_size: u64,
        blobs: impl IntoIterator<Item = StatisticsBlob>,
    ) -> Self {
        Self {
            snapshot_id,
            statistics_path: path.as_ref().into(),
            file_size_in_bytes: file_size,
            file_footer_size_in_bytes: footer_size,
            key_metadata: None,
            blob_metadata: blobs.into_iter().collect(),
            extra: Extra::default(),
        }
    }

    /// The snapshot that the file belongs to.
    pub fn snapshot_id(&self) -> SnapshotId {
        self.snapshot_id
    }

    /// The file's location.
    pub fn path(&self) -> &str {
        &self.statistics_path
    }

    /// The file's length in bytes.
    pub fn file_size(&self) -> u64 {
        self.file_size_in_bytes
    }

    /// The length in bytes of the whole Puffin footer.
    pub fn footer_size(&self) -> u64 {
        self.file_footer_size_in_bytes
    }

    /// What decrypts the file, in base64, if it is encrypted.
    pub fn key_metadata(&self) -> Option<&str> {
        self.key_metadata.as_deref()
    }

    /// The statistics in the file.
    pub fn blobs(&self) -> &[StatisticsBlob] {
        &self.blob_metadata
    }
}

/// Leaves out the key metadata, which can be a key in the clear.
impl fmt::Debug for StatisticsFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StatisticsFile")
            .field("snapshot_id", &self.snapshot_id)
            .field("path", &self.statistics_path)
            .field("blobs", &self.blob_metadata)
            .finish_non_exhaustive()
    }
}

/// One statistic in a [`StatisticsFile`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct StatisticsBlob {
    #[serde(rename = "type")]
    blob_type: String,
    snapshot_id: SnapshotId,
    sequence_number: i64,
    fields: Vec<FieldId>,
    #[serde(default, deserialize_with = "strings", skip_serializing_if = "BTreeMap::is_empty")]
    properties: BTreeMap<String, String>,
    #[serde(flatten)]
    extra: Extra,
}

impl StatisticsBlob {
    /// A statistic of these columns, computed from the snapshot with this id and sequence number.
    pub fn new(
        blob_type: impl Into<String>,
        snapshot_id: SnapshotId,
        sequence_number: i64,
        fields: impl IntoIterator<Item = FieldId>,
    ) -> Self {
        Self {
            blob_type: blob_type.into(),
            snapshot_id,
            sequence_number,
            fields: fields.into_iter().collect(),
            properties: BTreeMap::new(),
            extra: Extra::default(),
        }
    }

    /// Sets the properties, such as `ndv`.
    #[must_use]
    pub fn with_properties(self, properties: BTreeMap<String, String>) -> Self {
        Self { properties, ..self }
    }

    /// The type of the Puffin blob, such as `apache-datasketches-theta-v1`.
    pub fn blob_type(&self) -> &str {
        &self.blob_type
    }

    /// The snapshot that the statistic was computed from.
    pub fn snapshot_id(&self) -> SnapshotId {
        self.snapshot_id
    }

    /// That snapshot's sequence number.
    pub fn sequence_number(&self) -> i64 {
        self.sequence_number
    }

    /// The columns that the statistic describes.
    pub fn fields(&self) -> &[FieldId] {
        &self.fields
    }

    /// Some or all of the properties of the Puffin blob.
    pub fn properties(&self) -> &BTreeMap<String, String> {
        &self.properties
    }
}

/// A file with a row of statistics for each partition of one snapshot.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct PartitionStatisticsFile {
    snapshot_id: SnapshotId,
    statistics_path: Arc<str>,
    file_size_in_bytes: u64,
    #[serde(flatten)]
    extra: Extra,
}

impl PartitionStatisticsFile {
    /// A file at `path` that is `file_size` bytes long.
    pub fn new(snapshot_id: SnapshotId, path: impl AsRef<str>, file_size: u64) -> Self {
        let statistics_path = path.as_ref().into();
        Self { snapshot_id, statistics_path, file_size_in_bytes: file_size, extra: Extra::default() }
    }

    /// The snapshot that the file belongs to.
    pub fn snapshot_id(&self) -> SnapshotId {
        self.snapshot_id
    }

    /// The file's location.
    pub fn path(&self) -> &str {
        &self.statistics_path
    }

    /// The file's length in bytes.
    pub fn file_size(&self) -> u64 {
        self.file_size_in_bytes
    }
}
