//! What the first parse is for: the names of tables, and the paths into variants as they were typed.

use std::collections::HashMap;
use std::ops::ControlFlow;

use datafusion::sql::parser::{CopyToSource, CopyToStatement, Statement};
use datafusion::sql::sqlparser::ast::{self, Ident, TableFactor, VisitMut, VisitorMut};
use datafusion::sql::sqlparser::tokenizer::Location;

use super::{end_of, identifiers};

#[derive(Default)]
pub(super) struct Survey {
    /// Each with where it ends. The names of common table expressions are not among them.
    pub(super) names: Vec<(Location, Vec<Ident>)>,
    /// Where the name of the table that is written to ends.
    pub(super) target: Option<Location>,
    /// Where each name of a common table expression ends, and where that of its definition does.
    pub(super) common_tables: HashMap<Location, Location>,
    /// In the order in which expressions are left.
    pub(super) paths: Vec<ast::JsonPath>,
    /// For each query that is open: the names of its `WITH`, how many of them are defined yet, and if it is recursive.
    withs: Vec<(Vec<Ident>, usize, bool)>,
}

/// Visits the parts of a statement that are standard SQL.
pub(super) fn visit<V: VisitorMut>(statement: &mut Statement, visitor: &mut V) -> ControlFlow<V::Break> {
    match statement {
        Statement::Statement(statement) => statement.visit(visitor),
        Statement::Explain(explain) => visit(&mut explain.statement, visitor),
        Statement::CopyTo(CopyToStatement { source: CopyToSource::Query(query), .. }) => query.visit(visitor),
        _ => ControlFlow::Continue(()),
    }
}

impl Survey {
    pub(super) fn of(statement: &mut Statement) -> Self {
        let mut survey = Self::default();
        let _ = visit(statement, &mut survey);
        survey
    }

    fn common_table(&self, name: &[Ident]) -> Option<Location> {
        let [name] = name else { return None };
        let is_same = |defined: &Ident| match defined.quote_style.and(name.quote_style) {
            Some(_) => defined.value == name.value,
            None => defined.value.to_lowercase() == name.value.to_lowercase(),
        };
        let visible = self
            .withs
            .iter()
            .flat_map(|(names, defined, recursive)| names.iter().take(defined + usize::from(*recursive)));
        visible.rev().find(|defined| is_same(defined)).map(|defined| defined.span.end)
    }
}

impl VisitorMut for Survey {
    type Break = ();

    fn pre_visit_statement(&mut self, statement: &mut ast::Statement) -> ControlFlow<()> {
        let factor = match statement {
            ast::Statement::Insert(ast::Insert { table: ast::TableObject::TableName(name), .. }) => {
                self.target = end_of(name);
                self.names.extend(self.target.map(|end| (end, identifiers(name))));
                None
            }
            ast::Statement::Update(update) => Some(&update.table.relation),
            ast::Statement::Merge(merge) => Some(&merge.table),
            ast::Statement::Delete(delete) => {
                let (ast::FromTable::WithFromKeyword(from) | ast::FromTable::WithoutKeyword(from)) = &delete.from;
                from.first().map(|table| &table.relation)
            }
            _ => None,
        };
        if let Some(TableFactor::Table { name, .. }) = factor {
            self.target = end_of(name);
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_query(&mut self, query: &mut ast::Query) -> ControlFlow<()> {
        let names = query.with.iter().flat_map(|with| &with.cte_tables).map(|table| table.alias.name.clone());
        self.withs.push((names.collect(), 0, query.with.as_ref().is_some_and(|with| with.recursive)));
        ControlFlow::Continue(())
    }

    /// The first queries inside a query are the definitions of its `WITH`.
    fn post_visit_query(&mut self, _: &mut ast::Query) -> ControlFlow<()> {
        self.withs.pop();
        if let Some((_, defined, _)) = self.withs.last_mut() {
            *defined += 1;
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_table_factor(&mut self, factor: &mut TableFactor) -> ControlFlow<()> {
        if let TableFactor::Table { name, args: None, .. } = factor
            && let Some(end) = end_of(name)
        {
            match self.common_table(&identifiers(name)) {
                Some(definition) => drop(self.common_tables.insert(end, definition)),
                None => self.names.push((end, identifiers(name))),
            }
        }
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, expression: &mut ast::Expr) -> ControlFlow<()> {
        if let ast::Expr::JsonAccess { path, .. } = expression {
            self.paths.push(path.clone());
        }
        ControlFlow::Continue(())
    }
}
