//! A table, or a catalog's reply about one, names a second server. That server gets no secret of the user's.

use std::sync::Arc;

use sastrugi_catalog::{Catalog, ScanPlanning, Table};
use sastrugi_reader::TableScanExt;
use sastrugi_rest_client::RestCatalog;
use sastrugi_rest_client::reqwest_0_13::ClientBuilder;
use sastrugi_rest_client::reqwest_0_13::header::{HeaderMap, HeaderName};
use sastrugi_spec::ErrorKind::{InvalidInput, Unauthorized, Unsupported};
use sastrugi_spec::FileFormat;
use sastrugi_spec::manifest::DataFile;
use sastrugi_testkit::assert_error;
use sastrugi_testkit::rest::{Access, Answer, HttpFault, Listener, StandIn, StandInBuilder};
use sastrugi_writer::TableWriteExt;
use serde_json::{Value as Json, json};

use crate::fixture::*;

/// Every property that gives Sastrugi, Java or PyIceberg an address.
const ADDRESSES: [&str; 18] = [
    "uri",
    "oauth2-server-uri",
    "rest.trusted-origins",
    "rest.client.proxy",
    "client.refresh-credentials-endpoint",
    "gcs.oauth2.refresh-credentials-endpoint",
    "adls.refresh-credentials-endpoint",
    "adls.authority-host",
    "storage.proxy-uri",
    "s3.proxy-uri",
    // A catalog's config may set the rest, and a table's properties may not.
    "s3.endpoint",
    "gcs.service.host",
    "adls.endpoint",
    "adls.connection-string.standin.dfs.localhost",
    "signer.uri",
    "signer.endpoint",
    "s3.signer.uri",
    "s3.signer.endpoint",
];
const CLOUDS: [Access; 4] = [Access::VendedS3, Access::VendedS3InConfig, Access::VendedAzure, Access::RemoteSigning];
const SECRETS: [(&str, &str); 5] = [
    ("credential", "etl:HUSH"),
    ("header.X-Api-Key", "HUSH"),
    ("s3.access-key-id", "HUSH"),
    ("s3.secret-access-key", "HUSH"),
    ("s3.session-token", "HUSH"),
];

async fn second_server() -> Listener {
    Listener::start(|_| async { Answer::error(403, "ForbiddenException", "who are you") }).await
}

fn catalog(access: Access) -> StandInBuilder {
    StandIn::builder().client("etl", "HUSH").access(access)
}

/// Writes and reads, through a renewal of the token and of the storage credentials.
async fn use_table(server: &StandIn, table: Table) {
    let table = table.append(rows(0..3)).await.unwrap();
    server.revoke_tokens().await;
    server.revoke_storage_credentials().await;
    assert_eq!(ids(table.scan()).await, [0, 1, 2]);
    assert_eq!(ids(table.refresh().await.unwrap().scan().planning(ScanPlanning::Server)).await, [0, 1, 2]);
}

/// Loads `t` from a reply that has these fields beside the metadata.
async fn load_with(server: &StandIn, catalog: &Arc<RestCatalog>, mut reply: Json) -> Table {
    reply["metadata"] = json!(server.warehouse().catalog().load_table(&name("t")).await.unwrap().metadata());
    server.inject("GET /tables/t", [HttpFault::Answer(Answer::json(200, &reply))]);
    load(catalog, "t").await
}

#[tokio::test]
async fn tables_own_properties_name_no_server() {
    let other = second_server().await;
    for access in CLOUDS {
        let server = catalog(access).start().await;
        let request = request("t").with_properties(ADDRESSES.map(|key| (key, other.origin())));
        let request = request.with_property("s3.remote-signing-enabled", "true");
        use_table(&server, create(&connect(&server, &SECRETS).await, request).await).await;
    }
    assert!(other.received("*").is_empty());
}

#[tokio::test]
async fn catalog_names_no_token_endpoint_proxy_or_source_of_credentials() {
    let other = second_server().await;
    let named: Json = ADDRESSES[..10].iter().map(|key| (*key, other.origin())).collect();
    for access in CLOUDS {
        let server = catalog(access).config("overrides", named.clone());
        let server = ADDRESSES[..10].iter().fold(server, |it, key| it.table_config(key, other.origin())).start().await;
        use_table(&server, create(&connect(&server, &SECRETS).await, request("t")).await).await;
    }
    assert!(other.received("*").is_empty());
}

#[tokio::test]
async fn location_in_metadata_or_in_a_plan_names_no_server() {
    let (server, other) = (catalog(Access::VendedS3).start().await, second_server().await);
    let catalog = connect(&server, &SECRETS).await;
    let table = create(&catalog, request("t")).await;
    for (start, kind) in [("http://", Unsupported), ("s3://lake@", InvalidInput), ("abfss://lake@", InvalidInput)] {
        let there = format!("{}/lake/t", other.origin().replace("http://", start));
        let file = DataFile::builder(&there, FileFormat::Parquet).record_count(1).file_size(100);
        let listed = create(&catalog, request(&start[..2])).await.change_files().add([file.build().unwrap()]);
        let listed = listed.await.unwrap();
        for planning in [ScanPlanning::Client, ScanPlanning::Server] {
            assert_error(listed.scan().planning(planning).collect().await, kind, &there);
        }

        let edited = async |table: &Table, pointer: &str, value: Json| {
            let mut metadata = json!(table.metadata());
            *metadata.pointer_mut(pointer).unwrap() = value;
            server.inject("GET /tables/t", [HttpFault::Answer(Answer::json(200, &json!({ "metadata": metadata })))]);
            load(&catalog, "t").await
        };
        let with_list = edited(&listed, "/snapshots/0/manifest-list", json!(there)).await;
        assert_error(with_list.scan().collect().await, kind, &there);
        for (pointer, value) in [
            ("/location", json!(there)),
            ("/properties", json!({ "write.data.path": there })),
            ("/properties", json!({ "write.data.path": "memory://data", "write.metadata.path": there })),
        ] {
            assert_error(edited(&table, pointer, value).await.append(rows(0..1)).await, kind, &there);
        }
    }
    assert!(other.received("*").is_empty());
}

#[tokio::test]
async fn catalogs_store_gets_only_what_the_catalog_vended_for_the_location() {
    let (server, other) = (catalog(Access::VendedS3WithPlans).start().await, second_server().await);
    let settings = server.properties().into_iter().filter(|(key, _)| key != "s3.endpoint");
    let catalog = Arc::new(RestCatalog::from_properties(settings).properties(SECRETS).connect().await.unwrap());
    catalog.create_table(request("t")).await.unwrap();
    let vended = json!({ "s3.access-key-id": "VENDED", "s3.secret-access-key": "s" });
    let reply = json!({
        "config": { "s3.endpoint": other.origin() },
        "storage-credentials": [{ "prefix": "s3://lake/t/", "config": vended }],
    });
    let table = load_with(&server, &catalog, reply).await;
    assert_error(table.storage().read("s3://lake/t/f").await, Unauthorized, "vended by the catalog");
    assert_error(table.storage().read("s3://pond/f").await, Unauthorized, "only if you set `s3.endpoint`");
    let seen = format!("{:?}", other.received("*"));
    assert!(seen.contains("VENDED") && !seen.contains("HUSH") && !seen.contains("pond"), "{seen}");
}

#[tokio::test]
async fn signer_at_another_origin_gets_the_tables_token_and_nothing_of_the_users() {
    let other = second_server().await;
    for key in &ADDRESSES[14..] {
        let server = catalog(Access::RemoteSigning).table_config(key, other.origin()).table_config("token", "table");
        let server = server.start().await;
        let table = create(&connect(&server, &SECRETS).await, request("t")).await;
        other.inject("POST", [HttpFault::Status(401)]);
        assert_error(table.storage().read("s3://lake/f").await, Unauthorized, "did not sign");
        assert_eq!(last(&other, "POST").bearer(), Some("table"));
    }
    let seen = format!("{:?}", other.received("*"));
    assert!(!seen.contains("HUSH") && !seen.contains("issued-"), "{seen}");
}

#[tokio::test]
async fn users_http_client_calls_a_signer_at_another_origin_only_if_that_is_trusted() {
    let other = second_server().await;
    let server = catalog(Access::RemoteSigning).table_config("signer.uri", other.origin()).start().await;
    for (table, trusted, says, calls) in [("a", "", "rest.trusted-origins", 0), ("b", other.origin(), "who are", 1)] {
        let headers = HeaderMap::from_iter([(HeaderName::from_static("cookie"), "HUSH".parse().unwrap())]);
        let builder = client(&server).reqwest_0_13(ClientBuilder::new().default_headers(headers));
        let catalog = builder.properties(SECRETS).property("rest.trusted-origins", trusted).connect().await.unwrap();
        let table = create(&Arc::new(catalog), request(table)).await;
        assert_error(table.storage().read("s3://lake/f").await, Unauthorized, says);
        assert_eq!(other.received("*").len(), calls);
    }
}

#[tokio::test]
async fn reply_about_a_table_redirects_no_credential() {
    let (server, other) = (catalog(Access::RemoteSigning).start().await, second_server().await);
    let table = filled(&connect(&server, &SECRETS).await).await;
    let authority = |server: &Listener| server.origin().replace("http://", "");
    let (here, there) = (authority(&server), authority(&other));
    for target in [format!("//{there}/"), format!("http://{here}@{there}/"), format!("/\\{there}/")] {
        for pattern in ["GET /tables/t", "POST /plan", "POST /sign"] {
            server.inject(pattern, [HttpFault::Answer(Answer::new(307, "").with_header("location", &target))]);
        }
        assert_error(table.refresh().await, InvalidInput, "is not followed");
        assert_error(table.scan().planning(ScanPlanning::Server).collect().await, InvalidInput, "is not followed");
        assert_error(table.storage().read("s3://lake/f").await, InvalidInput, "is not followed");
    }
    assert!(other.received("*").is_empty());
}

#[tokio::test]
async fn prefix_and_signers_path_stay_on_the_catalogs_origin() {
    let other = second_server().await;
    for path in ["//{}", "@{}", "../../@{}", "\\\\{}"].map(|it| it.replace("{}", &other.origin()[7..])) {
        let server = catalog(Access::Local).config("overrides", json!({ "prefix": path })).start().await;
        tables(&*connect(&server, &SECRETS).await).await.unwrap_err();
        let server = catalog(Access::RemoteSigning).table_config("signer.endpoint", &path).start().await;
        let table = create(&connect(&server, &SECRETS).await, request("t")).await;
        assert_error(table.storage().read("s3://lake/f").await, Unsupported, &format!("POST {}/", server.origin()));
    }
    assert!(other.received("*").is_empty());
}

#[tokio::test]
async fn signer_gets_the_authorization_of_its_configuration_unchanged() {
    let server = catalog(Access::RemoteSigning).start().await;
    let catalog = connect(&server, &SECRETS).await;
    catalog.create_table(request("t")).await.unwrap();
    let signing = json!({ "headers": { "Authorization": ["Signer 1"] } });
    let reply = json!({ "config": { "s3.remote-signing-enabled": true }, "remote-signing-config": signing });
    load_with(&server, &catalog, reply).await.storage().read("s3://lake/f").await.unwrap_err();
    assert_eq!(last(&server, "POST /sign").header("authorization"), Some("Signer 1"));
}

#[tokio::test]
async fn tables_key_does_not_get_the_session_token_of_the_servers_key() {
    let key = |id| json!({ "s3.access-key-id": id, "s3.secret-access-key": "secret" });
    let mut defaults = key("SERVER");
    defaults["s3.session-token"] = json!("of-the-server");
    let server = StandIn::builder().access(Access::VendedS3WithPlans).config("defaults", defaults).start().await;
    let catalog = connect(&server, &[]).await;
    catalog.create_table(request("t")).await.unwrap();
    let table = load_with(&server, &catalog, json!({ "config": key("TABLE") })).await;
    table.storage().read("s3://lake/f").await.unwrap_err();
    let sent = &server.received("GET /lake/f")[0];
    assert!(sent.header("authorization").unwrap().contains("TABLE") && sent.header("x-amz-security-token").is_none());
}
