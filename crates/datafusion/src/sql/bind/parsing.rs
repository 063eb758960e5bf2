//! From tokens to a statement.

use std::collections::HashMap;
use std::ops::ControlFlow;

use datafusion::execution::SessionState;
use datafusion::sql::parser::{CopyToSource, DFParserBuilder, Statement};
use datafusion::sql::sqlparser::ast::{self, Ident};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::{Location, TokenWithSpan};

use super::depth::{self, on_large_stack};
use super::survey::Survey;
use super::{rewrite, travel};
use crate::error::{Result, invalid};
use crate::sql::text::check_numbers;

pub(crate) fn template(text: &str) -> Result<Box<ast::Query>> {
    Ok(Parser::new(&GenericDialect).try_with_sql(text)?.parse_query()?)
}

pub(crate) fn parse(state: &SessionState, tokens: Vec<TokenWithSpan>) -> Result<Statement> {
    let limit = state.config_options().sql_parser.recursion_limit;
    let mut statement = on_large_stack(&tokens, || {
        let mut parser = DFParserBuilder::new(tokens.clone()).with_recursion_limit(limit.into()).build()?;
        let Some(mut statement) = parser.parse_statements()?.pop_front() else {
            return invalid("the statement is empty");
        };
        depth::flatten(&mut statement).map(|()| statement)
    })?;
    if let Statement::CopyTo(copy) = explained(&mut statement)
        && let CopyToSource::Relation(name) = &copy.source
    {
        let mut query = template("SELECT * FROM t")?;
        let _ = ast::visit_relations_mut(&mut query, |it| ControlFlow::Break(std::mem::replace(it, name.clone())));
        copy.source = CopyToSource::Query(query);
    }
    Ok(statement)
}

/// The statement that an `EXPLAIN` is of, or any other itself.
pub(crate) fn explained(statement: &mut Statement) -> &mut Statement {
    match statement {
        Statement::Explain(explain) => &mut explain.statement,
        other => other,
    }
}

pub(super) fn identifiers(name: &ast::ObjectName) -> Vec<Ident> {
    name.0.iter().filter_map(|part| part.as_ident()).cloned().collect()
}

/// Where a name ends in the text, which is the same in both parses.
pub(super) fn end_of(name: &ast::ObjectName) -> Option<Location> {
    Some(name.0.last()?.as_ident()?.span.end)
}

/// A statement after its first parse.
pub(crate) struct Surveyed {
    pub(super) tokens: Vec<TokenWithSpan>,
    pub(super) versions: HashMap<Location, travel::Clause>,
    pub(super) survey: Survey,
}

impl Surveyed {
    pub(crate) fn new(state: &SessionState, tokens: &[TokenWithSpan]) -> Result<Self> {
        check_numbers(tokens)?;
        let (tokens, versions) = travel::take_clauses(tokens)?;
        let tokens = rewrite::spell_out_stars(tokens);
        let survey = Survey::of(&mut parse(state, tokens.clone())?);
        match versions.keys().find(|end| !survey.names.iter().any(|(it, _)| it == *end)) {
            Some(end) => invalid(format_args!("AS OF must follow the name of a table{end}")),
            None => Ok(Self { tokens, versions, survey }),
        }
    }

    /// The name of the table that it writes to.
    pub(crate) fn target(&self) -> Option<&[Ident]> {
        self.survey.names.iter().find(|(end, _)| Some(*end) == self.survey.target).map(|(_, name)| name.as_slice())
    }
}
