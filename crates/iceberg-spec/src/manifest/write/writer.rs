//! Writing a manifest.

use sastrugi_avro::Writer;

use super::encode::{self, Tracking};
use super::summary::{FieldRange, summaries};
use super::{ManifestWriterBuilder, partition};
use crate::manifest::manifest_file::Counts;
use crate::manifest::{DataFile, EntryStatus, FileContent, ManifestEntry, ManifestFile, UNASSIGNED};
use crate::{Error, FormatVersion, PartitionField, PartitionSpec, Result, Schema, SnapshotId, Transform};

/// Builds one manifest in memory: files of one partition spec, and either data or deletes. The
/// [module](crate::manifest) has an example.
///
/// A file that is refused leaves the manifest as it was.
#[derive(Debug)]
pub struct ManifestWriter {
    settings: ManifestWriterBuilder,
    snapshot_id: SnapshotId,
    file: Writer,
    manifest: ManifestFile,
    ranges: Vec<FieldRange>,
    min_sequence_number: Option<i64>,
}

impl ManifestWriter {
    /// The settings for manifests of files under `spec`, in a table of this version and current schema.
    pub fn builder(version: FormatVersion, schema: &Schema, spec: &PartitionSpec) -> ManifestWriterBuilder {
        ManifestWriterBuilder::new(version, schema, spec)
    }

    pub(super) fn new(
        settings: ManifestWriterBuilder,
        snapshot_id: SnapshotId,
        file: Writer,
        manifest: ManifestFile,
    ) -> Self {
        let ranges = vec![FieldRange::default(); settings.spec.fields().len()];
        let manifest = ManifestFile { files: Counts::ZERO, rows: Counts::ZERO, ..manifest };
        Self { settings, snapshot_id, file, manifest, ranges, min_sequence_number: None }
    }

    /// Adds a new file. It inherits its sequence numbers and row ids from the manifest list, so the manifest stays
    /// valid when a commit is retried.
    ///
    /// # Errors
    /// If the file is of another spec or kind than the manifest, its partition does not fit the spec, the spec has
    /// an unknown transform, or the format version does not allow such a file.
    pub fn add(&mut self, file: &DataFile) -> Result<()> {
        self.add_new(file, None)
    }

    /// Adds a new file whose rows are as old as `sequence_number`, so that later equality deletes still apply to it.
    ///
    /// # Errors
    /// As [`add`](Self::add), and if the number is negative.
    pub fn add_with_sequence_number(&mut self, file: &DataFile, sequence_number: i64) -> Result<()> {
        if sequence_number < 0 {
            return Err(refused(format_args!("{sequence_number} is not a sequence number"), file));
        }
        self.add_new(file, Some(sequence_number))
    }

    /// Carries over a live entry of another manifest as existing, with what it inherited there spelled out.
    /// An entry that this same snapshot added stays added.
    ///
    /// # Errors
    /// If the entry is deleted, was never committed, or does not fit the manifest.
    pub fn keep(&mut self, entry: &ManifestEntry) -> Result<()> {
        if entry.status == EntryStatus::Added && entry.snapshot_id == self.snapshot_id {
            let is_inherited = entry.file_sequence_number == Some(entry.sequence_number);
            return self.add_new(&entry.data_file, (!is_inherited).then_some(entry.sequence_number));
        }
        self.carry_over(entry, EntryStatus::Existing, entry.snapshot_id)
    }

    /// Records that this snapshot removes the file of a live entry. The manifest that the entry came from must leave
    /// the snapshot too: a deleted entry hides nothing.
    ///
    /// # Errors
    /// As [`keep`](Self::keep).
    pub fn delete(&mut self, entry: &ManifestEntry) -> Result<()> {
        self.carry_over(entry, EntryStatus::Deleted, self.snapshot_id)
    }

    /// Whether it has no entries yet.
    pub fn is_empty(&self) -> bool {
        self.manifest.files == Counts::ZERO
    }

    /// About how many bytes the manifest has so far, for deciding when to start another.
    pub fn estimated_size(&self) -> u64 {
        self.file.estimated_size() as u64
    }

    /// Returns the manifest's bytes, and its description for a [`ManifestListWriter`](super::ManifestListWriter).
    ///
    /// # Errors
    /// If an entry is too large for the codec.
    pub fn finish(self) -> Result<(Vec<u8>, ManifestFile)> {
        let bytes = self.file.finish().map_err(Error::invalid)?;
        let manifest = ManifestFile {
            manifest_length: bytes.len() as u64,
            min_sequence_number: self.min_sequence_number.unwrap_or(self.manifest.min_sequence_number),
            partitions: summaries(&self.ranges)?,
            ..self.manifest
        };
        Ok((bytes, manifest))
    }

    fn add_new(&mut self, file: &DataFile, sequence_number: Option<i64>) -> Result<()> {
        file.validate()?;
        let is_unknown =
            |field: &&PartitionField| matches!(field.transform(), Transform::Unknown(_)) || field.source_id().is_none();
        if let Some(unknown) = self.settings.spec.fields().iter().find(is_unknown).map(PartitionField::transform) {
            return Err(Error::unsupported(format_args!("adding files partitioned by the transform {unknown}")));
        }
        let is_position_file = file.content == FileContent::PositionDeletes && !file.is_deletion_vector();
        if is_position_file && self.settings.version >= FormatVersion::V3 {
            return Err(refused("format version 3 takes deletion vectors, not new position delete files", file));
        }
        let (status, snapshot_id) = (EntryStatus::Added, self.snapshot_id);
        self.append(
            Tracking { status, snapshot_id, sequence_number, file_sequence_number: None, first_row_id: None },
            file,
        )
    }

    fn carry_over(&mut self, entry: &ManifestEntry, status: EntryStatus, snapshot_id: SnapshotId) -> Result<()> {
        let file = &entry.data_file;
        if !entry.is_live() {
            return Err(refused("its entry is already deleted", file));
        }
        if entry.sequence_number == UNASSIGNED || entry.file_sequence_number == Some(UNASSIGNED) {
            return Err(refused("it has no sequence number, since it was never committed", file));
        }
        let tracking = Tracking {
            status,
            snapshot_id,
            sequence_number: Some(entry.sequence_number),
            file_sequence_number: entry.file_sequence_number,
            first_row_id: file.first_row_id,
        };
        self.append(tracking, file)
    }

    fn append(&mut self, tracking: Tracking, file: &DataFile) -> Result<()> {
        let ManifestWriterBuilder { version, ref partition_type, .. } = self.settings;
        let ManifestFile { partition_spec_id, content, .. } = self.manifest;
        if file.spec_id != partition_spec_id {
            return Err(refused(
                format_args!("it has spec {}, but the manifest {partition_spec_id}", file.spec_id),
                file,
            ));
        }
        if content != file.content.into() {
            return Err(refused(format_args!("the manifest is for {} only", content.name()), file));
        }
        if file.is_deletion_vector() && version < FormatVersion::V3 {
            return Err(refused("deletion vectors need format version 3", file));
        }
        let values =
            partition::conform(file.partition.values(), partition_type).map_err(|e| e.with_file(&file.file_path))?;
        let appended =
            self.file.append(|record| encode::entry(record, version, tracking, file, (&values, partition_type)));
        appended.map_err(|error| refused(error, file))?;

        self.manifest.files.add(tracking.status, 1);
        self.manifest.rows.add(tracking.status, file.record_count);
        self.ranges.iter_mut().zip(&values).for_each(|(range, value)| range.add(value.as_ref()));
        if tracking.status != EntryStatus::Deleted && version >= FormatVersion::V2 {
            self.min_sequence_number = self.min_sequence_number.into_iter().chain(tracking.sequence_number).min();
        }
        Ok(())
    }
}

fn refused(reason: impl std::fmt::Display, file: &DataFile) -> Error {
    Error::invalid(reason).with_file(&file.file_path)
}
