//! The clauses of time travel, which DataFusion's dialect lacks. They are taken out before it parses.

use std::collections::HashMap;

use datafusion::execution::SessionState;
use datafusion::sql::sqlparser::ast;
use datafusion::sql::sqlparser::tokenizer::{Location, Token, TokenWithSpan};
use sastrugi_spec::table::Revision;
use sastrugi_spec::{Field, Type, Value};

use crate::error::{Result, invalid};
use crate::sql::constant::{constant, time_ms};
use crate::sql::cursor::Cursor;
use crate::sql::text::is_word;

pub(super) struct Clause {
    is_time: bool,
    value: ast::Expr,
}

impl Clause {
    pub(super) fn revision(&self, state: &SessionState) -> Result<Revision> {
        if self.is_time {
            return time_ms(state, &self.value).map(Revision::AsOfMs);
        }
        match constant(state, &self.value, &Field::optional(0, "version", Type::String))? {
            Some(Value::String(text)) => Ok(Revision::Reference(text)),
            _ => invalid("a version cannot be null"),
        }
    }
}

/// The other tokens, and each clause under the end of the name before it.
pub(super) fn take_clauses(tokens: &[TokenWithSpan]) -> Result<(Vec<TokenWithSpan>, HashMap<Location, Clause>)> {
    let (mut cursor, mut kept, mut clauses) = (Cursor::new(tokens), Vec::<TokenWithSpan>::new(), HashMap::new());
    while let Some(next) = cursor.rest().first() {
        // `SELECT version AS of` is a column with an alias.
        let name = kept.last().filter(|it| matches!(it.token, Token::Word(_)) && !is_word(it, "SELECT"));
        if let Some(name) = name
            && let Some(clause) = clause(&mut cursor)?
        {
            if clauses.insert(name.span.end, clause).is_some() {
                return invalid(format_args!("a table takes only one AS OF{}", next.span.start));
            }
        } else {
            kept.push(next.clone());
            cursor.skip(1);
        }
    }
    Ok((kept, clauses))
}

/// `[FOR] VERSION AS OF x` and `[FOR] TIMESTAMP AS OF x`, or as Snowflake and DuckDB have it, `AT (VERSION => x)`.
fn clause(cursor: &mut Cursor<'_>) -> Result<Option<Clause>> {
    let mut ahead = cursor.clone();
    let is_bracketed = ahead.sees("AT") && *ahead.peek(1) == Token::LParen && *ahead.peek(3) == Token::RArrow;
    ahead.skip(if is_bracketed { 2 } else { usize::from(ahead.sees("FOR")) });
    let is_time = ahead.accept_any(&["TIMESTAMP", "SYSTEM_TIME"]);
    let is_clause = (is_time || ahead.accept_any(&["VERSION", "SYSTEM_VERSION"]))
        && if is_bracketed { ahead.accept_symbol(Token::RArrow) } else { ahead.accept("AS OF") };
    if !is_clause {
        return Ok(None);
    }
    let value = ahead.expression()?;
    if is_bracketed {
        ahead.require_symbol(Token::RParen)?;
    }
    *cursor = ahead;
    Ok(Some(Clause { is_time, value }))
}
