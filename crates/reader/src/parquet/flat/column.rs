//! Walking a column's pages, whatever its type.

use std::ops::Range;

use arrow_array::ArrayRef;
use arrow_buffer::{BooleanBuffer, NullBuffer, NullBufferBuilder};
use bytes::Bytes;
use parquet::basic::Encoding;
use parquet::column::page::{Page, PageReader};
use parquet::schema::types::ColumnDescPtr;
use sastrugi_spec::{Error, Result};

use super::hybrid::Hybrid;
use super::page::{Encoded, split};
use super::select::{bits_where, retain};
use super::{FlatColumn, damaged};
use crate::parquet::pages::Pages;
use crate::parquet::undecodable;
use crate::read::Rows;

/// Values are decoded this many at a time, so that their keys stay in the nearest cache.
const STRIDE: usize = 2048;

/// The values of one type: how they are stored, and the array that they are gathered into. Nulls are none of them.
pub(super) trait Values: Send {
    fn set_dictionary(&mut self, plain: Bytes, count: usize) -> Result<()>;

    /// Starts on a page of plain values.
    fn set_plain(&mut self, plain: Bytes);

    fn skip_plain(&mut self, count: usize) -> Result<()>;

    /// Passes the next `count` plain values, and gathers those whose bit in `mask` is set.
    fn take_plain(&mut self, count: usize, mask: Option<&BooleanBuffer>) -> Result<()>;

    fn take_keys(&mut self, keys: &[u32]) -> Result<()>;

    fn reserve(&mut self, count: usize);

    /// The values gathered since the last call, spread over the rows that are not null.
    fn finish(&mut self, nulls: Option<NullBuffer>) -> Result<ArrayRef>;
}

pub(super) struct Column<V> {
    column: ColumnDescPtr,
    pages: Pages,
    values: V,
    /// The position of the next row, and how many rows the current page has from there on.
    position: u64,
    left: usize,
    /// For the whole page, if it has nulls.
    valid: Option<BooleanBuffer>,
    /// `None` in a page of plain values.
    keys: Option<Hybrid>,
    decoded_keys: Vec<u32>,
    /// Where the row group ends.
    end: u64,
    /// After a failure `values` holds part of a batch, from which no array may be made.
    is_midway: bool,
}

impl<V: Values> Column<V> {
    pub(super) fn new(column: ColumnDescPtr, pages: Pages, rows: Range<u64>, values: V) -> Self {
        let (position, end, decoded_keys) = (rows.start, rows.end, Vec::new());
        Self { column, pages, values, position, left: 0, valid: None, keys: None, decoded_keys, end, is_midway: false }
    }

    fn read_stretch(&mut self, stretch: &Rows, nulls: &mut NullBufferBuilder) -> Result<()> {
        self.skip_to(stretch.span().start)?;
        let mut done = 0;
        while done < stretch.len() {
            while self.left == 0 {
                self.next_page()?;
            }
            let rows = (stretch.len() - done).min(self.left).min(STRIDE);
            let wanted = stretch.mask().map(|mask| mask.slice(done, rows));
            match (self.advance(rows), wanted) {
                (None, wanted) => {
                    nulls.append_n_non_nulls(wanted.as_ref().map_or(rows, BooleanBuffer::count_set_bits));
                    self.take(rows, wanted.as_ref())?;
                }
                (Some(valid), None) => {
                    self.take(valid.count_set_bits(), None)?;
                    nulls.append_buffer(&valid.into());
                }
                (Some(valid), Some(wanted)) => {
                    self.take(valid.count_set_bits(), Some(&bits_where(&wanted, &valid)))?;
                    nulls.append_buffer(&bits_where(&valid, &wanted).into());
                }
            }
            done += rows;
        }
        Ok(())
    }

    /// Moves on within the page, and tells which of the rows passed have values, if not all.
    fn advance(&mut self, rows: usize) -> Option<BooleanBuffer> {
        let valid = self.valid.as_ref().map(|valid| valid.slice(valid.len() - self.left, rows));
        (self.position, self.left) = (self.position + rows as u64, self.left - rows);
        valid
    }

    fn take(&mut self, count: usize, mask: Option<&BooleanBuffer>) -> Result<()> {
        let Some(keys) = &mut self.keys else { return self.values.take_plain(count, mask) };
        self.decoded_keys.resize(count, 0);
        keys.read(&mut self.decoded_keys)?;
        retain(&mut self.decoded_keys, mask);
        self.values.take_keys(&self.decoded_keys)
    }

    /// Pages that end before `position` are not touched: they may not have been fetched.
    fn skip_to(&mut self, position: u64) -> Result<()> {
        while self.position < position {
            let gap = usize::try_from(position - self.position).unwrap_or(usize::MAX);
            if self.left > gap {
                let count = self.advance(gap).map_or(gap, |valid| valid.count_set_bits());
                return match &mut self.keys {
                    Some(keys) => keys.skip(count),
                    None => self.values.skip_plain(count),
                };
            } else if self.left > 0 {
                self.advance(self.left);
                continue;
            }
            let next = self.pages.peek_next_page().map_err(undecodable)?.filter(|page| !page.is_dict);
            match next.and_then(|page| page.num_rows.or(page.num_levels)).filter(|rows| *rows <= gap) {
                Some(rows) => {
                    self.pages.skip_next_page().map_err(undecodable)?;
                    self.position += rows as u64;
                }
                None => self.next_page()?,
            }
        }
        Ok(())
    }

    /// Takes in the next page, which has no rows if it is the dictionary.
    fn next_page(&mut self) -> Result<()> {
        let page = self.pages.get_next_page().map_err(undecodable)?;
        match page.ok_or_else(|| Error::corrupt("a row group holds fewer rows than the footer says"))? {
            Page::DictionaryPage {
                buf,
                num_values,
                encoding: Encoding::PLAIN | Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY,
                ..
            } => self.values.set_dictionary(buf, num_values as usize),
            Page::DictionaryPage { .. } => Err(damaged("a dictionary has an unknown encoding")),
            page if u64::from(page.num_values()) > self.end.saturating_sub(self.position) => {
                Err(Error::corrupt("a row group holds more rows than the footer says"))
            }
            page => {
                let encoded;
                (self.valid, encoded) = split(&page, &self.column)?;
                self.left = page.num_values() as usize;
                self.keys = None;
                match encoded {
                    Encoded::Keys(keys) => self.keys = Some(keys),
                    Encoded::Plain(plain) => self.values.set_plain(plain),
                }
                Ok(())
            }
        }
    }
}

impl<V: Values> FlatColumn for Column<V> {
    fn read(&mut self, stretches: &[Rows], kept: usize) -> Result<ArrayRef> {
        if std::mem::replace(&mut self.is_midway, true) {
            return Err(damaged("an earlier batch failed"));
        }
        let mut nulls = NullBufferBuilder::new(kept);
        self.values.reserve(kept);
        let read = stretches.iter().try_for_each(|stretch| self.read_stretch(stretch, &mut nulls));
        let array = read.and_then(|()| self.values.finish(nulls.finish().filter(|nulls| nulls.null_count() > 0)));
        self.is_midway = array.is_err();
        array.map_err(|error| error.with_field(self.column.name()))
    }
}

/// Appends the dictionary's entry for each key.
pub(super) fn gather<T: Copy + Default>(out: &mut Vec<T>, dictionary: &[T], keys: &[u32]) -> Result<()> {
    let mut is_sound = true;
    out.extend(keys.iter().map(|key| match dictionary.get(*key as usize) {
        Some(entry) => *entry,
        None => {
            std::hint::cold_path();
            is_sound = false;
            T::default()
        }
    }));
    if is_sound { Ok(()) } else { Err(damaged("a key is not in the dictionary")) }
}
