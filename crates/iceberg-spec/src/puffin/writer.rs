//! Writing a Puffin file in memory.

use super::footer::{CARDINALITY, COMPRESSED_FLAG, Footer, FooterCodec, MAGIC, REFERENCED_DATA_FILE};
use super::{BlobCodec, BlobMetadata, DeletionVector, PuffinReader};
use crate::{Error, FieldId, Result, SnapshotId, limits};

/// Builds a Puffin file.
///
/// ```
/// use sastrugi_spec::puffin::{BlobCodec, BlobMetadata, PuffinWriter};
/// use sastrugi_spec::{FieldId, SnapshotId};
///
/// let sketch = BlobMetadata::new(BlobMetadata::THETA_SKETCH, [FieldId(1)], SnapshotId(42), 7);
/// let mut writer = PuffinWriter::new();
/// writer.add_blob(sketch.with_codec(BlobCodec::Zstd).with_property("ndv", "3"), b"the sketch")?;
/// let file = writer.finish()?;
/// assert_eq!(file.blobs()[0].range().end + file.footer_size(), file.bytes().len() as u64);
/// # Ok::<(), sastrugi_spec::Error>(())
/// ```
#[derive(Debug)]
pub struct PuffinWriter {
    bytes: Vec<u8>,
    footer: Footer,
    footer_codec: FooterCodec,
}

impl Default for PuffinWriter {
    fn default() -> Self {
        Self::new()
    }
}

impl PuffinWriter {
    /// Starts a file, with this library as `created-by`.
    pub fn new() -> Self {
        Self { bytes: MAGIC.to_vec(), footer: Footer::default(), footer_codec: FooterCodec::Uncompressed }
            .with_property("created-by", concat!("Sastrugi version ", env!("CARGO_PKG_VERSION")))
    }

    /// Starts a file to replace another, with its properties and any footer keys that this library does not know.
    /// The caller adds the blobs that it keeps.
    pub fn replacing(other: &PuffinReader) -> Self {
        let mut writer = Self::new();
        let own = std::mem::replace(&mut writer.footer.properties, other.footer.properties.clone());
        writer.footer.properties.extend(own);
        writer.footer.unknown.clone_from(&other.footer.unknown);
        writer
    }

    /// Sets a property of the file.
    #[must_use]
    pub fn with_property(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.footer.properties.insert(key.into(), value.into());
        self
    }

    /// Sets how the footer is compressed. By default it is not.
    #[must_use]
    pub fn with_footer_codec(mut self, codec: FooterCodec) -> Self {
        self.footer_codec = codec;
        self
    }

    /// Compresses and adds a blob. Returns its description, with the offset and length filled in.
    ///
    /// # Errors
    /// If its codec is unknown, it is too large to be read back, or it is a deletion vector with a codec.
    pub fn add_blob(&mut self, mut blob: BlobMetadata, contents: &[u8]) -> Result<BlobMetadata> {
        let codec = blob.codec()?;
        if codec != BlobCodec::Uncompressed && blob.blob_type() == BlobMetadata::DELETION_VECTOR {
            return Err(Error::invalid("a deletion vector may not be compressed"));
        }
        if codec != BlobCodec::Uncompressed && contents.len() > limits::MAX_BLOCK_BYTES {
            return Err(Error::invalid(format!(
                "a compressed blob may hold at most {} bytes",
                limits::MAX_BLOCK_BYTES
            )));
        }
        let stored = codec.compress(contents)?;
        (blob.offset, blob.length) = (self.size(), stored.len() as u64);
        self.bytes.extend_from_slice(&stored);
        self.footer.blobs.push(blob.clone());
        Ok(blob)
    }

    /// Adds the deletion vector of `data_file`. Returns its description, whose offset and length go in its manifest entry.
    ///
    /// # Errors
    /// As [`DeletionVector::encode`].
    pub fn add_deletion_vector(&mut self, data_file: &str, vector: &DeletionVector) -> Result<BlobMetadata> {
        let blob = BlobMetadata::new(BlobMetadata::DELETION_VECTOR, [FieldId::POS], SnapshotId(-1), -1)
            .with_property(REFERENCED_DATA_FILE, data_file)
            .with_property(CARDINALITY, vector.len().to_string());
        self.add_blob(blob, &vector.encode()?)
    }

    /// The size so far, without the footer.
    pub fn size(&self) -> u64 {
        self.bytes.len() as u64
    }

    /// Adds the footer.
    ///
    /// # Errors
    /// If the footer is too large to be read back.
    pub fn finish(self) -> Result<PuffinFile> {
        let Self { mut bytes, footer, footer_codec } = self;
        let json = serde_json::to_vec(&footer).map_err(|cause| Error::invalid(cause.to_string()))?;
        let (payload, flag) = match footer_codec {
            FooterCodec::Uncompressed => (json.as_slice().into(), 0),
            FooterCodec::Lz4 => (BlobCodec::Lz4.compress(&json)?, COMPRESSED_FLAG),
        };
        let size = (i32::try_from(payload.len()).ok())
            .filter(|_| json.len().max(payload.len()) <= limits::MAX_BLOCK_BYTES)
            .ok_or_else(|| {
                Error::invalid(format!("a Puffin footer may be at most {} bytes", limits::MAX_BLOCK_BYTES))
            })?;

        let blobs_end = bytes.len();
        for part in [&MAGIC, &*payload, &size.to_le_bytes(), &[flag, 0, 0, 0], &MAGIC] {
            bytes.extend_from_slice(part);
        }
        Ok(PuffinFile { footer_size: (bytes.len() - blobs_end) as u64, bytes, blobs: footer.blobs })
    }
}

/// A finished Puffin file, with what table metadata records about it.
#[derive(Clone, Debug)]
pub struct PuffinFile {
    bytes: Vec<u8>,
    footer_size: u64,
    blobs: Vec<BlobMetadata>,
}

impl PuffinFile {
    /// The whole file.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Takes the whole file.
    pub fn into_bytes(self) -> Vec<u8> {
        self.bytes
    }

    /// The size of the footer, with its magic bytes.
    pub fn footer_size(&self) -> u64 {
        self.footer_size
    }

    /// The blobs, in the order in which they were added.
    pub fn blobs(&self) -> &[BlobMetadata] {
        &self.blobs
    }
}
