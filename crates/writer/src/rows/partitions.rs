//! Deleting the rows of a set of partitions, whichever specs their files were written with.

use std::collections::HashSet;

use arrow_array::RecordBatch;
use sastrugi_spec::expr::{Column, Expr, col};
use sastrugi_spec::internal::Scalar;
use sastrugi_spec::{FieldId, Partition, PartitionSpec, Result, ScanTask, Schema, Transform, Type, Value};

use super::edit::{Edit, Fate};
use crate::data::Splitter;

const MICROS_PER_HOUR: i64 = 3_600_000_000;
/// With more separate ranges of one column, the filter takes the span of them all.
const MAX_RANGES: usize = 128;

pub(super) struct DeletePartitions {
    pub(super) spec: PartitionSpec,
    pub(super) partitions: HashSet<Partition>,
}

impl DeletePartitions {
    /// A filter that every row of the partitions passes. It keeps more where values cannot be traced back to rows, as
    /// with buckets, and keeps each combination of the fields' values.
    pub(super) fn filter(&self, schema: &Schema) -> Expr {
        if self.partitions.is_empty() {
            return false.into();
        }
        let per_field = self.spec.fields().iter().enumerate().filter_map(|(position, field)| {
            let column = col(schema.path(field.source_id()?)?);
            let values: HashSet<_> = self.partitions.iter().filter_map(|it| it.values().get(position)).collect();
            let mut present: Vec<&Value> = values.iter().filter_map(|value| value.as_ref()).collect();
            present.sort_by_key(|value| value.as_scalar());
            let rows = rows_with(&column, field.transform(), &present)?;
            Some(if present.len() < values.len() { rows.or(column.is_null()) } else { rows })
        });
        Expr::all(per_field)
    }
}

/// A filter for the rows that `transform` turns into one of the sorted `values`, if one can be stated.
fn rows_with(column: &Column, transform: &Transform, values: &[&Value]) -> Option<Expr> {
    match (transform, values.first()) {
        (Transform::Void, _) => None,
        (_, None) => Some(false.into()),
        (Transform::Identity, _) => Some(column.is_in(values.iter().map(|value| (*value).clone()))),
        (Transform::Truncate(_), Some(Value::String(_))) if values.len() <= MAX_RANGES => {
            let prefix = |value: &&Value| match value {
                Value::String(prefix) => Some(column.starts_with(prefix)),
                _ => None,
            };
            Some(Expr::any(values.iter().map(prefix).collect::<Option<Vec<_>>>()?))
        }
        _ => {
            let mut ranges: Vec<(Value, Value)> = Vec::new();
            for value in values {
                let (start, end) = source_range(transform, value)?;
                match ranges.last_mut() {
                    Some((_, last_end)) if *last_end == start => *last_end = end,
                    _ => ranges.push((start, end)),
                }
            }
            if ranges.len() > MAX_RANGES {
                ranges = vec![(ranges.first()?.0.clone(), ranges.last()?.1.clone())];
            }
            Some(Expr::any(ranges.into_iter().map(|(start, end)| column.gt_eq(start).and(column.lt(end)))))
        }
    }
}

/// The first source value of a partition, and the first one after it.
fn source_range(transform: &Transform, value: &Value) -> Option<(Value, Value)> {
    let Scalar::Integer(number) = value.as_scalar()? else { return None };
    let start_of = |number: i128| {
        let hours = |hours: i128| i64::try_from(hours * i128::from(MICROS_PER_HOUR)).ok().map(Value::Timestamp);
        let month = |months: i128| {
            let text = format!("{:04}-{:02}-01", 1970 + months.div_euclid(12), 1 + months.rem_euclid(12));
            Value::parse(&text, &Type::Date).ok()
        };
        match transform {
            Transform::Hour => hours(number),
            Transform::Day => hours(number * 24),
            Transform::Month => month(number),
            Transform::Year => month(number * 12),
            Transform::Truncate(_) => Scalar::Integer(number).to_value(&value.natural_type()?),
            _ => None,
        }
    };
    let step = if let Transform::Truncate(width) = transform { width.get().into() } else { 1 };
    start_of(number).zip(start_of(number.checked_add(step)?))
}

impl Edit for DeletePartitions {
    fn fate_of_file(&self, task: &ScanTask) -> Option<Fate> {
        let fate = |is_replaced| if is_replaced { Fate::Delete } else { Fate::Keep };
        match self.spec.is_unpartitioned() {
            true => Some(fate(!self.partitions.is_empty())),
            false => (task.spec_id() == self.spec.id()).then(|| fate(self.partitions.contains(task.partition()))),
        }
    }

    fn deciding_fields(&self) -> Vec<FieldId> {
        self.spec.fields().iter().filter_map(|field| field.source_id()).collect()
    }

    fn fates(&self, schema: &Schema, rows: &RecordBatch) -> Result<Vec<Fate>> {
        let mut fates = vec![Fate::Keep; rows.num_rows()];
        for (partition, members) in Splitter::new(&self.spec, schema)?.group(rows)? {
            if self.partitions.contains(&partition) {
                members.values().iter().for_each(|row| fates[*row as usize] = Fate::Delete);
            }
        }
        Ok(fates)
    }
}
