//! `stage_put STAGE FILE` uploads a file to a Snowflake stage, in the account that the `SNOWFLAKE_` variables name.

use sastrugi_snowflake::Config;
use sastrugi_snowflake::dialect::ObjectName;
use sastrugi_snowflake::sql::{Client, StagePath, Transport};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [stage, file] = arguments.as_slice() else { return Err("two arguments are needed".into()) };
    let (stage, content) = (StagePath::new(ObjectName::parse(stage)?), std::fs::read(file)?);
    let client = Client::connect(&Config::from_environment()?).transport(Transport::Session).await?;
    let outcome = client.put(&stage, "rows.parquet", content).await;
    client.close().await;
    Ok(outcome?)
}
