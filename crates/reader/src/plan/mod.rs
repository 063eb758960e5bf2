//! Planning: from a snapshot to tasks.

mod catalog;
mod columns;
mod delete_index;
mod manifests;
mod remote;
mod version;

use std::collections::HashSet;
use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures::stream::{self, BoxStream};
use futures::{Stream, StreamExt, TryStreamExt};
use sastrugi_catalog::{ScanPlanning, Table};
use sastrugi_spec::expr::{BoundExpr, Filter};
use sastrugi_spec::internal::{TaskColumns, TaskParts, TaskVersion};
use sastrugi_spec::manifest::{EntryView, FileContent, ManifestContent};
use sastrugi_spec::table::Snapshot;
use sastrugi_spec::{ColumnPath, Error, Partition, Result, ScanTask, Schema};
use sastrugi_storage::Storage;
pub(crate) use version::Version;

use self::columns::Columns;
pub(crate) use self::columns::unified_partition_fields;
use self::delete_index::DeleteIndex;
use self::manifests::{Manifest, Manifests};
use crate::metrics::Counter;
use crate::{ScanMetrics, parallel, pipeline};

/// The tasks of a scan, in the order of the manifests. It ends after its first error, and dropping it stops the work.
#[must_use = "a stream does nothing unless it is polled"]
pub struct TaskStream {
    metrics: ScanMetrics,
    storage: Storage,
    tasks: BoxStream<'static, Result<ScanTask>>,
}

impl TaskStream {
    /// A live view of the work done so far.
    pub fn metrics(&self) -> ScanMetrics {
        self.metrics.clone()
    }

    /// The storage to read the tasks with: the table's, unless the catalog planned them and gave credentials for that.
    pub fn storage(&self) -> &Storage {
        &self.storage
    }
}

impl Stream for TaskStream {
    type Item = Result<ScanTask>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.tasks.poll_next_unpin(context)
    }
}

impl fmt::Debug for TaskStream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TaskStream").finish_non_exhaustive()
    }
}

/// A scan whose names have all been resolved.
#[derive(Clone)]
pub(crate) struct BoundScan {
    table: Table,
    snapshot: Option<Snapshot>,
    columns: Columns,
    projection: Schema,
    filter: BoundExpr,
    limit: Option<u64>,
    planning: Option<ScanPlanning>,
    /// Whether tasks get the equality deletes that cannot concern a row within the filter, too.
    all_deletes: bool,
    /// The paths of manifests that are left out.
    skipped: HashSet<String>,
}

impl BoundScan {
    pub(crate) fn new(
        table: &Table,
        version: &Version,
        selected: Option<&[ColumnPath]>,
        filter: &Filter,
        limit: Option<u64>,
    ) -> Result<Self> {
        let (snapshot, schema) = version.resolve(table.metadata())?;
        let columns = Columns::new(table.metadata(), schema)?;
        let projection = selected.map_or_else(|| Ok(schema.clone()), |selected| columns.project(selected))?;
        let filter = filter.bind(columns.all())?;
        Ok(Self {
            table: table.clone(),
            snapshot: snapshot.cloned(),
            columns,
            projection,
            filter,
            limit,
            planning: None,
            all_deletes: false,
            skipped: HashSet::new(),
        })
    }

    pub(crate) fn planned_by(self, planning: Option<ScanPlanning>) -> Self {
        Self { planning, ..self }
    }

    pub(crate) fn projection(&self) -> &Schema {
        &self.projection
    }

    /// The table's columns and the metadata columns.
    pub(crate) fn all_columns(&self) -> &Schema {
        self.columns.all()
    }

    /// The same columns and filter on another snapshot, without some of its manifests.
    pub(crate) fn of_snapshot(self, snapshot: Snapshot, skipped: HashSet<String>) -> Self {
        Self { snapshot: Some(snapshot), skipped, ..self }
    }

    pub(crate) fn with_all_deletes(self) -> Self {
        Self { all_deletes: true, ..self }
    }

    pub(crate) fn without_columns(self) -> Self {
        Self { projection: self.projection.select([]), ..self }
    }

    pub(crate) async fn plan(self, threads: usize, metrics: ScanMetrics) -> Result<TaskStream> {
        let (table, limit) = (self.table.clone(), self.limit);
        let of_table = |error: Error| error.with_table("scan", &table);
        let for_catalog = self.for_catalog();
        let (storage, tasks) = match (self.planner().map_err(of_table)?, &for_catalog) {
            (ScanPlanning::Server, Some(scan)) => {
                remote::tasks(self, &*scan.catalog, scan.request.clone(), metrics.clone()).await.map_err(of_table)?
            }
            _ => (table.storage().clone(), self.tasks(threads, metrics.clone()).await.map_err(of_table)?),
        };
        let mut tasks = pipeline::until_enough(tasks, limit, |task| task.exact_row_count().unwrap_or(0));
        if let Some(scan) = for_catalog {
            tasks = scan.reported(tasks, metrics.clone());
        }
        Ok(TaskStream {
            metrics,
            storage,
            tasks: parallel::until_error(tasks.map_err(move |error| error.with_table("scan", &table))).boxed(),
        })
    }

    async fn tasks(self, threads: usize, metrics: ScanMetrics) -> Result<BoxStream<'static, Result<ScanTask>>> {
        let metadata = self.table.metadata();
        metadata.ensure_not_encrypted()?;
        let Some(snapshot) = self.snapshot.as_ref().filter(|_| self.filter != BoundExpr::False) else {
            return Ok(stream::empty().boxed());
        };
        let manifests =
            Manifests::matching(&self.table, snapshot, self.columns.all(), &self.filter, threads, &metrics).await?;
        let manifests = manifests.without(&self.skipped);
        let deletes = DeleteIndex::build(&manifests, &self.filter, self.all_deletes).await?;
        let tested = self.columns.tested(metadata, self.filter.field_ids().into_iter().chain(deletes.key_ids()))?;
        let columns = TaskColumns {
            projection: self.projection,
            tested,
            name_mapping: metadata.name_mapping()?,
            partition_fields: self.columns.partition_fields().to_vec(),
        };
        let planner = Planner { filter: self.filter, columns: Arc::new(columns), deletes, metrics };
        let tasks =
            manifests.decode(ManifestContent::Data, move |manifest, bytes| planner.plan_manifest(manifest, bytes));
        // The manifest's share of the budget goes with its last task.
        let each = |(tasks, share): (Vec<ScanTask>, _)| stream::iter(tasks).map(move |task| (&share, Ok(task)).1);
        Ok(tasks.map_ok(each).try_flatten().boxed())
    }
}

struct Planner {
    filter: BoundExpr,
    columns: Arc<TaskColumns>,
    deletes: DeleteIndex,
    metrics: ScanMetrics,
}

impl Planner {
    fn plan_manifest(&self, manifest: &Manifest, bytes: &[u8]) -> Result<Vec<ScanTask>> {
        let mut tasks: Vec<ScanTask> = Vec::new();
        let (mut rows, mut skipped_files, mut skipped_bytes) = (0u64, 0, 0u64);
        manifest.for_each_live(bytes, &self.filter.field_ids(), |entry| {
            if entry.content() != FileContent::Data {
                return Err(Error::corrupt(format_args!("a data manifest lists the delete file {}", entry.path())));
            }
            match manifest.evaluator().entry_residual(entry) {
                BoundExpr::False => {
                    skipped_files += 1;
                    skipped_bytes = skipped_bytes.saturating_add(entry.file_size());
                }
                residual => {
                    let repeated =
                        tasks.last().map(ScanTask::partition).filter(|last| last.values() == entry.partition());
                    let partition = repeated.cloned().unwrap_or_else(|| entry.partition().into());
                    rows = rows.saturating_add(entry.record_count());
                    tasks.push(self.task(manifest, entry, partition, residual));
                }
            }
            Ok(())
        })?;
        self.metrics.add(Counter::FilesPlanned, tasks.len() as u64);
        self.metrics.add(Counter::RowsPlanned, rows);
        self.metrics.add(Counter::FilesSkipped, skipped_files);
        self.metrics.add(Counter::BytesSkipped, skipped_bytes);
        Ok(tasks)
    }

    fn task(&self, manifest: &Manifest, entry: &EntryView<'_>, partition: Partition, residual: BoundExpr) -> ScanTask {
        let nan_free = match residual {
            BoundExpr::True => Vec::new(),
            _ => residual.field_ids().into_iter().filter(|id| entry.metrics(*id).nan_count() == Some(0)).collect(),
        };
        ScanTask::from_parts(TaskParts {
            version: TaskVersion,
            path: entry.path().to_owned(),
            format: entry.format(),
            file_size: entry.file_size(),
            record_count: entry.record_count(),
            byte_range: None,
            split_offsets: entry.split_offsets().iter().filter_map(|offset| u64::try_from(*offset).ok()).collect(),
            spec: manifest.spec().clone(),
            deletes: self.deletes.groups_for(manifest.spec().id(), entry),
            partition,
            sequence_number: entry.sequence_number(),
            first_row_id: entry.first_row_id(),
            columns: self.columns.clone(),
            residual,
            nan_free,
        })
    }
}
