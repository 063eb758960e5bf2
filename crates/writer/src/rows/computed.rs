//! Committing what a query engine has worked out: the data files that it wrote, and the rows that they replace.

use std::collections::HashMap;
use std::future::ready;
use std::sync::Arc;

use futures::TryStreamExt;
use sastrugi_catalog::Table;
use sastrugi_reader::internal::plan_with_all_deletes;
use sastrugi_spec::expr::{BoundExpr, Filter};
use sastrugi_spec::manifest::DataFile;
use sastrugi_spec::puffin::DeletionVector;
use sastrugi_spec::table::Operation;
use sastrugi_spec::{Result, ScanTask};

use super::change::{RowChange, scan_of};

use super::overwrite::replace_rows;
use super::settings::{Choices, Mode};
use super::traced;
use crate::ChangeFiles;
use crate::lineage::schema_with_lineage;
use crate::snapshot::SnapshotOptions;
use crate::uncommitted::Uncommitted;

/// The rows that go when an engine's files come.
#[derive(Debug)]
pub enum Replaced {
    /// None.
    Nothing,
    /// All.
    Everything,
    /// Those of the partitions that the files are in.
    Partitions,
    /// Those at some positions. The files include the [rows to copy](ChangedRows::rows_to_copy).
    Rows(Box<ChangedRows>),
}

/// The rows that an engine has found to delete or to update.
#[derive(Debug)]
pub struct ChangedRows {
    command: &'static str,
    read: Filter,
    positions: Arc<HashMap<String, DeletionVector>>,
    /// The files that hold them.
    tasks: Vec<ScanTask>,
}

impl ChangedRows {
    /// Live rows of a branch, by the location of their data file, among those that the engine has `read`. `command` is
    /// `delete`, `update` or `merge`, for the properties that apply.
    pub async fn locate(
        table: &Table,
        branch: &str,
        command: &'static str,
        read: Filter,
        positions: Arc<HashMap<String, DeletionVector>>,
    ) -> Result<Self> {
        let mut tasks = Vec::new();
        if !positions.is_empty() {
            let all = plan_with_all_deletes(scan_of(table, branch, &read)).await?;
            tasks = all.try_filter(|task| ready(positions.contains_key(task.path()))).try_collect().await?;
        }
        Ok(Self { command, read, positions, tasks })
    }

    /// Under copy-on-write, tasks whose rows must be written again, but for those at the positions. They have the
    /// table's columns, and its lineage.
    pub fn rows_to_copy(&self, table: &Table) -> Result<Vec<ScanTask>> {
        if Choices::default().for_command(self.command, table.metadata())?.mode == Mode::MergeOnRead {
            return Ok(Vec::new());
        }
        let columns = schema_with_lineage(table.metadata())?;
        let keeps_rows = |task: &&ScanTask| self.positions[task.path()].len() < task.record_count();
        Ok(self.tasks.iter().filter(keeps_rows).map(|task| task.reshaped(&columns, BoundExpr::True)).collect())
    }
}

/// Commits `files`, which no commit has named, to a branch. They are removed if the commit certainly fails.
pub async fn commit_computed(table: &Table, branch: &str, files: Vec<DataFile>, replaced: Replaced) -> Result<()> {
    let options = SnapshotOptions { branch: branch.to_owned(), ..SnapshotOptions::default() };
    let work = async move {
        let settings = match &replaced {
            Replaced::Rows(rows) => Choices::default().for_command(rows.command, table.metadata())?,
            _ => Choices::default().with_mode(Mode::CopyOnWrite),
        };
        let mut change = RowChange::new(table, &options, settings)?;
        change.adopt(files);
        let ChangedRows { command, read, positions, tasks } = match replaced {
            Replaced::Nothing => return change.commit(Ok(()), |commit| commit).await,
            Replaced::Everything => return replace_rows(change, Ok(()), Some(Filter::default())).await,
            Replaced::Partitions => return replace_rows(change, Ok(()), None).await,
            Replaced::Rows(rows) => *rows,
        };
        let work = change.delete_positions(tasks, &positions).await;
        let is_idle = change.is_idle();
        let name = |commit: ChangeFiles| match command {
            "update" => commit.operation(Operation::Overwrite),
            "delete" if is_idle => commit.operation(Operation::Delete),
            _ => commit,
        };
        change.commit(work, |commit| name(commit).read_filter(read)).await
    };
    traced("write to", table.clone(), work).await.map(drop)
}

/// Removes files that will not be committed, as far as the storage allows.
pub async fn discard(table: &Table, files: &[DataFile]) {
    let uncommitted = Uncommitted::new(table.storage());
    uncommitted.track(files.iter().map(|file| file.path().to_owned()));
    uncommitted.remove().await;
}
