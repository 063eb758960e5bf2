//! Findings about manifests and the files that they list.

use sastrugi_catalog::Table;
use sastrugi_maintenance::TableMaintenanceExt;
use sastrugi_snowflake::check::Depth::{Data, Metadata};
use sastrugi_snowflake::check::{Check, FindingKind as Kind, Severity};
use sastrugi_spec::FormatVersion::{V1, V2, V3};
use sastrugi_spec::manifest::{DataFile, ManifestFile, ManifestListWriter, ManifestWriter};
use sastrugi_spec::update::TableUpdate;
use sastrugi_spec::{ErrorKind, FileFormat, SnapshotId};
use sastrugi_testkit::{Effect, Fault, FaultyStore, Verb, Warehouse};
use sastrugi_writer::{TableWriteExt, UpsertWriter};

use super::fixture::{add, assert_finds, assert_sound, create, ids, patched, schema, store, with_rows, write};

async fn first_manifest(table: &Table) -> ManifestFile {
    table.manifests(table.metadata().current_snapshot().unwrap()).await.unwrap()[0].clone()
}

#[tokio::test]
async fn what_sastrugi_writes_has_no_finding() {
    for version in [V1, V2, V3] {
        let warehouse = Warehouse::new().await;
        let mode = if version == V1 { "copy-on-write" } else { "merge-on-read" };
        let properties = [("write.delete.mode", mode), ("commit.manifest.min-count-to-merge", "2")];
        let request = warehouse.request("t", schema("id: long")).with_format_version(version);
        let mut table = warehouse.create(request.with_properties(properties)).await;
        for start in [0, 10, 20] {
            table = table.append([ids(start..start + 5)]).await.unwrap();
        }
        let table = table.delete("id IN (1, 11)").await.unwrap().update("id = 2").set("id", 7).await.unwrap();
        assert_sound(&table).await;
        assert_sound(table.upgrade(V3).await.unwrap().table()).await;
    }
}

#[tokio::test]
async fn equality_deletes_block_and_the_report_says_what_to_do() {
    let (_warehouse, mut table) = with_rows(V2).await;
    for id in 0..5 {
        let mut writer = UpsertWriter::new(&table, ["id"]).unwrap();
        writer.delete(ids([id])).await.unwrap();
        table = writer.commit().await.unwrap();
    }
    let report = assert_finds(&table, Metadata, Kind::EqualityDeletes, "091968").await;
    let finding = &report.findings()[0];
    assert_eq!((finding.severity(), finding.file_count(), finding.example_files().len()), (Severity::Blocker, 5, 3));
    let text = report.to_string();
    assert!(text.starts_with("Snowflake cannot read and refresh db.t\nblocker: there are equality deletes"), "{text}");
    for part in ["\n  and 2 more\n  fix: rewrite", "\nnot checked: Parquet footers", "\nnot checked: values"] {
        assert!(text.contains(part), "{text}");
    }
}

#[tokio::test]
async fn files_in_other_formats_and_encrypted_ones_block() {
    for format in [FileFormat::Avro, FileFormat::Orc] {
        let (_warehouse, table) = with_rows(V2).await;
        let file = DataFile::builder(format!("{}/f", table.metadata().location()), format);
        let table = add(&table, file.record_count(1).file_size(1)).await;
        assert_finds(&table, Metadata, Kind::NotParquet, &format.to_string()).await;
    }
    let (_warehouse, table) = with_rows(V2).await;
    let table = add(&table, store(&table, vec![0; 20], 1).await.key_metadata(*b"key")).await;
    assert_finds(&table, Metadata, Kind::Encrypted, "a file is encrypted").await;
}

#[tokio::test]
async fn position_delete_files_block_only_in_format_3() {
    let (_warehouse, table) = with_rows(V2).await;
    let table = table.delete("id = 1").await.unwrap();
    assert_sound(&table).await;
    let table = table.commit(Vec::new(), vec![TableUpdate::UpgradeFormatVersion { format_version: V3 }]).await.unwrap();
    let table = table.append([ids([4])]).await.unwrap();
    assert_finds(&table, Metadata, Kind::PositionDeletesInV3, "position delete files").await;
    assert_sound(table.upgrade(V3).await.unwrap().table()).await;
}

#[tokio::test]
async fn a_file_listed_twice_blocks() {
    let (_warehouse, table) = create("id: long", V2).await;
    let file = write(&table, ids([1])).await;
    let table = table.append_files([file.clone()]).await.unwrap();
    let table = table.append_files([file.clone()]).without_duplicate_check().await.unwrap();
    let report = assert_finds(&table, Metadata, Kind::DuplicateFile, "more than once").await;
    assert_eq!(report.findings()[0].example_files(), [file.path()]);
}

#[tokio::test]
async fn deletes_of_files_that_are_gone_are_a_warning() {
    let (_warehouse, table) = create("id: long", V2).await;
    let table = table.update_properties().set("write.delete.granularity", "partition").await.unwrap();
    let files = [write(&table, ids([1, 2])).await, write(&table, ids([3, 4])).await];
    let table = table.append_files(files.clone()).await.unwrap().delete("id IN (1, 3)").await.unwrap();
    assert_sound(&table).await;
    let table = table.change_files().remove([&files[0]]).await.unwrap();
    assert_finds(&table, Data, Kind::DanglingDeletes, "have left the table").await;
    let table = table.change_files().remove([&files[1]]).await.unwrap().append([ids([5])]).await.unwrap();
    assert!(assert_finds(&table, Metadata, Kind::DanglingDeletes, "have left the table").await.is_readable());
    assert_eq!(Check::new(&table).depth(Data).await.unwrap().findings()[0].file_count(), 1);
}

#[tokio::test]
async fn a_manifest_needs_its_header_keys() {
    for key in ["partition-spec-id", "format-version"] {
        let (warehouse, table) = with_rows(V2).await;
        let path = first_manifest(&table).await.path().to_owned();
        let bytes = patched(table.storage().read(&path).await.unwrap().into(), key.as_bytes(), b"x");
        table.storage().write(&path, bytes.into()).await.unwrap();
        assert_finds(&warehouse.load("t").await, Metadata, Kind::IncompleteManifestHeader, key).await;
    }
}

#[tokio::test]
async fn entries_carried_from_an_earlier_snapshot_must_not_be_added() {
    let warehouse = Warehouse::new().await;
    let table = warehouse.create(warehouse.request("t", schema("id: long")).with_format_version(V1)).await;
    let table = table.append([ids([1, 2, 3])]).await.unwrap();
    let (metadata, listed) = (table.metadata(), first_manifest(&table).await);
    let builder = ManifestWriter::builder(V1, metadata.current_schema(), metadata.default_spec());
    let mut manifest = builder.build(listed.path(), SnapshotId::from(7)).unwrap();
    manifest.add(&write(&table, ids([1, 2, 3])).await).unwrap();
    let bytes = manifest.finish().unwrap().0;
    table.storage().write(listed.path(), bytes.into()).await.unwrap();
    let head = metadata.current_snapshot().unwrap();
    let list = ManifestListWriter::new(V1, head.id()).write([listed]).unwrap().into_parts().0;
    table.storage().write(head.manifest_list().unwrap(), list.into()).await.unwrap();
    assert_finds(&warehouse.load("t").await, Metadata, Kind::CarriedEntryMarkedAdded, "ADDED, not EXISTING").await;
}

#[tokio::test]
async fn a_geometry_column_needs_metrics_in_the_files_that_have_it() {
    let (_warehouse, table) = with_rows(V3).await;
    let table =
        table.update_schema().add_column("place", "geometry".parse::<sastrugi_spec::Type>().unwrap()).await.unwrap();
    let table = table.append([ids([4])]).await.unwrap();
    assert_sound(&table).await;
    let table = table.update_properties().set("write.metadata.metrics.column.place", "none").await.unwrap();
    let report =
        assert_finds(&table.append([ids([5])]).await.unwrap(), Metadata, Kind::GeometryWithoutMetrics, "place").await;
    assert_eq!(report.findings()[0].file_count(), 1);
}

#[tokio::test]
async fn a_lost_manifest_is_a_finding_but_a_failing_storage_is_an_error() {
    let store = FaultyStore::new();
    let warehouse = Warehouse::with_storage(store.storage()).await;
    let table = warehouse.create(warehouse.request("t", schema("id: long"))).await.append([ids([1])]).await.unwrap();
    store.inject(Fault::new(Verb::Get, Effect::Fail).on(".avro"));
    assert_eq!(Check::new(&warehouse.load("t").await).await.unwrap_err().kind(), ErrorKind::Unavailable);
    store.heal();
    table.storage().delete(first_manifest(&table).await.path()).await.unwrap();
    let report = assert_finds(&warehouse.load("t").await, Metadata, Kind::UnreadableFile, "missing").await;
    assert!(report.unchecked()[0].contains("manifests that cannot be read"));
}
