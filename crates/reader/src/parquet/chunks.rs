//! The bytes of a column chunk that have been fetched, and the pages in them.

use std::ops::Range;
use std::sync::Arc;

use bytes::{Buf, Bytes};
use parquet::basic::Type as PhysicalType;
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::errors::{ParquetError, Result as ParquetResult};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::page_index::offset_index::PageLocation;
use parquet::file::reader::{ChunkReader, Length};
use parquet::file::serialized_reader::SerializedPageReader;

use super::page_index::row_spans;

/// All of a column chunk, or some of its pages.
pub(super) struct Chunk {
    /// Sorted by their offset in the file.
    parts: Vec<(u64, Bytes)>,
    /// Known if pages are to be skipped without reading their headers.
    pages: Option<Vec<PageLocation>>,
}

/// The byte ranges of a chunk that hold its dictionary, and the rows in `runs`.
pub(super) fn ranges_for(
    chunk: Range<u64>,
    pages: &[PageLocation],
    runs: &[Range<usize>],
    rows: usize,
) -> Vec<Range<u64>> {
    let dictionary = chunk.start..pages.first().map_or(chunk.end, |first| first.offset as u64);
    let mut ranges = Vec::from_iter(Some(dictionary).filter(|range| !range.is_empty()));
    for (page, span) in pages.iter().zip(row_spans(pages, rows)) {
        if runs.get(runs.partition_point(|run| run.end <= span.start)).is_some_and(|run| run.start < span.end) {
            let bytes = page.offset as u64..page.offset as u64 + page.compressed_page_size as u64;
            match ranges.last_mut() {
                Some(last) if last.end == bytes.start => last.end = bytes.end,
                _ => ranges.push(bytes),
            }
        }
    }
    ranges
}

impl Chunk {
    pub(super) fn new(parts: Vec<(u64, Bytes)>, pages: Option<Vec<PageLocation>>) -> Arc<Self> {
        Arc::new(Self { parts, pages })
    }

    /// The bytes from `offset` to the end of the part that holds it.
    fn from(&self, offset: u64) -> ParquetResult<Bytes> {
        let part =
            self.parts.partition_point(|(start, _)| *start <= offset).checked_sub(1).and_then(|at| self.parts.get(at));
        part.filter(|(start, bytes)| offset - start <= bytes.len() as u64)
            .map(|(start, bytes)| bytes.slice((offset - start) as usize..))
            .ok_or_else(|| ParquetError::EOF(format!("a page at {offset} lies outside its column")))
    }

    pub(super) fn pages(
        self: &Arc<Self>,
        metadata: &ColumnChunkMetaData,
        range: Range<u64>,
        rows: usize,
    ) -> ParquetResult<Pages> {
        let declared = metadata.dictionary_page_offset().unwrap_or(metadata.data_page_offset());
        let corrected = (declared != range.start as i64).then(|| {
            metadata
                .clone()
                .into_builder()
                .set_dictionary_page_offset(None)
                .set_data_page_offset(range.start as i64)
                .build()
        });
        let corrected = corrected.transpose()?;
        let mut reader =
            SerializedPageReader::new(self.clone(), corrected.as_ref().unwrap_or(metadata), rows, self.pages.clone())?;
        let holds_bytes = matches!(metadata.column_type(), PhysicalType::BYTE_ARRAY);
        let starts_with_dictionary = holds_bytes && reader.peek_next_page()?.is_some_and(|page| page.is_dict);
        Ok(Pages { dictionary: if starts_with_dictionary { reader.get_next_page()? } else { None }, reader })
    }
}

impl Length for Chunk {
    fn len(&self) -> u64 {
        self.parts.last().map_or(0, |(start, bytes)| start + bytes.len() as u64)
    }
}

impl ChunkReader for Chunk {
    type T = bytes::buf::Reader<Bytes>;

    fn get_read(&self, start: u64) -> ParquetResult<Self::T> {
        self.from(start).map(Buf::reader)
    }

    fn get_bytes(&self, start: u64, length: usize) -> ParquetResult<Bytes> {
        match self.from(start)? {
            bytes if length <= bytes.len() => Ok(bytes.slice(..length)),
            _ => Err(ParquetError::EOF(format!("a page at {start} runs past the end of its column"))),
        }
    }
}

/// A column's pages. The dictionary of a string or binary column is read ahead, to size batches by.
pub(super) struct Pages {
    dictionary: Option<Page>,
    reader: SerializedPageReader<Chunk>,
}

impl Pages {
    /// The length of the longest value in the dictionary, which any number of rows may repeat.
    pub(super) fn longest_repeated_value(&self) -> usize {
        let mut rest = self.dictionary.as_ref().map_or(&[][..], |page| page.buffer());
        let mut longest = 0;
        while let Some((length, after)) = rest.split_first_chunk() {
            let length = u32::from_le_bytes(*length) as usize;
            longest = longest.max(length.min(after.len()));
            rest = after.get(length..).unwrap_or_default();
        }
        longest
    }
}

impl Iterator for Pages {
    type Item = ParquetResult<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.get_next_page().transpose()
    }
}

impl PageReader for Pages {
    fn get_next_page(&mut self) -> ParquetResult<Option<Page>> {
        self.dictionary.take().map_or_else(|| self.reader.get_next_page(), |page| Ok(Some(page)))
    }

    fn peek_next_page(&mut self) -> ParquetResult<Option<PageMetadata>> {
        match self.dictionary {
            Some(_) => Ok(Some(PageMetadata { num_rows: None, num_levels: None, is_dict: true })),
            None => self.reader.peek_next_page(),
        }
    }

    fn skip_next_page(&mut self) -> ParquetResult<()> {
        self.dictionary.take().map_or_else(|| self.reader.skip_next_page(), |_| Ok(()))
    }

    fn at_record_boundary(&mut self) -> ParquetResult<bool> {
        self.reader.at_record_boundary()
    }
}
