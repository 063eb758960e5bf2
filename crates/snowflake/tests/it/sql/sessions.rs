//! Logging in, renewing, and what happens when a session ends.

use futures::future::try_join_all;
use sastrugi_snowflake::sql::{Client, Transport};
use sastrugi_spec::ErrorKind;
use sastrugi_testkit::assert_error;
use sastrugi_testkit::keys::TestKey;
use sastrugi_testkit::rest::{Answer, HttpFault};
use sastrugi_testkit::saved::as_people_save;
use sastrugi_testkit::snowflake_sql::{Reply, SqlStandIn};
use serde_json::json;

use super::fixture::*;

const LOGIN: &str = "POST /login-request";

#[tokio::test]
async fn login_has_each_credential_in_its_fields() {
    let stand_in = SqlStandIn::start(|_| Reply::ok()).await;
    let cases = [
        (account(&stand_in).private_key(TestKey::shared().pem()), json!("SNOWFLAKE_JWT"), "TOKEN", "eyJ"),
        (account(&stand_in).access_token("pat"), json!("PROGRAMMATIC_ACCESS_TOKEN"), "TOKEN", "pat"),
        (account(&stand_in).oauth_token("oauth"), json!("OAUTH"), "TOKEN", "oauth"),
        (account(&stand_in).password(AWKWARD), json!(null), "PASSWORD", AWKWARD),
        (account(&stand_in).password("p").property("passcode", "012345"), json!(null), "PASSCODE", "012345"),
    ];
    for (builder, authenticator, key, value) in cases {
        Client::connect(&builder.build().unwrap()).transport(Transport::Session).await.unwrap();
        let data = stand_in.service().received(LOGIN).pop().unwrap().json()["data"].take();
        assert_eq!(data["AUTHENTICATOR"], authenticator);
        assert!(data[key].as_str().unwrap().starts_with(value));
        assert_eq!([&data["ACCOUNT_NAME"], &data["LOGIN_NAME"]], ["MYORG-MYACCOUNT", "etl"]);
        assert_eq!(data["CLIENT_APP_ID"], "Sastrugi");
    }
}

#[tokio::test]
async fn login_takes_another_client_name_and_quotes_names_that_would_fold() {
    let stand_in = SqlStandIn::start(|_| Reply::ok()).await;
    let builder = account(&stand_in).password("p").database("analytics").warehouse(r#""a&b ""c""""#);
    let config = builder.property("client_app_id", "Go").property("client_app_version", "2.1.0").build().unwrap();
    Client::connect(&config).parameter("week_start", 1).await.unwrap();

    let login = stand_in.service().received(LOGIN).pop().unwrap();
    assert_eq!(login.parameter("databaseName").unwrap(), "ANALYTICS");
    assert_eq!(login.parameter("warehouse").unwrap(), r#""a&b ""c""""#);
    assert_eq!(login.header("user-agent"), Some("Go/2.1.0"));
    assert_eq!(login.json()["data"]["CLIENT_APP_ID"], "Go");
    assert_eq!(login.json()["data"]["SESSION_PARAMETERS"], json!({ "WEEK_START": "1" }));
}

#[tokio::test]
async fn a_refused_login_says_what_to_do() {
    let stand_in = SqlStandIn::start(|_| Reply::ok()).await;
    let refusal = |code, message, data| {
        Answer::json(200, &json!({ "success": false, "code": code, "message": message, "data": data }))
    };
    let cases = [
        (refusal("390144", "JWT token is invalid. [abc-123]", json!(null)), "[abc-123]"),
        (refusal("390127", "MFA", json!({ "nextAction": "EXT_AUTHN_DUO_ALL" })), "passcode"),
        (refusal("390106", "expired", json!({ "nextAction": "PWD_CHANGE" })), "password is changed"),
        (Answer::new(403, "<html>"), "check the account identifier"),
    ];
    for (answer, says) in cases {
        stand_in.service().inject(LOGIN, [HttpFault::Status(503), HttpFault::Answer(answer)]);
        assert_error(
            Client::connect(&account(&stand_in).password("p").build().unwrap()).await,
            ErrorKind::Unauthorized,
            says,
        );
    }
}

#[tokio::test]
async fn an_expired_token_is_renewed_once_for_all_and_the_session_goes_on() {
    let (stand_in, client) = answering(Transport::Session, Reply::ok()).await;
    client.execute("BEGIN").await.unwrap();
    for round in 1..=2 {
        stand_in.expire_tokens();
        try_join_all((0..5).map(|_| client.execute("DELETE FROM t"))).await.unwrap();
        assert_eq!(stand_in.service().received("POST /token-request").len(), round);
    }
    assert_eq!(Vec::from_iter(stand_in.statements().iter().map(|it| it.session)), [Some(0); 11]);
}

#[tokio::test]
async fn a_token_that_expires_during_a_poll_is_renewed() {
    let (stand_in, client) = answering(Transport::Session, Reply::ok().after_polls(2)).await;
    let expired = Answer::json(200, &json!({ "success": false, "code": "390112" }));
    stand_in.service().inject("GET /result", [HttpFault::Answer(expired)]);
    client.execute("DELETE FROM t").await.unwrap();
    assert_eq!((stand_in.service().received("POST /token-request").len(), stand_in.texts().len()), (1, 1));
}

#[tokio::test]
async fn a_session_that_held_nothing_is_replaced_unnoticed() {
    let (stand_in, client) = answering(Transport::Session, Reply::ok()).await;
    for text in ["SELECT 1", "BEGIN", "DELETE FROM t", "COMMIT"] {
        client.execute(text).await.unwrap();
    }
    stand_in.end_sessions();
    try_join_all((0..3).map(|_| client.execute("SELECT 2"))).await.unwrap();
    assert_eq!(Vec::from_iter(stand_in.statements()[4..].iter().map(|it| it.session)), [Some(1); 3]);
}

#[tokio::test]
async fn the_loss_of_settings_or_temporary_objects_is_reported_once() {
    for leftover in ["USE SCHEMA s", "create temporary table t (a int)", "SET x = 1", "CALL p()"] {
        let (stand_in, client) = answering(Transport::Session, Reply::ok()).await;
        client.execute(leftover).await.unwrap();
        stand_in.end_sessions();
        assert_error(client.execute("DELETE FROM t").await, ErrorKind::Unavailable, "the session ended");
        client.execute("SELECT 1").await.unwrap();
        assert_eq!(stand_in.texts(), [leftover, "SELECT 1"]);
    }
}

#[tokio::test]
async fn nothing_of_a_lost_transaction_runs_in_the_next_session() {
    for (autocommit, opening) in [(true, "/* go */ begin transaction"), (false, "DELETE FROM t")] {
        for ending in ["COMMIT", "ROLLBACK"] {
            let stand_in = SqlStandIn::start(|_| Reply::ok()).await;
            let config = account(&stand_in).password("p").build().unwrap();
            let client = Client::connect(&config).parameter("AUTOCOMMIT", autocommit).await.unwrap();
            client.execute(opening).await.unwrap();
            stand_in.end_sessions();
            for _ in 0..2 {
                assert_error(client.execute("INSERT INTO t VALUES (1)").await, ErrorKind::Unavailable, "session ended");
            }
            assert_eq!(client.execute(ending).await.is_ok(), ending == "ROLLBACK");
            client.execute("SELECT 1").await.unwrap();
            assert_eq!(stand_in.texts(), [opening, "SELECT 1"]);
        }
    }
}

#[tokio::test]
async fn a_transaction_that_a_script_left_open_is_lost_like_any_other() {
    for (script, is_open) in [("SELECT 1; -- now\nBEGIN; DELETE FROM t", true), ("BEGIN; DELETE FROM t; COMMIT", false)]
    {
        let (stand_in, client) = answering(Transport::Session, Reply::ok()).await;
        drop(client.script(script).await.unwrap());
        stand_in.end_sessions();
        assert_error(client.execute("INSERT INTO t VALUES (1)").await, ErrorKind::Unavailable, "session ended");
        assert_eq!(client.execute("INSERT INTO t VALUES (2)").await.is_err(), is_open, "{script}");
    }
}

#[tokio::test]
async fn a_token_file_gives_the_same_token_however_it_was_saved() {
    let (stand_in, folder) = (SqlStandIn::start(|_| Reply::ok()).await, tempfile::tempdir().unwrap());
    let file = folder.path().join("token");
    for bytes in as_people_save("the-token\n") {
        std::fs::write(&file, bytes).unwrap();
        let config = account(&stand_in).property("token_file_path", file.to_str().unwrap()).build().unwrap();
        Client::connect(&config).transport(Transport::Session).await.unwrap();
        assert_eq!(stand_in.service().received(LOGIN).pop().unwrap().json()["data"]["TOKEN"], "the-token");
    }
}

#[tokio::test]
async fn closing_or_dropping_the_last_clone_ends_the_session() {
    let (stand_in, client) = answering(Transport::Session, Reply::ok()).await;
    let clone = client.clone();
    drop(client);
    clone.execute("SELECT 1").await.unwrap();
    drop(clone);
    until(|| stand_in.open_sessions() == 0).await;

    let client = connect(&stand_in, Transport::Session).await;
    stand_in.expire_tokens();
    client.clone().close().await;
    assert_eq!(stand_in.open_sessions(), 0);
    assert_error(client.execute("SELECT 1").await, ErrorKind::InvalidInput, "closed");
}

#[tokio::test]
async fn a_session_that_is_to_be_kept_alive_sends_heartbeats() {
    let stand_in = SqlStandIn::start(|_| Reply::ok()).await;
    let builder =
        account(&stand_in).password("p").property("client_session_keep_alive", "TRUE").property("heartbeat_ms", "5");
    let _client = Client::connect(&builder.build().unwrap()).await.unwrap();
    until(|| stand_in.service().received("POST /session/heartbeat").len() >= 2).await;
}
