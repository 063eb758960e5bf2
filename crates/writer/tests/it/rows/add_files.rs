use arrow_array::types::Int64Type;
use arrow_array::{Float64Array, Int32Array, Int64Array, ListArray, RecordBatch, TimestampMillisecondArray};
use arrow_array::{TimestampNanosecondArray, UInt8Array};
use arrow_schema::{DataType, Field as ArrowField, Schema as ArrowSchema};
use parquet::arrow::ArrowWriter;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use sastrugi_catalog::Table;
use sastrugi_reader::TableScanExt;
use sastrugi_spec::FormatVersion::{V2, V3};
use sastrugi_spec::manifest::FileContent::Data;
use sastrugi_spec::{ErrorKind, Field, FieldId, ListType, Type, Value};
use sastrugi_testkit::CommitFault;
use sastrugi_writer::{TableWriteExt, Transaction};

use super::shop::*;
use crate::fixture::{NewTable, column, ids, shared};

/// A file as another program would write it: without field ids, and outside the table.
async fn foreign_with(table: &Table, batch: RecordBatch, statistics: EnabledStatistics) -> String {
    let properties =
        WriterProperties::builder().set_statistics_enabled(statistics).set_max_row_group_row_count(Some(2));
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties.build())).unwrap();
    writer.write(&batch).unwrap();
    let location = format!("memory://elsewhere/region=wrong/{}.parquet", uuid::Uuid::new_v4());
    table.storage().write(&location, writer.into_inner().unwrap().into()).await.unwrap();
    location
}

async fn foreign(table: &Table, batch: RecordBatch) -> String {
    foreign_with(table, batch, EnabledStatistics::Chunk).await
}

#[tokio::test]
async fn added_files_are_read_by_name_and_can_be_changed() {
    for style in STYLES {
        let table = shop(style).partitioned("region").create().await;
        let reordered = foreign(&table, rows("2 us 2, 1 us -, 9 us 0").project(&[2, 1, 0]).unwrap()).await;
        let (nulls, empty) = (foreign(&table, rows("3 - 3")).await, foreign(&table, rows("4 eu 4").slice(0, 0)).await);
        let table = table.add_files([&reordered, &nulls, &empty]).await.unwrap();
        assert_eq!((content(&table).await.as_str(), affected(&table)), ("1 us -, 2 us 2, 3 - 3, 9 us 0", (4, 0, 0)));
        assert!(table.metadata().name_mapping().unwrap().is_some());

        let file = live(&table, Data).await.into_iter().find(|file| file.path() == reordered).unwrap();
        let (id, n) = (file.metrics(FieldId(1)), file.metrics(FieldId(3)));
        assert_eq!(
            (id.lower_bound(), id.upper_bound()),
            (Some(&1_i64.to_le_bytes()[..]), Some(&9_i64.to_le_bytes()[..]))
        );
        assert_eq!((n.value_count(), n.null_count(), file.split_offsets().len()), (Some(3), Some(1), 2));
        assert_eq!(file.partition().values(), [Some(Value::from("us"))]);
        assert_eq!(content(&table.delete("id = 2").await.unwrap()).await, "1 us -, 3 - 3, 9 us 0");
    }
}

#[tokio::test]
async fn bounds_are_in_the_types_of_the_table() {
    let day = 86_400_000;
    let table = NewTable::of_type("timestamp").partitioned("day(c)").create().await;
    let file = foreign(&table, column(TimestampMillisecondArray::from(vec![day + 1, day + 2]))).await;
    let table = table.add_files([file]).await.unwrap();
    assert_eq!(table.scan().filter("c = '1970-01-02 00:00:00.002'").count().await.unwrap(), 1);
    assert_eq!(
        live(&table, Data).await[0].metrics(FieldId(1)).lower_bound(),
        Some(&((day + 1) * 1000).to_le_bytes()[..])
    );

    let table = NewTable::of_type("long").create().await;
    let table = table.add_files([foreign(&table, column(Int32Array::from(vec![-5]))).await]).await.unwrap();
    assert_eq!(live(&table, Data).await[0].metrics(FieldId(1)).upper_bound(), Some(&(-5_i64).to_le_bytes()[..]));

    let table = NewTable::of_type("double").create().await;
    let table =
        table.add_files([foreign(&table, column(Float64Array::from(vec![3.0, f64::NAN]))).await]).await.unwrap();
    assert_eq!(content(&table.delete("c = 3").await.unwrap()).await, "NaN");
}

#[tokio::test]
async fn rows_are_read_where_the_footer_does_not_settle_the_partition() {
    for statistics in [EnabledStatistics::None, EnabledStatistics::Chunk] {
        let table = shop((V2, COPY)).partitioned("bucket(2, id), region").create().await;
        // 1, 2 and 4 share a bucket, and 3 has the other.
        for (text, words) in [("1 us 0, 3 us 0, 4 us 0", "spans partitions: id_bucket"), ("1 us 0, 1 - 0", "region")] {
            let file = foreign_with(&table, rows(text), statistics).await;
            assert_refused(&table, table.add_files([file]).await, ErrorKind::InvalidInput, words).await;
        }
        let file = foreign_with(&table, rows("1 us 0, 2 us 0, 4 us 0"), statistics).await;
        let table = table.add_files([file]).await.unwrap();
        assert_eq!(shown(table.scan().filter("id = 4 AND region = 'us'")).await, "4 us 0");
    }
}

#[tokio::test]
async fn partition_column_that_a_file_lacks_takes_the_given_value() {
    let table = shop((V3, COPY)).partitioned("region").create().await;
    let (bare, full) = (foreign(&table, ids([1])).await, foreign(&table, rows("2 us 2")).await);
    assert_refused(&table, table.add_files([&bare]).await, ErrorKind::InvalidInput, "no value was given").await;
    let outcome = table.add_files([&full]).partition_value("region", "eu").await;
    assert_refused(&table, outcome, ErrorKind::InvalidInput, "it holds us, not eu").await;
    let table = table.add_files([bare, full]).partition_value("region", "us").await.unwrap();
    assert_eq!(content(&table).await, "1 us -, 2 us 2");
}

#[tokio::test]
async fn list_is_mapped_whatever_its_element_is_called() {
    let list = Type::List(ListType::new(Field::optional(2, "element", Type::Long)));
    let table = NewTable::of([Field::optional(1, "c", list)]).create().await;
    let values = ListArray::from_iter_primitive::<Int64Type, _, _>([Some([Some(7), None]), None]);
    let table = table.add_files([foreign(&table, column(values)).await]).await.unwrap();
    assert_eq!(content(&table).await, "-, [7,null]");
}

#[tokio::test]
async fn name_mapping_is_set_only_if_the_files_are_added() {
    let (table, catalog) = shop((V2, COPY)).create_faulty().await;
    let file = foreign(&table, rows("1 us 1")).await;
    catalog.inject([CommitFault::Refuse(ErrorKind::Unauthorized)]);
    assert_refused(&table, table.add_files([&file]).await, ErrorKind::Unauthorized, "cannot").await;

    let transaction = Transaction::begin(&table).await.unwrap();
    assert_eq!(content(&transaction.table().add_files([&file]).await.unwrap()).await, "1 us 1");
    drop(transaction);
    let table = table.add_files([&file]).await.unwrap();
    assert_eq!((content(&table).await.as_str(), catalog.commits().len()), ("1 us 1", 2));
}

#[tokio::test]
async fn repeats_are_refused() {
    let table = shop((V2, COPY)).create().await;
    let file = foreign(&table, rows("1 us 1")).await;
    assert_refused(&table, table.add_files([&file, &file]).await, ErrorKind::InvalidInput, "listed twice").await;
    let table = table.add_files([&file]).await.unwrap();
    let error = table.add_files([&file]).await.unwrap_err();
    assert_eq!((error.kind(), error.file()), (ErrorKind::AlreadyExists, Some(file.as_str())));
    assert_eq!(content(&table.refresh().await.unwrap()).await, "1 us 1");
}

#[tokio::test]
async fn file_that_does_not_fit_is_refused_by_name_and_kept() {
    let columns = [
        Field::required(1, "id", Type::Int),
        Field::optional(2, "c", Type::Timestamp),
        Field::optional(3, "n", Type::Int),
    ];
    let table = NewTable::of(columns).create().await;
    let one = || shared(Int32Array::from(vec![1]));
    let with = |name, array| RecordBatch::try_from_iter([("id", one()), (name, array)]).unwrap();
    let numbered = |name, id: &str| {
        ArrowField::new(name, DataType::Int32, false).with_metadata([("PARQUET:field_id".into(), id.into())].into())
    };
    let swapped = ArrowSchema::new(vec![numbered("n", "1"), numbered("id", "3")]);
    let cases = [
        (with("extra", one()), "column extra: the table has no such column"),
        (with("n", shared(Int64Array::from(vec![1]))), "column n: it is stored as Int64"),
        (with("n", shared(UInt8Array::from(vec![1]))), "column n: it is stored as UInt8"),
        (with("c", shared(TimestampNanosecondArray::from(vec![1]))), "column c: it is stored as"),
        (with("n", shared(Float64Array::from(vec![1.0]))), "column n"),
        (RecordBatch::try_from_iter([("n", one())]).unwrap(), "column id"),
        (RecordBatch::try_from_iter([("id", shared(Int32Array::from(vec![Some(1), None])))]).unwrap(), "id: row 2"),
        (RecordBatch::try_new(swapped.into(), vec![one(), one()]).unwrap(), "the id 1, which belongs to id"),
    ];
    for (batch, words) in cases {
        let file = foreign(&table, batch).await;
        let error = assert_refused(&table, table.add_files([&file]).await, ErrorKind::InvalidInput, words).await;
        assert_eq!(error.file(), Some(file.as_str()));
        table.storage().size(&file).await.unwrap();
    }
    table.storage().write("memory://elsewhere/a.csv", "id,n\n1,2\n3,4\n5,6\n".into()).await.unwrap();
    let cases = [
        ("memory://elsewhere/a.csv", ErrorKind::InvalidInput),
        ("memory://elsewhere/none.parquet", ErrorKind::NotFound),
        ("data/a.parquet", ErrorKind::InvalidInput),
    ];
    for (location, kind) in cases {
        assert_refused(&table, table.add_files([location]).await, kind, location).await;
    }
}
