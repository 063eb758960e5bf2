//! Tables that appear with their rows, and commits through the quirks of REST catalogs.

use std::sync::Arc;
use std::time::Instant;

use sastrugi::ErrorKind::{AlreadyExists, InvalidInput, Unsupported};
use sastrugi::arrow::array::{ArrayRef, Int64Array};
use sastrugi::prelude::*;
use sastrugi::spec::Type;
use sastrugi::writer::{Transaction, UpdateSchema};
use sastrugi_testkit::assert_error;
use sastrugi_testkit::rest::{Answer, HttpFault, Service, StandIn};

fn column(name: &str, values: impl IntoIterator<Item = i64>) -> RecordBatch {
    RecordBatch::try_from_iter([(name, Arc::new(Int64Array::from_iter_values(values)) as ArrayRef)]).unwrap()
}

async fn connect(server: &StandIn) -> Lake {
    sastrugi::connect(server.uri()).properties(server.properties()).await.unwrap()
}

#[tokio::test]
async fn a_table_is_created_or_replaced_with_its_rows_or_not_at_all() {
    let folder = tempfile::tempdir().unwrap();
    let lake = sastrugi::connect(folder.path()).await.unwrap();
    let create = |name| lake.create_table("new.t", column(name, []).schema());
    assert_error(create("a").with_rows([column("a", [1]), column("b", [2])]).await, InvalidInput, "b");
    assert!(!lake.table_exists("new.t").await.unwrap());

    let first = create("a").format_version(FormatVersion::V3).or_replace().with_rows([column("a", [1, 2])]);
    let first = first.await.unwrap();
    assert_error(create("a").with_rows([]).await, AlreadyExists, "new.t");
    assert_error(create("b").or_replace().with_rows([column("a", [3])]).await, InvalidInput, "a");
    assert_error(create("b").or_replace().format_version(FormatVersion::V2).await, InvalidInput, "cannot go back");
    assert_eq!(first.refresh().await.unwrap().metadata(), first.metadata());

    let own_rows = first.scan().filter("a = 2").stream().await.unwrap();
    let second = create("a").partition_by("a").or_replace().with_stream(own_rows).await.unwrap();
    assert_eq!(second.scan().collect().await.unwrap()[0].columns(), column("a", [2]).columns());
    let third = create("b").or_replace().await.unwrap();
    assert_eq!((third.scan().count().await.unwrap(), third.metadata().format_version()), (0, FormatVersion::V3));
    let past = third.scan().snapshot(first.metadata().current_snapshot().unwrap().id()).collect().await.unwrap();
    assert_eq!(past[0]["a"].as_ref(), column("a", [1, 2])["a"].as_ref());
}

#[tokio::test]
async fn a_catalog_that_cannot_stage_gets_a_create_and_then_an_append() {
    let server = StandIn::builder().start().await;
    server.inject("POST /tables", [HttpFault::Answer(Answer::error(400, "BadRequestException", "no staging"))]);
    let create = connect(&server).await.create_table("db.t", column("a", []).schema());
    assert_eq!(create.with_rows([column("a", [1, 2])]).await.unwrap().scan().count().await.unwrap(), 2);
    let staged: Vec<_> = server.received("POST /tables").iter().map(|it| it.json()["stage-create"] == true).collect();
    assert_eq!((staged, server.received("POST /tables/t").len()), (vec![true, false], 1));
}

#[tokio::test]
async fn a_catalog_without_commits_to_several_tables_changes_none() {
    let server = StandIn::builder().like(Service::Unity).start().await;
    let (lake, mut transactions) = (connect(&server).await, Vec::new());
    for name in ["db.a", "db.b"] {
        let transaction = lake.create_table(name, column("a", []).schema()).await.unwrap().transaction().await.unwrap();
        let _ = transaction.table().append([column("a", [1])]).await.unwrap();
        transactions.push(transaction);
    }
    assert_error(Transaction::commit_all(transactions).await, Unsupported, "db.a, db.b");
    assert_eq!(lake.load_table("db.a").await.unwrap().metadata().snapshots().len(), 0);
}

/// The answers are those that users have recorded from Snowflake's Horizon catalog.
#[tokio::test]
async fn schema_and_data_commits_get_through_horizons_refusals_exactly_once() {
    let modified = "Failed to commit Table or View db.t because it was concurrently modified";
    let indeterminate =
        "UNEXPECTED_ERROR_SIGNALED with extraInfo: Indeterminate result during conflict resolution check";
    let conflict = Answer::error(409, "CommitConflictException", modified);
    let failure = Answer::error(500, "IllegalStateException", indeterminate);
    let cases = [
        (HttpFault::Answer(conflict), 2),
        (HttpFault::Answer(failure.clone()), 2),
        (HttpFault::ReplaceReply(failure), 1),
    ];
    let runs = cases.map(async |(fault, requests)| {
        let server = StandIn::builder().start().await;
        let table = connect(&server).await.create_table("db.t", column("a", []).schema()).await.unwrap();
        let start = Instant::now();
        server.inject("POST /tables/t", [fault.clone()]);
        let table = UpdateSchema::new(&table).add_column("b", Type::Int).await.unwrap();
        server.inject("POST /tables/t", [fault]);
        let table = table.append([column("a", [1, 2])]).await.unwrap().refresh().await.unwrap();

        assert!(start.elapsed().as_millis() >= 1000, "each refusal is followed by half a second of rest");
        assert_eq!(server.received("POST /tables/t").len(), 2 * requests);
        let metadata = table.metadata();
        assert_eq!((metadata.schemas().len(), metadata.snapshots().len(), metadata.metadata_log().len()), (2, 1, 2));
        let rows = table.scan().collect().await.unwrap();
        assert_eq!(rows.iter().map(|batch| (batch.num_rows(), batch.num_columns())).collect::<Vec<_>>(), [(2, 2)]);
    });
    futures::future::join_all(runs).await;
}
