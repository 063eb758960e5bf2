//! Batches in each output format.

mod destination;
mod grid;
#[cfg(feature = "sql")]
mod plain;
mod render;

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;

use arrow_ipc::writer::StreamWriter;
use clap::{Args, ValueEnum};
use futures::TryStreamExt;
use parquet::arrow::ArrowWriter;
use parquet::basic::{Compression, ZstdLevel};
use parquet::errors::ParquetError;
use parquet::file::properties::WriterProperties;
use sastrugi::arrow::array::RecordBatch;
use sastrugi::arrow::schema::{ArrowError, SchemaRef};
use sastrugi::reader::BatchStream;

pub(crate) use self::destination::Destination;
pub(crate) use self::grid::{Align, Grid};
#[cfg(feature = "sql")]
pub(crate) use self::plain::Plain;
use self::render::{Column, write_json_object};
use crate::failure::{Failure, Outcome};
use crate::interrupt::Interrupt;
use crate::terminal::escape;

const ROW_GROUP_BYTES: usize = 128 << 20;

#[derive(Args)]
pub(crate) struct OutputArguments {
    /// arrow is an IPC stream; null decodes every row and prints only their number [default: by --output's
    /// extension, or table]
    #[arg(long)]
    format: Option<Format>,
    /// Write to this file, which appears only when it is complete
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum Format {
    Table,
    Csv,
    #[value(alias = "ndjson")]
    Jsonl,
    #[value(alias = "arrows")]
    Arrow,
    Parquet,
    Null,
}

impl Format {
    pub(crate) fn is_text(self) -> bool {
        matches!(self, Self::Table | Self::Csv | Self::Jsonl)
    }
}

impl OutputArguments {
    fn file(&self) -> Option<&PathBuf> {
        self.output.as_ref().filter(|path| path.as_os_str() != "-")
    }

    pub(crate) fn is_file(&self) -> bool {
        self.file().is_some()
    }

    pub(crate) fn format(&self) -> Outcome<Format> {
        let format = match (self.format, self.file()) {
            (Some(format), _) => format,
            (None, None) => Format::Table,
            (None, Some(path)) => {
                let extension = path.extension().unwrap_or_default().to_string_lossy();
                let unknown = |_| Failure::Usage(format!("say with --format what to write to {}", path.display()));
                Format::from_str(&extension, true).map_err(unknown)?
            }
        };
        if matches!(format, Format::Arrow | Format::Parquet) && !self.is_file() && io::stdout().is_terminal() {
            return Err(Failure::Usage("this format is binary; pipe it, or name a file with --output".to_owned()));
        }
        Ok(format)
    }

    /// Ctrl-C removes an unfinished file. Without one it is left to end the process, even while that waits on a pipe.
    pub(crate) async fn unless_interrupted(&self, work: impl Future<Output = Outcome>) -> Outcome {
        if self.is_file() { Interrupt::watch()?.unless_signalled(work).await } else { work.await }
    }

    pub(crate) async fn write_all(&self, mut batches: BatchStream) -> Outcome {
        self.unless_interrupted(async {
            let mut output = Output::new(self.format()?, self.destination()?, batches.schema())?;
            while let Some(batch) = batches.try_next().await? {
                output.write(&batch)?;
            }
            output.finish()
        })
        .await
    }

    pub(crate) fn destination(&self) -> Outcome<Destination> {
        self.file().map_or_else(|| Ok(Destination::stdout()), |path| Destination::file(path))
    }
}

/// Rows on their way out. A result without rows still has its header or schema.
pub(crate) enum Output {
    Table(Vec<Column>, Grid, Destination),
    Csv(Vec<Column>, Destination),
    Jsonl(Vec<Column>, Destination),
    Arrow(Box<StreamWriter<Destination>>),
    Parquet(Box<ArrowWriter<Destination>>),
    Null(u64, Destination),
}

impl Output {
    pub(crate) fn new(format: Format, mut out: Destination, schema: SchemaRef) -> Outcome<Self> {
        let columns = || Column::of_fields(schema.fields());
        Ok(match format {
            Format::Table => {
                let columns = columns()?;
                let align = |column: &Column| if column.is_number() { Align::Right } else { Align::Left };
                let grid = Grid::new(columns.iter().map(|column| (column.name(), align(column))), "row", &out);
                Self::Table(columns, grid, out)
            }
            Format::Csv => {
                let columns = columns()?;
                for (index, column) in columns.iter().enumerate() {
                    write_csv_field(index, Some(column.name()), &mut out)?;
                }
                writeln!(out)?;
                Self::Csv(columns, out)
            }
            Format::Jsonl => Self::Jsonl(columns()?, out),
            Format::Arrow => Self::Arrow(Box::new(StreamWriter::try_new(out, &schema)?)),
            Format::Parquet => {
                let properties = WriterProperties::builder().set_compression(Compression::ZSTD(ZstdLevel::default()));
                Self::Parquet(Box::new(ArrowWriter::try_new(out, schema, Some(properties.build()))?))
            }
            Format::Null => Self::Null(0, out),
        })
    }

    /// Whether rows appear on the terminal, where a progress bar would be in their way.
    pub(crate) fn shows_rows(&self) -> bool {
        matches!(self, Self::Table(.., out) | Self::Csv(_, out) | Self::Jsonl(_, out) if out.is_terminal())
    }

    pub(crate) fn write(&mut self, batch: &RecordBatch) -> Outcome {
        let mut text = String::new();
        match self {
            Self::Table(columns, grid, out) => {
                for row in 0..batch.num_rows() {
                    let cells = columns
                        .iter()
                        .zip(batch.columns())
                        .map(|(column, array)| Ok(column.text(array, row, &mut text)?.map(str::to_owned)));
                    grid.push(cells.collect::<Outcome<_>>()?, out)?;
                }
                grid.flush(out)?;
            }
            Self::Csv(columns, out) => {
                for row in 0..batch.num_rows() {
                    for (index, (column, array)) in columns.iter().zip(batch.columns()).enumerate() {
                        write_csv_field(index, column.text(array, row, &mut text)?, out)?;
                    }
                    out.write_all(b"\n")?;
                }
                out.flush()?;
            }
            Self::Jsonl(columns, out) => {
                for row in 0..batch.num_rows() {
                    text.clear();
                    write_json_object(columns, batch.columns(), row, &mut text)?;
                    out.write_json_line(&text)?;
                }
                out.flush()?;
            }
            Self::Arrow(writer) => writer.write(batch)?,
            Self::Parquet(writer) => {
                writer.write(batch)?;
                if writer.memory_size() > ROW_GROUP_BYTES {
                    writer.flush()?;
                }
            }
            Self::Null(rows, _) => *rows += batch.num_rows() as u64,
        }
        Ok(())
    }

    pub(crate) fn finish(self) -> Outcome {
        self.end()?.finish()
    }

    /// Ends the result, and leaves the destination open for another.
    pub(crate) fn end(self) -> Outcome<Destination> {
        Ok(match self {
            Self::Table(_, grid, mut out) => {
                grid.finish(&mut out)?;
                out
            }
            Self::Csv(_, out) | Self::Jsonl(_, out) => out,
            Self::Arrow(writer) => writer.into_inner()?,
            Self::Parquet(mut writer) => {
                // `into_inner` would report a closed pipe as text, which cannot be told from other failures.
                writer.finish()?;
                std::mem::replace(writer.inner_mut(), Destination::stdout())
            }
            Self::Null(rows, mut out) => {
                writeln!(out, "{rows}")?;
                out
            }
        })
    }
}

/// Each row as a JSON object.
#[cfg(feature = "sql")]
pub(crate) fn json_objects(batch: &RecordBatch) -> sastrugi::Result<Vec<String>> {
    let columns = Column::of_fields(batch.schema().fields())?;
    let object = |row| {
        let mut json = String::new();
        write_json_object(&columns, batch.columns(), row, &mut json).map(|()| json)
    };
    (0..batch.num_rows()).map(object).collect()
}

/// Null is an empty field, and the empty string is `""`.
fn write_csv_field(index: usize, text: Option<&str>, out: &mut Destination) -> io::Result<()> {
    if index > 0 {
        out.write_all(b",")?;
    }
    let Some(text) = text else { return Ok(()) };
    let text = if out.is_terminal() { escape(text) } else { text.into() };
    let is_padded = text.starts_with(char::is_whitespace)
        || text.starts_with(['\u{feff}', '\u{1a}'])
        || text.ends_with(char::is_whitespace);
    // Other delimiters are quoted too, for readers that work the delimiter out.
    if text.is_empty() || is_padded || text.bytes().any(|byte| b",\"\n\r;\t|".contains(&byte)) {
        write!(out, "\"{}\"", text.replace('"', "\"\""))
    } else {
        out.write_all(text.as_bytes())
    }
}

impl From<ArrowError> for Failure {
    fn from(error: ArrowError) -> Self {
        match error {
            ArrowError::IoError(_, error) => error.into(),
            other => io::Error::other(other).into(),
        }
    }
}

impl From<ParquetError> for Failure {
    fn from(error: ParquetError) -> Self {
        let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
        let kind = causes.filter_map(|cause| cause.downcast_ref()).map(io::Error::kind).next();
        io::Error::new(kind.unwrap_or(io::ErrorKind::Other), error).into()
    }
}
