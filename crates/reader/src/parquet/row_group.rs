//! Reading one row group: narrowing its rows step by step, and fetching only what each step needs.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray, RecordBatch};
use arrow_buffer::BooleanBufferBuilder;
use arrow_select::concat::concat_batches;
use arrow_select::filter::filter_record_batch;
use parquet::basic::{Encoding, Type as PhysicalType};
use parquet::file::metadata::RowGroupMetaData;
use sastrugi_spec::expr::BoundExpr;
use sastrugi_spec::{Error, Result};

use super::chunks::{Chunk, ranges_for};
use super::columns::Step;
use super::decode::{Decoded, Decoder};
use super::page_index::{Half, PageIndex};
use super::stats::StoredColumn;
use super::{FileScan, bloom, chunk_range};
use crate::metrics::Counter;
use crate::read::{Batches, Rows, assemble};

/// Fewer unwanted rows than this in a row are decoded and dropped, which costs less than skipping them.
///
/// It also keeps runs long enough that the decoder skips, and does not read on through pages that were not fetched.
const SHORTEST_SKIP: usize = 128;
/// The page index is fetched for the sake of a row selection only if that leaves out this many rows in a row.
const SHORTEST_PAGE_SKIP: usize = 1024;
/// Tested columns that are also returned are kept from the test up to this size. Past it they are decoded again.
const KEPT_BYTES: usize = 16 << 20;

pub(super) struct RowGroup {
    file: Arc<FileScan>,
    index: usize,
    first_position: u64,
    page_index: PageIndex,
    chunks: HashMap<usize, Arc<Chunk>>,
}

impl RowGroup {
    pub(super) fn new(file: Arc<FileScan>, index: usize, first_position: u64) -> Self {
        Self { file, index, first_position, page_index: PageIndex::default(), chunks: HashMap::new() }
    }

    fn metadata(&self) -> &RowGroupMetaData {
        self.file.metadata.row_group(self.index)
    }

    /// `filter` is what the row group's statistics left to check.
    pub(super) async fn load(mut self, filter: BoundExpr) -> Result<Batches> {
        let file = self.file.clone();
        let filter = bloom::residual(&file, self.metadata(), filter).await?;
        let mut rows = file.job.live_rows(self.first_position, self.metadata().num_rows() as usize);
        if !matches!(filter, BoundExpr::True | BoundExpr::False) {
            self = self.skip_pages(&filter, &mut rows).await?;
        }
        if filter == BoundExpr::False || rows.kept() == 0 {
            file.stored.count(Counter::RowGroupsSkipped, 1);
            return Ok(Box::new(std::iter::empty()));
        }
        file.stored.count(Counter::RowGroupsRead, 1);

        let mut kept = None;
        if file.job.tests_rows(&filter) {
            // Equality deletes seldom empty a page, so a second round of requests would save nothing.
            let leaves: Vec<usize> = match filter {
                BoundExpr::True => file.columns.all_leaves().collect(),
                _ => file.columns.tested.leaves().collect(),
            };
            self = self.fetch(leaves, &rows).await?;
            (self, rows, kept) = file.job.cpu.run(move || self.test(&filter, rows)).await?;
            if rows.kept() == 0 {
                return Ok(Box::new(std::iter::empty()));
            }
        }
        let step = match kept {
            Some(_) => file.columns.remaining(&file.metadata, &file.job)?,
            None => file.columns.returned.clone(),
        };
        self = self.fetch(step.leaves().collect(), &rows).await?;
        Ok(self.batches(step, rows, kept))
    }

    /// Drops the rows in pages whose statistics rule the filter out.
    async fn skip_pages(mut self, filter: &BoundExpr, rows: &mut Rows) -> Result<Self> {
        let file = self.file.clone();
        let group = file.metadata.row_group(self.index);
        let filtered = filter.predicates().filter_map(|predicate| Some(StoredColumn::of(&file, predicate)?.leaf));
        let indexed = filtered.filter(|leaf| group.column(*leaf).column_index_offset().is_some());
        let mut parts: Vec<_> = indexed.map(|leaf| (leaf, Half::Statistics)).collect();
        if parts.is_empty() {
            return Ok(self);
        }
        parts.extend(file.columns.all_leaves().map(|leaf| (leaf, Half::Locations)));
        self.page_index.fetch(&file, group, parts).await?;

        let filter = filter.clone();
        let judge = move || Ok((self.page_index.candidates(&self.file, self.metadata(), &filter)?, self));
        let (candidates, this) = file.job.cpu.run(judge).await?;
        file.stored.count(Counter::RowsSkippedByPageIndex, (candidates.len() - candidates.count_set_bits()) as u64);
        rows.intersect(candidates);
        Ok(this)
    }

    /// The runs of rows to decode. Those of a later step lie within those of an earlier one, so its pages serve both.
    fn runs(&self, rows: &Rows) -> Vec<Range<usize>> {
        let group = self.metadata();
        // The decoder fails to skip evenly spaced 32-bit values that span more than half of their range.
        let cannot_skip = self.file.columns.all_leaves().map(|leaf| group.column(leaf)).any(|chunk| {
            chunk.column_type() == PhysicalType::INT32
                && chunk.encodings().any(|encoding| encoding == Encoding::DELTA_BINARY_PACKED)
                && super::stats::spans_half_of_i32(chunk)
        });
        rows.runs(if cannot_skip { usize::MAX } else { SHORTEST_SKIP })
    }

    /// Fetches the pages of these columns that hold `rows`, or their whole chunks where pages cannot be told apart.
    async fn fetch(mut self, mut leaves: Vec<usize>, rows: &Rows) -> Result<Self> {
        leaves.retain(|leaf| !self.chunks.contains_key(leaf));
        if leaves.is_empty() {
            return Ok(self);
        }
        let file = self.file.clone();
        let (group, runs) = (file.metadata.row_group(self.index), self.runs(rows));
        let ends = std::iter::once(0).chain(runs.iter().map(|run| run.end));
        let starts = runs.iter().map(|run| run.start).chain([rows.len()]);
        let mut locations = vec![None; leaves.len()];
        if ends.zip(starts).any(|(end, start)| start - end >= SHORTEST_PAGE_SKIP) {
            self.page_index.fetch(&file, group, leaves.iter().map(|leaf| (*leaf, Half::Locations)).collect()).await?;
            let wanted = leaves.clone();
            let locate = move || {
                let located: Result<_> =
                    wanted.iter().map(|leaf| self.page_index.locations(self.metadata(), *leaf)).collect();
                Ok((located?, self))
            };
            (locations, self) = file.job.cpu.run(locate).await?;
        }

        let mut ranges = Vec::new();
        for (leaf, pages) in leaves.iter().zip(&locations) {
            let chunk = chunk_range(group.column(*leaf))?;
            ranges.push(ranges_for(chunk, pages.as_deref().unwrap_or_default(), &runs, rows.len()));
        }
        let mut fetched = file.stored.read_ranges(&ranges.concat()).await?.into_iter();
        for ((leaf, pages), ranges) in leaves.into_iter().zip(locations).zip(ranges) {
            self.chunks
                .insert(leaf, Chunk::new(ranges.iter().map(|range| range.start).zip(&mut fetched).collect(), pages));
        }
        Ok(self)
    }

    fn decoder(&self, step: Arc<Step>, rows: Rows) -> Result<Decoder> {
        let runs = self.runs(&rows);
        Decoder::new(self.file.clone(), self.index, step, &self.chunks, rows, runs)
    }

    /// Narrows `rows` to those that pass the filter and the equality deletes. Also gives, for the rows that pass, the
    /// tested columns that are returned too, if they are worth keeping.
    fn test(self, filter: &BoundExpr, mut rows: Rows) -> Result<(Self, Rows, Option<RecordBatch>)> {
        let columns = &self.file.columns;
        let reused: Vec<usize> = columns.reusable.iter().flatten().copied().collect();
        let (mut kept, mut kept_bytes) = ((!reused.is_empty()).then(Vec::new), 0);
        let mut passed = BooleanBufferBuilder::new(rows.len());
        let mut decoder = self.decoder(columns.tested.clone(), rows.clone())?;
        while let Some(decoded) = decoder.next()? {
            let outcome = self.file.job.test(filter, &decoded.batch)?;
            let mut offset = 0;
            for stretch in &decoded.stretches {
                for run in stretch.kept_runs() {
                    passed.append_n((run.start - self.first_position) as usize - passed.len(), false);
                    let (start, length) = (outcome.offset() + offset, (run.end - run.start) as usize);
                    passed.append_packed_range(start..start + length, outcome.values());
                    offset += length;
                }
            }
            if let Some(batches) = kept.as_mut().filter(|_| outcome.count_set_bits() > 0) {
                let batch = decoded
                    .batch
                    .project(&reused)
                    .and_then(|batch| filter_record_batch(&batch, &BooleanArray::from(outcome)));
                let batch = batch.map_err(Error::corrupt)?;
                kept_bytes += batch.get_array_memory_size();
                batches.push(batch);
                kept = kept.filter(|_| kept_bytes <= KEPT_BYTES);
            }
        }
        passed.append_n(rows.len() - passed.len(), false);
        rows.intersect(passed.finish());
        let kept = kept.and_then(|batches| Some(concat_batches(batches.first()?.schema_ref(), &batches)));
        Ok((self, rows, kept.transpose().map_err(Error::corrupt)?))
    }

    /// Decodes the step's columns for `rows`, and puts the columns that were `kept` from the test back among them.
    fn batches(self, step: Arc<Step>, rows: Rows, kept: Option<RecordBatch>) -> Batches {
        let file = self.file.clone();
        let mut start = Some(move || self.decoder(step, rows));
        let (mut decoder, mut returned) = (None, 0);
        let mut next = move || {
            // Built only now, as a decoder holds a page and a decompressor for each column.
            if let Some(start) = start.take() {
                decoder = Some(start()?);
            }
            let Some(decoder) = decoder.as_mut() else { return Ok(None) };
            while let Some(Decoded { batch, .. }) = decoder.next()? {
                let count = batch.num_rows();
                returned += count;
                match &kept {
                    _ if count == 0 => {}
                    None => return Ok(Some(batch)),
                    Some(kept) => return merge(&file, &batch, &kept.slice(returned - count, count)).map(Some),
                }
            }
            Ok(None)
        };
        Box::new(std::iter::from_fn(move || next().transpose()))
    }
}

/// The returned columns, in order, from those that were decoded last and those that were kept from the test.
fn merge(file: &FileScan, decoded: &RecordBatch, kept: &RecordBatch) -> Result<RecordBatch> {
    let (mut decoded_columns, mut kept_columns) = (decoded.columns().iter(), kept.columns().iter());
    let next = |tested: &Option<usize>| if tested.is_some() { kept_columns.next() } else { decoded_columns.next() };
    let columns: Vec<ArrayRef> = file.columns.reusable.iter().filter_map(next).cloned().collect();
    assemble(file.columns.schema().clone(), columns, decoded.num_rows())
}
