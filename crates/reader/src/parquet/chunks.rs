//! The bytes of a column chunk that have been fetched.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use parquet::file::page_index::offset_index::PageLocation;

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

    pub(super) fn locations(&self) -> Option<&[PageLocation]> {
        self.pages.as_deref()
    }

    /// The bytes from `offset` to the end of the part that holds it.
    pub(super) fn from(&self, offset: u64) -> Option<Bytes> {
        let (start, bytes) =
            self.parts.get(self.parts.partition_point(|(start, _)| *start <= offset).checked_sub(1)?)?;
        (offset - start <= bytes.len() as u64).then(|| bytes.slice((offset - start) as usize..))
    }

    pub(super) fn end(&self) -> u64 {
        self.parts.last().map_or(0, |(start, bytes)| start + bytes.len() as u64)
    }
}
