//! Timestamp literals with and without a zone, which DataFusion takes for equal when it looks for repeated expressions.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::optimizer::{ApplyOrder, OptimizerConfig, OptimizerRule};

type Rule = Arc<dyn OptimizerRule + Send + Sync>;

pub(crate) fn correct_logical_rules(rules: &mut [Rule]) {
    for rule in rules.iter_mut().filter(|rule| rule.name() == "common_sub_expression_eliminate") {
        *rule = Arc::new(UnlessZonesDiffer(rule.clone()));
    }
}

#[derive(Debug)]
struct UnlessZonesDiffer(Rule);

impl OptimizerRule for UnlessZonesDiffer {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        self.0.apply_order()
    }

    fn rewrite(&self, plan: LogicalPlan, config: &dyn OptimizerConfig) -> Result<Transformed<LogicalPlan>> {
        let mut types = HashMap::new();
        let mut note = |part: &Expr| {
            let differs = part.as_literal().is_some_and(|literal| match literal.data_type() {
                ty @ DataType::Timestamp(..) => *types.entry(literal.to_string()).or_insert_with(|| ty.clone()) != ty,
                _ => false,
            });
            Ok(if differs { TreeNodeRecursion::Stop } else { TreeNodeRecursion::Continue })
        };
        match plan.apply_with_subqueries(|node| node.apply_expressions(|expr| expr.apply(&mut note)))? {
            TreeNodeRecursion::Stop => Ok(Transformed::no(plan)),
            _ => self.0.rewrite(plan, config),
        }
    }
}
