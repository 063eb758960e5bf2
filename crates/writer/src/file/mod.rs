//! Parquet files as Iceberg wants them: their schema, their encoding, and their metrics.

mod bounds;
mod column;
mod flat;
mod foreign;
mod layout;
mod metrics;
mod metrics_mode;
mod open_file;
mod row_group;
mod settings;

use std::sync::Arc;

use arrow_array::RecordBatch;
use parquet::arrow::arrow_writer::ArrowRowGroupWriterFactory;
use parquet::errors::ParquetError;
use parquet::file::properties::WriterPropertiesPtr;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::ColumnPath;
use sastrugi_catalog::Table;
use sastrugi_spec::{Error, Result, Schema};
use sastrugi_storage::internal::Workers;

use self::flat::{Codec, FlatColumn};
pub(crate) use self::foreign::{Footer, MetricsModes};
use self::layout::Layout;
use self::metrics_mode::MetricsMode;
pub(crate) use self::open_file::OpenFile;
pub(crate) use self::row_group::{Afterwards, RowGroup};
pub(crate) use self::settings::Sizes;
use crate::properties::Properties;
use crate::uncommitted::Uncommitted;

/// Everything that the files of one write have in common.
#[derive(Debug)]
pub(crate) struct ParquetFormat {
    layout: Layout,
    /// One for each leaf of the layout.
    modes: Vec<MetricsMode>,
    properties: WriterPropertiesPtr,
    /// One for each leaf. Those that the fast path does not take have the general encoders, in their order.
    flat: Vec<Option<Arc<FlatColumn>>>,
    encoders: ArrowRowGroupWriterFactory,
    pub(crate) sizes: Sizes,
    /// The threads that encode.
    pub(crate) workers: Workers,
}

impl ParquetFormat {
    pub(crate) fn new(schema: &Schema, table: Properties<'_>) -> Result<Self> {
        let layout = Layout::new(schema)?;
        let properties = Arc::new(settings::writer_properties(schema, &layout, table)?);
        let codec = Codec::new(properties.compression(&ColumnPath::new(Vec::new()))).map(Arc::new);
        let flat = layout.parquet.columns().iter().zip(&layout.leaves).map(|(column, leaf)| {
            FlatColumn::new(column.clone(), &leaf.ty, codec.as_ref()?, &properties).map(Arc::new)
        });
        let flat: Vec<_> = flat.collect();
        let (general, leaves) = layout.without_columns(|leaf| flat[leaf].is_some())?;
        let template =
            SerializedFileWriter::new(std::io::sink(), general, properties.clone()).map_err(encoding_failed)?;
        Ok(Self {
            modes: metrics_mode::modes(schema, &layout.leaves, table)?,
            encoders: ArrowRowGroupWriterFactory::new(&template, leaves),
            flat,
            sizes: Sizes::new(table)?,
            workers: Workers::default(),
            layout,
            properties,
        })
    }

    /// What a row group costs merely by being open: a page for each column, and a compression context for each general
    /// encoder.
    pub(crate) fn encoder_bytes(&self) -> usize {
        self.flat.len().saturating_mul(256 << 10).saturating_add(self.context_bytes())
    }

    /// The part of that which no encoder reports.
    fn context_bytes(&self) -> usize {
        self.flat.iter().filter(|flat| flat.is_none()).count().saturating_mul(1 << 20)
    }
}

/// Writes rows about a table, such as its statistics, as one Parquet file. Returns its size.
pub async fn write_metadata_rows(table: &Table, location: &str, schema: &Schema, rows: RecordBatch) -> Result<u64> {
    let format = Arc::new(ParquetFormat::new(schema, Properties::of(table.metadata()))?);
    let files = Uncommitted::new(table.storage());
    let mut file = Box::new(OpenFile::new(&format, location.to_owned(), &files)?);
    if rows.num_rows() > 0 {
        file = file.append(RowGroup::default().encode(&format, vec![rows], Afterwards::Close).await?).await?;
    }
    let size = file.finish().await?.build()?.file_size();
    files.spare([location]);
    Ok(size)
}

fn encoding_failed(error: ParquetError) -> Error {
    Error::invalid("cannot encode Parquet").with_source(error)
}
