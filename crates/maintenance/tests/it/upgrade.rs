//! What an upgrade makes of each kind of table.

use sastrugi_catalog::Table;
use sastrugi_maintenance::{TableMaintenanceExt, UpgradeReport};
use sastrugi_spec::FormatVersion::{V1, V2, V3};
use sastrugi_spec::manifest::{DataFile, FileContent};
use sastrugi_spec::table::Operation;
use sastrugi_spec::update::TableUpdate;
use sastrugi_spec::{ErrorKind, FileFormat, Type};
use sastrugi_testkit::{Warehouse, assert_error};
use sastrugi_writer::{PositionDeleteWriter, TableWriteExt, Transaction, UpsertWriter};

use crate::fixture::{Fixture, all_but, assert_upgraded, column, files, ids};

const DELETED: [i64; 4] = [1, 2, 6, 11];

fn counts(report: &UpgradeReport) -> Vec<(&str, bool, u64, u64)> {
    let branches = report.branches().iter();
    branches.map(|it| (it.name(), it.gains_row_ids(), it.delete_files_removed(), it.vectors_added())).collect()
}

/// As a tool does that knows only the version number.
async fn raise_only(table: &Table) -> Table {
    table.commit(Vec::new(), vec![TableUpdate::UpgradeFormatVersion { format_version: V3 }]).await.unwrap()
}

#[tokio::test]
async fn one_commit_with_one_snapshot_turns_position_deletes_into_vectors() {
    for granularity in ["file", "partition"] {
        let fixture = Fixture::with_deletes(granularity).await;
        let (commits, before) = (fixture.catalog.commits().len(), fixture.table.metadata());
        let report = fixture.table.upgrade(V3).await.unwrap();
        assert_eq!(counts(&report), [("main", true, 3, 3)]);
        assert_eq!(fixture.catalog.commits().len(), commits + 1);
        assert_upgraded(report.table(), "main", &all_but(&DELETED)).await;

        let after = report.table().metadata();
        let head = after.current_snapshot().unwrap();
        assert_eq!(after.snapshots().len(), before.snapshots().len() + 1);
        assert_eq!(report.branches()[0].snapshot_id(), Some(head.id()));
        assert_eq!(
            (head.summary().operation(), head.summary().count("total-position-deletes")),
            (&Operation::Replace, Some(4))
        );
        let commit = report.table().last_commit().unwrap();
        assert_eq!((commit.rows_added(), commit.rows_removed()), (0, 0));
        assert_eq!(fixture.orphans().await, [].into());
        assert_upgraded(&report.table().delete("id = 3").await.unwrap(), "main", &all_but(&[1, 2, 3, 6, 11])).await;
    }
}

#[tokio::test]
async fn tables_without_deletes_get_an_empty_append_with_row_ids() {
    for (version, rows) in [(V1, 0), (V1, 3), (V2, 0), (V2, 3)] {
        let fixture = Fixture::empty(Warehouse::new().await, version, "file").await;
        let table = if rows > 0 { fixture.table.append([ids(0..rows)]).await.unwrap() } else { fixture.table.clone() };
        let table = table.upgrade(V3).await.unwrap().into_table();
        let head = table.metadata().current_snapshot().unwrap();
        assert_eq!((head.first_row_id(), head.added_rows()), (Some(0), Some(rows)));
        assert_eq!(head.summary().operation(), &Operation::Append);
        assert_upgraded(&table, "main", &Vec::from_iter(0..rows)).await;
        assert_error(table.upgrade(version).await, ErrorKind::InvalidInput, "cannot go back");
        assert_error(table.upgrade(version).dry_run().await, ErrorKind::InvalidInput, "cannot go back");
    }
}

#[tokio::test]
async fn going_to_2_adds_no_snapshot() {
    let fixture = Fixture::empty(Warehouse::new().await, V1, "file").await;
    let report = fixture.table.append([ids(0..3)]).await.unwrap().upgrade(V2).await.unwrap();
    let metadata = report.table().metadata();
    assert_eq!((metadata.format_version(), metadata.snapshots().len()), (V2, 1));
    assert_eq!(report.to_string(), "upgraded db.t from format version 1 to 2");
}

#[tokio::test]
async fn a_finished_table_gets_no_commit_even_through_an_old_handle() {
    let upgraded = Fixture::with_deletes("file").await;
    upgraded.table.upgrade(V3).await.unwrap();
    for fixture in [upgraded, Fixture::empty(Warehouse::new().await, V3, "file").await] {
        let commits = fixture.catalog.commits().len();
        let report = fixture.table.upgrade(V3).await.unwrap();
        assert_eq!((report.has_changes(), fixture.catalog.commits().len()), (false, commits));
    }
}

#[tokio::test]
async fn an_upgrade_that_only_raised_the_number_is_completed() {
    let fixture = Fixture::with_deletes("partition").await;
    let report = raise_only(&fixture.table).await.upgrade(V3).await.unwrap();
    assert_eq!(counts(&report), [("main", true, 3, 3)]);
    assert!(report.to_string().starts_with("completed the upgrade"), "{report}");
    assert_upgraded(report.table(), "main", &all_but(&DELETED)).await;
}

#[tokio::test]
async fn vectors_and_row_ids_that_exist_are_kept() {
    let fixture = Fixture::with_deletes("partition").await;
    let table = raise_only(&fixture.table).await.delete("id = 7").await.unwrap();
    let row_ids = column(&table, "main", "_row_id").await;
    let report = table.upgrade(V3).await.unwrap();
    assert_eq!(counts(&report), [("main", false, 3, 2)]);
    assert_upgraded(report.table(), "main", &all_but(&[1, 2, 6, 7, 11])).await;
    assert_eq!(column(report.table(), "main", "_row_id").await, row_ids);
}

#[tokio::test]
async fn delete_files_whose_data_is_gone_leave_without_a_vector() {
    let fixture = Fixture::with_deletes("partition").await;
    let mut first_ten = files(&fixture.table, "main").await;
    let partition =
        first_ten.iter().map(|file| file.partition().clone()).find(|it| it.values() == [Some(0_i64.into())]);
    first_ten.retain(|file| file.content() == FileContent::Data && Some(file.partition()) == partition.as_ref());
    let report = fixture.table.change_files().remove(first_ten).await.unwrap().upgrade(V3).await.unwrap();
    assert_eq!(counts(&report), [("main", true, 2, 1)]);
    assert_upgraded(report.table(), "main", &[10, 12, 13, 14, 15, 16, 17, 18, 19]).await;
}

#[tokio::test]
async fn a_position_past_the_end_of_its_file_is_dropped() {
    let fixture = Fixture::empty(Warehouse::new().await, V2, "file").await;
    let table = fixture.table.append([ids(0..3)]).await.unwrap();
    let real = files(&table, "main").await.remove(0);
    let longer = DataFile::builder(real.path(), FileFormat::Parquet).record_count(9).file_size(1);
    let mut writer = PositionDeleteWriter::new(&table);
    writer.delete_from_new_file(&longer.partition(real.spec_id(), real.partition().clone()).build().unwrap(), [1, 8]);
    let table = table.change_files().add(writer.finish().await.unwrap().into_parts().0).await.unwrap();
    assert_upgraded(table.upgrade(V3).await.unwrap().table(), "main", &[0, 2]).await;
}

#[tokio::test]
async fn equality_deletes_stay_in_force_and_are_reported() {
    let fixture = Fixture::with_deletes("file").await;
    let mut writer = UpsertWriter::new(&fixture.table, ["id"]).unwrap();
    writer.delete(ids([3])).await.unwrap();
    let report = writer.commit().await.unwrap().upgrade(V3).await.unwrap();
    assert_upgraded(report.table(), "main", &all_but(&[1, 2, 3, 6, 11])).await;
    assert!(report.to_string().contains("keeps 1 equality delete file, which Snowflake"), "{report}");
}

#[tokio::test]
async fn every_branch_is_upgraded_and_tags_stay() {
    let fixture = Fixture::with_deletes("file").await;
    let old = fixture.table.metadata().current_snapshot().unwrap().id();
    let table = fixture.table.update_refs().create_branch("twin", old).create_tag("then", old).await.unwrap();
    let report = table.delete("id = 19").branch("ahead").await.unwrap().upgrade(V3).await.unwrap();
    assert_eq!(counts(&report), [("main", true, 3, 3), ("twin", true, 3, 3), ("ahead", true, 4, 4)]);
    assert_upgraded(report.table(), "main", &all_but(&DELETED)).await;
    assert_upgraded(report.table(), "ahead", &all_but(&[1, 2, 6, 11, 19])).await;

    let head = |name| report.table().metadata().snapshot_by_ref(name).unwrap().id();
    assert_eq!((head("twin"), head("then")), (head("main"), old));
    assert_eq!(column(report.table(), "then", "id").await, all_but(&DELETED));
    assert_eq!(report.branches().iter().map(|it| it.leaves_main()).collect::<Vec<_>>(), [false, false, true]);
    assert!(report.to_string().contains("the tag \"then\" stays"), "{report}");
}

#[tokio::test]
async fn a_dry_run_foretells_the_upgrade_and_writes_nothing() {
    let fixture = Fixture::with_deletes("partition").await;
    let stored = fixture.warehouse.files();
    let dry_run = fixture.table.upgrade(V3).dry_run();
    let progress = dry_run.progress();
    let rehearsal = dry_run.await.unwrap();
    assert_eq!(fixture.warehouse.files(), stored);
    assert_eq!((progress.step(), progress.done(), progress.total()), ("reading deletes", 3, 3));
    let lines = [
        "would upgrade db.t from format version 2 to 3",
        "  main: row ids, and 3 deletion vectors in place of 3 position delete files",
    ];
    assert_eq!(rehearsal.to_string(), lines.join("\n"));
    assert_eq!(counts(&rehearsal), counts(&fixture.table.upgrade(V3).await.unwrap()));
}

#[tokio::test]
async fn an_upgrade_can_be_part_of_a_transaction() {
    let fixture = Fixture::with_deletes("file").await;
    let transaction = Transaction::begin(&fixture.table).await.unwrap();
    let staged = transaction.table().upgrade(V3).await.unwrap().into_table();
    drop(staged.update_schema().add_column("payload", Type::Variant).await.unwrap());
    assert_eq!(fixture.table.refresh().await.unwrap().metadata().format_version(), V2);
    assert_upgraded(&transaction.commit().await.unwrap(), "main", &all_but(&DELETED)).await;
}
