//! The functions that turn a column's value into a partition value.

use std::fmt;
use std::num::NonZeroU32;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::kernels;
use crate::value::text::{MICROS_PER_DAY, NANOS_PER_DAY};
use crate::{Error, Result, Type, Value};

/// A function from a column's value to a partition value or a sort key. Null always gives null.
///
/// ```
/// use sastrugi_spec::{Transform, Value};
///
/// let bucket: Transform = "bucket[16]".parse()?;
/// assert_eq!(bucket.apply(&Value::Long(34))?, Some(Value::Int(3)));
/// assert_eq!(Transform::Month.apply(&Value::Date(-1))?, Some(Value::Int(-1)));
/// # Ok::<(), sastrugi_spec::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Transform {
    /// The value itself.
    Identity,
    /// The value's hash, modulo this many buckets.
    Bucket(NonZeroU32),
    /// A number rounded down to a multiple of this width, or text or bytes cut to this length.
    Truncate(NonZeroU32),
    /// Years since 1970.
    Year,
    /// Months since January 1970.
    Month,
    /// The date.
    Day,
    /// Hours since the start of 1970.
    Hour,
    /// Always null.
    Void,
    /// A transform that this version does not know. It prunes nothing, and cannot be written with.
    Unknown(Arc<str>),
}

impl Transform {
    /// [`Bucket`](Self::Bucket), if `count` is from 1 to `i32::MAX`.
    pub fn bucket(count: u32) -> Result<Self> {
        parameter(count, "bucket count").map(Self::Bucket)
    }

    /// [`Truncate`](Self::Truncate), if `width` is from 1 to `i32::MAX`.
    pub fn truncate(width: u32) -> Result<Self> {
        parameter(width, "truncate width").map(Self::Truncate)
    }

    /// Whether the transform is defined for values of `source`.
    pub fn accepts(&self, source: &Type) -> bool {
        let timestamp = matches!(source, Type::Timestamp | Type::Timestamptz | Type::TimestampNs | Type::TimestamptzNs);
        match self {
            Self::Identity => source.is_ordered() || *source == Type::Unknown,
            Self::Bucket(_) => source.is_ordered() && !source.is_floating() && *source != Type::Boolean,
            Self::Truncate(_) => {
                matches!(source, Type::Int | Type::Long | Type::Decimal { .. } | Type::String | Type::Binary)
            }
            Self::Year | Self::Month | Self::Day => timestamp || *source == Type::Date,
            Self::Hour => timestamp,
            Self::Void => true,
            Self::Unknown(_) => false,
        }
    }

    /// The type of the results for a column of type `source`. For an unknown transform it is [`Type::Unknown`].
    pub fn result_type(&self, source: &Type) -> Type {
        match self {
            Self::Identity | Self::Truncate(_) => source.clone(),
            Self::Void if source.is_ordered() => source.clone(),
            Self::Bucket(_) | Self::Year | Self::Month | Self::Hour | Self::Void => Type::Int,
            Self::Day => Type::Date,
            Self::Unknown(_) => Type::Unknown,
        }
    }

    /// Transforms one value. Only [`Void`](Self::Void) gives `None`.
    ///
    /// # Errors
    /// If the transform is unknown, or is not defined for the value's type.
    pub fn apply(&self, value: &Value) -> Result<Option<Value>> {
        let result = match self {
            Self::Void => return Ok(None),
            Self::Unknown(name) => return Err(Error::unsupported(format_args!("the transform {name}"))),
            Self::Identity => value.as_scalar().map(|_| value.clone()),
            Self::Bucket(count) => hash(value).map(|hash| Value::Int(kernels::bucket(hash, *count))),
            Self::Truncate(width) => truncate(value, *width),
            Self::Year => days(value).map(|days| Value::Int(kernels::year_of_day(days))),
            Self::Month => days(value).map(|days| Value::Int(kernels::month_of_day(days))),
            Self::Day => days(value).map(Value::Date),
            Self::Hour => ticks(value).map(|(ticks, per_day)| Value::Int(kernels::periods(ticks, per_day / 24))),
        };
        result.map(Some).ok_or_else(|| Error::invalid(format_args!("{self} cannot be applied to {value}")))
    }

    /// A result as people read it, and as partition folders are named: `2024-02` for month 649.
    pub fn describe(&self, result: Option<&Value>) -> String {
        match (self, result) {
            (_, None) => "null".to_owned(),
            (Self::Year, Some(Value::Int(years))) => format!("{:04}", 1970 + i64::from(*years)),
            (Self::Month, Some(Value::Int(months))) => {
                format!("{:04}-{:02}", 1970 + months.div_euclid(12), months.rem_euclid(12) + 1)
            }
            (Self::Day, Some(Value::Int(days))) => Value::Date(*days).to_string(),
            (Self::Hour, Some(Value::Int(hours))) => {
                format!("{}-{:02}", Value::Date(hours.div_euclid(24)), hours.rem_euclid(24))
            }
            (_, Some(value)) => value.to_string(),
        }
    }
}

fn parameter(value: u32, what: &str) -> Result<NonZeroU32> {
    NonZeroU32::new(value)
        .filter(|value| i32::try_from(value.get()).is_ok())
        .ok_or_else(|| Error::invalid(format_args!("a {what} must be from 1 to {}, not {value}", i32::MAX)))
}

/// A timestamp's count of its unit, and how many of those make a day.
fn ticks(value: &Value) -> Option<(i64, i64)> {
    match *value {
        Value::Timestamp(micros) | Value::Timestamptz(micros) => Some((micros, MICROS_PER_DAY)),
        Value::TimestampNs(nanos) | Value::TimestamptzNs(nanos) => Some((nanos, NANOS_PER_DAY)),
        _ => None,
    }
}

fn days(value: &Value) -> Option<i32> {
    match value {
        Value::Date(days) => Some(*days),
        _ => ticks(value).map(|(ticks, per_day)| kernels::periods(ticks, per_day)),
    }
}

fn hash(value: &Value) -> Option<u32> {
    Some(match value {
        Value::Int(value) | Value::Date(value) => kernels::hash_long((*value).into()),
        Value::Long(value) | Value::Time(value) | Value::Timestamp(value) | Value::Timestamptz(value) => {
            kernels::hash_long(*value)
        }
        Value::TimestampNs(nanos) | Value::TimestamptzNs(nanos) => kernels::hash_long(nanos.div_euclid(1000)),
        Value::Decimal { unscaled, .. } => kernels::hash_decimal(*unscaled),
        Value::String(text) => kernels::hash_bytes(text.as_bytes()),
        Value::Uuid(uuid) => kernels::hash_bytes(uuid.as_bytes()),
        Value::Binary(bytes) => kernels::hash_bytes(bytes),
        _ => return None,
    })
}

fn truncate(value: &Value, width: NonZeroU32) -> Option<Value> {
    Some(match value {
        Value::Int(value) => Value::Int(kernels::truncate_int(*value, width)),
        Value::Long(value) => Value::Long(kernels::truncate_long(*value, width)),
        Value::Decimal { unscaled, scale } => {
            Value::Decimal { unscaled: kernels::truncate_decimal(*unscaled, width), scale: *scale }
        }
        Value::String(text) => Value::String(kernels::truncate_text(text, width).to_owned()),
        Value::Binary(bytes) => Value::Binary(kernels::truncate_bytes(bytes, width).to_vec()),
        _ => return None,
    })
}

/// Reads the form in table metadata. A name that is not known gives [`Transform::Unknown`].
impl FromStr for Transform {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let name = text.trim().to_ascii_lowercase();
        let parameter = |prefix| name.strip_prefix(prefix)?.strip_suffix(']')?.trim().parse::<u32>().ok();
        match (name.as_str(), parameter("bucket["), parameter("truncate[")) {
            ("identity", ..) => Ok(Self::Identity),
            ("year", ..) => Ok(Self::Year),
            ("month", ..) => Ok(Self::Month),
            ("day", ..) => Ok(Self::Day),
            ("hour", ..) => Ok(Self::Hour),
            ("void", ..) => Ok(Self::Void),
            (_, Some(count), _) => Self::bucket(count),
            (_, _, Some(width)) => Self::truncate(width),
            _ => Ok(Self::Unknown(text.into())),
        }
    }
}

impl fmt::Display for Transform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Identity => f.write_str("identity"),
            Self::Bucket(count) => write!(f, "bucket[{count}]"),
            Self::Truncate(width) => write!(f, "truncate[{width}]"),
            Self::Year => f.write_str("year"),
            Self::Month => f.write_str("month"),
            Self::Day => f.write_str("day"),
            Self::Hour => f.write_str("hour"),
            Self::Void => f.write_str("void"),
            Self::Unknown(name) => f.write_str(name),
        }
    }
}

impl Serialize for Transform {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Transform {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}
