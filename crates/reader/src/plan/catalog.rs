//! The catalog's part in a scan: planning it in our place, and hearing what planning took.

use std::sync::Arc;
use std::task::Poll;
use std::time::Instant;

use futures::StreamExt;
use futures::stream::{self, BoxStream};
use sastrugi_catalog::{Catalog, ScanPlanning, ScanReport, ScanRequest};
use sastrugi_spec::{Error, ErrorKind, Result, ScanTask};

use super::BoundScan;
use crate::ScanMetrics;

/// A scan of a snapshot, as its table's catalog sees it.
pub(super) struct CatalogScan {
    pub(super) catalog: Arc<dyn Catalog>,
    pub(super) request: ScanRequest,
    start: Instant,
}

impl BoundScan {
    /// Who plans: whom the catalog requires, or else whom the caller prefers, or else the reader.
    pub(super) fn planner(&self) -> Result<ScanPlanning> {
        let refuse = |reason| Err(Error::new(ErrorKind::Unsupported, reason));
        match (self.table.loaded().scan_planning(), self.planning) {
            (Some(ScanPlanning::Server), Some(ScanPlanning::Client)) => {
                refuse("its scan-planning-mode requires that the catalog plans its scans")
            }
            (Some(ScanPlanning::Client), Some(ScanPlanning::Server)) => {
                refuse("its scan-planning-mode forbids that the catalog plans its scans")
            }
            (_, Some(ScanPlanning::Server)) if self.table.catalog().is_none() => {
                refuse("a table opened from its files has no catalog to plan its scans")
            }
            (required, preferred) => Ok(required.or(preferred).unwrap_or(ScanPlanning::Client)),
        }
    }

    /// `None` if there is no catalog, or no snapshot.
    pub(super) fn for_catalog(&self) -> Option<CatalogScan> {
        let (table, snapshot) = (&self.table, self.snapshot.as_ref()?);
        let schema = self.columns.table().clone();
        let request = ScanRequest::new(table.name()?.clone(), table.loaded().clone(), snapshot.id(), schema)
            .with_columns(self.projection.fields().iter().map(|field| field.id()))
            .with_filter(self.filter.clone())
            .with_limit(self.limit);
        Some(CatalogScan { catalog: Arc::clone(table.catalog()?), request, start: Instant::now() })
    }
}

impl CatalogScan {
    /// The same tasks, with a report to the catalog when the last has been taken.
    pub(super) fn reported(
        self,
        tasks: BoxStream<'static, Result<ScanTask>>,
        metrics: ScanMetrics,
    ) -> BoxStream<'static, Result<ScanTask>> {
        let mut pending = Some(self);
        let report = stream::poll_fn(move |_| {
            if let Some(Self { catalog, request, start }) = pending.take() {
                let report = ScanReport::new(request, start.elapsed())
                    .with_counter("result-data-files", metrics.files_planned())
                    .with_counter("skipped-data-files", metrics.files_skipped())
                    .with_counter("scanned-manifests", metrics.manifests_read())
                    .with_counter("skipped-manifests", metrics.manifests_skipped());
                catalog.report_scan(report);
            }
            Poll::Ready(None)
        });
        tasks.chain(report).boxed()
    }
}
