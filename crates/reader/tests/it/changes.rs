//! Change feeds.

use std::sync::Arc;
use std::time::Duration;

use arrow_array::{ArrayRef, Int64Array, RecordBatch};
use arrow_cast::display::array_value_to_string;
use futures::TryStreamExt;
use sastrugi_catalog::Table;
use sastrugi_maintenance::TableMaintenanceExt;
use sastrugi_reader::{ChangeEvent, Changes, TableScanExt};
use sastrugi_spec::ErrorKind::{InvalidInput, NotFound};
use sastrugi_spec::FormatVersion::{self, V1, V2, V3};
use sastrugi_spec::{Field, Schema, SnapshotId, Type};
use sastrugi_testkit::{CountingStore, Verb, Warehouse, assert_error};
use sastrugi_writer::{TableWriteExt, UpsertWriter};

fn pairs(pairs: &[(i64, i64)]) -> RecordBatch {
    let column = |values: Vec<i64>| Arc::new(Int64Array::from(values)) as ArrayRef;
    let (ids, values) = pairs.iter().copied().unzip();
    RecordBatch::try_from_iter([("id", column(ids)), ("v", column(values))]).unwrap()
}

/// One file with the ids 1 to 3, whose values are all 0.
async fn start(warehouse: &Warehouse, version: FormatVersion, mode: &str) -> (Table, SnapshotId) {
    let schema = Schema::new([Field::required(1, "id", Type::Long), Field::optional(2, "v", Type::Long)]).unwrap();
    let modes = ["write.delete.mode", "write.update.mode"].map(|key| (key, mode));
    let table =
        warehouse.create(warehouse.request("t", schema).with_format_version(version).with_properties(modes)).await;
    let table = table.append([pairs(&[(1, 0), (2, 0), (3, 0)])]).await.unwrap();
    (table.clone(), head(&table))
}

fn head(table: &Table) -> SnapshotId {
    table.metadata().current_snapshot().unwrap().id()
}

/// Each row without its snapshot id.
fn lines(batch: &RecordBatch) -> Vec<String> {
    let columns = &batch.columns()[..batch.num_columns() - 1];
    let line =
        |row| columns.iter().map(|column| array_value_to_string(column, row).unwrap()).collect::<Vec<_>>().join(" ");
    (0..batch.num_rows()).map(line).collect()
}

async fn read(changes: Changes) -> Vec<String> {
    changes.collect().await.unwrap().iter().flat_map(lines).collect()
}

#[tokio::test]
async fn every_way_of_deleting_gives_the_same_changes_and_compaction_none() {
    for (version, mode) in [(V1, "copy-on-write"), (V3, "copy-on-write"), (V2, "merge-on-read"), (V3, "merge-on-read")]
    {
        let warehouse = Warehouse::new().await;
        let (table, first) = start(&warehouse, version, mode).await;
        let table = table.delete("id = 1").await.unwrap().update("id = 2").set("v", 5).await.unwrap();
        let table = table.compact().rewrite_all().await.unwrap().into_table().truncate().await.unwrap();
        let mut found = read(table.changes().after(first)).await;
        found[3..].sort();
        assert_eq!(
            found,
            ["1 0 DELETE 0", "2 0 DELETE 1", "2 5 INSERT 1", "2 5 DELETE 2", "3 0 DELETE 2"],
            "{version} {mode}"
        );
    }
}

#[tokio::test]
async fn an_equality_delete_shows_the_whole_row_once_and_not_one_that_was_gone() {
    let warehouse = Warehouse::new().await;
    let (table, _) = start(&warehouse, V2, "merge-on-read").await;
    let mut table = table.delete("id = 3").await.unwrap();
    let from = head(&table);
    for value in [7, 8] {
        let mut writer = UpsertWriter::new(&table, ["id"]).unwrap();
        writer.upsert(pairs(&[(1, value), (2, 0)])).await.unwrap();
        writer.delete(pairs(&[(3, 0)])).await.unwrap();
        table = writer.commit().await.unwrap();
    }
    let expected = ["1 0 UPDATE_BEFORE 0", "1 7 UPDATE_AFTER 0", "1 7 UPDATE_BEFORE 1", "1 8 UPDATE_AFTER 1"];
    assert_eq!(read(table.changes().after(from).with_updates_by(["id"])).await, expected);
}

#[tokio::test]
async fn lineage_pairs_an_update_of_the_key_and_identifier_fields_do_not() {
    let warehouse = Warehouse::new().await;
    let (table, first) = start(&warehouse, V3, "copy-on-write").await;
    let table = table.update("id = 2").set("id", 9).await.unwrap();
    let by_lineage = table.changes().after(first).with_updates().select(["id", "_row_id"]);
    assert_eq!(read(by_lineage).await, ["2 1 UPDATE_BEFORE 0", "9 1 UPDATE_AFTER 0"]);
    let table = table.update_schema().set_identifier_fields(["id"]).await.unwrap();
    assert_eq!(read(table.changes().after(first).with_updates()).await, ["2 0 DELETE 0", "9 0 INSERT 0"]);

    let old = Warehouse::new().await;
    assert_error(
        start(&old, V2, "copy-on-write").await.0.changes().with_updates().schema(),
        InvalidInput,
        "identifier fields",
    );
}

#[tokio::test]
async fn equal_rows_are_counted_and_a_change_to_an_unselected_column_shows() {
    let warehouse = Warehouse::new().await;
    let (table, _) = start(&warehouse, V2, "copy-on-write").await;
    let table = table.overwrite([pairs(&[(1, 0), (1, 0), (1, 0), (2, 0)])]).await.unwrap();
    let changes = table.overwrite([pairs(&[(1, 0), (2, 4)])]).await.unwrap().changes().after(head(&table));
    assert_eq!(read(changes.clone().select(["id"])).await, ["1 DELETE 0", "1 DELETE 0", "2 DELETE 0", "2 INSERT 0"]);
    assert_eq!(read(changes.filter("v > 0")).await, ["2 4 INSERT 0"]);
}

#[tokio::test]
async fn appends_alone_are_read_from_their_own_manifests() {
    let counter = CountingStore::new();
    let warehouse = Warehouse::with_storage(counter.storage()).await;
    let (table, first) = start(&warehouse, V2, "copy-on-write").await;
    let table = table.update("id = 1").set("v", 1).await.unwrap().append([pairs(&[(4, 0)])]).await.unwrap();
    let end = head(&table);
    drop(table.append([pairs(&[(5, 0)])]).await.unwrap());
    let table = warehouse.load("t").await;
    counter.reset();
    assert_eq!(read(table.changes().after(first).to(end).appends_only()).await, ["4 0 INSERT 1"]);
    assert_eq!((counter.count_on(Verb::Get, "-m"), counter.count_on(Verb::Get, ".parquet")), (1, 1));
}

#[tokio::test]
async fn a_start_that_is_expired_unrelated_or_beyond_a_gap_is_an_error() {
    let warehouse = Warehouse::new().await;
    let (table, first) = start(&warehouse, V2, "copy-on-write").await;
    let side = table.append([pairs(&[(8, 0)])]).branch("side").await.unwrap();
    let middle = side.append([pairs(&[(4, 0)])]).await.unwrap();
    let table = middle.append([pairs(&[(5, 0)])]).await.unwrap();
    let side = table.metadata().snapshot_by_ref("side").unwrap().id();
    assert_error(table.changes().after(side).stream().await, InvalidInput, "not an ancestor");
    assert_error(table.changes().after(head(&table)).to(first).stream().await, InvalidInput, "not an ancestor");
    assert_eq!(read(table.changes().after(head(&table))).await, [""; 0]);

    let table = table.expire().snapshot(head(&middle)).await.unwrap().into_table();
    assert_error(table.changes().after(head(&middle)).stream().await, NotFound, "has expired");
    assert_error(table.changes().after(first).stream().await, NotFound, "does not reach back");
    assert_eq!(read(table.changes()).await.len(), 5, "without a start, the oldest snapshot gives all its rows");
}

#[tokio::test(start_paused = true)]
async fn a_follower_gets_each_commit_once_with_its_position_and_fails_on_a_rollback() {
    let warehouse = Warehouse::new().await;
    let (mut table, first) = start(&warehouse, V2, "merge-on-read").await;
    let mut events = table.changes().after(first).follow(Duration::from_secs(1));
    assert!(tokio::time::timeout(Duration::from_secs(5), events.try_next()).await.is_err());
    for id in [1, 2] {
        table = table.delete(format!("id = {id}")).await.unwrap();
        let Some(ChangeEvent::Rows(rows)) = events.try_next().await.unwrap() else { panic!("no rows") };
        assert_eq!(lines(&rows), [format!("{id} 0 DELETE {}", id - 1)]);
        assert!(matches!(events.try_next().await.unwrap(), Some(ChangeEvent::Position(at)) if at == head(&table)));
    }
    drop(table.rollback(first).await.unwrap());
    assert_error(events.try_next().await, InvalidInput, "not an ancestor");
    assert!(events.try_next().await.unwrap().is_none());
}

#[tokio::test]
async fn rows_that_get_their_ids_as_they_are_copied_have_not_changed() {
    let warehouse = Warehouse::new().await;
    let (table, first) = start(&warehouse, V2, "copy-on-write").await;
    let upgrade = sastrugi_spec::update::TableUpdate::UpgradeFormatVersion { format_version: V3 };
    let table = sastrugi_writer::internal::commit_metadata(&table, move |_| Ok((vec![], vec![upgrade.clone()])));
    let table = table.await.unwrap().delete("id = 1").await.unwrap();
    assert_eq!(read(table.changes().after(first).with_updates()).await, ["1 0 DELETE 0"]);
}
