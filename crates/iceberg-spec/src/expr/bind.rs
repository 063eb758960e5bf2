//! Binding: names become ids, literals take their column's type, and `NOT` is pushed down.

use std::collections::HashMap;

use super::bound::Parts;
use super::build::{LiteralKind, Node, Operator, too_deep};
use super::{BoundExpr, Comparison, Condition, Expr, Literal, Predicate};
use crate::value::Scalar;
use crate::value::text::{Floor, MICROS_PER_DAY, nanos_per_unit};
use crate::{ColumnPath, Error, Result, Schema, Type, Value};

impl Expr {
    /// Resolves the filter against a schema.
    ///
    /// # Errors
    /// If a column does not exist or lies inside a list or a map, or a literal or a condition does not suit its
    /// column's type. A literal that is only out of range is no error.
    pub fn bind(&self, schema: &Schema) -> Result<BoundExpr> {
        self.bind_as(false, schema)
    }

    fn bind_as(&self, negated: bool, schema: &Schema) -> Result<BoundExpr> {
        match &self.node {
            Node::TooDeep => Err(too_deep()),
            Node::Constant(value) => Ok((*value != negated).into()),
            Node::Not(inner) => inner.bind_as(!negated, schema),
            Node::Test(column, condition) if negated => bind_test(column, &condition.negate(), schema),
            Node::Test(column, condition) => bind_test(column, condition, schema),
            Node::Chain(operator, parts) => {
                let parts = parts.iter().map(|part| part.bind_as(negated, schema)).collect::<Result<Vec<_>>>()?;
                let is_and = (*operator == Operator::And) != negated;
                Ok(match if is_and { BoundExpr::all(parts) } else { BoundExpr::any(parts) } {
                    BoundExpr::And(parts) => BoundExpr::all(gather_lists(parts, Operator::And)),
                    BoundExpr::Or(parts) => BoundExpr::any(gather_lists(parts, Operator::Or)),
                    single => single,
                })
            }
        }
    }
}

/// Makes `a IN (1, 2)` of `a = 1 OR a = 2`, and `NOT IN` of `<>` and `AND`, so that a row costs one search however many
/// keys a caller chains together.
fn gather_lists(parts: Vec<BoundExpr>, operator: Operator) -> Vec<BoundExpr> {
    let mut gathered = Vec::new();
    // For each column, the place of its first list and the values of all of them.
    let mut lists = HashMap::new();
    for part in parts {
        let Some((predicate, values)) = listed(&part, operator) else {
            gathered.push(part);
            continue;
        };
        let (place, all) = lists.entry(predicate.field_id()).or_insert((gathered.len(), Vec::new()));
        all.extend_from_slice(values);
        if *place == gathered.len() {
            gathered.push(part);
        }
    }
    for (place, all) in lists.into_values().filter(|(_, all)| all.len() > 1) {
        if let Some(BoundExpr::Predicate(predicate)) = gathered.get_mut(place) {
            let list = if operator == Operator::Or { Condition::In } else { Condition::NotIn };
            *predicate = predicate.with_condition(list(all.into()));
        }
    }
    gathered
}

/// The values that a part of an `OR` admits, or that a part of an `AND` rules out.
fn listed(part: &BoundExpr, operator: Operator) -> Option<(&Predicate, &[Value])> {
    let BoundExpr::Predicate(predicate) = part else { return None };
    match (operator, predicate.condition()) {
        (Operator::Or, Condition::In(values)) | (Operator::And, Condition::NotIn(values)) => Some((predicate, values)),
        (Operator::Or, Condition::Compare(Comparison::Eq, value))
        | (Operator::And, Condition::Compare(Comparison::NotEq, value)) => {
            Some((predicate, std::slice::from_ref(value)))
        }
        _ => None,
    }
}

fn bind_test(column: &ColumnPath, condition: &Condition<Literal>, schema: &Schema) -> Result<BoundExpr> {
    let field = schema.resolve(column)?;
    let name = schema.path(field.id()).unwrap_or_else(|| column.clone()).to_string();
    if schema.positions(field.id()).is_none() {
        return Err(Error::invalid("a filter cannot reach inside a list or a map").with_field(name));
    }
    let Some(condition) = bind_condition(condition, field.ty()).map_err(|error| error.with_field(&name))? else {
        return Ok(BoundExpr::False);
    };
    let ancestry = schema.ancestry(field.id()).unwrap_or_default();
    let in_optional_struct = ancestry.iter().rev().skip(1).any(|parent| !parent.is_required());
    let never_null = field.is_required() && !in_optional_struct;
    Ok(match condition {
        Condition::IsNull | Condition::NotNull if never_null => (condition == Condition::NotNull).into(),
        _ => Predicate::from(Parts { field: field.id(), name, ty: field.ty().clone(), in_optional_struct, condition })
            .into(),
    })
}

/// The condition on values of `ty`, or `None` if nothing satisfies it.
fn bind_condition(condition: &Condition<Literal>, ty: &Type) -> Result<Option<Condition>> {
    let require = |suits: bool, what: &str| match suits {
        true => Ok(()),
        false => Err(Error::invalid(format_args!("{what} does not apply to {ty}"))),
    };
    Ok(match condition {
        Condition::IsNull => Some(Condition::IsNull),
        Condition::NotNull => Some(Condition::NotNull),
        _ if *ty == Type::Unknown => None,
        Condition::IsNan => require(ty.is_floating(), "isnan").map(|()| Some(Condition::IsNan))?,
        Condition::NotNan => require(ty.is_floating(), "isnan").map(|()| Some(Condition::NotNan))?,
        Condition::StartsWith(prefix) => {
            require(*ty == Type::String, "LIKE").map(|()| Some(Condition::StartsWith(prefix.clone())))?
        }
        Condition::NotStartsWith(prefix) => {
            require(*ty == Type::String, "LIKE").map(|()| Some(Condition::NotStartsWith(prefix.clone())))?
        }
        Condition::Compare(comparison, literal) => {
            require(ty.is_ordered(), "a comparison")?;
            compare(*comparison, place(literal, ty)?)
        }
        Condition::In(literals) | Condition::NotIn(literals) => {
            require(ty.is_ordered(), "IN")?;
            let places = literals.iter().map(|literal| place(literal, ty)).collect::<Result<Vec<_>>>()?;
            let has_null = places.iter().any(|place| matches!(place, Place::Null));
            let exact = |place| if let Place::At(value) = place { Some(value) } else { None };
            let values: Vec<Value> = places.into_iter().filter_map(exact).collect();
            match (matches!(condition, Condition::In(_)), &values[..]) {
                (true, []) => None,
                (true, _) => Some(Condition::In(values.into())),
                (false, _) if has_null => None,
                (false, []) => Some(Condition::NotNull),
                (false, _) => Some(Condition::NotIn(values.into())),
            }
        }
    })
}

/// Where a literal falls among the values of a type.
pub(super) enum Place {
    Null,
    BelowAll,
    At(Value),
    /// Above this value, and below the next one if there is one.
    After(Value),
    AboveAll,
}

fn compare(comparison: Comparison, place: Place) -> Option<Condition> {
    use Comparison::{Eq, Gt, GtEq, Lt, LtEq, NotEq};
    match (place, comparison) {
        (Place::At(value), _) => Some(Condition::Compare(comparison, value)),
        (Place::Null, _) | (_, Eq) | (Place::BelowAll, Lt | LtEq) | (Place::AboveAll, Gt | GtEq) => None,
        (_, NotEq) | (Place::BelowAll, Gt | GtEq) | (Place::AboveAll, Lt | LtEq) => Some(Condition::NotNull),
        (Place::After(value), Lt | LtEq) => Some(Condition::Compare(LtEq, value)),
        (Place::After(value), Gt | GtEq) => Some(Condition::Compare(Gt, value)),
    }
}

pub(super) fn place(literal: &Literal, ty: &Type) -> Result<Place> {
    let place = match &literal.0 {
        LiteralKind::Null => Some(Place::Null),
        LiteralKind::Number(digits) => place_number(digits, ty),
        LiteralKind::Value(Value::String(text)) => place_text(text, ty),
        LiteralKind::Value(value) => place_value(value, ty),
    };
    place.ok_or_else(|| {
        let hint = match ty {
            Type::String => ": put it in 'single quotes'",
            Type::Date => ": write it as '2024-01-31'",
            Type::Time => ": write it as '10:30:00'",
            Type::Timestamp | Type::Timestamptz | Type::TimestampNs | Type::TimestamptzNs => {
                ": write it as '2024-01-31 10:30:00'"
            }
            Type::Binary | Type::Fixed(_) => ": write it as X'00ff'",
            _ => "",
        };
        Error::invalid(format_args!("{literal} is of the wrong type to compare with a {ty} value{hint}"))
    })
}

fn is_numeric(ty: &Type) -> bool {
    matches!(ty, Type::Int | Type::Long | Type::Float | Type::Double | Type::Decimal { .. })
}

fn place_text(text: &str, ty: &Type) -> Option<Place> {
    match ty {
        _ if is_numeric(ty) => place_number(text.trim(), ty),
        Type::Binary | Type::Fixed(_) => Some(Place::At(text.as_bytes().into())),
        Type::Boolean | Type::String | Type::Uuid => Value::parse(text, ty).ok().map(Place::At),
        _ => place_units(Floor::of_text(text.trim(), ty)?, ty),
    }
}

fn place_number(digits: &str, ty: &Type) -> Option<Place> {
    let rounded = digits.parse::<f64>().ok().filter(|_| is_numeric(ty))?;
    // What overflows to infinity here is still a finite number, unlike the words "inf" and "NaN".
    let finite = digits.contains(|character: char| character.is_ascii_digit());
    match ty {
        Type::Float => Some(match digits.parse::<f32>().ok()? {
            f32::INFINITY if finite => Place::After(Value::Float(f32::MAX)),
            f32::NEG_INFINITY if finite => Place::After(Value::Float(f32::NEG_INFINITY)),
            value => Place::At(Value::Float(value)),
        }),
        Type::Double => Some(match rounded {
            f64::INFINITY if finite => Place::After(Value::Double(f64::MAX)),
            f64::NEG_INFINITY if finite => Place::After(Value::Double(f64::NEG_INFINITY)),
            value => Place::At(Value::Double(value)),
        }),
        _ if finite => place_units(Floor::of_text(digits, ty)?, ty),
        _ => Some(if rounded < 0.0 { Place::BelowAll } else { Place::AboveAll }),
    }
}

fn place_value(value: &Value, ty: &Type) -> Option<Place> {
    let own = value.natural_type()?;
    match (value, ty) {
        _ if value.fits(ty) => Some(Place::At(value.clone())),
        (Value::Binary(_), Type::Fixed(_)) => Some(Place::At(value.clone())),
        (Value::Float(value), Type::Double) => Some(Place::At(Value::Double((*value).into()))),
        // The shortest text of a large whole number ends in zeros that are not its digits.
        (Value::Float(value), _) if value.fract() == 0.0 => place_number(&format!("{value:.0}"), ty),
        (Value::Double(value), _) if value.fract() == 0.0 => place_number(&format!("{value:.0}"), ty),
        _ if is_numeric(&own) => place_number(&value.to_string(), ty),
        _ if (own == Type::Time) != (*ty == Type::Time) => None,
        _ => match value.as_scalar()? {
            Scalar::Integer(units) => place_units(Floor::of_nanos(units * nanos_per_unit(&own)?, ty)?, ty),
            _ => None,
        },
    }
}

fn place_units(floor: Floor, ty: &Type) -> Option<Place> {
    let (lowest, highest) = match ty {
        Type::Int | Type::Date => (i32::MIN.into(), i32::MAX.into()),
        Type::Time => (0, MICROS_PER_DAY.into()),
        Type::Decimal { precision, .. } => {
            let highest = 10i128.checked_pow((*precision).into())? - 1;
            (-highest, highest)
        }
        _ => (i64::MIN.into(), i64::MAX.into()),
    };
    if floor.units < lowest {
        return Some(Place::BelowAll);
    }
    if floor.units > highest {
        return Some(Place::AboveAll);
    }
    Scalar::Integer(floor.units).to_value(ty).map(if floor.exact { Place::At } else { Place::After })
}
