//! A live entry, borrowed from the block that is being decoded.

use super::decode::{Lists, Stored};
use super::inherit::Resolved;
use super::metric_maps::SelectedMetrics;
use crate::manifest::{EntryStatus, FileContent, MetricsView};
use crate::{FieldId, FileFormat, SnapshotId, SortOrderId, Value};

/// What planning needs of a live entry, with inherited values filled in. It lacks most metrics, so unlike a
/// [`ManifestEntry`](crate::manifest::ManifestEntry) it cannot be written back.
#[derive(Debug)]
pub struct EntryView<'a> {
    pub(super) resolved: &'a Resolved<'a>,
    pub(super) stored: &'a Stored<'a>,
    pub(super) lists: &'a Lists<SelectedMetrics>,
}

impl<'a> EntryView<'a> {
    /// Whether the manifest's snapshot added the file or kept it.
    pub fn status(&self) -> EntryStatus {
        self.resolved.status
    }

    /// The snapshot that added the file.
    pub fn snapshot_id(&self) -> SnapshotId {
        self.resolved.snapshot_id
    }

    /// The data sequence number, which decides which deletes apply.
    pub fn sequence_number(&self) -> i64 {
        self.resolved.sequence_number
    }

    /// What the file holds.
    pub fn content(&self) -> FileContent {
        self.stored.content
    }

    /// Its location.
    pub fn path(&self) -> &'a str {
        self.resolved.path
    }

    /// Its format.
    pub fn format(&self) -> FileFormat {
        self.resolved.format
    }

    /// Its partition values, in the order and the types that the reader was given.
    pub fn partition(&self) -> &'a [Option<Value>] {
        &self.lists.partition
    }

    /// The number of rows, or of positions in a deletion vector.
    pub fn record_count(&self) -> u64 {
        self.resolved.record_count
    }

    /// The size of the whole file. Some tables record a wrong one.
    pub fn file_size(&self) -> u64 {
        self.resolved.size
    }

    /// The `_row_id` of a data file's first row, if it has one.
    pub fn first_row_id(&self) -> Option<i64> {
        self.resolved.first_row_id
    }

    /// The offsets at which the file can be split, as recorded. Empty if they are not known.
    pub fn split_offsets(&self) -> &'a [i64] {
        &self.lists.split_offsets
    }

    /// The key columns of an equality delete file, which always has some.
    pub fn equality_ids(&self) -> &'a [FieldId] {
        &self.lists.equality_ids
    }

    /// The order that its rows are sorted in.
    pub fn sort_order_id(&self) -> Option<SortOrderId> {
        self.stored.sort_order_id
    }

    /// The one data file that all these position deletes are for, if it is recorded. It always is for a vector.
    pub fn referenced_data_file(&self) -> Option<&'a str> {
        self.stored.referenced_data_file
    }

    /// Where a deletion vector starts in its Puffin file.
    pub fn content_offset(&self) -> Option<u64> {
        self.stored.content_offset
    }

    /// The size of a deletion vector.
    pub fn content_size(&self) -> Option<u64> {
        self.stored.content_size
    }

    /// Whether the file is encrypted.
    pub fn is_encrypted(&self) -> bool {
        self.stored.key_metadata.is_some()
    }

    /// The counts and bounds of a column. Nothing is known of one that was not asked for.
    #[inline]
    pub fn metrics(&self, column: FieldId) -> MetricsView<'a> {
        self.lists.metrics.get(column)
    }
}
