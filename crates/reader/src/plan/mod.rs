//! Planning: from a snapshot to tasks.

mod catalog;
mod columns;
mod delete_index;
mod manifests;
mod planner;
mod ranges;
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
use sastrugi_spec::internal::TaskColumns;
use sastrugi_spec::manifest::ManifestContent;
use sastrugi_spec::table::{Revision, Snapshot};
use sastrugi_spec::{ColumnPath, Error, FieldId, Result, ScanTask, Schema, SnapshotId};
use sastrugi_storage::Storage;
pub(crate) use version::version_at;

use self::columns::Columns;
pub(crate) use self::columns::{check_partition_ids, unified_partition_fields};
use self::delete_index::DeleteIndex;
use self::manifests::Manifests;
use self::planner::Planner;
pub use self::ranges::{ColumnRange, ColumnRanges};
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
    ranges: ColumnRanges,
}

impl BoundScan {
    pub(crate) fn new(
        table: &Table,
        revision: Option<&Revision>,
        selected: Option<&[ColumnPath]>,
        filter: &Filter,
        limit: Option<u64>,
    ) -> Result<Self> {
        let (snapshot, schema) = version_at(revision, table.metadata())?;
        let columns = Columns::new(table.metadata(), schema)?;
        let projection = selected.map_or_else(|| Ok(schema.clone()), |selected| columns.project(selected))?;
        let filter = filter.bind(columns.all())?;
        let is_partition_field = |id| columns.partition_fields().iter().any(|(_, shown)| *shown == id);
        if projection.field(FieldId::PARTITION).is_some() || filter.field_ids().into_iter().any(is_partition_field) {
            check_partition_ids(table.metadata())?;
        }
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
            ranges: ColumnRanges::default(),
        })
    }

    pub(crate) fn planned_by(self, planning: Option<ScanPlanning>) -> Self {
        Self { planning, ..self }
    }

    pub(crate) fn projection(&self) -> &Schema {
        &self.projection
    }

    pub(crate) fn snapshot_id(&self) -> Option<SnapshotId> {
        self.snapshot.as_ref().map(Snapshot::id)
    }

    pub(crate) fn table_columns(&self) -> &Schema {
        self.columns.table()
    }

    /// Has planning fill in the ranges of the top-level columns that are selected or filtered on.
    pub(crate) fn with_ranges(self) -> (Self, ColumnRanges) {
        let tested = self.filter.field_ids();
        let columns = self.columns.table().fields().iter();
        let used = columns.filter(|it| self.projection.field(it.id()).is_some() || tested.contains(&it.id()));
        let ranges = ColumnRanges::of(used);
        (Self { ranges: ranges.clone(), ..self }, ranges)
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
        let planner =
            Planner { filter: self.filter, columns: Arc::new(columns), deletes, ranges: self.ranges, metrics };
        let tasks =
            manifests.decode(ManifestContent::Data, move |manifest, bytes| planner.plan_manifest(manifest, bytes));
        // The manifest's share of the budget goes with its last task.
        let each = |(tasks, share): (Vec<ScanTask>, _)| stream::iter(tasks).map(move |task| (&share, Ok(task)).1);
        Ok(tasks.map_ok(each).try_flatten().boxed())
    }
}
