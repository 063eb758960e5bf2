//! Counts of allocations, which guard the speed that the benchmarks show. The count is the whole process's, so there
//! is one test.
#![allow(clippy::unwrap_used)]

use std::alloc::System;
use std::sync::Arc;

use sastrugi::arrow::array::{ArrayRef, Int64Array, StringArray};
use sastrugi::prelude::*;
use sastrugi::spec::manifest::DataFile;
use sastrugi::spec::{FileFormat, Partition};
use stats_alloc::{INSTRUMENTED_SYSTEM, Region, StatsAlloc};

#[global_allocator]
static ALLOCATOR: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

const ROWS: usize = 400_000;
const FILES: usize = 5000;

async fn within<T>(what: &str, most: usize, work: impl IntoFuture<Output = sastrugi::Result<T>>) -> T {
    let region = Region::new(ALLOCATOR);
    let result = work.await.unwrap();
    let count = region.change().allocations + region.change().reallocations;
    assert!(count <= most, "{what} took {count} allocations, where {most} are allowed");
    result
}

fn rows() -> RecordBatch {
    let ids: ArrayRef = Arc::new(Int64Array::from_iter_values(0..ROWS as i64));
    let notes: ArrayRef = Arc::new(StringArray::from_iter_values((0..ROWS).map(|row| format!("note {row}"))));
    RecordBatch::try_from_iter([("id", ids), ("note", notes)]).unwrap()
}

#[tokio::test]
async fn no_row_costs_an_allocation_and_a_planned_file_costs_a_few() {
    let folder = tempfile::tempdir().unwrap();
    let (lake, rows) = (sastrugi::connect(folder.path()).await.unwrap(), rows());
    let table = lake.create_table("t.rows", rows.schema()).partition_by("bucket(8, id)").await.unwrap();
    let table = within("a partitioned append", ROWS / 20, table.append([rows.clone()])).await;
    within("a scan", ROWS / 50, table.scan().collect()).await;
    within("a filter", ROWS / 50, table.scan().filter("note > 'note 5'").collect()).await;

    let mut upsert = sastrugi::writer::UpsertWriter::new(&table, ["id"]).unwrap();
    upsert.delete(rows.slice(0, ROWS / 100).project(&[0]).unwrap()).await.unwrap();
    let table = upsert.commit().await.unwrap();
    let batches = within("a scan with equality deletes", ROWS / 20, table.scan().collect()).await;
    assert_eq!(batches.iter().map(RecordBatch::num_rows).sum::<usize>(), ROWS - ROWS / 100);

    let table = lake.create_table("t.files", rows.schema()).await.unwrap();
    let file = |number| {
        let file = DataFile::builder(format!("memory://lake/{number}.parquet"), FileFormat::Parquet);
        let file = file.partition(table.metadata().default_spec().id(), Partition::default());
        file.record_count(1).file_size(100).build().unwrap()
    };
    let _ = table.append_files((0..FILES).map(file)).await.unwrap();
    let table = lake.load_table("t.files").await.unwrap();
    let tasks: Vec<_> = within("planning", FILES * 6, async { table.scan().plan().await?.try_collect().await }).await;
    assert_eq!(tasks.len(), FILES);
}
