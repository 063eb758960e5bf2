//! Batches to Parquet files in memory.

use std::sync::Arc;

use arrow_array::RecordBatch;
use bytes::Bytes;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;
use sastrugi_spec::{Error, Result};
use sastrugi_storage::internal::compute;

use super::Input;
use super::plan::Plan;

/// How many rows are encoded between looks at the file's size.
const STEP_ROWS: usize = 8192;

pub(super) struct File {
    pub(super) content: Bytes,
    pub(super) rows: u64,
}

struct Encoder {
    plan: Arc<Plan>,
    file_bytes: usize,
    writer: Option<ArrowWriter<Vec<u8>>>,
    /// What is left of the batch at hand.
    pending: Option<RecordBatch>,
    rows_seen: u64,
    rows_in_files: u64,
}

/// Files of about `file_bytes` each, and none that is empty.
pub(super) fn files(plan: Arc<Plan>, input: Input, file_bytes: usize) -> BoxStream<'static, Result<File>> {
    let encoder = Encoder { plan, file_bytes, writer: None, pending: None, rows_seen: 0, rows_in_files: 0 };
    let next_file = |(mut encoder, mut input): (Encoder, Input)| async move {
        loop {
            let batch = match encoder.pending.take() {
                Some(rest) => Some(rest),
                None => input.0.try_next().await?,
            };
            let is_last = batch.is_none();
            let file;
            (file, encoder) = compute(move || {
                let file = match batch {
                    Some(batch) => encoder.write(&batch),
                    None => encoder.finish(),
                };
                Ok((file?, encoder))
            })
            .await?;
            if file.is_some() || is_last {
                return Ok(file.map(|file| (file, (encoder, input))));
            }
        }
    };
    stream::try_unfold((encoder, input), next_file).boxed()
}

impl Encoder {
    /// Encodes rows until the batch ends or a file is full.
    fn write(&mut self, batch: &RecordBatch) -> Result<Option<File>> {
        for start in (0..batch.num_rows()).step_by(STEP_ROWS) {
            let end = batch.num_rows().min(start + STEP_ROWS);
            let staged = self.plan.stage(&batch.slice(start, end - start), self.rows_seen)?;
            let writer = match self.writer.take() {
                Some(writer) => self.writer.insert(writer),
                None => self.writer.insert(open(&staged)?),
            };
            writer.write(&staged).map_err(failed)?;
            self.rows_seen += staged.num_rows() as u64;
            if writer.bytes_written() + writer.in_progress_size() >= self.file_bytes {
                self.pending = Some(batch.slice(end, batch.num_rows() - end));
                return self.finish();
            }
        }
        Ok(None)
    }

    fn finish(&mut self) -> Result<Option<File>> {
        let Some(writer) = self.writer.take() else { return Ok(None) };
        let rows = self.rows_seen - std::mem::replace(&mut self.rows_in_files, self.rows_seen);
        Ok(Some(File { content: writer.into_inner().map_err(failed)?.into(), rows }))
    }
}

fn open(staged: &RecordBatch) -> Result<ArrowWriter<Vec<u8>>> {
    let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
    let options = ArrowWriterOptions::new().with_properties(properties).with_skip_arrow_metadata(true);
    ArrowWriter::try_new_with_options(Vec::new(), staged.schema(), options).map_err(failed)
}

fn failed(error: parquet::errors::ParquetError) -> Error {
    Error::invalid("cannot write Parquet").with_source(error)
}
