//! Whether a request that got no clear answer ever landed.

use sastrugi_spec::SnapshotId;
use sastrugi_spec::table::{Snapshot, SnapshotRef, TableMetadata};
use sastrugi_spec::update::TableUpdate;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Trace {
    Present,
    Absent,
    /// Some of its changes are there, and others are not, or no longer.
    Partial,
    CannotTell,
}

/// Looks in `current` for the effect of `updates`, which were built on `base`.
pub(super) fn trace(updates: &[TableUpdate], base: &TableMetadata, current: &TableMetadata) -> Trace {
    let mut snapshots = Vec::new();
    let mut added = None;
    for update in updates {
        match update {
            TableUpdate::AddSnapshot { snapshot } => added = Some(snapshot.id()),
            TableUpdate::SetSnapshotRef { name, reference } if added == Some(reference.snapshot_id()) => {
                snapshots.push(trace_snapshot(reference.snapshot_id(), name, base, current));
            }
            _ => {}
        }
    }
    if snapshots.is_empty() {
        trace_metadata(updates, base, current)
    } else if snapshots.contains(&Trace::Present) {
        Trace::Present
    } else if snapshots.contains(&Trace::CannotTell) {
        Trace::CannotTell
    } else {
        Trace::Absent
    }
}

/// Looks for the snapshot `ours`, which was to follow the head that `branch` had in `base`.
///
/// Not finding it proves nothing, since it may have landed and been expired. The proof is an unbroken line of parents
/// from the branch's head now back to its head then. A rollback leaves such a line too, so the sequence number that
/// follows `base` must also be unused, or another snapshot's.
fn trace_snapshot(ours: SnapshotId, branch: &str, base: &TableMetadata, current: &TableMetadata) -> Trace {
    let is_remembered = |snapshot: &Snapshot| snapshot.id() == ours || snapshot.parent_id() == Some(ours);
    if current.snapshots().iter().rev().any(is_remembered) {
        return Trace::Present;
    }
    let [then, now] = [base, current].map(|table| head(table, branch));
    let follows_base = |snapshot: &Snapshot| match (then, snapshot.parent_id()) {
        (Some(then), parent) => parent == Some(then),
        // The branch is new, so its line starts at a snapshot that was there before, or at the table's first.
        (None, _) if base.snapshot(snapshot.id()).is_some() => true,
        (None, Some(parent)) => base.snapshot(parent).is_some(),
        // Some writers erase the parent's id when they expire it, but the sequence number still shows the gap.
        (None, None) => snapshot.sequence_number() <= base.next_sequence_number(),
    };
    let number = base.next_sequence_number();
    let is_accounted_for = number == 0
        || current.last_sequence_number() < number
        || current.snapshots().iter().rev().any(|it| it.sequence_number() == number);
    if is_accounted_for && (then == now || now.is_some_and(|head| current.ancestors(head).any(follows_base))) {
        Trace::Absent
    } else {
        Trace::CannotTell
    }
}

fn head(table: &TableMetadata, name: &str) -> Option<SnapshotId> {
    table.refs().get(name).map(SnapshotRef::snapshot_id)
}

/// What the table shows of one thing that the request sets.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Sign {
    /// It is as the request would leave it, and was not before.
    Shown,
    /// It is as it was before, and the request would leave it so.
    Kept,
    /// It is as it was before.
    Untouched,
    /// Someone has set it to something else, before the request landed or after.
    Superseded,
    /// The request would have left a mark that later commits do not erase, and the mark is there.
    Marked,
    /// That mark is missing.
    Unmarked,
}

/// The table before the request, as the request would leave it, and now.
#[derive(Clone, Copy)]
struct Versions<'a> {
    base: &'a TableMetadata,
    ours: &'a TableMetadata,
    current: &'a TableMetadata,
}

/// Without a snapshot there is no id to look for, so an identical change by another writer counts as this one.
fn trace_metadata(updates: &[TableUpdate], base: &TableMetadata, current: &TableMetadata) -> Trace {
    let Ok(ours) = base.apply(updates) else { return Trace::CannotTell };
    let versions = Versions { base, ours: &ours, current };
    let signs: Vec<Sign> = updates.iter().flat_map(|update| versions.signs(update)).collect();
    let any = |sign| signs.contains(&sign);
    // Had the request landed as the only commit since, nothing of it could be missing.
    let is_next_version =
        current.metadata_log().last().is_some_and(|previous| previous.timestamp_ms() == base.last_updated_ms());
    let has_effect = any(Sign::Marked) || any(Sign::Shown);
    if any(Sign::Unmarked) {
        Trace::Absent
    } else if !any(Sign::Untouched) && !any(Sign::Superseded) {
        Trace::Present
    } else if is_next_version || (any(Sign::Untouched) && !has_effect && !any(Sign::Kept)) {
        Trace::Absent
    } else if any(Sign::Marked) && !any(Sign::Untouched) {
        Trace::Present
    } else if has_effect {
        Trace::Partial
    } else {
        Trace::CannotTell
    }
}

impl<'a> Versions<'a> {
    fn signs(self, update: &TableUpdate) -> Vec<Sign> {
        let property = |key: &String| self.setting(|table| table.property(key));
        vec![match update {
            TableUpdate::SetProperties { updates } => return updates.keys().map(property).collect(),
            TableUpdate::RemoveProperties { removals } => return removals.iter().map(property).collect(),
            TableUpdate::RemoveSnapshots { snapshot_ids } => {
                return snapshot_ids.iter().map(|id| self.setting(|table| table.snapshot(*id).is_some())).collect();
            }
            TableUpdate::UpgradeFormatVersion { format_version } => {
                self.setting(|table| table.format_version() >= *format_version)
            }
            TableUpdate::AddSchema { schema } => self.addition(TableMetadata::schemas, |it| it.same_columns(schema)),
            TableUpdate::AddSpec { spec } => self.addition(TableMetadata::specs, |it| it.is_equivalent_to(spec)),
            TableUpdate::AddSortOrder { sort_order } => {
                self.addition(TableMetadata::sort_orders, |it| it.fields() == sort_order.fields())
            }
            TableUpdate::AddSnapshot { snapshot } => {
                self.addition(TableMetadata::snapshots, |it| it.id() == snapshot.id())
            }
            TableUpdate::SetCurrentSchema { .. } => self.setting(|table| {
                let schema = table.current_schema();
                (schema.fields(), schema.identifier_field_ids())
            }),
            TableUpdate::SetDefaultSpec { .. } => self.setting(|table| table.default_spec().fields()),
            TableUpdate::SetDefaultSortOrder { .. } => self.setting(|table| table.default_sort_order().fields()),
            TableUpdate::RemoveSchemas { .. } => self.setting(TableMetadata::schemas),
            TableUpdate::RemovePartitionSpecs { .. } => self.setting(TableMetadata::specs),
            TableUpdate::SetLocation { .. } => self.setting(TableMetadata::location),
            TableUpdate::SetSnapshotRef { name, .. } | TableUpdate::RemoveSnapshotRef { name } => self.reference(name),
            TableUpdate::SetStatistics { .. } | TableUpdate::RemoveStatistics { .. } => {
                self.setting(TableMetadata::statistics)
            }
            TableUpdate::SetPartitionStatistics { .. } | TableUpdate::RemovePartitionStatistics { .. } => {
                self.setting(TableMetadata::partition_statistics)
            }
            _ => Sign::Superseded,
        }]
    }

    fn setting<T: PartialEq>(self, read: impl Fn(&'a TableMetadata) -> T) -> Sign {
        let now = read(self.current);
        match (now == read(self.ours), now == read(self.base)) {
            (true, true) => Sign::Kept,
            (true, false) => Sign::Shown,
            (false, true) => Sign::Untouched,
            (false, false) => Sign::Superseded,
        }
    }

    /// For a list that only maintenance shortens, and then from its old end.
    fn addition<T: PartialEq + 'a>(
        self,
        list: impl Fn(&'a TableMetadata) -> &'a [T],
        is_it: impl Fn(&T) -> bool,
    ) -> Sign {
        let (then, now) = (list(self.base), list(self.current));
        match (then.iter().any(&is_it), now.iter().any(&is_it)) {
            (true, true) => Sign::Kept,
            (false, true) => Sign::Marked,
            (false, false) if now.starts_with(then) => Sign::Unmarked,
            _ => Sign::Superseded,
        }
    }

    /// A branch that has moved on shows where it was by which of the two heads its line reaches first.
    fn reference(self, name: &str) -> Sign {
        let sign = self.setting(|table| table.refs().get(name));
        let (Sign::Superseded, [Some(then), Some(ours), Some(now)]) =
            (sign, [self.base, self.ours, self.current].map(|table| head(table, name)))
        else {
            return sign;
        };
        if then == ours {
            return self.setting(|table| table.refs().get(name).map(|it| it.clone().with_snapshot_id(now)));
        }
        match self.current.ancestors(now).map(Snapshot::id).find(|id| [then, ours].contains(id)) {
            Some(id) if id == ours => Sign::Shown,
            Some(_) => Sign::Untouched,
            None => Sign::Superseded,
        }
    }
}
