//! What a new snapshot says, and where it stands.

use sastrugi_spec::manifest::{DataFile, FileContent};
use sastrugi_spec::table::{Operation, SnapshotRef};
use sastrugi_spec::update::TableUpdate;
use sastrugi_spec::{ErrorKind, FileFormat, FormatVersion};
use sastrugi_writer::TableWriteExt;

use crate::fixture::*;

#[tokio::test]
async fn totals_build_on_the_parent_in_every_version() {
    for version in VERSIONS {
        let table = NewTable::of_ids().version(version).partitioned("truncate(10, id)").create().await;
        let table = table.append([ids([1, 2, 11])]).await.unwrap();
        let table = table.append([ids([3]), ids([]), ids([21, 31])]).snapshot_property("job", "7").await.unwrap();

        let (snapshot, entries) = (head(&table), entries(&table, head(&table)).await);
        let size: u64 = entries.iter().map(|entry| entry.data_file().file_size()).sum();
        for (key, expected) in [
            ("added-data-files", 3),
            ("added-records", 3),
            ("changed-partition-count", 3),
            ("total-data-files", 5),
            ("total-records", 6),
            ("total-files-size", size),
            ("total-delete-files", 0),
            ("total-position-deletes", 0),
            ("total-equality-deletes", 0),
            ("manifests-created", 1),
            ("manifests-kept", 1),
            ("job", 7),
        ] {
            assert_eq!(snapshot.summary().count(key), Some(expected), "{key}");
        }
        assert_eq!(snapshot.summary().operation(), &Operation::Append);
        assert_eq!(snapshot.sequence_number(), if version == FormatVersion::V1 { 0 } else { 2 });
        assert_eq!(
            snapshot.first_row_id().zip(snapshot.added_rows()),
            (version == FormatVersion::V3).then_some((3, 3))
        );
        assert_eq!(ids_on(&table, "main").await, [1, 2, 3, 11, 21, 31]);
        let commit = table.last_commit().unwrap();
        assert_eq!((commit.snapshot_id(), commit.rows_added(), commit.files_added()), (Some(snapshot.id()), 3, 3));
    }
}

#[tokio::test]
async fn totals_are_64_bit_and_one_that_the_parent_lacks_stays_out() {
    let table = NewTable::of_ids().create().await;
    let table = table.append([ids([1])]).await.unwrap();
    let table = edit(&table, |json| {
        json["snapshots"][0]["summary"] = serde_json::json!({ "operation": "append", "total-records": "5000000000" });
    })
    .await;
    let table = table.append([ids([2])]).await.unwrap();
    let summary = head(&table).summary();
    assert_eq!((summary.count("total-records"), summary.get("total-data-files")), (Some(5_000_000_001), None));
}

#[tokio::test]
async fn a_caller_cannot_replace_computed_properties() {
    let table = NewTable::of_ids().create().await;
    for key in ["total-records", "operation", "removed-dvs", "manifests-kept"] {
        let error = table.append([ids([1])]).snapshot_property(key, "0").await.unwrap_err();
        assert!(error.to_string().contains(key), "{error}");
    }
    assert_eq!(stored_files(&table).await.len(), 0);
}

#[tokio::test]
async fn no_rows_make_an_empty_snapshot_and_no_data_file() {
    let table = NewTable::of_ids().create().await.append([ids([])]).await.unwrap();
    assert_eq!((head(&table).summary().count("total-records"), head(&table).added_rows()), (Some(0), Some(0)));
    assert_eq!(stored_files(&table).await.len(), 1);
}

#[tokio::test]
async fn snapshots_have_positive_ids_and_rising_times_even_behind_a_fast_clock() {
    let table = NewTable::of_ids().create().await;
    let table = table.append([]).await.unwrap();
    let ahead = head(&table).timestamp_ms() + 3_600_000;
    let mut table = edit(&table, |json| {
        json["last-updated-ms"] = ahead.into();
        json["snapshots"][0]["timestamp-ms"] = ahead.into();
        json["snapshot-log"][0]["timestamp-ms"] = ahead.into();
    })
    .await;
    for _ in 0..20 {
        table = table.append([]).await.unwrap();
    }
    let snapshots = table.metadata().snapshots();
    assert!(snapshots.windows(2).all(|pair| pair[0].timestamp_ms() < pair[1].timestamp_ms() && pair[1].id().0 > 0));
}

#[tokio::test]
async fn a_branch_builds_on_its_own_head_and_keeps_its_retention() {
    let table = NewTable::of_ids().create().await.append([ids([1])]).await.unwrap();
    let table = table.append([ids([2])]).branch("audit").await.unwrap().append([ids([3])]).await.unwrap();
    let reference = table.metadata().refs()["audit"].clone().with_min_snapshots_to_keep(7);
    let table = update(&table, [TableUpdate::SetSnapshotRef { name: "audit".into(), reference }]).await;
    let table = table.append([ids([4])]).branch("audit").await.unwrap();

    assert_eq!((ids_on(&table, "main").await, ids_on(&table, "audit").await), (vec![1, 3], vec![1, 2, 4]));
    assert_eq!(table.metadata().refs()["audit"].min_snapshots_to_keep(), Some(7));
    assert_eq!(table.metadata().snapshot_by_ref("audit").unwrap().summary().count("total-records"), Some(3));
}

#[tokio::test]
async fn a_tag_takes_no_commit() {
    let table = NewTable::of_ids().create().await.append([ids([1])]).await.unwrap();
    let reference = SnapshotRef::tag(head(&table).id());
    let table = update(&table, [TableUpdate::SetSnapshotRef { name: "v1".into(), reference }]).await;
    assert!(table.append([ids([2])]).branch("v1").await.unwrap_err().to_string().contains("is a tag"));
    assert_eq!(orphans(&table).await.len(), 0);
}

#[tokio::test]
async fn files_survive_serialisation_and_are_added_once() {
    let stale = NewTable::of_ids().partitioned("bucket(2, id)").create().await;
    let json = serde_json::to_string(&write(&stale, [ids(0..10)]).await).unwrap();
    let files: Vec<DataFile> = serde_json::from_str(&json).unwrap();
    let table = stale.append_files([files.clone(), files.clone()].concat()).await.unwrap();
    assert_eq!(head(&table).summary().count("added-records"), Some(10));

    for view in [&table, &stale] {
        let error = view.append_files(files[..1].to_vec()).await.unwrap_err();
        assert_eq!((error.kind(), error.file()), (ErrorKind::AlreadyExists, Some(files[0].path())));
    }
    assert_eq!((ids_on(&table, "main").await, orphans(&table).await.len()), ((0..10).collect(), 0));
}

#[tokio::test]
async fn fresh_files_are_added_without_reading_a_manifest() {
    let table = NewTable::of_ids().create().await.append([ids([1])]).await.unwrap();
    table.storage().delete(manifests(&table, head(&table)).await[0].path()).await.unwrap();
    let table = table.append([ids([2])]).await.unwrap();
    let files = write(&table, [ids([3])]).await;
    assert_eq!(table.append_files(files.clone()).await.unwrap_err().kind(), ErrorKind::NotFound);
    let table = table.append_files(files).without_duplicate_check().await.unwrap();
    assert_eq!(head(&table).summary().count("total-records"), Some(3));
}

#[tokio::test]
async fn files_that_do_not_belong_in_the_table_are_refused() {
    let table = NewTable::of_ids().partitioned("id").create().await;
    let file = || DataFile::builder("memory://lake/f", FileFormat::Parquet).record_count(1).file_size(1);
    for (file, fault) in [
        (file().content(FileContent::PositionDeletes), "delete files"),
        (file().partition(9.into(), Default::default()), "spec with id 9"),
        (file(), "partition"),
    ] {
        let error = table.append_files([file.build().unwrap()]).await.unwrap_err();
        assert!(error.to_string().contains(fault), "{error}");
    }
    assert_eq!(stored_files(&table).await.len(), 0);
}
