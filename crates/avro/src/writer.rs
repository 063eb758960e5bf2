//! Writing a container file.

use crate::codec::Compressor;
use crate::header::{CODEC_KEY, MAGIC, SCHEMA_KEY, SyncMarker};
use crate::{Codec, Encoder, Error, ErrorKind, Result};

/// The uncompressed size at which a block ends.
const BLOCK_SIZE: usize = 64 << 10;

/// Builds a container file in memory. The [crate's example](crate) writes one.
///
/// The schema goes into the header as it is given, with every attribute, and records are not checked against it.
#[derive(Debug)]
pub struct Writer {
    file: Encoder,
    block: Encoder,
    block_records: usize,
    compressor: Compressor,
    sync: SyncMarker,
}

impl Writer {
    /// Starts a file with the given schema, codec and further header keys.
    ///
    /// # Errors
    /// If a key starts with `avro.`, which the format keeps for itself.
    pub fn new<'a>(
        schema_json: &'a str,
        codec: Codec,
        metadata: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Result<Self> {
        let mut entries = vec![(SCHEMA_KEY, schema_json), (CODEC_KEY, codec.name())];
        for (key, value) in metadata {
            if key.starts_with("avro.") {
                return Err(Error::new(ErrorKind::Unsupported, format_args!("the header key {key:?} is reserved")));
            }
            entries.push((key, value));
        }
        let sync = uuid::Uuid::new_v4().into_bytes();
        let mut file = Encoder::default();
        file.fixed(MAGIC);
        file.items(&entries, |entry, (key, value)| {
            entry.string(key);
            entry.string(value);
        });
        file.fixed(&sync);
        Ok(Self { file, block: Encoder::default(), block_records: 0, compressor: Compressor::new(codec), sync })
    }

    /// Adds the one record that `write` encodes.
    ///
    /// # Errors
    /// If a block is too large for the codec.
    pub fn append(&mut self, write: impl FnOnce(&mut Encoder)) -> Result<()> {
        write(&mut self.block);
        self.block_records += 1;
        if self.block.buffer.len() >= BLOCK_SIZE || self.block_records >= BLOCK_SIZE {
            self.end_block()?;
        }
        Ok(())
    }

    /// Ends the current block, if it has records. Blocks also end by themselves, at 64 KiB.
    ///
    /// # Errors
    /// If the block is too large for the codec.
    pub fn end_block(&mut self) -> Result<()> {
        if self.block_records > 0 {
            let data = self.compressor.compress(&self.block.buffer)?;
            self.file.length(std::mem::take(&mut self.block_records));
            self.file.bytes(data);
            self.file.fixed(&self.sync);
            self.block.buffer.clear();
        }
        Ok(())
    }

    /// The size of the file so far, with the current block counted before compression.
    pub fn estimated_size(&self) -> usize {
        self.file.buffer.len() + self.block.buffer.len()
    }

    /// Ends the file and returns its bytes.
    ///
    /// # Errors
    /// If the last block is too large for the codec.
    pub fn finish(mut self) -> Result<Vec<u8>> {
        self.end_block()?;
        Ok(self.file.buffer)
    }
}
