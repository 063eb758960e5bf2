//! Branches and tags, and moving a branch to other snapshots.

mod cherry_pick;
mod moves;
mod update;

use sastrugi_spec::table::{RefKind, SnapshotRef, TableMetadata};
use sastrugi_spec::{Error, Result, SnapshotId};

pub use self::cherry_pick::CherryPick;
pub use self::moves::{FastForward, Rollback};
pub use self::update::{Retention, UpdateRefs};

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
