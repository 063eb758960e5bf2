//! Single values: partition values, bounds, defaults and literals.

mod binary;
mod json;
mod scalar;
pub(crate) mod text;

use std::cmp::Ordering;
use std::collections::HashMap;
use std::hash::{Hash, Hasher};

pub(crate) use binary::redundant_sign_bytes;
pub use binary::{decimal_bytes_needed, decimal_from_bytes};
pub use scalar::Scalar;
use uuid::Uuid;

use crate::{Error, FieldId, Result, Type};

/// One value of an Iceberg [`Type`]. Null is `None` wherever it can occur.
///
/// `==` is identity, as partitions need it: NaN equals NaN, and `-0.0` differs from `0.0`. Filters use
/// [`compare`](Self::compare).
///
/// ```
/// use sastrugi_spec::{Type, Value};
///
/// let day = Value::parse("1970-01-31", &Type::Date)?;
/// assert_eq!(day, Value::Date(30));
/// assert_eq!(Value::from_bytes(&day.to_bytes()?, &Type::Date)?, day);
/// # Ok::<(), sastrugi_spec::Error>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Value {
    /// A `boolean`.
    Boolean(bool),
    /// An `int`.
    Int(i32),
    /// A `long`.
    Long(i64),
    /// A `float`.
    Float(f32),
    /// A `double`.
    Double(f64),
    /// A `decimal`, worth `unscaled` × 10<sup>−`scale`</sup>.
    Decimal {
        /// The digits, without the point.
        unscaled: i128,
        /// How many digits follow the point.
        scale: u8,
    },
    /// A `date`, in days since 1970-01-01.
    Date(i32),
    /// A `time`, in microseconds since midnight.
    Time(i64),
    /// A `timestamp`, in microseconds since 1970-01-01.
    Timestamp(i64),
    /// A `timestamptz`, in microseconds since 1970-01-01 UTC.
    Timestamptz(i64),
    /// A `timestamp_ns`, in nanoseconds since 1970-01-01.
    TimestampNs(i64),
    /// A `timestamptz_ns`, in nanoseconds since 1970-01-01 UTC.
    TimestamptzNs(i64),
    /// A `string`.
    String(String),
    /// A `uuid`.
    Uuid(Uuid),
    /// A `binary` or `fixed` value, or the bytes of a `geometry` or `geography`.
    Binary(Vec<u8>),
    /// A struct's fields by id. A field that is left out takes its default.
    Struct(Vec<(FieldId, Option<Value>)>),
    /// A list's elements.
    List(Vec<Option<Value>>),
    /// A map's entries.
    Map(Vec<(Value, Option<Value>)>),
}

impl Value {
    /// Whether this is a floating-point NaN.
    pub fn is_nan(&self) -> bool {
        self.as_scalar().is_some_and(|scalar| scalar.is_nan())
    }

    /// The order that filters use, for two primitive values of one type; otherwise `None`.
    ///
    /// `-0.0` equals `0.0`. NaN equals NaN, and is above every other number. Strings, bytes and UUIDs compare as
    /// unsigned bytes.
    pub fn compare(&self, other: &Value) -> Option<Ordering> {
        let same_type = match (self, other) {
            (Self::Decimal { scale, .. }, Self::Decimal { scale: other, .. }) => scale == other,
            _ => std::mem::discriminant(self) == std::mem::discriminant(other),
        };
        same_type.then_some(self.as_scalar()?.cmp(&other.as_scalar()?))
    }

    /// Whether this is a value of `ty`, as it stands.
    pub fn fits(&self, ty: &Type) -> bool {
        let fits = |value: &Option<Value>, field: &crate::Field| match value {
            Some(value) => value.fits(field.ty()),
            None => !field.is_required(),
        };
        match (self, ty) {
            (Self::Decimal { unscaled, scale }, Type::Decimal { precision, scale: wanted }) => {
                scale == wanted
                    && 10u128.checked_pow((*precision).into()).is_some_and(|end| unscaled.unsigned_abs() < end)
            }
            (Self::Binary(bytes), Type::Fixed(length)) => bytes.len() == *length as usize,
            (Self::Binary(_), Type::Binary | Type::Geometry { .. } | Type::Geography { .. }) => true,
            (Self::Struct(values), Type::Struct(ty)) => {
                values.iter().all(|(id, value)| ty.field_with_id(*id).is_some_and(|(_, field)| fits(value, field)))
            }
            (Self::List(elements), Type::List(ty)) => elements.iter().all(|element| fits(element, ty.element())),
            (Self::Map(entries), Type::Map(ty)) => {
                entries.iter().all(|(key, value)| key.fits(ty.key().ty()) && fits(value, ty.value()))
            }
            _ => self.natural_type().as_ref() == Some(ty),
        }
    }

    /// The narrowest type that holds every value of this variant. Nested values have none of their own.
    #[doc(hidden)]
    pub fn natural_type(&self) -> Option<Type> {
        Some(match self {
            Self::Boolean(_) => Type::Boolean,
            Self::Int(_) => Type::Int,
            Self::Long(_) => Type::Long,
            Self::Float(_) => Type::Float,
            Self::Double(_) => Type::Double,
            Self::Decimal { scale, .. } => Type::Decimal { precision: 38, scale: *scale },
            Self::Date(_) => Type::Date,
            Self::Time(_) => Type::Time,
            Self::Timestamp(_) => Type::Timestamp,
            Self::Timestamptz(_) => Type::Timestamptz,
            Self::TimestampNs(_) => Type::TimestampNs,
            Self::TimestamptzNs(_) => Type::TimestamptzNs,
            Self::String(_) => Type::String,
            Self::Uuid(_) => Type::Uuid,
            Self::Binary(_) => Type::Binary,
            Self::Struct(_) | Self::List(_) | Self::Map(_) => return None,
        })
    }

    /// This value as one of `ty`, which is its own type or one that its type promotes to.
    ///
    /// # Errors
    /// For any other type, and for a date that the timestamp type cannot hold.
    pub fn promote(self, ty: &Type) -> Result<Value> {
        let promoted = match (&self, ty) {
            _ if self.fits(ty) => return Ok(self),
            (Self::Int(value), Type::Long) => Some(Self::Long((*value).into())),
            (Self::Float(value), Type::Double) => Some(Self::Double((*value).into())),
            (Self::Date(days), Type::Timestamp) => {
                i64::from(*days).checked_mul(text::MICROS_PER_DAY).map(Self::Timestamp)
            }
            (Self::Date(days), Type::TimestampNs) => {
                i64::from(*days).checked_mul(text::NANOS_PER_DAY).map(Self::TimestampNs)
            }
            _ => None,
        };
        promoted.ok_or_else(|| Error::invalid(format_args!("{self} is not a value of type {ty}")))
    }

    /// The same value after its struct fields were given new ids.
    pub(crate) fn with_field_ids(&self, fresh: &HashMap<FieldId, FieldId>) -> Value {
        let nested = |value: &Option<Value>| value.as_ref().map(|value| value.with_field_ids(fresh));
        match self {
            Self::Struct(fields) => {
                Self::Struct(fields.iter().map(|(id, value)| (*fresh.get(id).unwrap_or(id), nested(value))).collect())
            }
            Self::List(elements) => Self::List(elements.iter().map(nested).collect()),
            Self::Map(entries) => {
                Self::Map(entries.iter().map(|(key, value)| (key.with_field_ids(fresh), nested(value))).collect())
            }
            primitive => primitive.clone(),
        }
    }
}

/// The bits that tell floats apart, with all NaNs made one.
fn float_identity(value: f64) -> u64 {
    if value.is_nan() { f64::NAN.to_bits() } else { value.to_bits() }
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Float(a), Self::Float(b)) => float_identity((*a).into()) == float_identity((*b).into()),
            (Self::Double(a), Self::Double(b)) => float_identity(*a) == float_identity(*b),
            (Self::Struct(a), Self::Struct(b)) => a == b,
            (Self::List(a), Self::List(b)) => a == b,
            (Self::Map(a), Self::Map(b)) => a == b,
            _ => self.compare(other) == Some(Ordering::Equal),
        }
    }
}

impl Eq for Value {}

impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match (self, self.as_scalar()) {
            (_, Some(Scalar::Integer(value))) => value.hash(state),
            (_, Some(Scalar::Float(value))) => float_identity(value).hash(state),
            (_, Some(Scalar::Bytes(bytes))) => bytes.hash(state),
            (Self::Struct(fields), _) => fields.hash(state),
            (Self::List(elements), _) => elements.hash(state),
            (Self::Map(entries), _) => entries.hash(state),
            _ => {}
        }
    }
}

macro_rules! value_from {
    ($($source:ty => $variant:ident),* $(,)?) => {$(
        impl From<$source> for Value {
            fn from(value: $source) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

value_from! {
    bool => Boolean, i8 => Int, i16 => Int, i32 => Int, u8 => Int, u16 => Int, i64 => Long, u32 => Long,
    f32 => Float, f64 => Double, String => String, &String => String, &str => String,
    Uuid => Uuid, Vec<u8> => Binary, &[u8] => Binary,
}

impl From<u64> for Value {
    fn from(value: u64) -> Self {
        i64::try_from(value).map_or(Self::Decimal { unscaled: value.into(), scale: 0 }, Self::Long)
    }
}
