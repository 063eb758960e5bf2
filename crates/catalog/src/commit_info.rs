//! What a commit did.

use std::fmt;

use sastrugi_spec::SnapshotId;

/// What the operation that produced a [`Table`](crate::Table) did, from [`last_commit`](crate::Table::last_commit).
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CommitInfo(pub(crate) CommitFacts);

/// The contents of a [`CommitInfo`], as a writer fills them in.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct CommitFacts {
    /// See [`CommitInfo::snapshot_id`].
    pub snapshot_id: Option<SnapshotId>,
    /// See [`CommitInfo::rows_added`].
    pub rows_added: u64,
    /// See [`CommitInfo::rows_removed`].
    pub rows_removed: u64,
    /// See [`CommitInfo::rows_updated`].
    pub rows_updated: u64,
    /// See [`CommitInfo::files_added`].
    pub files_added: u64,
    /// See [`CommitInfo::files_removed`].
    pub files_removed: u64,
    /// See [`CommitInfo::attempts`].
    pub attempts: u32,
    /// See [`CommitInfo::was_skipped`].
    pub was_skipped: bool,
    /// See [`CommitInfo::warnings`].
    pub warnings: Vec<CommitWarning>,
}

/// A consequence of a commit that its caller may not expect. `Display` says what it is, and what to do.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum CommitWarning {
    /// The current snapshot is now one from before the table's upgrade to format 3, so its rows have no ids.
    BeforeFormatUpgrade,
}

impl fmt::Display for CommitWarning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::BeforeFormatUpgrade => {
                "the current snapshot is from before the upgrade to format version 3, so its rows have no ids and \
                 Snowflake cannot refresh the table; the next write mends that, and so does upgrading to 3 again"
            }
        })
    }
}

impl CommitFacts {
    /// The facts of an operation whose commit key the snapshot `earlier` has.
    pub fn skipped(earlier: SnapshotId) -> Self {
        Self { snapshot_id: Some(earlier), was_skipped: true, ..Self::default() }
    }
}

impl CommitInfo {
    /// The snapshot that the commit made, if it made one.
    pub fn snapshot_id(&self) -> Option<SnapshotId> {
        self.0.snapshot_id
    }

    /// The number of rows added.
    pub fn rows_added(&self) -> u64 {
        self.0.rows_added
    }

    /// The number of rows removed.
    pub fn rows_removed(&self) -> u64 {
        self.0.rows_removed
    }

    /// The number of rows that an update or a merge gave new values. They count as neither added nor removed.
    pub fn rows_updated(&self) -> u64 {
        self.0.rows_updated
    }

    /// The number of files added.
    pub fn files_added(&self) -> u64 {
        self.0.files_added
    }

    /// The number of files removed.
    pub fn files_removed(&self) -> u64 {
        self.0.files_removed
    }

    /// Whether nothing was committed, because the operation's commit key was in the table already. The counts are
    /// then zero, and [`snapshot_id`](Self::snapshot_id) is the earlier snapshot that has the key.
    pub fn was_skipped(&self) -> bool {
        self.0.was_skipped
    }

    /// What the caller should know about the table as the commit has left it.
    pub fn warnings(&self) -> &[CommitWarning] {
        &self.0.warnings
    }

    /// How many times the commit was sent to the catalog.
    pub fn attempts(&self) -> u32 {
        self.0.attempts
    }
}
