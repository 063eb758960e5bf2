//! A stream of changes by key, written without reading the table.

use std::fmt;
use std::future::ready;

use arrow_array::RecordBatch;
use sastrugi_catalog::Table;
use sastrugi_spec::expr::Expr;
use sastrugi_spec::manifest::{DataFile, FileContent};
use sastrugi_spec::update::TableUpdate;
use sastrugi_spec::{ColumnPath, Error, ErrorKind, PartitionSpec, Result, SpecId};
use sastrugi_storage::internal::compute;

use super::PositionDeleteWriter;
use super::equality::delete_spec;
use super::ledger::{Change, Ledger};
use crate::ChangeFiles;
use crate::commit::commit_metadata;
use crate::data::{DEFAULT_MEMORY_BUDGET, DataWriter};
use crate::keys::Keys;
use crate::snapshot::{SnapshotOptions, snapshot_steps};
use crate::uncommitted::Uncommitted;

/// Applies a stream of upserts and deletes by key, as change-data capture produces them, without reading the table.
///
/// Changes take effect in the order of the calls, and of the rows within a batch. Rows from earlier commits are removed
/// by equality deletes, so a commit costs no more on a large table than on an empty one, and scans pay instead until
/// the table is compacted. A row that is written and then changed again within the same commit is deleted by position.
/// Null keys equal each other. An upserted row gets a new row id, and files ignore the table's sort order.
///
/// A writer makes one commit, and holds each distinct key of it in memory, beyond its memory budget. If the keys
/// [need global deletes](crate::EqualityDeleteWriter) and the table has no unpartitioned spec, the first change adds
/// one in a commit of its own; the default spec stays. After an error, or a call that was dropped, every further call
/// fails. A writer that fails or is dropped removes its files.
///
/// Snowflake does not read a table that has equality deletes. Use [`Merge`](crate::Merge) for one that it shares.
///
/// ```
/// # use std::sync::Arc;
/// # use arrow_array::{ArrayRef, Int64Array, RecordBatch};
/// # use sastrugi_spec::{Field, Schema, Type};
/// use sastrugi_reader::TableScanExt;
/// use sastrugi_writer::UpsertWriter;
///
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let warehouse = sastrugi_testkit::Warehouse::new().await;
/// # let table = warehouse.create(warehouse.request("ids", Schema::new([Field::required(1, "id", Type::Long)])?)).await;
/// let ids = |ids: Vec<i64>| RecordBatch::try_from_iter([("id", Arc::new(Int64Array::from(ids)) as ArrayRef)]);
///
/// let mut writer = UpsertWriter::new(&table, ["id"])?.commit_key("offset-1042");
/// writer.upsert(ids(vec![1, 2, 3, 2])?).await?;
/// writer.delete(ids(vec![3])?).await?;
/// let table = writer.commit().await?;
/// assert_eq!(table.scan().count().await?, 2);
/// # Ok(()) }
/// ```
#[must_use = "a writer that is dropped before `commit` removes its files"]
pub struct UpsertWriter {
    /// The version whose schema and spec the files have.
    table: Table,
    /// The version to commit to, which may have a spec more.
    latest: Table,
    options: SnapshotOptions,
    memory_budget: usize,
    files: Uncommitted,
    /// An error while a call has it, and after one has failed.
    ledger: Result<Box<Ledger>>,
    data: Option<DataWriter>,
    deletes: Option<DataWriter>,
    /// Set if the equality deletes are divided by this spec, and so miss the rows of any other.
    only_spec: Option<SpecId>,
}

impl UpsertWriter {
    /// A writer of changes to the rows that these key columns identify, or the table's identifier fields if none is
    /// named.
    ///
    /// # Errors
    /// If the table is read-only or of format version 1, or a key does not exist, lies in a list or a map, or is not of
    /// a primitive type that compares exactly.
    pub fn new(table: &Table, keys: impl IntoIterator<Item = impl Into<ColumnPath>>) -> Result<Self> {
        let names: Vec<_> = keys.into_iter().map(Into::into).collect();
        let ledger = Ledger::new(table, &names).map_err(|error| error.with_table("upsert into", table))?;
        Ok(Self {
            table: table.clone(),
            latest: table.clone(),
            options: SnapshotOptions::default(),
            memory_budget: DEFAULT_MEMORY_BUDGET,
            files: Uncommitted::new(table.storage()),
            ledger: Ok(Box::new(ledger)),
            data: None,
            deletes: None,
            only_spec: None,
        })
    }

    snapshot_steps!();

    /// Sets the [memory budget](DataWriter::memory_budget) that the data and delete files share.
    pub fn memory_budget(mut self, bytes: usize) -> Self {
        self.memory_budget = bytes;
        self
    }

    /// Adds rows, each replacing whatever row has its key. Batches are matched to the table as for an append.
    pub async fn upsert(&mut self, rows: RecordBatch) -> Result<()> {
        self.apply(Change::Upsert, rows).await
    }

    /// Adds rows whose keys no earlier commit has, which spares their equality deletes. If one has, it is there twice.
    pub async fn insert(&mut self, rows: RecordBatch) -> Result<()> {
        self.apply(Change::Insert, rows).await
    }

    /// Deletes the rows with these keys. The batch's other columns are ignored.
    pub async fn delete(&mut self, keys: RecordBatch) -> Result<()> {
        self.apply(Change::Delete, keys).await
    }

    /// Commits all the changes as one snapshot, on top of whatever others have committed meanwhile.
    ///
    /// The table is not read, so [`last_commit`](Table::last_commit) tells only the rows added.
    ///
    /// # Errors
    /// Those of [`Append`](crate::Append), and [`Conflict`](sastrugi_spec::ErrorKind::Conflict) if the deletes were
    /// divided by partition and the table has gained another partition spec.
    pub async fn commit(mut self) -> Result<Table> {
        let commit = async {
            let (files, rows) = self.finish_files().await?;
            // It has read no rows, so no other commit makes it wrong.
            let change = ChangeFiles::new(&self.latest).options(self.options.clone()).read_filter(Expr::from(false));
            let change = change.referenced_files(files.iter().filter(|file| file.content() == FileContent::Data));
            let mut change = change.add(files).without_duplicate_check().counting_rows(rows, 0, 0);
            if let Some(id) = self.only_spec {
                change = change.before_attempt(move |table| ready(require_only_spec(&table, id)));
            }
            change.run_with(&self.files).await
        };
        commit.await.map_err(|error: Error| error.with_table("upsert into", &self.table))
    }

    /// Completes the data and delete files instead of committing them, for an engine that commits the work of many
    /// writers at once. All of them must go into the same commit, and no two of its writers may share a key.
    pub async fn finish(mut self) -> Result<Vec<DataFile>> {
        let (files, _) = self.finish_files().await.map_err(|error| error.with_table("upsert into", &self.table))?;
        self.files.spare(files.iter().map(DataFile::path));
        Ok(files)
    }

    /// Removes the files written so far, and waits for that. Dropping the writer does the same in the background.
    pub async fn abort(mut self) {
        self.discard().await;
    }

    async fn discard(&mut self) {
        for writer in [self.data.take(), self.deletes.take()].into_iter().flatten() {
            writer.abort().await;
        }
        self.files.remove().await;
    }

    fn take_ledger(&mut self) -> Result<Box<Ledger>> {
        let stand_in = self.ledger.as_ref().err().cloned();
        let stand_in = stand_in.unwrap_or_else(|| Error::invalid("an earlier call was dropped before it completed"));
        std::mem::replace(&mut self.ledger, Err(stand_in))
    }

    async fn apply(&mut self, change: Change, batch: RecordBatch) -> Result<()> {
        let ledger = self.take_ledger()?;
        self.ledger = self.write(ledger, change, batch).await.map_err(|it| it.with_table("upsert into", &self.table));
        if let Err(error) = self.ledger.as_ref().map_err(Error::clone) {
            self.discard().await;
            return Err(error);
        }
        Ok(())
    }

    async fn write(&mut self, mut ledger: Box<Ledger>, change: Change, batch: RecordBatch) -> Result<Box<Ledger>> {
        let ((rows, deleted_keys), ledger) = compute(move || Ok((ledger.enter(change, &batch)?, ledger))).await?;
        let share = self.memory_budget / 4;
        if deleted_keys.num_rows() > 0 {
            let writer = match self.deletes.take() {
                Some(writer) => writer,
                None => self.delete_writer(&ledger.keys).await?.memory_budget(share),
            };
            self.deletes.insert(writer).write_rows(deleted_keys).await?;
        }
        if let Some(rows) = rows {
            let new = || DataWriter::tracking(&self.table, &self.files).without_sorting().memory_budget(share * 3);
            self.data.get_or_insert_with(new).write_rows(rows).await?;
        }
        Ok(ledger)
    }

    async fn delete_writer(&mut self, keys: &Keys) -> Result<DataWriter> {
        if delete_spec(self.latest.metadata(), keys).is_none() {
            self.latest = add_unpartitioned_spec(&self.latest).await?;
        }
        let spec = delete_spec(self.latest.metadata(), keys).cloned();
        let spec =
            spec.ok_or_else(|| Error::unsupported("a catalog that drops an unpartitioned spec once it is added"))?;
        self.only_spec = (!spec.is_unpartitioned()).then(|| spec.id());
        let writer = DataWriter::tracking(&self.table, &self.files);
        Ok(writer.deleting(keys.ids().to_vec(), keys.schema().clone(), spec))
    }

    /// The files, and how many live rows they add.
    async fn finish_files(&mut self) -> Result<(Vec<DataFile>, u64)> {
        let ledger = self.take_ledger()?;
        let finishing = async {
            let mut files = Vec::new();
            if let Some(writer) = &mut self.data {
                files = writer.finish_files().await?;
            }
            let mut positions = PositionDeleteWriter::tracking(&self.table, &self.files);
            ledger.locate_superseded(&files, &mut positions);
            files.extend(positions.finish_files().await?.into_parts().0);
            if let Some(writer) = &mut self.deletes {
                files.extend(writer.finish_files().await?);
            }
            Ok((files, ledger.live_rows()))
        };
        let outcome = finishing.await;
        if outcome.is_err() {
            self.discard().await;
        }
        outcome
    }
}

async fn add_unpartitioned_spec(table: &Table) -> Result<Table> {
    commit_metadata(table, |metadata| {
        let lacks_one = !metadata.specs().iter().any(PartitionSpec::is_unpartitioned);
        let id = metadata.specs().iter().map(|spec| spec.id().0.saturating_add(1)).max().unwrap_or(0);
        let update = lacks_one.then(|| TableUpdate::AddSpec { spec: PartitionSpec::new(id, []) });
        Ok((Vec::new(), update.into_iter().collect()))
    })
    .await
}

fn require_only_spec(table: &Table, id: SpecId) -> Result<()> {
    match table.metadata().specs() {
        [only] if only.id() == id => Ok(()),
        _ => Err(Error::new(
            ErrorKind::Conflict,
            "the table has gained a partition spec, whose rows the deletes would miss",
        )),
    }
}

impl fmt::Debug for UpsertWriter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("UpsertWriter")
            .field("table", &self.table)
            .field("options", &self.options)
            .finish_non_exhaustive()
    }
}
