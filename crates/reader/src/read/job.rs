//! What is to be read from one file, whatever its format.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{Array, ArrayRef, Int64Array, RecordBatch, RecordBatchOptions};
use arrow_buffer::BooleanBuffer;
use arrow_schema::{Fields, SchemaRef};
use sastrugi_arrow::evaluate_filter;
use sastrugi_arrow::internal::{ConformById, FileContext, field_id};
use sastrugi_spec::expr::BoundExpr;
use sastrugi_spec::{Error, FieldId, NameMapping, Result, ScanTask, Schema, Transform, Value};

use super::Role;
use super::rows::{Rows, WantedRows};
use crate::TaskReader;
use crate::deletes::Deletes;
use crate::parallel::Cpu;

pub(crate) struct FileJob {
    /// The columns to return.
    pub(crate) projection: Schema,
    /// The columns that decide which rows are returned: the filter's, and the keys of equality deletes.
    pub(crate) tested: Schema,
    pub(crate) filter: BoundExpr,
    pub(crate) nan_free: HashSet<FieldId>,
    /// Pieces that start in this range belong to the job.
    pub(crate) byte_range: Range<u64>,
    pub(crate) batch_size: usize,
    pub(crate) cpu: Cpu,
    /// How many rows the manifest says that the whole file has.
    pub(crate) record_count: u64,
    context: FileContext,
    role: Role,
    deletes: Deletes,
    wanted: Option<WantedRows>,
    /// The file's first row id and its sequence number, which rows with no lineage of their own inherit.
    lineage: Option<(i64, i64)>,
}

impl FileJob {
    pub(super) fn for_task(
        reader: &TaskReader,
        task: &ScanTask,
        deletes: Deletes,
        wanted: Option<WantedRows>,
        cpu: Cpu,
    ) -> Self {
        let parts = task.parts();
        let tested = parts.columns.tested.select(parts.residual.field_ids().into_iter().chain(deletes.key_ids()));
        Self {
            projection: parts.columns.projection.clone(),
            tested,
            filter: parts.residual.clone(),
            nan_free: parts.nan_free.iter().copied().collect(),
            byte_range: task.byte_range().unwrap_or(0..u64::MAX),
            batch_size: reader.batch_size,
            cpu,
            record_count: parts.record_count,
            context: FileContext {
                strings: reader.strings,
                name_mapping: parts.columns.name_mapping.clone(),
                constants: constants(task),
                falls_back_to_names: false,
            },
            role: Role::Data,
            deletes,
            wanted,
            lineage: parts.first_row_id.map(|first| (first, parts.sequence_number)),
        }
    }

    /// Every row of a file.
    pub(crate) fn for_whole_file(
        reader: &TaskReader,
        role: Role,
        record_count: u64,
        columns: &Schema,
        name_mapping: Option<NameMapping>,
        cpu: Cpu,
    ) -> Self {
        Self {
            projection: columns.clone(),
            tested: columns.select([]),
            filter: BoundExpr::True,
            nan_free: HashSet::new(),
            byte_range: 0..u64::MAX,
            batch_size: super::DEFAULT_BATCH_SIZE,
            cpu,
            record_count,
            context: FileContext { strings: reader.strings, name_mapping, ..FileContext::default() },
            role,
            deletes: Deletes::default(),
            wanted: None,
            lineage: None,
        }
    }

    /// Iceberg Java matches the columns of an Avro or ORC file that has no ids by name, and only Parquet's by position.
    #[cfg(any(feature = "avro", feature = "orc"))]
    pub(crate) fn falling_back_to_names(mut self) -> Self {
        self.context.falls_back_to_names = true;
        self
    }

    /// Plans reading `columns` from a file that stores `stored`.
    pub(crate) fn bind(&self, stored: &Fields, columns: &Schema) -> Result<ConformById> {
        let plan = ConformById::new(stored, columns, &self.context)?;
        let lacking =
            || columns.all_fields().find(|field| field.ty().is_ordered() && plan.leaf_of(field.id()).is_none());
        // A missing key column would read as null, and delete the wrong rows.
        match (self.role == Role::Deletes).then(lacking).flatten() {
            Some(field) => Err(Error::corrupt("the delete file lacks it").with_field(field.name())),
            None => Ok(plan),
        }
    }

    /// Fails unless the file has as many rows as its manifest says.
    pub(crate) fn check_row_count(&self, rows: u64) -> Result<()> {
        match self.record_count {
            recorded if recorded == rows || self.role == Role::Unlisted => Ok(()),
            recorded => Err(Error::corrupt(format_args!("it has {rows} rows, and its manifest records {recorded}"))),
        }
    }

    /// The same for a format whose footer gives the `rows` of its parts, and their `total`.
    ///
    /// Counts and row ids rest on a data file's recorded number. Some tables have a delete file's wrong, so there the
    /// footer's total will do instead.
    pub(crate) fn check_footer_row_count(&self, rows: u64, total: Option<u64>) -> Result<()> {
        if self.role == Role::Deletes && total.is_none_or(|total| total == rows) {
            return Ok(());
        }
        self.check_row_count(rows)
    }

    /// A stretch of the file, less the rows that are deleted by position or that the caller did not ask for.
    pub(crate) fn live_rows(&self, first: u64, length: usize) -> Rows {
        let mut rows = Rows::all(first, length);
        if let Some(wanted) = &self.wanted {
            rows.keep(wanted.within(rows.span()));
        }
        rows.remove(self.deletes.positions().runs_in(rows.span()));
        rows
    }

    /// Whether any row of a stretch can be returned, going by its positions alone.
    pub(crate) fn may_return(&self, span: Range<u64>) -> bool {
        self.wanted.as_ref().is_none_or(|wanted| wanted.within(span.clone()).next().is_some())
            && self.deletes.positions().len_in(span.clone()) < span.end - span.start
    }

    /// At least this many rows of a stretch are returned, where `filter` is what is left to check of them.
    pub(crate) fn certain_rows(&self, filter: &BoundExpr, span: Range<u64>) -> u64 {
        match self.wanted.is_some() || self.tests_rows(filter) {
            true => 0,
            false => span.end - span.start - self.deletes.positions().len_in(span),
        }
    }

    /// Whether no row is left out, so that statistics are of no use.
    pub(crate) fn takes_every_row(&self) -> bool {
        !self.tests_rows(&self.filter) && self.wanted.is_none() && self.deletes.positions().is_empty()
    }

    /// Whether the rows' positions have a say in which are returned, or in their values.
    #[cfg(feature = "avro")]
    pub(crate) fn uses_positions(&self) -> bool {
        let mut columns = self.projection.fields().iter().chain(self.tested.fields());
        self.wanted.is_some()
            || !self.deletes.positions().is_empty()
            || columns.any(|column| matches!(column.id(), FieldId::POS | FieldId::ROW_ID))
    }

    /// Whether the values of rows have a say in which are returned.
    pub(crate) fn tests_rows(&self, filter: &BoundExpr) -> bool {
        *filter != BoundExpr::True || self.deletes.key_ids().next().is_some()
    }

    /// Which rows of a batch of the [`tested`](Self::tested) columns match `filter` and no equality delete.
    pub(crate) fn test(&self, filter: &BoundExpr, batch: &RecordBatch) -> Result<BooleanBuffer> {
        let matching = evaluate_filter(filter, &self.tested, batch)?.into_parts().0;
        self.deletes.remove_by_key(matching, &self.tested, batch)
    }

    /// Conforms stored columns, and works out those that depend on the rows' positions.
    pub(crate) fn conform(
        &self,
        plan: &ConformById,
        stored: &RecordBatch,
        positions: impl Fn() -> Int64Array,
    ) -> Result<RecordBatch> {
        let (schema, mut columns, rows) = plan.conform(stored)?.into_parts();
        for (field, column) in
            schema.fields().iter().zip(&mut columns).filter(|(field, _)| field.name().starts_with('_'))
        {
            match (field_id(field), self.lineage) {
                (Some(FieldId::POS), _) => *column = Arc::new(positions()),
                (Some(FieldId::ROW_ID), Some((first_row_id, _))) => {
                    inherit(column, positions().unary(|position| first_row_id.wrapping_add(position)));
                }
                (Some(FieldId::LAST_UPDATED_SEQUENCE_NUMBER), Some((_, sequence_number))) => {
                    inherit(column, Int64Array::from_value(sequence_number, rows));
                }
                _ => {}
            }
        }
        assemble(schema, columns, rows)
    }
}

/// A batch of `rows` rows, even of no columns.
pub(crate) fn assemble(schema: SchemaRef, columns: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
    RecordBatch::try_new_with_options(schema, columns, &RecordBatchOptions::new().with_row_count(Some(rows)))
        .map_err(Error::corrupt)
}

/// Fills a lineage column's nulls.
fn inherit(column: &mut ArrayRef, inherited: Int64Array) {
    if column.null_count() == column.len() {
        *column = Arc::new(inherited);
    } else if let Some(stored) = column.as_primitive_opt::<Int64Type>() {
        let values = stored.iter().zip(inherited.values()).map(|(stored, inherited)| stored.unwrap_or(*inherited));
        *column = Arc::new(Int64Array::from_iter_values(values));
    }
}

/// The fields whose value the manifest gives.
fn constants(task: &ScanTask) -> HashMap<FieldId, Option<Value>> {
    let columns = &task.parts().columns;
    let partition = || task.spec().fields().iter().zip(task.partition().values());
    let identities = partition().filter(|(field, _)| *field.transform() == Transform::Identity);
    let mut constants: HashMap<_, _> =
        identities.filter_map(|(field, value)| Some((field.source_id()?, value.clone()))).collect();

    let unified = columns.partition_fields.iter().map(|(in_spec, in_schema)| {
        let known = partition()
            .find(|(field, _)| field.id() == *in_spec && !matches!(field.transform(), Transform::Unknown(_)));
        (*in_schema, known.and_then(|(_, value)| value.clone()))
    });
    constants.extend([
        (FieldId::FILE, Some(task.path().into())),
        (FieldId::SPEC_ID, Some(task.spec_id().0.into())),
        (FieldId::PARTITION, Some(Value::Struct(unified.collect()))),
        // A stand-in, until the positions of a batch's rows are known.
        (FieldId::POS, Some(Value::Long(0))),
    ]);
    if task.first_row_id().is_none() {
        constants.extend([(FieldId::ROW_ID, None), (FieldId::LAST_UPDATED_SEQUENCE_NUMBER, None)]);
    }
    constants
}
