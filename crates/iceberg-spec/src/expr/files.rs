//! Judging a filter against manifests and files, without reading any rows.

use std::collections::HashMap;

use super::stats::ColumnStats;
use super::{BoundExpr, Predicate};
use crate::manifest::{DataFile, EntryView, FileContent, ManifestFile, MetricsView};
use crate::{FieldId, PartitionSpec, Value};

/// Judges one filter against the manifests and files of one partition spec, by partition values and column metrics.
///
/// It is the inclusive, the strict and the residual evaluator in one: the residual of a file is `False` if no row can
/// match, and `True` if all do.
///
/// ```
/// use sastrugi_spec::expr::{Filter, FileEvaluator};
/// use sastrugi_spec::{Field, PartitionSpec, Schema, Type, Value};
///
/// let schema = Schema::new([Field::optional(1, "id", Type::Int), Field::optional(2, "day", Type::Date)])?;
/// let filter = Filter::from("day >= '2024-01-01' AND id = 7").bind(&schema)?;
/// let evaluator = FileEvaluator::new(&filter, &PartitionSpec::parse("year(day)", &schema)?);
/// assert_eq!(evaluator.partition_residual(&[Some(Value::Int(54))]).to_string(), "id = 7");
/// assert_eq!(evaluator.partition_residual(&[Some(Value::Int(53))]).to_string(), "FALSE");
/// # Ok::<(), sastrugi_spec::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct FileEvaluator {
    filter: BoundExpr,
    /// The whole filter's inclusive projection.
    on_partitions: BoundExpr,
    /// The inclusive and the strict projection of each predicate that has one, by the predicate's identity.
    projections: HashMap<usize, (BoundExpr, BoundExpr)>,
    partition_field_ids: Vec<FieldId>,
}

impl FileEvaluator {
    /// An evaluator for the files that were written with `spec`.
    pub fn new(filter: &BoundExpr, spec: &PartitionSpec) -> Self {
        let projections = filter.predicates().filter_map(|predicate| {
            let alone = BoundExpr::from(predicate.clone());
            let both = (alone.project_inclusive(spec), alone.project_strict(spec));
            (both != (BoundExpr::True, BoundExpr::False)).then(|| (predicate.identity(), both))
        });
        Self {
            filter: filter.clone(),
            on_partitions: filter.project_inclusive(spec),
            projections: projections.collect(),
            partition_field_ids: spec.fields().iter().map(|field| field.id()).collect(),
        }
    }

    /// Whether any file in the manifest could hold a matching row, going by its partition summaries.
    pub fn manifest_might_match(&self, manifest: &ManifestFile) -> bool {
        let summaries = manifest.partitions();
        // Summaries are positional, so a list of another length cannot be matched to the fields.
        let summaries = if summaries.len() == self.partition_field_ids.len() { summaries } else { &[] };
        self.on_partitions.evaluate(&mut |predicate| {
            self.position(predicate).and_then(|position| summaries.get(position)).is_none_or(|summary| {
                ColumnStats::from_flags(summary.contains_null(), summary.contains_nan() != Some(false))
                    .with_encoded_bounds(summary.lower_bound(), summary.upper_bound(), predicate.ty())
                    .decide(predicate)
                    != Some(false)
            })
        })
    }

    /// What is left to check of rows that are known to be in this partition.
    pub fn partition_residual(&self, partition: &[Option<Value>]) -> BoundExpr {
        self.reduce(partition, |_| None)
    }

    /// What is left to check of the rows of a file.
    pub fn residual(&self, file: &DataFile) -> BoundExpr {
        self.reduce(file.partition().values(), |id| {
            metrics_describe_rows(file.content(), file.equality_ids(), id).then(|| file.metrics(id))
        })
    }

    /// Like [`residual`](Self::residual), for an entry that was decoded with the metrics of the filter's columns.
    pub fn entry_residual(&self, entry: &EntryView<'_>) -> BoundExpr {
        self.reduce(entry.partition(), |id| {
            metrics_describe_rows(entry.content(), entry.equality_ids(), id).then(|| entry.metrics(id))
        })
    }

    /// Whether some row of the file could match.
    pub fn might_match(&self, file: &DataFile) -> bool {
        self.residual(file) != BoundExpr::False
    }

    /// Whether every row of the file is proved to match.
    pub fn must_match(&self, file: &DataFile) -> bool {
        self.residual(file) == BoundExpr::True
    }

    fn reduce<'a>(
        &self,
        partition: &[Option<Value>],
        metrics: impl Fn(FieldId) -> Option<MetricsView<'a>>,
    ) -> BoundExpr {
        self.filter.rewrite(&mut |predicate| match self.decide_by_partition(predicate, partition) {
            Some(outcome) => outcome.into(),
            None => {
                metrics(predicate.field_id()).map_or(ColumnStats::UNKNOWN, |m| stats(m, predicate)).residual(predicate)
            }
        })
    }

    fn decide_by_partition(&self, predicate: &Predicate, partition: &[Option<Value>]) -> Option<bool> {
        let (inclusive, strict) = self.projections.get(&predicate.identity())?;
        let outcome = |on_field: &Predicate| Some(on_field.matches(partition.get(self.position(on_field)?)?.as_ref()));
        if !inclusive.evaluate(&mut |on_field| outcome(on_field).unwrap_or(true)) {
            return Some(false);
        }
        strict.evaluate(&mut |on_field| outcome(on_field).unwrap_or(false)).then_some(true)
    }

    fn position(&self, on_field: &Predicate) -> Option<usize> {
        self.partition_field_ids.iter().position(|id| *id == on_field.field_id())
    }
}

/// Whether a file's metrics for a column are true of the rows that it holds or deletes.
///
/// An equality delete removes rows whatever they hold outside its keys, and a stored lineage column has nulls where
/// the rows inherit a value.
fn metrics_describe_rows(content: FileContent, equality_ids: &[FieldId], column: FieldId) -> bool {
    !column.is_reserved() && (content == FileContent::Data || equality_ids.contains(&column))
}

fn stats<'a>(metrics: MetricsView<'a>, predicate: &Predicate) -> ColumnStats<'a> {
    let counted = ColumnStats::from_counts(metrics.value_count(), metrics.null_count(), metrics.nan_count());
    match predicate.ty().is_ordered() {
        true => counted.with_encoded_bounds(metrics.lower_bound(), metrics.upper_bound(), predicate.ty()),
        false => counted,
    }
}
