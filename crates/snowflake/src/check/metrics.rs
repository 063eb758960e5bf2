//! A manifest's metrics against the values of its file.

use std::sync::Arc;

use arrow_array::RecordBatch;
use futures::TryStreamExt;
use sastrugi_arrow::{nested_column, value_at};
use sastrugi_catalog::Table;
use sastrugi_reader::TaskReader;
use sastrugi_spec::expr::BoundExpr;
use sastrugi_spec::internal::{Scalar, TaskColumns, TaskParts, TaskVersion};
use sastrugi_spec::manifest::{ColumnMetrics, DataFile};
use sastrugi_spec::{FieldId, Partition, PartitionSpec, Result, ScanTask, Schema, Type};
use sastrugi_storage::internal::compute;

use super::definition::name_of;
use super::{FindingKind as Kind, Findings};

/// One column's metrics, and what its values have shown so far.
struct Column {
    id: FieldId,
    ty: Type,
    positions: Vec<usize>,
    stated: ColumnMetrics,
    nulls: u64,
    nans: u64,
    strays: bool,
}

pub(super) async fn check(table: &Table, file: &DataFile, size: u64, rows: u64, findings: &mut Findings) -> Result<()> {
    let schema = table.metadata().current_schema();
    // Inside lists and maps, writers disagree on what there is to count.
    let is_plain = |id: &FieldId| schema.positions(*id).and(schema.field(*id)).is_some_and(|it| is_comparable(it.ty()));
    let projection = schema.select(file.column_metrics().map(|(id, _)| id).filter(is_plain));
    let column = |(id, stated): (FieldId, &ColumnMetrics)| {
        let (ty, positions) = (projection.field(id).filter(|_| is_plain(&id))?.ty().clone(), projection.positions(id)?);
        Some(Column { id, ty, positions, stated: stated.clone(), nulls: 0, nans: 0, strays: false })
    };
    let mut columns: Vec<_> = file.column_metrics().filter_map(column).collect();
    if columns.is_empty() {
        return Ok(());
    }
    let mut batches = TaskReader::new(table.storage().clone()).read(task(table, file, size, rows, projection)?);
    while let Some(batch) = batches.try_next().await? {
        columns = compute(move || columns.iter_mut().try_for_each(|it| it.add(&batch)).map(|()| columns)).await?;
    }
    for Column { id, stated, nulls, nans, strays, .. } in columns {
        let counts = [(stated.value_count(), rows), (stated.null_count(), nulls), (stated.nan_count(), nans)];
        let is_miscounted = counts.iter().any(|(stated, found)| stated.is_some_and(|stated| stated != *found));
        for (_, what) in [(strays, "bounds"), (is_miscounted, "counts")].into_iter().filter(|(is_wrong, _)| *is_wrong) {
            let message = format!("the column {} contradicts the {what} in its manifest", name_of(schema, id));
            findings.add_file(Kind::WrongStatistics, message, file.file_path());
        }
    }
    Ok(())
}

fn is_comparable(ty: &Type) -> bool {
    ty.is_primitive() && !matches!(ty, Type::Variant | Type::Unknown)
}

impl Column {
    fn add(&mut self, batch: &RecordBatch) -> Result<()> {
        let values = nested_column(batch, &self.positions)?;
        let [lower, upper] = [self.stated.lower(), self.stated.upper()]
            .map(|bound| Scalar::from_bytes(bound?, &self.ty).filter(|bound| self.ty.is_ordered() && !bound.is_nan()));
        for row in 0..values.len() {
            match value_at(&values, row, &self.ty)? {
                None => self.nulls += 1,
                Some(value) if value.is_nan() => self.nans += 1,
                Some(value) => {
                    let is_outside =
                        |it| lower.is_some_and(|lower| it < lower) || upper.is_some_and(|upper| it > upper);
                    self.strays |= value.as_scalar().is_some_and(is_outside);
                }
            }
        }
        Ok(())
    }
}

/// Every row of the file, with no delete applied and no value taken from its partition.
fn task(table: &Table, file: &DataFile, file_size: u64, record_count: u64, projection: Schema) -> Result<ScanTask> {
    let (tested, name_mapping) = (projection.select([]), table.metadata().name_mapping()?);
    Ok(ScanTask::from_parts(TaskParts {
        version: TaskVersion,
        path: file.file_path().to_owned(),
        format: file.file_format(),
        file_size,
        record_count,
        byte_range: None,
        split_offsets: Vec::new(),
        spec: PartitionSpec::new(0, []),
        partition: Partition::default(),
        sequence_number: 0,
        first_row_id: None,
        columns: Arc::new(TaskColumns { projection, tested, name_mapping, partition_fields: Vec::new() }),
        residual: BoundExpr::True,
        nan_free: Vec::new(),
        deletes: Vec::new(),
    }))
}
