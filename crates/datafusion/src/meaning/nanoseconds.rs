//! Comparing microseconds with a literal that has nanoseconds, which DataFusion would cut off.

use datafusion::arrow::datatypes::{DataType, TimeUnit};
use datafusion::common::DFSchema;
use datafusion::logical_expr::{Between, BinaryExpr, Expr, ExprSchemable, Operator, binary_expr, cast};

/// The text of a time that lies between two microseconds.
pub(super) fn with_nanoseconds(operand: &Expr) -> Option<&Expr> {
    if let Expr::Cast(it) = operand {
        let keeps_them = matches!(it.field.data_type(), DataType::Timestamp(TimeUnit::Nanosecond, _));
        return with_nanoseconds(&it.expr).filter(|_| keeps_them);
    }
    let (_, fraction) = operand.as_literal()?.try_as_str()??.split_once('.')?;
    fraction.bytes().take_while(u8::is_ascii_digit).skip(6).any(|digit| digit != b'0').then_some(operand)
}

/// The same test in microseconds, if the top of `expr` is such a comparison.
pub(super) fn in_microseconds(expr: &Expr, schema: &DFSchema) -> Option<Expr> {
    let compare = |time: &Expr, operator: Operator, literal: &Expr| {
        let text = with_nanoseconds(literal)?.clone();
        let ty = time.get_type(schema).ok().filter(|it| matches!(it, DataType::Timestamp(TimeUnit::Microsecond, _)))?;
        match operator {
            Operator::Gt | Operator::GtEq => Some(time.clone().gt(cast(text, ty))),
            Operator::Lt | Operator::LtEq => Some(time.clone().lt_eq(cast(text, ty))),
            // No time equals it, and a null stays null.
            Operator::Eq | Operator::NotEq => Some(binary_expr(time.clone(), operator.negate()?, time.clone())),
            _ => None,
        }
    };
    match expr {
        Expr::BinaryExpr(BinaryExpr { left, op, right }) => {
            compare(left, *op, right).or_else(|| compare(right, op.swap()?, left))
        }
        // An upper bound that is cut keeps the same times.
        Expr::Between(Between { expr: time, negated, low, high }) => {
            let above = compare(time, Operator::GtEq, low)?;
            let high = cast(high.as_ref().clone(), time.get_type(schema).ok()?);
            let within = above.and(time.as_ref().clone().lt_eq(high));
            Some(if *negated { !within } else { within })
        }
        _ => None,
    }
}
