//! Naming a snapshot.

use std::fmt;

use super::{MAIN_BRANCH, Snapshot, TableMetadata};
use crate::suggest::name_hint;
use crate::{Error, Result, SnapshotId, Value};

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
    /// The snapshot that it names.
    ///
    /// # Errors
    /// [`NotFound`](crate::ErrorKind::NotFound) if there is none, as for `main` in a table never written to.
    pub fn resolve<'a>(&self, metadata: &'a TableMetadata) -> Result<&'a Snapshot> {
        let snapshot = match self {
            Self::Snapshot(id) => metadata.snapshot(*id),
            Self::Reference(name) => metadata.snapshot_by_ref(name),
            Self::AsOfMs(time) => metadata.snapshot_as_of_ms(*time),
        };
        snapshot.ok_or_else(|| match self {
            Self::Reference(name) if name == MAIN_BRANCH => Error::not_found("the table has no current snapshot"),
            Self::Reference(name) => {
                let hint = name_hint(name, metadata.refs().keys().map(String::as_str));
                Error::not_found(format_args!("there is no {self}{hint}"))
            }
            _ => Error::not_found(format_args!("there is no {self}")),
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
