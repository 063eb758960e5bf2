//! Encoding one manifest entry, in the order of [`manifest_entry`](super::schemas::manifest_entry).

use sastrugi_avro::Encoder;

use super::partition;
use crate::FormatVersion::{self, V1, V2, V3};
use crate::manifest::{ColumnMetrics, DataFile, EntryStatus};
use crate::{SnapshotId, StructType, Value};

/// What format 1 requires in a field that nothing reads.
const DEFAULT_BLOCK_SIZE: i64 = 64 << 20;

/// An entry's history as it is stored. What is `None` is left to be inherited.
#[derive(Clone, Copy, Debug)]
pub(super) struct Tracking {
    pub(super) status: EntryStatus,
    pub(super) snapshot_id: SnapshotId,
    pub(super) sequence_number: Option<i64>,
    pub(super) file_sequence_number: Option<i64>,
    pub(super) first_row_id: Option<i64>,
}

pub(super) fn entry(
    out: &mut Encoder,
    version: FormatVersion,
    tracking: Tracking,
    file: &DataFile,
    (partition, partition_type): (&[Option<Value>], &StructType),
) {
    out.int(tracking.status as i32);
    if version == V1 {
        out.long(tracking.snapshot_id.0);
    } else {
        out.optional((tracking.status != EntryStatus::Added).then_some(tracking.snapshot_id.0), Encoder::long);
        out.optional(tracking.sequence_number, Encoder::long);
        out.optional(tracking.file_sequence_number, Encoder::long);
        out.int(file.content as i32);
    }
    out.string(&file.file_path);
    out.string(&file.file_format.as_str().to_ascii_uppercase());
    partition::encode(out, partition, partition_type);
    count(out, file.record_count);
    count(out, file.file_size_in_bytes);
    if version == V1 {
        out.long(DEFAULT_BLOCK_SIZE);
    }
    metric_map(out, file, ColumnMetrics::size, count);
    metric_map(out, file, ColumnMetrics::value_count, count);
    metric_map(out, file, ColumnMetrics::null_count, count);
    metric_map(out, file, ColumnMetrics::nan_count, count);
    metric_map(out, file, ColumnMetrics::lower_bound, Encoder::bytes);
    metric_map(out, file, ColumnMetrics::upper_bound, Encoder::bytes);
    out.optional(file.key_metadata(), Encoder::bytes);
    items_or_null(out, file.split_offsets.iter().copied(), Encoder::long);
    if version >= V2 {
        items_or_null(out, file.equality_ids.iter().map(|id| id.0), Encoder::int);
    }
    out.optional(file.sort_order_id.map(|id| id.0), Encoder::int);
    if version >= V3 {
        out.optional(tracking.first_row_id, Encoder::long);
    }
    if version >= V2 {
        out.optional(file.referenced_data_file(), Encoder::string);
    }
    if version >= V3 {
        out.optional(file.content_offset, count);
        out.optional(file.content_size_in_bytes, count);
    }
}

/// Writes a number that is known to fit a `long`.
pub(super) fn count(out: &mut Encoder, number: u64) {
    out.long(i64::try_from(number).unwrap_or(i64::MAX));
}

fn metric_map<'a, T>(
    out: &mut Encoder,
    file: &'a DataFile,
    metric: fn(&'a ColumnMetrics) -> Option<T>,
    write: fn(&mut Encoder, T),
) {
    let pairs = file.column_metrics().filter_map(|(id, metrics)| Some((id, metric(metrics)?)));
    items_or_null(out, pairs, |pair, (id, value)| {
        pair.int(id.0);
        write(pair, value);
    });
}

/// Some engines take an empty list of split offsets at its word, so what is unknown is always null.
fn items_or_null<I: Iterator + Clone>(out: &mut Encoder, items: I, write: impl FnMut(&mut Encoder, I::Item)) {
    out.optional(items.clone().next().map(|_| items), |array, items| array.items(items, write));
}
