//! Stores that stall, throttle, refuse and redirect.

use axum::body::{Body, Bytes};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};
use futures::{StreamExt, TryStreamExt, stream};
use sastrugi_spec::ErrorKind;
use sastrugi_storage::Storage;
use sastrugi_testkit::assert_error;

use super::server::{Mishap, Seen};
use super::{FOLDERS, PART, Server, patterned, storage, vended};

fn impatient(server: &Server) -> Storage {
    storage(server).with_properties([("storage.request-timeout", "0.3")])
}

fn once(mishap: Mishap) -> impl FnMut(&Seen) -> Option<Mishap> {
    let mut mishap = Some(mishap);
    move |_| mishap.take()
}

#[tokio::test]
async fn silent_attempt_times_out_and_the_whole_body_is_sent_again() {
    let server = Server::start().await;
    server.set_rule(once(Mishap::Silence));
    impatient(&server).write("s3://lake/f", patterned(5000)).await.unwrap();
    assert!(server.take_seen().iter().map(|seen| seen.length).collect::<Vec<_>>().starts_with(&[5000, 5000]));
    assert_eq!(server.objects()["lake/f"], patterned(5000));
}

#[tokio::test]
async fn stalled_body_is_resumed_from_its_offset() {
    let server = Server::start().await;
    server.put("lake/f", patterned(1000));
    for folder in FOLDERS {
        server.set_rule(|seen| (seen.header("range") == Some("bytes=100-899")).then_some(Mishap::Stall));
        let read = impatient(&server).read_range(&format!("{folder}/f"), 100..900).await.unwrap();
        assert_eq!(read, patterned(1000).slice(100..900));
        assert_eq!(server.take_seen().last().unwrap().header("range"), Some("bytes=500-899"));
    }
}

#[tokio::test]
async fn throttling_is_waited_out() {
    let server = Server::start().await;
    for (folder, status) in FOLDERS.into_iter().zip([503, 429, 500]) {
        let location = format!("{folder}/f");
        server.set_rule(once(Mishap::error(status, "SlowDown")));
        storage(&server).write(&location, "x".into()).await.unwrap();
        server.set_rule(once(Mishap::error(status, "SlowDown")));
        storage(&server).delete(&location).await.unwrap();
        assert_eq!((server.take_seen().len(), server.objects().len()), (4, 0));
    }
}

#[tokio::test]
async fn outage_ends_in_an_error_with_the_last_answer() {
    let server = Server::start().await;
    server.set_rule(|_| Some(Mishap::error(503, "SlowDown")));
    let error =
        storage(&server).with_properties([("s3.retry.num-retries", "1")]).read("s3://lake/f").await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unavailable);
    assert_eq!(error.to_string(), "s3://lake/f: the store answered GET with 503 Service Unavailable: SlowDown: No");
    assert_eq!(server.take_seen().len(), 2);
}

#[tokio::test]
async fn refusal_names_the_location_and_the_kind_of_credential_but_no_secret() {
    let server = Server::start().await;
    server.accept_only("nobody");
    let kinds =
        [("an access key", "a session token"), ("an OAuth2 token", "an OAuth2 token"), ("a SAS token", "a SAS token")];
    for (folder, (own, vended_kind)) in FOLDERS.into_iter().zip(kinds) {
        let location = format!("{folder}/t/f");
        let from_catalog = storage(&server).with_vended_credentials([vended(folder, "hidden-name")]);
        for (storage, carried) in [
            (storage(&server), format!("{own} from the storage properties")),
            (from_catalog, format!("{vended_kind} vended by the catalog")),
        ] {
            let error = storage.read(&location).await.unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Unauthorized);
            let answer = "the store answered GET with 403 Forbidden: AccessDenied: No";
            assert_eq!(error.to_string(), format!("{location}: {answer}; the request carried {carried}"));
            let debug = format!("{storage:?} {:?}", storage.upload(&location).await.unwrap());
            assert!(!debug.contains("hidden") && !debug.contains("own-"), "{debug}");
        }
    }
}

#[tokio::test]
async fn credential_follows_no_redirect() {
    let (server, elsewhere) = (Server::start().await, Server::start().await);
    let target = format!("{}/lake/f", elsewhere.url());
    server.set_rule(move |_| Some(Mishap::Reply(Redirect::temporary(&target).into_response())));
    for folder in FOLDERS {
        let error = storage(&server).read(&format!("{folder}/f")).await.unwrap_err();
        assert!(error.to_string().contains("307 Temporary Redirect"), "{error}");
    }
    assert!(elsewhere.take_seen().is_empty());
}

#[tokio::test]
async fn failed_upload_is_aborted() {
    let server = Server::start().await;
    server.set_rule(|seen| (seen.is_part() && seen.length < PART).then(|| Mishap::error(400, "BadDigest")));
    for location in ["s3://lake/f", "gs://lake/f"] {
        let mut upload = storage(&server).upload(location).await.unwrap();
        upload.write(patterned(PART + 1)).await.unwrap();
        assert_eq!(server.unfinished_uploads(), 1);
        assert!(upload.finish().await.unwrap_err().to_string().contains("BadDigest"));
        assert_eq!((server.unfinished_uploads(), server.objects().len()), (0, 0));
    }
}

#[tokio::test]
async fn bad_setting_is_named_before_any_request() {
    let server = Server::start().await;
    for (name, value) in [
        ("s3.path-style-access", "yes please"),
        ("s3.region", "localhost/#"),
        ("s3.endpoint", "http://user:hidden@127.0.0.1:1"),
        ("s3.session-token", "hidden\ntoken"),
        ("s3.secret-access-key", ""),
        ("s3.sse.type", "rot13"),
        ("storage.request-timeout", "NaN"),
        ("storage.max-retries", "-1"),
        ("storage.ca-file", "no-such-file.pem"),
    ] {
        let error = storage(&server).with_properties([(name, value)]).read("s3://lake/f").await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidInput, "{error}");
        assert!(error.to_string().contains(name) && !error.to_string().contains("hidden"), "{error}");
    }
    assert!(server.take_seen().is_empty());
}

#[tokio::test]
async fn refusal_that_repeats_the_credential_is_quoted_without_it() {
    let server = Server::start().await;
    server.set_rule(|seen| {
        let secret = seen.header("x-amz-security-token").map_or_else(|| seen.credential(), str::to_owned);
        let body = format!("<Error><Code>InvalidToken</Code><Message>{secret} is no good</Message></Error>");
        Some(Mishap::Reply((StatusCode::FORBIDDEN, body).into_response()))
    });
    for folder in FOLDERS {
        let storage = storage(&server).with_vended_credentials([vended(folder, "hidden-name")]);
        assert_error(storage.read(&format!("{folder}/f")).await, ErrorKind::Unauthorized, ": [redacted] is no good");
    }
}

/// A reply with these headers, whose body comes a piece at a time and has no end.
fn endless(status: u16, headers: &'static [(&str, &str)]) -> impl FnMut(&Seen) -> Option<Mishap> + use<> {
    move |_| {
        let pieces = stream::repeat(Bytes::from(vec![b' '; 1 << 20])).map(std::io::Result::Ok);
        let reply = Response::builder().status(status).header("etag", "1");
        let reply = reply.header("last-modified", "Mon, 01 Jan 2024 00:00:00 GMT");
        let reply = headers.iter().fold(reply, |reply, (name, value)| reply.header(*name, *value));
        Some(Mishap::Reply(reply.body(Body::from_stream(pieces)).unwrap()))
    }
}

#[tokio::test]
async fn length_that_a_store_claims_is_not_allocated_on_trust() {
    let server = Server::start().await;
    server.set_rule(endless(200, &[("content-length", "4000000000000000000")]));
    for folder in FOLDERS {
        let storage = storage(&server);
        assert_error(storage.read(&format!("{folder}/f")).await, ErrorKind::Unavailable, "no memory for a read");
        let listed = storage.list(folder).try_collect::<Vec<_>>().await;
        assert_error(listed, ErrorKind::Unavailable, "longer than the limit of 67108864 bytes");
    }
}

#[tokio::test]
async fn reply_without_end_is_cut_off() {
    let server = Server::start().await;
    server.set_rule(endless(206, &[("content-range", "bytes 0-9/100"), ("content-length", "4000000000000000000")]));
    assert_error(storage(&server).read_range("s3://lake/f", 0..10).await, ErrorKind::Unavailable, "where 10 were due");
    server.set_rule(endless(200, &[]));
    let listed = storage(&server).list("s3://lake").try_collect::<Vec<_>>().await;
    assert_error(listed, ErrorKind::Unavailable, "longer than the limit");
    let mut upload = storage(&server).upload("s3://lake/f").await.unwrap();
    assert_error(upload.write(patterned(PART)).await, ErrorKind::Unavailable, "longer than the limit");
}
