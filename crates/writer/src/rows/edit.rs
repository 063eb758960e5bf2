//! What an operation does to each row.

use arrow_array::RecordBatch;
use sastrugi_spec::expr::BoundExpr;

use sastrugi_spec::{Field, FieldId, Result, ScanTask, Schema};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fate {
    Keep,
    Delete,
    Replace,
}

/// Decides about the rows within an operation's filter. The others are kept without asking.
pub(super) trait Edit: Send + Sync + 'static {
    /// The fate that all rows of a file share, if its metadata tells.
    fn fate_of_file(&self, task: &ScanTask) -> Option<Fate>;

    /// Whether every row within the filter is deleted.
    fn empties_what_it_covers(&self) -> bool {
        false
    }

    /// The fields that [`fates`](Self::fates) looks at.
    fn deciding_fields(&self) -> Vec<FieldId> {
        Vec::new()
    }

    /// The fate of each of `rows`, which are of `schema`.
    fn fates(&self, schema: &Schema, rows: &RecordBatch) -> Result<Vec<Fate>>;

    /// The fields of the old rows that [`replace`](Self::replace) looks at.
    fn replacing_fields(&self, table: &Schema) -> Vec<FieldId> {
        table.fields().iter().map(Field::id).collect()
    }

    /// One row of the table's schema for each of `rows`, which are of `schema`.
    fn replace(&self, _schema: &Schema, rows: &RecordBatch) -> Result<RecordBatch> {
        Ok(rows.clone())
    }
}

/// Deletes every row within the filter.
pub(super) struct DeleteAll;

impl Edit for DeleteAll {
    fn empties_what_it_covers(&self) -> bool {
        true
    }

    fn fate_of_file(&self, task: &ScanTask) -> Option<Fate> {
        (*task.residual() == BoundExpr::True).then_some(Fate::Delete)
    }

    fn fates(&self, _: &Schema, rows: &RecordBatch) -> Result<Vec<Fate>> {
        Ok(vec![Fate::Delete; rows.num_rows()])
    }
}
