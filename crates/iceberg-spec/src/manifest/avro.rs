//! The codecs, limits and errors of the Avro files that manifests are.

use std::str::FromStr;

use sastrugi_avro as avro;

use crate::{Error, ErrorKind, Result, limits};

/// The header key under which our manifest lists count their records. Nothing else would show that a list was cut
/// between two blocks.
pub(super) const RECORD_COUNT_KEY: &str = "sastrugi.record-count";

/// How a manifest or a manifest list is compressed. Parses from the values of `write.avro.compression-codec`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ManifestCodec {
    /// Not at all.
    Uncompressed,
    /// With deflate, which table properties call `gzip`. Every engine reads it.
    #[default]
    Deflate,
    /// With Snappy.
    Snappy,
    /// With Zstandard.
    Zstd,
}

impl ManifestCodec {
    pub(super) fn to_avro(self) -> avro::Codec {
        match self {
            Self::Uncompressed => avro::Codec::Null,
            Self::Deflate => avro::Codec::Deflate,
            Self::Snappy => avro::Codec::Snappy,
            Self::Zstd => avro::Codec::Zstandard,
        }
    }
}

impl FromStr for ManifestCodec {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name.to_ascii_lowercase().as_str() {
            "uncompressed" | "null" => Ok(Self::Uncompressed),
            "gzip" | "deflate" => Ok(Self::Deflate),
            "snappy" => Ok(Self::Snappy),
            "zstd" | "zstandard" => Ok(Self::Zstd),
            _ => Err(Error::unsupported(format_args!("the manifest codec {name:?}"))),
        }
    }
}

/// The limits of any Avro file.
pub fn limits() -> avro::Limits {
    avro::Limits::default()
        .with_block_size(limits::MAX_BLOCK_BYTES)
        .with_depth(limits::MAX_AVRO_DEPTH)
        .with_schema_size(limits::MAX_AVRO_TYPES)
}

/// Starts on the blocks of a manifest or a manifest list.
pub(super) fn reader<'a>(header: &avro::Header, file: &'a [u8]) -> avro::Reader<'a> {
    avro::Reader::new(header, file, limits().with_total_size(limits::MAX_METADATA_BYTES as u64))
}

/// A failure to read the file at `location`.
#[cold]
pub(super) fn unreadable(error: avro::Error, location: &str) -> Error {
    let kind = match error.kind() {
        avro::ErrorKind::Unsupported => ErrorKind::Unsupported,
        _ => ErrorKind::CorruptFile,
    };
    Error::new(kind, error).with_file(location)
}
