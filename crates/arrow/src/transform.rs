//! Partition transforms on whole arrays.

use std::num::NonZeroU32;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Date32Type, Decimal128Type, Int32Type, Int64Type};
use arrow_array::{Array, ArrayRef, BinaryArray, Int32Array, Int64Array, StringArray, new_null_array};
use arrow_schema::DataType;
use sastrugi_spec::internal as kernels;
use sastrugi_spec::{Error, Result, Transform, Type};

use crate::schema::{StringLayout, to_arrow_type};

const MICROS_PER_HOUR: i64 = 3_600_000_000;

/// Applies a transform to each value of a column of type `source`.
///
/// The array has the Arrow form of `source`, in any layout of strings. The result has the plain Arrow form of the
/// transform's result type, and agrees row by row with [`Transform::apply`].
///
/// # Errors
/// If the transform is unknown or not defined for `source`, or the array is of another type.
///
/// ```
/// use std::sync::Arc;
///
/// use arrow_array::{ArrayRef, Date32Array, Int32Array};
/// use sastrugi_spec::{Transform, Type};
///
/// let days: ArrayRef = Arc::new(Date32Array::from(vec![Some(-1), None, Some(31)]));
/// let months = sastrugi_arrow::apply_transform(&Transform::Month, &days, &Type::Date)?;
/// assert_eq!(months.as_ref(), &Int32Array::from(vec![Some(-1), None, Some(1)]));
/// # Ok::<(), sastrugi_spec::Error>(())
/// ```
pub fn apply_transform(transform: &Transform, array: &ArrayRef, source: &Type) -> Result<ArrayRef> {
    let unsupported = || Error::unsupported(format_args!("the transform {transform}"));
    match transform {
        Transform::Unknown(_) => return Err(unsupported()),
        Transform::Void => {
            return Ok(new_null_array(
                &to_arrow_type(&transform.result_type(source), StringLayout::Plain),
                array.len(),
            ));
        }
        _ if !transform.accepts(source) => {
            return Err(Error::invalid(format_args!("{transform} cannot be applied to a column of type {source}")));
        }
        _ => {}
    }
    let layouts = [StringLayout::Plain, StringLayout::View, StringLayout::Dictionary];
    if !layouts.into_iter().any(|layout| to_arrow_type(source, layout) == *array.data_type()) {
        return Err(Error::invalid(format_args!("Arrow type {} is not the form of {source}", array.data_type())));
    }
    let array = cast(array, &to_arrow_type(source, StringLayout::Plain))?;
    Ok(match transform {
        Transform::Identity => array,
        Transform::Bucket(count) => Arc::new(bucket(&array, source, *count)?),
        Transform::Truncate(width) => truncate(&array, *width),
        Transform::Year => Arc::new(days(&array, source)?.unary::<_, Int32Type>(kernels::year_of_day)),
        Transform::Month => Arc::new(days(&array, source)?.unary::<_, Int32Type>(kernels::month_of_day)),
        Transform::Day => Arc::new(days(&array, source)?.reinterpret_cast::<Date32Type>()),
        Transform::Hour => Arc::new(periods::<MICROS_PER_HOUR>(&array, source)?),
        _ => return Err(unsupported()),
    })
}

fn cast(array: &ArrayRef, data_type: &DataType) -> Result<ArrayRef> {
    arrow_cast::cast(array, data_type).map_err(Error::invalid)
}

/// The number that each integer, date, time or timestamp is stored as.
fn longs(array: &ArrayRef) -> Result<Int64Array> {
    Ok(cast(array, &DataType::Int64)?.as_primitive().clone())
}

fn is_nanos(source: &Type) -> bool {
    matches!(source, Type::TimestampNs | Type::TimestamptzNs)
}

fn days(array: &ArrayRef, source: &Type) -> Result<Int32Array> {
    match array.as_primitive_opt::<Date32Type>() {
        Some(dates) => Ok(dates.reinterpret_cast()),
        None => periods::<{ 24 * MICROS_PER_HOUR }>(array, source),
    }
}

/// The length of the period is a constant so that the division compiles to a multiplication.
fn periods<const MICROS: i64>(array: &ArrayRef, source: &Type) -> Result<Int32Array> {
    let ticks = longs(array)?;
    Ok(match is_nanos(source) {
        true => ticks.unary(|nanos| kernels::periods(nanos, MICROS * 1000)),
        false => ticks.unary(|micros| kernels::periods(micros, MICROS)),
    })
}

fn bucket(array: &ArrayRef, source: &Type, count: NonZeroU32) -> Result<Int32Array> {
    let of_bytes = |bytes: &[u8]| kernels::bucket(kernels::hash_bytes(bytes), count);
    let of_long = |value: i64| kernels::bucket(kernels::hash_long(value), count);
    Ok(match array.data_type() {
        DataType::Utf8 => Int32Array::from_unary(array.as_string::<i32>(), |text| of_bytes(text.as_bytes())),
        DataType::Binary => Int32Array::from_unary(array.as_binary::<i32>(), of_bytes),
        DataType::FixedSizeBinary(_) => Int32Array::from_unary(array.as_fixed_size_binary(), of_bytes),
        DataType::Decimal128(..) => {
            array.as_primitive::<Decimal128Type>().unary(|digits| kernels::bucket(kernels::hash_decimal(digits), count))
        }
        _ if is_nanos(source) => longs(array)?.unary(|nanos| of_long(nanos.div_euclid(1000))),
        _ => longs(array)?.unary(of_long),
    })
}

fn truncate(array: &ArrayRef, width: NonZeroU32) -> ArrayRef {
    match array.data_type() {
        DataType::Int32 => {
            Arc::new(array.as_primitive::<Int32Type>().unary::<_, Int32Type>(|v| kernels::truncate_int(v, width)))
        }
        DataType::Int64 => {
            Arc::new(array.as_primitive::<Int64Type>().unary::<_, Int64Type>(|v| kernels::truncate_long(v, width)))
        }
        DataType::Decimal128(..) => {
            let digits = array.as_primitive::<Decimal128Type>();
            let digits = digits.unary::<_, Decimal128Type>(|v| kernels::truncate_decimal(v, width));
            Arc::new(digits.with_data_type(array.data_type().clone()))
        }
        DataType::Utf8 => {
            let texts = array.as_string::<i32>().iter();
            Arc::new(texts.map(|text| Some(kernels::truncate_text(text?, width))).collect::<StringArray>())
        }
        _ => {
            let values = array.as_binary::<i32>().iter();
            Arc::new(values.map(|bytes| Some(kernels::truncate_bytes(bytes?, width))).collect::<BinaryArray>())
        }
    }
}
