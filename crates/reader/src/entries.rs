//! Manifests and their entries as they are stored, for what looks at a table's files rather than its rows.

use std::collections::HashSet;
use std::sync::Arc;

use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use sastrugi_catalog::Table;
use sastrugi_spec::manifest::{ManifestEntry, ManifestFile, ManifestReader};
use sastrugi_spec::table::Snapshot;
use sastrugi_spec::{Error, Result};
use sastrugi_storage::internal::{CORES, Workers};

use crate::parallel::spawn;

const LISTS_IN_FLIGHT: usize = 16;
/// Beyond one for each core. Each holds all that was decoded of it until its turn comes.
const WAITING_MANIFESTS: usize = 4;

/// The manifests of each snapshot, in order.
pub fn manifest_lists(
    table: &Table,
    snapshots: Vec<Snapshot>,
) -> BoxStream<'static, (Snapshot, Result<Arc<[ManifestFile]>>)> {
    let table = table.clone();
    let read = move |snapshot: Snapshot| {
        let table = table.clone();
        async move {
            let list = table.manifests(&snapshot).await;
            (snapshot, list)
        }
    };
    stream::iter(snapshots).map(read).buffered(LISTS_IN_FLIGHT).boxed()
}

/// Each manifest of these snapshots once, as the last of them to have it describes it.
pub(crate) async fn distinct_manifests(table: &Table, snapshots: &[Snapshot]) -> Result<Vec<ManifestFile>> {
    let (mut seen, mut manifests) = (HashSet::new(), Vec::new());
    let mut lists = manifest_lists(table, snapshots.iter().rev().cloned().collect());
    while let Some((_, list)) = lists.next().await {
        for manifest in list?.iter() {
            if !seen.contains(manifest.path()) {
                seen.insert(manifest.path().to_owned());
                manifests.push(manifest.clone());
            }
        }
    }
    Ok(manifests)
}

/// What `decode` makes of each manifest, in order. One that cannot be read does not end the stream.
pub fn decode_manifests<T: Send + 'static>(
    table: &Table,
    manifests: Vec<ManifestFile>,
    decode: impl Fn(&ManifestFile, &ManifestReader<'_>) -> Result<T> + Send + Sync + 'static,
) -> BoxStream<'static, (ManifestFile, Result<T>)> {
    let (table, workers, decode) = (table.clone(), Workers::default(), Arc::new(decode));
    let read = move |manifest: ManifestFile| {
        let (table, workers, decode, described) = (table.clone(), workers.clone(), decode.clone(), manifest.clone());
        let decoding = spawn(async move {
            let (metadata, id) = (table.metadata(), manifest.spec_id());
            let no_spec = || Error::corrupt(format_args!("the table has no partition spec {id}"));
            let spec = metadata.spec(id).ok_or_else(|| no_spec().with_file(manifest.path()))?;
            let (partition_type, bytes) = (metadata.partition_type(spec), table.manifest_bytes(&manifest).await?);
            workers.run(move || decode(&manifest, &ManifestReader::new(&manifest, &partition_type, &bytes)?)).await
        });
        async move { (described, decoding.await) }
    };
    stream::iter(manifests).map(read).buffered(*CORES + WAITING_MANIFESTS).boxed()
}

/// The live entries of these manifests, with all their fields.
pub fn live_entries(table: &Table, mut manifests: Vec<ManifestFile>) -> BoxStream<'static, Result<ManifestEntry>> {
    manifests.retain(ManifestFile::may_have_live_files);
    let decoded = decode_manifests(table, manifests, |_, reader| reader.entries()).map(|(_, entries)| entries);
    decoded.map_ok(|all| stream::iter(all.into_iter().filter(ManifestEntry::is_live).map(Ok))).try_flatten().boxed()
}
