//! Numbers in any spelling, rewritten as plain text: `-1234.5` or `1.5e3`.

use std::borrow::Cow;

use super::{Reading, Style};
use crate::DecimalMark;

const GROUP_MARKS: [char; 8] = [',', '.', ' ', '\u{a0}', '\u{202f}', '\u{2009}', '\'', '’'];

const CURRENCY_SIGNS: [char; 7] = ['$', '€', '£', '¥', '￥', '₹', '₩'];

/// The sign of an amount such as `-$5` or `1,50 €`, and the text without it.
pub(crate) fn split_currency(text: &str) -> (Option<char>, Cow<'_, str>) {
    let has_digit = |text: &str| text.contains(char::is_numeric);
    let sign = text.chars().find(|c| !c.is_ascii_digit() && CURRENCY_SIGNS.contains(c));
    match sign.and_then(|sign| text.split_once(sign)) {
        Some((before, after)) if has_digit(before) != has_digit(after) => {
            (sign, format!("{}{}", before.trim_end(), after.trim_start()).into())
        }
        _ => (None, text.into()),
    }
}

/// `None` if the text is not a number. `mark` rules out the other decimal mark.
pub(crate) fn read(text: &str, mark: Option<DecimalMark>) -> Option<Reading<Cow<'_, str>>> {
    let text = text.trim();
    if let Some(reading) = read_plain(text).filter(|_| mark != Some(DecimalMark::Comma)) {
        return Some(reading);
    }
    let text: String = text.chars().map(to_ascii).collect();
    let (sign, body) = split_sign(&text);
    let special = match body.to_ascii_lowercase().as_str() {
        "nan" => Some("NaN"),
        "inf" | "infinity" | "∞" => Some("inf"),
        _ => None,
    };
    if let Some(special) = special {
        return Some(Reading::Plain(format!("{sign}{special}").into()));
    }
    let with = |mark: char| rewrite(body, mark).map(|plain| Cow::from(format!("{sign}{plain}")));
    match mark {
        Some(DecimalMark::Point) => with('.').map(Reading::Plain),
        Some(DecimalMark::Comma) => with(',').map(Reading::Plain),
        None => Reading::of((Style::DecimalPoint, with('.')), (Style::DecimalComma, with(','))),
    }
}

/// The common case, without allocating.
fn read_plain(text: &str) -> Option<Reading<Cow<'_, str>>> {
    let body = text.strip_prefix('-').unwrap_or(text);
    match body.split_once('.') {
        None => (!body.is_empty() && all_digits(body)).then_some(Reading::Plain(text.into())),
        Some((whole, fraction)) => {
            let could_be_thousands = fraction.len() == 3 && whole.len() <= 3 && !whole.starts_with('0');
            (!whole.is_empty() && !fraction.is_empty() && all_digits(whole) && all_digits(fraction))
                .then_some(Reading::Only(Style::DecimalPoint, text.into()))
                .filter(|_| !could_be_thousands)
        }
    }
}

/// Full-width forms and the typographic minus as their ASCII.
pub(super) fn to_ascii(c: char) -> char {
    match c {
        '！'..='～' => char::from_u32(u32::from(c) - 0xfee0).unwrap_or(c),
        '−' | '–' => '-',
        _ => c,
    }
}

fn split_sign(text: &str) -> (&'static str, &str) {
    let bracketed = || text.strip_prefix('(')?.strip_suffix(')');
    match text.strip_prefix('-').or_else(|| text.strip_suffix('-')).or_else(bracketed) {
        Some(body) => ("-", body),
        None => ("", text.strip_prefix('+').unwrap_or(text)),
    }
}

fn rewrite(body: &str, mark: char) -> Option<String> {
    let (mantissa, exponent) = body.split_once(['e', 'E']).map_or((body, None), |(m, e)| (m, Some(e)));
    let (whole, fraction) = mantissa.split_once(mark).unwrap_or((mantissa, ""));
    let is_whole = all_digits(whole) || (exponent.is_none() && is_grouped(whole));
    if !is_whole || !all_digits(fraction) || (whole.is_empty() && fraction.is_empty()) {
        return None;
    }
    let mut plain: String = whole.chars().filter(char::is_ascii_digit).collect();
    if mantissa.contains(mark) {
        plain.push('.');
        plain.push_str(fraction);
    }
    match exponent {
        Some(exponent) => Some(format!("{plain}e{}", exponent.parse::<i16>().ok()?)),
        None => Some(plain),
    }
}

/// Whether one mark cuts the digits into threes, or as in India into twos before the last three.
fn is_grouped(whole: &str) -> bool {
    let Some(mark) = whole.chars().find(|c| GROUP_MARKS.contains(c)) else { return false };
    let groups: Vec<&str> = whole.split(mark).collect();
    let [first, middle @ .., last] = groups.as_slice() else { return false };
    let in_groups_of = |size: usize| (1..=size).contains(&first.len()) && middle.iter().all(|g| g.len() == size);
    groups.iter().all(|group| all_digits(group))
        && !first.starts_with('0')
        && last.len() == 3
        && (in_groups_of(3) || (mark == ',' && in_groups_of(2)))
}

pub(super) fn all_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Whether the text, though it reads as a number, could as well be a phone number, an address or a code.
pub(crate) fn could_be_code(text: &str) -> bool {
    let digits = text.bytes().filter(u8::is_ascii_digit).count();
    let phone = (text.starts_with('+') && digits >= 7) || (text.contains(' ') && digits >= 8);
    let address = || text.parse::<std::net::Ipv4Addr>().is_ok();
    let hexadecimal = || text.split_once(['e', 'E']).is_some_and(|(left, right)| all_digits(left) && all_digits(right));
    (phone && !text.contains(['.', ','])) || (digits >= 10 && address()) || hexadecimal()
}

/// Whether reading it as a number would drop zeros that were written in front.
pub(crate) fn has_leading_zero(plain: &str) -> bool {
    matches!(plain.trim_start_matches('-').as_bytes(), [b'0', b'0'..=b'9', ..])
}
