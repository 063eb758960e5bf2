//! Rows of plain values, on their way into batches.

use std::cell::Cell;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use sastrugi_arrow::internal::values_to_array;
use sastrugi_arrow::{StringLayout, to_arrow_schema};
use sastrugi_spec::{Field, FieldId, ListType, MapType, Result, Schema, StructType, Type, Value};

use crate::read::assemble;

/// A value for each column, in order.
pub type Row = Vec<Option<Value>>;

/// The columns of some rows.
#[derive(Clone, Debug)]
pub struct Layout {
    schema: Schema,
    arrow: SchemaRef,
}

impl Layout {
    /// Gives the fields ids, whatever they have.
    pub(super) fn new(fields: impl IntoIterator<Item = Field>) -> Result<Self> {
        fn numbered(field: &Field, last: &Cell<i32>) -> Field {
            last.set(last.get() + 1);
            field.clone().with_id(last.get()).with_type(field.ty().map_children(|child| numbered(child, last)))
        }
        let last = Cell::new(0);
        Schema::new(fields.into_iter().map(|field| numbered(&field, &last))).map(Self::of)
    }

    /// Keeps the ids of `schema`.
    pub fn of(schema: Schema) -> Self {
        Self { arrow: to_arrow_schema(&schema, StringLayout::Plain).into(), schema }
    }

    pub(super) fn arrow(&self) -> SchemaRef {
        self.arrow.clone()
    }

    /// The fields of structs count by their order, and not by their ids.
    pub fn batch(&self, mut rows: Vec<Row>) -> Result<RecordBatch> {
        let columns = self.schema.fields().iter().zip(self.arrow.fields()).enumerate().map(|(at, (field, arrow))| {
            let values = rows.iter_mut().map(|row| {
                let mut value = row.get_mut(at).and_then(Option::as_mut);
                value.iter_mut().for_each(|value| give_ids(value, field.ty()));
                value.map(|value| &*value)
            });
            values_to_array(&values.collect::<Vec<_>>(), arrow.data_type())
        });
        assemble(self.arrow(), columns.collect::<Result<_>>()?, rows.len())
    }
}

fn give_ids(value: &mut Value, ty: &Type) {
    match (value, ty) {
        (Value::Struct(values), Type::Struct(ty)) => {
            for ((id, value), field) in values.iter_mut().zip(ty.fields()) {
                *id = field.id();
                value.iter_mut().for_each(|value| give_ids(value, field.ty()));
            }
        }
        (Value::List(values), Type::List(ty)) => {
            values.iter_mut().flatten().for_each(|value| give_ids(value, ty.element().ty()));
        }
        _ => {}
    }
}

pub(super) fn required(name: &str, ty: Type) -> Field {
    Field::required(0, name, ty)
}

pub(super) fn optional(name: &str, ty: Type) -> Field {
    Field::optional(0, name, ty)
}

pub(super) fn struct_of(fields: impl IntoIterator<Item = Field>) -> Type {
    Type::Struct(StructType::new(fields))
}

pub(super) fn list_of(element: Type) -> Type {
    Type::List(ListType::new(required("element", element)))
}

pub(super) fn map_of(key: Type, value: Type) -> Type {
    Type::Map(MapType::new(0, key, required("value", value)))
}

pub(super) fn record(values: impl IntoIterator<Item = Option<Value>>) -> Option<Value> {
    Some(Value::Struct(values.into_iter().map(|value| (FieldId(0), value)).collect()))
}

pub(super) fn some(value: impl Into<Value>) -> Option<Value> {
    Some(value.into())
}

/// A count as a `long`.
pub fn long(count: impl Into<Option<u64>>) -> Option<Value> {
    count.into().map(|count| Value::Long(count.try_into().unwrap_or(i64::MAX)))
}

/// A count as an `int`.
pub fn int(count: impl Into<Option<u64>>) -> Option<Value> {
    count.into().map(|count| Value::Int(count.try_into().unwrap_or(i32::MAX)))
}

pub(super) fn instant(timestamp_ms: i64) -> Option<Value> {
    Some(Value::Timestamptz(timestamp_ms.saturating_mul(1000)))
}
