//! What a compaction did, or would do.

use std::fmt;

use sastrugi_catalog::Table;

use crate::action::report_basics;
use crate::text::{counted, size, verb};

/// What a [`Compact`](crate::Compact) did, or would do after a dry run. `Display` says it in a few lines.
#[derive(Clone, Debug)]
pub struct CompactReport {
    pub(super) table: Table,
    pub(super) is_dry_run: bool,
    pub(super) totals: Totals,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Totals {
    pub(super) groups: u64,
    pub(super) files_rewritten: u64,
    pub(super) bytes_rewritten: u64,
    pub(super) files_added: u64,
    pub(super) bytes_added: u64,
    pub(super) delete_files_removed: u64,
    pub(super) files_skipped: u64,
}

impl CompactReport {
    report_basics!();

    /// The groups of files that were committed, each as a snapshot.
    pub fn groups(&self) -> u64 {
        self.totals.groups
    }

    /// The data files that were replaced.
    pub fn files_rewritten(&self) -> u64 {
        self.totals.files_rewritten
    }

    /// Their size.
    pub fn bytes_rewritten(&self) -> u64 {
        self.totals.bytes_rewritten
    }

    /// The data files that took their place. A dry run gives 0.
    pub fn files_added(&self) -> u64 {
        self.totals.files_added
    }

    /// Their size.
    pub fn bytes_added(&self) -> u64 {
        self.totals.bytes_added
    }

    /// The delete files and deletion vectors that were no longer needed.
    pub fn delete_files_removed(&self) -> u64 {
        self.totals.delete_files_removed
    }

    /// The data files that were left as they are, because other writers kept changing their group.
    pub fn files_skipped(&self) -> u64 {
        self.totals.files_skipped
    }
}

impl fmt::Display for CompactReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Totals { groups, files_rewritten, bytes_rewritten, files_added, bytes_added, .. } = self.totals;
        let Totals { delete_files_removed, files_skipped, .. } = self.totals;
        if files_rewritten + delete_files_removed + files_skipped == 0 {
            return write!(f, "nothing to compact in {}", self.table);
        }
        let (rewrote, files) = (verb(self.is_dry_run, "rewrite", "rewrote"), counted(files_rewritten, "data file"));
        write!(f, "{rewrote} {files} ({}) of {}", size(bytes_rewritten), self.table)?;
        if !self.is_dry_run {
            write!(f, " as {files_added} ({})", size(bytes_added))?;
        }
        write!(f, ", in {}", counted(groups, "group"))?;
        if delete_files_removed > 0 {
            write!(
                f,
                "\n  {} {}",
                verb(self.is_dry_run, "drop", "dropped"),
                counted(delete_files_removed, "delete file")
            )?;
        }
        if files_skipped > 0 {
            write!(f, "\n  skipped {}, which other writers kept changing", counted(files_skipped, "data file"))?;
        }
        Ok(())
    }
}
