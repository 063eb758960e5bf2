//! Primitive values as a file stores them, turned into the table's type.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal128Type, Int64Type};
use arrow_array::{Array, ArrayRef};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::{ArrowError, DataType, TimeUnit};
use sastrugi_spec::{Error, Result, Type};

/// Whether a column that a file stores as `stored` can hold values of `ty`.
///
/// Beyond the spec's promotions this takes what writers really produce: narrowed numbers, other time units, and types
/// that lack their annotation. Each value is still checked to fit.
pub(super) fn is_possible(stored: &DataType, ty: &Type) -> bool {
    let bytes = matches!(stored, DataType::Binary | DataType::LargeBinary | DataType::BinaryView);
    let text = matches!(stored, DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View);
    match (stored, ty) {
        (DataType::Dictionary(_, values), _) => is_possible(values, ty),
        (DataType::Boolean, Type::Boolean) => true,
        (DataType::Decimal128(_, scale) | DataType::Decimal256(_, scale), _) => match ty {
            Type::Decimal { scale: wanted, .. } => i16::from(*scale) <= i16::from(*wanted),
            Type::Int | Type::Long => *scale == 0,
            _ => false,
        },
        (_, Type::Int | Type::Long | Type::Decimal { scale: 0, .. }) => stored.is_integer(),
        (DataType::Float16 | DataType::Float32, Type::Float | Type::Double) | (DataType::Float64, Type::Double) => true,
        (DataType::Date32 | DataType::Int32, Type::Date) => true,
        (DataType::Time32(_) | DataType::Time64(_) | DataType::Int64, Type::Time) => true,
        (DataType::Date32, Type::Timestamp | Type::TimestampNs) => true,
        (_, Type::Timestamp | Type::Timestamptz | Type::TimestampNs | Type::TimestamptzNs) => {
            matches!(stored, DataType::Timestamp(..) | DataType::Int64)
        }
        (DataType::FixedSizeBinary(16), Type::Uuid) | (DataType::FixedSizeBinary(_), Type::Binary) => true,
        (DataType::FixedSizeBinary(width), Type::Fixed(length)) => i64::from(*width) == i64::from(*length),
        (_, Type::String | Type::Binary) => bytes || text,
        (_, Type::Uuid | Type::Fixed(_) | Type::Geometry { .. } | Type::Geography { .. }) => bytes,
        _ => false,
    }
}

/// How many nanoseconds one unit of a date, time or timestamp type lasts.
pub fn nanos_per_unit(data_type: &DataType) -> Option<i64> {
    match data_type {
        DataType::Date32 => Some(86_400_000_000_000),
        DataType::Time32(unit) | DataType::Time64(unit) | DataType::Timestamp(unit, _) => Some(match unit {
            TimeUnit::Second => 1_000_000_000,
            TimeUnit::Millisecond => 1_000_000,
            TimeUnit::Microsecond => 1000,
            TimeUnit::Nanosecond => 1,
        }),
        _ => None,
    }
}

pub(super) fn promote(stored: &ArrayRef, target: &DataType) -> Result<ArrayRef> {
    if stored.data_type() == target {
        return Ok(stored.clone());
    }
    convert(stored, target)
        .map_err(|error| Error::corrupt(format_args!("a value does not fit {target}")).with_source(error))
}

fn convert(stored: &ArrayRef, target: &DataType) -> Result<ArrayRef, ArrowError> {
    let cast = |array: &dyn Array, to: &DataType| {
        cast_with_options(array, to, &CastOptions { safe: false, ..Default::default() })
    };
    match (stored.data_type(), target) {
        (DataType::Decimal128(digits, scale), DataType::Decimal128(precision, wanted))
            if scale == wanted && digits <= precision =>
        {
            Ok(Arc::new(stored.as_primitive::<Decimal128Type>().clone().with_data_type(target.clone())))
        }
        (DataType::Binary | DataType::BinaryView | DataType::LargeBinary, DataType::Dictionary(_, values)) => {
            cast(&cast(stored, values)?, target)
        }
        (DataType::Dictionary(_, values), _) if !matches!(target, DataType::Dictionary(..)) => {
            convert(&cast(stored, values)?, target)
        }
        (DataType::FixedSizeBinary(_), DataType::BinaryView) => cast(&cast(stored, &DataType::Binary)?, target),
        // Arrow's own casts between times round toward zero, can wrap, and shift values to suit a time zone.
        (source, DataType::Timestamp(..) | DataType::Time64(_)) => {
            let ticks = match source {
                DataType::Date32 | DataType::Time32(_) => cast(&cast(stored, &DataType::Int32)?, &DataType::Int64)?,
                _ => cast(stored, &DataType::Int64)?,
            };
            let ticks = ticks.as_primitive::<Int64Type>();
            let rescaled = match nanos_per_unit(source).zip(nanos_per_unit(target)) {
                Some((from, to)) if from > to => ticks.try_unary::<_, Int64Type, _>(|value| {
                    value
                        .checked_mul(from / to)
                        .ok_or_else(|| ArrowError::ArithmeticOverflow(format!("{value} of {source}")))
                })?,
                Some((from, to)) if from < to => ticks.unary(|value| value.div_euclid(to / from)),
                _ => ticks.clone(),
            };
            rescaled.into_data().into_builder().data_type(target.clone()).build().map(arrow_array::make_array)
        }
        _ => cast(stored, target),
    }
}
