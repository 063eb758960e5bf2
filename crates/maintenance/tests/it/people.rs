//! A table with a few columns, for the tests that need more than ids.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{ArrayRef, Int64Array, RecordBatch, StringArray};
use sastrugi_catalog::Table;
use sastrugi_reader::TableScanExt;
use sastrugi_spec::{Field, FormatVersion, PartitionSpec, Schema, Type};
use sastrugi_testkit::Warehouse;
use sastrugi_writer::UpsertWriter;

pub(crate) const MERGE_ON_READ: [(&str, &str); 2] =
    [("write.delete.mode", "merge-on-read"), ("write.update.mode", "merge-on-read")];

pub(crate) fn email(id: i64) -> String {
    format!("{id:03}@snow.test")
}

pub(crate) fn people(ids: impl IntoIterator<Item = i64>) -> RecordBatch {
    let ids: Vec<_> = ids.into_iter().collect();
    RecordBatch::try_from_iter([
        ("id", Arc::new(Int64Array::from(ids.clone())) as ArrayRef),
        ("email", Arc::new(StringArray::from_iter_values(ids.iter().copied().map(email)))),
        ("age", Arc::new(Int64Array::from_iter(ids.iter().map(|id| (id % 7 != 0).then_some(id * 37 % 100))))),
    ])
    .unwrap()
}

pub(crate) fn schema() -> Schema {
    let columns = [
        Field::required(1, "id", Type::Long),
        Field::optional(2, "email", Type::String),
        Field::optional(3, "age", Type::Long),
    ];
    Schema::new(columns).unwrap()
}

/// The empty table `t`.
pub(crate) async fn create(
    warehouse: &Warehouse,
    version: FormatVersion,
    spec: &str,
    properties: &[(&str, &str)],
) -> Table {
    let request = warehouse.request("t", schema()).with_partition_spec(PartitionSpec::parse(spec, &schema()).unwrap());
    warehouse.create(request.with_format_version(version).with_properties(properties.iter().copied())).await
}

pub(crate) async fn delete_by_key(table: &Table, key: &str, ids: impl IntoIterator<Item = i64>) -> Table {
    let mut writer = UpsertWriter::new(table, [key]).unwrap();
    writer.delete(people(ids)).await.unwrap();
    writer.commit().await.unwrap()
}

/// Each row's id, age and lineage, sorted.
pub(crate) async fn rows(table: &Table) -> Vec<Vec<Option<i64>>> {
    let batches =
        table.scan().select(["id", "age", "_row_id", "_last_updated_sequence_number"]).collect().await.unwrap();
    let row = |batch: &RecordBatch, at| {
        batch.columns().iter().map(|it| it.as_primitive::<Int64Type>().iter().nth(at).unwrap()).collect()
    };
    let mut rows: Vec<_> =
        batches.iter().flat_map(|batch| (0..batch.num_rows()).map(move |at| row(batch, at))).collect();
    rows.sort();
    rows
}
