//! Tables with deletes, and ways to look at them.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{ArrayRef, Int64Array, RecordBatch};
use sastrugi_catalog::Table;
use sastrugi_maintenance::TableMaintenanceExt;
use sastrugi_reader::TableScanExt;
use sastrugi_spec::manifest::{DataFile, FileContent, ManifestReader};
use sastrugi_spec::{Field, FormatVersion, PartitionSpec, Schema, SnapshotId, Type};
use sastrugi_testkit::{FaultyCatalog, Warehouse};
use sastrugi_writer::TableWriteExt;

pub(crate) struct Fixture {
    pub(crate) warehouse: Warehouse,
    pub(crate) catalog: Arc<FaultyCatalog>,
    pub(crate) table: Table,
}

impl Fixture {
    /// An empty merge-on-read table, partitioned by tens of `id`.
    pub(crate) async fn empty(warehouse: Warehouse, version: FormatVersion, granularity: &str) -> Self {
        let schema = Schema::new([Field::required(1, "id", Type::Long)]).unwrap();
        let spec = PartitionSpec::parse("truncate(10, id)", &schema).unwrap();
        let request = warehouse.request("t", schema).with_partition_spec(spec).with_format_version(version);
        let modes = [("write.delete.mode", "merge-on-read"), ("write.delete.granularity", granularity)];
        let request = request.with_properties(modes.into_iter().filter(|_| version > FormatVersion::V1));
        let catalog = FaultyCatalog::new(warehouse.catalog());
        let table = Table::create(catalog.clone(), request).await.unwrap();
        Self { warehouse, catalog, table }
    }

    /// Format 2, with the ids 0 to 19 in four files of five, less 1, 2, 6 and 11.
    pub(crate) async fn with_deletes(granularity: &str) -> Self {
        Self::with_deletes_in(Warehouse::new().await, granularity).await
    }

    pub(crate) async fn with_deletes_in(warehouse: Warehouse, granularity: &str) -> Self {
        let fixture = Self::empty(warehouse, FormatVersion::V2, granularity).await;
        let table = fixture.table.append([ids((0..5).chain(10..15))]).await.unwrap();
        let table = table.append([ids((5..10).chain(15..20))]).await.unwrap();
        let table = table.delete("id IN (1, 6, 11)").await.unwrap().delete("id = 2").await.unwrap();
        Self { table, ..fixture }
    }

    pub(crate) async fn orphans(&self) -> BTreeSet<String> {
        orphans(&self.warehouse).await
    }
}

/// The files on the disk, other than metadata files, that no snapshot of the table `t` names.
pub(crate) async fn orphans(warehouse: &Warehouse) -> BTreeSet<String> {
    let table = warehouse.load("t").await;
    let stored = warehouse.files().into_iter().map(|path| format!("file://{}", path.display()));
    let mut stored: BTreeSet<_> = stored.filter(|path| !path.ends_with(".json")).collect();
    for snapshot in table.metadata().snapshots() {
        stored.remove(snapshot.manifest_list().unwrap());
        for manifest in table.manifests(snapshot).await.unwrap().iter() {
            stored.remove(manifest.path());
        }
        for file in files_of(&table, snapshot).await {
            stored.remove(file.path());
        }
    }
    stored
}

pub(crate) fn on_disk(location: &str) -> &std::path::Path {
    location.trim_start_matches("file://").as_ref()
}

pub(crate) fn head(table: &Table) -> SnapshotId {
    table.metadata().current_snapshot().unwrap().id()
}

pub(crate) async fn assert_sound(table: &Table) {
    assert_eq!(table.verify().deep().await.unwrap().findings(), []);
}

pub(crate) fn ids(ids: impl IntoIterator<Item = i64>) -> RecordBatch {
    RecordBatch::try_from_iter([("id", Arc::new(Int64Array::from_iter_values(ids)) as ArrayRef)]).unwrap()
}

pub(crate) fn all_but(deleted: &[i64]) -> Vec<i64> {
    (0..20).filter(|id| !deleted.contains(id)).collect()
}

/// A column of a branch, sorted. It panics on a null.
pub(crate) async fn column(table: &Table, branch: &str, name: &str) -> Vec<i64> {
    let batches = table.scan().reference(branch).select([name]).collect().await.unwrap();
    let values = batches.iter().flat_map(|batch| batch.column(0).as_primitive::<Int64Type>().iter());
    let mut values: Vec<_> = values.map(Option::unwrap).collect();
    values.sort_unstable();
    values
}

async fn files_of(table: &Table, snapshot: &sastrugi_spec::table::Snapshot) -> Vec<DataFile> {
    let mut files = Vec::new();
    for manifest in table.manifests(snapshot).await.unwrap().iter() {
        let ty = table.metadata().partition_type(table.metadata().spec(manifest.spec_id()).unwrap());
        let bytes = table.manifest_bytes(manifest).await.unwrap();
        let entries = ManifestReader::new(manifest, &ty, &bytes).unwrap().entries().unwrap();
        files.extend(entries.into_iter().filter(|entry| entry.is_live()).map(|entry| entry.into_data_file()));
    }
    files
}

pub(crate) async fn files(table: &Table, branch: &str) -> Vec<DataFile> {
    files_of(table, table.metadata().snapshot_by_ref(branch).unwrap()).await
}

/// The branch has exactly these ids, each row has a row id of its own, and no position delete file is left.
pub(crate) async fn assert_upgraded(table: &Table, branch: &str, expected: &[i64]) {
    let table = table.refresh().await.unwrap();
    assert_eq!(table.metadata().format_version(), FormatVersion::V3);
    assert_eq!(column(&table, branch, "id").await, expected, "{branch}");
    assert_eq!(table.scan().reference(branch).count().await.unwrap(), expected.len() as u64);
    assert_eq!(BTreeSet::from_iter(column(&table, branch, "_row_id").await).len(), expected.len());
    let mut left = files(&table, branch).await;
    left.retain(|file| file.content() == FileContent::PositionDeletes && !file.is_deletion_vector());
    assert_eq!(left, []);
}
