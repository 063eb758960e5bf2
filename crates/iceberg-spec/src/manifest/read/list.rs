//! Reading a manifest list.

use sastrugi_avro::{Decoder, Error, Header, Presence, Result, Schema};

use super::matching::{Known, Record, SchemaCache, count, items, require};
use crate::manifest::avro::{RECORD_COUNT_KEY, reader, unreadable};
use crate::manifest::fields::{list, summary};
use crate::manifest::{EntryStatus, FieldSummary, ManifestContent, ManifestFile};
use crate::{SnapshotId, SpecId};

/// Decodes a manifest list of any format version. `location` names it in errors. The [module](crate::manifest) has an
/// example.
///
/// # Errors
/// If the file is damaged, is cut short, or is not a manifest list. A cut exactly between two Avro blocks shows only
/// in lists that this library wrote, since others do not count their records.
pub fn read_manifest_list(location: &str, bytes: &[u8]) -> crate::Result<Vec<ManifestFile>> {
    read(bytes).map_err(|error| unreadable(error, location))
}

fn read(bytes: &[u8]) -> Result<Vec<ManifestFile>> {
    static LAYOUTS: SchemaCache<Record<Slot>> = SchemaCache::new();

    let header = Header::parse(bytes)?;
    let layout = LAYOUTS.get(&header, compile)?;
    let mut manifests = Vec::new();
    let mut reader = reader(&header, bytes);
    while let Some(mut records) = reader.next_block()? {
        while let Some(record) = records.next_record()? {
            let manifest = decode(&layout, record).map_err(|e| e.within(format_args!("entry {}", manifests.len())))?;
            manifests.push(manifest);
        }
    }
    let written = header.get(RECORD_COUNT_KEY).and_then(|count| str::from_utf8(count).ok()?.parse::<usize>().ok());
    match written.filter(|written| *written > manifests.len()) {
        Some(written) => {
            Err(Error::corrupt(format_args!("it is cut short: {} of {written} manifests are left", manifests.len())))
        }
        None => Ok(manifests),
    }
}

#[derive(Debug)]
enum Slot {
    Path,
    Length,
    SpecId,
    Content,
    SequenceNumber,
    MinSequenceNumber,
    AddedSnapshotId,
    Files(EntryStatus),
    Rows(EntryStatus),
    Partitions(Presence, Record<SummarySlot>),
    KeyMetadata,
    FirstRowId,
}

#[derive(Debug)]
enum SummarySlot {
    ContainsNull,
    ContainsNan,
    LowerBound,
    UpperBound,
}

const FIELDS: &[Known<Slot>] = &[
    (list::PATH, |_| Ok(Slot::Path)),
    (list::LENGTH, |_| Ok(Slot::Length)),
    (list::SPEC_ID, |_| Ok(Slot::SpecId)),
    (list::CONTENT, |_| Ok(Slot::Content)),
    (list::SEQUENCE_NUMBER, |_| Ok(Slot::SequenceNumber)),
    (list::MIN_SEQUENCE_NUMBER, |_| Ok(Slot::MinSequenceNumber)),
    (list::ADDED_SNAPSHOT_ID, |_| Ok(Slot::AddedSnapshotId)),
    (list::ADDED_FILES, |_| Ok(Slot::Files(EntryStatus::Added))),
    (list::EXISTING_FILES, |_| Ok(Slot::Files(EntryStatus::Existing))),
    (list::DELETED_FILES, |_| Ok(Slot::Files(EntryStatus::Deleted))),
    (list::ADDED_DATA_FILES, |_| Ok(Slot::Files(EntryStatus::Added))),
    (list::EXISTING_DATA_FILES, |_| Ok(Slot::Files(EntryStatus::Existing))),
    (list::DELETED_DATA_FILES, |_| Ok(Slot::Files(EntryStatus::Deleted))),
    (list::ADDED_ROWS, |_| Ok(Slot::Rows(EntryStatus::Added))),
    (list::EXISTING_ROWS, |_| Ok(Slot::Rows(EntryStatus::Existing))),
    (list::DELETED_ROWS, |_| Ok(Slot::Rows(EntryStatus::Deleted))),
    (list::PARTITIONS, |schema| {
        let (presence, item) = items(schema)?;
        Ok(Slot::Partitions(presence, Record::new(item, SUMMARY_FIELDS)?))
    }),
    (list::KEY_METADATA, |_| Ok(Slot::KeyMetadata)),
    (list::FIRST_ROW_ID, |_| Ok(Slot::FirstRowId)),
];

const SUMMARY_FIELDS: &[Known<SummarySlot>] = &[
    (summary::CONTAINS_NULL, |_| Ok(SummarySlot::ContainsNull)),
    (summary::CONTAINS_NAN, |_| Ok(SummarySlot::ContainsNan)),
    (summary::LOWER_BOUND, |_| Ok(SummarySlot::LowerBound)),
    (summary::UPPER_BOUND, |_| Ok(SummarySlot::UpperBound)),
];

fn compile(schema: &Schema) -> Result<Record<Slot>> {
    let layout = Record::new(schema, FIELDS)?;
    require(layout.slots().find(|slot| matches!(slot, Slot::Path)), list::PATH)
        .map_err(|error| error.within("not a manifest list"))?;
    Ok(layout)
}

fn decode(layout: &Record<Slot>, record: &mut Decoder<'_>) -> Result<ManifestFile> {
    let mut manifest = ManifestFile::at(String::new());
    let (mut path, mut spec_id) = (None, None);
    layout.decode(record, |slot, field| {
        match slot {
            Slot::Path => path = Some(field.string()?),
            Slot::Length => manifest.manifest_length = count(field)?.unwrap_or(0),
            Slot::SpecId => spec_id = Some(SpecId(field.int()?)),
            Slot::Content => manifest.content = content(field.long()?)?,
            Slot::SequenceNumber => manifest.sequence_number = sequence_number(field)?,
            Slot::MinSequenceNumber => manifest.min_sequence_number = field.long()?.max(0),
            Slot::AddedSnapshotId => manifest.added_snapshot_id = Some(SnapshotId(field.long()?)),
            Slot::Files(status) => *manifest.files.of(*status) = count(field)?,
            Slot::Rows(status) => *manifest.rows.of(*status) = count(field)?,
            Slot::Partitions(presence, item) => manifest.partitions = Some(summaries(*presence, item, field)?),
            Slot::KeyMetadata => manifest.key_metadata = Some(field.bytes()?.to_vec()).filter(|key| !key.is_empty()),
            Slot::FirstRowId => manifest.first_row_id = Some(field.long()?),
        }
        Ok(())
    })?;
    manifest.manifest_path = require(path, list::PATH)?.to_owned();
    manifest.partition_spec_id = require(spec_id, list::SPEC_ID)?;
    Ok(manifest)
}

fn content(code: i64) -> Result<ManifestContent> {
    match code {
        0 => Ok(ManifestContent::Data),
        1 => Ok(ManifestContent::Deletes),
        _ => Err(Error::corrupt(format_args!("{code} is not a kind of manifest"))),
    }
}

fn sequence_number(field: &mut Decoder<'_>) -> Result<i64> {
    let number = field.long()?;
    if number < 0 { Err(Error::corrupt(format_args!("{number} is not a sequence number"))) } else { Ok(number) }
}

fn summaries(presence: Presence, layout: &Record<SummarySlot>, array: &mut Decoder<'_>) -> Result<Vec<FieldSummary>> {
    let mut summaries = Vec::new();
    array.items(|item| {
        let (mut contains_null, mut contains_nan, mut lower_bound, mut upper_bound) = (None, None, None, None);
        if item.is_present(presence)? {
            layout.decode(item, |slot, field| {
                match slot {
                    SummarySlot::ContainsNull => contains_null = Some(field.boolean()?),
                    SummarySlot::ContainsNan => contains_nan = Some(field.boolean()?),
                    SummarySlot::LowerBound => lower_bound = Some(field.bytes()?.to_vec()),
                    SummarySlot::UpperBound => upper_bound = Some(field.bytes()?.to_vec()),
                }
                Ok(())
            })?;
        }
        let contains_null = require(contains_null, summary::CONTAINS_NULL)?;
        summaries.push(FieldSummary { contains_null, contains_nan, lower_bound, upper_bound });
        Ok(())
    })?;
    Ok(summaries)
}
