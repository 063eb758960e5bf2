//! Findings about a table's columns, transforms, version and location.

use sastrugi_maintenance::TableMaintenanceExt;
use sastrugi_snowflake::check::Depth::Metadata;
use sastrugi_snowflake::check::{Check, Depth, FindingKind as Kind};
use sastrugi_spec::FormatVersion::{V2, V3};
use sastrugi_spec::manifest::DataFile;
use sastrugi_spec::update::TableUpdate;
use sastrugi_spec::{ErrorKind, FileFormat};
use sastrugi_testkit::assert_error;
use sastrugi_writer::TableWriteExt;
use serde_json::json;

use super::fixture::{add, assert_finds, assert_sound, create, edit, with_rows};

#[tokio::test]
async fn a_v3_head_without_lineage_blocks_until_the_upgrade_is_completed() {
    let (_warehouse, table) = with_rows(V2).await;
    let old = table.metadata().current_snapshot().unwrap().id();
    let table = table.commit(Vec::new(), vec![TableUpdate::UpgradeFormatVersion { format_version: V3 }]).await.unwrap();
    let report = assert_finds(&table, Metadata, Kind::MissingRowLineage, "no row lineage").await;
    assert!(!report.is_readable() && report.findings()[0].fix().contains("sastrugi upgrade"));

    let table = table.upgrade(V3).await.unwrap().into_table();
    assert_sound(&table).await;
    assert_finds(&table.rollback(old).await.unwrap(), Metadata, Kind::MissingRowLineage, "no row lineage").await;
}

#[tokio::test]
async fn a_downgrade_blocks() {
    let (_warehouse, table) = with_rows(V3).await;
    let table = edit(&table.delete("id = 1").await.unwrap(), |json| json["format-version"] = 2.into()).await;
    assert_finds(&table, Metadata, Kind::Downgraded, "snapshots of format 3").await;
    assert_finds(&table, Metadata, Kind::Downgraded, "deletion vectors").await;
}

#[tokio::test]
async fn an_encrypted_table_blocks_and_its_files_stay_unread() {
    let (_warehouse, table) = with_rows(V3).await;
    let table = edit(&table, |json| json["properties"]["encryption.key-id"] = "k".into()).await;
    let report = assert_finds(&table, Metadata, Kind::Encrypted, "encryption keys").await;
    assert!(report.to_string().contains("not checked: the files, which are encrypted"), "{report}");
}

#[tokio::test]
async fn columns_that_snowflake_lacks_or_doubts_are_named() {
    let fields = |count| (0..count).map(|at| format!("f{at}: int")).collect::<Vec<_>>().join(", ");
    let cases = [
        ("c: unknown".to_owned(), Kind::UnsupportedColumn, "c is of type unknown"),
        ("c: fixed[67108865]".to_owned(), Kind::UnsupportedColumn, "longest BINARY"),
        (format!("{}: int", "n".repeat(256)), Kind::UnsupportedColumn, "255 characters"),
        (format!("c: struct<{}>", fields(1001)), Kind::UnsupportedColumn, "1000 fields"),
        ("c: list<uuid>".to_owned(), Kind::DoubtfulType, "c.element is a nested uuid"),
        ("c: geometry(srid:3857)".to_owned(), Kind::DoubtfulType, "srid:3857"),
        ("c: struct<a: int not null>".to_owned(), Kind::RequiredStructField, "c.a is a required field"),
    ];
    for (column, kind, says) in cases {
        let (_warehouse, table) = create(&column, V3).await;
        assert_finds(&table, Metadata, kind, says).await;
    }
    let (name, fields) = ("n".repeat(255), fields(1000));
    let at_the_limits = format!("{name}: uuid not null, s: struct<{fields}>, g: geometry, m: map<int, int>");
    assert_sound(&create(&at_the_limits, V3).await.1).await;
}

#[tokio::test]
async fn a_field_id_of_zero_blocks() {
    let (_warehouse, table) = create("id: long", V2).await;
    let table = edit(&table, |json| json["schemas"][0]["fields"][0]["id"] = 0.into()).await;
    assert_finds(&table, Metadata, Kind::FieldIdZero, "id has the id 0").await;
}

#[tokio::test]
async fn transforms_of_several_columns_and_unknown_ones_block() {
    let (_warehouse, table) = create("a: long, b: long", V3).await;
    let several = json!([{"field-id": 1000, "name": "p", "source-ids": [1, 2], "transform": "bucket[4]"}]);
    let unknown = json!([{"field-id": 1000, "name": "p", "source-id": 1, "transform": "zorder"}]);
    for (fields, says) in [(several, "p has a transform of several columns"), (unknown, "unknown transform zorder")] {
        let table = edit(&table, |json| json["partition-specs"][0]["fields"] = fields).await;
        assert_finds(&table, Metadata, Kind::UnsupportedTransform, says).await;
    }
    let field = json!({"source-id": 1, "transform": "zorder", "direction": "asc", "null-order": "nulls-first"});
    let table = edit(&table, |json| {
        (json["sort-orders"], json["default-sort-order-id"]) = (json!([{"order-id": 1, "fields": [field]}]), 1.into());
    });
    assert_finds(&table.await, Metadata, Kind::UnsupportedTransform, "the sort order").await;
}

#[tokio::test]
async fn an_empty_v2_table_should_say_so_with_minus_one() {
    let (_warehouse, table) = create("id: long", V2).await;
    assert_sound(&table).await;
    let table = edit(&table, |json| drop(json.as_object_mut().unwrap().remove("current-snapshot-id"))).await;
    assert!(assert_finds(&table, Metadata, Kind::EmptyWithoutSnapshotId, "-1").await.is_readable());
}

#[tokio::test]
async fn files_must_be_under_the_volume_in_any_spelling() {
    let cases = [
        ("s3a://lake/a/f.parquet", "s3compat://lake/a", true),
        ("s3://lake/ab/f.parquet", "s3://lake/a", false),
        ("gs://lake/a/f.parquet", "gcs://lake/", true),
        ("gs://lake/a/f.parquet", "s3://lake/", false),
        ("abfss://box@acct.dfs.core.windows.net/a/f.parquet", "azure://acct.blob.core.windows.net/box/a/", true),
        ("wasbs://box@other.blob.core.windows.net/a/f.parquet", "azure://acct.blob.core.windows.net/box/", false),
    ];
    for (path, volume, is_inside) in cases {
        let (_warehouse, table) = create("id: long", V2).await;
        let table = add(&table, DataFile::builder(path, FileFormat::Parquet).record_count(1).file_size(1)).await;
        assert!(assert_finds(&table, Metadata, Kind::OutsideTableLocation, "outside").await.is_readable());
        // The table's own metadata is on this disk, which makes three files.
        let report = Check::new(&table).volume_url(volume).await.unwrap();
        let found: Vec<_> = report.findings().iter().map(|it| (it.kind(), it.file_count())).collect();
        assert_eq!(found, [(Kind::OutsideVolume, 3 + u64::from(!is_inside))], "{path} in {volume}");
    }
    let (_warehouse, table) = with_rows(V2).await;
    let report = Check::new(&table).volume_url(table.metadata().location()).depth(Depth::Data).await.unwrap();
    assert_eq!(report.to_string(), "found nothing that stops Snowflake from reading and refreshing db.t");
    assert_error(Check::new(&table).volume_url("MY_VOLUME").await, ErrorKind::InvalidInput, "base URL");
}

#[tokio::test]
async fn an_azure_location_needs_its_account() {
    let (_warehouse, table) = create("id: long", V2).await;
    let file = DataFile::builder("abfs://box/f.parquet", FileFormat::Parquet).record_count(1).file_size(1);
    assert_finds(&add(&table, file).await, Metadata, Kind::AzureLocationWithoutAccount, "no account").await;
}
