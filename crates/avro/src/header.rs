//! The start of a container file.

use std::collections::BTreeMap;

use crate::{Blocks, Codec, Decoder, Error, ErrorKind, Limits, Result, Schema};

pub(crate) const MAGIC: &[u8; 4] = b"Obj\x01";
pub(crate) const SCHEMA_KEY: &str = "avro.schema";
pub(crate) const CODEC_KEY: &str = "avro.codec";

/// The bytes that follow the header and every block.
pub(crate) type SyncMarker = [u8; 16];

/// The header of a container file: its metadata, and the marker between its blocks.
#[derive(Clone, Debug)]
pub struct Header {
    metadata: BTreeMap<String, Vec<u8>>,
    codec: Codec,
    pub(crate) sync: SyncMarker,
    size: usize,
}

impl Header {
    /// Parses the header from a file, or from its first bytes. The schema is left as text until it is asked for.
    ///
    /// # Errors
    /// [`ErrorKind::Truncated`] if the header goes on past `bytes`; other kinds if it is not an Avro header, or names
    /// an unknown codec.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        if !bytes.starts_with(MAGIC) && !MAGIC.starts_with(bytes) {
            return Err(Error::corrupt("not an Avro file: it does not start with Avro's magic bytes"));
        }
        Self::decode(bytes).map_err(|error| error.within("Avro header"))
    }

    fn decode(bytes: &[u8]) -> Result<Self> {
        let mut decoder = Decoder::new(bytes);
        decoder.fixed(MAGIC.len())?;
        let mut metadata = BTreeMap::new();
        decoder.items(|entry| {
            metadata.insert(entry.string()?.to_owned(), entry.bytes()?.to_vec());
            Ok(())
        })?;
        let sync = decoder.array()?;
        let codec = metadata.get(CODEC_KEY).map_or(Ok(Codec::Null), |name| Codec::from_name(name))?;
        Ok(Self { metadata, codec, sync, size: bytes.len() - decoder.remaining().len() })
    }

    /// The value under a metadata key.
    pub fn get(&self, key: &str) -> Option<&[u8]> {
        self.metadata.get(key).map(Vec::as_slice)
    }

    /// How the blocks are compressed.
    pub fn codec(&self) -> Codec {
        self.codec
    }

    /// The size in bytes, which is also the offset of the first block.
    pub fn size(&self) -> usize {
        self.size
    }

    /// The text of the schema. Files with the same text can share what is compiled from it.
    ///
    /// # Errors
    /// If there is none, or it is not UTF-8.
    pub fn schema_json(&self) -> Result<&str> {
        let json = self.get(SCHEMA_KEY).and_then(|json| str::from_utf8(json).ok());
        json.ok_or_else(|| Error::new(ErrorKind::Corrupt, "the Avro header has no readable schema"))
    }

    /// Parses the schema.
    ///
    /// # Errors
    /// As [`schema_json`](Self::schema_json) and [`Schema::parse`].
    pub fn schema(&self, limits: Limits) -> Result<Schema> {
        Schema::parse(self.schema_json()?, limits)
    }

    /// Lists the blocks of the whole `file`, without decompressing them.
    pub fn blocks<'a>(&self, file: &'a [u8]) -> Blocks<'a> {
        Blocks::new(self.sync, file.get(self.size..).unwrap_or_default(), self.size as u64)
    }

    /// Lists the blocks of part of a file: `bytes` start with a block, at `offset` in the file.
    pub fn blocks_at<'a>(&self, bytes: &'a [u8], offset: u64) -> Blocks<'a> {
        Blocks::new(self.sync, bytes, offset)
    }

    /// Finds the first block that starts in `window`, which may be any part of the file: the position just after
    /// the first whole sync marker.
    ///
    /// A block belongs to the split that holds its first byte. The marker comes before that byte, so the window
    /// for a split begins 16 bytes ahead of it.
    pub fn find_block(&self, window: &[u8]) -> Option<usize> {
        let marker = window.array_windows().position(|bytes| *bytes == self.sync)?;
        Some(marker + self.sync.len())
    }
}
