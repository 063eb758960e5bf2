//! Moving a branch forward or back along its history.

use sastrugi_catalog::Table;
use sastrugi_spec::table::{MAIN_BRANCH, Revision, SnapshotRef, TableMetadata};
use sastrugi_spec::update::TableUpdate;
use sastrugi_spec::{Error, Result, SnapshotId};

use super::{branch, descends_from};
use crate::evolve::edit::{Edit, Meaning, awaitable};

/// Moves a branch forward to a snapshot that descends from its head. It runs when awaited, and gives the next [`Table`].
///
/// This publishes what was written to another branch, as far as the caller's version of the table shows it: commits
/// that reach that branch later stay there. A missing branch is made. [`UpdateRefs`](crate::UpdateRefs) has an example.
///
/// # Errors
/// [`InvalidInput`](sastrugi_spec::ErrorKind::InvalidInput) if the branch has commits that the target lacks, and
/// [`Conflict`](sastrugi_spec::ErrorKind::Conflict) if it got them meanwhile. A [`CherryPick`](crate::CherryPick)
/// may still be possible.
#[derive(Clone, Debug)]
#[must_use = "the branch moves only when this is awaited"]
pub struct FastForward {
    table: Table,
    branch: String,
    to: Revision,
}

impl FastForward {
    /// Moves `branch` to `to`.
    pub fn new(table: &Table, branch: impl Into<String>, to: impl Into<Revision>) -> Self {
        Self { table: table.clone(), branch: branch.into(), to: to.into() }
    }
}

impl Edit for FastForward {
    const VERB: &str = "fast-forward";

    fn updates(&mut self, metadata: &TableMetadata) -> Result<Vec<TableUpdate>> {
        let target = self.to.resolve(self.table.metadata()).or_else(|_| self.to.resolve(metadata))?.id();
        let reference = branch(metadata, &self.branch)?;
        if reference.is_some_and(|head| !descends_from(metadata, target, head.snapshot_id())) {
            let name = &self.branch;
            return Err(Error::invalid(format_args!("{name:?} has commits that snapshot {target} does not")));
        }
        Ok(moved(&self.branch, reference, target))
    }
}

awaitable!(FastForward);

/// Moves a branch back to one of its ancestors. It runs when awaited, and gives the next [`Table`].
///
/// Only rows go back: the schema, the partition spec and the format version stay as they are. The snapshots that are
/// left behind can be read until they expire. [`UpdateRefs`](crate::UpdateRefs) has an example.
///
/// If `main` goes back to before the table's upgrade to format 3, the result's [`last_commit`](Table::last_commit)
/// has the warning [`BeforeFormatUpgrade`](sastrugi_catalog::CommitWarning::BeforeFormatUpgrade).
///
/// # Errors
/// - [`InvalidInput`](sastrugi_spec::ErrorKind::InvalidInput) if the snapshot is no ancestor of the branch's head.
///   [`UpdateRefs::replace_branch`](crate::UpdateRefs::replace_branch) goes anywhere.
/// - [`Conflict`](sastrugi_spec::ErrorKind::Conflict) if another writer has committed to the branch, since that commit
///   would be undone unseen.
#[derive(Clone, Debug)]
#[must_use = "the branch moves only when this is awaited"]
pub struct Rollback {
    table: Table,
    branch: String,
    to: Revision,
    head: Meaning<SnapshotId>,
}

impl Rollback {
    /// Moves `main` back to `to`. A time stands for the latest ancestor that is no younger.
    pub fn new(table: &Table, to: impl Into<Revision>) -> Self {
        Self { table: table.clone(), branch: MAIN_BRANCH.to_owned(), to: to.into(), head: Meaning::default() }
    }

    /// Moves this branch instead of `main`.
    pub fn branch(self, name: impl Into<String>) -> Self {
        Self { branch: name.into(), ..self }
    }
}

impl Edit for Rollback {
    const VERB: &str = "roll back";

    fn updates(&mut self, metadata: &TableMetadata) -> Result<Vec<TableUpdate>> {
        let name = &self.branch;
        let missing = || Error::not_found(format_args!("the table has no branch {name:?}"));
        let reference = branch(metadata, name)?.ok_or_else(missing)?;
        self.head.confirm(branch(self.table.metadata(), name)?.ok_or_else(missing)?.snapshot_id(), "the branch")?;
        self.head.confirm(reference.snapshot_id(), "the branch")?;
        let mut history = metadata.ancestors(reference.snapshot_id());
        let target = match &self.to {
            Revision::AsOfMs(time) => history.find(|snapshot| snapshot.timestamp_ms() <= *time),
            other => other.resolve(metadata).map(|wanted| history.find(|snapshot| snapshot.id() == wanted.id()))?,
        };
        let target =
            target.ok_or_else(|| Error::invalid(format_args!("the history of {name:?} has no {}", self.to)))?;
        Ok(moved(name, Some(reference), target.id()))
    }
}

awaitable!(Rollback);

fn moved(name: &str, old: Option<&SnapshotRef>, target: SnapshotId) -> Vec<TableUpdate> {
    let reference = old.map_or(SnapshotRef::branch(target), |old| old.clone().with_snapshot_id(target));
    let update = (old != Some(&reference)).then(|| TableUpdate::SetSnapshotRef { name: name.to_owned(), reference });
    update.into_iter().collect()
}
