use sastrugi_catalog::Catalog;
use sastrugi_spec::ErrorKind::*;
use sastrugi_testkit::assert_error;
use sastrugi_testkit::rest::HttpFault::{self, Drip, Flood};
use sastrugi_testkit::rest::{Answer, StandIn};
use sastrugi_testkit::saved::{CERTIFICATE, as_people_save};
use serde_json::json;

use crate::fixture::*;

#[tokio::test]
async fn error_of_any_shape_keeps_the_method_path_status_and_message() {
    let (server, catalog) = plain().await;
    let page = "<html><style>h1 { color: red }</style><h1>Access\n denied</h1><p>by the gateway</p></html>";
    for (status, body, kind, says) in [
        (403, page, Unauthorized, "403 Forbidden: Access denied by the gateway"),
        (404, "", NotFound, "404 Not Found: the reply is empty"),
        (400, "no\u{1b}[2J such thing", InvalidInput, "400 Bad Request: no [2J such thing"),
        (
            401,
            r#"{"error": "invalid_token", "error_description": "old"}"#,
            Unauthorized,
            "401 Unauthorized: invalid_token: old",
        ),
        (403, r#"{"Message": "not in the role"}"#, Unauthorized, "403 Forbidden: not in the role"),
        (406, r#"{"message": "no", "type": "Nope", "code": 406}"#, Unsupported, "406 Not Acceptable: Nope: no"),
        (200, page, Unavailable, "200 OK: the reply is a page: Access denied by the gateway"),
        (200, "", Unavailable, "200 OK: the reply is empty"),
        (200, "{}", Unavailable, "200 OK: the reply is malformed: missing field `metadata`"),
        (200, r#"{"metadata": {"format-version": 9}}"#, Unsupported, "200 OK: Iceberg format version 9"),
        (304, "", Unavailable, "304 Not Modified: the reply is empty"),
    ] {
        server.inject("GET", [answer(status, body)]);
        let says = format!("cannot load db.t: GET {}/v1/namespaces/db/tables/t: {says}", server.origin());
        assert_error(catalog.load_table(&name("t")).await, kind, &says);
    }
}

#[tokio::test]
async fn error_that_comes_with_200_is_neither_an_empty_list_nor_a_table() {
    let (server, catalog) = plain().await;
    let error = || answer(200, r#"{"error": {"message": "slow down", "type": "Throttled", "code": 429}}"#);
    server.inject("GET", [error(), error()]);
    assert_error(tables(&catalog).await, Unavailable, "200 OK: the reply is an error: Throttled: slow down");
    assert_error(catalog.table_exists(&name("absent")).await, Unavailable, "slow down");
}

#[tokio::test]
async fn error_names_the_servers_id_for_the_request() {
    let (server, catalog) = plain().await;
    server.inject("GET", [HttpFault::Answer(Answer::error(403, "Forbidden", "no").with_header("request_id", "r-17"))]);
    assert_error(tables(&catalog).await, Unauthorized, "Forbidden: no (request r-17)");
}

#[tokio::test]
async fn wrong_url_or_warehouse_says_what_to_check() {
    let server = StandIn::builder().start().await;
    let with = |key: &str, value: &str| client(&server).property(key, value).connect();
    assert_error(with("uri", &format!("{}/v1", server.uri())).await, NotFound, "check the setting uri");
    assert_error(with("warehouse", "pond").await, NotFound, "NoSuchWarehouseException: no warehouse pond");
    server.inject("GET", [answer(200, "<title>Sign in</title>")]);
    assert_error(with("warehouse", "lake").await, InvalidInput, "the reply is a page: Sign in");
}

#[tokio::test]
async fn closed_port_is_given_up_on_soon() {
    // Bound and not listening, so that nothing else can take the port.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let (server, uri) = (StandIn::builder().start().await, format!("http://{}", socket.local_addr().unwrap()));
    let says = format!("after 4 attempts: GET {uri}/v1/config: cannot connect");
    assert_error(client(&server).property("uri", uri).connect().await, Unavailable, &says);
}

#[tokio::test]
async fn bad_setting_is_named_before_any_request() {
    let server = StandIn::builder().start().await;
    let not_pem = server.warehouse().path().join("catalog.db");
    for (key, value, says) in [
        ("uri", "", "needs the setting uri"),
        ("uri", "catalog", "uri is not a URL"),
        ("uri", "file:///lake", "must start with http"),
        ("uri", &format!("{}?warehouse=lake", server.uri()), "no query"),
        ("rest-page-size", "-1", "rest-page-size must be a whole number"),
        ("rest.client.total-timeout-ms", "99999999999999999999", "total-timeout-ms"),
        ("snapshot-loading-mode", "some", "one of all, refs"),
        ("rest.auth.type", "kerberos", "one of none, oauth2, sigv4"),
        ("rest.disabled-operations", "loadVeiw", "loadView"),
        ("header.two words", "x", "not a valid name"),
        ("header.X-Note", "a\r\nHost: b", "control character"),
        ("ssl.cabundle", not_pem.to_str().unwrap(), "holds no certificate"),
    ] {
        assert_error(client(&server).property(key, value).connect().await, InvalidInput, says);
    }
    assert!(server.received("*").is_empty());
}

#[tokio::test]
async fn page_token_that_repeats_is_an_error_and_not_a_short_list() {
    let (server, catalog) = plain().await;
    let page =
        |token| HttpFault::Answer(Answer::new(200, format!(r#"{{"identifiers": [], "next-page-token": "{token}"}}"#)));
    server.inject("GET", ["a", "b", "a"].map(page));
    assert_error(tables(&catalog).await, Unavailable, "/tables: 200 OK: the server repeated a page token");
    server.inject("GET", [page("")]);
    assert_eq!(tables(&catalog).await.unwrap(), []);
}

#[tokio::test]
async fn reply_that_never_ends_is_cut_off_and_not_asked_for_again() {
    let server = StandIn::builder().start().await;
    let limits = [("rest.client.max-reply-bytes", "1000000"), ("rest.client.request-timeout-ms", "3000")];
    let catalog = connect(&server, &limits).await;
    server.inject("GET", [Flood(r#"{"identifiers":["#), Flood("<p>again</p>"), Drip]);
    assert_error(tables(&catalog).await, Unavailable, "200 OK: the reply is longer than the limit of 1000000 bytes");
    assert_error(tables(&catalog).await, Unavailable, "200 OK: the reply is a page: again again");
    assert_error(tables(&catalog).await, Unavailable, "200 OK: the reply did not end within 3s");
}

#[tokio::test]
async fn server_cannot_change_the_limit_on_its_replies() {
    let server = StandIn::builder().config("overrides", json!({ "rest.client.max-reply-bytes": 4_000_000 }));
    let server = server.start().await;
    let catalog = connect(&server, &[("rest.client.max-reply-bytes", "1000000")]).await;
    server.inject("GET", [Flood(r#"{"identifiers":["#)]);
    assert_error(tables(&catalog).await, Unavailable, "the limit of 1000000 bytes");
}

#[tokio::test]
async fn header_is_one_setting_in_any_case() {
    let served = |value| json!({ "header.X-Realm": value, "header.X-Iceberg-Access-Delegation": value });
    for (side, expected) in [("defaults", "own"), ("overrides", "served")] {
        let server = StandIn::builder().config(side, served("served")).start().await;
        let own = [("header.x-realm", "own"), ("header.x-iceberg-access-delegation", "own")];
        connect(&server, &own).await.create_table(request("t")).await.unwrap();
        for name in ["x-realm", "x-iceberg-access-delegation"] {
            assert_eq!(Vec::from_iter(last(&server, "POST /tables").headers.get_all(name)), [expected]);
        }
    }
}

#[tokio::test]
async fn ca_bundle_is_read_however_it_was_saved() {
    let server = StandIn::builder().start().await;
    let file = server.warehouse().path().join("ca.pem");
    for bytes in as_people_save(CERTIFICATE) {
        std::fs::write(&file, bytes).unwrap();
        connect(&server, &[("ssl.cabundle", file.to_str().unwrap())]).await;
    }
}
