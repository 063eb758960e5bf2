//! One table's part in a commit.

use futures::future::join_all;
use sastrugi_catalog::internal::{CommitFacts, with_last_commit, with_loaded};
use sastrugi_catalog::{CommitRequest, LoadedTable, Table};
use sastrugi_spec::internal::check_against_expiry;
use sastrugi_spec::table::{Snapshot, TableMetadata};
use sastrugi_spec::update::{TableRequirement, TableUpdate};
use sastrugi_spec::{Error, ErrorKind, Result};

use super::attempts::Finding;
use super::gap::{search_log, seems_absent};
use super::trace::{Trace, trace};
use super::{Change, Proposal};

pub(super) struct Party {
    change: Box<dyn Change>,
    /// The version that the proposal was built on.
    base: Table,
    /// The newest version that is known.
    current: Table,
    proposal: Proposal,
    /// The files that are safe from clean-up only while the request may have been applied.
    spared: Vec<String>,
}

impl Party {
    pub(super) fn new(table: Table, change: Box<dyn Change>) -> Self {
        Self { change, base: table.clone(), current: table, proposal: Proposal::default(), spared: Vec::new() }
    }

    /// A version can be so old that its head has expired, files and all. The newest one is used then.
    pub(super) async fn propose(&mut self) -> Result<()> {
        let outcome = self.propose_on_current().await;
        if outcome.as_ref().is_err_and(|error| error.kind() == ErrorKind::NotFound && error.file().is_some())
            && let Ok(newest) = self.base.refresh().await
            && self.base.metadata().refs().values().any(|head| newest.metadata().snapshot(head.snapshot_id()).is_none())
        {
            self.current = newest;
            return self.propose_on_current().await;
        }
        outcome
    }

    async fn propose_on_current(&mut self) -> Result<()> {
        self.base = self.current.clone();
        self.proposal = self.change.propose(&self.base).await?;
        Ok(())
    }

    pub(super) fn has_updates(&self) -> bool {
        !self.proposal.updates.is_empty()
    }

    fn creates_table(&self) -> bool {
        self.proposal.requirements.contains(&TableRequirement::AssertCreate)
    }

    pub(super) fn spare_files(&mut self) {
        self.spared = self.change.files().spare(self.proposal.files.iter().map(String::as_str));
        // A skipped change names files that are in the table already.
        if !self.has_updates() {
            self.keep_files_for_good();
        }
    }

    /// The spared files are never tracked again, whatever later attempts show.
    pub(super) fn keep_files_for_good(&mut self) {
        self.spared.clear();
    }

    pub(super) fn reclaim_files(&mut self) {
        self.change.files().track(std::mem::take(&mut self.spared));
    }

    pub(super) async fn remove_unused_files(&mut self) {
        let files = self.change.files().clone();
        files.remove().await;
    }

    /// Loads the table and looks for the last request's effect. An error says how the table is gone, or
    /// why it cannot be read.
    pub(super) async fn reload(&mut self) -> Result<Finding> {
        let reloaded = match self.base.catalog().zip(self.base.name()).filter(|_| self.creates_table()) {
            Some((catalog, name)) => catalog.load_table(name).await.map(|loaded| with_loaded(&self.base, loaded)),
            None => self.base.refresh().await,
        };
        match reloaded {
            Ok(table) if self.creates_table() && !self.is_our_creation(table.metadata()) => {
                Err(Error::new(ErrorKind::AlreadyExists, "another writer has created the table"))
            }
            Ok(table) => {
                self.current = table;
                if self.creates_table() { Ok(Finding::Applied) } else { self.examine().await }
            }
            Err(error) if error.kind() == ErrorKind::NotFound && self.creates_table() => Ok(Finding::Unchanged),
            Err(error) => Err(error),
        }
    }

    /// A catalog may give the table a uuid of its own, and then only a snapshot shows whose it is.
    fn is_our_creation(&self, found: &TableMetadata) -> bool {
        found.uuid() == self.base.metadata().uuid()
            || self.proposal.facts.snapshot_id.is_some_and(|ours| found.snapshot(ours).is_some())
    }

    fn first_snapshot(&self) -> Option<&Snapshot> {
        self.proposal.updates.iter().find_map(|update| match update {
            TableUpdate::AddSnapshot { snapshot } => Some(snapshot),
            _ => None,
        })
    }

    /// The future holds no reference to the change, which is not `Sync`.
    fn examine(&self) -> impl Future<Output = Result<Finding>> {
        let (base, current, ours) = (&self.base, &self.current, self.first_snapshot());
        let (before, now, Proposal { requirements, updates, .. }) =
            (base.metadata(), current.metadata(), &self.proposal);
        let counters = |it: &TableMetadata| (it.format_version(), it.last_sequence_number(), it.next_row_id());
        let is_valid_on = move |version: &TableMetadata| {
            requirements.iter().all(|requirement| requirement.check(Some(version)).is_ok())
                && check_against_expiry(updates, before, version).is_ok()
                && (ours.is_none() || counters(before) == counters(version))
        };
        async move {
            let is_valid = is_valid_on(now);
            Ok(match (trace(updates, before, now), ours) {
                (Trace::Present, Some(_)) => Finding::Applied,
                (Trace::Present, None) => Finding::Lookalike,
                _ if is_valid && base.metadata_location() == current.metadata_location() => Finding::Unchanged,
                _ if is_valid && now.apply(updates).is_err() => Finding::Unfit,
                _ if is_valid => Finding::StillValid,
                (Trace::Absent, _) => Finding::Overtaken,
                // Built again, it could be refused for what it did itself.
                (Trace::Partial, _) => Finding::Untraceable,
                // Making such a change a second time adds nothing to the first.
                (Trace::CannotTell, None) => Finding::Unproven,
                (Trace::CannotTell, Some(ours)) => match search_log(ours.id(), base, current, is_valid_on).await? {
                    Trace::Present => Finding::Applied,
                    Trace::Absent => Finding::Overtaken,
                    _ if seems_absent(ours, before, now) => Finding::Unproven,
                    _ => Finding::Untraceable,
                },
            })
        }
    }

    /// How a user can recognise the change, should its outcome be unknown.
    pub(super) fn describe(&self) -> String {
        match self.proposal.facts.snapshot_id {
            Some(id) => format!("snapshot {id} in {}", self.base),
            None => format!("the change in {}", self.base),
        }
    }

    pub(super) fn into_table(mut self, attempts: u32) -> Table {
        self.change.landed(&self.current);
        with_last_commit(self.current, CommitFacts { attempts, ..self.proposal.facts })
    }

    fn request(&self) -> Option<CommitRequest> {
        let (requirements, updates) = (self.proposal.requirements.clone(), self.proposal.updates.clone());
        Some(CommitRequest::new(self.base.name()?.clone(), requirements, updates).with_base(self.base.loaded().clone()))
    }

    /// Finds the version that a commit to several tables made, which its reply does not give. This cannot fail.
    pub(super) async fn catch_up(&mut self) {
        if !matches!(self.reload().await, Ok(Finding::Applied | Finding::Lookalike))
            && let Ok(metadata) = self.base.metadata().apply(&self.proposal.updates)
        {
            self.current = with_loaded(&self.base, LoadedTable::new(metadata, self.base.storage().clone()));
        }
    }
}

/// Sends the proposals that have updates as one request.
pub(super) async fn send(parties: &mut [Party]) -> Result<()> {
    let mut senders: Vec<&mut Party> = parties.iter_mut().filter(|party| party.has_updates()).collect();
    if let [only] = senders.as_mut_slice() {
        only.current = only.base.commit(only.proposal.requirements.clone(), only.proposal.updates.clone()).await?;
    } else if let Some(catalog) = senders.first().and_then(|party| party.base.catalog()).cloned() {
        let requests = senders.iter().filter_map(|party| party.request()).collect();
        catalog.commit_tables(requests).await?;
        join_all(senders.into_iter().map(Party::catch_up)).await;
    }
    Ok(())
}
