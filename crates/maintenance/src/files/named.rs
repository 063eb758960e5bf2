//! The files that snapshots and metadata name.

use std::collections::HashSet;

use futures::StreamExt;
use sastrugi_catalog::Table;
use sastrugi_reader::internal::{decode_manifests, manifest_lists};
use sastrugi_spec::manifest::{ManifestFile, ManifestReader};
use sastrugi_spec::table::{Snapshot, TableMetadata};
use sastrugi_spec::{ErrorKind, Result, SnapshotId};

use crate::Progress;

/// Locations as they are recorded. A Puffin file is here for as long as one vector in it is live.
#[derive(Default)]
pub(crate) struct Named {
    pub(crate) contents: HashSet<String>,
    pub(crate) manifests: HashSet<String>,
    pub(crate) lists: HashSet<String>,
}

impl Named {
    /// All that these snapshots of the table need. Whatever cannot be read is an error, as it might name anything.
    pub(crate) async fn by_retained(table: &Table, snapshots: Vec<Snapshot>, progress: &Progress) -> Result<Self> {
        progress.begin("finding the files in use", 0);
        Self::read(table, snapshots, None, progress).await
    }

    /// What snapshots that have expired name beyond the manifests of `retained`, as far as their files are left.
    pub(crate) async fn by_expired(
        table: &Table,
        snapshots: Vec<Snapshot>,
        retained: &Self,
        progress: &Progress,
    ) -> Result<Self> {
        progress.begin("finding the files of expired snapshots", 0);
        Self::read(table, snapshots, Some(retained), progress).await
    }

    async fn read(
        table: &Table,
        snapshots: Vec<Snapshot>,
        retained: Option<&Self>,
        progress: &Progress,
    ) -> Result<Self> {
        let is_lost = |kind| retained.is_some() && matches!(kind, ErrorKind::NotFound | ErrorKind::CorruptFile);
        let (mut named, mut unread) = (Self::default(), Vec::new());
        let mut lists = manifest_lists(table, snapshots);
        while let Some((snapshot, list)) = lists.next().await {
            let list = match list {
                Err(error) if error.kind() == ErrorKind::NotFound && retained.is_some() => continue,
                Err(error) if is_lost(error.kind()) => [].into(),
                list => list?,
            };
            named.lists.extend(snapshot.manifest_list().map(str::to_owned));
            for manifest in list.iter() {
                let path = manifest.path();
                if !named.manifests.contains(path) && retained.is_none_or(|it| !it.manifests.contains(path)) {
                    named.manifests.insert(path.to_owned());
                    unread.push(manifest.clone());
                }
            }
        }
        progress.expect(unread.len());
        let mut decoded = decode_manifests(table, unread, live_paths);
        while let Some((_, paths)) = decoded.next().await {
            match paths {
                Err(error) if is_lost(error.kind()) => {}
                paths => named.contents.extend(paths?),
            }
            progress.advance();
        }
        Ok(named)
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = &str> {
        [&self.contents, &self.manifests, &self.lists].into_iter().flatten().map(String::as_str)
    }

    /// Each lot is named only by later ones. Deleted in this order, whatever a crash leaves can still be found.
    pub(crate) fn into_lots(self) -> [Vec<String>; 3] {
        [self.contents, self.manifests, self.lists].map(|lot| {
            let mut lot = Vec::from_iter(lot);
            lot.sort_unstable();
            lot
        })
    }
}

fn live_paths(_: &ManifestFile, reader: &ManifestReader<'_>) -> Result<Vec<String>> {
    let mut paths = Vec::new();
    reader.for_each_live(&[], |entry| {
        paths.push(entry.path().to_owned());
        Ok(())
    })?;
    Ok(paths)
}

/// The statistics files of the snapshots that are `chosen`.
pub(crate) fn statistics_files(
    metadata: &TableMetadata,
    chosen: impl Fn(SnapshotId) -> bool,
) -> impl Iterator<Item = &str> {
    let of_columns = metadata.statistics().iter().map(|file| (file.snapshot_id(), file.path()));
    let of_partitions = metadata.partition_statistics().iter().map(|file| (file.snapshot_id(), file.path()));
    of_columns.chain(of_partitions).filter(move |(id, _)| chosen(*id)).map(|(_, path)| path)
}

/// The current metadata file, and those in its log.
pub(crate) fn metadata_files(table: &Table) -> impl Iterator<Item = &str> {
    table.metadata().metadata_log().iter().map(|entry| entry.path()).chain(table.metadata_location())
}
