//! `x IN (subquery)`.

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::error::Result;
use datafusion::functions_aggregate::expr_fn::count;
use datafusion::logical_expr::expr::InSubquery;
use datafusion::logical_expr::{Expr, ExprSchemable, LogicalPlanBuilder, Operator, Subquery, cast, lit, when};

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

/// Spells out when the test is null. DataFusion takes it to be false then, except as a whole condition of a filter.
pub(super) fn with_nulls(expr: Expr, is_filter: bool, schema: &DFSchema) -> Result<Transformed<Expr>> {
    match &expr {
        Expr::BinaryExpr(it) if is_filter && it.op == Operator::And => {
            expr.map_children(|part| with_nulls(part, true, schema))
        }
        Expr::InSubquery(_) if is_filter => Ok(Transformed::no(expr)),
        _ => below_the_top(expr, is_filter, schema),
    }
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
            other => Ok(Transformed::no(other)),
        }),
    }
}

fn may_be_null(test: &InSubquery, schema: &DFSchema) -> Result<bool> {
    Ok(test.expr.nullable(schema)? || test.subquery.subquery.schema().fields().iter().any(|it| it.is_nullable()))
}

fn three_valued(test: InSubquery) -> Result<Expr> {
    let counting = |counted: Expr| {
        let plan =
            LogicalPlanBuilder::from(test.subquery.subquery.clone()).aggregate(Vec::<Expr>::new(), [count(counted)])?;
        Result::<_>::Ok(Expr::ScalarSubquery(Subquery { subquery: Arc::new(plan.build()?), ..test.subquery.clone() }))
    };
    let column = test.subquery.subquery.schema().iter().next().map_or(lit(1), Expr::from);
    let (rows, values) = (counting(lit(1i64))?, counting(column)?);
    let is_unknown = test.expr.clone().is_null().and(rows.clone().gt(lit(0i64))).or(values.lt(rows));
    let negated = test.negated;
    when(Expr::InSubquery(InSubquery { negated: false, ..test }), lit(!negated))
        .when(is_unknown, lit(ScalarValue::Boolean(None)))
        .otherwise(lit(negated))
}
