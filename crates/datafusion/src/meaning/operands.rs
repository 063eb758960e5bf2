//! The types of operands.
//!
//! DataFusion would turn a double into a decimal to compare it with `0.5`, which loses small values and fails on NaN. It
//! would cut `2.0 / 3` after five digits. It would compare a timestamp with a string or a date in nanoseconds, which end
//! in 2262, and a UUID with the bytes of a string. It would add hours to a date, and give a date.

use datafusion::arrow::datatypes::{DataType, TimeUnit};

use datafusion::common::tree_node::Transformed;
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::error::Result;

use datafusion::logical_expr::planner::{ExprPlanner, PlannerResult, RawBinaryExpr};
use datafusion::logical_expr::{Expr, ExprSchemable, cast, lit, try_cast};

use super::nanoseconds::{in_microseconds, with_nanoseconds};
use crate::functions::{Function, is_variant};
use crate::scan::value_of;

const UUID: DataType = DataType::FixedSizeBinary(16);
/// The functions whose arguments all take one type.
const UNIFYING: [&str; 7] = ["coalesce", "nvl", "nullif", "greatest", "least", "make_array", "nanvl"];

/// Converts the operands of operators as they are parsed, so that a result has its right type from the start.
#[derive(Debug)]
pub(crate) struct Operands;

impl ExprPlanner for Operands {
    fn plan_binary_op(&self, mut binary: RawBinaryExpr, schema: &DFSchema) -> Result<PlannerResult<RawBinaryExpr>> {
        use datafusion::sql::sqlparser::ast::BinaryOperator::{Divide, Eq, Gt, GtEq, Lt, LtEq, NotEq};
        let compares = matches!(binary.op, Eq | NotEq | Lt | LtEq | Gt | GtEq);
        unify(vec![&mut binary.left, &mut binary.right], compares, schema);
        if binary.op == Divide {
            divide_as_doubles([&mut binary.left, &mut binary.right], schema);
        }
        Ok(PlannerResult::Original(binary))
    }
}

fn divide_as_doubles(operands: [&mut Expr; 2], schema: &DFSchema) {
    let types = operands.each_ref().map(|operand| operand.get_type(schema).unwrap_or(DataType::Null));
    if types.iter().any(DataType::is_decimal) && types.iter().all(DataType::is_numeric) {
        for operand in operands {
            *operand = retyped(cast(operand.clone(), DataType::Float64), schema).data;
        }
    }
}

/// Looks at the top of `expr` alone.
pub(crate) fn retyped(mut expr: Expr, schema: &DFSchema) -> Transformed<Expr> {
    if let Some(better) = in_microseconds(&expr, schema) {
        return Transformed::yes(better);
    }
    let changed = match &mut expr {
        Expr::Cast(it) if let Some(better) = converted(&it.expr, it.field.data_type(), false, schema) => {
            return Transformed::yes(better);
        }
        Expr::TryCast(it) if let Some(better) = converted(&it.expr, it.field.data_type(), true, schema) => {
            return Transformed::yes(better);
        }
        Expr::BinaryExpr(it) if !it.op.is_logic_operator() => {
            unify(vec![&mut it.left, &mut it.right], it.op.negate().is_some(), schema)
        }
        Expr::Between(it) => unify(vec![&mut it.expr, &mut it.low, &mut it.high], true, schema),
        Expr::InList(it) => unify(std::iter::once(&mut *it.expr).chain(&mut it.list).collect(), true, schema),
        Expr::ScalarFunction(it) if UNIFYING.contains(&it.name()) => unify(it.args.iter_mut().collect(), true, schema),
        Expr::Case(it) => {
            let (whens, thens): (Vec<_>, Vec<_>) =
                it.when_then_expr.iter_mut().map(|(when, then)| (&mut **when, &mut **then)).unzip();
            let tested =
                it.expr.as_deref_mut().is_some_and(|it| unify([it].into_iter().chain(whens).collect(), true, schema));
            unify(thens.into_iter().chain(it.else_expr.as_deref_mut()).collect(), true, schema) || tested
        }
        _ => false,
    };
    Transformed::new_transformed(expr, changed)
}

/// What a cast must be replaced with, if anything.
fn converted(value: &Expr, to: &DataType, lenient: bool, schema: &DFSchema) -> Option<Expr> {
    let finish = |value| if lenient { try_cast(value, to.clone()) } else { cast(value, to.clone()) };
    match value.get_type(schema).ok()? {
        from if is_variant(&from) && !to.is_nested() => {
            let through = if to.is_binary() { "binary" } else { "string" };
            let get = if lenient { Function::TryVariantGet } else { Function::VariantGet };
            Some(finish(get.call([value.clone(), lit("$"), lit(through)])))
        }
        UUID if to.is_string() => Some(finish(Function::UuidToText.call([value.clone()]))),
        _ if to.is_floating() => nearest_float(value, to),
        _ => None,
    }
}

/// A decimal literal as the float that its digits mean. A cast divides, and can miss that by a bit.
fn nearest_float(literal: &Expr, to: &DataType) -> Option<Expr> {
    let digits = value_of(literal.as_literal().filter(|it| it.data_type().is_decimal())?)?.to_string();
    ScalarValue::try_from_string(digits, to).ok().map(lit)
}

/// Converts those operands whose types DataFusion would get wrong. Strings count only if the operands are `alike`.
pub(super) fn unify(operands: Vec<&mut Expr>, alike: bool, schema: &DFSchema) -> bool {
    // Typing an operand walks all of it, which along a chain of `OR` would take quadratic time.
    let type_of = |operand: &Expr| match operand {
        Expr::BinaryExpr(it) if it.op.is_logic_operator() => None,
        _ => operand.get_type(schema).ok(),
    };
    let types: Vec<Option<DataType>> = operands.iter().map(|operand| type_of(operand)).collect();
    let find = |wanted: fn(&DataType) -> bool| types.iter().flatten().find(|it| wanted(it));
    let float = find(|it| *it == DataType::Float64).or(find(DataType::is_floating));
    let typed = find(|it| matches!(it, DataType::Timestamp(..) | &UUID)).filter(|_| alike);
    let gains_a_time = operands.iter().any(|operand| has_time_of_day(operand));
    let mut changed = false;
    for (operand, ty) in operands.into_iter().zip(&types) {
        let better = match (ty, float, typed) {
            (Some(ty), Some(float), _) if ty.is_decimal() => {
                nearest_float(operand, float).unwrap_or_else(|| cast(operand.clone(), DataType::Float64))
            }
            (Some(ty), _, Some(&UUID)) if ty.is_string() => Function::ToUuid.call([operand.clone()]),
            (Some(DataType::Date32), ..) if gains_a_time => {
                cast(operand.clone(), DataType::Timestamp(TimeUnit::Microsecond, None))
            }
            (Some(ty), _, Some(timestamp))
                if *ty == DataType::Date32 || ty.is_string() && with_nanoseconds(operand).is_none() =>
            {
                let DataType::Timestamp(unit, zone) = timestamp else { continue };
                let unit = (*unit).max(TimeUnit::Microsecond);
                cast(operand.clone(), DataType::Timestamp(unit, zone.clone()))
            }
            _ => continue,
        };
        (*operand, changed) = (better, true);
    }
    changed
}

fn has_time_of_day(operand: &Expr) -> bool {
    matches!(operand.as_literal(), Some(ScalarValue::IntervalMonthDayNano(Some(it))) if it.nanoseconds != 0)
}
