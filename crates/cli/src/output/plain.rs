//! A query's columns, of any Arrow type, in the types and under the names that a format takes.

use std::collections::HashSet;
use std::sync::Arc;

use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_cast::{CastOptions, cast_with_options};
use parquet::arrow::PARQUET_FIELD_ID_META_KEY;
use sastrugi::arrow::array::{ArrayRef, RecordBatch, StringArray};
use sastrugi::arrow::schema::{ArrowError, DataType, Field, FieldRef, Schema, SchemaRef, TimeUnit};
use sastrugi::arrow::{StringLayout, to_arrow_field};
use sastrugi::{Error, spec};

use super::Format;

pub(crate) struct Plain(SchemaRef);

impl Plain {
    pub(crate) fn new(schema: &Schema, format: Format) -> Self {
        let given: HashSet<&str> = schema.fields().iter().map(|field| field.name().as_str()).collect();
        let mut taken = HashSet::new();
        let fields = schema.fields().iter().map(|field| {
            let mut name = field.name().clone();
            // Readers of these two formats find a column by its name alone.
            if matches!(format, Format::Jsonl | Format::Parquet) && !taken.insert(name.clone()) {
                let mut numbered = (1..).map(|number| format!("{}_{number}", field.name()));
                name = numbered.find(|it| !given.contains(it.as_str()) && taken.insert(it.clone())).unwrap_or(name);
            }
            match plain_field(field, format) {
                _ if format == Format::Null => field.as_ref().clone(),
                Some(plain) => plain.with_name(name).with_nullable(true),
                None => Field::new(name, DataType::Utf8, true),
            }
        });
        Self(Arc::new(Schema::new(fields.collect::<Vec<_>>())))
    }

    pub(crate) fn schema(&self) -> SchemaRef {
        self.0.clone()
    }

    pub(crate) fn convert(&self, batch: &RecordBatch) -> sastrugi::Result<RecordBatch> {
        let columns = batch.columns().iter().zip(self.0.fields()).map(|(array, field)| {
            convert(array, field.data_type()).map_err(|error| Error::invalid(error).with_field(field.name()))
        });
        RecordBatch::try_new(self.schema(), columns.collect::<Result<_, _>>()?).map_err(Error::invalid)
    }
}

fn convert(array: &ArrayRef, to: &DataType) -> Result<ArrayRef, ArrowError> {
    if *to == DataType::Utf8 && array.data_type().is_nested() {
        let (formatter, nulls) = (ArrayFormatter::try_new(array, &FormatOptions::default())?, array.logical_nulls());
        let is_valid = |row| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row));
        let text = |row| is_valid(row).then(|| formatter.value(row).try_to_string()).transpose();
        return Ok(Arc::new((0..array.len()).map(text).collect::<Result<StringArray, _>>()?));
    }
    cast_with_options(array, to, &CastOptions { safe: false, ..CastOptions::default() })
}

/// `None` if only the text of the whole column can be written.
fn plain_field(field: &FieldRef, format: Format) -> Option<Field> {
    // `CASE` and most functions drop a variant's mark. A struct of a table's has ids, so none is taken for a variant.
    let variant = to_arrow_field(&spec::Field::optional(0, "", spec::Type::Variant), StringLayout::Plain);
    let mut metadata =
        if field.data_type() == variant.data_type() { &variant } else { field.as_ref() }.metadata().clone();
    // In a result, the ids of several tables would meet.
    metadata.remove(PARQUET_FIELD_ID_META_KEY);
    Some(field.as_ref().clone().with_data_type(plain_type(field.data_type(), format)?).with_metadata(metadata))
}

fn plain_type(data_type: &DataType, format: Format) -> Option<DataType> {
    use DataType::*;
    let child = |field| plain_field(field, format).map(Arc::new);
    Some(match data_type {
        Utf8View | LargeUtf8 => Utf8,
        BinaryView | LargeBinary => Binary,
        Dictionary(_, values) => plain_type(values, format)?,
        RunEndEncoded(_, values) => plain_type(values.data_type(), format)?,
        List(item) | LargeList(item) | ListView(item) | LargeListView(item) | FixedSizeList(item, _) => {
            List(child(item)?)
        }
        Struct(fields) => Struct(fields.iter().map(child).collect::<Option<_>>()?),
        Map(entries, is_sorted) => Map(child(entries)?, *is_sorted),
        _ if format == Format::Arrow => data_type.clone(),
        Union(..) if format == Format::Parquet => return None,
        // Text shows an instant in the zone that the query asked for.
        Timestamp(_, Some(zone)) if format.is_text() && !matches!(&**zone, "UTC" | "+00:00") => Utf8,
        Timestamp(TimeUnit::Second | TimeUnit::Millisecond, zone) => Timestamp(TimeUnit::Microsecond, zone.clone()),
        Time32(_) => Time64(TimeUnit::Microsecond),
        Date64 => Date32,
        Interval(_) | Duration(_) => Utf8,
        _ => data_type.clone(),
    })
}
