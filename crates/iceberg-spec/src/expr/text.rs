//! The SQL text form of a filter, written.

use std::fmt::{self, Display, Formatter};

use super::build::{LiteralKind, Node, Operator};
use super::{BoundExpr, Comparison, Condition, Expr, Literal, Predicate};
use crate::Value;

/// A value as a SQL literal.
trait Sql {
    fn write(&self, f: &mut Formatter<'_>) -> fmt::Result;
}

impl Sql for Value {
    fn write(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Boolean(_) | Self::Int(_) | Self::Long(_) | Self::Decimal { .. } => self.fmt(f),
            Self::Float(value) if value.is_finite() => self.fmt(f),
            Self::Double(value) if value.is_finite() => self.fmt(f),
            Self::Binary(_) => write!(f, "X'{self}'"),
            _ => write!(f, "'{}'", self.to_string().replace('\'', "''")),
        }
    }
}

impl Sql for Literal {
    fn write(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match &self.0 {
            LiteralKind::Null => f.write_str("NULL"),
            LiteralKind::Number(digits) => f.write_str(digits),
            LiteralKind::Value(value) => value.write(f),
        }
    }
}

impl Display for Literal {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.write(f)
    }
}

impl Display for Comparison {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Eq => "=",
            Self::NotEq => "<>",
            Self::Lt => "<",
            Self::LtEq => "<=",
            Self::Gt => ">",
            Self::GtEq => ">=",
        })
    }
}

fn write_list<T>(
    f: &mut Formatter<'_>,
    items: impl IntoIterator<Item = T>,
    separator: &str,
    write: impl Fn(T, &mut Formatter<'_>) -> fmt::Result,
) -> fmt::Result {
    items.into_iter().enumerate().try_for_each(|(index, item)| {
        f.write_str(if index == 0 { "" } else { separator })?;
        write(item, f)
    })
}

fn write_condition<V: Sql>(f: &mut Formatter<'_>, column: impl Display, condition: &Condition<V>) -> fmt::Result {
    let not = if matches!(condition, Condition::NotIn(_) | Condition::NotStartsWith(_)) { "NOT " } else { "" };
    match condition {
        Condition::IsNull => write!(f, "{column} IS NULL"),
        Condition::NotNull => write!(f, "{column} IS NOT NULL"),
        Condition::IsNan => write!(f, "isnan({column})"),
        Condition::NotNan => write!(f, "NOT isnan({column})"),
        Condition::Compare(comparison, value) => {
            write!(f, "{column} {comparison} ")?;
            value.write(f)
        }
        Condition::In(values) | Condition::NotIn(values) => {
            write!(f, "{column} {not}IN (")?;
            write_list(f, values.iter(), ", ", V::write)?;
            f.write_str(")")
        }
        Condition::StartsWith(prefix) | Condition::NotStartsWith(prefix) => {
            let prefix = prefix.replace('\'', "''");
            if !prefix.contains(['%', '_']) {
                return write!(f, "{column} {not}LIKE '{prefix}%'");
            }
            let escaped = prefix.replace('\\', "\\\\").replace('%', "\\%").replace('_', "\\_");
            write!(f, "{column} {not}LIKE '{escaped}%' ESCAPE '\\'")
        }
    }
}

fn write_operand(f: &mut Formatter<'_>, operand: impl Display, is_chain: bool) -> fmt::Result {
    if is_chain { write!(f, "({operand})") } else { operand.fmt(f) }
}

impl Display for Expr {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let operand = |expr: &Expr, f: &mut Formatter<'_>| write_operand(f, expr, matches!(expr.node, Node::Chain(..)));
        match &self.node {
            Node::Constant(value) => f.write_str(if *value { "TRUE" } else { "FALSE" }),
            Node::Test(column, condition) => write_condition(f, column, condition),
            Node::Not(inner) => f.write_str("NOT ").and_then(|()| operand(inner, f)),
            Node::Chain(Operator::And, parts) => write_list(f, parts, " AND ", operand),
            Node::Chain(Operator::Or, parts) => write_list(f, parts, " OR ", operand),
            Node::TooDeep => f.write_str("<nested too deep>"),
        }
    }
}

impl Display for Predicate {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write_condition(f, self.name(), self.condition())
    }
}

impl Display for BoundExpr {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let operand =
            |expr: &Self, f: &mut Formatter<'_>| write_operand(f, expr, matches!(expr, Self::And(_) | Self::Or(_)));
        match self {
            Self::True => f.write_str("TRUE"),
            Self::False => f.write_str("FALSE"),
            Self::Predicate(predicate) => predicate.fmt(f),
            Self::And(parts) => write_list(f, parts, " AND ", operand),
            Self::Or(parts) => write_list(f, parts, " OR ", operand),
        }
    }
}
