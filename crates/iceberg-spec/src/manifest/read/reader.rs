//! Reading a manifest.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use sastrugi_avro::{self as avro, Header};

use super::EntryView;
use super::decode::{Lists, Stored};
use super::inherit::{Inheritance, Resolved};
use super::layout::Layout;
use super::matching::require;
use super::metric_maps::{MetricSink, SelectedMetrics};
use super::partition::{FixedForm, PartitionDecoder};
use crate::manifest::avro::{reader, unreadable};
use crate::manifest::fields::file;
use crate::manifest::manifest_file::Counts;
use crate::manifest::{DataFile, EntryStatus, ManifestEntry, ManifestFile};
use crate::{Error, FieldId, Result, SpecId, StructType};

/// Decodes a manifest of any format version: whole with [`entries`](Self::entries), or for planning with
/// [`for_each_live`](Self::for_each_live).
///
/// The table schema and the spec in the manifest's header are not used, since some writers get them wrong.
///
/// ```
/// # use sastrugi_spec::manifest::{ColumnMetrics, DataFile, ManifestReader, ManifestWriter};
/// # use sastrugi_spec::{Field, FieldId, FileFormat, FormatVersion, PartitionSpec, Schema, SnapshotId, StructType, Type};
/// # let schema = Schema::new([Field::optional(1, "note", Type::String)])?;
/// # let mut writer = ManifestWriter::builder(FormatVersion::V2, &schema, &PartitionSpec::default()).build("m0.avro", SnapshotId(1))?;
/// # for (path, nulls) in [("a.parquet", 0), ("b.parquet", 3)] {
/// #     let metrics = [(FieldId(1), ColumnMetrics::new().with_null_count(nulls))];
/// #     writer.add(&DataFile::builder(path, FileFormat::Parquet).record_count(9).file_size(99).column_metrics(metrics).build()?)?;
/// # }
/// # let (bytes, manifest) = writer.finish()?;
/// # let partition_type = StructType::new([]);
/// let note = FieldId(1);
/// let mut may_have_nulls = Vec::new();
/// ManifestReader::new(&manifest, &partition_type, &bytes)?.for_each_live(&[note], |entry| {
///     if entry.metrics(note).null_count() != Some(0) {
///         may_have_nulls.push(entry.path().to_owned());
///     }
///     Ok(())
/// })?;
/// assert_eq!(may_have_nulls, ["b.parquet"]);
/// # Ok::<(), sastrugi_spec::Error>(())
/// ```
pub struct ManifestReader<'a> {
    location: String,
    bytes: &'a [u8],
    header: Header,
    layout: Arc<Layout>,
    partition: PartitionDecoder,
    spec_id: SpecId,
    inheritance: Inheritance,
    listed_live: u64,
}

impl<'a> ManifestReader<'a> {
    /// Opens the `bytes` of `manifest`.
    ///
    /// Partition values come in the order and the types of `partition_type`, widened if their column has been since.
    /// A field of [`Type::Unknown`](crate::Type::Unknown) takes the type that the manifest stores it in, and one that
    /// the manifest lacks is null.
    ///
    /// # Errors
    /// If the file is encrypted, is not a manifest, or is cut short. A cut between two Avro
    /// blocks shows as fewer entries than the manifest list counts, where it has counts.
    pub fn new(manifest: &ManifestFile, partition_type: &StructType, bytes: &'a [u8]) -> Result<Self> {
        if manifest.key_metadata.is_some() {
            return Err(Error::unsupported("an encrypted manifest").with_file(&manifest.manifest_path));
        }
        Self::open(manifest, partition_type, bytes).map_err(|error| unreadable(error, &manifest.manifest_path))
    }

    fn open(manifest: &ManifestFile, partition_type: &StructType, bytes: &'a [u8]) -> avro::Result<Self> {
        let header = Header::parse(bytes)?;
        let layout = Layout::of(&header)?;

        // The frames of the blocks are enough to find a cut, before any entry is handed out.
        let mut stored = 0u64;
        for block in header.blocks(bytes) {
            stored = stored.saturating_add(block?.record_count() as u64);
        }
        let [added, existing, deleted] = manifest.files.to_array().map(Option::unwrap_or_default);
        let listed_live = added.saturating_add(existing);
        check_count("entries", stored, listed_live.saturating_add(deleted))?;

        let mut reader = Self {
            location: manifest.manifest_path.clone(),
            bytes,
            header,
            partition: PartitionDecoder::new(layout.partition.as_ref(), partition_type)?,
            spec_id: manifest.partition_spec_id,
            inheritance: Inheritance::new(manifest, layout.has_sequence_numbers),
            layout,
            listed_live,
        };
        if reader.partition.has_plain_fixed() {
            reader.choose_fixed_form(manifest.rows);
        }
        Ok(reader)
    }

    /// Nothing in a manifest tells its form, and the wrong one can decode too, by moving a byte into or out of the
    /// record count that follows the partition. So the right one is that which gives the rows that the list counts.
    fn choose_fixed_form(&mut self, listed_rows: Counts) {
        for form in [FixedForm::Bare, FixedForm::WithLength] {
            self.partition.fixed_form = form;
            let mut rows = Counts::ZERO;
            let decoded = self.for_each(SelectedMetrics::new(&[]), |entry, _, _| {
                rows.add(entry.status, entry.record_count);
                Ok(())
            });
            let mut counts = listed_rows.to_array().into_iter().zip(rows.to_array());
            if decoded.is_ok() && counts.all(|(listed, found)| listed.is_none() || listed == found) {
                return;
            }
        }
        self.partition.fixed_form = FixedForm::Bare;
    }

    /// Every entry, deleted ones too, with all its fields.
    ///
    /// # Errors
    /// If an entry is damaged or lacks a field that it needs, or fewer are live than the manifest list counts.
    pub fn entries(&self) -> Result<Vec<ManifestEntry>> {
        let mut entries = Vec::new();
        self.for_each(BTreeMap::new(), |resolved, stored, lists| {
            let data_file = DataFile {
                content: stored.content,
                file_path: resolved.path.to_owned(),
                file_format: resolved.format,
                spec_id: self.spec_id,
                partition: lists.partition.as_slice().into(),
                record_count: resolved.record_count,
                file_size_in_bytes: resolved.size,
                column_metrics: std::mem::take(&mut lists.metrics),
                key_metadata: stored.key_metadata.map(<[u8]>::to_vec),
                split_offsets: lists.split_offsets.clone(),
                equality_ids: lists.equality_ids.clone(),
                sort_order_id: stored.sort_order_id,
                first_row_id: resolved.first_row_id,
                referenced_data_file: stored.referenced_data_file.map(str::to_owned),
                content_offset: stored.content_offset,
                content_size_in_bytes: stored.content_size,
            };
            let Resolved { status, snapshot_id, sequence_number, file_sequence_number, .. } = *resolved;
            entries.push(ManifestEntry { status, snapshot_id, sequence_number, file_sequence_number, data_file });
            Ok(())
        })?;
        Ok(entries)
    }

    /// Calls `visit` for each added or existing entry, with the metrics of the columns in `metrics_of` only.
    /// Buffers are reused from one entry to the next, and what was not asked for is skipped.
    ///
    /// # Errors
    /// As [`entries`](Self::entries), possibly after some calls. An error from `visit` ends the reading, and is
    /// returned as it is.
    pub fn for_each_live(
        &self,
        metrics_of: &[FieldId],
        mut visit: impl FnMut(&EntryView<'_>) -> Result<()>,
    ) -> Result<()> {
        self.visit_live(metrics_of, &mut visit)
    }

    // Not generic, so that the decoder is compiled and inlined once, in this crate.
    fn visit_live(&self, metrics_of: &[FieldId], visit: &mut dyn FnMut(&EntryView<'_>) -> Result<()>) -> Result<()> {
        self.for_each(SelectedMetrics::new(metrics_of), |resolved, stored, lists| match resolved.status {
            EntryStatus::Deleted => Ok(()),
            _ => visit(&EntryView { resolved, stored, lists }),
        })
    }

    pub(super) fn for_each<M: MetricSink>(
        &self,
        metrics: M,
        mut visit: impl FnMut(&Resolved<'_>, &Stored<'_>, &mut Lists<M>) -> Result<()>,
    ) -> Result<()> {
        let in_file = |error| unreadable(error, &self.location);
        let mut lists =
            Lists { partition: self.partition.buffer(), metrics, split_offsets: Vec::new(), equality_ids: Vec::new() };
        let mut inheritance = self.inheritance;
        let (mut index, mut live) = (0u64, 0u64);

        let mut reader = reader(&self.header, self.bytes);
        while let Some(mut records) = reader.next_block().map_err(in_file)? {
            while let Some(record) = records.next_record().map_err(in_file)? {
                let in_entry = |error: avro::Error| in_file(error.within(format_args!("entry {index}")));
                let mut stored = Stored::default();
                stored.decode(record, &self.layout, &self.partition, &mut lists).map_err(in_entry)?;
                if !stored.has_partition {
                    require(lists.partition.is_empty().then_some(()), file::PARTITION).map_err(in_entry)?;
                }
                let resolved = inheritance.resolve(&stored, &lists.equality_ids).map_err(in_entry)?;
                visit(&resolved, &stored, &mut lists)?;
                index += 1;
                live += u64::from(resolved.status != EntryStatus::Deleted);
            }
        }
        check_count("live entries", live, self.listed_live).map_err(in_file)
    }
}

/// More than were listed is the list's fault. Other engines read such a manifest, and nothing of it is lost.
fn check_count(what: &str, found: u64, listed: u64) -> avro::Result<()> {
    if found < listed {
        let message = format!("it has {found} {what} but its manifest list counts {listed}, so it may be cut short");
        return Err(avro::Error::corrupt(message));
    }
    Ok(())
}

impl fmt::Debug for ManifestReader<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ManifestReader").field("location", &self.location).finish_non_exhaustive()
    }
}
