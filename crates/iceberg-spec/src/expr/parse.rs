//! The SQL text form of a filter, read.

use std::str::FromStr;

use super::build::{LiteralKind, Node, too_deep};
use super::{Column, Comparison, Expr, Literal, col};
use crate::lexer::{Lexer, Token};
use crate::limits::MAX_FILTER_DEPTH;
use crate::{Error, Result, Type, Value};

impl FromStr for Expr {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parse = || {
            let mut lexer = Lexer::new(text)?;
            let expr = disjunction(&mut lexer, 0)?;
            match expr.node {
                _ if !lexer.at_end() => Err(lexer.expected("AND, OR or the end")),
                Node::TooDeep => Err(too_deep()),
                _ => Ok(expr),
            }
        };
        parse().map_err(|error| error.context("malformed filter"))
    }
}

fn disjunction(lexer: &mut Lexer<'_>, depth: usize) -> Result<Expr> {
    if depth > MAX_FILTER_DEPTH {
        return Err(too_deep());
    }
    let mut any = conjunction(lexer, depth)?;
    while lexer.accept("OR") {
        any = any.or(conjunction(lexer, depth)?);
    }
    Ok(any)
}

fn conjunction(lexer: &mut Lexer<'_>, depth: usize) -> Result<Expr> {
    let mut all = negation(lexer, depth)?;
    while lexer.accept("AND") {
        all = all.and(negation(lexer, depth)?);
    }
    Ok(all)
}

fn negation(lexer: &mut Lexer<'_>, depth: usize) -> Result<Expr> {
    let mut negated = false;
    while lexer.accept("NOT") {
        negated = !negated;
    }
    let operand = if lexer.accept("(") {
        let inner = disjunction(lexer, depth + 1)?;
        lexer.require(")").map(|()| inner)?
    } else {
        predicate(lexer)?
    };
    Ok(if negated { !operand } else { operand })
}

fn predicate(lexer: &mut Lexer<'_>) -> Result<Expr> {
    if let (Token::Word(function), Token::Symbol("(")) = (lexer.peek(0), lexer.peek(1)) {
        if !function.eq_ignore_ascii_case("isnan") && !function.eq_ignore_ascii_case("is_nan") {
            return Err(lexer.error("isnan is the only function that a filter can call"));
        }
        lexer.advance();
        lexer.advance();
        let column = col(lexer.path()?);
        return lexer.require(")").map(|()| column.is_nan());
    }
    let Some(first) = optional_literal(lexer)? else {
        return condition(&col(lexer.path()?), lexer);
    };
    match (comparison(lexer), &first.0) {
        (Some(comparison), _) => Ok(col(lexer.path()?).compare(comparison.mirror(), first)),
        (None, LiteralKind::Value(Value::Boolean(constant))) => Ok((*constant).into()),
        (None, _) => Err(lexer.expected("a comparison")),
    }
}

/// What follows a column's name.
fn condition(column: &Column, lexer: &mut Lexer<'_>) -> Result<Expr> {
    if let Some(comparison) = comparison(lexer) {
        return Ok(column.compare(comparison, literal(lexer)?));
    }
    if lexer.accept("IS") {
        let test = if lexer.accept("NOT") { column.is_not_null() } else { column.is_null() };
        return lexer.require("NULL").map(|()| test);
    }
    let negated = lexer.accept("NOT");
    let test = if lexer.accept("IN") {
        let values = literal_list(lexer)?;
        return Ok(if negated { column.not_in(values) } else { column.is_in(values) });
    } else if lexer.accept("BETWEEN") {
        let low = literal(lexer)?;
        lexer.require("AND")?;
        column.between(low, literal(lexer)?)
    } else if lexer.accept("LIKE") {
        like(column, lexer)?
    } else if negated {
        return Err(lexer.expected("IN, BETWEEN or LIKE"));
    } else {
        let ends = |word: &str| ["AND", "OR", ")"].iter().any(|end| end.eq_ignore_ascii_case(word));
        match lexer.peek(0) {
            Token::End => column.eq(true),
            Token::Word(word) | Token::Symbol(word) if ends(word) => column.eq(true),
            _ => return Err(lexer.expected("a comparison, IS, IN, BETWEEN or LIKE")),
        }
    };
    Ok(if negated { !test } else { test })
}

fn comparison(lexer: &mut Lexer<'_>) -> Option<Comparison> {
    use Comparison::{Eq, Gt, GtEq, Lt, LtEq, NotEq};
    [("=", Eq), ("==", Eq), ("<>", NotEq), ("!=", NotEq), ("<", Lt), ("<=", LtEq), (">", Gt), (">=", GtEq)]
        .into_iter()
        .find_map(|(symbol, comparison)| lexer.accept(symbol).then_some(comparison))
}

fn like(column: &Column, lexer: &mut Lexer<'_>) -> Result<Expr> {
    let pattern = quoted_text(lexer)?;
    let escape = match lexer.accept("ESCAPE") {
        true => Some(quoted_text(lexer)?.parse::<char>().map_err(|_| Error::invalid("ESCAPE takes one character"))?),
        false => None,
    };
    let mut prefix = String::new();
    let mut characters = pattern.chars();
    while let Some(character) = characters.next() {
        match character {
            _ if Some(character) == escape => {
                prefix.push(
                    characters.next().ok_or_else(|| Error::invalid("a LIKE pattern ends in its escape character"))?,
                );
            }
            '%' if characters.clone().all(|rest| rest == '%') => return Ok(column.starts_with(prefix)),
            '%' | '_' => {
                return Err(Error::invalid(format_args!(
                    "LIKE takes only a prefix, as in 'abc%', and '{pattern}' has the wildcard {character} before its end; \
                     to match that character itself, write \\{character} and add ESCAPE '\\'"
                )));
            }
            _ => prefix.push(character),
        }
    }
    Ok(column.eq(prefix))
}

fn quoted_text(lexer: &mut Lexer<'_>) -> Result<String> {
    let Token::Text(text) = lexer.peek(0).clone() else {
        return Err(lexer.expected("text in 'single quotes'"));
    };
    lexer.advance();
    Ok(text)
}

fn literal_list(lexer: &mut Lexer<'_>) -> Result<Vec<Literal>> {
    lexer.require("(")?;
    let mut values = Vec::new();
    while !lexer.accept(")") {
        if !values.is_empty() && !lexer.accept(",") {
            return Err(lexer.expected("a comma or )"));
        }
        values.push(literal(lexer)?);
    }
    Ok(values)
}

pub(super) fn literal(lexer: &mut Lexer<'_>) -> Result<Literal> {
    optional_literal(lexer)?.ok_or_else(|| lexer.expected("a value (text goes in 'single quotes')"))
}

fn optional_literal(lexer: &mut Lexer<'_>) -> Result<Option<Literal>> {
    let (kind, tokens) = match (lexer.peek(0), lexer.peek(1)) {
        (Token::Number(digits), _) => (LiteralKind::Number((*digits).to_owned()), 1),
        (Token::Symbol(sign @ ("-" | "+")), Token::Number(digits)) => {
            (LiteralKind::Number(format!("{sign}{digits}")), 2)
        }
        (Token::Text(text), _) => (LiteralKind::Value(text.into()), 1),
        (Token::Word(word), next) => match (word.to_ascii_lowercase().as_str(), next) {
            ("null", _) => (LiteralKind::Null, 1),
            ("true", _) => (LiteralKind::Value(true.into()), 1),
            ("false", _) => (LiteralKind::Value(false.into()), 1),
            (name, Token::Text(text)) => match typed_literal(name, text) {
                Some(value) => (LiteralKind::Value(value?), 2),
                None => return Ok(None),
            },
            _ => return Ok(None),
        },
        _ => return Ok(None),
    };
    for _ in 0..tokens {
        lexer.advance();
    }
    Ok(Some(Literal(kind)))
}

/// `DATE '…'` and its kin. `None` if `name` is no such prefix.
fn typed_literal(name: &str, text: &str) -> Option<Result<Value>> {
    let either =
        |micros, nanos| Value::parse(text, micros).or_else(|error| Value::parse(text, nanos).map_err(|_| error));
    Some(match name {
        "x" => Value::parse(text, &Type::Binary),
        "date" => Value::parse(text, &Type::Date),
        "time" => Value::parse(text, &Type::Time),
        "uuid" => Value::parse(text, &Type::Uuid),
        "timestamp" => either(&Type::Timestamp, &Type::TimestampNs),
        "timestamptz" => either(&Type::Timestamptz, &Type::TimestamptzNs),
        _ => return None,
    })
}
