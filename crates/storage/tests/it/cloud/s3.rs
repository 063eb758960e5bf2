//! What is particular to S3: addressing, regions, encryption and remote signing.

use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use axum::http::StatusCode;
use axum::response::IntoResponse;
use sastrugi_spec::{Error, ErrorKind, Result};
use sastrugi_storage::{RemoteSigner, SignRequest, SignedRequest, Storage};

use super::server::Mishap;
use super::{PART, Server, patterned, storage};
use crate::listed;

/// Records what it is asked, and numbers its signatures.
#[derive(Debug, Default)]
struct Signer {
    asked: Mutex<Vec<SignRequest>>,
    refuses: bool,
}

#[async_trait]
impl RemoteSigner for Signer {
    async fn sign(&self, request: &SignRequest) -> Result<SignedRequest> {
        let mut asked = self.asked.lock().unwrap();
        asked.push(request.clone());
        if self.refuses {
            return Err(Error::new(ErrorKind::Unauthorized, "not your table"));
        }
        let signature = ("Authorization".to_owned(), vec![format!("signature {}", asked.len())]);
        Ok(SignedRequest::new(request.uri(), [signature]))
    }
}

async fn use_every_request(storage: &Storage) {
    let mut upload = storage.upload("s3://lake/a b/big").await.unwrap();
    upload.write(patterned(PART + 1)).await.unwrap();
    upload.finish().await.unwrap();
    storage.write("s3://lake/a b/small", "x".into()).await.unwrap();
    assert_eq!(storage.read_range("s3://lake/a b/big", 1..3).await.unwrap(), [1, 2].as_slice());
    assert_eq!(listed(storage, "s3://lake/a b").await.len(), 2);
    storage.delete("s3://lake/a b/big").await.unwrap();
}

#[tokio::test]
async fn remote_signer_signs_each_attempt_in_place_of_any_key() {
    let (server, signer) = (Server::start().await, Arc::new(Signer::default()));
    let mut throttled = Some(Mishap::error(503, "SlowDown"));
    server.set_rule(move |_| throttled.take());
    let storage = storage(&server).with_table_config([("client.region", "eu-west-3")]);
    use_every_request(&storage.with_remote_signer(signer.clone())).await;

    let (mut signatures, asked) = (server.take_credentials(), signer.asked.lock().unwrap());
    signatures.sort();
    assert_eq!(signatures, (1..=9).map(|number| format!("signature {number}")).collect::<Vec<_>>());
    assert!(asked.iter().all(|request| request.region() == "eu-west-3" && request.body().is_none()));
    assert_eq!(asked[6].uri(), format!("{}/lake/a%20b/big", server.url()));
    assert_eq!(asked[6].headers()["range"], ["bytes=1-2"]);
    assert!(asked[7].uri().ends_with("prefix=a%20b%2F"), "{:?}", asked[7]);
}

#[tokio::test]
async fn path_style_is_read_from_text_and_says_nothing_about_tls() {
    let server = Server::start().await;
    for (endpoint, path_style, bucket, expected) in [
        ("https://s3.localhost", "true", "lake", "https://s3.localhost/lake/f"),
        ("s3.localhost:9000/", "", "lake", "https://s3.localhost:9000/lake/f"),
        ("https://s3.localhost", "False", "lake", "https://lake.s3.localhost/f"),
        ("http://s3.localhost:9000", "false", "lake", "http://lake.s3.localhost:9000/f"),
        ("https://s3.localhost", "false", "my.lake", "https://s3.localhost/my.lake/f"),
        ("http://127.0.0.1:9000/gate", "false", "lake", "http://127.0.0.1:9000/gate/lake/f"),
    ] {
        // The signer sees the URL, and its refusal keeps the request from being sent.
        let signer = Arc::new(Signer { refuses: true, ..Signer::default() });
        let storage =
            storage(&server).with_properties([("s3.endpoint", endpoint), ("s3.path-style-access", path_style)]);
        let error = storage.with_remote_signer(signer.clone()).read(&format!("s3://{bucket}/f")).await.unwrap_err();
        assert_eq!(error.to_string(), format!("s3://{bucket}/f: remote signing failed: not your table"));
        assert_eq!(signer.asked.lock().unwrap().iter().map(SignRequest::uri).collect::<Vec<_>>(), [expected]);
    }
}

#[tokio::test]
async fn region_of_each_bucket_is_learnt_once() {
    let server = Server::start().await;
    server.set_rule(|seen| {
        let region = if seen.path.starts_with("far/") { "ap-south-1" } else { "us-east-1" };
        let moved = (StatusCode::MOVED_PERMANENTLY, [("x-amz-bucket-region", region)]).into_response();
        (!seen.header("authorization").unwrap().contains(region)).then_some(Mishap::Reply(moved))
    });
    let storage = storage(&server);
    for (location, requests) in [("s3://far/f", 2), ("s3://near/f", 1), ("s3://far/g", 1)] {
        storage.write(location, "x".into()).await.unwrap();
        assert_eq!(server.take_seen().len(), requests);
    }
}

#[tokio::test]
async fn no_checksum_or_sdk_header_is_sent_that_a_compatible_store_would_reject() {
    let server = Server::start().await;
    use_every_request(&storage(&server)).await;
    for seen in server.take_seen() {
        let mut names: Vec<_> = seen.headers.keys().map(|name| name.as_str()).filter(|it| it.contains("amz")).collect();
        names.sort();
        assert_eq!(names, ["x-amz-content-sha256", "x-amz-date"]);
        assert_eq!(seen.header("x-amz-content-sha256"), Some("UNSIGNED-PAYLOAD"));
        assert_eq!((seen.header("transfer-encoding"), seen.header("accept-encoding")), (None, None));
    }
}

#[tokio::test]
async fn encryption_is_asked_for_whenever_an_object_is_begun() {
    let server = Server::start().await;
    for (settings, algorithm, key) in [
        ([("s3.sse.type", "s3"), ("s3.sse.key", "")], "AES256", None),
        ([("s3.sse.type", "KMS"), ("s3.sse.key", "")], "aws:kms", None),
        ([("s3.sse.type", "dsse-kms"), ("s3.sse.key", "k1")], "aws:kms:dsse", Some("k1")),
        ([("s3.server-side-encryption", "aws:kms"), ("s3.sse-kms-key-id", "k2")], "aws:kms", Some("k2")),
    ] {
        use_every_request(&storage(&server).with_properties(settings)).await;
        for seen in server.take_seen() {
            let begins = seen.query.contains_key("uploads") || (seen.method == "PUT" && !seen.is_part());
            assert_eq!(seen.header("x-amz-server-side-encryption"), begins.then_some(algorithm), "{seen:?}");
            assert_eq!(seen.header("x-amz-server-side-encryption-aws-kms-key-id"), key.filter(|_| begins));
        }
    }
}

#[tokio::test]
async fn customers_key_goes_with_every_read_and_write_of_data() {
    let server = Server::start().await;
    let key = "MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY=";
    use_every_request(&storage(&server).with_properties([("s3.sse.type", "custom"), ("s3.sse.key", key)])).await;
    let mut seen = server.take_seen();
    seen.retain(|seen| seen.method == "PUT" || seen.query.contains_key("uploads") || seen.header("range").is_some());
    let keys: Vec<_> = seen.iter().map(|seen| seen.header("x-amz-server-side-encryption-customer-key")).collect();
    assert_eq!(keys, [Some(key); 5]);
}

#[tokio::test]
async fn customers_key_is_not_sent_as_the_id_of_a_kms_key_that_the_catalog_asks_for() {
    let server = Server::start().await;
    let own = [("s3.sse.type", "custom"), ("s3.sse.key", "MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY=")];
    let storage = storage(&server).with_properties(own).with_table_config([("s3.sse.type", "kms")]);
    storage.write("s3://lake/f", "rows".into()).await.unwrap();
    let seen = server.take_seen().pop().unwrap();
    assert_eq!(seen.header("x-amz-server-side-encryption"), Some("aws:kms"));
    assert_eq!(seen.header("x-amz-server-side-encryption-aws-kms-key-id"), None);
}
