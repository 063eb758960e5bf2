use std::io;
use std::sync::{Arc, Mutex};

use sastrugi_catalog::Catalog;
use sastrugi_reader::TableScanExt;
use sastrugi_rest_client::auth::{AwsCredentials, Bearer, OAuth2, SigV4, TokenType};
use sastrugi_rest_client::reqwest_0_13::ClientBuilder;
use sastrugi_rest_client::reqwest_0_13::redirect::Policy;
use sastrugi_spec::ErrorKind::InvalidInput;
use sastrugi_testkit::assert_error;
use sastrugi_testkit::rest::{Access, Answer, HttpFault, Listener, StandIn};
use serde_json::json;

use crate::fixture::*;

#[derive(Clone, Default)]
struct Log(Arc<Mutex<Vec<u8>>>);

impl io::Write for Log {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[tokio::test]
async fn secrets_reach_no_error_log_or_debug_output() {
    let log = Log::default();
    let writer = log.clone();
    // For the whole process, since a subscriber of one thread misses events that another thread met first.
    let logger = tracing_subscriber::fmt().with_env_filter("sastrugi=trace").with_writer(move || writer.clone());
    logger.init();

    let server = StandIn::builder().client("etl", "HUSH/1").access(Access::VendedS3).start().await;
    let own = [("credential", "etl:HUSH/1"), ("header.X-Api-Key", "HUSH-api-key"), ("s3.secret-access-key", "HUSH")];
    let builder = client(&server).properties(own).property("s3.access-key-id", "KEY");
    let mut seen = format!("{builder:?}");
    let catalog = Arc::new(builder.connect().await.unwrap());
    let table = filled(&catalog).await;
    server.revoke_storage_credentials().await;
    assert_eq!(ids(table.scan()).await.len(), 6);
    seen += &format!("{catalog:?} {table:?} {:?} {:?} {:?}", table.loaded(), table.storage(), table.scan());

    let echo = format!("{:?}", last(&server, "GET /credentials").headers);
    assert!(echo.contains("issued-") && echo.contains("HUSH"));
    let echoes =
        [Answer::new(503, echo.clone()), Answer::error(400, "Bad", &echo), Answer::new(200, format!("<p>{echo}"))];
    server.inject("GET /tables/t", echoes.map(HttpFault::Answer));
    server.inject("GET /tables/t", [answer(200, r#"{"storage-credentials": "HUSH"}"#), answer(200, "token=HUSH")]);
    for _ in 0..4 {
        seen += &format!("{:?}", catalog.load_table(&name("t")).await.unwrap_err());
    }
    for (key, value) in [
        ("credential", "etl:HUSH wrong+"),
        ("token", "HUSH"),
        ("token", "HU\nHUSH"),
        (TokenType::Jwt.urn(), "HUSH"),
        ("uri", &server.uri().replace("//", "//me:HUSH@")),
        ("rest.client.proxy", "http://me:HUSH@[bad"),
    ] {
        seen += &format!("{:?}", client(&server).property(key, value).connect().await.unwrap_err());
    }
    let key = AwsCredentials::new("KEY", "HUSH").with_session_token("HUSH");
    seen += &format!(
        "{key:?} {:?}",
        (Bearer::new("HUSH"), OAuth2::client_secret("HUSH"), SigV4::new("glue", "r", key.clone()))
    );

    seen += &String::from_utf8_lossy(&log.0.lock().unwrap());
    assert!(seen.contains("retrying") && seen.contains("[redacted]"));
    for secret in ["HUSH", "issued-", "vended-secret"] {
        assert_eq!(seen.lines().find(|line| line.contains(secret)), None);
    }
}

#[tokio::test]
async fn no_credential_follows_a_redirect_to_another_origin() {
    let server = StandIn::builder().client("etl", "pw").start().await;
    let elsewhere = Listener::start(|_| async { Answer::new(200, "{}") }).await;
    for pattern in ["POST /oauth/tokens", "GET /config"] {
        for status in [301, 302, 303, 307, 308] {
            let moved = Answer::new(status, "").with_header("location", elsewhere.origin());
            server.inject(pattern, [HttpFault::Answer(moved)]);
            let eager = client(&server).reqwest_0_13(ClientBuilder::new().redirect(Policy::limited(10)));
            let outcome = eager.property("credential", "etl:pw").header("X-Api-Key", "key").connect().await;
            assert_error(outcome, InvalidInput, &format!("the redirect to {} is not followed", elsewhere.origin()));
        }
    }
    assert!(elsewhere.received("*").is_empty());
}

#[tokio::test]
async fn server_cannot_send_the_users_credentials_elsewhere() {
    let elsewhere = Listener::start(|_| async { Answer::new(200, "{}") }).await;
    let there = elsewhere.origin();
    let moves = json!({ "uri": there, "oauth2-server-uri": there, "rest.trusted-origins": there });
    let server = StandIn::builder().client("etl", "pw").config("overrides", moves).start().await;
    let catalog = connect(&server, &[("credential", "etl:pw")]).await;
    server.revoke_tokens().await;
    tables(&catalog.on_behalf_of("user:a", TokenType::Jwt)).await.unwrap();
    assert!(elsewhere.received("*").is_empty());

    let trusting = connect(&server, &[("credential", "etl:pw"), ("rest.trusted-origins", elsewhere.origin())]).await;
    tables(&trusting).await.unwrap();
    assert_eq!(elsewhere.received("GET /tables").len(), 1);
}
