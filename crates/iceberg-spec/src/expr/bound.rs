//! Filters that know their columns' ids and types.

use std::cmp::Ordering;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::value::Scalar;
use crate::{FieldId, Type, Value};

/// A filter bound to a schema: columns are ids, literals have their column's type, and `NOT` is gone.
///
/// With `NOT` pushed into the predicates, "null" and "false" can be treated alike everywhere above them.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum BoundExpr {
    /// Keeps every row.
    #[default]
    True,
    /// Keeps no row.
    False,
    /// Keeps the rows that every part keeps.
    And(Vec<BoundExpr>),
    /// Keeps the rows that any part keeps.
    Or(Vec<BoundExpr>),
    /// A condition on one column.
    Predicate(Predicate),
}

/// A condition on one column. Cheap to clone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "Parts")]
pub struct Predicate(Arc<Parts>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Parts {
    pub(super) field: FieldId,
    pub(super) name: String,
    #[serde(rename = "type")]
    pub(super) ty: Type,
    /// Writers disagree on whether a null struct counts as a null in each of its fields.
    pub(super) in_optional_struct: bool,
    pub(super) condition: Condition,
}

/// What a [`Predicate`] asks of a value. Only [`IsNull`](Self::IsNull) is true of a null.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Condition<V = Value> {
    /// It is null.
    IsNull,
    /// It is not null.
    NotNull,
    /// It is NaN.
    IsNan,
    /// It is a number other than NaN.
    NotNan,
    /// It stands in this relation to the given value.
    Compare(Comparison, V),
    /// It is one of these, which in a [`Predicate`] are sorted and distinct.
    In(Arc<[V]>),
    /// It is none of these, which in a [`Predicate`] are sorted and distinct.
    NotIn(Arc<[V]>),
    /// It is a string that begins with this.
    StartsWith(String),
    /// It is a string that does not begin with this.
    NotStartsWith(String),
}

/// One of the six comparisons, in the order of [`Value::compare`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Comparison {
    /// `=`
    Eq,
    /// `<>`
    NotEq,
    /// `<`
    Lt,
    /// `<=`
    LtEq,
    /// `>`
    Gt,
    /// `>=`
    GtEq,
}

impl Comparison {
    /// Whether the comparison is true of two values that are ordered so.
    #[inline]
    pub fn holds(self, order: Ordering) -> bool {
        match self {
            Self::Eq => order.is_eq(),
            Self::NotEq => order.is_ne(),
            Self::Lt => order.is_lt(),
            Self::LtEq => order.is_le(),
            Self::Gt => order.is_gt(),
            Self::GtEq => order.is_ge(),
        }
    }

    fn negate(self) -> Self {
        match self {
            Self::Eq => Self::NotEq,
            Self::NotEq => Self::Eq,
            Self::Lt => Self::GtEq,
            Self::LtEq => Self::Gt,
            Self::Gt => Self::LtEq,
            Self::GtEq => Self::Lt,
        }
    }

    /// The comparison with its two sides swapped.
    pub(super) fn mirror(self) -> Self {
        match self {
            Self::Eq | Self::NotEq => self,
            Self::Lt => Self::Gt,
            Self::LtEq => Self::GtEq,
            Self::Gt => Self::Lt,
            Self::GtEq => Self::LtEq,
        }
    }
}

impl<V: Clone> Condition<V> {
    /// SQL's `NOT`: true where this is false, which is never of a null, but for the tests of null themselves.
    pub(super) fn negate(&self) -> Self {
        match self.clone() {
            Self::IsNull => Self::NotNull,
            Self::NotNull => Self::IsNull,
            Self::IsNan => Self::NotNan,
            Self::NotNan => Self::IsNan,
            Self::Compare(comparison, value) => Self::Compare(comparison.negate(), value),
            Self::In(values) => Self::NotIn(values),
            Self::NotIn(values) => Self::In(values),
            Self::StartsWith(prefix) => Self::NotStartsWith(prefix),
            Self::NotStartsWith(prefix) => Self::StartsWith(prefix),
        }
    }
}

impl Condition {
    /// Whether the condition is true of a value that is not null.
    #[doc(hidden)]
    #[inline]
    pub fn holds_for(&self, value: Scalar<'_>) -> bool {
        let among = |values: &[Value]| values.binary_search_by(|other| other.as_scalar().cmp(&Some(value))).is_ok();
        let begins = |prefix: &str| matches!(value, Scalar::Bytes(bytes) if bytes.starts_with(prefix.as_bytes()));
        match self {
            Self::IsNull => false,
            Self::NotNull => true,
            Self::IsNan => value.is_nan(),
            Self::NotNan => !value.is_nan(),
            Self::Compare(comparison, other) => comparison.holds(Some(value).cmp(&other.as_scalar())),
            Self::In(values) => among(values),
            Self::NotIn(values) => !among(values),
            Self::StartsWith(prefix) => begins(prefix),
            Self::NotStartsWith(prefix) => !begins(prefix),
        }
    }
}

/// Every predicate is made here, so every list is sorted, and a list of one value is a comparison.
impl From<Parts> for Predicate {
    fn from(mut parts: Parts) -> Self {
        if let Condition::In(values) | Condition::NotIn(values) = &mut parts.condition
            && !values.is_sorted_by(|a, b| a.as_scalar() < b.as_scalar())
        {
            let mut sorted = values.to_vec();
            sorted.sort_by(|a, b| a.as_scalar().cmp(&b.as_scalar()));
            sorted.dedup_by(|a, b| a.as_scalar() == b.as_scalar());
            *values = sorted.into();
        }
        match &parts.condition {
            Condition::In(values) if let [only] = &values[..] => {
                parts.condition = Condition::Compare(Comparison::Eq, only.clone())
            }
            Condition::NotIn(values) if let [only] = &values[..] => {
                parts.condition = Condition::Compare(Comparison::NotEq, only.clone())
            }
            _ => {}
        }
        Self(Arc::new(parts))
    }
}

impl Predicate {
    /// The id of the column.
    pub fn field_id(&self) -> FieldId {
        self.0.field
    }

    /// The full name that the column had when the filter was bound, in its SQL form.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// The type of the column.
    pub fn ty(&self) -> &Type {
        &self.0.ty
    }

    /// What is asked of the column's value.
    pub fn condition(&self) -> &Condition {
        &self.0.condition
    }

    /// Whether the predicate is true of this value of its column.
    pub fn matches(&self, value: Option<&Value>) -> bool {
        match value.map(Value::as_scalar) {
            None => *self.condition() == Condition::IsNull,
            Some(None) => *self.condition() == Condition::NotNull,
            Some(Some(scalar)) => self.condition().holds_for(scalar),
        }
    }

    pub(super) fn in_optional_struct(&self) -> bool {
        self.0.in_optional_struct
    }

    /// Tells this predicate and its clones from all others that are alive.
    pub(super) fn identity(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }

    pub(super) fn negate(&self) -> Self {
        self.with_condition(self.condition().negate())
    }

    pub(super) fn with_condition(&self, condition: Condition) -> Self {
        Parts { condition, ..Parts::clone(&self.0) }.into()
    }
}

impl From<bool> for BoundExpr {
    fn from(value: bool) -> Self {
        if value { Self::True } else { Self::False }
    }
}

impl From<Predicate> for BoundExpr {
    fn from(predicate: Predicate) -> Self {
        Self::Predicate(predicate)
    }
}

impl BoundExpr {
    /// Keeps the rows that all of `parts` keep, with constants folded away. It stops at the first `False`.
    pub fn all(parts: impl IntoIterator<Item = BoundExpr>) -> Self {
        let mut kept = Vec::new();
        for part in parts {
            match part {
                Self::True => {}
                Self::False => return Self::False,
                Self::And(inner) => kept.extend(inner),
                other => kept.push(other),
            }
        }
        if kept.len() > 1 { Self::And(kept) } else { kept.pop().unwrap_or(Self::True) }
    }

    /// Keeps the rows that any of `parts` keeps, with constants folded away. It stops at the first `True`.
    pub fn any(parts: impl IntoIterator<Item = BoundExpr>) -> Self {
        let mut kept = Vec::new();
        for part in parts {
            match part {
                Self::False => {}
                Self::True => return Self::True,
                Self::Or(inner) => kept.extend(inner),
                other => kept.push(other),
            }
        }
        if kept.len() > 1 { Self::Or(kept) } else { kept.pop().unwrap_or(Self::False) }
    }

    /// The same filter with each predicate replaced, and constants folded away.
    ///
    /// Predicates whose outcome no longer matters are not visited.
    #[must_use]
    pub fn rewrite(&self, replace: &mut impl FnMut(&Predicate) -> BoundExpr) -> Self {
        match self {
            Self::True => Self::True,
            Self::False => Self::False,
            Self::And(parts) => Self::all(parts.iter().map(|part| part.rewrite(replace))),
            Self::Or(parts) => Self::any(parts.iter().map(|part| part.rewrite(replace))),
            Self::Predicate(predicate) => replace(predicate),
        }
    }

    /// Whether the filter holds, given whether each predicate does. With [`Predicate::matches`], it judges one row.
    pub fn evaluate(&self, holds: &mut impl FnMut(&Predicate) -> bool) -> bool {
        match self {
            Self::True => true,
            Self::False => false,
            Self::And(parts) => parts.iter().all(|part| part.evaluate(holds)),
            Self::Or(parts) => parts.iter().any(|part| part.evaluate(holds)),
            Self::Predicate(predicate) => holds(predicate),
        }
    }

    /// Every predicate, from left to right.
    pub fn predicates(&self) -> impl Iterator<Item = &Predicate> {
        let mut pending = vec![self];
        std::iter::from_fn(move || {
            loop {
                match pending.pop()? {
                    Self::Predicate(predicate) => return Some(predicate),
                    Self::And(parts) | Self::Or(parts) => pending.extend(parts.iter().rev()),
                    Self::True | Self::False => {}
                }
            }
        })
    }

    /// The ids of the columns that the filter reads, sorted, each once.
    pub fn field_ids(&self) -> Vec<FieldId> {
        let mut ids: Vec<FieldId> = self.predicates().map(Predicate::field_id).collect();
        ids.sort_unstable();
        ids.dedup();
        ids
    }

    /// SQL's `NOT`, for a filter in which no constant stands for a null.
    pub(super) fn negate(&self) -> Self {
        match self {
            Self::True => Self::False,
            Self::False => Self::True,
            Self::And(parts) => Self::any(parts.iter().map(Self::negate)),
            Self::Or(parts) => Self::all(parts.iter().map(Self::negate)),
            Self::Predicate(predicate) => predicate.negate().into(),
        }
    }
}
