//! Summing up a manifest's partitions for its manifest list.

use std::cmp::Ordering;

use crate::manifest::FieldSummary;
use crate::{Result, Value};

/// The values seen so far of one partition field.
#[derive(Clone, Debug, Default)]
pub(super) struct FieldRange {
    has_null: bool,
    has_nan: bool,
    bounds: Option<(Value, Value)>,
    /// The least and greatest UUID in Java's order, which takes each half for a signed number.
    signed_bounds: Option<((i64, i64), (i64, i64))>,
}

impl FieldRange {
    pub(super) fn add(&mut self, value: Option<&Value>) {
        match (value, &mut self.bounds) {
            (None, _) => self.has_null = true,
            (Some(value), _) if value.is_nan() => self.has_nan = true,
            (Some(value), None) => self.bounds = Some((value.clone(), value.clone())),
            (Some(value), Some((lower, _))) if order(value, lower).is_lt() => lower.clone_from(value),
            (Some(value), Some((_, upper))) if order(value, upper).is_gt() => upper.clone_from(value),
            _ => {}
        }
        if let Some(key) = value.and_then(signed_halves) {
            let (least, greatest) = self.signed_bounds.unwrap_or((key, key));
            self.signed_bounds = Some((least.min(key), greatest.max(key)));
        }
    }

    fn holds_for_java(&self) -> bool {
        let bounds = self.bounds.as_ref().and_then(|(lower, upper)| signed_halves(lower).zip(signed_halves(upper)));
        bounds == self.signed_bounds
    }

    fn summary(&self) -> Result<FieldSummary> {
        let (lower, upper) = self.bounds.as_ref().map(|(lower, upper)| (lower, upper)).unzip();
        Ok(FieldSummary {
            contains_null: self.has_null,
            contains_nan: Some(self.has_nan),
            lower_bound: lower.map(Value::to_bytes).transpose()?,
            upper_bound: upper.map(Value::to_bytes).transpose()?,
        })
    }
}

/// The summaries, or `None` if some engine would wrongly skip the manifest on their word.
///
/// Engines disagree on the order of UUIDs, and a summary with no bounds says that all values are null. So where the
/// orders give different bounds, only having no summaries is true for every reader.
pub(super) fn summaries(ranges: &[FieldRange]) -> Result<Option<Vec<FieldSummary>>> {
    ranges.iter().all(FieldRange::holds_for_java).then(|| ranges.iter().map(FieldRange::summary).collect()).transpose()
}

/// The order of bounds, in which -0.0 comes before 0.0.
fn order(a: &Value, b: &Value) -> Ordering {
    match (a, b) {
        (Value::Float(a), Value::Float(b)) => a.total_cmp(b),
        (Value::Double(a), Value::Double(b)) => a.total_cmp(b),
        _ => a.compare(b).unwrap_or(Ordering::Equal),
    }
}

fn signed_halves(value: &Value) -> Option<(i64, i64)> {
    let Value::Uuid(uuid) = value else { return None };
    let (high, low) = uuid.as_u64_pair();
    Some((high.cast_signed(), low.cast_signed()))
}
