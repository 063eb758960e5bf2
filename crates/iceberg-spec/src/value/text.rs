//! Single values as text: ISO dates and times, exact numbers, and hexadecimal bytes.

use std::fmt;
use std::num::IntErrorKind;

use chrono::{Datelike, NaiveDate, NaiveTime, Timelike};

use super::{Scalar, Value};
use crate::{Error, Result, Type};

pub(crate) const MICROS_PER_DAY: i64 = 86_400_000_000;
pub(crate) const NANOS_PER_DAY: i64 = MICROS_PER_DAY * 1000;
/// The calendar repeats after this many days, which are 400 years. That takes dates beyond the years that chrono has.
pub(crate) const DAYS_PER_ERA: i32 = 146_097;
const NANOS_PER_SECOND: i128 = 1_000_000_000;

/// A quantity counted in some unit: the whole units at or below it, and whether nothing is left over.
///
/// `units` saturates, which keeps it beyond the range of every type.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Floor {
    pub(crate) units: i128,
    pub(crate) exact: bool,
}

impl Floor {
    /// A decimal number, with or without an exponent, in units of 10<sup>−`scale`</sup>.
    pub(crate) fn of_number(text: &str, scale: u8) -> Option<Self> {
        let (negative, text) = match text.strip_prefix('-') {
            Some(rest) => (true, rest),
            None => (false, text.strip_prefix('+').unwrap_or(text)),
        };
        let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let digits = || whole.bytes().chain(fraction.bytes());
        let count = digits().count() as i64;
        if count == 0 || !digits().all(|digit| digit.is_ascii_digit()) {
            return None;
        }
        let exponent = match exponent.parse::<i32>().map_err(|error| *error.kind()) {
            Err(IntErrorKind::PosOverflow) => i32::MAX,
            Err(IntErrorKind::NegOverflow) => i32::MIN,
            parsed => parsed.ok()?,
        };
        let kept = whole.len() as i64 + i64::from(exponent) + i64::from(scale);
        let padding = std::iter::repeat_n(b'0', (kept - count).clamp(0, 40) as usize);
        let kept = kept.clamp(0, count) as usize;
        let magnitude = digits()
            .take(kept)
            .chain(padding)
            .fold(0i128, |value, digit| value.saturating_mul(10).saturating_add((digit - b'0').into()));
        let exact = digits().skip(kept).all(|digit| digit == b'0');
        Some(Self { units: if negative { -magnitude - i128::from(!exact) } else { magnitude }, exact })
    }

    /// A span of nanoseconds in the unit of a date, time or timestamp type.
    pub(crate) fn of_nanos(nanos: i128, ty: &Type) -> Option<Self> {
        let unit = nanos_per_unit(ty)?;
        Some(Self { units: nanos.div_euclid(unit), exact: nanos.rem_euclid(unit) == 0 })
    }

    /// Text in the unit of `ty`, for each type that counts in whole units.
    pub(crate) fn of_text(text: &str, ty: &Type) -> Option<Self> {
        match ty {
            Type::Int | Type::Long => Self::of_number(text, 0),
            Type::Decimal { scale, .. } => Self::of_number(text, *scale),
            Type::Time => Self::of_nanos(parse_time(text)?, ty),
            _ => Self::of_nanos(parse_timestamp(text)?, ty),
        }
    }
}

pub(crate) fn nanos_per_unit(ty: &Type) -> Option<i128> {
    match ty {
        Type::Date => Some(NANOS_PER_DAY.into()),
        Type::Time | Type::Timestamp | Type::Timestamptz => Some(1000),
        Type::TimestampNs | Type::TimestamptzNs => Some(1),
        _ => None,
    }
}

/// Nanoseconds since midnight of `HH:MM[:SS[.fraction]]`.
fn parse_time(text: &str) -> Option<i128> {
    // chrono would drop digits past the ninth, and take second 60.
    if text.split_once('.').is_some_and(|(_, fraction)| fraction.trim_end_matches('0').len() > 9) {
        return None;
    }
    let time =
        NaiveTime::parse_from_str(text, "%H:%M:%S%.f").or_else(|_| NaiveTime::parse_from_str(text, "%H:%M")).ok()?;
    let nanos = i128::from(time.nanosecond());
    (nanos < NANOS_PER_SECOND).then(|| i128::from(time.num_seconds_from_midnight()) * NANOS_PER_SECOND + nanos)
}

/// Nanoseconds since the epoch of a date, with or without a time and an offset. No offset means UTC.
fn parse_timestamp(text: &str) -> Option<i128> {
    let (date, time) = text.split_once(['T', 't', ' ']).unwrap_or((text, "00:00"));
    let days = parse_date(date)?;
    let (time, zone) = time.split_at(time.find(['+', '-', 'Z', 'z', 'U']).unwrap_or(time.len()));
    Some(
        i128::from(days) * i128::from(NANOS_PER_DAY) + parse_time(time.trim())?
            - parse_offset(zone)? * NANOS_PER_SECOND,
    )
}

/// Days since the epoch of `YYYY-MM-DD`. The year may be longer, and may have a sign.
fn parse_date(text: &str) -> Option<i64> {
    let mut parts = text.rsplitn(3, '-');
    let (day, month, year) = (parts.next()?, parts.next()?, parts.next()?);
    // A short year would let 01-02-03 pass for the year 1.
    if year.trim_start_matches(['+', '-']).len() < 4 || day.starts_with('+') || month.starts_with('+') {
        return None;
    }
    let year: i32 = year.parse().ok()?;
    let date = NaiveDate::from_ymd_opt(year.rem_euclid(400), month.parse().ok()?, day.parse().ok()?)?;
    Some(i64::from(date.to_epoch_days()) + i64::from(year.div_euclid(400)) * i64::from(DAYS_PER_ERA))
}

/// Seconds east of UTC.
fn parse_offset(text: &str) -> Option<i128> {
    if matches!(text, "" | "Z" | "z" | "UTC") {
        return Some(0);
    }
    let (sign, digits) = text.split_at_checked(1)?;
    let (hours, minutes) = digits.split_once(':').or_else(|| digits.split_at_checked(2))?;
    let hours = hours.parse::<u8>().ok().filter(|hours| *hours < 24)?;
    let minutes = if minutes.is_empty() { 0 } else { minutes.parse::<u8>().ok().filter(|minutes| *minutes < 60)? };
    let seconds = i128::from(hours) * 3600 + i128::from(minutes) * 60;
    match sign {
        "+" => Some(seconds),
        "-" => Some(-seconds),
        _ => None,
    }
}

pub(crate) fn parse_hex(text: &str) -> Option<Vec<u8>> {
    let digit = |byte: &u8| char::from(*byte).to_digit(16);
    text.as_bytes().chunks(2).map(|pair| Some((digit(pair.first()?)? * 16 + digit(pair.get(1)?)?) as u8)).collect()
}

impl Value {
    /// Reads a primitive value from the text that [`Display`](fmt::Display) writes, or another ISO spelling of it.
    ///
    /// Bytes are hexadecimal. A timestamp with an offset is converted to UTC, and one without is taken as UTC.
    ///
    /// # Errors
    /// If the text is not a value of `ty`, or would lose digits as one.
    pub fn parse(text: &str, ty: &Type) -> Result<Value> {
        let trimmed = text.trim();
        // Digits that are too large for a float parse as infinity.
        let fits = |is_finite: bool| is_finite || !trimmed.contains(|character: char| character.is_ascii_digit());
        let value = match ty {
            Type::String => Some(Self::String(text.to_owned())),
            Type::Boolean => trimmed.to_ascii_lowercase().parse().ok().map(Self::Boolean),
            Type::Float => trimmed.parse().ok().filter(|value: &f32| fits(value.is_finite())).map(Self::Float),
            Type::Double => trimmed.parse().ok().filter(|value: &f64| fits(value.is_finite())).map(Self::Double),
            Type::Uuid => trimmed.parse().ok().map(Self::Uuid),
            Type::Binary | Type::Fixed(_) | Type::Geometry { .. } | Type::Geography { .. } => {
                parse_hex(trimmed).map(Self::Binary)
            }
            _ => Floor::of_text(trimmed, ty)
                .filter(|floor| floor.exact)
                .and_then(|floor| Scalar::Integer(floor.units).to_value(ty)),
        };
        value
            .filter(|value| value.fits(ty))
            .ok_or_else(|| Error::invalid(format_args!("{text:?} is not a value of type {ty}")))
    }
}

fn write_date(f: &mut fmt::Formatter<'_>, days: i32) -> fmt::Result {
    let date = NaiveDate::from_epoch_days(days.rem_euclid(DAYS_PER_ERA)).unwrap_or_default();
    match date.year() + days.div_euclid(DAYS_PER_ERA) * 400 {
        year @ 0..=9999 => write!(f, "{year:04}"),
        year => write!(f, "{year:+05}"),
    }?;
    write!(f, "-{:02}-{:02}", date.month(), date.day())
}

/// A time of day, with no fraction or one of 3, 6 or 9 digits.
fn write_time(f: &mut fmt::Formatter<'_>, nanos: i64) -> fmt::Result {
    let (seconds, nanos) = ((nanos / 1_000_000_000) as u32, (nanos % 1_000_000_000) as u32);
    write!(f, "{}", NaiveTime::from_num_seconds_from_midnight_opt(seconds, nanos).unwrap_or_default())
}

fn write_timestamp(f: &mut fmt::Formatter<'_>, ticks: i64, per_day: i64, zone: &str) -> fmt::Result {
    write_date(f, ticks.div_euclid(per_day) as i32)?;
    f.write_str("T")?;
    write_time(f, ticks.rem_euclid(per_day) * (NANOS_PER_DAY / per_day))?;
    f.write_str(zone)
}

/// The text of the value's JSON form, without quotes: `2017-11-16`, `14.20`, `00ff`.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Boolean(value) => value.fmt(f),
            Self::Int(value) => value.fmt(f),
            Self::Long(value) => value.fmt(f),
            Self::Float(value) => write!(f, "{value:?}"),
            Self::Double(value) => write!(f, "{value:?}"),
            Self::Decimal { unscaled, scale: 0 } => unscaled.fmt(f),
            Self::Decimal { unscaled, scale } => {
                let digits = format!("{:0width$}", unscaled.unsigned_abs(), width = usize::from(scale) + 1);
                let (whole, fraction) = digits.split_at(digits.len() - usize::from(scale));
                write!(f, "{}{whole}.{fraction}", if unscaled < 0 { "-" } else { "" })
            }
            Self::Date(days) => write_date(f, days),
            Self::Time(micros @ 0..MICROS_PER_DAY) => write_time(f, micros * 1000),
            Self::Time(micros) => micros.fmt(f),
            Self::Timestamp(micros) => write_timestamp(f, micros, MICROS_PER_DAY, ""),
            Self::Timestamptz(micros) => write_timestamp(f, micros, MICROS_PER_DAY, "+00:00"),
            Self::TimestampNs(nanos) => write_timestamp(f, nanos, NANOS_PER_DAY, ""),
            Self::TimestamptzNs(nanos) => write_timestamp(f, nanos, NANOS_PER_DAY, "+00:00"),
            Self::String(ref text) => f.write_str(text),
            Self::Uuid(uuid) => uuid.fmt(f),
            Self::Binary(ref bytes) => bytes.iter().try_for_each(|byte| write!(f, "{byte:02x}")),
            Self::Struct(_) | Self::List(_) | Self::Map(_) => self.to_json().fmt(f),
        }
    }
}
