//! Nothing that a location or a catalog says takes a secret to a server that it was not given for.

use std::sync::Arc;

use async_trait::async_trait;
use sastrugi_spec::ErrorKind::{InvalidInput, Unauthorized, Unsupported};
use sastrugi_spec::Result;
use sastrugi_storage::{RemoteSigner, SignRequest, SignedRequest, Storage, StorageCredential};
use sastrugi_testkit::assert_error;

use super::server::Mishap;
use super::{FOLDERS, Server, Source, patterned, storage, vended, vended_properties};

const CUSTOMERS_KEY: [(&str, &str); 2] =
    [("s3.sse.type", "custom"), ("s3.sse.key", "MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY=")];

#[derive(Debug)]
struct SignsFor(String);

#[async_trait]
impl RemoteSigner for SignsFor {
    async fn sign(&self, request: &SignRequest) -> Result<SignedRequest> {
        assert!(!request.headers().keys().any(|name| name.ends_with("customer-key")));
        Ok(SignedRequest::new(&self.0, []))
    }
}

async fn assert_every_use_is_refused(storage: &Storage, says: &str) {
    assert_error(storage.read("s3://lake/f").await, Unauthorized, says);
    assert_error(storage.size("s3://lake/f").await, Unauthorized, says);
    assert_error(storage.write("s3://lake/f", "x".into()).await, Unauthorized, says);
    let mut upload = storage.upload("s3://lake/f").await.unwrap();
    assert_error(upload.write(patterned(super::PART)).await, Unauthorized, says);
}

#[tokio::test]
async fn location_that_names_a_server_reaches_none() {
    let (own, other) = (Server::start().await, Server::start().await);
    let storage = storage(&own).with_vended_credentials([vended("", "vended")]);
    let authority = other.url().replace("http://", "");
    for scheme in ["http", "https", "s3", "s3a", "gs", "abfs", "abfss", "wasb", "az", "azure", "hdfs"] {
        for form in ["{}", "lake@{}", "lake:x@{}", "{}#.dfs.core.windows.net", "lake@acct.dfs.core.windows.net@{}"] {
            let location = format!("{scheme}://{}/lake/f", form.replace("{}", &authority));
            for outcome in [storage.read(&location).await.map(drop), storage.write(&location, "x".into()).await] {
                assert!([InvalidInput, Unsupported].contains(&outcome.unwrap_err().kind()), "{location}");
            }
        }
    }
    assert!(own.take_seen().is_empty() && other.take_seen().is_empty());
}

#[tokio::test]
async fn key_cannot_leave_its_bucket_or_its_server() {
    let (own, other) = (Server::start().await, Server::start().await);
    let at_other = format!("@{}/f", other.url().replace("http://", ""));
    for key in [at_other.as_str(), "%2e%2e/%2e%2e/f", "..\\..\\f", "?x=/f", "#/f"] {
        for folder in FOLDERS {
            storage(&own).write(&format!("{folder}/{key}"), "x".into()).await.unwrap();
            assert_eq!(own.take_seen()[0].path, format!("lake/{key}"));
        }
    }
    assert!(other.take_seen().is_empty());
}

#[tokio::test]
async fn users_keys_for_amazon_are_kept_from_the_catalogs_store() {
    let other = Server::start().await;
    let keys = [("AWS_ACCESS_KEY_ID", "own"), ("AWS_SECRET_ACCESS_KEY", "secret"), ("AWS_SESSION_TOKEN", "token")];
    let own = Storage::default().with_environment(keys);
    let endpoint = [("s3.endpoint", other.url())];
    for storage in [
        own.clone().with_table_config(endpoint.clone()),
        own.clone().with_vended_credentials([StorageCredential::new("s3://lake", endpoint.clone())]),
    ] {
        assert_every_use_is_refused(&storage, "only if you set `s3.endpoint` yourself").await;
        assert!(other.take_seen().is_empty());
        storage.with_properties(endpoint.clone()).write("s3://lake/f", "x".into()).await.unwrap();
        assert_eq!(other.take_credentials(), ["own"]);
    }
}

#[tokio::test]
async fn catalog_is_asked_for_a_credential_where_the_users_may_not_go() {
    let other = Server::start().await;
    let own = Storage::default().with_environment([("AWS_ACCESS_KEY_ID", "own"), ("AWS_SECRET_ACCESS_KEY", "s")]);
    let storage = own.with_table_config([("s3.endpoint", other.url())]);
    let storage = storage.with_credential_source(Source::new(Ok(vec![vended("s3://lake", "vended")])));
    storage.write("s3://lake/f", "x".into()).await.unwrap();
    assert_eq!(other.take_credentials(), ["vended"]);
}

#[tokio::test]
async fn users_encryption_key_is_kept_from_the_catalogs_store() {
    let (own, other) = (Server::start().await, Server::start().await);
    let config = |endpoint: &Server| vended_properties("vended").into_iter().chain([("s3.endpoint", endpoint.url())]);
    let with_key = storage(&own).with_properties(CUSTOMERS_KEY);
    let key_alone = storage(&own).with_properties([CUSTOMERS_KEY[1]]).with_table_config([CUSTOMERS_KEY[0]]);
    for storage in [with_key, key_alone] {
        assert_every_use_is_refused(&storage.clone().with_table_config(config(&other)), "your `s3.sse.key`").await;
        storage.with_table_config(config(&own)).write("s3://lake/f", "x".into()).await.unwrap();
        assert_eq!(own.take_seen()[0].header("x-amz-server-side-encryption-customer-key"), Some(CUSTOMERS_KEY[1].1));
    }
    assert!(other.take_seen().is_empty());

    let catalogs_own = storage(&own).with_table_config(config(&other)).with_table_config(CUSTOMERS_KEY);
    catalogs_own.write("s3://lake/f", "x".into()).await.unwrap();
}

#[tokio::test]
async fn renewal_cannot_take_a_request_with_the_users_key_to_another_store() {
    let (own, other) = (Server::start().await, Server::start().await);
    own.set_rule(|_| Some(Mishap::error(400, "ExpiredToken")));
    let moved = [("s3.endpoint", other.url()), ("s3.sse.type", "none".to_owned())];
    let renewed = StorageCredential::new("s3", vended_properties("new").into_iter().chain(moved));
    let storage = storage(&own).with_properties(CUSTOMERS_KEY).with_vended_credentials([vended("s3", "old")]);
    let storage = storage.with_credential_source(Source::new(Ok(vec![renewed])));
    assert_error(storage.read("s3://lake/f").await, Unauthorized, "your `s3.sse.key`");
    assert!(other.take_seen().is_empty());
}

#[tokio::test]
async fn remote_signer_gets_no_secret_of_the_users_and_can_send_none() {
    let (own, other) = (Server::start().await, Server::start().await);
    let signed = storage(&own).with_remote_signer(Arc::new(SignsFor(format!("{}/lake/f", other.url()))));
    assert_every_use_is_refused(&signed.clone().with_properties(CUSTOMERS_KEY), "remote signer").await;
    assert!(other.take_seen().is_empty());
    signed.write("s3://lake/f", "x".into()).await.unwrap();
    assert_eq!(other.take_credentials(), [""]);

    for url in [other.url().replace("//", "//me:hidden@"), other.url().replace("http", "ftp")] {
        let outcome = storage(&own).with_remote_signer(Arc::new(SignsFor(url))).read("s3://lake/f").await;
        assert_error(outcome, InvalidInput, "a URL or a header that cannot be sent");
    }
    assert!(other.take_seen().is_empty());
}
