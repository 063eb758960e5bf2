//! Compressing and decompressing blocks.

use std::fmt;
use std::io::{self, BufReader, Read};

use flate2::{FlushCompress, FlushDecompress, Status};
use zstd::stream::raw::Operation;

use crate::{Error, ErrorKind, Result};

/// A block that grows past this is measured before more of it is kept, so that refusing one takes little memory.
const UNMEASURED_BYTES: usize = 32 << 20;

/// How a file's blocks are compressed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Codec {
    /// Not at all.
    Null,
    /// Raw deflate, with no checksum.
    Deflate,
    /// Snappy, followed by a CRC-32 of the uncompressed bytes.
    Snappy,
    /// Zstandard.
    Zstandard,
}

impl Codec {
    /// The name under `avro.codec` in a header.
    pub fn name(self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Deflate => "deflate",
            Self::Snappy => "snappy",
            Self::Zstandard => "zstandard",
        }
    }

    pub(crate) fn from_name(name: &[u8]) -> Result<Self> {
        let all = [Self::Null, Self::Deflate, Self::Snappy, Self::Zstandard];
        all.into_iter().find(|codec| codec.name().as_bytes() == name).ok_or_else(|| {
            let name = String::from_utf8_lossy(name);
            Error::new(ErrorKind::Unsupported, format_args!("the Avro codec {name:.40?} is not supported"))
        })
    }
}

/// Decompresses one block after another, with the same tables and buffer. Some writers put each record in a block.
pub(crate) struct Decompressor {
    codec: Codec,
    deflate: Option<flate2::Decompress>,
    zstd: Option<zstd::stream::raw::Decoder<'static>>,
    /// Never shrinks, so that it is zeroed only once.
    buffer: Vec<u8>,
}

impl Decompressor {
    pub(crate) fn new(codec: Codec) -> Self {
        Self { codec, deflate: None, zstd: None, buffer: Vec::new() }
    }

    pub(crate) fn decompress<'a>(&'a mut self, input: &'a [u8], limit: usize) -> Result<&'a [u8]> {
        let (bytes, len) = match self.codec {
            Codec::Null => (input, input.len()),
            Codec::Deflate | Codec::Zstandard => self.expand(input, limit).map(|len| (self.buffer.as_slice(), len))?,
            Codec::Snappy => self.unsnap(input, limit).map(|len| (self.buffer.as_slice(), len))?,
        };
        bytes.get(..len).filter(|_| len <= limit).ok_or_else(|| too_large(limit))
    }

    /// Decompresses a stream that does not state its size.
    fn expand(&mut self, input: &[u8], limit: usize) -> Result<usize> {
        let is_deflate = self.codec == Codec::Deflate;
        let within = if is_deflate { Self::inflate } else { Self::unzstd };
        match within(self, input, limit.min(UNMEASURED_BYTES)) {
            Err(error) if error.kind() == ErrorKind::LimitExceeded && limit > UNMEASURED_BYTES => {
                let len = match is_deflate {
                    true => measure(flate2::bufread::DeflateDecoder::new(input), limit),
                    false => measure(zstd::Decoder::with_buffer(input).map_err(Error::corrupt)?, limit),
                };
                within(self, input, len?)
            }
            outcome => outcome,
        }
    }

    fn inflate(&mut self, input: &[u8], limit: usize) -> Result<usize> {
        let stream = self.deflate.get_or_insert_with(|| flate2::Decompress::new(false));
        stream.reset(false);
        loop {
            let (read, written) = (stream.total_in() as usize, stream.total_out() as usize);
            let output = room(&mut self.buffer, written, input.len(), limit)?;
            let status = stream.decompress(input.get(read..).unwrap_or_default(), output, FlushDecompress::Finish);
            // Python writers leave part of a zlib checksum after the stream, so input may be left over.
            if status.map_err(Error::corrupt)? == Status::StreamEnd {
                return Ok(stream.total_out() as usize);
            }
            if (stream.total_out() as usize) < self.buffer.len() {
                return Err(Error::corrupt("the deflate stream has no end"));
            }
        }
    }

    fn unsnap(&mut self, input: &[u8], limit: usize) -> Result<usize> {
        /// Snappy's densest element makes 64 bytes of three.
        const MAX_RATIO: usize = 22;

        let (input, checksum) = input.split_last_chunk().ok_or_else(|| Error::corrupt("the checksum is missing"))?;
        let len = snap::raw::decompress_len(input).map_err(Error::corrupt)?;
        if len > input.len().saturating_mul(MAX_RATIO) {
            return Err(Error::corrupt(format_args!("{} bytes of snappy cannot hold {len}", input.len())));
        }
        if len > limit {
            return Err(too_large(limit));
        }
        self.buffer.resize(len.max(self.buffer.len()), 0);
        let output = self.buffer.get_mut(..len).unwrap_or_default();
        snap::raw::Decoder::new().decompress(input, output).map_err(Error::corrupt)?;
        if crc32fast::hash(output) != u32::from_be_bytes(*checksum) {
            return Err(Error::corrupt("the checksum does not match"));
        }
        Ok(len)
    }

    fn unzstd(&mut self, input: &[u8], limit: usize) -> Result<usize> {
        let stream = match &mut self.zstd {
            Some(stream) => stream,
            unset => unset.insert(zstd::stream::raw::Decoder::new().map_err(Error::corrupt)?),
        };
        stream.reinit().map_err(Error::corrupt)?;
        let (mut rest, mut written) = (input, 0);
        loop {
            let output = room(&mut self.buffer, written, input.len(), limit)?;
            let status = stream.run_on_buffers(rest, output).map_err(Error::corrupt)?;
            rest = rest.get(status.bytes_read..).unwrap_or_default();
            written += status.bytes_written;
            if rest.is_empty() && status.remaining == 0 {
                return Ok(written);
            }
            if status.bytes_read == 0 && status.bytes_written == 0 {
                return Err(Error::corrupt("the zstandard frame has no end"));
            }
        }
    }
}

/// How many bytes `stream` gives, none of which are kept.
fn measure(stream: impl Read, limit: usize) -> Result<usize> {
    let mut stream = BufReader::with_capacity(1 << 20, stream.take((limit as u64).saturating_add(1)));
    let len = io::copy(&mut stream, &mut io::sink()).map_err(Error::corrupt)?;
    usize::try_from(len).ok().filter(|len| *len <= limit).ok_or_else(|| too_large(limit))
}

/// The part of `buffer` after `written`, grown if it is empty. It can reach one byte past `limit`, so that a
/// stream of exactly that size gets to its end.
fn room(buffer: &mut Vec<u8>, written: usize, input_len: usize, limit: usize) -> Result<&mut [u8]> {
    if written > limit {
        return Err(too_large(limit));
    }
    if written == buffer.len() {
        let guess = input_len.saturating_mul(8).clamp(4 << 10, 1 << 20);
        let len = written.saturating_mul(2).max(guess).min(limit.saturating_add(1));
        buffer.reserve_exact(len - written);
        buffer.resize(len, 0);
    }
    Ok(buffer.get_mut(written..).unwrap_or_default())
}

fn too_large(limit: usize) -> Error {
    Error::new(ErrorKind::LimitExceeded, format_args!("it decompresses to more than the limit of {limit} bytes"))
}

/// Compresses one block after another, with the same tables and buffer.
pub(crate) struct Compressor {
    codec: Codec,
    deflate: Option<flate2::Compress>,
    buffer: Vec<u8>,
}

impl Compressor {
    pub(crate) fn new(codec: Codec) -> Self {
        Self { codec, deflate: None, buffer: Vec::new() }
    }

    pub(crate) fn compress<'a>(&'a mut self, input: &'a [u8]) -> Result<&'a [u8]> {
        match self.codec {
            Codec::Null => return Ok(input),
            Codec::Deflate => self.deflate(input)?,
            Codec::Snappy => {
                self.buffer = snap::raw::Encoder::new().compress_vec(input).map_err(cannot_compress)?;
                self.buffer.extend(crc32fast::hash(input).to_be_bytes());
            }
            Codec::Zstandard => {
                self.buffer = zstd::bulk::compress(input, zstd::DEFAULT_COMPRESSION_LEVEL).map_err(cannot_compress)?;
            }
        }
        Ok(&self.buffer)
    }

    fn deflate(&mut self, input: &[u8]) -> Result<()> {
        if let Some(used) = &mut self.deflate {
            used.reset();
        }
        let stream = self.deflate.get_or_insert_with(|| flate2::Compress::new(flate2::Compression::default(), false));
        self.buffer.clear();
        loop {
            self.buffer.reserve(input.len() / 2 + 64);
            let rest = input.get(stream.total_in() as usize..).unwrap_or_default();
            let status = stream.compress_vec(rest, &mut self.buffer, FlushCompress::Finish).map_err(cannot_compress)?;
            if status == Status::StreamEnd {
                return Ok(());
            }
        }
    }
}

fn cannot_compress(cause: impl fmt::Display) -> Error {
    Error::new(ErrorKind::LimitExceeded, format_args!("cannot compress a block: {cause}"))
}

impl fmt::Debug for Decompressor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.codec.fmt(f)
    }
}

impl fmt::Debug for Compressor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.codec.fmt(f)
    }
}
