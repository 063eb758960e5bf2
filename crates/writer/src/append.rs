//! Adding rows to a table.

use std::fmt;

use arrow_array::RecordBatch;
use futures::future::BoxFuture;
use futures::stream::BoxStream;
use futures::{Stream, StreamExt};
use sastrugi_catalog::Table;
use sastrugi_spec::{Error, Result};

use crate::ChangeFiles;
use crate::data::{DEFAULT_MEMORY_BUDGET, DataWriter};
use crate::input::with_our_errors;
use crate::operation::in_span;
use crate::snapshot::{SnapshotOptions, snapshot_steps};

/// Writes batches to a table and commits them as one snapshot. It runs when awaited, and gives the next [`Table`].
///
/// Batches are matched to the table by name, as [`ConformByName`](sastrugi_arrow::ConformByName) describes, and written
/// by a [`DataWriter`]. Either every row is committed or none is; no rows make an empty snapshot. If others
/// commit first, it is [retried](crate#commits) on top of them without writing its data again.
///
/// # Errors
/// - [`InvalidInput`](sastrugi_spec::ErrorKind::InvalidInput), with the column and the row, if the input does not fit.
/// - [`Unsupported`](sastrugi_spec::ErrorKind::Unsupported) for a table that is read-only, encrypted, or partitioned
///   by an unknown transform.
/// - [`Conflict`](sastrugi_spec::ErrorKind::Conflict) only if another commit has brought a required column that the rows
///   may lack, as replacing the table can.
/// - [`RetriesExhausted`](sastrugi_spec::ErrorKind::RetriesExhausted) if the catalog kept refusing.
/// - [`CommitStateUnknown`](sastrugi_spec::ErrorKind::CommitStateUnknown) if the rows may or may not be in the table.
///   Only then are the files kept; after any other error the table is unchanged and they are removed.
///
/// ```
/// # use std::sync::Arc;
/// # use arrow_array::{ArrayRef, Int64Array, RecordBatch};
/// # use sastrugi_spec::{Field, Schema, Type};
/// use sastrugi_writer::Append;
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let warehouse = sastrugi_testkit::Warehouse::new().await;
/// # let table = warehouse.create(warehouse.request("ids", Schema::new([Field::required(1, "id", Type::Long)])?)).await;
/// let batch = RecordBatch::try_from_iter([("id", Arc::new(Int64Array::from(vec![1, 2])) as ArrayRef)])?;
/// let table = Append::new(&table, [batch]).branch("audit").snapshot_property("job", "nightly").await?;
///
/// let snapshot = table.metadata().snapshot_by_ref("audit").ok_or("no branch")?;
/// assert_eq!(snapshot.summary().get("job"), Some("nightly"));
/// assert_eq!(snapshot.summary().count("total-records"), Some(2));
/// # Ok(())
/// # }
/// ```
#[must_use = "an append does nothing until it is awaited"]
pub struct Append<'a> {
    table: Table,
    batches: BoxStream<'a, Result<RecordBatch>>,
    options: SnapshotOptions,
    memory_budget: usize,
}

impl<'a> Append<'a> {
    /// An append of batches that are at hand.
    ///
    /// The iterator is advanced on the async runtime, so one that reads or computes belongs in a stream instead.
    pub fn new(table: &Table, batches: impl IntoIterator<Item = RecordBatch, IntoIter: Send + 'a>) -> Self {
        Self::from_stream(table, futures::stream::iter(batches.into_iter().map(Ok::<_, Error>)))
    }

    /// An append of all that a stream yields, in bounded memory. An error in the stream ends it, and commits nothing.
    pub fn from_stream<E>(table: &Table, batches: impl Stream<Item = Result<RecordBatch, E>> + Send + 'a) -> Self
    where
        E: Into<Box<dyn std::error::Error + Send + Sync>>,
    {
        Self {
            table: table.clone(),
            batches: with_our_errors(batches),
            options: SnapshotOptions::default(),
            memory_budget: DEFAULT_MEMORY_BUDGET,
        }
    }

    snapshot_steps!();

    /// Sets the writer's [memory budget](DataWriter::memory_budget).
    pub fn memory_budget(mut self, bytes: usize) -> Self {
        self.memory_budget = bytes;
        self
    }

    async fn run(mut self) -> Result<Table> {
        self.options.check(&self.table)?;
        if let Some(table) = self.options.replayed(&self.table).await? {
            return Ok(table);
        }
        let mut writer = DataWriter::new(&self.table).memory_budget(self.memory_budget);
        while let Some(batch) = self.batches.next().await {
            match batch {
                Ok(batch) => writer.write_rows(batch).await?,
                Err(error) => {
                    writer.abort().await;
                    return Err(error);
                }
            }
        }
        let change = ChangeFiles::new(&self.table).options(self.options).add(writer.finish_files().await?);
        let files = writer.uncommitted().clone();
        change.without_duplicate_check().run_with(&files).await
    }
}

impl<'a> IntoFuture for Append<'a> {
    type Output = Result<Table>;
    type IntoFuture = BoxFuture<'a, Result<Table>>;

    fn into_future(self) -> Self::IntoFuture {
        in_span(tracing::info_span!("append", table = %self.table), "append to", self.table.clone(), self.run())
    }
}

impl fmt::Debug for Append<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Append").field("table", &self.table).field("options", &self.options).finish_non_exhaustive()
    }
}
