//! Page indexes: where a column's pages lie, and which of them a filter rules out.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ops::Range;
use std::sync::Arc;

use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder};
use bytes::Bytes;
use parquet::DecodeResult;
use parquet::errors::ParquetError;
use parquet::file::metadata::{
    ColumnChunkMetaData, FileMetaData, PageIndexPolicy, ParquetMetaData, ParquetMetaDataPushDecoder, RowGroupMetaData,
};
use parquet::file::page_index::column_index::ColumnIndexMetaData;
use parquet::file::page_index::offset_index::PageLocation;
use parquet::schema::types::{SchemaDescriptor, Type};
use sastrugi_spec::Result;
use sastrugi_spec::expr::BoundExpr;

use super::stats::StoredColumn;
use super::{FileScan, chunk_range, thrift, undecodable};

/// The two halves of a column's page index.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Half {
    Locations,
    Statistics,
}

/// The parts of one row group's page index that have been fetched. They are decoded when used.
#[derive(Default)]
pub(super) struct PageIndex(HashMap<(usize, Half), (Range<u64>, Bytes)>);

impl PageIndex {
    /// Fetches those of these parts that the file has, in one go.
    pub(super) async fn fetch(
        &mut self,
        file: &FileScan,
        group: &RowGroupMetaData,
        parts: Vec<(usize, Half)>,
    ) -> Result<()> {
        let missing = parts.into_iter().filter(|part| !self.0.contains_key(part));
        let located: HashMap<_, _> =
            missing.filter_map(|(leaf, half)| Some(((leaf, half), range(group.column(leaf), half)?))).collect();
        let (parts, ranges): (Vec<_>, Vec<_>) = located.into_iter().unzip();
        let fetched = file.stored.read_ranges(&ranges).await?;
        self.0.extend(parts.into_iter().zip(ranges.into_iter().zip(fetched)));
        Ok(())
    }

    /// Where a column's pages lie. `None` if the file does not say, or says something impossible.
    pub(super) fn locations(&self, group: &RowGroupMetaData, leaf: usize) -> Result<Option<Vec<PageLocation>>> {
        let decoded =
            self.decode(group, leaf, Half::Locations)?.and_then(|metadata| metadata.into_builder().take_offset_index());
        let pages = decoded.and_then(|mut groups| groups.pop()?.pop()).map(|index| index.page_locations);
        let chunk = chunk_range(group.column(leaf))?;
        Ok(pages.filter(|pages| are_sound(pages, &chunk, group.num_rows())))
    }

    fn statistics(&self, group: &RowGroupMetaData, leaf: usize) -> Result<Option<ColumnIndexMetaData>> {
        let decoded = self
            .decode(group, leaf, Half::Statistics)?
            .and_then(|metadata| metadata.into_builder().take_column_index());
        Ok(decoded
            .and_then(|mut groups| groups.pop()?.pop())
            .filter(|index| !matches!(index, ColumnIndexMetaData::NONE)))
    }

    /// The `parquet` crate decodes only a whole file's indexes, so it is shown a file of this one column chunk.
    fn decode(&self, group: &RowGroupMetaData, leaf: usize, half: Half) -> Result<Option<ParquetMetaData>> {
        let Some((range, bytes)) = self.0.get(&(leaf, half)) else { return Ok(None) };
        let shape = if half == Half::Locations { &thrift::OFFSET_INDEX } else { &thrift::COLUMN_INDEX };
        thrift::check(bytes, shape).map_err(|error| error.context("page index"))?;
        let decode = || {
            let chunk = group.column(leaf);
            let root = Type::group_type_builder("").with_fields(vec![chunk.column_descr().self_type_ptr()]).build()?;
            let schema = Arc::new(SchemaDescriptor::new(Arc::new(root)));
            let alone = RowGroupMetaData::builder(schema.clone()).add_column_metadata(chunk.clone()).build()?;
            let file = ParquetMetaData::new(FileMetaData::new(1, 0, None, None, schema, None), vec![alone]);
            let policy = |which| if which == half { PageIndexPolicy::Required } else { PageIndexPolicy::Skip };
            let mut decoder = ParquetMetaDataPushDecoder::try_new_with_metadata(range.end.max(8), file)?
                .with_offset_index_policy(policy(Half::Locations))
                .with_column_index_policy(policy(Half::Statistics));
            decoder.push_range(range.clone(), bytes.clone())?;
            Ok::<_, ParquetError>(if let DecodeResult::Data(metadata) = decoder.try_decode()? {
                Some(metadata)
            } else {
                None
            })
        };
        decode().map_err(|error| undecodable(error).context("page index"))
    }

    /// The rows of the row group that lie in pages where `filter` could match.
    pub(super) fn candidates(
        &self,
        file: &FileScan,
        group: &RowGroupMetaData,
        filter: &BoundExpr,
    ) -> Result<BooleanBuffer> {
        let mut columns = HashMap::new();
        for column in filter.predicates().filter_map(|predicate| StoredColumn::of(file, predicate)) {
            if let Entry::Vacant(unseen) = columns.entry(column.leaf) {
                let both = self.locations(group, column.leaf)?.zip(self.statistics(group, column.leaf)?);
                unseen.insert(both.filter(|(pages, index)| pages.len() as u64 == index.num_pages()));
            }
        }
        Ok(candidates(file, filter, &columns, group.num_rows() as usize))
    }
}

type Indexed = HashMap<usize, Option<(Vec<PageLocation>, ColumnIndexMetaData)>>;

fn candidates(file: &FileScan, filter: &BoundExpr, columns: &Indexed, rows: usize) -> BooleanBuffer {
    let of = |part| candidates(file, part, columns, rows);
    match filter {
        BoundExpr::And(parts) => parts.iter().map(of).fold(BooleanBuffer::new_set(rows), |all, part| &all & &part),
        BoundExpr::Or(parts) => parts.iter().map(of).fold(BooleanBuffer::new_unset(rows), |any, part| &any | &part),
        BoundExpr::Predicate(predicate) => {
            let column = StoredColumn::of(file, predicate);
            let Some((column, (pages, index))) =
                column.and_then(|column| columns.get(&column.leaf)?.as_ref().map(|found| (column, found)))
            else {
                return BooleanBuffer::new_set(rows);
            };
            let mut mask = BooleanBufferBuilder::new(rows);
            for (page, span) in row_spans(pages, rows).enumerate() {
                mask.append_n(
                    span.len(),
                    column.in_page(index, page, span.len() as u64).decide(predicate) != Some(false),
                );
            }
            mask.finish()
        }
        _ => BooleanBuffer::new_set(rows),
    }
}

/// The rows that each page holds, of a row group of `rows` rows.
pub(super) fn row_spans(pages: &[PageLocation], rows: usize) -> impl Iterator<Item = Range<usize>> {
    let starts = pages.iter().map(|page| page.first_row_index as usize);
    starts.clone().zip(starts.skip(1).chain([rows])).map(|(start, end)| start..end)
}

fn range(chunk: &ColumnChunkMetaData, half: Half) -> Option<Range<u64>> {
    let (offset, length) = match half {
        Half::Locations => chunk.offset_index_offset().zip(chunk.offset_index_length())?,
        Half::Statistics => chunk.column_index_offset().zip(chunk.column_index_length())?,
    };
    let start = u64::try_from(offset).ok()?;
    Some(start..start + u64::try_from(length).ok().filter(|length| *length > 0)?)
}

/// Whether the pages follow each other through the chunk's rows, and fill its bytes after any dictionary.
fn are_sound(pages: &[PageLocation], chunk: &Range<u64>, rows: i64) -> bool {
    let end = |page: &PageLocation| page.offset.saturating_add(page.compressed_page_size.into());
    let follows = |a: &PageLocation, b: &PageLocation| a.first_row_index < b.first_row_index && end(a) == b.offset;
    pages.first().is_some_and(|first| first.first_row_index == 0 && first.offset >= chunk.start as i64)
        && pages.last().is_some_and(|last| last.first_row_index < rows && end(last) == chunk.end as i64)
        && pages.iter().all(|page| page.compressed_page_size > 0)
        && pages.is_sorted_by(follows)
}
