//! DataFusion's logical rules, held back from the plans that they get wrong.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{JoinType, NullEquality};
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::optimizer::{ApplyOrder, OptimizerConfig, OptimizerRule};

type Rule = Arc<dyn OptimizerRule + Send + Sync>;
type Hazard = fn(&LogicalPlan) -> Result<bool>;

pub(crate) fn correct_logical_rules(rules: &mut [Rule]) {
    for rule in rules {
        let hazard: Hazard = match rule.name() {
            // It takes timestamp literals with and without a zone for equal.
            "common_sub_expression_eliminate" => has_times_that_differ_only_in_type,
            // It gives all the joins of a chain one rule for nulls.
            "eliminate_cross_join" => joins_nulls,
            _ => continue,
        };
        *rule = Arc::new(Unless { rule: rule.clone(), hazard });
    }
}

fn has_times_that_differ_only_in_type(plan: &LogicalPlan) -> Result<bool> {
    let mut types = HashMap::new();
    let mut differs = |part: &Expr| {
        Ok(part.as_literal().is_some_and(|literal| match literal.data_type() {
            ty @ DataType::Timestamp(..) => *types.entry(literal.to_string()).or_insert_with(|| ty.clone()) != ty,
            _ => false,
        }))
    };
    any_node(plan, |node| {
        Ok(node.apply_expressions(|expr| expr.exists(&mut differs).map(stop_if))? == TreeNodeRecursion::Stop)
    })
}

fn joins_nulls(plan: &LogicalPlan) -> Result<bool> {
    let wanted = (JoinType::Inner, NullEquality::NullEqualsNull);
    any_node(plan, |node| Ok(matches!(node, LogicalPlan::Join(it) if (it.join_type, it.null_equality) == wanted)))
}

fn any_node(plan: &LogicalPlan, mut test: impl FnMut(&LogicalPlan) -> Result<bool>) -> Result<bool> {
    Ok(plan.apply_with_subqueries(|node| test(node).map(stop_if))? == TreeNodeRecursion::Stop)
}

fn stop_if(found: bool) -> TreeNodeRecursion {
    if found { TreeNodeRecursion::Stop } else { TreeNodeRecursion::Continue }
}

/// A rule that leaves a plan alone if it has a hazard.
#[derive(Debug)]
struct Unless {
    rule: Rule,
    hazard: Hazard,
}

impl OptimizerRule for Unless {
    fn name(&self) -> &str {
        self.rule.name()
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        self.rule.apply_order()
    }

    fn rewrite(&self, plan: LogicalPlan, config: &dyn OptimizerConfig) -> Result<Transformed<LogicalPlan>> {
        if (self.hazard)(&plan)? { Ok(Transformed::no(plan)) } else { self.rule.rewrite(plan, config) }
    }
}
