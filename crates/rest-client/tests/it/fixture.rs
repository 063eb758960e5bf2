use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{ArrayRef, Int64Array, RecordBatch, StringArray};
use futures::TryStreamExt;
use sastrugi_catalog::{Catalog, CreateTableRequest, Namespace, Table, TableName};
use sastrugi_reader::Scan;
use sastrugi_rest_client::{RestCatalog, RestCatalogBuilder};
use sastrugi_spec::{Field, PartitionSpec, Result, Schema, Type};
use sastrugi_testkit::rest::{Answer, HttpFault, Listener, Received, StandIn};
use sastrugi_writer::TableWriteExt;

/// A client that waits next to no time between attempts.
pub(crate) fn client(server: &StandIn) -> RestCatalogBuilder {
    RestCatalog::from_properties(server.properties())
        .properties([("rest.client.min-wait-ms", "1"), ("rest.client.max-wait-ms", "4")])
}

pub(crate) async fn connect(server: &StandIn, settings: &[(&str, &str)]) -> Arc<RestCatalog> {
    Arc::new(client(server).properties(settings.iter().copied()).connect().await.unwrap())
}

pub(crate) async fn plain() -> (StandIn, Arc<RestCatalog>) {
    let server = StandIn::builder().start().await;
    let catalog = connect(&server, &[]).await;
    (server, catalog)
}

pub(crate) fn db() -> Namespace {
    "db".parse().unwrap()
}

pub(crate) fn name(table: &str) -> TableName {
    TableName::new(db(), table).unwrap()
}

/// With ids that no catalog would assign.
pub(crate) fn schema() -> Schema {
    Schema::new([Field::required(20, "id", Type::Long), Field::optional(10, "region", Type::String)]).unwrap()
}

pub(crate) fn request(table: &str) -> CreateTableRequest {
    CreateTableRequest::new(name(table), schema())
}

pub(crate) fn partitioned(table: &str) -> CreateTableRequest {
    request(table).with_partition_spec(PartitionSpec::parse("region", &schema()).unwrap())
}

pub(crate) async fn create(catalog: &Arc<RestCatalog>, request: CreateTableRequest) -> Table {
    Table::create(catalog.clone(), request).await.unwrap()
}

pub(crate) async fn load(catalog: &Arc<RestCatalog>, table: &str) -> Table {
    Table::load(catalog.clone(), &name(table)).await.unwrap()
}

/// The region is `north`, `south east` and null in turn, starting at id 0.
pub(crate) fn rows(ids: Range<i64>) -> [RecordBatch; 1] {
    let regions = ids.clone().map(|id| [Some("north"), Some("south east"), None][id as usize % 3]);
    let columns: [(_, ArrayRef); 2] =
        [("id", Arc::new(Int64Array::from_iter_values(ids))), ("region", Arc::new(StringArray::from_iter(regions)))];
    [RecordBatch::try_from_iter(columns).unwrap()]
}

/// The table `t`, partitioned by region, with the ids 0 to 5 in three files.
pub(crate) async fn filled(catalog: &Arc<RestCatalog>) -> Table {
    create(catalog, partitioned("t")).await.append(rows(0..6)).await.unwrap()
}

pub(crate) async fn ids(scan: Scan) -> Vec<i64> {
    let batches = scan.select(["id"]).collect().await.unwrap();
    let mut ids: Vec<i64> =
        batches.iter().flat_map(|it| it.column(0).as_primitive::<Int64Type>().values().to_vec()).collect();
    ids.sort_unstable();
    ids
}

pub(crate) async fn tables(catalog: &RestCatalog) -> Result<Vec<TableName>> {
    catalog.list_tables(&db()).try_collect().await
}

pub(crate) fn answer(status: u16, body: &'static str) -> HttpFault {
    HttpFault::Answer(Answer::new(status, body))
}

pub(crate) fn last(server: &Listener, pattern: &str) -> Received {
    server.received(pattern).pop().unwrap_or_else(|| panic!("no request was {pattern}"))
}

/// Waits for a request that is sent in the background.
pub(crate) async fn eventually(server: &Listener, is_wanted: impl Fn(&Received) -> bool) -> Received {
    for _ in 0..3000 {
        if let Some(request) = server.received("*").into_iter().find(&is_wanted) {
            return request;
        }
        tokio::time::sleep(std::time::Duration::from_millis(10)).await;
    }
    panic!("the request never came");
}

/// Moves the clock of a single-threaded test on.
pub(crate) async fn skip_seconds(seconds: u64) {
    tokio::time::pause();
    tokio::time::advance(std::time::Duration::from_secs(seconds)).await;
    tokio::time::resume();
}
