//! Decoding a run of blocks into batches.

use std::sync::Arc;

use arrow_array::RecordBatch;
use bytes::{Buf, Bytes};
use sastrugi_avro::{Decoder, Reader};
use sastrugi_spec::{Error, Result};

use super::column::Record;
use super::runs::Run;
use super::schema::optional;
use super::{FileScan, limits, undecodable};
use crate::read::plain::{BATCH_BYTES, shape};

pub(super) struct RunDecoder {
    file: Arc<FileScan>,
    /// The blocks not yet decompressed, and the rows not yet decoded.
    run: Run,
    /// Made when the first batch is asked for, so that it is on a thread that is meant for such work.
    record: Option<Record>,
    /// The rest of the block in which the last batch ended, and how many records it holds.
    unfinished: (Bytes, usize),
}

/// The batch being decoded.
struct Batch<'a> {
    file: &'a FileScan,
    record: &'a mut Record,
    rows: usize,
    size: usize,
}

impl RunDecoder {
    pub(super) fn new(file: Arc<FileScan>, run: Run) -> Self {
        Self { file, run, record: None, unfinished: Default::default() }
    }

    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        let Self { file, run, record, unfinished: (rest, count) } = self;
        let record = match record {
            Some(record) => record,
            unset => unset.insert(Record::new(optional(&file.schema).1, &mut file.plan.leaves()).map_err(undecodable)?),
        };
        let mut batch = Batch { file, record, rows: 0, size: 0 };
        // The blocks' counts are checked against the manifest only if the job has all of them.
        if batch.record.reads_nothing() && file.plan.job.byte_range == (0..u64::MAX) {
            batch.rows = (run.positions.end - run.positions.start).min(file.plan.job.batch_size as u64) as usize;
        } else {
            let left = batch.fill(rest, count)?.len();
            rest.advance(rest.len() - left);

            let mut reader = Reader::starting_at(&file.header, &run.bytes, run.offset, limits());
            while !batch.is_full()
                && let Some(records) = reader.next_block().map_err(undecodable)?
            {
                *count = records.remaining();
                *rest = Bytes::copy_from_slice(batch.fill(records.as_bytes(), count)?);
            }
            let offset = reader.offset();
            run.bytes.advance((offset - run.offset) as usize);
            run.offset = offset;
        }
        run.positions.start += batch.rows as u64;
        (batch.rows > 0).then(|| shape::batch(batch.record.finish()?, batch.rows)).transpose()
    }
}

impl Iterator for RunDecoder {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_batch().transpose()
    }
}

impl Batch<'_> {
    fn is_full(&self) -> bool {
        self.rows >= self.file.plan.job.batch_size || self.size >= BATCH_BYTES
    }

    /// Decodes as many of a block's `count` records as there is room for, and returns the bytes of the others.
    fn fill<'b>(&mut self, records: &'b [u8], count: &mut usize) -> Result<&'b [u8]> {
        let (mut decoder, (presence, _)) = (Decoder::new(records), optional(&self.file.schema));
        while *count > 0 && !self.is_full() {
            // Some writers declare their rows as a union with null.
            if !decoder.is_present(presence).map_err(undecodable)? {
                return Err(Error::corrupt("a whole row is null"));
            }
            self.record.read(&mut decoder, &mut self.size).map_err(undecodable)?;
            self.rows += 1;
            *count -= 1;
        }
        match decoder.remaining() {
            left @ [_, ..] if *count == 0 => {
                Err(Error::corrupt(format_args!("{} bytes follow the last record of a block", left.len())))
            }
            left => Ok(left),
        }
    }
}
