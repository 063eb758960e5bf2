//! Filters before they meet a schema.

use std::collections::VecDeque;
use std::sync::Arc;

use super::{BoundExpr, Comparison, Condition};
use crate::limits::MAX_FILTER_DEPTH;
use crate::{ColumnPath, Error, Result, Schema, Value};

/// A filter over column names. Build one with [`col`], or parse one from SQL text.
///
/// Values given to the builder are never parsed as SQL, so it is the form for input from users.
#[derive(Clone, Debug, PartialEq)]
pub struct Expr {
    pub(super) node: Node,
    depth: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Node {
    Constant(bool),
    Test(ColumnPath, Condition<Literal>),
    Not(Box<Expr>),
    Chain(Operator, VecDeque<Expr>),
    /// Stands in for a tree past the limit, which could not even be dropped safely. Binding reports it.
    TooDeep,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Operator {
    And,
    Or,
}

pub(super) fn too_deep() -> Error {
    Error::invalid(format_args!("the filter nests deeper than the limit of {MAX_FILTER_DEPTH}"))
}

impl Expr {
    fn new(node: Node, depth: usize) -> Self {
        Self { node: if depth > MAX_FILTER_DEPTH { Node::TooDeep } else { node }, depth }
    }

    /// True where every one of `parts` is. With no parts, true everywhere.
    pub fn all(parts: impl IntoIterator<Item = Expr>) -> Self {
        parts.into_iter().reduce(Self::and).unwrap_or(true.into())
    }

    /// True where any of `parts` is. With no parts, true nowhere.
    pub fn any(parts: impl IntoIterator<Item = Expr>) -> Self {
        parts.into_iter().reduce(Self::or).unwrap_or(false.into())
    }

    /// True where both are.
    #[must_use]
    pub fn and(self, other: Expr) -> Self {
        self.chain(Operator::And, other)
    }

    /// True where either is.
    #[must_use]
    pub fn or(self, other: Expr) -> Self {
        self.chain(Operator::Or, other)
    }

    /// Joins into one flat list, so that a long chain is one level deep.
    fn chain(self, operator: Operator, other: Expr) -> Self {
        let flatten = |expr: Expr| match expr.node {
            Node::Chain(inner, parts) if inner == operator => (parts, expr.depth),
            _ => {
                let depth = expr.depth + 1;
                (VecDeque::from([expr]), depth)
            }
        };
        let ((mut first, left), (mut second, right)) = (flatten(self), flatten(other));
        // The shorter list moves, so that a chain grows as cheaply at its front as at its back.
        let parts = if first.len() < second.len() {
            first.into_iter().rev().for_each(|part| second.push_front(part));
            second
        } else {
            first.extend(second);
            first
        };
        Self::new(Node::Chain(operator, parts), left.max(right))
    }
}

impl From<bool> for Expr {
    fn from(value: bool) -> Self {
        Self::new(Node::Constant(value), 0)
    }
}

/// SQL's `NOT`: true where the operand is false, and not where it is null.
impl std::ops::Not for Expr {
    type Output = Expr;

    fn not(self) -> Expr {
        let depth = self.depth + 1;
        match self.node {
            Node::Not(inner) => *inner,
            _ => Self::new(Node::Not(Box::new(self)), depth),
        }
    }
}

/// A value in a filter. It takes the type of its column when the filter is bound.
///
/// It is made from a [`Value`] or anything that converts to one, or from an `Option` of those, where `None` is null.
#[derive(Clone, Debug, PartialEq)]
pub struct Literal(pub(super) LiteralKind);

#[derive(Clone, Debug, PartialEq)]
pub(super) enum LiteralKind {
    Null,
    /// Digits as they were typed, so that nothing is rounded before the column's type is known.
    Number(String),
    Value(Value),
}

impl<T: Into<Value>> From<T> for Literal {
    fn from(value: T) -> Self {
        Self(LiteralKind::Value(value.into()))
    }
}

impl<T: Into<Value>> From<Option<T>> for Literal {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self(LiteralKind::Null), Self::from)
    }
}

/// Starts a filter on a column. `a.b` names a nested field: see [`ColumnPath`].
///
/// ```
/// use sastrugi_spec::expr::col;
///
/// let filter = col("status").eq("it's void").or(col("id").is_in([1, 2]));
/// assert_eq!(filter.to_string(), "status = 'it''s void' OR id IN (1, 2)");
/// ```
pub fn col(name: impl Into<ColumnPath>) -> Column {
    Column(name.into())
}

/// A column waiting for a condition. See [`col`].
#[derive(Clone, Debug)]
pub struct Column(ColumnPath);

impl Column {
    fn test(&self, condition: Condition<Literal>) -> Expr {
        Expr::new(Node::Test(self.0.clone(), condition), 0)
    }

    /// Any of the six comparisons.
    pub fn compare(&self, comparison: Comparison, value: impl Into<Literal>) -> Expr {
        self.test(Condition::Compare(comparison, value.into()))
    }

    /// `column = value`.
    pub fn eq(&self, value: impl Into<Literal>) -> Expr {
        self.compare(Comparison::Eq, value)
    }

    /// `column <> value`, which is not true of a null.
    pub fn not_eq(&self, value: impl Into<Literal>) -> Expr {
        self.compare(Comparison::NotEq, value)
    }

    /// `column < value`.
    pub fn lt(&self, value: impl Into<Literal>) -> Expr {
        self.compare(Comparison::Lt, value)
    }

    /// `column <= value`.
    pub fn lt_eq(&self, value: impl Into<Literal>) -> Expr {
        self.compare(Comparison::LtEq, value)
    }

    /// `column > value`.
    pub fn gt(&self, value: impl Into<Literal>) -> Expr {
        self.compare(Comparison::Gt, value)
    }

    /// `column >= value`.
    pub fn gt_eq(&self, value: impl Into<Literal>) -> Expr {
        self.compare(Comparison::GtEq, value)
    }

    /// `column BETWEEN low AND high`, both ends included.
    pub fn between(&self, low: impl Into<Literal>, high: impl Into<Literal>) -> Expr {
        self.gt_eq(low).and(self.lt_eq(high))
    }

    /// `column IN (values)`.
    pub fn is_in(&self, values: impl IntoIterator<Item = impl Into<Literal>>) -> Expr {
        self.test(Condition::In(values.into_iter().map(Into::into).collect::<Arc<[_]>>()))
    }

    /// `column NOT IN (values)`, which is not true of a null, nor of anything if one of `values` is null.
    pub fn not_in(&self, values: impl IntoIterator<Item = impl Into<Literal>>) -> Expr {
        self.test(Condition::NotIn(values.into_iter().map(Into::into).collect::<Arc<[_]>>()))
    }

    /// `column IS NULL`.
    pub fn is_null(&self) -> Expr {
        self.test(Condition::IsNull)
    }

    /// `column IS NOT NULL`.
    pub fn is_not_null(&self) -> Expr {
        self.test(Condition::NotNull)
    }

    /// `isnan(column)`, for a float or a double.
    pub fn is_nan(&self) -> Expr {
        self.test(Condition::IsNan)
    }

    /// True of strings that begin with `prefix`, in which no character is a wildcard.
    pub fn starts_with(&self, prefix: impl Into<String>) -> Expr {
        self.test(Condition::StartsWith(prefix.into()))
    }
}

/// What a method that takes a filter accepts: an [`Expr`], or SQL text. Malformed text is reported when it is bound.
#[derive(Clone, Debug)]
pub struct Filter(Result<Expr>);

impl Filter {
    /// True where both are.
    #[must_use]
    pub fn and(self, other: impl Into<Filter>) -> Self {
        Self(self.0.and_then(|first| Ok(first.and(other.into().0?))))
    }

    /// True where either is.
    #[must_use]
    pub fn or(self, other: impl Into<Filter>) -> Self {
        Self(self.0.and_then(|first| Ok(first.or(other.into().0?))))
    }

    /// See [`Expr::bind`].
    pub fn bind(&self, schema: &Schema) -> Result<BoundExpr> {
        self.0.as_ref().map_err(Error::clone)?.bind(schema)
    }
}

/// The filter that keeps every row.
impl Default for Filter {
    fn default() -> Self {
        Expr::from(true).into()
    }
}

impl From<Expr> for Filter {
    fn from(expr: Expr) -> Self {
        Self(Ok(expr))
    }
}

impl From<&str> for Filter {
    fn from(text: &str) -> Self {
        Self(text.parse())
    }
}

impl From<String> for Filter {
    fn from(text: String) -> Self {
        Self(text.parse())
    }
}

impl From<&String> for Filter {
    fn from(text: &String) -> Self {
        Self(text.parse())
    }
}
