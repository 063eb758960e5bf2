//! A cluster on the REST stand-in, whose store shows which process touched which file.

use std::num::NonZeroUsize;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::arrow::util::display::{ArrayFormatter, FormatOptions};
use futures::TryStreamExt;
use sastrugi::{Connect, Result};
use sastrugi_cluster::{Client, Coordinator, Worker};
use sastrugi_datafusion::{Session, into_error};
use sastrugi_testkit::rest::{Access, Listener, StandIn, proxy};

pub(crate) const READS: &str = "GET .parquet";
pub(crate) const WRITES: &str = "PUT .parquet";

pub(crate) struct Cluster {
    pub(crate) catalog: StandIn,
    /// One process alone, on the same tables.
    pub(crate) embedded: Session,
    /// What each process reaches the catalog and the files through: the coordinator's, and then the workers'.
    pub(crate) doors: Vec<Listener>,
    pub(crate) workers: Vec<Worker>,
    pub(crate) coordinator: Coordinator,
    pub(crate) client: Client,
}

pub(crate) fn through(door: &Listener) -> Connect {
    sastrugi::connect(door.origin()).properties([("rest.client.proxy", "none"), ("s3.endpoint", door.origin())])
}

impl Cluster {
    pub(crate) async fn new(workers: usize) -> Self {
        Self::on(StandIn::builder().access(Access::VendedS3).start().await, workers, &[]).await
    }

    /// Every process gets `properties`.
    pub(crate) async fn on(catalog: StandIn, count: usize, properties: &[(&str, &str)]) -> Self {
        let connect = |door: &Listener| through(door).properties(properties.iter().copied());
        let embedded = Session::new();
        embedded.attach("lake", connect(&catalog).await.unwrap());
        let mut doors = vec![proxy(catalog.origin()).await];
        let partitions = NonZeroUsize::new(3).unwrap();
        let mut coordinator = Coordinator::builder().catalog("lake", connect(&doors[0])).partitions(partitions);
        let mut workers = Vec::new();
        for _ in 0..count {
            let door = proxy(catalog.origin()).await;
            let worker = Worker::builder().catalog("lake", connect(&door)).start().await.unwrap();
            coordinator = coordinator.worker(worker.url());
            doors.push(door);
            workers.push(worker);
        }
        let coordinator = coordinator.start().await.unwrap();
        let client = Client::builder(coordinator.url()).connect().await.unwrap();
        Self { catalog, embedded, doors, workers, coordinator, client }
    }

    /// Adds `db.orders`, with ids 0 to 599 in six files, and `db.customers`, with ids 0 to 9 in one.
    pub(crate) async fn with_orders(self) -> Self {
        for statement in [
            "CREATE TABLE db.orders (id BIGINT, customer BIGINT, note STRING, shelf BIGINT) PARTITIONED BY (shelf)",
            "INSERT INTO db.orders SELECT value, nullif(value % 13, 12), 'the note of order ' || value, value / 100
             FROM range(600)",
            "CREATE TABLE db.customers AS SELECT column1 AS id, 'c' || column1 AS name
             FROM (VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9))",
        ] {
            self.alone(statement).await.unwrap();
        }
        self
    }

    /// How many requests of a kind each process has made.
    pub(crate) fn requests(&self, pattern: &str) -> Vec<usize> {
        self.doors.iter().map(|door| door.received(pattern).len()).collect()
    }

    pub(crate) async fn alone(&self, statement: &str) -> Result<(SchemaRef, Vec<String>)> {
        let frame = self.embedded.sql(statement).await.map_err(into_error)?;
        let batches = frame.execute_stream().await.map_err(into_error)?;
        Ok((batches.schema(), lines(&batches.try_collect::<Vec<_>>().await.map_err(into_error)?)))
    }

    pub(crate) async fn rows(&self, statement: &str) -> Vec<String> {
        rows(&self.client, statement).await.unwrap_or_else(|error| panic!("{statement}: {error}"))
    }

    /// Checks that a query has the columns and the rows that one process gives, in order if it ends in a sort.
    pub(crate) async fn agrees(&self, query: &str) {
        let (schema, mut expected) = self.alone(query).await.unwrap_or_else(|error| panic!("{query}: {error}"));
        let answer = self.client.sql(query).await.unwrap_or_else(|error| panic!("{query}: {error}"));
        assert_eq!(answer.schema().fields(), schema.fields(), "{query}");
        let mut found = lines(&answer.try_collect::<Vec<_>>().await.unwrap_or_else(|error| panic!("{query}: {error}")));
        if !query.rsplit(')').next().unwrap().contains("ORDER BY") {
            found.sort();
            expected.sort();
        }
        assert!(!expected.is_empty(), "{query} shows nothing");
        assert_eq!(found, expected, "{query}");
    }
}

pub(crate) async fn rows(client: &Client, statement: &str) -> Result<Vec<String>> {
    Ok(lines(&client.sql(statement).await?.try_collect::<Vec<_>>().await?))
}

/// Each row's values, joined by commas.
fn lines(batches: &[RecordBatch]) -> Vec<String> {
    let options = FormatOptions::new().with_null("NULL");
    let mut lines = Vec::new();
    for batch in batches {
        let columns = Vec::from_iter(batch.columns().iter().map(|it| ArrayFormatter::try_new(it, &options).unwrap()));
        let line = |row| Vec::from_iter(columns.iter().map(|column| column.value(row).to_string())).join(",");
        lines.extend((0..batch.num_rows()).map(line));
    }
    lines
}

pub(crate) async fn until(condition: impl Fn() -> bool) {
    for _ in 0..12_000 {
        if condition() {
            return;
        }
        tokio::time::sleep(std::time::Duration::from_millis(10)).await;
    }
    panic!("it never happened");
}

#[track_caller]
pub(crate) fn assert_mentions(text: impl ToString, parts: &[&str]) {
    let text = text.to_string();
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}
