//! Reading a file's records, a block at a time.

use crate::block::in_block;
use crate::codec::Decompressor;
use crate::limits::MAX_EMPTY_VALUES;
use crate::{Blocks, Decoder, Error, ErrorKind, Header, Limits, Result};

/// Decompresses a file's blocks in turn, into one buffer. The [crate's example](crate) reads a whole file.
///
/// A file that was cut exactly between two blocks is a valid, shorter file: only a count kept elsewhere shows that.
#[derive(Debug)]
pub struct Reader<'a> {
    blocks: Blocks<'a>,
    decompressor: Decompressor,
    limits: Limits,
    total_size: u64,
}

impl<'a> Reader<'a> {
    /// Reads the whole `file` that `header` was parsed from.
    pub fn new(header: &Header, file: &'a [u8], limits: Limits) -> Self {
        Self::of_blocks(header, header.blocks(file), limits)
    }

    /// Reads part of a file: `bytes` start with a block, at `offset` in the file.
    ///
    /// ```
    /// use sastrugi_avro::{Codec, Header, Limits, Reader, Writer};
    ///
    /// let mut writer = Writer::new(r#""long""#, Codec::Null, [])?;
    /// for value in 0..100 {
    ///     writer.append(|record| record.long(value))?;
    ///     writer.end_block()?;
    /// }
    /// let file = writer.finish()?;
    /// let header = Header::parse(&file)?;
    ///
    /// let mut count = 0;
    /// for (start, end) in [(header.size(), 1000), (1000, file.len())] {
    ///     let Some(found) = header.find_block(&file[start - 16..]) else { continue };
    ///     let first = start - 16 + found;
    ///     let mut reader = Reader::starting_at(&header, &file[first..], first as u64, Limits::default());
    ///     while reader.offset() < end as u64 {
    ///         count += reader.next_block()?.map_or(0, |records| records.remaining());
    ///     }
    /// }
    /// assert_eq!(count, 100);
    /// # Ok::<(), sastrugi_avro::Error>(())
    /// ```
    pub fn starting_at(header: &Header, bytes: &'a [u8], offset: u64, limits: Limits) -> Self {
        Self::of_blocks(header, header.blocks_at(bytes, offset), limits)
    }

    fn of_blocks(header: &Header, blocks: Blocks<'a>, limits: Limits) -> Self {
        Self { blocks, decompressor: Decompressor::new(header.codec()), limits, total_size: 0 }
    }

    /// The offset in the file of the next block.
    pub fn offset(&self) -> u64 {
        self.blocks.offset
    }

    /// The records of the next block, or `None` at the end of the bytes.
    ///
    /// # Errors
    /// If the block is cut short, has a wrong sync marker or checksum, does not decompress, or passes a limit.
    pub fn next_block(&mut self) -> Result<Option<Records<'_>>> {
        let Some(block) = self.blocks.next().transpose()? else { return Ok(None) };
        let (offset, count) = (block.range().start, block.record_count());
        let bytes = self.decompressor.decompress(block.data, self.limits.block_size);
        let bytes = bytes.map_err(|error| in_block(error, offset))?;

        self.total_size = self.total_size.saturating_add(bytes.len() as u64);
        if self.total_size > self.limits.total_size {
            let message = format!("the file decompresses to more than the limit of {} bytes", self.limits.total_size);
            return Err(Error::new(ErrorKind::LimitExceeded, message));
        }
        if count > bytes.len().saturating_add(MAX_EMPTY_VALUES) {
            let error = Error::corrupt(format_args!("{} bytes cannot hold {count} records", bytes.len()));
            return Err(in_block(error, offset));
        }
        Ok(Some(Records { decoder: Decoder::new(bytes), remaining: count, offset }))
    }
}

/// The records of one block, decompressed.
#[derive(Debug)]
pub struct Records<'a> {
    decoder: Decoder<'a>,
    remaining: usize,
    offset: u64,
}

impl<'a> Records<'a> {
    /// How many records are still to come.
    pub fn remaining(&self) -> usize {
        self.remaining
    }

    /// The records that are still to come, encoded. A copy of them can be decoded after the reader has gone.
    pub fn as_bytes(&self) -> &'a [u8] {
        self.decoder.remaining()
    }

    /// A decoder at the start of the next record, which the caller must read or skip to its end.
    ///
    /// # Errors
    /// If bytes are left after the last record: the block's count or the schema is then wrong.
    #[inline]
    pub fn next_record(&mut self) -> Result<Option<&mut Decoder<'a>>> {
        if self.remaining > 0 {
            self.remaining -= 1;
            return Ok(Some(&mut self.decoder));
        }
        match self.decoder.remaining().len() {
            0 => Ok(None),
            left => Err(in_block(Error::corrupt(format_args!("{left} bytes follow the last record")), self.offset)),
        }
    }
}
