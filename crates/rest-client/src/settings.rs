//! The settings that shape requests, once the server's configuration is merged with the user's.

use std::num::NonZeroU32;
use std::time::Duration;

use reqwest::header::HeaderValue;
use sastrugi_catalog::ScanPlanning;
use sastrugi_spec::internal::name_hint;
use sastrugi_spec::{Error, IdentifierCase, Result};

use crate::operation::Operation;
use crate::properties::Properties;
use crate::transport::header_value;

pub(crate) const DELEGATION_HEADER: &str = "x-iceberg-access-delegation";

/// Which snapshots a load asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Snapshots {
    All,
    Refs,
}

#[derive(Debug)]
pub(crate) struct Settings {
    pub(crate) identifier_case: IdentifierCase,
    pub(crate) page_size: Option<NonZeroU32>,
    pub(crate) snapshots: Snapshots,
    pub(crate) delegation: Option<HeaderValue>,
    pub(crate) scan_planning: Option<ScanPlanning>,
    pub(crate) planning_timeout: Duration,
    pub(crate) reports_metrics: bool,
    pub(crate) base_location: Option<String>,
    pub(crate) commit_interval: Duration,
    pub(crate) cached_tables: u16,
    pub(crate) cache_lifetime: Duration,
    pub(crate) disabled: Vec<&'static str>,
}

impl Settings {
    pub(crate) fn new(properties: &Properties) -> Result<Self> {
        let cases =
            [("exact", IdentifierCase::Exact), ("upper", IdentifierCase::Upper), ("lower", IdentifierCase::Lower)];
        let snapshots = [("all", Snapshots::All), ("refs", Snapshots::Refs)];
        Ok(Self {
            identifier_case: properties.choice("identifier-case", &cases)?.unwrap_or_default(),
            page_size: properties.number("rest-page-size")?.and_then(NonZeroU32::new),
            snapshots: properties.choice("snapshot-loading-mode", &snapshots)?.unwrap_or(Snapshots::All),
            delegation: delegation(properties)?,
            scan_planning: scan_planning(properties)?,
            planning_timeout: properties.millis("rest-scan-planning.poll-timeout-ms", 300_000)?,
            reports_metrics: properties.flag("rest-metrics-reporting-enabled")?.unwrap_or(true),
            base_location: properties.get("table-base-location").map(str::to_owned),
            commit_interval: properties.millis("commit.min-interval-ms", 0)?,
            cached_tables: properties.number("rest-table-cache.max-entries")?.unwrap_or(100),
            cache_lifetime: properties.millis("rest-table-cache.expire-after-write-ms", 300_000)?,
            disabled: properties.list("rest.disabled-operations").map(operation_id).collect::<Result<_>>()?,
        })
    }
}

pub(crate) fn scan_planning(properties: &Properties) -> Result<Option<ScanPlanning>> {
    properties.choice("scan-planning-mode", &[("client", ScanPlanning::Client), ("server", ScanPlanning::Server)])
}

fn delegation(properties: &Properties) -> Result<Option<HeaderValue>> {
    let chosen = properties.0.get(&format!("header.{DELEGATION_HEADER}")).map(|value| value.trim());
    match chosen.unwrap_or("vended-credentials") {
        "" | "none" => Ok(None),
        mechanisms => header_value(DELEGATION_HEADER, mechanisms).map(Some),
    }
}

fn operation_id(name: &str) -> Result<&'static str> {
    let known = || Operation::ALL.iter().map(|operation| operation.id);
    known().find(|id| *id == name).ok_or_else(|| {
        let hint = name_hint(name, known());
        Error::invalid(format_args!("rest.disabled-operations names {name:?}, which is no operation{hint}"))
    })
}
