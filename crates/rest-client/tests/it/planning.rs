use std::sync::Arc;

use arrow_array::{Int64Array, RecordBatch, StringArray};
use arrow_schema::DataType;
use futures::{StreamExt, TryStreamExt};
use parquet::arrow::{ArrowWriter, PARQUET_FIELD_ID_META_KEY};
use sastrugi_catalog::ScanPlanning::{Client, Server};
use sastrugi_catalog::{CreateTableRequest, Table};
use sastrugi_reader::TableScanExt;
use sastrugi_spec::ErrorKind::{CorruptFile, Unauthorized, Unavailable, Unsupported};
use sastrugi_spec::manifest::{DataFile, FileContent, ManifestContent, ManifestListWriter, ManifestWriter};
use sastrugi_spec::puffin::{DeletionVector, PuffinWriter};
use sastrugi_spec::table::{Operation, Snapshot, SnapshotRef, Summary};
use sastrugi_spec::update::TableUpdate;
use sastrugi_spec::{Field, FieldId, FileFormat, FormatVersion, ScanTask, Schema, Type};
use sastrugi_testkit::assert_error;
use sastrugi_testkit::rest::{Access, Answer, HttpFault, Planning, StandIn};
use sastrugi_testkit::suite;
use sastrugi_writer::{ChangeFiles, TableWriteExt};
use serde_json::{Value as Json, json};

use crate::fixture::*;

const PLAN: &str = "POST /plan";

fn reply(body: Json) -> [HttpFault; 1] {
    [HttpFault::Answer(Answer::json(200, &body))]
}

async fn only_task(table: &Table) -> ScanTask {
    table.scan().plan().await.unwrap().next().await.unwrap().unwrap()
}

#[tokio::test]
async fn server_that_demands_to_plan_gives_the_files_and_the_credentials_for_them() {
    let server = StandIn::builder().access(Access::VendedS3WithPlans).planning(Planning::Deferred);
    let server = server.table_config("scan-planning-mode", "server").start().await;
    let written = server.warehouse().create(partitioned("t").with_location("s3://lake/t")).await;
    drop(written.append(rows(0..6)).await.unwrap().append(rows(6..12)).await.unwrap());

    let table = load(&connect(&server, &[("s3.anonymous", "true")]).await, "t").await;
    let batches = table.scan().filter("id > 4").stream().await.unwrap();
    server.revoke_storage_credentials().await;
    assert_eq!(batches.try_fold(0, async |rows, batch| Ok(rows + batch.num_rows())).await.unwrap(), 7);
    assert!(last(&server, "GET /credentials").parameter("planId").is_some());
    assert_eq!(server.received("POST /tasks").len(), 5);
    assert!(server.received("GET .avro").is_empty() && server.received("DELETE").is_empty());
    assert_error(table.scan().planning(Client).count().await, Unsupported, "requires that the catalog plans");
}

#[tokio::test]
async fn credentials_of_a_plan_come_before_the_tables_signer() {
    let server = StandIn::builder().access(Access::VendedS3WithPlans).table_config("scan-planning-mode", "server");
    let server = server.table_config("s3.remote-signing-enabled", "true").start().await;
    let written = server.warehouse().create(request("t").with_location("s3://lake/t")).await;
    drop(written.append(rows(0..3)).await.unwrap());
    assert_eq!(ids(load(&connect(&server, &[]).await, "t").await.scan()).await, [0, 1, 2]);
    assert!(server.received("POST /sign").is_empty());
}

#[tokio::test]
async fn server_plans_only_when_asked_and_gives_the_same_rows() {
    let (server, catalog) = plain().await;
    let first = filled(&catalog).await;
    let table = first.append(rows(6..12)).await.unwrap();
    assert_eq!(ids(table.scan()).await.len(), 12);
    assert!(server.received(PLAN).is_empty());
    for filter in ["TRUE", "region <> 'north'", "region IS NULL OR id = 3", "id NOT IN (1, 2) AND _pos = 0", "id < 0"] {
        let scan = table.scan().filter(filter);
        assert_eq!(ids(scan.clone().planning(Server)).await, ids(scan).await, "{filter}");
    }
    let old = first.metadata().current_snapshot().unwrap().id();
    assert_eq!(table.scan().snapshot(old).limit(9).planning(Server).count().await.unwrap(), 6);
    assert_eq!(last(&server, PLAN).json()["min-rows-requested"], 9);
}

#[tokio::test]
async fn filter_that_is_sent_keeps_every_row_that_ours_keeps() {
    let (server, catalog) = plain().await;
    let columns = [("x", Type::Double), ("key", Type::Uuid), ("day", Type::Date)];
    let schema = Schema::new((1..).zip(columns).map(|(id, (name, ty))| Field::optional(id, name, ty))).unwrap();
    let table = suite::append(&create(&catalog, CreateTableRequest::new(name("t"), schema)).await).await.unwrap();
    let above = json!({ "type": "gt", "term": "x", "value": 1.5 });
    for (filter, sent) in [
        ("x > 1.5", json!({ "type": "or", "left": above, "right": { "type": "is-nan", "term": "x" } })),
        (
            "x = 0 AND day IN ('2024-01-31', '2024-02-01')",
            json!({ "type": "in", "term": "day", "values": ["2024-01-31", "2024-02-01"] }),
        ),
        ("x IS NULL OR key < '00000000-0000-0000-0000-000000000009'", Json::Null),
        ("_pos = 1", Json::Null),
    ] {
        server.inject(PLAN, reply(json!({ "status": "completed" })));
        table.scan().filter(filter).planning(Server).count().await.unwrap();
        assert_eq!(last(&server, PLAN).json()["filter"], sent, "{filter}");
    }
}

#[tokio::test]
async fn servers_residual_is_applied_and_one_that_cannot_be_is_an_error() {
    let id = json!({ "type": "reference", "id": 1 });
    let some_ids =
        json!({ "type": "in", "child": id, "values": { "type": "literals", "data-type": "long", "values": [0, 1] } });
    let by_function =
        json!({ "type": "eq", "left": { "type": "apply", "function": "f", "arguments": [] }, "right": 1 });
    for (residual, expected) in [
        (json!({ "type": "not-eq", "term": "region", "value": "north" }), Some(vec![1, 2, 4])),
        (json!({ "type": "not", "child": some_ids }), Some(vec![2, 3, 4])),
        (json!({ "type": "gt-eq", "left": id, "right": { "type": "literal", "value": 3 } }), Some(vec![3, 4])),
        (json!(false), Some(vec![])),
        (by_function, None),
    ] {
        let server = StandIn::builder().planning(Planning::Restricted(residual)).start().await;
        let scan = filled(&connect(&server, &[]).await).await.scan().filter("id < 5").planning(Server);
        match expected {
            Some(expected) => assert_eq!(ids(scan).await, expected),
            None => assert_error(scan.count().await, Unsupported, "residual filter"),
        }
    }
}

/// Commits a deletion vector for the row at position 1, and the rows of `keys` as an equality delete file.
async fn with_deletes(table: &Table, keys: &ScanTask) -> Table {
    let (metadata, storage, data) = (table.metadata(), table.storage(), only_task(table).await);
    let (id, at) = (metadata.new_snapshot_id(), |file: &str| format!("{}/{file}", metadata.location()));
    let mut puffin = PuffinWriter::new();
    let blob = puffin.add_deletion_vector(data.path(), &DeletionVector::from_iter([1])).unwrap();
    let puffin = puffin.finish().unwrap().into_bytes();
    let vector = DataFile::builder(at("v.puffin"), FileFormat::Puffin).content(FileContent::PositionDeletes);
    let vector = vector.referenced_data_file(data.path()).content_range(blob.offset(), blob.length());
    let by_key = DataFile::builder(keys.path(), FileFormat::Parquet).content(FileContent::EqualityDeletes);

    let manifest = ManifestWriter::builder(FormatVersion::V3, metadata.current_schema(), metadata.default_spec());
    let mut manifest = manifest.content(ManifestContent::Deletes).build(at("m.avro"), id).unwrap();
    for (file, size) in [(vector, puffin.len() as u64), (by_key.equality_ids([FieldId(1)]), keys.file_size())] {
        manifest.add(&file.record_count(1).file_size(size).build().unwrap()).unwrap();
    }
    let (manifest, entry) = manifest.finish().unwrap();
    let earlier = table.manifests(metadata.current_snapshot().unwrap()).await.unwrap();
    let list = ManifestListWriter::new(FormatVersion::V3, id).sequence_number(2).first_row_id(metadata.next_row_id());
    let list = list.write(earlier.iter().chain([&entry])).unwrap().into_parts().0;
    for (file, bytes) in [("v.puffin", puffin), ("m.avro", manifest), ("list.avro", list)] {
        storage.write(&at(file), bytes.into()).await.unwrap();
    }
    let snapshot = Snapshot::builder(id, at("list.avro"), Summary::new(Operation::Delete)).sequence_number(2);
    let snapshot = snapshot.row_range(metadata.next_row_id().unwrap(), 0).build();
    let head = TableUpdate::SetSnapshotRef { name: "main".to_owned(), reference: SnapshotRef::branch(id) };
    suite::commit(table, vec![TableUpdate::AddSnapshot { snapshot }, head]).await.unwrap()
}

#[tokio::test]
async fn deletes_apply_to_the_files_that_refer_to_them_and_to_no_others() {
    let (_server, catalog) = plain().await;
    let keys = only_task(&create(&catalog, request("keys")).await.append(rows(3..4)).await.unwrap()).await;
    let table = create(&catalog, request("t").with_format_version(FormatVersion::V3)).await;
    let table = with_deletes(&table.append(rows(0..5)).await.unwrap(), &keys).await;
    let scan = table.append(rows(3..4)).await.unwrap().scan().planning(Server);
    assert_eq!(ids(scan.clone()).await, [0, 2, 3, 4]);
    assert_eq!(ids(scan.clone().filter("_row_id >= 3")).await, [3, 4]);
    assert_eq!(scan.clone().count().await.unwrap(), 4);
    assert_error(scan.select(["_last_updated_sequence_number"]).collect().await, Unsupported, "the catalog plans");
}

async fn position_delete_file(table: &Table, name: &str, mut deleted: Vec<(&str, i64)>) -> DataFile {
    deleted.sort_unstable();
    let field = |name, ty, id: FieldId| {
        let id = [(PARQUET_FIELD_ID_META_KEY.to_owned(), id.0.to_string())];
        arrow_schema::Field::new(name, ty, false).with_metadata(id.into())
    };
    let schema = Arc::new(arrow_schema::Schema::new(vec![
        field("file_path", DataType::Utf8, FieldId::DELETE_FILE_PATH),
        field("pos", DataType::Int64, FieldId::DELETE_POS),
    ]));
    let paths = Arc::new(StringArray::from_iter_values(deleted.iter().map(|row| row.0)));
    let positions = Arc::new(Int64Array::from_iter_values(deleted.iter().map(|row| row.1)));
    let mut writer = ArrowWriter::try_new(Vec::new(), schema.clone(), None).unwrap();
    writer.write(&RecordBatch::try_new(schema, vec![paths, positions]).unwrap()).unwrap();
    let (bytes, location) = (writer.into_inner().unwrap(), format!("{}/{name}", table.metadata().location()));
    let file = DataFile::builder(&location, FileFormat::Parquet).content(FileContent::PositionDeletes);
    let file = file.record_count(deleted.len() as u64).file_size(bytes.len() as u64).build().unwrap();
    table.storage().write(&location, bytes.into()).await.unwrap();
    file
}

#[tokio::test]
async fn shared_position_delete_file_removes_from_each_data_file_only_its_own_positions() {
    let (server, catalog) = plain().await;
    let table = create(&catalog, request("t")).await.append(rows(0..4)).await.unwrap();
    let table = table.append(rows(10..14)).await.unwrap().append(rows(20..24)).await.unwrap();
    let file_with = async |filter| table.scan().filter(filter).plan().await.unwrap().next().await.unwrap().unwrap();
    let (first, second) = (file_with("id = 0").await, file_with("id = 10").await);
    let shared = position_delete_file(&table, "shared.parquet", vec![(first.path(), 1), (second.path(), 2)]).await;
    let single = position_delete_file(&table, "single.parquet", vec![(first.path(), 1), (first.path(), 3)]).await;
    let scan = ChangeFiles::new(&table).add([shared, single]).await.unwrap().scan().planning(Server);

    assert_eq!(ids(scan.clone()).await, [0, 2, 10, 11, 13, 20, 21, 22, 23]);
    assert_eq!(ids(scan.clone().filter("id > 1 AND id < 20")).await, [2, 10, 11, 13]);
    assert_eq!(scan.count().await.unwrap(), 9);
    assert_eq!(server.received(PLAN).len(), 3);
}

#[tokio::test]
async fn files_in_the_older_spelling_are_read_and_a_dangling_delete_is_an_error() {
    let (server, catalog) = plain().await;
    let table = create(&catalog, partitioned("t")).await.append(rows(0..1)).await.unwrap();
    let task = only_task(&table).await;
    let file = json!({
        "content": "DATA", "file-path": task.path(), "file-format": "PARQUET", "spec-id": 0,
        "partition": { "1000": "north" }, "file-size-in-bytes": task.file_size(), "record-count": 1,
    });
    let plan = |deletes| {
        let task = json!({ "data-file": file, "delete-file-references": deletes });
        json!({ "plan-status": "completed", "file-scan-tasks": [task] })
    };
    let scan = table.scan().filter("region = 'north'").planning(Server);
    server.inject(PLAN, reply(plan(json!([]))));
    assert_eq!(ids(scan.clone()).await, [0]);
    server.inject(PLAN, reply(plan(json!([0]))));
    assert_error(scan.count().await, CorruptFile, "lacks its delete file 0");
}

#[tokio::test]
async fn plan_that_fails_or_loops_is_an_error_and_not_an_empty_scan() {
    let (server, catalog) = plain().await;
    let scan = filled(&catalog).await.scan().planning(Server);
    server.inject("POST /tasks", reply(json!({ "plan-tasks": ["again"] })));
    for (body, kind, says) in [
        (
            json!({ "status": "failed", "error": { "message": "masked", "type": "Denied", "code": 403 } }),
            Unauthorized,
            "Denied: masked",
        ),
        (json!({ "status": "cancelled" }), Unavailable, "cancelled the plan"),
        (json!({}), Unavailable, "no known status"),
        (json!({ "status": "completed", "plan-tasks": ["again"] }), Unavailable, "repeated a plan task"),
    ] {
        server.inject(PLAN, reply(body));
        assert_error(scan.clone().count().await, kind, says);
    }
    let error = json!({ "message": "gone", "code": 500 });
    for piece in [json!({ "error": error }), json!({ "status": "failed", "error": error })] {
        server.inject(PLAN, reply(json!({ "status": "completed", "plan-tasks": ["one"] })));
        server.inject("POST /tasks", reply(piece));
        assert_error(scan.clone().count().await, Unavailable, "gone");
    }
    server.inject(PLAN, [HttpFault::Status(404)]);
    assert_error(scan.count().await, Unsupported, "/plan: 404");
}

#[tokio::test]
async fn plan_that_is_dropped_or_late_is_cancelled() {
    let server = StandIn::builder().planning(Planning::Deferred).start().await;
    drop(only_task(&filled(&connect(&server, &[("scan-planning-mode", "server")]).await).await).await);
    eventually(&server, |request| request.is("DELETE") && request.path.contains("/plan/plan%2F")).await;

    let table = load(&connect(&server, &[("rest-scan-planning.poll-timeout-ms", "2000")]).await, "t").await;
    server.inject(PLAN, reply(json!({ "status": "submitted", "plan-id": "slow" })));
    server.inject("GET /slow", [HttpFault::Hang]);
    assert_error(table.scan().planning(Server).count().await, Unavailable, "did not plan the scan within 2s");
    eventually(&server, |request| request.is("DELETE /slow")).await;
}
