//! The Arrow form of Iceberg's types.

mod from_arrow;

use std::collections::HashMap;
use std::sync::Arc;

use arrow_schema::extension::{EXTENSION_TYPE_METADATA_KEY, EXTENSION_TYPE_NAME_KEY};
use arrow_schema::{DataType, Field as ArrowField, Fields, Schema as ArrowSchema, TimeUnit};
use sastrugi_spec::{Field, FieldId, Schema, Type};
use serde_json::json;

pub use self::from_arrow::{from_arrow_schema, from_arrow_schema_for};

const FIELD_ID_KEY: &str = "PARQUET:field_id";
const UUID: &str = "arrow.uuid";
const VARIANT: &str = "arrow.parquet.variant";
const WKB: &str = "geoarrow.wkb";
const UTC: &str = "+00:00";
const DEFAULT_CRS: &str = "OGC:CRS84";
const DEFAULT_EDGES: &str = "spherical";

/// How `string` and `binary` columns are laid out in memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum StringLayout {
    /// `Utf8` and `Binary`, which every consumer of Arrow takes.
    #[default]
    Plain,
    /// `Utf8View` and `BinaryView`, which are read without copying the bytes.
    View,
    /// `Dictionary(Int32, Utf8)` for strings outside the keys of maps, and `Binary`.
    Dictionary,
}

/// The Arrow form of a schema, as the [table of types](crate#types) gives it.
pub fn to_arrow_schema(schema: &Schema, strings: StringLayout) -> ArrowSchema {
    ArrowSchema::new(to_arrow_fields(schema.fields(), strings))
}

/// The Arrow form of one field, with its id and extension type in the metadata.
pub fn to_arrow_field(field: &Field, strings: StringLayout) -> ArrowField {
    let mut metadata = HashMap::from([(FIELD_ID_KEY.to_owned(), field.id().to_string())]);
    if let Some((name, parameters)) = extension(field.ty()) {
        metadata.insert(EXTENSION_TYPE_NAME_KEY.to_owned(), name.to_owned());
        metadata.extend(parameters.map(|parameters| (EXTENSION_TYPE_METADATA_KEY.to_owned(), parameters)));
    }
    ArrowField::new(field.name(), to_arrow_type(field.ty(), strings), !field.is_required()).with_metadata(metadata)
}

/// The Arrow form of a type. Extension types are a property of fields, and are not part of it.
pub fn to_arrow_type(ty: &Type, strings: StringLayout) -> DataType {
    match ty {
        Type::Boolean => DataType::Boolean,
        Type::Int => DataType::Int32,
        Type::Long => DataType::Int64,
        Type::Float => DataType::Float32,
        Type::Double => DataType::Float64,
        Type::Decimal { precision, scale } => DataType::Decimal128(*precision, *scale as i8),
        Type::Date => DataType::Date32,
        Type::Time => DataType::Time64(TimeUnit::Microsecond),
        Type::Timestamp => DataType::Timestamp(TimeUnit::Microsecond, None),
        Type::Timestamptz => DataType::Timestamp(TimeUnit::Microsecond, Some(UTC.into())),
        Type::TimestampNs => DataType::Timestamp(TimeUnit::Nanosecond, None),
        Type::TimestamptzNs => DataType::Timestamp(TimeUnit::Nanosecond, Some(UTC.into())),
        Type::String => match strings {
            StringLayout::Plain => DataType::Utf8,
            StringLayout::View => DataType::Utf8View,
            StringLayout::Dictionary => DataType::Dictionary(DataType::Int32.into(), DataType::Utf8.into()),
        },
        Type::Binary if strings == StringLayout::View => DataType::BinaryView,
        Type::Binary | Type::Geometry { .. } | Type::Geography { .. } => DataType::Binary,
        Type::Uuid => DataType::FixedSizeBinary(16),
        Type::Fixed(length) => DataType::FixedSizeBinary((*length).try_into().unwrap_or(i32::MAX)),
        Type::Variant => DataType::Struct(
            ["metadata", "value"].into_iter().map(|name| ArrowField::new(name, DataType::Binary, false)).collect(),
        ),
        Type::Struct(ty) => DataType::Struct(to_arrow_fields(ty.fields(), strings)),
        Type::List(ty) => DataType::List(Arc::new(to_arrow_field(ty.element(), strings))),
        Type::Map(ty) => {
            let keys = if strings == StringLayout::Dictionary { StringLayout::Plain } else { strings };
            let entry = vec![to_arrow_field(ty.key(), keys), to_arrow_field(ty.value(), strings)];
            DataType::Map(Arc::new(ArrowField::new_struct("key_value", entry, false)), false)
        }
        _ => DataType::Null,
    }
}

/// The Iceberg id that an Arrow field carries.
pub fn field_id(field: &ArrowField) -> Option<FieldId> {
    field.metadata().get(FIELD_ID_KEY)?.parse().ok().map(FieldId)
}

fn to_arrow_fields(fields: &[Field], strings: StringLayout) -> Fields {
    fields.iter().map(|field| to_arrow_field(field, strings)).collect()
}

/// The name and the parameters of a type's Arrow extension type.
fn extension(ty: &Type) -> Option<(&'static str, Option<String>)> {
    // In GeoArrow a missing CRS means an unknown one, so Iceberg's default is spelled out.
    let spelled = |crs: &Option<Arc<str>>| crs.as_deref().unwrap_or(DEFAULT_CRS).to_owned();
    match ty {
        Type::Uuid => Some((UUID, None)),
        Type::Variant => Some((VARIANT, Some(String::new()))),
        Type::Geometry { crs } => Some((WKB, Some(json!({ "crs": spelled(crs) }).to_string()))),
        Type::Geography { crs, algorithm } => {
            let edges = algorithm.as_deref().unwrap_or(DEFAULT_EDGES);
            Some((WKB, Some(json!({ "crs": spelled(crs), "edges": edges }).to_string())))
        }
        _ => None,
    }
}
