use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use futures::future::join_all;
use sastrugi_catalog::Catalog;
use sastrugi_rest_client::auth::{Bearer, OAuth2, Secret, TokenType};
use sastrugi_spec::ErrorKind::Unauthorized;
use sastrugi_testkit::assert_error;
use sastrugi_testkit::rest::{HttpFault, StandIn, proxy};
use sastrugi_testkit::suite::append;

use crate::fixture::*;

const TOKENS: &str = "POST /oauth/tokens";
const CREDENTIAL: &[(&str, &str)] = &[("credential", "etl:p&ss:w+rd")];

async fn guarded() -> StandIn {
    StandIn::builder().client("etl", "p&ss:w+rd").start().await
}

#[tokio::test]
async fn no_authorization_header_is_sent_without_a_credential() {
    let server = StandIn::builder().start().await;
    tables(&*connect(&server, &[("token", "")]).await).await.unwrap();
    assert!(server.received("*").iter().all(|request| request.header("authorization").is_none()));
}

#[tokio::test]
async fn opaque_token_is_passed_as_it_is_and_not_tried_twice() {
    let server = StandIn::builder().token("ver:1-hint:a.b/c==").start().await;
    tables(&*connect(&server, &[("token", "ver:1-hint:a.b/c==\n")]).await).await.unwrap();
    assert_error(client(&server).property("token", "other").connect().await, Unauthorized, "401");
    assert_eq!((server.received("*").len(), server.received(TOKENS).len()), (3, 0));
}

#[tokio::test]
async fn token_is_renewed_before_it_expires_once_for_all_callers() {
    let server = guarded().await;
    let catalog = connect(&server, CREDENTIAL).await;
    for (seconds, fetches) in [(5, 1), (45, 2), (61, 3)] {
        skip_seconds(seconds).await;
        assert!(join_all((0..20).map(|_| tables(&catalog))).await.iter().all(Result::is_ok));
        assert_eq!(server.received(TOKENS).len(), fetches);
    }
    assert_eq!(server.received("GET /tables").len(), 60);
}

#[tokio::test]
async fn refused_token_is_replaced_once_for_all_callers() {
    let server = guarded().await;
    let catalog = connect(&server, CREDENTIAL).await;
    server.revoke_tokens().await;
    assert!(join_all((0..20).map(|_| tables(&catalog))).await.iter().all(Result::is_ok));
    assert_eq!(server.received(TOKENS).len(), 2);

    server.inject("POST /tables", [HttpFault::Status(419)]);
    catalog.create_table(request("t")).await.unwrap();
    server.inject("GET /tables", [HttpFault::Status(401), HttpFault::Status(401)]);
    assert_error(tables(&catalog).await, Unauthorized, "401");
    assert_eq!(server.received(TOKENS).len(), 4);
}

#[tokio::test]
async fn failed_renewal_spares_a_valid_token_and_is_shared_by_those_who_wait() {
    let server = guarded().await;
    let catalog = connect(&server, CREDENTIAL).await;
    server.inject(TOKENS, vec![answer(400, r#"{"error": "unauthorized_client"}"#); 2]);
    skip_seconds(49).await;
    tables(&catalog).await.unwrap();
    skip_seconds(12).await;
    for outcome in join_all((0..10).map(|_| tables(&catalog))).await {
        assert_error(outcome, Unauthorized, "unauthorized_client");
    }
    assert_eq!(server.received(TOKENS).len(), 3);
    tables(&catalog).await.unwrap();
}

#[tokio::test]
async fn token_request_is_a_form_whatever_the_default_content_type() {
    let server = StandIn::builder().client("", "pat").start().await;
    connect(
        &server,
        &[("credential", "pat"), ("scope", "session:role:ETL"), ("header.Content-Type", "application/json")],
    )
    .await;
    let sent = last(&server, TOKENS);
    assert_eq!(sent.body, "grant_type=client_credentials&scope=session%3Arole%3AETL&client_secret=pat");
    assert_eq!(sent.header("authorization"), None);
}

#[tokio::test]
async fn secret_that_is_made_on_demand_is_made_for_each_token() {
    let (server, made) = (StandIn::builder().client("", "jwt").start().await, Arc::new(AtomicUsize::new(0)));
    let counter = made.clone();
    let secret = Secret::from_fn(move || {
        counter.fetch_add(1, Ordering::Relaxed);
        async { Ok("jwt".to_owned()) }
    });
    let catalog =
        client(&server).auth(OAuth2::client_secret(secret).header("X-Provider", "OIDC")).connect().await.unwrap();
    server.revoke_tokens().await;
    tables(&catalog).await.unwrap();
    assert_eq!(made.load(Ordering::Relaxed), 2);
    assert_eq!(
        (last(&server, TOKENS).header("x-provider"), last(&server, "GET").header("x-provider")),
        (Some("OIDC"), None)
    );
}

#[tokio::test]
async fn separate_token_endpoint_gets_none_of_the_catalogs_headers() {
    let server = guarded().await;
    let provider = proxy(server.origin()).await;
    let endpoint = format!("{}/v1/oauth/tokens", provider.origin());
    connect(
        &server,
        &[CREDENTIAL[0], ("oauth2-server-uri", &endpoint), ("audience", "lake"), ("header.X-Api-Key", "k")],
    )
    .await;
    let sent = last(&provider, TOKENS);
    assert_eq!((sent.header("x-api-key"), sent.form("audience").as_deref()), (None, Some("lake")));
}

#[tokio::test]
async fn users_token_is_exchanged_with_the_service_as_actor() {
    let server = guarded().await;
    let service = connect(&server, CREDENTIAL).await;
    let own_token = last(&server, "GET").bearer().unwrap().to_owned();
    let user = service.on_behalf_of("user:a", TokenType::Jwt);
    tables(&user).await.unwrap();

    let exchange = last(&server, TOKENS);
    assert_eq!(exchange.form("subject_token_type").unwrap(), TokenType::Jwt.urn());
    assert_eq!((exchange.form("actor_token").as_ref(), exchange.bearer()), (Some(&own_token), Some(&*own_token)));
    assert_ne!(last(&server, "GET").bearer(), Some(&*own_token));
    assert_error(tables(&service.on_behalf_of("forged", TokenType::Jwt)).await, Unauthorized, "invalid_grant");

    server.revoke_tokens().await;
    tables(&user).await.unwrap();
}

#[tokio::test]
async fn exchanged_token_outlives_its_subject_token() {
    let server = guarded().await;
    let catalog = connect(&server, &[(TokenType::IdToken.urn(), "user:a")]).await;
    let first = last(&server, "GET").bearer().map(str::to_owned);
    server.inject(TOKENS, [answer(400, r#"{"error": "invalid_grant"}"#)]);
    skip_seconds(49).await;
    tables(&catalog).await.unwrap();
    assert_eq!(last(&server, TOKENS).form("subject_token"), first);
    assert_ne!(last(&server, "GET").bearer(), first.as_deref());
}

#[tokio::test]
async fn sessions_share_no_cached_table_and_a_table_keeps_its_session() {
    let server = StandIn::builder().token("service").token("a").token("b").start().await;
    let service = connect(&server, &[("token", "service")]).await;
    service.create_table(request("t")).await.unwrap();
    let [a, b] = ["a", "b"].map(|token| Arc::new(service.session(Bearer::new(token))));
    let (of_a, _) = (load(&a, "t").await, load(&b, "t").await);
    assert_eq!(last(&server, "GET").header("if-none-match"), None);
    drop(append(&of_a).await.unwrap());
    assert_eq!(last(&server, "POST /tables/t").bearer(), Some("a"));
}

#[tokio::test]
async fn tables_own_token_serves_that_table_until_it_is_refused() {
    let server = StandIn::builder().token("own").token("tables").table_config("token", "tables").start().await;
    let catalog = connect(&server, &[("token", "own")]).await;
    let table = append(&create(&catalog, request("t")).await).await.unwrap();
    tables(&catalog).await.unwrap();
    assert_eq!(last(&server, "GET").bearer(), Some("own"));
    server.inject("POST /tables/t", [HttpFault::Status(401)]);
    drop(append(&table).await.unwrap());
    let commits = server.received("POST /tables/t");
    assert_eq!(commits.iter().map(|it| it.bearer().unwrap()).collect::<Vec<_>>(), ["tables", "tables", "own"]);
}
