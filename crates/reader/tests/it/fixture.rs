//! Tables made of any files at all, as other writers would leave them.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::{Field as ArrowField, Schema as ArrowSchema};
use parquet::arrow::ArrowWriter;
use parquet::file::metadata::{ColumnChunkMetaDataBuilder, ParquetMetaDataReader, ParquetMetaDataWriter};
use parquet::file::properties::{WriterProperties, WriterPropertiesBuilder};
use sastrugi_arrow::internal::values_to_array;
use sastrugi_arrow::{StringLayout, to_arrow_schema, value_at};
use sastrugi_catalog::Table;
use sastrugi_reader::{Scan, ScanMetrics, TableScanExt};
use sastrugi_spec::manifest::{
    DataFile, DataFileBuilder, FileContent, ManifestContent, ManifestFile, ManifestListWriter, ManifestWriter,
};
use sastrugi_spec::puffin::PuffinWriter;
use sastrugi_spec::table::{Operation, Snapshot, SnapshotRef, Summary};
use sastrugi_spec::update::TableUpdate;
use sastrugi_spec::{Field, FieldId, FileFormat, FormatVersion, PartitionSpec, Schema, SnapshotId, Type, Value};
use sastrugi_storage::Storage;
use sastrugi_testkit::Warehouse;

pub(crate) type Row = Vec<Option<Value>>;

/// A row of values, with `_` for null.
#[macro_export]
macro_rules! row {
    ($($cell:tt),* $(,)?) => { vec![$($crate::row!(@ $cell)),*] };
    (@ _) => { None };
    (@ $value:expr) => { Some(sastrugi_spec::Value::from($value)) };
}

pub(crate) struct Fixture {
    pub(crate) warehouse: Warehouse,
    pub(crate) table: Table,
}

/// Optional columns with ids from 1, from text such as `id long, note string`.
pub(crate) fn schema(columns: &str) -> Schema {
    let fields = columns.split(", ").zip(1..).map(|(column, id)| {
        let (name, ty) = column.split_once(' ').unwrap();
        Field::optional(id, name, ty.parse().unwrap())
    });
    Schema::new(fields).unwrap()
}

pub(crate) fn batch(schema: &Schema, rows: &[Row]) -> RecordBatch {
    let arrow = Arc::new(to_arrow_schema(schema, StringLayout::Plain));
    let columns = arrow.fields().iter().enumerate().map(|(column, field)| {
        values_to_array(&rows.iter().map(|row| row[column].as_ref()).collect::<Vec<_>>(), field.data_type()).unwrap()
    });
    RecordBatch::try_new(arrow.clone(), columns.collect()).unwrap()
}

/// Columns of any Arrow type. An id of 0 leaves the id out.
pub(crate) fn raw_batch(columns: Vec<(i32, &str, ArrayRef)>) -> RecordBatch {
    let fields = columns.iter().map(|(id, name, array)| {
        let metadata = (*id != 0).then(|| ("PARQUET:field_id".to_owned(), id.to_string()));
        ArrowField::new(*name, array.data_type().clone(), true).with_metadata(metadata.into_iter().collect())
    });
    let schema = ArrowSchema::new(fields.collect::<Vec<_>>());
    RecordBatch::try_new(schema.into(), columns.into_iter().map(|(_, _, array)| array).collect()).unwrap()
}

/// Row groups and pages of exactly these numbers of rows.
pub(crate) fn layout(group_rows: usize, page_rows: usize) -> WriterPropertiesBuilder {
    WriterProperties::builder()
        .set_max_row_group_row_count(Some(group_rows))
        .set_data_page_row_count_limit(page_rows)
        .set_write_batch_size(page_rows)
}

pub(crate) fn parquet_bytes(batch: &RecordBatch, properties: WriterPropertiesBuilder) -> Vec<u8> {
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties.build())).unwrap();
    writer.write(batch).unwrap();
    writer.into_inner().unwrap()
}

pub(crate) fn rows_of(batches: &[RecordBatch], schema: &Schema) -> Vec<Row> {
    let row = |batch: &RecordBatch, row| {
        batch
            .columns()
            .iter()
            .zip(schema.fields())
            .map(|(column, field)| value_at(column, row, field.ty()).unwrap())
            .collect()
    };
    batches.iter().flat_map(|batch| (0..batch.num_rows()).map(|index| row(batch, index))).collect()
}

/// What a scan returns, in order, and what it took. Also checks that counting agrees.
pub(crate) async fn read(scan: Scan) -> (Vec<Row>, ScanMetrics) {
    use futures::TryStreamExt;
    let stream = scan.clone().in_order().stream().await.unwrap();
    let (arrow, metrics) = (stream.schema(), stream.metrics());
    let batches: Vec<RecordBatch> = stream.try_collect().await.unwrap();
    assert!(batches.iter().all(|batch| batch.schema() == arrow && batch.num_rows() > 0));
    let first_task = scan.clone().plan().await.unwrap().try_next().await.unwrap();
    let rows = first_task.map_or_else(Vec::new, |task| rows_of(&batches, task.projection()));
    assert_eq!(scan.count().await.unwrap(), rows.len() as u64);
    (rows, metrics)
}

pub(crate) async fn rows(scan: Scan) -> Vec<Row> {
    read(scan).await.0
}

/// The first column, which is a `long`, sorted.
pub(crate) async fn ids(scan: Scan) -> Vec<i64> {
    first_column(&rows(scan).await)
}

pub(crate) fn first_column(rows: &[Row]) -> Vec<i64> {
    let mut ids: Vec<i64> =
        rows.iter().map(|row| if let Some(Value::Long(id)) = row[0] { id } else { panic!("{row:?}") }).collect();
    ids.sort_unstable();
    ids
}

/// Rows of one `long` each.
pub(crate) fn numbered(ids: impl IntoIterator<Item = i64>) -> Vec<Row> {
    ids.into_iter().map(|id| row![id]).collect()
}

impl Fixture {
    /// An unpartitioned table of format 2.
    pub(crate) async fn new(schema: Schema) -> Self {
        Self::with(schema, FormatVersion::V2, "").await
    }

    pub(crate) async fn with(schema: Schema, version: FormatVersion, partition_by: &str) -> Self {
        Self::on(Storage::default(), schema, version, partition_by).await
    }

    pub(crate) async fn on(storage: Storage, schema: Schema, version: FormatVersion, partition_by: &str) -> Self {
        let warehouse = Warehouse::with_storage(storage).await;
        let spec = PartitionSpec::parse(partition_by, &schema).unwrap();
        let table = warehouse
            .create(warehouse.request("t", schema).with_partition_spec(spec).with_format_version(version))
            .await;
        Self { warehouse, table }
    }

    pub(crate) fn scan(&self) -> Scan {
        self.table.scan()
    }

    pub(crate) fn schema(&self) -> Schema {
        self.table.metadata().current_schema().clone()
    }

    /// The table as another process would load it, with nothing cached.
    pub(crate) async fn reload(&mut self) {
        self.table = Table::load(self.warehouse.reopen().await, self.table.name().unwrap()).await.unwrap();
    }

    pub(crate) async fn update(&mut self, updates: Vec<TableUpdate>) {
        self.table = self.table.commit(Vec::new(), updates).await.unwrap();
    }

    pub(crate) async fn set_schema(&mut self, fields: impl IntoIterator<Item = Field>) {
        let schema = Schema::new(fields).unwrap();
        self.update(vec![TableUpdate::AddSchema { schema }, TableUpdate::SetCurrentSchema { schema_id: (-1).into() }])
            .await;
    }

    pub(crate) async fn set_spec(&mut self, spec: PartitionSpec) {
        self.update(vec![TableUpdate::AddSpec { spec }, TableUpdate::SetDefaultSpec { spec_id: (-1).into() }]).await;
    }

    pub(crate) async fn set_property(&mut self, key: &str, value: &str) {
        self.update(vec![TableUpdate::SetProperties { updates: [(key.to_owned(), value.to_owned())].into() }]).await;
    }

    async fn store(&self, folder: &str, extension: &str, bytes: Vec<u8>) -> String {
        let location = self.new_location(folder, extension);
        self.table.storage().write(&location, bytes.into()).await.unwrap();
        location
    }

    fn new_location(&self, folder: &str, extension: &str) -> String {
        format!("{}/{folder}/{}.{extension}", self.table.metadata().location(), uuid::Uuid::new_v4())
    }

    /// Stores a file of `rows` rows. It has no metrics, and is in the default spec with no partition values.
    pub(crate) async fn file(&self, format: FileFormat, bytes: Vec<u8>, rows: usize) -> DataFileBuilder {
        let size = bytes.len() as u64;
        let location = self.store("data", format.as_str(), bytes).await;
        let spec = self.table.metadata().default_spec().id();
        DataFile::builder(location, format)
            .partition(spec, Default::default())
            .record_count(rows as u64)
            .file_size(size)
    }

    pub(crate) async fn parquet(&self, batch: &RecordBatch, properties: WriterPropertiesBuilder) -> DataFileBuilder {
        self.file(FileFormat::Parquet, parquet_bytes(batch, properties), batch.num_rows()).await
    }

    /// A data file of the current schema.
    pub(crate) async fn data(&self, rows: &[Row]) -> DataFileBuilder {
        self.parquet(&batch(&self.schema(), rows), WriterProperties::builder()).await
    }

    /// Puts a file in a partition of the default spec.
    pub(crate) fn in_partition(&self, file: DataFileBuilder, values: Row) -> DataFileBuilder {
        file.partition(self.table.metadata().default_spec().id(), values.into_iter().collect())
    }

    pub(crate) async fn position_deletes(&self, deleted: &[(&DataFile, i64)]) -> DataFileBuilder {
        let columns = [
            Field::required(FieldId::DELETE_FILE_PATH, "file_path", Type::String),
            Field::required(FieldId::DELETE_POS, "pos", Type::Long),
        ];
        let rows: Vec<Row> = deleted.iter().map(|(file, position)| row![(file.path()), (*position)]).collect();
        self.parquet(&batch(&Schema::new(columns).unwrap(), &rows), WriterProperties::builder())
            .await
            .content(FileContent::PositionDeletes)
    }

    /// An equality delete file that stores the columns `stored`, of which `keys` count.
    pub(crate) async fn equality_deletes(&self, stored: &[i32], keys: &[i32], rows: &[Row]) -> DataFileBuilder {
        let columns = Schema::new(stored.iter().map(|id| self.schema().field(FieldId(*id)).unwrap().clone())).unwrap();
        let file = self.parquet(&batch(&columns, rows), WriterProperties::builder()).await;
        file.content(FileContent::EqualityDeletes).equality_ids(keys.iter().copied().map(FieldId))
    }

    /// One Puffin file with a deletion vector for each data file.
    pub(crate) async fn vectors(&self, deleted: &[(&DataFile, Vec<u64>)]) -> Vec<DataFileBuilder> {
        let mut puffin = PuffinWriter::new();
        let add = |(file, positions): &(&DataFile, Vec<u64>)| {
            puffin.add_deletion_vector(file.path(), &positions.iter().copied().collect()).unwrap()
        };
        let blobs: Vec<_> = deleted.iter().map(add).collect();
        let stored = self
            .file(FileFormat::Puffin, puffin.finish().unwrap().into_bytes(), 0)
            .await
            .content(FileContent::PositionDeletes);
        let entries = deleted.iter().zip(blobs).map(|((file, _), blob)| {
            let entry =
                stored.clone().partition(file.spec_id(), file.partition().clone()).referenced_data_file(file.path());
            entry.record_count(blob.cardinality().unwrap()).content_range(blob.offset(), blob.length())
        });
        entries.collect()
    }

    /// Replaces the current snapshot's manifest list with what `change` makes of its entries, in JSON.
    pub(crate) async fn rewrite_list(&mut self, change: impl FnOnce(&mut Vec<serde_json::Value>)) {
        let snapshot = self.table.metadata().current_snapshot().unwrap().clone();
        let listed = self.table.manifests(&snapshot).await.unwrap();
        let mut entries = listed.iter().map(|manifest| serde_json::to_value(manifest).unwrap()).collect();
        change(&mut entries);
        let manifests: Vec<ManifestFile> = serde_json::from_value(entries.into()).unwrap();
        let list = ManifestListWriter::new(self.table.metadata().format_version(), snapshot.id());
        let list = list.sequence_number(snapshot.sequence_number()).write(&manifests).unwrap();
        std::fs::write(on_disk(snapshot.manifest_list().unwrap()), list.bytes()).unwrap();
        self.reload().await;
    }

    /// Commits one file, and returns it.
    pub(crate) async fn add(&mut self, file: DataFileBuilder) -> DataFile {
        let file = file.build().unwrap();
        self.commit(std::slice::from_ref(&file)).await;
        file
    }

    /// Commits a data file of the current schema.
    pub(crate) async fn add_rows(&mut self, rows: &[Row]) -> DataFile {
        self.add(self.data(rows).await).await
    }

    /// Adds these data and delete files in one snapshot. Older files stay first in the manifest list.
    pub(crate) async fn commit(&mut self, files: &[DataFile]) -> SnapshotId {
        let metadata = self.table.metadata().clone();
        let (id, version, parent) =
            (metadata.new_snapshot_id(), metadata.format_version(), metadata.current_snapshot());
        let mut manifests = match parent {
            Some(parent) => self.table.manifests(parent).await.unwrap().to_vec(),
            None => Vec::new(),
        };
        let mut groups = BTreeMap::<_, Vec<&DataFile>>::new();
        for file in files {
            groups.entry((file.spec_id(), file.content() != FileContent::Data)).or_default().push(file);
        }
        for ((spec, _), files) in groups {
            let (spec, location) = (metadata.spec(spec).unwrap(), self.new_location("metadata", "avro"));
            let builder = ManifestWriter::builder(version, metadata.current_schema(), spec)
                .partition_type(metadata.partition_type(spec));
            let mut writer = builder.content(ManifestContent::from(files[0].content())).build(&location, id).unwrap();
            files.into_iter().for_each(|file| writer.add(file).unwrap());
            let (bytes, manifest) = writer.finish().unwrap();
            self.table.storage().write(&location, bytes.into()).await.unwrap();
            manifests.push(manifest);
        }
        let sequence_number = metadata.next_sequence_number();
        let list =
            ManifestListWriter::new(version, id).sequence_number(sequence_number).first_row_id(metadata.next_row_id());
        let list = list.write(&manifests).unwrap();
        let location = self.store("metadata", "avro", list.bytes().to_vec()).await;
        let mut snapshot = Snapshot::builder(id, location, Summary::new(Operation::Overwrite))
            .parent_id(parent.map(Snapshot::id))
            .sequence_number(sequence_number)
            .timestamp_ms(metadata.last_updated_ms().max(parent.map_or(0, Snapshot::timestamp_ms)) + 10)
            .schema_id(metadata.current_schema().id());
        if let Some((first, next)) = metadata.next_row_id().zip(list.next_row_id()) {
            snapshot = snapshot.row_range(first, next - first);
        }
        let main = TableUpdate::SetSnapshotRef { name: "main".into(), reference: SnapshotRef::branch(id) };
        self.update(vec![TableUpdate::AddSnapshot { snapshot: snapshot.build() }, main]).await;
        id
    }
}

/// The same Parquet file, with a footer in which each column chunk has been through `change`.
pub(crate) fn with_chunks(
    mut file: Vec<u8>,
    change: impl Fn(ColumnChunkMetaDataBuilder) -> ColumnChunkMetaDataBuilder,
) -> Vec<u8> {
    let footer = ParquetMetaDataReader::new().parse_and_finish(&bytes::Bytes::from(file.clone()));
    let mut footer = footer.unwrap().into_builder();
    let mut groups = footer.take_row_groups();
    for chunk in groups.iter_mut().flat_map(|group| group.columns_mut()) {
        *chunk = change(chunk.clone().into_builder()).build().unwrap();
    }
    ParquetMetaDataWriter::new(&mut file, &footer.set_row_groups(groups).build()).finish().unwrap();
    file
}

/// The path on disk of a location in the warehouse.
pub(crate) fn on_disk(location: &str) -> &str {
    location.strip_prefix("file://").unwrap_or(location)
}
