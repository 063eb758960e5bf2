//! Clients of the stand-in.

use std::time::Duration;

use arrow_array::RecordBatch;
use futures::TryStreamExt;
use sastrugi_snowflake::sql::{Client, Rows, Transport};
use sastrugi_snowflake::{Config, ConfigBuilder};
use sastrugi_spec::Result;
use sastrugi_testkit::snowflake_sql::{Reply, SqlStandIn};

pub(crate) const TRANSPORTS: [Transport; 2] = [Transport::Api, Transport::Session];
pub(crate) const AWKWARD: &str = "a'b\"c\\d$$e;f\ng -- ?";

/// Settings with no credential.
pub(crate) fn account(stand_in: &SqlStandIn) -> ConfigBuilder {
    let builder = Config::builder().account("myorg-myaccount").user("etl").url(stand_in.url());
    builder.property("retry_wait_ms", "1").property("max_retries", "3")
}

pub(crate) fn settings(stand_in: &SqlStandIn) -> ConfigBuilder {
    account(stand_in).access_token("the-secret-token")
}

pub(crate) async fn connect(stand_in: &SqlStandIn, transport: Transport) -> Client {
    Client::connect(&settings(stand_in).build().unwrap()).transport(transport).await.unwrap()
}

/// A client whose every statement gets `reply`.
pub(crate) async fn answering(transport: Transport, reply: Reply) -> (SqlStandIn, Client) {
    let stand_in = SqlStandIn::start(move |_| reply.clone()).await;
    let client = connect(&stand_in, transport).await;
    (stand_in, client)
}

/// The pattern of the request that submits a statement.
pub(crate) fn submission(transport: Transport) -> &'static str {
    if transport == Transport::Api { "POST /api/v2/statements" } else { "POST /query-request" }
}

pub(crate) async fn batches(rows: Rows) -> Result<Vec<RecordBatch>> {
    rows.try_collect().await
}

/// Waits for what a spawned task will do.
pub(crate) async fn until(holds: impl Fn() -> bool) {
    let waiting = async {
        while !holds() {
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), waiting).await.expect("it never happened");
}

/// Polls `future` until `holds`, and drops it.
pub(crate) async fn drop_when<T>(future: impl IntoFuture<Output = T>, holds: impl Fn() -> bool) {
    tokio::select! {
        _ = future.into_future() => panic!("it ended before it could be dropped"),
        () = until(holds) => {}
    }
}
