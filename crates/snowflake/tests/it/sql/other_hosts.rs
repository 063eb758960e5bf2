//! A reply names a second server, which gets no token.

use sastrugi_snowflake::sql::internal::upload_url;
use sastrugi_snowflake::sql::{Client, Transport};
use sastrugi_spec::ErrorKind;
use sastrugi_testkit::assert_error;
use sastrugi_testkit::rest::{Answer, HttpFault, Listener};
use sastrugi_testkit::snowflake_sql::Reply;
use serde_json::json;

use super::fixture::*;

async fn second_server() -> Listener {
    Listener::start(|_| async { Answer::new(403, "") }).await
}

#[tokio::test]
async fn no_redirect_is_followed() {
    let other = second_server().await;
    let moved = || [HttpFault::Answer(Answer::new(307, "").with_header("location", other.origin()))];
    for transport in TRANSPORTS {
        let (stand_in, client) = answering(transport, Reply::ok()).await;
        stand_in.service().inject(submission(transport), moved());
        assert_error(client.execute("SELECT 1").await, ErrorKind::InvalidInput, "HTTP 307");
        stand_in.service().inject("POST /login-request", moved());
        let login = Client::connect(&account(&stand_in).password("p").build().unwrap()).await;
        assert_error(login, ErrorKind::InvalidInput, "HTTP 307");
    }
    assert!(other.received("*").is_empty());
}

#[tokio::test]
async fn a_running_statement_is_polled_on_the_accounts_host_whatever_the_reply_says() {
    let other = second_server().await;
    for form in ["http://{}/r", "//{}/r", "@{}/r", "\\\\{}/r"] {
        let there = form.replace("{}", &other.origin().replace("http://", ""));
        let in_session = json!({ "success": true, "code": "333334", "data": { "getResultUrl": there } });
        let on_api = json!({ "code": "333334", "statementHandle": there, "statementStatusUrl": there });
        for (transport, status, running) in [(Transport::Session, 200, in_session), (Transport::Api, 202, on_api)] {
            let (stand_in, client) = answering(transport, Reply::ok()).await;
            stand_in.service().inject(submission(transport), [HttpFault::Answer(Answer::json(status, &running))]);
            stand_in.service().inject("GET", [HttpFault::Status(404)]);
            assert_error(client.execute("SELECT 1").await, ErrorKind::CommitStateUnknown, "HTTP 404");
        }
    }
    assert!(other.received("*").is_empty());
}

#[test]
fn a_stages_names_cannot_end_the_host_name_early() {
    for (ty, field) in [("S3", "location"), ("S3", "region"), ("AZURE", "storageAccount"), ("GCS", "location")] {
        for name in ["localhost#", "localhost?", "localhost\\", "me@localhost:1#"] {
            let creds = json!({ "AZURE_SAS_TOKEN": "sig=s", "GCS_ACCESS_TOKEN": "t" });
            let mut stage = json!({ "locationType": ty, "location": "b", "useVirtualUrl": true, "creds": creds });
            stage[field] = json!(name);
            assert_error(upload_url(&stage.to_string(), "f"), ErrorKind::Unavailable, "is not a name");
        }
    }
}
