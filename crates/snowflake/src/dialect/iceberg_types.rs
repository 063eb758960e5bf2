//! Snowflake's types and Iceberg's.

use sastrugi_spec::{Error, Field, FormatVersion, ListType, MapType, Result, StructType, Type};

use super::limits::{MAX_BINARY_BYTES, MAX_VARCHAR_BYTES};
use super::{Loss, Mapped, ObjectField, SqlType};

impl SqlType {
    /// The type that Snowflake gives a column of an Iceberg table, which holds all of that column's values.
    ///
    /// # Errors
    /// For `unknown`, which Snowflake lacks, and for a decimal or a `fixed` that is beyond its limits.
    pub fn from_iceberg(ty: &Type) -> Result<Mapped<Self>> {
        Mapped::collect(|losses| from_iceberg(ty, losses))
    }

    /// The Iceberg type that is nearest in a table of this format version.
    ///
    /// Nested fields take the ids after `last_id`, which is moved on. A `NUMBER` is always a decimal, since
    /// `NUMBER(10,0)` has values that an `int` has not.
    ///
    /// # Errors
    /// For `GEOGRAPHY` and `GEOMETRY` before version 3.
    pub fn to_iceberg(&self, version: FormatVersion, last_id: &mut i32) -> Result<Mapped<Type>> {
        Mapped::collect(|losses| ToIceberg { version, last_id, losses }.ty(self))
    }
}

pub(super) fn from_iceberg(ty: &Type, losses: &mut Vec<Loss>) -> Result<SqlType> {
    if let Type::Geometry { crs: Some(_) }
    | Type::Geography { crs: Some(_), .. }
    | Type::Geography { algorithm: Some(_), .. } = ty
    {
        losses.push(Loss::Coordinates);
    }
    Ok(match ty {
        Type::Boolean => SqlType::Boolean,
        Type::Int => SqlType::Number { precision: 10, scale: 0 },
        Type::Long => SqlType::Number { precision: 19, scale: 0 },
        Type::Float | Type::Double => SqlType::Float,
        &Type::Decimal { precision, scale } if scale <= precision.min(37) => SqlType::Number { precision, scale },
        Type::Date => SqlType::Date,
        Type::Time => SqlType::Time(6),
        Type::Timestamp => SqlType::TimestampNtz(6),
        Type::Timestamptz => SqlType::TimestampLtz(6),
        Type::TimestampNs => SqlType::TimestampNtz(9),
        Type::TimestamptzNs => SqlType::TimestampLtz(9),
        Type::String => SqlType::Varchar(Some(MAX_VARCHAR_BYTES)),
        Type::Uuid => SqlType::Uuid,
        &Type::Fixed(length @ 1..=MAX_BINARY_BYTES) => SqlType::Binary(Some(length)),
        Type::Binary => SqlType::Binary(Some(MAX_BINARY_BYTES)),
        Type::Variant => SqlType::Variant,
        Type::Geometry { .. } => SqlType::Geometry,
        Type::Geography { .. } => SqlType::Geography,
        Type::Struct(ty) => {
            let field = |field: &Field| Ok(ObjectField::new(field.name(), from_iceberg(field.ty(), losses)?));
            SqlType::Object(Some(ty.fields().iter().map(field).collect::<Result<_>>()?))
        }
        Type::List(ty) => SqlType::Array(Some(from_iceberg(ty.element().ty(), losses)?.into())),
        Type::Map(ty) => {
            SqlType::Map(from_iceberg(ty.key().ty(), losses)?.into(), from_iceberg(ty.value().ty(), losses)?.into())
        }
        _ => return Err(Error::unsupported(format_args!("the type {ty} in Snowflake"))),
    })
}

struct ToIceberg<'a> {
    version: FormatVersion,
    last_id: &'a mut i32,
    losses: &'a mut Vec<Loss>,
}

impl ToIceberg<'_> {
    fn ty(&mut self, ty: &SqlType) -> Result<Type> {
        let is_v3 = self.version >= FormatVersion::V3;
        Ok(match ty {
            SqlType::Boolean => Type::Boolean,
            SqlType::Number { precision, scale } => Type::decimal(*precision, *scale)?,
            SqlType::Float => Type::Double,
            SqlType::DecFloat => self.losing(Loss::AsText, Type::String),
            SqlType::Varchar(_) => Type::String,
            SqlType::Binary(_) => Type::Binary,
            SqlType::Uuid => Type::Uuid,
            SqlType::Date => Type::Date,
            SqlType::Time(0..=6) => Type::Time,
            SqlType::Time(_) => self.losing(Loss::Nanoseconds, Type::Time),
            SqlType::TimestampNtz(digits) => self.timestamp(*digits, Type::Timestamp, Type::TimestampNs),
            SqlType::TimestampLtz(digits) => self.timestamp(*digits, Type::Timestamptz, Type::TimestamptzNs),
            SqlType::TimestampTz(digits) => {
                self.losses.push(Loss::TimeZone);
                self.ty(&SqlType::TimestampLtz(*digits))?
            }
            SqlType::Variant | SqlType::Object(None) | SqlType::Array(None) if is_v3 => Type::Variant,
            SqlType::Variant | SqlType::Object(None) | SqlType::Array(None) => self.losing(Loss::AsText, Type::String),
            SqlType::Object(Some(fields)) => {
                let fields = fields.iter().map(|field| self.field(field.name(), field.ty()));
                Type::Struct(StructType::new(fields.collect::<Result<Vec<_>>>()?))
            }
            SqlType::Array(Some(element)) => Type::List(ListType::new(self.field("element", element)?)),
            SqlType::Map(key, value) => {
                let key = self.field("key", key)?;
                Type::Map(MapType::new(key.id(), key.ty().clone(), self.field("value", value)?))
            }
            SqlType::IntVector(_) => Type::List(ListType::new(Field::required(self.id(), "element", Type::Int))),
            SqlType::FloatVector(_) => Type::List(ListType::new(Field::required(self.id(), "element", Type::Float))),
            SqlType::Geography if is_v3 => Type::Geography { crs: None, algorithm: None },
            // Each value of a native column has its own reference system.
            SqlType::Geometry if is_v3 => self.losing(Loss::Coordinates, Type::Geometry { crs: None }),
            SqlType::Geography | SqlType::Geometry => {
                return Err(Error::invalid(format_args!("{ty} needs Iceberg format version 3")));
            }
        })
    }

    fn timestamp(&mut self, digits: u8, micros: Type, nanos: Type) -> Type {
        match digits {
            0..=6 => micros,
            _ if self.version >= FormatVersion::V3 => self.losing(Loss::Years, nanos),
            _ => self.losing(Loss::Nanoseconds, micros),
        }
    }

    fn field(&mut self, name: &str, ty: &SqlType) -> Result<Field> {
        Ok(Field::optional(self.id(), name, self.ty(ty)?))
    }

    fn id(&mut self) -> i32 {
        *self.last_id = self.last_id.saturating_add(1);
        *self.last_id
    }

    fn losing(&mut self, loss: Loss, ty: Type) -> Type {
        self.losses.push(loss);
        ty
    }
}
