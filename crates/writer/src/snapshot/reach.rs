//! What a change has read and what it writes, as far as other commits could get in its way.

use std::collections::{HashMap, HashSet};
use std::str::FromStr;

use sastrugi_spec::expr::BoundExpr;
use sastrugi_spec::manifest::{DataFile, FileContent};
use sastrugi_spec::table::TableMetadata;
use sastrugi_spec::{Error, Partition, Result, SnapshotId, SpecId, StructType};

use super::manifests::no_such_spec;
use super::search::sole_data_file;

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
    pub(super) fn may_contain(&self, file: &DataFile, partition_type: &StructType) -> bool {
        self.0.get(&file.spec_id()).is_some_and(|(ty, all)| ty != partition_type || all.contains(file.partition()))
    }

    /// A partition of another spec can hold the same rows.
    pub(super) fn may_overlap(&self, file: &DataFile, partition_type: &StructType) -> bool {
        self.0.keys().any(|spec| *spec != file.spec_id()) || self.may_contain(file, partition_type)
    }
}

/// What a change does, as far as it decides which other commits it can follow.
#[derive(Clone)]
pub(super) struct Writing {
    /// It brings no rows back, so that it does not matter if another commit has deleted some of the same.
    pub(super) only_deletes: bool,
    pub(super) data_sequence_number: Option<i64>,
    /// The partitions in which it deletes by position from data files that it does not name.
    pub(super) unnamed: Partitions,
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
