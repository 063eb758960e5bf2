//! Batches into data files.

mod lanes;
mod packed;
mod piece;
mod pipeline;
mod rolling;
mod sort;
mod split;

use std::fmt;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use sastrugi_arrow::ConformByName;
use sastrugi_catalog::Table;
use sastrugi_spec::manifest::DataFile;
use sastrugi_spec::{Error, FieldId, PartitionSpec, Result, Schema, SortOrderId};
use tokio::sync::Semaphore;

use self::pipeline::{Intake, Pipeline};
use self::rolling::Destination;
pub use self::sort::Sorter;
pub(crate) use self::split::Splitter;
use crate::file::ParquetFormat;
use crate::lineage::schema_with_lineage;
use crate::locations::Locations;
use crate::properties::Properties;
use crate::tasks::CORES;
use crate::uncommitted::Uncommitted;

/// What a write may take unless it is told otherwise.
pub const DEFAULT_MEMORY_BUDGET: usize = 512 << 20;
const MIN_MEMORY_BUDGET: usize = 1 << 20;

/// Writes batches as Parquet files of a table, without committing them.
///
/// Batches are matched to the table's current schema as [`ConformByName`] describes, and divided by its default
/// partition spec. They need not be sorted. The [`DataFile`]s that come out can be serialised, so many machines can
/// write while one commits with [`AppendFiles`](crate::AppendFiles). The [crate's front page](crate#table-properties)
/// lists the properties that shape the files.
///
/// If the table has a sort order, each partition's rows are sorted in runs as long as the memory budget allows. A file
/// is marked with the order when all of it is sorted. Where runs are short, as with thousands of partitions, several
/// share a file as sorted row groups, and the file is not marked. Without a sort order, a partition's rows keep theirs.
///
/// A writer that fails or is dropped removes the files that it made.
///
/// ```
/// # use std::sync::Arc;
/// # use arrow_array::{ArrayRef, Int64Array, RecordBatch};
/// # use sastrugi_spec::{Field, Schema, Type};
/// use sastrugi_writer::{AppendFiles, DataWriter};
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let warehouse = sastrugi_testkit::Warehouse::new().await;
/// # let table = warehouse.create(warehouse.request("ids", Schema::new([Field::required(1, "id", Type::Long)])?)).await;
/// let mut writer = DataWriter::new(&table).memory_budget(64 << 20);
/// for id in 0..3 {
///     writer.write(RecordBatch::try_from_iter([("id", Arc::new(Int64Array::from(vec![id])) as ArrayRef)])?).await?;
/// }
/// let files = writer.finish().await?;
/// assert_eq!((files.len(), files[0].record_count()), (1, 3));
///
/// let table = AppendFiles::new(&table, files).await?;
/// assert_eq!(table.last_commit().map(|commit| commit.rows_added()), Some(3));
/// # Ok(())
/// # }
/// ```
#[must_use = "a writer that is dropped before `finish` removes its files"]
pub struct DataWriter {
    table: Table,
    budget: usize,
    files: Uncommitted,
    content: Content,
    sorted: bool,
    presorted: Option<SortOrderId>,
    state: State,
}

/// What the files hold.
enum Content {
    Rows,
    RowsWithLineage,
    DeletedKeys { keys: Vec<FieldId>, columns: Schema, spec: PartitionSpec },
}

enum State {
    Unused,
    Writing(Box<Writing>),
    Failed(Error),
}

struct Writing {
    intake: Arc<Intake>,
    pipeline: Pipeline,
    last_schema: Option<SchemaRef>,
}

impl DataWriter {
    /// A writer for the table's current schema, partition spec and properties.
    pub fn new(table: &Table) -> Self {
        Self::tracking(table, &Uncommitted::new(table.storage()))
    }

    /// A writer whose files share the fate of others.
    pub(crate) fn tracking(table: &Table, files: &Uncommitted) -> Self {
        Self {
            table: table.clone(),
            budget: DEFAULT_MEMORY_BUDGET,
            files: files.clone(),
            content: Content::Rows,
            sorted: true,
            presorted: None,
            state: State::Unused,
        }
    }

    /// Writes equality deletes on `keys`. Batches have `columns`, and are divided by `spec`.
    pub(crate) fn deleting(mut self, keys: Vec<FieldId>, columns: Schema, spec: PartitionSpec) -> Self {
        self.content = Content::DeletedKeys { keys, columns, spec };
        self.without_sorting()
    }

    /// Also takes and stores the columns `_row_id` and `_last_updated_sequence_number`, for rows that are being moved
    /// from other files of the table. Where they are null or missing, the commit assigns them.
    ///
    /// Before format version 3 there is no lineage, and this changes nothing. It is read at the first write.
    pub fn with_row_lineage(mut self) -> Self {
        self.content = Content::RowsWithLineage;
        self
    }

    /// Ignores the table's sort order, so that each partition's rows keep their order. It is read at the first write.
    pub fn without_sorting(mut self) -> Self {
        self.sorted = false;
        self
    }

    /// Sets how much memory the rows and the unfinished files may take: 512 MiB by default, and at least 1 MiB.
    ///
    /// With less, row groups get smaller first, and then files. The budget is read at the first write. It does not
    /// cover the batch being handed in, the descriptions of finished files, or freed memory that the allocator keeps.
    pub fn memory_budget(mut self, bytes: usize) -> Self {
        self.budget = bytes.max(MIN_MEMORY_BUDGET);
        self
    }

    /// Takes more rows. They are encoded in the background, and this waits only while the writer is behind.
    ///
    /// # Errors
    /// A column that does not fit the table is reported at once. A value that does not fit, or a failure of storage,
    /// may be reported by a later call. After an error, or if this future is dropped, every further call fails.
    pub async fn write(&mut self, batch: RecordBatch) -> Result<()> {
        self.write_rows(batch).await.map_err(|error| error.with_table("write to", &self.table))
    }

    /// Completes the files and describes them. From here on they are the caller's to commit or to delete.
    ///
    /// No rows make no files.
    ///
    /// # Errors
    /// Those of [`write`](Self::write).
    pub async fn finish(mut self) -> Result<Vec<DataFile>> {
        let files = self.finish_files().await.map_err(|error| error.with_table("write to", &self.table))?;
        self.files.spare(files.iter().map(DataFile::path));
        Ok(files)
    }

    /// Removes the files written so far, and waits for that. Dropping the writer does the same in the background.
    pub async fn abort(mut self) {
        if let State::Writing(writing) = std::mem::replace(&mut self.state, State::Unused) {
            writing.pipeline.stop().await;
        }
        self.files.remove().await;
    }

    pub(crate) fn uncommitted(&self) -> &Uncommitted {
        &self.files
    }

    pub(crate) fn is_unused(&self) -> bool {
        matches!(self.state, State::Unused)
    }

    pub(crate) async fn write_rows(&mut self, batch: RecordBatch) -> Result<()> {
        let mut writing = self.resume()?;
        let outcome = match writing.check_columns(&batch) {
            Ok(()) => writing.pipeline.push(batch).await,
            Err(error) => Err(error),
        };
        self.suspend(writing, outcome).await
    }

    /// Like [`finish`](Self::finish), but the files stay among the [`uncommitted`](Self::uncommitted) ones.
    pub(crate) async fn finish_files(&mut self) -> Result<Vec<DataFile>> {
        let mut writing = self.resume()?;
        let outcome = writing.pipeline.finish().await;
        self.suspend(writing, outcome).await
    }

    /// Leaves the writer failed until [`suspend`](Self::suspend), since a dropped call may have taken half a batch.
    fn resume(&mut self) -> Result<Box<Writing>> {
        let dropped = State::Failed(Error::invalid("an earlier write was dropped before it completed"));
        let writing = match std::mem::replace(&mut self.state, dropped) {
            State::Unused => self.start().map(Box::new),
            State::Writing(writing) => Ok(writing),
            State::Failed(error) => Err(error),
        };
        writing.inspect_err(|error| self.state = State::Failed(error.clone()))
    }

    async fn suspend<T>(&mut self, writing: Box<Writing>, outcome: Result<T>) -> Result<T> {
        match &outcome {
            Ok(_) => self.state = State::Writing(writing),
            Err(error) => {
                self.state = State::Failed(error.clone());
                writing.pipeline.stop().await;
                self.files.remove().await;
            }
        }
        outcome
    }

    fn start(&self) -> Result<Writing> {
        let metadata = self.table.metadata();
        metadata.ensure_not_encrypted()?;
        let (schema, spec, equality_ids) = match &self.content {
            Content::Rows => (metadata.current_schema().clone(), metadata.default_spec(), Vec::new()),
            Content::RowsWithLineage => (schema_with_lineage(metadata)?, metadata.default_spec(), Vec::new()),
            Content::DeletedKeys { keys, columns, spec } => (columns.clone(), spec, keys.clone()),
        };
        let sorter = Sorter::new(metadata.default_sort_order(), &schema).filter(|_| self.sorted).map(Arc::new);
        // A sorted run is held until all of it has been encoded, so its row group needs room beside it.
        let budget = if sorter.is_some() { self.budget / 4 * 3 } else { self.budget };
        let (conform, splitter) = (ConformByName::new(&schema), Splitter::new(spec, &schema)?);
        let intake = Arc::new(Intake { conform, splitter });
        let destination = Destination {
            format: Arc::new(ParquetFormat::new(&schema, Properties::of(metadata))?),
            spec: spec.clone(),
            equality_ids,
            sorter,
            presorted: self.presorted,
            long_run_bytes: budget / 32,
            locations: Locations::for_data(metadata)?,
            files: self.files.clone(),
            encoding: Semaphore::new(*CORES),
        };
        let pipeline = Pipeline::new(intake.clone(), Arc::new(destination), budget);
        Ok(Writing { intake, pipeline, last_schema: None })
    }
}

/// Keeps the rows in their order, and marks the files with `order`, in which the caller has put them.
pub fn presorted(writer: DataWriter, order: Option<SortOrderId>) -> DataWriter {
    DataWriter { presorted: order, ..writer.without_sorting() }
}

impl Writing {
    fn check_columns(&mut self, batch: &RecordBatch) -> Result<()> {
        if self.last_schema.as_ref() != Some(batch.schema_ref()) {
            self.intake.conform.conform(&batch.slice(0, 0), 0)?;
            self.last_schema = Some(batch.schema());
        }
        Ok(())
    }
}

impl fmt::Debug for DataWriter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DataWriter").field("table", &self.table).field("budget", &self.budget).finish_non_exhaustive()
    }
}
