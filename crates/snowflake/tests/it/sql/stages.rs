//! `PUT`, to each cloud.

use sastrugi_snowflake::sql::internal::upload_url;
use sastrugi_snowflake::sql::{StagePath, Transport};
use sastrugi_spec::ErrorKind;
use sastrugi_testkit::assert_error;
use sastrugi_testkit::rest::HttpFault;
use sastrugi_testkit::snowflake_sql::{Cloud, Reply};
use serde_json::{Value as Json, json};

use super::fixture::*;

const CLOUDS: [Cloud; 4] = [Cloud::S3, Cloud::Azure, Cloud::Gcs, Cloud::GcsPresigned];

fn folder() -> StagePath {
    StagePath::new("db.raw.inbox".parse().unwrap()).join("a b+c/%2F").unwrap()
}

#[tokio::test]
async fn a_file_reaches_each_cloud_and_is_encrypted_when_the_reply_asks() {
    let (stand_in, client) = answering(Transport::Session, Reply::ok()).await;
    for cloud in CLOUDS {
        for master_key in [None, Some(&[7; 16][..]), Some(&[9; 32][..])] {
            stand_in.stage_in(cloud, master_key);
            for length in [0, 16, 100_001] {
                let content = Vec::from_iter((0..length).map(|at| (at % 251) as u8));
                client.put(&folder(), "é #1.bin", content.clone()).await.unwrap();

                let request = stand_in.storage().received("PUT").pop().unwrap();
                assert_eq!(request.body == content, master_key.is_none());
                assert!(!format!("{:?}", request.headers).contains("Snowflake Token"));
                assert_eq!(stand_in.staged_files(), [("INBOX/a b+c/%2F/é #1.bin".to_owned(), content)]);
            }
        }
    }
    let put = r#"PUT 'file://é #1.bin' '@"DB"."RAW"."INBOX"/a b+c/%2F/' AUTO_COMPRESS = FALSE OVERWRITE = TRUE"#;
    assert_eq!(stand_in.texts()[0], put);
    assert_eq!(stand_in.service().received("POST /query-request")[0].header("accept"), Some("application/json"));
}

#[tokio::test]
async fn no_two_files_share_a_key() {
    let (stand_in, client) = answering(Transport::Session, Reply::ok()).await;
    stand_in.stage_in(Cloud::S3, Some(&[7; 16]));
    for _ in 0..2 {
        client.put(&folder(), "f", "same").await.unwrap();
    }
    let [one, other] = stand_in.storage().received("PUT").try_into().unwrap();
    for name in ["x-amz-meta-x-amz-key", "x-amz-meta-x-amz-iv"] {
        assert_ne!(one.header(name), other.header(name));
    }
}

#[tokio::test]
async fn expired_credentials_bring_a_new_put_and_other_faults_a_new_upload() {
    for cloud in CLOUDS {
        let (stand_in, client) = answering(Transport::Session, Reply::ok()).await;
        stand_in.stage_in(cloud, Some(&[7; 16]));
        stand_in.vend_expired_credentials(1);
        stand_in.storage().inject("PUT", [HttpFault::Status(503), HttpFault::Pass, HttpFault::Drop]);
        client.put(&folder(), "f", "content").await.unwrap();
        assert_eq!((stand_in.texts().len(), stand_in.staged_files().len()), (2, 1));

        stand_in.vend_expired_credentials(usize::MAX);
        let error = client.put(&folder(), "f", "content").await.unwrap_err().to_string();
        assert!(error.starts_with("cannot upload f to ") && !error.contains("grant-"), "{error}");
        assert_eq!(stand_in.texts().len(), 5);
    }
}

#[tokio::test]
async fn a_name_that_would_reach_other_files_is_refused() {
    let (stand_in, client) = answering(Transport::Session, Reply::ok()).await;
    for name in ["", "..", "a/b", "*.csv", "a?", "a\\b", "a\nb"] {
        assert_error(client.put(&folder(), name, "").await, ErrorKind::InvalidInput, "cannot upload");
    }
    assert_error(folder().join("a/../b"), ErrorKind::InvalidInput, "\"..\"");
    let api = connect(&stand_in, Transport::Api).await;
    assert_error(api.put(&folder(), "f", "").await, ErrorKind::Unsupported, "PUT on the SQL API");
    assert!(stand_in.texts().is_empty());
}

#[test]
fn each_form_of_stage_has_its_host() {
    let url = |ty: &str, more: Json| {
        let creds = json!({ "AZURE_SAS_TOKEN": "?sig=s", "GCS_ACCESS_TOKEN": "t" });
        let mut stage = json!({ "locationType": ty, "location": "b/p q", "storageAccount": "acct", "creds": creds });
        stage.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        upload_url(&stage.to_string(), "f")
    };
    let cases = [
        ("S3", json!({ "endPoint": null }), "b.s3.amazonaws.com/p%20q/f"),
        ("S3", json!({ "region": "eu-north-1", "endPoint": "" }), "b.s3.eu-north-1.amazonaws.com/p%20q/f"),
        ("S3", json!({ "region": "cn-north-1" }), "b.s3.cn-north-1.amazonaws.com.cn/p%20q/f"),
        ("S3", json!({ "endPoint": "s3-fips.us-east-1.amazonaws.com" }), "b.s3-fips.us-east-1.amazonaws.com/p%20q/f"),
        ("AZURE", json!({ "endPoint": "blob.core.windows.net" }), "acct.blob.core.windows.net/b/p%20q/f?sig=s"),
        ("AZURE", json!({ "endPoint": "core.usgovcloudapi.net" }), "acct.blob.core.usgovcloudapi.net/b/p%20q/f?sig=s"),
        ("GCS", json!({}), "storage.googleapis.com/b/p%20q/f"),
        ("GCS", json!({ "useVirtualUrl": true }), "b.storage.googleapis.com/p%20q/f"),
        (
            "GCS",
            json!({ "useRegionalUrl": true, "region": "ME-CENTRAL2" }),
            "storage.me-central2.rep.googleapis.com/b/p%20q/f",
        ),
    ];
    for (ty, more, expected) in cases {
        assert_eq!(url(ty, more).unwrap(), format!("https://{expected}"));
    }
    assert_error(url("LOCAL_FS", json!({})), ErrorKind::Unsupported, "LOCAL_FS");
}
