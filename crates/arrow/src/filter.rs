//! Filters, evaluated on batches.

use arrow_array::cast::AsArray;
use arrow_array::types::{
    Date32Type, Decimal128Type, Float32Type, Float64Type, Int32Type, Int64Type, Time64MicrosecondType,
    TimestampMicrosecondType, TimestampNanosecondType,
};
use arrow_array::{Array, ArrayAccessor, BooleanArray, RecordBatch};
use arrow_buffer::BooleanBuffer;
use arrow_ord::cmp;
use arrow_schema::{DataType, TimeUnit};
use sastrugi_spec::expr::{BoundExpr, Comparison, Condition, Predicate};
use sastrugi_spec::internal::Scalar;
use sastrugi_spec::{Error, Result, Schema, Value};

use crate::{nested_column, repeat_value};

/// Which rows of `batch` a filter keeps. The result has no nulls: a row for which the filter is null is not kept.
///
/// `batch` has the Arrow form of `schema`, in any [`StringLayout`](crate::StringLayout).
///
/// # Errors
/// If the filter reads a column that `schema` lacks, or the batch is not of that schema.
///
/// ```
/// use std::sync::Arc;
///
/// use arrow_array::{ArrayRef, BooleanArray, Float64Array, RecordBatch};
/// use sastrugi_spec::{Field, Schema, Type, expr::col};
///
/// let schema = Schema::new([Field::optional(1, "x", Type::Double)])?;
/// let values = Float64Array::from(vec![Some(-0.0), Some(1.0), None]);
/// let batch = RecordBatch::try_from_iter([("x", Arc::new(values) as ArrayRef)])?;
/// let kept = sastrugi_arrow::evaluate_filter(&col("x").not_eq(0).bind(&schema)?, &schema, &batch)?;
/// assert_eq!(kept, BooleanArray::from(vec![false, true, false]));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn evaluate_filter(filter: &BoundExpr, schema: &Schema, batch: &RecordBatch) -> Result<BooleanArray> {
    evaluate(filter, schema, batch).map(BooleanArray::from)
}

fn evaluate(filter: &BoundExpr, schema: &Schema, batch: &RecordBatch) -> Result<BooleanBuffer> {
    let rows = batch.num_rows();
    match filter {
        BoundExpr::True => Ok(BooleanBuffer::new_set(rows)),
        BoundExpr::False => Ok(BooleanBuffer::new_unset(rows)),
        BoundExpr::And(parts) => parts.iter().try_fold(BooleanBuffer::new_set(rows), |kept, part| {
            Ok(if kept.count_set_bits() == 0 { kept } else { &kept & &evaluate(part, schema, batch)? })
        }),
        BoundExpr::Or(parts) => parts.iter().try_fold(BooleanBuffer::new_unset(rows), |kept, part| {
            Ok(if kept.count_set_bits() == rows { kept } else { &kept | &evaluate(part, schema, batch)? })
        }),
        BoundExpr::Predicate(predicate) => {
            let positions =
                schema.positions(predicate.field_id()).ok_or_else(|| Error::invalid("it is not in the batch"));
            positions
                .and_then(|positions| test(predicate, &nested_column(batch, &positions)?))
                .map_err(|error| error.with_field(predicate.name()))
        }
        other => Err(Error::unsupported(format_args!("the filter {other}"))),
    }
}

fn test(predicate: &Predicate, column: &dyn Array) -> Result<BooleanBuffer> {
    let valid = column.logical_nulls().map_or_else(|| BooleanBuffer::new_set(column.len()), |nulls| nulls.into_inner());
    match predicate.condition() {
        Condition::IsNull => Ok(!&valid),
        Condition::NotNull => Ok(valid),
        _ if valid.count_set_bits() == 0 => Ok(valid),
        // Arrow's kernels put -0.0 below 0.0, order NaNs by their sign, and cannot compare fixed values of two lengths.
        Condition::Compare(comparison, value) if !predicate.ty().is_floating() && value.fits(predicate.ty()) => {
            let plain = column.as_any_dictionary_opt().map_or(column.data_type(), |column| column.values().data_type());
            let value = arrow_array::Scalar::new(repeat_value(Some(value), plain, 1)?);
            let kernel = match comparison {
                Comparison::Eq => cmp::eq,
                Comparison::NotEq => cmp::neq,
                Comparison::Lt => cmp::lt,
                Comparison::LtEq => cmp::lt_eq,
                Comparison::Gt => cmp::gt,
                Comparison::GtEq => cmp::gt_eq,
            };
            Ok(kernel(&column, &value).map_err(Error::invalid)?.values() & &valid)
        }
        condition => Ok(&test_each(condition, column)? & &valid),
    }
}

/// The outcome at each position. It means nothing where the column is null.
fn test_each(condition: &Condition, column: &dyn Array) -> Result<BooleanBuffer> {
    fn each<A: ArrayAccessor>(array: A, holds: impl Fn(A::Item) -> bool) -> BooleanBuffer {
        BooleanBuffer::collect_bool(array.len(), |row| holds(array.value(row)))
    }
    let bytes = |bytes: &[u8]| condition.holds_for(Scalar::Bytes(bytes));
    macro_rules! numbers {
        ($arrow:ty, $scalar:ident) => {
            each(column.as_primitive::<$arrow>(), |value| condition.holds_for(Scalar::$scalar(value.into())))
        };
    }
    macro_rules! integers {
        ($arrow:ty) => {
            among(condition, column.as_primitive::<$arrow>().values()).unwrap_or_else(|| numbers!($arrow, Integer))
        };
    }
    Ok(match column.data_type() {
        DataType::Boolean => each(column.as_boolean(), |value| condition.holds_for(Scalar::Integer(value.into()))),
        DataType::Int32 => integers!(Int32Type),
        DataType::Int64 => integers!(Int64Type),
        DataType::Decimal128(..) => integers!(Decimal128Type),
        DataType::Date32 => integers!(Date32Type),
        DataType::Time64(TimeUnit::Microsecond) => integers!(Time64MicrosecondType),
        DataType::Timestamp(TimeUnit::Microsecond, _) => integers!(TimestampMicrosecondType),
        DataType::Timestamp(TimeUnit::Nanosecond, _) => integers!(TimestampNanosecondType),
        DataType::Float32 => numbers!(Float32Type, Float),
        DataType::Float64 => numbers!(Float64Type, Float),
        DataType::Utf8 => each(column.as_string::<i32>(), |text| bytes(text.as_bytes())),
        DataType::Utf8View => each(column.as_string_view(), |text| bytes(text.as_bytes())),
        DataType::Binary => each(column.as_binary::<i32>(), bytes),
        DataType::BinaryView => each(column.as_binary_view(), bytes),
        DataType::FixedSizeBinary(_) => each(column.as_fixed_size_binary(), bytes),
        DataType::Dictionary(..) => {
            let dictionary = column.as_any_dictionary();
            let outcomes = test_each(condition, dictionary.values())?;
            dictionary.normalized_keys().into_iter().map(|key| outcomes.value(key)).collect()
        }
        other => return Err(Error::invalid(format_args!("no Iceberg column has the Arrow type {other}"))),
    })
}

/// `IN` and `NOT IN` for integers, as plain numbers. `None` for other conditions, and for a list so long that
/// converting it would cost more than it saves.
fn among<T: Copy + Ord + TryFrom<i128>>(condition: &Condition, values: &[T]) -> Option<BooleanBuffer> {
    const COMPARED_IN_TURN: usize = 8;
    let (Condition::In(list) | Condition::NotIn(list)) = condition else { return None };
    if list.len() > 4 * values.len() {
        return None;
    }
    let number = |value: &Value| match value.as_scalar()? {
        Scalar::Integer(number) => T::try_from(number).ok(),
        _ => None,
    };
    let list: Vec<T> = list.iter().filter_map(number).collect();
    let found = match list.last() {
        Some(last) if list.len() <= COMPARED_IN_TURN => {
            let padded: [T; COMPARED_IN_TURN] = std::array::from_fn(|place| *list.get(place).unwrap_or(last));
            BooleanBuffer::collect_bool(values.len(), |row| {
                padded.iter().fold(false, |found, listed| found | (*listed == values[row]))
            })
        }
        _ => BooleanBuffer::collect_bool(values.len(), |row| list.binary_search(&values[row]).is_ok()),
    };
    Some(if matches!(condition, Condition::In(_)) { found } else { !&found })
}
