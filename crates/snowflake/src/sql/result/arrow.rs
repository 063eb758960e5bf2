//! Columns of an Arrow chunk. Their physical types are Snowflake's own, and change from chunk to chunk.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal128Type, Int32Type, Int64Type};
use arrow_array::{Array, ArrayRef, Decimal128Array, Int32Array, StringArray, StructArray, new_null_array};
use arrow_buffer::NullBuffer;
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::DataType;
use sastrugi_spec::{Error, Result};

use super::column::Kind;
use super::json::without_undefined;
use super::nested;
use super::number::{decfloat_text, fixed_array};
use super::time::{NANOS_PER_SECOND, day_time_array, retype, time_array};

/// `scale` is that of the numbers in `sent`.
pub(super) fn read(kind: &Kind, sent: &ArrayRef, scale: Option<i64>) -> Result<ArrayRef> {
    let target = kind.data_type();
    match (kind, sent.data_type()) {
        (_, DataType::Null) => Ok(new_null_array(&target, sent.len())),
        (Kind::Integer, ty) if ty.is_integer() && scale.unwrap_or(0) == 0 => checked_cast(sent, &target),
        (Kind::Integer, _) => fixed_array(kind, rescale(unscaled(sent)?, scale.unwrap_or(0), 0)?),
        (Kind::Decimal { scale: wanted, .. }, _) => {
            fixed_array(kind, rescale(unscaled(sent)?, scale.unwrap_or(0), i64::from(*wanted))?)
        }
        (Kind::Time(_) | Kind::Timestamp(..), DataType::Struct(_)) => {
            let parts = sent.as_struct();
            let offsets = parts.column_by_name("timezone").map(int32).transpose()?;
            time_array(kind, &struct_nanos(parts, scale.unwrap_or(9))?, offsets)
        }
        (Kind::Time(_) | Kind::Timestamp(..), _) => {
            time_array(kind, &rescale(unscaled(sent)?, scale.unwrap_or(9), 9)?, None)
        }
        (Kind::Decfloat, DataType::Struct(_)) => decfloats(sent.as_struct()),
        (Kind::Json, DataType::Utf8) => {
            Ok(Arc::new(StringArray::from_iter(sent.as_string::<i32>().iter().map(|it| it.map(without_undefined)))))
        }
        (Kind::Json | Kind::Text, ty) if ty.is_nested() => Ok(Arc::new(nested::to_json(sent)?)),
        (Kind::Months, ty) if ty.is_integer() => retype(&int32(sent)?, &target),
        (Kind::DayTime, _) => day_time_array(&unscaled(sent)?),
        _ => checked_cast(sent, &target),
    }
}

/// A cast that fails where Arrow's default would give a null.
pub(super) fn checked_cast(array: &dyn Array, ty: &DataType) -> Result<ArrayRef> {
    cast_with_options(array, ty, &CastOptions { safe: false, ..CastOptions::default() }).map_err(Error::corrupt)
}

fn int32(array: &ArrayRef) -> Result<Int32Array> {
    Ok(checked_cast(array, &DataType::Int32)?.as_primitive::<Int32Type>().clone())
}

/// The numbers as they are stored, in any width.
fn unscaled(sent: &ArrayRef) -> Result<Decimal128Array> {
    match sent.data_type() {
        DataType::Decimal128(..) => Ok(sent.as_primitive::<Decimal128Type>().clone()),
        ty if ty.is_integer() => {
            Ok(checked_cast(sent, &DataType::Int64)?.as_primitive::<Int64Type>().unary(i128::from))
        }
        ty => Err(Error::corrupt(format_args!("it came as {ty}, where whole numbers were expected"))),
    }
}

fn rescale(values: Decimal128Array, from: i64, to: i64) -> Result<Decimal128Array> {
    if from == to {
        return Ok(values);
    }
    let misfit = || Error::corrupt(format_args!("its values of scale {from} do not fit scale {to}"));
    let factor = to.checked_sub(from).and_then(|digits| 10_i128.checked_pow(digits.try_into().ok()?));
    values.try_unary(|value| factor.and_then(|factor| value.checked_mul(factor)).ok_or_else(misfit))
}

/// With a `fraction` in nanoseconds, `epoch` is in seconds. Without one, it has the column's scale.
fn struct_nanos(parts: &StructArray, scale: i64) -> Result<Decimal128Array> {
    let epoch = unscaled(part(parts, "epoch")?)?;
    // fakesnow marks a NULL on the epoch, and not on the struct.
    let nulls = NullBuffer::union(parts.nulls(), epoch.nulls());
    let Some(fraction) = parts.column_by_name("fraction") else {
        return rescale(Decimal128Array::new(epoch.values().clone(), nulls), scale, 9);
    };
    let fraction = int32(fraction)?;
    let pairs = epoch.values().iter().zip(fraction.values());
    let nanos = pairs.map(|(seconds, nanos)| seconds.saturating_mul(NANOS_PER_SECOND).saturating_add((*nanos).into()));
    Decimal128Array::try_new(nanos.collect(), nulls).map_err(Error::corrupt)
}

fn decfloats(parts: &StructArray) -> Result<ArrayRef> {
    let exponents = int32(part(parts, "exponent")?)?;
    let significands = checked_cast(part(parts, "significand")?, &DataType::Binary)?;
    let text = |row| {
        let bytes = significands.as_binary::<i32>().value(row);
        let sign = if bytes.first().is_some_and(|first| first & 0x80 != 0) { -1 } else { 0 };
        let significand =
            bytes.iter().try_fold(sign, |value: i128, byte| Some(value.checked_mul(256)? | i128::from(*byte)));
        Ok(decfloat_text(significand.ok_or_else(|| Error::corrupt("a significand is too long"))?, exponents.value(row)))
    };
    let texts = (0..parts.len()).map(|row| parts.is_valid(row).then(|| text(row)).transpose());
    Ok(Arc::new(texts.collect::<Result<StringArray>>()?))
}

fn part<'a>(parts: &'a StructArray, name: &str) -> Result<&'a ArrayRef> {
    parts.column_by_name(name).ok_or_else(|| Error::corrupt(format_args!("its struct has no {name}")))
}
