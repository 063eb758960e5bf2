//! Reading a manifest list, and noticing one that was cut between two Avro blocks, which is still valid Avro.

use sastrugi_spec::manifest::{ManifestContent, ManifestFile, read_manifest_list};
use sastrugi_spec::table::{Operation, Snapshot};
use sastrugi_spec::{Error, Result};
use sastrugi_storage::Storage;
use sastrugi_storage::internal::compute;

use crate::LoadedTable;
use crate::metadata_file::read_within_limit;

pub(crate) async fn read_list(storage: &Storage, location: &str) -> Result<Vec<ManifestFile>> {
    let (bytes, location) = (read_within_limit(storage, location).await?, location.to_owned());
    compute(move || read_manifest_list(&location, &bytes)).await
}

/// The summary keys that count the files of one kind of manifest.
struct Tally {
    content: ManifestContent,
    files: &'static str,
    total: &'static str,
    added: &'static str,
    removed: &'static str,
}

/// Iceberg Java lists delete manifests last, so a cut takes them first.
const TALLIES: [Tally; 2] = [
    Tally {
        content: ManifestContent::Data,
        files: "data files",
        total: "total-data-files",
        added: "added-data-files",
        removed: "deleted-data-files",
    },
    Tally {
        content: ManifestContent::Deletes,
        files: "delete files",
        total: "total-delete-files",
        added: "added-delete-files",
        removed: "removed-delete-files",
    },
];

/// Some writers keep wrong totals, so a list with fewer files than its snapshot's total is refused only if something
/// else agrees: it is empty and should have data files, it has fewer manifests than the snapshot counts, or the
/// parent's list shows that files are missing.
pub(crate) async fn ensure_whole(list: &[ManifestFile], snapshot: &Snapshot, table: &LoadedTable) -> Result<()> {
    let summary = snapshot.summary();
    for tally in &TALLIES {
        let stated = summary.count(tally.total).or_else(|| summary.count(tally.added));
        let Some((listed, stated)) = tally.live_files(list).zip(stated).filter(|(listed, stated)| listed < stated)
        else {
            continue;
        };
        let problem = format!("the manifest list has {listed} {}, where its snapshot counts {stated}", tally.files);
        let listed_manifests = summary.count("manifests-created").zip(summary.count("manifests-kept"));
        if (list.is_empty() && tally.content == ManifestContent::Data)
            || listed_manifests.is_some_and(|(created, kept)| (list.len() as u64) < created.saturating_add(kept))
            || tally.count_from_parent(list, snapshot, table).await.is_some_and(|expected| listed < expected)
        {
            return Err(Error::corrupt(format_args!("{problem}: it has been cut short")));
        }
        tracing::warn!(snapshot = %snapshot.id(), "{problem}");
    }
    Ok(())
}

impl Tally {
    /// The parent's files, with those that the snapshot says it added and without those that it removed.
    async fn count_from_parent(&self, list: &[ManifestFile], snapshot: &Snapshot, table: &LoadedTable) -> Option<u64> {
        let inherited = match snapshot.parent_id() {
            None => 0,
            Some(parent) => {
                let location = table.metadata().snapshot(parent)?.manifest_list()?;
                self.live_files(&read_list(table.storage(), location).await.ok()?)?
            }
        };
        let summary = snapshot.summary();
        // Iceberg Java, which alone gives its version, leaves out just the counts that are zero.
        let omits_only_zeros = *summary.operation() == Operation::Append || summary.get("iceberg-version").is_some();
        let removed = summary.count(self.removed).or(omits_only_zeros.then_some(0))?;
        // DuckDB's summary leaves out the deletion vectors that it replaces, but its manifests do not.
        let own =
            list.iter().filter(|it| it.content() == self.content && it.added_snapshot_id() == Some(snapshot.id()));
        let removed = removed.max(own.filter_map(ManifestFile::deleted_files_count).fold(0, u64::saturating_add));
        inherited.checked_add(summary.count(self.added).unwrap_or(0))?.checked_sub(removed)
    }

    /// `None` if a v1 list leaves out its counts.
    fn live_files(&self, list: &[ManifestFile]) -> Option<u64> {
        list.iter().filter(|manifest| manifest.content() == self.content).try_fold(0, |sum: u64, manifest| {
            sum.checked_add(manifest.added_files_count()?)?.checked_add(manifest.existing_files_count()?)
        })
    }
}
