//! The user's own credentials: where they come from, and where they may go.

use axum::response::IntoResponse;
use sastrugi_spec::ErrorKind;
use sastrugi_storage::Storage;
use sastrugi_testkit::assert_error;
use sastrugi_testkit::saved::{CERTIFICATE, as_people_save};

use super::server::Mishap;
use super::{AZURE, FOLDERS, Server, pointed_at, storage, vended};

#[tokio::test]
async fn environment_serves_where_properties_are_silent() {
    let server = Server::start().await;
    let connection = format!("AccountName=acct;BlobEndpoint={};SharedAccessSignature=sv=1&sig=env", server.url());
    let storage = Storage::from_properties([("gcs.service.host", server.url())]).with_environment([
        ("AWS_ENDPOINT_URL", server.url().as_str()),
        ("AWS_ACCESS_KEY_ID", "env"),
        ("AWS_SECRET_ACCESS_KEY", "secret"),
        ("AWS_SESSION_TOKEN", "env-token\n"),
        ("AWS_DEFAULT_REGION", "eu-west-1"),
        ("AWS_REGION", "eu-north-1"),
        ("GOOGLE_OAUTH_ACCESS_TOKEN", "env"),
        ("AZURE_STORAGE_CONNECTION_STRING", &connection),
    ]);
    for folder in FOLDERS {
        storage.write(&format!("{folder}/f"), "x".into()).await.unwrap();
    }
    let seen = server.take_seen();
    assert!(seen.iter().all(|seen| seen.credential() == "env"));
    assert!(seen[0].header("authorization").unwrap().contains("/eu-north-1/s3/"));
    assert_eq!(seen[0].header("x-amz-security-token"), Some("env-token"));

    let keyed = storage.with_properties([("s3.access-key-id", "own"), ("s3.secret-access-key", "secret")]);
    keyed.read("s3://lake/f").await.unwrap();
    let seen = server.take_seen().remove(0);
    assert_eq!((seen.credential().as_str(), seen.header("x-amz-security-token")), ("own", None));
}

#[tokio::test]
async fn aws_profile_is_read_from_the_credentials_file() {
    let (server, home) = (Server::start().await, tempfile::tempdir().unwrap());
    std::fs::create_dir(home.path().join(".aws")).unwrap();
    let profiles = "[default]\r\naws_access_key_id = plain\r\naws_secret_access_key = s\r\n\r\n[sso]\r\n\
                    [ work ] # laptop\r\n#aws_access_key_id=old\r\naws_access_key_id=work\r\naws_secret_access_key=s==\r\n";
    std::fs::write(home.path().join(".aws/credentials"), profiles).unwrap();
    let with_profile = |name| {
        let home = ("HOME", home.path().to_str().unwrap());
        pointed_at(&server).with_environment([home, ("AWS_PROFILE", name), ("AWS_EC2_METADATA_DISABLED", "true")])
    };
    for name in ["", "work"] {
        with_profile(name).write("s3://lake/f", "x".into()).await.unwrap();
    }
    let error = with_profile("sso").read("s3://lake/f").await.unwrap_err();
    assert!(error.to_string().contains("no keys for the AWS profile `sso`"), "{error}");
    assert_eq!(server.take_credentials(), ["plain", "work"]);
}

#[tokio::test]
async fn container_role_is_fetched_once_for_all_tables() {
    let (server, agent, folder) = (Server::start().await, Server::start().await, tempfile::tempdir().unwrap());
    let keys = r#"{"AccessKeyId":"pod","SecretAccessKey":"s","Token":"t","Expiration":"2200-01-01T00:00:00Z"}"#;
    agent.set_rule(move |_| Some(Mishap::Reply(keys.into_response())));
    std::fs::write(folder.path().join("token"), "proof").unwrap();
    let shared = pointed_at(&server).with_environment([
        ("AWS_CONTAINER_CREDENTIALS_FULL_URI", agent.url()),
        ("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", folder.path().join("token").display().to_string()),
        ("AWS_EC2_METADATA_DISABLED", "true".to_owned()),
    ]);
    for region in ["eu-west-1", "eu-west-2"] {
        shared.clone().with_table_config([("s3.region", region)]).write("s3://lake/f", "x".into()).await.unwrap();
    }
    assert_eq!(server.take_credentials(), ["pod", "pod"]);
    assert_eq!(agent.take_credentials(), ["proof"]);
}

#[tokio::test]
async fn public_bucket_is_read_with_no_credential() {
    let server = Server::start().await;
    server.put("lake/f", "x");
    let anonymous = [("s3.anonymous", "true"), ("gcs.no-auth", "True"), ("adls.anon", "true")];
    for folder in FOLDERS {
        pointed_at(&server).with_properties(anonymous).read(&format!("{folder}/f")).await.unwrap();
    }
    assert_eq!(server.take_credentials(), ["", "", ""]);
}

#[tokio::test]
async fn catalogs_endpoint_gets_the_catalogs_credential_and_not_the_users() {
    let (own, named) = (Server::start().await, Server::start().await);
    let config = ["s3.endpoint", "gcs.service.host", "adls.endpoint"].map(|name| (name, named.url()));
    let storage = storage(&own)
        .with_table_config(config)
        .with_vended_credentials(FOLDERS.map(|folder| vended(&format!("{folder}/vended"), "vended")));
    for folder in FOLDERS {
        storage.write(&format!("{folder}/vended/f"), "x".into()).await.unwrap();
        storage.write(&format!("{folder}/other/f"), "x".into()).await.unwrap();
    }
    assert_eq!(named.take_credentials(), ["vended"; 3]);
    assert_eq!(own.take_credentials(), ["own-key", "own-token", "own-sas"]);
}

#[tokio::test]
async fn catalog_cannot_name_a_local_file_or_a_proxy() {
    let (server, proxy) = (Server::start().await, Server::start().await);
    let storage = storage(&server).with_table_config([
        ("storage.proxy-uri", proxy.url().as_str()),
        ("storage.ca-file", "missing.pem"),
        ("s3.profile-name", "admin"),
        ("gcs.credentials-file", "missing.json"),
    ]);
    storage.write("s3://lake/f", "x".into()).await.unwrap();
    storage.write("gs://lake/f", "x".into()).await.unwrap();
    assert_eq!(server.take_credentials(), ["own-key", "own-token"]);
    assert!(proxy.take_seen().is_empty());
}

#[tokio::test]
async fn setting_that_guards_data_is_refused_and_not_ignored() {
    let server = Server::start().await;
    for (location, name) in [("s3://lake/f", "s3.role-arn"), ("gs://lake/f", "gcs.encryption-key")] {
        let error = storage(&server).with_properties([(name, "x")]).write(location, "x".into()).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Unsupported);
    }
    assert!(server.take_seen().is_empty());
}

#[tokio::test]
async fn aws_credentials_file_gives_the_same_keys_however_it_was_saved() {
    let (server, home) = (Server::start().await, tempfile::tempdir().unwrap());
    let text = "# für die Arbeit\n[default]\naws_access_key_id=saved\naws_secret_access_key=s\naws_session_token=\n";
    let typed = ["\"saved\"", "'saved' ; new", "saved # new"].map(|value| text.replace("saved", value).into_bytes());
    for (number, bytes) in as_people_save(text).into_iter().chain(typed).enumerate() {
        let file = home.path().join(number.to_string());
        std::fs::write(&file, bytes).unwrap();
        let storage = pointed_at(&server).with_environment([("AWS_SHARED_CREDENTIALS_FILE", file.to_str().unwrap())]);
        storage.write("s3://lake/f", "x".into()).await.unwrap();
        let seen = server.take_seen().remove(0);
        assert_eq!((seen.credential().as_str(), seen.header("x-amz-security-token")), ("saved", None), "{number}");
    }
}

#[tokio::test]
async fn ca_file_is_read_however_it_was_saved_and_within_a_limit() {
    let (server, folder) = (Server::start().await, tempfile::tempdir().unwrap());
    let file = folder.path().join("ca.pem");
    let write = || storage(&server).with_properties([("storage.ca-file", file.to_str().unwrap())]);
    for bytes in as_people_save(CERTIFICATE) {
        std::fs::write(&file, bytes).unwrap();
        write().write("s3://lake/f", "x".into()).await.unwrap();
    }
    std::fs::File::create(&file).unwrap().set_len(1 << 30).unwrap();
    assert_error(write().read("s3://lake/f").await, ErrorKind::InvalidInput, "larger than the limit of 16 MiB");
}

#[tokio::test]
async fn issuer_of_tokens_is_reached_through_the_storages_proxy() {
    let (server, issuer, proxy) = (Server::start().await, Server::start().await, Server::start().await);
    let (folder, issuer) = (tempfile::tempdir().unwrap(), issuer.url().replace("http", "https"));
    let token = folder.path().join("token").display().to_string();
    std::fs::write(&token, "proof").unwrap();
    let storage = pointed_at(&server).with_properties([("storage.proxy-uri", proxy.url())]).with_environment([
        ("AWS_WEB_IDENTITY_TOKEN_FILE", token.as_str()),
        ("AWS_ROLE_ARN", "role"),
        ("AWS_ENDPOINT_URL_STS", &issuer),
        ("AZURE_TENANT_ID", "tenant"),
        ("AZURE_CLIENT_ID", "client"),
        ("AZURE_CLIENT_SECRET", "secret"),
        ("AZURE_AUTHORITY_HOST", &issuer),
    ]);
    for folder in ["s3://lake", AZURE] {
        assert_error(storage.read(&format!("{folder}/f")).await, ErrorKind::Unauthorized, "cannot get a storage");
        let seen = proxy.take_seen();
        assert!(!seen.is_empty() && seen.iter().all(|seen| seen.method == "CONNECT"), "{folder}: {seen:?}");
    }
}
