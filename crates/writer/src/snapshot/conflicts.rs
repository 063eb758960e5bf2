//! Whether the commits since a change's input was read make the change wrong.

use std::collections::{HashMap, HashSet};
use std::str::FromStr;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use sastrugi_catalog::Table;
use sastrugi_spec::expr::{BoundExpr, FileEvaluator};
use sastrugi_spec::manifest::{DataFile, EntryStatus, FileContent, ManifestContent, ManifestFile, ManifestReader};
use sastrugi_spec::table::{Operation, Snapshot, TableMetadata};
use sastrugi_spec::{Error, ErrorKind, FieldId, Partition, PartitionSpec, Result, SnapshotId, SpecId, StructType};
use sastrugi_storage::internal::compute;

use super::manifests::{MANIFESTS_IN_FLIGHT, no_such_spec, with_bytes};
use super::options::history_of;
use super::search::{Search, sole_data_file};

/// How far an operation is shielded from those that commit while it runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Isolation {
    /// It conflicts with any commit that adds or deletes rows which it may have read, or would have.
    #[default]
    Serializable,
    /// It conflicts only with commits that change the files which it changes. Rows added meanwhile stay as they are.
    Snapshot,
}

/// Reads the values of properties such as `write.delete.isolation-level`, in any case.
impl FromStr for Isolation {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.to_ascii_lowercase().as_str() {
            "serializable" => Ok(Self::Serializable),
            "snapshot" => Ok(Self::Snapshot),
            _ => Err(Error::invalid(format_args!("the isolation level is serializable or snapshot, not {text:?}"))),
        }
    }
}

/// What a change was computed from.
pub(crate) struct Reading {
    /// `None` stands for the empty table before the first snapshot.
    pub(crate) snapshot: Option<SnapshotId>,
    /// Later snapshots that it has seen as well: those of its own transaction.
    pub(crate) also_seen: HashSet<SnapshotId>,
    pub(crate) rows: RowSet,
    pub(crate) isolation: Isolation,
}

/// The rows that match a filter, and those of some partitions.
#[derive(Clone)]
pub(crate) struct RowSet {
    pub(crate) filter: BoundExpr,
    pub(crate) partitions: Partitions,
}

/// Partitions by spec, with the type that their values have.
#[derive(Clone, Default)]
pub(crate) struct Partitions(HashMap<SpecId, (StructType, HashSet<Partition>)>);

impl Partitions {
    pub(crate) fn insert(&mut self, metadata: &TableMetadata, id: SpecId, partition: Partition) -> Result<()> {
        let spec = metadata.spec(id).ok_or_else(|| no_such_spec(id))?;
        self.0.entry(id).or_insert_with(|| (metadata.partition_type(spec), HashSet::new())).1.insert(partition);
        Ok(())
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Values that have been widened since cannot be told from these.
    fn may_contain(&self, file: &DataFile, partition_type: &StructType) -> bool {
        self.0.get(&file.spec_id()).is_some_and(|(ty, all)| ty != partition_type || all.contains(file.partition()))
    }

    /// A partition of another spec can hold the same rows.
    fn may_overlap(&self, file: &DataFile, partition_type: &StructType) -> bool {
        self.0.keys().any(|spec| *spec != file.spec_id()) || self.may_contain(file, partition_type)
    }
}

/// What a change does, as far as it decides which other commits it can follow.
#[derive(Clone)]
pub(super) struct Writing {
    /// It brings no rows back, so that it does not matter if another commit has deleted some of the same.
    only_deletes: bool,
    data_sequence_number: Option<i64>,
    /// The partitions in which it deletes by position from data files that it does not name.
    unnamed: Partitions,
}

impl Writing {
    pub(super) fn new(
        metadata: &TableMetadata,
        added: &[DataFile],
        names_files: bool,
        data_sequence_number: Option<i64>,
    ) -> Result<Self> {
        let mut unnamed = Partitions::default();
        for file in added.iter().filter(|file| file.content() == FileContent::PositionDeletes) {
            if !names_files && sole_data_file(file).is_none() {
                unnamed.insert(metadata, file.spec_id(), file.partition().clone())?;
            }
        }
        // A vector hides the position deletes that it was not merged with.
        let only_deletes = added.iter().all(|file| file.content() != FileContent::Data && !file.is_deletion_vector());
        Ok(Self { only_deletes, data_sequence_number, unnamed })
    }
}

pub(super) struct Validator {
    reading: Reading,
    writing: Writing,
}

impl Validator {
    pub(super) fn new(reading: Reading, writing: Writing) -> Self {
        Self { reading, writing }
    }

    /// Checks each snapshot up to `head` that the change has not seen and no earlier attempt has checked.
    pub(super) async fn check(&mut self, table: &Table, head: Option<&Snapshot>, search: &Search) -> Result<()> {
        if head.map(Snapshot::id) == self.reading.snapshot {
            return Ok(());
        }
        let Some(rules) = self.rules(table.metadata(), search)?.map(Arc::new) else { return Ok(()) };
        let unseen = self.unseen(&*history_of(table).await?, head)?;
        let ids: Vec<_> = unseen.iter().map(Snapshot::id).collect();
        let checks: Vec<_> = unseen.into_iter().map(|it| check_snapshot(table.clone(), it, rules.clone())).collect();
        stream::iter(checks).buffered(MANIFESTS_IN_FLIGHT).try_collect::<()>().await?;
        self.reading.also_seen.extend(ids);
        Ok(())
    }

    /// `None` if no commit can conflict.
    fn rules(&self, metadata: &TableMetadata, search: &Search) -> Result<Option<Rules>> {
        let rows = &self.reading.rows;
        let mut read = (self.reading.isolation == Isolation::Serializable).then(|| rows.clone());
        read.take_if(|rows| rows.filter == BoundExpr::False && rows.partitions.is_empty());
        if let Some(RowSet { filter, .. }) = &mut read {
            // The bounds of a column that has been widened since cannot be compared with the filter's values.
            *filter = filter.rewrite(&mut |it| match metadata.find_field(it.field_id()) {
                Some(field) if field.ty() == it.ty() => it.clone().into(),
                _ => BoundExpr::True,
            });
        }
        let (mut files, mut partitions) = (HashSet::new(), Partitions::default());
        let mut removes_data = false;
        for hit in search.hits().filter(|hit| hit.content == FileContent::Data) {
            files.insert(hit.path.clone());
            partitions.insert(metadata, hit.partition.0, hit.partition.1.clone())?;
            removes_data |= hit.is_removed;
        }
        let is_exposed = read.is_some() || !files.is_empty() || !self.writing.unnamed.is_empty();
        let mut writing = self.writing.clone();
        writing.data_sequence_number.take_if(|_| !removes_data);
        Ok(is_exposed.then_some(Rules { read, files, partitions, writing }))
    }

    fn unseen(&self, history: &TableMetadata, head: Option<&Snapshot>) -> Result<Vec<Snapshot>> {
        let mut unseen = Vec::new();
        let mut reached = head.map(Snapshot::id);
        for snapshot in head.into_iter().flat_map(|head| history.ancestors(head.id())) {
            if reached == self.reading.snapshot {
                break;
            }
            if !self.reading.also_seen.contains(&snapshot.id()) {
                unseen.push(snapshot.clone());
            }
            reached = snapshot.parent_id();
            // Some writers erase the parent's id when they expire it, but then the snapshot inherits files.
            if reached.is_none() && snapshot.summary().count("total-data-files") > Some(0) {
                let added = snapshot.summary().count("added-data-files");
                reached = (added < snapshot.summary().count("total-data-files")).then(|| snapshot.id());
            }
        }
        if reached == self.reading.snapshot {
            return Ok(unseen);
        }
        let read = self.reading.snapshot.map_or("the empty table".to_owned(), |id| format!("snapshot {id}"));
        let message = format!("the branch's history no longer reaches back to {read}, which the change was made from");
        Err(Error::new(ErrorKind::Conflict, message))
    }
}

/// What another commit must have left alone.
struct Rules {
    read: Option<RowSet>,
    /// The data files that the change removes or deletes from, and their partitions.
    files: HashSet<String>,
    partitions: Partitions,
    writing: Writing,
}

/// One manifest of another commit.
struct Rival {
    id: SnapshotId,
    operation: Operation,
    spec: PartitionSpec,
    partition_type: StructType,
    filter: Option<FileEvaluator>,
}

async fn check_snapshot(table: Table, snapshot: Snapshot, rules: Arc<Rules>) -> Result<()> {
    let (id, operation) = (snapshot.id(), snapshot.summary().operation().clone());
    if operation == Operation::Append && rules.read.is_none() {
        return Ok(());
    }
    let manifests = table.manifests(&snapshot).await?;
    let own: Vec<_> = manifests.iter().filter(|it| it.added_snapshot_id().is_none_or(|by| by == id)).cloned().collect();
    for manifest in own {
        let spec_id = manifest.partition_spec_id();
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
            return Err(Error::new(ErrorKind::Conflict, message).with_file(file.file_path()));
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
        let paths = delete.metrics(FieldId::DELETE_FILE_PATH);
        let is_in_bounds = |path: &String| {
            paths.lower().is_none_or(|it| it <= path.as_bytes()) && paths.upper().is_none_or(|it| it >= path.as_bytes())
        };
        is_unnamed
            || match sole_data_file(delete) {
                Some(path) => self.files.contains(path),
                None => shares_partition && self.files.iter().any(is_in_bounds),
            }
    }
}
