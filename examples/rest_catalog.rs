//! Signs in to a REST catalog with OAuth2, and has two writers commit to one table at once.
//!
//! Run it with `cargo run --example rest_catalog`. It starts a stand-in for the service on the loopback interface.

use sastrugi::ErrorKind;
use sastrugi::prelude::*;
use sastrugi_examples::orders;
use sastrugi_testkit::rest::StandIn;

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let server = StandIn::builder().client("etl", "hunter2").start().await;

    // For a real service, give its URL and `.warehouse(..)`. Properties have the names that PyIceberg and Spark use.
    let connect = sastrugi::connect(server.uri()).properties(server.properties());
    let refusal = connect.clone().property("credential", "etl:wrong").await.err().ok_or("it took a wrong secret")?;
    println!("{refusal}");
    assert_eq!(refusal.kind(), ErrorKind::Unauthorized);
    let lake = connect.property("credential", "etl:hunter2").await?;

    let first = orders(&[(1, "paid", 80.5)])?;
    let table = lake.create_table("shop.orders", first.schema()).with_rows([first]).await?;
    println!("{table} is at {}", table.metadata().location());

    // Both start from one version. The loser's commit is built again on top of the winner's.
    let (one, other) = (table.append([orders(&[(2, "new", 250.0)])?]), table.append([orders(&[(3, "new", 9.0)])?]));
    let _tables = tokio::try_join!(one.into_future(), other.into_future())?;
    assert_eq!(lake.load_table("shop.orders").await?.scan().count().await?, 3);

    // An expired token is renewed unnoticed.
    server.revoke_tokens().await;
    assert_eq!(lake.list_tables("shop").await?.len(), 1);
    Ok(())
}
