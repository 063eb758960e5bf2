//! Decoding some columns of some rows of one row group.

use std::cell::RefCell;
use std::collections::{HashMap, VecDeque};
use std::ops::Range;
use std::sync::Arc;

use arrow_array::{BooleanArray, RecordBatch};
use arrow_buffer::BooleanBufferBuilder;
use arrow_schema::Schema;
use arrow_select::filter::filter_record_batch;
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, RowGroups, RowSelection};
use parquet::basic::Type as PhysicalType;
use parquet::column::page::{PageIterator, PageReader};
use parquet::errors::{ParquetError, Result as ParquetResult};
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData, RowGroupMetaData};
use sastrugi_spec::{Error, Result};

use super::chunks::Chunk;
use super::columns::Step;
use super::flat::{self, FlatColumn};
use super::pages::Pages;
use super::{FileScan, undecodable};
use crate::read::{Rows, assemble, kept_positions};

/// Batches are cut to about this size, going by the average row.
const BATCH_BYTES: usize = 32 << 20;
/// No column of a batch can pass this size by repeating one value. Arrow's offsets end at twice as much.
const COLUMN_BYTES: usize = 1 << 30;

/// The kept rows of some stretches, decoded and conformed to the table's schema.
pub(super) struct Decoded {
    pub(super) batch: RecordBatch,
    pub(super) stretches: Vec<Rows>,
}

/// The batches of one step.
pub(super) struct Decoder {
    file: Arc<FileScan>,
    step: Arc<Step>,
    /// One for each of the step's flat leaves.
    flat: Vec<Box<dyn FlatColumn>>,
    /// `None` if the step has no other leaf.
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
        for (leaf, chunk) in step.plan.leaves().iter().filter_map(|leaf| Some((leaf, chunks.get(&leaf.index)?))) {
            let of_leaf = Pages::new(chunk.clone(), group.column(leaf.index), rows.len())?;
            pages.insert(leaf.index, of_leaf.decoded_as(leaf.target.as_ref().map(|(_, ty)| ty)));
        }
        let row_bytes = step.leaves().map(|leaf| decoded_size(group.column(leaf))).fold(0, usize::saturating_add)
            / rows.len().max(1);
        let longest = pages.values().map(Pages::longest_repeated_value).max().unwrap_or(0);
        let batch_size = file.job.batch_size.min(BATCH_BYTES / row_bytes.max(1)).min(COLUMN_BYTES / longest.max(1));
        let batch_size = batch_size.min(runs.iter().map(Range::len).sum()).max(1);

        let flat = step.flat.iter().map(|(leaf, _, field)| {
            let pages =
                pages.remove(leaf).ok_or_else(|| Error::corrupt(format_args!("column {leaf} was not fetched")))?;
            Ok(flat::decoder(group.column(*leaf).column_descr_ptr(), field.data_type(), pages, rows.span()))
        });
        let flat = flat.collect::<Result<_>>()?;
        let reader = step.levels.as_ref().map(|levels| {
            let whole = matches!(&runs[..], [run] if run.len() == rows.len());
            let selection = (!whole).then(|| RowSelection::from_consecutive_ranges(runs.iter().cloned(), rows.len()));
            let source = OneRowGroup { metadata: &file.metadata, group, pages: RefCell::new(pages) };
            ParquetRecordBatchReader::try_new_with_row_groups(levels, &source, batch_size, selection)
        });
        let reader = reader.transpose().map_err(undecodable)?;
        Ok(Self { flat, reader, file, step, batch_size, rows, unread: runs.into() })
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
        let kept = stretches.iter().map(Rows::kept).sum();
        let (mut fields, mut columns) = match &mut self.reader {
            Some(reader) => {
                let stored =
                    reader.next().transpose().map_err(undecodable)?.filter(|stored| stored.num_rows() == count);
                let mut stored =
                    stored.ok_or_else(|| Error::corrupt("a row group holds fewer rows than the footer says"))?;
                if kept < count {
                    stored = filter_record_batch(&stored, &joined_masks(&stretches)).map_err(Error::corrupt)?;
                }
                (stored.schema_ref().fields().to_vec(), stored.into_parts().1)
            }
            None => Default::default(),
        };
        for (decoder, (_, place, field)) in self.flat.iter_mut().zip(&self.step.flat) {
            fields.insert(columns.len().min(*place), field.clone());
            columns.insert(columns.len().min(*place), decoder.read(&stretches, kept)?);
        }
        let stored = assemble(Arc::new(Schema::new(fields)), columns, kept)?;
        let batch = self.file.job.conform(&self.step.plan, &stored, || kept_positions(&stretches))?;
        Ok(Some(Decoded { batch, stretches }))
    }
}

fn joined_masks(stretches: &[Rows]) -> BooleanArray {
    let mut mask = BooleanBufferBuilder::new(stretches.iter().map(Rows::len).sum());
    for stretch in stretches {
        match stretch.mask() {
            Some(part) => mask.append_buffer(part),
            None => mask.append_n(stretch.len(), true),
        }
    }
    mask.finish().into()
}

/// A value of a fixed width takes all of it in memory, even if it is null or stored as a key.
fn decoded_size(chunk: &ColumnChunkMetaData) -> usize {
    let is_fixed = chunk.column_type() == PhysicalType::FIXED_LEN_BYTE_ARRAY;
    let fixed = if is_fixed { chunk.num_values().saturating_mul(chunk.column_descr().type_length().into()) } else { 0 };
    let unencoded = chunk.unencoded_byte_array_data_bytes().unwrap_or(0);
    chunk.uncompressed_size().max(unencoded).max(fixed).try_into().unwrap_or(0)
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
