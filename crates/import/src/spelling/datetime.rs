//! Dates and times in any spelling.

use std::borrow::Cow;

use chrono::{NaiveDate, Weekday};

use super::months::month_by_name;
use super::number::{all_digits, to_ascii};
use super::{Reading, Style};
use crate::DateOrder;

pub(crate) const NANOS_PER_DAY: i128 = 86_400 * NANOS_PER_SECOND as i128;
const NANOS_PER_SECOND: i64 = 1_000_000_000;

/// A date, with or without a time of day.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Moment {
    days: i32,
    pub(crate) clock: Option<Clock>,
    /// The year had two digits and no date order was given, so `days` is only a guess.
    pub(crate) short_year: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Clock {
    pub(crate) nanos: i64,
    /// Seconds east of UTC.
    pub(crate) offset: Option<i32>,
}

impl Moment {
    /// Nanoseconds since 1970-01-01 UTC, where no offset means UTC.
    pub(crate) fn nanos(&self) -> i128 {
        let Clock { nanos, offset } = self.clock.unwrap_or_default();
        i128::from(self.days) * NANOS_PER_DAY + i128::from(nanos - i64::from(offset.unwrap_or(0)) * NANOS_PER_SECOND)
    }
}

/// `None` if the text is not a date. `order` rules out other orders, except where a full year or a name shows them.
pub(crate) fn read(text: &str, order: Option<DateOrder>) -> Option<Reading<Moment>> {
    if text.len() > 80 {
        return None;
    }
    let text = simplify(text.trim());
    let (date, clock) = match text.find(':') {
        None => (&*text, None),
        Some(colon) => {
            let start = text.get(..colon)?.trim_end_matches(|c: char| c.is_ascii_digit()).len();
            let (date, time) = text.split_at_checked(start)?;
            let date = date.strip_suffix(['T', 't', ' '])?;
            (date.strip_suffix(" at").unwrap_or(date), Some(read_clock(time)?))
        }
    };

    let is_weekday = |word: &&str| word.starts_with(char::is_alphabetic) && word.parse::<Weekday>().is_ok();
    let parts = date.split(['-', '/', '.', ' ', ',']).filter(|part| !matches!(*part, "" | "of" | "de"));
    let mut parts = parts.skip_while(is_weekday);
    let (a, b, c) = (parts.next()?, parts.next()?, parts.next()?);
    if parts.next().is_some() || date.starts_with('-') {
        return None;
    }
    let on = |year: &str, month: Option<u32>, day: &str| {
        let (year, short) = read_year(year)?;
        let days = NaiveDate::from_ymd_opt(year, month?, read_day(day)?)?.to_epoch_days();
        Some(Moment { days, clock, short_year: short && order.is_none() })
    };
    let year_first = (a.len() == 4 && all_digits(a)) || (order == Some(DateOrder::YearFirst) && c.len() < 4);
    if let Some(month) = month_by_name(a) {
        return on(c, Some(month), b).map(Reading::Plain);
    }
    if let Some(month) = month_by_name(b) {
        return if year_first { on(a, Some(month), c) } else { on(c, Some(month), a) }.map(Reading::Plain);
    }
    if date.contains(',') && !date.starts_with(char::is_alphabetic) && !date.ends_with(',') {
        return None;
    }
    if year_first {
        return on(a, small(b), c).map(Reading::Plain);
    }
    let (day_first, month_first) = (on(c, small(b), a), on(c, small(a), b));
    match order {
        Some(DateOrder::DayFirst) => day_first.map(Reading::Plain),
        Some(DateOrder::MonthFirst) => month_first.map(Reading::Plain),
        _ => Reading::of((Style::DayFirst, day_first), (Style::MonthFirst, month_first)),
    }
}

/// Plain spaces and digits, marks between all parts, and 2024年1月31日 as 2024-1-31.
fn simplify(text: &str) -> Cow<'_, str> {
    if text.is_ascii() {
        return separate(text).map_or(text.into(), Cow::from);
    }
    let simple = text.chars().map(|c| match c {
        '年' | '月' | '년' | '월' => '-',
        '日' | '일' => ' ',
        _ if c.is_whitespace() => ' ',
        _ => to_ascii(c),
    });
    let simple: String = simple.collect();
    separate(&simple).unwrap_or(simple).into()
}

/// 20240131T101500 as 2024-01-31T10:15:00, 31JAN2024 as 31-JAN-2024, and 9 pm as 9:00 pm.
fn separate(text: &str) -> Option<String> {
    let is_digit = |c: char| c.is_ascii_digit();
    let (first, rest) = text.split_at(text.find(|c| !is_digit(c))?);
    if first.len() == 8 {
        let time = rest.strip_prefix('T').filter(|time| time.get(..6).is_some_and(all_digits))?;
        let date = format!("{}-{}-{}", first.get(..4)?, first.get(4..6)?, first.get(6..)?);
        return Some(format!("{date}T{}:{}:{}", time.get(..2)?, time.get(2..4)?, time.get(4..)?));
    }
    if let Some((month, year)) = rest.split_at_checked(3).filter(|(_, year)| year.get(..4).is_some_and(all_digits)) {
        return month_by_name(month).map(|_| format!("{first}-{month}-{year}"));
    }
    let (hour, half) = text.split_at(text.trim_end_matches(['a', 'A', 'p', 'P', 'm', 'M', ' ']).len());
    (half.ends_with(['m', 'M']) && hour.ends_with(is_digit) && !hour.contains(':')).then(|| format!("{hour}:00{half}"))
}

/// The year, and whether it had only two digits. Those fall in 1969 to 2068, as in POSIX.
fn read_year(text: &str) -> Option<(i32, bool)> {
    let year = text.parse::<i32>().ok().filter(|_| all_digits(text))?;
    match text.len() {
        4 => Some((year, false)),
        2 => Some((if year < 69 { 2000 + year } else { 1900 + year }, true)),
        _ => None,
    }
}

fn read_day(text: &str) -> Option<u32> {
    small(text).or_else(|| small(["st", "nd", "rd", "th", "er"].iter().find_map(|end| text.strip_suffix(end))?))
}

/// A number of one or two digits.
fn small(text: &str) -> Option<u32> {
    text.parse().ok().filter(|_| text.len() <= 2 && all_digits(text))
}

/// `9:05`, `21:05:30.25`, `9:05 pm`, each with or without an offset.
pub(crate) fn read_clock(text: &str) -> Option<Clock> {
    let text = simplify(text.trim());
    let digits_end = text.find(|c: char| !c.is_ascii_digit() && !matches!(c, ':' | '.' | ',')).unwrap_or(text.len());
    let (digits, rest) = text.split_at_checked(digits_end)?;
    let (whole, fraction) = digits.split_once(['.', ',']).unwrap_or((digits, ""));
    let mut parts = whole.split(':');
    let two = |text: &str| small(text).filter(|value| text.len() == 2 && *value < 60);
    let (hour, minute, second) = (small(parts.next()?)?, two(parts.next()?)?, parts.next());
    // 12:30.5 is minutes and seconds, as a spreadsheet shows a timestamp that it has mangled.
    if parts.next().is_some() || !all_digits(fraction) || (second.is_none() && whole != digits) {
        return None;
    }
    let fraction = fraction.trim_end_matches('0');
    let scale = 10i64.pow(u32::try_from(9usize.checked_sub(fraction.len())?).ok()?);
    let nanos = fraction.parse::<i64>().unwrap_or(0) * scale;

    let rest = rest.trim_start().to_ascii_uppercase();
    let half = [("AM", 0), ("A.M.", 0), ("PM", 12), ("P.M.", 12)];
    let (hour, zone) = match half.iter().find_map(|(name, hours)| Some((hours, rest.strip_prefix(name)?))) {
        Some((hours, zone)) => ((1..=12).contains(&hour).then_some(hour % 12 + hours)?, zone.trim_start()),
        None => ((hour < 24).then_some(hour)?, rest.as_str()),
    };
    let seconds = i64::from(hour * 3600 + minute * 60 + second.map_or(Some(0), two)?);
    let offset = if zone.is_empty() { None } else { Some(read_offset(zone)?) };
    Some(Clock { nanos: seconds * NANOS_PER_SECOND + nanos, offset })
}

/// Names such as CST are left out: they stand for different offsets in different countries.
fn read_offset(zone: &str) -> Option<i32> {
    // In +01:00[Europe/Paris], the name adds nothing to the instant.
    let zone =
        zone.split_once('[').filter(|(it, name)| !it.is_empty() && name.ends_with(']')).map_or(zone, |(it, _)| it);
    let zone = ["UTC", "GMT", "Z"].iter().find_map(|name| zone.strip_prefix(name)).unwrap_or(zone);
    let Some((sign, digits)) = zone.split_at_checked(1) else { return zone.is_empty().then_some(0) };
    let (hours, minutes) = match digits.split_once(':') {
        Some(both) => both,
        None if digits.len() == 4 => digits.split_at_checked(2)?,
        None => (digits, "0"),
    };
    let seconds = small(hours).filter(|hours| *hours < 24)? * 3600 + small(minutes).filter(|m| *m < 60)? * 60;
    match sign {
        "+" => i32::try_from(seconds).ok(),
        "-" => i32::try_from(seconds).ok().map(|seconds| -seconds),
        _ => None,
    }
}
