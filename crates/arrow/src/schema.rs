//! The mapping between Iceberg's types and Arrow's.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_schema::extension::{EXTENSION_TYPE_METADATA_KEY, EXTENSION_TYPE_NAME_KEY};
use arrow_schema::{DataType, Field as ArrowField, Fields, Schema as ArrowSchema, TimeUnit};
use sastrugi_spec::limits::MAX_TYPE_DEPTH;
use sastrugi_spec::{Error, Field, FieldId, FormatVersion, ListType, MapType, Result, Schema, StructType, Type};
use serde_json::{Value as Json, json};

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

/// The schema of a table that can hold Arrow data of this shape, with ids counted from 1.
///
/// A field that is not nullable becomes a required one. Ids in the Arrow metadata are ignored.
///
/// # Errors
/// Names the first column whose type Iceberg lacks, such as a duration or a union, or whose name is used twice.
///
/// ```
/// use arrow_schema::{DataType, Field, Schema};
/// use sastrugi_spec::Type;
///
/// let schema = sastrugi_arrow::from_arrow_schema(&Schema::new(vec![Field::new("n", DataType::UInt16, true)]))?;
/// assert_eq!(schema.fields()[0].ty(), &Type::Int);
/// # Ok::<(), sastrugi_spec::Error>(())
/// ```
pub fn from_arrow_schema(schema: &ArrowSchema) -> Result<Schema> {
    from_arrow_schema_for(schema, FormatVersion::V3)
}

/// Like [`from_arrow_schema`], for a table of the given format version.
///
/// Below version 3, nanosecond timestamps become microsecond ones. A write then refuses any value that uses the
/// last three digits.
///
/// # Errors
/// Also for a type that the version lacks, such as a variant.
pub fn from_arrow_schema_for(schema: &ArrowSchema, version: FormatVersion) -> Result<Schema> {
    let mut import = Import { version, last_id: 0, path: Vec::new() };
    let schema = Schema::new(import.fields(schema.fields())?)?.with_fresh_ids();
    schema.validate(version)?;
    Ok(schema)
}

struct Import<'a> {
    version: FormatVersion,
    last_id: i32,
    path: Vec<&'a str>,
}

impl<'a> Import<'a> {
    fn fields(&mut self, fields: &'a Fields) -> Result<Vec<Field>> {
        fields.iter().map(|field| self.field(field)).collect()
    }

    fn field(&mut self, field: &'a ArrowField) -> Result<Field> {
        self.path.push(field.name());
        let ty = self.ty(field, field.data_type()).map_err(|error| error.with_field(self.path.join(".")))?;
        self.path.pop();
        self.last_id += 1;
        let required = !field.is_nullable() && ty != Type::Unknown;
        Ok(Field::optional(self.last_id, field.name(), ty).with_required(required))
    }

    fn ty(&mut self, field: &'a ArrowField, data_type: &'a DataType) -> Result<Type> {
        use DataType as Arrow;
        if self.path.len() > MAX_TYPE_DEPTH + 1 {
            return Err(Error::invalid(format_args!("types nest deeper than the limit of {MAX_TYPE_DEPTH}")));
        }
        let unsupported = || Error::unsupported(format_args!("the Arrow type {data_type}"));
        let extension = field.extension_type_name();
        Ok(match data_type {
            Arrow::Null => Type::Unknown,
            Arrow::Boolean => Type::Boolean,
            Arrow::Int8 | Arrow::Int16 | Arrow::Int32 | Arrow::UInt8 | Arrow::UInt16 => Type::Int,
            Arrow::Int64 | Arrow::UInt32 => Type::Long,
            Arrow::UInt64 => Type::decimal(20, 0)?,
            Arrow::Float16 | Arrow::Float32 => Type::Float,
            Arrow::Float64 => Type::Double,
            Arrow::Decimal32(precision, scale)
            | Arrow::Decimal64(precision, scale)
            | Arrow::Decimal128(precision, scale)
            | Arrow::Decimal256(precision, scale) => match *scale {
                0.. => Type::decimal(*precision, scale.unsigned_abs())?,
                _ => Type::decimal(precision.saturating_add(scale.unsigned_abs()), 0)?,
            },
            Arrow::Date32 | Arrow::Date64 => Type::Date,
            Arrow::Time32(_) | Arrow::Time64(_) => Type::Time,
            Arrow::Timestamp(TimeUnit::Nanosecond, zone) if self.version >= FormatVersion::V3 => match zone {
                Some(_) => Type::TimestamptzNs,
                None => Type::TimestampNs,
            },
            Arrow::Timestamp(_, Some(_)) => Type::Timestamptz,
            Arrow::Timestamp(_, None) => Type::Timestamp,
            Arrow::Utf8 | Arrow::LargeUtf8 | Arrow::Utf8View => Type::String,
            Arrow::Binary | Arrow::LargeBinary | Arrow::BinaryView if extension == Some(WKB) => spatial(field)?,
            Arrow::Binary | Arrow::LargeBinary | Arrow::BinaryView => Type::Binary,
            Arrow::FixedSizeBinary(16) if extension == Some(UUID) => Type::Uuid,
            Arrow::FixedSizeBinary(length) => Type::Fixed((*length).try_into().map_err(|_| unsupported())?),
            Arrow::Struct(_) if extension == Some(VARIANT) => Type::Variant,
            Arrow::Struct(fields) => Type::Struct(StructType::new(self.fields(fields)?)),
            Arrow::List(element)
            | Arrow::LargeList(element)
            | Arrow::ListView(element)
            | Arrow::LargeListView(element)
            | Arrow::FixedSizeList(element, _) => Type::List(ListType::new(self.field(element)?)),
            Arrow::Map(entry, _) => {
                let Arrow::Struct(halves) = entry.data_type() else { return Err(unsupported()) };
                let [key, value] = <[Field; 2]>::try_from(self.fields(halves)?).map_err(|_| unsupported())?;
                Type::Map(MapType::new(key.id(), key.ty().clone(), value))
            }
            Arrow::Dictionary(_, values) => self.ty(field, values)?,
            Arrow::RunEndEncoded(_, values) => self.ty(field, values.data_type())?,
            Arrow::Duration(_) | Arrow::Interval(_) | Arrow::Union(..) => return Err(unsupported()),
        })
    }
}

/// The geometry or geography type that a field's GeoArrow parameters describe.
fn spatial(field: &ArrowField) -> Result<Type> {
    let parameters: Json = match field.extension_type_metadata().filter(|text| !text.is_empty()) {
        Some(text) => serde_json::from_str(text)
            .map_err(|error| Error::invalid("the GeoArrow metadata is not JSON").with_source(error))?,
        None => Json::Null,
    };
    let crs = match &parameters["crs"] {
        Json::Null => DEFAULT_CRS.to_owned(),
        Json::String(name) if !name.starts_with('{') => name.clone(),
        // Iceberg names a CRS, and forbids spelling one out in the schema.
        projjson => match (&projjson["id"]["authority"], &projjson["id"]["code"]) {
            (Json::String(authority), Json::String(code)) => format!("{authority}:{code}"),
            (Json::String(authority), Json::Number(code)) => format!("{authority}:{code}"),
            _ => return Err(Error::unsupported("a CRS without an authority and a code")),
        },
    };
    let crs = (crs != DEFAULT_CRS).then(|| crs.into());
    Ok(match parameters["edges"].as_str() {
        None | Some("planar") => Type::Geometry { crs },
        Some(edges) => Type::Geography { crs, algorithm: (edges != DEFAULT_EDGES).then(|| edges.into()) },
    })
}
