//! Updates to a table's snapshots and references.

use std::sync::Arc;

use super::Draft;
use crate::table::metadata::positions;
use crate::table::snapshot::NO_SNAPSHOT;
use crate::table::{Snapshot, SnapshotLogEntry, SnapshotRef};
use crate::{Error, ErrorKind, FormatVersion, Result, SnapshotId};

/// How far the snapshot log may step back in time before Java refuses to load the table.
const CLOCK_SKEW_MS: i64 = 60_000;

impl Draft {
    pub(super) fn add_snapshot(&mut self, snapshot: &Snapshot) -> Result<()> {
        let id = snapshot.id();
        self.check_snapshot(snapshot)
            .and_then(|()| self.take_sequence_number(snapshot))
            .and_then(|()| self.take_row_ids(snapshot))
            .map_err(|error| error.context(format_args!("cannot add snapshot {id}")))?;
        self.table.last_updated_ms = self.table.last_updated_ms.max(snapshot.timestamp_ms());
        self.table.snapshot_positions.insert(id, self.table.snapshots.len());
        self.table.snapshots.push(snapshot.clone());
        self.added_snapshots.insert(id);
        Ok(())
    }

    fn check_snapshot(&self, snapshot: &Snapshot) -> Result<()> {
        if self.table.snapshot(snapshot.id()).is_some() {
            return Err(Error::new(ErrorKind::Conflict, "the table already has it"));
        }
        if snapshot.id() == NO_SNAPSHOT || snapshot.parent_id() == Some(snapshot.id()) {
            return Err(Error::invalid("its id must be neither -1 nor that of its parent"));
        }
        if let Some(id) = snapshot.schema_id().filter(|id| self.table.schema(*id).is_none()) {
            return Err(Error::invalid(format_args!("the table has no schema with id {id}")));
        }
        let complete = snapshot.manifest_list().is_some() && snapshot.has_summary();
        if !complete && self.table.format_version > FormatVersion::V1 {
            return Err(Error::invalid("from format version 2 on, it needs a manifest list and a summary"));
        }
        Ok(())
    }

    fn take_sequence_number(&mut self, snapshot: &Snapshot) -> Result<()> {
        let (number, last) = (snapshot.sequence_number(), self.table.last_sequence_number);
        match self.table.format_version {
            FormatVersion::V1 if number == 0 => {}
            FormatVersion::V1 => return Err(Error::invalid("format version 1 has no sequence numbers")),
            _ if number > last => self.table.last_sequence_number = number,
            _ => return Err(stale(format_args!("its sequence number {number} is not above the table's, {last}"))),
        }
        Ok(())
    }

    fn take_row_ids(&mut self, snapshot: &Snapshot) -> Result<()> {
        let Some(next) = self.table.next_row_id() else {
            return snapshot.first_row_id().map_or(Ok(()), |_| self.require_v3("a first-row-id"));
        };
        // This is how a snapshot looks that was made just before another writer upgraded the table.
        let first = snapshot.first_row_id().ok_or_else(|| stale("format version 3 needs a first-row-id"))?;
        if first < next {
            return Err(stale(format_args!("its first-row-id {first} is below the table's next-row-id, {next}")));
        }
        let end = snapshot.added_rows().filter(|rows| *rows >= 0).and_then(|rows| first.checked_add(rows));
        self.table.next_row_id = end.ok_or_else(|| Error::invalid("its added-rows is missing or out of range"))?;
        Ok(())
    }

    /// What points at a removed snapshot goes with it.
    pub(super) fn remove_snapshots(&mut self, ids: &[SnapshotId]) {
        self.removed_snapshots.extend(ids);
        let (table, gone) = (&mut self.table, ids.iter().copied().collect::<std::collections::HashSet<_>>());
        table.snapshots.retain(|snapshot| !gone.contains(&snapshot.id()));
        table.snapshot_positions = positions(&table.snapshots);
        table.statistics.retain(|file| !gone.contains(&file.snapshot_id()));
        table.partition_statistics.retain(|file| !gone.contains(&file.snapshot_id()));
        Arc::make_mut(&mut table.refs).retain(|_, reference| !gone.contains(&reference.snapshot_id()));
    }

    pub(super) fn set_ref(&mut self, name: &str, reference: &SnapshotRef) -> Result<()> {
        reference.validate(name)?;
        if reference.snapshot_id() == NO_SNAPSHOT {
            return Err(Error::invalid(format_args!("cannot set the reference {name:?}: -1 stands for no snapshot")));
        }
        self.require_snapshot(reference.snapshot_id(), format_args!("set the reference {name:?}"))?;
        Arc::make_mut(&mut self.table.refs).insert(name.to_owned(), reference.clone());
        Ok(())
    }

    pub(super) fn require_snapshot(&self, id: SnapshotId, action: impl std::fmt::Display) -> Result<()> {
        match self.table.snapshot(id) {
            Some(_) => Ok(()),
            None => Err(Error::invalid(format_args!("cannot {action}: the table has no snapshot {id}"))),
        }
    }

    /// Only the last snapshot of a commit is logged, since no reader ever saw the ones before it as current.
    pub(super) fn settle_snapshot_log(&mut self) -> Result<()> {
        // With a gap in the log, time travel into the gap would find the snapshot before it.
        let log = &mut self.table.snapshot_log;
        if let Some(last) = log.iter().rposition(|entry| self.removed_snapshots.contains(&entry.snapshot_id())) {
            log.drain(..=last);
        }
        let Some(head) = self.table.current_snapshot().filter(|head| Some(head.id()) != self.original_snapshot) else {
            return Ok(());
        };
        let id = head.id();
        let since = if self.added_snapshots.contains(&id) { head.timestamp_ms() } else { self.table.last_updated_ms };
        if let Some(previous) = self.table.snapshot_log.last().map(SnapshotLogEntry::timestamp_ms)
            && previous.saturating_sub(since) > CLOCK_SKEW_MS
        {
            return Err(Error::invalid(format_args!(
                "snapshot {id} is dated {since}, over a minute before the last one ({previous}): check the clock"
            )));
        }
        self.table.snapshot_log.push(SnapshotLogEntry::new(since, id));
        Ok(())
    }
}

/// The snapshot was made for an earlier version of the table, and can be made again.
fn stale(reason: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Conflict, reason)
}
