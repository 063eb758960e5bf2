//! A file's schema, with Iceberg's field ids.

use std::sync::Arc;

use crate::{Error, ErrorKind, Result};

/// An Avro type, with references to named types resolved. Cheap to clone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Schema {
    pub(crate) kind: Kind,
    pub(crate) logical_type: Option<LogicalType>,
}

/// How the values of a [`Schema`] are encoded.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Kind {
    /// No bytes.
    Null,
    /// One byte.
    Boolean,
    /// A 32-bit integer of variable length.
    Int,
    /// A 64-bit integer of variable length.
    Long,
    /// Four bytes.
    Float,
    /// Eight bytes.
    Double,
    /// A length, then that many bytes.
    Bytes,
    /// A length, then that many bytes of UTF-8.
    String,
    /// This many bytes.
    Fixed(usize),
    /// An index into these symbols.
    Enum(Arc<[String]>),
    /// These fields, one after another.
    Record(Arc<[Field]>),
    /// Blocks of items.
    Array(Arc<ArraySchema>),
    /// Blocks of string keys with their values.
    Map(Arc<MapSchema>),
    /// An index into these branches, then a value of that branch.
    Union(Arc<[Schema]>),
}

/// What the values of a [`Schema`] stand for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum LogicalType {
    /// A big-endian unscaled number.
    Decimal {
        /// The number of digits.
        precision: u32,
        /// The number of digits after the point.
        scale: u32,
    },
    /// Sixteen bytes, or their text form.
    Uuid,
    /// Days since 1970-01-01.
    Date,
    /// Time since midnight.
    Time(TimeUnit),
    /// Time since 1970-01-01T00:00, in no zone.
    Timestamp(TimeUnit),
    /// Time since 1970-01-01T00:00 UTC, which Iceberg marks with `adjust-to-utc`.
    TimestampUtc(TimeUnit),
    /// An array of key-value records.
    Map,
    /// A record of a variant's metadata and value.
    Variant,
}

/// The unit of a time or timestamp.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimeUnit {
    /// Milliseconds.
    Millis,
    /// Microseconds.
    Micros,
    /// Nanoseconds.
    Nanos,
}

/// A field of a record.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    pub(crate) name: String,
    pub(crate) iceberg_name: Option<String>,
    pub(crate) id: Option<i32>,
    pub(crate) schema: Schema,
}

/// The type of an array.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ArraySchema {
    pub(crate) element_id: Option<i32>,
    pub(crate) items: Schema,
}

/// The type of a map with string keys.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MapSchema {
    pub(crate) key_id: Option<i32>,
    pub(crate) value_id: Option<i32>,
    pub(crate) values: Schema,
}

/// How a value says whether it is null: made by [`Schema::optional`], and read by
/// [`Decoder::is_present`](crate::Decoder::is_present).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Presence {
    /// It is never null, and nothing comes before it.
    Always,
    /// It is always null, and takes no bytes.
    Never,
    /// It is a union of `null` and a type, in that order.
    NullFirst,
    /// It is a union of a type and `null`, in that order.
    NullSecond,
    /// It is a union of one type that is not `null`.
    OnlyValue,
    /// It is a union of `null` alone.
    OnlyNull,
}

impl Schema {
    /// How values are encoded.
    pub fn kind(&self) -> &Kind {
        &self.kind
    }

    /// What values stand for, if the schema says so in a way that this crate knows.
    pub fn logical_type(&self) -> Option<LogicalType> {
        self.logical_type
    }

    /// The fields, if this is a record.
    pub fn fields(&self) -> Option<&[Field]> {
        match &self.kind {
            Kind::Record(fields) => Some(fields),
            _ => None,
        }
    }

    /// Splits the type into how it marks a null, and the type of its other values.
    ///
    /// # Errors
    /// [`ErrorKind::Unsupported`] for a union of several types other than `null`, which Iceberg does not allow.
    pub fn optional(&self) -> Result<(Presence, &Schema)> {
        match &self.kind {
            Kind::Null => Ok((Presence::Never, self)),
            Kind::Union(branches) => match &**branches {
                [only] if only.kind == Kind::Null => Ok((Presence::OnlyNull, only)),
                [only] => Ok((Presence::OnlyValue, only)),
                [null, value] if null.kind == Kind::Null => Ok((Presence::NullFirst, value)),
                [value, null] if null.kind == Kind::Null => Ok((Presence::NullSecond, value)),
                _ => Err(Error::new(ErrorKind::Unsupported, "a union may hold only null and one other type")),
            },
            _ => Ok((Presence::Always, self)),
        }
    }
}

impl Kind {
    /// Avro's name for this kind of type.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Boolean => "boolean",
            Self::Int => "int",
            Self::Long => "long",
            Self::Float => "float",
            Self::Double => "double",
            Self::Bytes => "bytes",
            Self::String => "string",
            Self::Fixed(_) => "fixed",
            Self::Enum(_) => "enum",
            Self::Record(_) => "record",
            Self::Array(_) => "array",
            Self::Map(_) => "map",
            Self::Union(_) => "union",
        }
    }
}

impl Field {
    /// The name in Avro.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The name before it was escaped (`iceberg-field-name`), or else the name in Avro.
    pub fn iceberg_name(&self) -> &str {
        self.iceberg_name.as_deref().unwrap_or(&self.name)
    }

    /// The `field-id`.
    pub fn id(&self) -> Option<i32> {
        self.id
    }

    /// The type.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }
}

impl ArraySchema {
    /// The `element-id`.
    pub fn element_id(&self) -> Option<i32> {
        self.element_id
    }

    /// The type of the items.
    pub fn items(&self) -> &Schema {
        &self.items
    }
}

impl MapSchema {
    /// The `key-id`.
    pub fn key_id(&self) -> Option<i32> {
        self.key_id
    }

    /// The `value-id`.
    pub fn value_id(&self) -> Option<i32> {
        self.value_id
    }

    /// The type of the values.
    pub fn values(&self) -> &Schema {
        &self.values
    }
}
