//! How one column of the input travels: its form in the Parquet file, and the SQL that takes it from there.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{Array, ArrayRef, StringArray};
use arrow_cast::cast;
use arrow_schema::{DataType, Field, TimeUnit};
use sastrugi_arrow::{StringLayout, to_arrow_field};
use sastrugi_spec::{Error, Result, Type};
use uuid::Uuid;

use crate::dialect::{Identifier, SqlType};

#[derive(Clone, Debug)]
pub(super) struct Column {
    pub(super) name: Identifier,
    ty: SqlType,
    pub(super) route: Route,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Route {
    /// Converted here without changing a value, since `COPY INTO` checks no conversion.
    Exact(Type),
    /// Iceberg's types, by which conversions are checked, have no time of day in nanoseconds.
    NanosecondTime,
    /// JSON text, which Snowflake parses.
    Json,
    /// Parquet's variant encoding, sent as JSON text.
    Variant,
    /// Well-known binary, sent in hex.
    Geometry,
    /// Sent in its own type, for Snowflake to cast: nested values above all.
    Own,
}

impl Column {
    pub(super) fn new(name: Identifier, ty: SqlType, source: &Field) -> Self {
        let route = route(&ty, source);
        Self { name, ty, route }
    }

    /// The field, under the table's name for it, that [`prepare`](Self::prepare)'s array is to be converted to.
    pub(super) fn checked_field(&self, source: &Field) -> Field {
        let name = self.name.as_str();
        match &self.route {
            Route::Exact(ty) => {
                to_arrow_field(&sastrugi_spec::Field::optional(1, name, ty.clone()), StringLayout::Plain)
            }
            Route::NanosecondTime => Field::new(name, DataType::Int64, true),
            Route::Json => Field::new(name, DataType::Utf8, true),
            Route::Geometry => Field::new(name, DataType::Binary, true),
            Route::Variant | Route::Own => source.clone().with_name(name).with_nullable(true),
        }
    }

    pub(super) fn prepare(&self, input: &ArrayRef) -> Result<ArrayRef> {
        match self.route {
            Route::NanosecondTime if *input.data_type() != DataType::Time64(TimeUnit::Nanosecond) => {
                Err(Error::invalid("its type changes from batch to batch"))
            }
            Route::NanosecondTime => cast(input, &DataType::Int64).map_err(Error::invalid),
            _ => Ok(input.clone()),
        }
    }

    /// From the checked array to what the file holds.
    pub(super) fn finish(&self, checked: &ArrayRef) -> Result<ArrayRef> {
        let staged: ArrayRef = match &self.route {
            Route::Exact(Type::Uuid) => {
                let text = |bytes| Uuid::from_slice(bytes).ok().map(|uuid| uuid.to_string());
                Arc::new(StringArray::from_iter(checked.as_fixed_size_binary().iter().map(|it| it.and_then(text))))
            }
            Route::NanosecondTime => cast(checked, &DataType::Time64(TimeUnit::Nanosecond)).map_err(Error::invalid)?,
            Route::Variant => Arc::new(parquet_variant_compute::variant_to_json(checked).map_err(Error::invalid)?),
            Route::Geometry => {
                Arc::new(StringArray::from_iter(checked.as_binary::<i32>().iter().map(|it| it.map(hex::encode_upper))))
            }
            _ => checked.clone(),
        };
        self.check_digits(&staged)?;
        Ok(staged)
    }

    /// Snowflake would cut a fraction of a second to the column's precision without a word.
    fn check_digits(&self, staged: &ArrayRef) -> Result<()> {
        let (SqlType::Time(kept)
        | SqlType::TimestampNtz(kept)
        | SqlType::TimestampLtz(kept)
        | SqlType::TimestampTz(kept)) = self.ty
        else {
            return Ok(());
        };
        let digits: u8 = if is_nanoseconds(staged.data_type()) { 9 } else { 6 };
        let step = 10_i64.pow(digits.saturating_sub(kept).into());
        let ticks = cast(staged, &DataType::Int64).map_err(Error::invalid)?;
        match step > 1 && ticks.as_primitive::<Int64Type>().iter().flatten().any(|tick| tick % step != 0) {
            true => Err(Error::invalid(format_args!("a value is finer than {} can hold", self.ty))),
            false => Ok(()),
        }
    }

    /// The expression that reads it from the file's column `staged_name`.
    pub(super) fn projection(&self, staged_name: &str) -> String {
        let value = format!("$1:\"{staged_name}\"");
        match (&self.route, &self.ty) {
            (Route::Json | Route::Variant, SqlType::Variant) => format!("PARSE_JSON({value}::VARCHAR)"),
            (Route::Json | Route::Variant, ty) => format!("PARSE_JSON({value}::VARCHAR)::{ty}"),
            (Route::Geometry, ty) | (_, ty @ (SqlType::Uuid | SqlType::DecFloat)) => format!("{value}::VARCHAR::{ty}"),
            // With no length in the cast, it is the column that refuses a value that is too long.
            (_, SqlType::Varchar(_)) => format!("{value}::VARCHAR"),
            (_, SqlType::Binary(_)) => format!("{value}::BINARY"),
            (_, ty) => format!("{value}::{ty}"),
        }
    }
}

fn route(ty: &SqlType, source: &Field) -> Route {
    let from = values_type(source.data_type());
    // Microseconds reach years that nanoseconds do not, so the finer type is used only for a source that has it.
    let timestamp = |digits: u8, micros, nanos| if digits > 6 && is_nanoseconds(from) { nanos } else { micros };
    Route::Exact(match *ty {
        SqlType::Boolean => Type::Boolean,
        SqlType::Number { precision, scale } => Type::Decimal { precision, scale },
        SqlType::Float => Type::Double,
        SqlType::Varchar(_) if source.extension_type_name() == Some("arrow.uuid") => Type::Uuid,
        SqlType::Varchar(_) => Type::String,
        SqlType::Binary(_) => Type::Binary,
        SqlType::Uuid => Type::Uuid,
        SqlType::Date => Type::Date,
        SqlType::Time(7..) if *source.data_type() == DataType::Time64(TimeUnit::Nanosecond) => {
            return Route::NanosecondTime;
        }
        SqlType::Time(_) => Type::Time,
        SqlType::TimestampNtz(digits) => timestamp(digits, Type::Timestamp, Type::TimestampNs),
        SqlType::TimestampLtz(digits) | SqlType::TimestampTz(digits) => {
            timestamp(digits, Type::Timestamptz, Type::TimestamptzNs)
        }
        SqlType::Geography | SqlType::Geometry | SqlType::DecFloat if is_text(from) => return Route::Own,
        SqlType::Geography | SqlType::Geometry => return Route::Geometry,
        _ if source.extension_type_name() == Some("arrow.parquet.variant") => return Route::Variant,
        _ if is_text(from) || *from == DataType::Null => return Route::Json,
        _ => return Route::Own,
    })
}

pub(super) fn is_text(ty: &DataType) -> bool {
    matches!(ty, DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View)
}

fn is_nanoseconds(ty: &DataType) -> bool {
    matches!(ty, DataType::Timestamp(TimeUnit::Nanosecond, _) | DataType::Time64(TimeUnit::Nanosecond))
}

fn values_type(ty: &DataType) -> &DataType {
    match ty {
        DataType::Dictionary(_, values) => values,
        DataType::RunEndEncoded(_, values) => values.data_type(),
        ty => ty,
    }
}
