//! What the low-level commit writes, and what it refuses.

use std::collections::BTreeSet;

use sastrugi_catalog::Table;
use sastrugi_spec::ErrorKind::{AlreadyExists, InvalidInput};
use sastrugi_spec::FormatVersion::{V1, V2, V3};
use sastrugi_spec::manifest::{DataFile, EntryStatus, FileContent};
use sastrugi_spec::table::Operation;
use sastrugi_spec::update::TableUpdate;
use sastrugi_testkit::assert_error;
use sastrugi_writer::{FileRef, Isolation, TableWriteExt};

use crate::file_kinds::*;
use crate::fixture::*;

async fn assert_totals_match_manifests(table: &Table) {
    let entries = live(table).await;
    let sum = |count: &dyn Fn(&DataFile) -> u64| Some(entries.iter().map(|it| count(it.data_file())).sum());
    let rows = |content| sum(&|file| if file.content() == content { file.record_count() } else { 0 });
    for (key, expected) in [
        ("total-data-files", sum(&|file| u64::from(file.content() == FileContent::Data))),
        ("total-delete-files", sum(&|file| u64::from(file.content() != FileContent::Data))),
        ("total-files-size", sum(&|file| file.content_size().unwrap_or(file.file_size()))),
        ("total-records", rows(FileContent::Data)),
        ("total-position-deletes", rows(FileContent::PositionDeletes)),
        ("total-equality-deletes", rows(FileContent::EqualityDeletes)),
    ] {
        assert_eq!(head(table).summary().count(key), expected, "{key}");
    }
}

#[tokio::test]
async fn removing_a_file_rewrites_its_manifest_and_keeps_the_numbers_of_the_others() {
    for version in VERSIONS {
        let (table, [_, gone, _]) = three_files(version).await;
        let table = table.append([ids([31])]).await.unwrap();
        let (before, untouched) = (live(&table).await, manifests(&table, head(&table)).await.remove(0));
        let table = table.change_files().remove([gone.path()]).await.unwrap();

        let after = entries(&table, head(&table)).await;
        assert_eq!(after.len(), 4);
        for (before, after) in before.iter().zip(&after) {
            assert_eq!(before.data_file(), after.data_file(), "with its first row id");
            assert_eq!(before.sequence_number(), after.sequence_number());
            assert_eq!(before.file_sequence_number(), after.file_sequence_number());
            let is_gone = after.data_file().path() == gone.path();
            assert_eq!(after.status() == EntryStatus::Deleted, is_gone);
            assert_eq!(after.snapshot_id(), if is_gone { head(&table).id() } else { before.snapshot_id() });
        }
        assert_eq!(manifests(&table, head(&table)).await[0], untouched);
        let (summary, commit) = (head(&table).summary(), table.last_commit().unwrap());
        assert_eq!(summary.operation(), &Operation::Delete);
        for (key, count) in [("deleted-records", 2), ("deleted-data-files", 1), ("changed-partition-count", 1)] {
            assert_eq!(summary.count(key), Some(count), "{key}");
        }
        assert_eq!((commit.rows_removed(), commit.files_removed()), (2, 1));
        assert_totals_match_manifests(&table).await;
        assert_eq!((live_ids(&table).await, orphans(&table).await.len()), (vec![1, 2, 21, 22, 31], 0));
    }
}

#[tokio::test]
async fn a_removal_reads_only_the_manifests_that_can_list_the_file() {
    let (table, [first, ..]) = three_files(V2).await;
    let table = table.append([ids([91])]).await.unwrap();
    table.storage().delete(manifests(&table, head(&table)).await[0].path()).await.unwrap();
    assert!(table.change_files().remove([first.path()]).await.is_err(), "a path could be anywhere");
    assert_eq!(table.change_files().remove([first]).await.unwrap().last_commit().unwrap().files_removed(), 1);
}

#[tokio::test]
async fn a_file_that_is_listed_twice_is_removed_everywhere() {
    let (table, [twice, ..]) = three_files(V2).await;
    let table = table.append_files([twice.clone()]).without_duplicate_check().await.unwrap();
    let table = table.change_files().remove([twice]).await.unwrap();
    assert_eq!(live_ids(&table).await, [11, 12, 21, 22]);
    assert_totals_match_manifests(&table).await;
}

#[tokio::test]
async fn a_data_file_takes_its_own_deletes_with_it_and_no_others() {
    let (table, [a, b, _]) = three_files(V2).await;
    let deletes = [positions("a", &a), positions("b", &b), partition_positions("wide", &a), equalities("eq", &a)];
    let table = table.change_files().add(deletes).await.unwrap();
    assert_totals_match_manifests(&table).await;
    let table = table.change_files().remove([&a]).await.unwrap();
    assert_eq!(live_deletes(&table).await, ["b", "eq", "wide"].map(String::from).into());
    assert_eq!(head(&table).summary().count("removed-position-delete-files"), Some(1));
    assert_eq!(table.last_commit().unwrap().rows_removed(), 1, "the other row was deleted before");

    let table = table.change_files().remove(["memory://deletes/eq"]).operation(Operation::Replace).await.unwrap();
    assert_eq!(head(&table).summary().count("removed-equality-deletes"), Some(1));
    assert_totals_match_manifests(&table).await;
}

#[tokio::test]
async fn vectors_in_one_puffin_file_come_and_go_one_by_one() {
    let (table, [a, b, c]) = three_files(V2).await;
    let table = table.change_files().add([positions("old", &c)]).await.unwrap();
    let table = update(&table, [TableUpdate::UpgradeFormatVersion { format_version: V3 }]).await;
    let table = table.change_files().add([vector("p", 4, &a), vector("p", 44, &b), vector("p", 84, &c)]).await.unwrap();
    assert_eq!(live_deletes(&table).await, ["p@4", "p@44", "p@84"].map(String::from).into());

    assert_error(table.change_files().remove(["memory://deletes/p"]).await, InvalidInput, "offset");
    let change = table.change_files().remove([&a]).remove([FileRef::vector("memory://deletes/p", 44)]);
    let table = change.add([vector("q", 4, &b)]).await.unwrap();
    assert_eq!(live_deletes(&table).await, ["p@84", "q@4"].map(String::from).into());
    assert_eq!(head(&table).summary().count("removed-dvs"), Some(2));
    assert_totals_match_manifests(&table).await;
}

#[tokio::test]
async fn a_file_that_the_format_version_lacks_is_refused_by_name() {
    type Kind = fn(&DataFile) -> DataFile;
    let cases: [(_, Kind, _); 4] = [
        (V1, |data| equalities("d", data), "delete files need format version 2"),
        (V1, |data| positions("d", data), "delete files need format version 2"),
        (V2, |data| vector("d", 4, data), "deletion vectors need format version 3"),
        (V3, |data| positions("d", data), "not position delete files"),
    ];
    for (version, kind, text) in cases {
        let (table, [data, ..]) = three_files(version).await;
        assert_error(table.change_files().add([kind(&data)]).await, InvalidInput, text);
        assert_eq!(table.refresh().await.unwrap().metadata(), table.metadata());
    }
}

#[tokio::test]
async fn a_change_that_contradicts_itself_is_refused() {
    let (table, [a, b, _]) = three_files(V3).await;
    for (change, text) in [
        (table.change_files().add([a.clone()]).remove([&a]), "both added and removed"),
        (table.change_files().add([vector("p", 4, &a)]).remove([&a]), "the same change removes"),
        (table.change_files().add([vector("p", 4, &a), vector("p", 44, &a)]), "second deletion vector"),
        (table.change_files().remove([&a]).operation(Operation::Append), "removes nothing"),
        (table.change_files().add([b.clone()]).operation(Operation::Delete), "cannot add data files"),
        (table.change_files().data_sequence_number(2), "sequence number 2"),
        (table.change_files().read_filter("nope = 1"), "nope"),
        (table.change_files().commit_key(""), "cannot be empty"),
    ] {
        assert_error(change.await, InvalidInput, text);
    }
    assert_error(table.change_files().add([b]).await, AlreadyExists, "in the table already");
    assert_eq!(orphans(&table).await.len(), 0);
}

#[tokio::test]
async fn a_retry_reuses_rewritten_manifests_unless_their_input_has_changed() {
    for (rival_shares_manifest, expected) in [(false, vec![3, 11, 12, 21, 22, 99]), (true, vec![3, 21, 22])] {
        let (stale, [a, b, _]) = three_files(V3).await;
        let rival = match rival_shares_manifest {
            true => stale.change_files().remove([&b]).await,
            false => stale.append([ids([99])]).await,
        };
        let (_, new) = (rival.unwrap(), write(&stale, [ids([3])]).await);
        let table = stale.change_files().add(new).remove([&a]).isolation(Isolation::Snapshot).await.unwrap();

        let own = manifests(&table, head(&table)).await.into_iter();
        let own = own.filter(|manifest| manifest.added_snapshot_id() == Some(head(&table).id()));
        let names: BTreeSet<_> = own.map(|it| it.path().rsplit('-').next().unwrap().to_owned()).collect();
        assert_eq!((names.contains("m0.avro"), names.contains("m1.avro")), (true, !rival_shares_manifest));
        assert_eq!((live_ids(&table).await, table.last_commit().unwrap().attempts()), (expected, 2));
        assert_totals_match_manifests(&table).await;
        assert_eq!(orphans(&table).await.len(), 0);
    }
}

#[tokio::test]
async fn a_refused_change_deletes_its_new_files_only_if_they_are_fresh() {
    let (table, _) = three_files(V2).await;
    let change = table.change_files().add(write(&table, [ids([3])]).await).remove(["memory://lake/none"]);
    assert_conflict(change.with_fresh_files().await, "memory://lake/none");
    assert_eq!(orphans(&table).await.len(), 0);
    let change = table.change_files().add(write(&table, [ids([3])]).await).remove(["memory://lake/none"]);
    assert_conflict(change.await, "memory://lake/none");
    assert_eq!(orphans(&table).await.len(), 1);
}

#[tokio::test]
async fn a_change_to_a_branch_is_checked_against_that_branch() {
    let (table, [a, ..]) = three_files(V2).await;
    let table = table.change_files().remove([&a]).branch("audit").await.unwrap();
    let _ = table.append([ids([5])]).await.unwrap();
    assert_conflict(table.change_files().remove([&a]).branch("audit").await, "not in the table");
    let table = table.change_files().add(write(&table, [ids([6])]).await).read_filter("id < 9").branch("audit");
    assert_eq!(live_ids(&table.await.unwrap()).await, [1, 2, 5, 11, 12, 21, 22]);
}
