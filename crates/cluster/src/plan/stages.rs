//! Cutting a plan into the engine's stages, so that no data file is touched by the coordinator.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::catalog::Session;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{internal_datafusion_err, internal_err};
use datafusion::error::Result;
use datafusion::execution::SessionStateBuilder;
use datafusion::execution::context::QueryPlanner;
use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder};
use datafusion::physical_plan::ExecutionPlanProperties;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::prelude::SessionConfig;
use datafusion_distributed::{
    BroadcastExec, DesiredTaskCountEvent, DesiredTaskCountEventResponse, DistributedExec, DistributedExt,
    DistributedLeafExec, NetworkBoundary, NetworkBoundaryExt, NetworkCoalesceExec, ScaleUpLeafNodeEvent,
    ScaleUpLeafNodeEventResponse, SessionStateBuilderExt, Stage, WorkerResolver,
};
use futures::FutureExt;
use sastrugi_datafusion::internal::ScanExec;
use url::Url;
use uuid::Uuid;

use super::{Plan, Wire, touches_files, with_children};

pub(super) struct Stages {
    /// The part that runs on the coordinator, with the others below it.
    pub(super) head: Plan,
    /// With what the engine needs to run them.
    pub(super) config: SessionConfig,
}

impl Stages {
    /// `plan` has one partition.
    pub(super) fn new(plan: Plan, config: SessionConfig, workers: Vec<Url>) -> Result<Self> {
        let config = config
            .with_distributed_worker_resolver(Workers(workers))
            .with_distributed_user_codec(Wire::Sending)
            .with_distributed_desired_task_count_handler(task_count)
            .with_distributed_scale_up_leaf_node_handler(divide_scan);
        let builder = SessionStateBuilder::new().with_config(config).with_query_planner(Arc::new(Planned(plan)));
        let state = builder.with_distributed_planner().build();
        let unused = LogicalPlanBuilder::empty(false).build()?;
        let plan = state.query_planner().create_physical_plan(&unused, &state).now_or_never();
        let plan = plan.ok_or_else(|| internal_datafusion_err!("the engine waited while it cut a plan"))??;

        let head = match plan.children().as_slice() {
            [head] if plan.is::<DistributedExec>() => Arc::clone(head),
            _ => Arc::clone(&plan),
        };
        let mut stages = Self { head: without_idle_broadcasts(head)?, config: state.config().clone() };
        if is_on_this_stage(&stages.head) {
            stages.move_head_to_a_worker()?;
        }
        Ok(stages)
    }

    pub(super) fn task_count(&self) -> usize {
        stages_below(&self.head).iter().map(|stage| stage.task_count()).sum()
    }

    pub(super) fn executable(&self, collects_metrics: bool) -> Plan {
        Arc::new(DistributedExec::new(Arc::clone(&self.head)).with_metrics_collection(collects_metrics))
    }

    /// The engine keeps on the coordinator whatever one task can do.
    fn move_head_to_a_worker(&mut self) -> Result<()> {
        let boundary = NetworkCoalesceExec::try_new(Arc::clone(&self.head), 1, 1)?;
        let Stage::Local(mut stage) = boundary.input_stage().clone() else {
            return internal_err!("a new stage is already on a worker");
        };
        stage.num = stages_below(&self.head).len() + 1;
        stage.query_id = Uuid::new_v4();
        // The engine does not draw the stage of a boundary that has nothing above it.
        self.head = Arc::new(CoalescePartitionsExec::new(boundary.with_input_stage(Stage::Local(stage))?));
        Ok(())
    }
}

/// Whether `plan` touches files above its network boundaries.
fn is_on_this_stage(plan: &Plan) -> bool {
    touches_files(plan.as_ref()) || (!plan.is_network_boundary() && plan.children().into_iter().any(is_on_this_stage))
}

fn stages_below(plan: &Plan) -> Vec<&Stage> {
    let own = plan.as_network_boundary().map(|boundary| boundary.input_stage());
    own.into_iter().chain(plan.children().into_iter().flat_map(stages_below)).collect()
}

/// Where a join has one task, the engine leaves its broadcast in place. It only buffers rows and deepens the plan.
fn without_idle_broadcasts(plan: Plan) -> Result<Plan> {
    let simplified = plan.transform_up(|node| {
        let Some(coalesce) = node.downcast_ref::<CoalescePartitionsExec>() else { return Ok(Transformed::no(node)) };
        let Some(broadcast) = coalesce.input().downcast_ref::<BroadcastExec>() else {
            return Ok(Transformed::no(node));
        };
        let input = Arc::clone(broadcast.input());
        let is_needless = node.fetch().is_none() && input.output_partitioning().partition_count() == 1;
        Ok(Transformed::yes(if is_needless { input } else { with_children(node, vec![input])? }))
    });
    Ok(simplified?.data)
}

/// A node with one partition must see every row, so its stage has one task. The exception is the side of a join that is
/// broadcast whole to every task.
fn task_count(event: DesiredTaskCountEvent<'_>) -> Option<Result<DesiredTaskCountEventResponse>> {
    let node = event.plan;
    let is_broadcast = |node: &CoalescePartitionsExec| node.input().is::<BroadcastExec>();
    if node.fetch().is_none() && node.downcast_ref().is_some_and(is_broadcast) {
        return None;
    }
    // A shuffle interleaves the rows of its tasks, so it keeps an order only if it has one task.
    let keeps_order = node.is::<RepartitionExec>() && node.output_ordering().is_some();
    if keeps_order || node.output_partitioning().partition_count() == 1 {
        return Some(Ok(DesiredTaskCountEventResponse::maximum(1)));
    }
    Some(Ok(DesiredTaskCountEventResponse::desired(node.downcast_ref::<ScanExec>()?.task_count().max(1))))
}

fn divide_scan(event: ScaleUpLeafNodeEvent<'_>) -> Option<Result<ScaleUpLeafNodeEventResponse>> {
    let scan = event.plan.downcast_ref::<ScanExec>().filter(|_| event.task_count > 1)?;
    let leaf = DistributedLeafExec::try_new(Arc::clone(event.plan), scan.divide(event.task_count));
    Some(leaf.map(|leaf| ScaleUpLeafNodeEventResponse::new(Arc::new(leaf))))
}

struct Workers(Vec<Url>);

impl WorkerResolver for Workers {
    fn get_urls(&self) -> Result<Vec<Url>> {
        Ok(self.0.clone())
    }
}

/// The engine takes its input only from a planner.
#[derive(Debug)]
struct Planned(Plan);

#[async_trait]
impl QueryPlanner for Planned {
    async fn create_physical_plan(&self, _: &LogicalPlan, _: &dyn Session) -> Result<Plan> {
        Ok(Arc::clone(&self.0))
    }
}
