//! What a scan read, and what it was spared.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

macro_rules! counters {
    ($($(#[$doc:meta])* $getter:ident: $variant:ident,)*) => {
        #[derive(Clone, Copy)]
        pub(crate) enum Counter {
            $($variant,)*
        }

        const NAMES: [&str; [$(Counter::$variant),*].len()] = [$(stringify!($getter)),*];

        impl ScanMetrics {
            $(
                $(#[$doc])*
                pub fn $getter(&self) -> u64 {
                    self.0[Counter::$variant as usize].load(Ordering::Relaxed)
                }
            )*
        }
    };
}

/// Counts of the work that a scan has done so far. Clones share the counts, so one can watch a running scan.
#[derive(Clone, Default)]
pub struct ScanMetrics(Arc<[AtomicU64; NAMES.len()]>);

counters! {
    /// Data and delete manifests decoded.
    manifests_read: ManifestsRead,
    /// Manifests that the manifest list ruled out.
    manifests_skipped: ManifestsSkipped,
    /// Data files that became tasks.
    files_planned: FilesPlanned,
    /// Data files ruled out by their manifest's summary, their partition or their column metrics.
    files_skipped: FilesSkipped,
    /// Rows in the planned files, before deletes and the filter.
    rows_planned: RowsPlanned,
    /// Data files opened.
    files_read: FilesRead,
    /// Delete files and deletion vectors loaded.
    delete_files_read: DeleteFilesRead,
    /// Row groups, ORC stripes and runs of Avro blocks that rows were decoded from.
    row_groups_read: RowGroupsRead,
    /// Row groups ruled out by statistics, bloom filters, page indexes, deletes or the caller's row selection.
    row_groups_skipped: RowGroupsSkipped,
    /// Rows of the opened files that page indexes ruled out.
    rows_skipped_by_page_index: RowsSkippedByPageIndex,
    /// Bytes of data and delete files fetched from storage.
    bytes_read: BytesRead,
    /// Bytes of data files never fetched: skipped files, and the other columns, row groups and pages of opened ones.
    /// Files in skipped manifests are not counted, since their sizes are not known.
    bytes_skipped: BytesSkipped,
    /// Rows handed to the caller.
    rows_returned: RowsReturned,
}

impl ScanMetrics {
    pub(crate) fn add(&self, counter: Counter, amount: u64) {
        self.0[counter as usize].fetch_add(amount, Ordering::Relaxed);
    }

    /// Every count, with the name of the method that returns it.
    pub fn iter(&self) -> impl Iterator<Item = (&'static str, u64)> + '_ {
        NAMES.into_iter().zip(self.0.iter().map(|count| count.load(Ordering::Relaxed)))
    }
}

impl fmt::Debug for ScanMetrics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}
