//! One record of a manifest.

use super::DataFile;
use crate::SnapshotId;

/// What the snapshot that wrote a manifest did with a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum EntryStatus {
    /// It kept the file.
    Existing = 0,
    /// It added the file.
    Added = 1,
    /// It removed the file. The entry is history only, and hides no entry of another manifest.
    Deleted = 2,
}

/// A file with its history, whole and with everything inherited from the manifest list filled in.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ManifestEntry {
    pub(super) status: EntryStatus,
    pub(super) snapshot_id: SnapshotId,
    pub(super) sequence_number: i64,
    pub(super) file_sequence_number: Option<i64>,
    pub(super) data_file: DataFile,
}

impl ManifestEntry {
    /// Whether the file was added, kept or removed.
    pub fn status(&self) -> EntryStatus {
        self.status
    }

    /// Whether the file is part of the snapshots that list this manifest.
    pub fn is_live(&self) -> bool {
        self.status != EntryStatus::Deleted
    }

    /// The snapshot that added the file or, for a deleted entry, removed it.
    pub fn snapshot_id(&self) -> SnapshotId {
        self.snapshot_id
    }

    /// The data sequence number, which decides which deletes apply. It is -1 if it awaits a manifest list.
    pub fn sequence_number(&self) -> i64 {
        self.sequence_number
    }

    /// The sequence number of the commit that added the file. Early format 2 writers did not keep it.
    pub fn file_sequence_number(&self) -> Option<i64> {
        self.file_sequence_number
    }

    /// The file.
    pub fn data_file(&self) -> &DataFile {
        &self.data_file
    }

    /// Takes the file.
    pub fn into_data_file(self) -> DataFile {
        self.data_file
    }
}
