//! Tables to write to, and ways to look at what was written.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{Array, ArrayRef, Int64Array, RecordBatch};
use bytes::Bytes;
use futures::TryStreamExt;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use sastrugi_catalog::{CreateTableRequest, Namespace, RegisterRequest, Table, TableName};
use sastrugi_spec::manifest::{DataFile, ManifestEntry, ManifestFile, ManifestReader, read_manifest_list};
use sastrugi_spec::table::Snapshot;
use sastrugi_spec::update::TableUpdate;
use sastrugi_spec::{Field, FormatVersion, PartitionSpec, Schema, Type};
use sastrugi_testkit::{FaultyCatalog, Warehouse};
use sastrugi_writer::DataWriter;

thread_local! {
    /// Each test has a thread of its own, so its catalogs' folders last exactly as long as it does.
    static WAREHOUSES: RefCell<Vec<Warehouse>> = RefCell::default();
}

pub(crate) const VERSIONS: [FormatVersion; 3] = [FormatVersion::V1, FormatVersion::V2, FormatVersion::V3];

/// A table to be made.
pub(crate) struct NewTable {
    request: CreateTableRequest,
}

impl NewTable {
    pub(crate) fn of(fields: impl IntoIterator<Item = Field>) -> Self {
        let name = TableName::new(Namespace::new(["db"]).unwrap(), "t").unwrap();
        let request = CreateTableRequest::new(name, Schema::new(fields).unwrap());
        Self { request: request.with_format_version(FormatVersion::V3).with_location("memory://lake/t") }
    }

    /// One optional column `c` of this type.
    pub(crate) fn of_type(ty: &str) -> Self {
        Self::of([Field::optional(1, "c", ty.parse().unwrap())])
    }

    /// One required column `id`.
    pub(crate) fn of_ids() -> Self {
        Self::of([Field::required(1, "id", Type::Long)])
    }

    pub(crate) fn version(self, version: FormatVersion) -> Self {
        Self { request: self.request.with_format_version(version) }
    }

    pub(crate) fn partitioned(self, by: &str) -> Self {
        let spec = PartitionSpec::parse(by, self.request.schema()).unwrap();
        Self { request: self.request.with_partition_spec(spec) }
    }

    pub(crate) fn with(self, key: &str, value: impl ToString) -> Self {
        Self { request: self.request.with_property(key, value.to_string()) }
    }

    pub(crate) async fn create(self) -> Table {
        self.create_faulty().await.0
    }

    pub(crate) async fn create_faulty(self) -> (Table, Arc<FaultyCatalog>) {
        let warehouse = Warehouse::new().await;
        let catalog = FaultyCatalog::new(warehouse.catalog());
        WAREHOUSES.with_borrow_mut(|kept| kept.push(warehouse));
        (Table::create(catalog.clone(), self.request).await.unwrap(), catalog)
    }
}

pub(crate) fn shared(array: impl Array + 'static) -> ArrayRef {
    Arc::new(array)
}

pub(crate) fn column(array: impl Array + 'static) -> RecordBatch {
    RecordBatch::try_from_iter([("c", shared(array))]).unwrap()
}

pub(crate) fn ids(ids: impl IntoIterator<Item = i64>) -> RecordBatch {
    RecordBatch::try_from_iter([("id", shared(Int64Array::from_iter_values(ids)))]).unwrap()
}

/// Distinct numbers that do not compress.
pub(crate) fn noise(seed: i64) -> i64 {
    let mixed = seed.wrapping_mul(0x5851_f42d_4c95_7f2d);
    (mixed ^ (mixed as u64 >> 29) as i64).wrapping_mul(0x2545_f491_4f6c_dd1d)
}

pub(crate) async fn update(table: &Table, updates: impl IntoIterator<Item = TableUpdate>) -> Table {
    table.commit(Vec::new(), updates.into_iter().collect()).await.unwrap()
}

/// Changes the table's JSON, as only another library would.
pub(crate) async fn edit(table: &Table, change: impl FnOnce(&mut serde_json::Value)) -> Table {
    let mut json = serde_json::to_value(table.metadata()).unwrap();
    change(&mut json);
    let location = "memory://lake/t/metadata/00100-edited.metadata.json";
    table.storage().write(location, json.to_string().into()).await.unwrap();
    let (catalog, name) = (table.catalog().unwrap(), table.name().unwrap());
    catalog.register_table(RegisterRequest::new(name.clone(), location).with_overwrite()).await.unwrap();
    Table::load(catalog.clone(), name).await.unwrap()
}

pub(crate) async fn write(table: &Table, batches: impl IntoIterator<Item = RecordBatch>) -> Vec<DataFile> {
    write_with(DataWriter::new(table), batches).await
}

pub(crate) async fn write_with(
    mut writer: DataWriter,
    batches: impl IntoIterator<Item = RecordBatch>,
) -> Vec<DataFile> {
    for batch in batches {
        writer.write(batch).await.unwrap();
    }
    writer.finish().await.unwrap()
}

pub(crate) async fn open(table: &Table, file: &DataFile) -> ParquetRecordBatchReaderBuilder<Bytes> {
    let bytes = table.storage().read(file.path()).await.unwrap();
    assert_eq!(bytes.len() as u64, file.file_size());
    ParquetRecordBatchReaderBuilder::try_new(bytes).unwrap()
}

pub(crate) async fn rows_of(table: &Table, file: &DataFile) -> RecordBatch {
    let mut reader = open(table, file).await.with_batch_size(file.record_count() as usize + 1).build().unwrap();
    let rows = reader.next().unwrap().unwrap();
    assert_eq!(rows.num_rows() as u64, file.record_count());
    rows
}

pub(crate) async fn ids_in(table: &Table, file: &DataFile) -> Vec<i64> {
    rows_of(table, file).await.column(0).as_primitive::<Int64Type>().values().to_vec()
}

pub(crate) fn head(table: &Table) -> &Snapshot {
    table.metadata().current_snapshot().unwrap()
}

/// Read from storage, so that no cache can hide what the file says.
pub(crate) async fn manifests(table: &Table, snapshot: &Snapshot) -> Vec<ManifestFile> {
    let location = snapshot.manifest_list().unwrap();
    read_manifest_list(location, &table.storage().read(location).await.unwrap()).unwrap()
}

pub(crate) async fn entries(table: &Table, snapshot: &Snapshot) -> Vec<ManifestEntry> {
    let mut entries = Vec::new();
    for manifest in manifests(table, snapshot).await {
        let partition_type = table.metadata().partition_type(table.metadata().spec(manifest.spec_id()).unwrap());
        let bytes = table.storage().read(manifest.path()).await.unwrap();
        entries.extend(ManifestReader::new(&manifest, &partition_type, &bytes).unwrap().entries().unwrap());
    }
    entries
}

/// Every id on a branch, sorted.
pub(crate) async fn ids_on(table: &Table, branch: &str) -> Vec<i64> {
    let table = table.refresh().await.unwrap();
    let mut all = Vec::new();
    if let Some(snapshot) = table.metadata().snapshot_by_ref(branch) {
        for entry in entries(&table, snapshot).await {
            all.extend(ids_in(&table, entry.data_file()).await);
        }
    }
    all.sort_unstable();
    all
}

/// Every file but the catalog's own.
pub(crate) async fn stored_files(table: &Table) -> BTreeSet<String> {
    let files: Vec<_> = table.storage().list("memory://lake").try_collect().await.unwrap();
    files.iter().map(|file| file.location().to_owned()).filter(|file| !file.ends_with(".json")).collect()
}

/// The stored files that no snapshot names. It panics if one that is named is missing.
pub(crate) async fn orphans(table: &Table) -> BTreeSet<String> {
    let table = table.refresh().await.unwrap();
    let mut named = BTreeSet::new();
    for snapshot in table.metadata().snapshots() {
        named.extend(snapshot.manifest_list().map(str::to_owned));
        named.extend(manifests(&table, snapshot).await.iter().map(|manifest| manifest.path().to_owned()));
        named.extend(entries(&table, snapshot).await.iter().map(|entry| entry.data_file().path().to_owned()));
    }
    let stored = stored_files(&table).await;
    assert!(named.is_subset(&stored), "missing: {:?}", &named - &stored);
    &stored - &named
}

/// On a paused clock, this returns once every other task has nothing left to do.
pub(crate) async fn let_background_work_end() {
    tokio::time::sleep(Duration::from_secs(3600)).await;
}
