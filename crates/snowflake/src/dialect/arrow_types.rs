//! Snowflake's types and Arrow's.

use arrow_schema::{DataType, Field, Schema, TimeUnit};
use sastrugi_arrow::{StringLayout, from_arrow_schema, to_arrow_field};
use sastrugi_spec::{Error, FormatVersion, Result, Type};

use super::iceberg_types::from_iceberg;
use super::{Loss, Mapped, SqlType};

impl SqlType {
    /// The type of a column that holds the values of an Arrow field, with its extension types.
    ///
    /// # Errors
    /// For a type that Snowflake lacks: null, a duration, an interval, a union, or a decimal of over 38 digits.
    pub fn from_arrow(field: &Field) -> Result<Mapped<Self>> {
        Mapped::collect(|losses| {
            if *field.data_type() == DataType::Time64(TimeUnit::Nanosecond) {
                return Ok(Self::Time(9));
            }
            let schema = from_arrow_schema(&Schema::new(vec![field.clone()]))?;
            note_losses(field.data_type(), losses);
            from_iceberg(schema.fields().first().map_or(&Type::Unknown, |column| column.ty()), losses)
        })
        .map_err(|error: Error| error.with_field(field.name()))
    }

    /// The nullable Arrow field that a scan gives for this type's column in an Iceberg table of format version 3.
    ///
    /// # Errors
    /// For a `NUMBER` whose precision is not from 1 to 38.
    pub fn to_arrow(&self, name: &str) -> Result<Mapped<Field>> {
        Mapped::collect(|losses| {
            let mapped = self.to_iceberg(FormatVersion::V3, &mut 1)?;
            losses.extend(mapped.losses());
            Ok(to_arrow_field(&sastrugi_spec::Field::optional(1, name, mapped.into_ty()), StringLayout::Plain))
        })
    }
}

/// What is lost between Arrow and Iceberg, on the way to Snowflake.
fn note_losses(ty: &DataType, losses: &mut Vec<Loss>) {
    match ty {
        DataType::Time64(TimeUnit::Nanosecond) => losses.push(Loss::Nanoseconds),
        DataType::Timestamp(_, Some(zone)) if !["UTC", "Etc/UTC", "Z", "+00:00"].contains(&&**zone) => {
            losses.push(Loss::TimeZone);
        }
        DataType::Struct(fields) => fields.iter().for_each(|field| note_losses(field.data_type(), losses)),
        DataType::List(inner)
        | DataType::LargeList(inner)
        | DataType::ListView(inner)
        | DataType::LargeListView(inner)
        | DataType::FixedSizeList(inner, _)
        | DataType::Map(inner, _)
        | DataType::RunEndEncoded(_, inner) => note_losses(inner.data_type(), losses),
        DataType::Dictionary(_, values) => note_losses(values, losses),
        _ => {}
    }
}
