use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{Array, BinaryArray, Float64Array, Int64Array, RecordBatch, StringArray, StructArray};
use arrow_schema::{DataType, Field as ArrowField};
use sastrugi_catalog::Table;
use sastrugi_reader::TableScanExt;
use sastrugi_spec::FormatVersion::{V2, V3};
use sastrugi_spec::manifest::FileContent::Data;
use sastrugi_spec::{ErrorKind, Field, ListType, MapType, Schema, StructType, Type, Value};
use sastrugi_writer::{TableWriteExt, Update};

use super::shop::*;
use crate::fixture::{NewTable, ids, let_background_work_end, orphans, shared};

#[tokio::test]
async fn update_changes_the_matching_rows_in_every_style() {
    for style in STYLES {
        let table = filled(shop(style).partitioned("region"), &["1 us 1, 2 us 2, 3 eu 2, 4 - -"]).await;
        let table = table.update("n = 2").assign("n = 7").set("region", "it's").await.unwrap();
        assert_eq!(content(&table).await, "1 us 1, 2 its 7, 3 its 7, 4 - -", "{style:?}");
        assert_eq!(affected(&table), (0, 2, 0));
        assert_eq!(table.scan().filter("region = 'it''s'").count().await.unwrap(), 2);

        let table = table.update("TRUE").assign("n = NULL, region = 'x'").await.unwrap();
        assert_eq!(content(&table).await, "1 x -, 2 x -, 3 x -, 4 x -");
        assert_eq!((affected(&table), live(&table, Data).await.len()), ((0, 4, 0), 1));
    }
}

#[tokio::test]
async fn new_values_all_come_from_the_old_row() {
    for style in STYLES {
        let table = filled(shop(style), &["1 us 10, 2 us 20, 3 us 30"]).await;
        let doubled = |rows: &RecordBatch| {
            let doubled: Int64Array = rows["n"].as_primitive::<Int64Type>().unary(|n| n * 2);
            Ok(RecordBatch::try_from_iter([("id", shared(doubled))])?)
        };
        let table = table.update("id > 1").set("n", 0).compute(doubled).await.unwrap();
        assert_eq!(content(&table).await, "1 us 10, 40 us 0, 60 us 0");
    }
}

#[tokio::test]
async fn rewritten_file_keeps_the_order_of_its_rows() {
    let table = filled(shop((V2, COPY)), &["3 us 3, 1 us 1, 2 us 2"]).await.update("id = 1").set("n", 9).await.unwrap();
    assert_eq!(lines(table.scan().in_order()).await, ["3 us 3", "1 us 9", "2 us 2"]);
}

#[tokio::test]
async fn nested_field_is_assigned_alone_and_brings_a_null_struct_to_life() {
    for mode in [COPY, MERGE] {
        let place = StructType::new([Field::required(4, "zip", Type::Long), Field::optional(5, "city", Type::String)]);
        let tags = Type::List(ListType::new(Field::optional(6, "element", Type::Long)));
        let columns = [
            Field::required(1, "id", Type::Long),
            Field::optional(2, "place", Type::Struct(place)),
            Field::optional(3, "tags", tags),
        ];
        let table = in_mode(NewTable::of(columns), mode).create().await;
        let fields = vec![ArrowField::new("zip", DataType::Int64, true), ArrowField::new("city", DataType::Utf8, true)];
        let children = vec![shared(Int64Array::from(vec![10, 20])), shared(StringArray::from(vec!["Oslo", "hidden"]))];
        let places = StructArray::new(fields.into(), children, Some(vec![true, false].into()));
        let batch = RecordBatch::try_from_iter([("id", ids([1, 2]).column(0).clone()), ("place", shared(places))]);
        let table = table.append([batch.unwrap()]).await.unwrap();

        let outcome = table.update("id = 2").assign("place.city = 'Rome'").await;
        assert_refused(&table, outcome, ErrorKind::InvalidInput, "place.zip").await;
        let outcome = table.update("id = 2").assign("tags.element = 1").await;
        assert_refused(&table, outcome, ErrorKind::InvalidInput, "inside a list").await;
        let outcome = table.update("id = 2").assign("place = NULL, place.zip = 1").await;
        assert_refused(&table, outcome, ErrorKind::InvalidInput, "assigned twice").await;

        let tags = Value::List(vec![Some(Value::Long(4)), None]);
        let table = table.update("id > 0").assign("place.zip = 7").set("tags", tags).await.unwrap();
        for filter in ["id = 1 AND place.city = 'Oslo'", "id = 2 AND place.city IS NULL"] {
            let batches = table.scan().filter(filter).filter("place.zip = 7").collect().await.unwrap();
            let tags = batches[0]["tags"].as_list::<i32>().value(0);
            assert_eq!((batches[0].num_rows(), tags.len(), tags.null_count()), (1, 2, 1));
        }
    }
}

#[tokio::test]
async fn literal_takes_the_type_of_its_column_or_is_refused() {
    let cases = [
        ("decimal(5, 2)", "12.5", "12.50", "12.345"),
        ("int", "7", "7", "3000000000"),
        ("date", "'2024-02-29'", "2024-02-29", "'2024-02-29 10:00:00'"),
        ("string", "'7'", "7", "7"),
    ];
    for (ty, good, read, bad) in cases {
        let columns = [Field::required(1, "id", Type::Long), Field::optional(2, "c", ty.parse().unwrap())];
        let table = NewTable::of(columns).create().await.append([ids([1])]).await.unwrap();
        let outcome = table.update("TRUE").assign(format!("c = {bad}")).await;
        assert_refused(&table, outcome, ErrorKind::InvalidInput, "column c").await;
        let table = table.update("TRUE").assign(format!("c = {good}")).await.unwrap();
        assert_eq!(shown(table.scan().select(["c"])).await, read);
    }
}

#[tokio::test]
async fn bad_assignments_are_refused_by_name() {
    let table = filled(shop((V3, MERGE)), &["1 us 1, 2 us 2"]).await;
    let update = || table.update("id = 1");
    let giving = |name: &'static str, values: Vec<f64>| {
        update().compute(move |_| Ok(RecordBatch::try_from_iter([(name, shared(Float64Array::from(values.clone())))])?))
    };
    let cases = [
        (update(), "at least one assignment"),
        (update().assign("n = n + 1"), "malformed assignment"),
        (update().assign("id = NULL"), "column id: the value is null"),
        (update().set("regoin", "x"), "region"),
        (update().set("n", 1).assign("n = 2"), "column n: it is assigned twice"),
        (giving("n", vec![1.0]).set("n", 1), "column n: it is assigned twice"),
        (giving("n", vec![0.5]), "column n"),
        (giving("n", vec![1.0, 2.0]), "2 rows of new values were computed for 1 rows"),
        (update().compute(|_| Err("no rate".into())), "computing the new values failed"),
    ];
    for (update, words) in cases {
        assert_refused(&table, update.await, ErrorKind::InvalidInput, words).await;
    }
}

#[tokio::test]
async fn update_that_fails_late_removes_its_files() {
    let table = NewTable::of_ids().with("write.target-file-size-bytes", 50_000).create().await;
    let table = table.append([ids(0..200_000)]).await.unwrap();
    let fail_at_the_end = |rows: &RecordBatch| match rows["id"].as_primitive::<Int64Type>().values().contains(&199_999)
    {
        true => Err("too late".into()),
        false => Ok(rows.clone()),
    };
    let outcome = table.update("TRUE").compute(fail_at_the_end).memory_budget(1 << 20).await;
    assert_refused(&table, outcome, ErrorKind::InvalidInput, "computing").await;
}

#[tokio::test(start_paused = true)]
async fn update_that_is_dropped_removes_its_files() {
    let table = filled(shop((V3, MERGE)), &["1 us 1, 2 us 2"]).await;
    let written = Arc::new(tokio::sync::Notify::new());
    let signal = written.clone();
    let update = table.update("id = 1").set("n", 5).before_attempt(move |_| {
        signal.notify_one();
        std::future::pending()
    });
    let running = tokio::spawn(update.into_future());
    written.notified().await;
    assert!(orphans(&table).await.len() >= 2);
    running.abort();
    let_background_work_end().await;
    assert!(orphans(&table).await.is_empty());
}

#[tokio::test]
async fn columns_of_every_kind_survive_updates_and_merges_of_other_columns() {
    let point = [&[1_u8, 1, 0, 0, 0][..], &1.5_f64.to_le_bytes(), &2.5_f64.to_le_bytes()].concat();
    let map = Type::Map(MapType::new(20, Type::String, Field::optional(21, "value", Type::Long)));
    let kinds = [
        (map, Some(Value::Map(vec![("k".into(), Some(Value::Long(1)))]))),
        (Type::Uuid, Some(Value::Uuid(uuid::Uuid::from_u128(7)))),
        (Type::TimestamptzNs, Some(Value::TimestamptzNs(-1))),
        ("geometry".parse().unwrap(), Some(Value::Binary(point))),
        (Type::Variant, None),
        (Type::Unknown, None),
    ];
    for mode in [COPY, MERGE] {
        let others = kinds.iter().zip(3..).map(|((ty, _), id)| Field::optional(id, format!("c{id}"), ty.clone()));
        let columns = [Field::required(1, "id", Type::Long), Field::optional(2, "n", Type::Long)];
        let table = in_mode(NewTable::of(columns.into_iter().chain(others)), mode).create().await;
        let table = table.append([ids(0..3)]).await.unwrap();
        let variants = |rows: &RecordBatch| {
            let half = |bytes: &[u8]| shared(BinaryArray::from(vec![bytes; rows.num_rows()]));
            let variant = StructArray::try_from(vec![("metadata", half(&[1, 0, 0])), ("value", half(&[12, 42]))])?;
            Ok(RecordBatch::try_from_iter([("c7", shared(variant))])?)
        };
        let fill = |update: Update, ((_, value), id): (&(Type, Option<Value>), i32)| match value {
            Some(value) => update.set(format!("c{id}"), value.clone()),
            None => update,
        };
        let table = kinds.iter().zip(3..).fold(table.update("TRUE").compute(variants), fill).await.unwrap();
        let row = async |table: &Table, id: i64| {
            table.scan().select((3..9).map(|id| format!("c{id}"))).filter(format!("id = {id}")).collect().await.unwrap()
        };
        let filled = row(&table, 0).await;
        assert!(filled[0].columns()[..5].iter().all(|column| column.null_count() == 0));

        let table = table.update("id = 1").set("n", 5).await.unwrap().merge([ids([2])], ["id"]).await.unwrap();
        for id in 0..3 {
            assert_eq!(row(&table, id).await, filled, "{mode}");
        }
    }
}

#[tokio::test]
async fn rewrite_stores_the_initial_default_of_a_column_that_the_old_file_lacks() {
    let table = filled(shop((V3, COPY)), &["1 us 1, 2 us 2"]).await;
    let added =
        Field::required(4, "tier", Type::Int).with_initial_default(Value::Int(3)).with_write_default(Value::Int(9));
    let schema = Schema::new(table.metadata().current_schema().fields().iter().cloned().chain([added])).unwrap();
    let table = crate::fixture::edit(&table, |json| {
        json["schemas"].as_array_mut().unwrap().push(serde_json::to_value(schema.with_id(1)).unwrap());
        (json["current-schema-id"], json["last-column-id"]) = (1.into(), 4.into());
    })
    .await;
    let table = table.merge([rows("2 eu 0, 3 eu 0")], ["id"]).await.unwrap();
    assert_eq!(content(&table).await, "1 us 1 3, 2 eu 0 3, 3 eu 0 9");
}
