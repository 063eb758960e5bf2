//! Encoding the columns of one row group, side by side.

use std::cmp::Reverse;
use std::io::Write;
use std::sync::{Arc, Mutex, PoisonError};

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
use crate::footprint::{array_bytes, value_bytes};
use crate::tasks::CORES;

/// Less than this is not worth another thread.
const BYTES_PER_THREAD: usize = 1 << 20;
/// Smaller batches are joined first, since each call of an encoder has a fixed cost.
const SMALL_BATCH_BYTES: usize = 256 << 10;

/// Whether more rows may follow. An encoder that is closed at once frees its tables before the next one fills its own.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Afterwards {
    StayOpen,
    /// Stay open, but encode the pages being filled, which until then count at many times their final size.
    Measure,
    Close,
}

/// A row group that is not yet part of a file.
#[derive(Default)]
pub(crate) struct RowGroup {
    /// Empty until the first rows arrive.
    columns: Vec<ColumnEncoder>,
    rows: usize,
}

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
struct ColumnEncoder {
    position: usize,
    open: Vec<(Encoder, u64)>,
    closed: Vec<Chunk>,
}

impl RowGroup {
    pub(crate) fn rows(&self) -> usize {
        self.rows
    }

    /// The size that an open row group would have in the file. Pages not yet compressed count in full.
    pub(crate) fn encoded_bytes(&self) -> usize {
        let of = |encoder: &Encoder| match encoder {
            Encoder::General(writer) => writer.get_estimated_total_bytes(),
            Encoder::Flat(flat) => flat.encoded_bytes(),
        };
        self.encoders().map(of).sum()
    }

    pub(crate) fn memory(&self, format: &ParquetFormat) -> usize {
        let of = |encoder: &Encoder| match encoder {
            Encoder::General(writer) => writer.memory_size(),
            Encoder::Flat(flat) => flat.memory(),
        };
        if self.rows == 0 { 0 } else { self.encoders().map(of).sum::<usize>() + format.context_bytes() }
    }

    fn encoders(&self) -> impl Iterator<Item = &Encoder> {
        self.columns.iter().flat_map(|column| &column.open).map(|(writer, _)| writer)
    }

    /// Encodes rows, on as many threads as they are worth.
    pub(crate) async fn encode(
        mut self,
        format: &Arc<ParquetFormat>,
        batches: Vec<RecordBatch>,
        afterwards: Afterwards,
    ) -> Result<Self> {
        let rows = self.rows + batches.iter().map(RecordBatch::num_rows).sum::<usize>();
        let bytes = batches.iter().map(value_bytes).sum::<usize>() + self.encoded_bytes();
        if self.columns.is_empty() {
            self.columns = match format.context_bytes() {
                0 => ColumnEncoder::for_each_column(format)?,
                _ => {
                    let shared = format.clone();
                    format.workers.run(move || ColumnEncoder::for_each_column(&shared)).await?
                }
            };
        }
        let threads = (bytes / BYTES_PER_THREAD).min(*CORES).min(self.columns.len()).max(1);
        if threads > 1 {
            // The largest columns go first, so that no thread is left with one at the end.
            let size = |position| batches.iter().map(|batch| array_bytes(batch.column(position))).sum::<usize>();
            self.columns.sort_by_cached_key(|column| Reverse(size(column.position)));
        }
        let work = Arc::new(Work::new(format, batches, self.columns));
        let workers = (0..threads).map(|_| work.clone()).map(|work| format.workers.run(move || work.run(afterwards)));
        let columns = futures::future::try_join_all(workers).await?.into_iter().flatten().collect();
        Ok(Self { columns, rows })
    }

    /// The chunks of a closed row group, in the file's order.
    pub(super) fn into_chunks(mut self) -> impl Iterator<Item = Chunk> {
        self.columns.sort_unstable_by_key(|column| column.position);
        self.columns.into_iter().flat_map(|column| column.closed)
    }
}

/// Rows, and the columns of them that no thread has taken yet.
struct Work {
    format: Arc<ParquetFormat>,
    /// Batches that are joined before they are encoded.
    runs: Vec<Vec<RecordBatch>>,
    waiting: Mutex<std::vec::IntoIter<ColumnEncoder>>,
}

impl Work {
    fn new(format: &Arc<ParquetFormat>, batches: Vec<RecordBatch>, columns: Vec<ColumnEncoder>) -> Self {
        let mut runs: Vec<Vec<RecordBatch>> = Vec::new();
        let mut run_bytes = 0;
        for batch in batches {
            let bytes = value_bytes(&batch);
            run_bytes += bytes;
            match runs.last_mut() {
                Some(run) if run_bytes <= SMALL_BATCH_BYTES => run.push(batch),
                _ => {
                    runs.push(vec![batch]);
                    run_bytes = bytes;
                }
            }
        }
        Self { format: format.clone(), runs, waiting: Mutex::new(columns.into_iter()) }
    }

    fn run(&self, afterwards: Afterwards) -> Result<Vec<ColumnEncoder>> {
        let next = || self.waiting.lock().unwrap_or_else(PoisonError::into_inner).next();
        let encode = |mut column: ColumnEncoder| {
            self.runs.iter().try_for_each(|run| column.write(&self.format, run))?;
            match afterwards {
                Afterwards::StayOpen => {}
                Afterwards::Measure => column.end_pages()?,
                Afterwards::Close => column.close()?,
            }
            Ok(column)
        };
        std::iter::from_fn(next).map(encode).collect()
    }
}

impl ColumnEncoder {
    fn for_each_column(format: &ParquetFormat) -> Result<Vec<Self>> {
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

    fn write(&mut self, format: &ParquetFormat, run: &[RecordBatch]) -> Result<()> {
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

    fn end_pages(&mut self) -> Result<()> {
        match &mut self.open[..] {
            [(Encoder::Flat(flat), _)] => flat.end_page().map_err(encoding_failed),
            _ => Ok(()),
        }
    }

    fn close(&mut self) -> Result<()> {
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
