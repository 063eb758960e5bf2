//! What a Puffin file's footer says.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::BlobCodec;
use crate::internal::Extra;
use crate::table::file::strings;
use crate::{FieldId, Result, SnapshotId};

pub(super) const MAGIC: [u8; 4] = *b"PFA1";
/// The bit of the first flag byte that marks an LZ4 payload.
pub(super) const COMPRESSED_FLAG: u8 = 1;
pub(super) const REFERENCED_DATA_FILE: &str = "referenced-data-file";
pub(super) const CARDINALITY: &str = "cardinality";

/// How a footer is compressed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum FooterCodec {
    /// Not at all.
    #[default]
    Uncompressed,
    /// As one LZ4 frame. Iceberg's Java library (1.10) cannot read these.
    Lz4,
}

/// The footer's JSON.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Footer {
    pub(super) blobs: Vec<BlobMetadata>,
    #[serde(default, deserialize_with = "strings", skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) properties: BTreeMap<String, String>,
    #[serde(flatten)]
    pub(super) unknown: Extra,
}

/// The description of one blob. Keys that this library does not know are kept, and written back.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct BlobMetadata {
    #[serde(rename = "type")]
    blob_type: String,
    fields: Vec<FieldId>,
    snapshot_id: SnapshotId,
    sequence_number: i64,
    pub(super) offset: u64,
    pub(super) length: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    compression_codec: Option<String>,
    #[serde(default, deserialize_with = "strings", skip_serializing_if = "BTreeMap::is_empty")]
    properties: BTreeMap<String, String>,
    #[serde(flatten)]
    unknown: Extra,
}

impl BlobMetadata {
    /// The type of a blob that holds a [`DeletionVector`](super::DeletionVector).
    pub const DELETION_VECTOR: &str = "deletion-vector-v1";
    /// The type of a blob that holds a sketch of a column's distinct values.
    pub const THETA_SKETCH: &str = "apache-datasketches-theta-v1";

    /// Describes a blob that was computed from `fields` as of a snapshot. The writer fills in where it lies.
    pub fn new(
        blob_type: impl Into<String>,
        fields: impl IntoIterator<Item = FieldId>,
        snapshot_id: SnapshotId,
        sequence_number: i64,
    ) -> Self {
        Self {
            blob_type: blob_type.into(),
            fields: fields.into_iter().collect(),
            snapshot_id,
            sequence_number,
            offset: 0,
            length: 0,
            compression_codec: None,
            properties: BTreeMap::new(),
            unknown: Extra::default(),
        }
    }

    /// Sets how the blob is to be compressed.
    #[must_use]
    pub fn with_codec(mut self, codec: BlobCodec) -> Self {
        self.compression_codec = codec.name().map(str::to_owned);
        self
    }

    /// Sets a property.
    #[must_use]
    pub fn with_property(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.properties.insert(key.into(), value.into());
        self
    }

    /// What kind of blob it is.
    pub fn blob_type(&self) -> &str {
        &self.blob_type
    }

    /// The fields that it was computed from.
    pub fn fields(&self) -> &[FieldId] {
        &self.fields
    }

    /// The snapshot that it was computed from: -1 for a deletion vector.
    pub fn snapshot_id(&self) -> SnapshotId {
        self.snapshot_id
    }

    /// That snapshot's sequence number: -1 for a deletion vector.
    pub fn sequence_number(&self) -> i64 {
        self.sequence_number
    }

    /// Where it starts, counted from the file's first byte.
    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// Its size as stored.
    pub fn length(&self) -> u64 {
        self.length
    }

    /// The bytes of the file that it takes.
    pub fn range(&self) -> Range<u64> {
        self.offset..self.offset.saturating_add(self.length)
    }

    /// How it is compressed.
    ///
    /// # Errors
    /// If the codec is not one of the format's. The file's other blobs can still be read.
    pub fn codec(&self) -> Result<BlobCodec> {
        BlobCodec::from_name(self.compression_codec.as_deref())
    }

    /// Its properties.
    pub fn properties(&self) -> &BTreeMap<String, String> {
        &self.properties
    }

    /// The data file of a deletion vector. Snowflake writes a relative path here: go by the manifest entry's.
    pub fn referenced_data_file(&self) -> Option<&str> {
        self.properties.get(REFERENCED_DATA_FILE).map(String::as_str)
    }

    /// The number of positions that a deletion vector says it holds.
    pub fn cardinality(&self) -> Option<u64> {
        self.properties.get(CARDINALITY)?.parse().ok()
    }
}
