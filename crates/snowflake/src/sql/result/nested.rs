//! Structured values that came as nested Arrow, written as the JSON text that every other form of result gives.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, StringArray};
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_schema::{DataType, Field};
use sastrugi_spec::{Error, Result};
use serde_json::Value as Json;

use super::arrow;
use super::column::{Decoding, Kind, RowType};

pub(super) fn to_json(sent: &ArrayRef) -> Result<StringArray> {
    let list = |items: &[String]| format!("[{}]", items.join(","));
    let texts: Vec<String> = match sent.data_type() {
        DataType::List(element) => {
            let lists = sent.as_list::<i32>();
            let items = child(element, lists.values())?;
            lists.offsets().windows(2).map(|ends| list(&items[ends[0] as usize..ends[1] as usize])).collect()
        }
        DataType::FixedSizeList(element, size @ 1..) => {
            child(element, sent.as_fixed_size_list().values())?.chunks(*size as usize).map(list).collect()
        }
        DataType::Struct(fields) => {
            let mut members = Vec::new();
            for (field, column) in fields.iter().zip(sent.as_struct().columns()) {
                members.push((quoted(field.name()), child(field, column)?));
            }
            (0..sent.len()).map(|row| object(members.iter().map(|(name, values)| (name, &values[row])))).collect()
        }
        DataType::Map(..) => {
            let maps = sent.as_map();
            let (key_field, value_field) = maps.entries_fields();
            let keys = child(key_field, maps.keys())?.into_iter();
            let keys: Vec<_> = keys.map(|key| if key.starts_with('"') { key } else { quoted(&key) }).collect();
            let values = child(value_field, maps.values())?;
            let entries = |ends: &[i32]| (ends[0] as usize..ends[1] as usize).map(|at| (&keys[at], &values[at]));
            maps.offsets().windows(2).map(|ends| object(entries(ends))).collect()
        }
        ty => return Err(Error::unsupported(format_args!("a result of the Arrow type {ty}"))),
    };
    Ok(texts.into_iter().enumerate().map(|(row, text)| sent.is_valid(row).then_some(text)).collect())
}

/// The JSON of each value in a child array, whose field has its Snowflake type.
fn child(field: &Field, sent: &ArrayRef) -> Result<Vec<String>> {
    let declared = RowType::of(field);
    let kind = declared.kind(Decoding::default());
    let is_untyped = kind == Kind::Text && !sent.data_type().is_nested();
    let values = if is_untyped { sent.clone() } else { arrow::read(&kind, sent, declared.scale)? };
    let is_json = kind == Kind::Json || (kind == Kind::Text && !is_untyped);
    let is_bare = is_json || values.data_type().is_numeric() || *values.data_type() == DataType::Boolean;

    let formatter = ArrayFormatter::try_new(&values, &FormatOptions::default()).map_err(Error::corrupt)?;
    let nulls = values.logical_nulls();
    let json = |row| match formatter.value(row).try_to_string().map_err(Error::corrupt)? {
        _ if nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) => Ok("null".to_owned()),
        text if is_bare && !matches!(text.as_str(), "NaN" | "inf" | "-inf") => Ok(text),
        text => Ok(quoted(&text)),
    };
    (0..values.len()).map(json).collect()
}

fn object<'a>(members: impl Iterator<Item = (&'a String, &'a String)>) -> String {
    format!("{{{}}}", members.map(|(name, value)| format!("{name}:{value}")).collect::<Vec<_>>().join(","))
}

fn quoted(text: &str) -> String {
    Json::from(text).to_string()
}
