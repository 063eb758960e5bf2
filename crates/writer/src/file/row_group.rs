//! Encoding the columns of one row group, side by side.

use std::cmp::Reverse;
use std::sync::{Arc, Mutex, PoisonError};

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type};
use arrow_array::{Array, ArrayRef, RecordBatch};
use parquet::arrow::arrow_writer::{ArrowColumnChunk, ArrowColumnWriter, compute_leaves};
use sastrugi_arrow::nested_column;
use sastrugi_spec::{Error, Result};
use sastrugi_storage::internal::compute;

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
    pub(super) pages: ArrowColumnChunk,
    pub(super) nans: u64,
}

/// The encoders for the leaves of one top-level column.
struct ColumnEncoder {
    position: usize,
    open: Vec<(ArrowColumnWriter, u64)>,
    closed: Vec<Chunk>,
}

impl RowGroup {
    pub(crate) fn rows(&self) -> usize {
        self.rows
    }

    /// The size that an open row group would have in the file. Pages not yet compressed count in full.
    pub(crate) fn encoded_bytes(&self) -> usize {
        self.writers().map(ArrowColumnWriter::get_estimated_total_bytes).sum()
    }

    pub(crate) fn memory(&self, format: &ParquetFormat) -> usize {
        match self.rows {
            0 => 0,
            _ => self.writers().map(ArrowColumnWriter::memory_size).sum::<usize>() + format.encoder_bytes(),
        }
    }

    fn writers(&self) -> impl Iterator<Item = &ArrowColumnWriter> {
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
            let format = format.clone();
            self.columns = compute(move || ColumnEncoder::for_each_column(&format)).await?;
        }
        let threads = (bytes / BYTES_PER_THREAD).min(*CORES).min(self.columns.len()).max(1);
        if threads > 1 {
            // The largest columns go first, so that no thread is left with one at the end.
            let size = |position| batches.iter().map(|batch| array_bytes(batch.column(position))).sum::<usize>();
            self.columns.sort_by_cached_key(|column| Reverse(size(column.position)));
        }
        let work = Arc::new(Work::new(format, batches, self.columns));
        let workers = (0..threads).map(|_| work.clone()).map(|work| compute(move || work.run(afterwards)));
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
            if afterwards == Afterwards::Close {
                column.close()?;
            }
            Ok(column)
        };
        std::iter::from_fn(next).map(encode).collect()
    }
}

impl ColumnEncoder {
    fn for_each_column(format: &ParquetFormat) -> Result<Vec<Self>> {
        let mut writers = format.encoders.create_column_writers(0).map_err(encoding_failed)?.into_iter();
        let columns = format.layout.columns.iter().enumerate().map(|(position, column)| {
            let open = writers.by_ref().take(column.leaves.len()).map(|writer| (writer, 0)).collect();
            Self { position, open, closed: Vec::new() }
        });
        Ok(columns.collect())
    }

    fn write(&mut self, format: &ParquetFormat, run: &[RecordBatch]) -> Result<()> {
        let (Some(first), Some(column)) = (run.first(), format.layout.columns.get(self.position)) else {
            return Ok(());
        };
        let arrays: Vec<&dyn Array> = run.iter().map(|batch| batch.column(self.position).as_ref()).collect();
        let array: ArrayRef = arrow_select::concat::concat(&arrays).map_err(Error::invalid)?;
        let values = compute_leaves(first.schema_ref().field(self.position), &array).map_err(encoding_failed)?;
        let stored = values.iter().zip(&column.stored).filter(|(_, stored)| **stored);
        let leaves = format.layout.leaves.get(column.leaves.clone()).unwrap_or_default();
        for (((writer, nans), (values, _)), leaf) in self.open.iter_mut().zip(stored).zip(leaves) {
            writer.write(values).map_err(encoding_failed)?;
            *nans += count_nans(run, leaf)?;
        }
        Ok(())
    }

    fn close(&mut self) -> Result<()> {
        for (writer, nans) in std::mem::take(&mut self.open) {
            self.closed.push(Chunk { pages: writer.close().map_err(encoding_failed)?, nans });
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
