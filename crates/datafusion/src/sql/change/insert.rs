//! `INSERT INTO` and `INSERT OVERWRITE`.

use datafusion::common::DFSchema;
use datafusion::execution::SessionState;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder};
use datafusion::sql::sqlparser::ast;
use sastrugi_spec::Field;

use super::assignments::{Values, check_count, with_defaults};
use super::{Target, refuse};
use crate::error::Result;
use crate::provider::arrow_field;
use crate::sql::bind::Planner;
use crate::write::{Intent, assigned, loosened};

pub(super) async fn plan(
    state: &SessionState,
    planner: &Planner,
    target: &Target,
    insert: ast::Insert,
) -> Result<LogicalPlan> {
    refuse(&[
        (
            "INSERT with PARTITION (SET sastrugi.dynamic_overwrite = true to replace partitions)",
            insert.partitioned.is_some(),
        ),
        (
            "INSERT that ignores or replaces rows (use MERGE)",
            insert.or.is_some() || insert.ignore || insert.replace_into,
        ),
        ("ON CONFLICT (use MERGE)", insert.on.is_some()),
        ("RETURNING", insert.returning.is_some() || insert.output.is_some()),
        ("INSERT with SET", !insert.assignments.is_empty()),
        (
            "this form of INSERT",
            !insert.after_columns.is_empty() || insert.settings.is_some() || insert.format_clause.is_some(),
        ),
    ])?;
    let no_columns = DFSchema::empty();
    let values = Values { planner, target, schema: &no_columns };
    let columns = values.columns(&insert.columns, None)?;
    let rows = match insert.source {
        None => into_columns(LogicalPlanBuilder::empty(true).build()?, &[], target.fields())?,
        Some(query) => match literal_rows(&query) {
            Some(rows) => into_columns(typed_rows(&values, rows, &columns)?, &columns, target.fields())?,
            None => into_columns(planner.query(query).await?, &columns, target.fields())?,
        },
    };
    target.write(rows, if insert.overwrite { Intent::overwrite(state.config_options()) } else { Intent::Append })
}

/// `WITH … INSERT … query` as `INSERT … WITH … query`.
pub(super) fn after_with(query: &ast::Query) -> Option<ast::Insert> {
    let ast::SetExpr::Insert(ast::Statement::Insert(insert)) = &*query.body else { return None };
    let rows = ast::Query { body: Box::new(ast::SetExpr::Query(insert.source.clone()?)), ..query.clone() };
    Some(ast::Insert { source: Some(Box::new(rows)), ..insert.clone() })
}

/// The rows of a query that is nothing but `VALUES`.
fn literal_rows(query: &ast::Query) -> Option<&ast::Values> {
    let is_bare =
        query.with.is_none() && query.order_by.is_none() && query.limit_clause.is_none() && query.fetch.is_none();
    match &*query.body {
        ast::SetExpr::Values(rows) if is_bare && query.pipe_operators.is_empty() => Some(rows),
        _ => None,
    }
}

/// Each value takes its column's type by itself, and not one that it shares with those of other rows.
fn typed_rows(values: &Values<'_>, rows: &ast::Values, columns: &[&Field]) -> Result<LogicalPlan> {
    let typed = rows.rows.iter().map(|row| {
        check_count(columns.len(), row.content.len())?;
        row.content.iter().zip(columns).map(|(value, field)| values.value(value.clone(), field)).collect()
    });
    let mut values: Vec<Vec<Expr>> = typed.collect::<Result<_>>()?;
    // Unlike a list of rows, a projection may have subqueries.
    if let [row] = values.as_mut_slice() {
        let named = row.drain(..).zip(columns).map(|(value, field)| value.alias(field.name()));
        return Ok(LogicalPlanBuilder::empty(true).project(named)?.build()?);
    }
    let fields = columns.iter().map(|field| loosened(&arrow_field(field)));
    let schema = DFSchema::from_unqualified_fields(fields.collect(), Default::default())?.into();
    Ok(LogicalPlan::Values(datafusion::logical_expr::Values { schema, values }))
}

/// `rows`, whose columns are for `given`, as rows of `all`.
pub(crate) fn into_columns(rows: LogicalPlan, given: &[&Field], all: &[Field]) -> Result<LogicalPlan> {
    let schema = rows.schema().clone();
    check_count(given.len(), schema.fields().len())?;
    let values = given
        .iter()
        .zip(schema.iter())
        .map(|(field, column)| Ok((field.id(), assigned(Expr::from(column), field, &schema)?)));
    let values = with_defaults(all, values.collect::<Result<Vec<_>>>()?)?;
    let named = values.into_iter().zip(all).map(|(value, field)| value.alias(field.name()));
    Ok(LogicalPlanBuilder::from(rows).project(named)?.build()?)
}
