use sastrugi_spec::ErrorKind::{Conflict, InvalidInput};
use sastrugi_spec::SchemaId;
use sastrugi_spec::table::{PartitionStatisticsFile, StatisticsFile};

use super::*;

fn log(table: &TableMetadata) -> Vec<i64> {
    table.snapshot_log().iter().map(|entry| entry.snapshot_id().0).collect()
}

fn set_ref(name: &str, reference: SnapshotRef) -> TableUpdate {
    TableUpdate::SetSnapshotRef { name: name.into(), reference }
}

#[test]
fn new_snapshot_ids_are_positive_and_use_every_bit() {
    let table = table(json!({}));
    let ids: std::collections::HashSet<i64> = (0..1000).map(|_| table.new_snapshot_id().0).collect();
    assert_eq!(ids.len(), 1000);
    assert_eq!((ids.iter().fold(0, |all, id| all | id), ids.iter().fold(-1, |all, id| all & id)), (i64::MAX, 0));
}

#[test]
fn snapshot_is_current_from_its_own_timestamp() {
    let base = table(json!({}));
    let table = base.apply(&on_main(snapshot(&base, 30).timestamp_ms(3000))).unwrap();
    assert_eq!((table.last_sequence_number(), log(&table)), (3, vec![10, 20, 30]));
    assert_eq!(table.snapshot_as_of_ms(3000), table.current_snapshot());
}

#[test]
fn commit_shares_the_snapshots_of_its_base() {
    let base = table(json!({}));
    let next = base.apply(&on_main(snapshot(&base, 30))).unwrap();
    assert!(std::ptr::eq(base.snapshots()[0].summary(), next.snapshots()[0].summary()));
    assert!(std::ptr::eq(base.properties(), next.properties()));
}

#[test]
fn stale_sequence_number_or_repeated_id_is_a_conflict() {
    let table = table(json!({}));
    for number in [0, 2] {
        assert_fails(table.apply(&on_main(snapshot(&table, 30).sequence_number(number))), Conflict, "sequence number");
    }
    assert_fails(table.apply(&on_main(snapshot(&table, 10))), Conflict, "already has it");
}

#[test]
fn snapshot_must_fit_the_format_version() {
    let (v1, v2) = (new_table(FormatVersion::V1), new_table(FormatVersion::V2));
    assert_fails(v1.apply(&on_main(snapshot(&v1, 1).sequence_number(1))), InvalidInput, "no sequence numbers");
    assert_fails(v2.apply(&on_main(snapshot(&v2, 1).row_range(0, 1))), InvalidInput, "needs format version 3");
    assert_fails(v2.apply(&on_main(snapshot(&v2, 1).schema_id(SchemaId(3)))), InvalidInput, "no schema with id 3");
    assert_fails(v2.apply(&on_main(snapshot(&v2, -1))), InvalidInput, "-1");
    let inline = json!({"snapshot-id": 1, "sequence-number": 1, "timestamp-ms": 1, "manifests": []});
    assert_fails(apply(&v2, json!([{"action": "add-snapshot", "snapshot": inline}])), InvalidInput, "manifest list");
}

#[test]
fn row_ids_are_never_given_out_twice() {
    let add =
        |table: &TableMetadata, id, first, rows| table.apply(&on_main(snapshot(table, id).row_range(first, rows)));
    let table = add(&new_table(FormatVersion::V3), 1, 0, 10).unwrap();
    assert_eq!(table.next_row_id(), Some(10));
    assert_fails(add(&table, 2, 9, 1), Conflict, "first-row-id 9");
    assert_fails(table.apply(&on_main(snapshot(&table, 2))), Conflict, "needs a first-row-id");
    assert_fails(add(&table, 2, 10, -1), InvalidInput, "added-rows");
    assert_fails(add(&table, 2, 10, i64::MAX), InvalidInput, "added-rows");
    assert_eq!(add(&table, 2, 10, 0).unwrap().next_row_id(), Some(10));
    assert_eq!(add(&table, 2, 100, 5).unwrap().next_row_id(), Some(105));
}

#[test]
fn snapshot_dated_over_a_minute_before_the_last_is_refused() {
    let base = table(json!({}));
    let table = base.apply(&on_main(snapshot(&base, 30).timestamp_ms(500_000))).unwrap();
    assert_fails(table.apply(&on_main(snapshot(&table, 40).timestamp_ms(439_999))), InvalidInput, "over a minute");
    assert_eq!(log(&table.apply(&on_main(snapshot(&table, 40).timestamp_ms(440_000))).unwrap()), [10, 20, 30, 40]);
}

#[test]
fn only_what_readers_saw_as_current_is_logged() {
    let base = table(json!({}));
    let first = on_main(snapshot(&base, 30));
    let second = on_main(snapshot(&base.apply(&first).unwrap(), 40));
    assert_eq!(log(&base.apply(&[first.clone(), second].concat()).unwrap()), [10, 20, 40]);

    let on_branch = base.apply(&[first[0].clone(), set_ref("audit", SnapshotRef::branch(SnapshotId(30)))]).unwrap();
    assert_eq!((log(&on_branch), on_branch.current_snapshot()), (vec![10, 20], base.current_snapshot()));
    let retained = SnapshotRef::branch(SnapshotId(20)).with_min_snapshots_to_keep(3);
    assert_eq!(log(&base.apply(&[set_ref(MAIN_BRANCH, retained)]).unwrap()), [10, 20]);
}

#[test]
fn rollback_is_logged_at_the_time_of_the_commit() {
    let table = table(json!({})).apply(&[set_ref(MAIN_BRANCH, SnapshotRef::branch(SnapshotId(10)))]).unwrap();
    assert_eq!((log(&table), table.snapshot_log()[2].timestamp_ms()), (vec![10, 20, 10], table.last_updated_ms()));
    assert_eq!(written(&table)["current-snapshot-id"], 10);
}

#[test]
fn references_are_checked() {
    let (table, id) = (table(json!({})), SnapshotId(10));
    for (name, reference, says) in [
        ("x", SnapshotRef::tag(SnapshotId(9)), "no snapshot 9"),
        ("main", SnapshotRef::tag(id), "must be a branch"),
        ("x", SnapshotRef::tag(id).with_min_snapshots_to_keep(1), "a tag has no history"),
        ("x", SnapshotRef::branch(id).with_max_snapshot_age_ms(0), "positive"),
        ("x", SnapshotRef::tag(id).with_max_ref_age_ms(-1), "positive"),
        ("", SnapshotRef::tag(id), "needs a name"),
    ] {
        assert_fails(table.apply(&[set_ref(name, reference)]), InvalidInput, says);
    }
}

#[test]
fn removing_main_leaves_no_current_snapshot() {
    let table = table(json!({})).apply(&[TableUpdate::RemoveSnapshotRef { name: MAIN_BRANCH.into() }]).unwrap();
    let reloaded = load(&written(&table)).unwrap();
    assert_eq!((reloaded.current_snapshot(), reloaded.snapshots().len()), (None, 2));
}

#[test]
fn removed_snapshot_takes_its_references_statistics_and_earlier_log_with_it() {
    let (base, id) = (table(json!({})), SnapshotId(20));
    let statistics = |path| TableUpdate::SetStatistics { statistics: StatisticsFile::new(id, path, 9, 4, []) };
    let partition_statistics = PartitionStatisticsFile::new(id, "p", 9);
    let extras = [
        set_ref("v2", SnapshotRef::tag(id)),
        statistics("old"),
        statistics("new"),
        TableUpdate::SetPartitionStatistics { partition_statistics },
    ];
    let table = base.apply(&[&on_main(snapshot(&base, 30))[..], &extras].concat()).unwrap();
    assert_eq!(table.statistics().iter().map(StatisticsFile::path).collect::<Vec<_>>(), ["new"]);

    let plain =
        [TableUpdate::RemoveStatistics { snapshot_id: id }, TableUpdate::RemovePartitionStatistics { snapshot_id: id }];
    let expired = table.apply(&[TableUpdate::RemoveSnapshots { snapshot_ids: vec![id, SnapshotId(99)] }]).unwrap();
    for table in [&table.apply(&plain).unwrap(), &expired] {
        assert!(table.statistics().is_empty() && table.partition_statistics().is_empty());
    }
    assert_eq!((log(&expired), expired.refs().len(), expired.snapshot(id)), (vec![30], 1, None));
    assert_eq!(expired.current_snapshot().unwrap().id(), SnapshotId(30));
    assert_fails(expired.apply(&[statistics("late")]), InvalidInput, "no snapshot 20");
}
