//! A new operation, built from public parts alone: drop the repeated rows of one partition.
//!
//! Run it with `cargo run --example custom_operation`.

use std::collections::BTreeSet;
use std::sync::Arc;

use sastrugi::arrow::array::cast::AsArray;
use sastrugi::arrow::array::types::Int64Type;
use sastrugi::arrow::array::{ArrayRef, Int64Array};
use sastrugi::prelude::*;
use sastrugi::reader::TaskReader;
use sastrugi::writer::{ChangeFiles, DataWriter};
use sastrugi::{Error, ErrorKind, Result};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    let lake = sastrugi::connect(folder.path()).await?;
    let first = visits(1, [10, 11, 10])?;
    let create = lake.create_table("web.visits", first.schema()).partition_by("day");
    let table = create.with_rows([first, visits(2, [10, 10])?]).await?;

    // Another writer adds to day 1, which `table` does not show. The first try conflicts, and the second has its rows.
    let _newer = table.append([visits(1, [11, 12])?]).await?;
    assert_eq!(deduplicate(&table, 1).await.map_err(|error| error.kind()).err(), Some(ErrorKind::Conflict));
    let table = deduplicate(&table.refresh().await?, 1).await?;
    assert_eq!(table.scan().filter("day = 1").count().await?, 3);

    // A commit to another day is no conflict: the snapshot is built on top of it, and no data is written again.
    let _newer = table.append([visits(3, [10])?]).await?;
    let table = deduplicate(&table, 2).await?;
    println!("{:?}", table.last_commit());
    assert_eq!(table.scan().count().await?, 5);

    // The operation knows nothing of transactions, and works in one all the same.
    let transaction = table.transaction().await?;
    let _staged = deduplicate(&transaction.table().append([visits(3, [10, 13])?]).await?, 3).await?;
    assert_eq!(transaction.commit().await?.scan().filter("day = 3").count().await?, 2);
    Ok(())
}

/// Leaves one row for each visitor of `day`.
async fn deduplicate(table: &Table, day: i64) -> Result<Table> {
    // The filter takes whole partitions, so each task gives every live row of its file.
    let filter = col("day").eq(day);
    let tasks: Vec<_> = table.scan().filter(filter.clone()).plan().await?.try_collect().await?;
    let (reader, mut visitors) = (TaskReader::new(table.storage().clone()), BTreeSet::new());
    for task in &tasks {
        let mut batches = reader.read(task.clone());
        while let Some(batch) = batches.try_next().await? {
            visitors.extend(batch["visitor"].as_primitive::<Int64Type>().iter().flatten());
        }
    }

    let mut writer = DataWriter::new(table);
    writer.write(visits(day, visitors)?).await?;
    ChangeFiles::new(table)
        .remove(&tasks)
        .add(writer.finish().await?)
        .with_fresh_files()
        .read_filter(filter)
        .snapshot_property("deduplicated-day", day.to_string())
        .before_attempt(|table| async move {
            match table.metadata().property("frozen") {
                Some(reason) => Err(Error::invalid(format_args!("the table is frozen: {reason}"))),
                None => Ok(()),
            }
        })
        .await
}

fn visits(day: i64, visitors: impl IntoIterator<Item = i64>) -> Result<RecordBatch> {
    let visitors = Int64Array::from_iter_values(visitors);
    let days: ArrayRef = Arc::new(Int64Array::from_value(day, visitors.len()));
    RecordBatch::try_from_iter([("day", days), ("visitor", Arc::new(visitors))]).map_err(Error::invalid)
}
