//! DataFusion's planner, set up for one statement.

use std::sync::Arc;

use datafusion::common::DFSchema;
use datafusion::execution::SessionState;
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast;

use super::merged_keys::{MergedKeys, mark_joins};
use super::rewrite::BoundTables;
use super::template;
use crate::error::Result;
use crate::meaning::with_final_types;
use crate::sql::names::{Scope, iceberg_catalog};

/// Plans the parts of a bound statement.
pub(crate) struct Planner(SessionState);

impl Planner {
    pub(super) fn new(mut state: SessionState, scope: &Scope, tables: BoundTables) -> Result<Self> {
        let has_ours_by_default = iceberg_catalog(&state, &state.config_options().catalog.default_catalog).is_some();
        let options = state.config_mut().options_mut();
        options.sql_parser.enable_ident_normalization = false;
        if let Some(order) = scope.null_order {
            order.clone_into(&mut options.sql_parser.default_null_ordering);
        }
        // No name that we have not bound may reach one of our tables, where rules would not know it.
        if has_ours_by_default {
            options.catalog.default_catalog.clear();
        }
        state.register_relation_planner(Arc::new(tables))?;
        state.register_relation_planner(Arc::new(MergedKeys::default()))?;
        Ok(Self(state))
    }

    pub(crate) async fn statement(&self, statement: Statement) -> Result<LogicalPlan> {
        Ok(self.0.statement_to_plan(statement).await?)
    }

    /// With the final types of its columns.
    pub(crate) async fn query(&self, query: Box<ast::Query>) -> Result<LogicalPlan> {
        let plan = self.statement(Statement::Statement(Box::new(ast::Statement::Query(query)))).await?;
        Ok(with_final_types(plan, self.0.config_options())?)
    }

    /// Every column of some tables.
    pub(crate) async fn tables(&self, from: Vec<ast::TableWithJoins>) -> Result<LogicalPlan> {
        self.query(select_all(from)?).await
    }

    pub(crate) fn expression(&self, expression: ast::Expr, schema: &DFSchema) -> Result<Expr> {
        plan_expression(&self.0, expression, schema)
    }
}

pub(crate) fn plan_expression(state: &SessionState, expr: ast::Expr, schema: &DFSchema) -> Result<Expr> {
    Ok(state.create_logical_expr_from_sql_expr(ast::ExprWithAlias { expr, alias: None }, schema)?)
}

fn select_all(from: Vec<ast::TableWithJoins>) -> Result<Box<ast::Query>> {
    let mut query = template("SELECT *")?;
    if let ast::SetExpr::Select(select) = &mut *query.body {
        select.from = from;
        select.from.iter_mut().for_each(mark_joins);
    }
    Ok(query)
}
