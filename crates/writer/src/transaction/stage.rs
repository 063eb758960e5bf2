//! A transaction's operations, applied to a copy of the table's metadata.

use std::collections::HashSet;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use sastrugi_catalog::internal::{with_catalog, with_last_commit};
use sastrugi_catalog::{LoadedTable, Table};
use sastrugi_spec::table::TableMetadata;
use sastrugi_spec::{Error, Result, SnapshotId};

use super::catalog::StagingCatalog;
use super::replay::Step;
use crate::commit::Change;
use crate::uncommitted::Uncommitted;

pub(crate) struct Stage {
    base: Table,
    /// Held while a change is built, so that operations which run at the same time are staged one after another.
    turn: futures::lock::Mutex<()>,
    state: Mutex<State>,
}

struct State {
    metadata: Arc<TableMetadata>,
    /// `None` once the transaction has ended.
    staged: Option<Staged>,
}

pub(super) struct Staged {
    pub(super) steps: Vec<Step>,
    pub(super) files: Uncommitted,
    /// The snapshot that has the commit key of an operation which was skipped.
    pub(super) skipped: Option<SnapshotId>,
}

impl Stage {
    pub(super) fn new(base: Table) -> Arc<Self> {
        let staged = Staged { steps: Vec::new(), files: Uncommitted::new(base.storage()), skipped: None };
        let state = State { metadata: base.metadata().clone(), staged: Some(staged) };
        Arc::new(Self { base, turn: futures::lock::Mutex::new(()), state: Mutex::new(state) })
    }

    /// The stage that takes the commits to `table`, if it is a transaction's.
    pub(crate) fn of(table: &Table) -> Option<Arc<Self>> {
        table.loaded().attachment()
    }

    pub(super) fn base(&self) -> &Table {
        &self.base
    }

    pub(super) fn table(self: &Arc<Self>) -> Table {
        let loaded = LoadedTable::new(self.state().metadata.clone(), self.base.storage().clone())
            .with_scan_planning(self.base.loaded().scan_planning())
            .with_attachment(self.clone());
        with_catalog(&self.base, Arc::new(StagingCatalog(self.clone())), loaded)
    }

    /// Splits the line of `read` into its newest snapshot that is in the catalog, and the staged ones that follow.
    /// Other writers' commits will come between the two, so validations must start from the first.
    pub(crate) fn committed_part(&self, read: Option<SnapshotId>) -> (Option<SnapshotId>, HashSet<SnapshotId>) {
        let (metadata, mut committed, mut staged) = (self.state().metadata.clone(), read, HashSet::new());
        let line = read.into_iter().flat_map(|id| metadata.ancestors(id));
        for snapshot in line.take_while(|snapshot| self.base.metadata().snapshot(snapshot.id()).is_none()) {
            staged.insert(snapshot.id());
            committed = snapshot.parent_id();
        }
        (committed, staged)
    }

    /// Builds `change` on the staged table and takes over its files, or removes them if it fails.
    pub(crate) async fn push(self: &Arc<Self>, change: Box<dyn Change>) -> Result<Table> {
        // The turn lasts through the clean-up, which would otherwise take the files that the commit writes next.
        let _turn = self.turn.lock().await;
        let files = change.files().clone();
        let outcome = self.apply(change).await;
        files.remove().await;
        outcome
    }

    async fn apply(self: &Arc<Self>, mut change: Box<dyn Change>) -> Result<Table> {
        self.ensure_open()?;
        let before = self.table();
        let proposal = change.propose(&before).await?;
        let after = before.metadata().apply(&proposal.updates)?;
        change.landed(&before);
        {
            let state = &mut *self.state();
            let staged = state.staged.as_mut().ok_or_else(ended)?;
            let needed = change.files().spare(proposal.files.iter().map(String::as_str));
            if proposal.updates.is_empty() {
                staged.skipped = proposal.facts.snapshot_id.or(staged.skipped);
            } else {
                staged.files.track(needed);
                staged.steps.push(Step::new(change, &proposal, self.base.metadata(), before.metadata()));
                state.metadata = Arc::new(after);
            }
        }
        Ok(with_last_commit(self.table(), proposal.facts))
    }

    pub(super) fn ensure_open(&self) -> Result<()> {
        self.state().staged.as_ref().map(drop).ok_or_else(ended)
    }

    /// Ends the staging, once a change that is being built is in.
    pub(super) async fn finish(&self) -> Result<Staged> {
        let _turn = self.turn.lock().await;
        self.state().staged.take().ok_or_else(ended)
    }

    pub(super) fn abandon(&self) {
        // A caller's hook is dropped with its step, which must not happen under the lock.
        let staged = self.state().staged.take();
        drop(staged);
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn ended() -> Error {
    Error::invalid("the table belongs to a transaction that has ended")
}

impl fmt::Debug for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Stage").field(&self.base).finish()
    }
}
