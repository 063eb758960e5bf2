//! Whether a snapshot whose commit got no clear answer ever landed.

use sastrugi_spec::SnapshotId;
use sastrugi_spec::table::{Snapshot, SnapshotRef, TableMetadata};

use crate::commit::Trace;

/// Looks for the snapshot `ours`, which was to follow the head that `branch` had in `base`.
///
/// Not finding it proves nothing, since it may have landed and been expired. The proof is an unbroken line of parents
/// from the branch's head now back to its head then.
pub(super) fn trace(ours: SnapshotId, branch: &str, base: &TableMetadata, current: &TableMetadata) -> Trace {
    let is_remembered = |snapshot: &Snapshot| snapshot.id() == ours || snapshot.parent_id() == Some(ours);
    if current.snapshots().iter().rev().any(is_remembered) {
        return Trace::Present;
    }
    let [then, now] = [base, current].map(|table| table.refs().get(branch).map(SnapshotRef::snapshot_id));
    let follows_base = |snapshot: &Snapshot| match (then, snapshot.parent_id()) {
        (Some(then), parent) => parent == Some(then),
        // The branch is new, so its line starts at a snapshot that was there before, or at the table's first.
        (None, _) if base.snapshot(snapshot.id()).is_some() => true,
        (None, Some(parent)) => base.snapshot(parent).is_some(),
        // Some writers erase the parent's id when they expire it, but the sequence number still shows the gap.
        (None, None) => snapshot.sequence_number() <= base.next_sequence_number(),
    };
    if then == now || now.is_some_and(|head| current.ancestors(head).any(follows_base)) {
        Trace::Absent
    } else {
        Trace::CannotTell
    }
}
