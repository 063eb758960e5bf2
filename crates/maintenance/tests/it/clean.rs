//! Deleting orphans.

use std::fs;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use sastrugi_catalog::{RegisterRequest, Table};
use sastrugi_maintenance::{CleanReport, KeepReason, TableMaintenanceExt};
use sastrugi_spec::FormatVersion::{V2, V3};
use sastrugi_testkit::Warehouse;
use sastrugi_writer::{DataWriter, TableWriteExt};

use crate::fixture::{assert_sound, column, on_disk};
use crate::people::{MERGE_ON_READ, create, people, schema};

const ALL: i64 = i64::MAX;

async fn filled(warehouse: &Warehouse, properties: &[(&str, &str)]) -> Table {
    create(warehouse, V2, "", properties).await.append([people(0..3)]).await.unwrap()
}

fn plant(table: &Table, name: &str) -> PathBuf {
    let path = on_disk(table.metadata().location()).join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(&path, "junk").unwrap();
    path
}

fn names(files: &[String]) -> Vec<&str> {
    files.iter().map(|file| file.rsplit('/').next().unwrap()).collect()
}

fn reasons(report: &CleanReport) -> Vec<KeepReason> {
    let mut reasons: Vec<_> = report.files_kept().iter().map(|file| file.reason()).collect();
    reasons.dedup();
    reasons
}

#[tokio::test]
async fn only_orphans_over_three_days_old_go_by_default() {
    let warehouse = Warehouse::new().await;
    let table = filled(&warehouse, &[]).await;
    for (name, hours) in [("data/old.parquet", 73), ("data/young.parquet", 71)] {
        let file = fs::File::options().write(true).open(plant(&table, name)).unwrap();
        file.set_modified(SystemTime::now() - Duration::from_hours(hours)).unwrap();
    }
    for report in [table.clean().dry_run().await.unwrap(), table.clean().await.unwrap()] {
        assert_eq!((names(report.files_deleted()), report.bytes_deleted()), (vec!["old.parquet"], 4));
        assert_eq!(reasons(&report), [KeepReason::TooYoung]);
    }
    assert!(table.clean().await.unwrap().files_deleted().is_empty());
}

#[tokio::test]
async fn statistics_vectors_logged_metadata_and_the_hint_are_no_orphans() {
    let warehouse = Warehouse::new().await;
    let table = create(&warehouse, V3, "bucket(2, id)", &MERGE_ON_READ).await.append([people(0..9)]).await.unwrap();
    let table = table.delete("id = 1").await.unwrap().analyze().await.unwrap().into_table();
    let table = table.update_refs().create_tag("tag", "main").await.unwrap().truncate().await.unwrap();
    plant(&table, "metadata/version-hint.text");
    plant(&table, "metadata/.version-hint.text.crc");
    let stored = warehouse.files();
    for name in ["data/a.parquet#1", "data/.a.parquet.crc", "data/notes.txt", "metadata/9.metadata.json", "x=1/b.orc"] {
        plant(&table, name);
    }
    assert_eq!(table.clean().older_than_ms(ALL).await.unwrap().files_kept(), []);
    assert_eq!(warehouse.files(), stored);
}

#[tokio::test]
async fn metadata_files_go_once_they_have_left_the_log() {
    let warehouse = Warehouse::new().await;
    let mut table = filled(&warehouse, &[("write.metadata.previous-versions-max", "1")]).await;
    for id in 3..6 {
        table = table.append([people([id])]).await.unwrap();
    }
    assert_eq!(table.clean().older_than_ms(ALL).await.unwrap().files_deleted().len(), 3);
    assert_sound(&table).await;
}

#[tokio::test]
async fn hidden_files_and_those_of_no_table_stay() {
    let warehouse = Warehouse::new().await;
    let table = filled(&warehouse, &[]).await;
    let planted = ["README.md", "catalog.db", "_delta_log/0.parquet", "data/_SUCCESS", ".git/a.avro"]
        .map(|name| plant(&table, name));
    let report = table.clean().older_than_ms(ALL).await.unwrap();
    assert_eq!((reasons(&report), report.files_kept().len()), (vec![KeepReason::NotATableFile], planted.len()));
    assert!(planted.iter().all(|file| file.exists()));
}

#[cfg(unix)]
#[tokio::test]
async fn a_file_that_is_named_through_a_link_stays() {
    let warehouse = Warehouse::new().await;
    let table = create(&warehouse, V2, "", &[]).await;
    let alias = warehouse.path().join("alias");
    std::os::unix::fs::symlink(on_disk(table.metadata().location()), &alias).unwrap();
    let table = table.update_properties().set("write.data.path", alias.join("data").to_str().unwrap()).await.unwrap();
    let table = table.append([people(0..3)]).await.unwrap();
    let report = table.clean().older_than_ms(ALL).await.unwrap();
    assert_eq!((reasons(&report), report.files_deleted().len()), (vec![KeepReason::MayBeInUse], 0));
    assert_eq!(column(&table, "main", "id").await, [0, 1, 2]);
}

#[tokio::test]
async fn a_nested_table_is_left_alone_even_if_another_catalog_has_it() {
    let (warehouse, other) = (Warehouse::new().await, Warehouse::new().await);
    let table = filled(&warehouse, &[]).await;
    let nested = other
        .create(other.request("inner", schema()).with_location(format!("{}/data/inner", table.metadata().location())))
        .await;
    let nested = nested.append([people([7])]).await.unwrap();
    plant(&table, "data/orphan.parquet");
    let report = table.clean().older_than_ms(ALL).await.unwrap();
    assert_eq!(
        (names(report.files_deleted()), reasons(&report)),
        (vec!["orphan.parquet"], vec![KeepReason::OtherTable])
    );
    assert_sound(&nested).await;
    // The outer table's files lie outside the inner one's location.
    assert!(nested.clean().older_than_ms(ALL).await.unwrap().files_deleted().is_empty());
}

#[tokio::test]
async fn nothing_goes_from_a_folder_that_another_table_shares() {
    let (warehouse, other) = (Warehouse::new().await, Warehouse::new().await);
    let table = filled(&warehouse, &[]).await;
    let twin = other.create(other.request("twin", schema()).with_location(table.metadata().location())).await;
    let twin = twin.append([people([7])]).await.unwrap();
    let report = table.clean().older_than_ms(ALL).await.unwrap();
    assert_eq!((report.files_deleted().len(), reasons(&report)), (0, vec![KeepReason::OtherTable]));
    assert!(report.to_string().contains("another table"), "{report}");
    assert_sound(&twin).await;
}

#[tokio::test]
async fn a_table_of_the_namespace_that_writes_into_the_folder_is_noticed() {
    let warehouse = Warehouse::new().await;
    let table = filled(&warehouse, &[]).await;
    let guest = warehouse
        .request("guest", schema())
        .with_property("write.data.path", format!("{}/data", table.metadata().location()));
    let guest = warehouse.create(guest).await.append([people([7])]).await.unwrap();
    assert_eq!(reasons(&table.clean().older_than_ms(ALL).await.unwrap()), [KeepReason::OtherTable]);
    assert_sound(&guest).await;
}

#[tokio::test]
async fn a_copy_that_was_registered_elsewhere_and_went_on_is_noticed() {
    let (warehouse, other) = (Warehouse::new().await, Warehouse::new().await);
    let table = filled(&warehouse, &[]).await;
    other
        .catalog()
        .register_table(RegisterRequest::new(other.name("t"), table.metadata_location().unwrap()))
        .await
        .unwrap();
    let copy = other.load("t").await.append([people([7])]).await.unwrap().append([people([8])]).await.unwrap();
    assert_eq!(reasons(&table.clean().older_than_ms(ALL).await.unwrap()), [KeepReason::OtherTable]);
    assert_sound(&copy).await;
}

#[tokio::test]
async fn the_data_path_is_cleaned_only_once_it_is_approved() {
    let (warehouse, elsewhere) = (Warehouse::new().await, tempfile::tempdir().unwrap());
    let folder = elsewhere.path().to_str().unwrap();
    let table = filled(&warehouse, &[("write.data.path", folder)]).await;
    let mut writer = DataWriter::new(&table);
    writer.write(people([9])).await.unwrap();
    writer.finish().await.unwrap();
    let report = table.clean().older_than_ms(ALL).await.unwrap();
    assert!(report.files_deleted().is_empty() && report.to_string().contains("not an approved root"), "{report}");
    assert_eq!(table.clean().older_than_ms(ALL).approve_root(folder).await.unwrap().files_deleted().len(), 1);
    assert_sound(&table).await;
}

#[tokio::test]
async fn a_table_of_a_later_format_in_the_same_folder_is_noticed() {
    let warehouse = Warehouse::new().await;
    let table = filled(&warehouse, &[]).await;
    std::fs::write(plant(&table, "metadata/v7.metadata.json"), r#"{"format-version": 9}"#).unwrap();
    plant(&table, "data/theirs.parquet");
    let report = table.clean().older_than_ms(ALL).await.unwrap();
    assert_eq!((report.files_deleted().len(), reasons(&report)), (0, vec![KeepReason::OtherTable]));
}

#[tokio::test]
async fn expiry_spares_a_nested_tables_file_that_it_once_named() {
    let warehouse = Warehouse::new().await;
    let table = filled(&warehouse, &[]).await;
    let nested = warehouse.request("inner", schema()).with_location(format!("{}/inner", table.metadata().location()));
    let nested = warehouse.create(nested).await.append([people([7])]).await.unwrap();
    let table = table.append_files(crate::fixture::files(&nested, "main").await).await.unwrap();
    let report = table.truncate().await.unwrap().expire().older_than_ms(ALL).await.unwrap();
    assert_eq!(report.files_kept().iter().map(|it| it.reason()).collect::<Vec<_>>(), [KeepReason::OtherTable]);
    assert_sound(&nested).await;
}
