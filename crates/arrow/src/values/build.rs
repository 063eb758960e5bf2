//! Arrays of single values.

use std::sync::Arc;

use arrow_array::types::{
    Date32Type, Decimal128Type, Float32Type, Float64Type, Int32Type, Int64Type, Time64MicrosecondType,
    TimestampMicrosecondType, TimestampNanosecondType,
};
use arrow_array::{
    Array, ArrayRef, ArrowPrimitiveType, BinaryArray, BooleanArray, FixedSizeBinaryArray, ListArray, MapArray,
    PrimitiveArray, StringArray, StructArray, UInt32Array, new_null_array,
};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::{ArrowError, DataType, Fields, TimeUnit};
use sastrugi_spec::{Error, Result, Value};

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
        let children = fields.iter().enumerate().map(|(place, field)| {
            let wanted = field_id(field);
            // Most values have their fields in order, so the first look finds it.
            let child = rows.iter().map(|row| {
                let row = (*row)?;
                row.get(place).into_iter().chain(row).find(|(id, _)| Some(*id) == wanted)?.1.as_ref()
            });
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
