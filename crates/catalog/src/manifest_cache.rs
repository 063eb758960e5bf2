//! A table's manifest lists and manifests. They never change, so they are kept by location, within a budget.

use std::sync::Arc;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use quick_cache::sync::{Cache, DefaultLifecycle};
use quick_cache::{DefaultHashBuilder, OptionsBuilder, Weighter};
use sastrugi_spec::manifest::{ManifestFile, read_manifest_list};
use sastrugi_spec::table::Snapshot;
use sastrugi_spec::{Error, ErrorKind, Result, SnapshotId, limits};
use sastrugi_storage::Storage;
use sastrugi_storage::internal::compute;

const LIST_BUDGET_BYTES: u64 = 8 << 20;
const MANIFEST_BUDGET_BYTES: u64 = 32 << 20;
const INLINE_MANIFESTS_AT_ONCE: usize = 16;

#[derive(Debug)]
pub(crate) struct ManifestCache {
    lists: Cache<String, Arc<[ManifestFile]>, Footprint>,
    manifests: Cache<String, Bytes, Footprint>,
}

impl ManifestCache {
    pub(crate) fn new() -> Self {
        Self { lists: with_budget(LIST_BUDGET_BYTES), manifests: with_budget(MANIFEST_BUDGET_BYTES) }
    }

    pub(crate) async fn list(&self, storage: &Storage, snapshot: &Snapshot) -> Result<Arc<[ManifestFile]>> {
        let Some(location) = snapshot.manifest_list() else {
            let locations = stream::iter(snapshot.inline_manifests().to_vec());
            let inspected = locations.map(|location| self.inspect(storage, location, snapshot.id()));
            return Ok(inspected.buffered(INLINE_MANIFESTS_AT_ONCE).try_collect::<Vec<_>>().await?.into());
        };
        let read = async {
            let (bytes, name) = (read(storage, location).await?, location.to_owned());
            let list = compute(move || read_manifest_list(&name, &bytes)).await?;
            ensure_not_emptied(&list, snapshot).map_err(|error| error.with_file(location))?;
            Ok(list.into())
        };
        self.lists.get_or_insert_async(location, read).await
    }

    pub(crate) fn remember_list(&self, location: &str, list: Arc<[ManifestFile]>) {
        self.lists.insert(location.to_owned(), list);
    }

    pub(crate) async fn manifest(&self, storage: &Storage, location: &str) -> Result<Bytes> {
        self.manifests.get_or_insert_async(location, read(storage, location)).await
    }

    async fn inspect(&self, storage: &Storage, location: String, snapshot: SnapshotId) -> Result<ManifestFile> {
        let bytes = self.manifest(storage, &location).await?;
        compute(move || ManifestFile::inspect(&location, &bytes, snapshot)).await
    }
}

/// The whole file is asked for, since real tables record wrong lengths for their manifests.
async fn read(storage: &Storage, location: &str) -> Result<Bytes> {
    storage.read_limited(location, limits::MAX_METADATA_BYTES as u64).await
}

/// A list cut right after its header is valid Avro, and would read as a table with no rows.
fn ensure_not_emptied(list: &[ManifestFile], snapshot: &Snapshot) -> Result<()> {
    let counted = ["total-data-files", "added-data-files"].iter().find_map(|key| snapshot.summary().count(key));
    match counted {
        Some(files @ 1..) if list.is_empty() => {
            let message = format!("the manifest list is empty, but its snapshot counts {files} data files");
            Err(Error::new(ErrorKind::CorruptFile, message))
        }
        _ => Ok(()),
    }
}

#[derive(Clone)]
struct Footprint;

impl Weighter<String, Bytes> for Footprint {
    fn weight(&self, location: &String, bytes: &Bytes) -> u64 {
        (size_of::<(String, Bytes)>() + location.len() + bytes.len()) as u64
    }
}

impl Weighter<String, Arc<[ManifestFile]>> for Footprint {
    fn weight(&self, location: &String, list: &Arc<[ManifestFile]>) -> u64 {
        const PER_PARTITION_FIELD: usize = 128;
        let owned = |file: &ManifestFile| file.manifest_path().len() + file.partitions().len() * PER_PARTITION_FIELD;
        (location.len() + size_of_val::<[ManifestFile]>(list) + list.iter().map(owned).sum::<usize>()) as u64
    }
}

/// One shard, so that a single large file may take most of the budget on a machine with any number of cores.
fn with_budget<V: Clone>(bytes: u64) -> Cache<String, V, Footprint>
where
    Footprint: Weighter<String, V>,
{
    const EXPECTED_FILES: usize = 256;
    match OptionsBuilder::new().shards(1).estimated_items_capacity(EXPECTED_FILES).weight_capacity(bytes).build() {
        Ok(options) => {
            Cache::with_options(options, Footprint, DefaultHashBuilder::default(), DefaultLifecycle::default())
        }
        Err(_) => Cache::with_weighter(EXPECTED_FILES, bytes, Footprint),
    }
}
