//! What a spreadsheet adds to a table, or does to its values.

use super::split::Record;
use crate::spelling::is_number_or_date;

const TOTAL_LABELS: [&str; 9] =
    ["total", "totals", "grand total", "subtotal", "sum", "summe", "gesamt", "totale", "totaal"];

/// What a file's last row looks like, if not like data. It `stands_apart` if only it has a blank row above it.
pub(super) fn footer_kind(last: &Record, stands_apart: bool) -> Option<&'static str> {
    let first = last.filled().next().filter(|_| last.len() > 1)?;
    let label = first.trim_end_matches(':').to_lowercase();
    if TOTAL_LABELS.contains(&label.as_str()) && last.filled().skip(1).all(is_number_or_date) {
        return Some("a row of totals");
    }
    let is_remark = stands_apart && last.trimmed().skip(1).all(str::is_empty) && !is_number_or_date(first);
    is_remark.then_some("a remark below the table")
}

/// Whether it is written as 1.23457E+15, which is how a spreadsheet saves a number of twelve digits or more.
pub(super) fn is_rounded_id(text: &str) -> bool {
    match text.as_bytes() {
        [b'1'..=b'9', b'.' | b',', digits @ .., b'E', b'+', b'1', b'1'..=b'9'] => {
            (4..=5).contains(&digits.len()) && digits.iter().all(u8::is_ascii_digit)
        }
        _ => false,
    }
}
