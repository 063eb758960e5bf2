//! `UPDATE` and `DELETE`.

use datafusion::execution::SessionState;
use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder, lit};
use datafusion::sql::sqlparser::ast;
use sastrugi_spec::expr;

use super::assignments::{Values, alias_of};
use super::{Change, Target, refuse};
use crate::error::Result;
use crate::sql::bind::Planner;

pub(super) async fn plan_update(planner: &Planner, target: &Target, update: ast::Update) -> Result<LogicalPlan> {
    refuse(&[
        ("UPDATE of a join (name the other tables after FROM)", !update.table.joins.is_empty()),
        ("UPDATE with ORDER BY or LIMIT", !update.order_by.is_empty() || update.limit.is_some()),
        ("UPDATE OR", update.or.is_some()),
        ("RETURNING", update.returning.is_some() || update.output.is_some()),
    ])?;
    let alias = alias_of(&update.table.relation, target);
    let others =
        update.from.map(|(ast::UpdateTableFromKind::BeforeSet(it) | ast::UpdateTableFromKind::AfterSet(it))| it);
    let rows = matching(planner, vec![update.table], others, update.selection).await?;
    let schema = rows.schema().clone();
    let values = Values { planner, target, schema: &schema }.updated(update.assignments, Some(&alias), &schema)?;
    target.change("update", rows, Some((lit(true), values)))
}

pub(super) async fn plan_delete(
    state: &SessionState,
    planner: &Planner,
    target: &Target,
    delete: ast::Delete,
) -> Result<Change> {
    let (ast::FromTable::WithFromKeyword(from) | ast::FromTable::WithoutKeyword(from)) = delete.from;
    let is_join = !delete.tables.is_empty() || from.len() > 1 || from.iter().any(|table| !table.joins.is_empty());
    refuse(&[
        ("DELETE from a join (name the other tables after USING)", is_join),
        ("DELETE with ORDER BY or LIMIT", !delete.order_by.is_empty() || delete.limit.is_some()),
        ("RETURNING", delete.returning.is_some() || delete.output.is_some()),
    ])?;
    let rows = matching(planner, from, delete.using, delete.selection).await?;
    // After the analyzer, so that an embedder's row filter is part of it.
    let plain_delete = match whole_filter(&state.optimize(&rows)?, target) {
        Some(filter) if target.table().has_only_whole_files(filter.clone()).await? => Some(filter),
        _ => None,
    };
    Ok(Change { plan: target.change("delete", rows, None)?, plain_delete })
}

async fn matching(
    planner: &Planner,
    mut from: Vec<ast::TableWithJoins>,
    others: Option<Vec<ast::TableWithJoins>>,
    condition: Option<ast::Expr>,
) -> Result<LogicalPlan> {
    from.extend(others.into_iter().flatten());
    let rows = planner.tables(from).await?;
    let Some(condition) = condition else { return Ok(rows) };
    let condition = planner.expression(condition, rows.schema())?;
    Ok(LogicalPlanBuilder::from(rows).filter(condition)?.build()?)
}

/// The filter of a plan that is nothing but a filtered scan of the target.
fn whole_filter(plan: &LogicalPlan, target: &Target) -> Option<expr::Expr> {
    match plan {
        LogicalPlan::Projection(it) => whole_filter(&it.input, target),
        LogicalPlan::SubqueryAlias(it) => whole_filter(&it.input, target),
        LogicalPlan::TableScan(scan) if scan.fetch.is_none() && scan.table_name == *target.reference() => {
            let filters = target.table().filters();
            scan.filters.iter().map(|filter| filters.exact(filter)).collect::<Option<Vec<_>>>().map(expr::Expr::all)
        }
        _ => None,
    }
}
