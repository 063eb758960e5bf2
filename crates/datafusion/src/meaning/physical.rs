//! DataFusion's physical rules, held back from the plans that they get wrong.

use std::sync::Arc;

use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::TreeNode;
use datafusion::error::Result;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::aggregates::AggregateExec;

use super::top_rows::TopRows;
use crate::scan::{CheckedRouting, may_misroute};

type Rule = Arc<dyn PhysicalOptimizerRule + Send + Sync>;
type Hazard = fn(&Arc<dyn ExecutionPlan>) -> bool;

pub(crate) fn correct_physical_rules(rules: &mut Vec<Rule>) {
    for rule in rules.iter_mut() {
        let hazard: Hazard = match rule.name() {
            // Under a filter that leaves one value it counts one, though no row may pass.
            "aggregate_statistics" => counts_distinct,
            // The logical plan has put each filter in its place, so only other providers' scans lose by this.
            "FilterPushdown" => may_misroute,
            _ => continue,
        };
        *rule = Arc::new(Unless { rule: rule.clone(), hazard });
    }
    let last_pushdown = rules.iter().rposition(|rule| rule.name().starts_with("FilterPushdown"));
    rules.insert(last_pushdown.map_or(rules.len(), |last| last + 1), Arc::new(CheckedRouting));
    rules.insert(last_pushdown.unwrap_or(rules.len()), Arc::new(TopRows));
}

fn counts_distinct(node: &Arc<dyn ExecutionPlan>) -> bool {
    node.downcast_ref::<AggregateExec>().is_some_and(|it| it.aggr_expr().iter().any(|it| it.is_distinct()))
}

/// A rule that leaves a plan alone if any of its nodes is a hazard.
#[derive(Debug)]
struct Unless {
    rule: Rule,
    hazard: Hazard,
}

impl PhysicalOptimizerRule for Unless {
    fn optimize(&self, plan: Arc<dyn ExecutionPlan>, options: &ConfigOptions) -> Result<Arc<dyn ExecutionPlan>> {
        if plan.exists(|node| Ok((self.hazard)(node)))? { Ok(plan) } else { self.rule.optimize(plan, options) }
    }

    fn name(&self) -> &str {
        self.rule.name()
    }

    fn schema_check(&self) -> bool {
        self.rule.schema_check()
    }
}
