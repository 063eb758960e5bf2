//! Rolling and merging manifests, and the numbers that entries must keep through it.

use std::collections::BTreeMap;

use sastrugi_catalog::Table;
use sastrugi_spec::manifest::EntryStatus;
use sastrugi_spec::update::TableUpdate;
use sastrugi_spec::{FormatVersion, PartitionSpec, SnapshotId};
use sastrugi_writer::TableWriteExt;

use crate::fixture::*;

const MIN_COUNT: &str = "commit.manifest.min-count-to-merge";

/// The snapshot, the sequence number and the first row id of each file.
async fn lineage(table: &Table) -> BTreeMap<String, (SnapshotId, i64, Option<i64>)> {
    let entries = entries(table, head(table)).await.into_iter();
    entries
        .map(|it| {
            let file = it.data_file();
            (file.path().to_owned(), (it.snapshot_id(), it.sequence_number(), file.first_row_id()))
        })
        .collect()
}

async fn manifest_count(table: &Table) -> usize {
    manifests(table, head(table)).await.len()
}

#[tokio::test]
async fn small_manifests_are_merged_and_their_entries_keep_their_numbers() {
    for version in VERSIONS {
        let mut table = NewTable::of_ids().version(version).partitioned("id").with(MIN_COUNT, 4).create().await;
        let (mut counts, mut before) = (Vec::new(), BTreeMap::new());
        for id in 0..8 {
            table = table.append([ids([id, id])]).await.unwrap();
            let after = lineage(&table).await;
            assert!(before.iter().all(|(path, numbers)| after[path] == *numbers), "{before:?} {after:?}");
            counts.push(manifest_count(&table).await);
            before = after;
        }
        assert_eq!(counts, [1, 2, 3, 2, 3, 2, 3, 2]);
        assert_eq!(head(&table).summary().count("manifests-replaced"), Some(3));
        let statuses: Vec<_> = entries(&table, head(&table)).await.iter().map(|entry| entry.status()).collect();
        assert_eq!(statuses, [&[EntryStatus::Added][..], &[EntryStatus::Existing; 7]].concat());
        assert_eq!(orphans(&table).await.len(), 0);
    }
}

#[tokio::test]
async fn merging_can_be_turned_off() {
    let mut table = NewTable::of_ids().with(MIN_COUNT, 2).with("commit.manifest-merge.enabled", "False").create().await;
    for id in 0..5 {
        table = table.append([ids([id])]).await.unwrap();
    }
    assert_eq!(manifest_count(&table).await, 5);
}

#[tokio::test]
async fn a_merge_is_reused_by_a_retry() {
    let mut stale = NewTable::of_ids().with(MIN_COUNT, 4).create().await;
    for id in 0..3 {
        stale = stale.append([ids([id])]).await.unwrap();
    }
    let _ = stale.append([]).await.unwrap();
    let table = stale.append([ids([3])]).await.unwrap();
    let manifests = manifests(&table, head(&table)).await;
    let names: Vec<_> = manifests.iter().map(|it| it.path().rsplit('-').next().unwrap()).collect();
    assert_eq!((names, table.last_commit().unwrap().attempts()), (vec!["m0.avro", "m1.avro"], 2));
    assert_eq!(ids_on(&table, "main").await, [0, 1, 2, 3]);
}

#[tokio::test]
async fn a_large_append_rolls_its_manifests_and_full_ones_are_left_alone() {
    let target = "commit.manifest.target-size-bytes";
    let table = NewTable::of_ids().partitioned("id").with(target, 16_000).with(MIN_COUNT, 2).create().await;
    let table = table.append([ids(0..400)]).await.unwrap();
    let rolled = manifests(&table, head(&table)).await;
    assert!(rolled.len() > 1 && rolled.iter().all(|it| it.file_size() < 17_000), "{rolled:?}");
    let mut row_ids: Vec<_> = lineage(&table).await.values().map(|numbers| numbers.2.unwrap()).collect();
    row_ids.sort_unstable();
    assert_eq!(row_ids, (0..400).collect::<Vec<_>>());
}

#[tokio::test]
async fn a_manifest_holds_one_spec() {
    let old = NewTable::of_ids().with(MIN_COUNT, 2).create().await;
    let spec = PartitionSpec::parse("id", old.metadata().current_schema()).unwrap().with_id(1);
    let mut table =
        update(&old, [TableUpdate::AddSpec { spec }, TableUpdate::SetDefaultSpec { spec_id: 1.into() }]).await;
    for id in 0..3 {
        let files = [write(&old, [ids([id])]).await, write(&table, [ids([id + 10])]).await].concat();
        table = table.append_files(files).await.unwrap();
    }
    let manifests = manifests(&table, head(&table)).await;
    assert_eq!(manifests.iter().map(|it| it.spec_id().0).collect::<Vec<_>>(), [0, 1, 0, 1]);
    assert_eq!(ids_on(&table, "main").await, [0, 1, 2, 10, 11, 12]);
}

#[tokio::test]
async fn the_first_commit_after_an_upgrade_gives_every_row_an_id_for_good() {
    for (from, min_count) in [(FormatVersion::V1, 100), (FormatVersion::V2, 100), (FormatVersion::V2, 3)] {
        let table = NewTable::of_ids().version(from).with(MIN_COUNT, min_count).create().await;
        let table = table.append([ids(0..2)]).await.unwrap().append([ids(2..4)]).await.unwrap();
        let stale = update(&table, [TableUpdate::UpgradeFormatVersion { format_version: FormatVersion::V3 }]).await;

        let table = stale.append([ids(4..6)]).await.unwrap();
        let assigned = lineage(&table).await;
        let mut row_ids: Vec<_> = assigned.values().map(|numbers| numbers.2.unwrap()).collect();
        row_ids.sort_unstable();
        assert_eq!((row_ids, table.metadata().next_row_id()), (vec![0, 2, 4], Some(6)));

        // This one's first attempt still sees the files without ids.
        let later = lineage(&stale.append([ids(6..8)]).await.unwrap()).await;
        assert!(assigned.iter().all(|(path, numbers)| later[path] == *numbers), "{assigned:?} {later:?}");
    }
}

#[tokio::test]
async fn a_format_1_snapshot_without_a_manifest_list_can_be_appended_to() {
    let table = NewTable::of_ids().version(FormatVersion::V1).create().await;
    let table = table.append([ids([1])]).await.unwrap();
    let manifest = manifests(&table, head(&table)).await.remove(0);
    let table = edit(&table, |json| {
        let snapshot = json["snapshots"][0].as_object_mut().unwrap();
        snapshot.remove("manifest-list");
        snapshot.insert("manifests".into(), serde_json::json!([manifest.path()]));
    })
    .await;
    let table = table.append([ids([2])]).await.unwrap();
    assert_eq!(ids_on(&table, "main").await, [1, 2]);
}
