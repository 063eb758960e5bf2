//! Carrying a compaction out, group by group.

use std::collections::HashSet;
use std::sync::Arc;

use sastrugi_catalog::internal::with_loaded;
use sastrugi_catalog::{LoadedTable, Table};
use sastrugi_spec::expr::{BoundExpr, Filter};
use sastrugi_spec::manifest::DataFile;
use sastrugi_spec::table::{Operation, Snapshot, TableMetadata};
use sastrugi_spec::update::TableUpdate;
use sastrugi_spec::{Error, ErrorKind, FormatVersion, Result, ScanTask, SortOrder};
use sastrugi_writer::internal::Properties;
use sastrugi_writer::{ChangeFiles, FileRef};

use super::copy::Copier;
use super::order::Order;
use super::plan::{Bin, Criteria, bytes_of};
use super::report::Totals;
use super::{Compact, CompactReport, Strategy};
use crate::action::{head, newest};
use crate::whole_files::{dangling, data_files, replacement};

const PLANS: usize = 3;

impl Compact {
    pub(super) async fn run(self) -> Result<CompactReport> {
        let mut table = newest(&self.table, self.is_dry_run).await?;
        let (mut totals, mut rehearsed) = (Totals::default(), HashSet::new());
        // After the first plan, the partitions of the groups that met a conflict, without the files written here.
        let (mut contested, mut written) = (None::<HashSet<_>>, HashSet::new());
        for _ in 0..PLANS {
            let (start, copier) = (table.clone(), self.copier(&table)?);
            let Some(snapshot) = head(start.metadata(), &self.branch)? else { break };
            self.progress.begin("planning", 0);
            let mut tasks = data_files(&start, &self.branch, &self.filter).await?;
            ensure_distinct(&tasks)?;
            if let Some(partitions) = &contested {
                tasks.retain(|it| {
                    partitions.contains(&(it.spec_id(), it.partition().clone())) && !written.contains(it.path())
                });
            }
            let groups = self.criteria(start.metadata())?.groups(tasks, start.metadata().default_spec());

            self.progress.begin("rewriting files", groups.iter().flatten().map(Vec::len).sum());
            let lost = contested.insert(HashSet::new());
            totals.files_skipped = 0;
            for group in groups {
                let inputs = || group.iter().flatten();
                if self.is_dry_run {
                    rehearsed.extend(inputs().map(|task| task.path().to_owned()));
                } else {
                    let files = copier.copy_all(group.clone()).await?;
                    match self.commit(&start, snapshot, &table, &group, files.clone()).await {
                        Ok(next) => table = next,
                        Err(error) if error.kind() == ErrorKind::Conflict => {
                            tracing::debug!(%error, "a group met a conflict");
                            lost.extend(inputs().map(|task| (task.spec_id(), task.partition().clone())));
                            totals.files_skipped += inputs().count() as u64;
                            continue;
                        }
                        Err(error) => return Err(error),
                    }
                    let removed = table.last_commit().map_or(0, |commit| commit.files_removed());
                    totals.delete_files_removed += removed.saturating_sub(inputs().count() as u64);
                    totals.files_added += files.len() as u64;
                    totals.bytes_added += files.iter().map(DataFile::file_size).sum::<u64>();
                    written.extend(files.iter().map(|file| file.path().to_owned()));
                }
                totals.groups += 1;
                totals.files_rewritten += inputs().count() as u64;
                totals.bytes_rewritten += group.iter().map(bytes_of).sum::<u64>();
            }
            if lost.is_empty() {
                break;
            }
            table = table.refresh().await?;
        }
        let (table, dropped) = self.drop_dangling(table, &rehearsed).await?;
        totals.delete_files_removed += dropped;
        Ok(CompactReport { table, is_dry_run: self.is_dry_run, totals })
    }

    fn criteria(&self, metadata: &TableMetadata) -> Result<Criteria> {
        let usual = Criteria::new(self.target_bytes.unwrap_or(Properties::of(metadata).target_file_bytes()? as u64));
        if let Some(fraction) = self.min_deleted_fraction.filter(|fraction| !(0.0..=1.0).contains(fraction)) {
            return Err(Error::invalid(format_args!("a share of deleted rows is from 0 to 1, and not {fraction}")));
        }
        Ok(Criteria {
            group_bytes: self.group_bytes.unwrap_or(usual.group_bytes),
            min_files: self.min_files.unwrap_or(usual.min_files),
            min_deleted_fraction: self.min_deleted_fraction.unwrap_or(usual.min_deleted_fraction),
            takes_all: self.takes_all,
            ..usual
        })
    }

    fn copier(&self, table: &Table) -> Result<Copier> {
        let (metadata, schema) = (table.metadata(), table.metadata().current_schema());
        let unsorted = || Error::invalid("there is no order to sort by");
        let order = match &self.strategy {
            Strategy::BinPack => Order::sorted(metadata.default_sort_order(), metadata),
            Strategy::Sort(None) => Some(Order::sorted(metadata.default_sort_order(), metadata).ok_or_else(unsorted)?),
            Strategy::Sort(Some(keys)) => {
                Some(Order::sorted(&SortOrder::parse(keys, schema)?, metadata).ok_or_else(unsorted)?)
            }
            Strategy::ZOrder(columns) => Some(Order::z(columns, schema)?),
        };
        let size = self.target_bytes.map(|bytes| ("write.target-file-size-bytes".to_owned(), bytes.to_string()));
        let sized = metadata.apply(&[TableUpdate::SetProperties { updates: size.into_iter().collect() }])?;
        Ok(Copier {
            table: with_loaded(table, LoadedTable::new(sized, table.storage().clone())),
            order: order.map(Arc::new),
            dropped: BoundExpr::False,
            budget: self.budget,
            spill_folder: self.spill_folder.clone(),
            progress: self.progress.clone(),
        })
    }

    /// `start` is the version that was planned on, and `latest` what the groups before have made of it.
    async fn commit(
        &self,
        start: &Table,
        read: &Snapshot,
        latest: &Table,
        group: &[Bin],
        files: Vec<DataFile>,
    ) -> Result<Table> {
        // A commit checks the lineage and the columns of its files against the version that it starts from.
        let (then, now) = (start.metadata(), latest.metadata());
        let is_alike = then.format_version() == now.format_version()
            && then.current_schema() == now.current_schema()
            && (then.format_version() < FormatVersion::V3 || read.first_row_id().is_some());
        let change = ChangeFiles::new(if is_alike { latest } else { start })
            .branch(&self.branch)
            .operation(Operation::Replace)
            .read_snapshot(read.id())
            .add(files)
            .with_fresh_files()
            .remove(group.iter().flatten());
        // Equality deletes that come meanwhile are for one partition of one spec, so they can follow only rows that
        // stay in theirs. For the others they are a conflict.
        match group.iter().flatten().all(|task| task.spec_id() == then.default_spec().id()) {
            true => change.data_sequence_number(read.sequence_number()).await,
            false => change.await,
        }
    }

    /// Also tells how many there were. A dry run takes the data files in `rehearsed` to be gone.
    async fn drop_dangling(&self, table: Table, rehearsed: &HashSet<String>) -> Result<(Table, u64)> {
        let Some(snapshot) = head(table.metadata(), &self.branch)? else { return Ok((table, 0)) };
        self.progress.begin("dropping unused delete files", 0);
        let mut tasks = data_files(&table, &self.branch, &Filter::default()).await?;
        tasks.retain(|task| !rehearsed.contains(task.path()));
        let unused = dangling(&table, snapshot, &tasks).await?;
        if unused.is_empty() || self.is_dry_run {
            return Ok((table, unused.len() as u64));
        }
        match replacement(&table, &self.branch).remove(unused.iter().map(FileRef::from)).await {
            Ok(next) => Ok((next, unused.len() as u64)),
            // They do no harm, and the next compaction finds them again.
            Err(error) if error.kind() == ErrorKind::Conflict => Ok((table.refresh().await?, 0)),
            Err(error) => Err(error),
        }
    }
}

/// A commit removes files by their paths, so it would drop both listings of a file and copy one.
fn ensure_distinct(tasks: &[ScanTask]) -> Result<()> {
    let mut paths = HashSet::new();
    match tasks.iter().find(|task| !paths.insert(task.path())) {
        Some(task) => Err(Error::corrupt("the snapshot lists it twice").with_file(task.path())),
        None => Ok(()),
    }
}
