//! Delimited text as rows of named cells.

mod header;
mod layout;
mod oddities;
mod split;

use std::borrow::Cow;
use std::collections::{HashSet, VecDeque};

use sastrugi_spec::limits::MAX_INPUT_COLUMNS;
use sastrugi_spec::{Error, Result};

use self::layout::Layout;
use self::oddities::{footer_kind, is_rounded_id};
use self::split::{Record, Splitter};
use crate::cell::{Cell, Entry, shown};
use crate::names::Names;
use crate::source::InputFile;
use crate::{BlankRows, Header, Padding};

/// A CSV file whose header has been read.
pub(crate) struct CsvFile {
    file: InputFile,
    splitter: Splitter,
    delimiter: u8,
    /// Each column's name, and whether the file gave it. A column without one counts only where it has a value.
    columns: Vec<(String, bool)>,
    trim: bool,
    header_is_quoted: bool,
    /// The header as it was written, if a row like it would be the start of another file.
    written_header: Vec<String>,
    /// Rows are handed on late, so that the last ones can be told from the rest.
    waiting: VecDeque<Record>,
    blank_rows: u64,
    repeated_headers: u64,
    /// How many rows came after a blank one, and the line of the last of them.
    gaps: (u64, u64),
}

impl CsvFile {
    pub(crate) fn open(file: &InputFile, known: &Names) -> Result<Self> {
        let empty = || match file.options().header {
            Header::Line(line) => Error::invalid(format_args!("there is no header on line {line}")),
            _ => Error::invalid("the file is empty"),
        };
        let Layout { delimiter, first_line } = Layout::detect(file, known)?.ok_or_else(empty)?;
        let mut splitter = Splitter::open(file.clone(), delimiter)?;
        splitter.skip_to_line(first_line)?;
        let mut first = Record::default();
        while first.is_blank() {
            if !splitter.read(&mut first)? {
                return Err(empty());
            }
        }
        if first.len() > MAX_INPUT_COLUMNS {
            return Err(too_many_columns());
        }

        let has_header = file.options().header != Header::Absent;
        let numbered = |index: usize| format!("column_{}", index + 1);
        let columns: Vec<(String, bool)> = if has_header {
            // Quotes keep the padding of a name only if the table's column has it too.
            let written = first.fields().map(|(name, _)| known.find_exact(name, 0).map_or(name.trim(), |_| name));
            let names = known.respell(&written.collect::<Vec<_>>()).into_iter().enumerate();
            names.map(|(index, name)| if name.is_empty() { (numbered(index), false) } else { (name, true) }).collect()
        } else if known.all().is_empty() {
            (0..first.len()).map(|index| (numbered(index), true)).collect()
        } else {
            known.all().iter().map(|name| (name.clone(), true)).collect()
        };
        let mut seen = HashSet::new();
        if let Some((name, _)) = columns.iter().find(|(name, _)| !seen.insert(name)) {
            return Err(Error::invalid(format_args!("line {}: the header has {} twice", first.line, shown(name))));
        }

        let pads_after = first.fields().skip(1).all(|(name, quoted)| !quoted && name.starts_with(' '));
        let pads_before = first.fields().take(first.len() - 1).all(|(name, quoted)| !quoted && name.ends_with(' '));
        let pads_delimiters = first.len() > 1 && (pads_after || pads_before);
        Ok(Self {
            file: file.clone(),
            splitter,
            delimiter,
            columns,
            trim: pads_delimiters || file.options().padding == Padding::Trim,
            header_is_quoted: first.is_all_quoted(),
            written_header: first.trimmed().filter(|_| has_header && first.len() > 1).map(str::to_owned).collect(),
            waiting: if has_header { VecDeque::new() } else { [first].into() },
            blank_rows: 0,
            repeated_headers: 0,
            gaps: (0, 0),
        })
    }

    pub(crate) fn header(&self) -> impl Iterator<Item = &str> {
        self.columns.iter().filter(|(_, named)| *named).map(|(name, _)| name.as_str())
    }

    /// Spreadsheets use semicolons where the comma is the decimal mark.
    pub(crate) fn uses_semicolons(&self) -> bool {
        self.delimiter == b';'
    }

    pub(crate) fn for_each_row(mut self, mut visit: impl FnMut(u64, &[Entry<'_>]) -> Result<()>) -> Result<()> {
        let footer_rows = self.file.options().footer_rows;
        let mut record = Record::default();
        let (mut rows, mut has_rounded_id) = (0u64, false);
        loop {
            while self.waiting.len() > footer_rows.unwrap_or(1) {
                record = self.waiting.pop_front().unwrap_or_default();
                visit(record.line, &self.cells(&record)?)?;
                rows += 1;
            }
            if !self.read_row(&mut record)? {
                break;
            }
            if !has_rounded_id && let Some((text, _)) = record.fields().find(|(text, _)| is_rounded_id(text)) {
                has_rounded_id = true;
                let (line, text) = (record.line, shown(text));
                self.file.note(format_args!("line {line}: {text} may be a long id whose digits a spreadsheet dropped"));
            }
            self.waiting.push_back(std::mem::take(&mut record));
        }
        if let Some(last) = self.waiting.front().filter(|_| footer_rows.is_none()) {
            if let Some(kind) = footer_kind(last, self.gaps == (1, last.line)).filter(|_| rows > 0) {
                return Err(Error::invalid(format_args!(
                    "line {} looks like {kind}; leave it out with --footer-rows 1, or keep it with --footer-rows 0",
                    last.line
                )));
            }
            visit(last.line, &self.cells(last)?)?;
        }
        if self.blank_rows > 0 {
            let rows = self.blank_rows;
            self.file.note(format_args!("skipped rows that have no values: {rows} (--keep-blank-rows loads them)"));
        }
        if self.repeated_headers > 0 {
            self.file.note(format_args!("skipped rows that repeat the header: {}", self.repeated_headers));
        }
        Ok(())
    }

    fn read_row(&mut self, record: &mut Record) -> Result<bool> {
        let mut follows_blank = false;
        while self.splitter.read(record)? {
            if record.trimmed().eq(&self.written_header) {
                self.repeated_headers += 1;
                continue;
            }
            // Quotes show that an empty string is meant, unless the file quotes everything.
            let meant = !self.header_is_quoted && record.fields().any(|(_, quoted)| quoted);
            // Only a row of the table's width can be a row of nulls.
            let is_whole = record.len() == self.columns.len();
            if meant || !record.is_blank() || (is_whole && self.file.options().blank_rows == BlankRows::Keep) {
                if follows_blank {
                    self.gaps = (self.gaps.0 + 1, record.line);
                }
                return Ok(true);
            }
            self.blank_rows += u64::from(is_whole);
            follows_blank = true;
        }
        Ok(false)
    }

    fn cells<'a>(&'a self, record: &'a Record) -> Result<Vec<Entry<'a>>> {
        let lacks_named = self.columns.iter().skip(record.len()).any(|(_, named)| *named);
        if lacks_named || record.trimmed().skip(self.columns.len()).any(|text| !text.is_empty()) {
            return Err(self.wrong_width(record));
        }
        let quotes_everything = self.header_is_quoted && record.is_all_quoted();
        let null_texts = &self.file.options().null_texts;
        let mut cells = Vec::with_capacity(self.columns.len());
        for ((name, named), (text, quoted)) in self.columns.iter().zip(record.fields()) {
            let text = if self.trim && !quoted { text.trim() } else { text };
            let is_null = (!quoted || quotes_everything)
                && (text.is_empty() || null_texts.iter().any(|null| null == text.trim()));
            let cell = if is_null { Cell::Null } else { Cell::Field(text) };
            if *named || !cell.is_blank() {
                cells.push((Cow::Borrowed(name.as_str()), cell));
            }
        }
        Ok(cells)
    }

    fn wrong_width(&self, record: &Record) -> Error {
        let (line, found, wanted) = (record.line, record.len(), self.columns.len());
        let start = shown(record.filled().next().unwrap_or_default());
        let delimiter = char::from(self.delimiter);
        let advice = match self.columns.get(found) {
            Some((name, _)) => format!("there is none for column {name} (--footer-rows skips notes below the table)"),
            None => format!("a value with {delimiter:?} in it needs quotes (--delimiter sets another)"),
        };
        Error::invalid(format_args!(
            "line {line}: the row that starts with {start} has {found} of {wanted} fields; {advice}"
        ))
    }
}

pub(crate) fn too_many_columns() -> Error {
    Error::invalid(format_args!("it has more than the limit of {MAX_INPUT_COLUMNS} columns"))
}
