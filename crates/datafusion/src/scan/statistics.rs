//! What the optimiser is told about a scan's rows. Only a count that the manifests prove is called exact.

use std::collections::HashMap;

use datafusion::common::stats::Precision;
use datafusion::common::{ColumnStatistics, ScalarValue, Statistics};
use sastrugi_arrow::repeat_value;
use sastrugi_catalog::Table;
use sastrugi_reader::internal::ColumnRanges;
use sastrugi_spec::expr::{BoundExpr, Comparison, Condition, Predicate};
use sastrugi_spec::internal::Scalar;
use sastrugi_spec::{Field, FieldId, ScanTask, SnapshotId};

use crate::provider::{Columns, arrow_field};

/// The share of rows that one value, or one prefix, is taken to have when nothing tells.
const ONE_VALUE: f64 = 0.1;
/// The same for the values on one side of a bound.
const ONE_SIDE: f64 = 0.33;
/// The bytes in memory that a string or a nested value is taken to have.
const VARIABLE_WIDTH: usize = 32;

pub(super) struct Estimator<'a> {
    tasks: &'a [ScanTask],
    ranges: ColumnRanges,
    distinct: HashMap<FieldId, f64>,
    stored_rows: f64,
}

impl<'a> Estimator<'a> {
    pub(super) fn new(
        table: &Table,
        snapshot: Option<SnapshotId>,
        ranges: ColumnRanges,
        tasks: &'a [ScanTask],
    ) -> Self {
        let metadata = table.metadata();
        let files: HashMap<_, _> = metadata.statistics().iter().map(|file| (file.snapshot_id(), file)).collect();
        let history = snapshot.filter(|_| !files.is_empty()).into_iter().flat_map(|id| metadata.ancestors(id));
        let blobs = history.filter_map(|snapshot| files.get(&snapshot.id())).take(1).flat_map(|file| file.blobs());
        let distinct = blobs.filter_map(|blob| match blob.fields() {
            [column] => Some((*column, blob.properties().get("ndv")?.parse::<u64>().ok()?.max(1) as f64)),
            _ => None,
        });
        let stored_rows = tasks.iter().map(|task| task.record_count() as f64).sum();
        Self { tasks, ranges, distinct: distinct.collect(), stored_rows }
    }

    pub(super) fn statistics(&self, columns: &Columns, filter: &BoundExpr, limit: Option<usize>) -> Statistics {
        let exact =
            self.tasks.iter().try_fold(0usize, |rows, task| rows.checked_add(task.exact_row_count()?.try_into().ok()?));
        let passing = self.selectivity(filter);
        let estimate = |task: &ScanTask| {
            let own = task.deletes().filter(|file| file.vector_range().is_some()).map(|file| file.record_count());
            let live = task.record_count().saturating_sub(own.fold(0, u64::saturating_add)) as f64;
            if *task.residual() == BoundExpr::True { live } else { live * passing }
        };
        let rows = exact.unwrap_or_else(|| self.tasks.iter().map(estimate).sum::<f64>().ceil().max(1.0) as usize);
        let num_rows = match limit {
            Some(limit) => Precision::Inexact(rows.min(limit)),
            None if exact.is_some() => Precision::Exact(rows),
            None => Precision::Inexact(rows),
        };
        let rows = rows.min(limit.unwrap_or(rows));
        let column_statistics: Vec<_> = columns.sources().iter().map(|field| self.column(field, rows)).collect();
        let bytes = column_statistics.iter().filter_map(|column| column.byte_size.get_value().copied());
        Statistics {
            num_rows,
            total_byte_size: Precision::Inexact(bytes.fold(0, usize::saturating_add)),
            column_statistics,
        }
    }

    fn column(&self, field: &Field, rows: usize) -> ColumnStatistics {
        fn inexact<T: std::fmt::Debug + Clone + Eq + PartialOrd>(value: Option<T>) -> Precision<T> {
            value.map_or(Precision::Absent, Precision::Inexact)
        }
        let (arrow, range) = (arrow_field(field), self.ranges.get(field.id()));
        let scalar = |value: i128| {
            let array =
                repeat_value(Scalar::Integer(value).to_value(field.ty()).as_ref(), arrow.data_type(), 1).ok()?;
            ScalarValue::try_from_array(&array, 0).ok().filter(|scalar| !scalar.is_null())
        };
        let values = range.as_ref().and_then(|range| range.values.as_ref());
        let nulls = range.as_ref().and_then(|range| range.nulls).or(field.is_required().then_some(0));
        let width = arrow.data_type().primitive_width().unwrap_or(VARIABLE_WIDTH);
        ColumnStatistics {
            null_count: inexact(nulls.map(|nulls| (nulls as f64 * rows as f64 / self.stored_rows.max(1.0)) as usize)),
            min_value: inexact(values.and_then(|values| scalar(*values.start()))),
            max_value: inexact(values.and_then(|values| scalar(*values.end()))),
            distinct_count: inexact(self.distinct.get(&field.id()).map(|count| (*count as usize).min(rows))),
            byte_size: Precision::Inexact(width.saturating_mul(rows)),
            ..ColumnStatistics::new_unknown()
        }
    }

    /// The share of rows that pass, if values are spread evenly and columns are independent.
    fn selectivity(&self, filter: &BoundExpr) -> f64 {
        match filter {
            BoundExpr::False => 0.0,
            BoundExpr::Predicate(predicate) => self.share_of(predicate),
            BoundExpr::Or(parts) => 1.0 - parts.iter().map(|part| 1.0 - self.selectivity(part)).product::<f64>(),
            BoundExpr::And(parts) => {
                // Two bounds on one column cut off different rows.
                let mut windows = HashMap::<FieldId, f64>::new();
                let mut others = 1.0;
                for part in parts {
                    match part {
                        BoundExpr::Predicate(bound) if let Some(side) = self.side_of(bound) => {
                            *windows.entry(bound.field_id()).or_insert(1.0) -= 1.0 - side;
                        }
                        _ => others *= self.selectivity(part),
                    }
                }
                others * windows.values().map(|window| window.max(0.001)).product::<f64>()
            }
            _ => 1.0,
        }
    }

    fn share_of(&self, predicate: &Predicate) -> f64 {
        let range = self.ranges.get(predicate.field_id());
        let width =
            range.as_ref().and_then(|it| it.values.as_ref()).map(|it| *it.end() as f64 - *it.start() as f64 + 1.0);
        let distinct = self.distinct.get(&predicate.field_id()).copied().or(width.map(|it| it.min(self.stored_rows)));
        let one = distinct.map_or(ONE_VALUE, |count| 1.0 / count.max(1.0));
        let nulls = range.and_then(|it| it.nulls).map_or(ONE_VALUE, |nulls| nulls as f64 / self.stored_rows.max(1.0));
        let share = match predicate.condition() {
            Condition::IsNull => nulls,
            Condition::NotNull => 1.0 - nulls,
            Condition::Compare(Comparison::Eq, _) => one,
            Condition::Compare(Comparison::NotEq, _) => 1.0 - one,
            Condition::Compare(..) => self.side_of(predicate).unwrap_or(ONE_SIDE),
            Condition::In(values) => one * values.len() as f64,
            Condition::NotIn(values) => (1.0 - one * values.len() as f64).max(ONE_VALUE),
            Condition::IsNan | Condition::StartsWith(_) => ONE_VALUE,
            _ => 1.0 - ONE_VALUE,
        };
        share.clamp(0.0, 1.0)
    }

    /// The share of a column's range that a bound keeps.
    fn side_of(&self, predicate: &Predicate) -> Option<f64> {
        let Condition::Compare(comparison, value) = predicate.condition() else { return None };
        let Scalar::Integer(bound) = value.as_scalar()? else { return None };
        let values = self.ranges.get(predicate.field_id())?.values?;
        let (lowest, highest) = (*values.start() as f64, *values.end() as f64);
        let below = |bound: f64| ((bound - lowest) / (highest - lowest + 1.0)).clamp(0.0, 1.0);
        match comparison {
            Comparison::Lt => Some(below(bound as f64)),
            Comparison::LtEq => Some(below(bound as f64 + 1.0)),
            Comparison::Gt => Some(1.0 - below(bound as f64 + 1.0)),
            Comparison::GtEq => Some(1.0 - below(bound as f64)),
            _ => None,
        }
    }
}

/// The statistics of one of `parts` equal parts.
pub(super) fn share(whole: &Statistics, parts: usize) -> Statistics {
    let divided = |amount: Precision<usize>| amount.to_inexact().map(|amount| amount.div_ceil(parts.max(1)));
    let mut share = whole.clone();
    (share.num_rows, share.total_byte_size) = (divided(whole.num_rows), divided(whole.total_byte_size));
    for column in &mut share.column_statistics {
        (column.null_count, column.byte_size) = (divided(column.null_count), divided(column.byte_size));
    }
    share
}
