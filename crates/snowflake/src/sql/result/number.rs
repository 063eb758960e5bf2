//! Decimal numbers, which never pass through a float.

use std::sync::Arc;

use arrow_array::{ArrayRef, Decimal128Array, Int64Array};
use sastrugi_spec::{Error, Result};

use super::column::Kind;

/// `text` × 10<sup>`scale`</sup>, if that is whole and fits.
pub(super) fn parse_scaled(text: &str, scale: u32) -> Option<i128> {
    let (sign, digits) = text.strip_prefix('-').map_or((1, text), |rest| (-1, rest));
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    if whole.is_empty() && fraction.is_empty() {
        return None;
    }
    let fraction = fraction.trim_end_matches('0');
    let padding = scale.checked_sub(u32::try_from(fraction.len()).ok()?)?;
    let push = |value: i128, digit: char| value.checked_mul(10)?.checked_add(i128::from(digit.to_digit(10)?));
    whole.chars().chain(fraction.chars()).try_fold(0, push)?.checked_mul(10_i128.checked_pow(padding)? * sign)
}

/// A whole number's text, with the point moved `scale` digits to the left.
pub(in crate::sql) fn decimal_text(unscaled: &str, scale: usize) -> String {
    let (sign, digits) = unscaled.strip_prefix('-').map_or(("", unscaled), |rest| ("-", rest));
    let padded = format!("{digits:0>width$}", width = scale + 1);
    let (whole, fraction) = padded.split_at(padded.len() - scale);
    if scale == 0 { format!("{sign}{whole}") } else { format!("{sign}{whole}.{fraction}") }
}

/// `significand` × 10<sup>`exponent`</sup>, in scientific notation if it would take more than 38 digits.
pub(super) fn decfloat_text(significand: i128, exponent: i32) -> String {
    let digits = significand.to_string();
    match exponent {
        _ if significand == 0 => digits,
        -38..=0 => decimal_text(&digits, exponent.unsigned_abs() as usize),
        1.. if digits.len() + exponent as usize <= 38 => digits + &"0".repeat(exponent as usize),
        _ => format!("{digits}e{exponent}"),
    }
}

/// Unscaled values as the column's type.
pub(super) fn fixed_array(kind: &Kind, unscaled: Decimal128Array) -> Result<ArrayRef> {
    if *kind != Kind::Integer {
        return Ok(Arc::new(unscaled.with_data_type(kind.data_type())));
    }
    let narrow = |value| i64::try_from(value).map_err(|_| Error::corrupt(format_args!("{value} has too many digits")));
    Ok(Arc::new(unscaled.try_unary(narrow).map(|narrowed: Int64Array| narrowed)?))
}
