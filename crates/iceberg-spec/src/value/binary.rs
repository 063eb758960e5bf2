//! Single values in their binary form (appendix D of the table spec), as bounds are stored.

use super::text::{MICROS_PER_DAY, NANOS_PER_DAY};
use super::{Scalar, Value};
use crate::{Error, Result, Type};

impl Value {
    /// The binary form of a primitive value.
    ///
    /// # Errors
    /// For a struct, a list or a map, which have none.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        Ok(match self {
            Self::Boolean(value) => vec![u8::from(*value)],
            Self::Int(value) | Self::Date(value) => value.to_le_bytes().into(),
            Self::Long(value)
            | Self::Time(value)
            | Self::Timestamp(value)
            | Self::Timestamptz(value)
            | Self::TimestampNs(value)
            | Self::TimestamptzNs(value) => value.to_le_bytes().into(),
            Self::Float(value) => value.to_le_bytes().into(),
            Self::Double(value) => value.to_le_bytes().into(),
            Self::Decimal { unscaled, .. } => unscaled.to_be_bytes()[redundant_sign_bytes(*unscaled)..].into(),
            Self::String(text) => text.as_bytes().into(),
            Self::Uuid(uuid) => uuid.as_bytes().into(),
            Self::Binary(bytes) => bytes.clone(),
            Self::Struct(_) | Self::List(_) | Self::Map(_) => {
                return Err(Error::invalid("a struct, list or map has no binary form"));
            }
        })
    }

    /// Reads the binary form of a value of `ty`, or of a narrower type that the column had when it was written.
    ///
    /// # Errors
    /// If the bytes are neither.
    pub fn from_bytes(bytes: &[u8], ty: &Type) -> Result<Value> {
        Scalar::from_bytes(bytes, ty)
            .and_then(|scalar| scalar.to_value(ty))
            .ok_or_else(|| Error::corrupt(format_args!("{} bytes are not a value of type {ty}", bytes.len())))
    }
}

impl<'a> Scalar<'a> {
    /// Like [`Value::from_bytes`], but borrowing. A string need not be whole: a cut bound still compares.
    #[inline]
    pub fn from_bytes(bytes: &'a [u8], ty: &Type) -> Option<Self> {
        let int = || bytes.try_into().ok().map(|bytes| i128::from(i32::from_le_bytes(bytes)));
        let long = || bytes.try_into().ok().map(|bytes| i128::from(i64::from_le_bytes(bytes)));
        let float = || bytes.try_into().ok().map(|bytes| f64::from(f32::from_le_bytes(bytes)));
        let or_date = |per_day: i64| long().or_else(|| Some(int()? * i128::from(per_day)));
        match ty {
            Type::Boolean => <[u8; 1]>::try_from(bytes).ok().map(|[byte]| Self::Integer((byte != 0).into())),
            // An older snapshot's schema can meet bounds that were rewritten after a promotion.
            Type::Int | Type::Long => long().or_else(int).map(Self::Integer),
            Type::Date => int().map(Self::Integer),
            Type::Time | Type::Timestamptz | Type::TimestamptzNs => long().map(Self::Integer),
            Type::Timestamp => or_date(MICROS_PER_DAY).map(Self::Integer),
            Type::TimestampNs => or_date(NANOS_PER_DAY).map(Self::Integer),
            Type::Float | Type::Double => bytes.try_into().ok().map(f64::from_le_bytes).or_else(float).map(Self::Float),
            Type::Decimal { .. } => decimal_from_bytes(bytes).map(Self::Integer),
            Type::Uuid => (bytes.len() == 16).then_some(Self::Bytes(bytes)),
            Type::String | Type::Binary | Type::Fixed(_) | Type::Geometry { .. } | Type::Geography { .. } => {
                Some(Self::Bytes(bytes))
            }
            Type::Variant | Type::Unknown | Type::Struct(_) | Type::List(_) | Type::Map(_) => None,
        }
    }
}

/// How many leading bytes of a big-endian `i128` only repeat its sign.
pub(crate) fn redundant_sign_bytes(value: i128) -> usize {
    let sign_bits = if value < 0 { value.leading_ones() } else { value.leading_zeros() };
    (sign_bits as usize - 1) / 8
}

/// An unscaled decimal from big-endian two's complement of any width, if it fits.
#[inline]
pub fn decimal_from_bytes(bytes: &[u8]) -> Option<i128> {
    let (first, rest) = bytes.split_first()?;
    rest.iter().try_fold(i128::from(*first as i8), |value, byte| Some(value.checked_mul(256)? | i128::from(*byte)))
}

/// The fewest bytes that hold every decimal of this precision.
pub fn decimal_bytes_needed(precision: u8) -> usize {
    16 - redundant_sign_bytes(10i128.pow(precision.min(38).into()) - 1)
}
