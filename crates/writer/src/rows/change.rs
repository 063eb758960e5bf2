//! The files that one operation on rows adds and removes, from the first read to the commit.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow_array::RecordBatch;
use futures::TryStreamExt;
use sastrugi_catalog::Table;
use sastrugi_reader::{Scan, TaskReader};
use sastrugi_spec::expr::{BoundExpr, FileEvaluator, Filter};
use sastrugi_spec::manifest::DataFile;
use sastrugi_spec::puffin::DeletionVector;
use sastrugi_spec::{Result, ScanTask};

use super::edit::Edit;
use super::find::{Touched, touched_at, touched_files};
use super::rewrite::rewritten_rows;
use super::settings::{Mode, Settings};
use crate::data::DataWriter;
use crate::deletes::PositionDeleteWriter;
use crate::snapshot::SnapshotOptions;
use crate::uncommitted::Uncommitted;
use crate::{ChangeFiles, FileRef};

pub(super) struct RowChange {
    table: Table,
    options: SnapshotOptions,
    settings: Settings,
    files: Uncommitted,
    writer: DataWriter,
    deletes: Option<PositionDeleteWriter>,
    added: Vec<DataFile>,
    removed: Vec<FileRef>,
    referenced: Vec<FileRef>,
    rows_inserted: u64,
    rows_deleted: u64,
    rows_updated: u64,
}

impl RowChange {
    pub(super) fn new(table: &Table, options: &SnapshotOptions, settings: Settings) -> Result<Self> {
        options.check(table)?;
        let files = Uncommitted::new(table.storage());
        Ok(Self {
            table: table.clone(),
            options: options.clone(),
            settings,
            writer: DataWriter::tracking(table, &files).memory_budget(settings.memory_budget),
            files,
            deletes: None,
            added: Vec::new(),
            removed: Vec::new(),
            referenced: Vec::new(),
            rows_inserted: 0,
            rows_deleted: 0,
            rows_updated: 0,
        })
    }

    /// Whether it has neither written nor removed anything.
    pub(super) fn is_idle(&self) -> bool {
        self.rows_inserted == 0 && self.removed.is_empty() && self.referenced.is_empty()
    }

    pub(super) async fn insert(&mut self, rows: RecordBatch) -> Result<()> {
        self.rows_inserted += rows.num_rows() as u64;
        self.writer.write_rows(rows).await
    }

    pub(super) fn table(&self) -> &Table {
        &self.table
    }

    /// Inserts the rows of data files that were written for this change elsewhere.
    pub(super) fn adopt(&mut self, files: Vec<DataFile>) {
        self.files.track(files.iter().map(|file| file.path().to_owned()));
        self.rows_inserted += files.iter().map(DataFile::record_count).sum::<u64>();
        self.added.extend(files);
    }

    /// Completes the data files written so far, and returns all of them. Later rows may bring their lineage.
    pub(super) async fn end_files(&mut self) -> Result<&[DataFile]> {
        if !self.writer.is_unused() {
            self.added.extend(self.writer.finish_files().await?);
        }
        let writer = DataWriter::tracking(&self.table, &self.files);
        self.writer = writer.memory_budget(self.settings.memory_budget).with_row_lineage();
        Ok(&self.added)
    }

    /// Applies `edit` to the rows of the branch that match `filter`.
    pub(super) async fn edit(&mut self, filter: &Filter, edit: Arc<dyn Edit>) -> Result<()> {
        let metadata = self.table.metadata().clone();
        let bound = filter.bind(metadata.current_schema())?;
        let scan = scan_of(&self.table, &self.options.branch, filter);
        let reader = TaskReader::new(self.table.storage().clone());
        let touched: Arc<[Touched]> = touched_files(scan, metadata.current_schema(), &edit, &reader).await?.into();

        let mut rewritten = rewritten_rows(&metadata, &touched, &edit, self.settings.mode, &reader)?;
        // Rows from now on carry lineage, so they need files of their own.
        if let Some(first) = rewritten.try_next().await? {
            self.end_files().await?;
            let mut next = Some(first);
            while let Some(batch) = next {
                self.rows_updated += batch.replaced;
                self.writer.write_rows(batch.rows).await?;
                next = rewritten.try_next().await?;
            }
        }

        self.remove_rows(&touched);
        if edit.empties_what_it_covers() {
            self.removed.extend(obsolete_deletes(touched.iter().map(|file| &file.task), &bound));
        }
        Ok(())
    }

    /// Deletes live rows of the files of `tasks`. Under copy-on-write, their other rows must have been inserted.
    pub(super) async fn delete_positions(
        &mut self,
        tasks: Vec<ScanTask>,
        positions: &HashMap<String, DeletionVector>,
    ) -> Result<()> {
        let touched = touched_at(tasks, positions, &TaskReader::new(self.table.storage().clone())).await?;
        self.remove_rows(&touched);
        Ok(())
    }

    fn remove_rows(&mut self, touched: &[Touched]) {
        let mut deletes = PositionDeleteWriter::tracking(&self.table, &self.files);
        for file in touched {
            self.rows_deleted += file.rows_deleted;
            if file.emptied || self.settings.mode == Mode::CopyOnWrite {
                self.removed.push((&file.task).into());
            } else {
                let positions = deletes.positions_of(&file.task);
                positions.union_with(&file.deleted);
                positions.union_with(&file.replaced);
                self.referenced.push((&file.task).into());
            }
        }
        self.deletes = Some(deletes);
    }

    /// Commits if the `work` so far succeeded, and otherwise removes the files. `describe` says what was read.
    pub(super) async fn commit(
        mut self,
        work: Result<()>,
        describe: impl FnOnce(ChangeFiles) -> ChangeFiles + Send,
    ) -> Result<Table> {
        let written = match work {
            Ok(()) => self.write_the_rest().await,
            Err(error) => Err(error),
        };
        if let Err(error) = written {
            self.writer.abort().await;
            return Err(error);
        }
        let change = ChangeFiles::new(&self.table)
            .options(self.options)
            .isolation(self.settings.isolation)
            .add(self.added)
            .without_duplicate_check()
            .remove(self.removed)
            .referenced_files(self.referenced)
            .counting_rows(self.rows_inserted, self.rows_deleted, self.rows_updated);
        describe(change).run_with(&self.files).await
    }

    async fn write_the_rest(&mut self) -> Result<()> {
        self.end_files().await?;
        if let Some(deletes) = self.deletes.take() {
            let (added, replaced) = deletes.finish_files().await?.into_parts();
            self.added.extend(added);
            self.removed.extend(replaced.iter().map(FileRef::from));
        }
        Ok(())
    }
}

/// The rows of a branch that match `filter`. A branch that is yet to be made has those of `main`.
pub(super) fn scan_of(table: &Table, branch: &str, filter: &Filter) -> Scan {
    let scan = Scan::new(table).filter(filter.clone());
    if table.metadata().refs().contains_key(branch) { scan.reference(branch) } else { scan }
}

/// The delete files that data files share, and of whose data files none is left once all rows of `filter` are gone.
fn obsolete_deletes<'a>(removed: impl Iterator<Item = &'a ScanTask>, filter: &BoundExpr) -> Vec<FileRef> {
    let (mut seen, mut obsolete) = (HashSet::new(), Vec::new());
    let mut evaluators = HashMap::new();
    for task in removed {
        for group in task.parts().deletes.iter().filter(|group| group.shared_as.is_some_and(|id| seen.insert(id))) {
            let evaluator = evaluators.entry(task.spec_id()).or_insert_with(|| FileEvaluator::new(filter, task.spec()));
            // Equality deletes may be global, where position deletes are always of the file's partition.
            let is_obsolete = match group.equality_ids() {
                [] => evaluator.partition_residual(task.partition().values()) == BoundExpr::True,
                _ => *filter == BoundExpr::True,
            };
            obsolete.extend(group.files.iter().filter(|_| is_obsolete).map(FileRef::from));
        }
    }
    obsolete
}
