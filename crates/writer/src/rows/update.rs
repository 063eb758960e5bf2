//! Giving new values to the rows that match a filter.

use std::fmt;
use std::sync::Arc;

use arrow_array::RecordBatch;
use futures::future::BoxFuture;
use sastrugi_catalog::Table;
use sastrugi_spec::expr::{Filter, Literal};
use sastrugi_spec::internal::parse_assignments;
use sastrugi_spec::table::Operation;
use sastrugi_spec::{ColumnPath, Error, Result};

use super::assign::{Assignments, Computation};
use super::change::RowChange;
use super::replan::until_no_conflict;
use super::settings::{Choices, row_steps};
use super::traced;
use crate::snapshot::SnapshotOptions;

/// Gives new values to the rows for which a filter is true. It runs when awaited, and gives the next [`Table`], whose
/// [`last_commit`](Table::last_commit) tells the rows updated.
///
/// All new values are worked out from the old row, and a field may be assigned only once. Assigning to a field of a
/// struct that is null makes the struct, with null in its other fields. A row moves if its partition changes, and keeps
/// its row id. [`write.update.mode`](crate#changing-rows) says how the old rows go. After a conflict with another
/// commit, the update is planned again on the newest version of the table.
///
/// # Errors
/// Those of [`Delete`](crate::Delete), and [`InvalidInput`](sastrugi_spec::ErrorKind::InvalidInput), naming the column,
/// for a value that it cannot hold exactly. Only a literal for a `float` or a `double` is rounded.
///
/// ```
/// use arrow_array::RecordBatch;
/// use sastrugi_reader::TableScanExt;
/// use sastrugi_writer::Update;
///
/// # #[tokio::main] async fn main() -> sastrugi_spec::Result<()> {
/// # let (_warehouse, table) = sastrugi_testkit::orders().await;
/// let table = Update::new(&table, "total > 100").assign("total = 100").await?;
/// assert_eq!(table.last_commit().map(|commit| commit.rows_updated()), Some(2));
///
/// let table = Update::new(&table, "id = 1")
///     .compute(|rows| Ok(RecordBatch::try_from_iter([("total", rows["id"].clone())])?))
///     .await?;
/// assert_eq!(table.scan().filter("id = 1 AND total = 1").count().await?, 1);
/// # Ok(()) }
/// ```
#[must_use = "an update does nothing until it is awaited"]
pub struct Update {
    table: Table,
    filter: Filter,
    literals: Result<Vec<(ColumnPath, Literal)>>,
    computations: Vec<Computation>,
    options: SnapshotOptions,
    choices: Choices,
}

impl Update {
    /// An update of the rows that match SQL text or a built expression. It needs at least one assignment.
    pub fn new(table: &Table, filter: impl Into<Filter>) -> Self {
        Self {
            table: table.clone(),
            filter: filter.into(),
            literals: Ok(Vec::new()),
            computations: Vec::new(),
            options: SnapshotOptions::default(),
            choices: Choices::default(),
        }
    }

    /// Assigns a value, or null for `None`, to a column or to a field such as `address.city`. It takes the field's type
    /// as it would in a filter, and is never parsed as SQL.
    pub fn set(mut self, column: impl Into<ColumnPath>, value: impl Into<Literal>) -> Self {
        if let Ok(literals) = &mut self.literals {
            literals.push((column.into(), value.into()));
        }
        self
    }

    /// Assigns literals given as SQL text: `status = 'void'`, or several such as `a = 1, b.c = NULL`.
    pub fn assign(mut self, text: impl AsRef<str>) -> Self {
        self.literals = self.literals.and_then(|mut literals| {
            literals.extend(parse_assignments(text.as_ref())?);
            Ok(literals)
        });
        self
    }

    /// Assigns computed values. `compute` gets a batch of matching rows with all of the table's columns, and returns
    /// as many rows, with a column named for each field to assign. They are converted as for an append.
    ///
    /// It runs on several threads at once, off the async runtime, and sees rows again if the update is planned again.
    pub fn compute<F>(mut self, compute: F) -> Self
    where
        F: Fn(&RecordBatch) -> Result<RecordBatch, Box<dyn std::error::Error + Send + Sync>> + Send + Sync + 'static,
    {
        self.computations.push(Arc::new(compute));
        self
    }

    row_steps!();

    async fn attempt(&self, table: Table) -> Result<Table> {
        let metadata = table.metadata();
        let literals = self.literals.as_ref().map_err(Error::clone)?;
        let assignments = Assignments::new(metadata.current_schema(), literals, &self.computations)?;
        let mut change = RowChange::new(&table, &self.options, self.choices.for_command("update", metadata)?)?;
        let work = change.edit(&self.filter, Arc::new(assignments)).await;
        change.commit(work, |commit| commit.read_filter(self.filter.clone()).operation(Operation::Overwrite)).await
    }
}

impl IntoFuture for Update {
    type Output = Result<Table>;
    type IntoFuture = BoxFuture<'static, Result<Table>>;

    fn into_future(self) -> Self::IntoFuture {
        traced("update", self.table.clone(), async move {
            until_no_conflict(self.table.clone(), &self.options, |table| self.attempt(table)).await
        })
    }
}

impl fmt::Debug for Update {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Update").field("table", &self.table).field("filter", &self.filter).finish_non_exhaustive()
    }
}
