//! Runs SQL on tables in this process, and then on a coordinator with two workers.
//!
//! Run it with `cargo run --example sql --features sql`.

use sastrugi::prelude::*;
use sastrugi_cluster::{Client, Coordinator, Worker};
use sastrugi_datafusion::Session;
use sastrugi_datafusion::datafusion::arrow::util::pretty::pretty_format_batches;
use sastrugi_datafusion::datafusion::assert_batches_eq;
use sastrugi_examples::shop;

const SALES: &str = "SELECT status, sum(total) AS sold FROM shop.orders GROUP BY status ORDER BY status";

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    let (lake, _) = shop(folder.path()).await?;

    // A statement that writes has committed by the time that `sql` returns.
    let session = Session::new();
    session.attach("lake", lake);
    session.sql("CREATE TABLE shop.payments AS SELECT id FROM shop.orders WHERE total > 200").await?;
    let merge = "MERGE INTO shop.orders o USING shop.payments p ON o.id = p.id
        WHEN MATCHED THEN UPDATE SET status = 'paid'";
    session.sql(merge).await?;

    let embedded = session.sql(SALES).await?.collect().await?;
    println!("{}", pretty_format_batches(&embedded)?);
    let expected = [
        "+--------+--------+",
        "| status | sold   |",
        "+--------+--------+",
        "| paid   | 330.5  |",
        "| void   | 101.25 |",
        "+--------+--------+",
    ];
    assert_batches_eq!(expected, &embedded);

    // These would be processes on several machines, each with its own connection to the catalog.
    let catalog = sastrugi::connect(folder.path());
    let first = Worker::builder().catalog("lake", catalog.clone()).start().await?;
    let second = Worker::builder().catalog("lake", catalog.clone()).start().await?;
    let coordinator =
        Coordinator::builder().catalog("lake", catalog).worker(first.url()).worker(second.url()).start().await?;

    let client = Client::builder(coordinator.url()).connect().await?;
    let distributed: Vec<_> = client.sql(SALES).await?.try_collect().await?;
    assert_batches_eq!(expected, &distributed);
    Ok(())
}
