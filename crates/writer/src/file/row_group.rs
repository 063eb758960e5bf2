//! Encoding the columns of one row group, side by side.

use std::cmp::Reverse;
use std::sync::{Arc, Mutex, PoisonError};

use arrow_array::RecordBatch;
use sastrugi_spec::Result;

use super::ParquetFormat;
use super::column::{Chunk, ColumnEncoder};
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

impl RowGroup {
    pub(crate) fn rows(&self) -> usize {
        self.rows
    }

    /// The size that an open row group would have in the file. Pages not yet compressed count in full.
    pub(crate) fn encoded_bytes(&self) -> usize {
        self.columns.iter().map(ColumnEncoder::encoded_bytes).sum()
    }

    pub(crate) fn memory(&self, format: &ParquetFormat) -> usize {
        let encoders: usize = self.columns.iter().map(ColumnEncoder::memory).sum();
        if self.rows == 0 { 0 } else { encoders + format.context_bytes() }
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
