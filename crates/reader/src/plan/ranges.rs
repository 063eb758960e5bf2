//! The spans of columns' values over the files of a plan, for query optimisers.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex, PoisonError};

use sastrugi_spec::internal::Scalar;
use sastrugi_spec::manifest::EntryView;
use sastrugi_spec::{Field, FieldId, Type};

/// What the manifests say of one column in the files planned so far. Deleted and filtered rows count.
#[derive(Clone, Debug)]
pub struct ColumnRange {
    /// Its values as [`Scalar::Integer`] has them. `None` if a file has no bounds.
    pub values: Option<RangeInclusive<i128>>,
    /// `None` if a file has no count.
    pub nulls: Option<u64>,
}

/// The ranges of those of some columns that compare as integers. Clones share them.
#[derive(Clone, Debug, Default)]
pub struct ColumnRanges {
    columns: Arc<[Field]>,
    ranges: Arc<Mutex<HashMap<FieldId, ColumnRange>>>,
}

impl ColumnRanges {
    pub(crate) fn of<'a>(columns: impl Iterator<Item = &'a Field>) -> Self {
        let counts =
            |column: &&Field| *column.ty() != Type::Boolean && Scalar::Integer(0).to_value(column.ty()).is_some();
        Self { columns: columns.filter(counts).cloned().collect(), ranges: Arc::default() }
    }

    /// The range of a column, if it is followed and a file has been planned.
    pub fn get(&self, column: FieldId) -> Option<ColumnRange> {
        self.ranges.lock().unwrap_or_else(PoisonError::into_inner).get(&column).cloned()
    }

    pub(super) fn field_ids(&self) -> impl Iterator<Item = FieldId> {
        self.columns.iter().map(Field::id)
    }

    pub(super) fn include(&self, entry: &EntryView<'_>) {
        if self.columns.is_empty() {
            return;
        }
        let mut ranges = self.ranges.lock().unwrap_or_else(PoisonError::into_inner);
        for column in self.columns.iter() {
            let metrics = entry.metrics(column.id());
            let bound = |bytes| match Scalar::from_bytes(bytes, column.ty())? {
                Scalar::Integer(value) => Some(value),
                _ => None,
            };
            let values = metrics.lower_bound().and_then(bound).zip(metrics.upper_bound().and_then(bound));
            let values = values.filter(|(lower, upper)| lower <= upper).map(|(lower, upper)| lower..=upper);
            let range = ranges.entry(column.id()).or_insert(ColumnRange { values: values.clone(), nulls: Some(0) });
            let both = range.values.take().zip(values);
            range.values = both.map(|(old, new)| *old.start().min(new.start())..=*old.end().max(new.end()));
            range.nulls = range.nulls.zip(metrics.null_count()).map(|(old, new)| old.saturating_add(new));
        }
    }
}
