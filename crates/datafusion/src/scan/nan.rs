//! NaNs without a sign. Arrow orders one that has it below every number, and our filters order all NaNs above.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, PrimitiveArray, StructArray};
use datafusion::arrow::datatypes::{ArrowPrimitiveType, DataType, Float32Type, Float64Type};

/// Covers the floats that a scan can filter on: columns, and the fields of structs.
pub(super) fn with_plain_nans(column: &ArrayRef) -> ArrayRef {
    let changed = match column.data_type() {
        DataType::Float32 => replace::<Float32Type>(column.as_primitive(), |it| it.is_nan(), f32::NAN),
        DataType::Float64 => replace::<Float64Type>(column.as_primitive(), |it| it.is_nan(), f64::NAN),
        DataType::Struct(fields) => {
            let children = column.as_struct().columns().iter().map(with_plain_nans).collect();
            let rebuilt =
                StructArray::try_new_with_length(fields.clone(), children, column.nulls().cloned(), column.len());
            rebuilt.ok().map(|rebuilt| Arc::new(rebuilt) as _)
        }
        _ => None,
    };
    changed.unwrap_or_else(|| column.clone())
}

fn replace<T: ArrowPrimitiveType>(
    floats: &PrimitiveArray<T>,
    is_nan: impl Fn(T::Native) -> bool,
    nan: T::Native,
) -> Option<ArrayRef> {
    let has_nan = floats.values().iter().fold(false, |found, value| found | is_nan(*value));
    has_nan.then(|| Arc::new(floats.unary::<_, T>(|value| if is_nan(value) { nan } else { value })) as _)
}
