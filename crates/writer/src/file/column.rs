//! Encoding one top-level column of a row group.

use std::io::Write;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type};
use arrow_array::{Array, ArrayRef, RecordBatch};
use bytes::Bytes;
use parquet::arrow::arrow_writer::{ArrowColumnChunk, ArrowColumnWriter, compute_leaves};
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::ParquetError;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::writer::SerializedRowGroupWriter;
use sastrugi_arrow::nested_column;
use sastrugi_spec::{Error, Result};

use super::flat::FlatEncoder;
use super::layout::Leaf;
use super::{ParquetFormat, encoding_failed};

/// A finished Parquet column, and what its footer entry does not tell.
pub(super) struct Chunk {
    pub(super) pages: Pages,
    pub(super) nans: u64,
}

pub(super) enum Pages {
    General(ArrowColumnChunk),
    Flat(Bytes, ColumnCloseResult),
}

impl Pages {
    pub(super) fn metadata(&mut self) -> &mut ColumnChunkMetaData {
        match self {
            Self::General(chunk) => &mut chunk.close_mut().metadata,
            Self::Flat(_, described) => &mut described.metadata,
        }
    }

    pub(super) fn append_to(
        self,
        target: &mut SerializedRowGroupWriter<'_, impl Write + Send>,
    ) -> Result<(), ParquetError> {
        match self {
            Self::General(chunk) => chunk.append_to_row_group(target),
            Self::Flat(bytes, described) => target.append_column(&bytes, described),
        }
    }
}

enum Encoder {
    General(Box<ArrowColumnWriter>),
    Flat(Box<FlatEncoder>),
}

/// The encoders for the leaves of one top-level column.
pub(super) struct ColumnEncoder {
    pub(super) position: usize,
    open: Vec<(Encoder, u64)>,
    pub(super) closed: Vec<Chunk>,
}

impl ColumnEncoder {
    pub(super) fn for_each_column(format: &ParquetFormat) -> Result<Vec<Self>> {
        let mut writers = format.encoders.create_column_writers(0).map_err(encoding_failed)?.into_iter();
        let mut encoder = |leaf: usize| match &format.flat[leaf] {
            Some(column) => Some(Encoder::Flat(FlatEncoder::new(column).into())),
            None => writers.next().map(|writer| Encoder::General(writer.into())),
        };
        let columns = format.layout.columns.iter().enumerate().map(|(position, column)| {
            let open = column.leaves.clone().filter_map(&mut encoder).map(|encoder| (encoder, 0)).collect();
            Self { position, open, closed: Vec::new() }
        });
        Ok(columns.collect())
    }

    /// The size that it would have in the file. Pages not yet compressed count in full.
    pub(super) fn encoded_bytes(&self) -> usize {
        let of = |(encoder, _): &(Encoder, u64)| match encoder {
            Encoder::General(writer) => writer.get_estimated_total_bytes(),
            Encoder::Flat(flat) => flat.encoded_bytes(),
        };
        self.open.iter().map(of).sum()
    }

    pub(super) fn memory(&self) -> usize {
        let of = |(encoder, _): &(Encoder, u64)| match encoder {
            Encoder::General(writer) => writer.memory_size(),
            Encoder::Flat(flat) => flat.memory(),
        };
        self.open.iter().map(of).sum()
    }

    pub(super) fn write(&mut self, format: &ParquetFormat, run: &[RecordBatch]) -> Result<()> {
        let (Some(first), Some(column)) = (run.first(), format.layout.columns.get(self.position)) else {
            return Ok(());
        };
        let arrays: Vec<&dyn Array> = run.iter().map(|batch| batch.column(self.position).as_ref()).collect();
        let leaves = format.layout.leaves.get(column.leaves.clone()).unwrap_or_default();
        for ((_, nans), leaf) in self.open.iter_mut().zip(leaves) {
            *nans += count_nans(run, leaf)?;
        }
        if let [(Encoder::Flat(flat), _)] = &mut self.open[..] {
            return arrays.into_iter().try_for_each(|array| flat.write(array)).map_err(encoding_failed);
        }
        let array: ArrayRef = arrow_select::concat::concat(&arrays).map_err(Error::invalid)?;
        let values = compute_leaves(first.schema_ref().field(self.position), &array).map_err(encoding_failed)?;
        let stored = values.iter().zip(&column.stored).filter(|(_, stored)| **stored);
        for ((encoder, _), (values, _)) in self.open.iter_mut().zip(stored) {
            if let Encoder::General(writer) = encoder {
                writer.write(values).map_err(encoding_failed)?;
            }
        }
        Ok(())
    }

    pub(super) fn end_pages(&mut self) -> Result<()> {
        match &mut self.open[..] {
            [(Encoder::Flat(flat), _)] => flat.end_page().map_err(encoding_failed),
            _ => Ok(()),
        }
    }

    pub(super) fn close(&mut self) -> Result<()> {
        for (encoder, nans) in std::mem::take(&mut self.open) {
            let pages = match encoder {
                Encoder::General(writer) => writer.close().map(Pages::General),
                Encoder::Flat(flat) => flat.close().map(|(bytes, described)| Pages::Flat(bytes, described)),
            };
            self.closed.push(Chunk { pages: pages.map_err(encoding_failed)?, nans });
        }
        Ok(())
    }
}

fn count_nans(batches: &[RecordBatch], leaf: &Leaf) -> Result<u64> {
    let Some(positions) = leaf.positions.as_ref().filter(|_| leaf.ty.is_floating()) else { return Ok(0) };
    let count = |batch| {
        let array = nested_column(batch, positions)?;
        Ok(match array.as_primitive_opt::<Float32Type>() {
            Some(floats) => floats.iter().flatten().filter(|value| value.is_nan()).count(),
            None => array.as_primitive::<Float64Type>().iter().flatten().filter(|value| value.is_nan()).count(),
        } as u64)
    };
    batches.iter().map(count).sum()
}
