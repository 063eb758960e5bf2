//! The low-level commit, from which other operations are built.

use std::collections::HashSet;

use futures::future::BoxFuture;
use sastrugi_catalog::Table;
use sastrugi_spec::expr::{BoundExpr, Filter};
use sastrugi_spec::manifest::{DataFile, FileContent};
use sastrugi_spec::table::{Operation, Snapshot};
use sastrugi_spec::{Error, Partition, Result, SnapshotId, SpecId};

use crate::operation::in_span;
use crate::snapshot::{
    Changes, FileRef, Isolation, Partitions, Reading, RowSet, SnapshotOptions, SnapshotProducer, snapshot_steps,
};
use crate::transaction::Stage;
use crate::uncommitted::Uncommitted;

/// Adds and removes data and delete files in one snapshot. It runs when awaited, and gives the next [`Table`].
///
/// The change is taken to be computed from the branch's head in the table that it is given. If others have committed
/// since, it is built again on top of them, unless one of these has happened:
///
/// | Since the [snapshot that was read](Self::read_snapshot) | Conflicts |
/// |---|---|
/// | A file to remove, or a data file that new deletes refer to, has left the table | always |
/// | A data file that gets a deletion vector has another, which is not removed | always |
/// | New deletes may apply to a data file that is removed or referred to | unless both commits only delete rows |
/// | Rows that may match the [read filter](Self::read_filter) were added or deleted | if [`Isolation::Serializable`] |
/// | The branch was rolled back, or snapshots in between have expired | if one of the last two needs checking |
///
/// Removing a data file also removes its deletion vector, and the position delete files that are for it alone. A new
/// vector removes those delete files too, so it must hold their positions. No removed file leaves the storage.
///
/// # Errors
/// Those of [`Append`](crate::Append), and:
/// - [`Conflict`](sastrugi_spec::ErrorKind::Conflict) as above. Compute the change again on a refreshed table.
/// - [`AlreadyExists`](sastrugi_spec::ErrorKind::AlreadyExists) if the branch has one of the new files.
/// - [`InvalidInput`](sastrugi_spec::ErrorKind::InvalidInput) for a file that the format version does not allow.
///
/// ```
/// # use std::sync::Arc;
/// # use arrow_array::{ArrayRef, Int64Array, RecordBatch};
/// # use sastrugi_spec::{Field, Schema, Type};
/// use sastrugi_writer::{ChangeFiles, DataWriter};
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let warehouse = sastrugi_testkit::Warehouse::new().await;
/// # let table = warehouse.create(warehouse.request("ids", Schema::new([Field::required(1, "id", Type::Long)])?)).await;
/// let mut writer = DataWriter::new(&table);
/// writer.write(RecordBatch::try_from_iter([("id", Arc::new(Int64Array::from(vec![1, 2])) as ArrayRef)])?).await?;
/// let files = writer.finish().await?;
///
/// let table = ChangeFiles::new(&table).add(files.clone()).await?;
/// let table = ChangeFiles::new(&table).remove(&files).read_filter("id < 3").await?;
/// assert_eq!(table.last_commit().map(|commit| commit.rows_removed()), Some(2));
/// # Ok(())
/// # }
/// ```
#[derive(Debug)]
#[must_use = "a change does nothing until it is awaited"]
pub struct ChangeFiles {
    table: Table,
    options: SnapshotOptions,
    changes: Changes,
    operation: Option<Operation>,
    read_snapshot: Option<SnapshotId>,
    read_filter: Option<Filter>,
    read_partitions: Option<Vec<(SpecId, Partition)>>,
    isolation: Isolation,
    has_fresh_files: bool,
}

impl ChangeFiles {
    /// A change that does nothing yet.
    pub fn new(table: &Table) -> Self {
        Self {
            table: table.clone(),
            options: SnapshotOptions::default(),
            changes: Changes { check_duplicates: true, ..Changes::default() },
            operation: None,
            read_snapshot: None,
            read_filter: None,
            read_partitions: None,
            isolation: Isolation::default(),
            has_fresh_files: false,
        }
    }

    /// Adds data files, delete files or deletion vectors, of any of the table's specs. A repeat is added once.
    #[expect(clippy::should_implement_trait, reason = "it pairs with `remove`, and is no sum")]
    pub fn add(mut self, files: impl IntoIterator<Item = DataFile>) -> Self {
        self.changes.added.extend(files);
        self
    }

    /// Removes files, given as paths, [`DataFile`]s, the tasks of a scan, or the deletes of such tasks.
    pub fn remove(mut self, files: impl IntoIterator<Item = impl Into<FileRef>>) -> Self {
        self.changes.removed.extend(files.into_iter().map(Into::into));
        self
    }

    /// Names the data files that the new position delete files point into.
    ///
    /// Only delete files that span several data files need this, and then all of those must be named. Without it,
    /// they are taken to point into every data file of their partition.
    pub fn referenced_files(mut self, files: impl IntoIterator<Item = impl Into<FileRef>>) -> Self {
        self.changes.referenced.extend(files.into_iter().map(Into::into));
        self
    }

    /// Sets the snapshot's operation, which is otherwise append, delete or overwrite, as the files suggest.
    ///
    /// [`Operation::Replace`] promises that the table's rows stay the same, and other writers rely on that.
    pub fn operation(mut self, operation: Operation) -> Self {
        self.operation = Some(operation);
        self
    }

    snapshot_steps!();

    /// Says which snapshot the change was computed from, if not the branch's head in the given table.
    pub fn read_snapshot(mut self, id: SnapshotId) -> Self {
        self.read_snapshot = Some(id);
        self
    }

    /// Says which rows the change was computed from. Unless this or [`read_partitions`](Self::read_partitions) is
    /// called, an append or a replace has read none, and any other operation all.
    pub fn read_filter(mut self, filter: impl Into<Filter>) -> Self {
        self.read_filter = Some(filter.into());
        self
    }

    /// Says that the change was computed from these whole partitions, besides the rows of any read filter.
    pub fn read_partitions(mut self, partitions: impl IntoIterator<Item = (SpecId, Partition)>) -> Self {
        self.read_partitions.get_or_insert_default().extend(partitions);
        self
    }

    /// Sets the isolation level. The default is [`Isolation::Serializable`].
    pub fn isolation(mut self, isolation: Isolation) -> Self {
        self.isolation = isolation;
        self
    }

    /// Dates the new files at this sequence number instead of the commit's. A rewrite gives that of the snapshot it
    /// read, so that equality deletes committed meanwhile apply to the new files, and are no conflict.
    pub fn data_sequence_number(mut self, number: i64) -> Self {
        self.changes.data_sequence_number = Some(number);
        self
    }

    /// Skips the search for the new files in the table, which reads every manifest of the branch.
    pub fn without_duplicate_check(mut self) -> Self {
        self.changes.check_duplicates = false;
        self
    }

    /// Says that the new files were written for this commit, and have never been in another.
    ///
    /// They are then not searched for in the table, and **are deleted** if the commit is refused or skipped.
    pub fn with_fresh_files(mut self) -> Self {
        self.has_fresh_files = true;
        self.without_duplicate_check()
    }

    pub(crate) fn options(self, options: SnapshotOptions) -> Self {
        Self { options, ..self }
    }

    /// Sets the numbers of rows that `last_commit` reports, for an operation that copies rows without changing them.
    pub(crate) fn counting_rows(mut self, added: u64, removed: u64, updated: u64) -> Self {
        self.changes.row_counts = Some((added, removed, updated));
        self
    }

    /// Commits without a span or the table's name in errors, for an operation that adds its own.
    pub(crate) async fn run(self) -> Result<Table> {
        let files = Uncommitted::new(self.table.storage());
        if self.has_fresh_files {
            files.track(self.changes.added.iter().map(|file| file.path().to_owned()));
        }
        self.run_with(&files).await
    }

    /// Like [`run`](Self::run). `files` holds what was written for this change, and loses what it does not commit.
    pub(crate) async fn run_with(mut self, files: &Uncommitted) -> Result<Table> {
        let prepared = self.prepare(files);
        if prepared.is_err() {
            files.remove().await;
        }
        crate::commit::commit(&self.table, prepared?).await
    }

    pub(crate) fn prepare(&mut self, files: &Uncommitted) -> Result<SnapshotProducer> {
        let operation = self.settle_operation()?;
        let metadata = self.table.metadata();
        let has_read_all =
            !matches!(operation, Operation::Append | Operation::Replace) && self.read_partitions.is_none();
        let snapshot = match self.read_snapshot {
            Some(id) => Some(id),
            None => self.options.head(metadata)?.map(Snapshot::id),
        };
        let filter = self.read_filter.as_ref().map(|filter| filter.bind(metadata.current_schema())).transpose()?;
        let mut partitions = Partitions::default();
        for (spec, partition) in self.read_partitions.take().into_iter().flatten() {
            partitions.insert(metadata, spec, partition)?;
        }
        let rows = RowSet { filter: filter.unwrap_or(BoundExpr::from(has_read_all)), partitions };
        let (snapshot, also_seen) = match Stage::of(&self.table) {
            Some(stage) => stage.committed_part(snapshot),
            None => (snapshot, HashSet::new()),
        };
        let reading = Reading { snapshot, also_seen, rows, isolation: self.isolation };
        let (options, changes) = (std::mem::take(&mut self.options), std::mem::take(&mut self.changes));
        SnapshotProducer::new(&self.table, operation, options, changes, reading, files)
    }

    /// Readers of changes and other writers' checks go by the operation, so it may not understate what happens.
    fn settle_operation(&self) -> Result<Operation> {
        let Changes { added, removed, .. } = &self.changes;
        let adds_data = added.iter().any(|file| file.content() == FileContent::Data);
        let deletes = !removed.is_empty() || added.iter().any(|file| file.content() != FileContent::Data);
        match self.operation.clone() {
            Some(Operation::Append) if deletes => {
                Err(Error::invalid("an append takes data files, not delete files, and removes nothing"))
            }
            Some(Operation::Delete) if adds_data => Err(Error::invalid("a delete cannot add data files")),
            Some(Operation::Unknown(name)) => Err(Error::invalid(format_args!("{name:?} is not an operation"))),
            Some(operation) => Ok(operation),
            None if !deletes => Ok(Operation::Append),
            None if adds_data => Ok(Operation::Overwrite),
            None => Ok(Operation::Delete),
        }
    }
}

/// Also writes the live entries of these manifests again, sorted by partition. Any that has left the table is ignored.
pub fn regrouping(mut change: ChangeFiles, manifests: HashSet<String>) -> ChangeFiles {
    change.changes.regrouped = manifests;
    change
}

impl IntoFuture for ChangeFiles {
    type Output = Result<Table>;
    type IntoFuture = BoxFuture<'static, Result<Table>>;

    fn into_future(self) -> Self::IntoFuture {
        in_span(tracing::info_span!("change_files", table = %self.table), "commit to", self.table.clone(), self.run())
    }
}
