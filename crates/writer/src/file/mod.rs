//! Parquet files as Iceberg wants them: their schema, their encoding, and their metrics.

mod bounds;
mod foreign;
mod layout;
mod metrics;
mod metrics_mode;
mod open_file;
mod row_group;
mod settings;

use std::sync::Arc;

use parquet::arrow::arrow_writer::ArrowRowGroupWriterFactory;
use parquet::errors::ParquetError;
use parquet::file::properties::WriterPropertiesPtr;
use parquet::file::writer::SerializedFileWriter;
use sastrugi_spec::{Error, Result, Schema};

pub(crate) use self::foreign::{Footer, MetricsModes};
use self::layout::Layout;
use self::metrics_mode::MetricsMode;
pub(crate) use self::open_file::OpenFile;
pub(crate) use self::row_group::{Afterwards, RowGroup};
pub(crate) use self::settings::Sizes;
use crate::properties::Properties;

/// Everything that the files of one write have in common.
#[derive(Debug)]
pub(crate) struct ParquetFormat {
    layout: Layout,
    /// One for each leaf of the layout.
    modes: Vec<MetricsMode>,
    properties: WriterPropertiesPtr,
    encoders: ArrowRowGroupWriterFactory,
    pub(crate) sizes: Sizes,
}

impl ParquetFormat {
    pub(crate) fn new(schema: &Schema, table: Properties<'_>) -> Result<Self> {
        let layout = Layout::new(schema)?;
        let properties = Arc::new(settings::writer_properties(schema, &layout, table)?);
        let template = SerializedFileWriter::new(std::io::sink(), layout.parquet.root_schema_ptr(), properties.clone())
            .map_err(encoding_failed)?;
        Ok(Self {
            modes: metrics_mode::modes(schema, &layout.leaves, table)?,
            encoders: ArrowRowGroupWriterFactory::new(&template, layout.leaf_schema()),
            sizes: Sizes::new(table)?,
            layout,
            properties,
        })
    }

    /// What a row group costs merely by being open: mostly a compression context for each column.
    pub(crate) fn encoder_bytes(&self) -> usize {
        self.layout.leaves.len().saturating_mul(1 << 20)
    }
}

fn encoding_failed(error: ParquetError) -> Error {
    Error::invalid("cannot encode Parquet").with_source(error)
}
