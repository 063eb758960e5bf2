//! Expressions that a statement needs the value of before it is planned.

use datafusion::common::{DFSchema, ScalarValue};
use datafusion::execution::SessionState;
use datafusion::logical_expr::Expr;
use datafusion::logical_expr::simplify::SimplifyContext;
use datafusion::optimizer::simplify_expressions::ExprSimplifier;
use datafusion::sql::sqlparser::ast;
use sastrugi_arrow::value_at;
use sastrugi_spec::{Field, Type, Value};

use super::bind::plan_expression;
use crate::error::{Result, invalid};
use crate::write::assigned;

/// The value of `expression`, as a column of this type would store it.
pub(crate) fn constant(state: &SessionState, expression: &ast::Expr, field: &Field) -> Result<Option<Value>> {
    let schema = DFSchema::empty();
    let value = assigned(plan_expression(state, expression.clone(), &schema)?, field, &schema)?;
    let context = SimplifyContext::builder()
        .with_config_options(state.config_options().clone())
        .with_query_execution_start_time(state.execution_props().query_execution_start_time);
    let simplifier = ExprSimplifier::new(context.build());
    let scalar: ScalarValue = match simplifier.simplify(simplifier.coerce(value, &schema)?)? {
        Expr::Literal(scalar, _) => scalar,
        _ => return invalid(format_args!("{expression} is not a constant of type {}", field.ty())),
    };
    Ok(value_at(&scalar.to_array()?, 0, field.ty())?)
}

/// A time in milliseconds since 1970. One without an offset is in UTC.
pub(crate) fn time_ms(state: &SessionState, expression: &ast::Expr) -> Result<i64> {
    if matches!(expression, ast::Expr::Value(it) if matches!(it.value, ast::Value::Number(..))) {
        return invalid(format_args!("{expression} is not a time: write one such as '2024-01-31 10:30:00'"));
    }
    match constant(state, expression, &Field::optional(0, "time", Type::Timestamptz))? {
        Some(Value::Timestamptz(micros)) => Ok(micros.div_euclid(1000)),
        _ => invalid("a time cannot be null"),
    }
}
