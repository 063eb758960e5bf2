//! Writes and reads an Iceberg table in Snowflake with a key pair, through its Horizon catalog.
//!
//! Run it with `cargo run --example snowflake`. It starts a stand-in for Horizon on the loopback interface, and has not
//! run against an account. `docs/snowflake.md` has the user and the grants that one needs.

use sastrugi::ErrorKind;
use sastrugi::prelude::*;
use sastrugi_examples::{more_orders, orders};
use sastrugi_testkit::horizon::HorizonStandIn;

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let stand_in = HorizonStandIn::builder().start().await;

    let lake = sastrugi::connect("snowflake://myorg-myaccount/ANALYTICS")
        .property("snowflake.user", "etl")
        .property("snowflake.private_key_file", stand_in.key_file().to_string_lossy())
        // For a real account, leave out these two.
        .property("snowflake.url", stand_in.origin())
        .property("rest.client.proxy", "none")
        .await?;

    // Unquoted names fold to upper case, as in Snowflake's SQL.
    let first = orders(&[(1, "paid", 80.5), (2, "new", 250.0)])?;
    let table = lake.create_table("shop.orders", first.schema()).with_rows([first]).await?;
    println!("created {table}");
    assert_eq!(table.to_string(), "SHOP.ORDERS");

    let table = table.merge([more_orders()?], ["id"]).await?;
    assert_eq!(table.scan().filter("total > 100").count().await?, 2);

    // What Snowflake does not take is refused before anything is written.
    let refusal = table.update_refs().create_tag("v1", "main").await.err().ok_or("it took a tag")?;
    println!("{refusal}");
    assert_eq!(refusal.kind(), ErrorKind::Unsupported);
    Ok(())
}
