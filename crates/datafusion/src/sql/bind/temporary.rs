//! A view that lasts for the session. It keeps its words, so that each statement binds them to the newest tables.

use std::borrow::Cow;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider};
use datafusion::datasource::ViewTable;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, TableType};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::sql::sqlparser::tokenizer::TokenWithSpan;

use super::Binder;
use crate::error::{Result, invalid};
use crate::sql::names::Scope;

#[derive(Debug)]
pub(crate) struct TemporaryView {
    tokens: Vec<TokenWithSpan>,
    aliases: Vec<String>,
    /// Its last view is this one.
    scope: Scope,
    /// What a plain `SessionContext` sees.
    when_made: ViewTable,
}

/// The same rows under these names, unless there are none.
pub(crate) fn renamed(plan: LogicalPlan, aliases: &[String]) -> Result<LogicalPlan> {
    match (aliases.len(), plan.schema().fields().len()) {
        (0, _) => Ok(plan),
        (given, columns) if given != columns => {
            invalid(format_args!("the view names {given} columns of a query with {columns}"))
        }
        _ => {
            let columns: Vec<_> =
                plan.schema().iter().zip(aliases).map(|(it, alias)| Expr::from(it).alias(alias)).collect();
            Ok(LogicalPlanBuilder::from(plan).project(columns)?.build()?)
        }
    }
}

impl TemporaryView {
    pub(crate) async fn new(
        binder: &Binder,
        tokens: &[TokenWithSpan],
        aliases: Vec<String>,
        scope: Scope,
    ) -> Result<Self> {
        let plan = renamed(binder.query(tokens, &scope, None).await?, &aliases)?;
        Ok(Self { tokens: tokens.to_vec(), aliases, scope, when_made: ViewTable::new(plan, None) })
    }

    pub(super) async fn plan(&self, binder: &Binder, outer: &Scope) -> Result<LogicalPlan> {
        let scope = Scope { views: [&outer.views[..], &self.scope.views].concat(), ..self.scope.clone() };
        renamed(binder.nested_query(&self.tokens, &scope, None).await?, &self.aliases)
    }
}

#[async_trait]
impl TableProvider for TemporaryView {
    fn schema(&self) -> SchemaRef {
        self.when_made.schema()
    }

    fn table_type(&self) -> TableType {
        TableType::Temporary
    }

    fn get_logical_plan(&self) -> Option<Cow<'_, LogicalPlan>> {
        self.when_made.get_logical_plan()
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> datafusion::error::Result<Arc<dyn ExecutionPlan>> {
        self.when_made.scan(session, projection, filters, limit).await
    }
}
