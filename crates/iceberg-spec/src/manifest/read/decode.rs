//! Decoding one manifest entry as it is stored.

use sastrugi_avro::{Decoder, Error, ErrorKind, Presence, Result};

use super::layout::{EntrySlot, FileSlot, Layout};
use super::matching::count;
use super::metric_maps::MetricSink;
use super::partition::PartitionDecoder;
use crate::manifest::{EntryStatus, FileContent};
use crate::{FieldId, FileFormat, SnapshotId, SortOrderId, Value};

/// An entry's single values, before inheritance. Whatever is null or not in the schema is `None`.
#[derive(Debug, Default)]
pub(super) struct Stored<'a> {
    pub(super) status: Option<EntryStatus>,
    pub(super) snapshot_id: Option<SnapshotId>,
    pub(super) sequence_number: Option<i64>,
    pub(super) file_sequence_number: Option<i64>,
    pub(super) content: FileContent,
    pub(super) path: Option<&'a str>,
    pub(super) format: Option<FileFormat>,
    pub(super) has_partition: bool,
    pub(super) record_count: Option<u64>,
    pub(super) size: Option<u64>,
    pub(super) key_metadata: Option<&'a [u8]>,
    pub(super) sort_order_id: Option<SortOrderId>,
    pub(super) first_row_id: Option<i64>,
    pub(super) referenced_data_file: Option<&'a str>,
    pub(super) content_offset: Option<u64>,
    pub(super) content_size: Option<u64>,
}

/// An entry's lists, in buffers that serve one entry after another.
#[derive(Debug)]
pub(super) struct Lists<M> {
    pub(super) partition: Vec<Option<Value>>,
    pub(super) metrics: M,
    pub(super) split_offsets: Vec<i64>,
    pub(super) equality_ids: Vec<FieldId>,
}

impl<'a> Stored<'a> {
    /// Fills `self`, which starts as the default, and `lists` from the next record.
    #[inline]
    pub(super) fn decode(
        &mut self,
        record: &mut Decoder<'a>,
        layout: &Layout,
        partition: &PartitionDecoder,
        lists: &mut Lists<impl MetricSink>,
    ) -> Result<()> {
        lists.metrics.clear();
        lists.split_offsets.clear();
        lists.equality_ids.clear();
        layout.entry.decode(record, |slot, field| {
            match slot {
                EntrySlot::Status => self.status = Some(status(field.long()?)?),
                EntrySlot::SnapshotId => self.snapshot_id = Some(SnapshotId(field.long()?)),
                EntrySlot::SequenceNumber => self.sequence_number = sequence_number(field)?,
                EntrySlot::FileSequenceNumber => self.file_sequence_number = sequence_number(field)?,
                EntrySlot::DataFile(fields) => {
                    fields.decode(field, |slot, field| self.decode_file_field(slot, field, partition, lists))?;
                }
            }
            Ok(())
        })?;
        self.drop_what_does_not_apply(lists);
        Ok(())
    }

    /// Some fields mean something for one kind of file only. Left on another, they would make it pass for that kind.
    #[inline]
    fn drop_what_does_not_apply<M>(&mut self, lists: &mut Lists<M>) {
        if self.content != FileContent::EqualityDeletes {
            lists.equality_ids.clear();
        }
        match self.content {
            FileContent::PositionDeletes => self.sort_order_id = None,
            _ => self.referenced_data_file = None,
        }
        if self.format != Some(FileFormat::Puffin) {
            (self.content_offset, self.content_size) = (None, None);
        }
    }

    #[inline]
    fn decode_file_field(
        &mut self,
        slot: &FileSlot,
        field: &mut Decoder<'a>,
        partition: &PartitionDecoder,
        lists: &mut Lists<impl MetricSink>,
    ) -> Result<()> {
        match slot {
            FileSlot::Content => self.content = content(field.long()?)?,
            FileSlot::Path => self.path = Some(field.string()?),
            FileSlot::Format => self.format = Some(format(field.bytes()?)?),
            FileSlot::Partition(_) => {
                partition.decode(field, &mut lists.partition)?;
                self.has_partition = true;
            }
            FileSlot::RecordCount => self.record_count = Some(natural(field)?),
            // Readers survive a wrong size, by asking the store.
            FileSlot::Size => self.size = Some(count(field)?.unwrap_or(0)),
            FileSlot::Metrics(map) => map.decode(field, &mut lists.metrics)?,
            FileSlot::KeyMetadata => self.key_metadata = Some(field.bytes()?).filter(|key| !key.is_empty()),
            FileSlot::SplitOffsets(presence) => list(field, *presence, &mut lists.split_offsets, Decoder::long)?,
            FileSlot::EqualityIds(presence) => {
                list(field, *presence, &mut lists.equality_ids, |item| item.int().map(FieldId))?;
            }
            FileSlot::SortOrderId => self.sort_order_id = Some(SortOrderId(field.int()?)),
            FileSlot::FirstRowId => self.first_row_id = Some(field.long()?),
            FileSlot::ReferencedDataFile => self.referenced_data_file = Some(field.string()?),
            FileSlot::ContentOffset => self.content_offset = Some(natural(field)?),
            FileSlot::ContentSize => self.content_size = Some(natural(field)?),
        }
        Ok(())
    }
}

#[inline]
fn status(code: i64) -> Result<EntryStatus> {
    match code {
        0 => Ok(EntryStatus::Existing),
        1 => Ok(EntryStatus::Added),
        2 => Ok(EntryStatus::Deleted),
        _ => Err(Error::corrupt(format_args!("{code} is not a status"))),
    }
}

#[inline]
fn content(code: i64) -> Result<FileContent> {
    match code {
        0 => Ok(FileContent::Data),
        1 => Ok(FileContent::PositionDeletes),
        2 => Ok(FileContent::EqualityDeletes),
        _ => Err(Error::corrupt(format_args!("{code} is not a kind of file"))),
    }
}

#[inline]
fn format(name: &[u8]) -> Result<FileFormat> {
    match name {
        b"PARQUET" => Ok(FileFormat::Parquet),
        _ => String::from_utf8_lossy(name).parse().map_err(|error| Error::new(ErrorKind::Unsupported, error)),
    }
}

/// A writer that stores its mark for "not assigned yet", -1, means null.
#[inline]
fn sequence_number(field: &mut Decoder<'_>) -> Result<Option<i64>> {
    Ok(Some(field.long()?).filter(|number| *number >= 0))
}

#[inline]
fn natural(field: &mut Decoder<'_>) -> Result<u64> {
    count(field)?.ok_or_else(|| Error::corrupt("it is negative"))
}

#[inline]
fn list<'a, T>(
    array: &mut Decoder<'a>,
    presence: Presence,
    values: &mut Vec<T>,
    read: impl Fn(&mut Decoder<'a>) -> Result<T>,
) -> Result<()> {
    array.items(|item| {
        if !item.is_present(presence)? {
            return Err(Error::corrupt("an element is null"));
        }
        read(item).map(|value| values.push(value))
    })
}
