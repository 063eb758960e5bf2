//! The arithmetic of the transforms on native values, shared by the scalar and the vectorised forms.

use std::num::NonZeroU32;

use chrono::{Datelike, NaiveDate};

use crate::value::redundant_sign_bytes;
use crate::value::text::DAYS_PER_ERA;

/// The bucket hash of bytes, a UUID or UTF-8 text.
#[inline]
pub fn hash_bytes(bytes: &[u8]) -> u32 {
    murmur3::murmur3_32_of_slice(bytes, 0)
}

/// The bucket hash of an int, a long, a date, or a time or timestamp in microseconds.
#[inline]
pub fn hash_long(value: i64) -> u32 {
    hash_bytes(&value.to_le_bytes())
}

/// The bucket hash of an unscaled decimal.
#[inline]
pub fn hash_decimal(unscaled: i128) -> u32 {
    hash_bytes(&unscaled.to_be_bytes()[redundant_sign_bytes(unscaled)..])
}

/// The bucket that a hash falls in.
#[inline]
pub fn bucket(hash: u32, count: NonZeroU32) -> i32 {
    ((hash & 0x7fff_ffff) % count) as i32
}

/// Rounds down to a multiple of `width`. Below the lowest multiple it wraps, as other engines do.
#[inline]
pub fn truncate_int(value: i32, width: NonZeroU32) -> i32 {
    truncate_long(value.into(), width) as i32
}

/// Rounds down to a multiple of `width`. Below the lowest multiple it wraps, as other engines do.
#[inline]
pub fn truncate_long(value: i64, width: NonZeroU32) -> i64 {
    value.wrapping_sub(value.rem_euclid(width.get().into()))
}

/// Rounds an unscaled decimal down to a multiple of `width`.
#[inline]
pub fn truncate_decimal(unscaled: i128, width: NonZeroU32) -> i128 {
    unscaled.wrapping_sub(unscaled.rem_euclid(width.get().into()))
}

/// The first `width` code points.
#[inline]
pub fn truncate_text(text: &str, width: NonZeroU32) -> &str {
    text.char_indices().nth(width.get() as usize).map_or(text, |(end, _)| &text[..end])
}

/// The first `width` bytes.
#[inline]
pub fn truncate_bytes(bytes: &[u8], width: NonZeroU32) -> &[u8] {
    bytes.get(..width.get() as usize).unwrap_or(bytes)
}

/// Whole days or hours since the epoch, rounded down. `ticks_per_period` must be positive.
#[inline]
pub fn periods(ticks: i64, ticks_per_period: i64) -> i32 {
    ticks.div_euclid(ticks_per_period) as i32
}

/// Months since January 1970.
#[inline]
pub fn month_of_day(days: i32) -> i32 {
    // chrono's years end long before an `i32` of days does, so only the place within an era goes through it.
    let date = NaiveDate::from_epoch_days(days.rem_euclid(DAYS_PER_ERA)).unwrap_or_default();
    (days.div_euclid(DAYS_PER_ERA) * 400 + date.year() - 1970) * 12 + date.month0() as i32
}

/// Years since 1970.
#[inline]
pub fn year_of_day(days: i32) -> i32 {
    month_of_day(days).div_euclid(12)
}
