//! Filters on columns, turned into filters on partition values.

use std::num::NonZeroU32;

use super::bound::Parts;
use super::stats::ColumnStats;
use super::{BoundExpr, Comparison, Condition, Predicate};
use crate::partition::kernels;
use crate::value::Scalar;
use crate::{ColumnPath, PartitionField, PartitionSpec, Transform, Type, Value};

impl BoundExpr {
    /// A filter on the fields of `spec` that keeps every partition in which *some* row could match this one.
    #[must_use]
    pub fn project_inclusive(&self, spec: &PartitionSpec) -> BoundExpr {
        self.rewrite(&mut |predicate| {
            BoundExpr::all(fields_of(predicate, spec).map(|field| inclusive(predicate, field)))
        })
    }

    /// A filter on the fields of `spec` that keeps only partitions in which *every* row matches this one.
    #[must_use]
    pub fn project_strict(&self, spec: &PartitionSpec) -> BoundExpr {
        // Every row matches where none can fail. Nulls have a partition of their own, which neither side keeps.
        self.rewrite(&mut |predicate| {
            BoundExpr::any(fields_of(predicate, spec).map(|field| inclusive(&predicate.negate(), field).negate()))
        })
    }
}

fn fields_of<'a>(predicate: &'a Predicate, spec: &'a PartitionSpec) -> impl Iterator<Item = &'a PartitionField> {
    spec.fields().iter().filter(|field| {
        field.source_id() == Some(predicate.field_id())
            && *field.transform() != Transform::Void
            && field.transform().accepts(predicate.ty())
    })
}

fn inclusive(predicate: &Predicate, field: &PartitionField) -> BoundExpr {
    let (transform, source) = (field.transform(), predicate.ty());
    let on_field = |condition| {
        let (name, ty) = (ColumnPath::new([field.name()]).to_string(), transform.result_type(source));
        BoundExpr::from(Predicate::from(Parts { field: field.id(), name, ty, in_optional_struct: false, condition }))
    };
    let condition = predicate.condition();
    if *transform == Transform::Identity || matches!(condition, Condition::IsNull | Condition::NotNull) {
        return on_field(condition.clone());
    }
    let Some(projected) = project_condition(condition, transform, source) else {
        return BoundExpr::True;
    };
    let wrapped = wrapped_partitions(predicate, transform).map(|value| Condition::Compare(Comparison::Eq, value));
    let wrapped = wrapped.chain(wrapped_hours(condition, transform, source));
    BoundExpr::any(std::iter::once(projected).chain(wrapped).map(on_field))
}

/// The hours of the most distant times, which some engines write for infinity, overflow an `i32` and change sign.
/// An open range reaches those at its own end.
fn wrapped_hours(condition: &Condition, transform: &Transform, source: &Type) -> Option<Condition> {
    use Comparison::{Gt, GtEq, Lt, LtEq};
    let hour = |micros| transform.apply(&Value::Timestamp(micros)).ok().flatten();
    match (condition, transform, source) {
        (Condition::Compare(comparison, _), Transform::Hour, Type::Timestamp | Type::Timestamptz) => match comparison {
            Gt | GtEq => Some(Condition::Compare(LtEq, hour(i64::MAX)?)),
            Lt | LtEq => Some(Condition::Compare(GtEq, hour(i64::MIN)?)),
            _ => None,
        },
        _ => None,
    }
}

/// What holds for the transformed value wherever `condition` holds for the value. `None` if nothing useful does.
fn project_condition(condition: &Condition, transform: &Transform, source: &Type) -> Option<Condition> {
    use Comparison::{Eq, Gt, GtEq, Lt, LtEq};
    let keeps_order = !matches!(transform, Transform::Bucket(_));
    let among = |values: &[Value]| {
        let ranges = values.iter().map(|value| partition_range(value, transform, source));
        Some(Condition::In(ranges.collect::<Option<Vec<_>>>()?.into_iter().flatten().collect()))
    };
    match (condition, transform) {
        (Condition::Compare(Eq, value), _) => among(std::slice::from_ref(value)),
        (Condition::In(values), _) => among(values),
        (Condition::Compare(comparison @ (Lt | LtEq), value), _) if keeps_order => {
            let last = step(value, -i128::from(*comparison == Lt));
            partition_range(&last, transform, source).map(|[_, highest]| Condition::Compare(LtEq, highest))
        }
        (Condition::Compare(comparison @ (Gt | GtEq), value), _) if keeps_order => {
            let first = step(value, (*comparison == Gt).into());
            partition_range(&first, transform, source).map(|[lowest, _]| Condition::Compare(GtEq, lowest))
        }
        (Condition::StartsWith(prefix), Transform::Truncate(width)) => {
            Some(Condition::StartsWith(kernels::truncate_text(prefix, *width).to_owned()))
        }
        (Condition::NotStartsWith(prefix), Transform::Truncate(width)) => {
            (kernels::truncate_text(prefix, *width) == prefix).then(|| condition.clone())
        }
        _ => None,
    }
}

/// The neighbouring value, for a type that counts in whole units and has one. Otherwise the value itself.
fn step(value: &Value, by: i128) -> Value {
    let stepped = match (value.as_scalar(), value.natural_type()) {
        (Some(Scalar::Integer(units)), Some(ty)) => Scalar::Integer(units.saturating_add(by)).to_value(&ty),
        _ => None,
    };
    stepped.unwrap_or_else(|| value.clone())
}

/// The lowest and the highest partition value under which `value` may have been filed.
fn partition_range(value: &Value, transform: &Transform, source: &Type) -> Option<[Value; 2]> {
    let result = transform.apply(value).ok()??;
    let is_negative = value.as_scalar() < Some(Scalar::Integer(0));
    match transform {
        Transform::Day if *source == Type::Date => Some([result.clone(), result]),
        // Hours beyond an `i32` wrap around, and no longer rise with the time.
        Transform::Hour if is_negative != (result.as_scalar() < Some(Scalar::Integer(0))) => None,
        // Iceberg Java before 0.11 filed times before 1970 one partition too high.
        Transform::Year | Transform::Month | Transform::Day | Transform::Hour if is_negative => {
            Some([result.clone(), step(&result, 1)])
        }
        // It wrapped around. `wrapped_partitions` adds the partition that it went to.
        Transform::Truncate(_) if result.as_scalar() > value.as_scalar() => Some([value.clone(), value.clone()]),
        _ => Some([result.clone(), result]),
    }
}

/// Truncating one of the very lowest integers wraps around to a high partition value: those that may hold a match.
fn wrapped_partitions<'a>(predicate: &'a Predicate, transform: &Transform) -> impl Iterator<Item = Value> + use<'a> {
    let width = if let Transform::Truncate(width) = transform { *width } else { NonZeroU32::MIN };
    let of_int = (i64::from(i32::MIN), i64::from(kernels::truncate_int(i32::MIN, width)));
    let of_long = (i64::MIN, kernels::truncate_long(i64::MIN, width));
    // A long column may once have been an int.
    let candidates = match predicate.ty() {
        Type::Int => vec![of_int],
        Type::Long => vec![of_int, of_long],
        _ => Vec::new(),
    };
    candidates.into_iter().filter(|(_, wrapped)| *wrapped > 0).filter_map(move |(lowest, wrapped)| {
        let (lowest, width) = (i128::from(lowest), i128::from(width.get()));
        let highest = lowest - lowest.rem_euclid(width) + width - 1;
        let zone = ColumnStats::from_flags(false, false)
            .with_bounds(Some(Scalar::Integer(lowest)), Some(Scalar::Integer(highest)));
        Scalar::Integer(wrapped.into()).to_value(predicate.ty()).filter(|_| zone.decide(predicate) != Some(false))
    })
}
