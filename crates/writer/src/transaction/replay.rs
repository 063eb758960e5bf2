//! Building a transaction's operations again, on the table as it is, into one request.

use std::collections::HashSet;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use sastrugi_catalog::internal::{CommitFacts, with_loaded};
use sastrugi_catalog::{LoadedTable, Table};
use sastrugi_spec::table::{RefKind, Snapshot, SnapshotRef, TableMetadata};
use sastrugi_spec::update::{TableRequirement, TableUpdate};
use sastrugi_spec::{ColumnPath, Error, ErrorKind, FieldId, PartitionSpec, Result, SnapshotId, SortOrder, Type};

use super::stage::Staged;
use crate::commit::{Change, Proposal};
use crate::uncommitted::Uncommitted;

/// The entry of a snapshot's summary that holds its transaction's commit key.
const TRANSACTION_KEY: &str = "sastrugi.transaction-key";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Start {
    Existing,
    /// The commit creates the table.
    Staged,
}

/// One operation, and the ids that its files hold although the transaction alone has given them out.
pub(super) struct Step {
    change: Box<dyn Change>,
    /// Nested types are left out, since their own fields are listed.
    columns: Vec<(FieldId, Option<ColumnPath>, Option<Type>)>,
    specs: Vec<PartitionSpec>,
    sort_orders: Vec<SortOrder>,
}

impl Step {
    pub(super) fn new(change: Box<dyn Change>, made: &Proposal, base: &TableMetadata, staged: &TableMetadata) -> Self {
        let mut step = Self { change, columns: Vec::new(), specs: Vec::new(), sort_orders: Vec::new() };
        if made.updates.iter().any(|update| matches!(update, TableUpdate::AddSnapshot { .. })) {
            let ids = staged.current_schema().all_fields().map(|field| field.id());
            step.columns = ids.filter(|id| *id > base.last_column_id()).map(|id| column(staged, id)).collect();
            step.specs = staged.specs().iter().filter(|spec| base.spec(spec.id()).is_none()).cloned().collect();
            let orders = staged.sort_orders().iter();
            step.sort_orders = orders.filter(|order| base.sort_order(order.id()).is_none()).cloned().collect();
        }
        step
    }

    fn check_ids(&self, table: &TableMetadata) -> Result<()> {
        let taken = if let Some((id, ..)) = self.columns.iter().find(|then| **then != column(table, then.0)) {
            format!("the column id {id}")
        } else if let Some(spec) = self.specs.iter().find(|spec| table.spec(spec.id()) != Some(spec)) {
            format!("the partition spec id {}", spec.id())
        } else if let Some(order) = self.sort_orders.iter().find(|order| table.sort_order(order.id()) != Some(order)) {
            format!("the sort order id {}", order.id())
        } else {
            return Ok(());
        };
        let message = format!("another commit has taken {taken}, which the transaction's files were written with");
        Err(Error::new(ErrorKind::Conflict, message))
    }
}

fn column(table: &TableMetadata, id: FieldId) -> (FieldId, Option<ColumnPath>, Option<Type>) {
    let schema = table.current_schema();
    (id, schema.path(id), schema.field(id).map(|field| field.ty()).filter(|ty| !ty.is_nested()).cloned())
}

pub(super) struct Replay {
    staged: Staged,
    start: Start,
    commit_key: Option<String>,
}

impl Replay {
    pub(super) fn new(staged: Staged, start: Start, commit_key: Option<String>) -> Self {
        Self { staged, start, commit_key }
    }

    /// This runs for the first attempt too, which gives the snapshots the time of the commit.
    async fn build(&mut self, base: &Table) -> Result<Proposal> {
        if let Some(earlier) = self.commit_key.as_ref().and_then(|key| find_key(base.metadata(), key)) {
            return Ok(self.skip(base, earlier).await);
        }
        let (mut whole, mut skipped, mut table) = (Proposal::default(), self.staged.skipped, base.clone());
        for step in &mut self.staged.steps {
            step.check_ids(table.metadata())?;
            let part = step.change.propose(&table).await;
            self.staged.files.take_over(step.change.files());
            let Proposal { requirements, updates, files, facts } = part?;
            let next = Arc::new(table.metadata().apply(&updates)?);
            table = with_loaded(base, LoadedTable::new(next, base.storage().clone()));
            step.change.landed(&table);
            whole.requirements.extend(requirements.into_iter().map(|it| as_of(it, base.metadata())));
            whole.updates.extend(updates);
            if facts.was_skipped {
                self.staged.files.spare(files.iter().map(String::as_str));
                skipped = facts.snapshot_id;
            } else {
                whole.files.extend(files);
                add_up(&mut whole.facts, &facts);
            }
        }
        if let Some(earlier) = skipped.filter(|_| whole.facts.snapshot_id.is_none()) {
            whole.facts = CommitFacts::skipped(earlier);
        }
        if let Some(key) = &self.commit_key {
            stamp(&mut whole.updates, key);
        }

        if self.start == Start::Staged {
            whole.requirements = vec![TableRequirement::AssertCreate];
            whole.updates.splice(..0, base.metadata().creation_updates());
        } else {
            whole.requirements.extend(TableRequirement::for_updates(base.metadata(), &whole.updates));
            let mut seen = HashSet::new();
            whole.requirements.retain(|requirement| seen.insert(requirement.clone()));
        }
        Ok(whole)
    }

    /// Commits nothing. A caller may have given files that the earlier commit holds, and those must stay.
    async fn skip(&mut self, table: &Table, earlier: SnapshotId) -> Proposal {
        let own: Vec<_> = table.metadata().ancestors(earlier).take(self.staged.steps.len()).cloned().collect();
        let files = crate::snapshot::files_to_spare(table, own, self.staged.files.tracked()).await;
        Proposal { files, facts: CommitFacts::skipped(earlier), ..Proposal::default() }
    }
}

impl Change for Replay {
    fn propose<'a>(&'a mut self, table: &'a Table) -> BoxFuture<'a, Result<Proposal>> {
        self.build(table).boxed()
    }

    fn files(&self) -> &Uncommitted {
        &self.staged.files
    }
}

fn add_up(sum: &mut CommitFacts, part: &CommitFacts) {
    sum.snapshot_id = part.snapshot_id.or(sum.snapshot_id);
    sum.rows_added = sum.rows_added.saturating_add(part.rows_added);
    sum.rows_removed = sum.rows_removed.saturating_add(part.rows_removed);
    sum.rows_updated = sum.rows_updated.saturating_add(part.rows_updated);
    sum.files_added = sum.files_added.saturating_add(part.files_added);
    sum.files_removed = sum.files_removed.saturating_add(part.files_removed);
}

/// A catalog checks every requirement before it applies any update, so each must name the value at the start.
fn as_of(requirement: TableRequirement, base: &TableMetadata) -> TableRequirement {
    use TableRequirement as R;
    match requirement {
        R::AssertRefSnapshotId { name, .. } => {
            R::AssertRefSnapshotId { snapshot_id: base.refs().get(&name).map(SnapshotRef::snapshot_id), name }
        }
        R::AssertLastAssignedFieldId { .. } => {
            R::AssertLastAssignedFieldId { last_assigned_field_id: base.last_column_id() }
        }
        R::AssertCurrentSchemaId { .. } => R::AssertCurrentSchemaId { current_schema_id: base.current_schema().id() },
        R::AssertLastAssignedPartitionId { .. } => {
            R::AssertLastAssignedPartitionId { last_assigned_partition_id: base.last_partition_id() }
        }
        R::AssertDefaultSpecId { .. } => R::AssertDefaultSpecId { default_spec_id: base.default_spec().id() },
        R::AssertDefaultSortOrderId { .. } => {
            R::AssertDefaultSortOrderId { default_sort_order_id: base.default_sort_order().id() }
        }
        // An old table has no uuid until its first commit, which may be a staged one.
        R::AssertTableUuid { .. } if base.uuid().is_none() => {
            R::AssertCurrentSchemaId { current_schema_id: base.current_schema().id() }
        }
        other => other,
    }
}

pub(super) fn find_key(table: &TableMetadata, key: &str) -> Option<SnapshotId> {
    let branches = table.refs().values().filter(|reference| reference.kind() == RefKind::Branch);
    let mut history = branches.flat_map(|branch| table.ancestors(branch.snapshot_id()));
    history.find(|snapshot| snapshot.summary().get(TRANSACTION_KEY) == Some(key)).map(Snapshot::id)
}

fn stamp(updates: &mut [TableUpdate], key: &str) {
    for update in updates.iter_mut().rev() {
        if let TableUpdate::AddSnapshot { snapshot } = update {
            let summary = snapshot.summary().clone().with_properties([(TRANSACTION_KEY, key)]);
            return *snapshot = snapshot.with_summary(summary);
        }
    }
}
