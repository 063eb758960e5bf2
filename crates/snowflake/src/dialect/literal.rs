//! Values as SQL.

use sastrugi_spec::{Error, Result, Value};

/// Text as a string literal. The backslash is an escape in Snowflake, so it is doubled as well as the quote.
pub fn string_literal(text: &str) -> String {
    format!("'{}'", text.replace('\\', r"\\").replace('\'', "''").replace('\0', r"\x00"))
}

/// A primitive value as a constant of the matching Snowflake type, whatever the session's time zone.
///
/// # Errors
/// For a struct, a list or a map, and for a date outside the years 1 to 9999.
///
/// ```
/// use sastrugi_snowflake::dialect::literal;
/// use sastrugi_spec::Value;
///
/// assert_eq!(literal(&Value::Date(19_753))?, "'2024-01-31'::DATE");
/// assert_eq!(literal(&Value::Double(f64::NAN))?, "'NaN'::DOUBLE");
/// # Ok::<(), sastrugi_spec::Error>(())
/// ```
pub fn literal(value: &Value) -> Result<String> {
    let calendar = |ty: &str| match value.to_string() {
        text if text.starts_with(['+', '-']) || text.starts_with("0000") => {
            Err(Error::invalid(format_args!("Snowflake has no literal for {text}, outside the years 1 to 9999")))
        }
        text => Ok(format!("'{text}'::{ty}")),
    };
    Ok(match value {
        Value::Boolean(true) => "TRUE".to_owned(),
        Value::Boolean(false) => "FALSE".to_owned(),
        Value::Int(_) | Value::Long(_) | Value::Decimal { .. } => match value.to_string() {
            // After another minus, a bare one would start a comment.
            negative if negative.starts_with('-') => format!("({negative})"),
            number => number,
        },
        // Snowflake widens a 32-bit column, so 0.1 must be the double that the stored float becomes.
        Value::Float(number) => format!("'{:?}'::DOUBLE", f64::from(*number)),
        Value::Double(number) => format!("'{number:?}'::DOUBLE"),
        Value::Date(_) => calendar("DATE")?,
        Value::Time(_) => format!("'{value}'::TIME"),
        Value::Timestamp(_) | Value::TimestampNs(_) => calendar("TIMESTAMP_NTZ")?,
        Value::Timestamptz(_) | Value::TimestamptzNs(_) => calendar("TIMESTAMP_LTZ")?,
        Value::String(text) => string_literal(text),
        Value::Uuid(_) => format!("'{value}'::UUID"),
        Value::Binary(_) => format!("TO_BINARY('{value}', 'HEX')"),
        _ => return Err(Error::unsupported("a nested value as a Snowflake literal")),
    })
}
