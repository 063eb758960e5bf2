//! Which commits a change may follow, at each isolation level.

use sastrugi_catalog::Table;
use sastrugi_spec::FormatVersion::{V2, V3};
use sastrugi_spec::manifest::DataFile;
use sastrugi_spec::table::{Operation, SnapshotRef};
use sastrugi_spec::update::TableUpdate;
use sastrugi_writer::Isolation::{Serializable, Snapshot};
use sastrugi_writer::{ChangeFiles, TableWriteExt};

use crate::file_kinds::*;
use crate::fixture::*;

/// Exchanges `file` for another, as an update by copy-on-write does.
async fn rewrite(table: &Table, file: &DataFile) -> ChangeFiles {
    let copy = write(table, [ids(ids_in(table, file).await)]).await;
    table.change_files().add(copy).remove([file]).with_fresh_files()
}

#[tokio::test]
async fn new_rows_conflict_only_if_serializable_and_they_may_match() {
    for (new_id, filter, isolation, conflicts) in [
        (3, Some("id < 5"), Serializable, true),
        (7, Some("id < 5"), Serializable, false),
        (31, Some("id < 5"), Serializable, false),
        (31, None, Serializable, true),
        (3, Some("id < 5"), Snapshot, false),
    ] {
        let (stale, [a, ..]) = three_files(V2).await;
        let _ = stale.append([ids([new_id])]).await.unwrap();
        let change = filter.into_iter().fold(rewrite(&stale, &a).await, ChangeFiles::read_filter);
        match change.isolation(isolation).await {
            outcome if conflicts => assert_conflict(outcome, "added rows"),
            outcome => assert_eq!(live_ids(&outcome.unwrap()).await.len(), 7),
        }
        assert_eq!(orphans(&stale).await.len(), 0);
    }
}

#[tokio::test]
async fn new_rows_conflict_even_after_a_compaction_has_moved_them() {
    let (stale, [a, b, _]) = three_files(V2).await;
    let new = write(&stale, [ids([15])]).await;
    let rival = stale.append_files(new.clone()).await.unwrap();
    let rival = rewrite(&rival, &new[0]).await.operation(Operation::Replace).await.unwrap();
    let _ = rewrite(&rival, &b).await.operation(Operation::Replace).await.unwrap();
    assert_conflict(stale.change_files().remove([&a]).read_filter("id = 15").await, "added rows");
    let _ = stale.change_files().remove([&a]).read_filter("id <= 12").await.expect("a compaction changes no rows");
}

#[tokio::test]
async fn new_rows_conflict_in_a_partition_that_was_read() {
    let (stale, [a, b, _]) = three_files(V2).await;
    let _ = stale.append([ids([15])]).await.unwrap();
    let replace = |file: &DataFile| {
        stale.change_files().remove([file]).read_partitions([(file.spec_id(), file.partition().clone())])
    };
    assert_conflict(replace(&b).await, "added rows");
    assert_eq!(live_ids(&replace(&a).await.unwrap()).await, [11, 12, 15, 21, 22]);
}

#[tokio::test]
async fn a_change_made_from_the_empty_table_sees_the_first_append() {
    let stale = NewTable::of_ids().create().await;
    let _ = stale.append([ids([1])]).await.unwrap();
    let insert =
        async |id| stale.change_files().add(write(&stale, [ids([id])]).await).read_filter(format!("id = {id}"));
    assert_conflict(insert(1).await.await, "added rows");
    assert_eq!(live_ids(&insert(2).await.await.unwrap()).await, [1, 2]);
}

#[tokio::test]
async fn deleted_rows_that_were_only_read_conflict_if_serializable() {
    for removes_file in [true, false] {
        let (stale, [a, b, _]) = three_files(V2).await;
        let rival = stale.change_files();
        let _ = if removes_file { rival.remove([&b]) } else { rival.add([positions("b", &b)]) }.await.unwrap();
        assert_conflict(rewrite(&stale, &a).await.read_filter("id < 20").await, "read");
        let _ = rewrite(&stale, &a).await.read_filter("id < 20").isolation(Snapshot).await.unwrap();
    }
}

#[tokio::test]
async fn a_rewrite_never_brings_back_rows_that_were_deleted_meanwhile() {
    type Kind = fn(&str, &DataFile) -> DataFile;
    let kinds: [(_, Kind); 4] =
        [(V2, positions), (V2, partition_positions), (V2, equalities), (V3, |name, data| vector(name, 4, data))];
    for (version, kind) in kinds {
        let (stale, [a, b, _]) = three_files(version).await;
        let _ = stale.change_files().add([kind("d", &a)]).await.unwrap();
        assert_conflict(rewrite(&stale, &a).await.isolation(Snapshot).await, "deleted rows");
        assert_conflict(rewrite(&stale, &a).await.operation(Operation::Replace).await, "deleted rows");
        let _ = rewrite(&stale, &b).await.operation(Operation::Replace).await.expect("another partition");
    }
}

#[tokio::test]
async fn an_equality_delete_without_partitions_reaches_every_file() {
    let (stale, [a, ..]) = three_files(V2).await;
    let spec = TableUpdate::AddSpec { spec: Default::default() };
    let global = DataFile::builder("memory://deletes/all", sastrugi_spec::FileFormat::Parquet)
        .content(sastrugi_spec::manifest::FileContent::EqualityDeletes)
        .partition(1.into(), [].into_iter().collect())
        .equality_ids([1.into()]);
    let global = global.record_count(1).file_size(1).build().unwrap();
    let _ = update(&stale, [spec]).await.change_files().add([global]).await.unwrap();
    assert_conflict(rewrite(&stale, &a).await.isolation(Snapshot).await, "deleted rows");
}

#[tokio::test]
async fn a_rewrite_that_keeps_its_sequence_number_lets_equality_deletes_pass() {
    let (stale, [a, b, _]) = three_files(V2).await;
    let _ = stale.change_files().add([equalities("a", &a), positions("b", &b)]).await.unwrap();
    let compact = async |file| rewrite(&stale, file).await.operation(Operation::Replace).data_sequence_number(1);
    assert_conflict(compact(&b).await.await, "deleted rows");
    let table = compact(&a).await.await.unwrap();
    let copy = live(&table).await.remove(0);
    assert_eq!((copy.sequence_number(), copy.file_sequence_number()), (1, Some(3)));
}

#[tokio::test]
async fn two_deletes_of_one_file_commute_but_an_update_does_not() {
    let (stale, [a, ..]) = three_files(V2).await;
    let delete = |name| stale.change_files().add([positions(name, &a)]).isolation(Snapshot);
    let _ = delete("first").await.unwrap();
    let _ = delete("second").await.unwrap();
    assert_conflict(delete("update").add(write(&stale, [ids([1])]).await).await, "deleted rows");
    let table = stale.change_files().remove([&a]).isolation(Snapshot).await.unwrap();
    assert_eq!(live_deletes(&table).await.len(), 0);

    let (stale, [a, ..]) = three_files(V2).await;
    let delete = |name| stale.change_files().add([positions(name, &a)]).isolation(Snapshot);
    let _ = delete("update").add(write(&stale, [ids([1])]).await).await.unwrap();
    assert_conflict(delete("late").await, "deleted rows");
}

#[tokio::test]
async fn deletes_fail_if_the_file_that_they_point_at_is_gone() {
    let (stale, [a, b, _]) = three_files(V2).await;
    let _ = rewrite(&stale, &a).await.operation(Operation::Replace).await.unwrap();
    let delete = |file| stale.change_files().add([file]).isolation(Snapshot);
    assert_conflict(stale.change_files().remove([&a]).isolation(Snapshot).await, a.path());
    assert_conflict(delete(positions("d", &a)).await, a.path());
    assert_conflict(delete(partition_positions("d", &a)).await, a.path());
    assert_conflict(delete(partition_positions("d", &a)).referenced_files([&a]).await, a.path());
    let _ = delete(partition_positions("d", &b)).await.unwrap();
    let _ = delete(equalities("e", &a)).await.expect("an equality delete points at no file");
}

#[tokio::test]
async fn a_data_file_never_gets_a_second_vector() {
    let (stale, [a, b, _]) = three_files(V3).await;
    let delete = |table: &Table, name, file| table.change_files().add([vector(name, 4, file)]).isolation(Snapshot);
    let first = delete(&stale, "first", &a).await.unwrap();
    assert_conflict(delete(&stale, "second", &a).await, "deletion vector");
    assert_conflict(delete(&first, "second", &a).await, "deletion vector");
    let _ = delete(&first, "second", &a).remove([vector("first", 4, &a)]).await.unwrap();
    assert_conflict(delete(&first, "third", &a).remove([vector("first", 4, &a)]).await, "deletion vector");
    let table = delete(&stale, "other", &b).await.unwrap();
    assert_eq!(live_deletes(&table).await, ["other@4", "second@4"].map(String::from).into());
}

#[tokio::test]
async fn position_deletes_conflict_with_an_upgrade() {
    let (stale, [a, ..]) = three_files(V2).await;
    let _ = update(&stale, [TableUpdate::UpgradeFormatVersion { format_version: V3 }]).await;
    assert_conflict(stale.change_files().add([positions("d", &a)]).await, "upgraded");
}

#[tokio::test]
async fn validation_starts_from_the_snapshot_that_was_read() {
    let (read, [a, ..]) = three_files(V2).await;
    let fresh = read.append([ids([3])]).await.unwrap();
    assert_conflict(fresh.change_files().remove([&a]).read_snapshot(head(&read).id()).await, "added rows");
    let _ = fresh.change_files().remove([&a]).await.unwrap();
}

#[tokio::test]
async fn a_gap_in_the_history_is_a_conflict_but_an_expired_start_is_not() {
    let (stale, [a, b, _]) = three_files(V2).await;
    let second = stale.append([ids([98])]).await.unwrap();
    let third = second.append([ids([99])]).await.unwrap();
    let expire = |table: &Table| TableUpdate::RemoveSnapshots { snapshot_ids: vec![head(table).id()] };
    let _ = update(&third, [expire(&stale)]).await;
    let _ = stale.change_files().remove([&a]).read_filter("id < 5").await.unwrap();
    let _ = update(&third, [expire(&second)]).await;
    assert_conflict(stale.change_files().remove([&b]).read_filter("id = 11").await, "no longer reaches back");
    let _ = stale.append([ids([5])]).await.expect("an append has read nothing");
}

#[tokio::test]
async fn a_rollback_past_the_snapshot_that_was_read_is_a_conflict() {
    let (first, [a, ..]) = three_files(V2).await;
    let stale = first.change_files().add([positions("d", &a)]).await.unwrap();
    let reference = SnapshotRef::branch(head(&first).id());
    let _ = update(&stale, [TableUpdate::SetSnapshotRef { name: "main".into(), reference }]).await;
    assert_conflict(rewrite(&stale, &a).await.isolation(Snapshot).await, "no longer reaches back");
}
