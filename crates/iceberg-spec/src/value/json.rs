//! Single values as JSON: the spec's form (appendix D), which needs the type to be read, and our own, which does not.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Value as Json, json};
use uuid::Uuid;

use super::text::{MICROS_PER_DAY, parse_hex};
use super::{Scalar, Value};
use crate::{Error, FieldId, Result, Type};

impl Value {
    /// The spec's JSON form, as defaults are stored. NaN and the infinities become strings.
    ///
    /// The bytes of a geometry are hexadecimal like any others, where the spec has well-known text.
    pub fn to_json(&self) -> Json {
        let nullable = |value: &Option<Value>| value.as_ref().map_or(Json::Null, Value::to_json);
        match self {
            Self::Boolean(value) => json!(value),
            Self::Int(value) => json!(value),
            Self::Long(value) => json!(value),
            // No text stands for it, and `from_json` takes the number.
            Self::Time(micros) if !(0..MICROS_PER_DAY).contains(micros) => json!(micros),
            // Through its shortest text, or 0.1 would be written as 0.10000000149011612.
            Self::Float(value) => float_to_json(value.to_string().parse().unwrap_or(f64::NAN)),
            Self::Double(value) => float_to_json(*value),
            Self::Struct(fields) => Json::Object(fields.iter().map(|(id, v)| (id.to_string(), nullable(v))).collect()),
            Self::List(elements) => elements.iter().map(nullable).collect(),
            Self::Map(entries) => json!({
                "keys": entries.iter().map(|(key, _)| key.to_json()).collect::<Json>(),
                "values": entries.iter().map(|(_, value)| nullable(value)).collect::<Json>(),
            }),
            _ => Json::String(self.to_string()),
        }
    }

    /// Reads the spec's JSON form. JSON's `null` gives `None`.
    ///
    /// # Errors
    /// If the JSON is not a value of `ty`.
    pub fn from_json(json: &Json, ty: &Type) -> Result<Option<Value>> {
        let wrong = || Error::invalid(format_args!("{json} is not a value of type {ty}"));
        let each =
            |items: &[Json], ty: &Type| items.iter().map(|item| Self::from_json(item, ty)).collect::<Result<Vec<_>>>();
        Ok(Some(match (json, ty) {
            (Json::Null, _) => return Ok(None),
            (Json::Bool(value), Type::Boolean) => Self::Boolean(*value),
            (Json::String(text), _) => Self::parse(text, ty)?,
            (Json::Number(number), Type::Int | Type::Long | Type::Float | Type::Double | Type::Decimal { .. }) => {
                Self::parse(&number.to_string(), ty)?
            }
            // Some writers store dates and times as the number of their units.
            (Json::Number(number), _) if *ty != Type::Boolean => {
                number.as_i64().and_then(|units| Scalar::Integer(units.into()).to_value(ty)).ok_or_else(wrong)?
            }
            (Json::Object(values), Type::Struct(ty)) => {
                let given = values.iter().filter_map(|(id, value)| {
                    let (position, field) = ty.field_with_id(FieldId(id.parse().ok()?))?;
                    Some((position, (field, value)))
                });
                let in_order = BTreeMap::from_iter(given).into_values();
                let fields = in_order.map(|(field, value)| Ok((field.id(), Self::from_json(value, field.ty())?)));
                Self::Struct(fields.collect::<Result<_>>()?)
            }
            (Json::Array(elements), Type::List(ty)) => Self::List(each(elements, ty.element().ty())?),
            (Json::Object(halves), Type::Map(ty)) => {
                let half = |name| halves.get(name).and_then(Json::as_array).ok_or_else(wrong);
                let (keys, values) = (each(half("keys")?, ty.key().ty())?, each(half("values")?, ty.value().ty())?);
                let keys: Vec<Value> = keys.into_iter().collect::<Option<_>>().ok_or_else(wrong)?;
                if keys.len() != values.len() {
                    return Err(wrong());
                }
                Self::Map(keys.into_iter().zip(values).collect())
            }
            _ => return Err(wrong()),
        }))
    }
}

fn float_to_json(value: f64) -> Json {
    match value {
        f64::INFINITY => json!("Infinity"),
        f64::NEG_INFINITY => json!("-Infinity"),
        _ if value.is_nan() => json!("NaN"),
        _ => json!(value),
    }
}

/// The form that tasks and file descriptions carry. Floats and decimals are text, so that nothing rounds them.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Tagged {
    Boolean(bool),
    Int(i32),
    Long(i64),
    Float(String),
    Double(String),
    Decimal(String, u8),
    Date(i32),
    Time(i64),
    Timestamp(i64),
    Timestamptz(i64),
    TimestampNs(i64),
    TimestamptzNs(i64),
    String(String),
    Uuid(Uuid),
    Binary(String),
    Struct(Vec<(FieldId, Option<Value>)>),
    List(Vec<Option<Value>>),
    Map(Vec<(Value, Option<Value>)>),
}

/// Converts the variants that both enums hold alike, and leaves the rest to the arms given.
macro_rules! convert {
    ($value:expr, $from:ident => $to:ident, $($rest:tt)*) => {
        convert!(@ $value, $from, $to,
            [Boolean Int Long Date Time Timestamp Timestamptz TimestampNs TimestamptzNs String Uuid Struct List Map]
            $($rest)*)
    };
    (@ $value:expr, $from:ident, $to:ident, [$($variant:ident)*] $($rest:tt)*) => {
        match $value {
            $($from::$variant(inner) => $to::$variant(inner),)*
            $($rest)*
        }
    };
}

/// A form that names its own type, such as `{"date": 19000}`. For the spec's form, see [`Value::to_json`].
impl Serialize for Value {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        convert!(self.clone(), Value => Tagged,
            Value::Float(_) => Tagged::Float(self.to_string()),
            Value::Double(_) => Tagged::Double(self.to_string()),
            Value::Decimal { unscaled, scale } => Tagged::Decimal(unscaled.to_string(), scale),
            Value::Binary(_) => Tagged::Binary(self.to_string()),
        )
        .serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let malformed = |text: &str| serde::de::Error::custom(format_args!("{text:?} is malformed"));
        Ok(convert!(Tagged::deserialize(deserializer)?, Tagged => Value,
            Tagged::Float(text) => Value::Float(text.parse().map_err(|_| malformed(&text))?),
            Tagged::Double(text) => Value::Double(text.parse().map_err(|_| malformed(&text))?),
            Tagged::Decimal(text, scale) => Value::Decimal { unscaled: text.parse().map_err(|_| malformed(&text))?, scale },
            Tagged::Binary(text) => Value::Binary(parse_hex(&text).ok_or_else(|| malformed(&text))?),
        ))
    }
}
