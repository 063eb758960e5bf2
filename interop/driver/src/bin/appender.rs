//! `appender CATALOG TABLE WRITER COUNT` waits for its standard input to close, then appends the rows
//! (WRITER, 0) to (WRITER, COUNT - 1), one commit each, and prints how many requests each commit took.

use std::io::{Read, Write};
use std::sync::Arc;

use sastrugi::arrow::array::{ArrayRef, Int64Array};
use sastrugi::prelude::*;

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [catalog, name, writer, count] = arguments.as_slice() else { return Err("four arguments are needed".into()) };
    let mut table = sastrugi::connect(catalog).await?.load_table(name.as_str()).await?;
    std::io::stdin().read_to_end(&mut Vec::new())?;

    let one = |value: i64| Arc::new(Int64Array::from(vec![value])) as ArrayRef;
    for turn in 0..count.parse()? {
        table = table
            .append([RecordBatch::try_from_iter([("writer", one(writer.parse()?)), ("turn", one(turn))])?])
            .await?;
        writeln!(std::io::stdout(), "{}", table.last_commit().map_or(0, |commit| commit.attempts()))?;
    }
    Ok(())
}
