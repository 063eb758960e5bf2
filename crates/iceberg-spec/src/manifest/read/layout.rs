//! Where a manifest's schema puts each field of an entry.

use std::sync::Arc;

use sastrugi_avro::{Header, Presence, Result, Schema};

use super::matching::{Known, Record, SchemaCache, expect, items, require};
use super::metric_maps::{Metric, MetricMap};
use crate::manifest::fields::{entry, file};

/// A manifest's schema, compiled.
#[derive(Debug)]
pub(super) struct Layout {
    pub(super) entry: Record<EntrySlot>,
    /// The record of partition values, which is matched to each caller's partition type.
    pub(super) partition: Option<Schema>,
    /// Whether entries have a sequence number field, as they do from format 2 on.
    pub(super) has_sequence_numbers: bool,
}

#[derive(Debug)]
pub(super) enum EntrySlot {
    Status,
    SnapshotId,
    SequenceNumber,
    FileSequenceNumber,
    DataFile(Record<FileSlot>),
}

#[derive(Debug)]
pub(super) enum FileSlot {
    Content,
    Path,
    Format,
    Partition(Schema),
    RecordCount,
    Size,
    Metrics(MetricMap),
    KeyMetadata,
    SplitOffsets(Presence),
    EqualityIds(Presence),
    SortOrderId,
    FirstRowId,
    ReferencedDataFile,
    ContentOffset,
    ContentSize,
}

const ENTRY_FIELDS: &[Known<EntrySlot>] = &[
    (entry::STATUS, |_| Ok(EntrySlot::Status)),
    (entry::SNAPSHOT_ID, |_| Ok(EntrySlot::SnapshotId)),
    (entry::SEQUENCE_NUMBER, |_| Ok(EntrySlot::SequenceNumber)),
    (entry::FILE_SEQUENCE_NUMBER, |_| Ok(EntrySlot::FileSequenceNumber)),
    (entry::DATA_FILE, |schema| Record::new(schema, FILE_FIELDS).map(EntrySlot::DataFile)),
];

const FILE_FIELDS: &[Known<FileSlot>] = &[
    (file::CONTENT, |_| Ok(FileSlot::Content)),
    (file::PATH, |_| Ok(FileSlot::Path)),
    (file::FORMAT, |_| Ok(FileSlot::Format)),
    (file::PARTITION, |schema| expect(schema, "record").map(|()| FileSlot::Partition(schema.clone()))),
    (file::RECORD_COUNT, |_| Ok(FileSlot::RecordCount)),
    (file::SIZE, |_| Ok(FileSlot::Size)),
    (file::COLUMN_SIZES, |schema| MetricMap::new(Metric::Size, schema).map(FileSlot::Metrics)),
    (file::VALUE_COUNTS, |schema| MetricMap::new(Metric::Values, schema).map(FileSlot::Metrics)),
    (file::NULL_COUNTS, |schema| MetricMap::new(Metric::Nulls, schema).map(FileSlot::Metrics)),
    (file::NAN_COUNTS, |schema| MetricMap::new(Metric::Nans, schema).map(FileSlot::Metrics)),
    (file::LOWER_BOUNDS, |schema| MetricMap::new(Metric::Lower, schema).map(FileSlot::Metrics)),
    (file::UPPER_BOUNDS, |schema| MetricMap::new(Metric::Upper, schema).map(FileSlot::Metrics)),
    (file::KEY_METADATA, |_| Ok(FileSlot::KeyMetadata)),
    (file::SPLIT_OFFSETS, |schema| integers(schema).map(FileSlot::SplitOffsets)),
    (file::EQUALITY_IDS, |schema| integers(schema).map(FileSlot::EqualityIds)),
    (file::SORT_ORDER_ID, |_| Ok(FileSlot::SortOrderId)),
    (file::FIRST_ROW_ID, |_| Ok(FileSlot::FirstRowId)),
    (file::REFERENCED_DATA_FILE, |_| Ok(FileSlot::ReferencedDataFile)),
    (file::CONTENT_OFFSET, |_| Ok(FileSlot::ContentOffset)),
    (file::CONTENT_SIZE, |_| Ok(FileSlot::ContentSize)),
];

impl Layout {
    pub(super) fn of(header: &Header) -> Result<Arc<Self>> {
        static LAYOUTS: SchemaCache<Layout> = SchemaCache::new();
        LAYOUTS.get(header, Self::compile)
    }

    fn compile(schema: &Schema) -> Result<Self> {
        let record = Record::new(schema, ENTRY_FIELDS)?;
        let data_file = record.slots().find_map(|slot| match slot {
            EntrySlot::DataFile(fields) => Some(fields),
            _ => None,
        });
        let data_file = require(data_file, entry::DATA_FILE).map_err(|error| error.within("not a manifest"))?;
        let partition = data_file.slots().find_map(|slot| match slot {
            FileSlot::Partition(schema) => Some(schema.clone()),
            _ => None,
        });
        let has_sequence_numbers = record.slots().any(|slot| matches!(slot, EntrySlot::SequenceNumber));
        Ok(Self { entry: record, partition, has_sequence_numbers })
    }
}

fn integers(list: &Schema) -> Result<Presence> {
    let (presence, item) = items(list)?;
    expect(item, "long").map(|()| presence)
}
