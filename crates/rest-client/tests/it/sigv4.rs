use std::time::{Duration, UNIX_EPOCH};

use sastrugi_catalog::Catalog;
use sastrugi_rest_client::auth::{AuthRequest, AwsCredentials, SigV4};
use sastrugi_spec::ErrorKind::InvalidInput;
use sastrugi_testkit::assert_error;
use sastrugi_testkit::rest::{Service, StandIn};

use crate::fixture::*;

/// The method, the URL, the body, the session token, and the signature that botocore 1.45.8 gives.
const VECTORS: [(&str, &str, &str, Option<&str>, &str); 5] = [
    (
        "GET",
        "https://glue.example/iceberg/v1/config?warehouse=111122223333%3As3tablescatalog%2Flake",
        "",
        None,
        "aced5c4c43d0021e809f0f91241663fe3d217b68c6f4ac445f871b514d343a6e",
    ),
    (
        "GET",
        "https://glue.example/v1/arn%3Aaws%3As3tables%3Abucket%2Flake/namespaces/a%20b%1Fc%2Bd/tables/%E9%9B%AA%2525",
        "",
        Some("session/token+="),
        "ce4c1f12f510f9009d5b7dd4e97016cd4d973cb5ef03fcc06c8e21ca0c881b5c",
    ),
    (
        "POST",
        "https://glue.example:8443/v1/catalogs/1:c/main%7Clake/namespaces",
        r#"{"namespace":["größe"]}"#,
        None,
        "11b1e779e3c6737f5a9929328ed12a8048f86cdfc8eea8b0e6b0ae32c0161674",
    ),
    (
        "GET",
        "https://glue.example/v1//namespaces/?parent=a%1Fb&pageToken=&pageSize=3",
        "",
        None,
        "a16aa585106342b54cab873cde5ce380feb196773d5aec7935912b3de1727b4f",
    ),
    (
        "DELETE",
        "https://glue.example/v1/t~_-.!*'()?purgeRequested=false",
        "",
        None,
        "d60b7639db4d6994b226ec8b19280b02e07f9c9cfa2f90144fa1c367ea6931cb",
    ),
];

#[tokio::test]
async fn signatures_equal_botocores() {
    // 2026-01-02T03:04:05Z
    let time = UNIX_EPOCH + Duration::from_secs(1_767_323_045);
    for (method, url, body, token, expected) in VECTORS {
        let key = token.into_iter().fold(AwsCredentials::new("KEY", "secret"), AwsCredentials::with_session_token);
        let mut request = AuthRequest::new(method, url, body).unwrap();
        request.set_header("X-Note", "two   spaces").unwrap();
        SigV4::new("glue", "eu-north-1", key).sign_at(&mut request, time).await.unwrap();
        assert_eq!(request.header("authorization").unwrap().rsplit_once("Signature=").unwrap().1, expected, "{url}");
    }
}

#[tokio::test]
async fn signature_comes_last_and_covers_the_real_body() {
    const OF_NOTHING: &str = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855";
    let server = StandIn::builder().like(Service::Glue).start().await;
    connect(&server, &[("header.X-Extra", "1")]).await.create_table(request("t")).await.unwrap();
    assert_eq!(last(&server, "GET").header("x-amz-content-sha256"), Some(OF_NOTHING));
    let create = last(&server, "POST");
    assert_ne!(create.header("x-amz-content-sha256"), Some(OF_NOTHING));
    let signed = "accept;content-type;host;x-amz-content-sha256;x-amz-date;x-extra;x-iceberg-access-delegation,";
    assert!(create.header("authorization").unwrap().contains(signed), "{create:?}");
}

#[tokio::test]
async fn session_token_that_cannot_be_a_header_is_an_error() {
    let server = StandIn::builder().like(Service::Glue).start().await;
    let broken = client(&server).property("rest.session-token", "two\nlines");
    assert_error(broken.connect().await, InvalidInput, "x-amz-security-token holds a control character");
}
