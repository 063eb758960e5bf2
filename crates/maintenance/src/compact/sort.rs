//! Sorting more rows than fit in memory: sorted runs go to temporary files, and are merged.
//!
//! All but [`ExternalSort::finish`] blocks. Each batch carries its keys as a last column.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io::{BufReader, BufWriter, Seek};
use std::path::PathBuf;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{BinaryArray, RecordBatch};
use arrow_ipc::reader::StreamReader;
use arrow_ipc::writer::StreamWriter;
use arrow_schema::{ArrowError, DataType, Field, Schema};
use arrow_select::interleave::interleave_record_batch;
use futures::StreamExt;
use futures::stream::{self, BoxStream};
use sastrugi_spec::{Error, ErrorKind, Result};
use sastrugi_storage::internal::compute;
use sastrugi_writer::internal::value_bytes;

use super::order::KeyMaker;

/// This many runs of one size are merged into one, so that each can have a chunk in memory.
const FAN_IN: usize = 32;
const MOST_CHUNK_BYTES: usize = 2 << 20;
/// What sorting takes for each row: its key's place, and its own.
const BYTES_PER_ROW: usize = 48;

/// Sorted rows, a chunk at a time. No chunk is empty.
type Run = Box<dyn Iterator<Item = Result<RecordBatch, ArrowError>> + Send>;

pub(super) struct ExternalSort {
    keys: KeyMaker,
    budget: usize,
    folder: PathBuf,
    waiting: Vec<RecordBatch>,
    waiting_bytes: usize,
    /// Oldest first, each with the number of merges that made it.
    runs: Vec<(usize, Run)>,
}

impl ExternalSort {
    pub(super) fn new(keys: KeyMaker, budget: usize, folder: Option<PathBuf>) -> Self {
        let folder = folder.unwrap_or_else(std::env::temp_dir);
        Self { keys, budget, folder, waiting: Vec::new(), waiting_bytes: 0, runs: Vec::new() }
    }

    pub(super) fn push(mut self, rows: RecordBatch) -> Result<Self> {
        let keys = (self.keys)(&rows)?;
        let (schema, mut columns, count) = rows.into_parts();
        columns.push(Arc::new(keys));
        let fields = schema.fields().iter().cloned().chain([Arc::new(Field::new("", DataType::Binary, false))]);
        let rows =
            RecordBatch::try_new(Schema::new(fields.collect::<Vec<_>>()).into(), columns).map_err(Error::invalid)?;
        self.waiting_bytes += value_bytes(&rows) + count * BYTES_PER_ROW + rows.num_columns() * 256;
        self.waiting.push(rows);
        if self.waiting_bytes > self.budget / 4 * 3 {
            let mut run = (0, self.sort_waiting());
            loop {
                self.runs.push((run.0, self.spill(run.1).map_err(|error| self.failed(error))?));
                let Some(first) = self.runs.len().checked_sub(FAN_IN).filter(|at| self.runs[*at].0 == run.0) else {
                    break;
                };
                run = (run.0 + 1, merged(self.runs.drain(first..).map(|(_, run)| run).collect()));
            }
        }
        Ok(self)
    }

    /// All rows in order. Those with equal keys keep theirs.
    pub(super) async fn finish(mut self) -> Result<BoxStream<'static, Result<RecordBatch>>> {
        let (run, sort) = compute(move || {
            let mut runs: Vec<_> = self.runs.drain(..).map(|(_, run)| run).collect();
            let last = self.sort_waiting();
            let run = if runs.is_empty() { last } else { merged(runs.drain(..).chain([last]).collect()) };
            Ok((run, self))
        })
        .await?;
        let chunks = stream::try_unfold((run, sort), async |(mut run, sort)| {
            compute(move || {
                let Some(mut rows) = run.next().transpose().map_err(|error| sort.failed(error))? else {
                    return Ok(None);
                };
                rows.remove_column(rows.num_columns() - 1);
                Ok(Some((rows, (run, sort))))
            })
            .await
        });
        Ok(chunks.boxed())
    }

    fn sort_waiting(&mut self) -> Run {
        let (batches, bytes) = (std::mem::take(&mut self.waiting), std::mem::take(&mut self.waiting_bytes));
        let mut entries = Vec::with_capacity(batches.iter().map(RecordBatch::num_rows).sum());
        for (batch, rows) in batches.iter().enumerate() {
            entries.extend(keys_of(rows).iter().flatten().enumerate().map(|(row, key)| (key, (batch, row))));
        }
        entries.sort_unstable();
        let places: Vec<_> = entries.into_iter().map(|(_, place)| place).collect();
        // A merge has a chunk of each run at each of a few levels, and those that it has used up.
        let chunk_bytes = (self.budget / FAN_IN / 8).min(MOST_CHUNK_BYTES);
        let chunk_rows = (chunk_bytes / bytes.div_ceil(places.len().max(1)).max(1)).max(1);
        Box::new((0..places.len()).step_by(chunk_rows).map(move |start| {
            interleave_record_batch(
                &batches.iter().collect::<Vec<_>>(),
                &places[start..places.len().min(start + chunk_rows)],
            )
        }))
    }

    /// The file has no name, so not even a crash leaves rows behind.
    fn spill(&self, mut run: Run) -> Result<Run, ArrowError> {
        let Some(first) = run.next().transpose()? else { return Ok(run) };
        let mut writer =
            StreamWriter::try_new(BufWriter::new(tempfile::tempfile_in(&self.folder)?), first.schema_ref())?;
        [Ok(first)].into_iter().chain(run).try_for_each(|rows| writer.write(&rows?))?;
        let mut file = writer.into_inner()?.into_inner().map_err(|error| error.into_error())?;
        file.rewind()?;
        Ok(Box::new(StreamReader::try_new(BufReader::new(file), None)?))
    }

    fn failed(&self, error: ArrowError) -> Error {
        Error::new(ErrorKind::Unavailable, "cannot sort through temporary files")
            .with_source(error)
            .with_file(self.folder.display())
    }
}

fn keys_of(rows: &RecordBatch) -> &BinaryArray {
    rows.column(rows.num_columns() - 1).as_binary()
}

struct Merge {
    runs: Vec<Run>,
    /// The chunk that each run is in.
    chunks: Vec<Option<RecordBatch>>,
    /// The next key of each run that has one, with the run and the row.
    heap: BinaryHeap<Reverse<(Vec<u8>, usize, usize)>>,
}

fn merged(runs: Vec<Run>) -> Run {
    let mut merge = Merge { chunks: Vec::new(), runs, heap: BinaryHeap::new() };
    Box::new(std::iter::from_fn(move || merge.next().transpose()))
}

impl Merge {
    /// About as many rows as a chunk of one run has.
    fn next(&mut self) -> Result<Option<RecordBatch>, ArrowError> {
        for run in self.chunks.len()..self.runs.len() {
            let chunk = self.runs[run].next().transpose()?;
            self.heap.extend(chunk.iter().map(|rows| Reverse((keys_of(rows).value(0).to_vec(), run, 0))));
            self.chunks.push(chunk);
        }
        let wanted = self.chunks.iter().flatten().map(RecordBatch::num_rows).max().unwrap_or(0);
        let (mut sources, mut source_of, mut places) =
            (Vec::new(), vec![None; self.runs.len()], Vec::with_capacity(wanted));
        while places.len() < wanted
            && let Some(Reverse((mut key, run, mut row))) = self.heap.pop()
            && let Some(chunk) = &self.chunks[run]
        {
            let source = source_of[run].get_or_insert_with(|| {
                sources.push(chunk.clone());
                sources.len() - 1
            });
            places.push((*source, row));
            row += 1;
            if row == chunk.num_rows() {
                (self.chunks[run], source_of[run], row) = (self.runs[run].next().transpose()?, None, 0);
            }
            if let Some(chunk) = &self.chunks[run] {
                keys_of(chunk).value(row).clone_into(&mut key);
                self.heap.push(Reverse((key, run, row)));
            }
        }
        (!places.is_empty()).then(|| interleave_record_batch(&sources.iter().collect::<Vec<_>>(), &places)).transpose()
    }
}

#[cfg(test)]
mod tests {
    use arrow_array::types::Int64Type;
    use arrow_array::{ArrayRef, Int64Array};
    use futures::TryStreamExt;

    use super::*;

    #[tokio::test]
    async fn rows_come_out_in_order_and_stably_through_any_number_of_merges() {
        let key = |id: &i64| (id * 7919 % 251) as u8;
        for (batches, budget) in [(0, 0), (5, 1 << 30), (5, 0), (2 * FAN_IN as i64 + 3, 0), (200, 30_000)] {
            let keys = move |rows: &RecordBatch| {
                Ok(BinaryArray::from_iter_values(
                    rows.column(0).as_primitive::<Int64Type>().values().iter().map(|id| [key(id)]),
                ))
            };
            let mut sort = ExternalSort::new(Box::new(keys), budget, None);
            for batch in 0..batches {
                let ids = Arc::new(Int64Array::from_iter_values(batch * 20..batch * 20 + 20)) as ArrayRef;
                sort = sort.push(RecordBatch::try_from_iter([("id", ids)]).unwrap()).unwrap();
            }
            assert!(sort.runs.len() < FAN_IN && sort.runs.is_empty() == (batches == 0 || budget == 1 << 30));
            let chunks: Vec<_> = sort.finish().await.unwrap().try_collect().await.unwrap();
            let found = chunks.iter().flat_map(|rows| rows.column(0).as_primitive::<Int64Type>().values().to_vec());
            let mut expected: Vec<_> = (0..batches * 20).collect();
            expected.sort_by_key(key);
            assert_eq!(found.collect::<Vec<_>>(), expected);
        }
    }
}
