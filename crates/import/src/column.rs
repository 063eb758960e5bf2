//! Cells gathered into Arrow arrays of a table's types.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use arrow_array::types::{ArrowPrimitiveType, Decimal128Type, Float32Type, Float64Type, Int32Type, Int64Type};
use arrow_array::{
    Array, ArrayRef, BinaryArray, BooleanArray, FixedSizeBinaryArray, ListArray, MapArray, NullArray, PrimitiveArray,
    StringArray, StructArray, make_array,
};
use arrow_buffer::{NullBuffer, NullBufferBuilder, OffsetBuffer};
use arrow_schema::{ArrowError, DataType, Fields};
use sastrugi_spec::{Error, Field, Result, Type, Value};

use crate::cell::{self, Cell, Entry, shown};
use crate::names::Names;
use crate::scalar::{Parser, not_of_type};
use crate::{UnknownColumns, variant};

/// The columns of a table, or the fields of a struct.
pub(crate) struct Columns {
    names: Names,
    columns: Vec<Column>,
    rows: usize,
    /// Some of the names that were left out as unknown.
    ignored: BTreeSet<String>,
}

impl Columns {
    pub(crate) fn new(fields: &[Field]) -> Self {
        let names = Names::new(fields.iter().map(Field::name));
        Self { names, columns: fields.iter().map(Column::new).collect(), rows: 0, ignored: BTreeSet::new() }
    }

    pub(crate) fn rows(&self) -> usize {
        self.rows
    }

    pub(crate) fn ignored(&self) -> impl Iterator<Item = &str> {
        self.ignored.iter().map(String::as_str)
    }

    pub(crate) fn push(&mut self, entries: &[Entry<'_>], parser: &mut Parser<'_>) -> Result<()> {
        for (position, (name, cell)) in entries.iter().enumerate() {
            match self.names.find(name, position).and_then(|index| self.columns.get_mut(index)) {
                Some(column) if column.nulls.len() > self.rows => {
                    return Err(parser.fault(&column.field, Error::invalid("it is given twice")));
                }
                Some(column) => column.push(cell, parser)?,
                None if parser.options.unknown_columns == UnknownColumns::Refuse => {
                    return Err(self.names.unknown(name));
                }
                None if self.ignored.len() < 20 && !self.ignored.contains(&**name) => {
                    self.ignored.insert(name.to_string());
                }
                None => {}
            }
        }
        for column in self.columns.iter_mut().filter(|column| column.nulls.len() == self.rows) {
            let default = column.field.write_default().cloned();
            if default.is_none() && column.field.is_required() {
                return Err(parser.fault(&column.field, Error::invalid("it is required, but missing")));
            }
            column.push_value(default.as_ref());
        }
        self.rows += 1;
        Ok(())
    }

    pub(crate) fn finish(&mut self, fields: &Fields, nulls: Option<NullBuffer>) -> Result<StructArray, ArrowError> {
        let arrays = self.columns.iter_mut().zip(fields).map(|(column, field)| column.finish(field.data_type()));
        let arrays = arrays.collect::<Result<_, _>>()?;
        StructArray::try_new_with_length(fields.clone(), arrays, nulls, std::mem::take(&mut self.rows))
    }
}

struct Column {
    field: Field,
    nulls: NullBufferBuilder,
    values: Values,
}

/// Values by their layout in memory. The Arrow type is put on when a batch is finished.
enum Values {
    Unknown,
    Boolean(Vec<bool>),
    Int32(Vec<i32>),
    Int64(Vec<i64>),
    Int128(Vec<i128>),
    Float(Vec<f32>),
    Double(Vec<f64>),
    Bytes(Bytes),
    Fixed(usize, Vec<u8>),
    Variant { metadata: Bytes, value: Bytes },
    Struct(Box<Columns>),
    List { lengths: Vec<usize>, element: Box<Column> },
    Map { lengths: Vec<usize>, key: Box<Column>, value: Box<Column> },
}

impl Column {
    fn new(field: &Field) -> Self {
        let child = |field| Box::new(Self::new(field));
        let values = match field.ty() {
            Type::Unknown => Values::Unknown,
            Type::Boolean => Values::Boolean(Vec::new()),
            Type::Int | Type::Date => Values::Int32(Vec::new()),
            Type::Decimal { .. } => Values::Int128(Vec::new()),
            Type::Float => Values::Float(Vec::new()),
            Type::Double => Values::Double(Vec::new()),
            Type::String | Type::Binary | Type::Geometry { .. } | Type::Geography { .. } => {
                Values::Bytes(Bytes::default())
            }
            Type::Uuid => Values::Fixed(16, Vec::new()),
            Type::Fixed(size) => Values::Fixed(*size as usize, Vec::new()),
            Type::Variant => Values::Variant { metadata: Bytes::default(), value: Bytes::default() },
            Type::Struct(ty) => Values::Struct(Box::new(Columns::new(ty.fields()))),
            Type::List(ty) => Values::List { lengths: Vec::new(), element: child(ty.element()) },
            Type::Map(ty) => Values::Map { lengths: Vec::new(), key: child(ty.key()), value: child(ty.value()) },
            _ => Values::Int64(Vec::new()),
        };
        Self { field: field.clone(), nulls: NullBufferBuilder::new(0), values }
    }

    fn push(&mut self, cell: &Cell<'_>, parser: &mut Parser<'_>) -> Result<()> {
        self.try_push(cell, parser).map_err(|error| parser.fault(&self.field, error))
    }

    fn try_push(&mut self, cell: &Cell<'_>, parser: &mut Parser<'_>) -> Result<()> {
        let ty = self.field.ty();
        let is_null = match (cell, ty) {
            (Cell::Null, _) => true,
            (_, Type::String | Type::Binary) | (Cell::String(_), Type::Variant) => false,
            _ => cell.is_blank(),
        };
        if is_null && self.field.is_required() {
            return Err(Error::invalid("it is required, but has no value"));
        } else if is_null {
            self.push_value(None);
            return Ok(());
        }
        match (&mut self.values, cell) {
            (Values::Bytes(bytes), _) if matches!(ty, Type::String) => bytes.push(cell.text().as_bytes()),
            (Values::Variant { metadata, value }, _) => {
                let encoded = match cell {
                    Cell::Field(text) => variant::encode(&Cell::from_json(text)?)?,
                    _ => variant::encode(cell)?,
                };
                metadata.push(&encoded.0);
                value.push(&encoded.1);
            }
            (_, Cell::Field(text)) if ty.is_nested() => {
                return self.try_push(&Cell::from_json(text).map_err(|_| not_of_type(cell, ty))?, parser);
            }
            (Values::Struct(fields), Cell::Object(text)) => fields.push(&cell::entries(text)?, parser)?,
            (Values::List { lengths, element }, Cell::Array(text)) => {
                let elements = cell::elements(text)?;
                lengths.push(elements.len());
                elements.iter().try_for_each(|cell| element.push(cell, parser))?;
            }
            (Values::Map { lengths, key, value }, Cell::Object(text)) => {
                let (entries, mut keys) = (cell::entries(text)?, HashSet::new());
                lengths.push(entries.len());
                for (name, cell) in &entries {
                    if !keys.insert(name) {
                        return Err(Error::invalid(format_args!("the key {} is there twice", shown(name))));
                    }
                    key.push(&Cell::Field(name), parser)?;
                    value.push(cell, parser)?;
                }
            }
            _ if ty.is_nested() => return Err(not_of_type(cell, ty)),
            _ => {
                let value = parser.parse(cell, &self.field)?;
                self.push_value(Some(&value));
                return Ok(());
            }
        }
        self.nulls.append_non_null();
        Ok(())
    }

    /// Pushes a value of the column's type. Anything else is pushed as null.
    fn push_value(&mut self, value: Option<&Value>) {
        match (&mut self.values, value) {
            (Values::Boolean(all), Some(Value::Boolean(value))) => all.push(*value),
            (Values::Int32(all), Some(Value::Int(value) | Value::Date(value))) => all.push(*value),
            (
                Values::Int64(all),
                Some(
                    Value::Long(value)
                    | Value::Time(value)
                    | Value::Timestamp(value)
                    | Value::Timestamptz(value)
                    | Value::TimestampNs(value)
                    | Value::TimestamptzNs(value),
                ),
            ) => all.push(*value),
            (Values::Int128(all), Some(Value::Decimal { unscaled, .. })) => all.push(*unscaled),
            (Values::Float(all), Some(Value::Float(value))) => all.push(*value),
            (Values::Double(all), Some(Value::Double(value))) => all.push(*value),
            (Values::Bytes(all), Some(Value::String(value))) => all.push(value.as_bytes()),
            (Values::Bytes(all), Some(Value::Binary(value))) => all.push(value),
            (Values::Fixed(_, all), Some(Value::Binary(value))) => all.extend(value),
            (Values::Fixed(_, all), Some(Value::Uuid(value))) => all.extend(value.as_bytes()),
            (Values::Struct(fields), Some(Value::Struct(values))) => {
                fields.rows += 1;
                for column in &mut fields.columns {
                    let given = values.iter().find(|(id, _)| *id == column.field.id()).map(|(_, value)| value.clone());
                    column.push_value(given.unwrap_or_else(|| column.field.write_default().cloned()).as_ref());
                }
            }
            (Values::List { lengths, element }, Some(Value::List(values))) => {
                lengths.push(values.len());
                values.iter().for_each(|value| element.push_value(value.as_ref()));
            }
            (Values::Map { lengths, key, value }, Some(Value::Map(entries))) => {
                lengths.push(entries.len());
                for entry in entries {
                    key.push_value(Some(&entry.0));
                    value.push_value(entry.1.as_ref());
                }
            }
            _ => return self.push_null(),
        }
        self.nulls.append_non_null();
    }

    fn push_null(&mut self) {
        self.nulls.append_null();
        match &mut self.values {
            Values::Unknown => {}
            Values::Boolean(all) => all.push(false),
            Values::Int32(all) => all.push(0),
            Values::Int64(all) => all.push(0),
            Values::Int128(all) => all.push(0),
            Values::Float(all) => all.push(0.0),
            Values::Double(all) => all.push(0.0),
            Values::Bytes(all) => all.push(&[]),
            Values::Fixed(size, all) => all.extend(std::iter::repeat_n(0, *size)),
            Values::Variant { metadata, value } => [metadata, value].into_iter().for_each(|bytes| bytes.push(&[])),
            Values::Struct(fields) => {
                fields.rows += 1;
                fields.columns.iter_mut().for_each(Self::push_null);
            }
            Values::List { lengths, .. } | Values::Map { lengths, .. } => lengths.push(0),
        }
    }

    fn finish(&mut self, ty: &DataType) -> Result<ArrayRef, ArrowError> {
        use std::mem::take;
        let (rows, nulls) = (self.nulls.len(), self.nulls.finish());
        let offsets = |lengths: &mut Vec<usize>| OffsetBuffer::from_lengths(take(lengths));
        Ok(match (&mut self.values, ty) {
            (Values::Unknown, _) => Arc::new(NullArray::new(rows)),
            (Values::Boolean(all), _) => Arc::new(BooleanArray::new(take(all).into(), nulls)),
            (Values::Int32(all), _) => primitive::<Int32Type>(take(all), nulls, ty)?,
            (Values::Int64(all), _) => primitive::<Int64Type>(take(all), nulls, ty)?,
            (Values::Int128(all), _) => primitive::<Decimal128Type>(take(all), nulls, ty)?,
            (Values::Float(all), _) => primitive::<Float32Type>(take(all), nulls, ty)?,
            (Values::Double(all), _) => primitive::<Float64Type>(take(all), nulls, ty)?,
            (Values::Bytes(all), DataType::Utf8) => Arc::new(StringArray::try_from_binary(all.finish(nulls)?)?),
            (Values::Bytes(all), _) => Arc::new(all.finish(nulls)?),
            (Values::Fixed(_, all), DataType::FixedSizeBinary(size)) => {
                Arc::new(FixedSizeBinaryArray::try_new_with_len(*size, take(all).into(), nulls, rows)?)
            }
            (Values::Variant { metadata, value }, DataType::Struct(fields)) => {
                let parts: Vec<ArrayRef> = vec![Arc::new(metadata.finish(None)?), Arc::new(value.finish(None)?)];
                Arc::new(StructArray::try_new(fields.clone(), parts, nulls)?)
            }
            (Values::Struct(columns), DataType::Struct(fields)) => Arc::new(columns.finish(fields, nulls)?),
            (Values::List { lengths, element }, DataType::List(field)) => {
                let elements = element.finish(field.data_type())?;
                Arc::new(ListArray::try_new(field.clone(), offsets(lengths), elements, nulls)?)
            }
            (Values::Map { lengths, key, value }, DataType::Map(field, sorted)) => {
                let DataType::Struct(pair) = field.data_type() else { return Err(unexpected(ty)) };
                let halves = [key, value].into_iter().zip(pair).map(|(half, field)| half.finish(field.data_type()));
                let entries = StructArray::try_new(pair.clone(), halves.collect::<Result<_, _>>()?, None)?;
                Arc::new(MapArray::try_new(field.clone(), offsets(lengths), entries, nulls, *sorted)?)
            }
            _ => return Err(unexpected(ty)),
        })
    }
}

fn primitive<T: ArrowPrimitiveType>(
    values: Vec<T::Native>,
    nulls: Option<NullBuffer>,
    ty: &DataType,
) -> Result<ArrayRef, ArrowError> {
    let array = PrimitiveArray::<T>::try_new(values.into(), nulls)?;
    Ok(make_array(array.into_data().into_builder().data_type(ty.clone()).build()?))
}

fn unexpected(ty: &DataType) -> ArrowError {
    ArrowError::SchemaError(format!("text cannot be read as {ty}"))
}

#[derive(Default)]
struct Bytes {
    lengths: Vec<usize>,
    data: Vec<u8>,
}

impl Bytes {
    fn push(&mut self, value: &[u8]) {
        self.lengths.push(value.len());
        self.data.extend_from_slice(value);
    }

    fn finish(&mut self, nulls: Option<NullBuffer>) -> Result<BinaryArray, ArrowError> {
        let Self { lengths, data } = std::mem::take(self);
        i32::try_from(data.len()).map_err(|_| ArrowError::OffsetOverflowError(data.len()))?;
        BinaryArray::try_new(OffsetBuffer::from_lengths(lengths), data.into(), nulls)
    }
}
