//! Values as text and as JSON, in the spellings that `append` reads back.

use std::fmt::Write;

use arrow_cast::display::{ArrayFormatter, FormatOptions};
use parquet_variant::Variant;
use parquet_variant_json::VariantToJson;
use sastrugi::arrow::array::cast::AsArray;
use sastrugi::arrow::array::{Array, ArrayRef};
use sastrugi::arrow::schema::{DataType, FieldRef, Fields, Schema, TimeUnit};
use sastrugi::arrow::{from_arrow_schema, value_at};
use sastrugi::spec::{Type, Value};
use sastrugi::{Error, Result};

use sastrugi::arrow::internal::{decode_variant, wkb_to_text};

/// A column or a nested field, prepared for printing.
pub(crate) struct Column {
    name: String,
    kind: Kind,
}

enum Kind {
    Primitive(Type),
    /// A type that a query can give but no table has, in Arrow's own spelling.
    Foreign {
        is_number: bool,
    },
    Variant,
    Struct(Vec<Column>),
    List(Box<Column>),
    Map(Box<Column>, Box<Column>),
}

impl Column {
    pub(super) fn of_fields(fields: &Fields) -> Result<Vec<Self>> {
        fields.iter().map(Self::new).collect()
    }

    fn new(field: &FieldRef) -> Result<Self> {
        let child = |field| Self::new(field).map(Box::new);
        let kind = match field.data_type() {
            _ if field.extension_type_name() == Some("arrow.parquet.variant") => Kind::Variant,
            DataType::Struct(fields) => Kind::Struct(Self::of_fields(fields)?),
            DataType::List(element) => Kind::List(child(element)?),
            DataType::Map(entries, _) => match entries.data_type() {
                DataType::Struct(pair) if pair.len() == 2 => Kind::Map(child(&pair[0])?, child(&pair[1])?),
                _ => return Err(unexpected()),
            },
            ty if is_foreign(ty) => Kind::Foreign { is_number: ty.is_numeric() },
            _ => {
                let schema = from_arrow_schema(&Schema::new([field.clone()]))?;
                Kind::Primitive(schema.fields().first().ok_or_else(unexpected)?.ty().clone())
            }
        };
        Ok(Self { name: field.name().clone(), kind })
    }

    pub(super) fn name(&self) -> &str {
        &self.name
    }

    pub(super) fn is_number(&self) -> bool {
        matches!(
            self.kind,
            Kind::Primitive(Type::Int | Type::Long | Type::Float | Type::Double | Type::Decimal { .. })
                | Kind::Foreign { is_number: true }
        )
    }

    /// One value as text, or `None` for null. Nested values and variants are JSON.
    pub(super) fn text<'a>(&self, array: &'a ArrayRef, row: usize, buffer: &'a mut String) -> Result<Option<&'a str>> {
        if is_null(array, row) {
            return Ok(None);
        }
        if let Some(strings) = array.as_string_opt::<i32>() {
            return Ok(Some(strings.value(row)));
        }
        buffer.clear();
        match &self.kind {
            Kind::Primitive(ty) => match (ty, value_at(array, row, ty)?) {
                (_, None) => return Ok(None),
                // Bytes that are not a known shape are still worth seeing.
                (Type::Geometry { .. } | Type::Geography { .. }, Some(Value::Binary(bytes))) => {
                    *buffer = wkb_to_text(&bytes).unwrap_or_else(|| Value::Binary(bytes).to_string());
                }
                (_, Some(value)) => write!(buffer, "{value}").map_err(Error::invalid)?,
            },
            Kind::Foreign { .. } => {
                let formatter = ArrayFormatter::try_new(array, &FormatOptions::default());
                formatter.and_then(|formatter| formatter.value(row).write(buffer)).map_err(Error::invalid)?;
            }
            _ => self.write_json(array, row, buffer)?,
        }
        Ok(Some(buffer))
    }

    fn write_json(&self, array: &ArrayRef, row: usize, json: &mut String) -> Result<()> {
        let mut buffer = String::new();
        match &self.kind {
            _ if is_null(array, row) => json.push_str("null"),
            Kind::Primitive(_) | Kind::Foreign { .. } => match self.text(array, row, &mut buffer)? {
                None => json.push_str("null"),
                Some(text) if matches!(self.kind, Kind::Primitive(Type::Boolean)) => json.push_str(text),
                // JSON has no NaN and no infinity, so those are strings.
                Some(text) if self.is_number() && !text.ends_with(char::is_alphabetic) => json.push_str(text),
                Some(text) => write_string(text, json)?,
            },
            Kind::Variant => {
                let parts = array.as_struct_opt().ok_or_else(unexpected)?;
                let part = |name| parts.column_by_name(name)?.as_binary_opt::<i32>().map(|bytes| bytes.value(row));
                let (metadata, value) = part("metadata").zip(part("value")).ok_or_else(unexpected)?;
                let variant = decode_variant(metadata, value).map_err(|e| Error::corrupt(e).with_field(&self.name))?;
                write_variant(&variant, json)?;
            }
            Kind::Struct(fields) => {
                write_json_object(fields, array.as_struct_opt().ok_or_else(unexpected)?.columns(), row, json)?;
            }
            Kind::List(element) => {
                let elements = array.as_list_opt::<i32>().ok_or_else(unexpected)?.value(row);
                write_joined(['[', ']'], 0..elements.len(), json, |at, json| element.write_json(&elements, at, json))?;
            }
            Kind::Map(key, value) => {
                let entries = array.as_map_opt().ok_or_else(unexpected)?.value(row);
                write_joined(['{', '}'], 0..entries.len(), json, |at, json| {
                    write_key(key.text(entries.column(0), at, &mut buffer)?.unwrap_or_default(), json)?;
                    value.write_json(entries.column(1), at, json)
                })?;
            }
        }
        Ok(())
    }
}

pub(super) fn write_json_object(columns: &[Column], arrays: &[ArrayRef], row: usize, json: &mut String) -> Result<()> {
    write_joined(['{', '}'], columns.iter().zip(arrays), json, |(column, array), json| {
        write_key(&column.name, json)?;
        column.write_json(array, row, json)
    })
}

/// The library would write NaN bare, which is not JSON.
fn write_variant(variant: &Variant<'_, '_>, json: &mut String) -> Result<()> {
    match variant {
        Variant::Object(object) => write_joined(['{', '}'], object.iter(), json, |(key, value), json| {
            write_key(key, json)?;
            write_variant(&value, json)
        }),
        Variant::List(list) => write_joined(['[', ']'], list.iter(), json, |value, json| write_variant(&value, json)),
        Variant::Float(value) if !value.is_finite() => write_string(&value.to_string(), json),
        Variant::Double(value) if !value.is_finite() => write_string(&value.to_string(), json),
        Variant::Float(value) => write!(json, "{value:?}").map_err(Error::invalid),
        Variant::Double(value) => write!(json, "{value:?}").map_err(Error::invalid),
        other => other.to_json_string().map(|text| json.push_str(&text)).map_err(Error::corrupt),
    }
}

fn write_joined<T>(
    [open, close]: [char; 2],
    items: impl Iterator<Item = T>,
    json: &mut String,
    mut write: impl FnMut(T, &mut String) -> Result<()>,
) -> Result<()> {
    json.push(open);
    for (index, item) in items.enumerate() {
        json.extend((index > 0).then_some(','));
        write(item, json)?;
    }
    json.push(close);
    Ok(())
}

fn write_key(key: &str, json: &mut String) -> Result<()> {
    write_string(key, json).map(|()| json.push(':'))
}

fn write_string(text: &str, json: &mut String) -> Result<()> {
    if text.bytes().any(|byte| matches!(byte, b'"' | b'\\' | ..0x20)) {
        json.push_str(&serde_json::to_string(text).map_err(Error::invalid)?);
    } else {
        json.extend(["\"", text, "\""]);
    }
    Ok(())
}

fn is_foreign(ty: &DataType) -> bool {
    match ty {
        DataType::Int32 | DataType::Int64 | DataType::Float32 | DataType::Float64 | DataType::Decimal128(_, 0..) => {
            false
        }
        DataType::Time64(TimeUnit::Nanosecond) | DataType::Union(..) => true,
        other => other.is_numeric(),
    }
}

fn is_null(array: &ArrayRef, row: usize) -> bool {
    array.is_null(row) || array.data_type().is_null()
}

fn unexpected() -> Error {
    Error::invalid("a batch does not have the types of its schema")
}
