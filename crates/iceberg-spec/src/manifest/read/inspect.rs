//! Working out from a manifest what an early table does not record about it.

use sastrugi_avro::Header;

use super::ManifestReader;
use super::metric_maps::SelectedMetrics;
use crate::manifest::avro::unreadable;
use crate::manifest::manifest_file::Counts;
use crate::manifest::{EntryStatus, ManifestContent, ManifestFile};
use crate::{Error, Result, SnapshotId, SpecId, StructType};

impl ManifestFile {
    /// Describes a manifest that a format 1 snapshot, `snapshot_id`, names directly instead of through a list.
    ///
    /// # Errors
    /// If the manifest cannot be read.
    pub fn inspect(location: &str, bytes: &[u8], snapshot_id: SnapshotId) -> Result<Self> {
        let header = Header::parse(bytes).map_err(|error| unreadable(error, location))?;
        let spec_id = match header.get("partition-spec-id").map(String::from_utf8_lossy) {
            Some(text) => text.parse().map(SpecId).map_err(|_| {
                Error::corrupt(format_args!("its partition-spec-id, {text:?}, is not a number")).with_file(location)
            })?,
            None => SpecId::default(),
        };
        let is_deletes = header.get("content") == Some(ManifestContent::Deletes.name().as_bytes());
        let manifest = Self {
            manifest_length: bytes.len() as u64,
            partition_spec_id: spec_id,
            content: if is_deletes { ManifestContent::Deletes } else { ManifestContent::Data },
            ..Self::at(location.to_owned())
        };
        manifest.completed(bytes, snapshot_id)
    }

    /// This description with the counts and the snapshot id that a format 1 list may lack, worked out from the
    /// manifest's `bytes`. `snapshot_id` is a snapshot that lists it, and stands in if no entry shows which wrote it.
    ///
    /// # Errors
    /// If the manifest cannot be read.
    pub fn completed(&self, bytes: &[u8], snapshot_id: SnapshotId) -> Result<Self> {
        let manifest = Self { added_snapshot_id: self.added_snapshot_id.or(Some(snapshot_id)), ..self.clone() };
        let (mut files, mut rows, mut written_by) = (Counts::ZERO, Counts::ZERO, None);
        let reader = ManifestReader::new(&manifest, &StructType::new([]), bytes)?;
        reader.for_each(SelectedMetrics::new(&[]), |entry, _, _| {
            files.add(entry.status, 1);
            rows.add(entry.status, entry.record_count);
            if entry.status != EntryStatus::Existing {
                written_by = Some(entry.snapshot_id);
            }
            Ok(())
        })?;
        let added_snapshot_id = self.added_snapshot_id.or(written_by).or(Some(snapshot_id));
        Ok(Self { added_snapshot_id, files, rows, ..manifest })
    }
}
