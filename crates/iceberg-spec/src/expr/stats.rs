//! Judging a predicate by what is known of a set of rows: a manifest, a file, a row group or a page.

use super::{BoundExpr, Comparison, Condition, Predicate};
use crate::value::Scalar;
use crate::{Type, Value};

/// What is known of one column over a set of rows. Its values are null, NaN, or ordinary.
#[derive(Clone, Copy, Debug)]
pub struct ColumnStats<'a> {
    may_hold_null: bool,
    may_hold_nan: bool,
    may_hold_ordinary: bool,
    /// No ordinary value is below this.
    lower: Option<Scalar<'a>>,
    /// No ordinary value is above this.
    upper: Option<Scalar<'a>>,
}

impl<'a> ColumnStats<'a> {
    /// Nothing is known.
    pub const UNKNOWN: Self =
        Self { may_hold_null: true, may_hold_nan: true, may_hold_ordinary: true, lower: None, upper: None };

    /// From counts, any of which may be missing. `values` includes nulls and NaNs.
    #[inline]
    pub fn from_counts(values: Option<u64>, nulls: Option<u64>, nans: Option<u64>) -> Self {
        // A count of zero values says that the writer did not count, since the rows are there.
        let values = values.filter(|values| *values > 0);
        let all_null = values.is_some() && values == nulls;
        Self {
            may_hold_null: nulls != Some(0),
            may_hold_nan: nans != Some(0) && !all_null,
            may_hold_ordinary: !all_null && values != Some(nulls.unwrap_or(0).saturating_add(nans.unwrap_or(0))),
            ..Self::UNKNOWN
        }
    }

    /// From a manifest's summary of a partition field.
    pub(super) fn from_flags(may_hold_null: bool, may_hold_nan: bool) -> Self {
        Self { may_hold_null, may_hold_nan, ..Self::UNKNOWN }
    }

    /// Every row holds `value`.
    pub fn constant(value: Option<&'a Value>) -> Self {
        let scalar = value.and_then(Value::as_scalar);
        let is_nan = scalar.is_some_and(|scalar| scalar.is_nan());
        let may_hold_ordinary = value.is_some() && !is_nan;
        Self { may_hold_null: value.is_none(), may_hold_nan: is_nan, may_hold_ordinary, lower: scalar, upper: scalar }
    }

    /// Adds bounds, unless they show a writer's fault: a NaN, or a lower bound above the upper one.
    #[inline]
    #[must_use]
    pub fn with_bounds(self, lower: Option<Scalar<'a>>, upper: Option<Scalar<'a>>) -> Self {
        let has_nan = [lower, upper].iter().flatten().any(Scalar::is_nan);
        if has_nan || lower.zip(upper).is_some_and(|(lower, upper)| lower > upper) {
            return self;
        }
        Self { lower, upper, ..self }
    }

    /// Adds bounds in the binary form of manifests.
    #[inline]
    pub(super) fn with_encoded_bounds(self, lower: Option<&'a [u8]>, upper: Option<&'a [u8]>, ty: &Type) -> Self {
        let decode = |bytes: Option<&'a [u8]>| Scalar::from_bytes(bytes?, ty);
        match (ty, decode(lower), decode(upper)) {
            (Type::Uuid, Some(Scalar::Bytes(lower)), Some(Scalar::Bytes(upper))) => self.with_uuid_bounds(lower, upper),
            (Type::Uuid, ..) => self,
            (_, lower, upper) => self.with_bounds(lower, upper),
        }
    }

    /// Java has ordered UUIDs as two signed longs. Keeps what is true under that order and the right one alike.
    fn with_uuid_bounds(self, lower: &'a [u8], upper: &'a [u8]) -> Self {
        let second_half_is_negative = |uuid: &[u8]| uuid.get(8).is_some_and(|byte| *byte >= 0x80);
        if lower >= upper {
            return self.with_bounds(Some(Scalar::Bytes(lower)), Some(Scalar::Bytes(upper)));
        }
        let lower = if second_half_is_negative(lower) { lower.get(..8) } else { Some(lower) };
        self.with_bounds(lower.map(Scalar::Bytes), second_half_is_negative(upper).then_some(Scalar::Bytes(upper)))
    }

    /// `True` if the predicate holds for every row, `False` if for none, and otherwise the predicate.
    #[inline]
    pub fn residual(&self, predicate: &Predicate) -> BoundExpr {
        self.decide(predicate).map_or_else(|| predicate.clone().into(), BoundExpr::from)
    }

    /// The outcome that the predicate has for all of the rows, if that can be proved.
    #[inline]
    pub fn decide(&self, predicate: &Predicate) -> Option<bool> {
        let condition = predicate.condition();
        if !predicate.ty().is_primitive() {
            return None;
        }
        let outcomes = [
            (self.may_hold_null || predicate.in_optional_struct()).then(|| Some(*condition == Condition::IsNull)),
            (self.may_hold_nan && predicate.ty().is_floating())
                .then(|| Some(condition.holds_for(Scalar::Float(f64::NAN)))),
            self.may_hold_ordinary.then(|| self.decide_ordinary(condition)),
        ];
        // No kind of value at all means that the counts contradict each other.
        outcomes.into_iter().flatten().reduce(|first, next| first.filter(|_| first == next)).flatten()
    }

    fn decide_ordinary(&self, condition: &Condition) -> Option<bool> {
        let opposite = |outcome: Option<bool>| outcome.map(|holds| !holds);
        match condition {
            Condition::IsNull | Condition::IsNan => Some(false),
            Condition::NotNull | Condition::NotNan => Some(true),
            Condition::Compare(comparison, value) => self.decide_comparison(*comparison, value.as_scalar()?),
            Condition::In(values) => self.decide_in(values),
            Condition::NotIn(values) => opposite(self.decide_in(values)),
            Condition::StartsWith(prefix) => self.decide_prefix(prefix.as_bytes()),
            Condition::NotStartsWith(prefix) => opposite(self.decide_prefix(prefix.as_bytes())),
        }
    }

    fn decide_comparison(&self, comparison: Comparison, value: Scalar<'_>) -> Option<bool> {
        use std::cmp::Ordering::{Equal, Greater, Less};
        if value.is_nan() {
            return Some(comparison.holds(Less));
        }
        let least = self.lower.map_or(Less, |lower| lower.cmp(&value));
        let most = self.upper.map_or(Greater, |upper| upper.cmp(&value));
        let outcome = comparison.holds(least);
        let unanimous = comparison.holds(most) == outcome
            && (least >= Equal || most <= Equal || comparison.holds(Equal) == outcome);
        unanimous.then_some(outcome)
    }

    fn decide_in(&self, sorted: &[Value]) -> Option<bool> {
        let first =
            sorted.get(sorted.partition_point(|value| value.as_scalar() < self.lower)).and_then(Value::as_scalar);
        match first {
            Some(first) if !first.is_nan() && self.upper.is_none_or(|upper| first <= upper) => {
                (self.lower.is_some() && self.lower == self.upper).then_some(true)
            }
            _ => Some(false),
        }
    }

    fn decide_prefix(&self, prefix: &[u8]) -> Option<bool> {
        let order = |bound: Option<Scalar<'_>>| match bound? {
            Scalar::Bytes(bytes) => Some(bytes.get(..prefix.len()).unwrap_or(bytes).cmp(prefix)),
            _ => None,
        };
        match (order(self.lower), order(self.upper)) {
            (Some(lower), _) if lower.is_gt() => Some(false),
            (_, Some(upper)) if upper.is_lt() => Some(false),
            (Some(lower), Some(upper)) if lower.is_eq() && upper.is_eq() => Some(true),
            _ => None,
        }
    }
}
