use futures::future::try_join_all;
use sastrugi_catalog::Table;
use sastrugi_spec::ErrorKind::{CorruptFile, NotFound};
use sastrugi_spec::manifest::{
    DataFile, FileContent, ManifestContent, ManifestFile, ManifestListWriter, ManifestWriter,
};
use sastrugi_spec::table::{Operation, Snapshot, Summary};
use sastrugi_spec::update::TableUpdate;
use sastrugi_spec::{FileFormat, FormatVersion, SnapshotId};
use sastrugi_testkit::{CountingStore, Verb, Warehouse, assert_error};
use serde_json::json;

use crate::schema;

async fn new_table(warehouse: &Warehouse) -> Table {
    warehouse.create(warehouse.request("t", schema()).with_format_version(FormatVersion::V1)).await
}

/// Writes a manifest of one data file.
async fn manifest(table: &Table, id: i64) -> ManifestFile {
    let (metadata, location) = (table.metadata(), format!("memory://t/manifest-{id}.avro"));
    let builder = ManifestWriter::builder(FormatVersion::V1, metadata.current_schema(), metadata.default_spec());
    let mut writer = builder.build(&location, SnapshotId(id)).unwrap();
    let file = DataFile::builder("memory://t/f", FileFormat::Parquet).record_count(5).file_size(9);
    writer.add(&file.build().unwrap()).unwrap();
    let (bytes, manifest) = writer.finish().unwrap();
    table.storage().write(&location, bytes.into()).await.unwrap();
    manifest
}

/// Adds snapshot `id`, which follows `id - 1`, lists `manifests`, and claims to add one file and to have `total`.
async fn add_snapshot(table: &Table, id: i64, manifests: &[ManifestFile], total: u64) -> (Table, Snapshot) {
    let location = format!("memory://t/list-{id}.avro");
    let (bytes, _) = ManifestListWriter::new(FormatVersion::V1, SnapshotId(id)).write(manifests).unwrap().into_parts();
    table.storage().write(&location, bytes.into()).await.unwrap();
    let counts = [("added-data-files", "1".to_owned()), ("total-data-files", total.to_string())];
    let summary = Summary::new(Operation::Append).with_properties(counts);
    let snapshot =
        Snapshot::builder(SnapshotId(id), location, summary).parent_id((id > 1).then(|| SnapshotId(id - 1))).build();
    (table.commit(Vec::new(), vec![TableUpdate::AddSnapshot { snapshot: snapshot.clone() }]).await.unwrap(), snapshot)
}

#[tokio::test]
async fn manifests_are_read_once_for_all_callers_and_later_versions() {
    let counter = CountingStore::new();
    let warehouse = Warehouse::with_storage(counter.storage()).await;
    let table = new_table(&warehouse).await;
    let (table, snapshot) = add_snapshot(&table, 1, &[manifest(&table, 1).await], 1).await;
    counter.reset();
    let lists = try_join_all((0..4).map(|_| table.manifests(&snapshot))).await.unwrap();
    let bytes = table.manifest_bytes(&lists[0][0]).await.unwrap();
    assert_eq!(bytes.len() as u64, lists[0][0].file_size());

    let later = table.refresh().await.unwrap();
    assert_eq!(later.manifest_bytes(&later.manifests(&snapshot).await.unwrap()[0]).await.unwrap(), bytes);
    assert_eq!((counter.requests().len(), counter.count_on(Verb::Get, ".avro")), (2, 2));
}

#[tokio::test]
async fn cache_of_manifests_keeps_to_its_budget() {
    let counter = CountingStore::new();
    let warehouse = Warehouse::with_storage(counter.storage()).await;
    let (table, large) = (new_table(&warehouse).await, bytes::Bytes::from(vec![0; 10 << 20]));
    let mut manifests = Vec::new();
    for id in 0..6 {
        manifests.push(manifest(&table, id).await);
        table.storage().write(manifests[id as usize].path(), large.clone()).await.unwrap();
    }
    for manifest in manifests.iter().chain(&manifests) {
        assert_eq!(table.manifest_bytes(manifest).await.unwrap().len(), large.len());
    }
    assert!(counter.count_on(Verb::Get, "manifest-") >= 9, "at most three of the six fit");
}

#[tokio::test]
async fn inline_manifests_of_a_v1_snapshot_are_inspected() {
    let warehouse = Warehouse::new().await;
    let table = new_table(&warehouse).await;
    let paths = [manifest(&table, 1).await, manifest(&table, 2).await].map(|file| file.path().to_owned());
    let snapshot = serde_json::from_value(json!({"snapshot-id": 2, "timestamp-ms": 1, "manifests": paths})).unwrap();
    let list = table.manifests(&snapshot).await.unwrap();
    assert_eq!(list.iter().map(ManifestFile::path).collect::<Vec<_>>(), paths);
}

#[tokio::test]
async fn list_that_lost_its_tail_is_corrupt_but_a_wrong_total_alone_is_not() {
    let warehouse = Warehouse::new().await;
    let table = new_table(&warehouse).await;
    let both = [manifest(&table, 2).await, manifest(&table, 1).await];
    let (table, _) = add_snapshot(&table, 1, &both[1..], 1).await;
    let (table, wrong_total) = add_snapshot(&table, 2, &both, 50).await;
    assert_eq!(table.manifests(&wrong_total).await.unwrap().len(), 2);

    let (table, cut) = add_snapshot(&table, 3, &both, 3).await;
    assert_error(table.manifests(&cut).await, CorruptFile, "list-3.avro: the manifest list has 2 data files");
    let (table, emptied) = add_snapshot(&table, 9, &[], 1).await;
    assert_error(table.manifests(&emptied).await, CorruptFile, "cut short");
    table.storage().delete("memory://t/list-9.avro").await.unwrap();
    assert_error(table.manifests(&emptied).await, NotFound, "list-9.avro");
}

#[tokio::test]
async fn list_that_lost_only_delete_manifests_is_corrupt_too() {
    let warehouse = Warehouse::new().await;
    let mut table = warehouse.create(warehouse.request("t", schema())).await;
    let builder = ManifestWriter::builder(FormatVersion::V2, &schema(), table.metadata().default_spec());
    let mut writer = builder.content(ManifestContent::Deletes).build("memory://t/deletes.avro", SnapshotId(1)).unwrap();
    let file = DataFile::builder("memory://t/d", FileFormat::Parquet).content(FileContent::PositionDeletes);
    writer.add(&file.record_count(1).file_size(9).build().unwrap()).unwrap();
    let both = [manifest(&table, 1).await, writer.finish().unwrap().1];

    for (id, manifests) in [(1, &both[..]), (2, &both[..1])] {
        let list = ManifestListWriter::new(FormatVersion::V2, SnapshotId(1)).sequence_number(1).write(manifests);
        let location = format!("memory://t/list-{id}.avro");
        table.storage().write(&location, list.unwrap().into_parts().0.into()).await.unwrap();
        let summary = Summary::new(Operation::Append).with_properties([("total-delete-files", "1")]);
        let snapshot = Snapshot::builder(SnapshotId(id), location, summary).sequence_number(id);
        let snapshot = snapshot.parent_id((id > 1).then_some(SnapshotId(1))).build();
        table = table.commit(Vec::new(), vec![TableUpdate::AddSnapshot { snapshot }]).await.unwrap();
    }
    let [whole, cut] = table.metadata().snapshots() else { panic!("two were added") };
    assert_eq!(table.manifests(whole).await.unwrap().len(), 2);
    assert_error(table.manifests(cut).await, CorruptFile, "list-2.avro: the manifest list has 0 delete files");
}
