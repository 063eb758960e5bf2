//! Cutting delimited text into rows and fields.
//!
//! The `csv` crate does not say whether a field was quoted, which tells an empty string from null, and it takes a quote
//! that is never closed as one long field, which would swallow rows.

use std::ops::Range;

use sastrugi_spec::limits::MAX_INPUT_ROW_BYTES;
use sastrugi_spec::{Error, Result};

use crate::Quoting;
use crate::decode::{DOS_END, Text, row_too_long};
use crate::source::InputFile;

/// One row, which spans several lines if a quoted field does.
#[derive(Default)]
pub(super) struct Record {
    pub(super) line: u64,
    text: String,
    fields: Vec<(Range<usize>, bool)>,
}

impl Record {
    pub(super) fn len(&self) -> usize {
        self.fields.len()
    }

    /// Each field, and whether it was quoted.
    pub(super) fn fields(&self) -> impl Iterator<Item = (&str, bool)> {
        self.fields.iter().map(|(range, quoted)| (self.text.get(range.clone()).unwrap_or_default(), *quoted))
    }

    pub(super) fn trimmed(&self) -> impl Iterator<Item = &str> {
        self.fields().map(|(text, _)| text.trim())
    }

    pub(super) fn filled(&self) -> impl Iterator<Item = &str> {
        self.trimmed().filter(|text| !text.is_empty())
    }

    pub(super) fn is_blank(&self) -> bool {
        self.text.trim_start().is_empty()
    }

    pub(super) fn is_all_quoted(&self) -> bool {
        self.fields.iter().all(|(_, quoted)| *quoted)
    }
}

pub(super) struct Splitter {
    text: Text,
    delimiter: char,
    quoting: Quoting,
    line: String,
}

impl Splitter {
    pub(super) fn open(file: InputFile, delimiter: u8) -> Result<Self> {
        let quoting = file.options().quoting;
        Ok(Self { text: Text::open(file)?, delimiter: delimiter.into(), quoting, line: String::new() })
    }

    /// Skips whole lines whatever their quotes, since a title need not be CSV.
    pub(super) fn skip_to_line(&mut self, line: u64) -> Result<()> {
        while self.text.line() < line && self.next_line()? {}
        Ok(())
    }

    fn next_line(&mut self) -> Result<bool> {
        self.line.clear();
        self.text.read_line(&mut self.line)
    }

    fn rest(&self, at: usize) -> &str {
        self.line.get(at..).unwrap_or_default()
    }

    /// How many bytes of padding start at `at`.
    fn padding(&self, at: usize) -> usize {
        self.rest(at).chars().take_while(|c| matches!(c, ' ' | '\t') && *c != self.delimiter).count()
    }

    /// Where the text of a field that starts at `at` begins, if it is in quotes.
    fn after_opening_quote(&self, at: usize) -> Option<usize> {
        let first = at + self.padding(at);
        let rest = self.rest(first);
        // ="007" is a formula, with which exports keep a spreadsheet from dropping the zeros.
        let ends_field = |after: &str| after.is_empty() || after.starts_with([self.delimiter, '\n', '\r']);
        let is_formula = || Some(ends_field(rest.strip_prefix("=\"")?.split_once('"')?.1));
        match self.quoting {
            Quoting::None => None,
            _ if rest.starts_with('"') => Some(first + 1),
            _ => is_formula()?.then_some(first + 2),
        }
    }

    /// False at the end of the file.
    pub(super) fn read(&mut self, record: &mut Record) -> Result<bool> {
        record.line = self.text.line();
        record.text.clear();
        record.fields.clear();
        if !self.next_line()? {
            return Ok(false);
        }
        // Files that were joined end to end keep their marks.
        let mut at = self.line.len() - self.line.trim_start_matches(['\u{feff}', DOS_END]).len();
        loop {
            let start = record.text.len();
            let inside = self.after_opening_quote(at);
            let quoted = inside.is_some();
            if let Some(inside) = inside {
                at = self.read_quoted(inside, record)?;
                at += self.padding(at);
            } else {
                let rest = self.rest(at);
                let end = rest.bytes().position(|byte| matches!(byte, b'\n' | b'\r') || byte == self.delimiter as u8);
                let field = end.and_then(|end| rest.get(..end)).unwrap_or(rest);
                record.text.push_str(field);
                at += field.len();
            }
            record.fields.push((start..record.text.len(), quoted));
            match self.rest(at).chars().next() {
                None | Some('\n' | '\r') => return Ok(true),
                Some(next) if next == self.delimiter => at += 1,
                Some(_) => {
                    return Err(Error::invalid(format_args!(
                        "line {}: field {} goes on after its closing quote; a quote inside quotes is written twice, \
                         unless the file needs --quoting backslash or none",
                        record.line,
                        record.len()
                    )));
                }
            }
        }
    }

    /// Reads from just after an opening quote, and returns the position just after the closing one.
    fn read_quoted(&mut self, mut at: usize, record: &mut Record) -> Result<usize> {
        loop {
            let rest = self.rest(at);
            let escape = if self.quoting == Quoting::Backslash { b'\\' } else { b'"' };
            let mark = memchr::memchr2(b'"', escape, rest.as_bytes());
            if let Some((content, marked)) = mark.and_then(|mark| rest.split_at_checked(mark)) {
                record.text.push_str(content);
                at += content.len() + 1;
                match *marked.as_bytes() {
                    [first, next, ..] if first == escape && (next == b'"' || next == escape) => {
                        record.text.push(next.into());
                        at += 1;
                    }
                    [b'\\', ..] => record.text.push('\\'),
                    _ => return Ok(at),
                }
                continue;
            }
            record.text.push_str(rest);
            if record.text.len() > MAX_INPUT_ROW_BYTES {
                return Err(row_too_long(record.line));
            }
            if !self.next_line()? {
                return Err(Error::invalid(format_args!(
                    "line {}: the quote that opens field {} is never closed (with --quoting none, quotes are text)",
                    record.line,
                    record.len() + 1
                )));
            }
            at = 0;
        }
    }
}
