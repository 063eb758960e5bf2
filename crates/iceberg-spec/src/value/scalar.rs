//! The borrowed form in which primitive values are compared.

use std::cmp::Ordering;

use uuid::Uuid;

use super::Value;
use crate::Type;

/// A primitive value without its type, as it is compared: see [`Value::compare`] for the order.
///
/// It borrows from a [`Value`], a manifest or a file's footer, so pruning allocates nothing.
#[derive(Clone, Copy, Debug)]
pub enum Scalar<'a> {
    /// A boolean (0 or 1), an integer, an unscaled decimal, or a date, time or timestamp in its type's unit.
    Integer(i128),
    /// A float or a double.
    Float(f64),
    /// A string, a UUID, or bytes.
    Bytes(&'a [u8]),
}

impl Scalar<'_> {
    /// Whether this is a NaN.
    pub fn is_nan(&self) -> bool {
        matches!(self, Self::Float(value) if value.is_nan())
    }

    /// The value of `ty` that this stands for, if `ty` has one.
    pub fn to_value(self, ty: &Type) -> Option<Value> {
        Some(match (self, ty) {
            (Self::Integer(value), Type::Boolean) => Value::Boolean(value != 0),
            (Self::Integer(value), Type::Int) => Value::Int(value.try_into().ok()?),
            (Self::Integer(value), Type::Long) => Value::Long(value.try_into().ok()?),
            (Self::Integer(unscaled), Type::Decimal { scale, .. }) => Value::Decimal { unscaled, scale: *scale },
            (Self::Integer(value), Type::Date) => Value::Date(value.try_into().ok()?),
            (Self::Integer(value), Type::Time) => Value::Time(value.try_into().ok()?),
            (Self::Integer(value), Type::Timestamp) => Value::Timestamp(value.try_into().ok()?),
            (Self::Integer(value), Type::Timestamptz) => Value::Timestamptz(value.try_into().ok()?),
            (Self::Integer(value), Type::TimestampNs) => Value::TimestampNs(value.try_into().ok()?),
            (Self::Integer(value), Type::TimestamptzNs) => Value::TimestamptzNs(value.try_into().ok()?),
            (Self::Float(value), Type::Float) => Value::Float(value as f32),
            (Self::Float(value), Type::Double) => Value::Double(value),
            (Self::Bytes(bytes), Type::String) => Value::String(str::from_utf8(bytes).ok()?.to_owned()),
            (Self::Bytes(bytes), Type::Uuid) => Value::Uuid(Uuid::from_slice(bytes).ok()?),
            (Self::Bytes(bytes), Type::Binary | Type::Fixed(_) | Type::Geometry { .. } | Type::Geography { .. }) => {
                Value::Binary(bytes.to_vec())
            }
            _ => return None,
        })
    }

    fn kind(&self) -> u8 {
        match self {
            Self::Integer(_) => 0,
            Self::Float(_) => 1,
            Self::Bytes(_) => 2,
        }
    }
}

impl Value {
    /// The form in which a primitive value is compared. `None` for a nested one.
    #[doc(hidden)]
    #[inline]
    pub fn as_scalar(&self) -> Option<Scalar<'_>> {
        Some(match self {
            Self::Boolean(value) => Scalar::Integer((*value).into()),
            Self::Int(value) | Self::Date(value) => Scalar::Integer((*value).into()),
            Self::Long(value)
            | Self::Time(value)
            | Self::Timestamp(value)
            | Self::Timestamptz(value)
            | Self::TimestampNs(value)
            | Self::TimestamptzNs(value) => Scalar::Integer((*value).into()),
            Self::Decimal { unscaled, .. } => Scalar::Integer(*unscaled),
            Self::Float(value) => Scalar::Float((*value).into()),
            Self::Double(value) => Scalar::Float(*value),
            Self::String(text) => Scalar::Bytes(text.as_bytes()),
            Self::Uuid(uuid) => Scalar::Bytes(uuid.as_bytes()),
            Self::Binary(bytes) => Scalar::Bytes(bytes),
            Self::Struct(_) | Self::List(_) | Self::Map(_) => return None,
        })
    }
}

impl Ord for Scalar<'_> {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Integer(a), Self::Integer(b)) => a.cmp(b),
            (Self::Float(a), Self::Float(b)) => a.partial_cmp(b).unwrap_or_else(|| a.is_nan().cmp(&b.is_nan())),
            (Self::Bytes(a), Self::Bytes(b)) => a.cmp(b),
            _ => self.kind().cmp(&other.kind()),
        }
    }
}

impl PartialOrd for Scalar<'_> {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Scalar<'_> {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other) == Ordering::Equal
    }
}

impl Eq for Scalar<'_> {}
