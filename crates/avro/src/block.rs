//! The frames around a file's blocks.

use std::ops::Range;

use crate::header::SyncMarker;
use crate::{Decoder, Error, Result};

/// A block of records, still compressed.
#[derive(Clone, Debug)]
pub struct Block<'a> {
    range: Range<u64>,
    record_count: usize,
    pub(crate) data: &'a [u8],
}

impl Block<'_> {
    /// Where the block lies in its file, with the sync marker that ends it.
    pub fn range(&self) -> Range<u64> {
        self.range.clone()
    }

    /// How many records the block says that it holds.
    pub fn record_count(&self) -> usize {
        self.record_count
    }
}

/// The blocks of a file, from [`Header::blocks`](crate::Header::blocks). An error is the last item.
#[derive(Clone, Debug)]
pub struct Blocks<'a> {
    sync: SyncMarker,
    rest: &'a [u8],
    pub(crate) offset: u64,
}

impl<'a> Blocks<'a> {
    pub(crate) fn new(sync: SyncMarker, bytes: &'a [u8], offset: u64) -> Self {
        Self { sync, rest: bytes, offset }
    }

    fn decode(&mut self, bytes: &'a [u8]) -> Result<Block<'a>> {
        let mut decoder = Decoder::new(bytes);
        let record_count = decoder.length()?;
        let data = decoder.bytes()?;
        if decoder.array()? != self.sync {
            return Err(Error::corrupt("the sync marker is not the header's"));
        }
        let start = self.offset;
        self.rest = decoder.remaining();
        self.offset = start.saturating_add((bytes.len() - self.rest.len()) as u64);
        Ok(Block { range: start..self.offset, record_count, data })
    }
}

impl<'a> Iterator for Blocks<'a> {
    type Item = Result<Block<'a>>;

    fn next(&mut self) -> Option<Self::Item> {
        let bytes = std::mem::take(&mut self.rest);
        (!bytes.is_empty()).then(|| self.decode(bytes).map_err(|error| in_block(error, self.offset)))
    }
}

pub(crate) fn in_block(error: Error, offset: u64) -> Error {
    error.within(format_args!("Avro block at byte {offset}"))
}
