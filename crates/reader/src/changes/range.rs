//! Which commits lie between two snapshots.

use sastrugi_spec::table::{Snapshot, TableMetadata};
use sastrugi_spec::{Error, Result};

use super::Changes;
use crate::plan::version_at;

/// Oldest first, each after the snapshot that it is compared with.
pub(super) fn commits(changes: &Changes, history: &TableMetadata) -> Result<Vec<(Option<Snapshot>, Snapshot)>> {
    let end = version_at(Some(&changes.end), changes.table.metadata())?.0;
    if let Some(id) = end.map(Snapshot::id).filter(|id| history.snapshot(*id).is_none()) {
        return Err(Error::not_found(format_args!("the last snapshot {id} has expired")));
    }
    let line = end.into_iter().flat_map(|end| history.ancestors(end.id()));
    let mut line: Vec<_> = line.take_while(|snapshot| Some(snapshot.id()) != changes.after).cloned().collect();
    line.reverse();

    let Some(id) = changes.after else { return Ok(with_parents(None, line)) };
    let start = history.snapshot(id).ok_or_else(|| {
        Error::not_found(format_args!("the starting snapshot {id} has expired, or is not of this table"))
    })?;
    let reached = line.first().map_or(end.map(Snapshot::id), Snapshot::parent_id);
    match (reached, line.first()) {
        (Some(reached), _) if reached == id => Ok(with_parents(Some(start.clone()), line)),
        (Some(missing), Some(oldest)) if start.timestamp_ms() < oldest.timestamp_ms() => Err(Error::not_found(
            format_args!("the history does not reach back to snapshot {id}, since snapshot {missing} has expired"),
        )),
        _ => {
            let end = end.map_or("the empty table".to_owned(), |end| format!("snapshot {}", end.id()));
            Err(Error::invalid(format_args!("the starting snapshot {id} is not an ancestor of {end}")))
        }
    }
}

fn with_parents(mut parent: Option<Snapshot>, line: Vec<Snapshot>) -> Vec<(Option<Snapshot>, Snapshot)> {
    line.into_iter().map(|snapshot| (parent.replace(snapshot.clone()), snapshot)).collect()
}
