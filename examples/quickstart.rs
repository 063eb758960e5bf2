//! Creates a table in an embedded catalog, appends to it, and scans it with a filter.
//!
//! Run it with `cargo run --example quickstart`.

use std::sync::Arc;

use sastrugi::arrow::array::cast::AsArray;
use sastrugi::arrow::array::types::Float64Type;
use sastrugi::arrow::array::{ArrayRef, Float64Array, Int64Array, StringArray};
use sastrugi::prelude::*;

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let batch = RecordBatch::try_from_iter([
        ("id", Arc::new(Int64Array::from(vec![1, 2, 3, 4])) as ArrayRef),
        ("country", Arc::new(StringArray::from(vec!["NO", "KE", "NO", "NO"]))),
        ("item", Arc::new(StringArray::from(vec!["skis", "tent", "wax", "sled"]))),
        ("total", Arc::new(Float64Array::from(vec![420.0, 310.0, 12.5, 189.9]))),
    ])?;

    let folder = tempfile::tempdir()?;
    let lake = sastrugi::connect(folder.path()).await?;
    let table = lake.create_table("shop.orders", batch.schema()).partition_by("country").await?;
    let table = table.append([batch]).await?;
    println!("{table} has {} rows", table.scan().count().await?);

    let filter = "country = 'NO' AND total > 100";
    println!("where {filter}:");
    let mut found = Vec::new();
    let mut batches = table.scan().select(["item", "total"]).filter(filter).stream().await?;
    while let Some(batch) = batches.try_next().await? {
        let (items, totals) = (batch["item"].as_string::<i32>(), batch["total"].as_primitive::<Float64Type>());
        for row in 0..batch.num_rows() {
            println!("  {:<6}{:>8.2}", items.value(row), totals.value(row));
            found.push(items.value(row).to_owned());
        }
    }

    assert_eq!(found, ["skis", "sled"]);
    assert_eq!(batches.metrics().files_read(), 1, "the other country's file is never opened");
    Ok(())
}
