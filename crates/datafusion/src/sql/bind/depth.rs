//! Keeping a statement's tree shallow, since every later step recurses along it.

use std::ops::ControlFlow;

use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast::{self, BinaryOperator, Expr, SetExpr, SetOperator, SetQuantifier, VisitorMut};
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};
use sastrugi_spec::limits::{MAX_SQL_DEPTH, MAX_TYPE_DEPTH};

use super::survey;
use crate::error::{Result, invalid};

/// The stack that dropping or visiting one level of a tree may take, in a build without optimisation.
const STACK_PER_TOKEN: usize = 1 << 10;

/// Runs `parse` on a stack that even a tree as deep as the text is long cannot overflow.
pub(crate) fn on_large_stack<T>(tokens: &[TokenWithSpan], parse: impl FnOnce() -> Result<T>) -> Result<T> {
    let mut pairs = tokens.split(|it| !matches!(it.token, Token::LBracket | Token::RBracket));
    if pairs.any(|run| run.len() > 2 * MAX_TYPE_DEPTH) {
        return invalid(format_args!("lists nest deeper than the limit of {MAX_TYPE_DEPTH}"));
    }
    let needed = (1 << 20) + tokens.len() * STACK_PER_TOKEN;
    stacker::maybe_grow(needed, needed, parse)
}

pub(super) fn flatten(statement: &mut Statement) -> Result<()> {
    check(survey::visit(statement, &mut Flattener::default()))
}

pub(crate) fn flatten_expression(expression: &mut Expr) -> Result<()> {
    check(ast::VisitMut::visit(expression, &mut Flattener::default()))
}

fn check(outcome: ControlFlow<()>) -> Result<()> {
    match outcome {
        ControlFlow::Break(()) => {
            invalid(format_args!("operators or joins nest deeper than the limit of {MAX_SQL_DEPTH}"))
        }
        ControlFlow::Continue(()) => Ok(()),
    }
}

#[derive(Default)]
struct Flattener {
    depth: usize,
    /// How many `NOT` lie above.
    negations: usize,
}

fn within_limit(depth: usize) -> ControlFlow<()> {
    if depth > MAX_SQL_DEPTH { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
}

fn is_negation(expression: &Expr) -> bool {
    matches!(expression, Expr::UnaryOp { op: ast::UnaryOperator::Not, .. })
}

/// Joins neighbours until one is left. `parts` has the last first.
fn balanced<T>(mut parts: Vec<T>, join: impl Fn(T, T) -> T) -> Option<T> {
    parts.reverse();
    while parts.len() > 1 {
        let mut rest = std::mem::take(&mut parts).into_iter();
        while let Some(left) = rest.next() {
            parts.push(match rest.next() {
                Some(right) => join(left, right),
                None => left,
            });
        }
    }
    parts.pop()
}

impl VisitorMut for Flattener {
    type Break = ();

    fn pre_visit_expr(&mut self, expression: &mut Expr) -> ControlFlow<()> {
        if let Expr::BinaryOp { op: operator @ (BinaryOperator::And | BinaryOperator::Or), .. } = expression {
            let operator = operator.clone();
            let mut pending = vec![std::mem::replace(expression, Expr::value(ast::Value::Null))];
            let mut parts = Vec::new();
            while let Some(next) = pending.pop() {
                match next {
                    Expr::BinaryOp { left, op, right } if op == operator => pending.extend([*left, *right]),
                    Expr::Nested(inner) if matches!(&*inner, Expr::BinaryOp { op, .. } if *op == operator) => {
                        pending.push(*inner)
                    }
                    part => parts.push(part),
                }
            }
            // The optimiser makes a chain of any conjunction again.
            if operator == BinaryOperator::And || self.negations > 0 {
                within_limit(parts.len())?;
            }
            let join =
                |left, right| Expr::BinaryOp { left: Box::new(left), op: operator.clone(), right: Box::new(right) };
            *expression = balanced(parts, join).unwrap_or_else(|| Expr::value(ast::Value::Null));
        }
        self.depth += 1;
        self.negations += usize::from(is_negation(expression));
        within_limit(self.depth)
    }

    fn post_visit_expr(&mut self, expression: &mut Expr) -> ControlFlow<()> {
        self.negations -= usize::from(is_negation(expression));
        self.depth -= 1;
        ControlFlow::Continue(())
    }

    fn pre_visit_query(&mut self, query: &mut ast::Query) -> ControlFlow<()> {
        let nothing = || SetExpr::Values(ast::Values { explicit_row: false, value_keyword: false, rows: Vec::new() });
        let (op, set_quantifier) = (SetOperator::Union, SetQuantifier::All);
        let (mut rest, mut parts) = (std::mem::replace(&mut query.body, Box::new(nothing())), Vec::new());
        while let SetExpr::SetOperation { op: SetOperator::Union, set_quantifier: SetQuantifier::All, left, right } =
            *rest
        {
            parts.push(right);
            rest = left;
        }
        parts.push(rest);
        let join = |left, right| Box::new(SetExpr::SetOperation { left, op, set_quantifier, right });
        query.body = balanced(parts, join).unwrap_or_else(|| Box::new(nothing()));
        let mut pending = vec![(&*query.body, 0)];
        while let Some((body, depth)) = pending.pop() {
            within_limit(depth)?;
            if let SetExpr::SetOperation { left, right, .. } = body {
                pending.extend([(&**left, depth + 1), (&**right, depth + 1)]);
            }
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_select(&mut self, select: &mut ast::Select) -> ControlFlow<()> {
        within_limit(select.from.iter().map(|from| 1 + from.joins.len()).sum())
    }
}
