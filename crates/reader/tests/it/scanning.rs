//! The scan builder, and the stream that it gives.

use std::time::Duration;

use arrow_schema::DataType;
use futures::{StreamExt, TryStreamExt};
use sastrugi_arrow::StringLayout;
use sastrugi_spec::expr::col;
use sastrugi_spec::table::SnapshotRef;
use sastrugi_spec::update::TableUpdate;
use sastrugi_spec::{ErrorKind, Field, FormatVersion, ListType, Schema, StructType, Type, Value};
use sastrugi_testkit::{CountingStore, Effect, Fault, FaultyStore, Verb};

use crate::fixture::*;
use crate::row;

async fn of_files(fixture: &mut Fixture, files: i64, rows_each: i64) {
    let mut written = Vec::new();
    for file in 0..files {
        written.push(fixture.data(&numbered(file * rows_each..(file + 1) * rows_each)).await.build().unwrap());
    }
    fixture.commit(&written).await;
}

#[tokio::test]
async fn a_table_with_no_snapshot_has_a_schema_and_no_rows() {
    let fixture = Fixture::new(schema("id long")).await;
    assert_eq!(fixture.scan().stream().await.unwrap().schema().field(0).name(), "id");
    assert_eq!(rows(fixture.scan()).await, Vec::<Row>::new());
    assert_eq!(rows(fixture.scan().reference("main")).await, Vec::<Row>::new());
}

#[tokio::test]
async fn columns_come_in_the_order_selected_and_filters_need_not_be_selected() {
    let mut fixture = Fixture::new(schema("id long, a string, b int")).await;
    fixture.add_rows(&[row![1i64, "x", 10], row![2i64, "y", 20], row![3i64, _, 30]]).await;
    assert_eq!(rows(fixture.scan().select(["b", "id", "b"]).filter("a <> 'x'")).await, [row![20, 2i64]]);
    assert_eq!(ids(fixture.scan().filter("b > 10").filter(col("b").lt(30))).await, [2]);
    assert_eq!(rows(fixture.scan().select(["_pos", "*"]).filter("id = 3")).await, [row![2i64, 3i64, _, 30]]);
}

#[tokio::test]
async fn a_nested_projection_keeps_only_the_named_fields() {
    let pair = |first: i32| {
        Type::Struct(StructType::new([
            Field::optional(first, "a", Type::Int),
            Field::optional(first + 1, "b", Type::Int),
        ]))
    };
    let items = Type::List(ListType::new(Field::optional(5, "", pair(6))));
    let mut fixture =
        Fixture::new(Schema::new([Field::optional(1, "p", pair(3)), Field::optional(2, "items", items)]).unwrap())
            .await;
    let value = |fields: &[(i32, i32)]| {
        Value::Struct(fields.iter().map(|(id, value)| ((*id).into(), Some((*value).into()))).collect())
    };
    let list = |element| Value::List(vec![Some(element), None]);
    fixture.add_rows(&[row![(value(&[(3, 1), (4, 2)])), (list(value(&[(6, 3), (7, 4)])))], row![_, _]]).await;

    let scan = fixture.scan().select(["items.element.b", "p.b"]);
    assert_eq!(rows(scan.clone()).await, [row![(list(value(&[(7, 4)]))), (value(&[(4, 2)]))], row![_, _]]);
    assert_eq!(rows(scan.clone().filter("p.a = 1")).await.len(), 1);
    assert_eq!(rows(scan.filter("p IS NULL AND items IS NULL")).await, [row![_, _]]);
}

#[tokio::test]
async fn an_unknown_column_suggests_the_nearest_name() {
    let fixture = Fixture::new(schema("id long, total int")).await;
    for scan in [fixture.scan().select(["totl"]), fixture.scan().filter("TOTAL > 1")] {
        let error = scan.collect().await.unwrap_err();
        assert_eq!((error.kind(), error.table()), (ErrorKind::InvalidInput, Some("db.t")));
        assert!(error.to_string().ends_with("did you mean \"total\"?"), "{error}");
    }
}

#[tokio::test]
async fn every_string_layout_gives_the_same_values() {
    let mut fixture = Fixture::with(schema("id long, s string, b binary, p string"), FormatVersion::V2, "p").await;
    let stored = [
        row![1i64, "a string too long to be inlined", (vec![1u8]), "k"],
        row![2i64, _, _, "k"],
        row![3i64, "b", _, "k"],
    ];
    fixture.add(fixture.in_partition(fixture.data(&stored).await, row!["k"])).await;
    fixture.add(fixture.in_partition(fixture.equality_deletes(&[2], &[2], &[row!["b"]]).await, row!["k"])).await;
    let dictionary = DataType::Dictionary(DataType::Int32.into(), DataType::Utf8.into());
    for (layout, arrow) in [
        (StringLayout::Plain, DataType::Utf8),
        (StringLayout::View, DataType::Utf8View),
        (StringLayout::Dictionary, dictionary),
    ] {
        let scan = fixture.scan().strings(layout);
        assert_eq!(scan.schema().unwrap().field(1).data_type(), &arrow);
        assert_eq!(rows(scan.clone()).await, stored[..2]);
        assert_eq!(
            rows(scan.filter("s LIKE 'a%' AND s IN ('x', 'a string too long to be inlined') AND s < 'b'")).await,
            stored[..1]
        );
    }
}

#[tokio::test]
async fn an_old_snapshot_is_read_and_filtered_with_the_schema_it_had() {
    let mut fixture = Fixture::new(schema("id long, old string")).await;
    fixture.add_rows(&[row![1i64, "x"]]).await;
    let first = fixture.table.metadata().current_snapshot().unwrap().clone();
    let refs = [("tagged", SnapshotRef::tag(first.id())), ("side", SnapshotRef::branch(first.id()))];
    fixture
        .update(refs.map(|(name, reference)| TableUpdate::SetSnapshotRef { name: name.into(), reference }).into())
        .await;
    fixture.set_schema([Field::optional(1, "id", Type::Long), Field::optional(3, "old", Type::Int)]).await;
    fixture.add_rows(&[row![2i64, 7]]).await;

    let logged_at = fixture.table.metadata().snapshot_log()[0].timestamp_ms();
    for past in
        [fixture.scan().snapshot(first.id()), fixture.scan().as_of_ms(logged_at), fixture.scan().reference("tagged")]
    {
        assert_eq!(rows(past.filter("old = 'x'")).await, [row![1i64, "x"]]);
    }
    assert_eq!(rows(fixture.scan().reference("side")).await, [row![1i64, _]]);
    for missing in
        [fixture.scan().snapshot(1), fixture.scan().as_of_ms(logged_at - 1), fixture.scan().reference("nope")]
    {
        assert_eq!(missing.count().await.unwrap_err().kind(), ErrorKind::NotFound);
    }
    assert_eq!(
        fixture.scan().snapshot(first.id()).reference("side").count().await.unwrap_err().kind(),
        ErrorKind::InvalidInput
    );
}

#[tokio::test]
async fn a_limit_is_exact_and_opens_only_the_files_that_it_needs() {
    let mut fixture = Fixture::new(schema("id long")).await;
    of_files(&mut fixture, 20, 10).await;
    let (first, metrics) = read(fixture.scan().limit(25)).await;
    assert_eq!((first, metrics.files_read()), (numbered(0..25), 3));
    assert_eq!(rows(fixture.scan().limit(0)).await.len(), 0);
    assert_eq!(rows(fixture.scan().limit(500)).await.len(), 200);
    assert_eq!(ids(fixture.scan().filter("id >= 95").limit(7)).await, Vec::from_iter(95..102));
}

#[tokio::test]
async fn a_count_that_metadata_can_answer_opens_no_file() {
    let mut fixture = Fixture::with(schema("id long, p int"), FormatVersion::V2, "p").await;
    for partition in 0..3 {
        let file = fixture.data(&[row![1i64, partition], row![2i64, partition]]).await;
        fixture.add(fixture.in_partition(file, row![partition])).await;
    }
    let (count, metrics) = fixture.scan().filter("p >= 1").count_with_metrics().await.unwrap();
    assert_eq!((count, metrics.files_read()), (4, 0));

    fixture
        .add(fixture.in_partition(fixture.equality_deletes(&[1], &[1], &[row![1i64], row![9i64]]).await, row![2]))
        .await;
    let (count, metrics) = fixture.scan().filter("p >= 1").count_with_metrics().await.unwrap();
    assert_eq!((count, metrics.files_read()), (3, 1));
}

#[tokio::test(flavor = "multi_thread")]
async fn any_concurrency_and_batch_size_return_each_row_once() {
    let mut fixture = Fixture::new(schema("id long")).await;
    for start in [0, 1000, 2000] {
        fixture
            .add(fixture.parquet(&batch(&fixture.schema(), &numbered(start..start + 1000)), layout(90, 30)).await)
            .await;
    }
    for (threads, batch_size) in [(1, 7), (3, 1), (64, 10_000)] {
        let scan = fixture.scan().concurrency(threads).batch_size(batch_size);
        assert_eq!(rows(scan.clone()).await, numbered(0..3000));
        let batches = scan.collect().await.unwrap();
        assert!(batches.iter().all(|batch| batch.num_rows() <= batch_size));
        assert_eq!(first_column(&rows_of(&batches, &fixture.schema())), Vec::from_iter(0..3000));
    }
}

#[test]
fn scans_finish_on_one_thread_with_one_blocking_thread() {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().max_blocking_threads(1).build().unwrap();
    runtime.block_on(async {
        let mut fixture = Fixture::new(schema("id long")).await;
        of_files(&mut fixture, 100, 3).await;
        fixture.add(fixture.equality_deletes(&[1], &[1], &numbered([4])).await).await;
        let scans = [1, 4].map(|threads| ids(fixture.scan().concurrency(threads).batch_size(1)));
        for found in futures::future::join_all(scans).await {
            assert_eq!(found, Vec::from_iter((0..300).filter(|id| *id != 4)));
        }
    });
}

#[tokio::test(start_paused = true)]
async fn a_stream_that_is_not_polled_reads_only_so_far_ahead_and_stops_when_dropped() {
    let store = CountingStore::new();
    let mut fixture = Fixture::on(store.storage(), schema("id long"), FormatVersion::V2, "").await;
    of_files(&mut fixture, 200, 1).await;
    let mut stream = fixture.scan().concurrency(2).stream().await.unwrap();
    stream.next().await.unwrap().unwrap();
    // With time paused, a sleep ends only once all other work has come to rest.
    tokio::time::sleep(Duration::from_secs(1)).await;
    let opened = store.count_on(Verb::Get, ".parquet");
    assert!(opened < 100, "{opened} files were opened");

    drop(stream);
    tokio::time::sleep(Duration::from_secs(1)).await;
    assert_eq!(store.count_on(Verb::Get, ".parquet"), opened);
    assert_eq!(tokio::runtime::Handle::current().metrics().num_alive_tasks(), 0);
}

#[tokio::test]
async fn the_first_batch_arrives_while_a_later_manifest_is_still_being_fetched() {
    let store = FaultyStore::new();
    let mut fixture = Fixture::on(store.storage(), schema("id long"), FormatVersion::V2, "").await;
    fixture.add_rows(&numbered([1])).await;
    fixture.add_rows(&numbered([2])).await;
    let manifests = fixture.table.manifests(fixture.table.metadata().current_snapshot().unwrap()).await.unwrap();
    store.inject(Fault::new(Verb::Get, Effect::Hang).on(manifests[1].path().rsplit('/').next().unwrap()));

    let first = fixture.scan().stream().await.unwrap().try_next().await.unwrap().unwrap();
    assert_eq!(rows_of(&[first], &fixture.schema()), numbered([1]));
}

#[tokio::test]
async fn an_encrypted_table_or_file_is_refused_by_name() {
    let mut fixture = Fixture::new(schema("id long")).await;
    let file = fixture.add(fixture.data(&numbered([1])).await.key_metadata(vec![1, 2])).await;
    let error = fixture.scan().collect().await.unwrap_err();
    assert_eq!((error.kind(), error.file()), (ErrorKind::Unsupported, Some(file.path())));

    let location = fixture.table.metadata_location().unwrap();
    let mut json: serde_json::Value = serde_json::from_slice(&std::fs::read(on_disk(location)).unwrap()).unwrap();
    json["properties"]["encryption.key-id"] = "master".into();
    std::fs::write(on_disk(location), json.to_string()).unwrap();
    fixture.reload().await;
    let error = fixture.scan().count().await.unwrap_err();
    assert!(error.kind() == ErrorKind::Unsupported && error.to_string().contains("encrypt"), "{error}");
}
