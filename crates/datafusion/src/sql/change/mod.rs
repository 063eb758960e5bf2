//! `INSERT`, `UPDATE`, `DELETE` and `MERGE`, each as a query for the rows that come and go.

mod assignments;
mod insert;
mod merge;
mod target;
mod update;

use datafusion::execution::SessionState;
use datafusion::logical_expr::LogicalPlan;
use datafusion::sql::sqlparser::ast;

pub(crate) use self::insert::into_columns;
pub(crate) use self::target::{HIDDEN_PREFIX, Target};
use super::bind::Planner;
use crate::error::{Result, refuse, unsupported};

/// How a statement is carried out.
pub(crate) struct Change {
    pub(crate) plan: LogicalPlan,
    /// The filter of a `DELETE` that takes only whole files, which can go without being read.
    pub(crate) plain_delete: Option<sastrugi_spec::expr::Expr>,
}

pub(crate) async fn plan(
    state: &SessionState,
    planner: &Planner,
    target: &Target,
    statement: ast::Statement,
) -> Result<Change> {
    let plan = match statement {
        ast::Statement::Insert(insert) => insert::plan(state, planner, target, insert).await?,
        ast::Statement::Update(update) => update::plan_update(planner, target, update).await?,
        ast::Statement::Delete(delete) => return update::plan_delete(state, planner, target, delete).await,
        ast::Statement::Merge(merge) => merge::plan(planner, target, merge).await?,
        ast::Statement::Query(query) if let Some(insert) = insert::after_with(&query) => {
            insert::plan(state, planner, target, insert).await?
        }
        _ => return unsupported("a write inside another statement, or UPDATE, DELETE or MERGE after WITH,"),
    };
    Ok(Change { plan, plain_delete: None })
}
