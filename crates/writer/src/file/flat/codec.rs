//! Compressing pages.

use std::fmt;
use std::sync::{Mutex, MutexGuard, PoisonError};

use parquet::basic::Compression;
use parquet::errors::{ParquetError, Result};
use zstd::bulk::Compressor;

/// A write's codec. Its columns share one context for each thread, where the general encoder has one for each column.
pub(in crate::file) struct Codec {
    pub(super) compression: Compression,
    idle: Mutex<Vec<Compressor<'static>>>,
}

impl Codec {
    /// `None` for a codec that only the general encoder has.
    pub(in crate::file) fn new(compression: Compression) -> Option<Self> {
        let is_known = matches!(compression, Compression::ZSTD(_) | Compression::SNAPPY | Compression::UNCOMPRESSED);
        is_known.then(|| Self { compression, idle: Mutex::default() })
    }

    pub(super) fn compress(&self, page: &[u8]) -> Result<Vec<u8>> {
        let mut compressed = match self.compression {
            Compression::ZSTD(level) => {
                let idle = self.idle().pop();
                let mut context = idle.map_or_else(|| Compressor::new(level.compression_level()), Ok)?;
                let compressed = context.compress(page)?;
                self.idle().push(context);
                compressed
            }
            Compression::SNAPPY => {
                snap::raw::Encoder::new().compress_vec(page).map_err(|error| ParquetError::External(error.into()))?
            }
            _ => page.to_vec(),
        };
        compressed.shrink_to_fit();
        Ok(compressed)
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Compressor<'static>>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Debug for Codec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.compression.fmt(f)
    }
}
