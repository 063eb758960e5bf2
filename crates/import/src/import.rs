//! The entry point: files and settings in, a schema or a stream of batches out.

use std::fmt;
use std::io::Read;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use arrow_array::RecordBatch;
use encoding_rs::Encoding;
use futures::stream::{self, BoxStream, Stream, StreamExt};
use sastrugi_spec::{Error, ErrorKind, FormatVersion, Result, Schema, Type};
use tokio::sync::mpsc;

use crate::infer::Inference;
use crate::options::Options;
use crate::source::{InputFile, Pass, Source};
use crate::{BlankRows, DateOrder, DecimalMark, Header, ImportReport, InputFormat, Padding, Quoting, UnknownColumns};
use crate::{parquet_file, text_file};

pub(crate) const BATCH_ROWS: usize = 16_384;
pub(crate) const BATCH_BYTES: usize = 16 << 20;

/// Takes each batch, and fails once nobody wants more.
pub(crate) type Emit<'a> = dyn FnMut(RecordBatch) -> Result<()> + 'a;

/// Files to read as rows of a table. The [crate's front page](crate) has an example.
///
/// The files may differ in format, and text may be compressed with gzip or zstd. Memory does not grow with their size.
/// No setting is needed unless an error asks for it.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Import {
    sources: Vec<Arc<Source>>,
    options: Options,
    report: ImportReport,
    error: Option<Error>,
}

impl Import {
    /// An import with no files yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a local file.
    pub fn file(mut self, path: impl AsRef<Path>) -> Self {
        self.sources.push(Arc::new(Source::path(path.as_ref())));
        self
    }

    /// Adds a pipe, such as standard input, which messages call `name`. It is first copied to a temporary file.
    pub fn reader(mut self, name: impl Into<String>, reader: impl Read + Send + 'static) -> Self {
        self.sources.push(Arc::new(Source::reader(name.into(), Box::new(reader))));
        self
    }

    /// Sets the format of every file. By default, a file's first bytes and its extension tell.
    pub fn input_format(mut self, format: InputFormat) -> Self {
        self.options.format = Some(format);
        self
    }

    /// Sets the encoding of text that has no byte-order mark, such as `windows-1252` or `shift_jis`.
    pub fn encoding(mut self, label: &str) -> Self {
        self.options.encoding = Encoding::for_label_no_replacement(label.as_bytes());
        match self.options.encoding {
            Some(_) => self,
            None => self.fail(format_args!("{label:?} is not a known encoding; try windows-1252, shift_jis or gbk")),
        }
    }

    /// Sets the ASCII character between CSV fields. By default, it is found among comma, semicolon, tab and bar.
    pub fn delimiter(mut self, delimiter: char) -> Self {
        self.options.delimiter = u8::try_from(delimiter).ok().filter(|d| d.is_ascii() && !b"\"\r\n".contains(d));
        match self.options.delimiter {
            Some(_) => self,
            None => self.fail(format_args!("the delimiter {delimiter:?} must be ASCII, and not a quote or a line end")),
        }
    }

    /// Says how CSV files quote their fields.
    pub fn quoting(mut self, quoting: Quoting) -> Self {
        self.options.quoting = quoting;
        self
    }

    /// Says where CSV files name their columns.
    pub fn header(mut self, header: Header) -> Self {
        self.options.header = header;
        self
    }

    /// Leaves out the last rows of each CSV file. Unless this is set, a last row that looks like a footer is an error.
    pub fn footer_rows(mut self, count: usize) -> Self {
        self.options.footer_rows = Some(count);
        self
    }

    /// Says what becomes of CSV rows that have no values.
    pub fn blank_rows(mut self, choice: BlankRows) -> Self {
        self.options.blank_rows = choice;
        self
    }

    /// Says what becomes of spaces around CSV strings.
    pub fn padding(mut self, padding: Padding) -> Self {
        self.options.padding = padding;
        self
    }

    /// Adds a CSV field, such as `NA`, that stands for null as an empty field does.
    pub fn null(mut self, text: impl Into<String>) -> Self {
        self.options.null_texts.push(text.into());
        self
    }

    /// Settles dates such as 03/04/2024, and lets years of two digits stand for 1969 to 2068.
    pub fn date_order(mut self, order: DateOrder) -> Self {
        self.options.date_order = Some(order);
        self
    }

    /// Settles numbers such as 1,200.
    pub fn decimal_mark(mut self, mark: DecimalMark) -> Self {
        self.options.decimal_mark = Some(mark);
        self
    }

    /// Says what becomes of columns that the table does not have.
    pub fn unknown_columns(mut self, choice: UnknownColumns) -> Self {
        self.options.unknown_columns = choice;
        self
    }

    /// Gives a column this type in [`infer_schema`](Self::infer_schema), whatever its values suggest.
    pub fn column_type(mut self, name: impl Into<String>, ty: Type) -> Self {
        self.options.column_types.push((name.into(), ty));
        self
    }

    /// Sets the format version that [`infer_schema`](Self::infer_schema) chooses types for, which is 2 by default.
    ///
    /// Below version 3, a Parquet file's nanosecond timestamps become microsecond ones, if none loses a digit.
    pub fn format_version(mut self, version: FormatVersion) -> Self {
        self.options.format_version = Some(version);
        self
    }

    /// Progress and notes, which keep changing while the import runs.
    pub fn report(&self) -> ImportReport {
        self.report.clone()
    }

    /// A schema that holds every row of every file. This reads text files to the end, and Parquet files' footers.
    ///
    /// A text column gets the first of `boolean`, `long`, `double`, `decimal`, `date`, `time`, a timestamp type and
    /// `string` that loses nothing of its values, so ids such as 007 stay strings. Amounts that share a currency sign
    /// are numbers, and a [note](ImportReport::notes) tells of the sign.
    ///
    /// # Errors
    /// If a file cannot be read, or is ambiguous.
    pub fn infer_schema(&self) -> impl Future<Output = Result<Schema>> + Send + use<> {
        let import = self.clone();
        async move {
            let caller = Arc::new(());
            let pass = import.pass(&caller);
            let work = tokio::task::spawn_blocking(move || {
                let mut inference = Inference::default();
                import.for_each_file(&pass, |file| inference.add_file(file))?;
                inference.finish(&pass)
            });
            work.await.map_err(stopped)?
        }
    }

    /// The rows of the files, in order, as batches of `schema`. Columns are matched by name.
    ///
    /// The stream ends with an error at the first value that does not fit, naming its file, column, and line or row.
    /// Keep the batches only if it ends without one: a late row can show that earlier ones were ambiguous.
    pub fn read(&self, schema: &Schema) -> ImportStream {
        let (import, schema) = (self.clone(), schema.clone());
        let start = async move {
            let caller = Arc::new(());
            let pass = import.pass(&caller);
            let (sender, receiver) = mpsc::channel(2);
            let work = tokio::task::spawn_blocking(move || {
                let mut emit = |batch: RecordBatch| {
                    pass.report.add_rows(batch.num_rows());
                    sender.blocking_send(batch).map_err(stopped)
                };
                import.for_each_file(&pass, |file| match file.format()? {
                    InputFormat::Parquet => parquet_file::read(file, &schema, &mut emit),
                    format => text_file::read(file, format, &schema, &mut emit),
                })
            });
            stream::try_unfold((receiver, work, caller), |(mut receiver, work, caller)| async move {
                match receiver.recv().await {
                    Some(batch) => Ok(Some((batch, (receiver, work, caller)))),
                    None => work.await.map_err(stopped)?.map(|()| None),
                }
            })
        };
        ImportStream(stream::once(start).flatten().fuse().boxed())
    }

    fn fail(mut self, message: fmt::Arguments<'_>) -> Self {
        self.error.get_or_insert_with(|| Error::invalid(message));
        self
    }

    fn pass(&self, caller: &Arc<()>) -> Pass {
        Pass { options: Arc::new(self.options.clone()), report: self.report.clone(), caller: Arc::downgrade(caller) }
    }

    fn for_each_file(&self, pass: &Pass, mut visit: impl FnMut(&InputFile) -> Result<()>) -> Result<()> {
        if let Some(error) = &self.error {
            return Err(error.clone());
        }
        // The name goes in front even where the message happens to contain it.
        let named = |source: &Source, error: Error| error.context(source.name()).with_file(source.name());
        // A file that is missing is found before any work is done on the others.
        let sizes = self.sources.iter().map(|source| Ok(source.open(pass).map_err(|e| named(source, e))?.size()));
        pass.report.start_pass(sizes.sum::<Result<u64>>()?);
        for source in &self.sources {
            // The Parquet decoder panics on some damaged files.
            let outcome = catch_unwind(AssertUnwindSafe(|| visit(&source.open(pass)?)));
            outcome.unwrap_or_else(|_| Err(Error::invalid("it is damaged"))).map_err(|error| named(source, error))?;
        }
        Ok(())
    }
}

fn stopped(cause: impl fmt::Display) -> Error {
    Error::new(ErrorKind::Unavailable, format_args!("the import was stopped: {cause}"))
}

/// The batches of an [`Import`]. Reading starts at the first poll, on a thread of its own, and stops on drop.
#[must_use]
pub struct ImportStream(BoxStream<'static, Result<RecordBatch>>);

impl Stream for ImportStream {
    type Item = Result<RecordBatch>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.0.poll_next_unpin(context)
    }
}

impl fmt::Debug for ImportStream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ImportStream").finish_non_exhaustive()
    }
}
