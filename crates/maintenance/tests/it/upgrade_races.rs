//! Upgrades against other writers, and against failures.

use std::time::Duration;

use sastrugi_catalog::Table;
use sastrugi_maintenance::{TableMaintenanceExt, UpgradeReport};
use sastrugi_spec::FormatVersion::{V2, V3};
use sastrugi_spec::Result;
use sastrugi_testkit::{CommitFault, Effect, Fault, FaultyStore, Verb, Warehouse};
use sastrugi_writer::TableWriteExt;

use crate::fixture::{Fixture, all_but, assert_upgraded, column, ids};

/// Upgrades, with `rival` committing just before the upgrade's first request arrives.
async fn race<F, T>(fixture: &Fixture, rival: impl FnOnce(Table) -> F) -> UpgradeReport
where
    F: IntoFuture<Output = Result<T>, IntoFuture: Send + 'static>,
{
    let rival = rival(fixture.warehouse.load("t").await).into_future();
    fixture.catalog.before_next_commit(async move { drop(rival.await.unwrap()) });
    let report = fixture.table.upgrade(V3).await.unwrap();
    assert_eq!(fixture.orphans().await, [].into());
    report
}

#[tokio::test(start_paused = true)]
async fn rows_appended_meanwhile_get_ids_too() {
    let fixture = Fixture::with_deletes("file").await;
    let report = race(&fixture, |table| table.append([ids([20])])).await;
    assert_upgraded(report.table(), "main", &[all_but(&[1, 2, 6, 11]), vec![20]].concat()).await;
    assert_eq!(report.table().last_commit().unwrap().attempts(), 2, "the plan was kept");
}

#[tokio::test(start_paused = true)]
async fn position_deletes_made_meanwhile_become_vectors_too() {
    // The file of 3 has deletes already, and that of 19 has none.
    for (granularity, id) in [("file", 3), ("file", 19), ("partition", 3), ("partition", 19)] {
        let fixture = Fixture::with_deletes(granularity).await;
        let report = race(&fixture, |table| table.delete(format!("id = {id}"))).await;
        assert_upgraded(report.table(), "main", &all_but(&[1, 2, 6, 11, id])).await;
    }
}

#[tokio::test(start_paused = true)]
async fn the_first_position_delete_of_a_table_is_noticed() {
    let mut fixture = Fixture::empty(Warehouse::new().await, V2, "file").await;
    fixture.table = fixture.table.append([ids(0..3)]).await.unwrap();
    assert_upgraded(race(&fixture, |table| table.delete("id = 1")).await.table(), "main", &[0, 2]).await;
}

#[tokio::test(start_paused = true)]
async fn a_file_rewritten_meanwhile_gets_no_vector() {
    let fixture = Fixture::with_deletes("partition").await;
    let report = race(&fixture, |table| table.update("id = 7").set("id", 1)).await;
    assert_upgraded(report.table(), "main", &all_but(&[2, 6, 7, 11])).await;
    assert_eq!(report.branches()[0].vectors_added(), 2);
}

#[tokio::test(start_paused = true)]
async fn of_two_upgrades_the_second_has_nothing_left_to_do() {
    let fixture = Fixture::with_deletes("file").await;
    let report = race(&fixture, |table| table.upgrade(V3)).await;
    assert!(!report.has_changes());
    assert_upgraded(report.table(), "main", &all_but(&[1, 2, 6, 11])).await;
}

#[tokio::test(start_paused = true)]
async fn branches_that_part_meanwhile_keep_their_own_rows() {
    for (moved, still) in [("main", "twin"), ("twin", "main")] {
        let fixture = Fixture::with_deletes("file").await;
        drop(fixture.table.update_refs().create_branch("twin", "main").await.unwrap());
        let report = race(&fixture, |table| table.append([ids([20])]).branch(moved)).await;
        assert_upgraded(report.table(), still, &all_but(&[1, 2, 6, 11])).await;
        assert_upgraded(report.table(), moved, &[all_but(&[1, 2, 6, 11]), vec![20]].concat()).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_branch_made_meanwhile_is_upgraded_and_one_dropped_stays_dropped() {
    let fixture = Fixture::with_deletes("file").await;
    let report = race(&fixture, |table| table.delete("id = 19").branch("new")).await;
    assert_upgraded(report.table(), "new", &all_but(&[1, 2, 6, 11, 19])).await;

    let fixture = Fixture::with_deletes("file").await;
    drop(fixture.table.append([ids([20])]).branch("old").await.unwrap());
    let report = race(&fixture, |table| table.update_refs().drop_branch("old")).await;
    assert_eq!(Vec::from_iter(report.table().metadata().refs().keys()), ["main"]);
}

#[tokio::test(start_paused = true)]
async fn a_writer_that_missed_the_upgrade_writes_a_vector() {
    let fixture = Fixture::with_deletes("file").await;
    fixture.table.upgrade(V3).await.unwrap();
    assert_upgraded(&fixture.table.delete("id = 3").await.unwrap(), "main", &all_but(&[1, 2, 3, 6, 11])).await;
}

#[tokio::test(start_paused = true)]
async fn a_lost_reply_upgrades_once() {
    let fixture = Fixture::with_deletes("file").await;
    fixture.catalog.inject([CommitFault::LoseReply]);
    let table = fixture.table.upgrade(V3).await.unwrap().into_table();
    assert_eq!(table.metadata().snapshots().len(), fixture.table.metadata().snapshots().len() + 1);
    assert_upgraded(&table, "main", &all_but(&[1, 2, 6, 11])).await;
}

#[tokio::test(start_paused = true)]
async fn a_failed_write_leaves_the_old_version_and_no_files() {
    for file in [".puffin", "-m", "snap-"] {
        let store = FaultyStore::new();
        let fixture = Fixture::with_deletes_in(Warehouse::with_storage(store.storage()).await, "file").await;
        store.inject(Fault::new(Verb::Put, Effect::Fail).on(file));
        fixture.table.upgrade(V3).await.unwrap_err();
        store.heal();
        // On a paused clock, this ends when the clean-up has.
        tokio::time::sleep(Duration::from_secs(3600)).await;
        let table = fixture.table.refresh().await.unwrap();
        assert_eq!(table.metadata(), fixture.table.metadata());
        assert_eq!(column(&table, "main", "id").await, all_but(&[1, 2, 6, 11]));
        assert_eq!(fixture.orphans().await, [].into());
    }
}
