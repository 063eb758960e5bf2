//! A file's Avro schema, as Arrow columns.

use std::sync::Arc;

use arrow_schema::{DataType, Field, Fields, TimeUnit};
use sastrugi_avro::{Kind, LogicalType, Presence, Schema};
use sastrugi_spec::{Error, Result};

use crate::read::plain::shape;

/// All of a file's columns.
pub(super) fn columns(schema: &Schema) -> Result<Fields> {
    match data_type(schema) {
        DataType::Struct(columns) => Ok(columns),
        _ => Err(Error::corrupt(format_args!("its rows are of type {}, not records", schema.kind().name()))),
    }
}

/// How a value marks a null, and its type otherwise. A union of several types stays whole.
pub(super) fn optional(schema: &Schema) -> (Presence, &Schema) {
    schema.optional().unwrap_or((Presence::Always, schema))
}

/// The key and the value of an array that stands for a map.
pub(super) fn map_entry(schema: &Schema) -> Option<&[sastrugi_avro::Field; 2]> {
    match (schema.kind(), schema.logical_type()) {
        (Kind::Array(array), Some(LogicalType::Map)) => array.items().fields()?.try_into().ok(),
        _ => None,
    }
}

fn field(field: &sastrugi_avro::Field) -> Field {
    shape::field(field.iceberg_name(), data_type(field.schema()), field.id())
}

fn data_type(schema: &Schema) -> DataType {
    let (_, schema) = optional(schema);
    match (schema.kind(), schema.logical_type()) {
        (_, Some(LogicalType::Decimal { precision, scale })) => match (precision.try_into(), scale.try_into()) {
            (Ok(precision @ 1..=38), Ok(scale)) => DataType::Decimal128(precision, scale),
            (_, Ok(scale)) => DataType::Decimal128(38, scale),
            _ => DataType::Decimal128(38, i8::MAX),
        },
        (_, Some(LogicalType::Date)) => DataType::Date32,
        (Kind::Int, Some(LogicalType::Time(unit))) => DataType::Time32(time_unit(unit)),
        (_, Some(LogicalType::Time(unit))) => DataType::Time64(time_unit(unit)),
        (_, Some(LogicalType::Timestamp(unit))) => DataType::Timestamp(time_unit(unit), None),
        (_, Some(LogicalType::TimestampUtc(unit))) => DataType::Timestamp(time_unit(unit), Some("+00:00".into())),
        // The text of a UUID can be read as a string or as a UUID, and so can Arrow's binary.
        (Kind::String, Some(LogicalType::Uuid)) | (Kind::Bytes, _) => DataType::Binary,
        (Kind::Null, _) => DataType::Null,
        (Kind::Boolean, _) => DataType::Boolean,
        (Kind::Int, _) => DataType::Int32,
        (Kind::Long, _) => DataType::Int64,
        (Kind::Float, _) => DataType::Float32,
        (Kind::Double, _) => DataType::Float64,
        (Kind::String | Kind::Enum(_), _) => DataType::Utf8,
        (Kind::Fixed(length), _) => DataType::FixedSizeBinary((*length).try_into().unwrap_or(i32::MAX)),
        (Kind::Record(fields), _) => DataType::Struct(fields.iter().map(field).collect()),
        (Kind::Array(array), _) => match map_entry(schema) {
            Some([key, value]) => shape::map_type(field(key), field(value)),
            None => DataType::List(Arc::new(shape::field("element", data_type(array.items()), array.element_id()))),
        },
        (Kind::Map(map), _) => shape::map_type(
            shape::field("key", DataType::Utf8, map.key_id()),
            shape::field("value", data_type(map.values()), map.value_id()),
        ),
        (Kind::Union(_), _) => shape::union_type(),
    }
}

fn time_unit(unit: sastrugi_avro::TimeUnit) -> TimeUnit {
    match unit {
        sastrugi_avro::TimeUnit::Millis => TimeUnit::Millisecond,
        sastrugi_avro::TimeUnit::Micros => TimeUnit::Microsecond,
        sastrugi_avro::TimeUnit::Nanos => TimeUnit::Nanosecond,
    }
}
