//! The races with expiry that no requirement can express.

use std::collections::HashSet;

use super::TableUpdate;
use crate::table::TableMetadata;
use crate::{Error, ErrorKind, Result, SnapshotId};

/// The key in a summary for the snapshot that was cherry-picked.
pub const SOURCE_SNAPSHOT_ID: &str = "source-snapshot-id";

/// Fails if `updates`, which were prepared against `base`, would now remove the snapshot of a new branch or tag, or add
/// a snapshot that takes its files from one that has expired since.
pub fn check_against_expiry(updates: &[TableUpdate], base: &TableMetadata, now: &TableMetadata) -> Result<()> {
    for update in updates {
        let conflict = match update {
            TableUpdate::RemoveSnapshots { snapshot_ids } => {
                let removed: HashSet<_> = snapshot_ids.iter().collect();
                let mut new = now.refs().iter().filter(|(name, _)| !base.refs().contains_key(*name));
                let endangered = new.find(|(_, reference)| removed.contains(&reference.snapshot_id()));
                endangered.map(|(name, _)| format!("{name:?} has been set to a snapshot that was to expire"))
            }
            TableUpdate::AddSnapshot { snapshot } => {
                let picked = snapshot.summary().get(SOURCE_SNAPSHOT_ID).and_then(|id| id.parse().ok());
                let mut sources = snapshot.parent_id().into_iter().chain(picked.map(SnapshotId));
                let gone = sources.find(|id| base.snapshot(*id).is_some() && now.snapshot(*id).is_none());
                gone.map(|id| format!("snapshot {id}, which the new one is made from, has expired"))
            }
            _ => None,
        };
        conflict.map_or(Ok(()), |conflict| Err(Error::new(ErrorKind::Conflict, conflict)))?;
    }
    Ok(())
}
