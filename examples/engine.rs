//! For those who build engines: a coordinator plans a scan, and workers that know no catalog read its tasks.
//!
//! Run it with `cargo run --example engine`.

use std::sync::Arc;

use sastrugi::arrow::array::cast::AsArray;
use sastrugi::arrow::array::types::Int64Type;
use sastrugi::arrow::array::{ArrayRef, Int64Array};
use sastrugi::prelude::*;
use sastrugi::reader::TaskReader;
use sastrugi::spec::ScanTask;
use sastrugi::storage::Storage;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

#[tokio::main]
async fn main() -> Result<()> {
    let batch = RecordBatch::try_from_iter([("id", Arc::new(Int64Array::from_iter_values(0..1000)) as ArrayRef)])?;
    let folder = tempfile::tempdir()?;
    let lake = sastrugi::connect(folder.path()).await?;
    let table = lake.create_table("demo.numbers", batch.schema()).partition_by("truncate(250, id)").await?;
    let table = table.append([batch]).await?;

    // Planning reads only metadata. A task carries its file, deletes, columns and what is left of the filter.
    let mut workers = Vec::new();
    let mut tasks = table.scan().filter("id >= 400").plan().await?;
    while let Some(task) = tasks.try_next().await? {
        let message = serde_json::to_vec(&task)?;
        println!("task of {} bytes: {} rows, filter {}", message.len(), task.record_count(), task.residual());
        workers.push(tokio::spawn(sum_ids(message)));
    }
    assert_eq!(workers.len(), 3, "one of the four files cannot match");

    let mut sum = 0;
    for worker in workers {
        sum += worker.await??;
    }
    println!("sum of the ids: {sum}");
    assert_eq!(sum, (400..1000).sum::<i64>());
    Ok(())
}

/// This could run on any machine that reaches the files. Tasks hold no secrets, so it brings its own storage.
async fn sum_ids(message: Vec<u8>) -> Result<i64> {
    let task: ScanTask = serde_json::from_slice(&message)?;
    let mut batches = TaskReader::new(Storage::default()).read(task);
    let mut sum = 0;
    while let Some(batch) = batches.try_next().await? {
        sum += batch["id"].as_primitive::<Int64Type>().iter().flatten().sum::<i64>();
    }
    Ok(sum)
}
