//! Which of a CSV file's first rows names its columns.

use std::cmp::Reverse;
use std::collections::HashSet;

use sastrugi_spec::{Error, Result};

use super::layout::Sample;
use super::split::Record;
use crate::names::Names;
use crate::spelling::{is_number_or_date, is_word_for_null};

/// How many rows a title and export details may take above the header.
pub(super) const PREAMBLE_ROWS: usize = 30;

impl Sample {
    /// The first of the rows that name the most known columns: how many, and its index.
    pub(super) fn named_header(&self, known: &Names, searched: usize) -> Option<(usize, usize)> {
        let rows = self.rows.iter().take(searched).enumerate().filter_map(|(index, row)| {
            let matches = row.filled().filter_map(|name| known.find(name, 0)).collect::<HashSet<_>>().len();
            // Further down, a value here and there may happen to be a column's name.
            let convincing = index == 0 || matches * 2 > row.filled().count().max(self.width.min(known.all().len()));
            (matches > 0 && convincing).then_some((matches, index))
        });
        rows.min_by_key(|(matches, _)| Reverse(*matches))
    }

    pub(super) fn header_by_shape(&self) -> Result<usize> {
        let extent = |row: &Record| row.trimmed().zip(1..).filter(|(text, _)| !text.is_empty()).last().map(|(_, n)| n);
        let used = self.rows.iter().filter(|row| row.len() == self.width).filter_map(extent).max().unwrap_or(1);
        let filled = |row: &Record| row.filled().count();
        // Data frames leave their index column without a name.
        let complete = |row: &Record| row.len() >= used && row.trimmed().take(used).skip(1).all(|n| !n.is_empty());
        let preamble = || self.rows.iter().enumerate().take(PREAMBLE_ROWS);

        let Some((first, row)) = preamble().find(|(_, row)| complete(row) || filled(row) * 2 > used) else {
            return Ok(0);
        };
        let below_details = preamble().zip(self.rows.iter().skip(1)).skip(first).find(|((index, above), row)| {
            let is_detail = |detail: &Record| !complete(detail) || !could_be_names(detail);
            row.line > above.line + 1
                && complete(row)
                && could_be_names(row)
                && self.rows.iter().take(index + 1).all(is_detail)
        });
        if let Some(((index, _), _)) = below_details {
            return Ok(index + 1);
        }

        let line = row.line;
        if !could_be_names(row) {
            return Err(Error::invalid(format_args!(
                "line {line} looks like data, not column names; say where the header is with --header-line, or that \
                 there is none with --no-header"
            )));
        }
        // A title can have as many commas as the table, so that only the rows below it give it away.
        let next = self.rows.get(first + 1).filter(|next| complete(next) && could_be_names(next));
        let heads_values = next.is_some() && self.heads_values(first + 1);
        let stands_apart = next.is_some() && self.stands_apart(first);
        let is_remark = row.trimmed().next().is_some_and(|text| text.starts_with("# "));
        let reads_as_prose = next.is_some_and(|next| is_prose(row) && !is_prose(next));
        if (heads_values && (stands_apart || is_remark || reads_as_prose)) || (stands_apart && reads_as_prose) {
            return Ok(first + 1);
        }
        let rival = match (self.rows.get(..first), next) {
            (_, Some(next)) if !complete(row) || heads_values || (stands_apart && used == 1) => Some(next),
            // One column of names such as `Smith, Jane` looks like two columns below a title.
            (Some([title]), _) if title.len() == 1 && title.line + 1 == line => {
                let only_text = self.rows.iter().all(|row| !row.filled().any(is_number_or_date));
                Some(title).filter(|_| only_text && (is_prose(row) || (self.width == 2 && self.delimiter != b',')))
            }
            _ => None,
        };
        match rival {
            None => Ok(first),
            Some(rival) => Err(Error::invalid(format_args!(
                "the header could be line {} or line {}; say which with --header-line",
                line.min(rival.line),
                line.max(rival.line)
            ))),
        }
    }

    /// Whether the row has a word above a column of numbers or dates.
    fn heads_values(&self, index: usize) -> bool {
        let Some((row, below)) = self.rows.get(index..).and_then(<[_]>::split_first) else { return false };
        // For each column, how many values it has, unless one of them is text.
        let mut values = vec![Some(0); row.len()];
        for row in below {
            for (count, text) in values.iter_mut().zip(row.trimmed()).filter(|(_, text)| !text.is_empty()) {
                *count = count.filter(|_| is_number_or_date(text)).map(|count| count + 1);
            }
        }
        let is_name = |text: &str| text.starts_with(char::is_alphabetic) && !is_word_for_null(text);
        row.trimmed().zip(values).any(|(text, count)| is_name(text) && count >= Some(2))
    }

    /// Whether a blank line follows the row, and none the two after it.
    fn stands_apart(&self, index: usize) -> bool {
        let gaps = self.rows.iter().zip(self.rows.iter().skip(1)).map(|(row, next)| next.line > row.line + 1);
        matches!(gaps.skip(index).take(3).collect::<Vec<_>>()[..], [true, false] | [true, false, false])
    }
}

fn is_prose(row: &Record) -> bool {
    row.fields().any(|(text, _)| text.starts_with(' '))
}

/// Whether a row holds no values, other than years, and is not a `Label:` with its text.
fn could_be_names(row: &Record) -> bool {
    let is_year = |text: &str| text.parse::<u16>().is_ok_and(|year| (1900..2100).contains(&year));
    let labels = row.filled().filter(|text| text.ends_with(':')).count();
    let is_detail = row.filled().count() == 2 && labels == 1;
    let years = row.filled().filter(|text| is_year(text)).count();
    !is_detail && row.filled().all(|text| (years > 1 && is_year(text)) || !is_number_or_date(text))
}
