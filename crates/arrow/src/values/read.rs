//! Values and nested columns, taken out of arrays.

use arrow_array::cast::AsArray;
use arrow_array::types::{
    Date32Type, Decimal128Type, Float32Type, Float64Type, Int32Type, Int64Type, Time64MicrosecondType,
    TimestampMicrosecondType, TimestampNanosecondType,
};
use arrow_array::{Array, ArrayRef, ArrowPrimitiveType, RecordBatch};
use arrow_schema::DataType;
use sastrugi_spec::internal::Scalar;
use sastrugi_spec::{Error, Result, Type, Value};

use crate::by_name::{mask, plain};

/// The value in one row of an array that has the Arrow form of `ty`, in any layout of strings.
///
/// # Errors
/// If the row is out of range, if the array is of another type, or for a variant, which has no [`Value`].
pub fn value_at(array: &dyn Array, row: usize, ty: &Type) -> Result<Option<Value>> {
    if row >= array.len() {
        return Err(Error::invalid(format_args!("there is no row {row} in an array of {}", array.len())));
    }
    if array.is_null(row) || array.data_type().is_null() {
        return Ok(None);
    }
    if array.as_any_dictionary_opt().is_some() {
        return value_at(&plain(&array.slice(row, 1)).map_err(Error::invalid)?, 0, ty);
    }
    let wrong = || Error::invalid(format_args!("Arrow type {} holds no value of type {ty}", array.data_type()));
    let value = match ty {
        Type::Struct(ty) => {
            let array = array.as_struct_opt().filter(|array| array.num_columns() == ty.fields().len());
            let fields = ty.fields().iter().zip(array.ok_or_else(wrong)?.columns());
            let fields = fields.map(|(field, child)| Ok((field.id(), value_at(child, row, field.ty())?)));
            Value::Struct(fields.collect::<Result<_>>()?)
        }
        Type::List(ty) => {
            Value::List(all_values(&array.as_list_opt::<i32>().ok_or_else(wrong)?.value(row), ty.element().ty())?)
        }
        Type::Map(ty) => {
            let entries = array.as_map_opt().ok_or_else(wrong)?.value(row);
            let keys = all_values(entries.column(0), ty.key().ty())?;
            let keys: Vec<Value> = keys.into_iter().collect::<Option<_>>().ok_or_else(wrong)?;
            Value::Map(keys.into_iter().zip(all_values(entries.column(1), ty.value().ty())?).collect())
        }
        _ => scalar_at(array, row, ty).and_then(|scalar| scalar.to_value(ty)).ok_or_else(wrong)?,
    };
    Ok(Some(value))
}

fn all_values(array: &dyn Array, ty: &Type) -> Result<Vec<Option<Value>>> {
    (0..array.len()).map(|row| value_at(array, row, ty)).collect()
}

/// The value in a row that is not null, of an array in the Arrow form of the primitive type `ty`.
pub fn scalar_at<'a>(array: &'a dyn Array, row: usize, ty: &Type) -> Option<Scalar<'a>> {
    fn integer<T: ArrowPrimitiveType<Native: Into<i128>>>(array: &dyn Array, row: usize) -> Option<Scalar<'_>> {
        Some(Scalar::Integer(array.as_primitive_opt::<T>()?.value(row).into()))
    }
    match (ty, array.data_type()) {
        (Type::Boolean, _) => Some(Scalar::Integer(array.as_boolean_opt()?.value(row).into())),
        (Type::Int, _) => integer::<Int32Type>(array, row),
        (Type::Long, _) => integer::<Int64Type>(array, row),
        (Type::Float, _) => Some(Scalar::Float(array.as_primitive_opt::<Float32Type>()?.value(row).into())),
        (Type::Double, _) => Some(Scalar::Float(array.as_primitive_opt::<Float64Type>()?.value(row))),
        (Type::Decimal { scale, .. }, DataType::Decimal128(_, held)) if *scale as i8 == *held => {
            integer::<Decimal128Type>(array, row)
        }
        (Type::Date, _) => integer::<Date32Type>(array, row),
        (Type::Time, _) => integer::<Time64MicrosecondType>(array, row),
        (Type::Timestamp | Type::Timestamptz, _) => integer::<TimestampMicrosecondType>(array, row),
        (Type::TimestampNs | Type::TimestamptzNs, _) => integer::<TimestampNanosecondType>(array, row),
        (_, DataType::Utf8) => Some(Scalar::Bytes(array.as_string::<i32>().value(row).as_bytes())),
        (_, DataType::LargeUtf8) => Some(Scalar::Bytes(array.as_string::<i64>().value(row).as_bytes())),
        (_, DataType::Utf8View) => Some(Scalar::Bytes(array.as_string_view().value(row).as_bytes())),
        (_, DataType::Binary) => Some(Scalar::Bytes(array.as_binary::<i32>().value(row))),
        (_, DataType::LargeBinary) => Some(Scalar::Bytes(array.as_binary::<i64>().value(row))),
        (_, DataType::BinaryView) => Some(Scalar::Bytes(array.as_binary_view().value(row))),
        (_, DataType::FixedSizeBinary(_)) => Some(Scalar::Bytes(array.as_fixed_size_binary().value(row))),
        _ => None,
    }
}

/// The field that `path` leads to through structs, null in each row where it or a struct around it is.
///
/// The path is a column's position, then a child's position at each level, as `Schema::positions` gives them.
///
/// # Errors
/// If the batch has no such field.
pub fn nested_column(batch: &RecordBatch, path: &[usize]) -> Result<ArrayRef> {
    let missing = || Error::invalid(format_args!("the batch has no field at position {path:?}"));
    let (first, rest) = path.split_first().ok_or_else(missing)?;
    rest.iter().try_fold(batch.columns().get(*first).ok_or_else(missing)?.clone(), |parent, position| {
        let child = parent.as_struct_opt().and_then(|parent| parent.columns().get(*position)).ok_or_else(missing)?;
        mask(child.clone(), parent.nulls()).map_err(Error::invalid)
    })
}
