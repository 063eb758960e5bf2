//! Foreign files that other engines would read differently, or not at all.

use arrow_array::*;
use arrow_schema::{DataType, Field as ArrowField, Schema as ArrowSchema};
use parquet::arrow::ArrowWriter;
use parquet::file::metadata::ParquetMetaDataWriter;
use parquet::file::statistics::Statistics;
use sastrugi_catalog::Table;
use sastrugi_spec::{ErrorKind, Result, Type};
use sastrugi_testkit::assert_error;
use sastrugi_writer::TableWriteExt;

use crate::fixture::{column, entries, head, shared};
use crate::schema_changes::table;

async fn add(columns: &str, batch: RecordBatch) -> Result<Table> {
    add_to(&table(columns).create().await, batch).await
}

async fn add_to(table: &Table, batch: RecordBatch) -> Result<Table> {
    let location = format!("memory://elsewhere/{}.parquet", table.metadata().snapshots().len());
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), None).unwrap();
    writer.write(&batch).unwrap();
    table.storage().write(&location, writer.into_inner().unwrap().into()).await.unwrap();
    table.add_files([location]).await
}

fn field(name: &str, ty: DataType, id: Option<i32>) -> ArrowField {
    let id = id.map(|id| ("PARQUET:field_id".to_owned(), id.to_string()));
    ArrowField::new(name, ty, true).with_metadata(id.into_iter().collect())
}

#[tokio::test]
async fn added_file_has_ids_for_all_of_its_columns_or_for_none() {
    for ids @ [a, l, element] in [[1, 2, 3], [0, 0, 0], [1, 0, 0], [0, 2, 3], [1, 2, 0], [0, 0, 3]] {
        let id = |id| (id > 0).then_some(id);
        let list = DataType::List(field("element", DataType::Int32, id(element)).into());
        let columns = vec![new_null_array(&DataType::Int32, 1), new_null_array(&list, 1)];
        let schema = ArrowSchema::new(vec![field("a", DataType::Int32, id(a)), field("l", list, id(l))]);
        let outcome = add("a: int, l: list<int>", RecordBatch::try_new(schema.into(), columns).unwrap()).await;
        match ids {
            [1, 2, 3] | [0, 0, 0] => drop(outcome.unwrap()),
            _ => assert_error(outcome, ErrorKind::InvalidInput, "only some of its columns"),
        }
    }
}

#[tokio::test]
async fn an_old_name_in_the_mapping_takes_no_other_columns_values() {
    let of = |names: &[&str]| {
        RecordBatch::try_from_iter(names.iter().map(|name| (name, shared(Int64Array::from(vec![1]))))).unwrap()
    };
    let table = add("a: long", of(&["a"])).await.unwrap().update_schema().rename_column("a", "b").await.unwrap();
    assert_error(add_to(&table, of(&["a", "b"])).await, ErrorKind::InvalidInput, "would both be read as b");
    let table = add_to(&table, of(&["a"])).await.unwrap();

    let table = table.update_schema().add_column("a", Type::Long).await.unwrap();
    for names in [&["a"][..], &["b", "a"]] {
        assert_error(add_to(&table, of(names)).await, ErrorKind::InvalidInput, "read as field 1, but is field 2");
    }
}

#[tokio::test]
async fn added_column_is_stored_as_its_own_type() {
    let cases = [
        ("c: timestamp", column(Int64Array::from(vec![1_700_000_000])), "stored as Int64"),
        ("c: time", column(Int64Array::from(vec![1])), "stored as Int64"),
        ("c: date", column(Int32Array::from(vec![20_240_131])), "stored as Int32"),
        ("c: timestamp", column(Date32Array::from(vec![1])), "stored as Date32"),
        ("c: uuid", column(BinaryArray::from_iter_values([b"short"])), "stored as Binary"),
        ("c: int not null", column(NullArray::new(1)), "only nulls"),
        ("c: unknown", column(Int32Array::from(vec![1])), "would be lost"),
    ];
    for (columns, batch, says) in cases {
        assert_error(add(columns, batch).await, ErrorKind::InvalidInput, says);
    }
    let fitting = [("d", shared(Date32Array::from(vec![1]))), ("n", shared(NullArray::new(1)))];
    drop(add("d: date, n: int", RecordBatch::try_from_iter(fitting).unwrap()).await.unwrap());
}

#[tokio::test]
async fn a_file_is_added_once_however_its_location_is_spelled() {
    let (table, folder) = (table("c: long").create().await, tempfile::tempdir().unwrap());
    let batch = column(Int64Array::from(vec![1]));
    let path = folder.path().join("a.parquet");
    let mut writer = ArrowWriter::try_new(std::fs::File::create(&path).unwrap(), batch.schema(), None).unwrap();
    writer.write(&batch).unwrap();
    writer.close().unwrap();
    let (path, folder) = (path.display().to_string(), folder.path().display());

    let added = table.add_files([&path]).await.unwrap();
    for other in [format!("file://{path}"), format!("file:{path}"), format!("{folder}/.//a.parquet")] {
        assert_error(added.add_files([&other]).await, ErrorKind::AlreadyExists, "in the table already");
        assert_error(added.add_files([&path, &other]).await, ErrorKind::InvalidInput, "listed twice");
    }
}

#[tokio::test]
async fn a_foreign_bound_of_zero_covers_both_zeros() {
    let (table, batch) = (table("c: double").create().await, column(Float64Array::from(vec![0.0, -0.0])));
    let mut bytes = Vec::new();
    let mut writer = ArrowWriter::try_new(&mut bytes, batch.schema(), None).unwrap();
    writer.write(&batch).unwrap();
    let mut footer = writer.close().unwrap().into_builder().set_column_index(None).set_offset_index(None);
    let mut groups = footer.take_row_groups();
    let chunk = &mut groups[0].columns_mut()[0];
    let swapped = Statistics::double(Some(0.0), Some(-0.0), None, Some(0), false);
    *chunk = chunk.clone().into_builder().set_statistics(swapped).build().unwrap();
    ParquetMetaDataWriter::new(&mut bytes, &footer.set_row_groups(groups).build()).finish().unwrap();
    table.storage().write("memory://elsewhere/a.parquet", bytes.into()).await.unwrap();

    let table = table.add_files(["memory://elsewhere/a.parquet"]).await.unwrap();
    let file = entries(&table, head(&table)).await.remove(0).into_data_file();
    let (_, metrics) = file.column_metrics().next().unwrap();
    assert_eq!(metrics.lower_bound().unwrap(), (-0.0_f64).to_le_bytes());
    assert_eq!(metrics.upper_bound().unwrap(), 0.0_f64.to_le_bytes());
}
