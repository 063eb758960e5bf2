//! The statements that DataFusion's parser knows: queries, writes of rows, `EXPLAIN` and `SET`.

use std::sync::Arc;

use datafusion::arrow::array::AsArray;
use datafusion::arrow::datatypes::UInt64Type;
use datafusion::common::display::{PlanType, ToStringifiedPlan};
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::logical_expr::{self as logical, LogicalPlan};
use datafusion::prelude::DataFrame;
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast;
use datafusion::sql::sqlparser::tokenizer::TokenWithSpan;
use sastrugi_catalog::Table;
use sastrugi_spec::ErrorKind;
use sastrugi_writer::Delete;
use sastrugi_writer::internal::replanning;

use super::Run;
use super::bind::{self, Binder, Bound, Source, Surveyed};
use super::change::{self, Change};
use super::text::is_word;
use crate::error::{Result, unsupported};

/// The options that a client of a server may set. The others are about the server's own files, memory and stack.
const CLIENT_OPTIONS: [&str; 7] = [
    "sastrugi.",
    "datafusion.execution.",
    "datafusion.optimizer.",
    "datafusion.explain.",
    "datafusion.format.",
    "datafusion.sql_parser.default_null_ordering",
    "datafusion.sql_parser.parse_float_as_decimal",
];

impl Run<'_> {
    pub(super) async fn query(&self, tokens: &[TokenWithSpan]) -> Result<DataFrame> {
        // These name no table of ours, and their words must not fold.
        let starts_with = |word: &&str| tokens.first().is_some_and(|first| is_word(first, word));
        if ["SET", "RESET", "SHOW", "DROP"].iter().any(starts_with) {
            return self
                .hand_over(self.state.statement_to_plan(bind::parse(&self.state, tokens.to_vec())?).await?)
                .await;
        }
        if ["BEGIN", "START", "COMMIT", "ROLLBACK"].iter().any(starts_with) {
            return unsupported("a transaction of several statements");
        }
        // DataFusion would keep the plan, and with it the snapshots of today.
        if ["PREPARE", "EXECUTE"].iter().any(starts_with) {
            return unsupported("PREPARE (give a query's frame its values with `with_param_values`)");
        }
        let (statement, binder) = (Surveyed::new(&self.state, tokens)?, Binder::new(self.state.clone()));
        if let Some(name) = statement.target()
            && let relation = binder.relation(name, None, &self.scope).await?
            && let (Source::Table(target), Some(catalog)) = (&relation.source, relation.reference.catalog())
        {
            return self.until_no_conflict(&statement, catalog, target.table().clone()).await;
        }
        let Bound { statement, planner, .. } = binder.bind(&statement, &self.scope, None).await?;
        self.hand_over(planner.statement(statement).await?).await
    }

    /// Lets DataFusion run a plan that writes to no table of ours.
    async fn hand_over(&self, plan: LogicalPlan) -> Result<DataFrame> {
        plan.apply_with_subqueries(|node| {
            match node {
                LogicalPlan::Copy(_) => self.ensure_free("COPY")?,
                LogicalPlan::Ddl(_) | LogicalPlan::Dml(_) => {
                    self.ensure_free("a table or function outside its catalogs")?
                }
                LogicalPlan::Statement(logical::Statement::SetVariable(logical::SetVariable { variable, .. }))
                | LogicalPlan::Statement(logical::Statement::ResetVariable(logical::ResetVariable { variable }))
                    if !CLIENT_OPTIONS.iter().any(|group| variable.starts_with(group)) =>
                {
                    self.ensure_free(format_args!("setting {variable}"))?;
                }
                _ => {}
            }
            Ok(TreeNodeRecursion::Continue)
        })?;
        match plan {
            LogicalPlan::Copy(_) | LogicalPlan::Dml(_) => self.count(self.write(plan).await?),
            LogicalPlan::Ddl(_) | LogicalPlan::Statement(_) => Ok(self.context.execute_logical_plan(plan).await?),
            _ => Ok(DataFrame::new(self.state.clone(), plan)),
        }
    }

    /// Runs a plan that writes, and returns its count.
    pub(super) async fn write(&self, plan: LogicalPlan) -> Result<u64> {
        let batches = DataFrame::new(self.state.clone(), plan).collect().await?;
        let counts = batches.iter().filter_map(|batch| batch.columns().first()?.as_primitive_opt::<UInt64Type>());
        Ok(counts.flatten().flatten().sum())
    }

    /// A statement that loses to another commit runs again, as if it had begun after that.
    async fn until_no_conflict(&self, statement: &Surveyed, catalog: &str, table: Table) -> Result<DataFrame> {
        let basis =
            |table: &Table| Ok((table.metadata().last_updated_ms(), table.metadata_location().map(str::to_owned)));
        let attempt = |table| async move {
            let binder = Binder::new(self.state.clone());
            binder.pin(catalog, table);
            let outcome = self.change(&binder, statement).await;
            let conflict = outcome.as_ref().err().and_then(|fault| fault.of_kind(ErrorKind::Conflict)).cloned();
            conflict.map_or(Ok(outcome), Err)
        };
        replanning(table, basis, attempt).await?
    }

    async fn change(&self, binder: &Binder, statement: &Surveyed) -> Result<DataFrame> {
        let Bound { mut statement, target, planner } = binder.bind(statement, &self.scope, None).await?;
        let inner = bind::explained(&mut statement);
        let (Statement::Statement(inner), Some(target)) = (inner, target) else { return unsupported("this write") };
        // What is left is a statement that DataFusion can explain.
        let write = std::mem::replace(&mut **inner, ast::Statement::Query(bind::template("SELECT 1")?));
        let Change { plan, plain_delete } = change::plan(&self.state, &planner, &target, write).await?;
        if matches!(statement, Statement::Explain(_)) {
            return Ok(DataFrame::new(self.state.clone(), explaining(planner.statement(statement).await?, plan)));
        }
        let Some(filter) = plain_delete else { return self.count(self.write(plan).await?) };
        let destination = target.table().destination()?;
        self.begin_change();
        let table = Delete::new(&destination.table, filter).branch(destination.branch).await?;
        self.count(table.last_commit().map_or(0, |commit| commit.rows_removed()))
    }
}

/// The same `EXPLAIN`, of another plan.
fn explaining(mut explain: LogicalPlan, plan: LogicalPlan) -> LogicalPlan {
    match &mut explain {
        LogicalPlan::Analyze(analyze) => analyze.input = Arc::new(plan),
        LogicalPlan::Explain(explain) => {
            explain.stringified_plans = vec![plan.to_stringified(PlanType::InitialLogicalPlan)];
            explain.plan = Arc::new(plan);
        }
        _ => {}
    }
    explain
}
