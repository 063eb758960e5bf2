//! What is sent for a statement, and how its outcome is told, on both transports.

use std::time::Duration;

use sastrugi_snowflake::sql::{Client, SqlError, Statement, Transport};
use sastrugi_spec::{ErrorKind, Value};
use sastrugi_testkit::assert_error;
use sastrugi_testkit::keys::TestKey;
use sastrugi_testkit::rest::{Answer, HttpFault};
use sastrugi_testkit::snowflake_sql::{Column, Reply, SqlStandIn};
use serde_json::json;

use super::fixture::*;

#[tokio::test]
async fn a_password_or_the_setting_chooses_a_session() {
    let stand_in = SqlStandIn::start(|_| Reply::ok()).await;
    let cases = [
        (settings(&stand_in), Transport::Api),
        (account(&stand_in).password("p"), Transport::Session),
        (settings(&stand_in).property("transport", "Session"), Transport::Session),
    ];
    for (builder, expected) in cases {
        let client = Client::connect(&builder.build().unwrap()).await.unwrap();
        client.execute("SELECT 1").await.unwrap();
        assert_eq!(client.transport(), expected);
        assert_eq!(stand_in.statements().pop().unwrap().session.is_some(), expected == Transport::Session);
    }
    let password = account(&stand_in).password("p").property("transport", "api").build().unwrap();
    assert_error(Client::connect(&password).await, ErrorKind::Unsupported, "a password on the SQL API");
    let unknown = settings(&stand_in).property("transport", "odbc").build().unwrap();
    assert_error(Client::connect(&unknown).await, ErrorKind::InvalidInput, "api or session");
}

#[tokio::test]
async fn the_api_gets_each_credential_under_its_type_and_names_as_they_are_stored() {
    let stand_in = SqlStandIn::start(|_| Reply::ok()).await;
    let cases = [
        (account(&stand_in).private_key(TestKey::shared().pem()), "KEYPAIR_JWT", "eyJ"),
        (account(&stand_in).access_token("pat"), "PROGRAMMATIC_ACCESS_TOKEN", "pat"),
        (account(&stand_in).oauth_token("oauth"), "OAUTH", "oauth"),
    ];
    for (builder, token_type, token) in cases {
        let builder = builder.database("analytics").schema(r#""my schema""#).role("etl").property("query_tag", "night");
        let client = Client::connect(&builder.build().unwrap()).await.unwrap();
        client.execute(Statement::new("SELECT 1").timeout(Duration::from_millis(1500))).await.unwrap();

        let request = stand_in.service().received("POST /statements").pop().unwrap();
        assert_eq!(request.header("x-snowflake-authorization-token-type"), Some(token_type));
        assert!(request.bearer().unwrap().starts_with(token));
        let expected = json!({
            "statement": "SELECT 1", "database": "ANALYTICS", "schema": "my schema", "role": "ETL", "timeout": 2,
            "parameters": { "query_tag": "night" },
        });
        assert_eq!(request.json(), expected);
    }
}

#[tokio::test]
async fn parameters_go_apart_from_the_text_in_the_units_of_bindings() {
    let cases: [(Value, &str, &str); 13] = [
        (AWKWARD.into(), "TEXT", AWKWARD),
        (true.into(), "BOOLEAN", "true"),
        (i64::MIN.into(), "FIXED", "-9223372036854775808"),
        (Value::Decimal { unscaled: -5, scale: 3 }, "FIXED", "-0.005"),
        (1e300.into(), "REAL", "1e300"),
        (0.1_f32.into(), "REAL", "0.10000000149011612"),
        (vec![0_u8, 255].into(), "BINARY", "00ff"),
        (Value::Date(-1), "DATE", "-86400000"),
        (Value::Time(1), "TIME", "1000"),
        (Value::Timestamp(253_402_214_400_000_000), "TIMESTAMP_NTZ", "253402214400000000000"),
        (Value::Timestamptz(-1), "TIMESTAMP_LTZ", "-1000"),
        (Value::TimestampNs(7), "TIMESTAMP_NTZ", "7"),
        (Value::TimestamptzNs(7), "TIMESTAMP_LTZ", "7"),
    ];
    for transport in TRANSPORTS {
        let (stand_in, client) = answering(transport, Reply::ok()).await;
        let statement = cases.iter().fold(Statement::new("CALL p()"), |statement, case| statement.bind(case.0.clone()));
        assert!(!format!("{statement:?}").contains("CALL"));
        client.execute(statement.bind_optional(None::<i32>)).await.unwrap();

        let [sent] = stand_in.statements().try_into().unwrap();
        let bindings = Vec::from_iter(sent.bindings.iter().map(|it| (it.ty.as_str(), it.value.as_deref())));
        assert_eq!(bindings, Vec::from_iter(cases.iter().map(|it| (it.1, Some(it.2))).chain([("TEXT", None)])));
        assert_eq!(sent.text, "CALL p()");

        let nested = Statement::new("SELECT ?").bind(Value::List(vec![]));
        assert_error(client.execute(nested).await, ErrorKind::InvalidInput, "parameter 1 is a nested value");
    }
}

#[tokio::test]
async fn a_failed_statement_has_its_code_state_and_query_id() {
    let cases = [
        ("001003", "42000", ErrorKind::InvalidInput),
        ("002003", "02000", ErrorKind::NotFound),
        ("002002", "42710", ErrorKind::AlreadyExists),
        ("003001", "42501", ErrorKind::Unauthorized),
        ("091968", "0A000", ErrorKind::Unsupported),
        ("000630", "57014", ErrorKind::Unavailable),
    ];
    for transport in TRANSPORTS {
        for ((code, state, kind), polls) in cases.into_iter().zip(0..) {
            let (stand_in, client) =
                answering(transport, Reply::error(code, state, "why").after_polls(polls % 3)).await;
            let error = client.execute("DROP TABLE t").await.unwrap_err();
            let details = SqlError::of(&error).unwrap();
            assert_eq!((error.kind(), details.code(), details.sql_state()), (kind, Some(code), Some(state)));
            let id = details.query_id().unwrap();
            assert_eq!(error.to_string(), format!("the statement failed: {code} ({state}): why (query {id})"));
            assert_eq!(stand_in.texts().len(), 1);
        }
    }
}

#[tokio::test]
async fn a_refused_token_is_unauthorized_and_never_shown() {
    let stand_in = SqlStandIn::start(|_| Reply::ok()).await;
    let config = account(&stand_in).access_token("wrong").build().unwrap();
    let api = Client::connect(&config).await.unwrap().execute("SELECT 1").await.unwrap_err();
    let login = Client::connect(&config).transport(Transport::Session).await.unwrap_err();
    for (error, code) in [(api, "390303"), (login, "390100")] {
        assert_eq!((error.kind(), SqlError::of(&error).unwrap().code()), (ErrorKind::Unauthorized, Some(code)));
        assert!(!format!("{error:?}").contains("wrong"));
    }
}

#[tokio::test]
async fn a_long_statement_is_polled_to_its_end() {
    for transport in TRANSPORTS {
        let (stand_in, client) = answering(transport, Reply::affected("deleted", 42).after_polls(4)).await;
        stand_in.service().inject("GET", [HttpFault::Status(429), HttpFault::Drop, HttpFault::Status(503)]);
        assert_eq!(client.execute("DELETE FROM t").await.unwrap().rows_affected(), Some(42));
        assert_eq!((stand_in.service().received("GET").len(), stand_in.texts().len()), (7, 1));
    }
}

#[tokio::test]
async fn dropping_the_future_cancels_the_statement() {
    for transport in TRANSPORTS {
        let (stand_in, client) = answering(transport, Reply::ok().after_polls(usize::MAX)).await;
        drop_when(client.execute("CALL slow()"), || stand_in.service().received("GET").len() > 1).await;
        until(|| stand_in.cancelled() == ["CALL slow()"]).await;
    }
}

#[tokio::test]
async fn a_statement_that_is_dropped_before_its_handle_came_is_cancelled_too() {
    let stand_in = SqlStandIn::start(|_| Reply::ok().after_polls(usize::MAX)).await;
    let client = Client::connect(&settings(&stand_in).property("retry_wait_ms", "300").build().unwrap()).await.unwrap();
    stand_in.service().inject("POST /statements", [HttpFault::LoseReply]);
    drop_when(client.execute("CALL slow()"), || !stand_in.texts().is_empty()).await;
    until(|| stand_in.cancelled() == ["CALL slow()"]).await;
}

#[tokio::test]
async fn a_statement_that_is_dropped_before_it_ran_is_not_sent_again() {
    let stand_in = SqlStandIn::start(|_| Reply::ok()).await;
    let client = Client::connect(&settings(&stand_in).property("retry_wait_ms", "100").build().unwrap()).await.unwrap();
    stand_in.service().inject("POST /statements", vec![HttpFault::Status(429); 4]);
    drop_when(client.execute("DROP TABLE t"), || stand_in.service().spoiled() > 0).await;
    // The other three faults make this one wait for longer than the dropped one would have.
    client.execute("SELECT 1").await.unwrap();
    let sent = stand_in.service().received("POST /statements");
    assert_eq!(sent.iter().filter(|request| request.json()["statement"] == "DROP TABLE t").count(), 1);
}

#[tokio::test]
async fn a_finished_statement_is_not_cancelled() {
    for transport in TRANSPORTS {
        let (stand_in, client) = answering(transport, Reply::ok().after_polls(2)).await;
        for _ in 0..2 {
            client.execute("SELECT 1").await.unwrap();
        }
        assert!(stand_in.service().received("POST /cancel").is_empty());
        assert!(stand_in.service().received("POST /abort-request").is_empty());
    }
}

#[tokio::test]
async fn a_script_gives_each_result_in_order() {
    for transport in TRANSPORTS {
        let results = [Reply::ok(), Reply::rows(["N"], [["1"], ["2"]]).in_chunks_of(1).after_polls(1)];
        let (stand_in, client) = answering(transport, Reply::several(results)).await;
        let [first, second] = client.script("BEGIN; SELECT n FROM t").await.unwrap().try_into().unwrap();
        assert_eq!(first.schema().field(0).name(), "status");
        assert_eq!(second.into_text().await.unwrap()[1].get("n"), Some("2"));

        let parameters = stand_in.statements()[0].request["parameters"].clone();
        assert!([json!({ "multi_statement_count": "0" }), json!({ "MULTI_STATEMENT_COUNT": 0 })].contains(&parameters));
        let bound = client.script(Statement::new("SELECT ?; SELECT 2").bind(1)).await;
        assert_error(bound, ErrorKind::Unsupported, "parameters in a script");
    }
}

#[tokio::test]
async fn what_would_seem_to_work_and_do_nothing_is_refused_unsent() {
    let (stand_in, api) = answering(Transport::Api, Reply::ok()).await;
    for text in ["begin", "/* c */ -- d\n START TRANSACTION", "COMMIT;", "use role r", "ALTER SESSION SET a = 1"] {
        assert_error(api.execute(text).await, ErrorKind::Unsupported, "set transport to session");
    }
    let session = connect(&stand_in, Transport::Session).await;
    assert_error(session.execute("put file:///a @s").await, ErrorKind::Unsupported, "Client::put");
    assert!(stand_in.texts().is_empty());
    api.execute("BEGIN RETURN 1; END").await.unwrap();
}

#[tokio::test]
async fn a_merge_counts_all_the_rows_that_it_changed() {
    let columns = ["inserted", "updated"].map(|verb| Column::number(&format!("number of rows {verb}"), 19, 0));
    let (_stand_in, client) = answering(Transport::Api, Reply::rows(columns, [["2", "3"]])).await;
    assert_eq!(client.execute("MERGE …").await.unwrap().rows_affected(), Some(5));
}

#[tokio::test]
async fn databases_and_warehouses_are_listed_by_their_exact_names() {
    for transport in TRANSPORTS {
        let stand_in = SqlStandIn::start(|statement| match statement.text.as_str() {
            "SHOW DATABASES" => Reply::rows(["owner", "name"], [["X", "ANALYTICS"], ["X", AWKWARD]]),
            "SHOW WAREHOUSES" => Reply::rows(["name", "state"], [["small", "STARTED"]]),
            _ => Reply::error("001003", "42000", "syntax error"),
        })
        .await;
        let client = connect(&stand_in, transport).await;
        let databases = client.databases().await.unwrap();
        assert_eq!(Vec::from_iter(databases.iter().map(|name| name.as_str())), ["ANALYTICS", AWKWARD]);
        assert_eq!(client.warehouses().await.unwrap()[0].to_string(), r#""small""#);
    }
}

#[tokio::test]
async fn an_incomplete_result_and_a_timeout_of_the_api_are_errors() {
    let (stand_in, client) = answering(Transport::Api, Reply::ok()).await;
    let incomplete =
        json!({ "code": "391908", "statementHandle": "h", "data": [], "resultSetMetaData": { "rowType": [] } });
    let timed_out = json!({ "code": "000630", "message": "timed out", "statementHandle": "h" });
    stand_in
        .service()
        .inject("POST", [Answer::json(200, &incomplete), Answer::json(408, &timed_out)].map(HttpFault::Answer));
    assert_error(client.query("SELECT 1").await, ErrorKind::Unavailable, "result is incomplete");
    assert_error(client.query("SELECT 1").await, ErrorKind::Unavailable, "timed out");
    assert_eq!(stand_in.service().received("POST").len(), 2);
}
