//! Metrics reports. They are sent once, in the background, and nothing that happens to them reaches the caller.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use sastrugi_catalog::{CommitRequest, ScanReport, TableName};
use sastrugi_spec::ErrorKind;
use sastrugi_spec::update::TableUpdate;
use serde_json::{Map, Value as Json, json};
use tokio::runtime::Handle;
use tokio::sync::Semaphore;

use crate::operation::Operation;
use crate::plan::filter;
use crate::routes::Target;
use crate::session::Session;

/// While this many reports are under way, further ones are dropped.
const MAX_IN_FLIGHT: u32 = 8;

/// The counters of a commit report, and the keys of a snapshot's summary that they come from.
const COMMIT_COUNTERS: [(&str, &str); 15] = [
    ("added-data-files", "added-data-files"),
    ("removed-data-files", "deleted-data-files"),
    ("total-data-files", "total-data-files"),
    ("added-delete-files", "added-delete-files"),
    ("removed-delete-files", "removed-delete-files"),
    ("total-delete-files", "total-delete-files"),
    ("added-dvs", "added-dvs"),
    ("added-positional-deletes", "added-position-deletes"),
    ("added-equality-deletes", "added-equality-deletes"),
    ("added-records", "added-records"),
    ("removed-records", "deleted-records"),
    ("total-records", "total-records"),
    ("added-files-size-bytes", "added-files-size"),
    ("removed-files-size-bytes", "removed-files-size"),
    ("total-files-size-bytes", "total-files-size"),
];

pub(crate) struct Reporter {
    slots: Arc<Semaphore>,
    /// Set once the server has shown that it lacks the route.
    unwanted: AtomicBool,
}

impl Default for Reporter {
    fn default() -> Self {
        Self { slots: Arc::new(Semaphore::new(MAX_IN_FLIGHT as usize)), unwanted: AtomicBool::new(false) }
    }
}

impl Reporter {
    pub(crate) async fn flush(&self, timeout: Duration) {
        drop(tokio::time::timeout(timeout, self.slots.acquire_many(MAX_IN_FLIGHT)).await);
    }
}

impl Session {
    pub(crate) fn report_scan(&self, report: &ScanReport) {
        let (scan, schema) = (report.scan(), report.scan().schema());
        self.report(scan.name(), || {
            let named = scan.columns().iter().filter_map(|id| Some((*id, filter::field_name(schema, *id)?)));
            let counters = report.counters().iter().copied();
            let (ids, names): (Vec<_>, Vec<_>) = named.unzip();
            json!({
                "report-type": "scan-report",
                "snapshot-id": scan.snapshot_id(),
                "filter": filter::without_values(scan.filter(), schema),
                "schema-id": schema.id(),
                "projected-field-ids": ids,
                "projected-field-names": names,
                "metrics": metrics("total-planning-duration", report.planning_time(), counters),
            })
        });
    }

    pub(crate) fn report_commit(&self, request: &CommitRequest, duration: Duration) {
        for update in request.updates() {
            let TableUpdate::AddSnapshot { snapshot } = update else { continue };
            let summary = snapshot.summary();
            let counters = COMMIT_COUNTERS.iter().filter_map(|(name, key)| Some((*name, summary.count(key)?)));
            self.report(request.name(), || {
                json!({
                    "report-type": "commit-report",
                    "snapshot-id": snapshot.id(),
                    "sequence-number": snapshot.sequence_number(),
                    "operation": summary.operation().as_str(),
                    "metrics": metrics("total-duration", duration, counters),
                })
            });
        }
    }

    fn report(&self, name: &TableName, body: impl FnOnce() -> Json) {
        let reporter = &self.server.reporter;
        if !self.server.settings.reports_metrics || reporter.unwanted.load(Ordering::Relaxed) {
            return;
        }
        let (Ok(runtime), Ok(slot)) = (Handle::try_current(), Arc::clone(&reporter.slots).try_acquire_owned()) else {
            return;
        };
        let (session, name, mut body) = (self.clone(), name.clone(), body());
        body["table-name"] = json!(name.to_string());
        body["metadata"] = json!({ "engine-name": "sastrugi", "engine-version": env!("CARGO_PKG_VERSION") });
        runtime.spawn(async move {
            let send =
                async { session.request(Operation::REPORT_METRICS, Target::Object(&name))?.json(&body)?.send().await };
            if let Err(error) = send.await {
                tracing::debug!(%error, "a metrics report was not delivered");
                session.server.reporter.unwanted.fetch_or(error.kind() == ErrorKind::Unsupported, Ordering::Relaxed);
            }
            drop(slot);
        });
    }
}

fn metrics(timer: &str, duration: Duration, counters: impl Iterator<Item = (&'static str, u64)>) -> Map<String, Json> {
    let nanoseconds = i64::try_from(duration.as_nanos()).unwrap_or(i64::MAX);
    let timer = (timer.to_owned(), json!({ "time-unit": "nanoseconds", "count": 1, "total-duration": nanoseconds }));
    let counter = |(name, value): (&str, u64)| {
        let unit = if name.ends_with("bytes") { "bytes" } else { "count" };
        (name.to_owned(), json!({ "unit": unit, "value": value }))
    };
    counters.map(counter).chain([timer]).collect()
}
