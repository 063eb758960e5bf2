//! Rewriting manifests and position deletes.

use sastrugi_maintenance::TableMaintenanceExt;
use sastrugi_reader::TableScanExt;
use sastrugi_spec::FormatVersion::{V1, V2, V3};
use sastrugi_spec::manifest::FileContent;
use sastrugi_testkit::Warehouse;
use sastrugi_writer::TableWriteExt;

use crate::fixture::{Fixture, all_but, assert_sound, column, files, head, ids};
use crate::people::{create, delete_by_key, people, rows};

#[tokio::test]
async fn rewritten_manifests_keep_row_ids_and_sequence_numbers() {
    for version in [V1, V2, V3] {
        let warehouse = Warehouse::new().await;
        let mut table = create(&warehouse, version, "", &[]).await.append([people(0..5)]).await.unwrap();
        if version > V1 {
            table = delete_by_key(&table, "id", [1, 6]).await;
        }
        let table = table.append([people(5..10)]).await.unwrap();
        assert_eq!(table.rewrite_manifests().dry_run().await.unwrap().files_removed(), 2);
        let report = table.rewrite_manifests().await.unwrap();
        assert_eq!((report.files_removed(), report.files_added()), (2, 1));
        assert_eq!(rows(report.table()).await, rows(&table).await);
        assert_sound(report.table()).await;
        assert_eq!(head(table.rewrite_manifests().await.unwrap().table()), head(report.table()));
    }
}

#[tokio::test]
async fn rewritten_manifests_are_clustered_by_partition() {
    let warehouse = Warehouse::new().await;
    let mut table = create(&warehouse, V2, "id", &[]).await;
    for first in 0..3 {
        table = table.append([people((first..90).step_by(3))]).await.unwrap();
    }
    let table = table.update_properties().set("commit.manifest.target-size-bytes", "6000").await.unwrap();
    let after = table.rewrite_manifests().rewrite_all().await.unwrap().into_table();
    let read =
        async |table: &sastrugi_catalog::Table| table.scan().filter("id = 40").count_with_metrics().await.unwrap().1;
    assert_eq!((read(&table).await.manifests_read(), read(&after).await.manifests_read()), (3, 1));
    assert!(read(&after).await.manifests_skipped() > 0);
}

#[tokio::test(start_paused = true)]
async fn files_added_and_removed_during_a_manifest_rewrite_stay_so() {
    let fixture = Fixture::with_deletes("file").await;
    let rival = fixture.warehouse.load("t").await;
    fixture.catalog.before_next_commit(async move {
        drop(rival.append([ids([20])]).await.unwrap().delete("id >= 15 AND id < 20").await.unwrap())
    });
    let table = fixture.table.rewrite_manifests().await.unwrap().into_table();
    assert_eq!(column(&table, "main", "id").await, [all_but(&[1, 2, 6, 11, 15, 16, 17, 18, 19]), vec![20]].concat());
    assert_eq!(fixture.orphans().await, [].into());
}

#[tokio::test]
async fn position_deletes_are_merged_as_the_granularity_says_and_no_data_file_changes() {
    for (granularity, removed, left) in [("partition", 2, 2), ("file", 2, 3)] {
        let fixture = Fixture::with_deletes("partition").await;
        let table = fixture.table.update_properties().set("write.delete.granularity", granularity).await.unwrap();
        let report = table.rewrite_deletes().await.unwrap();
        let (data, deletes): (Vec<_>, Vec<_>) =
            files(report.table(), "main").await.into_iter().partition(|it| it.content() == FileContent::Data);
        assert_eq!((report.files_removed(), deletes.len()), (removed, left), "{granularity}");
        assert!(files(&table, "main").await.ends_with(&data) || files(&table, "main").await.starts_with(&data));
        assert_eq!(column(report.table(), "main", "id").await, all_but(&[1, 2, 6, 11]));
        assert_eq!(table.rewrite_deletes().await.unwrap().files_removed(), 0);
        assert_sound(report.table()).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_delete_during_a_rewrite_of_deletes_is_kept() {
    let fixture = Fixture::with_deletes("partition").await;
    let rival = fixture.warehouse.load("t").await;
    fixture.catalog.before_next_commit(async move { drop(rival.delete("id = 3").await.unwrap()) });
    let table = fixture.table.rewrite_deletes().await.unwrap().into_table();
    assert_eq!(column(&table, "main", "id").await, all_but(&[1, 2, 3, 6, 11]));
}
