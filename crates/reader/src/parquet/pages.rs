//! A column's pages, each checked before the `parquet` crate acts on what it claims.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arrow_schema::{DataType, TimeUnit};
use bytes::{Buf, Bytes};
use parquet::basic::Type as PhysicalType;
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::errors::{ParquetError, Result as ParquetResult};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::reader::{ChunkReader, Length};
use parquet::file::serialized_reader::SerializedPageReader;
use parquet::schema::types::ColumnDescPtr;
use sastrugi_spec::Result;
use sastrugi_spec::limits::MAX_BLOCK_BYTES;

use super::chunks::Chunk;
use super::{chunk_range, claims, int96, thrift, undecodable};

/// A page of up to this size may be larger than the footer says that its whole column is.
const TRUSTED_PAGE_BYTES: i64 = 16 << 20;
const INDEX_PAGE: i64 = 1;

/// The pages of a column chunk of `rows` rows, all of whose bytes are given.
pub fn parquet_pages(chunk: &ColumnChunkMetaData, bytes: Bytes, rows: usize) -> Result<Box<dyn PageReader>> {
    Ok(Box::new(Pages::new(Chunk::new(vec![(chunk_range(chunk)?.start, bytes)], None), chunk, rows)?))
}

/// The dictionary of a string or binary column is read ahead, to size batches by.
pub(super) struct Pages {
    column: ColumnDescPtr,
    dictionary: Option<Page>,
    has_met_dictionary: bool,
    is_int96_as_nanos: bool,
    reader: SerializedPageReader<Source>,
}

impl Pages {
    pub(super) fn new(chunk: Arc<Chunk>, metadata: &ColumnChunkMetaData, rows: usize) -> Result<Self> {
        let start = chunk_range(metadata)?.start as i64;
        let declared = metadata.dictionary_page_offset().unwrap_or(metadata.data_page_offset());
        let corrected = (declared != start).then(|| {
            metadata.clone().into_builder().set_dictionary_page_offset(None).set_data_page_offset(start).build()
        });
        let corrected = corrected.transpose().map_err(undecodable)?;
        let largest_page = metadata.uncompressed_size().clamp(TRUSTED_PAGE_BYTES, MAX_BLOCK_BYTES as i64);
        let locations = chunk.locations().map(<[_]>::to_vec);
        let source = Arc::new(Source { chunk, largest_page, next_header: AtomicU64::new(0) });
        let reader = SerializedPageReader::new(source, corrected.as_ref().unwrap_or(metadata), rows, locations);
        let (column, reader) = (metadata.column_descr_ptr(), reader.map_err(undecodable)?);
        let mut pages = Self { column, dictionary: None, has_met_dictionary: false, is_int96_as_nanos: false, reader };
        if metadata.column_type() == PhysicalType::BYTE_ARRAY
            && pages.peek_next_page().map_err(undecodable)?.is_some_and(|page| page.is_dict)
        {
            pages.dictionary = pages.get_next_page().map_err(undecodable)?;
        }
        Ok(pages)
    }

    /// Tells which type the values will be decoded into, so that a page with one that cannot be is refused.
    pub(super) fn decoded_as(self, ty: Option<&DataType>) -> Self {
        let is_nanos = matches!(ty, Some(DataType::Timestamp(TimeUnit::Nanosecond, _)));
        Self { is_int96_as_nanos: is_nanos && self.column.physical_type() == PhysicalType::INT96, ..self }
    }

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
    /// Never gives a second dictionary, which decoders would mix up with the first.
    fn get_next_page(&mut self) -> ParquetResult<Option<Page>> {
        if self.dictionary.is_some() {
            return Ok(self.dictionary.take());
        }
        let Some(mut page) = self.reader.get_next_page()? else { return Ok(None) };
        super::packed_levels::start_at_low_bit(&mut page, &self.column);
        if page.is_dictionary_page() && std::mem::replace(&mut self.has_met_dictionary, true) {
            return Err(ParquetError::General("a column chunk has a second dictionary".to_owned()));
        }
        if self.is_int96_as_nanos {
            int96::check_fits_nanos(&page, &self.column)?;
        }
        claims::check(&page, &self.column).map(|()| Some(page))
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

/// A chunk's bytes for one reader, which goes from front to back, and so comes to each page at its header.
struct Source {
    chunk: Arc<Chunk>,
    largest_page: i64,
    /// Where the last page that was checked ends.
    next_header: AtomicU64,
}

impl Source {
    fn from(&self, offset: u64) -> ParquetResult<Bytes> {
        let outside = || ParquetError::EOF(format!("a page at {offset} lies outside its column"));
        let bytes = self.chunk.from(offset).ok_or_else(outside)?;
        let (is_located, next_header) = (self.chunk.locations().is_some(), self.next_header.load(Ordering::Relaxed));
        // An empty body is asked for where the next page starts, or where the chunk ends.
        if (is_located || offset >= next_header) && !bytes.is_empty() {
            let refuse = |fault| ParquetError::General(format!("the header of the page at {offset}: {fault}"));
            let header = thrift::page_header(&bytes).map_err(|error| refuse(error.to_string()))?;
            let (claimed, most) = (header.uncompressed_size, self.largest_page);
            if !(0..=most).contains(&claimed) {
                return Err(refuse(format!("it claims {claimed} bytes, and may have only {most}")));
            }
            // The format never defined index pages, and in passing one the crate takes its body for a header.
            let Some(body) = u32::try_from(header.compressed_size).ok().filter(|_| header.kind != INDEX_PAGE) else {
                return Err(refuse("it is of an impossible size or kind".to_owned()));
            };
            self.next_header.store(offset + header.length as u64 + u64::from(body), Ordering::Relaxed);
        }
        Ok(bytes)
    }
}

impl Length for Source {
    fn len(&self) -> u64 {
        self.chunk.end()
    }
}

impl ChunkReader for Source {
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
