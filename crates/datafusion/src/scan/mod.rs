//! The leaf of a plan, which reads a table's tasks.

mod balance;
mod dynamic;
mod exec;
mod filter;
mod nan;
mod routing;
mod statistics;
pub(crate) mod wire;

use std::collections::HashMap;
use std::num::NonZeroU64;
use std::sync::Arc;

use datafusion::common::Statistics;
use datafusion::physical_expr::{EquivalenceProperties, Partitioning, PhysicalExpr};
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType, SchedulingType};
use datafusion::physical_plan::metrics::ExecutionPlanMetricsSet;
use datafusion::physical_plan::{ExecutionPlan, PlanProperties};
use futures::{FutureExt, TryStreamExt, future};
use sastrugi_arrow::StringLayout;
use sastrugi_catalog::Table;
use sastrugi_reader::internal::plan_with_ranges;
use sastrugi_reader::{Scan, TaskReader};
use sastrugi_spec::expr::BoundExpr;
use sastrugi_spec::puffin::DeletionVector;
use sastrugi_spec::{ColumnPath, ScanTask, SnapshotId};
use sastrugi_storage::Storage;

use self::balance::{balance, stored_bytes};
pub(crate) use self::filter::{Filters, value_of};
pub(crate) use self::routing::{CheckedRouting, may_misroute};
use self::statistics::Estimator;
use crate::error::Result;
use crate::origin::{Loading, Origin};
use crate::provider::Columns;

/// Smaller pieces would cost more in opening their file again than they gain in balance.
const SMALLEST_SPLIT: NonZeroU64 = NonZeroU64::new(4 << 20).unwrap();

pub(crate) struct Request<'a> {
    pub(crate) table: &'a Table,
    pub(crate) origin: Origin,
    pub(crate) snapshot: Option<SnapshotId>,
    /// At the right version, and with the filter.
    pub(crate) scan: Scan,
    pub(crate) filter: BoundExpr,
    pub(crate) columns: Columns,
    pub(crate) limit: Option<usize>,
    pub(crate) partitions: usize,
    pub(crate) takes_dynamic_filters: bool,
}

/// Reads tasks, which are shared out over its partitions by size.
#[derive(Clone)]
pub struct ScanExec {
    origin: Origin,
    /// The snapshot and the filter, for `EXPLAIN`.
    description: String,
    columns: Columns,
    partitions: Arc<[Arc<[ScanTask]>]>,
    limit: Option<usize>,
    /// Rows to leave out, by data file.
    skipped: Arc<HashMap<String, DeletionVector>>,
    dynamic_filters: Vec<Arc<dyn PhysicalExpr>>,
    /// Whether the optimiser may add to those, which takes a session that checks their routing.
    takes_dynamic_filters: bool,
    /// One for all partitions, so that each delete file is loaded once.
    reader: Loading<TaskReader>,
    statistics: Arc<Statistics>,
    properties: Arc<PlanProperties>,
    planning_counts: Vec<(String, u64)>,
    metrics: ExecutionPlanMetricsSet,
}

fn reader_of(storage: &Storage) -> TaskReader {
    TaskReader::new(storage.clone()).strings(StringLayout::View)
}

fn properties(columns: &Columns, partitions: usize) -> Arc<PlanProperties> {
    let (order, partitioning) =
        (EquivalenceProperties::new(columns.schema().clone()), Partitioning::UnknownPartitioning(partitions));
    let properties = PlanProperties::new(order, partitioning, EmissionType::Incremental, Boundedness::Bounded);
    Arc::new(properties.with_scheduling_type(SchedulingType::Cooperative))
}

impl ScanExec {
    pub(crate) async fn plan(request: Request<'_>) -> Result<Self> {
        let Request { table, origin, snapshot, scan, filter, columns, limit, partitions, takes_dynamic_filters } =
            request;
        let scan = scan.select(columns.sources().iter().map(|field| ColumnPath::new([field.name()])));
        let scan = limit.into_iter().fold(scan, |scan, rows| scan.limit(rows as u64));
        let (planning, ranges) = plan_with_ranges(scan).await?;
        let (counts, reader) = (planning.metrics(), reader_of(planning.storage()));
        let tasks: Vec<ScanTask> = planning.try_collect().await?;

        let statistics = Estimator::new(table, snapshot, ranges, &tasks).statistics(&columns, &filter, limit);
        let mut shares = balance(tasks, partitions, SMALLEST_SPLIT);
        shares.truncate(shares.iter().filter(|share| !share.is_empty()).count().max(1));
        let snapshot = snapshot.map_or_else(|| "none".to_owned(), |id| id.to_string());
        let filter = if filter == BoundExpr::True { String::new() } else { format!(", filter={}", shortened(&filter)) };
        Ok(Self {
            origin,
            description: format!("snapshot={snapshot}{filter}"),
            properties: properties(&columns, shares.len()),
            columns,
            partitions: shares.into_iter().map(Arc::from).collect(),
            limit,
            skipped: Arc::default(),
            dynamic_filters: Vec::new(),
            takes_dynamic_filters,
            reader: future::ok(reader).boxed().shared(),
            statistics: Arc::new(statistics),
            planning_counts: counts.iter().map(|(name, count)| (name.to_owned(), count)).collect(),
            metrics: ExecutionPlanMetricsSet::new(),
        })
    }

    /// A scan of all but the `skipped` rows of some tasks. It has one partition, so that rows keep their order.
    pub(crate) fn copying(
        origin: Origin,
        storage: &Storage,
        columns: Columns,
        tasks: Vec<ScanTask>,
        skipped: Arc<HashMap<String, DeletionVector>>,
    ) -> Self {
        Self {
            origin,
            description: "rows to copy".to_owned(),
            properties: properties(&columns, 1),
            statistics: Arc::new(Statistics::new_unknown(columns.schema())),
            columns,
            partitions: [tasks.into()].into(),
            limit: None,
            skipped,
            dynamic_filters: Vec::new(),
            takes_dynamic_filters: false,
            reader: future::ok(reader_of(storage)).boxed().shared(),
            planning_counts: Vec::new(),
            metrics: ExecutionPlanMetricsSet::new(),
        }
    }

    fn tasks(&self) -> impl Iterator<Item = &ScanTask> {
        self.partitions.iter().flat_map(|tasks| tasks.iter())
    }

    /// The stored size of its tasks.
    pub fn bytes(&self) -> u64 {
        self.tasks().map(stored_bytes).fold(0, u64::saturating_add)
    }

    /// How many tasks it has.
    pub fn task_count(&self) -> usize {
        self.partitions.iter().map(|tasks| tasks.len()).sum()
    }

    /// Scans of about equal size, with as many partitions as this, that together return each of its rows once.
    pub fn divide(&self, parts: usize) -> Vec<Arc<dyn ExecutionPlan>> {
        let (parts, width) = (parts.max(1), self.partitions.len());
        let mut shares = balance(self.tasks().cloned().collect(), parts * width, SMALLEST_SPLIT);
        let part = |number: usize| {
            let own = (0..width).map(|partition| Arc::from(std::mem::take(&mut shares[partition * parts + number])));
            Arc::new(Self {
                partitions: own.collect(),
                statistics: Arc::new(statistics::share(&self.statistics, parts)),
                // The planning was done once, so one part reports it.
                planning_counts: if number == 0 { self.planning_counts.clone() } else { Vec::new() },
                metrics: ExecutionPlanMetricsSet::new(),
                ..self.clone()
            }) as _
        };
        (0..parts).map(part).collect()
    }

    /// The filters that joins and sorts above it tighten while the query runs.
    pub fn dynamic_filters(&self) -> &[Arc<dyn PhysicalExpr>] {
        &self.dynamic_filters
    }

    /// The same scan with these dynamic filters in place of its own.
    pub fn with_dynamic_filters(&self, dynamic_filters: Vec<Arc<dyn PhysicalExpr>>) -> Self {
        Self { dynamic_filters, ..self.clone() }
    }
}

fn shortened(filter: &BoundExpr) -> String {
    const LONGEST: usize = 1000;
    let mut text = filter.to_string();
    if let Some((cut, _)) = text.char_indices().nth(LONGEST) {
        text.replace_range(cut.., "…");
    }
    text
}
