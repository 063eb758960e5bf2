//! Expressions that DataFusion would simplify into ones with other values.
//!
//! It turns `CAST(x AS INT) = 1` into `x = 1`, even where the cast changes `x`, as it does 1.5. It takes two `IN` lists
//! for sets of distinct constants that are compared with no null, so `x IN (y, 1) AND x IN (2, 3)` becomes false.

use std::collections::HashSet;

use datafusion::arrow::datatypes::{DataType, TimeUnit};
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::error::Result;
use datafusion::logical_expr::utils::split_binary;
use datafusion::logical_expr::{BinaryExpr, Expr, ExprSchemable, LogicalPlan, Operator, binary_expr, lit};
use datafusion::optimizer::AnalyzerRule;

use super::rewrite_expressions;
use super::zeros::unsign_zeros;
use crate::functions::Function;

/// Runs after DataFusion has added casts of its own.
#[derive(Debug)]
pub(crate) struct Shields;

impl AnalyzerRule for Shields {
    fn name(&self) -> &str {
        "sastrugi_shields"
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        let in_node = |node: LogicalPlan| {
            let is_condition = matches!(node, LogicalPlan::Filter(_) | LogicalPlan::Join(_));
            rewrite_expressions(node, |expr, schema| shield(expr, is_condition, false, schema))
        };
        Ok(plan.transform_up_with_subqueries(in_node)?.data)
    }
}

/// `null_is_false` holds as long as only `AND` and `OR` lie between a condition and `expr`.
fn shield(expr: Expr, null_is_false: bool, is_in_or: bool, schema: &DFSchema) -> Result<Transformed<Expr>> {
    let operator = if let Expr::BinaryExpr(it) = &expr { Some(it.op) } else { None };
    let (is_logic, is_or) = (operator.is_some_and(|it| it.is_logic_operator()), operator == Some(Operator::Or));
    let inner = |part| shield(part, null_is_false && is_logic, is_or, schema);
    let parts = stacker::maybe_grow(128 << 10, 2 << 20, || expr.map_children(inner))?;
    parts.transform_data(|mut expr| {
        let has_only_values = matches!(&expr, Expr::InList(it) if it.list.iter().all(is_value));
        let changed = unsign_zeros(&mut expr, schema) | respell_any_text(&mut expr)?;
        let must_stay = match &expr {
            // It becomes a comparison.
            Expr::InList(it) if it.list.len() == 1 && !matches!(it.list[0], Expr::ScalarSubquery(_)) => {
                let operator = if it.negated { Operator::NotEq } else { Operator::Eq };
                return Ok(Transformed::yes(binary_expr(*it.expr.clone(), operator, it.list[0].clone())));
            }
            Expr::InList(it) => it.negated || !null_is_false || !has_only_values,
            chain if is_or => !null_is_false && !is_in_or && becomes_a_list(chain),
            other => changes_values(other, schema) || makes_null_structs(other, schema),
        };
        Ok(if must_stay {
            Transformed::yes(Function::AsIs.call([expr]))
        } else {
            Transformed::new_transformed(expr, changed)
        })
    })
}

/// Whether a chain of `OR` has two equalities on one column.
fn becomes_a_list(chain: &Expr) -> bool {
    let mut seen = HashSet::new();
    split_binary(chain, Operator::Or).into_iter().any(|part| match part {
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::Eq, right }) => {
            left.column_refs().into_iter().chain(right.column_refs()).any(|column| !seen.insert(column))
        }
        _ => false,
    })
}

/// DataFusion takes a match with the pattern `.*` to be false for a null.
fn respell_any_text(expr: &mut Expr) -> Result<bool> {
    let pattern = match expr {
        Expr::BinaryExpr(BinaryExpr { op: Operator::RegexMatch | Operator::RegexIMatch, right, .. }) => &mut **right,
        Expr::ScalarFunction(it) if it.name() == "regexp_like" && it.args.len() > 1 => &mut it.args[1],
        _ => return Ok(false),
    };
    let respelled = std::mem::take(pattern).transform_up(|part| match part.as_literal() {
        Some(text) if text.try_as_str() == Some(Some(".*")) => {
            Ok(Transformed::yes(lit(ScalarValue::from(".*?").cast_to(&text.data_type())?)))
        }
        _ => Ok(Transformed::no(part)),
    })?;
    *pattern = respelled.data;
    Ok(respelled.transformed)
}

/// These leave the fields of a struct as they were when they make it null, and DataFusion then reads those.
fn makes_null_structs(expr: &Expr, schema: &DFSchema) -> bool {
    (matches!(expr, Expr::Case(_)) || matches!(expr, Expr::ScalarFunction(it) if it.name() == "nullif"))
        && matches!(expr.get_type(schema), Ok(DataType::Struct(_)))
}

fn is_value(item: &Expr) -> bool {
    match item {
        Expr::Cast(it) => is_value(&it.expr),
        _ => item.as_literal().is_some_and(|it| !it.is_null()),
    }
}

fn changes_values(expr: &Expr, schema: &DFSchema) -> bool {
    let source = |operand: &Expr| operand.as_literal().is_none().then(|| operand.get_type(schema).ok()).flatten();
    match expr {
        Expr::TryCast(it) => source(&it.expr).is_some_and(|from| !cannot_fail(&from, it.field.data_type())),
        Expr::Cast(it) => source(&it.expr).is_some_and(|from| compares_differently(&from, it.field.data_type())),
        _ => false,
    }
}

fn cannot_fail(from: &DataType, to: &DataType) -> bool {
    from == to || from.is_string() && to.is_string() || (from, to) == (&DataType::Int32, &DataType::Int64)
}

/// Whether a value and its cast can compare differently with a literal, once that is converted back.
fn compares_differently(from: &DataType, to: &DataType) -> bool {
    use DataType::Timestamp;
    match (from, to) {
        (Timestamp(_, None), Timestamp(_, Some(zone))) if !matches!(&**zone, "+00:00" | "UTC") => true,
        // The literal would lose its fraction.
        (Timestamp(coarse, _), Timestamp(fine, _)) => coarse < fine && *coarse < TimeUnit::Microsecond,
        _ => !to.is_floating() && !to.is_string() && scale(to) < scale(from),
    }
}

fn scale(ty: &DataType) -> i8 {
    match ty {
        DataType::Decimal32(_, scale) | DataType::Decimal64(_, scale) | DataType::Decimal128(_, scale) => *scale,
        DataType::Decimal256(_, scale) => *scale,
        _ => 0,
    }
}
