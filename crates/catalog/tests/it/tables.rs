use sastrugi_catalog::internal::{CommitFacts, with_last_commit};
use sastrugi_catalog::{CommitRequest, RegisterRequest, Table};
use sastrugi_spec::ErrorKind::{CommitStateUnknown, Conflict, Unavailable, Unsupported};
use sastrugi_spec::table::TableMetadata;
use sastrugi_testkit::suite::{append, append_updates};
use sastrugi_testkit::{CommitFault, FaultyCatalog, Warehouse, assert_error};

use crate::schema;

#[tokio::test]
async fn commit_is_sent_once_and_its_outcome_passed_on() {
    for (fault, kind, applied) in [
        (CommitFault::Refuse(Unavailable), Unavailable, 0),
        (CommitFault::LoseRequest, CommitStateUnknown, 0),
        (CommitFault::LoseReply, CommitStateUnknown, 1),
        (CommitFault::SendTwice, Conflict, 1),
    ] {
        let warehouse = Warehouse::new().await;
        let catalog = FaultyCatalog::new(warehouse.catalog());
        let table = Table::create(catalog.clone(), warehouse.request("t", schema())).await.unwrap();
        catalog.inject([fault]);
        assert_error(append(&table).await, kind, "");
        assert_eq!((catalog.commits().len(), warehouse.load("t").await.metadata().snapshots().len()), (1, applied));
    }
}

#[tokio::test]
async fn commit_of_unknown_outcome_can_land_after_a_refresh() {
    let warehouse = Warehouse::new().await;
    let catalog = FaultyCatalog::new(warehouse.catalog());
    let table = Table::create(catalog.clone(), warehouse.request("t", schema())).await.unwrap();
    catalog.inject([CommitFault::Delay]);
    assert_error(append(&table).await, CommitStateUnknown, "");
    catalog.fail_loads(1);
    assert_error(table.refresh().await, Unavailable, "");
    assert!(table.refresh().await.unwrap().metadata().snapshots().is_empty());
    catalog.deliver_delayed().await.remove(0).unwrap();
    assert_eq!(table.refresh().await.unwrap().metadata().snapshots().len(), 1);
}

#[tokio::test]
async fn encrypted_table_loads_and_commits_refuse_it_by_name() {
    let warehouse = Warehouse::new().await;
    let plain =
        TableMetadata::builder("memory://t", schema()).properties([("encryption.key-id", "k")]).build().unwrap();
    let (encrypted, file) = (plain.apply(&append_updates(&plain)).unwrap(), "memory://t/metadata/v1.metadata.json");
    warehouse.storage().write(file, encrypted.to_bytes().unwrap().into()).await.unwrap();
    warehouse.catalog().register_table(RegisterRequest::new(warehouse.name("t"), file)).await.unwrap();

    let table = warehouse.load("t").await;
    assert_error(append(&table).await, Unsupported, "cannot write to db.t: the table is encrypted");
    assert_error(table.manifests(table.metadata().current_snapshot().unwrap()).await, Unsupported, "encrypted");
    let direct = CommitRequest::new(warehouse.name("t"), Vec::new(), append_updates(&encrypted));
    assert_error(warehouse.catalog().commit_table(direct).await, Unsupported, "encrypted");
}

#[tokio::test]
async fn last_commit_belongs_to_one_version() {
    let warehouse = Warehouse::new().await;
    let table = warehouse.create(warehouse.request("t", schema())).await;
    let table = with_last_commit(table, CommitFacts { rows_added: 7, attempts: 2, ..CommitFacts::default() });
    assert_eq!(table.clone().last_commit().map(|commit| (commit.rows_added(), commit.attempts())), Some((7, 2)));
    assert_eq!(table.refresh().await.unwrap().last_commit(), None);
}
