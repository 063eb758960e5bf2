//! Decoding some columns of some rows of one row group.

use std::cell::RefCell;
use std::collections::{HashMap, VecDeque};
use std::ops::Range;
use std::sync::Arc;

use arrow_array::{BooleanArray, RecordBatch};
use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder};
use arrow_schema::Schema;
use arrow_select::filter::filter_record_batch;
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, RowGroups, RowSelection};
use parquet::column::page::{PageIterator, PageReader};
use parquet::errors::{ParquetError, Result as ParquetResult};
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData, RowGroupMetaData};
use sastrugi_spec::{Error, Result};

use super::chunks::{Chunk, Pages};
use super::columns::Step;
use super::{FileScan, chunk_range, undecodable};
use crate::read::{Rows, assemble};

/// Batches are cut to about this size, going by the average row.
const BATCH_BYTES: usize = 32 << 20;
/// No column of a batch can pass this size by repeating one value. Arrow's offsets end at twice as much.
const COLUMN_BYTES: usize = 1 << 30;

/// Some consecutive runs of rows, decoded and conformed to the table's schema.
pub(super) struct Decoded {
    pub(super) batch: RecordBatch,
    /// Where the batch's rows lie. Those in short gaps between wanted rows are decoded too.
    pub(super) stretches: Vec<Rows>,
}

impl Decoded {
    /// Which of the batch's rows are wanted. `None` if all are.
    pub(super) fn wanted(&self) -> Option<BooleanBuffer> {
        if let [only] = &self.stretches[..] {
            return only.mask().cloned();
        }
        let mut mask = BooleanBufferBuilder::new(self.batch.num_rows());
        for stretch in &self.stretches {
            match stretch.mask() {
                Some(part) => mask.append_buffer(part),
                None => mask.append_n(stretch.len(), true),
            }
        }
        Some(mask.finish()).filter(|mask| mask.count_set_bits() < mask.len())
    }

    pub(super) fn into_wanted(self) -> Result<RecordBatch> {
        match self.wanted() {
            Some(mask) => filter_record_batch(&self.batch, &BooleanArray::from(mask)).map_err(Error::corrupt),
            None => Ok(self.batch),
        }
    }
}

/// The batches of one step.
pub(super) struct Decoder {
    file: Arc<FileScan>,
    step: Arc<Step>,
    /// `None` if the step stores no column, as when only constants or a count are asked for.
    reader: Option<ParquetRecordBatchReader>,
    batch_size: usize,
    rows: Rows,
    unread: VecDeque<Range<usize>>,
}

impl Decoder {
    /// `chunks` hold the pages of the step's columns that `runs` fall in.
    pub(super) fn new(
        file: Arc<FileScan>,
        index: usize,
        step: Arc<Step>,
        chunks: &HashMap<usize, Arc<Chunk>>,
        rows: Rows,
        runs: Vec<Range<usize>>,
    ) -> Result<Self> {
        let group = file.metadata.row_group(index);
        let mut pages = HashMap::new();
        for (leaf, chunk) in step.leaves().filter_map(|leaf| Some((leaf, chunks.get(&leaf)?))) {
            let metadata = group.column(leaf);
            pages.insert(leaf, chunk.pages(metadata, chunk_range(metadata)?, rows.len()).map_err(undecodable)?);
        }
        let row_bytes = step.leaves().map(|leaf| decoded_size(group.column(leaf))).fold(0, usize::saturating_add)
            / rows.len().max(1);
        let longest = pages.values().map(Pages::longest_repeated_value).max().unwrap_or(0);
        let batch_size = file.job.batch_size.min(BATCH_BYTES / row_bytes.max(1)).min(COLUMN_BYTES / longest.max(1));
        let batch_size = batch_size.min(runs.iter().map(Range::len).sum()).max(1);

        let reader = (!pages.is_empty()).then(|| {
            let whole = matches!(&runs[..], [run] if run.len() == rows.len());
            let selection = (!whole).then(|| RowSelection::from_consecutive_ranges(runs.iter().cloned(), rows.len()));
            let source = OneRowGroup { metadata: &file.metadata, group, pages: RefCell::new(pages) };
            ParquetRecordBatchReader::try_new_with_row_groups(&step.levels, &source, batch_size, selection)
        });
        Ok(Self { reader: reader.transpose().map_err(undecodable)?, file, step, batch_size, rows, unread: runs.into() })
    }

    pub(super) fn next(&mut self) -> Result<Option<Decoded>> {
        let mut stretches = Vec::new();
        let mut count = 0;
        while count < self.batch_size
            && let Some(run) = self.unread.pop_front()
        {
            let taken = run.len().min(self.batch_size - count);
            stretches.push(self.rows.slice(run.start, taken));
            count += taken;
            if taken < run.len() {
                self.unread.push_front(run.start + taken..run.end);
            }
        }
        if count == 0 {
            return Ok(None);
        }
        let stored = match &mut self.reader {
            Some(reader) => reader.next().transpose().map_err(undecodable)?,
            None => Some(assemble(Arc::new(Schema::empty()), Vec::new(), count)?),
        };
        let stored = stored.filter(|stored| stored.num_rows() == count);
        let stored = stored.ok_or_else(|| Error::corrupt("a row group holds fewer rows than the footer says"))?;
        Ok(Some(Decoded { batch: self.file.job.conform(&self.step.plan, &stored, &stretches)?, stretches }))
    }
}

fn decoded_size(chunk: &ColumnChunkMetaData) -> usize {
    chunk.uncompressed_size().max(chunk.unencoded_byte_array_data_bytes().unwrap_or(0)).try_into().unwrap_or(0)
}

struct OneRowGroup<'a> {
    metadata: &'a ParquetMetaData,
    group: &'a RowGroupMetaData,
    pages: RefCell<HashMap<usize, Pages>>,
}

impl RowGroups for OneRowGroup<'_> {
    fn num_rows(&self) -> usize {
        self.group.num_rows() as usize
    }

    fn column_chunks(&self, leaf: usize) -> ParquetResult<Box<dyn PageIterator>> {
        let pages = self.pages.borrow_mut().remove(&leaf);
        let pages = pages.ok_or_else(|| ParquetError::General(format!("column {leaf} was not fetched")))?;
        Ok(Box::new(OneChunk(Some(pages))))
    }

    fn row_groups(&self) -> Box<dyn Iterator<Item = &RowGroupMetaData> + '_> {
        Box::new(std::iter::once(self.group))
    }

    fn metadata(&self) -> &ParquetMetaData {
        self.metadata
    }
}

struct OneChunk(Option<Pages>);

impl Iterator for OneChunk {
    type Item = ParquetResult<Box<dyn PageReader>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.take().map(|pages| Ok(Box::new(pages) as Box<dyn PageReader>))
    }
}

impl PageIterator for OneChunk {}
