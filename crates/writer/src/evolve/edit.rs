//! What the operations that change only metadata have in common.

use futures::FutureExt;
use futures::future::BoxFuture;
use sastrugi_catalog::internal::CommitFacts;
use sastrugi_catalog::{CommitWarning, Table};
use sastrugi_spec::table::{MAIN_BRANCH, TableMetadata};
use sastrugi_spec::update::{TableRequirement, TableUpdate};
use sastrugi_spec::{Error, ErrorKind, FormatVersion, Result};

use crate::commit::{Change, Proposal, commit};
use crate::operation::in_span;
use crate::uncommitted::Uncommitted;

/// An operation that is a function of the table's metadata.
pub(crate) trait Edit: Send + 'static {
    /// What it does to a table, for errors.
    const VERB: &str;

    /// The updates that make the change in this version. It is asked again for each version that it has to build on.
    fn updates(&mut self, metadata: &TableMetadata) -> Result<Vec<TableUpdate>>;
}

/// Implements `IntoFuture` for an [`Edit`] that has a field `table`.
macro_rules! awaitable {
    ($edit:ty) => {
        impl IntoFuture for $edit {
            type Output = sastrugi_spec::Result<sastrugi_catalog::Table>;
            type IntoFuture = futures::future::BoxFuture<'static, Self::Output>;

            fn into_future(self) -> Self::IntoFuture {
                $crate::evolve::edit::start(self.table.clone(), self)
            }
        }
    };
}
pub(crate) use awaitable;

pub(crate) fn start<E: Edit>(table: Table, edit: E) -> BoxFuture<'static, Result<Table>> {
    let span = tracing::info_span!("edit", verb = E::VERB, %table);
    in_span(span, E::VERB, table.clone(), async move { run(&table, edit).await })
}

pub(crate) async fn run(table: &Table, edit: impl Edit) -> Result<Table> {
    table.ensure_writable()?;
    let mut change = Editing { edit, has_applied: false, no_files: Uncommitted::new(table.storage()) };
    let base = match change.proposal(table.metadata()) {
        Ok(proposal) if !proposal.updates.is_empty() => table.clone(),
        Err(error) if table.has_history() => return Err(error),
        // Only the current version can show that there is nothing to do, or that a snapshot is missing.
        _ => table.refresh().await?,
    };
    commit(&base, change).await
}

struct Editing<E> {
    edit: E,
    /// Whether the edit made sense in an earlier version, so that a failure now is another writer's doing.
    has_applied: bool,
    no_files: Uncommitted,
}

impl<E: Edit> Editing<E> {
    fn proposal(&mut self, metadata: &TableMetadata) -> Result<Proposal> {
        let checked = self.edit.updates(metadata).and_then(|updates| metadata.apply(&updates).map(|_| updates));
        let updates = checked.map_err(|error| match error.kind() {
            ErrorKind::InvalidInput if self.has_applied => {
                error.with_kind(ErrorKind::Conflict).context("another writer has changed the table")
            }
            _ => error,
        })?;
        self.has_applied = true;
        let facts = CommitFacts { warnings: warnings(metadata, &updates), ..CommitFacts::default() };
        Ok(Proposal { requirements: requirements(metadata, &updates), updates, facts, ..Proposal::default() })
    }
}

impl<E: Edit> Change for Editing<E> {
    fn propose<'a>(&'a mut self, table: &'a Table) -> BoxFuture<'a, Result<Proposal>> {
        std::future::ready(self.proposal(table.metadata())).boxed()
    }

    fn files(&self) -> &Uncommitted {
        &self.no_files
    }
}

fn requirements(base: &TableMetadata, updates: &[TableUpdate]) -> Vec<TableRequirement> {
    let mut requirements = TableRequirement::for_updates(base, updates);
    // The schema, the spec and the order were checked against each other, and catalogs do not repeat all of the checks.
    let same_schema = TableRequirement::AssertCurrentSchemaId { current_schema_id: base.current_schema().id() };
    let uses_columns =
        |it: &TableUpdate| matches!(it, TableUpdate::SetDefaultSpec { .. } | TableUpdate::SetDefaultSortOrder { .. });
    if updates.iter().any(uses_columns) && !requirements.contains(&same_schema) {
        requirements.push(same_schema);
    }
    if updates.iter().any(|update| matches!(update, TableUpdate::SetCurrentSchema { .. })) {
        requirements.extend([
            TableRequirement::AssertDefaultSpecId { default_spec_id: base.default_spec().id() },
            TableRequirement::AssertLastAssignedPartitionId { last_assigned_partition_id: base.last_partition_id() },
            TableRequirement::AssertDefaultSortOrderId { default_sort_order_id: base.default_sort_order().id() },
        ]);
    }
    requirements
}

fn warnings(base: &TableMetadata, updates: &[TableUpdate]) -> Vec<CommitWarning> {
    let mut heads = updates.iter().filter_map(|update| match update {
        TableUpdate::SetSnapshotRef { name, reference } if name == MAIN_BRANCH => {
            base.snapshot(reference.snapshot_id())
        }
        _ => None,
    });
    let lacks_lineage = base.format_version() >= FormatVersion::V3 && heads.any(|head| head.first_row_id().is_none());
    lacks_lineage.then_some(CommitWarning::BeforeFormatUpgrade).into_iter().collect()
}

/// What the caller's names stood for when an edit was first worked out. In a later version they must mean the same.
#[derive(Clone, Debug, Default)]
pub(crate) struct Meaning<T>(Option<T>);

impl<T: PartialEq> Meaning<T> {
    pub(crate) fn confirm(&mut self, now: T, what: &str) -> Result<()> {
        match &self.0 {
            Some(first) if *first != now => {
                Err(Error::new(ErrorKind::Conflict, format_args!("another writer has changed {what} meanwhile")))
            }
            _ => {
                self.0 = Some(now);
                Ok(())
            }
        }
    }
}
