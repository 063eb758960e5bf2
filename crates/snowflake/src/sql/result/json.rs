//! Columns of a JSON result, in which every value is a string.

use std::borrow::Cow;
use std::sync::Arc;

use arrow_array::{
    ArrayRef, BinaryArray, BooleanArray, Date32Array, Decimal128Array, FixedSizeListArray, Float64Array, Int32Array,
    Int64Array, IntervalYearMonthArray, StringArray,
};
use arrow_buffer::NullBuffer;
use arrow_schema::FieldRef;
use sastrugi_spec::{Error, Result};

use super::arrow::checked_cast;
use super::column::{Kind, Zone};
use super::number::parse_scaled;
use super::time::{day_time_array, time_array};

pub(super) fn read<'a>(kind: &Kind, cells: impl Iterator<Item = Option<&'a str>> + Clone) -> Result<ArrayRef> {
    Ok(match kind {
        Kind::Text | Kind::Decfloat => Arc::new(StringArray::from_iter(cells)),
        Kind::Json => Arc::new(StringArray::from_iter(cells.map(|cell| cell.map(without_undefined)))),
        Kind::Integer => Arc::new(parse::<Int64Array, _>(cells, |text| i64::try_from(parse_scaled(text, 0)?).ok())?),
        Kind::Decimal { scale, .. } => {
            let unscaled: Decimal128Array = parse(cells, |text| parse_scaled(text, u32::from(*scale)))?;
            Arc::new(unscaled.with_data_type(kind.data_type()))
        }
        // Rust reads `inf`, `Infinity` and `NaN` in any case.
        Kind::Real => Arc::new(parse::<Float64Array, f64>(cells, |text| text.parse().ok())?),
        Kind::Binary => Arc::new(parse::<BinaryArray, _>(cells, |text| hex::decode(text).ok())?),
        Kind::Boolean => Arc::new(parse::<BooleanArray, _>(cells, boolean)?),
        Kind::Date => Arc::new(parse::<Date32Array, i32>(cells, |text| text.parse().ok())?),
        Kind::Time(_) | Kind::Timestamp(..) => {
            let offsets = match kind {
                Kind::Timestamp(_, Zone::WithOffset) => {
                    Some(parse::<Int32Array, i32>(cells.clone(), |text| text.split_once(' ')?.1.parse().ok())?)
                }
                _ => None,
            };
            time_array(kind, &parse(cells, |text| parse_scaled(text.split(' ').next()?, 9))?, offsets)?
        }
        Kind::Months => Arc::new(parse::<IntervalYearMonthArray, i32>(cells, |text| text.parse().ok())?),
        Kind::DayTime => day_time_array(&parse(cells, |text| parse_scaled(text, 0))?)?,
        Kind::Vector(element, dimension) => vectors(cells, element, *dimension)?,
    })
}

fn parse<'a, A: FromIterator<Option<T>>, T>(
    cells: impl Iterator<Item = Option<&'a str>>,
    value: impl Fn(&str) -> Option<T>,
) -> Result<A> {
    let unreadable = |text: &str| Error::corrupt(format_args!("{text:.60} is not a value of its type"));
    cells.map(|cell| cell.map(|text| value(text).ok_or_else(|| unreadable(text))).transpose()).collect()
}

fn boolean(text: &str) -> Option<bool> {
    match text {
        _ if text == "1" || text.eq_ignore_ascii_case("true") => Some(true),
        _ if text == "0" || text.eq_ignore_ascii_case("false") => Some(false),
        _ => None,
    }
}

fn vectors<'a>(cells: impl Iterator<Item = Option<&'a str>>, element: &FieldRef, dimension: i32) -> Result<ArrayRef> {
    let width = dimension.unsigned_abs() as usize;
    let rows: Vec<Option<Vec<f64>>> = parse(cells, |text| {
        let numbers = text.trim().strip_prefix('[')?.strip_suffix(']')?.split(',');
        numbers.map(|number| number.trim().parse().ok()).collect::<Option<Vec<_>>>().filter(|all| all.len() == width)
    })?;
    let nulls = NullBuffer::from_iter(rows.iter().map(Option::is_some));
    let numbers = Float64Array::from_iter_values(rows.into_iter().flat_map(|row| row.unwrap_or(vec![0.0; width])));
    let values = checked_cast(&numbers, element.data_type())?;
    Ok(Arc::new(FixedSizeListArray::try_new(element.clone(), dimension, values, Some(nulls)).map_err(Error::corrupt)?))
}

/// Snowflake writes a SQL NULL inside an array as the bare word `undefined`, which no JSON parser takes.
pub(super) fn without_undefined(json: &str) -> Cow<'_, str> {
    const WORD: &str = "undefined";
    if !json.contains(WORD) {
        return Cow::Borrowed(json);
    }
    let (mut mended, mut copied, mut in_string, mut escaped) = (String::new(), 0, false, false);
    for (at, character) in json.char_indices() {
        match character {
            _ if escaped => escaped = false,
            '\\' => escaped = true,
            '"' => in_string = !in_string,
            'u' if !in_string && at >= copied && json[at..].starts_with(WORD) => {
                mended.extend([&json[copied..at], "null"]);
                copied = at + WORD.len();
            }
            _ => {}
        }
    }
    Cow::Owned(mended + &json[copied..])
}
