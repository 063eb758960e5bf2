//! Scans of any snapshot, while the others work.

use sastrugi_reader::TableScanExt;
use sastrugi_spec::internal::now_ms;
use sastrugi_spec::{ErrorKind, SnapshotId};

use super::{Actor, Outcome};
use crate::simulation::Verdict;
use crate::simulation::rows::{Filter, Row, from_batches};
use crate::simulation::steps::any_filter;

const SCANS: usize = 4;

#[derive(Debug)]
pub(in crate::simulation) struct Read {
    pub(in crate::simulation) table: usize,
    pub(in crate::simulation) snapshot: SnapshotId,
    pub(in crate::simulation) filter: Filter,
    /// `None` if a file was missing.
    pub(in crate::simulation) rows: Option<Vec<Row>>,
    pub(in crate::simulation) ended_ms: i64,
}

impl Actor {
    pub(in crate::simulation) async fn read(mut self) -> Verdict {
        for _ in 0..SCANS {
            self.world.pause(0..600).await;
            self.rest().await;
            let (table, branch) = (self.world.pick(0..self.tables.len()), self.world.one_of(self.lake.branches));
            let (scan, metadata) = (self.tables[table].scan(), self.tables[table].metadata());
            let (scan, snapshot) = if self.world.chance(0.7) {
                (scan.reference(branch), metadata.snapshot_by_ref(branch).unwrap().id())
            } else {
                let any = metadata.snapshots()[self.world.pick(0..metadata.snapshots().len())].id();
                (scan.snapshot(any), any)
            };
            let filter = if self.world.chance(0.7) { Filter::All } else { any_filter(&self.world) };
            let what = format!("a scan of {snapshot} where {filter}");
            let rows = match self.attempt(&what, 20, scan.filter(filter.to_string()).collect()).await? {
                Outcome::Done(batches) => Some(from_batches(&batches)),
                Outcome::Failed(ErrorKind::NotFound) => None,
                other => {
                    self.world.count("read", if matches!(other, Outcome::Dropped) { "dropped" } else { "failed" });
                    continue;
                }
            };
            self.lake.journal.lock().unwrap().reads.push(Read { table, snapshot, filter, rows, ended_ms: now_ms() });
        }
        Ok(())
    }
}
