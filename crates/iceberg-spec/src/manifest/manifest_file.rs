//! One record of a manifest list.

use serde::{Deserialize, Serialize};

use super::{EntryStatus, FileContent};
use crate::{SnapshotId, SpecId};

/// The kind of files that a manifest lists.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ManifestContent {
    /// Data files.
    #[default]
    Data = 0,
    /// Delete files and deletion vectors.
    Deletes = 1,
}

impl ManifestContent {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Data => "data",
            Self::Deletes => "deletes",
        }
    }
}

impl From<FileContent> for ManifestContent {
    fn from(content: FileContent) -> Self {
        if content == FileContent::Data { Self::Data } else { Self::Deletes }
    }
}

/// The range of one partition field's values over all the entries of a manifest.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct FieldSummary {
    pub(super) contains_null: bool,
    pub(super) contains_nan: Option<bool>,
    pub(super) lower_bound: Option<Vec<u8>>,
    pub(super) upper_bound: Option<Vec<u8>>,
}

impl FieldSummary {
    /// Whether any value is null.
    pub fn contains_null(&self) -> bool {
        self.contains_null
    }

    /// Whether any value is NaN, if that is known.
    pub fn contains_nan(&self) -> Option<bool> {
        self.contains_nan
    }

    /// The least value that is neither null nor NaN, in binary form.
    pub fn lower_bound(&self) -> Option<&[u8]> {
        self.lower_bound.as_deref()
    }

    /// The greatest value that is neither null nor NaN, in binary form.
    pub fn upper_bound(&self) -> Option<&[u8]> {
        self.upper_bound.as_deref()
    }
}

/// A number for each status of entry. Format 1 lists may leave any of them out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Counts {
    pub(super) added: Option<u64>,
    pub(super) existing: Option<u64>,
    pub(super) deleted: Option<u64>,
}

impl Counts {
    pub(super) const ZERO: Self = Self { added: Some(0), existing: Some(0), deleted: Some(0) };

    #[inline]
    pub(super) fn of(&mut self, status: EntryStatus) -> &mut Option<u64> {
        match status {
            EntryStatus::Added => &mut self.added,
            EntryStatus::Existing => &mut self.existing,
            EntryStatus::Deleted => &mut self.deleted,
        }
    }

    pub(super) fn add(&mut self, status: EntryStatus, more: u64) {
        let count = self.of(status);
        *count = count.map(|count| count.saturating_add(more));
    }

    pub(super) fn live(self) -> Option<u64> {
        Some(self.added?.saturating_add(self.existing?))
    }

    pub(super) fn to_array(self) -> [Option<u64>; 3] {
        [self.added, self.existing, self.deleted]
    }
}

/// A manifest, as a manifest list describes it. A count that is `None` is unknown, and may be above zero.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct ManifestFile {
    pub(super) manifest_path: String,
    pub(super) manifest_length: u64,
    pub(super) partition_spec_id: SpecId,
    pub(super) content: ManifestContent,
    pub(super) sequence_number: i64,
    pub(super) min_sequence_number: i64,
    pub(super) added_snapshot_id: Option<SnapshotId>,
    pub(super) files: Counts,
    pub(super) rows: Counts,
    pub(super) partitions: Option<Vec<FieldSummary>>,
    pub(super) key_metadata: Option<Vec<u8>>,
    pub(super) first_row_id: Option<i64>,
}

impl ManifestFile {
    /// A manifest with the values that stand for fields which format 1 lacks.
    pub(super) fn at(manifest_path: String) -> Self {
        Self {
            manifest_path,
            manifest_length: 0,
            partition_spec_id: SpecId::default(),
            content: ManifestContent::Data,
            sequence_number: 0,
            min_sequence_number: 0,
            added_snapshot_id: None,
            files: Counts::default(),
            rows: Counts::default(),
            partitions: None,
            key_metadata: None,
            first_row_id: None,
        }
    }

    /// The manifest's location.
    #[doc(alias = "manifest_path")]
    pub fn path(&self) -> &str {
        &self.manifest_path
    }

    /// Its size in bytes. Some tables record a wrong one, so never read by it.
    #[doc(alias = "manifest_length")]
    pub fn file_size(&self) -> u64 {
        self.manifest_length
    }

    /// The partition spec of all its files.
    #[doc(alias = "partition_spec_id")]
    pub fn spec_id(&self) -> SpecId {
        self.partition_spec_id
    }

    /// Whether it lists data files or delete files.
    pub fn content(&self) -> ManifestContent {
        self.content
    }

    /// The sequence number of the commit that added it: 0 in format 1, and -1 until it is written to a list.
    pub fn sequence_number(&self) -> i64 {
        self.sequence_number
    }

    /// The least data sequence number of its live files. It too can be -1 until it is written to a list.
    pub fn min_sequence_number(&self) -> i64 {
        self.min_sequence_number
    }

    /// The snapshot that added it. Early format 1 lists do not say.
    pub fn added_snapshot_id(&self) -> Option<SnapshotId> {
        self.added_snapshot_id
    }

    /// The number of added entries.
    pub fn added_files_count(&self) -> Option<u64> {
        self.files.added
    }

    /// The number of existing entries.
    pub fn existing_files_count(&self) -> Option<u64> {
        self.files.existing
    }

    /// The number of deleted entries.
    pub fn deleted_files_count(&self) -> Option<u64> {
        self.files.deleted
    }

    /// The rows in the files of added entries.
    pub fn added_rows_count(&self) -> Option<u64> {
        self.rows.added
    }

    /// The rows in the files of existing entries.
    pub fn existing_rows_count(&self) -> Option<u64> {
        self.rows.existing
    }

    /// The rows in the files of deleted entries.
    pub fn deleted_rows_count(&self) -> Option<u64> {
        self.rows.deleted
    }

    /// Whether it can have added or existing entries. If not, a scan need not read it.
    pub fn may_have_live_files(&self) -> bool {
        self.files.live() != Some(0)
    }

    /// Whether it has the snapshot id and the counts that format 2 requires. [`completed`](Self::completed) adds them.
    pub fn is_complete(&self) -> bool {
        let mut counts = [self.files, self.rows].into_iter().flat_map(Counts::to_array);
        self.added_snapshot_id.is_some() && counts.all(|count| count.is_some())
    }

    /// A summary of each partition field, in the spec's order. Empty if the list has none.
    pub fn partitions(&self) -> &[FieldSummary] {
        self.partitions.as_deref().unwrap_or_default()
    }

    /// What is needed to decrypt the manifest, if it is encrypted.
    pub fn key_metadata(&self) -> Option<&[u8]> {
        self.key_metadata.as_deref()
    }

    /// The first `_row_id` for those of its data files that have none of their own.
    pub fn first_row_id(&self) -> Option<i64> {
        self.first_row_id
    }
}
