//! Compaction against other writers.

use sastrugi_catalog::Table;
use sastrugi_maintenance::{CompactReport, TableMaintenanceExt};
use sastrugi_spec::FormatVersion::{self, V2, V3};
use sastrugi_testkit::{FaultyCatalog, Warehouse};
use sastrugi_writer::TableWriteExt;

use crate::fixture::{Fixture, assert_sound, column, head, orphans};
use crate::people::{MERGE_ON_READ, create, delete_by_key, people, rows};

async fn two_files(version: FormatVersion, spec: &str, granularity: &str) -> (Warehouse, Table) {
    let warehouse = Warehouse::new().await;
    let table = create(&warehouse, version, spec, &[MERGE_ON_READ[0], ("write.delete.granularity", granularity)]).await;
    let table = table.append([people(0..3)]).await.unwrap().append([people(3..6)]).await.unwrap();
    (warehouse, table)
}

/// Compacts, with `rival` committing just before the first request arrives.
async fn race(warehouse: &Warehouse, rival: impl Future<Output = Table> + Send + 'static) -> CompactReport {
    let catalog = FaultyCatalog::new(warehouse.catalog());
    catalog.before_next_commit(async move { drop(rival.await) });
    let report = Table::load(catalog, &warehouse.name("t")).await.unwrap().compact().await.unwrap();
    assert_eq!(orphans(warehouse).await, [].into());
    assert_sound(report.table()).await;
    report
}

#[tokio::test(start_paused = true)]
async fn appends_and_equality_deletes_meanwhile_are_kept_without_rewriting_again() {
    let (warehouse, table) = two_files(V3, "", "file").await;
    let report =
        race(&warehouse, async move { delete_by_key(&table.append([people([9])]).await.unwrap(), "id", [1]).await })
            .await;
    assert_eq!((report.files_rewritten(), report.delete_files_removed()), (2, 0));
    assert_eq!(column(report.table(), "main", "id").await, [0, 2, 3, 4, 5, 9]);
}

#[tokio::test(start_paused = true)]
async fn a_position_delete_meanwhile_makes_the_group_start_again() {
    for (version, granularity) in [(V2, "file"), (V2, "partition"), (V3, "file")] {
        let (warehouse, table) = two_files(version, "", granularity).await;
        let report = race(&warehouse, async move { table.delete("id IN (1, 4)").await.unwrap() }).await;
        assert_eq!((report.files_rewritten(), report.files_skipped()), (2, 0));
        assert_eq!(column(report.table(), "main", "id").await, [0, 2, 3, 5]);
    }
}

#[tokio::test(start_paused = true)]
async fn an_equality_delete_under_the_old_spec_is_not_lost_on_rows_that_move() {
    let (warehouse, table) = two_files(V2, "truncate(10, id)", "file").await;
    drop(table.update_spec().clear().add_field("bucket(1, id)").await.unwrap());
    let report = race(&warehouse, async move { delete_by_key(&table, "id", [1]).await }).await;
    assert_eq!(column(report.table(), "main", "id").await, [0, 2, 3, 4, 5]);
}

#[tokio::test(start_paused = true)]
async fn row_ids_that_an_upgrade_gives_meanwhile_are_kept() {
    let (warehouse, table) = two_files(V2, "", "file").await;
    let report = race(&warehouse, async move { table.upgrade(V3).await.unwrap().into_table() }).await;
    let upgraded = report.table().metadata().current_snapshot().unwrap().parent_id().unwrap();
    let before = report.table().update_refs().replace_branch("main", upgraded).await.unwrap();
    assert_eq!((report.files_rewritten(), rows(report.table()).await), (2, rows(&before).await));
}

#[tokio::test(start_paused = true)]
async fn a_group_that_keeps_losing_is_skipped_and_reported() {
    let (warehouse, table) = two_files(V2, "", "file").await;
    let catalog = FaultyCatalog::new(warehouse.catalog());
    for id in [0, 1, 3] {
        let table = table.clone();
        catalog.before_next_commit(async move { drop(table.delete(format!("id = {id}")).await.unwrap()) });
    }
    let report = Table::load(catalog, &warehouse.name("t")).await.unwrap().compact().await.unwrap();
    assert_eq!((report.files_rewritten(), report.files_skipped()), (0, 2));
    assert_eq!((column(report.table(), "main", "id").await, orphans(&warehouse).await), (vec![2, 4, 5], [].into()));
}

#[tokio::test(start_paused = true)]
async fn a_delete_file_is_not_dropped_from_under_a_rollback() {
    let fixture = Fixture::with_deletes("partition").await;
    let (early, expected) = (head(&fixture.table), column(&fixture.table, "main", "id").await);
    let rival = fixture.warehouse.load("t").await;
    fixture.catalog.before_next_commit(async {});
    fixture
        .catalog
        .before_next_commit(async move { drop(rival.refresh().await.unwrap().rollback(early).await.unwrap()) });
    let table = fixture.table.compact().await.unwrap().into_table();
    assert_eq!((head(&table), column(&table, "main", "id").await), (early, expected));
}
