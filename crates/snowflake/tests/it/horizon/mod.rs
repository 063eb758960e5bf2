//! Horizon, on its stand-in.

mod names;
mod refusals;
mod signing_in;
mod writing;

use std::sync::Arc;
use std::time::Duration;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{ArrayRef, Int64Array, RecordBatch, StringArray};
use futures::TryStreamExt;
use sastrugi_catalog::{CreateTableRequest, Table};
use sastrugi_reader::TableScanExt;
use sastrugi_snowflake::horizon::{Horizon, HorizonBuilder};
use sastrugi_snowflake::{Config, ConfigBuilder};
use sastrugi_testkit::horizon::HorizonStandIn;

use crate::dialect::schema;

fn settings(server: &HorizonStandIn) -> ConfigBuilder {
    Config::builder().account("myorg-myaccount").database("analytics").user("etl").url(server.origin())
}

fn with_key(server: &HorizonStandIn) -> ConfigBuilder {
    settings(server).private_key_file(server.key_file()).role("loader")
}

fn builder(settings: ConfigBuilder) -> HorizonBuilder {
    Horizon::builder(settings.build().unwrap()).property("rest.client.proxy", "none")
}

/// A stand-in and a client that take commits at any pace, for the tests that are not about that.
async fn unpaced() -> (HorizonStandIn, Arc<Horizon>) {
    let server = HorizonStandIn::builder().commit_window(Duration::ZERO).burst(usize::MAX).start().await;
    let catalog = builder(with_key(&server)).property("commit.min-interval-ms", "0").connect().await.unwrap();
    (server, Arc::new(catalog))
}

fn request(name: &str) -> CreateTableRequest {
    CreateTableRequest::new(format!("PUBLIC.{name}").parse().unwrap(), schema("ID: long, NOTE: string"))
}

async fn create(catalog: &Arc<Horizon>, name: &str) -> Table {
    Table::create(catalog.clone(), request(name)).await.unwrap()
}

/// With names in small letters, as a program's batches have them.
fn batch(rows: &[(i64, &str)]) -> RecordBatch {
    let ids: ArrayRef = Arc::new(Int64Array::from_iter_values(rows.iter().map(|row| row.0)));
    let notes: ArrayRef = Arc::new(StringArray::from_iter_values(rows.iter().map(|row| row.1)));
    RecordBatch::try_from_iter([("id", ids), ("note", notes)]).unwrap()
}

/// The first two columns, as `1a 2b`.
async fn rows(table: &Table) -> String {
    let batches: Vec<RecordBatch> = table.scan().stream().await.unwrap().try_collect().await.unwrap();
    let of_batch = |batch: &RecordBatch| -> Vec<String> {
        let pairs = batch.column(0).as_primitive::<Int64Type>().iter().zip(batch.column(1).as_string::<i32>());
        pairs.map(|(id, note)| format!("{}{}", id.unwrap(), note.unwrap_or_default())).collect()
    };
    let mut rows: Vec<String> = batches.iter().flat_map(of_batch).collect();
    rows.sort();
    rows.join(" ")
}
