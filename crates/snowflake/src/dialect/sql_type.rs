//! Snowflake's data types.

use std::fmt;

/// The type of a Snowflake column. It parses from what `DESC TABLE` shows, and displays as DDL for a native table.
///
/// ```
/// use sastrugi_snowflake::dialect::{Loss, SqlType};
/// use sastrugi_spec::{FormatVersion, Type};
///
/// let ty: SqlType = "timestamp_tz".parse()?;
/// let mapped = ty.to_iceberg(FormatVersion::V2, &mut 0)?;
/// assert_eq!(mapped.ty(), &Type::Timestamptz);
/// assert_eq!(mapped.losses(), [Loss::Nanoseconds, Loss::TimeZone]);
/// assert_eq!(SqlType::from_iceberg(&Type::Long)?.ty().to_string(), "NUMBER(19,0)");
/// # Ok::<(), sastrugi_spec::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SqlType {
    /// `BOOLEAN`.
    Boolean,
    /// `NUMBER`, which every integer type is another name for.
    Number {
        /// How many digits it has in all, from 1 to 38.
        precision: u8,
        /// How many of them follow the point.
        scale: u8,
    },
    /// `FLOAT`, which has 64 bits under all of its names.
    Float,
    /// `DECFLOAT`: 38 decimal digits and an exponent.
    DecFloat,
    /// `VARCHAR`, with its greatest length in characters if that is stated.
    Varchar(Option<u32>),
    /// `BINARY`, with its greatest length in bytes if that is stated.
    Binary(Option<u32>),
    /// `UUID`.
    Uuid,
    /// `DATE`.
    Date,
    /// `TIME`, with this many digits of a second.
    Time(u8),
    /// `TIMESTAMP_NTZ`: a date and time with no zone, with this many digits of a second.
    TimestampNtz(u8),
    /// `TIMESTAMP_LTZ`: an instant.
    TimestampLtz(u8),
    /// `TIMESTAMP_TZ`: an instant, and the offset that it came with.
    TimestampTz(u8),
    /// `VARIANT`.
    Variant,
    /// `OBJECT`: structured if it has fields, else of any keys and variants.
    Object(Option<Vec<ObjectField>>),
    /// `ARRAY`: structured if it has an element type, else of variants.
    Array(Option<Box<SqlType>>),
    /// `MAP`, from keys of the first type to values of the second.
    Map(Box<SqlType>, Box<SqlType>),
    /// `VECTOR` of this many 32-bit integers.
    IntVector(u32),
    /// `VECTOR` of this many 32-bit floats.
    FloatVector(u32),
    /// `GEOGRAPHY`.
    Geography,
    /// `GEOMETRY`.
    Geometry,
}

/// A field of a structured `OBJECT`. Its name never folds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ObjectField {
    name: String,
    ty: SqlType,
}

impl ObjectField {
    /// A field of exactly this name.
    pub fn new(name: impl Into<String>, ty: SqlType) -> Self {
        Self { name: name.into(), ty }
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its type.
    pub fn ty(&self) -> &SqlType {
        &self.ty
    }
}

impl fmt::Display for SqlType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Boolean => f.write_str("BOOLEAN"),
            Self::Number { precision, scale } => write!(f, "NUMBER({precision},{scale})"),
            Self::Float => f.write_str("FLOAT"),
            Self::DecFloat => f.write_str("DECFLOAT"),
            Self::Varchar(None) => f.write_str("VARCHAR"),
            Self::Varchar(Some(length)) => write!(f, "VARCHAR({length})"),
            Self::Binary(None) => f.write_str("BINARY"),
            Self::Binary(Some(length)) => write!(f, "BINARY({length})"),
            Self::Uuid => f.write_str("UUID"),
            Self::Date => f.write_str("DATE"),
            Self::Time(digits) => write!(f, "TIME({digits})"),
            Self::TimestampNtz(digits) => write!(f, "TIMESTAMP_NTZ({digits})"),
            Self::TimestampLtz(digits) => write!(f, "TIMESTAMP_LTZ({digits})"),
            Self::TimestampTz(digits) => write!(f, "TIMESTAMP_TZ({digits})"),
            Self::Variant => f.write_str("VARIANT"),
            Self::Object(None) => f.write_str("OBJECT"),
            Self::Object(Some(fields)) => {
                let field = |field: &ObjectField| format!("\"{}\" {}", field.name.replace('"', "\"\""), field.ty);
                write!(f, "OBJECT({})", fields.iter().map(field).collect::<Vec<_>>().join(", "))
            }
            Self::Array(None) => f.write_str("ARRAY"),
            Self::Array(Some(element)) => write!(f, "ARRAY({element})"),
            Self::Map(key, value) => write!(f, "MAP({key}, {value})"),
            Self::IntVector(length) => write!(f, "VECTOR(INT, {length})"),
            Self::FloatVector(length) => write!(f, "VECTOR(FLOAT, {length})"),
            Self::Geography => f.write_str("GEOGRAPHY"),
            Self::Geometry => f.write_str("GEOMETRY"),
        }
    }
}
