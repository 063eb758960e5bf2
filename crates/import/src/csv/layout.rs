//! Finding a CSV file's delimiter and header from its first rows.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use sastrugi_spec::{Error, Result};

use super::split::{Record, Splitter};
use crate::Header;
use crate::cell::shown;
use crate::decode::Text;
use crate::names::Names;
use crate::source::InputFile;
use crate::spelling::is_number_or_date;

const DELIMITERS: [u8; 4] = *b",;\t|";
const SAMPLE_ROWS: usize = 100;
const SAMPLE_BYTES: usize = 4 << 20;
/// How many rows a title and export details may take above the header.
const PREAMBLE_ROWS: usize = 30;

pub(super) struct Layout {
    pub(super) delimiter: u8,
    /// The line of the header, or of the first row if there is no header.
    pub(super) first_line: u64,
}

impl Layout {
    /// `None` for a file with nothing in it. `known` holds the table's column names, if there is a table.
    pub(super) fn detect(file: &InputFile, known: &Names) -> Result<Option<Self>> {
        let options = file.options();
        let declared = declared_delimiter(file)?;
        let start = match options.header {
            Header::Line(line) => line,
            _ => 1 + u64::from(declared.is_some()),
        };
        let candidates = options.delimiter.or(declared).map_or(DELIMITERS.to_vec(), |delimiter| vec![delimiter]);
        let samples = candidates.into_iter().map(|delimiter| Sample::read(file, delimiter, start));
        let mut samples = samples.collect::<Result<Vec<_>>>()?;

        let searched = match options.header {
            Header::Detect => PREAMBLE_ROWS,
            Header::Line(_) => 1,
            Header::Absent => 0,
        };
        let named = samples.iter().filter_map(|sample| Some((sample, sample.named_header(known, searched)?)));
        let (sample, header) = match named.min_by_key(|(_, (matches, _))| Reverse(*matches)) {
            Some((sample, (_, header))) => (sample, header),
            None => {
                let Some(sample) = most_regular(&mut samples)? else { return Ok(None) };
                (sample, if options.header == Header::Detect { sample.header_by_shape()? } else { 0 })
            }
        };
        let Some(header_line) = sample.rows.get(header).map(|row| row.line) else { return Ok(None) };
        let first_line = if options.header == Header::Detect { header_line } else { start };
        if let Some(title) = sample.rows.first().filter(|_| header > 0).and_then(|row| row.filled().next()) {
            let title = shown(title);
            file.note(format_args!("took line {first_line} as the header, and skipped {title} and all else above it"));
        } else if let Some((line, _)) = sample.failure.as_ref().filter(|(line, _)| *line < first_line) {
            file.note(format_args!("took line {first_line} as the header, and skipped line {line} above it"));
        }
        Ok(Some(Self { delimiter: sample.delimiter, first_line }))
    }
}

/// Excel takes its delimiter from a first line such as `sep=;`.
fn declared_delimiter(file: &InputFile) -> Result<Option<u8>> {
    let mut line = String::new();
    Text::open(file.unreported())?.read_line(&mut line)?;
    Ok(match line.trim_end_matches(['\r', '\n']).trim_matches('"').as_bytes() {
        [b's' | b'S', b'e' | b'E', b'p' | b'P', b'=', delimiter] => Some(*delimiter),
        _ => None,
    })
}

/// The delimiter that gives the most rows one width.
fn most_regular(samples: &mut [Sample]) -> Result<Option<&Sample>> {
    let score = |sample: &Sample| (sample.width > 1).then_some((sample.rows_of_that_width, sample.width));
    samples.sort_by_key(|sample| Reverse(score(sample)));
    match &*samples {
        [best, next, ..] if score(best).is_some() && score(best) == score(next) => Err(Error::invalid(format_args!(
            "its fields could be separated by {:?} or by {:?}; say which with --delimiter",
            char::from(best.delimiter),
            char::from(next.delimiter)
        ))),
        [best, ..] if best.rows.is_empty() => best.failure.clone().map_or(Ok(None), |(_, error)| Err(error)),
        _ => Ok(samples.first()),
    }
}

/// The first rows that are not blank, as one delimiter splits them.
struct Sample {
    delimiter: u8,
    rows: Vec<Record>,
    /// The first row that could not be split, and its line.
    failure: Option<(u64, Error)>,
    /// The commonest number of fields.
    width: usize,
    rows_of_that_width: usize,
}

impl Sample {
    fn read(file: &InputFile, delimiter: u8, start: u64) -> Result<Self> {
        let mut splitter = Splitter::new(Text::open(file.unreported())?, delimiter);
        splitter.skip_to_line(start)?;
        let (mut rows, mut failure, mut bytes, mut widths) = (Vec::new(), None, 0, HashMap::<usize, usize>::new());
        while rows.len() < SAMPLE_ROWS && (bytes < SAMPLE_BYTES || rows.len() < 3) {
            let mut record = Record::default();
            match splitter.read(&mut record) {
                Ok(false) => break,
                Ok(true) if record.is_blank() => {}
                Ok(true) => {
                    bytes += record.fields().map(|(text, _)| text.len() + 1).sum::<usize>();
                    *widths.entry(record.len()).or_default() += 1;
                    rows.push(record);
                }
                // A title may use quotes as it likes. After it, a fault is for the real pass to report.
                Err(error) if failure.is_none() && rows.is_empty() => failure = Some((record.line, error)),
                Err(_) => break,
            }
        }
        // A table may be shorter than its preamble, so rows of one field count only if they reach to the end.
        let single = rows.iter().rev().take(2).any(|row| row.len() == 1);
        let commonest = widths.into_iter().filter(|(width, _)| single || *width > 1).map(|(width, rows)| (rows, width));
        let (rows_of_that_width, width) = commonest.max().unwrap_or((rows.len(), 1));
        Ok(Self { delimiter, rows, failure, width, rows_of_that_width })
    }

    /// The first of the rows that name the most known columns: how many, and its index.
    fn named_header(&self, known: &Names, searched: usize) -> Option<(usize, usize)> {
        let rows = self.rows.iter().take(searched).enumerate().filter_map(|(index, row)| {
            let matches = row.filled().filter_map(|name| known.find(name, 0)).collect::<HashSet<_>>().len();
            // Further down, a value here and there may happen to be a column's name.
            let convincing = index == 0 || matches * 2 > row.filled().count().max(self.width.min(known.all().len()));
            (matches > 0 && convincing).then_some((matches, index))
        });
        rows.min_by_key(|(matches, _)| Reverse(*matches))
    }

    fn header_by_shape(&self) -> Result<usize> {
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
        let rival = match (self.rows.get(..first), self.rows.get(first + 1)) {
            (_, Some(next)) if !complete(row) && complete(next) && could_be_names(next) => Some(next),
            // One column of names such as `Smith, Jane` looks like two columns below a title.
            (Some([title]), _) if title.len() == 1 && title.line + 1 == line => {
                let only_text = self.rows.iter().all(|row| !row.filled().any(is_number_or_date));
                let is_prose = row.fields().any(|(text, _)| text.starts_with(' '));
                Some(title).filter(|_| only_text && (is_prose || (self.width == 2 && self.delimiter != b',')))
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
}

/// Whether a row holds no values, other than years, and is not a `Label:` with its text.
fn could_be_names(row: &Record) -> bool {
    let is_year = |text: &str| text.parse::<u16>().is_ok_and(|year| (1900..2100).contains(&year));
    let labels = row.filled().filter(|text| text.ends_with(':')).count();
    let is_detail = row.filled().count() == 2 && labels == 1;
    let years = row.filled().filter(|text| is_year(text)).count();
    !is_detail && row.filled().all(|text| (years > 1 && is_year(text)) || !is_number_or_date(text))
}
