//! Deleted positions, stored as Parquet or as Puffin.

use std::sync::Arc;

use arrow_array::{Int64Array, RecordBatch, StringArray};
use arrow_schema::SchemaRef;
use sastrugi_arrow::{StringLayout, to_arrow_schema};
use sastrugi_reader::internal::position_delete_columns;
use sastrugi_spec::manifest::{DataFile, FileContent};
use sastrugi_spec::puffin::{DeletionVector, PuffinWriter};
use sastrugi_spec::table::TableMetadata;
use sastrugi_spec::{Error, FileFormat, Partition, PartitionSpec, Result};
use sastrugi_storage::internal::compute;

use crate::file::{Afterwards, OpenFile, ParquetFormat, RowGroup};
use crate::locations::Locations;
use crate::properties::Properties;
use crate::uncommitted::Uncommitted;

const BATCH_ROWS: usize = 32 << 10;
/// A Puffin file is built in memory.
const PUFFIN_BYTES: u64 = 64 << 20;

/// The positions that are deleted from one data file.
#[derive(Debug)]
pub(super) struct Deleted {
    pub(super) path: String,
    pub(super) spec: PartitionSpec,
    pub(super) partition: Partition,
    pub(super) positions: DeletionVector,
}

pub(super) struct PositionFiles {
    format: Arc<ParquetFormat>,
    schema: SchemaRef,
    locations: Locations,
    files: Uncommitted,
}

impl PositionFiles {
    pub(super) fn new(metadata: &TableMetadata, files: &Uncommitted) -> Result<Self> {
        let schema = position_delete_columns(&[])?;
        Ok(Self {
            format: Arc::new(ParquetFormat::new(&schema, Properties::of(metadata))?),
            schema: to_arrow_schema(&schema, StringLayout::Plain).into(),
            locations: Locations::for_data(metadata)?,
            files: files.clone(),
        })
    }

    /// One position delete file for data files of one partition, which come sorted by path.
    pub(super) async fn write_parquet(self: Arc<Self>, group: Vec<Deleted>) -> Result<Option<DataFile>> {
        let Some(first) = group.first() else { return Ok(None) };
        let location = self.locations.data_file(&first.spec, &first.partition, "-deletes.parquet");
        let mut file = Box::new(OpenFile::new(&self.format, location, &self.files)?);
        let mut row_group = RowGroup::default();
        for deleted in &group {
            let mut positions = deleted.positions.iter().map(u64::cast_signed).peekable();
            while positions.peek().is_some() {
                if row_group.rows() >= self.format.sizes.row_group_rows {
                    file = file.append(row_group.encode(&self.format, Vec::new(), Afterwards::Close).await?).await?;
                    row_group = RowGroup::default();
                }
                let room = BATCH_ROWS.min(self.format.sizes.row_group_rows - row_group.rows());
                let positions = Int64Array::from_iter_values(positions.by_ref().take(room).collect::<Vec<_>>());
                let paths = StringArray::from_iter_values(std::iter::repeat_n(&deleted.path, positions.len()));
                let batch = RecordBatch::try_new(self.schema.clone(), vec![Arc::new(paths), Arc::new(positions)]);
                let batch = batch.map_err(Error::invalid)?;
                row_group = row_group.encode(&self.format, vec![batch], Afterwards::StayOpen).await?;
            }
        }
        let file = file.append(row_group.encode(&self.format, Vec::new(), Afterwards::Close).await?).await?;
        let file = file.finish().await?.content(FileContent::PositionDeletes);
        let file = file.partition(first.spec.id(), first.partition.clone());
        if group.len() == 1 { file.referenced_data_file(&first.path) } else { file }.build().map(Some)
    }

    /// One vector for each data file. They share Puffin files whatever their partitions.
    pub(super) async fn write_vectors(&self, all: Vec<Deleted>) -> Result<Vec<DataFile>> {
        let mut written = Vec::new();
        let mut rest = all.into_iter();
        while rest.len() > 0 {
            let location =
                self.locations.data_file(&PartitionSpec::new(0, []), &Partition::default(), "-deletes.puffin");
            let recorded = location.clone();
            let (bytes, vectors, left) = compute(move || fill_puffin(&recorded, rest)).await?;
            self.files.write(&location, bytes.into()).await?;
            written.extend(vectors);
            rest = left;
        }
        Ok(written)
    }
}

/// The bytes of one Puffin file, the vectors in it, and those that it had no room for.
fn fill_puffin<I: Iterator<Item = Deleted>>(location: &str, mut rest: I) -> Result<(Vec<u8>, Vec<DataFile>, I)> {
    let mut puffin = PuffinWriter::new();
    let mut vectors = Vec::new();
    while puffin.size() < PUFFIN_BYTES
        && let Some(deleted) = rest.next()
    {
        let blob = puffin.add_deletion_vector(&deleted.path, &deleted.positions)?;
        vectors.push(
            DataFile::builder(location, FileFormat::Puffin)
                .content(FileContent::PositionDeletes)
                .partition(deleted.spec.id(), deleted.partition)
                .record_count(deleted.positions.len())
                .referenced_data_file(deleted.path)
                .content_range(blob.offset(), blob.length()),
        );
    }
    let bytes = puffin.finish()?.into_bytes();
    let vectors = vectors.into_iter().map(|vector| vector.file_size(bytes.len() as u64).build());
    let vectors = vectors.collect::<Result<_>>()?;
    Ok((bytes, vectors, rest))
}
