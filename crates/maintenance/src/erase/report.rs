//! What an erasure did, or would do.

use std::collections::BTreeMap;
use std::fmt;

use sastrugi_catalog::Table;
use sastrugi_spec::SnapshotId;

use crate::KeptFile;
use crate::action::report_basics;
use crate::files::Removal;
use crate::text::{counted, listed, verb};

/// What an [`Erase`](crate::Erase) did, or would do after a dry run. `Display` says it in a few lines, without the
/// filter.
#[derive(Clone, Debug)]
pub struct EraseReport {
    pub(super) table: Table,
    pub(super) is_dry_run: bool,
    pub(super) rows: BTreeMap<String, u64>,
    pub(super) snapshots: Vec<SnapshotId>,
    pub(super) tags: Vec<String>,
    pub(super) files_holding: Vec<String>,
    pub(super) removal: Removal,
}

impl EraseReport {
    report_basics!();

    /// How many rows a scan of each branch found beforehand. Rows that were deleted already go too.
    pub fn rows(&self) -> &BTreeMap<String, u64> {
        &self.rows
    }

    /// The snapshots that held the rows, or showed their values in a manifest, and that expired.
    pub fn snapshots(&self) -> &[SnapshotId] {
        &self.snapshots
    }

    /// The tags on those, which were dropped.
    pub fn tags(&self) -> &[String] {
        &self.tags
    }

    /// The data and delete files of the table that held the rows or their keys.
    pub fn files_holding(&self) -> &[String] {
        &self.files_holding
    }

    /// Those, and all else that only the expired snapshots needed. A dry run gives none.
    pub fn files_deleted(&self) -> &[String] {
        &self.removal.deleted
    }

    /// Files of the expired snapshots that stay, and that were read and found not to hold the rows.
    pub fn files_kept(&self) -> &[KeptFile] {
        &self.removal.kept
    }
}

impl fmt::Display for EraseReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let say = |present, past| verb(self.is_dry_run, present, past);
        let rows = self.rows.iter().map(|(branch, rows)| format!("{} on {branch}", counted(*rows, "row")));
        write!(f, "{} from {}: {}", say("erase", "erased"), self.table, listed(rows))?;
        write!(f, "\n  held by {}", counted(self.files_holding.len(), "file"))?;
        if !self.snapshots.is_empty() {
            let snapshots = counted(self.snapshots.len(), "snapshot");
            write!(f, "\n  {} {snapshots}: {}", say("expire", "expired"), listed(&self.snapshots))?;
        }
        if !self.tags.is_empty() {
            write!(f, "\n  {} {}: {}", say("drop", "dropped"), counted(self.tags.len(), "tag"), listed(&self.tags))?;
        }
        if !self.is_dry_run {
            write!(
                f,
                "\n  deleted {}, and found the rows in none that is left",
                counted(self.removal.deleted.len(), "file")
            )?;
        }
        self.removal.write_kept(f)
    }
}
