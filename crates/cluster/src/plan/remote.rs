//! The node that stands for work on workers.

use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use datafusion::arrow::array::{RecordBatch, RecordBatchOptions};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::execution_plan::reset_plan_states;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};
use datafusion::prelude::SessionConfig;
use datafusion_distributed::{DistributedExt, DistributedMetricsFormat, display_plan_ascii, explain_analyze};
use futures::{Stream, StreamExt, TryFutureExt, future, stream};
use sastrugi::storage::internal::compute;
use sastrugi_datafusion::into_error;

use super::portable::bound;
use super::stages::Stages;
use super::{Plan, settings};
use crate::coordinator::Attempt;
use crate::failure::external;
use crate::lock;

/// Metrics follow the last row at once, but a task that was never needed sends none.
const METRICS_WAIT: Duration = Duration::from_secs(2);

/// A leaf, since its plan is cut into stages anew each time that it runs.
#[derive(Clone, Debug)]
pub(super) struct RemoteExec {
    plan: Plan,
    attempt: Arc<Attempt>,
    config: SessionConfig,
    /// The stages as they ran, with the workers' metrics.
    analysis: Arc<Mutex<Option<String>>>,
}

impl RemoteExec {
    /// `plan` has one partition.
    pub(super) fn new(plan: Plan, attempt: Arc<Attempt>, options: &ConfigOptions) -> Self {
        Self { plan, attempt, config: options.clone().into(), analysis: Arc::default() }
    }

    async fn start(self, context: Arc<TaskContext>) -> Result<impl Stream<Item = Result<RecordBatch>>> {
        let workers = self.attempt.workers().await.map_err(external)?;
        let (plan, config, binding) = (Arc::clone(&self.plan), self.config.clone(), Arc::clone(&context));
        let cut = move || Stages::new(bound(plan, &binding)?, config, workers);
        let stages = compute(move || cut().map_err(into_error)).await.map_err(external)?;
        self.attempt.activity.watch(&stages.head);

        let mut headers = self.attempt.caller.headers().map_err(external)?;
        settings::write(self.config.options(), &mut headers)?;
        let links = self.attempt.links().delivering(stages.task_count(), headers);
        let collects_metrics = self.attempt.is_analyzed();
        let executable = stages.executable(collects_metrics);
        let config = stages.config.with_distributed_channel_resolver(links);
        let config = config.with_distributed_metrics_collection(collects_metrics)?;
        let context = TaskContext::default().with_session_config(config).with_runtime(context.runtime_env());

        let schema = self.schema();
        let rows = executable.execute(0, Arc::new(context))?.map(move |batch| relabelled(batch?, &schema));
        Ok(rows.chain(stream::once(self.analyze(executable)).filter_map(|()| future::ready(None))))
    }

    async fn analyze(self, executed: Plan) {
        if self.attempt.is_analyzed() {
            let analysis = explain_analyze(Arc::clone(&executed), DistributedMetricsFormat::Aggregated);
            let analysis = tokio::time::timeout(METRICS_WAIT, analysis).await.ok().and_then(Result::ok);
            *lock(&self.analysis) = Some(analysis.unwrap_or_else(|| display_plan_ascii(executed.as_ref(), false)));
        }
    }

    /// Before it has run, this is the plan for all the workers.
    fn drawing(&self) -> String {
        lock(&self.analysis).clone().unwrap_or_else(|| {
            let stages = Stages::new(Arc::clone(&self.plan), self.config.clone(), self.attempt.roster.urls().to_vec());
            stages.map_or_else(|error| error.to_string(), |it| display_plan_ascii(it.executable(false).as_ref(), false))
        })
    }
}

/// DataFusion's encoding of a plan does not keep all of its fields' metadata and nullability.
fn relabelled(batch: RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
    let (_, columns, rows) = batch.into_parts();
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    Ok(RecordBatch::try_new_with_options(Arc::clone(schema), columns, &options)?)
}

impl DisplayAs for RemoteExec {
    fn fmt_as(&self, format: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match format {
            DisplayFormatType::TreeRender => write!(f, "workers={}", self.attempt.roster.urls().len()),
            _ => write!(f, "RemoteExec\n{}", self.drawing().trim_end()),
        }
    }
}

impl ExecutionPlan for RemoteExec {
    fn name(&self) -> &str {
        "RemoteExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.plan.properties()
    }

    fn children(&self) -> Vec<&Plan> {
        Vec::new()
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, _: Vec<Plan>) -> Result<Plan> {
        Ok(self)
    }

    /// Each round of a recursive query needs dynamic filters of its own.
    fn reset_state(self: Arc<Self>) -> Result<Plan> {
        Ok(Arc::new(Self { plan: reset_plan_states(Arc::clone(&self.plan))?, ..Self::clone(&self) }))
    }

    fn execute(&self, _: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), self.clone().start(context).try_flatten_stream())))
    }
}
