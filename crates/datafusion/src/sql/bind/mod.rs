//! Binding a statement's names to tables, before DataFusion plans it.
//!
//! A statement is parsed twice. The first parse tells which tables it names, and they tell how its other words fold.
//! The second is of the folded words, so that planners and analyzer rules only ever see exact names.

mod clauses;
mod depth;
mod lookup;
mod merged_keys;
mod parsing;
mod planner;
mod rewrite;
mod spelling;
mod stars;
mod survey;
mod temporary;
mod travel;
mod views;

use std::collections::HashMap;
use std::future::poll_fn;
use std::sync::{Arc, Mutex};

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::TableProvider;
use datafusion::common::TableReference;
use datafusion::execution::SessionState;
use datafusion::logical_expr::LogicalPlan;
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast;
use datafusion::sql::sqlparser::tokenizer::{Location, TokenWithSpan};
use futures::future::try_join_all;
use sastrugi_catalog::{Table, TableName};
use sastrugi_spec::IdentifierCase;
use sastrugi_spec::limits::MAX_VIEW_DEPTH;

pub(crate) use self::depth::{flatten_expression, on_large_stack};
pub(crate) use self::merged_keys::is_key_list;
pub(crate) use self::parsing::{Surveyed, explained, parse, template};
use self::parsing::{end_of, identifiers};
pub(crate) use self::planner::{Planner, plan_expression};
use self::rewrite::{BoundTables, Rewriter};
use self::spelling::Spelling;
pub(crate) use self::temporary::{TemporaryView, renamed};
pub(crate) use self::views::{DIALECT, QUERY_COLUMNS, view_columns, view_text};
use super::change::Target;
use super::names::Scope;
use super::text::is_word;
use crate::IcebergTable;
use crate::error::{Result, invalid};
use crate::provider::METADATA_COLUMNS;

const STACK_FOR_A_VIEW: usize = 1 << 20;

/// Looks up the tables of one statement, and of the views in it. Each is loaded once.
pub(crate) struct Binder {
    state: SessionState,
    tables: Mutex<HashMap<(String, TableName), TableSlot>>,
}

type TableSlot = Arc<tokio::sync::OnceCell<Table>>;

/// What a name in a statement stands for.
#[derive(Clone, Debug)]
pub(crate) struct Relation {
    pub(crate) reference: TableReference,
    case: IdentifierCase,
    pub(crate) source: Source,
}

#[derive(Clone, Debug)]
pub(crate) enum Source {
    Table(Box<IcebergTable>),
    View(Arc<dyn TableProvider>),
    Metadata(Arc<dyn TableProvider>),
    /// A table that DataFusion looks up itself, with its columns if it exists.
    Foreign(Option<SchemaRef>),
}

impl Relation {
    pub(crate) fn provider(&self) -> Option<Arc<dyn TableProvider>> {
        match &self.source {
            Source::Table(table) => Some(Arc::new(IcebergTable::clone(table))),
            Source::View(provider) | Source::Metadata(provider) => Some(provider.clone()),
            Source::Foreign(_) => None,
        }
    }
}

/// A statement with exact names.
pub(crate) struct Bound {
    pub(crate) statement: Statement,
    /// The Iceberg table that it writes to.
    pub(crate) target: Option<Target>,
    pub(crate) planner: Planner,
}

impl Binder {
    pub(crate) fn new(state: SessionState) -> Self {
        Self { state, tables: Mutex::default() }
    }

    /// `creating` is the rule for names of the catalog in which the statement makes a table from its rows.
    pub(crate) async fn bind(
        &self,
        statement: &Surveyed,
        scope: &Scope,
        creating: Option<IdentifierCase>,
    ) -> Result<Bound> {
        let Surveyed { tokens, versions, survey } = statement;
        let mut lookups = Vec::new();
        for (end, name) in &survey.names {
            let version = versions.get(end).map(|clause| clause.revision(&self.state)).transpose()?;
            lookups.push(self.relation(name, version, scope));
        }
        let ends = survey.names.iter().map(|(end, _)| *end);
        let mut relations: HashMap<Location, Relation> = ends.zip(try_join_all(lookups).await?).collect();
        let spelling = Spelling::new(relations.values(), creating);
        let tokens = spelling.fold(tokens);

        let mentioned: Vec<&str> = METADATA_COLUMNS.into_iter().filter(|it| spelling::mentions(&tokens, it)).collect();
        if !mentioned.is_empty() && tokens.iter().any(|token| is_word(token, "NATURAL")) {
            return invalid("NATURAL JOIN would join on the metadata columns too: name its columns with USING");
        }
        let (mut target, mut extras) = (None, HashMap::new());
        for (end, relation) in &mut relations {
            let is_target = Some(*end) == survey.target;
            match &mut relation.source {
                Source::Table(table) => {
                    let columns = table.metadata_columns(&mentioned)?;
                    extras.insert(*end, columns.iter().map(|(name, _)| name.clone()).collect());
                    **table = table.clone().with_columns(columns);
                    if is_target {
                        let new = Target::new(IcebergTable::clone(table), relation.reference.clone())?;
                        **table = new.table().clone();
                        target = Some(new);
                    }
                }
                Source::View(_) | Source::Metadata(_) if is_target => {
                    return invalid(format_args!("cannot write to {}, which is a view", relation.reference));
                }
                _ => {}
            }
        }

        let mut statement = parse(&self.state, tokens)?;
        let mut tables = BoundTables::default();
        Rewriter::new(&relations, &extras, survey, &mut tables).rewrite(&mut statement)?;
        Ok(Bound { statement, target, planner: Planner::new(self.state.clone(), scope, tables)? })
    }

    /// The plan of a statement that must be a query.
    pub(crate) async fn query(
        &self,
        tokens: &[TokenWithSpan],
        scope: &Scope,
        creating: Option<IdentifierCase>,
    ) -> Result<LogicalPlan> {
        let Bound { statement, planner, target } =
            self.bind(&Surveyed::new(&self.state, tokens)?, scope, creating).await?;
        match &statement {
            Statement::Statement(statement)
                if target.is_none()
                    && let ast::Statement::Query(query) = &**statement =>
            {
                planner.query(query.clone()).await
            }
            _ => invalid("a query that only reads is needed here"),
        }
    }

    /// The query of the last of the scope's views.
    async fn nested_query(
        &self,
        tokens: &[TokenWithSpan],
        scope: &Scope,
        folding: Option<IdentifierCase>,
    ) -> Result<LogicalPlan> {
        match scope.views.split_last() {
            Some((own, outer)) if outer.contains(own) => {
                return invalid(format_args!("the view {own} is defined by itself"));
            }
            Some((own, outer)) if outer.len() >= MAX_VIEW_DEPTH => {
                return invalid(format_args!("views nest deeper than the limit of {MAX_VIEW_DEPTH} at {own}"));
            }
            _ => {}
        }
        let mut planning = Box::pin(self.query(tokens, scope, folding));
        poll_fn(|context| {
            stacker::maybe_grow(STACK_FOR_A_VIEW, 4 * STACK_FOR_A_VIEW, || planning.as_mut().poll(context))
        })
        .await
    }
}
