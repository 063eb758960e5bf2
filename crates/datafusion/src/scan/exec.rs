//! Running a scan, and what DataFusion's optimiser asks of it.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::sync::Arc;

use datafusion::arrow::array::{RecordBatch, RecordBatchOptions};
use datafusion::common::Statistics;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{TreeNodeIterator, TreeNodeRecursion};
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::DynamicFilterPhysicalExpr;
use datafusion::physical_plan::coop::make_cooperative;
use datafusion::physical_plan::filter_pushdown::{
    ChildPushdownResult, FilterPushdownPhase, FilterPushdownPropagation, PushedDown,
};
use datafusion::physical_plan::limit::LimitStream;
use datafusion::physical_plan::metrics::{BaselineMetrics, ExecutionPlanMetricsSet, MetricBuilder, MetricsSet};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties, StatisticsArgs};
use futures::{StreamExt, TryFutureExt, TryStreamExt, stream};
use sastrugi_reader::internal::{TaskRows, read_ahead};
use sastrugi_spec::ScanTask;
use sastrugi_spec::puffin::DeletionVector;

use super::dynamic::Narrowing;
use super::nan::with_plain_nans;
use super::{ScanExec, statistics};
use crate::error::{external, invalid};

impl ExecutionPlan for ScanExec {
    fn name(&self) -> &str {
        "IcebergScanExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        Vec::new()
    }

    fn with_new_children(self: Arc<Self>, _: Vec<Arc<dyn ExecutionPlan>>) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(self)
    }

    /// Each round of a recursive query has other rows to join with, so the last round's filters must go.
    fn reset_state(self: Arc<Self>) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(Arc::new(self.with_dynamic_filters(Vec::new())))
    }

    fn apply_expressions(
        &self,
        visit: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        self.dynamic_filters.iter().apply_until_stop(visit)
    }

    /// Takes dynamic filters as hints: whoever made them still checks each row.
    fn handle_child_pushdown_result(
        &self,
        _: FilterPushdownPhase,
        result: ChildPushdownResult,
        _: &ConfigOptions,
    ) -> Result<FilterPushdownPropagation<Arc<dyn ExecutionPlan>>> {
        let answer =
            FilterPushdownPropagation::with_parent_pushdown_result(vec![PushedDown::No; result.parent_filters.len()]);
        let offered = result.parent_filters.into_iter().map(|parent| parent.filter);
        let mut dynamic = offered.filter(|filter| filter.is::<DynamicFilterPhysicalExpr>()).peekable();
        if dynamic.peek().is_none() || self.limit.is_some() || !self.takes_dynamic_filters {
            return Ok(answer);
        }
        let all = self.dynamic_filters.iter().cloned().chain(dynamic).collect();
        Ok(answer.with_updated_node(Arc::new(self.with_dynamic_filters(all)) as _))
    }

    fn statistics_from_inputs(&self, _: &[Arc<Statistics>], arguments: &StatisticsArgs) -> Result<Arc<Statistics>> {
        Ok(match arguments.partition() {
            Some(_) => Arc::new(statistics::share(&self.statistics, self.partitions.len())),
            None => self.statistics.clone(),
        })
    }

    fn execute(&self, partition: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let Some(tasks) = self.partitions.get(partition).cloned() else {
            return Ok(invalid(format_args!("the scan of {} has no partition {partition}", self.origin))?);
        };
        let (schema, origin) = (self.schema(), self.origin.clone());
        let read = tasks.first().map_or(&[][..], |task| task.projection().fields());
        let place_of: BTreeMap<_, _> = read.iter().enumerate().map(|(place, field)| (field.id(), place)).collect();
        let places: Vec<usize> =
            self.columns.sources().iter().filter_map(|it| place_of.get(&it.id()).copied()).collect();

        let skipped = MetricBuilder::new(&self.metrics).counter("tasks_skipped_by_dynamic_filter", partition);
        let mut narrowing = Narrowing::new(self, skipped);
        let tasks = (0..tasks.len()).filter_map(move |number| narrowing.narrow(&tasks[number]).transpose());
        let gone = self.skipped.clone();
        let tasks = tasks.map(move |task| task.map(|task| without(task, &gone)));
        let batch_size = context.session_config().batch_size();
        let batches =
            self.reader.clone().map_ok(move |reader| read_ahead(&reader.batch_size(batch_size), stream::iter(tasks)));
        let mut batches =
            batches.try_flatten_stream().map_err(move |error| external(error.with_table("scan", &origin))).boxed();

        let baseline = BaselineMetrics::new(&self.metrics, partition);
        let timer = baseline.elapsed_compute().clone();
        let timed = stream::poll_fn(move |context| {
            let _timing = timer.timer();
            batches.poll_next_unpin(context)
        });
        let arranged = timed.map({
            let schema = schema.clone();
            move |batch| {
                let batch = batch?;
                let columns =
                    places.iter().filter_map(|place| batch.columns().get(*place)).map(with_plain_nans).collect();
                let rows = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
                Ok(RecordBatch::try_new_with_options(schema.clone(), columns, &rows)?)
            }
        });
        let stream = Box::pin(RecordBatchStreamAdapter::new(schema, arranged));
        Ok(make_cooperative(Box::pin(LimitStream::new(stream, 0, self.limit, baseline))))
    }

    fn metrics(&self) -> Option<MetricsSet> {
        let mut counts: BTreeMap<String, u64> = self.planning_counts.iter().cloned().collect();
        if let Some(Ok(reader)) = self.reader.peek() {
            reader.metrics().iter().for_each(|(name, count)| *counts.entry(name.to_owned()).or_default() += count);
        }
        // DataFusion's `output_rows` says it.
        counts.remove("rows_returned");
        let ours = ExecutionPlanMetricsSet::new();
        for (name, count) in counts {
            MetricBuilder::new(&ours).global_counter(name).add(count as usize);
        }
        let mut all = self.metrics.clone_inner();
        ours.clone_inner().iter().for_each(|metric| all.push(metric.clone()));
        Some(all)
    }
}

fn without(task: ScanTask, skipped: &HashMap<String, DeletionVector>) -> TaskRows {
    let others = skipped.get(task.path()).map(|skipped| {
        let (mut start, end) = (0, task.record_count());
        skipped
            .runs()
            .chain(std::iter::once(end..end))
            .map(|run| std::mem::replace(&mut start, run.end)..run.start)
            .collect()
    });
    (task, others)
}

impl DisplayAs for ScanExec {
    fn fmt_as(&self, format: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (origin, tasks) = (&self.origin, self.task_count());
        if matches!(format, DisplayFormatType::TreeRender) {
            return write!(f, "table={origin}\ntasks={tasks}");
        }
        let columns = self.columns.sources().iter().map(|field| field.name()).collect::<Vec<_>>().join(", ");
        let (name, partitions) = (self.name(), self.partitions.len());
        write!(f, "{name}: table={origin}, {}, columns=[{columns}]", self.description)?;
        write!(f, ", tasks={tasks}, partitions={partitions}")?;
        self.limit.iter().try_for_each(|limit| write!(f, ", limit={limit}"))?;
        self.dynamic_filters.iter().try_for_each(|filter| write!(f, ", dynamic_filter={filter}"))
    }
}

impl fmt::Debug for ScanExec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.fmt_as(DisplayFormatType::Default, f)
    }
}
