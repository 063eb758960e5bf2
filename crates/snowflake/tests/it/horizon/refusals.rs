use sastrugi_catalog::{Catalog, CreateTableRequest, RegisterRequest};
use sastrugi_maintenance::Upgrade;
use sastrugi_rest_client::RestCatalog;
use sastrugi_spec::{ErrorKind, FormatVersion, Type};
use sastrugi_testkit::assert_error;
use sastrugi_testkit::horizon::{DATABASE, OAUTH_TOKEN};
use sastrugi_writer::{EqualityDeleteWriter, TableWriteExt, Transaction, UpsertWriter};

use super::{batch, create, request, unpaced};
use crate::dialect::schema;

#[tokio::test]
async fn what_snowflake_cannot_take_is_refused_before_any_file_or_request() {
    let (server, catalog) = unpaced().await;
    let first = create(&catalog, "T").await.append([batch(&[(1, "a")])]).await.unwrap();
    let table = first.append([batch(&[(2, "b")])]).await.unwrap();
    let earlier = first.metadata().current_snapshot().unwrap().id();
    let sent = || (server.received("POST /tables/T").len(), server.upstream().received("PUT").len());
    let before = sent();

    let refused = |outcome: sastrugi_spec::Result<()>, cause| assert_error(outcome, ErrorKind::Unsupported, cause);
    refused(UpsertWriter::new(&table, ["id"]).map(drop), "use merge");
    refused(EqualityDeleteWriter::new(&table, ["id"]).map(drop), "equality deletes");
    refused(table.append([batch(&[(3, "c")])]).branch("audit").await.map(drop), "no branches");
    refused(table.update("id = 1").assign("note = 'x'").branch("audit").await.map(drop), "no branches");
    refused(table.update_refs().create_tag("v1", earlier).await.map(drop), "no branches or tags");
    refused(table.rollback(earlier).await.map(drop), "Time Travel");
    refused(table.add_files(["s3://lake/elsewhere/a.parquet"]).await.map(drop), "table's folder");
    refused(table.update_properties().set("write.data.path", "s3://lake/x").await.map(drop), "write.data.path");
    refused(Upgrade::new(&table, FormatVersion::V3).await.map(drop), "sastrugi snowflake upgrade");
    let later = request("T").with_format_version(FormatVersion::V3);
    refused(Transaction::replace(&table, later).await.map(drop), "sastrugi snowflake upgrade");
    assert_eq!(sent(), before);

    let staged = table.transaction().await.unwrap().table();
    refused(UpsertWriter::new(&staged, ["id"]).map(drop), "use merge");
}

#[tokio::test]
async fn a_table_that_snowflake_cannot_have_is_not_sent() {
    let (server, catalog) = unpaced().await;
    let of = |name: &str, columns| {
        CreateTableRequest::new(name.parse().unwrap(), schema(columns)).with_format_version(FormatVersion::V3)
    };
    let cases = [
        (request("T").with_location("s3://lake/t"), "location"),
        (request("T").with_format_version(FormatVersion::V1), "2 or 3"),
        (request("T").with_property("write.format.default", "orc"), "only be parquet"),
        (of("A.B.T", "N: int"), "schema.table"),
        (of("PUBLIC.T", "S: struct<u: unknown>"), "column S"),
    ];
    for (request, cause) in cases {
        assert_error(catalog.create_table(request).await, ErrorKind::Unsupported, cause);
    }
    assert_error(catalog.stage_table(request("T")).await, ErrorKind::Unsupported, "staged");
    let register = RegisterRequest::new("PUBLIC.T".parse().unwrap(), "s3://lake/v1.metadata.json");
    assert_error(catalog.register_table(register).await, ErrorKind::Unsupported, "registering");
    assert_eq!(server.received("POST").len(), 1, "only the token was asked for");

    let table = sastrugi_catalog::Table::create(catalog, of("PUBLIC.T", "N: int")).await.unwrap();
    assert_error(table.update_schema().add_column("u", Type::Unknown).await, ErrorKind::Unsupported, "column U");
}

#[tokio::test]
async fn the_stand_in_refuses_a_plain_rest_client_what_horizon_does() {
    let (server, _) = unpaced().await;
    let plain = RestCatalog::builder(format!("{}/polaris/api/catalog", server.origin())).warehouse(DATABASE);
    let plain = plain.property("token", OAUTH_TOKEN).property("rest.client.proxy", "none").connect().await.unwrap();
    let located = plain.create_table(request("T").with_location("s3://lake/t")).await;
    assert_error(located, ErrorKind::InvalidInput, "Setting table location is not allowed");
    assert!(plain.stage_table(request("T")).await.unwrap_err().to_string().contains("400"));
    assert_error(plain.load_view(&"PUBLIC.V".parse().unwrap()).await, ErrorKind::Unauthorized, "Authorization failed");
}
