//! `x IN (subquery)`.

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::error::Result;
use datafusion::functions_aggregate::expr_fn::count;
use datafusion::logical_expr::expr::{Exists, InSubquery};
use datafusion::logical_expr::{
    Expr, ExprSchemable, LogicalPlan, LogicalPlanBuilder, Operator, Subquery, binary_expr, cast, lit, when,
};

use crate::functions::Function;

/// Whether it is correlated, and has one row for every outer one. As a join, it would have none for some.
pub(super) fn becomes_scalar(subquery: &Subquery) -> bool {
    let mut node = &*subquery.subquery;
    while let LogicalPlan::Projection(projection) = node {
        node = &projection.input;
    }
    !subquery.outer_ref_columns.is_empty() && matches!(node, LogicalPlan::Aggregate(it) if it.group_expr.is_empty())
}

/// Compares a float with a decimal as doubles.
pub(super) fn with_float_operands(mut expr: Expr, schema: &DFSchema) -> Result<Expr> {
    if let Expr::InSubquery(InSubquery { expr: value, subquery, .. }) = &mut expr
        && let [column] = &subquery.subquery.schema().fields()[..]
    {
        let (outer, inner) = (value.get_type(schema)?, column.data_type());
        if outer.is_decimal() && inner.is_floating() {
            **value = cast(value.as_ref().clone(), DataType::Float64);
        } else if outer.is_floating() && inner.is_decimal() {
            let double =
                cast(Expr::from(subquery.subquery.schema().qualified_field(0)), DataType::Float64).alias("double");
            subquery.subquery =
                Arc::new(LogicalPlanBuilder::from(subquery.subquery.clone()).project([double])?.build()?);
        }
    }
    Ok(expr)
}

/// A test against one row as a comparison.
pub(super) fn as_comparison(expr: Expr) -> Transformed<Expr> {
    match expr {
        Expr::InSubquery(test) if becomes_scalar(&test.subquery) => {
            let operator = if test.negated { Operator::NotEq } else { Operator::Eq };
            Transformed::yes(binary_expr(*test.expr, operator, Expr::ScalarSubquery(test.subquery)))
        }
        other => Transformed::no(other),
    }
}

/// Spells out when the test is null. DataFusion takes it to be false then, except in a plain one that is a whole
/// condition of a filter.
pub(super) fn with_nulls(expr: Expr, is_filter: bool, schema: &DFSchema) -> Result<Transformed<Expr>> {
    match &expr {
        Expr::BinaryExpr(it) if is_filter && it.op == Operator::And => {
            expr.map_children(|part| with_nulls(part, true, schema))
        }
        Expr::InSubquery(test) if is_filter && is_plain(test) => Ok(Transformed::no(expr)),
        _ => below_the_top(expr, is_filter, schema),
    }
}

/// Whether it becomes a join on one key and nothing else, the only kind of which DataFusion's `NOT IN` minds nulls.
fn is_plain(test: &InSubquery) -> bool {
    matches!(*test.expr, Expr::Column(_)) && test.subquery.outer_ref_columns.is_empty()
}

/// `null_is_false` holds as long as only `AND` and `OR` lie between a filter and `expr`.
fn below_the_top(expr: Expr, null_is_false: bool, schema: &DFSchema) -> Result<Transformed<Expr>> {
    match &expr {
        Expr::BinaryExpr(it) if null_is_false && it.op.is_logic_operator() => {
            expr.map_children(|part| below_the_top(part, true, schema))
        }
        Expr::InSubquery(test) if null_is_false && !test.negated => Ok(Transformed::no(expr)),
        _ => expr.transform_up(|part| match part {
            Expr::InSubquery(test) if may_be_null(&test, schema)? => three_valued(test).map(Transformed::yes),
            // The join that DataFusion makes of a bare `NOT IN` would take the correlation for a part of its key.
            Expr::InSubquery(test) if !test.subquery.outer_ref_columns.is_empty() => {
                let (negated, found) = (test.negated, Expr::InSubquery(InSubquery { negated: false, ..test }));
                Ok(Transformed::yes(Function::AsIs.call([found]).not_eq(lit(negated))))
            }
            other => Ok(Transformed::no(other)),
        }),
    }
}

fn may_be_null(test: &InSubquery, schema: &DFSchema) -> Result<bool> {
    Ok(test.expr.nullable(schema)? || test.subquery.subquery.schema().fields().iter().any(|it| it.is_nullable()))
}

fn three_valued(test: InSubquery) -> Result<Expr> {
    let column = test.subquery.subquery.schema().iter().next().map_or(lit(1), Expr::from);
    let has_rows = |condition: Expr| {
        let rows = LogicalPlanBuilder::from(test.subquery.subquery.clone()).filter(condition)?;
        let like_the_test = |plan| Subquery { subquery: Arc::new(plan), ..test.subquery.clone() };
        // A count is worked out once, but cannot be correlated by an inequality.
        Result::<_>::Ok(if test.subquery.outer_ref_columns.is_empty() {
            let counted = rows.aggregate(Vec::<Expr>::new(), [count(lit(1i64))])?;
            Expr::ScalarSubquery(like_the_test(counted.build()?)).gt(lit(0i64))
        } else {
            Expr::Exists(Exists::new(like_the_test(rows.build()?), false))
        })
    };
    let is_unknown = test.expr.clone().is_null().and(has_rows(lit(true))?).or(has_rows(column.is_null())?);
    let negated = test.negated;
    when(Expr::InSubquery(InSubquery { negated: false, ..test }), lit(!negated))
        .when(is_unknown, lit(ScalarValue::Boolean(None)))
        .otherwise(lit(negated))
}
