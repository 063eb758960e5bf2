//! Filling in what entries leave to their manifest list, and checking that a scan can use the result.

use sastrugi_avro::{Error, Result};

use super::decode::Stored;
use super::matching::require;
use crate::manifest::fields::{entry, file};
use crate::manifest::{EntryStatus, FileContent, ManifestContent, ManifestFile};
use crate::{FieldId, FileFormat, SnapshotId};

/// The values of an entry that are required or inherited.
#[derive(Debug)]
pub(super) struct Resolved<'a> {
    pub(super) status: EntryStatus,
    pub(super) snapshot_id: SnapshotId,
    pub(super) sequence_number: i64,
    pub(super) file_sequence_number: Option<i64>,
    pub(super) path: &'a str,
    pub(super) format: FileFormat,
    pub(super) record_count: u64,
    pub(super) size: u64,
    pub(super) first_row_id: Option<i64>,
}

/// What a manifest passes on to its entries, which must come to it in order.
#[derive(Clone, Copy, Debug)]
pub(super) struct Inheritance {
    content: ManifestContent,
    snapshot_id: Option<SnapshotId>,
    sequence_number: i64,
    /// Whether every entry is known to date from format 1.
    is_v1: bool,
    next_row_id: Option<i64>,
}

impl Inheritance {
    pub(super) fn new(manifest: &ManifestFile, has_sequence_numbers: bool) -> Self {
        Self {
            content: manifest.content,
            snapshot_id: manifest.added_snapshot_id,
            sequence_number: manifest.sequence_number,
            is_v1: manifest.sequence_number == 0 || !has_sequence_numbers,
            next_row_id: manifest.first_row_id,
        }
    }

    #[inline]
    pub(super) fn resolve<'a>(&mut self, stored: &Stored<'a>, equality_ids: &[FieldId]) -> Result<Resolved<'a>> {
        let status = require(stored.status, entry::STATUS)?;
        let record_count = require(stored.record_count, file::RECORD_COUNT)?;
        let format = require(stored.format, file::FORMAT)?;
        if status != EntryStatus::Deleted {
            self.check_live(stored, format, equality_ids)?;
        }
        // An added entry inherits even in a format 1 manifest, as in Java. That gives 0 in an upgraded table. For a
        // manifest imported later, 0 would expose its rows to equality deletes that came before them.
        let inherited = match status {
            EntryStatus::Added => Some(self.sequence_number),
            _ => self.is_v1.then_some(0),
        };
        // Early format 2 writers left the numbers out of deleted entries, where no scan needs them.
        let of_history = (status == EntryStatus::Deleted).then_some(self.sequence_number);
        Ok(Resolved {
            status,
            snapshot_id: require(stored.snapshot_id.or(self.snapshot_id), entry::SNAPSHOT_ID)?,
            sequence_number: require(stored.sequence_number.or(inherited).or(of_history), entry::SEQUENCE_NUMBER)?,
            file_sequence_number: stored.file_sequence_number.or(inherited),
            path: require(stored.path, file::PATH)?,
            format,
            record_count,
            size: require(stored.size, file::SIZE)?,
            first_row_id: self.first_row_id(stored, status, record_count)?,
        })
    }

    /// Deleted entries take no ids: a list reserves them for added and existing rows only, and Java skips them too.
    #[inline]
    fn first_row_id(&mut self, stored: &Stored<'_>, status: EntryStatus, rows: u64) -> Result<Option<i64>> {
        if stored.content != FileContent::Data {
            return Ok(None);
        }
        match (stored.first_row_id, self.next_row_id) {
            (None, Some(first)) if status != EntryStatus::Deleted => {
                let next = first.checked_add_unsigned(rows).ok_or_else(|| Error::corrupt("its row ids overflow"))?;
                self.next_row_id = Some(next);
                Ok(Some(first))
            }
            (own, _) => Ok(own),
        }
    }

    #[inline]
    fn check_live(&self, stored: &Stored<'_>, format: FileFormat, equality_ids: &[FieldId]) -> Result<()> {
        match (self.content, stored.content) {
            (_, FileContent::Data | FileContent::EqualityDeletes) if format == FileFormat::Puffin => {
                Err(Error::corrupt("a Puffin file can be listed only as a deletion vector"))
            }
            (ManifestContent::Data, FileContent::Data) => Ok(()),
            (ManifestContent::Data, _) => Err(Error::corrupt("a data manifest lists a delete file")),
            (ManifestContent::Deletes, FileContent::Data) => Err(Error::corrupt("a delete manifest lists a data file")),
            (_, FileContent::EqualityDeletes) => require(equality_ids.first(), file::EQUALITY_IDS).map(drop),
            (_, FileContent::PositionDeletes) if format == FileFormat::Puffin => {
                require(stored.referenced_data_file, file::REFERENCED_DATA_FILE)?;
                require(stored.content_offset, file::CONTENT_OFFSET)?;
                require(stored.content_size, file::CONTENT_SIZE).map(drop)
            }
            (_, FileContent::PositionDeletes) => Ok(()),
        }
    }
}
