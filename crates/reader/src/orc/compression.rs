//! Streams of bytes, decompressed a chunk at a time.

use std::io::Read;

use bytes::{Buf, Bytes};
use orc_rust::proto::{CompressionKind, PostScript};
use prost::Message;
use sastrugi_spec::limits::MAX_BLOCK_BYTES;
use sastrugi_spec::{Error, Result};

use super::ends_too_soon;

/// The header of a chunk has 23 bits for its length.
const MAX_CHUNK_BYTES: u64 = 1 << 23;
const DEFAULT_CHUNK_BYTES: u64 = 256 << 10;

#[derive(Clone, Copy)]
pub(super) struct Compression {
    kind: CompressionKind,
    /// No chunk decompresses to more than this.
    chunk_bytes: usize,
}

impl Compression {
    pub(super) fn of(postscript: &PostScript) -> Result<Self> {
        let code = postscript.compression.unwrap_or_default();
        let kind = CompressionKind::try_from(code)
            .map_err(|_| Error::unsupported(format_args!("reading ORC files with compression number {code}")))?;
        let declared = postscript.compression_block_size.filter(|size| *size > 0).unwrap_or(DEFAULT_CHUNK_BYTES);
        Ok(Self { kind, chunk_bytes: declared.min(MAX_CHUNK_BYTES) as usize })
    }

    pub(super) fn stream(self, stored: Bytes) -> ByteStream {
        match self.kind {
            CompressionKind::None => ByteStream { compression: self, chunk: stored, stored: Bytes::new() },
            _ => ByteStream { compression: self, chunk: Bytes::new(), stored },
        }
    }

    /// Decodes a footer or the statistics, which errors call `what`.
    pub(super) fn message<T: Message + Default>(self, stored: Bytes, what: &str) -> Result<T> {
        let (mut stream, mut bytes) = (self.stream(stored), Vec::new());
        while stream.refill().map_err(|error| error.context(what))? {
            bytes.extend_from_slice(&std::mem::take(&mut stream.chunk));
            if bytes.len() > MAX_BLOCK_BYTES {
                return Err(Error::corrupt(format_args!("{what} is longer than the limit of {MAX_BLOCK_BYTES} bytes")));
            }
        }
        T::decode(&*bytes).map_err(|error| Error::corrupt(format_args!("{what} cannot be decoded")).with_source(error))
    }

    fn decompress(self, chunk: &[u8]) -> Result<Vec<u8>, Box<dyn std::error::Error + Send + Sync>> {
        let limit = self.chunk_bytes;
        let too_long = || format!("it is longer than the {limit} bytes that the file declares").into();
        // LZO and LZ4 make at most 255 bytes of one, and a short stream should not hold a whole chunk's memory.
        let room = limit.min(chunk.len() * 255);
        let bytes = match self.kind {
            CompressionKind::None => chunk.to_vec(),
            CompressionKind::Zlib => {
                let mut bytes = Vec::new();
                flate2::bufread::DeflateDecoder::new(chunk).take(limit as u64 + 1).read_to_end(&mut bytes)?;
                bytes
            }
            CompressionKind::Snappy if snap::raw::decompress_len(chunk)? > limit => return Err(too_long()),
            CompressionKind::Snappy => snap::raw::Decoder::new().decompress_vec(chunk)?,
            CompressionKind::Lzo => {
                let mut bytes = vec![0; room];
                let length = lzokay::decompress::decompress(chunk, &mut bytes)?;
                bytes.truncate(length);
                bytes
            }
            CompressionKind::Lz4 => lz4_flex::block::decompress(chunk, room)?,
            CompressionKind::Zstd => {
                let mut bytes = zstd::bulk::decompress(chunk, limit)?;
                bytes.shrink_to_fit();
                bytes
            }
        };
        if bytes.len() > limit { Err(too_long()) } else { Ok(bytes) }
    }
}

pub(super) struct ByteStream {
    compression: Compression,
    /// What is left of the chunk being read.
    chunk: Bytes,
    /// The chunks after it, as they are stored.
    stored: Bytes,
}

impl ByteStream {
    #[inline]
    pub(super) fn byte(&mut self) -> Result<u8> {
        if self.chunk.is_empty() && !self.refill()? {
            return Err(ends_too_soon());
        }
        Ok(self.chunk.get_u8())
    }

    /// Appends the next `length` bytes. The buffer grows only as they arrive, whatever the length claims.
    pub(super) fn read_into(&mut self, buffer: &mut Vec<u8>, mut length: usize) -> Result<()> {
        while length > 0 {
            if !self.refill()? {
                return Err(ends_too_soon());
            }
            let part = self.chunk.get(..length).unwrap_or(&self.chunk);
            buffer.extend_from_slice(part);
            length -= part.len();
            self.chunk.advance(part.len());
        }
        Ok(())
    }

    /// Makes sure that the chunk has bytes left, unless the stream has ended.
    fn refill(&mut self) -> Result<bool> {
        while self.chunk.is_empty() && !self.stored.is_empty() {
            let header = self.stored.try_get_uint_le(3).map_err(|_| ends_too_soon())?;
            let (length, is_compressed) = ((header >> 1) as usize, header & 1 == 0);
            if length > self.stored.len() {
                return Err(ends_too_soon());
            }
            self.chunk = self.stored.split_to(length);
            if is_compressed {
                let bytes = self.compression.decompress(&self.chunk);
                self.chunk =
                    bytes.map_err(|error| Error::corrupt("a chunk cannot be decompressed").with_source(error))?.into();
            }
        }
        Ok(!self.chunk.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_lzo_chunk_copies_only_from_its_own_output_and_stays_within_the_declared_size() {
        let lzo = Compression { kind: CompressionKind::Lzo, chunk_bytes: 1000 };
        // Four literals, and a copy of 34 bytes with 255 more for each zero.
        let chunk = |zeros: usize, distance: u8| {
            [&b"\x15abcd\x20"[..], &vec![0; zeros], &[1, (distance - 1) << 2, 0], b"\x11\0\0"].concat()
        };
        assert_eq!(lzo.decompress(&chunk(2, 4)).unwrap(), b"abcd".repeat(137));
        assert_eq!(lzo.decompress(&chunk(4, 4)).unwrap_err().to_string(), "output overrun");
        assert_eq!(lzo.decompress(&chunk(0, 5)).unwrap_err().to_string(), "lookbehind overrun");
    }
}
