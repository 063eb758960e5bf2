//! The rows that commits have added and removed.

mod commit;
mod files;
mod follow;
mod matching;
mod range;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryFutureExt, TryStreamExt};
use sastrugi_catalog::Table;
use sastrugi_spec::expr::Filter;
use sastrugi_spec::table::{MAIN_BRANCH, Operation, Revision, TableMetadata};
use sastrugi_spec::{ColumnPath, Error, Result, SnapshotId};

use self::commit::CommitReader;
pub use self::follow::{ChangeEvent, ChangeStream};
use crate::{BatchStream, ScanMetrics};

/// A read of what a run of commits did to a table's rows, whichever kinds of file they did it with.
///
/// Each row is followed by the three columns that Spark's changelog has:
///
/// | Column | Holds |
/// |---|---|
/// | `_change_type` | `DELETE` or `INSERT`, and with [`with_updates`](Self::with_updates) also `UPDATE_BEFORE` and `UPDATE_AFTER` |
/// | `_change_ordinal` | the commit's place in the run, from 0, not counting those that only replace files |
/// | `_commit_snapshot_id` | the commit's snapshot |
///
/// Commits come oldest first. Within one, the deletes come first, then the rows before updates, those after, and the
/// inserts. A row that a commit only copied to another file is no change, and neither is a compaction. To tell which
/// were copied, a commit that both adds and removes rows takes about 100 bytes of memory for each that it removes.
///
/// ```
/// use sastrugi_reader::Changes;
/// use sastrugi_writer::TableWriteExt;
///
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let (_warehouse, table) = sastrugi_testkit::orders().await;
/// let seen = table.metadata().current_snapshot().ok_or("no snapshot")?.id();
/// let table = table.update("id = 2").set("status", "paid").await?;
///
/// let batches = Changes::new(&table).after(seen).with_updates_by(["id"]).collect().await?;
/// assert_eq!(batches.iter().map(|batch| batch.num_rows()).sum::<usize>(), 2);
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
#[must_use = "it reads nothing until it is streamed, collected or followed"]
pub struct Changes {
    table: Table,
    after: Option<SnapshotId>,
    end: Revision,
    columns: Option<Vec<ColumnPath>>,
    filter: Filter,
    /// Empty for the table's own key.
    update_key: Option<Vec<ColumnPath>>,
    appends_only: bool,
}

impl Changes {
    /// All that leads to the current snapshot: the rows of its oldest ancestor that has not expired, as inserts, and
    /// then each later commit.
    pub fn new(table: &Table) -> Self {
        Self {
            table: table.clone(),
            after: None,
            end: Revision::Reference(MAIN_BRANCH.to_owned()),
            columns: None,
            filter: Filter::default(),
            update_key: None,
            appends_only: false,
        }
    }

    /// Starts with the commit that follows this snapshot.
    pub fn after(self, id: impl Into<SnapshotId>) -> Self {
        Self { after: Some(id.into()), ..self }
    }

    /// Ends with this snapshot, and reads with its schema.
    pub fn to(self, id: impl Into<SnapshotId>) -> Self {
        Self { end: Revision::Snapshot(id.into()), ..self }
    }

    /// Ends with the head of this branch, or with this tag.
    pub fn reference(self, name: impl Into<String>) -> Self {
        Self { end: Revision::Reference(name.into()), ..self }
    }

    /// Returns only these columns before the three of the change: see [`Scan::select`](crate::Scan::select). A change
    /// to any other column still counts.
    pub fn select(self, columns: impl IntoIterator<Item = impl Into<ColumnPath>>) -> Self {
        Self { columns: Some(columns.into_iter().map(Into::into).collect()), ..self }
    }

    /// Looks only at the rows for which `filter` is true. A row that an update takes out of those is a delete.
    pub fn filter(self, filter: impl Into<Filter>) -> Self {
        Self { filter: self.filter.and(filter), ..self }
    }

    /// Marks a delete and an insert of the same row in one commit as an update. A row is known by the table's
    /// identifier fields, or if it has none by `_row_id`, which needs format version 3.
    pub fn with_updates(self) -> Self {
        Self { update_key: Some(Vec::new()), ..self }
    }

    /// Like [`with_updates`](Self::with_updates), for rows that are known by these columns, which may be `_row_id`.
    pub fn with_updates_by(self, key: impl IntoIterator<Item = impl Into<ColumnPath>>) -> Self {
        Self { update_key: Some(key.into_iter().map(Into::into).collect()), ..self }
    }

    /// Returns the rows of appends alone, as Spark's incremental read does. Deletes and overwrites are passed over,
    /// with any rows that they add, and so is a snapshot that names no operation. Without [`after`](Self::after), the
    /// feed still starts with every row of the oldest snapshot, whatever wrote them.
    pub fn appends_only(self) -> Self {
        Self { appends_only: true, ..self }
    }

    /// The schema of the batches. It reads nothing.
    pub fn schema(&self) -> Result<SchemaRef> {
        Ok(self.bind()?.schema())
    }

    /// Starts reading.
    ///
    /// # Errors
    /// [`NotFound`](sastrugi_spec::ErrorKind::NotFound) if the starting snapshot or one since has expired, and
    /// [`InvalidInput`](sastrugi_spec::ErrorKind::InvalidInput) if the last does not descend from it.
    pub async fn stream(mut self) -> Result<BatchStream> {
        let history = self.table.with_history().await?;
        // A branch ends where this version has it, though the history may be of a later one.
        if matches!(self.end, Revision::Snapshot(_)) {
            self.table = history.clone();
        }
        let reader = self.bind()?;
        let (schema, (events, _)) = (reader.schema(), self.events(reader, history.metadata(), 0)?);
        let rows = events.try_filter_map(|event| std::future::ready(Ok(event.into_rows())));
        Ok(BatchStream::new(schema, ScanMetrics::default(), rows))
    }

    /// Reads everything into memory.
    pub async fn collect(self) -> Result<Vec<RecordBatch>> {
        self.stream().await?.try_collect().await
    }

    fn bind(&self) -> Result<CommitReader> {
        CommitReader::new(self).map_err(|error| self.named(error))
    }

    /// The rows and the position of each commit, and the next ordinal.
    fn events(
        &self,
        reader: CommitReader,
        history: &TableMetadata,
        mut ordinal: i32,
    ) -> Result<(BoxStream<'static, Result<ChangeEvent>>, i32)> {
        let mut commits = Vec::new();
        for (parent, snapshot) in range::commits(self, history).map_err(|error| self.named(error))? {
            let operation = snapshot.summary().operation();
            let counts = parent.is_none() || *operation != Operation::Replace;
            let is_read = parent.is_none() || (counts && (!self.appends_only || *operation == Operation::Append));
            commits.push((is_read.then_some((parent, ordinal)), snapshot));
            ordinal = ordinal.saturating_add(counts.into());
        }
        let events = stream::iter(commits).flat_map(move |(read, snapshot)| {
            let position = stream::iter([Ok(ChangeEvent::Position(snapshot.id()))]);
            let rows =
                read.map(|(parent, ordinal)| reader.clone().read(parent, snapshot, ordinal).try_flatten_stream());
            stream::iter(rows).flatten().map_ok(ChangeEvent::Rows).chain(position)
        });
        let changes = self.clone();
        Ok((events.map_err(move |error| changes.named(error)).boxed(), ordinal))
    }

    fn named(&self, error: Error) -> Error {
        error.with_table("read the changes of", &self.table)
    }
}
