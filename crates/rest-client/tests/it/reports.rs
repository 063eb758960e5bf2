use std::time::Duration;

use sastrugi_catalog::Catalog;
use sastrugi_reader::TableScanExt;
use sastrugi_testkit::rest::{HttpFault, StandIn};
use serde_json::json;

use crate::fixture::*;

const REPORT: &str = "POST /metrics";
const AMPLE: Duration = Duration::from_secs(60);

#[tokio::test]
async fn commits_and_scans_are_reported_without_the_filters_values() {
    let (server, catalog) = plain().await;
    let table = filled(&catalog).await;
    catalog.flush_reports(AMPLE).await;
    let commit = last(&server, REPORT).json();
    assert_eq!((&commit["report-type"], &commit["operation"]), (&json!("commit-report"), &json!("append")));
    assert_eq!(commit["metrics"]["added-records"], json!({ "unit": "count", "value": 6 }));

    assert_eq!(ids(table.scan().filter("region = 'north'")).await, [0, 3]);
    catalog.flush_reports(AMPLE).await;
    let scan = last(&server, REPORT).json();
    assert_eq!(scan["snapshot-id"], commit["snapshot-id"]);
    assert_eq!(scan["filter"], json!({ "type": "eq", "term": "region", "value": "(redacted)" }));
    assert_eq!(scan["projected-field-names"], json!(["id"]));
    assert_eq!(scan["metrics"]["result-data-files"]["value"], 1);
}

#[tokio::test]
async fn reports_that_fail_or_hang_hold_nothing_up_and_do_not_pile_up() {
    let server = StandIn::builder().start().await;
    let patient = [("rest.client.socket-timeout-ms", "4000000000"), ("rest.client.request-timeout-ms", "4000000000")];
    let catalog = connect(&server, &patient).await;
    server.inject(REPORT, [HttpFault::Status(503)].into_iter().chain(vec![HttpFault::Hang; 30]));
    let table = filled(&catalog).await;
    catalog.flush_reports(AMPLE).await;
    assert_eq!(server.received(REPORT).len(), 1);
    for _ in 0..30 {
        assert_eq!(table.scan().count().await.unwrap(), 6);
    }
    assert!(server.received(REPORT).len() <= 9);
}

#[tokio::test]
async fn reports_stop_where_the_route_is_missing_or_the_user_says_so() {
    let (server, catalog) = plain().await;
    server.inject(REPORT, [HttpFault::Status(404)]);
    drop(filled(&catalog).await);
    for catalog in [catalog, connect(&server, &[("rest-metrics-reporting-enabled", "false")]).await] {
        catalog.flush_reports(AMPLE).await;
        load(&catalog, "t").await.scan().count().await.unwrap();
        catalog.flush_reports(AMPLE).await;
    }
    assert_eq!(server.received(REPORT).len(), 1);
}
