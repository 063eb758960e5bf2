//! Credentials from a catalog.

use futures::future::try_join_all;
use sastrugi_spec::{Error, ErrorKind};
use sastrugi_storage::StorageCredential;

use super::server::Mishap;
use super::{FOLDERS, PART, Server, Source, patterned, pointed_at, storage, vended, vended_properties};

fn expired(name: &str) -> StorageCredential {
    let expiries = [
        "s3.session-token-expires-at-ms",
        "gcs.oauth2.token-expires-at",
        "adls.sas-token-expires-at-ms.acct.dfs.core.windows.net",
    ];
    StorageCredential::new("", vended_properties(name).into_iter().chain(expiries.map(|name| (name, "1000".into()))))
}

#[tokio::test]
async fn longest_prefix_wins_and_then_the_tables_config_and_then_the_users_own() {
    let server = Server::start().await;
    let credentials =
        [vended("s3://lake/t/data/", "data"), vended("s3a://lake", "bucket"), vended("s3://lake/t/", "t")];
    let own = storage(&server).with_vended_credentials(credentials);
    let configured = own.clone().with_table_config(vended_properties("config"));
    for (storage, location, credential) in [
        (&configured, "s3://lake/t/data/f", "data"),
        (&configured, "s3n://lake/t/metadata/f", "t"),
        (&configured, "s3://lake/t2/f", "bucket"),
        (&configured, "s3://lake2/t/f", "config"),
        (&configured, "gs://lake/t/f", "config"),
        (&own, "s3://lake2/t/f", "own-key"),
    ] {
        storage.write(location, "x".into()).await.unwrap();
        assert_eq!(server.take_credentials(), [credential], "{location}");
    }
}

#[tokio::test]
async fn one_tables_credential_does_not_serve_the_next() {
    let server = Server::start().await;
    let shared = pointed_at(&server);
    let [first, second] =
        ["a", "b"].map(|table| shared.clone().with_vended_credentials([vended(&format!("s3://lake/{table}"), table)]));
    first.write("s3://lake/a/f", "x".into()).await.unwrap();
    let error = second.read("s3://lake/a/f").await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unauthorized);
    assert!(error.to_string().contains("only for s3://lake/b"), "{error}");
    assert_eq!(server.take_credentials(), ["a"]);
}

#[tokio::test]
async fn expired_credential_is_renewed_before_use_and_once_for_all_who_wait() {
    let server = Server::start().await;
    server.put("lake/f", "x");
    for folder in FOLDERS {
        let source = Source::new(Ok(vec![vended(folder, "new")]));
        let storage =
            pointed_at(&server).with_vended_credentials([expired("old")]).with_credential_source(source.clone());
        let location = format!("{folder}/f");
        try_join_all((0..20).map(|_| storage.read(&location))).await.unwrap();
        assert_eq!((server.take_credentials(), source.calls()), (vec!["new".to_owned(); 20], 1));
    }
}

#[tokio::test]
async fn refused_credential_is_renewed_whatever_the_store_calls_it() {
    let server = Server::start().await;
    server.put("lake/f", "x");
    for (status, code) in [(403, "InvalidAccessKeyId"), (400, "ExpiredToken"), (401, "Unauthorized")] {
        server.set_rule(move |seen| (seen.credential() == "old").then(|| Mishap::error(status, code)));
        let source = Source::new(Ok(vec![vended("s3", "new")]));
        let storage = pointed_at(&server).with_table_config(vended_properties("old"));
        let storage = storage.with_credential_source(source.clone());
        try_join_all((0..10).map(|_| storage.size("s3://lake/f"))).await.unwrap();
        assert_eq!(source.calls(), 1);
    }
}

#[tokio::test]
async fn upload_outlives_two_credentials() {
    let server = Server::start().await;
    let whole = patterned(PART + 10);
    for folder in FOLDERS {
        let source = Source::new(Ok(vec![vended(folder, "second")]));
        let storage = pointed_at(&server).with_vended_credentials([vended(folder, "first")]);
        let storage = storage.with_credential_source(source.clone());
        let vendor = source.clone();
        server.set_rule(move |seen| {
            let ends = (seen.query.contains_key("uploadId") || seen.query.contains_key("comp")) && !seen.is_part();
            if ends {
                *vendor.answer.lock().unwrap() = Ok(vec![vended(folder, "third")]);
            }
            let valid = if ends {
                "third"
            } else if seen.is_part() {
                "second"
            } else {
                "first"
            };
            (seen.credential() != valid).then(|| Mishap::error(403, "AuthenticationFailed"))
        });
        let mut upload = storage.upload(&format!("{folder}/f")).await.unwrap();
        upload.write(whole.clone()).await.unwrap();
        upload.finish().await.unwrap();
        assert!(server.objects()["lake/f"] == whole);
        assert_eq!(source.calls(), 2);
        server.put("lake/f", "");
    }
}

#[tokio::test]
async fn lack_of_rights_does_not_send_every_request_back_to_the_catalog() {
    let server = Server::start().await;
    server.accept_only("nobody");
    let source = Source::new(Ok(vec![vended("s3", "reader")]));
    let storage = pointed_at(&server).with_vended_credentials([vended("s3", "reader")]);
    let storage = storage.with_credential_source(source.clone());
    for _ in 0..10 {
        assert_eq!(storage.delete("s3://lake/f").await.unwrap_err().kind(), ErrorKind::Unauthorized);
    }
    assert_eq!(source.calls(), 1);
}

#[tokio::test]
async fn failed_renewal_matters_only_once_the_store_refuses() {
    let server = Server::start().await;
    let source = Source::new(Err(Error::new(ErrorKind::Unavailable, "the catalog is down")));
    let storage = pointed_at(&server).with_vended_credentials([expired("old")]).with_credential_source(source);
    storage.write("s3://lake/f", "x".into()).await.unwrap();
    server.accept_only("nobody");
    let message = storage.read("s3://lake/f").await.unwrap_err().to_string();
    assert!(message.ends_with("which has expired; it could not be renewed: the catalog is down"), "{message}");
}

#[tokio::test]
async fn source_is_asked_when_the_table_came_with_no_credential_for_the_location() {
    let server = Server::start().await;
    let storage = pointed_at(&server).with_vended_credentials([vended("s3://lake/old", "old")]);
    let storage = storage.with_credential_source(Source::new(Ok(vec![vended("s3://lake/new", "new")])));
    storage.write("s3://lake/new/f", "x".into()).await.unwrap();
    assert_eq!(server.take_credentials(), ["new"]);
}
