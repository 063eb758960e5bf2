//! Finding a CSV file's delimiter and header from its first rows.

use std::cmp::Reverse;
use std::collections::HashMap;

use sastrugi_spec::{Error, Result};

use super::header::PREAMBLE_ROWS;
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
        if options.header != Header::Absent && is_one_column_of_numbers(&samples) {
            samples.retain(|sample| sample.delimiter == b';');
        }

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

/// A single column has no delimiter to show that its commas, as in 17,25, are not one.
fn is_one_column_of_numbers(samples: &[Sample]) -> bool {
    let rows_by = |delimiter| samples.iter().find(|it| it.delimiter == delimiter).map(|it| it.rows.as_slice());
    let (Some([header, cut @ ..]), Some([_, whole @ ..])) = (rows_by(b','), rows_by(b';')) else { return false };
    header.len() == 1
        && cut.iter().any(|row| row.len() > 1)
        && whole.iter().all(|row| row.len() == 1 && row.filled().all(is_number_or_date))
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
pub(super) struct Sample {
    pub(super) delimiter: u8,
    pub(super) rows: Vec<Record>,
    /// The first row that could not be split, and its line.
    failure: Option<(u64, Error)>,
    /// The commonest number of fields.
    pub(super) width: usize,
    rows_of_that_width: usize,
}

impl Sample {
    fn read(file: &InputFile, delimiter: u8, start: u64) -> Result<Self> {
        let mut splitter = Splitter::open(file.unreported(), delimiter)?;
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
}
