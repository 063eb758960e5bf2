//! The handle through which every file is read and written.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use futures::future::{BoxFuture, TryFutureExt};
use futures::stream::{self, BoxStream, StreamExt};
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt};
use sastrugi_spec::{Error, ErrorKind, Result};

use crate::access::Access;
use crate::cloud::Clouds;
use crate::failure::from_store;
use crate::location::join;
use crate::relocation::Relocation;
use crate::routes::{Object, Routes, Target};
use crate::workers::Workers;
use crate::{Upload, local};

/// Reads and writes files by location, choosing a store for each.
///
/// Clones are cheap, and share the contents of `memory://`. Every error names the location. A location whose scheme
/// has no store fails with [`ErrorKind::Unsupported`], and a missing file with [`ErrorKind::NotFound`].
/// The [crate's front page](crate) has an example.
#[derive(Debug, Clone, Default)]
pub struct Storage {
    routes: Arc<Routes>,
    local_reads: Workers,
}

/// When a write to a local file counts as done.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Durability {
    /// Once the file and its folder entry are on disk.
    #[default]
    Synced,
    /// Once the operating system has it. A power cut can then leave a table that names files which are not there.
    Unsynced,
}

/// A file found by [`Storage::list`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FileInfo {
    location: String,
    size: u64,
    modified_ms: i64,
}

impl FileInfo {
    /// The file's location, which starts with the listed folder as the caller spelled it.
    pub fn location(&self) -> &str {
        &self.location
    }

    /// The length in bytes.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// When the file was last written, in milliseconds since the Unix epoch.
    pub fn modified_ms(&self) -> i64 {
        self.modified_ms
    }
}

impl Storage {
    /// Serves the locations under `prefix` from the caller's own store. The longest matching prefix wins.
    ///
    /// For a prefix such as `s3://bucket` or `s3://bucket/folder`, the store gets keys relative to the bucket. For a
    /// bare scheme such as `s3://`, keys start with the bucket. For a local folder, they are absolute paths.
    /// `s3`, `s3a` and `s3n` are one scheme, as are `gs` and `gcs`.
    #[must_use]
    pub fn with_object_store_0_14(mut self, prefix: &str, store: Arc<dyn ObjectStore>) -> Self {
        Arc::make_mut(&mut self.routes).mount(prefix, store);
        self
    }

    /// Sets when a write to a local file counts as done.
    #[must_use]
    pub fn with_durability(mut self, durability: Durability) -> Self {
        Arc::make_mut(&mut self.routes).durability = durability;
        self
    }

    /// A storage in which the folder `recorded` stands for the folder `actual`, for tables that were copied.
    ///
    /// The scheme, the number of slashes and a leading `./` do not matter when a location is compared with `recorded`.
    /// Locations outside it keep their meaning.
    #[must_use]
    pub fn relocated(&self, recorded: &str, actual: &str) -> Self {
        let mut routes = Routes::clone(&self.routes);
        routes.relocations.push(Relocation::new(recorded, actual));
        Self { routes: Arc::new(routes), local_reads: self.local_reads.clone() }
    }

    /// Reads a whole file.
    pub fn read(&self, location: &str) -> BoxFuture<'static, Result<Bytes>> {
        self.read_limited(location, u64::MAX)
    }

    /// Reads a whole file, or fails with [`ErrorKind::CorruptFile`] without reading if it is longer than `limit`.
    pub fn read_limited(&self, location: &str, limit: u64) -> BoxFuture<'static, Result<Bytes>> {
        self.at(location, move |storage, location| async move {
            match storage.routes.resolve(&location)? {
                Target::Local(path) => storage.local_reads.run(move || local::read(&path, limit)).await,
                Target::Object(object) => object.read(limit).await,
            }
        })
    }

    /// Reads exactly the bytes of `range`. A range past the end is an [`ErrorKind::CorruptFile`] error.
    pub fn read_range(&self, location: &str, range: Range<u64>) -> BoxFuture<'static, Result<Bytes>> {
        Box::pin(self.read_ranges(location, &[range]).map_ok(|mut parts| parts.pop().unwrap_or_default()))
    }

    /// Reads exactly the bytes of each range, in the order given. A range past the end is an
    /// [`ErrorKind::CorruptFile`] error.
    ///
    /// Ranges of a remote file that lie within 1 MiB of each other share a request. No gap of a local file is read.
    pub fn read_ranges(&self, location: &str, ranges: &[Range<u64>]) -> BoxFuture<'static, Result<Vec<Bytes>>> {
        let ranges = ranges.to_vec();
        self.at(location, move |storage, location| async move {
            if let Some(Range { start, end }) = ranges.iter().find(|range| range.start > range.end) {
                return Err(Error::new(ErrorKind::InvalidInput, format!("the byte range {start}..{end} is reversed")));
            }
            match storage.routes.resolve(&location)? {
                Target::Local(path) => storage.local_reads.run(move || local::read_ranges(&path, &ranges)).await,
                Target::Object(object) => object.read_ranges(&ranges).await,
            }
        })
    }

    /// Asks the store for the length of a file.
    pub fn size(&self, location: &str) -> BoxFuture<'static, Result<u64>> {
        self.at(location, move |storage, location| async move {
            match storage.routes.resolve(&location)? {
                Target::Local(path) => storage.local_reads.run(move || local::size(&path)).await,
                Target::Object(object) => object.size().await,
            }
        })
    }

    /// Writes a whole file, making its folders and replacing any file of that name. Readers see all of it or none.
    pub fn write(&self, location: &str, bytes: Bytes) -> BoxFuture<'static, Result<()>> {
        self.at(location, move |storage, location| async move {
            let Object { store, key, .. } = storage.object(&location)?;
            store.put(&key, bytes.into()).await.map(drop).map_err(from_store)
        })
    }

    /// Starts a file that is written piece by piece, and appears when it is finished.
    pub fn upload(&self, location: &str) -> BoxFuture<'static, Result<Upload>> {
        self.at(location, move |storage, location| async move {
            Ok(match storage.routes.resolve(&location)? {
                Target::Object(object) => Upload::remote(&location, object),
                Target::Local(path) => {
                    let object = storage.routes.object(Target::Local(path.clone()))?;
                    Upload::local(&location, object, path, storage.routes.durability)
                }
            })
        })
    }

    /// Deletes a file. One that is already gone is no error, as most object stores cannot tell.
    pub fn delete(&self, location: &str) -> BoxFuture<'static, Result<()>> {
        self.at(location, move |storage, location| async move {
            let deleted = match storage.object(&location)? {
                Object { gateway: Some(gateway), .. } if gateway.deletes_by_itself() => gateway.delete().await,
                Object { store, key, .. } => store.delete(&key).await.map_err(from_store),
            };
            deleted.or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })
        })
    }

    /// Lists the files at every depth under a folder, in no set order. A missing folder has none.
    ///
    /// An empty object that marks a folder in a bucket is listed as an empty file with the folder's name.
    pub fn list(&self, folder: &str) -> BoxStream<'static, Result<FileInfo>> {
        let folder = folder.to_owned();
        let Object { store, key, .. } = match self.object(&folder) {
            Ok(object) => object,
            Err(error) => return stream::iter([Err(error.with_file(folder))]).boxed(),
        };
        let listing = store.list(Some(&key));
        let describe = move |found: object_store::Result<ObjectMeta>| {
            let found = found.map_err(|error| from_store(error).with_file(&folder))?;
            let name = found.location.as_ref().strip_prefix(key.as_ref()).ok_or_else(|| {
                let message = format!("the store listed `{}`, which is outside the folder", found.location);
                Error::new(ErrorKind::Unavailable, message).with_file(&folder)
            })?;
            let location = join(&folder, name.trim_start_matches('/'));
            Ok(FileInfo { location, size: found.size, modified_ms: found.last_modified.timestamp_millis() })
        };
        listing.map(describe).boxed()
    }

    pub(crate) fn with_access(mut self, change: impl FnOnce(&mut Access)) -> Self {
        let routes = Arc::make_mut(&mut self.routes);
        let access = routes.access.get_or_insert_with(Access::from_process);
        change(access);
        routes.clouds = Some(Arc::new(Clouds::new(access, routes.clouds.as_deref())));
        self
    }

    pub(crate) fn local_path(&self, location: &str) -> Option<PathBuf> {
        if let Ok(Target::Local(path)) = self.routes.resolve(location) { Some(path) } else { None }
    }

    /// An operation on one file, whose errors name it.
    fn at<T, F>(&self, location: &str, start: impl FnOnce(Self, Arc<str>) -> F) -> BoxFuture<'static, Result<T>>
    where
        F: Future<Output = Result<T>> + Send + 'static,
    {
        let location = Arc::<str>::from(location);
        Box::pin(start(self.clone(), location.clone()).map_err(move |error| error.with_file(location)))
    }

    fn object(&self, location: &str) -> Result<Object> {
        self.routes.object(self.routes.resolve(location)?)
    }
}

/// Whether `location` is read straight from a local disk, where requests are cheap and prefetching gains nothing.
pub fn is_local(storage: &Storage, location: &str) -> bool {
    storage.local_path(location).is_some()
}

/// When the storage counts a local write as done.
pub fn durability(storage: &Storage) -> Durability {
    storage.routes.durability
}

/// The URL of the bucket to which a request for `location` would go, for checking hosts that no test may call.
pub fn destination(storage: &Storage, location: &str) -> Result<Option<String>> {
    storage.object(location)?.gateway.map(|gateway| gateway.destination()).transpose()
}
