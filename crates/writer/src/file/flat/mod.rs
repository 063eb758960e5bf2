//! A fast path beside the `parquet` crate's encoder, for top-level numbers and strings. The crate still writes the
//! page headers, the indexes and the footer.
//!
//! A page's values are gathered in plain form, and then bounded and looked up in tight loops while they are in the
//! cache. A dictionary that does not pay is given up in the first page, and not only when it is full.

mod chunk;
mod codec;
mod dictionary;
mod extremes;
mod hybrid;
mod plain;

use std::sync::Arc;

use arrow_array::Array;
use bytes::Bytes;
use parquet::basic::{Encoding, Type as Physical};
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::Result;
use parquet::file::properties::WriterProperties;
use parquet::schema::types::ColumnDescPtr;
use sastrugi_spec::Type;

use self::chunk::{Chunk, PageFacts};
pub(super) use self::codec::Codec;
use self::dictionary::Dictionary;
use self::plain::PlainPage;

/// How a column's values are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Int32,
    Int64,
    Float,
    Double,
    Bytes,
}

impl Kind {
    /// The bytes of a value, or of its length.
    fn width(self) -> usize {
        if matches!(self, Self::Int64 | Self::Double) { 8 } else { 4 }
    }
}

/// What all chunks of one column share.
#[derive(Debug)]
pub(super) struct FlatColumn {
    column: ColumnDescPtr,
    ty: Type,
    kind: Kind,
    codec: Arc<Codec>,
    page_rows: usize,
    page_bytes: usize,
    dictionary_bytes: usize,
}

impl FlatColumn {
    /// `None` if the column is one for the general encoder.
    pub(super) fn new(
        column: ColumnDescPtr,
        ty: &Type,
        codec: &Arc<Codec>,
        settings: &WriterProperties,
    ) -> Option<Self> {
        let kind = match column.physical_type() {
            _ if !ty.is_ordered() || column.path().parts().len() > 1 => return None,
            _ if settings.bloom_filter_properties(column.path()).is_some() => return None,
            Physical::INT32 => Kind::Int32,
            Physical::INT64 => Kind::Int64,
            Physical::FLOAT => Kind::Float,
            Physical::DOUBLE => Kind::Double,
            Physical::BYTE_ARRAY => Kind::Bytes,
            _ => return None,
        };
        // A page's header has 31 bits for each of its numbers.
        let limited = |limit: usize| limit.clamp(1, 1 << 28);
        Some(Self {
            column,
            ty: ty.clone(),
            kind,
            codec: codec.clone(),
            page_rows: limited(settings.data_page_row_count_limit()),
            page_bytes: limited(settings.data_page_size_limit()),
            dictionary_bytes: limited(settings.dictionary_page_size_limit()),
        })
    }
}

/// Encodes one chunk of a [`FlatColumn`].
pub(super) struct FlatEncoder {
    column: Arc<FlatColumn>,
    page: PlainPage,
    /// `None` once it has been given up.
    dictionary: Option<Dictionary>,
    chunk: Chunk,
}

impl FlatEncoder {
    pub(super) fn new(column: &Arc<FlatColumn>) -> Self {
        let dictionary = Some(Dictionary::new(column.kind));
        Self { column: column.clone(), page: PlainPage::default(), dictionary, chunk: Chunk::default() }
    }

    /// Takes an array of the column's plain Arrow type.
    pub(super) fn write(&mut self, array: &dyn Array) -> Result<()> {
        let mut done = 0;
        while done < array.len() {
            done += self.page.fill(&self.column, array, done)?;
            if self.page.is_full(&self.column) {
                self.end_page()?;
            }
        }
        Ok(())
    }

    /// The size that the chunk would have. What is not yet compressed counts in full.
    pub(super) fn encoded_bytes(&self) -> usize {
        self.chunk.bytes() + self.page.bytes().len() + self.dictionary.as_ref().map_or(0, |it| it.plain().len())
    }

    pub(super) fn memory(&self) -> usize {
        self.chunk.bytes() + self.page.memory() + self.dictionary.as_ref().map_or(0, Dictionary::memory)
    }

    pub(super) fn close(mut self) -> Result<(Bytes, ColumnCloseResult)> {
        self.end_page()?;
        self.end_dictionary()?;
        self.chunk.finish(&self.column)
    }

    pub(super) fn end_page(&mut self) -> Result<()> {
        if self.page.rows() == 0 {
            return Ok(());
        }
        let (column, rows, values) = (self.column.clone(), self.page.rows(), self.page.values());
        let mut body = Vec::new();
        let nulls = self.page.take_nulls();
        if column.column.max_def_level() > 0 {
            hybrid::write_levels(&mut body, rows, nulls.as_ref());
        }

        let (padded, length) = self.page.padded();
        let plain = &padded[..length];
        let dictionary = self.dictionary.as_mut().filter(|_| values > 0);
        let keys = dictionary.and_then(|it| Some((it.keys(padded, length, values, column.dictionary_bytes)?, it)));
        let (encoding, extremes) = match keys {
            Some((keys, dictionary)) => {
                hybrid::write_keys(&mut body, &keys, dictionary.key_width());
                let extremes = match column.kind {
                    Kind::Bytes => extremes::of_bytes(dictionary.values_among(&keys)),
                    kind => extremes::of_plain(kind, plain),
                };
                (Encoding::RLE_DICTIONARY, extremes)
            }
            None => {
                body.extend_from_slice(plain);
                (Encoding::PLAIN, extremes::of_plain(column.kind, plain))
            }
        };
        let text_bytes = (column.kind == Kind::Bytes).then(|| length - 4 * values);
        self.chunk.add_page(
            &column,
            &body,
            PageFacts { encoding, rows, nulls: rows - values, text_bytes, extremes },
        )?;
        self.page.clear();
        if encoding == Encoding::PLAIN && values > 0 { self.end_dictionary() } else { Ok(()) }
    }

    fn end_dictionary(&mut self) -> Result<()> {
        match self.dictionary.take().filter(|dictionary| dictionary.len() > 0) {
            Some(dictionary) => self.chunk.set_dictionary(&self.column, dictionary.plain(), dictionary.len()),
            None => Ok(()),
        }
    }
}
