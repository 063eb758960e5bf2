//! Carrying a plan out on a transaction's table.

use std::sync::Arc;

use sastrugi_catalog::Table;
use sastrugi_spec::table::{Operation, Snapshot};
use sastrugi_spec::update::{TableRequirement, TableUpdate};
use sastrugi_spec::{Error, ErrorKind, Result, SnapshotId};
use sastrugi_writer::internal::set_vector;
use sastrugi_writer::{ChangeFiles, PositionDeleteWriter};

use super::plan::{DeleteFiles, Head, Plan};
use crate::Progress;
use crate::action::branches;

pub(super) async fn apply(plan: &Plan, mut staged: Table, progress: &Progress) -> Result<Table> {
    if let Some(raise) = &plan.raise {
        staged = staged.commit(Vec::new(), vec![raise.clone()]).await?;
    }
    progress.begin("writing snapshots", plan.heads.len());
    for head in &plan.heads {
        staged = add_snapshot(&staged, head).await?;
        if !head.followers.is_empty() {
            staged = move_followers(&staged, head).await?;
        }
        progress.advance();
    }
    Ok(staged)
}

async fn add_snapshot(staged: &Table, head: &Head) -> Result<Table> {
    let mut writer = PositionDeleteWriter::new(staged);
    head.vectors.iter().for_each(|(task, positions)| set_vector(&mut writer, task, positions.clone()));
    let (vectors, _) = writer.finish().await?.into_parts();
    let old = &head.deletes.by_position;
    let premises = Arc::new(Premises {
        branches: branches(staged.metadata()),
        branch: head.branch.clone(),
        shared_head: head.id.filter(|_| !head.followers.is_empty()),
        delete_files: old.keys().cloned().collect(),
    });
    ChangeFiles::new(staged)
        .branch(&head.branch)
        .operation(if old.is_empty() { Operation::Append } else { Operation::Replace })
        .add(vectors)
        .with_fresh_files()
        .remove(old.values())
        .before_attempt(move |table| premises.clone().check(table))
        .await
}

async fn move_followers(staged: &Table, head: &Head) -> Result<Table> {
    let refs = staged.metadata().refs();
    let moved = |name: &String| {
        let reference = refs.get(name)?.clone().with_snapshot_id(refs.get(&head.branch)?.snapshot_id());
        Some(TableUpdate::SetSnapshotRef { name: name.clone(), reference })
    };
    let updates: Vec<_> = head.followers.iter().filter_map(moved).collect();
    let unmoved = |name: &String| TableRequirement::AssertRefSnapshotId { name: name.clone(), snapshot_id: head.id };
    staged.commit(head.followers.iter().map(unmoved).collect(), updates).await
}

/// What a snapshot was planned from, beyond the files that the writer watches by itself.
struct Premises {
    branches: Vec<String>,
    branch: String,
    /// Followers must not gain the rows that another writer has added to this branch alone.
    shared_head: Option<SnapshotId>,
    /// Sorted. One more would be left behind, or be hidden by a vector that lacks its rows.
    delete_files: Vec<String>,
}

impl Premises {
    async fn check(self: Arc<Self>, table: Table) -> Result<()> {
        let head = table.metadata().snapshot_by_ref(&self.branch);
        let change = if branches(table.metadata()) != self.branches {
            "made or dropped a branch".to_owned()
        } else if self.shared_head.is_some_and(|id| Some(id) != head.map(Snapshot::id)) {
            format!("moved the branch {:?}", self.branch)
        } else if !DeleteFiles::of(&table, head).await?.by_position.keys().eq(&self.delete_files) {
            format!("changed the position deletes of {:?}", self.branch)
        } else {
            return Ok(());
        };
        Err(Error::new(ErrorKind::Conflict, format_args!("another writer has {change}")))
    }
}
