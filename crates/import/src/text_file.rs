//! CSV and JSON Lines files as batches of a table's schema.

use std::collections::HashMap;

use arrow_array::RecordBatch;
use sastrugi_arrow::{StringLayout, to_arrow_schema};
use sastrugi_spec::{Error, Field, FieldId, Result, Schema};

use crate::cell::Entry;
use crate::column::Columns;
use crate::csv::CsvFile;
use crate::import::{BATCH_BYTES, BATCH_ROWS, Emit};
use crate::names::{Names, check_header, note_ignored};
use crate::scalar::{Doubts, Parser};
use crate::source::InputFile;
use crate::spelling::{Evidence, FileHints};
use crate::{InputFormat, json};

/// The rows of a file in either format, each as names and cells.
pub(crate) enum Rows {
    Csv(Box<CsvFile>),
    Json(InputFile),
}

impl Rows {
    pub(crate) fn open(file: &InputFile, format: InputFormat, known: &Names) -> Result<Self> {
        Ok(match format {
            InputFormat::Csv => Self::Csv(Box::new(CsvFile::open(file, known)?)),
            _ => Self::Json(file.clone()),
        })
    }

    pub(crate) fn header(&self) -> Option<Vec<&str>> {
        match self {
            Self::Csv(csv) => Some(csv.header().collect()),
            Self::Json(_) => None,
        }
    }

    pub(crate) fn hints(&self) -> FileHints {
        FileHints::new(matches!(self, Self::Csv(csv) if csv.uses_semicolons()))
    }

    /// Calls `visit` with each row and its line.
    pub(crate) fn for_each(self, visit: impl FnMut(u64, &[Entry<'_>]) -> Result<()>) -> Result<()> {
        match self {
            Self::Csv(csv) => csv.for_each_row(visit),
            Self::Json(file) => json::for_each_row(&file, visit),
        }
    }
}

pub(crate) fn read(file: &InputFile, format: InputFormat, schema: &Schema, emit: &mut Emit<'_>) -> Result<()> {
    let look_ahead = || parse(&file.unreported(), format, schema, Doubts::Ignore, &mut |_| Ok(()));
    parse(file, format, schema, Doubts::LookAhead(Box::new(look_ahead)), emit).map(drop)
}

fn parse<'a>(
    file: &'a InputFile,
    format: InputFormat,
    schema: &'a Schema,
    doubts: Doubts<'a>,
    emit: &mut Emit<'_>,
) -> Result<HashMap<FieldId, Evidence>> {
    let names = Names::new(schema.fields().iter().map(Field::name));
    let rows = Rows::open(file, format, &names)?;
    if let Some(header) = rows.header() {
        check_header(file, &header, &names, schema)?;
    }
    let fields = to_arrow_schema(schema, StringLayout::Plain).fields().clone();
    let mut flush = |columns: &mut Columns| match columns.rows() {
        0 => Ok(()),
        _ => emit(RecordBatch::from(columns.finish(&fields, None).map_err(Error::invalid)?)),
    };

    let is_look_ahead = matches!(doubts, Doubts::Ignore);
    let mut columns = Columns::new(schema.fields());
    let mut parser = Parser::new(file.options(), schema, rows.hints(), doubts);
    // Every column takes room in every row, also where a row does not name it.
    let row_bytes = 8 * schema.all_fields().count();
    let mut bytes = 0;
    let outcome = rows.for_each(|line, entries| {
        parser.line = line;
        columns.push(entries, &mut parser).map_err(|error| match error.field() {
            Some(_) => error,
            None => error.context(format_args!("line {line}")),
        })?;
        bytes += row_bytes + entries.iter().map(|(_, cell)| cell.text().len()).sum::<usize>();
        if columns.rows() >= BATCH_ROWS || bytes >= BATCH_BYTES {
            bytes = 0;
            flush(&mut columns)?;
        }
        Ok(())
    });
    // A fault is for the real pass to report when it gets there. The rows before it may still settle a doubt.
    if is_look_ahead {
        return parser.finish();
    }
    outcome?;
    let evidence = parser.finish()?;
    flush(&mut columns)?;
    columns.ignored().for_each(|name| note_ignored(file, name));
    for field in schema.all_fields() {
        if let Some(sign) = evidence.get(&field.id()).and_then(Evidence::currency) {
            file.note(format_args!("left out the sign {sign} of the amounts in column {}", field.name()));
        }
    }
    Ok(evidence)
}
