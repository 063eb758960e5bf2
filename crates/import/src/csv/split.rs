//! Cutting delimited text into rows and fields.
//!
//! The `csv` crate does not say whether a field was quoted, which tells an empty string from null, and it takes a quote
//! that is never closed as one long field, which would swallow rows.

use std::ops::Range;

use sastrugi_spec::limits::MAX_INPUT_ROW_BYTES;
use sastrugi_spec::{Error, Result};

use crate::decode::{Text, row_too_long};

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
    line: String,
}

impl Splitter {
    pub(super) fn new(text: Text, delimiter: u8) -> Self {
        Self { text, delimiter: delimiter.into(), line: String::new() }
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

    /// False at the end of the file.
    pub(super) fn read(&mut self, record: &mut Record) -> Result<bool> {
        record.line = self.text.line();
        record.text.clear();
        record.fields.clear();
        if !self.next_line()? {
            return Ok(false);
        }
        let mut at = 0;
        loop {
            let start = record.text.len();
            let first = at + self.padding(at);
            let quoted = self.rest(first).starts_with('"');
            if quoted {
                at = self.read_quoted(first + 1, record)?;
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
                        "line {}: field {} goes on after its closing quote; a quote inside quotes is written twice",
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
            if let Some((content, after)) = rest.split_once('"') {
                record.text.push_str(content);
                at += content.len() + 1;
                if !after.starts_with('"') {
                    return Ok(at);
                }
                record.text.push('"');
                at += 1;
                continue;
            }
            record.text.push_str(rest);
            if record.text.len() > MAX_INPUT_ROW_BYTES {
                return Err(row_too_long(record.line));
            }
            if !self.next_line()? {
                return Err(Error::invalid(format_args!(
                    "line {}: the quote that opens field {} is never closed",
                    record.line,
                    record.len() + 1
                )));
            }
            at = 0;
        }
    }
}
