//! The Iceberg types that can hold Arrow's.

use arrow_schema::{DataType, Field as ArrowField, Fields, Schema as ArrowSchema, TimeUnit};
use sastrugi_spec::limits::MAX_TYPE_DEPTH;
use sastrugi_spec::{Error, Field, FormatVersion, ListType, MapType, Result, Schema, StructType, Type};
use serde_json::Value as Json;

use super::{DEFAULT_CRS, DEFAULT_EDGES, UUID, VARIANT, WKB};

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

const UNKNOWN_CRS: &str = "SRID:0";

/// The geometry or geography type that a field's GeoArrow parameters describe.
fn spatial(field: &ArrowField) -> Result<Type> {
    let parameters: Json = match field.extension_type_metadata().filter(|text| !text.is_empty()) {
        Some(text) => serde_json::from_str(text)
            .map_err(|error| Error::invalid("the GeoArrow metadata is not JSON").with_source(error))?,
        None => Json::Null,
    };
    let edges = parameters["edges"].as_str().filter(|edges| *edges != "planar");
    let crs = match &parameters["crs"] {
        // In GeoArrow this is an unknown CRS. A geography's is in degrees, whichever it is.
        Json::Null => if edges.is_some() { DEFAULT_CRS } else { UNKNOWN_CRS }.to_owned(),
        Json::String(name) if !name.starts_with('{') => name.clone(),
        // Iceberg names a CRS, and forbids spelling one out in the schema.
        projjson => match (&projjson["id"]["authority"], &projjson["id"]["code"]) {
            (Json::String(authority), Json::String(code)) => format!("{authority}:{code}"),
            (Json::String(authority), Json::Number(code)) => format!("{authority}:{code}"),
            _ => return Err(Error::unsupported("a CRS without an authority and a code")),
        },
    };
    let crs = (crs != DEFAULT_CRS).then(|| crs.into());
    Ok(match edges {
        None => Type::Geometry { crs },
        Some(edges) => Type::Geography { crs, algorithm: (edges != DEFAULT_EDGES).then(|| edges.into()) },
    })
}
