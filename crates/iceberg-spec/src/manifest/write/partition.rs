//! The Avro form of partition values.

use std::collections::HashSet;

use sastrugi_avro::{Encoder, escape_name};
use serde_json::{Value as Json, json};

use super::schemas::optional_field;
use crate::internal::decimal_bytes_needed;
use crate::{Error, Field, Result, StructType, Type, Value};

/// The fields of the partition record, under names that are valid in Avro and distinct.
pub(super) fn avro_fields(partition_type: &StructType) -> Result<Vec<Json>> {
    let fields = partition_type.fields();
    // A field whose name is valid keeps it, even if an earlier name escapes to the same.
    let reserved: HashSet<&str> = fields.iter().map(Field::name).collect();
    let mut taken = HashSet::new();
    let avro_field = |(position, field): (usize, &Field)| {
        let mut name = escape_name(field.name()).into_owned();
        while taken.contains(&name) || (name != field.name() && reserved.contains(name.as_str())) {
            name = format!("{name}_{position}");
        }
        let mut json = optional_field(field.id().0, &name, avro_type(field, position)?);
        if let (true, Some(attributes)) = (name != field.name(), json.as_object_mut()) {
            attributes.insert("iceberg-field-name".into(), field.name().into());
        }
        taken.insert(name);
        Ok(json)
    };
    fields.iter().enumerate().map(avro_field).collect()
}

fn avro_type(field: &Field, position: usize) -> Result<Json> {
    // Avro forbids defining a name twice, and PyIceberg cannot follow a reference, so each field has its own.
    let name = format!("fixed_{position}");
    let timestamp = |unit, utc| json!({"type": "long", "logicalType": unit, "adjust-to-utc": utc});
    Ok(match field.ty() {
        Type::Unknown => json!("null"),
        Type::Boolean => json!("boolean"),
        Type::Int => json!("int"),
        Type::Long => json!("long"),
        Type::Float => json!("float"),
        Type::Double => json!("double"),
        Type::String => json!("string"),
        Type::Binary => json!("bytes"),
        Type::Date => json!({"type": "int", "logicalType": "date"}),
        Type::Time => json!({"type": "long", "logicalType": "time-micros"}),
        Type::Timestamp => timestamp("timestamp-micros", false),
        Type::Timestamptz => timestamp("timestamp-micros", true),
        Type::TimestampNs => timestamp("timestamp-nanos", false),
        Type::TimestamptzNs => timestamp("timestamp-nanos", true),
        Type::Uuid => json!({"type": "fixed", "name": name, "size": 16, "logicalType": "uuid"}),
        Type::Fixed(size) => json!({"type": "fixed", "name": name, "size": size}),
        Type::Decimal { precision, scale } => json!({
            "type": "fixed", "name": name, "size": decimal_bytes_needed(*precision),
            "logicalType": "decimal", "precision": precision, "scale": scale,
        }),
        other => {
            return Err(Error::invalid(format_args!("partition field {:?} cannot be of type {other}", field.name())));
        }
    })
}

/// A file's partition values in exactly the types of `partition_type`, which may have been widened since.
pub(super) fn conform(values: &[Option<Value>], partition_type: &StructType) -> Result<Vec<Option<Value>>> {
    let fields = partition_type.fields();
    if values.len() != fields.len() {
        let message = format!("it has {} partition values, but its spec has {} fields", values.len(), fields.len());
        return Err(Error::invalid(message));
    }
    let conform = |(value, field): (&Option<Value>, &Field)| {
        let conformed = match (value.clone(), field.ty()) {
            (None, _) => Ok(None),
            (Some(Value::Int(day)), Type::Date) => Ok(Some(Value::Date(day))),
            // Truncating the most negative decimals gives one digit more than their type has.
            (Some(value @ Value::Decimal { unscaled, scale }), &Type::Decimal { precision, scale: wanted })
                if scale == wanted && fits_bytes(unscaled, decimal_bytes_needed(precision)) =>
            {
                Ok(Some(value))
            }
            (Some(value), ty) => value.promote(ty).map(Some),
        };
        conformed.map_err(|error| error.context(format_args!("partition field {:?}", field.name())))
    };
    values.iter().zip(fields).map(conform).collect()
}

fn fits_bytes(unscaled: i128, len: usize) -> bool {
    matches!(unscaled >> (8 * len - 1), 0 | -1)
}

/// Encodes what [`conform`] returned.
pub(super) fn encode(record: &mut Encoder, values: &[Option<Value>], partition_type: &StructType) {
    for (value, field) in values.iter().zip(partition_type.fields()) {
        if *field.ty() != Type::Unknown {
            record.optional(value.as_ref(), |out, value| encode_value(out, value, field.ty()));
        }
    }
}

fn encode_value(out: &mut Encoder, value: &Value, ty: &Type) {
    match (value, ty) {
        (Value::Boolean(value), _) => out.boolean(*value),
        (Value::Int(value) | Value::Date(value), _) => out.int(*value),
        (
            Value::Long(value)
            | Value::Time(value)
            | Value::Timestamp(value)
            | Value::Timestamptz(value)
            | Value::TimestampNs(value)
            | Value::TimestamptzNs(value),
            _,
        ) => out.long(*value),
        (Value::Float(value), _) => out.float(*value),
        (Value::Double(value), _) => out.double(*value),
        (Value::String(text), _) => out.string(text),
        (Value::Uuid(uuid), _) => out.fixed(uuid.as_bytes()),
        (Value::Binary(bytes), Type::Fixed(_)) => out.fixed(bytes),
        (Value::Binary(bytes), _) => out.bytes(bytes),
        (Value::Decimal { unscaled, .. }, Type::Decimal { precision, .. }) => {
            out.fixed(unscaled.to_be_bytes().get(16 - decimal_bytes_needed(*precision)..).unwrap_or_default());
        }
        // `avro_type` refuses the types that these are values of.
        (Value::Decimal { .. } | Value::Struct(_) | Value::List(_) | Value::Map(_), _) => {}
    }
}
