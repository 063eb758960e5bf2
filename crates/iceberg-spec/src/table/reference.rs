//! Branches and tags.

use serde::{Deserialize, Serialize};

use crate::internal::Extra;
use crate::{Error, Result, SnapshotId};

/// The branch whose head is the table's current snapshot.
pub const MAIN_BRANCH: &str = "main";

/// Whether a reference is a branch or a tag.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum RefKind {
    /// Moves on as snapshots are committed to it.
    #[serde(alias = "BRANCH")]
    Branch,
    /// Labels one snapshot.
    #[serde(alias = "TAG")]
    Tag,
}

/// A branch or a tag: a snapshot, and how long it and its history are kept. Where a setting is `None`, the table's
/// `history.expire.*` properties apply.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct SnapshotRef {
    snapshot_id: SnapshotId,
    #[serde(rename = "type")]
    kind: RefKind,
    #[serde(skip_serializing_if = "Option::is_none")]
    min_snapshots_to_keep: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_snapshot_age_ms: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_ref_age_ms: Option<i64>,
    #[serde(flatten)]
    extra: Extra,
}

impl SnapshotRef {
    /// A branch whose head is this snapshot.
    pub fn branch(snapshot_id: SnapshotId) -> Self {
        Self {
            snapshot_id,
            kind: RefKind::Branch,
            min_snapshots_to_keep: None,
            max_snapshot_age_ms: None,
            max_ref_age_ms: None,
            extra: Extra::default(),
        }
    }

    /// A tag on this snapshot.
    pub fn tag(snapshot_id: SnapshotId) -> Self {
        Self { kind: RefKind::Tag, ..Self::branch(snapshot_id) }
    }

    /// The same reference, with all its settings, moved to another snapshot.
    #[must_use]
    pub fn with_snapshot_id(self, snapshot_id: SnapshotId) -> Self {
        Self { snapshot_id, ..self }
    }

    /// Sets [`min_snapshots_to_keep`](Self::min_snapshots_to_keep), on a branch.
    #[must_use]
    pub fn with_min_snapshots_to_keep(self, count: impl Into<Option<i32>>) -> Self {
        Self { min_snapshots_to_keep: count.into(), ..self }
    }

    /// Sets [`max_snapshot_age_ms`](Self::max_snapshot_age_ms), on a branch.
    #[must_use]
    pub fn with_max_snapshot_age_ms(self, age_ms: impl Into<Option<i64>>) -> Self {
        Self { max_snapshot_age_ms: age_ms.into(), ..self }
    }

    /// Sets [`max_ref_age_ms`](Self::max_ref_age_ms).
    #[must_use]
    pub fn with_max_ref_age_ms(self, age_ms: impl Into<Option<i64>>) -> Self {
        Self { max_ref_age_ms: age_ms.into(), ..self }
    }

    /// The tagged snapshot, or the head of the branch.
    pub fn snapshot_id(&self) -> SnapshotId {
        self.snapshot_id
    }

    /// Whether this is a branch or a tag.
    pub fn kind(&self) -> RefKind {
        self.kind
    }

    /// How many of the branch's snapshots expiry leaves, whatever their age.
    pub fn min_snapshots_to_keep(&self) -> Option<i32> {
        self.min_snapshots_to_keep
    }

    /// The age past which the branch's snapshots may expire.
    pub fn max_snapshot_age_ms(&self) -> Option<i64> {
        self.max_snapshot_age_ms
    }

    /// The age of its snapshot past which the reference itself expires. The main branch never does.
    pub fn max_ref_age_ms(&self) -> Option<i64> {
        self.max_ref_age_ms
    }

    pub(super) fn validate(&self, name: &str) -> Result<()> {
        let branch_settings = [self.min_snapshots_to_keep.map(i64::from), self.max_snapshot_age_ms];
        let problem = if name.is_empty() {
            "it needs a name"
        } else if self.kind == RefKind::Tag && name == MAIN_BRANCH {
            "main must be a branch"
        } else if self.kind == RefKind::Tag && branch_settings.iter().any(Option::is_some) {
            "a tag has no history, so it takes neither min-snapshots-to-keep nor max-snapshot-age-ms"
        } else if branch_settings.iter().flatten().chain(&self.max_ref_age_ms).any(|setting| *setting <= 0) {
            "its retention settings must be positive"
        } else {
            return Ok(());
        };
        Err(Error::invalid(format_args!("cannot set the reference {name:?}: {problem}")))
    }
}
