//! A column's finished pages, and what the footer and the page indexes say of them.

use bytes::Bytes;
use parquet::basic::{BoundaryOrder, Encoding, PageType};
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::Result;
use parquet::file::metadata::{ColumnChunkMetaData, ColumnIndexBuilder, OffsetIndexBuilder, PageEncodingStats};
use parquet::file::page_index::column_index::ColumnIndexMetaData;
use parquet::file::statistics::{Statistics, ValueStatistics};
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};

use super::extremes::{Extremes, compare};
use super::{FlatColumn, Kind};
use crate::file::bounds::{FOOTER_BOUND_LENGTH, cut_lower, cut_upper};

/// The most that a page's header takes.
const HEADER_BYTES: usize = 32;

pub(super) struct PageFacts {
    pub(super) encoding: Encoding,
    pub(super) rows: usize,
    pub(super) nulls: usize,
    /// The size of its strings or bytes, unencoded.
    pub(super) text_bytes: Option<usize>,
    pub(super) extremes: Option<Extremes>,
}

#[derive(Default)]
pub(super) struct Chunk {
    dictionary: Option<CompressedPage>,
    /// Their extremes are cut short, as the column index has them.
    pages: Vec<(CompressedPage, PageFacts)>,
    extremes: Option<Extremes>,
    bytes: usize,
}

impl Chunk {
    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }

    pub(super) fn add_page(&mut self, column: &FlatColumn, body: &[u8], mut facts: PageFacts) -> Result<()> {
        if let Some(Extremes { min, max }) = &mut facts.extremes {
            let all = self.extremes.get_or_insert_with(|| Extremes { min: min.clone(), max: max.clone() });
            if compare(column.kind, min, &all.min).is_lt() {
                all.min.clone_from(min);
            }
            if compare(column.kind, max, &all.max).is_gt() {
                all.max.clone_from(max);
            }
            if column.kind == Kind::Bytes {
                *min = cut_lower(min, &column.ty, FOOTER_BOUND_LENGTH).to_vec();
                *max = cut_upper(max, &column.ty, FOOTER_BOUND_LENGTH).unwrap_or_else(|| max.clone());
            }
        }
        let page = Page::DataPage {
            buf: self.compress(column, body)?,
            num_values: facts.rows as u32,
            encoding: facts.encoding,
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        };
        self.pages.push((CompressedPage::new(page, body.len()), facts));
        Ok(())
    }

    pub(super) fn set_dictionary(&mut self, column: &FlatColumn, plain: &[u8], count: usize) -> Result<()> {
        let buf = self.compress(column, plain)?;
        let page = Page::DictionaryPage { buf, num_values: count as u32, encoding: Encoding::PLAIN, is_sorted: false };
        self.dictionary = Some(CompressedPage::new(page, plain.len()));
        Ok(())
    }

    fn compress(&mut self, column: &FlatColumn, body: &[u8]) -> Result<Bytes> {
        let compressed = column.codec.compress(body)?;
        self.bytes += compressed.len() + HEADER_BYTES;
        Ok(compressed.into())
    }

    /// The chunk's bytes, and its description with offsets from their start.
    pub(super) fn finish(self, column: &FlatColumn) -> Result<(Bytes, ColumnCloseResult)> {
        let (pages, facts): (Vec<_>, Vec<_>) = self.pages.into_iter().unzip();
        let mut bytes = TrackedWrite::new(Vec::with_capacity(self.bytes));
        let mut writer = SerializedPageWriter::new(&mut bytes);
        let dictionary = self.dictionary.map(|page| writer.write_page(page)).transpose()?;
        let (mut offsets, mut uncompressed) = (OffsetIndexBuilder::new(), 0);
        for (page, facts) in pages.into_iter().zip(&facts) {
            let written = writer.write_page(page)?;
            offsets.append_row_count(facts.rows as i64);
            offsets.append_offset_and_size(written.offset as i64, written.compressed_size as i32);
            offsets.append_unencoded_byte_array_data_bytes(facts.text_bytes.map(|bytes| bytes as i64));
            uncompressed += written.uncompressed_size;
        }
        let bytes = Bytes::from(bytes.into_inner()?);

        let pages_in = |encoding| facts.iter().filter(|page| page.encoding == encoding).count() as i32;
        let counts = [
            (PageType::DICTIONARY_PAGE, Encoding::PLAIN, dictionary.is_some().into()),
            (PageType::DATA_PAGE, Encoding::RLE_DICTIONARY, pages_in(Encoding::RLE_DICTIONARY)),
            (PageType::DATA_PAGE, Encoding::PLAIN, pages_in(Encoding::PLAIN)),
        ];
        let counts =
            counts.into_iter().map(|(page_type, encoding, count)| PageEncodingStats { page_type, encoding, count });
        let counts: Vec<_> = counts.filter(|pages| pages.count > 0).collect();
        let (rows, nulls) = facts.iter().fold((0, 0), |(rows, nulls), page| (rows + page.rows, nulls + page.nulls));
        let metadata = ColumnChunkMetaData::builder(column.column.clone())
            .set_compression(column.codec.compression)
            .set_encodings(counts.iter().map(|pages| pages.encoding).chain([Encoding::RLE]).collect())
            .set_page_encoding_stats(counts)
            .set_num_values(rows as i64)
            .set_total_compressed_size(bytes.len() as i64)
            .set_total_uncompressed_size(
                (uncompressed + dictionary.as_ref().map_or(0, |it| it.uncompressed_size)) as i64,
            )
            .set_dictionary_page_offset(dictionary.is_some().then_some(0))
            .set_data_page_offset(dictionary.map_or(0, |page| page.compressed_size as i64))
            .set_unencoded_byte_array_data_bytes(facts.iter().map(|page| Some(page.text_bytes? as i64)).sum())
            .set_statistics(statistics(column.kind, self.extremes, nulls as u64));
        let described = ColumnCloseResult {
            bytes_written: bytes.len() as u64,
            rows_written: rows as u64,
            metadata: metadata.build()?,
            bloom_filter: None,
            column_index: column_index(column, facts)?,
            offset_index: Some(offsets.build()),
        };
        Ok((bytes, described))
    }
}

fn statistics(kind: Kind, extremes: Option<Extremes>, nulls: u64) -> Statistics {
    let (min, max) = extremes.map(|both| (both.min, both.max)).unzip();
    macro_rules! of {
        ($make:ident, $value:expr) => {
            // Old readers know only the first form of bounds, whose order suits numbers alone.
            Statistics::$make(
                ValueStatistics::new(min.and_then($value), max.and_then($value), None, Some(nulls), false)
                    .with_backwards_compatible_min_max(kind != Kind::Bytes),
            )
        };
    }
    match kind {
        Kind::Int32 => of!(Int32, |bytes| bytes.try_into().ok().map(i32::from_le_bytes)),
        Kind::Int64 => of!(Int64, |bytes| bytes.try_into().ok().map(i64::from_le_bytes)),
        Kind::Float => of!(Float, |bytes| bytes.try_into().ok().map(f32::from_le_bytes)),
        Kind::Double => of!(Double, |bytes| bytes.try_into().ok().map(f64::from_le_bytes)),
        Kind::Bytes => of!(ByteArray, |bytes| Some(bytes.into())),
    }
}

/// `None` if a page has only NaN, for which the index has no bounds to give.
fn column_index(column: &FlatColumn, pages: Vec<PageFacts>) -> Result<Option<ColumnIndexMetaData>> {
    let bounded: Vec<&Extremes> = pages.iter().filter_map(|page| page.extremes.as_ref()).collect();
    let precedes = |a: &Extremes, b: &Extremes| {
        compare(column.kind, &a.min, &b.min).is_le() && compare(column.kind, &a.max, &b.max).is_le()
    };
    let mut index = ColumnIndexBuilder::new(column.column.physical_type());
    if bounded.is_sorted_by(|a, b| precedes(a, b)) {
        index.set_boundary_order(BoundaryOrder::ASCENDING);
    } else if bounded.is_sorted_by(|a, b| precedes(b, a)) {
        index.set_boundary_order(BoundaryOrder::DESCENDING);
    }
    for page in pages {
        match page.extremes {
            Some(Extremes { min, max }) => index.append(false, min, max, page.nulls as i64),
            None if page.nulls == page.rows => index.append(true, Vec::new(), Vec::new(), page.nulls as i64),
            None => return Ok(None),
        }
    }
    index.build().map(Some)
}
