//! Casts of primitive columns that either keep every value exactly or name the first that would change.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{
    Date32Type, Decimal128Type, Decimal256Type, Float32Type, Float64Type, Int32Type, Int64Type, Time64MicrosecondType,
    TimestampMicrosecondType, TimestampNanosecondType,
};
use arrow_array::{Array, ArrayRef, ArrowPrimitiveType, FixedSizeBinaryArray, PrimitiveArray};
use arrow_buffer::i256;
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::{DataType, TimeUnit};
use sastrugi_spec::{Type, Value};

use super::misfit::{Fit, Misfit};
use super::{first_rejected, mismatch};
use crate::by_id::nanos_per_unit;
use crate::values::values_to_array;
use crate::wkb;

const MICROS_PER_DAY: i64 = 86_400_000_000;

/// Casts `input`, which is in no dictionary or run-end layout, to `target`, the Arrow form of `ty`.
pub(super) fn cast(input: &ArrayRef, ty: &Type, target: &DataType) -> Fit<ArrayRef> {
    let source = input.data_type();
    let is_text = matches!(source, DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View);
    let is_bytes = matches!(
        source,
        DataType::Binary | DataType::LargeBinary | DataType::BinaryView | DataType::FixedSizeBinary(_)
    );
    match target {
        DataType::Boolean | DataType::Int32 | DataType::Int64 | DataType::Float32 | DataType::Float64
            if source == target =>
        {
            Ok(input.clone())
        }
        DataType::Int32 | DataType::Int64 | DataType::Float32 | DataType::Float64 => number(input, ty, target),
        DataType::Utf8 if is_text => checked(input, target),
        DataType::Utf8 if is_bytes => text_from_bytes(input),
        DataType::Binary if is_bytes && *ty != Type::Binary => geometry(input),
        DataType::Binary if is_bytes || (is_text && *ty == Type::Binary) => checked(input, target),
        DataType::FixedSizeBinary(_) if source == target => Ok(input.clone()),
        DataType::FixedSizeBinary(width) if is_bytes => fixed(input, ty, *width),
        DataType::FixedSizeBinary(_) if is_text && *ty == Type::Uuid => parse(input, ty, target),
        DataType::Decimal128(..) | DataType::Date32 | DataType::Time64(_) | DataType::Timestamp(..) if is_text => {
            parse(input, ty, target)
        }
        DataType::Decimal128(precision, scale) => {
            Ok(Arc::new(unscaled(input, ty, *precision, *scale)?.with_data_type(target.clone())))
        }
        _ => temporal(input, ty, target),
    }
}

/// An Arrow cast that fails where the default one would give a null.
fn checked(input: &dyn Array, target: &DataType) -> Fit<ArrayRef> {
    Ok(cast_with_options(input, target, &CastOptions { safe: false, ..CastOptions::default() })?)
}

/// Converts each value that is not null. `shown` is the caller's form of the same rows.
fn each<I: ArrowPrimitiveType, O: ArrowPrimitiveType>(
    values: &dyn Array,
    shown: &dyn Array,
    ty: &Type,
    convert: impl Fn(I::Native) -> Option<O::Native>,
) -> Fit<PrimitiveArray<O>> {
    let values = values.as_primitive::<I>();
    values.try_unary(|value| convert(value).ok_or(())).map_err(|()| {
        let row = first_rejected(values, |row| convert(values.value(row)).is_some());
        does_not_fit(shown, row.unwrap_or(0), ty)
    })
}

fn does_not_fit(input: &dyn Array, row: usize, ty: &Type) -> Misfit {
    Misfit::of_value(input, row, format_args!("does not fit {ty} exactly"))
}

fn number(input: &ArrayRef, ty: &Type, target: &DataType) -> Fit<ArrayRef> {
    use DataType::{Float32, Float64, Int8, Int16, Int32, Int64, UInt8, UInt16, UInt32};
    match (input.data_type(), target) {
        (Int8 | Int16 | UInt8 | UInt16, _) | (Int32 | UInt32, Int64 | Float64) => checked(input, target),
        (source, Float64) if source.is_floating() => checked(input, target),
        (source, _) if source.is_floating() => from_float(input, ty, target),
        (source, Float32 | Float64) if !source.is_integer() => Err(mismatch(input, ty)),
        _ => {
            let whole = unscaled(input, ty, 38, 0)?;
            Ok(match target {
                Int32 => Arc::new(each::<Decimal128Type, Int32Type>(&whole, input, ty, |v| v.try_into().ok())?),
                Int64 => Arc::new(each::<Decimal128Type, Int64Type>(&whole, input, ty, |v| v.try_into().ok())?),
                Float32 => Arc::new(each::<Decimal128Type, Float32Type>(&whole, input, ty, |v| {
                    (v as f32 as i128 == v).then_some(v as f32)
                })?),
                _ => Arc::new(each::<Decimal128Type, Float64Type>(&whole, input, ty, |v| {
                    (v as f64 as i128 == v).then_some(v as f64)
                })?),
            })
        }
    }
}

fn from_float(input: &ArrayRef, ty: &Type, target: &DataType) -> Fit<ArrayRef> {
    let wide = checked(input, &DataType::Float64)?;
    // The fraction of an infinity is NaN, and a value that saturates `i128` is out of range for either target.
    let whole = |value: f64| (value.fract() == 0.0).then_some(value as i128);
    Ok(match target {
        DataType::Int32 => Arc::new(each::<Float64Type, Int32Type>(&wide, input, ty, |v| whole(v)?.try_into().ok())?),
        DataType::Int64 => Arc::new(each::<Float64Type, Int64Type>(&wide, input, ty, |v| whole(v)?.try_into().ok())?),
        _ => Arc::new(each::<Float64Type, Float32Type>(&wide, input, ty, |v| {
            (v.is_nan() || f64::from(v as f32) == v).then_some(v as f32)
        })?),
    })
}

/// The digits of integers or decimals at the given scale. Arrow does not enforce a decimal's precision, so
/// the values are checked even when the type is the right one.
fn unscaled(input: &ArrayRef, ty: &Type, precision: u8, scale: i8) -> Fit<PrimitiveArray<Decimal128Type>> {
    let limit = 10_u128.saturating_pow(precision.into());
    let fits = |value: &i128| value.unsigned_abs() < limit;
    let (wide, from_scale) = match *input.data_type() {
        DataType::Decimal128(_, from) => (input.clone(), from),
        DataType::Decimal32(_, from) | DataType::Decimal64(_, from) => {
            (checked(input, &DataType::Decimal128(38, from))?, from)
        }
        DataType::Decimal256(_, from) => {
            let shift = i32::from(scale) - i32::from(from);
            let factor = i256::from_i128(10).checked_pow(shift.unsigned_abs());
            return each::<Decimal256Type, _>(input, input, ty, |value| {
                let scaled = match shift {
                    _ if value == i256::ZERO => value,
                    0.. => value.checked_mul(factor?)?,
                    _ if value.checked_rem(factor?)? == i256::ZERO => value.checked_div(factor?)?,
                    _ => return None,
                };
                scaled.to_i128().filter(fits)
            });
        }
        ref source if source.is_integer() => (checked(input, &DataType::Decimal128(38, 0))?, 0),
        _ => return Err(mismatch(input, ty)),
    };
    let shift = i32::from(scale) - i32::from(from_scale);
    let digits = wide.as_primitive::<Decimal128Type>();
    if shift == 0 && digits.values().iter().all(fits) {
        return Ok(digits.clone());
    }
    let factor = 10_i128.checked_pow(shift.unsigned_abs());
    each::<Decimal128Type, _>(digits, input, ty, |value| {
        let scaled = match shift {
            _ if value == 0 => 0,
            0.. => value.checked_mul(factor?)?,
            _ if value % factor? == 0 => value / factor?,
            _ => return None,
        };
        Some(scaled).filter(fits)
    })
}

fn temporal(input: &ArrayRef, ty: &Type, target: &DataType) -> Fit<ArrayRef> {
    use DataType::{Date32, Date64, Time32, Time64, Timestamp};
    let from = match (input.data_type(), target) {
        (source, Date32 | Timestamp(..)) if source == target => return Ok(input.clone()),
        (Date64, Date32 | Timestamp(_, None)) => nanos_per_unit(&Time32(TimeUnit::Millisecond)),
        (Date32, Timestamp(_, None)) | (Time32(_) | Time64(_), Time64(_)) | (Timestamp(_, None), Date32) => {
            nanos_per_unit(input.data_type())
        }
        // A zone only says how to show an instant: the stored number counts from the epoch in UTC.
        (source @ Timestamp(_, from), Timestamp(_, to)) if from.is_some() == to.is_some() => nanos_per_unit(source),
        (source @ Timestamp(..), Timestamp(..)) => {
            return Err(Misfit::of_column(format_args!(
                "Arrow type {source} cannot be written as {ty}: only one of them has a time zone"
            )));
        }
        _ => None,
    };
    let (from, to) = from.zip(nanos_per_unit(target)).ok_or_else(|| mismatch(input, ty))?;
    let convert = |ticks: i64| match from >= to {
        true => ticks.checked_mul(from / to),
        false => (ticks % (to / from) == 0).then(|| ticks / (to / from)),
    };
    let ticks = match input.data_type() {
        Date32 | Time32(_) => checked(&checked(input, &DataType::Int32)?, &DataType::Int64)?,
        _ => checked(input, &DataType::Int64)?,
    };
    Ok(match target {
        Date32 => Arc::new(each::<Int64Type, Date32Type>(&ticks, input, ty, |v| convert(v)?.try_into().ok())?),
        Time64(_) => Arc::new(each::<Int64Type, Time64MicrosecondType>(&ticks, input, ty, |v| {
            convert(v).filter(|micros| (0..MICROS_PER_DAY).contains(micros))
        })?),
        Timestamp(TimeUnit::Nanosecond, _) => Arc::new(
            each::<Int64Type, TimestampNanosecondType>(&ticks, input, ty, convert)?.with_data_type(target.clone()),
        ),
        _ => Arc::new(
            each::<Int64Type, TimestampMicrosecondType>(&ticks, input, ty, convert)?.with_data_type(target.clone()),
        ),
    })
}

fn text_from_bytes(input: &ArrayRef) -> Fit<ArrayRef> {
    let bytes = checked(input, &DataType::Binary)?;
    let bytes = bytes.as_binary::<i32>();
    if let Some(row) = first_rejected(bytes, |row| str::from_utf8(bytes.value(row)).is_ok()) {
        return Err(Misfit::of_value(bytes, row, "is not UTF-8"));
    }
    // The lenient cast overlooks what lies under nulls, and everything else was just checked.
    Ok(arrow_cast::cast(bytes, &DataType::Utf8)?)
}

fn fixed(input: &ArrayRef, ty: &Type, width: i32) -> Fit<ArrayRef> {
    let bytes = checked(input, &DataType::Binary)?;
    let bytes = bytes.as_binary::<i32>();
    if let Some(row) = first_rejected(bytes, |row| bytes.value_length(row) == width) {
        return Err(Misfit::at(row, format_args!("{ty} takes {width} bytes, not {}", bytes.value_length(row))));
    }
    Ok(Arc::new(FixedSizeBinaryArray::try_from_sparse_iter_with_size(bytes.iter(), width)?))
}

fn geometry(input: &ArrayRef) -> Fit<ArrayRef> {
    let bytes = checked(input, &DataType::Binary)?;
    for (row, value) in bytes.as_binary::<i32>().iter().enumerate() {
        if let Some(Err(fault)) = value.map(wkb::check) {
            return Err(Misfit::at(row, format_args!("the value is not well-known binary: {fault}")));
        }
    }
    Ok(bytes)
}

/// Reads text as one of the types that CSV and JSON cannot express otherwise.
fn parse(input: &ArrayRef, ty: &Type, target: &DataType) -> Fit<ArrayRef> {
    let text = checked(input, &DataType::Utf8)?;
    let values = text.as_string::<i32>().iter().enumerate().map(|(row, text)| {
        text.map(|text| Value::parse(text, ty).map_err(|_| does_not_fit(input, row, ty))).transpose()
    });
    let values = values.collect::<Fit<Vec<_>>>()?;
    values_to_array(&values.iter().map(Option::as_ref).collect::<Vec<_>>(), target).map_err(Misfit::of_column)
}
