//! What a catalog is told about the scans of its tables.

use std::time::Duration;

use crate::ScanRequest;

/// What planning a scan took, for [`Catalog::report_scan`](crate::Catalog::report_scan).
#[derive(Debug, Clone)]
pub struct ScanReport {
    scan: ScanRequest,
    planning_time: Duration,
    counters: Vec<(&'static str, u64)>,
}

impl ScanReport {
    /// A report with no counters yet.
    pub fn new(scan: ScanRequest, planning_time: Duration) -> Self {
        Self { scan, planning_time, counters: Vec::new() }
    }

    /// Adds a counter, under the name that Iceberg gives it, such as `result-data-files`.
    #[must_use]
    pub fn with_counter(mut self, name: &'static str, value: u64) -> Self {
        self.counters.push((name, value));
        self
    }

    /// The scan.
    pub fn scan(&self) -> &ScanRequest {
        &self.scan
    }

    /// The time from the start of planning to its last task.
    pub fn planning_time(&self) -> Duration {
        self.planning_time
    }

    /// The counters.
    pub fn counters(&self) -> &[(&'static str, u64)] {
        &self.counters
    }
}
