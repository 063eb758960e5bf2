//! `-0.0`, which DataFusion's lists, `CASE`, `nullif`, distinct aggregates and windows tell from `0.0`.

use datafusion::common::{DFSchema, ScalarValue};
use datafusion::logical_expr::{Expr, ExprSchemable, lit};

/// Adds zero, which takes the sign from a zero alone, to the floats that the top of `expr` compares.
pub(super) fn unsign_zeros(expr: &mut Expr, schema: &DFSchema) -> bool {
    let compared: Vec<&mut Expr> = match expr {
        Expr::InList(it) => std::iter::once(&mut *it.expr).chain(&mut it.list).collect(),
        Expr::Case(it) if it.expr.is_some() => it
            .expr
            .as_deref_mut()
            .into_iter()
            .chain(it.when_then_expr.iter_mut().map(|(when, _)| &mut **when))
            .collect(),
        Expr::ScalarFunction(it) if it.name() == "nullif" => it.args.iter_mut().collect(),
        Expr::AggregateFunction(it) if it.params.distinct && it.params.order_by.is_empty() => {
            it.params.args.iter_mut().collect()
        }
        Expr::WindowFunction(it) => {
            let params = &mut it.params;
            params.partition_by.iter_mut().chain(params.order_by.iter_mut().map(|order| &mut order.expr)).collect()
        }
        _ => return false,
    };
    let mut changed = false;
    for operand in compared {
        if let Some(Ok(zero)) =
            operand.get_type(schema).ok().filter(|it| it.is_floating()).as_ref().map(ScalarValue::new_zero)
        {
            (*operand, changed) = (std::mem::take(operand) + lit(zero), true);
        }
    }
    changed
}
