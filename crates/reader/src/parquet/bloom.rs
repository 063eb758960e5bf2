//! Ruling out equalities with bloom filters.

use std::collections::HashMap;
use std::ops::Range;

use parquet::bloom_filter::Sbbf;
use parquet::file::metadata::{ParquetMetaData, RowGroupMetaData};
use sastrugi_spec::expr::{BoundExpr, Comparison, Condition, Predicate};
use sastrugi_spec::{Result, Value};

use super::stats::StoredColumn;
use super::{FileScan, chunk_range, thrift, undecodable};

/// A bloom filter's header, and the smallest bitset after it, take at least this many bytes.
const HEADER_BYTES: u64 = 32;

/// What is left of `filter` once the values that the row group cannot hold are ruled out.
pub(super) async fn residual(file: &FileScan, group: &RowGroupMetaData, filter: BoundExpr) -> Result<BoundExpr> {
    let probed = filter.predicates().filter(|predicate| !sought(predicate).is_empty());
    let leaves = probed.filter_map(|predicate| Some(StoredColumn::of(file, predicate)?.leaf));
    let ranges: HashMap<usize, Range<u64>> =
        leaves.filter_map(|leaf| Some((leaf, filter_range(file, group, leaf)?))).collect();
    if ranges.is_empty() {
        return Ok(filter);
    }
    let (leaves, ranges): (Vec<usize>, Vec<Range<u64>>) = ranges.into_iter().unzip();
    let mut filters = HashMap::new();
    for (leaf, bytes) in leaves.into_iter().zip(file.stored.read_ranges(&ranges).await?) {
        thrift::check(&bytes, &thrift::BLOOM_FILTER_HEADER).map_err(|error| error.context("bloom filter"))?;
        // The crate would take all of a recorded length for bits, and not as many as the filter's own header says.
        let chunk = group.column(leaf).clone().into_builder().set_bloom_filter_length(None);
        let chunk = chunk.set_bloom_filter_offset(Some(0)).build().map_err(undecodable)?;
        let decoded =
            file.job.cpu.run(move || Sbbf::read_from_column_chunk(&chunk, &bytes).map_err(undecodable)).await?;
        filters.extend(decoded.filter(|bloom| bloom.num_blocks() > 0).map(|bloom| (leaf, bloom)));
    }
    Ok(filter.rewrite(&mut |predicate| {
        let absent = StoredColumn::of(file, predicate).is_some_and(|column| {
            let width = usize::try_from(group.column(column.leaf).column_descr().type_length()).unwrap_or(0);
            let lacks = |bloom: &Sbbf, value: &Value| {
                value
                    .as_scalar()
                    .and_then(|value| column.hashed_bytes(value, width))
                    .is_some_and(|bytes| !bloom.check(&bytes[..]))
            };
            let values = sought(predicate);
            filters
                .get(&column.leaf)
                .is_some_and(|bloom| !values.is_empty() && values.iter().all(|value| lacks(bloom, value)))
        });
        if absent { BoundExpr::False } else { predicate.clone().into() }
    }))
}

/// The values of which a row must hold one to match.
fn sought(predicate: &Predicate) -> &[Value] {
    match predicate.condition() {
        Condition::Compare(Comparison::Eq, value) => std::slice::from_ref(value),
        Condition::In(values) => values,
        _ => &[],
    }
}

/// Where a column's bloom filter lies. Older writers give no length, so it then runs up to whatever comes next.
fn filter_range(file: &FileScan, group: &RowGroupMetaData, leaf: usize) -> Option<Range<u64>> {
    let chunk = group.column(leaf);
    let start = u64::try_from(chunk.bloom_filter_offset()?).ok()?;
    let end = match chunk.bloom_filter_length() {
        Some(length) => start.checked_add(length.try_into().ok()?)?,
        None => {
            let starts = file.part_starts.get_or_init(|| part_starts(&file.metadata));
            starts.get(starts.partition_point(|offset| *offset <= start)).copied().unwrap_or(file.stored.size())
        }
    };
    (end.checked_sub(start)? >= HEADER_BYTES).then_some(start..end)
}

/// Where each column chunk, bloom filter and page index starts, ascending.
fn part_starts(metadata: &ParquetMetaData) -> Vec<u64> {
    let starts = metadata.row_groups().iter().flat_map(RowGroupMetaData::columns).flat_map(|chunk| {
        let data = chunk_range(chunk).ok().map(|range| range.start as i64);
        [data, chunk.bloom_filter_offset(), chunk.column_index_offset(), chunk.offset_index_offset()]
    });
    let mut starts: Vec<u64> = starts.flatten().filter_map(|offset| u64::try_from(offset).ok()).collect();
    starts.sort_unstable();
    starts
}
