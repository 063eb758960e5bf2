use std::time::{Duration, Instant};

use sastrugi_catalog::{Catalog, CommitRequest};
use sastrugi_reader::TableScanExt;
use sastrugi_spec::ErrorKind::{self, *};
use sastrugi_testkit::assert_error;
use sastrugi_testkit::rest::HttpFault::{CutReply, Drop, LoseReply, ReplaceReply, Status};
use sastrugi_testkit::rest::{Answer, Service, StandIn};
use sastrugi_testkit::suite::append;
use sastrugi_writer::TableWriteExt;
use serde_json::json;

use crate::fixture::*;

const COMMIT: &str = "POST /tables/t";

#[tokio::test]
async fn commit_is_sent_once_and_refused_is_kept_apart_from_unknown() {
    let server = StandIn::builder().config("idempotency-key-lifetime", json!("PT30M")).start().await;
    let table = create(&connect(&server, &[]).await, request("t")).await;
    let unknown = [500, 502, 503, 504, 408, 302, 303, 304].map(|status| (Status(status), CommitStateUnknown));
    let refused: [(u16, ErrorKind); 5] =
        [(409, Conflict), (400, InvalidInput), (401, Unauthorized), (403, Unauthorized), (404, NotFound)];
    let cases = unknown.into_iter().chain([(Drop, CommitStateUnknown)]).chain(refused.map(|it| (Status(it.0), it.1)));
    for (sent, (fault, kind)) in cases.enumerate() {
        server.inject(COMMIT, [fault]);
        assert_error(append(&table).await, kind, "cannot commit to db.t");
        assert_eq!(server.received(COMMIT).len(), sent + 1);
    }
}

#[tokio::test]
async fn commit_that_was_only_throttled_is_refused_or_waited_out() {
    let (server, catalog) = plain().await;
    let table = create(&catalog, request("t")).await;
    let impatient = load(&connect(&server, &[("rest.client.total-timeout-ms", "0")]).await, "t").await;
    server.inject(COMMIT, vec![Status(429); 3]);
    assert_error(append(&impatient).await, Unavailable, "429");
    assert_eq!(append(&table).await.unwrap().metadata().snapshots().len(), 1);
}

#[tokio::test]
async fn success_with_an_unreadable_body_is_applied() {
    let (server, catalog) = plain().await;
    server.inject("POST /tables", [CutReply]);
    let mut table = create(&catalog, request("t")).await;
    for fault in [CutReply, ReplaceReply(Answer::new(204, "")), ReplaceReply(Answer::new(200, "OK"))] {
        server.inject(COMMIT, [fault]);
        table = append(&table).await.unwrap();
    }
    server.inject(COMMIT, [CutReply]);
    server.inject("GET /tables/t", [Status(403)]);
    let guessed = append(&table).await.unwrap();
    assert_eq!(guessed.metadata().current_snapshot(), load(&catalog, "t").await.metadata().current_snapshot());
    assert_eq!((guessed.metadata().snapshots().len(), server.received(COMMIT).len()), (4, 4));
}

#[tokio::test]
async fn page_or_error_that_comes_with_200_acknowledges_no_change() {
    let (server, catalog) = plain().await;
    let mut table = create(&catalog, request("t")).await;
    let bodies = ["<title>Sign in</title>", r#"{"error": {"message": "Sign in", "code": 401}}"#];
    for (id, body) in [0, 2].into_iter().zip(bodies) {
        server.inject(COMMIT, [answer(200, body)]);
        assert_error(append(&table).await, CommitStateUnknown, "Sign in");
        server.inject("DELETE", [answer(200, body)]);
        assert_error(catalog.drop_table(&name("t")).await, CommitStateUnknown, "Sign in");

        server.inject(COMMIT, [answer(200, body)]);
        table = table.append(rows(id..id + 1)).await.unwrap();
        server.inject(COMMIT, [ReplaceReply(Answer::new(200, body))]);
        table = table.append(rows(id + 1..id + 2)).await.unwrap();
    }
    assert_eq!(ids(load(&catalog, "t").await.scan()).await, [0, 1, 2, 3]);
}

#[tokio::test]
async fn append_lands_exactly_once_whatever_becomes_of_its_reply() {
    let (server, catalog) = plain().await;
    let mut table = create(&catalog, request("t")).await;
    let resent_by_a_proxy = ReplaceReply(Answer::error(409, "CommitFailedException", "branch main has changed"));
    for (id, fault) in (0..).zip([LoseReply, Drop, ReplaceReply(Answer::new(500, "")), resent_by_a_proxy]) {
        server.inject(COMMIT, [fault]);
        table = table.append(rows(id..id + 1)).await.unwrap();
    }
    assert_eq!(ids(load(&catalog, "t").await.scan()).await, [0, 1, 2, 3]);
}

#[tokio::test]
async fn commit_in_doubt_keeps_its_key_and_a_refused_one_gets_a_new_key() {
    let server = StandIn::builder().config("idempotency-key-lifetime", json!("PT30M")).start().await;
    let table = create(&connect(&server, &[]).await, request("t")).await;
    server.inject(COMMIT, [Status(409), Status(504)]);
    drop(table.append(rows(0..1)).await.unwrap());
    let commits = server.received(COMMIT);
    let keys: Vec<_> = commits.iter().map(|commit| commit.header("idempotency-key").unwrap()).collect();
    assert!(keys.len() == 3 && keys[0] != keys[1] && keys[1] == keys[2], "{keys:?}");
}

#[tokio::test]
async fn commits_to_one_table_are_spaced_out_when_asked() {
    let server = StandIn::builder().start().await;
    let catalog = connect(&server, &[("commit.min-interval-ms", "300")]).await;
    let start = Instant::now();
    drop(append(&append(&create(&catalog, request("t")).await).await.unwrap()).await.unwrap());
    assert!(start.elapsed() >= Duration::from_millis(600));
}

#[tokio::test]
async fn lost_reply_to_a_commit_of_several_tables_is_unknown() {
    let (server, catalog) = plain().await;
    server.inject("POST /commit", [LoseReply]);
    let commit = CommitRequest::new(name("t"), Vec::new(), Vec::new());
    assert_error(catalog.commit_tables(vec![commit]).await, CommitStateUnknown, "/v1/transactions/commit");
}

#[tokio::test]
async fn commit_of_several_tables_that_gets_200_for_an_unknown_operation_is_unsupported() {
    let server = StandIn::builder().like(Service::Glue).start().await;
    let commit = CommitRequest::new(name("t"), Vec::new(), Vec::new());
    let outcome = connect(&server, &[]).await.commit_tables(vec![commit]).await;
    assert_error(outcome, Unsupported, "200 OK: the server does not know this operation");
}
