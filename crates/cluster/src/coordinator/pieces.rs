//! Cutting batches to the size of a gRPC message.

use std::sync::Arc;

use arrow_flight::error::FlightError;
use datafusion::arrow::array::{Array, ArrayRef, AsArray, RecordBatch, RecordBatchOptions, make_array};
use datafusion::arrow::datatypes::DataType;
use datafusion::common::scalar::copy_array_data;

/// Half of what gRPC clients accept by default.
const MESSAGE_BYTES: usize = 2 << 20;

/// Halves a batch until each piece fits a message, or is one row.
///
/// Flight's own splitting would send all of a view array's strings with each of its slices.
pub(super) fn pieces(batch: &RecordBatch) -> Vec<Result<RecordBatch, FlightError>> {
    let rows = batch.num_rows();
    if rows > 1 && batch.columns().iter().map(own_bytes).sum::<usize>() > MESSAGE_BYTES {
        return [batch.slice(0, rows / 2), batch.slice(rows / 2, rows - rows / 2)].iter().flat_map(pieces).collect();
    }
    let columns = batch.columns().iter().map(compacted).collect();
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    vec![RecordBatch::try_new_with_options(batch.schema(), columns, &options).map_err(FlightError::from)]
}

/// The bytes of a slice's own rows, without what it shares with the rest of its array.
fn own_bytes(array: &ArrayRef) -> usize {
    let span = |offsets: &[i32]| offsets.first().zip(offsets.last()).map_or(0..0, |(a, z)| *a as usize..*z as usize);
    match array.data_type() {
        DataType::Utf8View => 16 * array.len() + array.as_string_view().total_buffer_bytes_used(),
        DataType::BinaryView => 16 * array.len() + array.as_binary_view().total_buffer_bytes_used(),
        DataType::Struct(_) => array.as_struct().columns().iter().map(own_bytes).sum(),
        DataType::List(_) => {
            let (list, span) = (array.as_list::<i32>(), span(array.as_list::<i32>().offsets()));
            4 * list.len() + own_bytes(&list.values().slice(span.start, span.len()))
        }
        DataType::Map(..) => {
            let (map, span) = (array.as_map(), span(array.as_map().offsets()));
            4 * map.len() + own_bytes(&(Arc::new(map.entries().slice(span.start, span.len())) as ArrayRef))
        }
        // Its values are sent whole, however it is cut.
        DataType::Dictionary(..) => 4 * array.len(),
        _ => array.to_data().get_slice_memory_size().unwrap_or_default(),
    }
}

/// Drops the strings that no row refers to, at every depth.
fn compacted(array: &ArrayRef) -> ArrayRef {
    match array.data_type() {
        DataType::Utf8View => Arc::new(array.as_string_view().gc()),
        DataType::BinaryView => Arc::new(array.as_binary_view().gc()),
        DataType::Struct(_) | DataType::List(_) | DataType::Map(..) => {
            let data = copy_array_data(&array.to_data());
            let children = data.child_data().iter().map(|child| compacted(&make_array(child.clone())).to_data());
            let children = children.collect();
            data.into_builder().child_data(children).build().map_or_else(|_| Arc::clone(array), make_array)
        }
        _ => Arc::clone(array),
    }
}
