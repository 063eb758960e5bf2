//! The compression of blobs and footers.

use std::borrow::Cow;
use std::io::{self, Read, Write};

use lz4_flex::frame::{FrameDecoder, FrameEncoder, FrameInfo};

use crate::decompress::decompress_within;
use crate::limits::MAX_BLOCK_BYTES;
use crate::{Error, Result};

/// How a blob is compressed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum BlobCodec {
    /// Not at all.
    #[default]
    Uncompressed,
    /// As one LZ4 frame. Iceberg's Java library (1.10) cannot read these.
    Lz4,
    /// As one Zstandard frame.
    Zstd,
}

impl BlobCodec {
    pub(super) fn name(self) -> Option<&'static str> {
        match self {
            Self::Uncompressed => None,
            Self::Lz4 => Some("lz4"),
            Self::Zstd => Some("zstd"),
        }
    }

    pub(super) fn from_name(name: Option<&str>) -> Result<Self> {
        let known = [Self::Uncompressed, Self::Lz4, Self::Zstd].into_iter().find(|codec| codec.name() == name);
        known.ok_or_else(|| Error::unsupported(format!("the Puffin codec {:?}", name.unwrap_or_default())))
    }

    /// Both kinds of frame state their content's size, as the format requires, and carry a checksum.
    pub(super) fn compress(self, data: &[u8]) -> Result<Cow<'_, [u8]>> {
        let compressed = match self {
            Self::Uncompressed => return Ok(Cow::Borrowed(data)),
            Self::Lz4 => compress_lz4(data),
            Self::Zstd => compress_zstd(data),
        };
        compressed.map(Cow::Owned).map_err(|cause| Error::invalid(format!("cannot compress a blob: {cause}")))
    }

    pub(super) fn decompress(self, stored: &[u8]) -> Result<Cow<'_, [u8]>> {
        let data = match self {
            Self::Uncompressed => return Ok(Cow::Borrowed(stored)),
            Self::Lz4 => decompress_within(MAX_BLOCK_BYTES, || Ok(FrameDecoder::new(WholeFrame(stored)))),
            Self::Zstd => decompress_within(MAX_BLOCK_BYTES, || zstd::Decoder::with_buffer(stored)),
        };
        data.map(Cow::Owned)
    }
}

/// Input that fails when it runs out. `lz4_flex` takes an end of input between two blocks for the end of the frame.
struct WholeFrame<'a>(&'a [u8]);

impl Read for WholeFrame<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.0.is_empty() && !buffer.is_empty() {
            return Err(io::Error::other("the frame has no end"));
        }
        self.0.read(buffer)
    }
}

fn compress_lz4(data: &[u8]) -> io::Result<Vec<u8>> {
    let info = FrameInfo::new().content_size(Some(data.len() as u64)).content_checksum(true);
    let mut encoder = FrameEncoder::with_frame_info(info, Vec::new());
    encoder.write_all(data)?;
    Ok(encoder.finish()?)
}

fn compress_zstd(data: &[u8]) -> io::Result<Vec<u8>> {
    let mut compressor = zstd::bulk::Compressor::new(zstd::DEFAULT_COMPRESSION_LEVEL)?;
    compressor.include_checksum(true)?;
    compressor.compress(data)
}
