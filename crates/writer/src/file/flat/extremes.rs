//! The least and the greatest of some values.

use std::cmp::Ordering;

use super::Kind;
use super::plain::texts;

/// Both as statistics store them. NaN is never either.
#[derive(Clone)]
pub(super) struct Extremes {
    pub(super) min: Vec<u8>,
    pub(super) max: Vec<u8>,
}

pub(super) fn of_plain(kind: Kind, plain: &[u8]) -> Option<Extremes> {
    macro_rules! of {
        ($number:ty, $least:expr, $greatest:expr, $tidy:expr) => {{
            let values = plain.as_chunks().0.iter().map(|bytes| <$number>::from_le_bytes(*bytes));
            let (min, max) = values.fold(($greatest, $least), |(min, max), value| {
                (if value < min { value } else { min }, if value > max { value } else { max })
            });
            let (min, max): ($number, $number) = $tidy(min, max);
            (min <= max).then(|| Extremes { min: min.to_le_bytes().to_vec(), max: max.to_le_bytes().to_vec() })
        }};
    }
    // Parquet wants a zero at either end to have the sign that takes in both zeros.
    match kind {
        Kind::Int32 => of!(i32, i32::MIN, i32::MAX, |min, max| (min, max)),
        Kind::Int64 => of!(i64, i64::MIN, i64::MAX, |min, max| (min, max)),
        Kind::Float => of!(f32, f32::NEG_INFINITY, f32::INFINITY, |min: f32, max: f32| (-(0.0 - min), max + 0.0)),
        Kind::Double => of!(f64, f64::NEG_INFINITY, f64::INFINITY, |min: f64, max: f64| (-(0.0 - min), max + 0.0)),
        Kind::Bytes => of_bytes(texts(plain)),
    }
}

pub(super) fn of_bytes<'a>(mut values: impl Iterator<Item = &'a [u8]>) -> Option<Extremes> {
    // Most values differ from both extremes early, which spares a call of `memcmp`.
    let head = |value: &[u8]| match value.first_chunk() {
        Some(head) => u64::from_be_bytes(*head),
        None => value.iter().zip(1..).fold(0, |head, (byte, place)| head | u64::from(*byte) << (64 - 8 * place)),
    };
    let first = values.next().map(|value| (head(value), value))?;
    let (min, max) = values.fold((first, first), |(min, max), value| {
        let value = (head(value), value);
        (if value < min { value } else { min }, if value > max { value } else { max })
    });
    Some(Extremes { min: min.1.to_vec(), max: max.1.to_vec() })
}

/// The order of two bounds of a column.
pub(super) fn compare(kind: Kind, first: &[u8], second: &[u8]) -> Ordering {
    fn both<const N: usize, T>(first: &[u8], second: &[u8], value: fn([u8; N]) -> T) -> (T, T) {
        let of = |bytes: &[u8]| value(bytes.first_chunk().copied().unwrap_or([0; N]));
        (of(first), of(second))
    }
    let order = match kind {
        Kind::Int32 => Some(both(first, second, i32::from_le_bytes)).map(|(a, b)| a.cmp(&b)),
        Kind::Int64 => Some(both(first, second, i64::from_le_bytes)).map(|(a, b)| a.cmp(&b)),
        Kind::Float => Some(both(first, second, f32::from_le_bytes)).map(|(a, b)| a.total_cmp(&b)),
        Kind::Double => Some(both(first, second, f64::from_le_bytes)).map(|(a, b)| a.total_cmp(&b)),
        Kind::Bytes => None,
    };
    order.unwrap_or_else(|| first.cmp(second))
}
