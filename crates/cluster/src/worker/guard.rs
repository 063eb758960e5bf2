//! The top of a task's plan, which sees to it that a task ends in all its rows or in an error.

use std::fmt;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::metrics::MetricsSet;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties, PlanProperties};
use datafusion_distributed::BroadcastExec;
use futures::{StreamExt, future, stream};
use sastrugi_datafusion::into_error;
use sastrugi_spec::{Error, ErrorKind};

use crate::activity::Activity;
use crate::caller::Caller;
use crate::failure::{external, from_task_error, to_task_error};
use crate::net::Losses;
use crate::plan::{Plan, with_children};

/// The engine replaces a repartitioning or a broadcast at the head of a stage, so the guard goes below those.
pub(super) fn guarded(plan: Plan, caller: &Caller, losses: Arc<Losses>) -> Result<Plan> {
    let guard = |inner: &Plan| {
        let unfinished = AtomicUsize::new(inner.output_partitioning().partition_count());
        let task = Task { activity: Activity::new(caller), losses, unfinished };
        task.activity.watch(inner);
        Arc::new(Guard { inner: Arc::clone(inner), task: Arc::new(task) })
    };
    match plan.children().as_slice() {
        [input] if plan.is::<RepartitionExec>() || plan.is::<BroadcastExec>() => {
            with_children(Arc::clone(&plan), vec![guard(input)])
        }
        _ => Ok(guard(&plan)),
    }
}

#[derive(Debug)]
struct Task {
    activity: Activity,
    losses: Arc<Losses>,
    /// Partitions.
    unfinished: AtomicUsize,
}

impl Task {
    fn failed(&self, error: DataFusionError) -> DataFusionError {
        match from_task_error(&error) {
            // It comes from another task on this worker.
            Some(_) => error,
            None => to_task_error(&into_error(error), self.losses.all().keys().next()),
        }
    }
}

/// Lasts until a partition ends or is cancelled, so the log has a task's work before the coordinator has its last row.
struct Running(Arc<Task>);

impl Drop for Running {
    fn drop(&mut self) {
        if self.0.unfinished.fetch_sub(1, Ordering::AcqRel) == 1 {
            self.0.activity.report();
        }
    }
}

/// It passes for the node that it wraps, since the coordinator matches metrics to nodes by their order.
#[derive(Debug)]
struct Guard {
    inner: Plan,
    task: Arc<Task>,
}

impl DisplayAs for Guard {
    fn fmt_as(&self, format: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.inner.fmt_as(format, f)
    }
}

impl ExecutionPlan for Guard {
    fn name(&self) -> &str {
        self.inner.name()
    }

    fn downcast_delegate(&self) -> Option<&dyn ExecutionPlan> {
        Some(self.inner.as_ref())
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.inner.properties()
    }

    fn children(&self) -> Vec<&Plan> {
        self.inner.children()
    }

    fn metrics(&self) -> Option<MetricsSet> {
        self.inner.metrics()
    }

    fn apply_expressions(
        &self,
        visit: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        self.inner.apply_expressions(visit)
    }

    fn with_new_children(self: Arc<Self>, children: Vec<Plan>) -> Result<Plan> {
        Ok(Arc::new(Self { inner: with_children(Arc::clone(&self.inner), children)?, task: Arc::clone(&self.task) }))
    }

    fn execute(&self, partition: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let (task, running) = (Arc::clone(&self.task), Running(Arc::clone(&self.task)));
        let rows = self.inner.execute(partition, context).map_err(|error| task.failed(error))?;
        // The engine takes a partition that panics for one that has ended.
        let rows = AssertUnwindSafe(rows).catch_unwind().map(move |batch| match batch {
            Ok(batch) => batch.map_err(|error| task.failed(error)),
            Err(_) => Err(task.failed(external(Error::new(ErrorKind::Unavailable, "a task panicked on a worker")))),
        });
        let end = stream::once(async move { drop(running) }).filter_map(|()| future::ready(None));
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), rows.chain(end))))
    }
}
