//! Times SQL on Iceberg tables and on bare Parquet files, for `benches/tpch.py`. Needs the feature `baseline`.
//!
//! Usage: `sastrugi-tpch WAREHOUSE`. Each line of standard input is a request in JSON:
//!
//! - `{"engine": "sastrugi" or "datafusion", "sql": STATEMENT, "answer": FILE}` leaves the rows in an Arrow stream.
//! - `{"load": TABLE, "sql": QUERY}` makes a table of the rows that the bare engine gives, in their order.
//!
//! Each is answered by a line with `seconds` or `error`.
#![allow(clippy::print_stdout)]

use std::fs::File;
use std::time::Instant;

use datafusion::arrow::ipc::writer::StreamWriter;
use datafusion::prelude::SessionContext;
use sastrugi::Lake;
use sastrugi_datafusion::Session;
use serde_json::{Value, json};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

struct Engines {
    lake: Lake,
    ours: Session,
    bare: SessionContext,
}

impl Engines {
    async fn serve(&self, request: &Value) -> Result<f64> {
        let text = |key| request[key].as_str().ok_or_else(|| format!("the request has no {key}"));
        let (sql, started) = (text("sql")?, Instant::now());
        if let Ok(table) = text("load") {
            let rows = self.bare.sql(sql).await?.execute_stream().await?;
            drop(self.lake.create_table(table, rows.schema()).with_stream(rows).await?);
            return Ok(started.elapsed().as_secs_f64());
        }
        let frame = match text("engine")? {
            "sastrugi" => self.ours.sql(sql).await?,
            "datafusion" => self.bare.sql(sql).await?,
            other => return Err(format!("there is no engine {other}").into()),
        };
        let rows = frame.execute_stream().await?;
        let schema = rows.schema();
        let batches: Vec<_> = futures::TryStreamExt::try_collect(rows).await?;
        let seconds = started.elapsed().as_secs_f64();

        let mut answer = StreamWriter::try_new_buffered(File::create(text("answer")?)?, &schema)?;
        batches.iter().try_for_each(|batch| answer.write(batch))?;
        answer.finish()?;
        answer.flush()?;
        Ok(seconds)
    }
}

#[tokio::main]
async fn main() -> Result<()> {
    let lake = sastrugi::connect(std::env::args_os().nth(1).ok_or("usage: sastrugi-tpch WAREHOUSE")?).await?;
    let ours = Session::new();
    ours.attach("lake", lake.clone());
    let engines = Engines { lake, ours, bare: SessionContext::new_with_config(Session::default_config()) };
    for line in std::io::stdin().lines() {
        match engines.serve(&serde_json::from_str(&line?)?).await {
            Ok(seconds) => println!("{}", json!({ "seconds": seconds })),
            Err(error) => println!("{}", json!({ "error": error.to_string() })),
        }
    }
    Ok(())
}
