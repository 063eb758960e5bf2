//! Branches, tags, fast-forward, rollback and cherry-pick.

use std::time::Duration;

use sastrugi_catalog::{CommitWarning, Table};
use sastrugi_maintenance::TableMaintenanceExt;
use sastrugi_spec::table::Revision;
use sastrugi_spec::{ErrorKind, FormatVersion, SnapshotId};
use sastrugi_testkit::assert_error;
use sastrugi_writer::{Retention, TableWriteExt};

use crate::fixture::{NewTable, VERSIONS, head, ids, ids_on};

const DAY: Duration = Duration::from_secs(86_400);

/// `main` has 1, then 2. The tag `first` is at its first snapshot, where the branch `side` leaves it to add 3.
async fn forked(version: FormatVersion) -> Table {
    let table = NewTable::of_ids().version(version).create().await.append([ids([1])]).await.unwrap();
    let table = table.update_refs().create_tag("first", "main").create_branch("side", "first").await.unwrap();
    table.append([ids([2])]).await.unwrap().append([ids([3])]).branch("side").await.unwrap()
}

#[tokio::test]
async fn retention_survives_commits_moves_and_renames() {
    let retention = Retention::new().max_ref_age(DAY * 2).max_snapshot_age(DAY).min_snapshots_to_keep(3);
    let table = forked(FormatVersion::V2).await.update_refs().set_retention("side", retention).await.unwrap();
    let table = table.append([ids([4])]).branch("side").await.unwrap().rollback("first").branch("side").await.unwrap();
    let table = table.fast_forward("side", "main").await.unwrap();
    let table =
        table.update_refs().replace_branch("side", "first").rename("side", "b").drop_tag("first").await.unwrap();
    assert_eq!(table.metadata().refs().keys().collect::<Vec<_>>(), ["b", "main"]);
    let kept = &table.metadata().refs()["b"];
    let settings = (kept.max_ref_age_ms(), kept.max_snapshot_age_ms(), kept.min_snapshots_to_keep());
    assert_eq!(settings, (Some(172_800_000), Some(86_400_000), Some(3)));
    assert_eq!(ids_on(&table, "b").await, [1]);
}

#[tokio::test]
async fn illegal_reference_change_is_refused() {
    let table = forked(FormatVersion::V2).await;
    let refs = || table.update_refs();
    let cases = [
        (refs().create_tag("side", "main"), ErrorKind::AlreadyExists, "\"side\" already"),
        (refs().rename("side", "first"), ErrorKind::AlreadyExists, "\"first\" already"),
        (refs().create_branch("b", SnapshotId(7)), ErrorKind::NotFound, "no snapshot 7"),
        (refs().create_branch("b", Revision::AsOfMs(0)), ErrorKind::NotFound, "as of 1970"),
        (refs().drop_tag("last"), ErrorKind::NotFound, "\"last\""),
        (refs().drop_tag("side"), ErrorKind::InvalidInput, "a branch, not a tag"),
        (refs().replace_branch("first", "main"), ErrorKind::InvalidInput, "a tag, not a branch"),
        (refs().drop_branch("main"), ErrorKind::InvalidInput, "main can be neither"),
        (refs().create_tag("", "main"), ErrorKind::InvalidInput, "needs a name"),
        (refs().set_retention("first", Retention::new().max_snapshot_age(DAY)), ErrorKind::InvalidInput, "no history"),
        (refs().set_retention("side", Retention::new().min_snapshots_to_keep(0)), ErrorKind::InvalidInput, "positive"),
    ];
    for (update, kind, says) in cases {
        assert_error(update.await, kind, says);
    }
    assert_error(table.fast_forward("main", "side").await, ErrorKind::InvalidInput, "has commits that");
    assert_error(table.fast_forward("first", "main").await, ErrorKind::InvalidInput, "a tag");
    assert_error(table.rollback("side").await, ErrorKind::InvalidInput, "history of \"main\"");
}

#[tokio::test(start_paused = true)]
async fn concurrent_commit_is_never_undone_or_published_unseen() {
    let stale = forked(FormatVersion::V2).await.update_refs().create_branch("audit", "main").await.unwrap();
    let stale = stale.append([ids([4])]).branch("audit").await.unwrap();
    drop(stale.append([ids([5])]).branch("audit").await.unwrap());
    assert_error(stale.update_refs().drop_branch("audit").await, ErrorKind::Conflict, "another writer");
    assert_eq!(ids_on(&stale.fast_forward("main", "audit").await.unwrap(), "main").await, [1, 2, 4]);

    assert_error(stale.rollback("first").await, ErrorKind::Conflict, "another writer");
    assert_eq!(ids_on(&stale.update_refs().create_tag("seen", "main").await.unwrap(), "seen").await, [1, 2]);
}

#[tokio::test]
async fn rollback_to_a_time_stays_on_the_branch_and_is_logged() {
    let table = forked(FormatVersion::V1).await;
    let back = table.rollback(Revision::AsOfMs(head(&table).timestamp_ms() - 1)).await.unwrap();
    assert_eq!(ids_on(&back, "main").await, [1]);
    assert_eq!(back.metadata().snapshot_log().last().unwrap().snapshot_id(), head(&back).id());
}

#[tokio::test]
async fn going_back_past_the_upgrade_to_3_warns() {
    let warnings = |table: &Table| table.last_commit().unwrap().warnings().to_vec();
    let table = forked(FormatVersion::V2).await.upgrade(FormatVersion::V3).await.unwrap().into_table();
    let upgraded = head(&table).id();
    let table = table.append([ids([4])]).await.unwrap().rollback(upgraded).await.unwrap();
    assert_eq!(warnings(&table), []);
    let table = table.rollback("first").branch("side").await.unwrap();
    assert_eq!(warnings(&table), []);
    let table = table.rollback("first").await.unwrap();
    assert_eq!(warnings(&table), [CommitWarning::BeforeFormatUpgrade]);
    assert!(warnings(&table)[0].to_string().contains("Snowflake"));
    assert!(head(&table.upgrade(FormatVersion::V3).await.unwrap().into_table()).first_row_id().is_some());
}

#[tokio::test]
async fn cherry_pick_adds_a_snapshots_files_once() {
    for version in VERSIONS {
        let table =
            forked(version).await.append([ids([4])]).branch("side").snapshot_property("wap.id", "w").await.unwrap();
        let source = table.metadata().snapshot_by_ref("side").unwrap().id();
        let table = table.cherry_pick("side").await.unwrap();
        assert_eq!(ids_on(&table, "main").await, [1, 2, 4]);
        let summary = head(&table).summary();
        assert_eq!(summary.get("source-snapshot-id"), Some(source.to_string().as_str()));
        assert_eq!((summary.get("published-wap-id"), summary.count("total-records")), (Some("w"), Some(3)));
        assert_error(table.cherry_pick(source).await, ErrorKind::AlreadyExists, "already");
        assert_error(table.cherry_pick("first").await, ErrorKind::AlreadyExists, "already");
    }
}

#[tokio::test(start_paused = true)]
async fn concurrent_cherry_picks_of_one_snapshot_apply_once() {
    let stale = forked(FormatVersion::V3).await;
    drop(stale.cherry_pick("side").await.unwrap());
    assert_error(stale.cherry_pick("side").await, ErrorKind::AlreadyExists, "already");
    assert_eq!(ids_on(&stale, "main").await, [1, 2, 3]);
}
