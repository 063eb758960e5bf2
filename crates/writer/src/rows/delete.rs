//! Deleting the rows that match a filter.

use std::sync::Arc;

use futures::future::BoxFuture;
use sastrugi_catalog::Table;
use sastrugi_spec::Result;
use sastrugi_spec::expr::Filter;
use sastrugi_spec::table::Operation;

use super::change::RowChange;
use super::edit::DeleteAll;
use super::replan::until_no_conflict;
use super::settings::{Choices, Mode, row_steps};
use super::traced;
use crate::ChangeFiles;
use crate::snapshot::SnapshotOptions;

/// Deletes the rows for which a filter is true; those for which it is null stay. It runs when awaited, and gives the
/// next [`Table`], whose [`last_commit`](Table::last_commit) tells the rows removed.
///
/// A file whose partition or metrics prove that all of its rows match is dropped without being opened, unless equality
/// deletes apply to it: then its keys are read, to count its rows. Other files with a match are rewritten, or get
/// position deletes or a deletion vector, [as `write.delete.mode` says](crate#changing-rows). No match makes an empty
/// snapshot. After a conflict with another commit, the delete is planned again on the newest version of the table.
///
/// # Errors
/// Those of [`Append`](crate::Append), and [`RetriesExhausted`](sastrugi_spec::ErrorKind::RetriesExhausted) if other
/// writers kept changing the matching rows.
///
/// ```
/// use sastrugi_reader::TableScanExt;
/// use sastrugi_writer::Delete;
///
/// # #[tokio::main] async fn main() -> sastrugi_spec::Result<()> {
/// # let (_warehouse, table) = sastrugi_testkit::orders().await;
/// let table = Delete::new(&table, "total > 100").await?;
/// assert_eq!(table.last_commit().map(|commit| commit.rows_removed()), Some(2));
/// assert_eq!(table.scan().filter("total > 100").count().await?, 0);
/// # Ok(()) }
/// ```
#[derive(Debug)]
#[must_use = "a delete does nothing until it is awaited"]
pub struct Delete {
    table: Table,
    /// `None` for every row.
    filter: Option<Filter>,
    options: SnapshotOptions,
    choices: Choices,
}

impl Delete {
    /// A delete of the rows that match SQL text or a built expression: see [`sastrugi_spec::expr`].
    pub fn new(table: &Table, filter: impl Into<Filter>) -> Self {
        Self { filter: Some(filter.into()), ..Self::all(table) }
    }

    /// A delete of every row, which drops the data files and the delete files that apply to them. History stays.
    pub fn all(table: &Table) -> Self {
        Self { table: table.clone(), filter: None, options: SnapshotOptions::default(), choices: Choices::default() }
    }

    row_steps!();

    async fn attempt(&self, table: Table) -> Result<Table> {
        let settings = match self.filter {
            Some(_) => self.choices.for_command("delete", table.metadata())?,
            None => self.choices.with_mode(Mode::CopyOnWrite),
        };
        let filter = self.filter.clone().unwrap_or_default();
        let mut change = RowChange::new(&table, &self.options, settings)?;
        let work = change.edit(&filter, Arc::new(DeleteAll)).await;
        // Otherwise the files tell whether it is a delete or, having copied rows, an overwrite.
        let is_idle = change.is_idle();
        let name = |commit: ChangeFiles| if is_idle { commit.operation(Operation::Delete) } else { commit };
        change.commit(work, |commit| name(commit).read_filter(filter)).await
    }
}

impl IntoFuture for Delete {
    type Output = Result<Table>;
    type IntoFuture = BoxFuture<'static, Result<Table>>;

    fn into_future(self) -> Self::IntoFuture {
        traced("delete from", self.table.clone(), async move {
            until_no_conflict(self.table.clone(), &self.options, |table| self.attempt(table)).await
        })
    }
}
