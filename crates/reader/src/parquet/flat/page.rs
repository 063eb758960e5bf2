//! A data page, taken apart into its nulls and its values.

use arrow_buffer::{BooleanBuffer, Buffer};
use bytes::Bytes;
use parquet::basic::Encoding;
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl, get_column_reader};
use parquet::data_type::{AsBytes, DataType};
use parquet::errors::Result as ParquetResult;
use parquet::schema::types::ColumnDescPtr;
use sastrugi_spec::Result;

use super::hybrid::Hybrid;
use super::{cut_short, damaged};
use crate::parquet::undecodable;

pub(super) enum Encoded {
    Plain(Bytes),
    Keys(Hybrid),
}

/// Which of the page's rows have a value, if not all, and those values.
pub(super) fn split(page: &Page, column: &ColumnDescPtr) -> Result<(Option<BooleanBuffer>, Encoded)> {
    let (rows, mut rest) = (page.num_values() as usize, page.buffer().clone());
    let mut take = |length: usize| (length <= rest.len()).then(|| rest.split_to(length)).ok_or_else(cut_short);
    #[allow(deprecated)]
    let valid = match page {
        Page::DataPageV2 { rep_levels_byte_len, def_levels_byte_len, .. } => {
            take(*rep_levels_byte_len as usize)?;
            let levels = Hybrid::new(take(*def_levels_byte_len as usize)?, 1)?;
            if column.max_def_level() == 0 { None } else { levels.into_bits(rows)? }
        }
        _ if column.max_def_level() == 0 => None,
        Page::DataPage { def_level_encoding: Encoding::RLE, .. } => {
            let length = take(4)?.iter().rev().fold(0, |length, byte| length << 8 | usize::from(*byte));
            Hybrid::new(take(length)?, 1)?.into_bits(rows)?
        }
        Page::DataPage { def_level_encoding: Encoding::BIT_PACKED, .. } => {
            Some(BooleanBuffer::new(Buffer::from(take(rows.div_ceil(8))?), 0, rows))
        }
        _ => return Err(damaged("definition levels have an unknown encoding")),
    };
    let values = match page.encoding() {
        Encoding::PLAIN => Encoded::Plain(rest),
        // A page of nulls alone may leave out even the width.
        Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY => {
            Encoded::Keys(Hybrid::new(rest.slice(rest.len().min(1)..), rest.first().copied().unwrap_or(0))?)
        }
        _ => Encoded::Plain(as_plain(page, column).map_err(undecodable)?.into()),
    };
    Ok((valid, values))
}

/// The values of a page in an encoding that its chunk did not list, by way of the general decoder.
fn as_plain(page: &Page, column: &ColumnDescPtr) -> ParquetResult<Vec<u8>> {
    fn plain<T: DataType>(mut reader: ColumnReaderImpl<T>, rows: usize, with_length: bool) -> ParquetResult<Vec<u8>> {
        let (mut values, mut plain) = (Vec::new(), Vec::new());
        reader.read_records(rows, Some(&mut Vec::new()), None, &mut values)?;
        for bytes in values.iter().map(AsBytes::as_bytes) {
            plain.extend(with_length.then(|| (bytes.len() as u32).to_le_bytes()).into_iter().flatten());
            plain.extend(bytes);
        }
        Ok(plain)
    }
    let rows = page.num_values() as usize;
    match get_column_reader(column.clone(), Box::new(OnePage(Some(page.clone())))) {
        ColumnReader::Int32ColumnReader(reader) => plain(reader, rows, false),
        ColumnReader::Int64ColumnReader(reader) => plain(reader, rows, false),
        ColumnReader::FloatColumnReader(reader) => plain(reader, rows, false),
        ColumnReader::DoubleColumnReader(reader) => plain(reader, rows, false),
        ColumnReader::FixedLenByteArrayColumnReader(reader) => plain(reader, rows, false),
        ColumnReader::ByteArrayColumnReader(reader) => plain(reader, rows, true),
        ColumnReader::BoolColumnReader(_) | ColumnReader::Int96ColumnReader(_) => Ok(Vec::new()),
    }
}

struct OnePage(Option<Page>);

impl Iterator for OnePage {
    type Item = ParquetResult<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.take().map(Ok)
    }
}

impl PageReader for OnePage {
    fn get_next_page(&mut self) -> ParquetResult<Option<Page>> {
        Ok(self.0.take())
    }

    fn peek_next_page(&mut self) -> ParquetResult<Option<PageMetadata>> {
        let about =
            |page: &Page| PageMetadata { num_rows: None, num_levels: Some(page.num_values() as usize), is_dict: false };
        Ok(self.0.as_ref().map(about))
    }

    fn skip_next_page(&mut self) -> ParquetResult<()> {
        self.0 = None;
        Ok(())
    }
}
