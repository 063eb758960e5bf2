//! Puffin files, which hold statistics and deletion vectors as blobs with a footer that describes them.
//!
//! ```
//! use sastrugi_spec::puffin::{DeletionVector, PuffinReader, PuffinWriter};
//!
//! let mut writer = PuffinWriter::new();
//! writer.add_deletion_vector("s3://lake/data/a.parquet", &DeletionVector::from_iter([3, 4, 9]))?;
//! let file = writer.finish()?.into_bytes();
//!
//! let reader = PuffinReader::new("s3://lake/data/deletes.puffin", &file)?;
//! let blob = &reader.blobs()[0];
//! assert_eq!(blob.referenced_data_file(), Some("s3://lake/data/a.parquet"));
//! let vector = DeletionVector::decode(&reader.blob(blob, &file)?)?;
//! assert_eq!(vector.runs().collect::<Vec<_>>(), [3..5, 9..10]);
//! # Ok::<(), sastrugi_spec::Error>(())
//! ```
//!
//! A scan needs no footer: a manifest gives the range of each vector, and [`DeletionVector::decode`] takes its bytes.

mod codec;
mod deletion_vector;
mod footer;
mod reader;
mod writer;

pub use codec::BlobCodec;
pub use deletion_vector::DeletionVector;
pub use footer::{BlobMetadata, FooterCodec};
pub use reader::PuffinReader;
pub use writer::{PuffinFile, PuffinWriter};
