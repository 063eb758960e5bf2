//! Integer arithmetic that fails where DataFusion's wraps around, so that no write stores such a value.

use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::error::Result;
use datafusion::logical_expr::{BinaryExpr, Expr, ExprSchemable, LogicalPlan, Operator};
use datafusion::optimizer::AnalyzerRule;

use super::rewrite_expressions;
use crate::functions::Function;

/// Runs after DataFusion has given both operands one type.
#[derive(Debug)]
pub(crate) struct CheckedWrites;

impl AnalyzerRule for CheckedWrites {
    fn name(&self) -> &str {
        "sastrugi_checked_writes"
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        if !plan.exists(|node| Ok(matches!(node, LogicalPlan::Dml(_))))? {
            return Ok(plan);
        }
        let check = |node| {
            rewrite_expressions(node, |expr, schema| {
                expr.transform_up(|part| {
                    let Expr::BinaryExpr(BinaryExpr { left, op, right }) = &part else {
                        return Ok(Transformed::no(part));
                    };
                    let is_integer = |operand: &Expr| operand.get_type(schema).is_ok_and(|it| it.is_signed_integer());
                    Ok(match checked(*op).filter(|_| is_integer(left) && is_integer(right)) {
                        Some(function) => Transformed::yes(function.call([*left.clone(), *right.clone()])),
                        None => Transformed::no(part),
                    })
                })
            })
        };
        Ok(plan.transform_up_with_subqueries(check)?.data)
    }
}

fn checked(operator: Operator) -> Option<Function> {
    match operator {
        Operator::Plus => Some(Function::CheckedAdd),
        Operator::Minus => Some(Function::CheckedSubtract),
        Operator::Multiply => Some(Function::CheckedMultiply),
        _ => None,
    }
}
