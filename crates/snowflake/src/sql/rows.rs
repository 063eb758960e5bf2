//! A statement's result, as the caller sees it.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use arrow_array::{Array, RecordBatch};
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_schema::SchemaRef;
use futures::stream::BoxStream;
use futures::{Stream, StreamExt, TryStreamExt};
use sastrugi_spec::{Error, Result};

use super::result::{Decoder, Decoding, ResultSet};

/// The rows of a finished statement, as a stream of Arrow batches that all have one schema.
///
/// Chunks are fetched a few ahead of the reader, and come in order. The stream ends after an error.
#[must_use = "rows are fetched only as the stream is read"]
pub struct Rows {
    schema: SchemaRef,
    query_id: Option<String>,
    total: Option<u64>,
    batches: BoxStream<'static, Result<RecordBatch>>,
}

impl Rows {
    pub(super) fn new(result: ResultSet, decoding: Decoding) -> Self {
        let decoder = Decoder::new(&result.columns, decoding);
        let (schema, query_id, total) = (decoder.schema().clone(), result.query_id.clone(), result.total);
        Self { schema, query_id, total, batches: result.into_batches(decoder) }
    }

    /// The schema of every batch, which is known even if there is none.
    pub fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    /// The id by which the query history knows the statement.
    pub fn query_id(&self) -> Option<&str> {
        self.query_id.as_deref()
    }

    /// How many rows the whole result has, if Snowflake said.
    pub fn total_rows(&self) -> Option<u64> {
        self.total
    }

    /// Reads all rows into memory as text: for `SHOW`, `DESCRIBE` and other small results.
    ///
    /// Dates and times are in ISO 8601, and bytes in hex.
    pub async fn into_text(mut self) -> Result<Vec<TextRow>> {
        let names: Arc<[String]> = self.schema.fields().iter().map(|field| field.name().clone()).collect();
        let mut rows = Vec::new();
        while let Some(batch) = self.try_next().await? {
            let mut columns =
                batch.columns().iter().map(|it| texts(it).map(Vec::into_iter)).collect::<Result<Vec<_>>>()?;
            let next_row = |_| columns.iter_mut().map(|column| column.next().flatten()).collect();
            rows.extend((0..batch.num_rows()).map(next_row).map(|values| TextRow { names: names.clone(), values }));
        }
        Ok(rows)
    }

    pub(super) async fn into_outcome(self) -> Result<Outcome> {
        let query_id = self.query_id.clone();
        let names = self.schema.fields().iter().map(|field| field.name().to_ascii_lowercase());
        let counts: Vec<String> = names.filter(|name| name.starts_with("number of rows ")).collect();
        if counts.is_empty() {
            return Ok(Outcome { query_id, rows_affected: None });
        }
        let rows = self.into_text().await?;
        let each = rows.iter().flat_map(|row| counts.iter().filter_map(|name| row.get(name)?.parse::<u64>().ok()));
        Ok(Outcome { query_id, rows_affected: each.reduce(u64::saturating_add) })
    }
}

fn texts(column: &dyn Array) -> Result<Vec<Option<String>>> {
    let formatter = ArrayFormatter::try_new(column, &FormatOptions::default()).map_err(Error::invalid)?;
    let text = |row| column.is_valid(row).then(|| formatter.value(row).try_to_string()).transpose();
    (0..column.len()).map(text).collect::<Result<_, _>>().map_err(Error::invalid)
}

impl Stream for Rows {
    type Item = Result<RecordBatch>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.batches.poll_next_unpin(context)
    }
}

impl fmt::Debug for Rows {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Rows").field("query_id", &self.query_id).field("total", &self.total).finish_non_exhaustive()
    }
}

/// One row of a result, as text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TextRow {
    names: Arc<[String]>,
    values: Vec<Option<String>>,
}

impl TextRow {
    /// The value in the column of this name, in any case. `None` if it is NULL, or there is no such column.
    pub fn get(&self, column: &str) -> Option<&str> {
        let exact = self.names.iter().position(|name| name == column);
        self.at(exact.or_else(|| self.names.iter().position(|name| name.eq_ignore_ascii_case(column)))?)
    }

    /// The value in the column at `index`, counted from 0. `None` if it is NULL, or there is no such column.
    pub fn at(&self, index: usize) -> Option<&str> {
        self.values.get(index)?.as_deref()
    }
}

/// What a statement did.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outcome {
    query_id: Option<String>,
    rows_affected: Option<u64>,
}

impl Outcome {
    /// The id by which the query history knows the statement.
    pub fn query_id(&self) -> Option<&str> {
        self.query_id.as_deref()
    }

    /// The rows inserted, updated and deleted, for a statement that counts them.
    pub fn rows_affected(&self) -> Option<u64> {
        self.rows_affected
    }
}
