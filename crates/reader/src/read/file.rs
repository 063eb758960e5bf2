//! A file in storage, read with as few requests as will do.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use bytes::Bytes;
use sastrugi_spec::{Error, ErrorKind, Result};
use sastrugi_storage::Storage;

use super::Role;
use crate::ScanMetrics;
use crate::metrics::Counter;

/// A file up to this size is fetched in one request, as a second would cost more than the bytes that it saves.
const SMALL_FILE: u64 = 512 << 10;
/// Most footers fit in this many bytes, with their page indexes.
const TAIL: u64 = 64 << 10;

pub(crate) struct StoredFile {
    storage: Storage,
    path: Arc<str>,
    size: u64,
    /// The last bytes of the file, or all of a small one.
    tail: Bytes,
    role: Role,
    fetched: AtomicU64,
    metrics: ScanMetrics,
}

impl StoredFile {
    pub(crate) fn new(storage: Storage, path: &str, recorded_size: u64, role: Role, metrics: ScanMetrics) -> Self {
        Self {
            storage,
            path: path.into(),
            size: recorded_size,
            tail: Bytes::new(),
            role,
            fetched: AtomicU64::new(0),
            metrics,
        }
    }

    pub(crate) fn path(&self) -> &Arc<str> {
        &self.path
    }

    /// The true size once [`fetch_tail`](Self::fetch_tail) has succeeded, and the recorded one before.
    pub(crate) fn size(&self) -> u64 {
        self.size
    }

    pub(crate) fn tail(&self) -> &Bytes {
        &self.tail
    }

    /// Adds to a count that is of data files alone.
    pub(crate) fn count(&self, counter: Counter, amount: u64) {
        if self.role == Role::Data {
            self.metrics.add(counter, amount);
        }
    }

    /// Fetches the end of the file, and says whether `is_end` takes it for the end of a file of its format.
    ///
    /// Manifests sometimes record a wrong size, so if it does not, storage is asked for the true one.
    pub(crate) async fn fetch_tail(&mut self, is_end: impl Fn(&[u8]) -> bool) -> Result<bool> {
        if self.size <= SMALL_FILE {
            if self.fetch_if_small().await? {
                return Ok(is_end(&self.tail));
            }
        } else {
            match self.fetch_last_bytes().await {
                Ok(()) if is_end(&self.tail) => return Ok(true),
                Err(error) if !is_about_size(&error) => return Err(error),
                _ => {}
            }
        }
        self.size = self.storage.size(&self.path).await?;
        self.fetch_last_bytes().await?;
        Ok(is_end(&self.tail))
    }

    /// Learns the true size of a file that has no footer to vouch for the recorded one.
    #[cfg(feature = "avro")]
    pub(crate) async fn fetch_size(&mut self) -> Result<()> {
        if self.size > SMALL_FILE || !self.fetch_if_small().await? {
            self.size = self.storage.size(&self.path).await?;
        }
        Ok(())
    }

    /// Fetches the whole file, unless it turns out to be large.
    async fn fetch_if_small(&mut self) -> Result<bool> {
        match self.storage.read_limited(&self.path, SMALL_FILE * 2).await {
            Ok(whole) => {
                self.count_fetched(whole.len() as u64);
                (self.size, self.tail) = (whole.len() as u64, whole);
                Ok(true)
            }
            Err(error) if is_about_size(&error) => Ok(false),
            Err(error) => Err(error),
        }
    }

    /// Fetches the end of a file whose size is known to be right.
    pub(crate) async fn fetch_last_bytes(&mut self) -> Result<()> {
        self.tail = Bytes::new();
        self.tail = self.read(self.size.saturating_sub(TAIL)..self.size).await?;
        Ok(())
    }

    pub(crate) async fn read(&self, range: Range<u64>) -> Result<Bytes> {
        Ok(self.read_ranges(&[range]).await?.pop().unwrap_or_default())
    }

    /// The bytes of each range. Those in the tail cost no request, and those that lie close together share one.
    pub(crate) async fn read_ranges(&self, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        if let Some(range) = ranges.iter().find(|range| range.start > range.end || range.end > self.size) {
            return Err(Error::corrupt(format_args!("it refers to bytes {range:?}, and has only {}", self.size)));
        }
        let missing: Vec<Range<u64>> = ranges.iter().filter(|range| self.held(range).is_none()).cloned().collect();
        let fetched =
            if missing.is_empty() { Vec::new() } else { self.storage.read_ranges(&self.path, &missing).await? };
        self.count_fetched(fetched.iter().map(|bytes| bytes.len() as u64).sum());
        let mut fetched = fetched.into_iter();
        Ok(ranges.iter().filter_map(|range| self.held(range).or_else(|| fetched.next())).collect())
    }

    /// The bytes of a range that needs no request.
    pub(crate) fn held(&self, range: &Range<u64>) -> Option<Bytes> {
        let start = range.start.checked_sub(self.size - self.tail.len() as u64)? as usize;
        let end = start.checked_add(range.end.checked_sub(range.start)?.try_into().ok()?)?;
        (end <= self.tail.len()).then(|| self.tail.slice(start..end))
    }

    fn count_fetched(&self, bytes: u64) {
        self.fetched.fetch_add(bytes, Ordering::Relaxed);
        self.metrics.add(Counter::BytesRead, bytes);
    }

    /// Leaves out of the skipped bytes those that belong to other tasks of the same file.
    pub(crate) fn limit_to(&self, range: &Range<u64>) {
        let own = range.end.min(self.size).saturating_sub(range.start);
        self.fetched.fetch_add(self.size - own, Ordering::Relaxed);
    }
}

impl Drop for StoredFile {
    fn drop(&mut self) {
        self.count(Counter::BytesSkipped, self.size.saturating_sub(self.fetched.load(Ordering::Relaxed)));
    }
}

/// Whether a read may have failed only because the file is not of the size that was recorded.
fn is_about_size(error: &Error) -> bool {
    !matches!(error.kind(), ErrorKind::NotFound | ErrorKind::Unauthorized | ErrorKind::Unavailable)
}
