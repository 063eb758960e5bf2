//! Delimited text as rows of named cells.

mod layout;
mod split;

use std::borrow::Cow;
use std::collections::{HashSet, VecDeque};

use sastrugi_spec::limits::MAX_INPUT_COLUMNS;
use sastrugi_spec::{Error, Result};

use self::layout::Layout;
use self::split::{Record, Splitter};
use crate::cell::{Cell, Entry, shown};
use crate::decode::Text;
use crate::names::Names;
use crate::source::InputFile;
use crate::spelling::is_number_or_date;
use crate::{Header, Padding};

const TOTAL_LABELS: [&str; 9] =
    ["total", "totals", "grand total", "subtotal", "sum", "summe", "gesamt", "totale", "totaal"];

/// A CSV file whose header has been read.
pub(crate) struct CsvFile {
    file: InputFile,
    splitter: Splitter,
    delimiter: u8,
    /// Each column's name, and whether the file gave it. A column without one counts only where it has a value.
    columns: Vec<(String, bool)>,
    trim: bool,
    header_is_quoted: bool,
    /// Rows are handed on late, so that the last ones can be told from the rest.
    waiting: VecDeque<Record>,
    blank_rows: u64,
}

impl CsvFile {
    pub(crate) fn open(file: &InputFile, known: &Names) -> Result<Self> {
        let empty = || match file.options().header {
            Header::Line(line) => Error::invalid(format_args!("there is no header on line {line}")),
            _ => Error::invalid("the file is empty"),
        };
        let Layout { delimiter, first_line } = Layout::detect(file, known)?.ok_or_else(empty)?;
        let mut splitter = Splitter::new(Text::open(file.clone())?, delimiter);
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

        let pads_delimiters =
            first.len() > 1 && first.fields().skip(1).all(|(name, quoted)| !quoted && name.starts_with(' '));
        Ok(Self {
            file: file.clone(),
            splitter,
            delimiter,
            columns,
            trim: pads_delimiters || file.options().padding == Padding::Trim,
            header_is_quoted: first.is_all_quoted(),
            waiting: if has_header { VecDeque::new() } else { [first].into() },
            blank_rows: 0,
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
        let mut rows = 0u64;
        loop {
            while self.waiting.len() > footer_rows.unwrap_or(1) {
                record = self.waiting.pop_front().unwrap_or_default();
                visit(record.line, &self.cells(&record)?)?;
                rows += 1;
            }
            if !self.read_row(&mut record)? {
                break;
            }
            self.waiting.push_back(std::mem::take(&mut record));
        }
        if let Some(last) = self.waiting.front().filter(|_| footer_rows.is_none()) {
            if rows > 0 && is_totals(last) {
                return Err(Error::invalid(format_args!(
                    "line {} looks like a row of totals; leave it out with --footer-rows 1, or keep it with \
                     --footer-rows 0",
                    last.line
                )));
            }
            visit(last.line, &self.cells(last)?)?;
        }
        if self.blank_rows > 0 {
            self.file.note(format_args!("skipped rows that have no values: {}", self.blank_rows));
        }
        Ok(())
    }

    fn read_row(&mut self, record: &mut Record) -> Result<bool> {
        while self.splitter.read(record)? {
            // Quotes show that an empty string is meant, unless the file quotes everything.
            let meant = !self.header_is_quoted && record.fields().any(|(_, quoted)| quoted);
            if meant || !record.is_blank() {
                return Ok(true);
            }
            // Only a row of the table's width could have been a row of nulls.
            self.blank_rows += u64::from(record.len() == self.columns.len());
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

fn is_totals(record: &Record) -> bool {
    let mut filled = record.filled();
    let label = filled.next().unwrap_or_default().trim_end_matches(':').to_lowercase();
    TOTAL_LABELS.contains(&label.as_str()) && record.len() > 1 && filled.all(is_number_or_date)
}

pub(crate) fn too_many_columns() -> Error {
    Error::invalid(format_args!("it has more than the limit of {MAX_INPUT_COLUMNS} columns"))
}
