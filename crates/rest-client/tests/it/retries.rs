use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use sastrugi_catalog::{Catalog, Table};
use sastrugi_reader::TableScanExt;
use sastrugi_spec::ErrorKind::{AlreadyExists, CommitStateUnknown, NotFound, Unavailable};
use sastrugi_testkit::assert_error;
use sastrugi_testkit::rest::HttpFault::{CutReply, Drop, Hang, LoseReply, Status};
use sastrugi_testkit::rest::{Access, Answer, HttpFault, Listener, Planning, StandIn, proxy};
use sastrugi_writer::TableWriteExt;
use serde_json::json;

use crate::fixture::*;

fn wait(status: u16, retry_after: &str) -> HttpFault {
    HttpFault::Answer(Answer::new(status, "").with_header("retry-after", retry_after))
}

#[tokio::test(flavor = "multi_thread")]
async fn with_a_third_of_all_requests_failing_every_table_loads_and_scans_alike() {
    let server = StandIn::builder().client("etl", "pw").access(Access::VendedS3).planning(Planning::Deferred);
    let server = server.table_config("scan-planning-mode", "server").start().await;
    let mut table = filled(&connect(&server, &[("credential", "etl:pw")]).await).await;
    table = table.append(rows(6..30)).await.unwrap();
    for number in 1..200 {
        drop(server.warehouse().create(request(&format!("t{number}"))).await);
    }

    let flaky = proxy(server.origin()).await;
    flaky.spoil_one_in(3, [Status(429), Status(503), Drop]);
    let catalog = connect(&server, &[("credential", "etl:pw"), ("uri", flaky.origin())]).await;
    let names = tables(&catalog).await.unwrap();
    let loaded = Table::load_many(catalog.clone(), names.clone()).await;
    assert_eq!(names.len(), 200);
    assert_eq!(loaded.into_iter().map(|(_, it)| it.unwrap().name().unwrap().clone()).collect::<Vec<_>>(), names);
    let filter = "id >= 4 AND region IS NOT NULL";
    assert_eq!(ids(load(&catalog, "t").await.scan().filter(filter)).await, ids(table.scan().filter(filter)).await);
    assert!(flaky.spoiled() > 100 && !flaky.received("GET .parquet").is_empty());
}

#[tokio::test]
async fn many_tables_load_sixteen_at_a_time_and_each_failure_is_reported() {
    let (under_way, most) = (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicUsize::new(0)));
    let (counted, everyone_here) = (most.clone(), Arc::new(tokio::sync::Barrier::new(16)));
    let slow = Listener::start(move |request| {
        let (under_way, most, everyone_here) = (under_way.clone(), counted.clone(), everyone_here.clone());
        async move {
            if request.is("GET /config") {
                return Answer::new(200, "{}");
            }
            most.fetch_max(under_way.fetch_add(1, Ordering::SeqCst) + 1, Ordering::SeqCst);
            everyone_here.wait().await;
            under_way.fetch_sub(1, Ordering::SeqCst);
            Answer::new(if request.is("GET /t7") { 429 } else { 404 }, "")
        }
    });
    let (slow, server) = (slow.await, StandIn::builder().start().await);
    let catalog = connect(&server, &[("uri", slow.origin()), ("rest.client.total-timeout-ms", "0")]).await;
    let outcomes = Table::load_many(catalog, (0..48).map(|number| name(&format!("t{number}")))).await;
    assert_eq!((outcomes.len(), most.load(Ordering::SeqCst)), (48, 16));
    for (name, outcome) in outcomes {
        assert_error(outcome, if name.name() == "t7" { Unavailable } else { NotFound }, &name.to_string());
    }
}

#[tokio::test]
async fn throttling_is_waited_out_beyond_the_limit_on_retries() {
    let (server, catalog) = plain().await;
    server.inject("POST /tables", vec![Status(429); 25]);
    catalog.create_table(request("t")).await.unwrap();
    server.inject("GET /tables", vec![Status(503); 11]);
    assert_error(tables(&catalog).await, Unavailable, "after 11 attempts");
}

#[tokio::test]
async fn retry_after_is_obeyed_unless_it_passes_the_budget() {
    let (server, catalog) = plain().await;
    server.inject("GET /tables", [wait(429, "0.2"), wait(503, "Thu, 01 Jan 2015 00:00:00 GMT"), wait(429, "-1e99")]);
    let start = Instant::now();
    tables(&catalog).await.unwrap();
    assert!(start.elapsed() >= Duration::from_millis(200));
    for too_long in ["86400", "Fri, 01 Jan 2100 00:00:00 GMT"] {
        server.inject("GET /tables", [wait(429, too_long)]);
        assert_error(tables(&catalog).await, Unavailable, "429");
    }
}

#[tokio::test]
async fn read_survives_a_cut_reply_a_crash_and_a_stall() {
    let server = StandIn::builder().start().await;
    let catalog = connect(&server, &[("rest.client.socket-timeout-ms", "2000")]).await;
    server.inject("GET /tables", [CutReply, Status(500), Hang, Status(502)]);
    assert_eq!(tables(&catalog).await.unwrap(), []);
    assert_eq!(server.received("GET /tables").len(), 5);
}

#[tokio::test]
async fn change_that_may_have_run_is_unknown_and_not_sent_again() {
    let (server, catalog) = plain().await;
    server.inject("POST /tables", [LoseReply]);
    assert_error(catalog.create_table(request("t")).await, CommitStateUnknown, "may or may not");
    assert_eq!(last(&server, "POST").header("idempotency-key"), None);
    assert_eq!(server.received("POST").len(), 1);

    // The first copy may be why the second finds nothing to drop.
    server.inject("DELETE", [HttpFault::ReplaceReply(Answer::new(503, "").with_header("retry-after", "0"))]);
    assert_error(catalog.drop_table(&name("t")).await, CommitStateUnknown, "404");
}

#[tokio::test]
async fn change_is_sent_again_under_the_same_idempotency_key() {
    let server = StandIn::builder().config("idempotency-key-lifetime", json!("P1DT0.5S")).start().await;
    let catalog = connect(&server, &[]).await;
    server.inject("POST /tables", [LoseReply, Status(502), HttpFault::Pass, Drop]);
    catalog.create_table(request("t")).await.unwrap();
    assert_error(catalog.create_table(request("t")).await, AlreadyExists, "409");

    let creates = server.received("POST /tables");
    let keys: Vec<uuid::Uuid> =
        creates.iter().map(|it| it.header("idempotency-key").unwrap().parse().unwrap()).collect();
    assert_eq!(keys, [keys[0], keys[0], keys[0], keys[3], keys[3]]);
    assert!(keys[0] != keys[3] && keys[0].get_version_num() == 7);
}

#[tokio::test]
async fn idempotency_key_is_not_used_past_its_lifetime() {
    let server = StandIn::builder().config("idempotency-key-lifetime", json!("PT1S")).start().await;
    server.inject("POST /tables", [wait(503, "2")]);
    assert_error(connect(&server, &[]).await.create_table(request("t")).await, CommitStateUnknown, "503");
}
