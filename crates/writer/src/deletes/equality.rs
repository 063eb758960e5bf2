//! Deleting rows by their keys.

use std::sync::Arc;

use arrow_array::RecordBatch;
use sastrugi_catalog::{Table, WriteFeature};
use sastrugi_spec::manifest::DataFile;
use sastrugi_spec::table::TableMetadata;
use sastrugi_spec::{ColumnPath, Error, FormatVersion, PartitionSpec, Result, Transform};
use sastrugi_storage::internal::compute;

use crate::data::DataWriter;
use crate::keys::Keys;

/// Writes equality delete files, without committing them. Each row deletes every *older* row that has its key, where
/// null equals null.
///
/// If the table has a single partition spec and the keys include all of its source columns, the deletes are divided by
/// partition. Otherwise a key's row could be anywhere, so they are global, for which the table needs an unpartitioned
/// spec among its specs. An [`UpsertWriter`](crate::UpsertWriter) adds one by itself.
///
/// Snowflake does not read a table that has equality deletes. [`Merge`](crate::Merge) does the same work without them.
///
/// ```
/// # use std::sync::Arc;
/// # use arrow_array::{ArrayRef, Int64Array, RecordBatch};
/// use sastrugi_reader::TableScanExt;
/// use sastrugi_writer::{ChangeFiles, EqualityDeleteWriter};
///
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let (_warehouse, table) = sastrugi_testkit::orders().await;
/// let mut writer = EqualityDeleteWriter::new(&table, ["id"])?;
/// writer.write(RecordBatch::try_from_iter([("id", Arc::new(Int64Array::from(vec![1])) as ArrayRef)])?).await?;
///
/// let table = ChangeFiles::new(&table).add(writer.finish().await?).await?;
/// assert_eq!(table.scan().filter("id = 1").count().await?, 0);
/// # Ok(()) }
/// ```
#[derive(Debug)]
#[must_use = "a writer that is dropped before `finish` removes its files"]
pub struct EqualityDeleteWriter {
    table: Table,
    keys: Arc<Keys>,
    writer: DataWriter,
    rows: u64,
}

impl EqualityDeleteWriter {
    /// A writer of deletes on these key columns, or on the table's identifier fields if none is named.
    ///
    /// # Errors
    /// If the table is of format version 1, or lacks the unpartitioned spec that these keys need; or if a key does not
    /// exist, lies in a list or a map, or is not of a primitive type that compares exactly.
    pub fn new(table: &Table, keys: impl IntoIterator<Item = impl Into<ColumnPath>>) -> Result<Self> {
        let names: Vec<_> = keys.into_iter().map(Into::into).collect();
        let new = || {
            let keys = Arc::new(delete_keys(table, &names)?);
            let spec = delete_spec(table.metadata(), &keys).ok_or_else(|| {
                Error::invalid("these keys do not tell a row's partition, and the table has no unpartitioned spec")
            })?;
            let writer = DataWriter::new(table).deleting(keys.ids().to_vec(), keys.schema().clone(), spec.clone());
            Ok(Self { table: table.clone(), keys, writer, rows: 0 })
        };
        new().map_err(|error: Error| error.with_table("write deletes for", table))
    }

    /// Sets the writer's [memory budget](DataWriter::memory_budget).
    pub fn memory_budget(self, bytes: usize) -> Self {
        Self { writer: self.writer.memory_budget(bytes), ..self }
    }

    /// Takes more keys. The batch must have every key column, and its other columns are ignored.
    ///
    /// # Errors
    /// If the keys do not fit the table, in which case nothing of the batch is taken; and as [`DataWriter::write`].
    pub async fn write(&mut self, batch: RecordBatch) -> Result<()> {
        let (keys, rows_before) = (self.keys.clone(), self.rows);
        let batch = compute(move || keys.take_from(&batch, rows_before)).await;
        let batch = batch.map_err(|error| error.with_table("write deletes for", &self.table))?;
        self.rows += batch.num_rows() as u64;
        self.writer.write(batch).await
    }

    /// See [`DataWriter::finish`].
    pub async fn finish(self) -> Result<Vec<DataFile>> {
        self.writer.finish().await
    }

    /// See [`DataWriter::abort`].
    pub async fn abort(self) {
        self.writer.abort().await;
    }
}

pub(super) fn delete_keys(table: &Table, names: &[ColumnPath]) -> Result<Keys> {
    table.ensure_allowed(WriteFeature::EqualityDeletes)?;
    let metadata = table.metadata();
    if metadata.format_version() == FormatVersion::V1 {
        return Err(Error::unsupported("an equality delete in format version 1"));
    }
    Keys::new(metadata.current_schema(), names)
}

/// The spec under which deletes on these keys reach every row of the table, if it has one.
pub(super) fn delete_spec<'a>(metadata: &'a TableMetadata, keys: &Keys) -> Option<&'a PartitionSpec> {
    let follows_from_keys = |spec: &PartitionSpec| {
        let mut fields = spec.fields().iter().filter(|field| *field.transform() != Transform::Void);
        fields.all(|field| field.source_id().is_some_and(|id| keys.ids().contains(&id)))
    };
    match metadata.specs() {
        [only] if follows_from_keys(only) => Some(only),
        // Some readers take a spec of void fields for a partitioned one.
        specs => specs.iter().filter(|spec| spec.is_unpartitioned()).min_by_key(|spec| spec.fields().len()),
    }
}
