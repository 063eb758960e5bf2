//! SQL text with its parameters.

use std::fmt;
use std::time::Duration;

use sastrugi_spec::{Error, Result, Value};
use serde_json::{Map, Value as Json, json};

use super::result::{Decoding, decimal_text};

const MILLIS_PER_DAY: i64 = 86_400_000;
/// Snowflake does not recognise a second copy of a larger statement.
const MAX_RESENT_BYTES: usize = 1_000_000;

/// SQL text, the values of its `?` placeholders, and how its result is to come back.
///
/// `Debug` shows neither the text nor the values, since both can hold secrets.
///
/// ```
/// use sastrugi_snowflake::sql::Statement;
///
/// let statement = Statement::new("SELECT * FROM orders WHERE status = ? AND total > ?").bind("it's open").bind(100);
/// assert_eq!(statement.text().matches('?').count(), 2);
/// ```
#[derive(Clone)]
pub struct Statement {
    text: String,
    values: Vec<Option<Value>>,
    pub(super) timeout: Option<Duration>,
    pub(super) decoding: Decoding,
    pub(super) is_script: bool,
}

impl Statement {
    /// A statement with no parameters yet.
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), values: Vec::new(), timeout: None, decoding: Decoding::default(), is_script: false }
    }

    /// Gives the next `?` a value. It is sent apart from the text, so it needs no escaping.
    #[must_use]
    pub fn bind(self, value: impl Into<Value>) -> Self {
        self.bind_optional(Some(value))
    }

    /// Gives the next `?` a value, or NULL.
    #[must_use]
    pub fn bind_optional(mut self, value: Option<impl Into<Value>>) -> Self {
        self.values.push(value.map(Into::into));
        self
    }

    /// Has Snowflake cancel the statement after this long, rounded up to seconds.
    #[must_use]
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    /// Reads every timestamp in microseconds, so that years outside 1677 to 2262 fit. A finer value is an error.
    #[must_use]
    pub fn microsecond_timestamps(mut self) -> Self {
        self.decoding.microseconds = true;
        self
    }

    /// Reads `TIMESTAMP_TZ` as Arrow's `arrow.timestamp_with_offset`, rather than as the instant alone.
    #[must_use]
    pub fn keep_offsets(mut self) -> Self {
        self.decoding.offsets = true;
        self
    }

    /// The SQL.
    pub fn text(&self) -> &str {
        &self.text
    }

    pub(super) fn may_be_resent(&self) -> bool {
        self.text.len() < MAX_RESENT_BYTES
    }

    /// At least one, since Snowflake takes zero for "no limit".
    pub(super) fn timeout_seconds(&self) -> Option<u128> {
        self.timeout.map(|timeout| timeout.as_nanos().div_ceil(1_000_000_000).clamp(1, 604_800))
    }

    /// The request's `bindings`, which are the same on both transports.
    pub(super) fn bindings(&self) -> Result<Option<Json>> {
        let numbered = (1..).zip(&self.values).map(|(position, value): (usize, _)| match value.as_ref().map(binding) {
            None => Ok((position.to_string(), json!({ "type": "TEXT", "value": null }))),
            Some(Some((ty, text))) => Ok((position.to_string(), json!({ "type": ty, "value": text }))),
            Some(None) => Err(Error::invalid(format_args!(
                "parameter {position} is a nested value: bind its JSON text, and use PARSE_JSON(?)"
            ))),
        });
        Ok(Some(numbered.collect::<Result<Map<_, _>>>()?).filter(|all| !all.is_empty()).map(Json::Object))
    }
}

/// Dates go in milliseconds and times in nanoseconds, unlike in results.
fn binding(value: &Value) -> Option<(&'static str, String)> {
    let nanos = |micros: &i64| (i128::from(*micros) * 1000).to_string();
    Some(match value {
        Value::Boolean(value) => ("BOOLEAN", value.to_string()),
        Value::Int(value) => ("FIXED", value.to_string()),
        Value::Long(value) => ("FIXED", value.to_string()),
        Value::Decimal { unscaled, scale } => ("FIXED", decimal_text(&unscaled.to_string(), usize::from(*scale))),
        Value::Float(value) => ("REAL", format!("{:?}", f64::from(*value))),
        Value::Double(value) => ("REAL", format!("{value:?}")),
        Value::Date(days) => ("DATE", (i64::from(*days) * MILLIS_PER_DAY).to_string()),
        Value::Time(micros) => ("TIME", nanos(micros)),
        Value::Timestamp(micros) => ("TIMESTAMP_NTZ", nanos(micros)),
        Value::Timestamptz(micros) => ("TIMESTAMP_LTZ", nanos(micros)),
        Value::TimestampNs(nanos) => ("TIMESTAMP_NTZ", nanos.to_string()),
        Value::TimestamptzNs(nanos) => ("TIMESTAMP_LTZ", nanos.to_string()),
        Value::String(text) => ("TEXT", text.clone()),
        Value::Uuid(uuid) => ("TEXT", uuid.to_string()),
        Value::Binary(bytes) => ("BINARY", hex::encode(bytes)),
        _ => return None,
    })
}

impl From<&str> for Statement {
    fn from(text: &str) -> Self {
        Self::new(text)
    }
}

impl From<&String> for Statement {
    fn from(text: &String) -> Self {
        Self::new(text)
    }
}

impl From<String> for Statement {
    fn from(text: String) -> Self {
        Self::new(text)
    }
}

impl fmt::Debug for Statement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Statement").field("parameters", &self.values.len()).finish_non_exhaustive()
    }
}
