//! Reading a Puffin file from bytes that the caller fetched.

use std::borrow::Cow;
use std::collections::BTreeMap;

use super::footer::{COMPRESSED_FLAG, Footer, MAGIC};
use super::{BlobCodec, BlobMetadata, DeletionVector};
use crate::table::file::with_json_cause;
use crate::{Error, Result, limits};

/// The parsed footer of a Puffin file, and the decoding of its blobs.
///
/// It works from a whole file, as in the [module's example](super), or from the ranges that it asks for:
///
/// ```
/// use sastrugi_spec::puffin::{DeletionVector, PuffinReader, PuffinWriter};
/// # let mut writer = PuffinWriter::new();
/// # writer.add_deletion_vector("a.parquet", &DeletionVector::from_iter([7]))?;
/// # let file = writer.finish()?.into_bytes();
/// # let size = file.len() as u64;
/// # let fetch = |range: std::ops::Range<u64>| &file[range.start as usize..range.end as usize];
///
/// let footer_size = PuffinReader::footer_size("d.puffin", fetch(size - PuffinReader::TRAILER_SIZE..size))?;
/// let reader = PuffinReader::from_tail("d.puffin", fetch(size.saturating_sub(footer_size)..size), size)?;
/// let blob = &reader.blobs()[0];
/// assert!(reader.deletion_vector(blob, fetch(blob.range()))?.contains(7));
/// # Ok::<(), sastrugi_spec::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct PuffinReader {
    location: String,
    pub(super) footer: Footer,
}

impl PuffinReader {
    /// How many of a file's last bytes [`footer_size`](Self::footer_size) needs.
    pub const TRAILER_SIZE: u64 = 12;

    /// Parses the footer of a whole file. `location` names it in errors.
    ///
    /// # Errors
    /// If the file is not Puffin, is cut short, or has a footer that is damaged or places a blob outside the file.
    pub fn new(location: &str, file: &[u8]) -> Result<Self> {
        if !file.starts_with(&MAGIC) {
            return Err(Error::corrupt("it does not start with Puffin's magic bytes").with_file(location));
        }
        Self::from_tail(location, file, file.len() as u64)
    }

    /// The size of the whole footer, from at least the last [`TRAILER_SIZE`](Self::TRAILER_SIZE) bytes of a file.
    ///
    /// # Errors
    /// If the bytes are not the end of a Puffin file, or the footer is too large.
    pub fn footer_size(location: &str, tail: &[u8]) -> Result<u64> {
        let trailer = Trailer::parse(tail).map_err(|error| error.with_file(location))?;
        Ok(trailer.footer_size())
    }

    /// Parses the footer from the last bytes of a file of `file_size` bytes. They may start anywhere before it.
    ///
    /// # Errors
    /// As [`new`](Self::new), and if `tail` does not hold the whole footer.
    pub fn from_tail(location: &str, tail: &[u8], file_size: u64) -> Result<Self> {
        let footer = parse_footer(tail, file_size).map_err(|error| error.with_file(location))?;
        Ok(Self { location: location.to_owned(), footer })
    }

    /// The blobs, in the footer's order.
    pub fn blobs(&self) -> &[BlobMetadata] {
        &self.footer.blobs
    }

    /// The file's properties.
    pub fn properties(&self) -> &BTreeMap<String, String> {
        &self.footer.properties
    }

    /// The contents of a blob, from the whole `file`.
    ///
    /// # Errors
    /// As [`decompress`](Self::decompress).
    pub fn blob<'a>(&self, blob: &BlobMetadata, file: &'a [u8]) -> Result<Cow<'a, [u8]>> {
        let [start, end] = [blob.range().start, blob.range().end].map(|at| usize::try_from(at).unwrap_or(usize::MAX));
        self.decompress(blob, file.get(start..end).unwrap_or_default())
    }

    /// The contents of a blob, from the bytes of its [`range`](BlobMetadata::range).
    ///
    /// # Errors
    /// If the bytes are not as many as the footer says, or do not decompress within the limit.
    pub fn decompress<'a>(&self, blob: &BlobMetadata, stored: &'a [u8]) -> Result<Cow<'a, [u8]>> {
        let contents = if stored.len() as u64 == blob.length {
            blob.codec().and_then(|codec| codec.decompress(stored))
        } else {
            Err(Error::corrupt(format!("expected {} bytes, found {}", blob.length, stored.len())))
        };
        contents.map_err(|error| self.in_blob(error, blob))
    }

    /// A deletion vector, from the bytes of its blob's [`range`](BlobMetadata::range).
    ///
    /// # Errors
    /// If the blob is of another type, is damaged, or does not have the cardinality that the footer gives it.
    pub fn deletion_vector(&self, blob: &BlobMetadata, stored: &[u8]) -> Result<DeletionVector> {
        if blob.blob_type() != BlobMetadata::DELETION_VECTOR {
            let error = Error::invalid(format!("a blob of type {:?} is not a deletion vector", blob.blob_type()));
            return Err(self.in_blob(error, blob));
        }
        let vector = DeletionVector::decode(&self.decompress(blob, stored)?).map_err(|e| self.in_blob(e, blob))?;
        if let Some(stated) = blob.cardinality().filter(|stated| *stated != vector.len()) {
            let message =
                format!("the deletion vector holds {} positions, but its cardinality is {stated}", vector.len());
            return Err(self.in_blob(Error::corrupt(message), blob));
        }
        Ok(vector)
    }

    fn in_blob(&self, error: Error, blob: &BlobMetadata) -> Error {
        error.context(format_args!("blob at byte {}", blob.offset)).with_file(&self.location)
    }
}

/// The fixed end of a file.
struct Trailer<'a> {
    payload_size: usize,
    codec: BlobCodec,
    before: &'a [u8],
}

impl<'a> Trailer<'a> {
    fn parse(tail: &'a [u8]) -> Result<Self> {
        let (before, &[s0, s1, s2, s3, flags @ ..]) = (tail.strip_suffix(&MAGIC))
            .and_then(<[u8]>::split_last_chunk::<8>)
            .ok_or_else(|| Error::corrupt("it does not end with a Puffin footer, so it may be cut short"))?;
        let codec = match flags {
            [0, 0, 0, 0] => BlobCodec::Uncompressed,
            [COMPRESSED_FLAG, 0, 0, 0] => BlobCodec::Lz4,
            // A file cut just after the footer's first magic bytes also comes here.
            _ => return Err(Error::corrupt(format!("its footer has the unknown flags {flags:02x?}, or is cut short"))),
        };
        let stated = i32::from_le_bytes([s0, s1, s2, s3]);
        let payload_size =
            usize::try_from(stated).ok().filter(|size| *size <= limits::MAX_BLOCK_BYTES).ok_or_else(|| {
                Error::corrupt(format!(
                    "its footer's size of {stated} bytes is not within 0 to {}",
                    limits::MAX_BLOCK_BYTES
                ))
            })?;
        Ok(Self { payload_size, codec, before })
    }

    fn footer_size(&self) -> u64 {
        (MAGIC.len() + self.payload_size) as u64 + PuffinReader::TRAILER_SIZE
    }
}

fn parse_footer(tail: &[u8], file_size: u64) -> Result<Footer> {
    let trailer = Trailer::parse(tail)?;
    let payload = (trailer.before.len().checked_sub(MAGIC.len() + trailer.payload_size))
        .and_then(|start| trailer.before.get(start..)?.strip_prefix(&MAGIC))
        .ok_or_else(|| Error::corrupt("its footer does not start where its size says"))?;
    let json = trailer.codec.decompress(payload).map_err(|error| error.context("footer"))?;
    let footer: Footer =
        serde_json::from_slice(&json).map_err(|cause| with_json_cause(Error::corrupt("footer"), cause))?;

    let (start, end) = (MAGIC.len() as u64, file_size.saturating_sub(trailer.footer_size()));
    match footer.blobs.iter().map(BlobMetadata::range).find(|range| range.start < start || range.end > end) {
        Some(range) => Err(Error::corrupt(format!("a blob at bytes {range:?} lies outside {start}..{end}"))),
        None => Ok(footer),
    }
}
