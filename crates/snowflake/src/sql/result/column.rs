//! The Arrow type of each Snowflake type. It follows from the declared type alone, never from what a chunk holds.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_schema::{DataType, Field, FieldRef, Fields, IntervalUnit, TimeUnit};
use serde::Deserialize;

pub(super) const UTC: &str = "+00:00";
const MAX_VECTOR_DIMENSION: i32 = 4096;

/// A column as a reply describes it.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(in crate::sql) struct RowType {
    name: Option<String>,
    #[serde(rename = "type")]
    ty: String,
    precision: Option<i64>,
    pub(super) scale: Option<i64>,
    vector_dimension: Option<i32>,
    fields: Option<Vec<RowType>>,
}

/// The caller's choices.
#[derive(Clone, Copy, Debug, Default)]
pub(in crate::sql) struct Decoding {
    pub(in crate::sql) microseconds: bool,
    pub(in crate::sql) offsets: bool,
}

/// How a column's values are read.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Kind {
    Integer,
    Decimal { precision: u8, scale: u8 },
    Real,
    Decfloat,
    Text,
    Json,
    Binary,
    Boolean,
    Date,
    Time(TimeUnit),
    Timestamp(TimeUnit, Zone),
    Months,
    DayTime,
    Vector(FieldRef, i32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Zone {
    None,
    Instant,
    WithOffset,
}

impl RowType {
    /// What the metadata of a field in an Arrow chunk says.
    pub(super) fn of(field: &Field) -> Self {
        let number = |key| field.metadata().get(key).and_then(|text| text.parse().ok());
        let ty = field.metadata().get("logicalType").cloned().unwrap_or_default();
        Self {
            name: Some(field.name().clone()),
            ty,
            precision: number("precision"),
            scale: number("scale"),
            ..Self::default()
        }
    }

    pub(super) fn kind(&self, decoding: Decoding) -> Kind {
        let unit = if self.scale.unwrap_or(9) > 6 { TimeUnit::Nanosecond } else { TimeUnit::Microsecond };
        let timestamp = |zone| Kind::Timestamp(if decoding.microseconds { TimeUnit::Microsecond } else { unit }, zone);
        match self.ty.to_ascii_lowercase().as_str() {
            "fixed" => {
                let scale = self.scale.unwrap_or(0).clamp(0, 38) as u8;
                match self.precision.filter(|digits| (1..=38).contains(digits)).unwrap_or(38) as u8 {
                    ..=18 if scale == 0 => Kind::Integer,
                    precision => Kind::Decimal { precision: precision.max(scale), scale },
                }
            }
            "real" => Kind::Real,
            "decfloat" => Kind::Decfloat,
            "variant" | "object" | "array" | "map" => Kind::Json,
            "binary" => Kind::Binary,
            "boolean" => Kind::Boolean,
            "date" => Kind::Date,
            "time" => Kind::Time(unit),
            "timestamp_ntz" | "timestamp" => timestamp(Zone::None),
            "timestamp_tz" if decoding.offsets => timestamp(Zone::WithOffset),
            "timestamp_ltz" | "timestamp_tz" => timestamp(Zone::Instant),
            "interval_year_month" => Kind::Months,
            "interval_day_time" => Kind::DayTime,
            "vector" => self.vector().unwrap_or(Kind::Json),
            _ => Kind::Text,
        }
    }

    fn vector(&self) -> Option<Kind> {
        let dimension = self.vector_dimension.filter(|size| (1..=MAX_VECTOR_DIMENSION).contains(size))?;
        let is_whole = self.fields.as_ref()?.first()?.ty.eq_ignore_ascii_case("fixed");
        let element = Field::new_list_field(if is_whole { DataType::Int32 } else { DataType::Float32 }, true);
        Some(Kind::Vector(Arc::new(element), dimension))
    }

    /// Always nullable: Snowflake's flag describes the source column, which an outer join can still fill with NULL.
    pub(super) fn field(&self, kind: &Kind) -> Field {
        let extension = match kind {
            Kind::Json => Some("arrow.json"),
            Kind::Timestamp(_, Zone::WithOffset) => Some("arrow.timestamp_with_offset"),
            _ => None,
        };
        let mut metadata = HashMap::from([("snowflake.type".to_owned(), self.ty.to_ascii_uppercase())]);
        if let Some(name) = extension {
            metadata.insert("ARROW:extension:name".to_owned(), name.to_owned());
            metadata.insert("ARROW:extension:metadata".to_owned(), String::new());
        }
        Field::new(self.name.clone().unwrap_or_default(), kind.data_type(), true).with_metadata(metadata)
    }
}

impl Kind {
    pub(super) fn data_type(&self) -> DataType {
        match self {
            Self::Integer => DataType::Int64,
            Self::Decimal { precision, scale } => DataType::Decimal128(*precision, scale.cast_signed()),
            Self::Real => DataType::Float64,
            Self::Decfloat | Self::Text | Self::Json => DataType::Utf8,
            Self::Binary => DataType::Binary,
            Self::Boolean => DataType::Boolean,
            Self::Date => DataType::Date32,
            Self::Time(unit) => DataType::Time64(*unit),
            Self::Timestamp(unit, Zone::None) => DataType::Timestamp(*unit, None),
            Self::Timestamp(unit, Zone::Instant) => DataType::Timestamp(*unit, Some(UTC.into())),
            Self::Timestamp(unit, Zone::WithOffset) => DataType::Struct(offset_fields(*unit)),
            Self::Months => DataType::Interval(IntervalUnit::YearMonth),
            Self::DayTime => DataType::Interval(IntervalUnit::MonthDayNano),
            Self::Vector(element, dimension) => DataType::FixedSizeList(element.clone(), *dimension),
        }
    }
}

pub(super) fn offset_fields(unit: TimeUnit) -> Fields {
    let instant = Field::new("timestamp", DataType::Timestamp(unit, Some("UTC".into())), false);
    Fields::from(vec![instant, Field::new("offset_minutes", DataType::Int16, false)])
}
