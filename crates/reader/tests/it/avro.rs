//! Avro data and delete files.

use std::num::NonZeroU64;

use arrow_array::RecordBatch;
use futures::TryStreamExt;
use sastrugi_avro::{Codec, Encoder, Header, Writer};
use sastrugi_reader::{Scan, TaskReader};
use sastrugi_spec::manifest::{DataFile, FileContent};
use sastrugi_spec::{Error, ErrorKind, FieldId, FileFormat, FormatVersion, NameMapping, ScanTask, Schema, Value};
use serde_json::{Value as Json, json};

use crate::fixture::{Fixture, Row, first_column, ids, numbered, on_disk, read, rows, rows_of, schema};

/// A record of `(id, name, type)`. An id of 0 leaves the id out.
fn record(name: &str, fields: &[(i32, &str, Json)]) -> Json {
    let field =
        |(id, name, ty): &(i32, &str, Json)| json!({"name": name, "type": ty, "field-id": (*id != 0).then_some(id)});
    json!({"type": "record", "name": name, "fields": fields.iter().map(field).collect::<Vec<_>>()})
}

fn logical(ty: &str, name: &str) -> Json {
    json!({"type": ty, "logicalType": name})
}

fn file_of(schema: &Json, codec: Codec, rows: i64, block_rows: i64, write: impl Fn(&mut Encoder, i64)) -> Vec<u8> {
    let schema = schema.to_string();
    let mut writer = Writer::new(&schema, codec, []).unwrap();
    for row in 0..rows {
        writer.append(|record| write(record, row)).unwrap();
        if (row + 1) % block_rows == 0 {
            writer.end_block().unwrap();
        }
    }
    writer.finish().unwrap()
}

/// Rows of their own number, and of `padding` bytes.
fn numbers(codec: Codec, rows: i64, block_rows: i64, padding: usize) -> Vec<u8> {
    let schema = record("r", &[(1, "id", json!("long")), (2, "padding", json!("bytes"))]);
    file_of(&schema, codec, rows, block_rows, |record, row| {
        record.long(row);
        record.bytes(&vec![7; padding]);
    })
}

async fn table(schema: Schema, bytes: Vec<u8>, rows: usize) -> (Fixture, DataFile) {
    let mut fixture = Fixture::with(schema, FormatVersion::V3, "").await;
    let file = fixture.add(fixture.file(FileFormat::Avro, bytes, rows).await).await;
    (fixture, file)
}

async fn failure(scan: Scan) -> Error {
    scan.collect().await.unwrap_err()
}

async fn splits(scan: Scan, size: u64) -> Vec<ScanTask> {
    let task = scan.plan().await.unwrap().try_next().await.unwrap().unwrap();
    task.split(NonZeroU64::new(size).unwrap()).collect()
}

async fn read_all(reader: &TaskReader, tasks: &[ScanTask]) -> Result<Vec<Row>, Error> {
    let mut batches: Vec<RecordBatch> = Vec::new();
    for task in tasks {
        batches.extend(reader.read(task.clone()).try_collect::<Vec<_>>().await?);
    }
    Ok(rows_of(&batches, tasks[0].projection()))
}

type Encode = fn(&mut Encoder);

/// The Iceberg type, the Avro type, how one value is encoded, and its text.
type Case = (&'static str, Json, Encode, &'static str);

/// Reads a row of the cases' values and a row of nulls, whole and one column at a time.
async fn check_cases(cases: &[Case]) {
    let names: Vec<String> = (0..cases.len()).map(|index| format!("c{index}")).collect();
    let columns: Vec<String> = cases.iter().zip(&names).map(|(case, name)| format!("{name} {}", case.0)).collect();
    let fields: Vec<_> = cases
        .iter()
        .zip(&names)
        .zip(1..)
        .map(|((case, name), id)| (id, name.as_str(), json!(["null", case.1])))
        .collect();
    let bytes = file_of(&record("r", &fields), Codec::Null, 2, 2, |record, row| {
        cases.iter().for_each(|case| record.optional((row == 0).then_some(()), |value, ()| case.2(value)));
    });
    let (fixture, _) = table(schema(&columns.join(", ")), bytes, 2).await;
    let values: Row = cases.iter().map(|case| Some(Value::parse(case.3, &case.0.parse().unwrap()).unwrap())).collect();
    assert_eq!(rows(fixture.scan()).await, [values.clone(), vec![None; cases.len()]]);
    for (name, value) in names.iter().zip(values) {
        assert_eq!(rows(fixture.scan().select([name.as_str()])).await, [vec![value], vec![None]]);
    }
}

const UUID: &str = "f79c3e09-677c-4bbd-a479-3f349cb785e7";

#[tokio::test]
async fn every_primitive_type_of_the_spec_is_read() {
    let utc = |name| json!({"type": "long", "logicalType": name, "adjust-to-utc": true});
    let decimal =
        json!({"type": "fixed", "name": "d", "size": 4, "logicalType": "decimal", "precision": 9, "scale": 2});
    let uuid = json!({"type": "fixed", "name": "u", "size": 16, "logicalType": "uuid"});
    check_cases(&[
        ("boolean", json!("boolean"), |out| out.boolean(true), "true"),
        ("int", json!("int"), |out| out.int(i32::MIN), "-2147483648"),
        ("long", json!("long"), |out| out.long(i64::MAX), "9223372036854775807"),
        ("float", json!("float"), |out| out.float(1.5), "1.5"),
        ("double", json!("double"), |out| out.double(-2.25), "-2.25"),
        ("decimal(9,2)", decimal, |out| out.fixed(&(-1420i32).to_be_bytes()), "-14.20"),
        ("date", logical("int", "date"), |out| out.int(-1), "1969-12-31"),
        ("time", logical("long", "time-micros"), |out| out.long(1), "00:00:00.000001"),
        ("timestamp", logical("long", "timestamp-micros"), |out| out.long(-1), "1969-12-31T23:59:59.999999"),
        ("timestamptz", utc("timestamp-micros"), |out| out.long(1), "1970-01-01T00:00:00.000001Z"),
        ("timestamp_ns", logical("long", "timestamp-nanos"), |out| out.long(-1), "1969-12-31T23:59:59.999999999"),
        ("timestamptz_ns", utc("timestamp-nanos"), |out| out.long(1), "1970-01-01T00:00:00.000000001Z"),
        ("string", json!("string"), |out| out.string("größe"), "größe"),
        ("uuid", uuid, |out| out.fixed(UUID.parse::<uuid::Uuid>().unwrap().as_bytes()), UUID),
        ("fixed[2]", json!({"type": "fixed", "name": "f", "size": 2}), |out| out.fixed(&[1, 0xff]), "01ff"),
        ("binary", json!("bytes"), |out| out.bytes(&[0, 0xfe]), "00fe"),
    ])
    .await;
}

#[tokio::test]
async fn types_of_other_writers_and_of_older_schemas_become_the_tables() {
    let decimal = json!({"type": "bytes", "logicalType": "decimal", "precision": 4, "scale": 1});
    check_cases(&[
        ("string", json!({"type": "enum", "name": "e", "symbols": ["LOW", "HIGH"]}), |out| out.int(1), "HIGH"),
        ("uuid", logical("string", "uuid"), |out| out.string(UUID), UUID),
        ("string", logical("string", "uuid"), |out| out.string(UUID), UUID),
        ("string", logical("string", "varchar"), |out| out.string("hive"), "hive"),
        ("time", logical("int", "time-millis"), |out| out.int(1), "00:00:00.001"),
        (
            "timestamptz",
            logical("long", "timestamp-millis"),
            |out| out.long(253_402_214_400_000),
            "9999-12-31T00:00:00Z",
        ),
        ("timestamp", logical("long", "local-timestamp-millis"), |out| out.long(-1), "1969-12-31T23:59:59.999"),
        ("decimal(20,1)", decimal, |out| out.bytes(&[0xff]), "-0.1"),
        ("long", json!("int"), |out| out.int(-7), "-7"),
        ("double", json!("float"), |out| out.float(0.5), "0.5"),
        ("timestamp", logical("int", "date"), |out| out.int(1), "1970-01-02T00:00:00"),
    ])
    .await;
}

/// A struct, a list of structs, both kinds of map, and a column that the table never had.
fn nested_file(has_ids: bool) -> Vec<u8> {
    let id = |id: i32| if has_ids { id } else { 0 };
    let attribute = |id: i32| has_ids.then_some(id);
    let point = record("p", &[(id(6), "y", json!(["string", "null"])), (id(5), "x", json!("int"))]);
    let item = record("i", &[(id(8), "a", json!("string")), (id(9), "b", json!("long"))]);
    let entry = record("k", &[(id(10), "key", json!("int")), (id(11), "value", json!(["null", "string"]))]);
    let fields = [
        (id(99), "mixed", json!(["null", "int", "string"])),
        (id(1), "point", json!(["null", point])),
        (id(2), "items", json!({"type": "array", "items": ["null", item], "element-id": attribute(7)})),
        (id(3), "by_int", json!({"type": "array", "logicalType": "map", "items": entry})),
        (
            id(4),
            "by_text",
            json!({"type": "map", "values": "long", "key-id": attribute(12), "value-id": attribute(13)}),
        ),
    ];
    file_of(&record("r", &fields), Codec::Snappy, 2, 2, |out, row| {
        out.long(2);
        out.string("passed over");
        out.optional((row == 0).then_some(()), |out, ()| {
            out.long(0);
            out.string("up");
            out.int(3);
        });
        let count = if row == 0 { 2 } else { 0 };
        out.items([Some(5), None].into_iter().take(count), |out, item| {
            out.optional(item, |out, b| {
                out.string("first");
                out.long(b);
            });
        });
        out.items([(1, Some("one")), (2, None)].into_iter().take(count), |out, (key, value)| {
            out.int(key);
            out.optional(value, Encoder::string);
        });
        out.items([row], |out, value| {
            out.string("row");
            out.long(value);
        });
    })
}

fn field(id: i32, name: &str, ty: Json) -> Json {
    json!({"id": id, "name": name, "required": false, "type": ty})
}

fn nested_schema() -> Schema {
    let item = json!({"type": "struct", "fields": [field(8, "a", json!("string")), field(9, "b", json!("long"))]});
    let map = |id: i32, key, value| json!({"type": "map", "key-id": id, "key": key, "value-id": id + 1, "value": value, "value-required": false});
    serde_json::from_value(json!({"type": "struct", "fields": [
        field(1, "point", json!({"type": "struct", "fields": [field(5, "x", json!("int")), field(6, "y", json!("string"))]})),
        field(2, "items", json!({"type": "list", "element-id": 7, "element": item, "element-required": false})),
        field(3, "by_int", map(10, "int", "string")),
        field(4, "by_text", map(12, "string", "long")),
    ]}))
    .unwrap()
}

fn structure(fields: Vec<(i32, Option<Value>)>) -> Option<Value> {
    Some(Value::Struct(fields.into_iter().map(|(id, value)| (FieldId(id), value)).collect()))
}

#[tokio::test]
async fn nested_values_are_read_by_id_or_through_the_name_mapping() {
    for has_ids in [true, false] {
        let (mut fixture, _) = table(nested_schema(), nested_file(has_ids), 2).await;
        if !has_ids {
            let mapping = serde_json::to_string(&NameMapping::from_schema(&nested_schema())).unwrap();
            fixture.set_property("schema.name-mapping.default", &mapping).await;
        }
        let by_text = |row: i64| Some(Value::Map(vec![("row".into(), Some(row.into()))]));
        let first = vec![
            structure(vec![(5, Some(3.into())), (6, Some("up".into()))]),
            Some(Value::List(vec![structure(vec![(8, Some("first".into())), (9, Some(5i64.into()))]), None])),
            Some(Value::Map(vec![(1.into(), Some("one".into())), (2.into(), None)])),
            by_text(0),
        ];
        let second = vec![None, Some(Value::List(vec![])), Some(Value::Map(vec![])), by_text(1)];
        assert_eq!(rows(fixture.scan()).await, [first, second]);
        assert_eq!(rows(fixture.scan().select(["by_text"]).filter("point.x is null")).await, [[by_text(1)]]);
        assert_eq!(rows(fixture.scan().select(["point.x"])).await, [[structure(vec![(5, Some(3.into()))])], [None]]);
    }
}

#[tokio::test]
async fn variant_geometry_and_unknown_are_read() {
    let mut variant = record("v", &[(0, "metadata", json!("bytes")), (0, "value", json!("bytes"))]);
    variant["logicalType"] = json!("variant");
    let fields = [(1, "v", json!(["null", variant])), (2, "g", json!("bytes")), (3, "u", json!("null"))];
    let point = [&[1u8, 1, 0, 0, 0][..], &[0; 16]].concat();
    let bytes = file_of(&record("r", &fields), Codec::Null, 2, 2, |out, row| {
        out.optional((row == 0).then_some(()), |out, ()| {
            out.bytes(&[1, 0, 0]);
            out.bytes(&[12, 42]);
        });
        out.bytes(&point);
    });
    let (fixture, _) = table(schema("v variant, g geometry, u unknown"), bytes, 2).await;
    let batch = fixture.scan().collect().await.unwrap().remove(0);
    let variants = arrow_array::cast::as_struct_array(batch.column(0));
    assert_eq!(arrow_array::cast::as_generic_binary_array::<i32>(variants.column(1)).value(0), [12, 42]);
    assert!(batch.column(0).is_null(1));
    assert_eq!(rows(fixture.scan().select(["g", "u"])).await, vec![vec![Some(Value::Binary(point)), None]; 2]);
}

#[tokio::test]
async fn a_value_that_does_not_fit_names_its_field() {
    let cases: [(&str, Json, Encode); 6] = [
        ("string", json!("string"), |out| out.bytes(&[0xff])),
        ("string", json!({"type": "enum", "name": "e", "symbols": ["A"]}), |out| out.int(1)),
        ("uuid", logical("string", "uuid"), |out| out.string("not one")),
        ("int", json!("int"), |out| out.long(1 << 40)),
        ("int", json!(["int", "string"]), |out| out.fixed(&[0, 0])),
        ("decimal(9,0)", json!({"type": "bytes", "logicalType": "decimal", "precision": 9}), |out| out.bytes(&[1; 17])),
    ];
    for (ty, stored, write) in cases {
        let bytes = file_of(&record("r", &[(1, "suspect", stored)]), Codec::Null, 1, 1, |out, _| write(out));
        let (fixture, file) = table(schema(&format!("suspect {ty}")), bytes, 1).await;
        let error = failure(fixture.scan()).await;
        assert_eq!((error.kind(), error.file()), (ErrorKind::CorruptFile, Some(file.path())));
        assert!(error.to_string().contains("suspect"), "{error}");
    }
}

#[tokio::test]
async fn batches_end_anywhere_in_a_block_with_every_codec() {
    for codec in [Codec::Null, Codec::Deflate, Codec::Snappy, Codec::Zstandard] {
        let (fixture, _) = table(schema("id long"), numbers(codec, 100, 30, 3), 100).await;
        for batch_size in [1, 7, 30, 64] {
            let scan = fixture.scan().batch_size(batch_size);
            assert_eq!(scan.clone().collect().await.unwrap().len(), 100usize.div_ceil(batch_size));
            assert_eq!(rows(scan.clone()).await, numbered(0..100));
            assert_eq!(rows(scan.select(["_pos"])).await, numbered(0..100));
        }
    }
}

#[tokio::test]
async fn batches_are_bounded_in_bytes_however_little_the_file_spends_on_them() {
    let long_symbol = json!({"type": "enum", "name": "e", "symbols": ["A".repeat(1 << 20)]});
    let bytes = file_of(&record("r", &[(1, "note", long_symbol)]), Codec::Null, 70, 70, |out, _| out.int(0));
    let (fixture, _) = table(schema("note string"), bytes, 70).await;
    let sizes: Vec<usize> = fixture.scan().collect().await.unwrap().iter().map(RecordBatch::num_rows).collect();
    assert_eq!(sizes, [32, 32, 6]);
}

#[tokio::test]
async fn splits_return_each_row_once_with_its_true_position() {
    let (fixture, file) = table(schema("id long"), numbers(Codec::Deflate, 60, 7, 2), 60).await;
    let reader = TaskReader::new(fixture.table.storage().clone());
    for size in [1, 16, 17, 100, file.file_size() - 1] {
        assert_eq!(read_all(&reader, &splits(fixture.scan(), size).await).await.unwrap(), numbered(0..60));
        let positions = splits(fixture.scan().select(["_pos"]), size).await;
        assert_eq!(read_all(&reader, &positions).await.unwrap(), numbered(0..60));
    }
}

#[tokio::test]
async fn a_large_file_is_fetched_in_windows() {
    let (fixture, file) = table(schema("id long"), numbers(Codec::Null, 1200, 1200, 10_000), 1200).await;
    let (all, metrics) = read(fixture.scan()).await;
    assert_eq!(all, numbered(0..1200));
    assert_eq!(metrics.bytes_read(), file.file_size());
    assert!(metrics.row_groups_read() > 5, "{metrics:?}");

    let (first, metrics) = read(fixture.scan().limit(3)).await;
    assert_eq!((first.len(), metrics.row_groups_read()), (3, 1));
    assert!(metrics.bytes_read() < 1 << 20, "{metrics:?}");

    let (reader, tasks) = (TaskReader::new(fixture.table.storage().clone()), splits(fixture.scan(), 3_000_000).await);
    assert_eq!(read_all(&reader, &tasks).await.unwrap(), numbered(0..1200));
    assert!(reader.metrics().bytes_read() < file.file_size() * 5 / 4, "{:?}", reader.metrics());
    let tasks = splits(fixture.scan().select(["_row_id"]), 3_000_000).await;
    assert_eq!(read_all(&reader, &tasks).await.unwrap(), numbered(0..1200));
}

#[tokio::test]
async fn a_block_may_be_longer_than_a_window() {
    let (fixture, _) = table(schema("id long"), numbers(Codec::Null, 2, 1, 5 << 20), 2).await;
    let reader = TaskReader::new(fixture.table.storage().clone());
    assert_eq!(ids(fixture.scan()).await, [0, 1]);
    assert_eq!(first_column(&read_all(&reader, &splits(fixture.scan(), 1 << 20).await).await.unwrap()), [0, 1]);
}

#[tokio::test]
async fn a_wrong_recorded_size_does_not_matter() {
    for (padding, recorded) in [(0, 5), (0, 1 << 30), (200_000, 5), (200_000, 700_000), (200_000, 1 << 30)] {
        let mut fixture = Fixture::new(schema("id long")).await;
        let file = fixture.file(FileFormat::Avro, numbers(Codec::Null, 10, 2, padding), 10).await;
        fixture.add(file.file_size(recorded)).await;
        assert_eq!(rows(fixture.scan()).await, numbered(0..10));
        let (reader, tasks) =
            (TaskReader::new(fixture.table.storage().clone()), splits(fixture.scan(), recorded / 3).await);
        assert_eq!(read_all(&reader, &tasks).await.unwrap(), numbered(0..10));
    }
}

#[tokio::test]
async fn a_file_cut_anywhere_is_an_error_whole_or_in_splits() {
    let bytes = numbers(Codec::Deflate, 12, 4, 0);
    let (fixture, file) = table(schema("id long"), bytes.clone(), 12).await;
    let (reader, tasks) = (TaskReader::new(fixture.table.storage().clone()), splits(fixture.scan(), 100).await);
    for length in 0..bytes.len() {
        std::fs::write(on_disk(file.path()), &bytes[..length]).unwrap();
        for error in [failure(fixture.scan()).await, read_all(&reader, &tasks).await.unwrap_err()] {
            assert_eq!((error.kind(), error.file()), (ErrorKind::CorruptFile, Some(file.path())), "{length}");
        }
    }
}

#[tokio::test]
async fn a_file_must_have_the_rows_that_its_manifest_records() {
    for recorded in [9, 11] {
        let (fixture, _) = table(schema("id long"), numbers(Codec::Null, 10, 3, 0), recorded).await;
        assert!(failure(fixture.scan()).await.to_string().contains("its manifest records"));
    }
}

#[tokio::test]
async fn a_split_checks_its_blocks_counts_though_it_reads_no_column() {
    let mut bytes = numbers(Codec::Null, 30, 10, 50);
    let first_count = Header::parse(&bytes).unwrap().size();
    bytes[first_count] -= 2;
    let (fixture, _) = table(schema("id long"), bytes, 30).await;
    let (reader, tasks) =
        (TaskReader::new(fixture.table.storage().clone()), splits(fixture.scan().select(["_file"]), 600).await);
    assert_eq!(read_all(&reader, &tasks).await.unwrap_err().kind(), ErrorKind::CorruptFile);
}

#[tokio::test]
async fn columns_with_no_ids_and_no_mapping_are_matched_by_name() {
    let stored = record("r", &[(0, "b", json!("long")), (0, "id", json!("long"))]);
    let bytes = file_of(&stored, Codec::Null, 1, 1, |out, _| [2, 1].into_iter().for_each(|value| out.long(value)));
    let (fixture, _) = table(schema("id long, absent long, b long"), bytes, 1).await;
    assert_eq!(rows(fixture.scan()).await, [[Some(Value::Long(1)), None, Some(Value::Long(2))]]);
}

#[tokio::test]
async fn damage_to_a_checksummed_block_never_goes_unnoticed() {
    let bytes = numbers(Codec::Snappy, 12, 4, 1);
    let (fixture, file) = table(schema("id long"), bytes.clone(), 12).await;
    for at in Header::parse(&bytes).unwrap().size()..bytes.len() {
        let mut damaged = bytes.clone();
        damaged[at] ^= 0x42;
        std::fs::write(on_disk(file.path()), damaged).unwrap();
        assert_eq!(failure(fixture.scan()).await.file(), Some(file.path()));
    }
}

#[tokio::test]
async fn delete_files_may_be_avro() {
    let mut fixture = Fixture::new(schema("id long")).await;
    let data = fixture.add(fixture.file(FileFormat::Avro, numbers(Codec::Deflate, 10, 3, 0), 10).await).await;
    let columns =
        [(FieldId::DELETE_FILE_PATH.0, "file_path", json!("string")), (FieldId::DELETE_POS.0, "pos", json!("long"))];
    let positions = file_of(&record("r", &columns), Codec::Null, 2, 1, |out, row| {
        out.string(data.path());
        out.long(4 + row * 5);
    });
    fixture.add(fixture.file(FileFormat::Avro, positions, 2).await.content(FileContent::PositionDeletes)).await;
    let keys = fixture.file(FileFormat::Avro, numbers(Codec::Null, 3, 2, 1), 3).await;
    fixture.add(keys.content(FileContent::EqualityDeletes).equality_ids([FieldId(1)])).await;

    assert_eq!(ids(fixture.scan()).await, [3, 5, 6, 7, 8]);
    let (reader, tasks) = (TaskReader::new(fixture.table.storage().clone()), splits(fixture.scan(), 20).await);
    assert_eq!(read_all(&reader, &tasks).await.unwrap(), numbered([3, 5, 6, 7, 8]));
}
