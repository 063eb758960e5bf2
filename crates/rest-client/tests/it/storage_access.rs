use std::sync::Arc;

use sastrugi_catalog::Catalog;
use sastrugi_reader::TableScanExt;
use sastrugi_rest_client::auth::Bearer;
use sastrugi_spec::ErrorKind::{InvalidInput, Unauthorized};
use sastrugi_testkit::assert_error;
use sastrugi_testkit::rest::{Access, Answer, Listener, Service, StandIn};
use sastrugi_writer::TableWriteExt;
use serde_json::json;

use crate::fixture::*;

#[tokio::test]
async fn vended_credentials_are_chosen_by_prefix_and_renewed_in_use() {
    for (access, source) in [
        (Access::VendedS3, "GET /credentials"),
        (Access::VendedAzure, "GET /credentials"),
        (Access::VendedS3InConfig, "GET /tables/t"),
    ] {
        let server = StandIn::builder().access(access).start().await;
        let table = filled(&connect(&server, &[]).await).await;
        assert!(server.received(source).is_empty(), "{access:?}");
        server.revoke_storage_credentials().await;
        assert_eq!(ids(table.scan()).await, [0, 1, 2, 3, 4, 5]);
        server.revoke_storage_credentials().await;
        assert_eq!(table.append(rows(6..7)).await.unwrap().scan().count().await.unwrap(), 7);
        assert_eq!(server.received(source).len(), 2, "{access:?}");
    }
}

#[tokio::test]
async fn reload_takes_the_new_credentials() {
    let server = StandIn::builder().access(Access::VendedS3).start().await;
    let table = filled(&connect(&server, &[]).await).await;
    server.revoke_storage_credentials().await;
    assert_eq!(ids(table.refresh().await.unwrap().scan()).await.len(), 6);
    assert!(server.received("GET /credentials").is_empty());
}

#[tokio::test]
async fn credentials_and_signer_of_one_table_do_not_serve_the_next() {
    for access in [Access::VendedS3, Access::RemoteSigning] {
        let server = StandIn::builder().access(access).start().await;
        let catalog = connect(&server, &[]).await;
        let first = filled(&catalog).await;
        let second = create(&catalog, request("u")).await.append(rows(8..9)).await.unwrap();
        assert_eq!((ids(first.scan()).await.len(), ids(second.scan()).await), (6, vec![8]));
        let theirs = second.metadata_location().unwrap();
        second.storage().read(theirs).await.unwrap();
        assert_error(first.storage().read(theirs).await, Unauthorized, theirs);
    }
}

#[tokio::test]
async fn signer_shares_the_catalogs_token_and_its_renewal() {
    let server = StandIn::builder().client("etl", "pw").access(Access::RemoteSigning).start().await;
    let table = filled(&connect(&server, &[("credential", "etl:pw")]).await).await;
    assert_eq!(server.received("POST /tokens").len(), 1);
    server.revoke_tokens().await;
    assert_eq!(ids(table.scan()).await.len(), 6);
    assert_eq!(server.received("POST /tokens").len(), 2);
}

#[tokio::test]
async fn signer_at_another_origin_does_not_get_the_users_credentials() {
    let signer = Listener::start(|_| async { Answer::error(403, "ForbiddenException", "who are you") }).await;
    let server =
        StandIn::builder().token("own").access(Access::RemoteSigning).table_config("s3.signer.uri", signer.origin());
    let server = server.start().await;
    let table = create(&connect(&server, &[("token", "own"), ("header.X-Api-Key", "key")]).await, request("t")).await;
    assert_error(table.storage().read(table.metadata_location().unwrap()).await, Unauthorized, "who are you");
    let sent = last(&signer, "POST /v1/aws/s3/sign");
    assert_eq!((sent.header("authorization"), sent.header("x-api-key")), (None, None));
}

#[tokio::test]
async fn session_does_not_inherit_storage_keys_from_the_servers_configuration() {
    let keys = json!({ "s3.access-key-id": "SERVICE", "s3.secret-access-key": "secret" });
    let server = StandIn::builder().access(Access::VendedS3WithPlans).config("defaults", keys).start().await;
    let service = connect(&server, &[("s3.anonymous", "true")]).await;
    service.create_table(request("t")).await.unwrap();
    for (catalog, is_signed) in [(service.clone(), true), (Arc::new(service.session(Bearer::new("user"))), false)] {
        let table = load(&catalog, "t").await;
        table.storage().read(table.metadata_location().unwrap()).await.unwrap_err();
        assert_eq!(
            last(&server, "GET .json").header("authorization").is_some_and(|it| it.contains("SERVICE")),
            is_signed
        );
    }
}

#[tokio::test]
async fn delegation_header_can_be_turned_off() {
    let server = StandIn::builder().like(Service::Nessie).start().await;
    connect(&server, &[]).await.create_table(request("t")).await.unwrap();
    let asking = connect(&server, &[("header.X-Iceberg-Access-Delegation", "remote-signing")]).await;
    assert_error(asking.load_table(&name("t")).await, InvalidInput, "no delegation here");
}
