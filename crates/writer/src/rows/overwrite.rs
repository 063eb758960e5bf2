//! Replacing some of a table's rows with new ones.

use std::fmt;
use std::sync::Arc;

use arrow_array::RecordBatch;
use futures::future::BoxFuture;
use futures::stream::BoxStream;
use futures::{Stream, TryStreamExt};
use sastrugi_arrow::{ConformByName, evaluate_filter};
use sastrugi_catalog::Table;
use sastrugi_spec::expr::{BoundExpr, Filter};
use sastrugi_spec::table::Operation;
use sastrugi_spec::{Error, Result, Schema};

use super::change::RowChange;
use super::edit::DeleteAll;
use super::partitions::DeletePartitions;
use super::settings::{Choices, Mode, row_steps};
use super::traced;
use crate::input::{compute_each, with_our_errors};
use crate::snapshot::{REPLACE_PARTITIONS, SnapshotOptions};

/// Replaces all of a table's rows, those within a [filter](Self::filter), or those of the
/// [partitions that the input has](Self::dynamic_partitions), in one snapshot. It runs when awaited, and gives the next
/// [`Table`].
///
/// Batches are written as for an [`Append`](crate::Append), and old rows go as in a copy-on-write
/// [`Delete`](crate::Delete): a file that is replaced only in part is rewritten.
///
/// # Errors
/// Those of [`Append`](crate::Append), and:
/// - [`InvalidInput`](sastrugi_spec::ErrorKind::InvalidInput), naming the row, for a new row outside the filter.
/// - [`Conflict`](sastrugi_spec::ErrorKind::Conflict) if a commit since this version of the table has added or deleted
///   rows that may be among the replaced ones. With [`Isolation::Snapshot`](crate::Isolation), added rows just stay.
///
/// ```
/// # use std::sync::Arc;
/// # use arrow_array::{ArrayRef, Int64Array, RecordBatch};
/// use sastrugi_reader::TableScanExt;
/// use sastrugi_writer::Overwrite;
///
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let (_warehouse, table) = sastrugi_testkit::orders().await;
/// let batch = RecordBatch::try_from_iter([("id", Arc::new(Int64Array::from(vec![7])) as ArrayRef)])?;
/// let table = Overwrite::new(&table, [batch]).filter("id > 1").await?;
/// assert_eq!(table.scan().count().await?, 2);
/// # Ok(()) }
/// ```
#[must_use = "an overwrite does nothing until it is awaited"]
pub struct Overwrite<'a> {
    table: Table,
    batches: BoxStream<'a, Result<RecordBatch>>,
    filter: Option<Filter>,
    is_dynamic: bool,
    options: SnapshotOptions,
    choices: Choices,
}

impl<'a> Overwrite<'a> {
    /// An overwrite of the whole table with batches that are at hand.
    pub fn new(table: &Table, batches: impl IntoIterator<Item = RecordBatch, IntoIter: Send + 'a>) -> Self {
        Self::from_stream(table, futures::stream::iter(batches.into_iter().map(Ok::<_, Error>)))
    }

    /// An overwrite of the whole table with all that a stream yields, in bounded memory.
    pub fn from_stream<E>(table: &Table, batches: impl Stream<Item = Result<RecordBatch, E>> + Send + 'a) -> Self
    where
        E: Into<Box<dyn std::error::Error + Send + Sync>>,
    {
        Self {
            table: table.clone(),
            batches: with_our_errors(batches),
            filter: None,
            is_dynamic: false,
            options: SnapshotOptions::default(),
            choices: Choices::default(),
        }
    }

    /// Replaces only the rows for which `filter` is true, and every earlier filter too. It must be true of each new
    /// row, so that running the overwrite again gives the same table.
    pub fn filter(mut self, filter: impl Into<Filter>) -> Self {
        self.filter = Some(self.filter.unwrap_or_default().and(filter));
        self
    }

    /// Replaces only the partitions, under the default spec, that the input has rows for. No rows replace nothing.
    ///
    /// Files of other specs lose exactly the rows that would now belong to those partitions.
    pub fn dynamic_partitions(mut self) -> Self {
        self.is_dynamic = true;
        self
    }

    row_steps!();

    async fn run(self) -> Result<Table> {
        let Self { table, batches, filter, is_dynamic, options, choices } = self;
        if is_dynamic && filter.is_some() {
            return Err(Error::invalid("an overwrite takes either a filter or dynamic partitions"));
        }
        let schema = table.metadata().current_schema();
        let filter = filter.unwrap_or_default();
        let mut batches = within(batches, filter.bind(schema)?, schema);
        if let Some(replayed) = options.replayed(&table).await? {
            return Ok(replayed);
        }
        let mut change = RowChange::new(&table, &options, choices.with_mode(Mode::CopyOnWrite))?;
        let inserted = async {
            while let Some(batch) = batches.try_next().await? {
                change.insert(batch).await?;
            }
            Ok(())
        };
        let inserted = inserted.await;
        replace_rows(change, inserted, (!is_dynamic).then_some(filter)).await
    }
}

/// Commits what `change` has `inserted` in place of the rows of `filter`, or with none, of the new rows' partitions.
pub(super) async fn replace_rows(mut change: RowChange, inserted: Result<()>, filter: Option<Filter>) -> Result<Table> {
    let metadata = change.table().metadata().clone();
    let (spec, mut replaced) = (metadata.default_spec(), Vec::new());
    let work = async {
        inserted?;
        let files = change.end_files().await?;
        if let Some(filter) = &filter {
            return change.edit(filter, Arc::new(DeleteAll)).await;
        }
        let partitions = files.iter().map(|file| file.partition().clone()).collect();
        let edit = DeletePartitions { spec: spec.clone(), partitions };
        replaced.extend(edit.partitions.iter().map(|partition| (spec.id(), partition.clone())));
        change.edit(&edit.filter(metadata.current_schema()).into(), Arc::new(edit)).await
    };
    let work = work.await;
    let describe = |commit: crate::ChangeFiles| match filter {
        None => commit.read_partitions(replaced).snapshot_property(REPLACE_PARTITIONS, "true"),
        Some(filter) => commit.read_filter(filter),
    };
    change.commit(work, |commit| describe(commit).operation(Operation::Overwrite)).await
}

/// The batches, up to an error for the first row of which `filter` is not true.
fn within<'a>(
    batches: BoxStream<'a, Result<RecordBatch>>,
    filter: BoundExpr,
    schema: &Schema,
) -> BoxStream<'a, Result<RecordBatch>> {
    if filter == BoundExpr::True {
        return batches;
    }
    let shared = Arc::new((ConformByName::new(schema), schema.clone(), filter));
    compute_each(batches, move |batch, rows_before| {
        let (conform, schema, filter) = &*shared;
        let batch = conform.conform(&batch, rows_before)?;
        let inside = evaluate_filter(filter, schema, &batch)?;
        match (!inside.values()).set_indices().next().map(|row| rows_before + row as u64 + 1) {
            Some(row) => Err(Error::invalid(format_args!("row {row} is outside the filter {filter}"))),
            None => Ok(batch),
        }
    })
}

impl<'a> IntoFuture for Overwrite<'a> {
    type Output = Result<Table>;
    type IntoFuture = BoxFuture<'a, Result<Table>>;

    fn into_future(self) -> Self::IntoFuture {
        traced("overwrite", self.table.clone(), self.run())
    }
}

impl fmt::Debug for Overwrite<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Overwrite").field("table", &self.table).field("filter", &self.filter).finish_non_exhaustive()
    }
}
