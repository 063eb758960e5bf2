//! A manifest's metrics against the values of its file.

use std::collections::HashSet;

use arrow_array::RecordBatch;
use futures::TryStreamExt;
use parquet::file::metadata::ParquetMetaData;
use sastrugi_arrow::{nested_column, value_at};
use sastrugi_catalog::Table;
use sastrugi_reader::TaskReader;
use sastrugi_spec::internal::{Scalar, TaskParts};
use sastrugi_spec::manifest::{ColumnMetrics, DataFile};
use sastrugi_spec::{FieldId, PartitionSpec, Result, ScanTask, Schema, Transform, Type};
use sastrugi_storage::internal::compute;

use super::definition::name_of;
use super::footer::id_of;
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

pub(super) async fn check(
    table: &Table,
    file: &DataFile,
    size: u64,
    footer: &ParquetMetaData,
    findings: &mut Findings,
) -> Result<()> {
    let (schema, rows) = (table.metadata().current_schema(), footer.file_metadata().num_rows().unsigned_abs());
    let leaves = footer.file_metadata().schema_descr().columns();
    let stored: HashSet<_> = leaves.iter().filter_map(|leaf| id_of(leaf.self_type())).collect();
    let partition_fields = table.metadata().spec(file.spec_id()).map(PartitionSpec::fields).unwrap_or_default();
    // A file may leave out a column whose one value is in its partition.
    let is_stored = |id: &FieldId| match stored.is_empty() {
        true => {
            !partition_fields.iter().any(|it| it.source_id() == Some(*id) && *it.transform() == Transform::Identity)
        }
        false => stored.contains(id),
    };
    // Inside lists and maps, writers disagree on what there is to count.
    let is_plain = |id: &FieldId| {
        is_stored(id) && schema.positions(*id).and(schema.field(*id)).is_some_and(|it| is_comparable(it.ty()))
    };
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
    for Column { id, positions, stated, nulls, nans, strays, .. } in columns {
        // Iceberg Java leaves the rows in which a struct is null out of both counts of its floating-point fields.
        let left_out =
            stated.value_count().filter(|_| positions.len() > 1).map_or(0, |it| rows.saturating_sub(it).min(nulls));
        let counts = [
            (stated.value_count(), rows.saturating_sub(left_out)),
            (stated.null_count(), nulls - left_out),
            (stated.nan_count(), nans),
        ];
        let is_miscounted = counts.iter().any(|(stated, found)| stated.is_some_and(|stated| stated != *found));
        for (_, what) in [(strays, "bounds"), (is_miscounted, "counts")].into_iter().filter(|(is_wrong, _)| *is_wrong) {
            let message = format!("the column {} contradicts the {what} in its manifest", name_of(schema, id));
            findings.add_file(Kind::WrongStatistics, message, file.path());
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
        let [lower, upper] = [self.stated.lower_bound(), self.stated.upper_bound()]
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

fn task(table: &Table, file: &DataFile, size: u64, rows: u64, columns: Schema) -> Result<ScanTask> {
    let mapping = table.metadata().name_mapping()?;
    Ok(ScanTask::from_parts(TaskParts::whole_file(file.path(), file.format(), size, rows, columns, mapping)))
}
