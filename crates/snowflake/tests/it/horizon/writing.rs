use std::sync::Arc;

use sastrugi_catalog::{Catalog, Table};
use sastrugi_reader::TableScanExt;
use sastrugi_spec::{ErrorKind, FormatVersion, Type};
use sastrugi_testkit::assert_error;
use sastrugi_testkit::horizon::HorizonStandIn;
use sastrugi_testkit::rest::{Answer, HttpFault};
use sastrugi_writer::{TableWriteExt, Transaction};

use super::{batch, builder, create, request, rows, unpaced, with_key};

/// Runs every kind of change with no pause between them, and checks that each left one trace.
async fn change_in_every_way(server: &HorizonStandIn, pacing: Option<&str>, version: FormatVersion, mode: &str) {
    let builder = pacing.iter().fold(builder(with_key(server)), |it, ms| it.property("commit.min-interval-ms", *ms));
    let catalog = Arc::new(builder.connect().await.unwrap());
    let modes = ["delete", "update", "merge"].map(|verb| (format!("write.{verb}.mode"), mode));
    let definition = |name| request(name).with_format_version(version).with_properties(modes.clone());

    let table = Table::create(catalog.clone(), definition("T")).await.unwrap();
    let table = table.append([batch(&[(1, "a"), (2, "b"), (3, "c")])]).await.unwrap();
    let table = table.update("id = 1").assign("note = 'x'").await.unwrap();
    let table = table.delete("id = 2").await.unwrap();
    let table = table.merge([batch(&[(3, "y"), (4, "d")])], ["id"]).await.unwrap();
    let table = table.update_schema().add_column("total", Type::Int).await.unwrap();
    let table = table.update_properties().set("owner", "etl").await.unwrap().refresh().await.unwrap();
    assert_eq!(rows(&table).await, "1x 3y 4d");
    assert_eq!((table.metadata().snapshots().len(), table.metadata().schemas().len()), (4, 2));
    assert_eq!(table.metadata().metadata_log().len(), 6);

    let copy = Transaction::create(catalog.clone(), definition("COPY")).await.unwrap();
    let source = table.scan().select(["id", "note"]).filter("id > 1").stream().await.unwrap();
    let _staged = copy.table().append_stream(source).await.unwrap();
    let copy = copy.commit().await.unwrap().refresh().await.unwrap();
    assert_eq!((rows(&copy).await.as_str(), copy.metadata().snapshots().len()), ("3y 4d", 1));
    assert_eq!(server.refused("unsupported"), 0);
}

#[tokio::test]
async fn paced_commits_are_never_refused() {
    let server = HorizonStandIn::builder().start().await;
    change_in_every_way(&server, None, FormatVersion::V2, "copy-on-write").await;
    assert_eq!(server.refused("quick commit 409") + server.refused("quick commit 500"), 0);
}

#[tokio::test]
async fn commits_that_come_too_soon_apply_once_under_either_refusal() {
    let run = async |version| {
        let server = HorizonStandIn::builder().commit_window(std::time::Duration::from_millis(900)).start().await;
        change_in_every_way(&server, Some("0"), version, "merge-on-read").await;
        assert!(server.refused("quick commit 409") > 0 && server.refused("quick commit 500") > 0);
    };
    tokio::join!(run(FormatVersion::V2), run(FormatVersion::V3));
}

#[tokio::test]
async fn a_commit_that_lands_and_loses_its_reply_is_not_repeated() {
    let (server, catalog) = unpaced().await;
    let table = create(&catalog, "T").await;
    server.inject(
        "POST /tables/T",
        [HttpFault::ReplaceReply(Answer::error(500, "IllegalStateException", "Indeterminate"))],
    );
    let table = table.append([batch(&[(1, "a")])]).await.unwrap().refresh().await.unwrap();
    assert_eq!((rows(&table).await.as_str(), server.received("POST /tables/T").len()), ("1a", 1));
}

#[tokio::test]
async fn credentials_that_cannot_delete_change_no_outcome() {
    let (server, catalog) = unpaced().await;
    let stale = create(&catalog, "T").await;
    let _first = stale.append([batch(&[(1, "a")])]).await.unwrap();
    let table = stale.append([batch(&[(2, "b")])]).await.unwrap();
    assert_eq!(rows(&table).await, "1a 2b");

    let before = server.refused("delete");
    server.inject("POST /tables/T", [HttpFault::Answer(Answer::error(400, "BadRequestException", "the true cause"))]);
    assert_error(table.append([batch(&[(3, "c")])]).await, ErrorKind::InvalidInput, "the true cause");
    assert!(server.refused("delete") > before);
    assert_eq!(rows(&table.refresh().await.unwrap()).await, "1a 2b");
}

#[tokio::test]
async fn a_table_is_replaced_renamed_and_dropped() {
    let (_server, catalog) = unpaced().await;
    let table = create(&catalog, "T").await.append([batch(&[(1, "a")])]).await.unwrap();
    let replacement = Transaction::replace(&table, request("T")).await.unwrap();
    let _staged = replacement.table().append([batch(&[(2, "b")])]).await.unwrap();
    let table = replacement.commit().await.unwrap();

    let renamed = "PUBLIC.U".parse().unwrap();
    catalog.rename_table(table.name().unwrap(), &renamed).await.unwrap();
    assert_eq!(rows(&Table::load(catalog.clone(), &renamed).await.unwrap()).await, "2b");
    catalog.purge_table(&renamed).await.unwrap();
    assert!(!catalog.table_exists(&renamed).await.unwrap());
}
