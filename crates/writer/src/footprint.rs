//! How much memory rows take.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::{Array, OffsetSizeTrait, RecordBatch, downcast_run_array};
use arrow_schema::DataType;

/// What an array costs before its first value: its own struct, and an aligned allocation for each buffer.
const ARRAY_OVERHEAD: usize = 320;

/// The bytes of a batch's values in plain layouts.
///
/// Arrow's own figure counts whole buffers, however little of them a slice or a view refers to.
pub fn value_bytes(batch: &RecordBatch) -> usize {
    batch.columns().iter().map(|column| array_bytes(column)).fold(0, usize::saturating_add)
}

/// What a batch costs beyond its values, which is most of the cost when it has few rows.
pub(crate) fn overhead_bytes(batch: &RecordBatch) -> usize {
    batch.columns().iter().map(|column| array_count(column.data_type())).sum::<usize>() * ARRAY_OVERHEAD
}

pub(crate) fn array_bytes(array: &dyn Array) -> usize {
    let rows = array.len();
    let values = match array.data_type() {
        DataType::Utf8 => span(array.as_string::<i32>().value_offsets()).len(),
        DataType::LargeUtf8 => span(array.as_string::<i64>().value_offsets()).len(),
        DataType::Binary => span(array.as_binary::<i32>().value_offsets()).len(),
        DataType::LargeBinary => span(array.as_binary::<i64>().value_offsets()).len(),
        DataType::Utf8View => array.as_string_view().lengths().map(|length| length as usize).sum(),
        DataType::BinaryView => array.as_binary_view().lengths().map(|length| length as usize).sum(),
        DataType::List(_) => part(array.as_list::<i32>().values(), array.as_list::<i32>().value_offsets()),
        DataType::LargeList(_) => part(array.as_list::<i64>().values(), array.as_list::<i64>().value_offsets()),
        DataType::Map(..) => part(array.as_map().entries(), array.as_map().value_offsets()),
        DataType::ListView(_) => viewed::<i32>(array),
        DataType::LargeListView(_) => viewed::<i64>(array),
        DataType::Dictionary(..) => expanded(array.as_any_dictionary().values(), rows),
        DataType::RunEndEncoded(..) => downcast_run_array!(array => expanded(array.values(), rows), _ => 0),
        DataType::FixedSizeList(..) => array_bytes(array.as_fixed_size_list().values()),
        DataType::FixedSizeBinary(width) => return rows * *width as usize,
        DataType::Struct(_) => return array.as_struct().columns().iter().map(|child| array_bytes(child)).sum(),
        other => return rows * other.primitive_width().unwrap_or(1),
    };
    values.saturating_add(rows * size_of::<i32>())
}

fn span<O: OffsetSizeTrait>(offsets: &[O]) -> Range<usize> {
    let position = |offset: Option<&O>| offset.map_or(0, |offset| offset.as_usize());
    position(offsets.first())..position(offsets.last())
}

fn part<O: OffsetSizeTrait>(values: &dyn Array, offsets: &[O]) -> usize {
    let span = span(offsets);
    array_bytes(&values.slice(span.start, span.len()))
}

fn viewed<O: OffsetSizeTrait>(array: &dyn Array) -> usize {
    let lists = array.as_list_view::<O>();
    expanded(lists.values(), lists.value_sizes().iter().map(|size| size.as_usize()).sum())
}

/// The size of `count` values like the given ones.
fn expanded(values: &dyn Array, count: usize) -> usize {
    array_bytes(values).div_ceil(values.len().max(1)).saturating_mul(count)
}

fn array_count(data_type: &DataType) -> usize {
    1 + match data_type {
        DataType::Struct(fields) => fields.iter().map(|field| array_count(field.data_type())).sum(),
        DataType::List(child) | DataType::Map(child, _) => array_count(child.data_type()),
        _ => 0,
    }
}
