//! What can be wrong among the manifests and the files of one snapshot.

use std::collections::{HashMap, HashSet};

use sastrugi_spec::manifest::{DataFile, FileContent, ManifestFile};
use sastrugi_spec::table::Snapshot;
use sastrugi_spec::{Partition, SpecId};

use super::finding::FindingKind::{Deletes, Duplicate, RowId, SequenceNumber, Summary};
use super::finding::Findings;
use super::manifest::{Digest, TOTALLED, Totals, add};

/// As much of a live entry as the checks across manifests need.
pub(super) struct Live {
    path: String,
    content: FileContent,
    rows: u64,
    first_row_id: Option<i64>,
    partition: (SpecId, Partition),
    /// Its offset, and its data file.
    vector: Option<(u64, String)>,
}

impl Live {
    pub(super) fn of(file: &DataFile) -> Self {
        Self {
            path: file.path().to_owned(),
            content: file.content(),
            rows: file.record_count(),
            first_row_id: file.first_row_id(),
            partition: (file.spec_id(), file.partition().clone()),
            vector: file.content_offset().zip(file.referenced_data_file().map(str::to_owned)),
        }
    }
}

/// `digests` lacks the manifests that could not be read, and then totals prove nothing.
pub(super) fn check_list(
    snapshot: &Snapshot,
    list: &[ManifestFile],
    digests: &HashMap<String, Digest>,
    file: &str,
    findings: &mut Findings,
) {
    let (id, mut seen) = (snapshot.id(), HashSet::new());
    let (mut live, mut added, mut is_whole) = (Totals::default(), Totals::default(), true);
    for manifest in list {
        let path = manifest.path();
        if !seen.insert(path) {
            findings.add(Duplicate, file, format_args!("it lists {path} twice"));
        }
        if manifest.sequence_number() > snapshot.sequence_number() {
            findings.add(SequenceNumber, file, format_args!("{path} is newer than snapshot {id}"));
        }
        match digests.get(path) {
            None => is_whole = false,
            Some(digest) => {
                add(&mut live, digest.live);
                add(&mut added, digest.added.filter(|(by, _)| *by == id).map(|(_, added)| added).unwrap_or_default());
            }
        }
    }
    // A tool that reads JSON numbers as floats leaves a snapshot with another id than its manifests have.
    let knows_authors = snapshot.manifest_list().is_some() && list.iter().any(|it| it.added_snapshot_id() == Some(id));
    for (prefix, totals) in [("total", live), ("added", added)].into_iter().take(1 + usize::from(knows_authors)) {
        for (name, found) in TOTALLED.into_iter().zip(totals).filter(|_| is_whole) {
            let key = format!("{prefix}-{name}");
            findings.compare(
                Summary,
                file,
                format_args!("{key} of snapshot {id}"),
                snapshot.summary().count(&key),
                found,
            );
        }
    }
}

/// `files` are all that are live in the snapshot.
pub(super) fn check_files<'a>(snapshot: &Snapshot, files: impl Iterator<Item = &'a Live>, findings: &mut Findings) {
    let (id, files): (_, Vec<_>) = (snapshot.id(), files.collect());
    let mut seen = HashSet::new();
    for file in files.iter().filter(|file| !seen.insert((&file.path, file.vector.as_ref().map(|(offset, _)| offset)))) {
        findings.add(Duplicate, &file.path, format_args!("snapshot {id} has it twice"));
    }

    let data: HashMap<_, _> =
        files.iter().filter(|it| it.content == FileContent::Data).map(|it| (&it.path, it)).collect();
    let mut vectored = HashSet::new();
    for (vector, path) in files.iter().filter_map(|file| Some((file, &file.vector.as_ref()?.1))) {
        // One whose data file is gone deletes nothing, and Iceberg Java has left such vectors behind.
        let Some(target) = data.get(path) else { continue };
        let fault = if !vectored.insert(path) {
            "two deletion vectors"
        } else if vector.partition != target.partition && vector.partition.0 == target.partition.0 {
            "a deletion vector that is filed under another partition"
        } else {
            continue;
        };
        findings.add(Deletes, path, format_args!("it has {fault} in snapshot {id}"));
    }

    let mut ranges: Vec<_> =
        data.values().filter(|file| file.rows > 0).map(|it| (it.first_row_id, it.rows, &it.path)).collect();
    ranges.sort_unstable();
    if let Some((None, _, path)) = ranges.first().filter(|_| snapshot.first_row_id().is_some()) {
        findings.add(RowId, path, format_args!("it has no row ids in snapshot {id}"));
    }
    for ((first, rows, path), (next, _, other)) in ranges.iter().zip(ranges.iter().skip(1)) {
        if first.zip(*next).is_some_and(|(first, next)| first.saturating_add_unsigned(*rows) > next) {
            findings.add(RowId, path, format_args!("its row ids overlap those of {other} in snapshot {id}"));
        }
    }
}
