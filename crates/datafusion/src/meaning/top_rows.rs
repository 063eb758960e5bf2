//! `ORDER BY tag, id LIMIT 3` on a union in which each branch has its own `tag`.
//!
//! DataFusion sorts each partition by `id` alone, and yet lets all partitions share the threshold that a row must beat.

use std::sync::Arc;

use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::error::Result;
use datafusion::physical_expr::{AcrossPartitions, LexOrdering};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::limit::LocalLimitExec;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::sorts::sort_preserving_merge::SortPreservingMergeExec;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};

#[derive(Debug)]
pub(super) struct TopRows;

impl PhysicalOptimizerRule for TopRows {
    fn optimize(&self, plan: Arc<dyn ExecutionPlan>, _: &ConfigOptions) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(mend(plan, None)?.data)
    }

    fn name(&self) -> &str {
        "sastrugi_top_rows"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

/// `whole_order` is that of the merge directly above, if there is one.
fn mend(
    node: Arc<dyn ExecutionPlan>,
    whole_order: Option<&LexOrdering>,
) -> Result<Transformed<Arc<dyn ExecutionPlan>>> {
    let merged_by = node.downcast_ref::<SortPreservingMergeExec>().map(|merge| merge.expr().clone());
    node.map_children(|child| mend(child, merged_by.as_ref()))?.transform_data(|node| {
        let sort = node.downcast_ref::<SortExec>().filter(|it| it.preserve_partitioning() && has_tags(it.input()));
        let Some((sort, rows)) = sort.and_then(|sort| Some((sort, sort.fetch()?))) else {
            return Ok(Transformed::no(node));
        };
        let by =
            |order: &LexOrdering| SortExec::new(order.clone(), sort.input().clone()).with_preserve_partitioning(true);
        Ok(Transformed::yes(match whole_order {
            Some(order) => Arc::new(by(order).with_fetch(Some(rows))) as _,
            None => Arc::new(LocalLimitExec::new(Arc::new(by(sort.expr())), rows)) as _,
        }))
    })
}

/// Whether some column has one value in each partition, but not the same in all.
fn has_tags(rows: &Arc<dyn ExecutionPlan>) -> bool {
    rows.output_partitioning().partition_count() > 1
        && rows
            .equivalence_properties()
            .constants()
            .iter()
            .any(|it| it.across_partitions == AcrossPartitions::Heterogeneous)
}
