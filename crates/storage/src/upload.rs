//! Writing a file piece by piece, in bounded memory.

use std::collections::VecDeque;
use std::fmt;
use std::path::PathBuf;

use bytes::Bytes;
use object_store::{MultipartUpload, ObjectStoreExt, PutPayload};
use sastrugi_spec::{Error, ErrorKind, Result};
use tokio::task::JoinSet;

use crate::Durability;
use crate::blocking::runtime;
use crate::failure::from_store;
use crate::routes::Object;
use crate::staged_file::StagedFile;

/// Every remote part but the last has exactly this size, which R2 demands. 10,000 of them make 78 GiB.
const REMOTE_PART_BYTES: usize = 8 << 20;
const REMOTE_PARTS_IN_FLIGHT: usize = 4;
/// A local file smaller than this is written in one step, and holds no file descriptor until then.
const LOCAL_BUFFER_BYTES: usize = 1 << 20;

/// A file being written, from [`Storage::upload`](crate::Storage::upload).
///
/// Nothing appears at the location before [`finish`](Self::finish). Dropping an upload aborts it.
///
/// ```
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> sastrugi_spec::Result<()> {
/// let storage = sastrugi_storage::Storage::default();
/// let mut upload = storage.upload("memory://lake/file").await?;
/// upload.write("one, ".into()).await?;
/// upload.write("two".into()).await?;
/// assert_eq!(upload.finish().await?, 8);
/// # Ok(())
/// # }
/// ```
pub struct Upload {
    location: String,
    object: Object,
    medium: Medium,
    buffer: VecDeque<Bytes>,
    buffered: usize,
    size: u64,
    /// In a mutex only to make the upload `Sync`; it is never locked.
    multipart: std::sync::Mutex<Option<Box<dyn MultipartUpload>>>,
    in_flight: JoinSet<object_store::Result<()>>,
    /// Set while a write is under way, and for good once one has failed or was dropped.
    incomplete: bool,
}

enum Medium {
    Local { path: PathBuf, durability: Durability, staged: Option<StagedFile> },
    Remote,
}

impl Upload {
    pub(crate) fn local(location: &str, object: Object, path: PathBuf, durability: Durability) -> Self {
        Self::new(location, object, Medium::Local { path, durability, staged: None })
    }

    pub(crate) fn remote(location: &str, object: Object) -> Self {
        Self::new(location, object, Medium::Remote)
    }

    fn new(location: &str, object: Object, medium: Medium) -> Self {
        Self {
            location: location.to_owned(),
            object,
            medium,
            buffer: VecDeque::new(),
            buffered: 0,
            size: 0,
            multipart: None.into(),
            in_flight: JoinSet::new(),
            incomplete: false,
        }
    }

    /// Where the file will be.
    pub fn location(&self) -> &str {
        &self.location
    }

    /// Adds bytes to the end of the file, without copying them. Waits while the store is behind.
    ///
    /// After a write that failed or was dropped, the upload cannot be finished.
    pub async fn write(&mut self, bytes: Bytes) -> Result<()> {
        self.append(bytes).await.map_err(|error| error.with_file(&self.location))
    }

    /// Makes the file appear, and returns its length. If that fails, the upload is aborted.
    pub async fn finish(mut self) -> Result<u64> {
        match self.complete().await {
            Ok(()) => Ok(self.size),
            Err(error) => {
                let error = error.with_file(&self.location);
                if let Err(leftover) = self.abort().await {
                    tracing::warn!(error = %leftover, "could not abort a failed upload");
                }
                Err(error)
            }
        }
    }

    /// Discards what was written so far.
    pub async fn abort(mut self) -> Result<()> {
        if let Some(staged) = self.staged().and_then(Option::take) {
            return staged.discard().await;
        }
        self.in_flight.shutdown().await;
        match self.multipart().take() {
            Some(mut multipart) => multipart.abort().await.map_err(|error| from_store(error).with_file(&self.location)),
            None => Ok(()),
        }
    }

    fn multipart(&mut self) -> &mut Option<Box<dyn MultipartUpload>> {
        self.multipart.get_mut().unwrap_or_else(std::sync::PoisonError::into_inner)
    }

    fn staged(&mut self) -> Option<&mut Option<StagedFile>> {
        match &mut self.medium {
            Medium::Local { staged, .. } => Some(staged),
            Medium::Remote => None,
        }
    }

    fn ensure_intact(&self) -> Result<()> {
        if self.incomplete {
            return Err(Error::new(ErrorKind::InvalidInput, "an earlier write to this file did not complete"));
        }
        Ok(())
    }

    async fn append(&mut self, bytes: Bytes) -> Result<()> {
        self.ensure_intact()?;
        self.incomplete = true;
        self.size += bytes.len() as u64;
        self.buffered += bytes.len();
        self.buffer.push_back(bytes);
        match self.medium {
            Medium::Local { .. } if self.buffered >= LOCAL_BUFFER_BYTES => self.send(self.buffered).await?,
            Medium::Local { .. } => {}
            Medium::Remote => {
                while self.buffered >= REMOTE_PART_BYTES {
                    self.send(REMOTE_PART_BYTES).await?;
                }
            }
        }
        self.incomplete = false;
        Ok(())
    }

    async fn complete(&mut self) -> Result<()> {
        self.ensure_intact()?;
        if self.size == self.buffered as u64 {
            let whole = self.take(self.buffered);
            return self.object.store.put(&self.object.key, whole).await.map(drop).map_err(from_store);
        }
        if self.buffered > 0 {
            self.send(self.buffered).await?;
        }
        if let Some(Some(staged)) = self.staged() {
            return staged.publish().await;
        }
        self.wait_for_parts(0).await?;
        if let Some(multipart) = self.multipart() {
            multipart.complete().await.map_err(from_store)?;
        }
        *self.multipart() = None;
        Ok(())
    }

    /// Starts sending the first `length` buffered bytes as one part.
    async fn send(&mut self, length: usize) -> Result<()> {
        let part = self.take(length);
        if let Medium::Local { path, durability, staged } = &mut self.medium {
            let file = match staged {
                Some(file) => file,
                None => staged.insert(StagedFile::create(path.clone(), *durability).await?),
            };
            return file.append(part).await;
        }
        self.wait_for_parts(REMOTE_PARTS_IN_FLIGHT - 1).await?;
        let runtime = runtime()?;
        let multipart = match self.multipart().take() {
            Some(multipart) => multipart,
            None => self.object.store.put_multipart(&self.object.key).await.map_err(from_store)?,
        };
        let sending = self.multipart().insert(multipart).put_part(part);
        self.in_flight.spawn_on(sending, &runtime);
        Ok(())
    }

    fn take(&mut self, length: usize) -> PutPayload {
        let mut pieces = Vec::new();
        let mut missing = length;
        while missing > 0
            && let Some(mut piece) = self.buffer.pop_front()
        {
            if piece.len() > missing {
                self.buffer.push_front(piece.split_off(missing));
            }
            missing -= piece.len();
            pieces.push(piece);
        }
        self.buffered -= length;
        pieces.into_iter().collect()
    }

    async fn wait_for_parts(&mut self, at_most: usize) -> Result<()> {
        while self.in_flight.len() > at_most
            && let Some(sent) = self.in_flight.join_next().await
        {
            sent.map_err(|error| from_store(error.into()))?.map_err(from_store)?;
        }
        Ok(())
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        // Without a runtime, a staged file is removed here and now.
        let Ok(runtime) = runtime() else { return };
        if let Some(staged) = self.staged().and_then(Option::take) {
            runtime.spawn_blocking(move || drop(staged));
        } else if let Some(mut multipart) = self.multipart().take() {
            let mut in_flight = std::mem::take(&mut self.in_flight);
            runtime.spawn(async move {
                in_flight.shutdown().await;
                if let Err(error) = multipart.abort().await {
                    tracing::warn!(%error, "could not abort a dropped upload");
                }
            });
        }
    }
}

impl fmt::Debug for Upload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Upload").field("location", &self.location).field("size", &self.size).finish_non_exhaustive()
    }
}
