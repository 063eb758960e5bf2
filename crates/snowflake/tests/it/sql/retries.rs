//! No statement runs twice, and no doubt is passed off as a failure.

use sastrugi_snowflake::sql::{Client, SqlError, Transport};
use sastrugi_spec::ErrorKind;
use sastrugi_testkit::assert_error;
use sastrugi_testkit::rest::{Answer, HttpFault};
use sastrugi_testkit::snowflake_sql::{Reply, SqlStandIn};
use serde_json::json;

use super::fixture::*;

fn passing_faults() -> Vec<HttpFault> {
    let after_running = [500, 503, 504, 408].map(|status| HttpFault::ReplaceReply(Answer::new(status, "")));
    let others =
        [HttpFault::Drop, HttpFault::LoseReply, HttpFault::CutReply, HttpFault::Status(429), HttpFault::Status(502)];
    after_running.into_iter().chain(others).collect()
}

#[tokio::test]
async fn a_statement_runs_once_whatever_happens_to_its_requests() {
    for transport in TRANSPORTS {
        let (stand_in, client) = answering(transport, Reply::affected("inserted", 1)).await;
        let mut sent = Vec::new();
        for first in passing_faults() {
            for second in [HttpFault::LoseReply, HttpFault::Status(429)] {
                stand_in.service().inject(submission(transport), [first.clone(), second]);
                sent.push(format!("INSERT INTO t VALUES ({})", sent.len()));
                assert_eq!(client.execute(sent.last().unwrap()).await.unwrap().rows_affected(), Some(1));
            }
        }
        assert_eq!(stand_in.texts(), sent);
        assert_eq!(stand_in.service().received(submission(transport)).len(), sent.len() * 3);
    }
}

#[tokio::test]
async fn a_silent_server_is_given_up_on_and_asked_again() {
    for transport in TRANSPORTS {
        let stand_in = SqlStandIn::start(|_| Reply::ok()).await;
        let config = settings(&stand_in).property("request_timeout_ms", "300").property("max_retries", "50");
        let client = Client::connect(&config.build().unwrap()).transport(transport).await.unwrap();
        stand_in.service().inject(submission(transport), [HttpFault::Hang]);
        client.execute("DROP TABLE t").await.unwrap();
        assert_eq!((stand_in.texts().len(), stand_in.service().spoiled()), (1, 1));
    }
}

#[tokio::test]
async fn an_outcome_that_never_came_is_unknown() {
    for transport in TRANSPORTS {
        let (stand_in, client) = answering(transport, Reply::ok().lost()).await;
        assert_error(client.execute("DROP TABLE t").await, ErrorKind::CommitStateUnknown, "HTTP 503");
        assert_eq!((stand_in.texts().len(), stand_in.service().received(submission(transport)).len()), (1, 4));
    }
}

#[tokio::test]
async fn a_refusal_of_the_second_copy_says_nothing_of_the_first() {
    let gone = Answer::json(200, &json!({ "success": false, "code": "390111" }));
    let expired = Answer::json(401, &json!({ "code": "390318" }));
    for (transport, refusal) in [(Transport::Session, gone), (Transport::Api, expired)] {
        let (stand_in, client) = answering(transport, Reply::ok()).await;
        stand_in.service().inject(submission(transport), [HttpFault::LoseReply, HttpFault::Answer(refusal)]);
        assert_error(client.execute("DELETE FROM t").await, ErrorKind::CommitStateUnknown, "may or may not");
        assert_eq!(stand_in.texts().len(), 1);
    }
}

#[tokio::test]
async fn an_unreadable_answer_is_unknown() {
    for transport in TRANSPORTS {
        let (stand_in, client) = answering(transport, Reply::ok()).await;
        stand_in.service().inject(submission(transport), [HttpFault::ReplaceReply(Answer::new(200, "<html>"))]);
        assert_error(client.execute("DELETE FROM t").await, ErrorKind::CommitStateUnknown, "not the JSON expected");
    }
}

#[tokio::test]
async fn a_statement_that_was_only_ever_throttled_did_not_run() {
    for transport in TRANSPORTS {
        let (stand_in, client) = answering(transport, Reply::ok()).await;
        stand_in.service().inject(submission(transport), vec![HttpFault::Status(429); 4]);
        assert_error(client.execute("DELETE FROM t").await, ErrorKind::Unavailable, "HTTP 429");
    }
}

#[tokio::test]
async fn a_statement_that_can_no_longer_be_polled_is_unknown_by_its_id_and_cancelled() {
    for transport in TRANSPORTS {
        let (stand_in, client) = answering(transport, Reply::ok().after_polls(usize::MAX)).await;
        stand_in.service().inject("GET", vec![HttpFault::Status(503); 4]);
        let error = client.execute("DELETE FROM t").await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::CommitStateUnknown);
        assert!(SqlError::of(&error).unwrap().query_id().is_some());
        until(|| stand_in.cancelled().len() == 1).await;
    }
}

#[tokio::test]
async fn a_statement_too_large_to_be_recognised_is_not_sent_again() {
    for transport in TRANSPORTS {
        let (stand_in, client) = answering(transport, Reply::ok()).await;
        stand_in.service().inject(submission(transport), [HttpFault::Status(429), HttpFault::LoseReply]);
        let large = format!("INSERT INTO t VALUES ('{}')", "x".repeat(1 << 20));
        assert_error(client.execute(large).await, ErrorKind::CommitStateUnknown, "no answer");
        assert_eq!(stand_in.service().received(submission(transport)).len(), 2);
    }
}

#[tokio::test]
async fn no_reply_can_send_the_token_to_another_server() {
    for transport in TRANSPORTS {
        let (stand_in, client) = answering(transport, Reply::ok()).await;
        let elsewhere = stand_in.storage().origin();
        let host = elsewhere.strip_prefix("http://").unwrap();
        let running = |url: String| {
            let data = json!({ "getResultUrl": url });
            let body = json!({ "success": true, "code": "333334", "statementHandle": url, "statementStatusUrl": url, "data": data });
            Answer::json(if transport == Transport::Api { 202 } else { 200 }, &body)
        };
        let links = [format!("{elsewhere}/x"), format!("//{host}/x"), format!("@{host}/x")];
        for answer in links.map(running).into_iter().chain([Answer::new(307, "").with_header("location", elsewhere)]) {
            stand_in.service().inject(submission(transport), [HttpFault::Answer(answer)]);
            client.execute("SELECT 1").await.unwrap_err();
        }
        assert_eq!(stand_in.service().received("GET").len(), 3);
        assert!(stand_in.storage().received("*").is_empty());
    }
}
