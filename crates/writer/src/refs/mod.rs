//! Branches and tags, and moving a branch to other snapshots.

mod cherry_pick;
mod moves;
mod update;

use std::fmt;

use sastrugi_spec::table::{MAIN_BRANCH, RefKind, Snapshot, SnapshotRef, TableMetadata};
use sastrugi_spec::{Error, Result, SnapshotId, Value};

pub use self::cherry_pick::CherryPick;
pub use self::moves::{FastForward, Rollback};
pub use self::update::{Retention, UpdateRefs};

/// A way to name a snapshot. An id converts to one, and so does the name of a branch or a tag.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Revision {
    /// The snapshot with this id.
    Snapshot(SnapshotId),
    /// The head of this branch, or the snapshot of this tag.
    Reference(String),
    /// The snapshot that was current at this time, in milliseconds since the epoch.
    AsOfMs(i64),
}

impl Revision {
    fn resolve<'a>(&self, metadata: &'a TableMetadata) -> Result<&'a Snapshot> {
        let snapshot = match self {
            Self::Snapshot(id) => metadata.snapshot(*id),
            Self::Reference(name) => metadata.snapshot_by_ref(name),
            Self::AsOfMs(time) => metadata.snapshot_as_of(*time),
        };
        snapshot.ok_or_else(|| match self {
            Self::Reference(name) if name == MAIN_BRANCH => Error::not_found("the table has no current snapshot"),
            _ => Error::not_found(format_args!("the table has no {self}")),
        })
    }
}

impl fmt::Display for Revision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Snapshot(id) => write!(f, "snapshot {id}"),
            Self::Reference(name) => write!(f, "branch or tag {name:?}"),
            Self::AsOfMs(time) => write!(f, "snapshot as of {}", Value::Timestamptz(time.saturating_mul(1000))),
        }
    }
}

impl From<SnapshotId> for Revision {
    fn from(id: SnapshotId) -> Self {
        Self::Snapshot(id)
    }
}

impl From<&str> for Revision {
    fn from(name: &str) -> Self {
        Self::Reference(name.to_owned())
    }
}

impl From<String> for Revision {
    fn from(name: String) -> Self {
        Self::Reference(name)
    }
}

/// The branch of this name, if there is one. A tag is an error.
fn branch<'a>(metadata: &'a TableMetadata, name: &str) -> Result<Option<&'a SnapshotRef>> {
    match metadata.refs().get(name) {
        Some(found) if found.kind() != RefKind::Branch => Err(wrong_kind(name, found.kind())),
        found => Ok(found),
    }
}

fn wrong_kind(name: &str, found: RefKind) -> Error {
    let problem = if found == RefKind::Branch { "a branch, not a tag" } else { "a tag, not a branch" };
    Error::invalid(format_args!("{name:?} is {problem}"))
}

/// Whether `ancestor` is `id` or comes before it. It may have expired, as long as its child has not.
fn descends_from(metadata: &TableMetadata, id: SnapshotId, ancestor: SnapshotId) -> bool {
    id == ancestor || metadata.ancestors(id).any(|snapshot| snapshot.parent_id() == Some(ancestor))
}
