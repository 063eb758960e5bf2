//! What a release has stored opens whole in every later one.
//!
//! `tests/releases` has a warehouse from each release that changed what is stored. They are never written again.

use std::path::{Path, PathBuf};

use sastrugi::arrow::{StringLayout, from_arrow_schema_for, repeat_value, to_arrow_schema, value_at};
use sastrugi::catalog::{Namespace, UpdateNamespaceRequest};
use sastrugi::prelude::*;
use sastrugi::reader::{Scan, TaskReader};
use sastrugi::spec::manifest::DataFile;
use sastrugi::spec::{Field, ScanTask, Schema, Type, Value};
use sastrugi::storage::Storage;
use sastrugi::writer::{DataWriter, NewField, UpsertWriter};
use serde_json::{Value as Json, json};

/// Where the warehouses say that they are, wherever they were written.
const RECORDED: &str = "file:///warehouse";
const KINDS: &str = "struct<id: long, flag: boolean, small: int, half: float, real: double, price: decimal(20, 3),
    day: date, at: time, local: timestamp, instant: timestamptz, exact: timestamptz_ns, text: string, key: uuid,
    code: fixed[2], blob: binary, tags: list<string>, scores: map<string, int>>";

fn kinds(id: i64) -> Vec<Json> {
    let row = json!([
        id, true, -7, 0.5, -2.25, "12345678901234567.891", "2024-02-29", "22:31:08.123456",
        "2017-11-16T22:31:08.123456", "1969-12-31T23:59:59.999999+00:00", "2024-01-01T00:00:00.000000001+00:00", "é雪",
        "f79c3e09-677c-4bbd-a479-3f349cb785e7", "00ff", "010203", ["a", null], {"keys": ["x"], "values": [1]}
    ]);
    serde_json::from_value(row).unwrap()
}

fn schema(text: &str) -> Schema {
    Schema::new(Type::parse_nested(text).unwrap().children().to_vec()).unwrap()
}

fn row(schema: &Schema, values: Json) -> RecordBatch {
    let arrow = to_arrow_schema(schema, StringLayout::Plain);
    let column = |(place, field): (usize, &Field)| {
        let value = Value::from_json(&values[place], field.ty()).unwrap();
        repeat_value(value.as_ref(), arrow.field(place).data_type(), 1).unwrap()
    };
    RecordBatch::try_new(arrow.clone().into(), schema.fields().iter().enumerate().map(column).collect()).unwrap()
}

fn batches(table: &Table, rows: Json) -> Vec<RecordBatch> {
    rows.as_array().unwrap().iter().map(|values| row(table.metadata().current_schema(), values.clone())).collect()
}

/// In the spec's JSON form, ordered by the first column.
fn as_json(batches: &[RecordBatch]) -> Json {
    let mut rows = Vec::new();
    for batch in batches {
        let schema = from_arrow_schema_for(&batch.schema(), FormatVersion::V3).unwrap();
        for row in 0..batch.num_rows() {
            let cells = schema.fields().iter().zip(batch.columns());
            let cells = cells.map(|(field, column)| value_at(column, row, field.ty()).unwrap());
            rows.push(Json::from_iter(cells.map(|cell| cell.map_or(Json::Null, |value| value.to_json()))));
        }
    }
    rows.sort_by_key(|row| row[0].as_i64());
    rows.into()
}

async fn rows(scan: Scan) -> Json {
    as_json(&scan.collect().await.unwrap())
}

fn storage(folder: &Path) -> Storage {
    Storage::default().relocated(RECORDED, folder.to_str().unwrap())
}

async fn write(folder: &Path) -> sastrugi::Result<()> {
    let lake = sastrugi::connect(folder).warehouse(RECORDED).storage(storage(folder)).await?;
    let orders = lake.create_table("shop.orders", schema("struct<id: int, day: date, item: string>"));
    let orders = orders.partition_by("year(day)").sort_by("id").property("write.delete.mode", "merge-on-read").await?;
    let first = json!([[1, "2023-12-31", "skis"], [2, "2024-01-01", "tent"], [3, "2024-02-29", null]]);
    let orders = orders.append(batches(&orders, first)).commit_key("first load").await?;
    let orders = orders.update_refs().create_tag("loaded", "main").create_branch("audit", "main").await?;
    let orders = orders.delete("id = 1").branch("audit").await?.delete("id = 2").await?;
    let changes = orders.update_schema().rename_column("item", "article").widen_column("id", Type::Long);
    let orders = changes.add_column("count", Type::Int).await?;
    let mut upserts = UpsertWriter::new(&orders, ["id", "day"])?;
    upserts.upsert(batches(&orders, json!([[1, "2023-12-31", "wax", 2]])).remove(0)).await?;
    let orders = upserts.commit().await?.analyze().await?.into_table();

    let tasks: Vec<ScanTask> = orders.scan().filter("id < 3").plan().await?.try_collect().await?;
    std::fs::write(folder.join("tasks.json"), serde_json::to_vec(&tasks).unwrap()).unwrap();
    let mut writer = DataWriter::new(&orders);
    writer.write(batches(&orders, json!([[4, "2025-01-01", "sled", 1]])).remove(0)).await?;
    std::fs::write(folder.join("files.json"), serde_json::to_vec(&writer.finish().await?).unwrap()).unwrap();

    let table = lake.create_table("shop.kinds", schema(KINDS)).format_version(FormatVersion::V3);
    let table = table.property("write.delete.mode", "merge-on-read").await?;
    let table = table.append(batches(&table, json!([kinds(10), kinds(11), [12]]))).await?.delete("id = 10").await?;
    drop(table.update_schema().add_field(NewField::optional("unit", Type::String).with_default("kg")).await?);

    let ledger = lake.create_table("old.eu.ledger", schema("struct<id: long>")).format_version(FormatVersion::V1);
    let ledger = ledger.property("write.metadata.compression-codec", "gzip").await?;
    drop(ledger.append(batches(&ledger, json!([[7]]))).await?);

    lake.create_view("shop.ids", schema("struct<id: long>")).sql("spark", "SELECT id FROM orders").await?;
    lake.catalog().update_namespace(UpdateNamespaceRequest::new("shop".parse()?).set("owner", "sales")).await
}

/// Reads all of it, and then goes on writing.
async fn check(folder: &Path) -> sastrugi::Result<()> {
    let lake = sastrugi::connect(folder).storage(storage(folder)).existing().await?;
    let namespaces: Vec<String> = lake.list_namespaces().await?.iter().map(Namespace::to_string).collect();
    assert_eq!(namespaces, ["old", "old.eu", "shop"]);
    assert_eq!(lake.list_tables("shop").await?, ["shop.kinds".parse()?, "shop.orders".parse()?]);
    assert_eq!(lake.catalog().namespace_properties(&"shop".parse()?).await?["owner"], "sales");
    let view = lake.load_view("shop.ids").await?;
    assert_eq!(view.metadata().current_version().sql("spark"), Some("SELECT id FROM orders"));

    let orders = lake.load_table("shop.orders").await?;
    let (wax, blank) = (json!([1, "2023-12-31", "wax", 2]), json!([3, "2024-02-29", null, null]));
    assert_eq!(rows(orders.scan()).await, json!([wax, blank]));
    assert_eq!(rows(orders.scan().reference("audit")).await, json!([[2, "2024-01-01", "tent", null], blank]));
    let loaded = json!([[1, "2023-12-31", "skis"], [2, "2024-01-01", "tent"], [3, "2024-02-29", null]]);
    assert_eq!(rows(orders.scan().reference("loaded")).await, loaded);
    assert_eq!(orders.metadata().statistics()[0].blobs()[0].properties()["ndv"], "2");
    let replay = orders.append(batches(&orders, json!([wax]))).commit_key("first load").await?;
    assert!(replay.last_commit().unwrap().was_skipped());

    let stored = |name| std::fs::read(folder.join(name)).unwrap();
    let mut planned = Vec::new();
    for task in serde_json::from_slice::<Vec<ScanTask>>(&stored("tasks.json")).unwrap() {
        planned.extend(TaskReader::new(storage(folder)).read(task).try_collect::<Vec<_>>().await?);
    }
    assert_eq!(as_json(&planned), json!([wax]));
    let orders = orders.append_files(serde_json::from_slice::<Vec<DataFile>>(&stored("files.json")).unwrap()).await?;

    let table = lake.load_table("shop.kinds").await?;
    let nulls = [vec![json!(12)], vec![Json::Null; kinds(12).len() - 1]].concat();
    let with_unit = |row: Vec<Json>, row_id: i64| Json::from([row, vec![json!("kg"), json!(row_id)]].concat());
    let expected = json!([with_unit(kinds(11), 1), with_unit(nulls, 2)]);
    assert_eq!(rows(table.scan().select(["*", "_row_id"])).await, expected);

    let ledger = lake.load_table("old.eu.ledger").await?;
    let (orders_now, ledger_now) = (json!([wax, blank, [4, "2025-01-01", "sled", 1]]), json!([[7]]));
    for (table, columns, expected) in
        [(orders, &["*"][..], orders_now), (table, &["*", "_row_id"], expected), (ledger, &["*"], ledger_now)]
    {
        assert_eq!(table.verify().deep().await?.findings(), [], "{table}");
        let table = table.compact().rewrite_all().await?.into_table().upgrade(FormatVersion::V3).await?.into_table();
        assert_eq!(rows(table.scan().select(columns.iter().copied())).await, expected, "{table}");
    }
    Ok(())
}

fn releases() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/releases")
}

fn copy(from: &Path, to: &Path) {
    std::fs::create_dir_all(to).unwrap();
    for entry in from.read_dir().unwrap().map(Result::unwrap) {
        match entry.path().is_dir() {
            true => copy(&entry.path(), &to.join(entry.file_name())),
            false => drop(std::fs::copy(entry.path(), to.join(entry.file_name())).unwrap()),
        }
    }
}

#[tokio::test]
async fn the_warehouse_of_every_release_opens_whole_and_takes_new_commits() {
    assert!(releases().join("0.1.0/catalog.db").exists());
    for release in releases().read_dir().unwrap().map(Result::unwrap) {
        let folder = tempfile::tempdir().unwrap();
        copy(&release.path(), folder.path());
        check(folder.path()).await.unwrap_or_else(|error| panic!("{:?}: {error}", release.file_name()));
    }
}

#[tokio::test]
async fn a_warehouse_written_now_holds_the_same() {
    let folder = tempfile::tempdir().unwrap();
    write(folder.path()).await.unwrap();
    check(folder.path()).await.unwrap();
}

#[tokio::test]
#[ignore = "adds this version's warehouse to the repository"]
async fn keep_a_warehouse() {
    let folder = releases().join(env!("CARGO_PKG_VERSION"));
    assert!(!folder.exists(), "what a release has stored is never written again");
    write(&folder).await.unwrap();
}
