//! Single values into arrays, and out of them.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{
    Date32Type, Decimal128Type, Float32Type, Float64Type, Int32Type, Int64Type, Time64MicrosecondType,
    TimestampMicrosecondType, TimestampNanosecondType,
};
use arrow_array::{
    Array, ArrayRef, ArrowPrimitiveType, BinaryArray, BooleanArray, FixedSizeBinaryArray, ListArray, MapArray,
    PrimitiveArray, RecordBatch, StringArray, StructArray, UInt32Array, new_null_array,
};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::{ArrowError, DataType, Fields, TimeUnit};
use sastrugi_spec::internal::Scalar;
use sastrugi_spec::{Error, Field, Result, Type, Value};

use crate::by_name::{mask, plain};
use crate::schema::field_id;

/// An array that holds `value`, or null, `len` times.
///
/// `data_type` is the Arrow form of the value's type, in any [`StringLayout`](crate::StringLayout). The fields of a
/// struct are matched by id, and one that the value leaves out is null.
///
/// # Errors
/// If the value is of another type.
///
/// ```
/// use arrow_schema::DataType;
/// use sastrugi_arrow::{repeat_value, value_at};
/// use sastrugi_spec::{Type, Value};
///
/// let array = repeat_value(Some(&Value::from("north")), &DataType::Utf8View, 3)?;
/// assert_eq!(value_at(&array, 2, &Type::String)?, Some(Value::from("north")));
/// # Ok::<(), sastrugi_spec::Error>(())
/// ```
pub fn repeat_value(value: Option<&Value>, data_type: &DataType, len: usize) -> Result<ArrayRef> {
    if value.is_none() {
        return Ok(new_null_array(data_type, len));
    }
    let once = values_to_array(&[value], data_type)?;
    arrow_select::take::take(&once, &UInt32Array::from(vec![0; len]), None).map_err(Error::invalid)
}

/// An array of these values, under the rules of [`repeat_value`].
pub fn values_to_array(values: &[Option<&Value>], data_type: &DataType) -> Result<ArrayRef> {
    if values.iter().all(Option::is_none) {
        return Ok(new_null_array(data_type, values.len()));
    }
    let column = Column { values, data_type };
    macro_rules! primitive {
        ($arrow:ty, $pattern:pat $(if $guard:expr)? => $native:expr) => {
            column.primitive::<$arrow>(|value| match value {
                $pattern $(if $guard)? => Some(*$native),
                _ => None,
            })
        };
    }
    match data_type {
        DataType::Int32 => primitive!(Int32Type, Value::Int(v) => v),
        DataType::Int64 => primitive!(Int64Type, Value::Long(v) => v),
        DataType::Float32 => primitive!(Float32Type, Value::Float(v) => v),
        DataType::Float64 => primitive!(Float64Type, Value::Double(v) => v),
        DataType::Decimal128(_, wanted) => {
            primitive!(Decimal128Type, Value::Decimal { unscaled, scale } if *scale as i8 == *wanted => unscaled)
        }
        DataType::Date32 => primitive!(Date32Type, Value::Date(v) => v),
        DataType::Time64(TimeUnit::Microsecond) => primitive!(Time64MicrosecondType, Value::Time(v) => v),
        DataType::Timestamp(TimeUnit::Microsecond, _) => {
            primitive!(TimestampMicrosecondType, Value::Timestamp(v) | Value::Timestamptz(v) => v)
        }
        DataType::Timestamp(TimeUnit::Nanosecond, _) => {
            primitive!(TimestampNanosecondType, Value::TimestampNs(v) | Value::TimestamptzNs(v) => v)
        }
        DataType::Boolean => {
            let flags = column.pick(|value| if let Value::Boolean(flag) = value { Some(*flag) } else { None })?;
            Ok(Arc::new(BooleanArray::from(flags)))
        }
        DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View => {
            let texts =
                column.pick(|value| if let Value::String(text) = value { Some(text.as_str()) } else { None })?;
            arrow_cast::cast(&StringArray::from(texts), data_type).map_err(Error::invalid)
        }
        DataType::Binary | DataType::LargeBinary | DataType::BinaryView => {
            arrow_cast::cast(&BinaryArray::from(column.pick(bytes_of)?), data_type).map_err(Error::invalid)
        }
        DataType::FixedSizeBinary(width) => {
            let bytes = column.pick(|value| bytes_of(value).filter(|bytes| bytes.len() == *width as usize))?;
            boxed(FixedSizeBinaryArray::try_from_sparse_iter_with_size(bytes.into_iter(), *width))
        }
        DataType::Dictionary(_, inner) => {
            arrow_cast::cast(&values_to_array(values, inner)?, data_type).map_err(Error::invalid)
        }
        DataType::Struct(fields) => column.structs(fields),
        DataType::List(element) => {
            let lists = column.pick(|value| if let Value::List(list) = value { Some(list) } else { None })?;
            let elements: Vec<_> = lists.iter().flatten().copied().flatten().map(Option::as_ref).collect();
            let elements = values_to_array(&elements, element.data_type())?;
            boxed(ListArray::try_new(element.clone(), offsets(&lists), elements, column.nulls()))
        }
        DataType::Map(entry, sorted) => {
            let maps = column.pick(|value| if let Value::Map(map) = value { Some(map) } else { None })?;
            let entries = entries(maps.iter().flatten().copied().flatten(), entry.data_type())?;
            boxed(MapArray::try_new(entry.clone(), offsets(&maps), entries, column.nulls(), *sorted))
        }
        _ => Err(Error::invalid(format_args!("no Iceberg value has the Arrow type {data_type}"))),
    }
}

struct Column<'a> {
    values: &'a [Option<&'a Value>],
    data_type: &'a DataType,
}

impl<'a> Column<'a> {
    /// What `part` finds in each value that is not null.
    fn pick<T>(&self, part: impl Fn(&'a Value) -> Option<T>) -> Result<Vec<Option<T>>> {
        let wrong = |value| Error::invalid(format_args!("{value} is not a value of Arrow type {}", self.data_type));
        self.values.iter().map(|value| value.map(|value| part(value).ok_or_else(|| wrong(value))).transpose()).collect()
    }

    fn primitive<T: ArrowPrimitiveType>(&self, part: impl Fn(&Value) -> Option<T::Native>) -> Result<ArrayRef> {
        Ok(Arc::new(PrimitiveArray::<T>::from_iter(self.pick(part)?).with_data_type(self.data_type.clone())))
    }

    fn structs(&self, fields: &Fields) -> Result<ArrayRef> {
        let rows = self.pick(|value| if let Value::Struct(row) = value { Some(row) } else { None })?;
        let children = fields.iter().map(|field| {
            let wanted = field_id(field);
            let child = rows.iter().map(|row| (*row)?.iter().find(|(id, _)| Some(*id) == wanted)?.1.as_ref());
            values_to_array(&child.collect::<Vec<_>>(), field.data_type())
        });
        let children = children.collect::<Result<_>>()?;
        boxed(StructArray::try_new_with_length(fields.clone(), children, self.nulls(), rows.len()))
    }

    fn nulls(&self) -> Option<NullBuffer> {
        Some(self.values.iter().map(Option::is_some).collect::<NullBuffer>()).filter(|nulls| nulls.null_count() > 0)
    }
}

fn entries<'a>(entries: impl Iterator<Item = &'a (Value, Option<Value>)>, entry: &DataType) -> Result<StructArray> {
    let DataType::Struct(halves) = entry else {
        return Err(Error::invalid(format_args!("the entries of a map cannot be of Arrow type {entry}")));
    };
    let (keys, values): (Vec<_>, Vec<_>) = entries.map(|(key, value)| (Some(key), value.as_ref())).unzip();
    let columns = halves.iter().zip([keys, values]).map(|(half, values)| values_to_array(&values, half.data_type()));
    StructArray::try_new(halves.clone(), columns.collect::<Result<_>>()?, None).map_err(Error::invalid)
}

fn offsets<T>(containers: &[Option<&Vec<T>>]) -> OffsetBuffer<i32> {
    OffsetBuffer::from_lengths(containers.iter().map(|container| container.map_or(0, Vec::len)))
}

fn bytes_of(value: &Value) -> Option<&[u8]> {
    match value {
        Value::Binary(bytes) => Some(bytes),
        Value::Uuid(uuid) => Some(uuid.as_bytes()),
        _ => None,
    }
}

fn boxed(array: Result<impl Array + 'static, ArrowError>) -> Result<ArrayRef> {
    Ok(Arc::new(array.map_err(Error::invalid)?))
}

/// A field's default, in which each struct's missing fields have been given their own defaults.
///
/// `which` is [`Field::initial_default`] or [`Field::write_default`].
pub fn complete_default(field: &Field, which: fn(&Field) -> Option<&Value>) -> Option<Value> {
    which(field).map(|value| complete(value, field.ty(), which))
}

fn complete(value: &Value, ty: &Type, which: fn(&Field) -> Option<&Value>) -> Value {
    let inner = |value: &Option<Value>, field: &Field| value.as_ref().map(|value| complete(value, field.ty(), which));
    match (value, ty) {
        (Value::Struct(given), Type::Struct(ty)) => {
            let fields = ty.fields().iter().map(|field| match given.iter().find(|(id, _)| *id == field.id()) {
                Some((id, value)) => (*id, inner(value, field)),
                None => (field.id(), complete_default(field, which)),
            });
            Value::Struct(fields.collect())
        }
        (Value::List(list), Type::List(ty)) => Value::List(list.iter().map(|item| inner(item, ty.element())).collect()),
        (Value::Map(map), Type::Map(ty)) => Value::Map(
            map.iter().map(|(key, value)| (complete(key, ty.key().ty(), which), inner(value, ty.value()))).collect(),
        ),
        _ => value.clone(),
    }
}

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
