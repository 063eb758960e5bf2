//! Expiring snapshots.

use std::time::Duration;

use sastrugi_catalog::Table;
use sastrugi_maintenance::{KeepReason, TableMaintenanceExt};
use sastrugi_spec::ErrorKind::{InvalidInput, NotFound, Unsupported};
use sastrugi_spec::FormatVersion::{V2, V3};
use sastrugi_spec::SnapshotId;
use sastrugi_testkit::{Effect, Fault, FaultyStore, Verb, Warehouse, assert_error};
use sastrugi_writer::{Retention, TableWriteExt};

use crate::fixture::{Fixture, assert_sound, column, files, head, ids, on_disk, orphans};
use crate::people::{MERGE_ON_READ, create, people};

const ALL: i64 = i64::MAX;

/// Each snapshot overwrites the table with its own number.
async fn overwritten(mut table: Table, times: i64) -> (Table, Vec<SnapshotId>) {
    let mut history = Vec::new();
    for number in 0..times {
        table = table.overwrite([people([number])]).await.unwrap();
        history.push(head(&table));
    }
    (table, history)
}

#[tokio::test]
async fn age_and_count_both_keep_a_snapshot_and_the_head_always_stays() {
    let warehouse = Warehouse::new().await;
    let (table, history) = overwritten(create(&warehouse, V2, "", &[]).await, 5).await;
    let second = table.metadata().snapshot(history[1]).unwrap().timestamp_ms();
    assert_eq!(table.expire().await.unwrap().snapshots(), []);
    for (older_than, keep, expired) in [(second, 1, 1), (ALL, 3, 2), (second, 5, 0), (ALL, 0, 4)] {
        assert_eq!(
            table.expire().older_than_ms(older_than).keep(keep).dry_run().await.unwrap().snapshots(),
            &history[..expired]
        );
    }
    let table = table.update_properties().set("history.expire.min-snapshots-to-keep", "2").await.unwrap();
    assert_eq!(table.expire().older_than_ms(ALL).await.unwrap().snapshots(), &history[..3]);
}

#[tokio::test]
async fn tags_and_branches_keep_their_files_by_their_own_retention_until_they_are_too_old() {
    let warehouse = Warehouse::new().await;
    let (table, history) = overwritten(create(&warehouse, V2, "", &[]).await, 7).await;
    let refs = table
        .update_refs()
        .create_tag("tag", history[0])
        .create_branch("side", history[3])
        .create_tag("old", history[4]);
    let refs = refs.set_retention("side", Retention::new().min_snapshots_to_keep(2));
    let table = refs.set_retention("old", Retention::new().max_ref_age(Duration::from_millis(1))).await.unwrap();
    std::thread::sleep(Duration::from_millis(20));

    let (rehearsal, stored) = (table.expire().older_than_ms(ALL).dry_run().await.unwrap(), warehouse.files());
    let report = table.expire().older_than_ms(ALL).await.unwrap();
    assert_eq!(
        (report.snapshots(), report.refs()),
        (&[history[1], history[4], history[5]][..], &["old".to_owned()][..])
    );
    assert_eq!(rehearsal.files_deleted(), report.files_deleted());
    assert_eq!(warehouse.files().len(), stored.len() + 1 - report.files_deleted().len());
    assert_eq!(orphans(&warehouse).await, [].into());
    assert_sound(report.table()).await;
}

#[tokio::test]
async fn a_file_that_a_rolled_back_commit_removed_stays_and_a_young_stray_snapshot_does_too() {
    let warehouse = Warehouse::new().await;
    let (table, history) = overwritten(create(&warehouse, V2, "", &[]).await, 2).await;
    let table = table.rollback(history[0]).await.unwrap();
    let made = table.metadata().snapshot(history[1]).unwrap().timestamp_ms();
    assert_eq!(table.expire().older_than_ms(made).await.unwrap().snapshots(), []);
    let report = table.expire().older_than_ms(ALL).await.unwrap();
    assert_eq!((report.snapshots(), column(report.table(), "main", "id").await), (&history[1..], vec![0]));
    assert_eq!(orphans(&warehouse).await, [].into());
}

#[tokio::test]
async fn a_puffin_file_stays_until_its_last_vector_has_gone() {
    let warehouse = Warehouse::new().await;
    let table = create(&warehouse, V3, "truncate(10, id)", &MERGE_ON_READ).await.append([people(0..20)]).await.unwrap();
    let mut table = table.delete("id IN (1, 11)").await.unwrap();
    let shared = files(&table, "main").await.into_iter().find(|file| file.is_deletion_vector()).unwrap();
    for (id, stays) in [(2, true), (12, false)] {
        table =
            table.delete(format!("id = {id}")).await.unwrap().expire().older_than_ms(ALL).await.unwrap().into_table();
        assert_eq!(on_disk(shared.path()).exists(), stays);
        assert_sound(&table).await;
    }
}

#[tokio::test]
async fn statistics_go_with_their_snapshot() {
    let warehouse = Warehouse::new().await;
    let table = overwritten(create(&warehouse, V2, "id", &[]).await, 1).await.0.analyze().await.unwrap().into_table();
    overwritten(table, 1).await.0.expire().older_than_ms(ALL).await.unwrap();
    assert_eq!(orphans(&warehouse).await, [].into());
}

#[tokio::test]
async fn files_outside_the_location_go_only_once_their_folder_is_approved() {
    let (warehouse, elsewhere) = (Warehouse::new().await, tempfile::tempdir().unwrap());
    let folder = elsewhere.path().to_str().unwrap();
    let (table, _) = overwritten(create(&warehouse, V2, "", &[("write.data.path", folder)]).await, 3).await;
    let report = table.expire().older_than_ms(ALL).keep(2).await.unwrap();
    assert_eq!(report.files_kept().iter().map(|file| file.reason()).collect::<Vec<_>>(), [KeepReason::OutsideRoots]);
    assert_eq!(table.expire().older_than_ms(ALL).approve_root(folder).await.unwrap().files_kept(), []);
    assert_eq!(std::fs::read_dir(folder).unwrap().count(), 2);
}

#[cfg(unix)]
#[tokio::test]
async fn neither_dots_nor_a_link_lead_a_deletion_out_of_the_location() {
    for path in ["../other", "link"] {
        let warehouse = Warehouse::new().await;
        let table = create(&warehouse, V2, "", &[("write.data.path", path)]).await;
        let (own, other) = (on_disk(table.metadata().location()).to_owned(), warehouse.path().join("db/other"));
        std::fs::create_dir(&other).unwrap();
        std::os::unix::fs::symlink(&other, own.join("link")).unwrap();
        let report = overwritten(table, 2).await.0.expire().older_than_ms(ALL).await.unwrap();
        assert_eq!(
            (report.files_kept()[0].reason(), std::fs::read_dir(other).unwrap().count()),
            (KeepReason::OutsideRoots, 2)
        );
    }
}

#[tokio::test]
async fn what_forbids_deleting_is_an_error_before_any_change() {
    let warehouse = Warehouse::new().await;
    let (table, history) = overwritten(create(&warehouse, V2, "", &[]).await, 2).await;
    assert_error(table.expire().snapshot(history[1]).await, InvalidInput, "\"main\" is at");
    assert_error(table.expire().snapshot(7).await, NotFound, "no snapshot 7");
    assert_error(table.transaction().await.unwrap().table().expire().await, Unsupported, "transaction");
    let table = table.update_properties().set("gc.enabled", "FALSE").await.unwrap();
    assert_error(table.expire().older_than_ms(ALL).await, InvalidInput, "gc.enabled");
    assert_error(table.clean().await, InvalidInput, "gc.enabled");
    assert_error(table.erase("id = 0").await, InvalidInput, "gc.enabled");
    assert_eq!(table.refresh().await.unwrap().metadata().snapshots().len(), 2);
}

#[tokio::test]
async fn nothing_is_deleted_if_a_manifest_that_stays_cannot_be_read() {
    let warehouse = Warehouse::new().await;
    let (table, _) = overwritten(create(&warehouse, V2, "", &[]).await, 2).await;
    let manifests = table.manifests(table.metadata().current_snapshot().unwrap()).await.unwrap();
    std::fs::remove_file(on_disk(manifests[0].path())).unwrap();
    let (table, stored) = (warehouse.load("t").await, warehouse.files());
    assert_error(table.expire().older_than_ms(ALL).await, NotFound, "-m");
    assert_error(table.clean().older_than_ms(ALL).await, NotFound, "-m");
    assert!(stored.iter().all(|file| file.exists()));
}

#[tokio::test]
async fn a_refused_deletion_is_reported_and_the_rest_go_on() {
    let faults = FaultyStore::new();
    let warehouse = Warehouse::with_storage(faults.storage()).await;
    let (table, _) = overwritten(create(&warehouse, V2, "", &[]).await, 2).await;
    faults.inject(Fault::new(Verb::Delete, Effect::Fail).on(".parquet"));
    let report = table.expire().older_than_ms(ALL).await.unwrap();
    assert_eq!((report.files_kept()[0].reason(), report.files_deleted().len()), (KeepReason::DeleteFailed, 2));
}

#[tokio::test(start_paused = true)]
async fn a_tag_or_a_rollback_meanwhile_keeps_its_snapshot() {
    for is_tag in [true, false] {
        let fixture = Fixture::with_deletes("file").await;
        let (rival, first) = (fixture.warehouse.load("t").await, fixture.table.metadata().snapshots()[0].id());
        fixture.catalog.before_next_commit(async move {
            let moved =
                if is_tag { rival.update_refs().create_tag("tag", first).await } else { rival.rollback(first).await };
            drop(moved.unwrap());
        });
        let table = fixture.table.expire().older_than_ms(ALL).await.unwrap().into_table();
        assert_eq!(column(&table, if is_tag { "tag" } else { "main" }, "id").await.len(), 10);
        assert_sound(&table).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_cherry_pick_does_not_land_once_its_source_has_expired() {
    let fixture = Fixture::with_deletes("file").await;
    let staged = fixture.table.append([ids([20])]).await.unwrap();
    let table = staged.rollback(head(&fixture.table)).await.unwrap().append([ids([21])]).await.unwrap();
    let (rival, source) = (fixture.warehouse.load("t").await, head(&staged));
    fixture.catalog.before_next_commit(async move { drop(rival.expire().snapshot(source).await.unwrap()) });
    assert!(table.cherry_pick(source).await.is_err());
    assert_sound(&table).await;
}
