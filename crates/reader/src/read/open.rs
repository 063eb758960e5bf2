//! Opening a file of any format.

use std::sync::Arc;

use futures::{FutureExt, StreamExt};
use sastrugi_spec::{Error, FileFormat, Result};
use sastrugi_storage::internal::contain_panic;
use tracing::Instrument;

use super::{Batches, FileJob, Piece, Pieces, StoredFile};
use crate::parquet::ParquetFile;

/// A file whose schema has been read.
pub(crate) struct OpenFile {
    path: Arc<str>,
    format: Opened,
}

enum Opened {
    Parquet(ParquetFile),
    #[cfg(feature = "avro")]
    Avro(crate::avro::AvroFile),
    #[cfg(feature = "orc")]
    Orc(crate::orc::OrcFile),
}

impl OpenFile {
    pub(crate) async fn new(file: StoredFile, format: FileFormat) -> Result<Self> {
        let path = file.path().clone();
        let opened = match format {
            FileFormat::Parquet => ParquetFile::open(file).await.map(Opened::Parquet),
            #[cfg(feature = "avro")]
            FileFormat::Avro => crate::avro::AvroFile::open(file).await.map(Opened::Avro),
            #[cfg(feature = "orc")]
            FileFormat::Orc => crate::orc::OrcFile::open(file).await.map(Opened::Orc),
            _ if matches!(format, FileFormat::Avro | FileFormat::Orc) => {
                Err(Error::unsupported(format_args!("reading {format} files without the crate feature `{format}`")))
            }
            _ => Err(Error::unsupported(format_args!("reading rows from {format} files"))),
        };
        Ok(Self { format: opened.map_err(|error| error.with_file(&path))?, path })
    }

    /// The pieces that the job has rows in. Whatever fails from here on names the file.
    pub(crate) async fn pieces(self, job: FileJob) -> Result<Pieces> {
        let (path, span) = (self.path, tracing::Span::current());
        let pieces = match self.format {
            Opened::Parquet(file) => file.pieces(job).await,
            #[cfg(feature = "avro")]
            Opened::Avro(file) => file.pieces(job).await,
            #[cfg(feature = "orc")]
            Opened::Orc(file) => file.pieces(job).await,
        };
        let pieces = pieces.map_err(|error| error.with_file(&path))?;
        let named = pieces.map(move |piece| {
            let (piece, path) = (piece.map_err(|error| error.with_file(&path))?, path.clone());
            let load = async move {
                let mut batches = piece.load.await.map_err(|error| error.with_file(&path))?;
                let next = move || {
                    contain_panic(|| batches.next().transpose()).map_err(|error| error.with_file(&path)).transpose()
                };
                Ok(Box::new(std::iter::from_fn(next)) as Batches)
            };
            Ok(Piece { load: load.instrument(span.clone()).boxed(), ..piece })
        });
        Ok(named.boxed())
    }
}
