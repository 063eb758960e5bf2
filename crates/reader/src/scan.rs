//! The scan builder.

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use futures::{StreamExt, TryStreamExt};
use sastrugi_arrow::{StringLayout, to_arrow_schema};
use sastrugi_catalog::{ScanPlanning, Table};
use sastrugi_spec::expr::Filter;
use sastrugi_spec::table::Revision;
use sastrugi_spec::{ColumnPath, Error, Result, SnapshotId};
use sastrugi_storage::internal::CORES;
use tracing::Instrument;

use crate::pipeline::{self, Order};
use crate::plan::BoundScan;
use crate::{BatchStream, ScanMetrics, TaskReader, TaskStream};

/// More threads than this would only wait on each other.
const MAX_CONCURRENCY: usize = 4096;

/// A read of one snapshot of a table: chosen columns of the rows that match a filter, with deletes applied.
///
/// No step fails. A mistake in one is reported by the call that ends the chain: [`stream`](Self::stream),
/// [`collect`](Self::collect), [`count`](Self::count) or [`plan`](Self::plan). Those need a Tokio runtime.
///
/// ```
/// use futures::TryStreamExt;
/// use sastrugi_reader::Scan;
///
/// # #[tokio::main] async fn main() -> sastrugi_spec::Result<()> {
/// # let (_warehouse, table) = sastrugi_testkit::orders().await;
/// let mut batches = Scan::new(&table).select(["id", "total"]).filter("total > 100").stream().await?;
/// let mut rows = 0;
/// while let Some(batch) = batches.try_next().await? {
///     rows += batch.num_rows();
/// }
/// assert_eq!(rows, 2);
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
#[must_use = "a scan does nothing until it is streamed, collected, counted or planned"]
pub struct Scan {
    table: Table,
    columns: Option<Vec<ColumnPath>>,
    filter: Filter,
    revision: Result<Option<Revision>>,
    limit: Option<u64>,
    concurrency: Option<usize>,
    order: Order,
    planning: Option<ScanPlanning>,
    reader: TaskReader,
}

impl Scan {
    /// A scan of every column and row of the table's current snapshot.
    pub fn new(table: &Table) -> Self {
        Self {
            table: table.clone(),
            columns: None,
            filter: Filter::default(),
            revision: Ok(None),
            limit: None,
            concurrency: None,
            order: Order::Any,
            planning: None,
            reader: TaskReader::new(table.storage().clone()),
        }
    }

    /// Returns only these columns, in this order.
    ///
    /// Naming `a.b` returns the struct `a` with only the fields that are named. Inside lists and maps, write
    /// `items.element.price` and `prices.value.amount`. `*` stands for all of the table's columns. These can be selected
    /// and filtered on too:
    ///
    /// | Column | Holds |
    /// |---|---|
    /// | `_file` | the location of the row's data file |
    /// | `_pos` | the row's position in that file, from 0 |
    /// | `_spec_id` | the id of the file's partition spec |
    /// | `_partition` | a struct with the fields of all the table's partition specs |
    /// | `_row_id`, `_last_updated_sequence_number` | the row's lineage, or null where the snapshot has none |
    pub fn select(mut self, columns: impl IntoIterator<Item = impl Into<ColumnPath>>) -> Self {
        self.columns = Some(columns.into_iter().map(Into::into).collect());
        self
    }

    /// Returns only the rows for which `filter` is true, and every earlier filter too.
    ///
    /// It takes SQL text or a built expression: see [`sastrugi_spec::expr`].
    pub fn filter(mut self, filter: impl Into<Filter>) -> Self {
        self.filter = self.filter.and(filter);
        self
    }

    /// Returns at most this many rows, and stops reading once it has them.
    pub fn limit(mut self, rows: u64) -> Self {
        self.limit = Some(rows);
        self
    }

    /// Reads this snapshot, with the schema that the table had then.
    pub fn snapshot(self, id: impl Into<SnapshotId>) -> Self {
        self.at(Revision::Snapshot(id.into()))
    }

    /// Reads the snapshot that was current at this time, in milliseconds since 1970 UTC, with the schema it had.
    pub fn as_of_ms(self, timestamp_ms: i64) -> Self {
        self.at(Revision::AsOfMs(timestamp_ms))
    }

    /// Reads the head of a branch with the current schema, or a tag with the schema of its snapshot.
    pub fn reference(self, name: impl Into<String>) -> Self {
        self.at(Revision::Reference(name.into()))
    }

    /// Reads at a [`snapshot`](Self::snapshot), a [time](Self::as_of_ms) or a [`reference`](Self::reference), whichever
    /// `revision` is. A scan takes only one.
    pub fn at(mut self, revision: impl Into<Revision>) -> Self {
        self.revision = match self.revision {
            Ok(None) => Ok(Some(revision.into())),
            _ => Err(Error::invalid("a scan takes only one of a snapshot id, a time and a reference")),
        };
        self
    }

    /// Decodes data on at most this many threads and manifests on as many more, and sizes its buffers to match. The
    /// default is the number of cores.
    pub fn concurrency(mut self, threads: usize) -> Self {
        self.concurrency = Some(threads.clamp(1, MAX_CONCURRENCY));
        self
    }

    /// See [`TaskReader::batch_size`].
    pub fn batch_size(mut self, rows: usize) -> Self {
        self.reader = self.reader.batch_size(rows);
        self
    }

    /// See [`TaskReader::strings`].
    pub fn strings(mut self, layout: StringLayout) -> Self {
        self.reader = self.reader.strings(layout);
        self
    }

    /// Returns files in the order of their manifests, and each file's rows in their order, the same on every run.
    ///
    /// By default batches come as soon as they are ready, which keeps more cores busy.
    pub fn in_order(mut self) -> Self {
        self.order = Order::Planned;
        self
    }

    /// Chooses who plans the scan. By default the reader does, unless the catalog requires otherwise, and a choice
    /// against what the catalog requires is an error.
    ///
    /// A catalog's plan has no sequence numbers, so it cannot give `_last_updated_sequence_number`.
    pub fn planning(mut self, planning: ScanPlanning) -> Self {
        self.planning = Some(planning);
        self
    }

    /// The schema of the batches. It reads nothing.
    ///
    /// # Errors
    /// If a column, the snapshot or the reference does not exist, or the filter does not suit its columns.
    pub fn schema(&self) -> Result<SchemaRef> {
        Ok(self.arrow_schema(&self.bind()?))
    }

    /// Starts reading. Batches arrive while planning goes on, and dropping the stream stops all work.
    ///
    /// # Errors
    /// As [`schema`](Self::schema), and if the table is encrypted. A file that is missing or damaged ends the stream
    /// with an error that names it.
    pub async fn stream(mut self) -> Result<BatchStream> {
        self.load_history().await?;
        let (span, threads, reader) = (self.span(), self.threads(), self.own_reader());
        let bound = self.bind()?;
        let schema = self.arrow_schema(&bound);
        let tasks = bound.plan(threads, reader.metrics().clone()).instrument(span.clone()).await?;
        let reader = reader.with_storage(tasks.storage().clone());
        let batches = span.in_scope(|| pipeline::read(&reader, tasks, threads, self.order, self.limit));
        let batches = batches.map_err(move |error| error.with_table("scan", &self.table));
        Ok(BatchStream::new(schema, reader.metrics().clone(), batches))
    }

    /// Reads everything into memory.
    pub async fn collect(self) -> Result<Vec<RecordBatch>> {
        self.stream().await?.try_collect().await
    }

    /// The number of rows that [`stream`](Self::stream) would return.
    ///
    /// A file is opened only if deletes apply to it, or its partition and metrics do not settle the filter.
    pub async fn count(self) -> Result<u64> {
        self.count_with_metrics().await.map(|(rows, _)| rows)
    }

    /// Like [`count`](Self::count), and tells what it took.
    pub async fn count_with_metrics(mut self) -> Result<(u64, ScanMetrics)> {
        self.load_history().await?;
        let (span, threads, reader) = (self.span(), self.threads(), self.own_reader());
        let tasks =
            self.bind()?.without_columns().plan(threads, reader.metrics().clone()).instrument(span.clone()).await?;
        let reader = reader.with_storage(tasks.storage().clone());
        let limit = self.limit.unwrap_or(u64::MAX);
        let mut counts = span.in_scope(|| pipeline::count(&reader, tasks, threads));
        let mut rows = 0u64;
        while rows < limit
            && let Some(count) = counts.next().await
        {
            rows = rows.saturating_add(count.map_err(|error| error.with_table("scan", &self.table))?);
        }
        Ok((rows.min(limit), reader.metrics().clone()))
    }

    /// Lists the files to read, without opening any. Tasks arrive while later manifests are still being decoded.
    ///
    /// With a [`limit`](Self::limit), planning stops once the tasks are sure to hold that many rows; whoever reads them
    /// applies the limit.
    ///
    /// # Errors
    /// As [`stream`](Self::stream).
    pub async fn plan(mut self) -> Result<TaskStream> {
        self.load_history().await?;
        self.plan_bound(self.bind()?).await
    }

    pub(crate) async fn plan_bound(&self, bound: BoundScan) -> Result<TaskStream> {
        bound.plan(self.threads(), ScanMetrics::default()).instrument(self.span()).await
    }

    /// Time travel needs the snapshots that a catalog may have left out.
    async fn load_history(&mut self) -> Result<()> {
        let needs_history = match &self.revision {
            Ok(Some(Revision::Snapshot(id))) => self.table.metadata().snapshot(*id).is_none(),
            revision => matches!(revision, Ok(Some(Revision::AsOfMs(_)))),
        };
        if needs_history {
            self.table = self.table.with_history().await?;
        }
        Ok(())
    }

    pub(crate) async fn plan_with_all_deletes(self) -> Result<TaskStream> {
        // A catalog's plan is of use for its own filter alone.
        let bound = self.bind()?.planned_by(Some(ScanPlanning::Client));
        self.plan_bound(bound.with_all_deletes()).await
    }

    pub(crate) fn bind(&self) -> Result<BoundScan> {
        let bind = |at: &Option<Revision>| {
            BoundScan::new(&self.table, at.as_ref(), self.columns.as_deref(), &self.filter, self.limit)
        };
        self.revision
            .as_ref()
            .map_err(Error::clone)
            .and_then(bind)
            .map(|bound| bound.planned_by(self.planning))
            .map_err(|error| error.with_table("scan", &self.table))
    }

    fn arrow_schema(&self, bound: &BoundScan) -> SchemaRef {
        to_arrow_schema(bound.projection(), self.reader.string_layout()).into()
    }

    /// Clones of one scan must not share counts or loaded deletes.
    fn own_reader(&self) -> TaskReader {
        self.reader.with_fresh_state()
    }

    fn threads(&self) -> usize {
        self.concurrency.unwrap_or(*CORES)
    }

    fn span(&self) -> tracing::Span {
        tracing::info_span!("scan", table = %self.table)
    }
}
