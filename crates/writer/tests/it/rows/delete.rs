use arrow_array::{Float64Array, RecordBatch};
use sastrugi_reader::TableScanExt;
use sastrugi_spec::FormatVersion::{V1, V2, V3};
use sastrugi_spec::manifest::FileContent::{Data, EqualityDeletes, PositionDeletes};
use sastrugi_spec::table::{Operation, SnapshotRef};
use sastrugi_spec::update::TableUpdate;
use sastrugi_spec::{ErrorKind, FieldId, FileFormat};
use sastrugi_writer::{TableWriteExt, UpsertWriter};

use super::shop::*;
use crate::fixture::{NewTable, column, head, ids, orphans, update};

#[tokio::test]
async fn delete_removes_the_matching_rows_in_every_style() {
    for style in STYLES {
        let before = filled(shop(style).partitioned("region"), &["1 us 1, 2 us 2, 3 eu 2, 4 eu -, 5 - 2"]).await;
        let table = before.delete("n = 2").await.unwrap();
        assert_eq!(content(&table).await, "1 us 1, 4 eu -", "{style:?}");
        assert_eq!(affected(&table), (0, 0, 3));
        let (operation, deletes) = if style.1 == MERGE { (Operation::Delete, 2) } else { (Operation::Overwrite, 0) };
        assert_eq!(*head(&table).summary().operation(), operation);
        assert_eq!((live(&table, Data).await.len(), live(&table, PositionDeletes).await.len()), (2, deletes));
        assert_eq!(table.scan().snapshot(head(&before).id()).count().await.unwrap(), 5);
        assert!(orphans(&table).await.is_empty());
    }
}

#[tokio::test]
async fn rewrite_keeps_rows_that_are_null_or_nan() {
    let table = NewTable::of_type("double").create().await;
    let table = table.append([column(Float64Array::from(vec![Some(2.0), None, Some(f64::NAN)]))]).await.unwrap();
    assert_eq!(content(&table.delete("c = 2").await.unwrap()).await, "-, NaN");
}

#[tokio::test]
async fn file_with_a_null_is_not_taken_to_match_whole() {
    let table = filled(shop((V2, COPY)), &["1 us -, 2 us 5"]).await;
    assert_eq!(content(&table.delete("n <> 7").await.unwrap()).await, "1 us -");
}

#[tokio::test]
async fn delete_of_whole_files_opens_none() {
    for style in STYLES {
        let table = filled(shop(style).partitioned("region"), &["1 us 1, 2 us 2, 3 eu 3", "8 eu 8, 9 eu 9"]).await;
        let table = table.delete("id = 1").await.unwrap();
        destroy(&table, "region = 'us' OR id > 7").await;
        let table = table.delete("region = 'us' OR id > 7").await.unwrap();
        assert_eq!((content(&table).await.as_str(), affected(&table)), ("3 eu 3", (0, 0, 3)), "{style:?}");
        assert_eq!(table.last_commit().unwrap().files_added(), 0);
        assert!(live(&table, PositionDeletes).await.is_empty());
    }
}

#[tokio::test]
async fn files_that_cannot_match_are_not_read_and_those_without_a_match_not_rewritten() {
    let table = filled(shop((V2, COPY)), &["1 us 1, 3 us 3", "8 us 8, 9 us 9"]).await;
    destroy(&table, "id > 7").await;
    let table = table.delete("id = 2").await.unwrap();
    let commit = table.last_commit().unwrap();
    assert_eq!((commit.files_added(), commit.files_removed(), commit.rows_removed()), (0, 0, 0));
    assert_eq!(*head(&table).summary().operation(), Operation::Delete);
}

#[tokio::test]
async fn second_delete_replaces_the_first_one_of_the_file() {
    for (version, format) in [(V2, FileFormat::Parquet), (V3, FileFormat::Puffin)] {
        let table = filled(shop((version, MERGE)), &["1 us 1, 2 us 2, 3 us 3, 4 us 4", "5 us 1, 6 us 6"]).await;
        let table = table.delete("n = 1").await.unwrap().delete("n <= 3 AND id < 5").await.unwrap();
        assert_eq!((content(&table).await.as_str(), affected(&table)), ("4 us 4, 6 us 6", (0, 0, 2)));
        let deletes = live(&table, PositionDeletes).await;
        let mut counts: Vec<_> = deletes.iter().map(|file| file.record_count()).collect();
        counts.sort_unstable();
        assert_eq!(counts, [1, 3]);
        assert!(deletes.iter().all(|file| file.format() == format && file.referenced_data_file().is_some()));
        assert_eq!(head(&table).summary().count("total-position-deletes"), Some(4));
    }
}

#[tokio::test]
async fn file_goes_with_its_last_row() {
    for style in STYLES {
        let table = filled(shop(style), &["1 us 1, 2 us 2, 3 us 3"]).await;
        let table = table.delete("id = 2").await.unwrap().delete("id IN (1, 3)").await.unwrap();
        assert_eq!((live(&table, Data).await.len(), live(&table, PositionDeletes).await.len()), (0, 0), "{style:?}");
        assert_eq!(affected(&table), (0, 0, 2));
    }
}

#[tokio::test]
async fn vector_takes_over_position_deletes_from_before_the_upgrade() {
    for (granularity, files_before, files_after) in [("file", 2, 2), ("partition", 1, 2)] {
        let table = shop((V2, MERGE)).with("write.delete.granularity", granularity);
        let table = filled(table, &["1 us 1, 2 us 2, 3 us 3", "4 us 1, 5 us 5"]).await.delete("n = 1").await.unwrap();
        assert_eq!(live(&table, PositionDeletes).await.len(), files_before);
        let table = update(&table, [TableUpdate::UpgradeFormatVersion { format_version: V3 }]).await;
        let table = table.delete("id = 2").await.unwrap();
        assert_eq!(content(&table).await, "3 us 3, 5 us 5");
        assert_eq!(live(&table, PositionDeletes).await.len(), files_after);
    }
}

#[tokio::test]
async fn position_delete_file_has_whole_paths_as_bounds() {
    let table = shop((V2, MERGE)).with("write.metadata.metrics.default", "none");
    let table = filled(table, &["1 us 1, 2 us 2"]).await.delete("id = 1").await.unwrap();
    let (data, deletes) = (live(&table, Data).await, live(&table, PositionDeletes).await);
    let (bounds, path) = (deletes[0].metrics(FieldId::DELETE_FILE_PATH), Some(data[0].path().as_bytes()));
    assert_eq!((bounds.lower_bound(), bounds.upper_bound()), (path, path));
}

#[tokio::test]
async fn positions_count_from_the_start_of_the_file() {
    for style in STYLES {
        let table = in_mode(NewTable::of_ids().version(style.0), style.1).with("write.parquet.row-group-limit", 100);
        let table = table.create().await.append([ids(0..1000)]).await.unwrap();
        let table = table.delete("id BETWEEN 250 AND 749").await.unwrap();
        let expected: Vec<_> = (0..250).chain(750..1000).map(|id| id.to_string()).collect();
        assert_eq!(lines(table.scan().in_order()).await, expected, "{style:?}");
    }
}

async fn delete_by_key(table: &sastrugi_catalog::Table, keys: RecordBatch) -> sastrugi_catalog::Table {
    let mut writer = UpsertWriter::new(table, ["id"]).unwrap();
    writer.delete(keys).await.unwrap();
    writer.commit().await.unwrap()
}

#[tokio::test]
async fn rewrite_applies_equality_deletes_that_lie_outside_its_filter() {
    let table = filled(shop((V2, COPY)), &["1 us 1, 2 us 2, 9 us 9"]).await;
    let table = delete_by_key(&table, ids([9])).await.delete("id = 1").await.unwrap();
    assert_eq!(content(&table).await, "2 us 2");
}

#[tokio::test]
async fn truncate_drops_data_and_delete_files_and_counts_live_rows() {
    for version in [V2, V3] {
        let table = shop((version, MERGE)).with("write.delete.granularity", "partition");
        let table = filled(table, &["1 us 1, 2 us 2, 3 us 3", "4 us 1, 5 us 5"]).await.delete("n = 1").await.unwrap();
        let table = delete_by_key(&table, ids([2])).await.truncate().await.unwrap();
        assert_eq!(affected(&table), (0, 0, 2));
        for content in [Data, PositionDeletes, EqualityDeletes] {
            assert!(live(&table, content).await.is_empty());
        }
    }
}

#[tokio::test]
async fn delete_on_a_branch_reads_and_changes_that_branch_alone() {
    let table = filled(shop((V3, MERGE)), &["1 us 1, 2 us 2"]).await;
    let table = table.delete("id = 1").branch("audit").await.unwrap();
    let table = table.append([rows("3 us 3, 4 us 4")]).branch("audit").await.unwrap();
    let table = table.delete("id = 3").branch("audit").await.unwrap();
    assert_eq!(shown(table.scan().reference("audit")).await, "2 us 2, 4 us 4");
    assert_eq!(content(&table).await, "1 us 1, 2 us 2");

    let tag = TableUpdate::SetSnapshotRef { name: "v1".into(), reference: SnapshotRef::tag(head(&table).id()) };
    let table = update(&table, [tag]).await;
    assert_refused(&table, table.delete("id = 1").branch("v1").await, ErrorKind::InvalidInput, "is a tag").await;
}

#[tokio::test]
async fn bad_filters_and_properties_are_refused_by_name() {
    let table = filled(shop((V2, COPY)), &["1 us 1"]).await;
    assert_refused(&table, table.delete("regoin = 'us'").await, ErrorKind::InvalidInput, "region").await;
    let table = filled(shop((V1, MERGE)), &["1 us 1"]).await;
    assert_refused(&table, table.delete("id = 1").await, ErrorKind::Unsupported, "write.delete.mode").await;
    let table = filled(shop((V2, "lazy")), &["1 us 1"]).await;
    assert_refused(&table, table.delete("id = 1").await, ErrorKind::InvalidInput, "write.delete.mode").await;
}

#[tokio::test]
async fn unreadable_file_fails_the_delete() {
    let table = filled(shop((V2, COPY)), &["1 us 1, 2 us 2", "8 us 1, 9 us 9"]).await;
    destroy(&table, "id > 7").await;
    assert_refused(&table, table.delete("n = 1").await, ErrorKind::CorruptFile, ".parquet").await;
}
