//! A table's manifest lists and manifests. They never change, so they are kept by location, within a budget.

use std::sync::Arc;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use quick_cache::sync::{Cache, DefaultLifecycle};
use quick_cache::{DefaultHashBuilder, OptionsBuilder, Weighter};
use sastrugi_spec::manifest::ManifestFile;
use sastrugi_spec::table::Snapshot;
use sastrugi_spec::{Result, SnapshotId};
use sastrugi_storage::Storage;
use sastrugi_storage::internal::compute;

use crate::LoadedTable;
use crate::manifest_list::{ensure_whole, read_list};
use crate::metadata_file::read_within_limit;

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

    pub(crate) async fn list(&self, table: &LoadedTable, snapshot: &Snapshot) -> Result<Arc<[ManifestFile]>> {
        let storage = table.storage();
        let Some(location) = snapshot.manifest_list() else {
            let locations = stream::iter(snapshot.inline_manifests().to_vec());
            let inspected = locations.map(|location| self.inspect(storage, location, snapshot.id()));
            return Ok(inspected.buffered(INLINE_MANIFESTS_AT_ONCE).try_collect::<Vec<_>>().await?.into());
        };
        let read = async {
            let list = read_list(storage, location).await?;
            ensure_whole(&list, snapshot, table).await.map_err(|error| error.with_file(location))?;
            Ok(list.into())
        };
        self.lists.get_or_insert_async(location, read).await
    }

    pub(crate) fn remember_list(&self, location: &str, list: Arc<[ManifestFile]>) {
        self.lists.insert(location.to_owned(), list);
    }

    /// The whole file is asked for, since real tables record wrong lengths for their manifests.
    pub(crate) async fn manifest(&self, storage: &Storage, location: &str) -> Result<Bytes> {
        self.manifests.get_or_insert_async(location, read_within_limit(storage, location)).await
    }

    async fn inspect(&self, storage: &Storage, location: String, snapshot: SnapshotId) -> Result<ManifestFile> {
        let bytes = self.manifest(storage, &location).await?;
        compute(move || ManifestFile::inspect(&location, &bytes, snapshot)).await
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
        let owned = |file: &ManifestFile| file.path().len() + file.partitions().len() * PER_PARTITION_FIELD;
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
