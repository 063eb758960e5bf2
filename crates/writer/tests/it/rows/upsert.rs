use std::collections::BTreeMap;

use sastrugi_reader::TableScanExt;
use sastrugi_spec::ErrorKind;
use sastrugi_spec::FormatVersion::{V1, V2, V3};
use sastrugi_spec::manifest::FileContent::{Data, EqualityDeletes, PositionDeletes};
use sastrugi_writer::{TableWriteExt, UpsertWriter};

use super::shop::*;
use crate::fixture::{ids, let_background_work_end, noise, orphans, stored_files};

#[tokio::test]
async fn row_changed_twice_in_one_commit_is_deleted_by_position() {
    for version in [V2, V3] {
        let table = filled(shop((version, COPY)), &["1 us 1, 2 us 2, 3 us 3"]).await;
        let mut writer = UpsertWriter::new(&table, ["id"]).unwrap();
        writer.upsert(rows("1 us 10, 4 us 40, 1 us 11")).await.unwrap();
        writer.delete(ids([2, 4])).await.unwrap();
        writer.upsert(rows("2 us 20")).await.unwrap();
        writer.insert(rows("5 us 50")).await.unwrap();
        let table = writer.commit().await.unwrap();
        assert_eq!(content(&table).await, "1 us 11, 2 us 20, 3 us 3, 5 us 50");
        assert_eq!(affected(&table), (3, 0, 0));
        let (positions, keys) = (live(&table, PositionDeletes).await, live(&table, EqualityDeletes).await);
        assert_eq!((positions[0].record_count(), keys[0].record_count()), (2, 3));
        assert_eq!(positions[0].is_deletion_vector(), version == V3);
    }
}

#[tokio::test]
async fn row_that_moves_to_another_partition_is_deleted_globally() {
    let table = filled(shop((V2, COPY)).partitioned("region"), &["1 us 1, 2 us 2"]).await;
    let mut writer = UpsertWriter::new(&table, ["id"]).unwrap();
    writer.upsert(rows("1 eu 10, 1 asia 11")).await.unwrap();
    let after = writer.commit().await.unwrap();
    assert_eq!(content(&after).await, "1 asia 11, 2 us 2");
    assert_eq!(after.metadata().default_spec(), table.metadata().default_spec());
}

#[tokio::test]
async fn keys_that_tell_the_partition_make_partitioned_deletes_and_null_equals_null() {
    let table = filled(shop((V3, COPY)).partitioned("region"), &["1 us 1, 1 - 1, 1 eu 1"]).await;
    let mut writer = UpsertWriter::new(&table, ["id", "region"]).unwrap();
    writer.upsert(rows("1 - 10, 1 eu 10")).await.unwrap();
    let table = writer.commit().await.unwrap();
    assert_eq!(content(&table).await, "1 - 10, 1 eu 10, 1 us 1");
    assert_eq!((live(&table, EqualityDeletes).await.len(), table.metadata().specs().len()), (2, 1));

    let mut writer = UpsertWriter::new(&table, ["id", "region"]).unwrap();
    writer.upsert(rows("7 us 0")).await.unwrap();
    let table = partition_also_by(&table, "n").await.append([rows("7 us 7")]).await.unwrap();
    assert_refused(&table, writer.commit().await, ErrorKind::Conflict, "gained a partition spec").await;
}

#[tokio::test]
async fn upserts_commit_on_top_of_other_writers() {
    let stale = filled(shop((V2, COPY)), &["1 us 1"]).await;
    let mut writer = UpsertWriter::new(&stale, ["id"]).unwrap();
    writer.upsert(rows("1 us 10, 2 us 20, 2 us 21")).await.unwrap();
    let _rival = stale.merge([rows("1 eu 1, 2 eu 2, 3 eu 3")], ["id"]).await.unwrap();
    assert_eq!(content(&writer.commit().await.unwrap()).await, "1 us 10, 2 us 21, 3 eu 3");
}

#[tokio::test]
async fn random_changes_over_rolling_files_agree_with_a_map() {
    for version in [V2, V3] {
        let table = shop((version, COPY)).partitioned("region").with("write.target-file-size-bytes", 1000);
        let (mut table, mut model, mut seeds) = (table.create().await, BTreeMap::new(), 0..);
        for _ in 0..2 {
            let mut writer = UpsertWriter::new(&table, ["id"]).unwrap();
            for call in 0..6 {
                let changes = seeds.by_ref().take(150).map(|seed| (noise(seed).rem_euclid(300), seed));
                let changes: Vec<_> = changes.map(|(id, n)| (id, format!("{id} r{} {n}", n % 2))).collect();
                let batch = rows(&changes.iter().map(|(_, row)| row.as_str()).collect::<Vec<_>>().join(", "));
                if call % 3 == 1 {
                    writer.delete(batch).await.unwrap();
                    model.retain(|id, _| changes.iter().all(|(deleted, _)| deleted != id));
                } else {
                    writer.upsert(batch).await.unwrap();
                    model.extend(changes);
                }
            }
            table = writer.commit().await.unwrap();
            let mut expected: Vec<_> = model.values().cloned().collect();
            expected.sort();
            assert_eq!(content(&table).await, expected.join(", "));
        }
        assert!(live(&table, Data).await.len() > 4);
    }
}

#[tokio::test(start_paused = true)]
async fn bad_change_fails_the_writer_for_good() {
    let table = filled(shop((V2, COPY)), &["1 us 1"]).await;
    let before = stored_files(&table).await;
    let mut writer = UpsertWriter::new(&table, ["region"]).unwrap();
    writer.upsert(rows("2 eu 2")).await.unwrap();
    let error = writer.delete(ids([1])).await.unwrap_err();
    assert!(error.to_string().contains("column region: it is a key, but the input lacks it"), "{error}");
    assert!(writer.upsert(rows("3 eu 3")).await.is_err());
    assert_refused(&table, writer.commit().await, ErrorKind::InvalidInput, "column region").await;
    let_background_work_end().await;
    assert_eq!((stored_files(&table).await, orphans(&table).await.len()), (before, 0));

    let error = UpsertWriter::new(&shop((V1, COPY)).create().await, ["id"]).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unsupported);
}

#[tokio::test]
async fn position_deletes_that_span_only_its_own_files_conflict_with_nobody() {
    let table = shop((V2, COPY)).with("write.delete.granularity", "partition");
    let stale = filled(table.with("write.target-file-size-bytes", 1000), &["0 us 0"]).await;
    let mut writer = UpsertWriter::new(&stale, ["id"]).unwrap();
    for _ in 0..2 {
        let all: Vec<_> = (1..=3000).map(|id| format!("{id} us {}", noise(id))).collect();
        writer.upsert(rows(&all.join(", "))).await.unwrap();
    }
    let _rival = stale.delete("id = 0").await.unwrap();
    let table = writer.commit().await.unwrap();
    assert_eq!(live(&table, PositionDeletes).await[0].referenced_data_file(), None);
    assert_eq!(lines(table.scan()).await.len(), 3000);
}
