//! Timestamps, which are stored as seconds since 2015 began in the writer's zone, and nanoseconds.

use arrow_schema::TimeUnit;
use chrono::{DateTime, Datelike, FixedOffset, NaiveDateTime, Offset, TimeZone};
use chrono_tz::{OffsetComponents, Tz};
use sastrugi_arrow::internal::nanos_per_unit;
use sastrugi_spec::{Error, Result};

use super::zone_names::standard_name;

const START_OF_2015: i64 = 1_420_070_400;
const START_OF_1900: i64 = -2_208_988_800;
const START_OF_2096: i64 = 3_976_214_400;
const SECONDS_IN_400_YEARS: i64 = 146_097 * 86_400;
const NANOS_PER_SECOND: i128 = 1_000_000_000;

/// Turns what was stored into what a clock on the writer's wall showed.
pub(super) struct Clock {
    zone: Zone,
    /// When 2015 began in the zone.
    epoch: i64,
}

enum Zone {
    /// The offset cancels out, except in telling which instants are before 1970.
    Fixed(i64),
    /// `before_1900` is the offset that the writer took for early dates, if it did not take local mean time.
    Named { rules: Tz, before_1900: Option<i64> },
}

impl Clock {
    pub(super) const UTC: Self = Self { zone: Zone::Fixed(0), epoch: START_OF_2015 };

    pub(super) fn in_zone(name: &str, is_from_java: bool) -> Result<Self> {
        let name = if is_from_java { standard_name(name) } else { name };
        let fixed = name.strip_prefix("GMT").and_then(|offset| offset.parse::<FixedOffset>().ok());
        let zone = match (name, fixed, name.parse::<Tz>()) {
            ("" | "UTC" | "GMT" | "Etc/UTC", ..) => return Ok(Self::UTC),
            (_, Some(offset), _) => Zone::Fixed(offset.local_minus_utc().into()),
            (_, _, Ok(rules)) => {
                // Java's zones begin in 1900, and apply the latest standard offset to all that came before.
                let latest = rules.offset_from_utc_datetime(&date_time(START_OF_2096));
                let standard = latest.base_utc_offset().min(latest.base_utc_offset() + latest.dst_offset());
                Zone::Named { rules, before_1900: is_from_java.then(|| standard.num_seconds()) }
            }
            _ => return Err(Error::unsupported(format_args!("reading timestamps written in the zone {name:?}"))),
        };
        Ok(Self { epoch: START_OF_2015 - zone.offset_at(START_OF_2015 - zone.offset_at(START_OF_2015)), zone })
    }

    /// The time since 1970 in `unit`, rounded down.
    #[inline]
    pub(super) fn ticks(&self, seconds: i64, nanos: i64, unit: TimeUnit) -> Result<i64> {
        // The low three bits count trailing zeros. Before 1970, Arrow's writer stores nanoseconds below zero.
        let nanos = match nanos & 7 {
            0 => i128::from(nanos >> 3),
            zeros => i128::from(nanos >> 3) * 10i128.pow(zeros as u32 + 1),
        };
        if nanos.abs() >= NANOS_PER_SECOND {
            return Err(Error::corrupt(format_args!("a timestamp has {nanos} nanoseconds")));
        }
        // Writers round milliseconds toward zero to get the seconds, and leave the nanoseconds counting up.
        let instant = seconds.saturating_add(self.epoch);
        let instant = instant.saturating_sub((instant < 0 && nanos > 999_999).into());
        let shown = i128::from(instant.saturating_add(self.zone.offset_at(instant)));
        let tick = nanos_per_unit(&arrow_schema::DataType::Time64(unit)).unwrap_or(1);
        let ticks = shown * i128::from(1_000_000_000 / tick) + i128::from((nanos as i64).div_euclid(tick));
        ticks.try_into().map_err(|_| Error::corrupt(format_args!("{shown} seconds since 1970 do not fit its type")))
    }
}

impl Zone {
    #[inline]
    fn offset_at(&self, instant: i64) -> i64 {
        match self {
            Self::Fixed(offset) => *offset,
            Self::Named { before_1900: Some(offset), .. } if instant < START_OF_1900 => *offset,
            Self::Named { rules, .. } => {
                rules.offset_from_utc_datetime(&stand_in(instant)).fix().local_minus_utc().into()
            }
        }
    }
}

fn date_time(instant: i64) -> NaiveDateTime {
    DateTime::from_timestamp(instant, 0).map_or(NaiveDateTime::MIN, |time| time.naive_utc())
}

/// A time at which a zone has the same offset as at `instant`, within the years that `chrono_tz` lists.
///
/// Its tables end with 2099, while summer time goes on. So a later date stands for one in a year of the same calendar.
fn stand_in(instant: i64) -> NaiveDateTime {
    if instant < START_OF_2096 {
        return date_time(instant);
    }
    let time = date_time(START_OF_2096 + (instant - START_OF_2096) % SECONDS_IN_400_YEARS);
    let is_alike = |other: &NaiveDateTime| {
        other.weekday() == time.weekday() && other.date().leap_year() == time.date().leap_year()
    };
    (2068..2096).filter_map(|year| time.with_year(year)).find(is_alike).unwrap_or(time)
}
