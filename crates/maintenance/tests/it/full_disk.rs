//! Storage that takes no more files, from each write of each operation on.

use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, RecordBatch, StringArray};
use futures::FutureExt;
use futures::future::BoxFuture;
use sastrugi_catalog::Table;
use sastrugi_maintenance::TableMaintenanceExt;
use sastrugi_spec::ErrorKind::Unavailable;
use sastrugi_spec::{Field, FormatVersion, Result, Schema, Type};
use sastrugi_testkit::{Effect, Fault, FaultyStore, Verb, Warehouse, assert_error};
use sastrugi_writer::TableWriteExt;

use crate::fixture::{Fixture, assert_sound, column, ids, orphans};

const NO_SPACE: &str = "No space left on device";

type Operation = fn(Table) -> BoxFuture<'static, Result<()>>;

const OPERATIONS: [(&str, Operation); 10] = [
    ("append", |table| async move { table.append([ids(18..35)]).await.map(drop) }.boxed()),
    ("overwrite", |table| async move { table.overwrite([ids([3])]).filter("id < 4").await.map(drop) }.boxed()),
    ("delete", |table| async move { table.delete("id IN (3, 13)").await.map(drop) }.boxed()),
    ("update", |table| async move { table.update("id = 3").set("id", 33).await.map(drop) }.boxed()),
    ("merge", |table| async move { table.merge([ids([3, 40])], ["id"]).await.map(drop) }.boxed()),
    ("compact", |table| async move { table.compact().await.map(drop) }.boxed()),
    ("rewrite manifests", |table| async move { table.rewrite_manifests().await.map(drop) }.boxed()),
    ("rewrite deletes", |table| async move { table.rewrite_deletes().await.map(drop) }.boxed()),
    ("analyze", |table| async move { table.analyze().await.map(drop) }.boxed()),
    ("upgrade", |table| async move { table.upgrade(FormatVersion::V3).await.map(drop) }.boxed()),
];

#[tokio::test(start_paused = true)]
async fn an_operation_that_runs_out_of_space_changes_no_row_and_leaves_no_orphan() {
    for (name, operation) in OPERATIONS {
        let faults = FaultyStore::new();
        let fixture = Fixture::with_deletes_in(Warehouse::with_storage(faults.storage()).await, "partition").await;
        let (rows, mut table) = (column(&fixture.table, "main", "id").await, fixture.table.clone());
        for room in 0.. {
            faults.inject(Fault::new(Verb::Put, Effect::NoSpace).after(room));
            let outcome = operation(table).await;
            faults.heal();
            table = fixture.warehouse.load("t").await;
            assert_sound(&table).await;
            if outcome.is_ok() {
                assert!(room > 1 && table.metadata_location() != fixture.table.metadata_location(), "{name}");
                break;
            }
            assert_error(outcome, Unavailable, NO_SPACE);
            assert_eq!(column(&table, "main", "id").await, rows, "{name} with room for {room} files");
            // A compaction keeps the groups that it has committed.
            assert_eq!(fixture.orphans().await, [].into(), "{name} with room for {room} files");
        }
    }
}

/// The table `t` with the id 0, whose files are as large as their rows.
pub(crate) async fn uncompressed_table(warehouse: &Warehouse) -> Table {
    let schema = Schema::new([Field::required(1, "id", Type::Long), Field::optional(2, "text", Type::String)]).unwrap();
    let request = warehouse.request("t", schema).with_property("write.parquet.compression-codec", "uncompressed");
    warehouse.create(request).await.append([ids([0])]).await.unwrap()
}

/// Rows of 64 KiB each, with ids from 1.
pub(crate) fn large_rows(count: i64) -> RecordBatch {
    let texts = StringArray::from_iter_values((1..=count).map(|id| format!("{id:08}").repeat(8 << 10)));
    let ids: ArrayRef = Arc::new(Int64Array::from_iter_values(1..=count));
    RecordBatch::try_from_iter([("id", ids), ("text", Arc::new(texts))]).unwrap()
}

#[tokio::test(start_paused = true)]
async fn an_upload_that_runs_out_of_space_at_any_part_leaves_none() {
    let faults = FaultyStore::new();
    let warehouse = Warehouse::with_storage(faults.storage()).await;
    // Two whole parts and a short one.
    let (table, rows) = (uncompressed_table(&warehouse).await, large_rows(270));
    let parts = (0..3).map(|room| (Verb::PutPart, room));
    for (verb, room) in parts.chain([(Verb::BeginUpload, 0), (Verb::CompleteUpload, 0)]) {
        faults.inject(Fault::new(verb, Effect::NoSpace).after(room));
        assert_error(table.append([rows.clone()]).await, Unavailable, NO_SPACE);
        faults.heal();
        assert_eq!(orphans(&warehouse).await, [].into(), "{verb:?} {room}");
    }
    assert_eq!(column(&table.append([rows]).await.unwrap(), "main", "id").await, Vec::from_iter(0..=270));
}
