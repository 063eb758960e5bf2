//! Recognising what is to be erased, in rows and in what manifests say of them. This module only decides.

use std::collections::{HashMap, HashSet};

use arrow_array::{Array, RecordBatch};
use sastrugi_arrow::{evaluate_filter, nested_column, value_at};
use sastrugi_spec::expr::{BoundExpr, Comparison, Condition, FileEvaluator, Filter, Predicate};
use sastrugi_spec::internal::Scalar;
use sastrugi_spec::manifest::{DataFile, ManifestFile};
use sastrugi_spec::table::TableMetadata;
use sastrugi_spec::{FieldId, PartitionSpec, Result, Schema, SpecId, Transform, Value};

/// Bounds are cut to this many characters by default.
const CUT_BOUND_BYTES: usize = 16;
/// Shorter text would be found in any file by chance.
const SHORTEST_SOUGHT_TEXT: usize = 4;

/// The values of one row's key columns.
pub(super) type Key = Vec<Option<Value>>;

pub(super) struct Subject {
    pub(super) filter: BoundExpr,
    pub(super) schema: Schema,
    evaluators: HashMap<SpecId, FileEvaluator>,
}

impl Subject {
    pub(super) fn new(filter: &Filter, metadata: &TableMetadata) -> Result<Self> {
        let (schema, filter) = (metadata.current_schema().clone(), filter.bind(metadata.current_schema())?);
        let evaluators = metadata.specs().iter().map(|spec| (spec.id(), FileEvaluator::new(&filter, spec))).collect();
        Ok(Self { filter, schema, evaluators })
    }

    /// The filter's columns, and these.
    pub(super) fn columns(&self, more: impl IntoIterator<Item = FieldId>) -> Schema {
        self.schema.select(self.filter.field_ids().into_iter().chain(more))
    }

    /// Whether the file's partition proves the filter, so that its entry and its folder spell the subject out.
    pub(super) fn is_partition_of(&self, file: &DataFile) -> bool {
        let residual = self.evaluators.get(&file.spec_id()).map(|it| it.partition_residual(file.partition().values()));
        residual == Some(BoundExpr::True)
    }

    /// Whether the bounds of a file that may be gone are values that the filter asks for.
    pub(super) fn shows_in_bounds(&self, file: &DataFile) -> bool {
        self.evaluators.get(&file.spec_id()).is_none_or(|evaluator| evaluator.might_match(file))
            && self.filter.evaluate(&mut |predicate| {
                let metrics = file.metrics(predicate.field_id());
                [metrics.lower_bound(), metrics.upper_bound()]
                    .into_iter()
                    .flatten()
                    .any(|bound| shows(predicate, bound))
            })
    }

    /// The same of the bounds that a manifest list has for partitions.
    pub(super) fn shows_in_summaries(&self, spec: &PartitionSpec, manifest: &ManifestFile) -> bool {
        self.filter.evaluate(&mut |predicate| {
            let summaries = spec.fields().iter().zip(manifest.partitions());
            let own = summaries.filter(|(field, _)| {
                field.transform() == &Transform::Identity && field.source_ids() == [predicate.field_id()]
            });
            own.flat_map(|(_, it)| [it.lower_bound(), it.upper_bound()]).flatten().any(|bound| shows(predicate, bound))
        })
    }

    /// Whether any row matches as far as the file has the filter's columns, which a delete file seldom has all of.
    /// `certain` are those that it has even if they are null.
    pub(super) fn is_in_part(&self, columns: &Schema, rows: &RecordBatch, certain: &[FieldId]) -> Result<bool> {
        let mut stored: HashSet<_> = certain.iter().copied().collect();
        for id in self.filter.field_ids() {
            let column = nested_column(rows, &columns.positions(id).unwrap_or_default())?;
            stored.extend((column.logical_null_count() < column.len()).then_some(id));
        }
        match known_part(&self.filter, &stored) {
            Some(filter) => Ok(evaluate_filter(&filter, columns, rows)?.true_count() > 0),
            None => Ok(false),
        }
    }

    /// Whether a file of no known format has any text that the filter asks for. `None` if it asks for none.
    pub(super) fn is_spelled_in(&self, bytes: &[u8]) -> Option<bool> {
        let texts = self.filter.predicates().flat_map(texts_of).filter(|text| text.len() >= SHORTEST_SOUGHT_TEXT);
        texts.map(|text| memchr::memmem::find(bytes, text).is_some()).max()
    }
}

fn shows(predicate: &Predicate, bound: &[u8]) -> bool {
    // The last character of a cut upper bound has been raised.
    let kept = bound.get(..CUT_BOUND_BYTES - 1).filter(|_| bound.len() >= CUT_BOUND_BYTES);
    Scalar::from_bytes(bound, predicate.ty()).is_some_and(|value| predicate.condition().holds_for(value))
        || kept.is_some_and(|start| texts_of(predicate).any(|text| text.starts_with(start)))
}

fn texts_of(predicate: &Predicate) -> impl Iterator<Item = &[u8]> {
    let (values, prefix): (&[Value], _) = match predicate.condition() {
        Condition::Compare(Comparison::Eq, value) => (std::slice::from_ref(value), None),
        Condition::In(values) => (values, None),
        Condition::StartsWith(prefix) => (&[], Some(prefix.as_bytes())),
        _ => (&[], None),
    };
    values
        .iter()
        .filter_map(|value| if let Scalar::Bytes(text) = value.as_scalar()? { Some(text) } else { None })
        .chain(prefix)
}

/// The filter without its conditions on other columns. `None` if none is left.
fn known_part(filter: &BoundExpr, columns: &HashSet<FieldId>) -> Option<BoundExpr> {
    let known = |parts: &[BoundExpr]| {
        Some(parts.iter().filter_map(|part| known_part(part, columns)).collect::<Vec<_>>()).filter(|it| !it.is_empty())
    };
    match filter {
        BoundExpr::And(parts) => known(parts).map(BoundExpr::all),
        BoundExpr::Or(parts) => known(parts).map(BoundExpr::any),
        BoundExpr::Predicate(predicate) if !columns.contains(&predicate.field_id()) => None,
        other => Some(other.clone()),
    }
}

/// The key `ids` of each of the rows numbered in `chosen`. `None` if the table no longer has all of those columns.
pub(super) fn keys_of(
    ids: &[FieldId],
    columns: &Schema,
    rows: &RecordBatch,
    chosen: impl Iterator<Item = usize>,
) -> Result<Option<Vec<Key>>> {
    let mut arrays = Vec::new();
    for id in ids {
        let Some((field, positions)) = columns.field(*id).zip(columns.positions(*id)) else { return Ok(None) };
        arrays.push((nested_column(rows, &positions)?, field.ty()));
    }
    chosen
        .map(|row| arrays.iter().map(|(array, ty)| value_at(array, row, ty)).collect())
        .collect::<Result<_>>()
        .map(Some)
}
