//! What an upgrade did, or would do.

use std::fmt;

use sastrugi_catalog::Table;
use sastrugi_spec::table::{MAIN_BRANCH, RefKind, Snapshot, TableMetadata};
use sastrugi_spec::{FormatVersion, SnapshotId};

use super::plan::{Head, Plan};
use crate::action::report_basics;
use crate::text::counted;

/// What an [`Upgrade`](crate::Upgrade) did, or would do after a dry run. `Display` says it in a few lines.
#[derive(Clone, Debug)]
pub struct UpgradeReport {
    table: Table,
    is_dry_run: bool,
    old_version: FormatVersion,
    new_version: FormatVersion,
    branches: Vec<BranchUpgrade>,
    old_tags: Vec<String>,
    equality_delete_files: u64,
}

/// The snapshot that an upgrade adds to one branch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BranchUpgrade {
    name: String,
    snapshot_id: Option<SnapshotId>,
    gains_row_ids: bool,
    delete_files_removed: u64,
    vectors_added: u64,
    leaves_main: bool,
}

impl UpgradeReport {
    /// `after` is `None` for a dry run.
    pub(super) fn new(before: &Table, plan: &Plan, after: Option<Table>) -> Self {
        let metadata = before.metadata();
        let main = plan.heads.iter().find(|head| head.branch == MAIN_BRANCH);
        let describe = |head: &Head, name: &String| BranchUpgrade {
            name: name.clone(),
            snapshot_id: after.as_ref().and_then(|table| table.metadata().snapshot_by_ref(name)).map(Snapshot::id),
            gains_row_ids: head.lacks_row_ids,
            delete_files_removed: head.deletes.by_position.len() as u64,
            vectors_added: head.vectors.len() as u64,
            leaves_main: main.is_some_and(|main| is_ahead(metadata, head.id, main.id)),
        };
        let each = plan.heads.iter().flat_map(|it| [&it.branch].into_iter().chain(&it.followers).map(move |n| (it, n)));
        let tags = metadata.refs().iter().filter(|(_, it)| it.kind() == RefKind::Tag).map(|(name, _)| name);
        let lacks_ids = |tag: &&String| metadata.snapshot_by_ref(tag).is_some_and(|it| it.first_row_id().is_none());
        Self {
            branches: each.map(|(head, name)| describe(head, name)).collect(),
            old_tags: tags.filter(|_| plan.version >= FormatVersion::V3).filter(lacks_ids).cloned().collect(),
            is_dry_run: after.is_none(),
            table: after.unwrap_or_else(|| before.clone()),
            old_version: metadata.format_version(),
            new_version: plan.version,
            equality_delete_files: plan.equality_deletes,
        }
    }

    report_basics!();

    /// Whether there was anything to do.
    pub fn has_changes(&self) -> bool {
        self.old_version != self.new_version || !self.branches.is_empty()
    }

    /// The table's version before the upgrade.
    pub fn old_version(&self) -> FormatVersion {
        self.old_version
    }

    /// The version that was asked for.
    pub fn new_version(&self) -> FormatVersion {
        self.new_version
    }

    /// The branches that get a new snapshot, with `main` first.
    pub fn branches(&self) -> &[BranchUpgrade] {
        &self.branches
    }
}

fn is_ahead(metadata: &TableMetadata, branch: Option<SnapshotId>, main: Option<SnapshotId>) -> bool {
    let descends = |id| main.is_none() || metadata.ancestors(id).any(|ancestor| Some(ancestor.id()) == main);
    branch != main && branch.is_some_and(descends)
}

impl BranchUpgrade {
    /// The branch's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its new head. `None` after a dry run.
    pub fn snapshot_id(&self) -> Option<SnapshotId> {
        self.snapshot_id
    }

    /// Whether its rows had no ids before.
    pub fn gains_row_ids(&self) -> bool {
        self.gains_row_ids
    }

    /// How many position delete files leave it. They stay in storage for its earlier snapshots.
    pub fn delete_files_removed(&self) -> u64 {
        self.delete_files_removed
    }

    /// How many deletion vectors take their place: one for each data file that they deleted rows from.
    pub fn vectors_added(&self) -> u64 {
        self.vectors_added
    }

    /// Whether it was ahead of `main`, which can no longer be fast-forwarded to it.
    pub fn leaves_main(&self) -> bool {
        self.leaves_main
    }
}

impl fmt::Display for UpgradeReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { table, old_version: old, new_version: new, .. } = self;
        match (self.has_changes(), old == new, self.is_dry_run) {
            (false, ..) => return write!(f, "nothing to change in {table}"),
            (_, false, true) => write!(f, "would upgrade {table} from format version {old} to {new}")?,
            (_, false, false) => write!(f, "upgraded {table} from format version {old} to {new}")?,
            (_, true, true) => write!(f, "would complete the upgrade of {table} to format version {new}")?,
            (_, true, false) => write!(f, "completed the upgrade of {table} to format version {new}")?,
        }
        self.branches.iter().try_for_each(|branch| write!(f, "\n  {branch}"))?;
        for branch in self.branches.iter().filter(|branch| branch.leaves_main) {
            write!(f, "\nnote: after the upgrade, main cannot be fast-forwarded to {:?}", branch.name)?;
        }
        for tag in &self.old_tags {
            write!(f, "\nnote: the tag {tag:?} stays at a snapshot without row ids")?;
        }
        match self.equality_delete_files {
            0 => Ok(()),
            files => {
                write!(f, "\nnote: main keeps {}, which Snowflake cannot read", counted(files, "equality delete file"))
            }
        }
    }
}

impl fmt::Display for BranchUpgrade {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let vectors = (self.delete_files_removed > 0).then(|| {
            let old = counted(self.delete_files_removed, "position delete file");
            format!("{} in place of {old}", counted(self.vectors_added, "deletion vector"))
        });
        let gains: Vec<_> = self.gains_row_ids.then(|| "row ids".to_owned()).into_iter().chain(vectors).collect();
        write!(f, "{}: {}", self.name.escape_debug(), gains.join(", and "))?;
        self.snapshot_id.map_or(Ok(()), |id| write!(f, " (snapshot {id})"))
    }
}
