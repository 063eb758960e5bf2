//! Integer arithmetic that fails where DataFusion's wraps around, so that no write stores such a value.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::error::Result;
use datafusion::logical_expr::{BinaryExpr, Expr, ExprSchemable, LogicalPlan, Operator, lit};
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
                expr.transform_up(|part| Ok(checked(&part, schema).map_or(Transformed::no(part), Transformed::yes)))
            })
        };
        Ok(plan.transform_up_with_subqueries(check)?.data)
    }
}

fn checked(expr: &Expr, schema: &DFSchema) -> Option<Expr> {
    let integer_type = |operand: &Expr| operand.get_type(schema).ok().filter(DataType::is_signed_integer);
    let (function, left, right) = match expr {
        Expr::Negative(operand) => {
            let zero = ScalarValue::new_zero(&integer_type(operand)?).ok()?;
            return Some(Function::CheckedSubtract.call([lit(zero), *operand.clone()]));
        }
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::Plus, right }) => (Function::CheckedAdd, left, right),
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::Minus, right }) => (Function::CheckedSubtract, left, right),
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::Multiply, right }) => {
            (Function::CheckedMultiply, left, right)
        }
        _ => return None,
    };
    integer_type(left).and(integer_type(right)).map(|_| function.call([*left.clone(), *right.clone()]))
}
