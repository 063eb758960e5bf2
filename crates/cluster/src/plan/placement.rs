//! Choosing the parts of a plan that go to workers.

use std::sync::Arc;

use datafusion::common::tree_node::TreeNode;
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::physical_expr::expressions::UnKnownColumn;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::sorts::sort_preserving_merge::SortPreservingMergeExec;
use datafusion::physical_plan::{ExecutionPlanProperties, Partitioning};

use super::portable::is_portable;
use super::remote::RemoteExec;
use super::{Plan, touches_files, with_children};
use crate::coordinator::Attempt;

/// The last rule of the optimiser, so that `EXPLAIN` shows its work.
#[derive(Debug)]
pub(crate) struct Placement(pub(crate) Arc<Attempt>);

impl Placement {
    /// What cannot be sent, such as a commit or a recursive query, stays here with all that is above it.
    fn place(&self, plan: &Plan, options: &ConfigOptions) -> Result<Plan> {
        if !plan.exists(|node| Ok(touches_files(node.as_ref())))? {
            return Ok(Arc::clone(plan));
        }
        // The engine drops a repartitioning at the head of a stage, taking it for one of its own.
        if !plan.is::<RepartitionExec>() && is_portable(plan) {
            return Ok(Arc::new(RemoteExec::new(gathered(plan), Arc::clone(&self.0), options)));
        }
        let place = |child| spread_like(self.place(child, options)?, child);
        let children = plan.children().into_iter().map(place).collect::<Result<Vec<_>>>()?;
        if children.is_empty() { Ok(Arc::clone(plan)) } else { with_children(Arc::clone(plan), children) }
    }
}

impl PhysicalOptimizerRule for Placement {
    fn optimize(&self, plan: Plan, options: &ConfigOptions) -> Result<Plan> {
        let plan = if self.0.roster.urls().is_empty() { plan } else { self.place(&plan, options)? };
        self.0.activity.watch(&plan);
        Ok(plan)
    }

    fn name(&self) -> &str {
        "placement"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

/// The same rows in one partition, in order if they have one.
fn gathered(plan: &Plan) -> Plan {
    match (plan.output_partitioning().partition_count(), plan.output_ordering()) {
        (1, _) => Arc::clone(plan),
        (_, Some(order)) => Arc::new(SortPreservingMergeExec::new(order.clone(), Arc::clone(plan))),
        (_, None) => Arc::new(CoalescePartitionsExec::new(Arc::clone(plan))),
    }
}

/// Splits gathered rows as `original` had them, which its parent may count on.
fn spread_like(plan: Plan, original: &Plan) -> Result<Plan> {
    let partitions = original.output_partitioning().partition_count();
    if plan.output_partitioning().partition_count() == partitions {
        return Ok(plan);
    }
    let partitioning = match original.output_partitioning() {
        Partitioning::Hash(keys, _) if keys.iter().any(|key| key.is::<UnKnownColumn>()) => None,
        Partitioning::UnknownPartitioning(_) => None,
        known => Some(known.clone()),
    };
    Ok(Arc::new(RepartitionExec::try_new(plan, partitioning.unwrap_or(Partitioning::RoundRobinBatch(partitions)))?))
}
