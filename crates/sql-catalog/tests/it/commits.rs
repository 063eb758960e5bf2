use std::sync::Arc;
use std::time::Duration;

use futures::future::try_join_all;
use sastrugi_catalog::{CommitRequest, RegisterRequest, Table};
use sastrugi_spec::ErrorKind::{CommitStateUnknown, InvalidInput, Unavailable};
use sastrugi_spec::table::TableMetadata;
use sastrugi_spec::update::TableUpdate;
use sastrugi_sql_catalog::SqlCatalog;
use sastrugi_testkit::suite::{append, append_updates, commit};
use sastrugi_testkit::{CountingStore, Effect, Fault, FaultyStore, Verb, Warehouse, assert_error};

use crate::{database, schema};

const KEEP_ONE: [(&str, &str); 2] =
    [("write.metadata.delete-after-commit.enabled", "true"), ("write.metadata.previous-versions-max", "1")];

#[tokio::test]
async fn commit_writes_one_file_and_reads_none() {
    let counter = CountingStore::new();
    let warehouse = Warehouse::with_storage(counter.storage()).await;
    let mut table = warehouse.create(warehouse.request("t", schema())).await;
    counter.reset();
    for _ in 0..20 {
        table = append(&table.refresh().await.unwrap()).await.unwrap();
    }
    assert_eq!((counter.requests().len(), counter.count(Verb::Put)), (20, 20));
    let unchanged = table.commit(Vec::new(), Vec::new()).await.unwrap();
    assert_eq!((unchanged.metadata_location(), counter.requests().len()), (table.metadata_location(), 20));
}

#[tokio::test]
async fn commit_whose_file_cannot_be_written_is_refused_and_leaves_nothing() {
    for effect in [Effect::Fail, Effect::LoseReply] {
        let faults = FaultyStore::new();
        let warehouse = Warehouse::with_storage(faults.storage()).await;
        let table = warehouse.create(warehouse.request("t", schema())).await;
        faults.inject(Fault::new(Verb::Put, effect));
        assert_error(append(&table).await, Unavailable, "cannot commit to db.t");
        assert_eq!(warehouse.load("t").await.metadata(), table.metadata());
        assert_eq!(warehouse.files().len(), 1);
    }
}

#[tokio::test]
async fn commit_that_cannot_get_the_lock_is_refused_and_leaves_nothing() {
    let warehouse = Warehouse::new().await;
    let catalog = SqlCatalog::builder(warehouse.path()).lock_timeout(Duration::ZERO).open().await.unwrap();
    let table = Table::create(Arc::new(catalog), warehouse.request("t", schema())).await.unwrap();
    // A writer stops the transaction at its start, and a reader at its very end.
    for lock in ["BEGIN IMMEDIATE", "BEGIN; SELECT count(*) FROM iceberg_tables"] {
        let other = database(warehouse.path());
        other.execute_batch(lock).unwrap();
        assert_error(append(&table).await, Unavailable, "lock");
        assert_eq!(warehouse.files().len(), 1);
    }
    assert_eq!(append(&table).await.unwrap().metadata().snapshots().len(), 1);
}

#[tokio::test]
async fn failure_while_the_database_commits_is_unknown_and_keeps_the_file() {
    let warehouse = Warehouse::new().await;
    let table = warehouse.create(warehouse.request("t", schema())).await;
    // A deferred constraint is the one failure of COMMIT itself that can be arranged.
    let fail_at_commit = "CREATE TABLE parent (id INTEGER PRIMARY KEY);
        CREATE TABLE child (id INTEGER REFERENCES parent DEFERRABLE INITIALLY DEFERRED);
        CREATE TRIGGER orphan AFTER UPDATE ON iceberg_tables BEGIN INSERT INTO child VALUES (1); END";
    database(warehouse.path()).execute_batch(fail_at_commit).unwrap();
    assert_error(append(&table).await, CommitStateUnknown, "may or may not");
    assert_eq!(warehouse.files().len(), 2);
}

#[tokio::test]
async fn failed_clean_up_does_not_fail_the_commit() {
    let faults = FaultyStore::new();
    let warehouse = Warehouse::with_storage(faults.storage()).await;
    let mut table = warehouse.create(warehouse.request("t", schema()).with_properties(KEEP_ONE)).await;
    for _ in 0..4 {
        table = append(&table).await.unwrap();
    }
    assert_eq!(warehouse.files().len(), 2);
    faults.inject(Fault::new(Verb::Delete, Effect::Fail));
    assert_eq!(append(&table).await.unwrap().metadata().snapshots().len(), 5);
    assert_eq!((faults.strikes(), warehouse.files().len()), (1, 3));
}

#[tokio::test]
async fn metadata_log_cannot_have_another_tables_file_deleted() {
    let warehouse = Warehouse::new().await;
    let bystander = warehouse.create(warehouse.request("bystander", schema())).await;
    let metadata = TableMetadata::builder("memory://t", schema()).properties(KEEP_ONE).build().unwrap();
    let metadata = metadata.next_version(bystander.metadata_location().unwrap(), &[]).unwrap();
    let file = metadata.new_file_location(1);
    warehouse.storage().write(&file, metadata.to_bytes().unwrap().into()).await.unwrap();
    warehouse.catalog().register_table(RegisterRequest::new(warehouse.name("t"), &file)).await.unwrap();
    let table = append(&warehouse.load("t").await).await.unwrap();
    assert_eq!(table.metadata().metadata_log()[0].path(), file);
    assert_eq!(warehouse.load("bystander").await.metadata(), bystander.metadata());
}

#[tokio::test]
async fn commits_that_lose_the_pointer_are_made_again_and_leave_no_file() {
    let warehouse = Warehouse::new().await;
    let table = warehouse.create(warehouse.request("t", schema())).await;
    let set = |n: usize| vec![TableUpdate::SetProperties { updates: [(n.to_string(), String::new())].into() }];
    try_join_all((0..8).map(|n| commit(&table, set(n)))).await.unwrap();
    assert_eq!(warehouse.load("t").await.metadata().properties().len(), 8);
    assert_eq!(warehouse.files().len(), 9);
}

#[tokio::test]
async fn commit_to_several_tables_is_undone_if_the_last_pointer_cannot_move() {
    let warehouse = Warehouse::new().await;
    let mut requests = Vec::new();
    for name in ["a", "b"] {
        let table = warehouse.create(warehouse.request(name, schema())).await;
        requests.push(CommitRequest::new(warehouse.name(name), Vec::new(), append_updates(table.metadata())));
    }
    let refuse_b = "CREATE TRIGGER refuse BEFORE UPDATE ON iceberg_tables WHEN old.table_name = 'b'
        BEGIN SELECT RAISE(ABORT, 'not b'); END";
    database(warehouse.path()).execute_batch(refuse_b).unwrap();
    assert_error(warehouse.catalog().commit_tables(requests.clone()).await, Unavailable, "not b");
    assert_eq!((warehouse.load("a").await.metadata().snapshots().len(), warehouse.files().len()), (0, 2));
    assert_error(warehouse.catalog().commit_tables(vec![requests[0].clone(); 2]).await, InvalidInput, "twice");
}
