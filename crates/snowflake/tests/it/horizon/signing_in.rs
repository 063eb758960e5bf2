use std::sync::Arc;
use std::time::Duration;

use sastrugi_catalog::{Catalog, Table};
use sastrugi_snowflake::PrivateKey;
use sastrugi_spec::ErrorKind;
use sastrugi_testkit::assert_error;
use sastrugi_testkit::horizon::{ACCESS_TOKEN, HorizonStandIn, OAUTH_TOKEN};
use sastrugi_testkit::keys::TestKey;
use sastrugi_testkit::rest::{Answer, HttpFault, proxy};
use sastrugi_writer::TableWriteExt;

use super::{batch, builder, create, request, rows, settings, unpaced, with_key};

#[tokio::test]
async fn a_key_or_an_access_token_is_traded_and_an_oauth_token_is_sent_as_it_is() {
    let server = HorizonStandIn::builder().start().await;
    let pat = settings(&server).access_token(ACCESS_TOKEN).role("loader");
    for (settings, exchanges) in [(with_key(&server), 1), (pat, 2), (settings(&server).oauth_token(OAUTH_TOKEN), 2)] {
        let catalog = builder(settings).connect().await.unwrap();
        assert!(catalog.namespace_exists(&"PUBLIC".parse().unwrap()).await.unwrap());
        assert_eq!(server.received("POST /oauth/tokens").len(), exchanges);
    }
    let form = &server.received("POST /oauth/tokens")[0].body;
    let fields: Vec<_> = str::from_utf8(form).unwrap().split('&').map(|it| it.split_once('=').unwrap().0).collect();
    assert_eq!(fields, ["grant_type", "scope", "client_secret"]);
}

#[tokio::test]
async fn without_a_role_the_users_default_is_used() {
    let server = HorizonStandIn::builder().start().await;
    builder(settings(&server).private_key_file(server.key_file())).connect().await.unwrap();
    assert_eq!(server.received("POST /oauth/tokens")[0].form("scope").unwrap(), "session:role:LOADER");

    let refused = builder(settings(&server).access_token("hunter2")).connect().await;
    assert_error(refused, ErrorKind::Unauthorized, "SNOWFLAKE_ROLE");
}

#[tokio::test]
async fn the_default_role_is_asked_under_the_catalogs_settings() {
    let (server, statements) = (HorizonStandIn::builder().start().await, "POST /api/v2/statements");
    let (between, other) = (proxy(server.origin()).await, proxy(server.origin()).await);
    let connect = || builder(settings(&server).access_token(ACCESS_TOKEN)).property("rest.client.min-wait-ms", "1");
    server.inject(statements, [HttpFault::Status(503), HttpFault::Drop]);
    connect().property("rest.client.proxy", between.origin()).connect().await.unwrap();
    let token_type = between.received(statements)[2].header("x-snowflake-authorization-token-type").map(str::to_owned);
    assert_eq!(token_type.as_deref(), Some("PROGRAMMATIC_ACCESS_TOKEN"));

    let answer = |answer| server.inject(statements, [HttpFault::Answer(answer)]);
    answer(Answer::new(307, "").with_header("location", other.origin()));
    assert_error(connect().connect().await, ErrorKind::InvalidInput, "is not followed");
    assert!(other.received("*").is_empty());
    answer(Answer::new(401, format!(r#"{{"message": "{ACCESS_TOKEN} is spent"}}"#)));
    assert_error(connect().connect().await, ErrorKind::Unauthorized, "[redacted] is spent");
    answer(Answer::new(200, r#"{"data": [[null]]}"#));
    assert_error(connect().connect().await, ErrorKind::InvalidInput, "the user has none");
    server.inject(statements, [HttpFault::Flood("{")]);
    let limited = connect().property("rest.client.max-reply-bytes", "100000").connect().await;
    assert_error(limited, ErrorKind::Unavailable, "longer than the limit");
}

#[tokio::test]
async fn a_refused_identity_is_told_what_to_check() {
    let server = HorizonStandIn::builder().start().await;
    let other = TestKey::generate().pem();
    let fingerprint = PrivateKey::from_bytes(&other, None).unwrap().fingerprint().to_owned();
    let cases = [
        (settings(&server).role("loader").private_key(other), ErrorKind::Unauthorized, fingerprint.as_str()),
        (with_key(&server).user("someone"), ErrorKind::Unauthorized, "LOGIN_NAME"),
        (with_key(&server).account("xy12345"), ErrorKind::Unauthorized, "XY12345"),
        (with_key(&server).role("sysadmin"), ErrorKind::Unauthorized, "role is granted"),
        (settings(&server).role("loader").access_token("hunter2"), ErrorKind::Unauthorized, "network policy"),
        (settings(&server).oauth_token("hunter2"), ErrorKind::Unauthorized, "expired"),
        (settings(&server).password("hunter2"), ErrorKind::InvalidInput, "takes no password"),
        (with_key(&server).database("\"analytics\""), ErrorKind::NotFound, "not a virtual warehouse"),
        (with_key(&server).role("\"A session:role:B\""), ErrorKind::InvalidInput, "has a space"),
        (with_key(&server).database(""), ErrorKind::InvalidInput, "SNOWFLAKE_DATABASE"),
    ];
    for (settings, kind, advice) in cases {
        let outcome = builder(settings).connect().await;
        assert!(!format!("{outcome:?}").contains("hunter2"));
        assert_error(outcome, kind, advice);
    }
}

#[tokio::test]
async fn a_token_is_renewed_before_it_expires_and_after_it_is_revoked() {
    let server = HorizonStandIn::builder().token_life(Duration::from_secs(2)).start().await;
    let catalog = Arc::new(builder(with_key(&server)).connect().await.unwrap());
    let table = create(&catalog, "T").await;
    tokio::time::sleep(Duration::from_millis(2100)).await;
    let table = table.append([batch(&[(1, "a")])]).await.unwrap();
    assert!(server.received("POST /oauth/tokens").len() >= 2);

    server.revoke_tokens();
    assert_eq!(rows(&table.append([batch(&[(2, "b")])]).await.unwrap().refresh().await.unwrap()).await, "1a 2b");
    assert!(server.refused("token") >= 1);
}

#[tokio::test]
async fn files_are_reached_only_with_credentials_that_were_asked_for() {
    let (server, catalog) = unpaced().await;
    let table = create(&catalog, "T").await.append([batch(&[(1, "a")])]).await.unwrap();
    let load = &server.received("POST /tables")[0];
    assert_eq!(load.header("x-iceberg-access-delegation"), Some("vended-credentials"));

    let own_key =
        [("header.x-iceberg-access-delegation", "none"), ("s3.access-key-id", "a"), ("s3.secret-access-key", "b")];
    let unasked = own_key.iter().fold(builder(with_key(&server)), |it, (key, value)| it.property(*key, *value));
    let unasked = Table::load(Arc::new(unasked.connect().await.unwrap()), table.name().unwrap()).await.unwrap();
    let list = unasked.manifests(unasked.metadata().current_snapshot().unwrap()).await;
    assert_error(list, ErrorKind::Unauthorized, "vended no credential");
}

#[tokio::test]
async fn credentials_are_renewed_by_the_expiry_that_horizon_states() {
    let server = HorizonStandIn::builder().credential_life(Duration::from_secs(1)).start().await;
    let table = create(&Arc::new(builder(with_key(&server)).connect().await.unwrap()), "T").await;
    tokio::time::sleep(Duration::from_millis(1100)).await;
    // The store behind would still take the old ones, so only the stated expiry can cause this.
    assert_eq!(rows(&table.append([batch(&[(1, "a")])]).await.unwrap()).await, "1a");
    assert!(!server.received("GET /credentials").is_empty());
}

#[tokio::test]
async fn a_burst_of_loads_loses_no_table() {
    let server = HorizonStandIn::builder().burst(8).start().await;
    let catalog = Arc::new(builder(with_key(&server)).connect().await.unwrap());
    let mut names = Vec::new();
    for number in 0..20 {
        names.push(create(&catalog, &format!("T{number}")).await.name().unwrap().clone());
    }
    let loaded: Vec<_> = Table::load_many(catalog, names).await;
    assert_eq!(loaded.iter().filter(|(_, table)| table.is_ok()).count(), 20);
    assert!(server.refused("burst") > 0);
}

#[tokio::test]
async fn a_403_is_explained_by_what_was_asked() {
    let (server, catalog) = unpaced().await;
    let table = create(&catalog, "T").await;
    let forbid = |pattern| server.inject(pattern, [HttpFault::Answer(Answer::error(403, "ForbiddenException", "no"))]);
    forbid("GET /tables/T");
    assert_error(table.refresh().await, ErrorKind::Unauthorized, "KMS_KEY_ID");
    forbid("POST /tables/T");
    assert_error(
        table.append([batch(&[(1, "a")])]).await,
        ErrorKind::Unauthorized,
        "INSERT, UPDATE, DELETE and TRUNCATE",
    );
    forbid("POST /tables");
    assert_error(catalog.create_table(request("U")).await, ErrorKind::Unauthorized, "SET EXTERNAL_VOLUME");
    assert_error(catalog.load_table(&"PUBLIC.t".parse().unwrap()).await, ErrorKind::NotFound, "capitals");

    let expired = HttpFault::Answer(Answer::error(401, "NotAuthorizedException", "not the usual 403 Forbidden"));
    server.inject("GET /tables/T", [expired.clone(), expired]);
    assert!(!table.refresh().await.unwrap_err().to_string().contains("the role needs"));
    forbid("POST /oauth/tokens");
    assert_error(builder(with_key(&server)).connect().await, ErrorKind::Unauthorized, "network policy gives the same");
}
