//! Judging one commit of another writer by its manifests.

use std::collections::BTreeSet;
use std::ops::Bound;
use std::sync::Arc;

use sastrugi_catalog::Table;
use sastrugi_spec::expr::FileEvaluator;
use sastrugi_spec::manifest::{DataFile, EntryStatus, FileContent, ManifestContent, ManifestFile, ManifestReader};
use sastrugi_spec::table::{Operation, Snapshot};
use sastrugi_spec::{Error, ErrorKind, FieldId, PartitionSpec, Result, SnapshotId, StructType};
use sastrugi_storage::internal::compute;

use super::manifests::{no_such_spec, with_bytes};
use super::reach::{Partitions, RowSet, Writing};
use super::search::sole_data_file;

/// What another commit must have left alone.
pub(super) struct Rules {
    pub(super) read: Option<RowSet>,
    /// The data files that the change removes or deletes from, and their partitions.
    pub(super) files: BTreeSet<String>,
    pub(super) partitions: Partitions,
    pub(super) writing: Writing,
}

/// One manifest of another commit.
struct Rival {
    id: SnapshotId,
    operation: Operation,
    spec: PartitionSpec,
    partition_type: StructType,
    filter: Option<FileEvaluator>,
}

pub(super) async fn check_snapshot(table: Table, snapshot: Snapshot, rules: Arc<Rules>) -> Result<()> {
    let (id, operation) = (snapshot.id(), snapshot.summary().operation().clone());
    if operation == Operation::Append && rules.read.is_none() {
        return Ok(());
    }
    let manifests = table.manifests(&snapshot).await?;
    let own: Vec<_> = manifests.iter().filter(|it| it.added_snapshot_id().is_none_or(|by| by == id)).cloned().collect();
    for manifest in own {
        let spec_id = manifest.spec_id();
        let spec = table.metadata().spec(spec_id).ok_or_else(|| no_such_spec(spec_id))?.clone();
        let filter = rules.read.as_ref().map(|rows| FileEvaluator::new(&rows.filter, &spec));
        let partition_type = table.metadata().partition_type(&spec);
        let rival = Rival { id, operation: operation.clone(), spec, partition_type, filter };
        if rules.may_concern(&rival, &manifest) {
            let ((manifest, bytes), rules) = (with_bytes(table.clone(), manifest).await?, rules.clone());
            compute(move || rules.check_manifest(&rival, &manifest, &bytes)).await?;
        }
    }
    Ok(())
}

impl Rules {
    fn may_concern(&self, rival: &Rival, manifest: &ManifestFile) -> bool {
        let is_idle = manifest.added_files_count() == Some(0) && manifest.deleted_files_count() == Some(0);
        !is_idle
            && (manifest.content() != ManifestContent::Data
                || !self.writing.unnamed.is_empty()
                || self.read.as_ref().is_some_and(|rows| !rows.partitions.is_empty())
                || rival.filter.as_ref().is_some_and(|filter| filter.manifest_might_match(manifest)))
    }

    fn check_manifest(&self, rival: &Rival, manifest: &ManifestFile, bytes: &[u8]) -> Result<()> {
        for entry in ManifestReader::new(manifest, &rival.partition_type, bytes)?.entries()? {
            let file = entry.data_file();
            let was_read = || rival.operation != Operation::Replace && self.may_have_read(rival, file);
            let offence = match (entry.status(), file.content()) {
                _ if entry.snapshot_id() != rival.id => continue,
                (EntryStatus::Added, FileContent::Data) if was_read() => "added rows that the change would have read",
                (EntryStatus::Added, FileContent::Data) => continue,
                (EntryStatus::Deleted, FileContent::Data) if was_read() => "removed rows that the change has read",
                (EntryStatus::Deleted, FileContent::Data)
                    if self.writing.unnamed.may_contain(file, &rival.partition_type) =>
                {
                    "removed a data file that the change may delete from"
                }
                (EntryStatus::Added, _) if self.collides(rival, file, entry.sequence_number()) => {
                    "deleted rows from a data file that the change touches"
                }
                (EntryStatus::Added, _) if was_read() => "deleted rows that the change may have read",
                _ => continue,
            };
            let message = format!("snapshot {} has {offence}", rival.id);
            return Err(Error::new(ErrorKind::Conflict, message).with_file(file.path()));
        }
        Ok(())
    }

    fn may_have_read(&self, rival: &Rival, file: &DataFile) -> bool {
        rival.filter.as_ref().is_some_and(|filter| filter.might_match(file))
            || self.read.as_ref().is_some_and(|rows| rows.partitions.may_overlap(file, &rival.partition_type))
    }

    /// Whether the new delete file `delete` may apply to rows that the change copies, updates or deletes too.
    fn collides(&self, rival: &Rival, delete: &DataFile, sequence_number: i64) -> bool {
        let both_only_delete = self.writing.only_deletes && rival.operation == Operation::Delete;
        if both_only_delete || rival.operation == Operation::Replace {
            return false;
        }
        let is_unnamed = self.writing.unnamed.may_contain(delete, &rival.partition_type);
        let shares_partition = self.partitions.may_contain(delete, &rival.partition_type);
        if delete.content() == FileContent::EqualityDeletes {
            let applies_to_copies = self.writing.data_sequence_number.is_some_and(|ours| ours < sequence_number);
            let is_global =
                rival.spec.is_unpartitioned() && !(self.files.is_empty() && self.writing.unnamed.is_empty());
            return !applies_to_copies && (is_global || is_unnamed || shares_partition);
        }
        is_unnamed
            || match sole_data_file(delete) {
                Some(path) => self.files.contains(path),
                None => shares_partition && self.has_file_within_bounds_of(delete),
            }
    }

    fn has_file_within_bounds_of(&self, delete: &DataFile) -> bool {
        let paths = delete.metrics(FieldId::DELETE_FILE_PATH);
        let lower = paths.lower_bound().and_then(|lower| str::from_utf8(lower).ok()).unwrap_or_default();
        let first = self.files.range::<str, _>((Bound::Included(lower), Bound::Unbounded)).next();
        first.is_some_and(|path| paths.upper_bound().is_none_or(|upper| upper >= path.as_bytes()))
    }
}
