//! What can be wrong within the metadata file.

use std::collections::HashSet;

use sastrugi_spec::internal::lagging_counters;
use sastrugi_spec::table::{Snapshot, TableMetadata};

use super::finding::FindingKind::{Metadata, RowId, SequenceNumber};
use super::finding::Findings;

pub(super) fn check(metadata: &TableMetadata, file: &str, findings: &mut Findings) {
    for (name, reference) in metadata.refs().iter().filter(|(_, it)| metadata.snapshot(it.snapshot_id()).is_none()) {
        findings.add(
            Metadata,
            file,
            format_args!("{name:?} is at snapshot {}, which is gone", reference.snapshot_id()),
        );
    }
    for &counter in lagging_counters(metadata) {
        let kind = match counter {
            "next-row-id" => RowId,
            "last-sequence-number" => SequenceNumber,
            _ => Metadata,
        };
        findings.add(kind, file, format_args!("numbers beyond {counter} are in use, and may be given out again"));
    }
    let (mut ids, mut numbers) = (HashSet::new(), HashSet::new());
    for snapshot in metadata.snapshots() {
        let (id, number) = (snapshot.id(), snapshot.sequence_number());
        let mut say = |kind, fault: String| findings.add(kind, file, format_args!("snapshot {id} {fault}"));
        if !ids.insert(id) {
            say(Metadata, "is there twice".to_owned());
            continue;
        }
        if let Some(schema) = snapshot.schema_id().filter(|schema| metadata.schema(*schema).is_none()) {
            say(Metadata, format!("has schema {schema}, which the table lacks"));
        }
        let parent = snapshot.parent_id().and_then(|parent| metadata.snapshot(parent)).map(Snapshot::sequence_number);
        if let Some(parent) = parent.filter(|parent| *parent >= number && *parent > 0) {
            say(SequenceNumber, format!("has the number {number}, and its parent {parent}"));
        } else if number > 0 && !numbers.insert(number) {
            say(SequenceNumber, format!("shares the number {number} with another"));
        }
    }
    check_row_ranges(metadata, file, findings);
}

fn check_row_ranges(metadata: &TableMetadata, file: &str, findings: &mut Findings) {
    let range =
        |it: &Snapshot| Some((it.first_row_id()?, it.first_row_id()?.saturating_add(it.added_rows()?), it.id()));
    let mut ranges: Vec<_> =
        metadata.snapshots().iter().filter_map(range).filter(|(start, end, _)| start != end).collect();
    ranges.sort_unstable();
    for ((_, end, first), (start, _, second)) in ranges.iter().zip(ranges.iter().skip(1)) {
        if start < end && first != second {
            findings.add(RowId, file, format_args!("the row ids of snapshots {first} and {second} overlap"));
        }
    }
}
