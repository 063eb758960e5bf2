//! The model: every version that a table has had, and the rows that its steps must have left in that order.

use std::collections::BTreeMap;

use sastrugi_catalog::Table;
use sastrugi_spec::SnapshotId;
use sastrugi_spec::table::{Operation, Snapshot, TableMetadata};

use super::Verdict;
use super::actors::Write;
use super::rows::{Row, first_rows};
use super::setup::Lake;
use super::steps::{MARK, Step};

/// Where a step has taken effect.
#[derive(Debug)]
pub(super) struct Landing {
    /// The number of the table's version.
    pub(super) version: usize,
    pub(super) time_ms: i64,
    pub(super) snapshot: Option<SnapshotId>,
}

#[derive(Default)]
pub(super) struct History {
    pub(super) rows: BTreeMap<SnapshotId, Vec<Row>>,
    pub(super) expired_ms: BTreeMap<SnapshotId, i64>,
    /// By the step's mark.
    pub(super) landings: BTreeMap<String, Landing>,
}

impl History {
    /// The order of commits is that of the metadata files, each of which names the one before.
    pub(super) fn of(lake: &Lake, table: &Table, writes: &[Write]) -> Verdict<Self> {
        let (mut versions, mut next) = (Vec::new(), table.metadata_location().map(str::to_owned));
        while let Some(location) = next {
            let (time_ms, bytes) = lake.bucket.recall(&location);
            let metadata = TableMetadata::from_bytes(&bytes).map_err(|error| error.to_string())?;
            next = metadata.metadata_log().last().map(|entry| entry.path().to_owned());
            versions.push((time_ms, metadata));
        }
        // The set-up made the table, its rows and its other branches.
        versions.reverse();
        versions.drain(..lake.branches.len());

        let mut history = Self::default();
        history.rows.insert(versions[0].1.current_snapshot().unwrap().id(), first_rows());
        for (version, ((_, before), (time_ms, after))) in versions.iter().zip(&versions[1..]).enumerate() {
            let commit = Commit { lake, writes, before, after, version, time_ms: *time_ms };
            commit.follow_definition(&mut history)?;
            lake.branches.iter().try_for_each(|branch| commit.follow_branch(branch, &mut history))?;
            let expired = before.snapshots().iter().map(Snapshot::id).filter(|id| after.snapshot(*id).is_none());
            history.expired_ms.extend(expired.map(|id| (id, *time_ms)));
        }
        Ok(history)
    }
}

struct Commit<'a> {
    lake: &'a Lake,
    writes: &'a [Write],
    before: &'a TableMetadata,
    after: &'a TableMetadata,
    version: usize,
    time_ms: i64,
}

impl Commit<'_> {
    fn follow_definition(&self, history: &mut History) -> Verdict {
        let [before, after] = [self.before, self.after].map(|table| {
            let columns = table.current_schema().fields().iter().map(|field| field.name());
            columns.chain(table.properties().keys().map(String::as_str)).collect::<Vec<_>>()
        });
        ensure!(before.iter().all(|name| after.contains(name)), "a commit has turned {before:?} into {after:?}");
        after.iter().filter(|name| !before.contains(name)).try_for_each(|mark| self.land(mark, None, history).map(drop))
    }

    fn follow_branch(&self, branch: &str, history: &mut History) -> Verdict {
        let heads = [self.before, self.after].map(|table| table.snapshot_by_ref(branch).map(Snapshot::id));
        let [Some(old), Some(head)] = heads else { return Err(format!("{branch} is gone")) };
        let new: Vec<_> = self.after.ancestors(head).take_while(|snapshot| snapshot.id() != old).collect();
        ensure!(new.last().is_none_or(|first| first.parent_id() == Some(old)), "{branch} has lost snapshot {old}");
        let mut rows = history.rows[&old].clone();
        for snapshot in new.into_iter().rev() {
            let id = snapshot.id();
            ensure!(!history.expired_ms.contains_key(&id), "snapshot {id} has landed again after it expired");
            if let Some(mark) = snapshot.summary().get(MARK) {
                let (write, step) = self.land(mark, Some(id), history)?;
                ensure!(step.branch == branch, "{mark} is on {branch}");
                self.check_key(write)?;
                step.action.apply(&mut rows);
            } else {
                let operation = snapshot.summary().operation();
                ensure!(matches!(operation, Operation::Replace | Operation::Append), "nobody made snapshot {id}");
            }
            history.rows.insert(id, rows.clone());
        }
        Ok(())
    }

    fn land(&self, mark: &str, snapshot: Option<SnapshotId>, history: &mut History) -> Verdict<(&Write, &Step)> {
        let mut steps = self.writes.iter().flat_map(|write| write.steps.iter().map(move |step| (write, step)));
        let (write, step) = steps.find(|(_, step)| step.mark == mark).ok_or(format!("nobody made {mark}"))?;
        let landing = Landing { version: self.version, time_ms: self.time_ms, snapshot };
        ensure!(history.landings.insert(mark.to_owned(), landing).is_none(), "{mark} has landed twice");
        let name = step.action.name();
        let mode = self.before.property(&format!("write.{name}.mode")).map(|mode| format!("{mode} "));
        self.lake.world.count("committed", mode.unwrap_or_default() + name);
        Ok((write, step))
    }

    /// A key holds until its snapshot, or one that follows it on the branch, has expired.
    fn check_key(&self, write: &Write) -> Verdict {
        let (Some(key), Some(last)) = (&write.key, write.steps.last()) else { return Ok(()) };
        let twins = self.writes.iter().filter(|other| other.key == write.key);
        let marks: Vec<_> = twins.filter_map(|twin| Some(twin.steps.last()?.mark.as_str())).collect();
        let line = self.before.ancestors(self.before.snapshot_by_ref(last.branch).unwrap().id());
        let earlier = line.filter_map(|snapshot| snapshot.summary().get(MARK)).find(|mark| marks.contains(mark));
        ensure!(earlier.is_none(), "{} has landed although {earlier:?} has its key {key}", last.mark);
        Ok(())
    }
}
