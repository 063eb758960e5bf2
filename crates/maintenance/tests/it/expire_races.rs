//! Commits that expiry overtakes while their request is under way.

use std::time::Duration;

use sastrugi_catalog::Table;
use sastrugi_maintenance::TableMaintenanceExt;
use sastrugi_spec::ErrorKind::{CommitStateUnknown, Conflict, InvalidInput, Unavailable};
use sastrugi_spec::FormatVersion::{V1, V2, V3};
use sastrugi_spec::{FormatVersion, Result};
use sastrugi_testkit::CommitFault::{LoseReply, LoseRequest, Refuse, SendTwice};
use sastrugi_testkit::{CommitFault, Warehouse, assert_error};
use sastrugi_writer::TableWriteExt;

use crate::fixture::{Fixture, assert_sound, column, head, ids};

const SHORT_LOG: (&str, &str) = ("write.metadata.previous-versions-max", "1");

async fn with_one_row(version: FormatVersion, (key, value): (&str, &str)) -> Fixture {
    let fixture = Fixture::empty(Warehouse::new().await, version, "file").await;
    let table = fixture.table.update_properties().set(key, value).await.unwrap().append([ids([0])]).await.unwrap();
    Fixture { table, ..fixture }
}

/// Appends 1 and 2, and leaves only the last snapshot.
async fn overtake(table: Table) {
    let table = table.refresh().await.unwrap().append([ids([1])]).await.unwrap().append([ids([2])]).await.unwrap();
    table.expire().older_than_ms(i64::MAX).await.unwrap();
}

/// Appends 100 into `fault`, and is overtaken before it can look at the table again.
async fn append_into(
    fault: CommitFault,
    fixture: &Fixture,
    overtake: impl AsyncFnOnce(Table),
) -> (Result<Table>, Vec<i64>) {
    let (rival, sent) = (fixture.warehouse.load("t").await, fixture.catalog.commits().len());
    fixture.catalog.inject([fault]);
    fixture.catalog.fail_loads(1);
    let mut append = fixture.table.append([ids([100])]).into_future();
    // The paused clock moves only once the append has been answered, and waits.
    while fixture.catalog.commits().len() == sent {
        assert!(tokio::time::timeout(Duration::from_millis(1), &mut append).await.is_err());
    }
    overtake(rival).await;
    let (outcome, table) = (append.await, fixture.warehouse.load("t").await);
    assert_sound(&table).await;
    (outcome, column(&table, "main", "id").await)
}

#[tokio::test(start_paused = true)]
async fn the_metadata_log_settles_a_commit_whose_place_in_the_history_has_expired() {
    for version in [V1, V2, V3] {
        for (fault, attempts) in [(SendTwice, 1), (LoseReply, 1), (LoseRequest, 2), (Refuse(Conflict), 2)] {
            let (outcome, rows) = append_into(fault, &with_one_row(version, ("k", "v")).await, overtake).await;
            assert_eq!(rows, [0, 1, 2, 100], "{version} {fault:?}");
            assert_eq!(outcome.unwrap().last_commit().unwrap().attempts(), attempts, "{version} {fault:?}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn without_that_log_a_commit_that_may_have_expired_is_unknown_and_not_made_again() {
    for fault in [SendTwice, LoseReply] {
        let (outcome, rows) = append_into(fault, &with_one_row(V2, SHORT_LOG).await, overtake).await;
        assert_eq!(rows, [0, 1, 2, 100], "{fault:?}");
        assert_error(outcome, CommitStateUnknown, "look for snapshot");
    }
}

#[tokio::test(start_paused = true)]
async fn a_commit_that_was_rolled_back_and_expired_is_not_made_again() {
    let undo = async |before: Table| {
        let table = before.refresh().await.unwrap().rollback(head(&before)).await.unwrap();
        assert!(!table.expire().older_than_ms(i64::MAX).await.unwrap().files_deleted().is_empty());
    };
    for version in [V2, V3] {
        let (outcome, rows) = append_into(LoseReply, &with_one_row(version, ("k", "v")).await, undo).await;
        assert_eq!((outcome.unwrap().last_commit().unwrap().attempts(), rows), (1, vec![0]), "{version}");
        let (outcome, rows) = append_into(LoseReply, &with_one_row(version, SHORT_LOG).await, undo).await;
        assert_error(outcome, CommitStateUnknown, "look for snapshot");
        assert_eq!(rows, [0]);
    }
}

#[tokio::test]
async fn a_writer_that_is_merely_out_of_date_needs_no_log() {
    let fixture = with_one_row(V2, SHORT_LOG).await;
    overtake(fixture.warehouse.load("t").await).await;
    let newest_ms = fixture.warehouse.load("t").await.metadata().last_updated_ms();
    while sastrugi_spec::internal::now_ms() <= newest_ms {
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
    let table = fixture.table.append([ids([100])]).await.unwrap();
    assert_eq!(column(&table, "main", "id").await, [0, 1, 2, 100]);

    let rolled_back = fixture.warehouse.load("t").await.rollback(table.metadata().snapshots()[0].id()).await.unwrap();
    drop(rolled_back.update_properties().set("k", "v").await.unwrap());
    assert_eq!(column(&table.append([ids([200])]).await.unwrap(), "main", "id").await, [0, 1, 2, 200]);
}

#[tokio::test]
async fn a_change_that_names_a_snapshot_says_so_when_that_has_expired_meanwhile() {
    let fixture = with_one_row(V2, ("k", "v")).await;
    fixture.catalog.before_next_commit(overtake(fixture.warehouse.load("t").await));
    assert_error(fixture.table.analyze().await, Conflict, "has expired");
    assert_eq!(fixture.orphans().await, [].into());
    let tag = fixture.table.update_refs().create_tag("v1", head(&fixture.table));
    assert_error(tag.await, Conflict, "has no snapshot");
}

#[tokio::test(start_paused = true)]
async fn a_refusal_that_may_mean_a_lost_race_is_not_blamed_on_the_caller_during_an_outage() {
    let fixture = with_one_row(V2, ("k", "v")).await;
    fixture.catalog.inject([Refuse(InvalidInput); 2]);
    assert_error(fixture.table.append([ids([1])]).await, InvalidInput, "injected refusal");
    fixture.catalog.fail_loads(100);
    assert_error(fixture.table.append([ids([1])]).await, Unavailable, "injected refusal");
    assert_eq!(fixture.orphans().await, [].into());
}
